// An assembler for the IL generator's text. A line is a label, a directive or an instruction:
//
//   .class NAME                                 a static class, whose `.cctor` runs precisely
//   .struct NAME PACKING                        fields and methods belong to the last type
//   .field TYPE NAME       .static TYPE NAME
//   .method INLINING TYPE NAME(TYPE NAME, ...)  static; INLINING is default, noinlining or aggressiveinlining
//   .local TYPE NAME       .pinned TYPE NAME    anywhere in the method; locals start as zero
//   .try START END KIND START END [OPERAND]     KIND is catch CLASS, filter LABEL, finally or fault; innermost first
//
// The unit's own members are named without their type. Another method is written `TYPE CLASS::NAME(TYPE, ...)`.
// `calli` takes a method with the signature that is meant.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

class Assembler
{
    const int MaxStack = 128;
    /// After a type, for a field that C# declared so.
    const string Volatile = "+volatile";

    static readonly Dictionary<string, OpCode> opcodes =
        typeof(OpCodes).GetFields().Select(field => (OpCode)field.GetValue(null)).ToDictionary(code => code.Name);

    static readonly Dictionary<string, PrimitiveTypeCode> primitives = new()
    {
        ["void"] = PrimitiveTypeCode.Void, ["bool"] = PrimitiveTypeCode.Boolean, ["nint"] = PrimitiveTypeCode.IntPtr,
        ["int8"] = PrimitiveTypeCode.SByte, ["uint8"] = PrimitiveTypeCode.Byte,
        ["int16"] = PrimitiveTypeCode.Int16, ["uint16"] = PrimitiveTypeCode.UInt16,
        ["int32"] = PrimitiveTypeCode.Int32, ["int64"] = PrimitiveTypeCode.Int64,
        ["float32"] = PrimitiveTypeCode.Single, ["float64"] = PrimitiveTypeCode.Double,
        ["object"] = PrimitiveTypeCode.Object, ["string"] = PrimitiveTypeCode.String,
    };

    record Method(string Name, MethodImplAttributes Inlining, string Result, string[] Types, string[] Parameters, List<string[]> Lines);

    readonly MetadataBuilder metadata = new();
    readonly MethodBodyStreamEncoder bodies = new(new BlobBuilder());
    readonly AssemblyReferenceHandle coreLibrary, runner;
    /// Types and members of other assemblies, by their text.
    readonly Dictionary<string, EntityHandle> imported = [];
    /// The current unit's types, fields and methods.
    readonly Dictionary<string, EntityHandle> declared = [];
    readonly Dictionary<string, Method> methods = [];

    Assembler(string name)
    {
        var core = typeof(object).Assembly.GetName();
        metadata.AddModule(0, Name(name + ".dll"), metadata.GetOrAddGuid(Guid.Empty), default, default);
        metadata.AddAssembly(Name(name), new Version(), default, default, 0, AssemblyHashAlgorithm.None);
        coreLibrary = metadata.AddAssemblyReference(
            Name(core.Name), core.Version, default, metadata.GetOrAddBlob(core.GetPublicKeyToken()), 0, default);
        runner = metadata.AddAssemblyReference(Name("runner"), new Version(), default, default, 0, default);
        AddType(0, "", "<Module>", default, 0);
    }

    /// Each unit is first assembled alone, since rows cannot be taken back.
    public static Dictionary<int, string> Assemble(Request request)
    {
        var assembler = new Assembler(Path.GetFileNameWithoutExtension(request.Output));
        var errors = new Dictionary<int, string>();
        foreach (var (number, unit) in request.Units)
        {
            try
            {
                new Assembler("trial").AddUnit(unit, number);
            }
            catch (Exception error)
            {
                errors[number] = error.Message;
                continue;
            }
            assembler.AddUnit(unit, number);
        }
        var image = new BlobBuilder();
        new ManagedPEBuilder(PEHeaderBuilder.CreateLibraryHeader(), new MetadataRootBuilder(assembler.metadata), assembler.bodies.Builder)
            .Serialize(image);
        File.WriteAllBytes(request.Output, image.ToArray());
        return errors;
    }

    StringHandle Name(string text) => metadata.GetOrAddString(text);

    /// `methodsPending` have been declared, but have no row yet.
    TypeDefinitionHandle AddType(TypeAttributes attributes, string space, string name, EntityHandle parent, int methodsPending) =>
        metadata.AddTypeDefinition(
            attributes, Name(space), Name(name), parent,
            MetadataTokens.FieldDefinitionHandle(metadata.GetRowCount(TableIndex.Field) + 1), NextMethod(methodsPending));

    MethodDefinitionHandle NextMethod(int methodsPending) =>
        MetadataTokens.MethodDefinitionHandle(metadata.GetRowCount(TableIndex.MethodDef) + methodsPending + 1);

    void AddUnit(string text, int number)
    {
        declared.Clear();
        methods.Clear();
        var pending = new List<Method>();
        foreach (string line in text.Split('\n'))
        {
            string[] words = line.Split([' ', ',', '(', ')', '\r'], StringSplitOptions.RemoveEmptyEntries);
            switch (words)
            {
                case [] or ["//", ..]:
                    break;
                case [".class", var name]:
                    declared[name] = AddType(TypeAttributes.Public, "U" + number, name, TypeToken("System.Object"), pending.Count);
                    break;
                case [".struct", var name, var packing]:
                    var attributes = TypeAttributes.Public | TypeAttributes.Sealed | TypeAttributes.SequentialLayout;
                    var type = AddType(attributes, "U" + number, name, TypeToken("System.ValueType"), pending.Count);
                    metadata.AddTypeLayout(type, ushort.Parse(packing), 0);
                    declared[name] = type;
                    break;
                case [".field" or ".static", var fieldType, var name]:
                    var signature = new BlobBuilder();
                    Encode(new BlobEncoder(signature).FieldSignature().Builder, fieldType);
                    var access = FieldAttributes.Public | (words[0] == ".static" ? FieldAttributes.Static : 0);
                    declared[name] = metadata.AddFieldDefinition(access, Name(name), metadata.GetOrAddBlob(signature));
                    break;
                case [".method", var inlining, var result, var name, .. var parameters]:
                    declared[name] = NextMethod(pending.Count);
                    pending.Add(methods[name] = new Method(
                        name, inlining == "default" ? 0 : Enum.Parse<MethodImplAttributes>(inlining, ignoreCase: true), result,
                        [.. parameters.Where((_, index) => index % 2 == 0)], [.. parameters.Where((_, index) => index % 2 == 1)], []));
                    break;
                default:
                    pending[^1].Lines.Add(words);
                    break;
            }
        }
        foreach (Method method in pending)
        {
            var special = method.Name == ".cctor" ? MethodAttributes.SpecialName | MethodAttributes.RTSpecialName : 0;
            metadata.AddMethodDefinition(
                MethodAttributes.Public | MethodAttributes.Static | special, method.Inlining, Name(method.Name),
                Signature(method.Result, method.Types, isInstance: false), Body(method), MetadataTokens.ParameterHandle(1));
        }
    }

    /// ECMA-335 II.23.2.12.
    void Encode(BlobBuilder blob, string type)
    {
        if (type.EndsWith('&') || type.EndsWith("[]"))
        {
            blob.WriteByte((byte)(type.EndsWith('&') ? SignatureTypeCode.ByReference : SignatureTypeCode.SZArray));
            Encode(blob, type.EndsWith('&') ? type[..^1] : type[..^2]);
        }
        else if (type.EndsWith(Volatile))
        {
            new CustomModifiersEncoder(blob).AddModifier(TypeToken("System.Runtime.CompilerServices.IsVolatile"), isOptional: false);
            Encode(blob, type[..^Volatile.Length]);
        }
        else if (primitives.TryGetValue(type, out var code))
            blob.WriteByte((byte)code);
        else
            new SignatureTypeEncoder(blob).Type(TypeToken(type), isValueType: declared.ContainsKey(type));
    }

    BlobHandle Signature(string result, string[] parameters, bool isInstance)
    {
        var blob = new BlobBuilder();
        blob.WriteByte((byte)(isInstance ? SignatureAttributes.Instance : SignatureAttributes.None));
        blob.WriteCompressedInteger(parameters.Length);
        foreach (string type in parameters.Prepend(result)) Encode(blob, type);
        return metadata.GetOrAddBlob(blob);
    }

    EntityHandle TypeToken(string name)
    {
        if (primitives.TryGetValue(name, out var code)) name = "System." + code;
        if (declared.TryGetValue(name, out var token) || imported.TryGetValue(name, out token)) return token;
        return imported[name] = name switch
        {
            "Effects" or "Stress" => metadata.AddTypeReference(runner, default, Name(name)),
            _ when name.StartsWith("System.") =>
                metadata.AddTypeReference(coreLibrary, Name(name[..name.LastIndexOf('.')]), Name(name.Split('.')[^1])),
            _ => throw new KeyNotFoundException("there is no type " + name),
        };
    }

    EntityHandle MemberToken(string[] words, bool isField)
    {
        if (words is [var own]) return declared[own];
        string text = string.Join(' ', words);
        if (imported.TryGetValue(text, out var token)) return token;
        string[] path = words[1].Split("::");
        var fieldSignature = new BlobBuilder();
        Encode(new BlobEncoder(fieldSignature).FieldSignature().Builder, words[0]);
        var signature = isField ? metadata.GetOrAddBlob(fieldSignature) : Signature(words[0], words[2..], path[1] == ".ctor");
        return imported[text] = metadata.AddMemberReference(TypeToken(path[0]), Name(path[1]), signature);
    }

    StandaloneSignatureHandle LocalsSignature(string[][] locals)
    {
        if (locals.Length == 0) return default;
        var blob = new BlobBuilder();
        new BlobEncoder(blob).LocalVariableSignature(locals.Length);
        foreach (string[] local in locals)
        {
            if (local[0] == ".pinned") blob.WriteByte((byte)SignatureTypeCode.Pinned);
            Encode(blob, local[1]);
        }
        return metadata.AddStandaloneSignature(metadata.GetOrAddBlob(blob));
    }

    int Body(Method method)
    {
        var code = new InstructionEncoder(new BlobBuilder(), new ControlFlowBuilder());
        string[][] locals = [.. method.Lines.Where(words => words[0] is ".local" or ".pinned")];
        var variables = locals.Select(local => local[2]).Index().Concat(method.Parameters.Index()).ToDictionary(it => it.Item, it => it.Index);
        var labels = method.Lines.Where(words => words[0].EndsWith(':')).ToDictionary(words => words[0][..^1], _ => code.DefineLabel());
        foreach (string[] words in method.Lines)
        {
            if (words[0].EndsWith(':'))
                code.MarkLabel(labels[words[0][..^1]]);
            else if (words[0] == ".try")
                AddClause(code.ControlFlowBuilder, words, labels);
            else if (words[0] is not (".local" or ".pinned"))
                AddInstruction(code, opcodes[words[0]], words[1..], labels, variables);
        }
        return bodies.AddMethodBody(code, MaxStack, LocalsSignature(locals), MethodBodyAttributes.InitLocals, hasDynamicStackAllocation: true);
    }

    void AddClause(ControlFlowBuilder flow, string[] words, Dictionary<string, LabelHandle> labels)
    {
        var (start, end, handler, handlerEnd) = (labels[words[1]], labels[words[2]], labels[words[4]], labels[words[5]]);
        switch (words[3])
        {
            case "catch": flow.AddCatchRegion(start, end, handler, handlerEnd, TypeToken(words[6])); break;
            case "filter": flow.AddFilterRegion(start, end, handler, handlerEnd, labels[words[6]]); break;
            case "finally": flow.AddFinallyRegion(start, end, handler, handlerEnd); break;
            case "fault": flow.AddFaultRegion(start, end, handler, handlerEnd); break;
            default: throw new FormatException("there is no clause " + words[3]);
        }
    }

    void AddInstruction(
        InstructionEncoder code, OpCode opcode, string[] operands, Dictionary<string, LabelHandle> labels, Dictionary<string, int> variables)
    {
        var operation = (ILOpCode)(ushort)opcode.Value;
        if (opcode.OperandType == OperandType.InlineBrTarget)
        {
            code.Branch(operation, labels[operands[0]]);
            return;
        }
        if (opcode.OperandType == OperandType.InlineSwitch)
        {
            var table = code.Switch(operands.Length);
            foreach (string label in operands) table.Branch(labels[label]);
            return;
        }
        code.OpCode(operation);
        switch (opcode.OperandType)
        {
            case OperandType.InlineNone: break;
            case OperandType.ShortInlineI: code.CodeBuilder.WriteByte(byte.Parse(operands[0])); break;
            case OperandType.InlineI: code.CodeBuilder.WriteInt32(int.Parse(operands[0])); break;
            case OperandType.InlineI8: code.CodeBuilder.WriteInt64(long.Parse(operands[0])); break;
            case OperandType.ShortInlineR: code.CodeBuilder.WriteSingle(float.Parse(operands[0])); break;
            case OperandType.InlineR: code.CodeBuilder.WriteDouble(double.Parse(operands[0])); break;
            case OperandType.InlineVar: code.CodeBuilder.WriteUInt16((ushort)variables[operands[0]]); break;
            case OperandType.InlineType: code.Token(TypeToken(operands[0])); break;
            case OperandType.InlineField: code.Token(MemberToken(operands, isField: true)); break;
            case OperandType.InlineMethod: code.Token(MemberToken(operands, isField: false)); break;
            case OperandType.InlineString: code.Token(MetadataTokens.GetToken(metadata.GetOrAddUserString(operands[0].Trim('"')))); break;
            case OperandType.InlineSig:
                Method model = methods[operands[0]];
                code.Token(metadata.AddStandaloneSignature(Signature(model.Result, model.Types, isInstance: false)));
                break;
            default: throw new FormatException("the assembler does not know " + opcode.Name);
        }
    }
}
