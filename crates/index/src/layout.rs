//! The folders of a workspace that a newcomer should know.

use std::collections::BTreeMap;

use lathe_syntax::Language;

use crate::symbols::module_of;
use crate::{IndexError, Knowledge, Role};

const MOST_AREAS: usize = 20;
/// A package is source, also if most of its files are tests and data.
const SOURCE_WEIGHT: usize = 10;
const DEEPEST: usize = 6;

pub struct Area {
    pub folder: String,
    /// That of most of its files.
    pub role: Role,
    pub files: usize,
    /// From the file that stands for the folder, if there is one.
    pub purpose: String,
}

impl Knowledge {
    /// With their numbers of files, the commonest first.
    pub fn languages(&self) -> Vec<(&'static str, usize)> {
        let mut counts = BTreeMap::new();
        let own =
            self.files.iter().filter(|file| file.treatment.is_searched() && Role::of(&file.path) != Role::Vendored);
        own.filter_map(|file| Language::of(&file.path))
            .for_each(|language| *counts.entry(language.name).or_default() += 1);
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        counts
    }

    /// The top folders. One that has most of the source is given by its parts.
    pub fn areas(&self) -> Result<Vec<Area>, IndexError> {
        let is_shown = |at: &usize| self.files[*at].treatment.is_searched() && !self.files[*at].path.starts_with('.');
        let all = Vec::from_iter((0..self.files.len()).filter(is_shown));
        let path = |at: &usize| &*self.files[*at].path;
        let source = |files: &[usize]| files.iter().filter(|at| Role::of(path(at)) == Role::Source).count();
        let (mut open, mut areas, half) = (vec![("", all.clone())], Vec::new(), source(&all) / 2);
        while let Some((above, files)) = open.pop() {
            let mut parts = BTreeMap::<&str, Vec<usize>>::new();
            for at in &files {
                if let Some(slash) = path(at)[above.len()..].find('/') {
                    parts.entry(&path(at)[..=above.len() + slash]).or_default().push(*at);
                }
            }
            let is_in_parts = parts.values().map(|part| source(part)).sum::<usize>() > half;
            match above.is_empty() || (is_in_parts && above.matches('/').count() < DEEPEST) {
                true => open.extend(parts),
                false => areas.push((above, files)),
            }
        }
        areas.sort_by_key(|(_, files)| std::cmp::Reverse(files.len()));
        areas.truncate(MOST_AREAS);
        areas.sort();
        let describe = |(folder, files): (&str, Vec<usize>)| {
            let name = folder.trim_end_matches('/').rsplit('/').find(|name| *name != "src").unwrap_or_default();
            let face =
                files.iter().filter(|at| module_of(path(at)) == name).min_by_key(|at| (path(at).len(), path(at)));
            let purpose =
                face.map(|at| self.entry_of(*at)).transpose()?.map(|entry| entry.outline.purpose).unwrap_or_default();
            let role = Role::ALL.into_iter().rev().max_by_key(|role| {
                let weight = if *role == Role::Source { SOURCE_WEIGHT } else { 1 };
                weight * files.iter().filter(|at| Role::of(path(at)) == *role).count()
            });
            Ok(Area { folder: folder.into(), role: role.unwrap_or(Role::Other), files: files.len(), purpose })
        };
        areas.into_iter().map(describe).collect()
    }
}
