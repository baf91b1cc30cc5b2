//! Text as people save it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// UTF-8, or what a byte order mark says.
pub fn decode_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Reads a file that a person wrote, with LF for its line ends. Fails if it has more than `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {} KiB", limit / 1024)));
    }
    Ok(decode_text(&bytes).replace("\r\n", "\n"))
}

/// Another program's settings file. It is empty if it is missing, unreadable or too large.
pub fn text_or_empty(file: &Path) -> String {
    // Opening a pipe would block.
    file.is_file().then(|| read_text(file, MAX_SETTINGS_BYTES).ok()).flatten().unwrap_or_default()
}
