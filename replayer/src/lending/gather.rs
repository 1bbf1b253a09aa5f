//! Reading all that a process shares out of its collection.

use jit_ee::record::sharing::{self, Lifetime};
use jit_ee::record::{Entry, Kind, Note, Reader, Token};
use jit_ee::{Call, MethodHandle};
use rustc_hash::FxHashMap;
use spmi_store::{Collection, Page, Position, SURVEY_KIND, SurveyPart};

/// An answer under its shared key.
pub(super) struct Shared<'a> {
    pub entry: Entry<'a>,
    pub lifetime: Lifetime,
    pub moment: u32,
}

/// What became of the no-inline marks of one recorded JIT.
#[derive(Default)]
pub(crate) struct MarkHistory {
    /// The context in which each method was marked.
    pub made_in: FxHashMap<MethodHandle, Position>,
    /// The marks that each context saw.
    pub seen_in: FxHashMap<Position, Vec<MethodHandle>>,
}

/// The pages of a process that can be read, with their numbers.
pub(super) fn pages(collection: &Collection, process: u64) -> impl Iterator<Item = (u32, Page)> {
    let numbers = collection.pages_of(process).into_iter();
    let read = numbers.filter_map(|number| Some((number, collection.page(number).ok()?)));
    read.filter(move |(_, page)| page.process.uid == process)
}

pub(super) fn in_survey(collection: &Collection, process: u64, mut each: impl FnMut(Shared)) {
    let attachments = collection.attachments(process, |kind| kind == SURVEY_KIND);
    for part in attachments.filter_map(|attachment| SurveyPart::unpack(&attachment).ok()) {
        for (moment, entry) in part.entries() {
            if let Some(lifetime) = sharing::lifetime(entry) {
                each(Shared {
                    entry,
                    lifetime,
                    moment,
                });
            }
        }
    }
}

/// The key of [`Note::Handlers`], if the entry shows that a method has some.
fn handlers_note(entry: Entry) -> Option<Vec<u8>> {
    /// In the answer to `getMethodInfo`: after the result, the method, its module and its stack.
    const HANDLER_COUNT: usize = 4;
    (entry.call() == Some(Call::getMethodInfo)).then_some(())?;
    let has_handlers = Reader::new(entry.answer).nth(HANDLER_COUNT)? != Token::Number(0);
    has_handlers.then(|| Note::Handlers.about(Kind::Method, entry.arguments().word()))
}

/// A context's answer that may change says nothing of other moments, and is left out. The address of
/// a helper or a native function is the exception: it may become direct, but the first stays valid.
pub(super) fn in_page(page: &Page, mut each: impl FnMut(Shared)) {
    let mut key = Vec::new();
    for entry in page.lasting_entries() {
        if let Some(note) = handlers_note(entry) {
            each(Shared {
                entry: Entry {
                    key: &note,
                    answer: &[],
                },
                lifetime: Lifetime::Fixed,
                moment: 0,
            });
        }
        let is_address = matches!(
            entry.call(),
            Some(Call::getHelperFtn | Call::getHelperFtn_9 | Call::getAddressOfPInvokeTarget)
        );
        let lifetime = match sharing::share(entry, &mut key) {
            Some(Lifetime::Timed) if is_address => Lifetime::Interchangeable,
            Some(Lifetime::Timed) | None => continue,
            Some(lifetime) => lifetime,
        };
        let entry = Entry {
            key: &key,
            answer: entry.answer,
        };
        each(Shared {
            entry,
            lifetime,
            moment: 0,
        });
    }
}

/// Adds a page's marks to the history of each recorded JIT.
pub(super) fn marks_in_page(number: u32, page: &Page, histories: &mut FxHashMap<u8, MarkHistory>) {
    for slot in 0..page.headers.len() {
        let position = Position {
            page: number,
            slot: slot as u32,
        };
        for entry in page.entries(slot) {
            let is_made = entry.tag() == Note::Marked as u8;
            if !is_made && entry.tag() != Note::NoInline as u8 {
                continue;
            }
            let mut arguments = entry.arguments();
            let history = histories.entry(arguments.word() as u8).or_default();
            let method = MethodHandle(arguments.word());
            if is_made {
                history.made_in.insert(method, position);
            } else {
                history.seen_in.entry(position).or_default().push(method);
            }
        }
    }
}
