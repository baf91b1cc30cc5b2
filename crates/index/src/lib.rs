//! What a workspace holds: its projects, and a knowledge base of its files that every query first brings up to date.

mod cards;
mod ecosystems;
mod embedding;
mod entry;
mod excerpt;
mod graph;
mod history;
mod knowledge;
mod layout;
mod meaning;
mod passage;
mod postings;
mod projects;
mod rank;
mod reading;
mod role;
mod signals;
mod summaries;
mod symbols;
mod sync;
mod tables;
mod terms;
mod vectors;

pub use entry::{Entry, Treatment};
pub use graph::Member;
pub use knowledge::{IndexError, Knowledge, Place, Status};
pub use lathe_syntax::{Language, Outline, Symbol};
pub use layout::Area;
pub use meaning::{Embed, Embedder, Meaning};
pub use passage::Passage;
pub use projects::{Project, find_projects, projects_in};
pub use rank::Hit;
pub use role::Role;
pub use summaries::{NOTES, Summary, Unsummarized};
pub use symbols::{Caller, Found, Use};
pub use sync::{Changes, Task, Watcher};
