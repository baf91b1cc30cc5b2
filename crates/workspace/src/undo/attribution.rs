//! Whose change it is. What happens while a tool runs is the agent's, and what happens between tools is the user's.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::Author;
use crate::versions::Stamp;

#[derive(Default)]
pub struct Attribution {
    /// When tools ran, in order.
    pub windows: Vec<RangeInclusive<i64>>,
    pub by_agent: HashSet<PathBuf>,
    pub by_user: HashSet<PathBuf>,
    /// Those two may lack a later touch of a path that they have.
    pub has_gaps: bool,
    /// A tool touched more than the kernel would list.
    pub lacks_agents: bool,
}

impl Attribution {
    pub fn author(&self, path: &Path) -> Author {
        let is_in = |touched: &HashSet<PathBuf>| path.ancestors().any(|holder| touched.contains(holder));
        // A deletion has no time of its own, and the user's would have been heard.
        let is_unheard_deletion = || self.lacks_agents && !is_in(&self.by_user) && Stamp::now(path).is_none();
        let is_heard = !self.has_gaps && (self.by_agent.contains(path) || is_unheard_deletion());
        let is_agents_time = (!is_heard).then(|| self.changed_at(path)).flatten().map(|time| self.is_in_a_window(time));
        let by_user = is_in(&self.by_user) || is_agents_time == Some(false);
        let by_agent = self.by_agent.contains(path) || (is_agents_time == Some(true) && !by_user);
        match (by_agent, by_user) {
            (true, true) => Author::Both,
            (false, true) => Author::User,
            (_, false) => Author::Agent,
        }
    }

    /// On a file system that keeps no times of birth, whether it changed while a tool ran.
    pub fn was_born_in_a_window(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|metadata| {
            let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            self.is_in_a_window(born.map_or(Stamp::of(&metadata).changed_at, |born| born.as_nanos() as i64))
        })
    }

    /// A file that is gone, or that moved with its folder, left its mark only on a folder above it. That mark is
    /// the last of many, so it counts only if nothing was heard of those folders.
    fn changed_at(&self, path: &Path) -> Option<i64> {
        let since = *self.windows.first()?.start();
        let recent = |path: &Path| Stamp::now(path).map(|stamp| stamp.changed_at).filter(|time| *time >= since);
        let own = recent(path).filter(|_| !path.is_dir() || path.is_symlink());
        let is_heard = path.ancestors().any(|holder| self.by_agent.contains(holder));
        own.or_else(|| path.ancestors().filter(|_| !is_heard).find_map(recent))
    }

    pub fn is_in_a_window(&self, time: i64) -> bool {
        // Some file systems cut times to whole seconds.
        let latest = if time % 1_000_000_000 == 0 { time + 999_999_999 } else { time };
        self.windows
            .get(self.windows.partition_point(|window| *window.end() < time))
            .is_some_and(|window| *window.start() <= latest)
    }
}
