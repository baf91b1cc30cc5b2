//! Writing a message.

pub mod buffer;
mod completion;
pub mod composer;
pub mod draft;
pub mod files;
pub mod fuzzy;
pub mod history;
mod vim;
