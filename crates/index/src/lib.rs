//! What a workspace holds.

mod ecosystems;
mod projects;

pub use projects::{Project, find_projects};
