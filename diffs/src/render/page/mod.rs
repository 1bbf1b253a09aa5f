//! `report.html`: one file that needs no network, with one design for every command.
//!
//! Its figures and tables are HTML. The methods are data, a [`list::MethodList`], which the script
//! in `diffs/page` filters, sorts and draws a hundred at a time. What only an open method needs
//! comes last in the file and is parsed on demand, so a page of any size is ready at once.

pub mod comparison;
mod histogram;
pub mod inspection;
mod layout;
mod list;
mod rows;
