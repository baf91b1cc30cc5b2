//! Git's index, which says what each tracked file held when git last looked. See gitformat-index(5).
//!
//! It is read here because no git command gives its times in a stable form. An index that cannot be read counts as
//! empty, and files are then copied instead of being found in git.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::Repository;
use crate::versions::{Stamp, nanoseconds};

const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;
const MERGE_STAGE: u16 = 0x3000;

/// SHA-1 or SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ObjectId {
    Short([u8; 20]),
    Long([u8; 32]),
}

impl std::fmt::Display for ObjectId {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let bytes: &[u8] = match self {
            Self::Short(bytes) => bytes,
            Self::Long(bytes) => bytes,
        };
        bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

#[derive(Default)]
pub struct Index {
    names: Vec<u8>,
    /// By path from the top. It has every folder with a tracked file beneath it, and files in order of their names.
    folders: HashMap<Vec<u8>, Vec<Tracked>>,
    pub has_attributes: bool,
}

pub struct Tracked {
    name: Range<u32>,
    /// With only the low 32 bits of the inode and the size. `None` if it says nothing sure of the file.
    stamp: Option<Stamp>,
    id: ObjectId,
}

impl Tracked {
    /// The blob that the file was made from, if it has not changed since.
    pub fn blob(&self, now: Stamp) -> Option<ObjectId> {
        (self.stamp == Some(Stamp { inode: now.inode & u64::from(u32::MAX), ..now })).then_some(self.id)
    }
}

impl Index {
    pub fn read(repository: &Repository) -> Self {
        let load = || {
            let mut file = Some(repository.git_folder.join("index"))
                .filter(|file| file.is_file())
                .and_then(|file| File::open(file).ok())?;
            let (metadata, mut bytes) = (file.metadata().ok()?, Vec::new());
            file.read_to_end(&mut bytes).ok()?;
            Self::parse(&bytes, repository.has_long_ids(), nanoseconds(metadata.mtime(), metadata.mtime_nsec()))
        };
        load().unwrap_or_default()
    }

    pub fn folder(&self, path: &[u8]) -> Option<&[Tracked]> {
        self.folders.get(path).map(Vec::as_slice)
    }

    pub fn find<'a>(&self, files: &'a [Tracked], name: &[u8]) -> Option<&'a Tracked> {
        let found =
            files.binary_search_by(|file| self.names[file.name.start as usize..file.name.end as usize].cmp(name));
        found.ok().map(|at| &files[at])
    }

    fn parse(bytes: &[u8], has_long_ids: bool, written_at: i64) -> Option<Self> {
        let word =
            |bytes: &[u8], nth: usize| Some(u32::from_be_bytes(bytes.get(nth * 4..nth * 4 + 4)?.try_into().ok()?));
        let version = word(bytes, 1).filter(|version| bytes.starts_with(b"DIRC") && (2..=4).contains(version))?;
        let (mut index, mut rest, mut path) = (Self::default(), bytes.get(12..)?, Vec::new());
        for _ in 0..word(bytes, 2)? {
            let entry = rest;
            let stat = rest.split_off(..STAT_BYTES)?;
            let id = match has_long_ids {
                true => ObjectId::Long(rest.split_off(..32)?.try_into().ok()?),
                false => ObjectId::Short(rest.split_off(..20)?.try_into().ok()?),
            };
            let flags = u16::from_be_bytes(rest.split_off(..2)?.try_into().ok()?);
            // The further flags are for files that are only announced, or left out of a sparse checkout.
            let is_special =
                flags & MERGE_STAGE != 0 || (flags & HAS_MORE_FLAGS != 0 && rest.split_off(..2)? != [0, 0]);
            path.truncate(if version == 4 { path.len().checked_sub(dropped_bytes(&mut rest)?)? } else { 0 });
            path.extend_from_slice(rest.split_off(..rest.find_byte(0)?)?);
            let padding = if version == 4 { 1 } else { 8 - (entry.len() - rest.len()) % 8 };
            rest.split_off(..padding)?;

            let changed_at = nanoseconds(word(stat, 0)?.into(), word(stat, 1)?.into());
            let stamp = Stamp { inode: word(stat, 5)?.into(), size: word(stat, 9)?.into(), changed_at };
            // Git sets the size to zero where it doubts an entry.
            index.add(
                &path,
                Some(stamp).filter(|stamp| !is_special && stamp.size > 0 && stamp.was_settled(written_at)),
                id,
            );
        }
        Some(index)
    }

    fn add(&mut self, path: &[u8], stamp: Option<Stamp>, id: ObjectId) {
        let (folder, name) = path.rsplit_once_str("/").unwrap_or((b"", path));
        self.has_attributes |= name == b".gitattributes";
        let start = self.names.len() as u32;
        self.names.extend_from_slice(name);
        let tracked = Tracked { name: start..self.names.len() as u32, stamp, id };
        if let Some(files) = self.folders.get_mut(folder) {
            return files.push(tracked);
        }
        self.folders.insert(folder.to_vec(), vec![tracked]);
        for slash in folder.find_iter("/").chain([0]) {
            self.folders.entry(folder[..slash].to_vec()).or_default();
        }
    }
}

/// Version 4 gives each path as a change to the one before: how many bytes to drop, then what to add.
fn dropped_bytes(rest: &mut &[u8]) -> Option<usize> {
    let mut count = 0_usize;
    loop {
        let byte = *rest.split_off_first()?;
        count |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(count);
        }
        count = count.checked_add(1)?.checked_mul(128)?;
    }
}
