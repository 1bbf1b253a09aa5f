//! A table and its cells, which the terminal, Markdown and HTML each draw in their own way.

use crate::render::view::View;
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
    /// On a page, it leads to the methods behind it.
    Link(Box<Cell>, View),
}

impl Cell {
    /// A link, unless there are no methods to lead to.
    pub fn leading_to(self, view: View, methods: usize) -> Cell {
        match methods {
            0 => self,
            _ => Cell::Link(Box::new(self), view),
        }
    }

    pub fn without_link(&self) -> &Cell {
        match self {
            Cell::Link(cell, _) => cell,
            plain => plain,
        }
    }

    pub fn view(&self) -> Option<&View> {
        match self {
            Cell::Link(_, view) => Some(view),
            _ => None,
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Cell::Text(text) | Cell::Code(text) | Cell::Method(text) => text,
            Cell::Number(text) | Cell::Change(text) => text,
            Cell::Link(cell, _) => cell.text(),
        }
    }

    /// Its classes in the style sheet.
    pub fn classes(&self) -> String {
        let kind = match self {
            Cell::Text(_) => "text",
            Cell::Code(_) => "code",
            Cell::Method(_) => "code method",
            Cell::Number(_) | Cell::Change(_) => "number",
            Cell::Link(cell, _) => return cell.classes(),
        };
        format!("{kind} {}", self.tone()).trim_end().to_owned()
    }

    pub fn is_number(&self) -> bool {
        matches!(self.without_link(), Cell::Number(_) | Cell::Change(_))
    }

    /// `worse`, `better` or nothing.
    pub fn tone(&self) -> &'static str {
        match self.without_link() {
            Cell::Change(text) if text.starts_with('+') => "worse",
            Cell::Change(text) if text.starts_with('-') => "better",
            _ => "",
        }
    }
}

pub fn count(number: usize) -> Cell {
    Cell::Number(thousands(number as u64))
}

/// A number of contexts, which leads to them.
pub fn count_in(view: View, number: usize) -> Cell {
    count(number).leading_to(view, number)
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
        Cell::Method(subject.method.clone()).leading_to(View::opening(subject), 1),
        Cell::Code(format!("{}{target}", subject.id)),
    ]
}

pub struct Table {
    pub title: String,
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<Cell>>,
    /// How many rows were left out.
    pub more: usize,
    /// Where a page has those too.
    pub all: View,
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
            all: View::default(),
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
