//! What past commits say about the files that they changed, often in a user's words rather than the code's.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use lathe_workspace::git;
use serde::{Deserialize, Serialize};

use crate::signals;
use crate::terms::{self, Term};

const MOST_COMMITS: usize = 3000;
/// A commit with more files says little about any one.
const MOST_FILES: usize = 20;
const MESSAGE_BYTES: usize = 500;
const TITLE_BYTES: usize = 150;
const NEAREST: usize = 20;
const NEAREST_IN_MEANING: usize = 10;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub head: String,
    /// The newest first.
    commits: Vec<Commit>,
}

#[derive(Serialize, Deserialize)]
struct Commit {
    id: String,
    title: String,
    /// The low halves of its terms, in order.
    terms: Vec<[u8; 4]>,
    paths: Vec<String>,
}

/// What history says of one file.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// From the commits that are most like the query.
    pub nearest: f32,
    /// From all that was ever said of it.
    pub said: f32,
    /// From the commits whose titles mean most nearly the same.
    pub meant: f32,
}

fn short(term: Term) -> [u8; 4] {
    (term as u32).to_le_bytes()
}

impl History {
    pub fn commits(&self) -> usize {
        self.commits.len()
    }

    pub fn id_and_title(&self, at: usize) -> (&str, &str) {
        (&self.commits[at].id, &self.commits[at].title)
    }

    /// Commits of a branch that has been left stay, since they still describe their files.
    pub fn advance(&mut self, root: &Path, head: String) {
        let known = Some(&*self.head).filter(|known| !known.is_empty());
        // The old head may have been collected.
        let new =
            git::commits(root, &head, known, MOST_COMMITS).or_else(|_| git::commits(root, &head, None, MOST_COMMITS));
        let digest = |git::Commit { id, message, paths }| {
            let (message, mut terms): (String, _) = (message, Vec::new());
            let is_trailer =
                |line: &&str| line.split_once(':').is_some_and(|(key, _)| key.to_lowercase().ends_with("-by"));
            let lines = message[..message.floor_char_boundary(MESSAGE_BYTES)].lines().filter(|line| !is_trailer(line));
            lines.for_each(|line| terms::each(line, |term, _| terms.push(short(term))));
            terms.sort_unstable();
            terms.dedup();
            let title = lathe_syntax::shortened(&message, TITLE_BYTES)
                .lines()
                .find(|line| !line.is_empty())
                .unwrap_or(&id)
                .into();
            Commit { id, title, terms, paths }
        };
        let new = new
            .unwrap_or_default()
            .into_iter()
            .filter(|commit| (1..=MOST_FILES).contains(&commit.paths.len()))
            .map(digest);
        let mut seen = HashSet::new();
        self.commits = new
            .chain(std::mem::take(&mut self.commits))
            .filter(|commit| seen.insert(commit.id.clone()))
            .take(MOST_COMMITS)
            .collect();
        self.head = head;
    }

    /// `cosines` has commits by their places.
    pub fn evidence(&self, query: &[(Term, f32)], cosines: &[(usize, f32)]) -> HashMap<&str, Evidence> {
        let (count, mut evidence) = (self.commits.len() as f32, HashMap::<&str, Evidence>::new());
        let usual_length = self.commits.iter().map(|commit| commit.terms.len()).sum::<usize>() as f32 / count.max(1.0);
        let share = |commit: &Commit| 1.0 / (commit.paths.len() as f32).sqrt();
        let mut volume = HashMap::<&str, f32>::new();
        for commit in &self.commits {
            for path in &commit.paths {
                *volume.entry(path).or_default() += share(commit);
            }
        }
        let usual_volume = volume.values().sum::<f32>() / volume.len().max(1) as f32;
        let mut likeness = vec![0.0; self.commits.len()];
        for (term, weight) in query {
            let having = Vec::from_iter(
                self.commits.iter().enumerate().filter(|(_, commit)| commit.terms.binary_search(&short(*term)).is_ok()),
            );
            let (weight, mut mentions) =
                (weight * signals::rarity(having.len(), self.commits.len()), HashMap::<&str, f32>::new());
            for (at, commit) in having {
                likeness[at] += weight * signals::saturated(1.0, commit.terms.len() as f32 / usual_length, 0.6);
                commit.paths.iter().for_each(|path| *mentions.entry(path).or_default() += share(commit));
            }
            for (path, mentions) in mentions {
                evidence.entry(path).or_default().said +=
                    weight * signals::saturated(mentions, volume[path] / usual_volume, 0.6);
            }
        }
        let mut nearest =
            Vec::from_iter(likeness.into_iter().zip(&self.commits).filter(|(likeness, _)| *likeness > 0.0));
        nearest.sort_by(|one, other| other.0.total_cmp(&one.0));
        for (likeness, commit) in nearest.into_iter().take(NEAREST) {
            commit
                .paths
                .iter()
                .for_each(|path| evidence.entry(path).or_default().nearest += likeness * likeness * share(commit));
        }
        let mut cosines = cosines.to_vec();
        cosines.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
        for (commit, cosine) in
            cosines.iter().take(NEAREST_IN_MEANING).map(|(at, cosine)| (&self.commits[*at], cosine.max(0.0)))
        {
            commit
                .paths
                .iter()
                .for_each(|path| evidence.entry(path).or_default().meant += cosine.powi(4) * share(commit));
        }
        evidence
    }
}
