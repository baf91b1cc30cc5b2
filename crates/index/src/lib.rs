//! What a workspace holds: its projects, and a knowledge base of its files that every query first brings up to date.

mod ecosystems;
mod entry;
mod excerpt;
mod history;
mod knowledge;
mod layout;
mod passage;
mod postings;
mod projects;
mod rank;
mod reading;
mod role;
mod symbols;
mod sync;
mod tables;
mod terms;

pub use entry::{Entry, Treatment};
pub use knowledge::{IndexError, Knowledge, Place, Status};
pub use lathe_syntax::{Language, Outline, Symbol};
pub use layout::Area;
pub use passage::Passage;
pub use projects::{Project, find_projects};
pub use rank::Hit;
pub use role::Role;
pub use symbols::{Found, Use};
pub use sync::{Changes, Watcher};
