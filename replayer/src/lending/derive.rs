//! Answers that were not stored as such, and follow from stored ones by a rule of the runtime's.

use super::table::Table;
use jit_ee::record::sharing::{
    EXACT_CLASSES_ROOM, LAYOUT_ROOM, LITERAL_ROOM, MAX_CONSTANT_BYTES, STRING_TEXT_OFFSET,
};
use jit_ee::record::{Kind, Note, Put, Reader, Token};
use jit_ee::{Call, TypeCompare, TypeLayoutResult, class_flag, method_flag};

/// What a process knew at one moment.
#[derive(Clone, Copy)]
pub(super) struct Rules<'t> {
    pub table: &'t Table,
    pub moment: u32,
}

fn encoded(tokens: &[Token]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &token in tokens {
        bytes.put_token(token);
    }
    bytes
}

fn comparison(holds: bool) -> Vec<u8> {
    let result = if holds {
        TypeCompare::MUST
    } else {
        TypeCompare::MUST_NOT
    };
    encoded(&[Token::Number((result.0 as u32).into())])
}

const YES: Token = Token::Number(1);
const NONE: Token = Token::Number(0);
impl<'t> Rules<'t> {
    pub(super) fn derive(self, key: &[u8]) -> Option<Vec<u8>> {
        let mut arguments = Reader::new(&key[1..]);
        let [first, second, third, fourth] = [(); 4].map(|()| arguments.word());
        match Call::from_tag(key[0])? {
            Call::haveSameMethodDefinition => {
                let is_same = self.definition(first)? == self.definition(second)?;
                Some(vec![is_same.into()])
            }
            Call::compareTypesForEquality => self.equality(first, second),
            Call::getTypeForBox if self.class_flags(first)? & class_flag::VALUECLASS == 0 => {
                Some(encoded(&[Token::Handle(Kind::Class, first)]))
            }
            Call::compareTypesForCast => self.cast(first, second),
            Call::canTailCall if fourth == 0 => self.implicit_tail_call(first, [second, third]),
            Call::getExactClasses => self.exact_classes(first),
            Call::getTypeLayout => self.layout(first, second),
            Call::getStringLiteral if fourth == 0 => self.literal(first, second, third),
            Call::getFieldType => self.field_type(first, second),
            Call::getStaticFieldContent => part(&self.static_value(first)?, third, second),
            Call::getObjectContent => {
                let start = third.checked_sub(STRING_TEXT_OFFSET.into())?;
                part(&self.text(first)?, start, second)
            }
            Call::getStringChar => {
                let text = self.text(first)?;
                let &character = text.as_chunks().0.get(second as usize)?;
                Some(encoded(&[
                    YES,
                    Token::Number(u16::from_le_bytes(character).into()),
                ]))
            }
            _ => None,
        }
    }

    fn stored(self, call: Call, arguments: &[Token]) -> Option<&'t [u8]> {
        let key = [&[call as u8][..], &encoded(arguments)].concat();
        self.table.get(&key, self.moment)
    }

    /// The first value of the answer about one handle.
    fn word(self, call: Call, kind: Kind, handle: u64) -> Option<u64> {
        Some(Reader::new(self.stored(call, &[Token::Handle(kind, handle)])?).word())
    }

    fn definition(self, method: u64) -> Option<&'t [u8]> {
        self.table
            .get(&Note::Definition.about(Kind::Method, method), self.moment)
    }

    fn class_flags(self, class: u64) -> Option<u32> {
        Some(self.word(Call::getClassAttribs, Kind::Class, class)? as u32)
    }

    /// Succeeds for a class that does not stand for several in shared generic code.
    fn require_unshared(self, class: u64) -> Option<()> {
        (self.class_flags(class)? & class_flag::SHAREDINST == 0).then_some(())
    }

    fn equality(self, first: u64, second: u64) -> Option<Vec<u8>> {
        self.require_unshared(first)?;
        self.require_unshared(second)?;
        Some(comparison(first == second))
    }

    /// A cast to a plain class is decided by the chain of parents.
    fn cast(self, from: u64, to: u64) -> Option<Vec<u8>> {
        use class_flag::*;
        const SPECIAL: u32 =
            SHAREDINST | INTERFACE | ARRAY | DELEGATE | VALUECLASS | GENERIC_TYPE_VARIABLE;
        /// A damaged table may hold a circle.
        const MAX_PARENTS: usize = 100;
        if (self.class_flags(from)? | self.class_flags(to)?) & SPECIAL != 0 {
            return None;
        }
        let mut class = from;
        for _ in 0..MAX_PARENTS {
            if class == to || class == 0 {
                return Some(comparison(class == to));
            }
            class = self.word(Call::getParentType, Kind::Class, class)?;
        }
        None
    }

    /// The caller decides, unless the callee looks at its caller's frame.
    fn implicit_tail_call(self, caller: u64, callees: [u64; 2]) -> Option<Vec<u8>> {
        for method in [caller]
            .into_iter()
            .chain(callees)
            .filter(|&method| method != 0)
        {
            let flags = self.word(Call::getMethodAttribs, Kind::Method, method)? as u32;
            if flags & method_flag::DONT_INLINE_CALLER != 0 {
                return None;
            }
        }
        let caller = Token::Handle(Kind::Method, caller);
        Some(
            self.stored(Call::canTailCall, &[caller, caller, caller, NONE])?
                .to_vec(),
        )
    }

    /// A runtime that cannot list a class's subclasses says so whatever the room.
    fn exact_classes(self, class: u64) -> Option<Vec<u8>> {
        let cannot = encoded(&[NONE]);
        let room = Token::Number(EXACT_CLASSES_ROOM as u64);
        let answer = self.stored(
            Call::getExactClasses,
            &[Token::Handle(Kind::Class, class), room, YES],
        )?;
        (answer == cannot).then_some(cannot)
    }

    /// A layout is the same in any room that it fits.
    fn layout(self, class: u64, room: u64) -> Option<Vec<u8>> {
        let arguments = [
            Token::Handle(Kind::Class, class),
            Token::Number(LAYOUT_ROOM as u64),
        ];
        let whole = self.stored(Call::getTypeLayout, &arguments)?;
        let mut answer = Reader::new(whole);
        let is_complete = answer.word() == u64::from(TypeLayoutResult::SUCCESS.0);
        (is_complete && answer.word() <= room).then(|| whole.to_vec())
    }

    /// The length of a literal, and as much of it as there is room for.
    fn literal(self, module: u64, token: u64, room: u64) -> Option<Vec<u8>> {
        let arguments = [
            Token::Handle(Kind::Module, module),
            Token::Number(token),
            Token::Number(LITERAL_ROOM as u64),
            NONE,
        ];
        let mut whole = Reader::new(self.stored(Call::getStringLiteral, &arguments)?);
        let (Token::Number(length), Token::Bytes(text)) = (whole.next()?, whole.next()?) else {
            return None;
        };
        let given = text.get(..length.min(room).checked_mul(2)? as usize)?;
        Some(encoded(&[Token::Number(length), Token::Bytes(given)]))
    }

    /// The owner that a JIT names only supplies type arguments to a shared class.
    fn field_type(self, field: u64, wants_class: u64) -> Option<Vec<u8>> {
        self.require_unshared(self.word(Call::getFieldClass, Kind::Field, field)?)?;
        let arguments = [
            Token::Handle(Kind::Field, field),
            Token::Number(wants_class),
            NONE,
        ];
        Some(self.stored(Call::getFieldType, &arguments)?.to_vec())
    }

    /// The characters of a frozen string.
    fn text(self, object: u64) -> Option<Vec<u8>> {
        let length = self.word(Call::getArrayOrStringLength, Kind::Object, object)?;
        let size = Token::Number(length.checked_mul(2)?);
        let offset = Token::Number(STRING_TEXT_OFFSET.into());
        content(self.stored(
            Call::getObjectContent,
            &[Token::Handle(Kind::Object, object), size, offset, NONE],
        )?)
    }

    /// The bytes of a read-only static, if the runtime gave it whole.
    fn static_value(self, field: u64) -> Option<Vec<u8>> {
        let field = Token::Handle(Kind::Field, field);
        let whole = |size: u32| {
            self.stored(
                Call::getStaticFieldContent,
                &[field, Token::Number(size.into()), NONE, YES],
            )
        };
        content((1..=MAX_CONSTANT_BYTES).find_map(whole)?)
    }
}

fn content(answer: &[u8]) -> Option<Vec<u8>> {
    match Reader::new(answer).nth(1)? {
        Token::Bytes(bytes) => Some(bytes.to_vec()),
        Token::Number(word) | Token::Handle(_, word) => Some(word.to_le_bytes().to_vec()),
    }
}

/// The answer that gives some bytes of a value.
fn part(value: &[u8], start: u64, size: u64) -> Option<Vec<u8>> {
    let bytes = value.get(start as usize..)?.get(..size as usize)?;
    let content = match bytes.try_into() {
        Ok(word) => Token::Number(u64::from_le_bytes(word)),
        Err(_) => Token::Bytes(bytes),
    };
    Some(encoded(&[YES, content]))
}
