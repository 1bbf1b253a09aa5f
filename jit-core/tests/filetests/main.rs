//! The tests of the compiler that need no .NET: the files in `jit-core/filetests`, the text form, and
//! the dumps in the guide. With `SPMI_BLESS=1` they write what they get in place of what is expected.

mod cases;
mod fake;
mod files;
mod guide;
mod text;
