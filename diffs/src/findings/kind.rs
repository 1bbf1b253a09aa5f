//! What a finding is.

use serde::{Deserialize, Serialize};

use crate::text::{plain_method, plain_type};

/// A site has the first of these that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Box,
    Allocation,
    BoundsCheck,
    /// Also through an interface or a delegate.
    VirtualCall,
    Cast,
    GenericLookup,
    ClassInit,
    NotInlined,
}

impl Kind {
    pub const ALL: [Kind; 8] = [
        Kind::Box,
        Kind::Allocation,
        Kind::BoundsCheck,
        Kind::VirtualCall,
        Kind::Cast,
        Kind::GenericLookup,
        Kind::ClassInit,
        Kind::NotInlined,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Kind::Box => "box",
            Kind::Allocation => "allocation",
            Kind::BoundsCheck => "bounds-check",
            Kind::VirtualCall => "virtual-call",
            Kind::Cast => "cast",
            Kind::GenericLookup => "generic-lookup",
            Kind::ClassInit => "class-init",
            Kind::NotInlined => "not-inlined",
        }
    }

    /// As in "allocation of Enumerator". `subject` is a class or a method, or empty if unknown.
    pub fn describe(self, subject: &str) -> String {
        let (noun, link) = match self {
            Kind::Box => ("box", "of"),
            Kind::Allocation => ("allocation", "of"),
            Kind::BoundsCheck => ("bounds check", "of"),
            Kind::VirtualCall => ("virtual call", "to"),
            Kind::Cast => ("cast", "to"),
            Kind::GenericLookup => ("generic lookup", "for"),
            Kind::ClassInit => ("initialisation check", "of"),
            Kind::NotInlined => ("call", "to"),
        };
        match subject {
            "" => noun.to_owned(),
            method if method.contains(':') => format!("{noun} {link} {}", plain_method(method)),
            class => format!("{noun} {link} {}", plain_type(class)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl SourceLine {
    /// `Cart.cs:40`
    pub fn brief(&self) -> String {
        let name = self.file.rsplit(['/', '\\']).next().unwrap_or_default();
        format!("{name}:{}", self.line)
    }
}

/// Something costly that the JIT left in the code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    /// The full name of the class or method concerned; empty if that is not known.
    pub subject: String,
    /// Why it is there, or when it runs. For a call that was not inlined, the JIT's own words.
    pub remark: Option<String>,
    pub source: Option<SourceLine>,
    /// The inlined method that it comes from, if it is not the compiled method's own.
    pub inlined_from: Option<String>,
    /// Of the statement or call that leads to it, in the compiled method.
    pub il_offset: Option<u32>,
    pub code_offset: u32,
    pub in_loop: bool,
    /// The time sampled in its innermost loop, or else around it. None, if none fell on its path.
    pub millis: u64,
    /// A hash of the IL just before it, by which it is known again in another build.
    pub surroundings: u64,
}

impl Finding {
    /// One phrase for all but the kind and the place.
    pub fn detail(&self) -> String {
        let mut detail = self.kind.describe(&self.subject);
        if let Some(method) = &self.inlined_from {
            detail += &format!(", inlined from {}", plain_method(method));
        }
        if let Some(remark) = &self.remark {
            detail += &format!(" ({remark})");
        }
        detail
    }

    /// `Cart.cs:40: box of Int32`
    pub fn describe(&self) -> String {
        match self.place().as_str() {
            "" => self.detail(),
            place => format!("{place}: {}", self.detail()),
        }
    }

    /// `Cart.cs:40`, or without a source line `IL_0012`.
    pub fn place(&self) -> String {
        match (&self.source, self.il_offset) {
            (Some(source), _) => source.brief(),
            (None, Some(offset)) => format!("IL_{offset:04x}"),
            (None, None) => String::new(),
        }
    }
}
