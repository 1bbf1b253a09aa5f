//! A table and its cells, which the terminal, Markdown and HTML each draw in their own way.

use crate::subject::Subject;
use crate::text::{signed, signed_percent, thousands};

#[derive(Clone)]
pub enum Cell {
    Text(String),
    /// Text that a JIT or a user chose, or code.
    Code(String),
    Method(String),
    Number(String),
    /// A number that is bad if it is positive.
    Change(String),
}

impl Cell {
    pub fn text(&self) -> &str {
        let (Cell::Text(text)
        | Cell::Code(text)
        | Cell::Method(text)
        | Cell::Number(text)
        | Cell::Change(text)) = self;
        text
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Cell::Number(_) | Cell::Change(_))
    }

    /// `worse`, `better` or nothing.
    pub fn tone(&self) -> &'static str {
        match self {
            Cell::Change(text) if text.starts_with('+') => "worse",
            Cell::Change(text) if text.starts_with('-') => "better",
            _ => "",
        }
    }
}

pub fn count(number: usize) -> Cell {
    Cell::Number(thousands(number as u64))
}

pub fn amount(number: u64) -> Cell {
    Cell::Number(thousands(number))
}

pub fn change(number: i64) -> Cell {
    Cell::Change(signed(number))
}

pub fn change_percent(percent: f64) -> Cell {
    Cell::Change(signed_percent(percent))
}

/// The columns that name a context.
pub(super) fn context(subject: &Subject) -> [Cell; 2] {
    let target = if subject.target == Default::default() {
        String::new()
    } else {
        format!(" {}", subject.target)
    };
    [
        Cell::Method(subject.method.clone()),
        Cell::Code(format!("{}{target}", subject.id)),
    ]
}

pub struct Table {
    pub title: String,
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<Cell>>,
    /// How many rows were left out.
    pub more: usize,
    /// Lines under the table.
    pub notes: Vec<Cell>,
}

impl Table {
    pub fn new(
        title: impl Into<String>,
        columns: &[&'static str],
        rows: impl IntoIterator<Item = Vec<Cell>>,
        limit: usize,
    ) -> Self {
        let mut rows = rows.into_iter();
        let kept = rows.by_ref().take(limit).collect();
        Self {
            title: title.into(),
            columns: columns.to_vec(),
            rows: kept,
            more: rows.count(),
            notes: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.notes.is_empty()
    }

    pub fn is_number(&self, column: &usize) -> bool {
        self.rows
            .first()
            .is_some_and(|row| row[*column].is_number())
    }
}
