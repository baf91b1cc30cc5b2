//! What is known of one file. No model is asked.

use lathe_syntax::{Language, Outline, Symbol, shortened};
use serde::{Deserialize, Serialize};

use crate::postings::Counts;
use crate::reading::{Root, is_binary, left_out_by_content, left_out_by_name};
use crate::symbols::module_of;
use crate::terms::{self, TermMap};
use crate::{Role, Summary};

/// A tree takes about forty times its text in memory.
const LARGEST_PARSED: usize = 1 << 20;
const LONGEST_PURPOSE: usize = 200;

/// The order is part of the index's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Treatment {
    Parsed,
    /// Its grammar found errors, so some symbols may be missing.
    PartlyParsed,
    /// There is no grammar for it, and it is searched by its words.
    Text,
    /// The same, since it is too large or too slow to parse.
    Unparsable,
    Binary,
    Generated,
    Minified,
    Secret,
    TooLarge,
    Link,
    Unreadable,
}

impl Treatment {
    pub const ALL: [Self; 11] = {
        use Treatment::*;
        [Parsed, PartlyParsed, Text, Unparsable, Binary, Generated, Minified, Secret, TooLarge, Link, Unreadable]
    };

    pub fn is_searched(self) -> bool {
        self <= Self::Unparsable
    }
}

pub struct Entry {
    pub path: String,
    pub role: Role,
    pub outline: Outline,
    pub summary: Option<Summary>,
}

impl Entry {
    /// Its current summary, or else what its comments say.
    pub fn purpose(&self) -> &str {
        let summary = self.summary.as_ref().filter(|summary| !summary.is_stale);
        summary.map_or(self.outline.likely_purpose(), |summary| &summary.text)
    }
}

pub struct Digest {
    pub treatment: Treatment,
    /// Its outline and its summary, encoded.
    pub body: Vec<u8>,
    pub stamp: u64,
    pub summary_is_stale: Option<bool>,
    pub terms: TermMap<Counts>,
    /// Its words, and those of its symbols' names.
    pub lengths: [u32; 2],
}

impl Digest {
    pub fn left_out(treatment: Treatment) -> Self {
        Self {
            treatment,
            body: Vec::new(),
            stamp: 0,
            summary_is_stale: None,
            terms: TermMap::default(),
            lengths: [0; 2],
        }
    }

    pub fn of_file(root: &Root, path: &str, size: u64) -> Self {
        let text = match left_out_by_name(path, size)
            .map_or_else(|| root.read(path).map_err(|_| Treatment::Unreadable), Err)
        {
            Ok(bytes) if is_binary(&bytes) => return Self::left_out(Treatment::Binary),
            Ok(bytes) => lathe_config::decode_text(&bytes),
            Err(treatment) => return Self::left_out(treatment),
        };
        let role = Role::of(path);
        let is_prose = role == Role::Docs;
        if let Some(treatment) = left_out_by_content(&text, Language::of(path).is_some(), is_prose) {
            return Self::left_out(treatment);
        }
        let (treatment, outline) = match Language::of(path)
            .map(|language| (text.len() <= LARGEST_PARSED).then(|| language.outline(&text)).flatten())
        {
            Some(Some(outline)) => {
                (if outline.has_errors { Treatment::PartlyParsed } else { Treatment::Parsed }, outline)
            }
            Some(None) => (Treatment::Unparsable, Outline::of_comments(&text)),
            None => (Treatment::Text, if is_prose { sections(&text) } else { Outline::of_comments(&text) }),
        };
        let entry = Entry { path: path.into(), role, outline, summary: Summary::of(root, path, &text) };
        let mut digest = Self {
            body: postcard::to_stdvec(&(&entry.outline, &entry.summary)).unwrap_or_default(),
            stamp: entry.stamp(),
            summary_is_stale: entry.summary.as_ref().map(|summary| summary.is_stale),
            ..Self::left_out(treatment)
        };
        digest.count_terms(&entry, &text);
        digest
    }

    fn count_terms(&mut self, entry: &Entry, text: &str) {
        let (Self { terms: counts, lengths: [words, named], .. }, Entry { path, outline, .. }) = (self, entry);
        counts.reserve(text.len() / 64);
        terms::each(text, |term, is_whole| {
            counts.entry(term).or_default().add_to_body();
            *words += u32::from(!is_whole);
        });
        for name in outline.symbols.iter().map(|symbol| &*symbol.name).chain([entry.purpose()]) {
            terms::each(name, |term, is_whole| {
                counts.entry(term).or_default().add_to_names();
                *named += u32::from(!is_whole);
            });
        }
        terms::each(path, |term, _| counts.entry(term).or_default().in_path |= Counts::IN_PATH);
        terms::each(module_of(path), |term, _| counts.entry(term).or_default().in_path |= Counts::IN_NAME);
    }
}

/// A document's Markdown headings stand for its symbols.
fn sections(text: &str) -> Outline {
    let (mut symbols, mut is_code) = (Vec::<Symbol>::new(), false);
    for (line, number) in text.lines().zip(1..) {
        is_code ^= line.starts_with("```");
        match line
            .strip_prefix('#')
            .and_then(|rest| rest.trim_start_matches('#').strip_prefix(' '))
            .filter(|_| !is_code)
        {
            Some(title) => {
                let [name, signature] = [title.trim(), line].map(|text| shortened(text, LONGEST_PURPOSE).to_owned());
                let (parent, doc, calls) = Default::default();
                symbols.push(Symbol {
                    name,
                    kind: "section".into(),
                    parent,
                    signature,
                    doc,
                    line: number,
                    end_line: number,
                    calls,
                });
            }
            None => symbols.last_mut().into_iter().for_each(|section| section.end_line = number),
        }
    }
    Outline {
        purpose: symbols.first().map(|first| first.name.clone()).unwrap_or_default(),
        symbols,
        ..Outline::default()
    }
}
