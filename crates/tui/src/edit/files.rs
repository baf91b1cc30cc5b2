//! The workspace's files, for `@`. A cheap look at every path picks a few, and only those are ranked with care.

use std::path::Path;

use memchr::{memmem, memrchr};

use super::fuzzy;

const MOST_PATHS: usize = 500_000;
const RANKED_WITH_CARE: usize = 300;

#[derive(Default)]
pub struct Files {
    /// All paths, one after the other. A folder's ends with a slash.
    text: String,
    /// The same with ASCII letters in lower case, so that each path has the same place.
    lower: Vec<u8>,
    paths: Vec<Entry>,
}

struct Entry {
    start: u32,
    name: u32,
    end: u32,
    letters: u64,
}

/// Which bytes there are, roughly.
fn letters(text: &[u8]) -> u64 {
    text.iter().fold(0, |letters, byte| letters | 1 << (byte % 64))
}

impl Files {
    /// Ignore files are respected.
    pub fn of(root: &Path) -> Self {
        let mut walk = ignore::WalkBuilder::new(root);
        walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
        let mut files = Self::default();
        for entry in walk.build().flatten().skip(1).take(MOST_PATHS) {
            if let Some(path) = entry.path().strip_prefix(root).ok().and_then(Path::to_str) {
                files.add(path, entry.file_type().is_some_and(|kind| kind.is_dir()));
            }
        }
        files
    }

    fn add(&mut self, path: &str, is_folder: bool) {
        let start = self.text.len();
        self.text.extend([path, if is_folder { "/" } else { "" }]);
        self.lower.extend(self.text[start..].bytes().map(|byte| byte.to_ascii_lowercase()));
        let name = start + path.rfind('/').map_or(0, |slash| slash + 1);
        let [start, name, end] = [start, name, self.text.len()].map(|at| at as u32);
        self.paths.push(Entry { start, name, end, letters: letters(&self.lower[start as usize..]) });
    }

    /// The best first.
    pub fn matching(&self, query: &str, most: usize) -> Vec<&str> {
        let wanted = query.to_ascii_lowercase().into_bytes();
        let (finder, needed) = (memmem::Finder::new(&wanted), letters(&wanted));
        let rank = |(at, Entry { start, name, end, letters }): (usize, &Entry)| {
            (letters & needed == needed).then_some(())?;
            let (path, name) =
                (&self.lower[*start as usize..*end as usize], &self.lower[*name as usize..*end as usize]);
            // From the end, so that a match in the name is the one that is found.
            let first = wanted.iter().rev().try_fold(path.len(), |before, byte| memrchr(*byte, &path[..before]))?;
            let closeness = match () {
                () if wanted.is_empty() => path.len() - name.len(),
                () if name.starts_with(&wanted) || (wanted.contains(&b'/') && path.starts_with(&wanted)) => 0,
                () if path.len() - first <= name.len() => 1 + usize::from(finder.find(name).is_none()),
                () if finder.find(path).is_some() => 2,
                () => 2 + path.len() - first,
            };
            Some((closeness as u32, path.len() as u32, at as u32))
        };
        let mut found = Vec::from_iter(self.paths.iter().enumerate().filter_map(rank));
        if found.len() > RANKED_WITH_CARE {
            found.select_nth_unstable(RANKED_WITH_CARE);
            found.truncate(RANKED_WITH_CARE);
        }
        let path = |at: u32| &self.text[self.paths[at as usize].start as usize..self.paths[at as usize].end as usize];
        found.sort_unstable_by_key(|(closeness, length, at)| (*closeness, *length, path(*at)));
        let mut order = fuzzy::ranked(query, found.iter().map(|(.., at)| path(*at)));
        order.sort_by_key(|place| found[*place].0 > 0);
        order.into_iter().take(most).map(|place| path(found[place].2)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_that_is_meant_comes_first_among_thousands() {
        let mut files = Files::default();
        (0..3000).for_each(|nth| files.add(&format!("vendor/some/main_tools/{nth}/order_view.rs"), false));
        ["src/domain.rs", "src/Main.rs", "src/orders/mod.rs", "README.md"]
            .iter()
            .for_each(|path| files.add(path, false));
        for (query, meant) in
            [("main", "src/Main.rs"), ("ordmod", "src/orders/mod.rs"), ("src/d", "src/domain.rs"), ("", "README.md")]
        {
            assert_eq!(files.matching(query, 1), [meant]);
        }
    }
}
