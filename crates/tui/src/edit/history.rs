//! What the user has sent, in all sessions: a line of JSON each, in the state folder. It is read when first needed.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use lathe_config::{Home, write_whole};

use super::draft::Draft;

const FILE: &str = "prompts.jsonl";
/// At twice this, the older half goes.
const KEPT_BYTES: usize = 1 << 20;
const LONGEST_ENTRY: usize = 128 * 1024;

pub struct History {
    home: Home,
    /// The oldest first.
    entries: Option<Vec<Draft>>,
}

impl History {
    pub fn new(home: Home) -> Self {
        Self { home, entries: None }
    }

    pub fn entries(&mut self) -> &mut Vec<Draft> {
        self.entries.get_or_insert_with(|| {
            let saved = std::fs::read(self.home.folder.join(FILE)).unwrap_or_default();
            let mut entries: Vec<Draft> = saved.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice).collect();
            entries.dedup();
            entries
        })
    }

    /// A private one lasts only for this process.
    pub fn add(&mut self, draft: &Draft) {
        let line = serde_json::to_string(draft).unwrap_or_default() + "\n";
        let is_saved = !draft.is_private && line.len() <= LONGEST_ENTRY && self.append(&line).is_some();
        if (!is_saved || self.entries.is_some()) && self.entries().last() != Some(draft) {
            self.entries().push(draft.clone());
        }
    }

    fn append(&self, line: &str) -> Option<()> {
        let path = self.home.create("").ok()?.join(FILE);
        let mut file = File::options().create(true).append(true).mode(0o600).open(&path).ok()?;
        file.write_all(line.as_bytes()).ok()?;
        if file.metadata().ok()?.len() > 2 * KEPT_BYTES as u64 {
            let all = String::from_utf8_lossy(&std::fs::read(&path).ok()?).into_owned();
            let (_, newer) = all[all.floor_char_boundary(all.len().saturating_sub(KEPT_BYTES))..].split_once('\n')?;
            write_whole(&path, newer, None).ok()?;
        }
        Some(())
    }
}
