//! The console, and its shells.

use std::borrow::Cow;
use std::os::windows::io::AsRawHandle;
use windows_sys::Win32::System::Console::*;

pub const DEBUGGER: &str = "windbgx";

/// Windows Terminal always obeys; the older console has to be asked.
pub fn enable_colour() -> bool {
    let output = std::io::stdout().as_raw_handle();
    let mut mode = 0;
    // SAFETY: both calls take any handle.
    unsafe {
        // A terminal that is no console, such as Git Bash's, is a pipe to a program that obeys.
        GetConsoleMode(output, &mut mode) == 0
            || SetConsoleMode(output, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0
    }
}

/// Double quotes serve both cmd and PowerShell, unless either would expand something inside them.
/// Such a word is quoted for PowerShell, with nothing in it that cmd could take for a command.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"_-./\=:+".contains(c);
    let is_safe_in_quotes =
        |c: char| is_plain(c) || c.is_alphanumeric() || " ,;()[]{}@#~'*?&^<>|".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    let mut quoted = String::from('"');
    for c in word.chars() {
        match c {
            c if is_safe_in_quotes(c) => quoted.push(c),
            c => quoted.extend(
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("$([char]{unit})")),
            ),
        }
    }
    quoted.push('"');
    quoted.into()
}

pub fn columns() -> usize {
    let mut info = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: the call takes any handle, and writes one struct or nothing.
    if unsafe { GetConsoleScreenBufferInfo(std::io::stdout().as_raw_handle(), &mut info) } == 0 {
        return 0;
    }
    (info.srWindow.Right - info.srWindow.Left + 1) as usize
}

#[cfg(test)]
mod tests {
    use super::shell_word;

    #[test]
    fn no_shell_expands_a_quoted_word() {
        assert_eq!(shell_word(r"C:\jits\clrjit.dll"), r"C:\jits\clrjit.dll");
        assert_eq!(
            shell_word(r"C:\Program Files (x86)\a,b"),
            r#""C:\Program Files (x86)\a,b""#
        );
        assert_eq!(
            shell_word("%A%\"$b`"),
            r#""$([char]37)A$([char]37)$([char]34)$([char]36)b$([char]96)""#
        );
    }
}
