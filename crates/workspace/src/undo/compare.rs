//! What a turn changed: each path as it began and as it is now, and whose doing that is.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use lathe_store::Archive;

use super::record::Record;
use super::snapshot::{Entry, Lookup, Snapshot, Source};
use super::{Author, Change, Kind, MAX_COPIED_BYTES, Move, State, TurnChanges, UndoError, contents};
use crate::versions::Stamp;

type Side = Option<(State, Stamp)>;

/// What a path held when the turn began.
enum Origin<'a> {
    Snapshot(&'a Entry),
    Known(Side),
    Unknown,
}

impl Record {
    /// Whether nothing was at `path` when the turn first changed things.
    pub fn was_absent(&self, path: &Path) -> bool {
        matches!(self.origin(path), Origin::Known(None))
    }

    fn origin(&self, path: &Path) -> Origin<'_> {
        let saved = self.saved.get(path);
        let snapshot = self.snapshot.as_ref().filter(|_| saved.is_none_or(|saved| saved.follows_snapshot));
        let stamp = saved.and_then(|saved| saved.found).map(|(_, stamp)| stamp);
        match (snapshot.map_or(Lookup::OutOfScope, |snapshot| snapshot.lookup(path)), saved) {
            (Lookup::Found(entry), _) if entry.source != Source::Nowhere || stamp != Some(entry.stamp) => {
                Origin::Snapshot(entry)
            }
            (Lookup::Absent, _) => Origin::Known(None),
            (_, Some(saved)) => Origin::Known(saved.found),
            (_, None) => Origin::Unknown,
        }
    }

    /// `now` is the tree as it stands, if there is a snapshot and the tree could be walked.
    pub fn compare(&self, now: Option<&Snapshot>, archive: &mut Archive) -> Result<TurnChanges, UndoError> {
        let mut paths: BTreeSet<_> = self.saved.keys().cloned().collect();
        let (mut moves, mut lost_names) = (Vec::new(), HashSet::new());
        match (&self.snapshot, now) {
            (Some(snapshot), Some(now)) => {
                paths.extend(snapshot.differences(now));
                let vanished: Vec<_> =
                    snapshot.uncovered().filter(|(path, _)| matches!(now.lookup(path), Lookup::Absent)).collect();
                moves = self.moves(&vanished, snapshot, now);
                let moved: HashSet<_> = moves.iter().map(|moved| &moved.from).collect();
                let lost = vanished.into_iter().filter(|(path, _)| !moved.contains(path));
                lost_names.extend(lost.filter_map(|(path, _)| Some(path.file_name()?.to_owned())));
            }
            (Some(snapshot), None) => paths.extend(
                snapshot
                    .entries()
                    .filter(|(path, entry)| entry.kind.has_content() && Stamp::now(path) != Some(entry.stamp))
                    .map(|(path, _)| path),
            ),
            (None, _) => {}
        }
        // Moving them back is all that these need, unless a file tool has changed them too.
        let ends: HashSet<_> = moves.iter().flat_map(|moved| [&*moved.from, &*moved.to]).collect();
        let is_moved = |path: &Path| path.ancestors().any(|holder| ends.contains(holder));
        paths.retain(|path| !is_moved(path) || self.saved.contains_key(path));
        let origins = paths.iter().map(|path| match self.saved.get(path).filter(|_| is_moved(path)) {
            Some(saved) => Origin::Known(saved.found),
            None => self.origin(path),
        });
        let befores = self.befores(origins.collect(), &moves, archive)?;

        let (mut changes, mut restorable_inodes) = (Vec::new(), HashSet::new());
        let state = |side: Side| side.map(|(state, _)| state);
        let inode = |side: Side| side.filter(|(state, _)| state.kind != Kind::Folder).map(|(_, stamp)| stamp.inode);
        for ((path, before), after) in paths.iter().zip(befores).zip(afters(&paths, archive)?) {
            let Some(before) = before else { continue };
            let is_same =
                state(before) == state(after) && (before == after || state(after).is_none_or(|state| state.is_saved()));
            let author = if is_same { Author::Agent } else { self.attribution.author(path) };
            restorable_inodes.extend(inode(before.filter(|(state, _)| state.is_saved() && author == Author::Agent)));
            // A file that is older than the turn came from somewhere, also if a file tool has since replaced it.
            let on_the_way = self.saved.get(path).filter(|saved| !saved.is_new).and_then(|saved| inode(saved.found));
            let present = inode(after).filter(|_| !self.attribution.was_born_in_a_window(path));
            let arrived =
                present.or(on_the_way).filter(|arrived| inode(after).is_some() && Some(*arrived) != inode(before));
            changes.extend(
                (!is_same).then(|| {
                    (Change { path: path.clone(), before: state(before), after: state(after), author }, arrived)
                }),
            );
        }
        // What a turn makes may be all that is left of what it destroyed, as after `gzip`.
        let has_lost_a_file = changes.iter().any(|(change, _)| change.after.is_none() && !change.is_saved());
        let judge = |(change, arrived): (Change, Option<u64>)| {
            let may_be_a_remnant = change.before.is_none()
                && change.is_of_a_file()
                && (has_lost_a_file || change.path.file_name().is_some_and(|name| lost_names.contains(name)));
            let is_only_copy = may_be_a_remnant || arrived.is_some_and(|inode| !restorable_inodes.contains(&inode));
            Change {
                author: if is_only_copy && change.author == Author::Agent { Author::MovedIn } else { change.author },
                ..change
            }
        };
        Ok(TurnChanges { changes: changes.into_iter().map(judge).collect(), moves })
    }

    /// Where the agent has moved things whose contents undo does not have.
    fn moves(&self, vanished: &[(PathBuf, u64)], snapshot: &Snapshot, now: &Snapshot) -> Vec<Move> {
        let mut by_inode: HashMap<_, _> = vanished.iter().map(|(path, inode)| (*inode, path)).collect();
        if by_inode.is_empty() {
            return Vec::new();
        }
        let before_an_edit = self
            .saved
            .iter()
            .filter(|(_, saved)| !saved.is_new)
            .filter_map(|(path, saved)| Some((path.clone(), saved.found?.1.inode)));
        let present = now.entries().filter(|(path, entry)| {
            by_inode.contains_key(&entry.stamp.inode) && !self.attribution.was_born_in_a_window(path)
        });
        let candidates: Vec<_> = present.map(|(path, entry)| (path, entry.stamp.inode)).chain(before_an_edit).collect();
        let arrivals = candidates.into_iter().filter(|(to, _)| {
            matches!(snapshot.lookup(to), Lookup::Absent) && self.attribution.author(to) == Author::Agent
        });
        let mut moves: Vec<_> =
            arrivals.filter_map(|(to, inode)| Some(Move { from: by_inode.remove(&inode)?.clone(), to })).collect();
        moves.sort_by(|a, b| a.from.cmp(&b.from));
        moves
    }

    /// `None` for a path of which nothing is known.
    fn befores(
        &self,
        origins: Vec<Origin<'_>>,
        moves: &[Move],
        archive: &mut Archive,
    ) -> Result<Vec<Option<Side>>, UndoError> {
        let entries: Vec<_> = origins
            .iter()
            .filter_map(|origin| if let Origin::Snapshot(entry) = origin { Some(*entry) } else { None })
            .collect();
        let states = self.snapshot.as_ref().map(|snapshot| snapshot.states(&entries, moves, archive));
        let mut states = states.transpose()?.into_iter().flatten();
        let side = |origin| match origin {
            Origin::Snapshot(entry) => Some(states.next().map(|state| (state, entry.stamp))),
            Origin::Known(side) => Some(side),
            Origin::Unknown => None,
        };
        Ok(origins.into_iter().map(side).collect())
    }
}

fn afters(paths: &BTreeSet<PathBuf>, archive: &mut Archive) -> Result<Vec<Side>, UndoError> {
    let mut found: Vec<_> = paths.iter().map(|path| contents::look(path)).collect();
    let has_content = |(state, _): &(State, Stamp)| state.kind.has_content();
    let files: Vec<_> = paths
        .iter()
        .zip(&found)
        .filter_map(|(path, found)| Some((path.clone(), found.filter(has_content)?.0.size)))
        .collect();
    let ids = contents::save_all(&files, MAX_COPIED_BYTES, archive, &|| false)?;
    found
        .iter_mut()
        .flatten()
        .filter(|found| has_content(found))
        .zip(ids)
        .for_each(|((state, _), id)| state.content = id);
    Ok(found)
}
