//! What lies beyond the window: notifications, the clipboard and the user's editor.

use std::io::Write;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lathe_config::{find_program, read_text, variable};
use tempfile::TempPath;

use super::modes;
use crate::view::text::clean;

const MOST_EDITED_BYTES: u64 = 16 << 20;

/// The bell, with a notification in the form that this terminal takes, if it takes one.
pub fn notification(text: &str, variable: impl Fn(&str) -> Option<String>) -> String {
    let text: String = clean(text).replace(';', ",").chars().take(120).collect();
    let names = ["TERM", "TERM_PROGRAM", "LC_TERMINAL"].map(|name| variable(name).unwrap_or_default()).concat();
    let is = |known: &[&str], marks: &[&str]| {
        known.iter().any(|known| names.to_lowercase().contains(known))
            || marks.iter().any(|mark| variable(mark).is_some())
    };
    let sequence = if is(&["kitty"], &["KITTY_WINDOW_ID"]) {
        format!("\x1b]99;;lathe: {text}\x1b\\")
    } else if is(&["iterm", "wezterm", "ghostty"], &["WEZTERM_PANE", "GHOSTTY_RESOURCES_DIR"]) {
        format!("\x1b]9;lathe: {text}\x1b\\")
    } else if is(&["rxvt", "foot"], &["KONSOLE_VERSION"]) {
        format!("\x1b]777;notify;lathe;{text}\x1b\\")
    } else {
        return "\x07".into();
    };
    match variable("TMUX") {
        Some(_) => format!("\x07\x1bPtmux;{}\x1b\\", sequence.replace('\x1b', "\x1b\x1b")),
        None => format!("\x07{sequence}"),
    }
}

/// Each of `lines` whose variable is set and whose program is installed.
fn usable(lines: &[(&str, &str)]) -> impl Iterator<Item = Command> {
    lines.iter().filter(|(mark, _)| variable(mark).is_some()).filter_map(|(_, line)| {
        let mut words = line.split(' ');
        let mut command = Command::new(find_program(words.next()?)?);
        command.args(words).stdin(Stdio::null()).stderr(Stdio::null());
        Some(command)
    })
}

/// Asks the terminal to copy, which also works over SSH.
pub fn copy_sequence(text: &str) -> String {
    format!("\x1b]52;c;{}\x07", STANDARD.encode(text))
}

/// False if no program here has taken it.
pub fn copy_by_program(text: &str) -> bool {
    let copiers = [
        ("WAYLAND_DISPLAY", "wl-copy"),
        ("DISPLAY", "xclip -selection clipboard"),
        ("DISPLAY", "xsel --clipboard --input"),
        ("TMUX", "tmux load-buffer -w -"),
    ];
    usable(&copiers).any(|mut copier| {
        // It stays behind to serve the text, and must not be taken for a command's leftover or hold the terminal.
        copier.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().is_ok_and(|mut child| {
            let is_written = child.stdin.take().is_some_and(|mut input| input.write_all(text.as_bytes()).is_ok());
            child.wait().is_ok_and(|status| status.success()) && is_written
        })
    })
}

/// The clipboard's image, in a file that lasts as long as the value.
pub fn paste_image() -> Result<TempPath, String> {
    let readers = [
        ("WAYLAND_DISPLAY", "wl-paste --type image/png"),
        ("DISPLAY", "xclip -selection clipboard -target image/png -out"),
    ];
    let mut readers = usable(&readers).peekable();
    readers
        .peek()
        .ok_or("the clipboard is read with wl-paste or xclip, and neither works here; attach an image with @PATH")?;
    let image = readers.find_map(|mut reader| reader.output().ok().filter(|read| read.stdout.starts_with(b"\x89PNG")));
    save(".png", &image.ok_or("there is no image in the clipboard")?.stdout)
}

fn save(ending: &str, content: &[u8]) -> Result<TempPath, String> {
    let file = tempfile::Builder::new().prefix("lathe-").suffix(ending).tempfile();
    let saved = file.and_then(|mut file| file.write_all(content).map(|()| file.into_temp_path()));
    saved.map_err(|error| format!("cannot write a temp file: {error}"))
}

/// The terminal must have been given back.
pub fn edit(text: &str) -> Result<String, String> {
    let editor = variable("VISUAL").or_else(|| variable("EDITOR")).unwrap_or_else(|| "vi".into());
    let file = save(".md", text.as_bytes())?;
    let mut command = Command::new("/bin/sh");
    // The variable is a command line, such as `code --wait`.
    command.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(&file);
    match modes::stoppable(|| command.status()) {
        Ok(status) if status.success() => read_text(&file, MOST_EDITED_BYTES).map_err(|error| error.to_string()),
        _ => Err(format!("`{editor}` has failed, so the text is as it was; $VISUAL or $EDITOR names your editor")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_terminal_gets_its_own_form_and_the_text_cannot_end_it() {
        let for_terminal =
            |name: &str, value: &str| notification("a;\x1b\\", |asked| (asked == name).then(|| value.into()));
        assert_eq!(for_terminal("TERM", "xterm-256color"), "\x07");
        assert_eq!(for_terminal("TERM", "xterm-kitty"), "\x07\x1b]99;;lathe: a,\u{fffd}\\\x1b\\");
        for name in ["iTerm.app", "WezTerm", "ghostty"] {
            assert!(for_terminal("TERM_PROGRAM", name).contains("]9;lathe: "));
        }
        for (name, value) in [("TERM", "foot"), ("TERM", "rxvt-unicode"), ("KONSOLE_VERSION", "1")] {
            assert!(for_terminal(name, value).contains("]777;notify;lathe;"));
        }
    }
}
