//! How CoreCLR's headers spell what spmi reads. A name that differs only in case and underscores
//! needs no entry, and `|` separates the spellings of different versions.

use crate::calls::Call;
use crate::codec::wire::Kind;

pub(super) const HANDLES: [(&str, &str, Kind); 7] = [
    ("ClassHandle", "CORINFO_CLASS_HANDLE", Kind::Class),
    ("MethodHandle", "CORINFO_METHOD_HANDLE", Kind::Method),
    ("FieldHandle", "CORINFO_FIELD_HANDLE", Kind::Field),
    ("ModuleHandle", "CORINFO_MODULE_HANDLE", Kind::Module),
    ("ObjectHandle", "CORINFO_OBJECT_HANDLE", Kind::Object),
    ("ContextHandle", "CORINFO_CONTEXT_HANDLE", Kind::Context),
    ("ArgList", "CORINFO_ARG_LIST_HANDLE", Kind::Signature),
];

/// What the numbers of a C++ enumeration are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Numbering {
    Values,
    /// Values in the low six bits, with flags above them.
    ValuesWithModifiers,
    Masks,
    BitNumbers,
}

pub(super) struct EnumSpelling {
    pub ours: &'static str,
    /// The enumeration of ours that has the items, which is usually itself.
    pub items_of: &'static str,
    pub theirs: &'static str,
    pub prefix: &'static str,
    pub numbering: Numbering,
    /// The items that are not the prefix and our name.
    pub renamed: &'static [(&'static str, &'static str)],
}

const fn values(ours: &'static str, theirs: &'static str, prefix: &'static str) -> EnumSpelling {
    EnumSpelling {
        ours,
        items_of: ours,
        theirs,
        prefix,
        numbering: Numbering::Values,
        renamed: &[],
    }
}

const fn masks(ours: &'static str, theirs: &'static str, prefix: &'static str) -> EnumSpelling {
    EnumSpelling {
        numbering: Numbering::Masks,
        ..values(ours, theirs, prefix)
    }
}

impl EnumSpelling {
    const fn but(self, renamed: &'static [(&'static str, &'static str)]) -> Self {
        EnumSpelling { renamed, ..self }
    }
}

#[rustfmt::skip]
pub(super) const ENUMS: &[EnumSpelling] = &[
    values("JitResult", "CorJitResult", "CORJIT_"),
    values("CorInfoType", "CorInfoType", "CORINFO_TYPE_"),
    EnumSpelling {
        items_of: "CorInfoType",
        numbering: Numbering::ValuesWithModifiers,
        ..values("CorInfoTypeWithMod", "CorInfoType", "CORINFO_TYPE_")
    },
    values("AccessType", "InfoAccessType", "IAT_"),
    values("TokenKind", "CorInfoTokenKind", "CORINFO_TOKENKIND_"),
    values("CallKind", "CORINFO_CALL_KIND", "CORINFO_").but(&[
        ("CODE_POINTER", "CORINFO_CALL_CODE_POINTER"),
        ("VIRTUAL_STUB", "CORINFO_VIRTUALCALL_STUB"),
        ("VIRTUAL_LDVIRTFTN", "CORINFO_VIRTUALCALL_LDVIRTFTN"),
        ("VIRTUAL_VTABLE", "CORINFO_VIRTUALCALL_VTABLE"),
    ]),
    values("ThisTransform", "CORINFO_THIS_TRANSFORM", "").but(&[
        ("NONE", "CORINFO_NO_THIS_TRANSFORM"),
        ("BOX", "CORINFO_BOX_THIS"),
        ("DEREF", "CORINFO_DEREF_THIS"),
    ]),
    values("RuntimeLookupKind", "CORINFO_RUNTIME_LOOKUP_KIND", "CORINFO_LOOKUP_"),
    values("GenericHandleType", "CorInfoGenericHandleType", "CORINFO_HANDLETYPE_"),
    values("HelperArgType", "CorInfoAccessAllowedHelperArgType", "CORINFO_HELPER_ARG_TYPE_"),
    values("AccessAllowed", "CorInfoIsAccessAllowedResult", "CORINFO_ACCESS_"),
    values("FieldAccessor", "CORINFO_FIELD_ACCESSOR", "CORINFO_FIELD_"),
    values("ClassId", "CorInfoClassId", "CLASSID_"),
    values("InlineResult", "CorInfoInline", "INLINE_"),
    values("TailCallResult", "CorInfoTailCall", "TAILCALL_"),
    values("TypeCompare", "TypeCompareState", ""),
    values("TypeLayoutResult", "GetTypeLayoutResult", ""),
    values("ArrayIntrinsic", "CorInfoArrayIntrinsic", ""),
    values("UnmanagedCallConv", "CorInfoCallConvExtension", ""),
    values("HfaType", "CorInfoHFAElemType", "CORINFO_HFA_ELEM_"),
    values("FuncKind", "CorJitFuncKind", "CORJIT_FUNC_"),
    values("SysVClass", "SystemVClassificationType", "SystemVClassificationType")
        .but(&[("INTEGER_BYREF", "SystemVClassificationTypeIntegerByRef")]),
    // Before .NET 11 these two are numbers of the PE format, and no enumeration of the headers.
    values("RelocKind", "CorInfoReloc", "").but(&[("DIR64", "DIRECT"), ("REL32", "RELATIVE32")]),
    values("Machine", "CorInfoArch", "CORINFO_ARCH_"),
    values("PgoSource", "ICorJitInfo::PgoSource", ""),
    values("PgoKind", "ICorJitInfo::PgoInstrumentationKind", "").but(&[
        ("BLOCK_INT_COUNT", "BasicBlockIntCount"),
        ("BLOCK_LONG_COUNT", "BasicBlockLongCount"),
    ]),
    values("VarLocType", "ICorDebugInfo::VarLocType", "VLT_"),
    EnumSpelling {
        numbering: Numbering::BitNumbers,
        ..values("jit_flag", "CORJIT_FLAGS::CorJitFlag", "CORJIT_FLAG_")
    }
    .but(&[("AOT", "CORJIT_FLAG_AOT|CORJIT_FLAG_READYTORUN")]),
    masks("method_flag", "CorInfoFlag", "CORINFO_FLG_"),
    masks("class_flag", "CorInfoFlag", "CORINFO_FLG_"),
    masks("field_flag", "CORINFO_FIELD_FLAGS", "CORINFO_FLG_FIELD_"),
    masks("runtime_flag", "CorInfoMethodRuntimeFlags", "CORINFO_FLG_"),
    masks("access_flag", "CORINFO_ACCESS_FLAGS", "CORINFO_ACCESS_"),
    masks("call_flag", "CORINFO_CALLINFO_FLAGS", "CORINFO_CALLINFO_"),
    masks("call_conv", "CorInfoCallConv", "CORINFO_CALLCONV_"),
    masks("sig_flag", "CorInfoSigInfoFlags", "CORINFO_SIGFLAG_"),
    masks("method_option", "CorInfoOptions", "CORINFO_")
        .but(&[("INIT_LOCALS", "CORINFO_OPT_INIT_LOCALS")]),
    masks("init_class", "CorInfoInitClassResult", "CORINFO_INITCLASS_"),
    masks("eh_flag", "CORINFO_EH_CLAUSE_FLAGS", "CORINFO_EH_CLAUSE_"),
    masks("source_type", "ICorDebugInfo::SourceTypes", ""),
];

/// A field of ours, or a part of one, as the headers have it.
pub(super) struct FieldSpelling {
    pub ours: &'static str,
    /// Empty for padding.
    pub theirs: &'static str,
    /// Empty for the type that our field is declared with.
    pub ty: &'static str,
    /// Bytes from the start of our field.
    pub offset: usize,
    /// For a member of the union in a lookup, the `needsRuntimeLookup` that makes it valid.
    pub valid_when: Option<bool>,
}

const fn field(ours: &'static str, theirs: &'static str) -> FieldSpelling {
    FieldSpelling {
        ours,
        theirs,
        ty: "",
        offset: 0,
        valid_when: None,
    }
}

const fn typed(ours: &'static str, ty: &'static str) -> FieldSpelling {
    field(ours, ours).holding(ty)
}

impl FieldSpelling {
    const fn holding(self, ty: &'static str) -> Self {
        FieldSpelling { ty, ..self }
    }

    const fn at(self, offset: usize) -> Self {
        FieldSpelling { offset, ..self }
    }

    const fn when(self, needs_runtime_lookup: bool) -> Self {
        FieldSpelling {
            valid_when: Some(needs_runtime_lookup),
            ..self
        }
    }
}

pub(super) struct StructSpelling {
    pub ours: &'static str,
    pub theirs: &'static str,
    /// If spmi only stores it, the names of its fields play no part.
    pub is_read: bool,
    /// How many of the first fields the JIT fills in before the runtime fills in the rest.
    pub inputs: usize,
    pub fields: &'static [FieldSpelling],
}

const fn read(
    ours: &'static str,
    theirs: &'static str,
    fields: &'static [FieldSpelling],
) -> StructSpelling {
    StructSpelling {
        ours,
        theirs,
        is_read: true,
        inputs: 0,
        fields,
    }
}

const fn stored(ours: &'static str, theirs: &'static str) -> StructSpelling {
    StructSpelling {
        is_read: false,
        ..read(ours, theirs, &[])
    }
}

impl StructSpelling {
    const fn with_inputs(self, inputs: usize) -> Self {
        StructSpelling { inputs, ..self }
    }
}

const DEVIRTUALIZATION: &[FieldSpelling] = &[
    field(
        "resolved_token_virtual_method",
        "pResolvedTokenVirtualMethod",
    ),
    field("exact_context", "exactContext|tokenLookupContext"),
];

#[rustfmt::skip]
pub(super) const STRUCTS: &[StructSpelling] = &[
    read("SigInfo", "CORINFO_SIG_INFO", &[
        typed("call_conv", "call_conv"),
        typed("ret_type", "CorInfoType"),
        typed("flags", "sig_flag"),
        field("sig", "pSig"),
        field("sig_size", "cbSig"),
    ]),
    read("SigInst", "CORINFO_SIG_INST", &[]),
    read("MethodInfo", "CORINFO_METHOD_INFO", &[typed("options", "method_option")]),
    read("ResolvedToken", "CORINFO_RESOLVED_TOKEN", &[
        field("class", "hClass"),
        field("method", "hMethod"),
        field("field", "hField"),
        field("type_spec", "pTypeSpec"),
        field("type_spec_size", "cbTypeSpec"),
        field("method_spec", "pMethodSpec"),
        field("method_spec_size", "cbMethodSpec"),
    ])
    .with_inputs(4),
    read("ConstLookup", "CORINFO_CONST_LOOKUP", &[field("address", "addr")]),
    read("LookupKind", "CORINFO_LOOKUP_KIND", &[]),
    read("RuntimeLookup", "CORINFO_RUNTIME_LOOKUP", &[]),
    read("Lookup", "CORINFO_LOOKUP", &[
        field("kind", "lookupKind"),
        field("union", "runtimeLookup").holding("RuntimeLookup").when(true),
        field("union", "constLookup").holding("ConstLookup").when(false),
    ]),
    read("GenericHandleResult", "CORINFO_GENERICHANDLE_RESULT", &[]),
    read("HelperArg", "CORINFO_HELPER_ARG", &[field("value", "constant")]),
    read("HelperDesc", "CORINFO_HELPER_DESC", &[field("helper", "helperNum")]),
    read("CallInfo", "CORINFO_CALL_INFO", &[
        field("method", "hMethod"),
        typed("method_flags", "method_flag"),
        typed("class_flags", "class_flag"),
        field("lookup", "stubLookup"),
    ]),
    read("FieldInfo", "CORINFO_FIELD_INFO", &[typed("field_flags", "field_flag")]),
    read("DevirtualizationInfo", "CORINFO_DEVIRTUALIZATION_INFO", DEVIRTUALIZATION).with_inputs(4),
    read("DevirtualizationInfo9", "CORINFO_DEVIRTUALIZATION_INFO", DEVIRTUALIZATION).with_inputs(4),
    read("TypeLayoutNode", "CORINFO_TYPE_LAYOUT_NODE", &[
        field("simd_type", "simdTypeHnd"),
        field("diag_field", "diagFieldHnd"),
        field("ty", "type"),
    ]),
    read("EhClause", "CORINFO_EH_CLAUSE", &[
        typed("flags", "eh_flag"),
        field("class_token_or_filter_offset", "ClassToken"),
    ]),
    read("AllocMemArgs", "AllocMemArgs", &[]),
    read("PgoSchema", "ICorJitInfo::PgoInstrumentationSchema", &[field("kind", "InstrumentationKind")]),
    read("JitFlags", "CORJIT_FLAGS", &[
        field("flags", "corJitFlags").holding("jit_flag"),
        field("instruction_sets", "instructionSetFlags._flags"),
    ]),
    read("ThreadStaticBlocksInfo", "CORINFO_THREAD_STATIC_BLOCKS_INFO", &[field(
        "offset_of_base_of_thread_local_data",
        "offsetOfBaseOfThreadLocalData|offsetOfGCDataPointer",
    )]),
    read("DelegateCtorArgs", "DelegateCtorArgs", &[
        field("method", "pMethod"),
        field("arg3", "pArg3"),
        field("arg4", "pArg4"),
        field("arg5", "pArg5"),
    ])
    .with_inputs(1),
    read("OffsetMapping", "ICorDebugInfo::OffsetMapping", &[typed("source", "source_type")]),
    // The three words of the largest member stand for every member of the union.
    read("NativeVarInfo", "ICorDebugInfo::NativeVarInfo", &[
        field("padding", ""),
        field("location_type", "loc.vlType"),
        field("location_padding", ""),
        field("location", "loc.vlRegStk.vlrsReg").holding("u32"),
        field("location", "loc.vlRegStk.vlrsStk.vlrssBaseReg").holding("u32").at(4),
        field("location", "loc.vlRegStk.vlrsStk.vlrssOffset").holding("u32").at(8),
    ]),
    read("InlineTreeNode", "ICorDebugInfo::InlineTreeNode", &[]),
    read("RichOffsetMapping", "ICorDebugInfo::RichOffsetMapping", &[typed("source", "source_type")]),
    read("PatchpointInfo", "PatchpointInfo", &[field("number_of_locals", "m_numberOfLocals")]),
    read("PatchpointInfo9", "PatchpointInfo", &[field("number_of_locals", "m_numberOfLocals")]),
    stored("InlinedCallFrameInfo", "CORINFO_EE_INFO::InlinedCallFrameInfo"),
    stored("EeInfo", "CORINFO_EE_INFO"),
    stored("EeInfo9", "CORINFO_EE_INFO"),
    stored("SysVDescriptor", "SYSTEMV_AMD64_CORINFO_STRUCT_REG_PASSING_DESCRIPTOR"),
    stored("ThreadStaticInfoNativeAot", "CORINFO_THREAD_STATIC_INFO_NATIVEAOT"),
    stored("TailCallHelpers", "CORINFO_TAILCALL_HELPERS"),
    stored("SwiftLowering", "CORINFO_SWIFT_LOWERING"),
    stored("FpStructLowering", "CORINFO_FPSTRUCT_LOWERING"),
    stored("AsyncInfo", "CORINFO_ASYNC_INFO"),
    stored("IlVarInfo", "ICorDebugInfo::ILVarInfo"),
];

/// Stands for a call's result among the names of its parameters.
pub(super) const RESULT: &str = "";

/// The parameters and results that a row declares as plain numbers, with what they hold.
pub(super) const NUMBERS_IN_CALLS: &[(Call, &str, &str)] = &[
    (Call::getMethodAttribs, RESULT, "method_flag"),
    (Call::getClassAttribs, RESULT, "class_flag"),
    (Call::setMethodAttribs, "attribs", "runtime_flag"),
    (Call::initClass, RESULT, "init_class"),
    (Call::getFieldInfo, "flags", "access_flag"),
    (Call::getFunctionEntryPoint, "access_flags", "access_flag"),
    (Call::getCallInfo, "flags", "call_flag"),
    (Call::getExpectedTargetArchitecture, RESULT, "Machine"),
];

/// How many structs a parameter points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    One,
    /// As many as the 32-bit argument with this index says.
    Argument(usize),
    /// As many as the `size_t` behind the argument with this index says.
    Behind(usize),
}

pub(super) const ARRAYS_IN_CALLS: &[(Call, &str, Extent)] = &[
    (Call::getTypeLayout, "nodes", Extent::Behind(2)),
    (Call::setBoundaries, "map", Extent::Argument(1)),
    (Call::setVars, "vars", Extent::Argument(1)),
    (Call::reportRichMappings, "nodes", Extent::Argument(1)),
    (Call::reportRichMappings, "mappings", Extent::Argument(3)),
];
