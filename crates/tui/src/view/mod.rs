//! What things look like, as rows of styled text. Nothing here touches the terminal.

pub mod call;
pub mod diff;
pub mod highlight;
mod languages;
pub mod list;
pub mod look;
pub mod markdown;
pub mod pager;
mod prose;
pub mod status;
mod table;
pub mod text;
pub mod transcript;
