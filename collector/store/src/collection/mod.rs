//! The collection: one SQLite file for one interface version.
//!
//! Contexts lie in compressed, checksummed pages, each of which stands alone. What belongs to a
//! whole process lies in attachments. The other tables are a catalogue in plain columns. It is
//! checked against a hash kept with each page, and where it is damaged the page takes its place.

mod attachment;
mod format_1;
mod frame;
mod packing;
mod page;
mod reader;
mod schema;
mod writer;

pub use attachment::{SURVEY_KIND, SurveyPart};
pub use page::Page;
pub use reader::{Collection, Damage, Listing, ProcessSummary};
pub use schema::{FORMAT_VERSION, Position};
pub use writer::Writer;
