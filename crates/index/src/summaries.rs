//! What a model has written about files. Each summary is a file that the team can commit, and names the content that
//! it was written for.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use lathe_workspace::undo::Listed;
use serde::{Deserialize, Serialize};

use crate::reading::Root;
use crate::{IndexError, Knowledge, Place, Role, cards};

pub const NOTES: &str = ".lathe/knowledge";
const FOLDER: &str = ".lathe/knowledge/summaries";
const OPENING: &str = "---\nsummarizes: ";
const LONGEST_SUMMARY: usize = 600;

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub text: String,
    /// The file has changed since.
    pub is_stale: bool,
}

/// A file of source that has no current summary.
pub struct Unsummarized {
    pub path: String,
    pub bytes: usize,
    /// The summary of the same content under another name.
    pub copy: Option<String>,
}

/// The same on a checkout with other line ends.
fn content_hash(text: &str) -> String {
    blake3::hash(text.replace("\r\n", "\n").as_bytes()).to_hex()[..32].into()
}

/// The hash that it was written for, and its text. `None` also for what a person has put there.
fn read(root: &Root, path: &str) -> Option<(String, String)> {
    let file = root.text(&format!("{FOLDER}/{path}.md")).replace("\r\n", "\n");
    let (hash, rest) = file.strip_prefix(OPENING)?.split_once('\n')?;
    let text = Vec::from_iter(rest.split_once("---\n")?.1.split_whitespace()).join(" ");
    Some((hash.trim().into(), lathe_syntax::shortened(&text, LONGEST_SUMMARY).into()))
}

impl Summary {
    pub(crate) fn of(root: &Root, path: &str, content: &str) -> Option<Self> {
        read(root, path).map(|(hash, text)| Self { text, is_stale: hash != content_hash(content) })
    }
}

impl Place {
    /// Whatever the ignore files say, by the path that each is about. No link is followed.
    fn summary_files(&self) -> HashMap<String, fs::Metadata> {
        let folder = self.root().join(FOLDER);
        let walk = folder.is_dir().then(|| ignore::WalkBuilder::new(&folder).standard_filters(false).build());
        let about = |entry: ignore::DirEntry| {
            let path = entry.path().strip_prefix(&folder).ok()?.to_str()?.strip_suffix(".md")?;
            Some((path.into(), entry.metadata().ok().filter(fs::Metadata::is_file)?))
        };
        walk.into_iter().flatten().flatten().filter_map(about).collect()
    }

    pub fn summary_count(&self) -> usize {
        self.summary_files().len()
    }

    /// A summary is part of its file's entry, and so of its version.
    pub(crate) fn fold_in_summaries(&self, listed: &mut Vec<Listed>) {
        let summaries = self.summary_files();
        if summaries.is_empty() {
            return;
        }
        listed.retain(|file| !file.path.strip_prefix(FOLDER).is_some_and(|rest| rest.starts_with('/')));
        for file in listed {
            if let Some(summary) = summaries.get(&file.path) {
                let state = (summary.ino(), summary.len(), summary.ctime(), summary.ctime_nsec());
                file.version = file.version.map(|version| cards::hash((version, state)));
            }
        }
    }

    /// With the content that it is for.
    pub fn save_summary(&self, path: &str, content: &str, model: &str, text: &str) -> Result<(), IndexError> {
        let file = self.root().join(format!("{FOLDER}/{path}.md"));
        let is_others = file.symlink_metadata().is_ok() && read(&Root::open(self.root())?, path).is_none();
        if is_others || lathe_workspace::resolve(&file) != file {
            return Err(IndexError::InTheWay(file));
        }
        fs::create_dir_all(file.with_file_name(""))?;
        let whole = format!("{OPENING}{}\nmodel: {model}\n---\n{}\n", content_hash(content), text.trim());
        lathe_config::write_whole(&file, &whole, Some(PermissionsExt::from_mode(0o644)))
            .map_err(|failure| std::io::Error::other(failure.message).into())
    }

    /// Those about the paths that `is_meant` picks. Returns their number.
    pub fn delete_summaries(&self, is_meant: impl Fn(&str) -> bool) -> Result<usize, IndexError> {
        let root = Root::open(self.root())?;
        let paths = Vec::from_iter(
            self.summary_files().into_keys().filter(|path| is_meant(path) && read(&root, path).is_some()),
        );
        for path in &paths {
            let file = PathBuf::from(format!("{FOLDER}/{path}.md"));
            fs::remove_file(self.root().join(&file))?;
            let mut folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(FOLDER));
            let _ = folders.try_for_each(|folder| fs::remove_dir(self.root().join(folder)));
        }
        Ok(paths.len())
    }

    /// In the order of their paths.
    pub fn unsummarized(&self, knowledge: &Knowledge) -> Vec<Unsummarized> {
        let by_content =
            HashMap::<_, _>::from_iter(self.summary_files().keys().filter_map(|path| read(&knowledge.root, path)));
        let source =
            knowledge.files.iter().filter(|file| file.treatment.is_searched() && Role::of(&file.path) == Role::Source);
        let mut due = Vec::from_iter(source.filter(|file| file.summary_is_stale != Some(false)).filter_map(|file| {
            let content = Some(knowledge.root.text(&file.path)).filter(|content| !content.trim().is_empty())?;
            let copy = by_content.get(&content_hash(&content)).cloned();
            Some(Unsummarized { path: file.path.clone(), bytes: content.len(), copy })
        }));
        due.sort_by(|one, other| one.path.cmp(&other.path));
        due
    }
}
