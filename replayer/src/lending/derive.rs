//! Answers that were not stored as such, and follow from stored ones by a rule of the runtime's.

use super::table::Table;
use jit_ee::record::sharing::{MAX_CONSTANT_BYTES, STRING_TEXT_OFFSET};
use jit_ee::record::{Kind, Note, Put, Reader, Token};
use jit_ee::{Call, TypeCompare, class_flag};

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

const YES: Token = Token::Number(1);
const NONE: Token = Token::Number(0);

impl<'t> Rules<'t> {
    pub(super) fn derive(self, key: &[u8]) -> Option<Vec<u8>> {
        let mut arguments = Reader::new(&key[1..]);
        let [first, second, third] = [(); 3].map(|()| arguments.word());
        match Call::from_tag(key[0])? {
            Call::haveSameMethodDefinition => {
                let is_same = self.definition(first)? == self.definition(second)?;
                Some(vec![is_same.into()])
            }
            Call::compareTypesForEquality => self.equality(first, second),
            Call::getTypeForBox if self.class_flags(first)? & class_flag::VALUECLASS == 0 => {
                Some(encoded(&[Token::Handle(Kind::Class, first)]))
            }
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
        let equality = if first == second {
            TypeCompare::MUST
        } else {
            TypeCompare::MUST_NOT
        };
        Some(encoded(&[Token::Number((equality.0 as u32).into())]))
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
