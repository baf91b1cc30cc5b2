//! Reading files as they are, links as links, into the archive.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lathe_store::{Archive, BlobId};
use rayon::prelude::*;
use rustix::fs::{FileType, Mode, OFlags};

use super::{Kind, MAX_FILE_BYTES, State, UndoError};
use crate::resolve_parent;
use crate::versions::Stamp;

/// How much is in memory at once.
const BATCH_BYTES: u64 = 1 << 20;

pub fn blob(bytes: Vec<u8>) -> (BlobId, Vec<u8>) {
    (*blake3::hash(&bytes).as_bytes(), bytes)
}

pub fn read(path: &Path) -> Option<Vec<u8>> {
    match rustix::fs::open(path, OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())
    {
        Ok(file) => {
            let mut bytes = Vec::with_capacity(4096);
            File::from(file).take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).ok()?;
            (bytes.len() as u64 <= MAX_FILE_BYTES).then_some(bytes)
        }
        Err(_) => path.read_link().ok().map(|target| target.into_os_string().into_vec()),
    }
}

/// What is at `path`, without its content. Nothing is, if a folder on the way has become a link.
pub fn look(path: &Path) -> Option<(State, Stamp)> {
    let metadata = path.symlink_metadata().ok().filter(|_| resolve_parent(path) == path)?;
    let kind = Kind::of(FileType::from_raw_mode(metadata.mode()));
    let size = if kind.has_content() { metadata.len() } else { 0 };
    Some((State { kind, mode: metadata.mode() & 0o7777, size, content: None }, Stamp::of(&metadata)))
}

/// Like [`look`], with the content's hash.
pub fn identify(path: &Path) -> Option<(State, Stamp)> {
    let (state, stamp) = look(path)?;
    let bytes = (state.kind.has_content() && state.size <= MAX_FILE_BYTES).then(|| read(path)).flatten();
    Some((State { content: bytes.map(|bytes| blob(bytes).0), ..state }, stamp))
}

/// Saves files, given with their sizes, the smallest first until `room` is used up.
pub fn save_all(
    files: &[(PathBuf, u64)],
    mut room: u64,
    archive: &mut Archive,
    cancelled: &(dyn Fn() -> bool + Sync),
) -> Result<Vec<Option<BlobId>>, UndoError> {
    let mut order: Vec<_> = (0..files.len()).filter(|at| files[*at].1 <= MAX_FILE_BYTES).collect();
    order.sort_by_key(|at| files[*at].1);
    order.retain(|at| room.checked_sub(files[*at].1).inspect(|left| room = *left).is_some());
    let mut ids = vec![None; files.len()];
    let load = |at: &usize| Some((*at, blob(read(&files[*at].0)?)));
    let loaded = batches(&order, |at| files[*at].1).take_while(|_| !cancelled()).flat_map(|batch| -> Vec<_> {
        // A few files are not worth starting the threads for.
        if batch.len() < 16 {
            batch.iter().filter_map(load).collect()
        } else {
            batch.par_iter().filter_map(load).collect()
        }
    });
    // In one transaction, or each batch would write the index again.
    archive.put(loaded.map(|(at, blob)| {
        ids[at] = Some(blob.0);
        blob
    }))?;
    if cancelled() { Err(UndoError::Cancelled) } else { Ok(ids) }
}

pub fn batches<T>(items: &[T], size: impl Fn(&T) -> u64) -> impl Iterator<Item = &[T]> {
    let mut filled = 0;
    items.split_inclusive(move |item| {
        filled = if filled >= BATCH_BYTES { 0 } else { filled } + size(item);
        filled >= BATCH_BYTES
    })
}
