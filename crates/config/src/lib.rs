//! Where lathe keeps its state, and the settings that a run starts from.

mod home;
mod settings;
mod text;

pub use home::{Home, user_home};
pub use settings::Settings;
pub use text::{decode_text, read_text};

/// A variable's value without surrounding blanks, as pasted keys often have. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
