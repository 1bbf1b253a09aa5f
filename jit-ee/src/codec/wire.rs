//! The encoding of questions and answers: a run of values, each of which says what it is.
//!
//! | First byte | Value |
//! |---|---|
//! | `00..=BF` | that number |
//! | `C0..=C7` | a number in the next 1 to 8 bytes, little-endian |
//! | `D0 + kind` | a handle in the next 6 bytes |
//! | `E0 + kind` | a handle in the next 8 bytes |
//! | `F0` | bytes: a number, then that many |
//!
//! A null handle is the number 0. Since handles are marked, a record can be printed, compressed and
//! hashed with its handles renumbered, all without knowing the calls.

/// What a handle names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    Class,
    Method,
    Field,
    Module,
    Object,
    Context,
    /// A position in a signature.
    Signature,
    Address,
}

/// Whether a 64-bit value lies where Linux maps libraries and heaps.
pub fn looks_like_address(value: u64) -> bool {
    (0x5500_0000_0000..0x8000_0000_0000).contains(&value)
}

impl Kind {
    pub const ALL: [Kind; 8] = [
        Kind::Class,
        Kind::Method,
        Kind::Field,
        Kind::Module,
        Kind::Object,
        Kind::Context,
        Kind::Signature,
        Kind::Address,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Number(u64),
    Handle(Kind, u64),
    Bytes(&'a [u8]),
}

const NUMBER: u8 = 0xC0;
const SHORT_HANDLE: u8 = 0xD0;
const LONG_HANDLE: u8 = 0xE0;
const BYTES: u8 = 0xF0;

/// Appends values to a buffer.
pub trait Put {
    fn put_number(&mut self, number: u64);
    fn put_handle(&mut self, kind: Kind, handle: u64);
    fn put_bytes(&mut self, bytes: &[u8]);

    fn put_token(&mut self, token: Token) {
        match token {
            Token::Number(number) => self.put_number(number),
            Token::Handle(kind, handle) => self.put_handle(kind, handle),
            Token::Bytes(bytes) => self.put_bytes(bytes),
        }
    }

    fn put_signed(&mut self, number: i64) {
        self.put_number(((number << 1) ^ (number >> 63)) as u64);
    }
}

#[inline]
fn put_word(buffer: &mut Vec<u8>, first: u8, word: u64, length: usize) {
    // A fixed-size copy and a truncation beat a copy of variable size.
    let mut bytes = [first; 9];
    bytes[1..].copy_from_slice(&word.to_le_bytes());
    let end = buffer.len() + 1 + length;
    buffer.extend_from_slice(&bytes);
    buffer.truncate(end);
}

impl Put for Vec<u8> {
    #[inline]
    fn put_number(&mut self, number: u64) {
        if number < u64::from(NUMBER) {
            self.push(number as u8);
        } else {
            let length = 8 - number.leading_zeros() as usize / 8;
            put_word(self, NUMBER + length as u8 - 1, number, length);
        }
    }

    #[inline]
    fn put_handle(&mut self, kind: Kind, handle: u64) {
        match handle {
            0 => self.push(0),
            1..0x1_0000_0000_0000 => put_word(self, SHORT_HANDLE + kind as u8, handle, 6),
            _ => put_word(self, LONG_HANDLE + kind as u8, handle, 8),
        }
    }

    fn put_bytes(&mut self, bytes: &[u8]) {
        self.push(BYTES);
        self.put_number(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

/// Reads values back. Past the end, or on a malformed value, it gives zeroes and remembers that it
/// failed.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    failed: bool,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Reader {
            rest: bytes,
            failed: false,
        }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn failed(&self) -> bool {
        self.failed
    }

    #[cold]
    pub fn fail(&mut self) {
        self.rest = &[];
        self.failed = true;
    }

    /// The next `length` bytes as they are.
    #[inline]
    pub fn raw(&mut self, length: usize) -> &'a [u8] {
        match self.rest.split_at_checked(length) {
            Some((taken, rest)) => {
                self.rest = rest;
                taken
            }
            None => {
                self.fail();
                &[]
            }
        }
    }

    #[inline]
    fn little_endian(&mut self, length: usize) -> u64 {
        if let Some(bytes) = self.rest.first_chunk::<8>() {
            self.rest = &self.rest[length..];
            return u64::from_le_bytes(*bytes) & (u64::MAX >> (64 - 8 * length));
        }
        self.raw(length)
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte))
    }

    /// The next number or handle.
    #[inline(always)]
    pub fn word(&mut self) -> u64 {
        if let [small @ ..NUMBER, rest @ ..] = self.rest {
            self.rest = rest;
            return (*small).into();
        }
        self.long_word()
    }

    #[inline]
    fn long_word(&mut self) -> u64 {
        let Some((&first, rest)) = self.rest.split_first() else {
            self.fail();
            return 0;
        };
        self.rest = rest;
        match first {
            NUMBER..=0xC7 => self.little_endian(usize::from(first - NUMBER) + 1),
            SHORT_HANDLE..=0xD7 => self.little_endian(6),
            LONG_HANDLE..=0xE7 => self.little_endian(8),
            _ => {
                self.fail();
                0
            }
        }
    }

    pub fn signed(&mut self) -> i64 {
        let word = self.word();
        (word >> 1) as i64 ^ -((word & 1) as i64)
    }

    /// A number of values to come. Each takes a byte at least, which bounds what a reader will
    /// allocate.
    pub fn length(&mut self) -> usize {
        let count = self.word();
        self.bounded(count)
    }

    pub(crate) fn bounded(&mut self, count: u64) -> usize {
        if count > self.rest.len() as u64 {
            self.fail();
            return 0;
        }
        count as usize
    }

    pub fn bytes(&mut self) -> &'a [u8] {
        if self.raw(1) != [BYTES] {
            self.fail();
        }
        let length = self.length();
        self.raw(length)
    }

    /// Whether the rest is whole values, each exactly as [`Put`] writes it.
    pub fn is_canonical(mut self) -> bool {
        loop {
            let length = match self.rest {
                [] => return !self.failed,
                [0..=0xBF, ..] => 1,
                [NUMBER, NUMBER..=0xFF, ..] => 2,
                &[first @ 0xC1..=0xC7, ref rest @ ..]
                    if rest.get(usize::from(first - NUMBER)) > Some(&0) =>
                {
                    usize::from(first - NUMBER) + 2
                }
                &[SHORT_HANDLE..=0xD7, a, b, c, d, e, f, ..] if [a, b, c, d, e, f] != [0; 6] => 7,
                &[LONG_HANDLE..=0xE7, _, _, _, _, _, _, g, h, ..] if [g, h] != [0; 2] => 9,
                [BYTES, count @ ..] => {
                    let size = self.bytes().len();
                    let count = &count[..count.len().saturating_sub(self.rest.len() + size)];
                    if self.failed || count[0] >= SHORT_HANDLE || !Reader::new(count).is_canonical()
                    {
                        return false;
                    }
                    0
                }
                _ => return false,
            };
            self.rest = &self.rest[length..];
        }
    }

    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Token<'a>;

    #[inline]
    fn next(&mut self) -> Option<Token<'a>> {
        let token = match *self.rest.first()? {
            BYTES => Token::Bytes(self.bytes()),
            first @ SHORT_HANDLE.. => Token::Handle(Kind::ALL[usize::from(first & 7)], self.word()),
            _ => Token::Number(self.word()),
        };
        (!self.failed).then_some(token)
    }
}
