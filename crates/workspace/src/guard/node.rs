//! A guarded file or folder as it should be, held in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::MAX_EDITABLE_BYTES;
use crate::versions::{Stamp, file_clock};

#[derive(Clone, Serialize, Deserialize)]
pub struct Node {
    pub mode: u32,
    stamp: Stamp,
    /// An equal stamp proves that the body is still true.
    is_settled: bool,
    pub body: Body,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Body {
    File(Vec<u8>),
    Link(Vec<u8>),
    Folder(BTreeMap<OsString, Node>),
    /// Too large, unreadable or no ordinary file.
    Unknown,
}

/// Git never runs the samples that `git init` leaves.
pub fn children(folder: &Path) -> BTreeSet<OsString> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    names.filter(|name| !name.as_bytes().ends_with(b".sample")).collect()
}

/// Leaves out the files that have changed since `before`.
pub fn capture(path: &Path, before: i64) -> Option<Node> {
    let (looked_at, metadata) = (file_clock(), path.symlink_metadata().ok()?);
    let (stamp, kind) = (Stamp::of(&metadata), metadata.file_type());
    let body = if kind.is_dir() {
        Body::Folder(
            children(path)
                .into_iter()
                .filter_map(|name| Some((name.clone(), capture(&path.join(name), before)?)))
                .collect(),
        )
    } else if stamp.changed_at >= before {
        return None;
    } else if kind.is_symlink() {
        path.read_link().map_or(Body::Unknown, |target| Body::Link(target.into_os_string().into_vec()))
    } else if kind.is_file() && stamp.size <= MAX_EDITABLE_BYTES {
        fs::read(path).map_or(Body::Unknown, Body::File)
    } else {
        Body::Unknown
    };
    Some(Node { mode: metadata.mode(), stamp, is_settled: before == i64::MAX && stamp.was_settled(looked_at), body })
}

pub fn is_as(path: &Path, node: Option<&Node>) -> bool {
    let (node, metadata) = match (node, path.symlink_metadata()) {
        (Some(node), Ok(metadata)) => (node, metadata),
        (None, Ok(metadata)) => return metadata.is_dir() && children(path).is_empty(),
        (node, Err(_)) => return node.is_none(),
    };
    let is_untouched = node.is_settled && node.stamp == Stamp::of(&metadata);
    node.mode == metadata.mode()
        && match &node.body {
            Body::Folder(inside) => {
                (is_untouched || children(path).iter().eq(inside.keys()))
                    && inside.iter().all(|(name, node)| is_as(&path.join(name), Some(node)))
            }
            _ if is_untouched => true,
            Body::File(content) => {
                metadata.len() == content.len() as u64 && fs::read(path).is_ok_and(|now| now == *content)
            }
            Body::Link(target) => path.read_link().is_ok_and(|now| now.as_os_str().as_bytes() == target),
            Body::Unknown => node.stamp == Stamp::of(&metadata),
        }
}

/// Each file and link at or beneath `path`, with its content if that is known.
pub fn leaves<'a>(path: &Path, node: Option<&'a Node>) -> BTreeMap<PathBuf, Option<&'a [u8]>> {
    match node.map(|node| &node.body) {
        Some(Body::Folder(inside)) => {
            inside.iter().flat_map(|(name, node)| leaves(&path.join(name), Some(node))).collect()
        }
        Some(Body::File(content)) => [(path.to_owned(), Some(&content[..]))].into(),
        Some(Body::Link(_) | Body::Unknown) => [(path.to_owned(), None)].into(),
        None => BTreeMap::new(),
    }
}
