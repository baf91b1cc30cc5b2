//! Hears from the kernel which paths are touched, so that each step need not walk the tree to learn who touched them.
//!
//! It decides only whose change something is. What changed is always found by comparing.

use std::collections::HashMap;
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::as_path;
use super::ignores::is_generated;

/// How many new folders are followed after one step.
const MAX_NEW_FOLDERS: usize = 2000;
const EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::EXCL_UNLINK)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

pub struct Watcher {
    queue: OwnedFd,
    folders: Mutex<HashMap<i32, PathBuf>>,
    /// The user's editor needs watches too.
    most_folders: usize,
}

#[derive(Default)]
pub struct Heard {
    pub paths: Vec<PathBuf>,
    pub has_missed_some: bool,
}

impl Watcher {
    pub fn start() -> Option<Self> {
        let allowed: usize = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?.trim().parse().ok()?;
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { queue, folders: Mutex::default(), most_folders: allowed / 4 })
    }

    fn folders(&self) -> MutexGuard<'_, HashMap<i32, PathBuf>> {
        self.folders.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A folder that has moved keeps its watch, under its new path.
    pub fn add(&self, folder: &Path) {
        let has_room = self.folders().len() < self.most_folders;
        if let Some(watch) = has_room.then(|| inotify::add_watch(&self.queue, folder, EVENTS).ok()).flatten() {
            self.folders().insert(watch, folder.to_owned());
        }
    }

    /// What has been touched since the last call.
    pub fn drain(&self) -> Heard {
        let (mut heard, mut new_folders) = (Heard::default(), Vec::new());
        let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        // A program that writes without pause must not keep this here.
        for _ in 0..32 * 1024 {
            let Ok(event) = events.next() else { break };
            let (flags, folders) = (event.events(), self.folders());
            heard.has_missed_some |= flags.contains(ReadFlags::QUEUE_OVERFLOW);
            let Some(path) = folders
                .get(&event.wd())
                .zip(event.file_name())
                .map(|(folder, name)| folder.join(as_path(name.to_bytes())))
            else {
                continue;
            };
            if flags.contains(ReadFlags::ISDIR) && flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
                new_folders.push(path.clone());
            }
            // What touches a folder counts for all that is in it, which a change of its mode should not.
            heard.paths.extend((!flags.contains(ReadFlags::ISDIR | ReadFlags::ATTRIB)).then_some(path));
        }
        for _ in 0..MAX_NEW_FOLDERS {
            let Some(folder) = new_folders.pop() else { break };
            if !is_generated(&folder, Path::new("/")) && !folder.ends_with(".git") {
                self.add(&folder);
                let entries = fs::read_dir(folder).into_iter().flatten().flatten();
                new_folders.extend(
                    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
                );
            }
        }
        heard
    }
}
