//! A layout as Landlock rules.
//!
//! Landlock can only allow, and a rule holds for all that is beneath it. To keep something from a command, each
//! folder above it is split: the folder gets no rule, and every other entry in it gets one. Files made later directly
//! in a split folder are out of reach until the next command.

use std::collections::BTreeSet;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{
    ABI, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};
use rustix::fs::{FileType, Mode, OFlags};

use super::layout::{Access, Layout, Place};

const SYSTEM: &[&str] = &["/dev", "/etc", "/run"];
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"];

pub struct Rules {
    pub ruleset: OwnedFd,
    pub depends_on: Vec<(PathBuf, Option<[i64; 3]>)>,
    split: BTreeSet<PathBuf>,
}

impl Rules {
    pub fn splits(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|folder| self.split.contains(&folder))
    }
}

/// Changes when a folder gains or loses an entry.
pub fn state(path: &Path) -> Option<[i64; 3]> {
    path.symlink_metadata().ok().map(|found| [found.ino().cast_signed(), found.mtime(), found.mtime_nsec()])
}

pub fn rules(layout: &Layout, abi: i32, has_mounts: bool) -> io::Result<Rules> {
    let writing = AccessFs::from_write(ABI::from(abi.min(3)));
    // Names in a hidden folder can be listed, unless reading is limited to a few places anyway.
    let reading = match layout.access(Path::new("/")) {
        Access::Hidden => AccessFs::ReadFile | AccessFs::ReadDir,
        _ => AccessFs::ReadFile.into(),
    };
    let is_in_writable = |path: &Path| {
        path.ancestors()
            .skip(1)
            .any(|above| layout.entries.get(above).is_some_and(|place| place.access == Access::Write))
    };
    // Splitting a writable folder would cripple it, and splitting the system's costs a rule for each of their files.
    let is_left_to_mounts = |(path, place): &(&PathBuf, &Place)| {
        let is_in_system = place.access == Access::Hidden && SYSTEM.iter().any(|folder| path.starts_with(folder));
        let is_costly = place.access < Access::Write && (is_in_system || is_in_writable(path));
        !place.is_vital || (is_costly && (has_mounts || place.inode.is_none()))
    };
    let (mounted, enforced): (Vec<_>, Vec<_>) = layout.entries.iter().partition(is_left_to_mounts);
    let ruleset =
        Ruleset::default().handle_access(writing | reading).and_then(Ruleset::create).map_err(io::Error::other)?;
    let mut builder = Builder { ruleset, split: BTreeSet::new(), depends_on: Vec::new() };
    // A device file made by root would open the disk itself.
    for (least, rights) in
        [(Access::Read, reading), (Access::Write, writing & !(AccessFs::MakeBlock | AccessFs::MakeChar))]
    {
        let (granted, withheld): (Vec<(&PathBuf, &Place)>, Vec<_>) =
            enforced.iter().partition(|(_, place)| place.access >= least);
        let withheld: Vec<_> = withheld.into_iter().map(|(path, _)| path.as_path()).collect();
        for (path, _) in granted {
            builder.grant(
                path,
                rights,
                &withheld.iter().copied().filter(|inner| inner.starts_with(path)).collect::<Vec<_>>(),
            )?;
        }
    }
    let Builder { ruleset, split, mut depends_on } = builder;
    let rights = writing & (AccessFs::WriteFile | AccessFs::Truncate);
    let ruleset = ruleset.add_rules(path_beneath_rules(DEVICES, rights)).map_err(io::Error::other)?;
    // A mount is lost when its file is replaced.
    let replaceable = mounted
        .into_iter()
        .filter(|(path, place)| !path.starts_with("/dev") && (!place.is_vital || place.access == Access::Hidden));
    depends_on.extend(replaceable.map(|(path, _)| (path.clone(), state(path))));
    depends_on.extend(layout.sources.iter().map(|path| (path.clone(), state(path))));
    Ok(Rules { ruleset: descriptor(ruleset)?, depends_on, split })
}

struct Builder {
    ruleset: RulesetCreated,
    split: BTreeSet<PathBuf>,
    depends_on: Vec<(PathBuf, Option<[i64; 3]>)>,
}

impl Builder {
    /// `withheld` are those at or beneath `path`.
    fn grant(&mut self, path: &Path, rights: BitFlags<AccessFs>, withheld: &[&Path]) -> io::Result<()> {
        if withheld.contains(&path) {
            return Ok(());
        }
        if !withheld.is_empty() {
            if self.split.insert(path.to_owned()) {
                self.depends_on.push((path.to_owned(), state(path)));
            }
            for entry in fs::read_dir(path)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            {
                let entry = entry.path();
                self.grant(
                    &entry,
                    rights,
                    &withheld.iter().copied().filter(|inner| inner.starts_with(&entry)).collect::<Vec<_>>(),
                )?;
            }
            return self.add(path, rights & AccessFs::ReadDir);
        }
        self.add(path, rights)
    }

    fn add(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let Ok(file) = rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) else {
            return Ok(());
        };
        let rights = match FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) {
            FileType::Directory => rights,
            _ => rights & AccessFs::from_file(ABI::V3),
        };
        if !rights.is_empty() {
            (&mut self.ruleset).add_rule(PathBeneath::new(file, rights)).map_err(io::Error::other)?;
        }
        Ok(())
    }
}

/// Rules under which signals reach only processes under the same rules. `None` before Linux 6.12.
pub fn signal_scope(abi: i32) -> io::Result<Option<OwnedFd>> {
    // Any layer of rules forbids moving files between folders unless it allows that.
    let build = || {
        Ruleset::default()
            .handle_access(AccessFs::Refer)?
            .scope(Scope::Signal)?
            .create()?
            .add_rules(path_beneath_rules(["/"], AccessFs::Refer))
    };
    (abi >= 6).then(|| descriptor(build().map_err(io::Error::other)?)).transpose()
}

fn descriptor(ruleset: RulesetCreated) -> io::Result<OwnedFd> {
    Option::from(ruleset).ok_or_else(|| io::Error::other("this kernel has no Landlock"))
}

/// For the calling thread and all that it starts. Allocates nothing.
pub fn enforce(ruleset: &OwnedFd) -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the call takes only numbers.
    let restricted = unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } == 0;
    if restricted { Ok(()) } else { Err(io::Error::last_os_error()) }
}
