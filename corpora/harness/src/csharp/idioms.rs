//! Calls of the framework's that a JIT expands in place, with the constants that make it do so.

use super::state::Generator;
use super::types::{INT, LONG, Ty};

/// Letters, their neighbours in ASCII, and one that has cases outside it.
const LETTERS: [char; 8] = ['a', 'A', 'b', 'Z', '@', '`', '{', '\u{e9}'];
/// Past what any JIT unrolls.
const LONGEST_LITERAL: usize = 36;
const LONGEST_RUN: usize = 140;

impl Generator<'_> {
    pub fn idiom(&mut self) -> Option<String> {
        match self.random.below(15) {
            0 | 1 => Some(self.literal_comparison()),
            2 | 3 => Some(self.constant_run()),
            4 => Some(self.byte_order()),
            5 => Some(self.float_extreme()),
            6 => self.element_move(),
            7 | 8 => Some(self.multiple_test()),
            9 => Some(self.constant_choice()),
            10 => Some(self.struct_relay()),
            11 => Some(self.nullable_box()),
            12 => Some(self.struct_walk()),
            13 => Some(self.default_comparison()),
            _ => self.matrix_bound(),
        }
    }

    /// Of a text that is the literal, or nearly.
    fn literal_comparison(&mut self) -> String {
        let length = 1 + self.random.below(LONGEST_LITERAL);
        let alphabet = &LETTERS[..LETTERS.len() - self.random.below(2)];
        let mut letters: Vec<char> = (0..length).map(|_| self.random.pick(alphabet)).collect();
        let literal: String = letters.iter().collect();
        let place = self.random.below(length);
        match self.random.below(6) {
            0 => letters[place] = char::from(letters[place] as u8 ^ 0x20),
            1 => letters[place] = '\u{161}',
            2 => letters.insert(0, 'a'),
            3 => letters.push('a'),
            4 => letters.truncate(place),
            _ => {}
        }
        let text = format!("Opaque(\"{}\")", String::from_iter(letters));
        let view = self.random.pick(&["", ".AsSpan()"]);
        let method = self.random.pick(&["Equals", "StartsWith", "EndsWith"]);
        let comparison = self.random.pick(&["Ordinal", "OrdinalIgnoreCase"]);
        format!("Show({text}{view}.{method}(\"{literal}\", StringComparison.{comparison}));\n")
    }

    /// Fills, copies or compares the middle of an array, and shows all of it.
    fn constant_run(&mut self) -> String {
        let (element, size) =
            self.random
                .pick(&[("byte", 1), ("short", 2), ("int", 4), ("long", 8)]);
        let count = 1 + self.random.below(LONGEST_RUN / size);
        let name = self.name("run");
        let value = format!("({element})({})", self.expression(&LONG, 0));
        let run = format!("{name}.AsSpan(1, {count})");
        let other = format!("{name}.AsSpan({}, {count})", self.random.below(3));
        let first = format!("ref Unsafe.As<{element}, byte>(ref {name}[0])");
        let operation = match self.random.below(5) {
            0 => format!("Unsafe.InitBlockUnaligned({first}, (byte){value}, {count});"),
            1 => format!("{other}.CopyTo({run});"),
            2 => {
                let changed = self.random.below(count + 2);
                format!(
                    "Array.Clear({name}); {name}[{changed}] = {value}; Show({run}.SequenceEqual({other}));"
                )
            }
            _ => format!("{run}.Fill({value});"),
        };
        let length = count + 2;
        let bytes = length * size;
        format!(
            "{{ var {name} = new {element}[{length}]; FillBytes({first}, {bytes}, {count}); \
             {operation} ShowBytes({first}, {bytes}); }}\n"
        )
    }

    /// A switch that gives constants, of which a word may hold all, for each index and those around them.
    fn constant_choice(&mut self) -> String {
        let count = 3 + self.random.below(14);
        let spread = 1 << self.random.pick(&[1, 2, 4, 5, 8, 16, 21]);
        let least = self
            .random
            .pick(&[0, -3, i32::MIN.into(), i64::from(i32::MAX) - spread]);
        let mut arms = String::new();
        for case in 0..count {
            let constant = least + self.random.below(spread as usize) as i64;
            arms += &format!("{case} => {constant}, ");
        }
        let name = self.name("case");
        format!(
            "for (int {name} = -1; {name} <= {count}; {name}++) Show(Opaque({name}) switch {{ {arms}_ => 9 }});\n"
        )
    }

    /// Moves a struct within an array, through a variable that must keep what it has read.
    fn struct_relay(&mut self) -> String {
        let ty = self.random.pick(&[
            "(int, int, int, int, int)",
            "(long, long, long)",
            "(long, long, long, long, long, long, long)",
            "(Guid, Guid, Guid, Guid, Guid, Guid)",
        ]);
        let name = self.name("run");
        let [from, changed, to] = [(); 3].map(|()| self.random.below(24));
        format!(
            "{{ var {name} = Opaque(new byte[120]); FillBytes(ref {name}[0], 120, {from}); \
             ref byte {name}To = ref {name}[{to}]; ref byte {name}Changed = ref {name}[{changed}]; \
             var {name}Held = Unsafe.ReadUnaligned<{ty}>(ref {name}[{from}]); {name}Changed++; \
             Unsafe.WriteUnaligned(ref {name}To, {name}Held); ShowBytes(ref {name}[0], 120); }}\n"
        )
    }

    /// Boxes a nullable, and takes out of that box or another a nullable that may be of another type.
    fn nullable_box(&mut self) -> String {
        const VALUES: [(&str, &str); 7] = [
            ("byte", "(byte)(#)"),
            ("int", "#"),
            ("DayOfWeek", "(DayOfWeek)(# & 3)"),
            ("double", "# / 4.0"),
            ("Stride", "new Stride(#)"),
            ("Pair<byte, long>", "new Pair<byte, long>(3, #)"),
            ("Pair<string, int>", "new Pair<string, int>(Text(#), 5)"),
        ];
        let (ty, value) = self.random.pick(&VALUES);
        let other = if self.risks() {
            self.random.pick(&VALUES).0
        } else {
            ty
        };
        let value = match self.random.one_in(4) {
            true => "null".to_owned(),
            false => value.replace('#', &format!("({})", self.expression(&INT, 0))),
        };
        let [inner, outer] = [(); 2].map(|()| self.random.pick(&["Plain", "Opaque"]));
        let name = self.name("boxed");
        let taken = match self.random.below(3) {
            0 => format!("{name} as {}?", self.random.pick(&[ty, "int"])),
            1 => format!("({other}?)Interlocked.Exchange(ref {name}, null)"),
            _ => format!("({other}?){name}"),
        };
        format!(
            "{{ object {name} = {outer}((object){inner}(({ty}?)({value}))); Show((object)({taken})); }}\n"
        )
    }

    /// A loop over structs whose size no address can scale by. It may start or end outside the array.
    fn struct_walk(&mut self) -> String {
        let ty = self.random.pick(&[
            "(byte, byte, byte)",
            "(long, long)",
            "(int, int, long, Guid)",
        ]);
        let name = self.name("rows");
        let start = if self.risks() {
            "Opaque(-1)"
        } else {
            self.random.pick(&["0", "1", "Opaque(2)"])
        };
        let test = if self.risks() { "<=" } else { "<" };
        let step = 1 + self.random.below(3);
        format!(
            "{{ var {name} = Opaque(new {ty}[13]); long {name}Sum = 1; \
             for (int {name}At = {start}; {name}At {test} {name}.Length; {name}At += {step}) \
             {{ {name}[{name}At].Item2 = (byte){name}Sum; {name}Sum += {name}[{name}At].Item2 + {name}[{name}At / 2].Item2; }} \
             Show({name}Sum); }}\n"
        )
    }

    /// By a comparer that is needed only for its class, or is also handed on.
    fn default_comparison(&mut self) -> String {
        let ty = self
            .random
            .pick(&["int", "byte", "ulong", "DayOfWeek", "short?"]);
        let operands = [(); 2].map(|()| format!("({ty})({} & 3)", self.expression(&INT, 0)));
        let (class, method) = self
            .random
            .pick(&[("EqualityComparer", "Equals"), ("Comparer", "Compare")]);
        let holder = self.random.pick(&["Plain", "Plain", "Opaque"]);
        format!(
            "Show({holder}({class}<{ty}>.Default).{method}({}));\n",
            operands.join(", ")
        )
    }

    fn byte_order(&mut self) -> String {
        let [written, read] = [(); 2].map(|()| {
            let (ty, name) = self.random.pick(&[
                ("short", "Int16"),
                ("ushort", "UInt16"),
                ("int", "Int32"),
                ("long", "Int64"),
            ]);
            (
                ty,
                format!(
                    "{name}{}Endian",
                    self.random.pick(&["Big", "Big", "Little"])
                ),
            )
        });
        let name = self.name("run");
        let value = format!("({})({})", written.0, self.expression(&LONG, 0));
        let class = "System.Buffers.Binary.BinaryPrimitives";
        format!(
            "{{ var {name} = Opaque(new byte[11]); {class}.Write{}({name}.AsSpan(2), {value}); \
             Show({class}.Read{}({name}.AsSpan({}))); Show({name}); }}\n",
            written.1,
            read.1,
            self.random.below(4)
        )
    }

    /// Of a multiple of the divisor, or a neighbour of one, which may be at the end of its type's range.
    fn multiple_test(&mut self) -> String {
        let ty = self.random.pick(&["int", "uint", "long", "ulong"]);
        let divisor = (1 + self.random.below(40)) << self.random.pick(&[0, 0, 1, 3, 25]);
        let start = match self.random.pick(&["MinValue", "MaxValue", ""]) {
            "" => format!("({ty})({})", self.expression(&LONG, 0)),
            end => format!("{ty}.{end}"),
        };
        let step = self.random.pick(&[
            0,
            0,
            0,
            1,
            -1,
            divisor as i64,
            -(divisor as i64),
            divisor as i64 / 2,
        ]);
        let test = self.random.pick(&["==", "!="]);
        format!(
            "Show(Opaque(Plain({start}) / {divisor} * {divisor} + ({ty})({step})) % {divisor} {test} 0);\n"
        )
    }

    fn float_extreme(&mut self) -> String {
        let ty = self.random.pick(&["float", "double"]);
        let operands = [(); 2].map(|()| {
            let number = self.expression(&INT, 0);
            let value = match self
                .random
                .pick(&["NaN", "NegativeZero", "NegativeInfinity", "", ""])
            {
                "" => format!("({ty})({number} % 3)"),
                special => format!("{ty}.{special}"),
            };
            format!(
                "{}({value})",
                self.random.pick(&["Plain", "Opaque", "Opaque"])
            )
        });
        let method = self.random.pick(&["Min", "Max"]);
        let suffix = self
            .random
            .pick(&["", "Number", "Magnitude", "MagnitudeNumber"]);
        format!("Show({ty}.{method}{suffix}({}));\n", operands.join(", "))
    }

    /// A store needs no check of its class if the value is from the same array, but only then.
    fn element_move(&mut self) -> Option<String> {
        let ty = self.type_that(|ty| matches!(ty, Ty::Array(element) if element.is_reference()))?;
        let name = self.name("items");
        let array = self.known_or_any(&ty, 1);
        let source = match self.random.one_in(3) {
            true => self.known_or_any(&ty, 0),
            false => name.clone(),
        };
        let [to, from] = [(); 2].map(|()| self.index());
        Some(format!(
            "{{ {ty} {name} = {array}; {name}[{to}] = {source}[{from}]; Show({name}); }}\n"
        ))
    }

    fn matrix_bound(&mut self) -> Option<String> {
        let matrix = self.place(|place| matches!(place.ty, Ty::Matrix(_)))?.text;
        let method = self
            .random
            .pick(&["GetLength", "GetLowerBound", "GetUpperBound"]);
        let beyond = usize::from(self.risks());
        Some(format!(
            "Show({matrix}.{method}({}));\n",
            self.random.below(2 + beyond)
        ))
    }
}
