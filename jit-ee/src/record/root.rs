//! What a record says of the method that it is about.

use super::entries::Record;
use super::note::Note;
use crate::calls::Call;
use crate::codec::arena::Arena;
use crate::codec::profile::Profile;
use crate::codec::transfer::Loader;
use crate::codec::wire::Token;
use crate::handles::MethodHandle;
use crate::structs::{EhClause, JitFlags, MethodInfo, c_slice};

/// The method that a record is about.
#[derive(Clone, Debug, Default)]
pub struct Root {
    pub handle: MethodHandle,
    pub il: Vec<u8>,
    pub eh: Vec<EhClause>,
    pub flags: JitFlags,
    /// The IL offset at which an OSR method is entered.
    pub osr_entry: Option<u32>,
    pub profile: Option<Profile>,
}

impl Record {
    pub fn root(&self) -> Root {
        let mut root = Root::default();
        let mut arena = Arena::default();
        let mut clauses = Vec::new();
        for entry in self.entries() {
            let about_root = || entry.arguments().word() == root.handle.0;
            let mut answer = Loader::new(entry.answer, &mut arena);
            match entry.call() {
                None if entry.tag() == Note::Root as u8 => {
                    let info: MethodInfo = answer.load();
                    root.handle = info.ftn;
                    // SAFETY: the IL was just copied into the arena.
                    root.il = unsafe { c_slice(info.il_code, info.il_code_size as usize) }.to_vec();
                }
                Some(Call::getEHinfo) if about_root() => {
                    clauses.push((entry.arguments().nth(1), answer.load()))
                }
                Some(Call::getJitFlags) => root.flags = (answer.load::<u32>(), answer.load()).1,
                Some(Call::getOSRInfo | Call::getOSRInfo_9 | Call::getOSRInfo_11) => {
                    root.osr_entry = Some(answer.load())
                }
                _ if root.profile.is_none() && about_root() => root.profile = entry.profile(),
                _ => {}
            }
        }
        clauses.sort_by_key(|(index, _)| {
            if let Some(Token::Number(index)) = index {
                *index
            } else {
                0
            }
        });
        root.eh = clauses.into_iter().map(|(_, clause)| clause).collect();
        root
    }
}
