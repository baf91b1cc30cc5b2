//! The workspace's files as a snapshot sees them, for others that must know what has changed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use super::scan::Scan;
use super::{Kind, Scope, UndoError, as_bytes};

pub struct Listed {
    /// From the first root.
    pub path: String,
    pub size: u64,
    /// It differs after any change. `None` if the file has changed too lately to tell.
    pub version: Option<u64>,
    pub is_link: bool,
}

impl Scope {
    /// Without what is ignored or private, and without names that are not UTF-8.
    pub fn list(&self, cancelled: &(dyn Fn() -> bool + Sync)) -> Result<Vec<Listed>, UndoError> {
        let snapshot = Scan { scope: self, earlier: None, watcher: None, cancelled }.run()?;
        let (root, mut listed): (&Path, _) = (&self.roots[0], Vec::new());
        for (folder, entries) in snapshot.folders {
            let Some(Ok(folder)) = folder.strip_prefix(as_bytes(root)).map(str::from_utf8) else { continue };
            let folder = folder.trim_start_matches('/');
            for entry in entries.iter().filter(|entry| entry.kind.has_content()) {
                let Ok(name) = str::from_utf8(&entry.name) else { continue };
                // Should the hash ever change, every file is only read again.
                let mut version = DefaultHasher::new();
                (entry.stamp.inode, entry.stamp.size, entry.stamp.changed_at).hash(&mut version);
                listed.push(Listed {
                    path: if folder.is_empty() { name.into() } else { [folder, name].join("/") },
                    size: entry.stamp.size,
                    version: entry.stamp.was_settled(snapshot.taken_at).then(|| version.finish()),
                    is_link: entry.kind == Kind::Link,
                });
            }
        }
        Ok(listed)
    }
}
