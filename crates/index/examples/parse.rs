//! Only reads and parses the files that a sync would, on all cores: `parse FOLDER`. See `docs/performance.md`.

use std::sync::Arc;
use std::time::Instant;

use lathe_index::Language;
use lathe_workspace::undo::Scope;
use rayon::prelude::*;

fn main() {
    let root =
        std::env::args().nth(1).and_then(|folder| std::fs::canonicalize(folder).ok()).expect("usage: parse FOLDER");
    let scope = Scope { roots: vec![root.clone()], archive_folder: root.clone(), is_private: Arc::new(|_| false) };
    let (files, began) = (scope.list(&|| false).unwrap(), Instant::now());
    let parsed = files.par_iter().filter(|file| !file.is_link && file.size <= 1 << 20).filter_map(|file| {
        Language::of(&file.path)?.parse(&std::fs::read_to_string(root.join(&file.path)).ok()?).map(drop)
    });
    println!("{} files in {:.2?}", parsed.count(), began.elapsed());
}
