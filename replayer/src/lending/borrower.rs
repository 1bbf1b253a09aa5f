//! From one context's question to the answer that holds for that context.

use super::derive::Rules;
use super::table::Table;
use jit_ee::Call;
use jit_ee::record::sharing::{self, Breadth};
use jit_ee::record::{Entry, Kind, Note, Reader, Token};
use serde::{Deserialize, Serialize};
use spmi_store::Context;

/// All that an answer can depend on, beyond its question.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Borrower {
    root_module: u64,
    moment: u32,
    has_lasting_handles: bool,
}

impl Borrower {
    pub(crate) fn of(context: &Context) -> Borrower {
        let root = context
            .record
            .entries()
            .find(|entry| entry.tag() == Note::Root as u8);
        let mut root = Reader::new(root.map_or(&[], |root| root.answer));
        let _method = root.word();
        Borrower {
            root_module: root.word(),
            moment: context.moment,
            has_lasting_handles: context.lasting_handles,
        }
    }

    pub(crate) fn borrow(self, table: &Table, key: &[u8]) -> Option<Vec<u8>> {
        let mut arguments = Reader::new(key.get(1..)?);
        if !self.has_lasting_handles && arguments.any(|token| matches!(token, Token::Handle(..))) {
            return None;
        }
        if let Some(handlers) = self.handlers_note(table, key) {
            let group = table.get(
                &Note::Wrapping.about(Kind::Module, self.root_module),
                self.moment,
            )?;
            return Some(
                table
                    .get(&[&handlers[..], group].concat(), self.moment)?
                    .to_vec(),
            );
        }
        let rules = Rules {
            table,
            moment: self.moment,
        };
        self.stored(table, key)
            .map(<[u8]>::to_vec)
            .or_else(|| rules.derive(key))
    }

    /// The key of [`Note::Handlers`], if the question is whether to inline a callee that has some.
    fn handlers_note(self, table: &Table, key: &[u8]) -> Option<Vec<u8>> {
        (key[0] == Call::canInline as u8).then_some(())?;
        let mut arguments = Reader::new(&key[1..]);
        let _caller = arguments.word();
        let note = Note::Handlers.about(Kind::Method, arguments.word());
        table.get(&note, self.moment).map(|_| note)
    }

    fn stored<'t>(self, table: &'t Table, key: &[u8]) -> Option<&'t [u8]> {
        let mut shared = Vec::new();
        if sharing::shared_key(key, Breadth::Narrow, &mut shared)
            && let Some(answer) = table.get(&shared, self.moment)
        {
            return Some(answer);
        }
        sharing::shared_key(key, Breadth::Broad, &mut shared).then_some(())?;
        table
            .get(&shared, self.moment)
            .filter(|&answer| sharing::is_broad(Entry { key, answer }))
    }
}
