//! A part of a function that counts the times it is lent out for change.

use std::ops::{Deref, DerefMut};

/// Reads go straight through. Any mutable access counts as an edit, so no pass can change a table
/// without outdating the analyses that were made from it.
#[derive(Clone, Debug, Default)]
pub struct Tracked<T> {
    content: T,
    edits: u64,
}

impl<T> Tracked<T> {
    pub fn edits(&self) -> u64 {
        self.edits
    }

    /// For an addition that nothing in the function refers to yet, or a change that only a debugger sees.
    pub(super) fn unnoticed(&mut self) -> &mut T {
        &mut self.content
    }
}

impl<T> Deref for Tracked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.content
    }
}

impl<T> DerefMut for Tracked<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.edits += 1;
        &mut self.content
    }
}

impl<'t, T> IntoIterator for &'t Tracked<T>
where
    &'t T: IntoIterator,
{
    type Item = <&'t T as IntoIterator>::Item;
    type IntoIter = <&'t T as IntoIterator>::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        self.content.into_iter()
    }
}
