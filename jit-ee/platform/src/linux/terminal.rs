//! The terminal.

use std::borrow::Cow;

/// What comes before a command that is to run in a debugger.
pub const DEBUGGER: &str = "gdb --args";

/// Makes the standard output, a terminal, obey escape sequences. False if it cannot.
pub fn enable_colour() -> bool {
    true
}

/// A word that the user's shell passes on as it is.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./=,:@+%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

/// The width of the standard output in columns, or 0 if it is not a terminal.
pub fn columns() -> usize {
    let mut size = libc::winsize {
        ws_row: 0,
        ws_col: 0,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: this request writes one `winsize`, or nothing.
    unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size) };
    size.ws_col.into()
}
