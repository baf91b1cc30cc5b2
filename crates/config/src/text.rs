//! Text as people save it.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::path::Path;

use lathe_protocol::Failure;

/// Git's `packed-refs` is the largest of these, with about 15 MiB for 200,000 branches.
const MAX_SETTINGS_BYTES: u64 = 256 << 20;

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

/// A reader finds the old file or the new one, also after a power cut. Without `mode`, only the user can read it.
pub fn write_whole(path: &Path, text: &str, mode: Option<Permissions>) -> Result<(), Failure> {
    let write = || -> io::Result<()> {
        let mut temporary = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        temporary.write_all(text.as_bytes())?;
        mode.map(|mode| temporary.as_file().set_permissions(mode)).transpose()?;
        temporary.as_file().sync_all()?;
        Ok(temporary.persist(path).map(drop)?)
    };
    write().map_err(|error| Failure::error(format!("cannot write {}: {error}", path.display())))
}
