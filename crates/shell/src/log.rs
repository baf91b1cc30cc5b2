//! The file that keeps a command's whole output, up to a cap. It is created only if something is written.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const CAP_BYTES: usize = 16 << 20;
const SESSION_BYTES: u64 = 256 << 20;

pub struct Log {
    path: PathBuf,
    file: Option<io::Result<File>>,
    offered: usize,
}

impl Log {
    pub fn new(folder: &Path) -> Self {
        let name = format!("output-{:08x}.log", RandomState::new().hash_one(()) as u32);
        Self { path: folder.join(name), file: None, offered: 0 }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn append(&mut self, bytes: &[u8]) {
        let Some(room) = CAP_BYTES.checked_sub(self.offered) else { return };
        self.offered += bytes.len();
        self.write(&bytes[..bytes.len().min(room)]);
        if bytes.len() > room {
            self.write(b"\n[The log is full: output is left out here.]\n");
        }
    }

    /// Adds the end of an output that did not fit.
    pub fn append_end(&mut self, end: &[u8]) {
        if self.offered > CAP_BYTES {
            self.write(end);
        }
    }

    /// Says where the output can be read.
    pub fn pointer(&self) -> String {
        match &self.file {
            Some(Err(error)) => format!("[The whole output could not be saved: {error}]"),
            _ if self.offered > CAP_BYTES => format!("[The first 16 MiB and the end are in {}]", self.path.display()),
            _ => format!("[The whole output is in {}]", self.path.display()),
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        let file = self.file.get_or_insert_with(|| File::create_new(&self.path));
        if let Ok(Err(error)) = file.as_mut().map(|file| file.write_all(bytes)) {
            *file = Err(error);
        }
    }
}

/// Deletes the oldest logs of a session that has too much of them.
pub fn prune(folder: &Path) {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let logs = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"output-"));
    let mut logs: Vec<_> =
        logs.filter_map(|log| log.metadata().ok().map(|file| (file.modified().ok(), file.len(), log.path()))).collect();
    logs.sort();
    let mut total = 0;
    for (_, bytes, path) in logs.into_iter().rev() {
        total += bytes;
        if total > SESSION_BYTES {
            let _ = std::fs::remove_file(path);
        }
    }
}
