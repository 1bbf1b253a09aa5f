//! One line of the text form, as words and punctuation.

use std::fmt::{self, Display, Formatter};

use super::names::Named;

const PUNCTUATION: [char; 8] = [',', '(', ')', '[', ']', '=', '*', ':'];
/// Tables are as long as their highest number, so a typing error must not ask for billions.
const MAX_ENTITY: usize = 1 << 22;

#[derive(Debug, PartialEq, Eq)]
pub struct ParseError {
    /// Counted from 1.
    pub line: usize,
    pub problem: String,
}

impl Display for ParseError {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "line {}: {}", self.line, self.problem)
    }
}

impl std::error::Error for ParseError {}

pub type Parsed<T> = std::result::Result<T, ParseError>;

/// The number in a name such as `v12`.
pub fn entity_number(word: &str, prefix: char) -> Option<usize> {
    word.strip_prefix(prefix)?
        .parse()
        .ok()
        .filter(|&number| number < MAX_ENTITY)
}

/// Decimal, or hexadecimal after `0x`.
pub fn integer<T: TryFrom<i128>>(word: &str) -> Option<T> {
    let wide = match word.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16),
        None => word.parse(),
    };
    wide.ok()?.try_into().ok()
}

#[derive(Clone)]
pub struct Tokens<'t> {
    line: usize,
    rest: &'t str,
}

impl<'t> Tokens<'t> {
    pub fn new(line: usize, text: &'t str) -> Tokens<'t> {
        let code = text.split(';').next().unwrap_or(text);
        Tokens {
            line,
            rest: code.trim(),
        }
    }

    /// The next token, which is empty at the end of the line.
    pub fn peek(&self) -> &'t str {
        let ends_word = |c: char| c.is_whitespace() || PUNCTUATION.contains(&c);
        let length = self
            .rest
            .find(ends_word)
            .map_or(self.rest.len(), |at| at.max(1));
        &self.rest[..length]
    }

    pub fn take(&mut self) -> &'t str {
        let token = self.peek();
        self.rest = self.rest[token.len()..].trim_start();
        token
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn error(&self, problem: String) -> ParseError {
        ParseError {
            line: self.line,
            problem,
        }
    }

    pub fn expected(&self, what: &str, found: &str) -> ParseError {
        match found {
            "" => self.error(format!("expected {what}, but the line ends")),
            _ => self.error(format!("expected {what}, but found `{found}`")),
        }
    }

    /// Takes the token if it is next.
    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            self.take();
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        self.read(&format!("`{token}`"), |found| {
            (found == token).then_some(())
        })
    }

    /// Takes the next token, which `convert` must accept.
    pub fn read<T>(&mut self, what: &str, convert: impl FnOnce(&'t str) -> Option<T>) -> Parsed<T> {
        let token = self.take();
        convert(token).ok_or_else(|| self.expected(what, token))
    }

    pub fn named<T: Named>(&mut self, what: &str) -> Parsed<T> {
        self.read(what, T::from_name)
    }

    /// Takes the next token if it is the name of a `T`.
    pub fn eat_named<T: Named>(&mut self) -> Option<T> {
        let found = T::from_name(self.peek())?;
        self.take();
        Some(found)
    }

    pub fn number<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        self.read("a number in range", integer)
    }

    /// A number that follows a comma.
    pub fn next_number<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        self.expect(",")?;
        self.number()
    }

    /// One item or more, with commas between them.
    pub fn list<T, C: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<C> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items.into_iter().collect())
    }

    pub fn in_parentheses<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("(")?;
        let result = inner(self)?;
        self.expect(")")?;
        Ok(result)
    }
}
