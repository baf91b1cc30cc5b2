//! Styles as bytes. Text takes the terminal's own colours, so only the tints behind it depend on the theme.

use std::fmt::Write;

use lathe_config::variable;
use lathe_protocol::Failure;
use ratatui::style::{Color, Modifier, Style};

use crate::view::look::{ADDED, ADDED_WORD, BAND, CODE, REMOVED, REMOVED_WORD};
use crate::view::text::{Row, clean};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Theme {
    Dark,
    Light,
    Colourless,
    /// No escape sequence at all, and nothing is redrawn.
    Plain,
}

#[derive(Clone, Copy)]
pub struct Palette {
    pub theme: Theme,
    /// The terminal's answer about its background may still change the theme.
    pub is_guessed: bool,
    has_all_colours: bool,
}

/// Each tint in a dark and in a light theme, as RGB and as the nearest of 256 colours.
const TINTS: [(Color, [(u32, u8); 2]); 6] = [
    (BAND, [(0x2c3038, 236), (0xeceef1, 255)]),
    (CODE, [(0x1f2228, 234), (0xf5f6f8, 255)]),
    (ADDED, [(0x16331f, 22), (0xe2f7e5, 194)]),
    (ADDED_WORD, [(0x226635, 28), (0xa6e9b4, 157)]),
    (REMOVED, [(0x3f1b1f, 52), (0xfde8e7, 224)]),
    (REMOVED_WORD, [(0x7d2a31, 88), (0xf8b9b7, 217)]),
];
const IN_ASCII: &[(char, &str)] = &[
    ('●', "*"),
    ('•', "-"),
    ('❯', ">"),
    ('│', "|"),
    ('─', "-"),
    ('┼', "+"),
    ('└', " "),
    ('·', "-"),
    ('…', "..."),
    ('⋮', "..."),
    ('✗', "failed:"),
    ('✓', "[x]"),
    ('○', "[ ]"),
    ('▸', "[>]"),
];

impl Palette {
    pub fn from_environment() -> Result<Self, Failure> {
        let named = variable("LATHE_THEME").map(|name| name.to_lowercase()).filter(|name| name != "auto");
        let is_dumb = variable("TERM").is_some_and(|term| term == "dumb");
        // `15;0` is white on black.
        let is_light = variable("COLORFGBG").is_some_and(|pair| pair.ends_with(";15") || pair.ends_with(";7"));
        let theme = match named.as_deref() {
            Some("dark") => Theme::Dark,
            Some("light") => Theme::Light,
            Some("none" | "no-color" | "mono") => Theme::Colourless,
            Some("plain") => Theme::Plain,
            Some(other) => {
                return Err(Failure::usage(format!(
                    "LATHE_THEME: `{other}` is no theme; use auto, dark, light, none or plain"
                )));
            }
            None if variable("NO_COLOR").is_some() => Theme::Colourless,
            None if is_light => Theme::Light,
            None => Theme::Dark,
        };
        Ok(Self {
            theme: if is_dumb { Theme::Plain } else { theme },
            is_guessed: named.is_none() && theme != Theme::Colourless,
            has_all_colours: variable("COLORTERM").is_some_and(|depth| depth == "truecolor" || depth == "24bit"),
        })
    }

    pub fn is_plain(self) -> bool {
        self.theme == Theme::Plain
    }

    /// From the first column of an empty line, or of one that it is to replace. Whatever the text holds stays text.
    pub fn paint(self, row: &Row, out: &mut String) {
        if self.is_plain() {
            let text = String::from_iter(row.spans.iter().map(|span| clean(&span.content)));
            return *out += &IN_ASCII.iter().fold(text, |text, (sign, ascii)| text.replace(*sign, ascii));
        }
        // Erasing tints the whole row, without cells that a narrower window would wrap.
        let mut present = Style { bg: row.style.bg, ..Style::new() };
        if present.bg.is_some() {
            self.set(present, out);
        }
        *out += "\x1b[2K";
        for span in row.spans.iter().filter(|span| !span.content.is_empty()) {
            let style = row.style.patch(span.style);
            if std::mem::replace(&mut present, style) != style {
                self.set(style, out);
            }
            *out += &clean(&span.content);
        }
        if present != Style::new() {
            *out += "\x1b[m";
        }
    }

    fn set(self, style: Style, out: &mut String) {
        let modifiers = [
            (Modifier::BOLD, ";1"),
            (Modifier::DIM, ";2"),
            (Modifier::ITALIC, ";3"),
            (Modifier::UNDERLINED, ";4"),
            (Modifier::REVERSED, ";7"),
            (Modifier::CROSSED_OUT, ";9"),
        ];
        *out += "\x1b[0";
        out.extend(modifiers.iter().filter(|(one, _)| style.add_modifier.contains(*one)).map(|(_, code)| *code));
        if self.theme == Theme::Colourless {
            return *out += if matches!(style.bg, Some(ADDED_WORD | REMOVED_WORD)) { ";4m" } else { "m" };
        }
        let is_light = self.theme == Theme::Light;
        let tint =
            TINTS.iter().find(|(tint, _)| Some(*tint) == style.bg).map(|(_, shades)| shades[usize::from(is_light)]);
        let _ = match tint.map(|(rgb, index)| (rgb.to_be_bytes(), index)) {
            Some(([_, red, green, blue], _)) if self.has_all_colours => write!(out, ";48;2;{red};{green};{blue}"),
            Some((_, index)) => write!(out, ";48;5;{index}"),
            None => Ok(()),
        };
        *out += match (style.fg, is_light) {
            (Some(Color::Red), _) => ";31m",
            (Some(Color::Green), _) => ";32m",
            (Some(Color::Yellow), false) => ";33m",
            (Some(Color::Yellow), true) => ";38;5;130m",
            (Some(Color::Blue), false) => ";38;5;75m",
            (Some(Color::Blue), true) => ";34m",
            (Some(Color::Magenta), _) => ";35m",
            (Some(Color::Cyan), false) => ";36m",
            (Some(Color::Cyan), true) => ";38;5;30m",
            // Text on a tint must be readable even if the theme was guessed wrong.
            (_, false) if tint.is_some() => ";38;5;253m",
            (_, true) if tint.is_some() => ";38;5;235m",
            _ => "m",
        };
    }
}
