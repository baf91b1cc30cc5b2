//! The styles, by what they mean.

use ratatui::style::{Color, Style};

/// Names of tints, which the palette turns into a theme's colours.
pub const BAND: Color = Color::Indexed(0);
pub const ADDED: Color = Color::Indexed(1);
pub const ADDED_WORD: Color = Color::Indexed(2);
pub const REMOVED: Color = Color::Indexed(3);
pub const REMOVED_WORD: Color = Color::Indexed(4);
pub const CODE: Color = Color::Indexed(5);

pub const PLAIN: Style = Style::new();
pub const QUIET: Style = Style::new().dim();
pub const STRONG: Style = Style::new().bold();
pub const ACCENT: Style = Style::new().cyan();
pub const GOOD: Style = Style::new().green();
pub const WARNING: Style = Style::new().yellow();
pub const BAD: Style = Style::new().red();
