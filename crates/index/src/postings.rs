//! Which files have each term.
//!
//! The files of one write form a segment, whose terms are sorted and cut into pages. A segment never changes: a file
//! that does gets a new id in a new one, and its old postings are dropped when segments are merged.

use serde::{Deserialize, Serialize};

use crate::terms::Term;

const PAGE_BYTES: usize = 3500;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub in_body: u16,
    pub in_names: u8,
    pub in_path: u8,
}

impl Counts {
    pub const IN_PATH: u8 = 1;
    pub const IN_NAME: u8 = 2;

    pub fn add_to_body(&mut self) {
        self.in_body = self.in_body.saturating_add(1);
    }

    pub fn add_to_names(&mut self) {
        self.in_names = self.in_names.saturating_add(1);
    }
}

#[derive(Clone, Copy)]
pub struct Posting {
    pub term: Term,
    pub file: u32,
    pub counts: Counts,
}

/// Each with its first term. A page is a run of terms, each with its files as steps from the one before.
pub fn pages(mut postings: Vec<Posting>) -> Vec<(Term, Vec<u8>)> {
    postings.sort_unstable_by_key(|posting| (posting.term, posting.file));
    let (mut pages, mut steps) = (Vec::<(Term, Vec<u8>)>::new(), Vec::new());
    for run in postings.chunk_by(|one, next| one.term == next.term) {
        let mut before = 0;
        steps.clear();
        steps.extend(
            run.iter().map(|posting| (posting.file - std::mem::replace(&mut before, posting.file), posting.counts)),
        );
        let (first, page) = pages.pop_if(|(_, page)| page.len() < PAGE_BYTES).unwrap_or((run[0].term, Vec::new()));
        pages.push((first, postcard::to_extend(&(run[0].term.to_le_bytes(), &steps), page).unwrap_or_default()));
    }
    pages
}

/// Those of the terms that are wanted.
pub fn read(mut page: &[u8], is_wanted: impl Fn(Term) -> bool, out: &mut Vec<Posting>) -> postcard::Result<()> {
    while !page.is_empty() {
        let ((term, count), mut file): (([u8; 8], usize), u32);
        (((term, count), page), file) = (postcard::take_from_bytes(page)?, 0);
        let term = Term::from_le_bytes(term);
        for _ in 0..count {
            let (step, counts): (u32, Counts);
            ((step, counts), page) = postcard::take_from_bytes(page)?;
            file = file.wrapping_add(step);
            if is_wanted(term) {
                out.push(Posting { term, file, counts });
            }
        }
    }
    Ok(())
}
