//! The index on the disk. It is only a cache: another format gets another file, and a damaged one is made anew.

use std::collections::HashSet;
use std::path::Path;

use lathe_store::{Database, StoreError};
use lathe_syntax::Outline;
use rusqlite::{OptionalExtension, params};

use crate::entry::Digest;
use crate::postings::{self, Posting};
use crate::terms::Term;
use crate::{IndexError, Summary, Treatment};

pub const FILE: &str = "index-1.db";
/// Each takes 16 bytes until it is written.
const BATCH_POSTINGS: usize = 1_000_000;
const SCHEMA: &str = "
    CREATE TABLE files (
        id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, version INTEGER, treatment INTEGER NOT NULL,
        words INTEGER NOT NULL, named INTEGER NOT NULL, segment INTEGER NOT NULL, stamp INTEGER NOT NULL,
        summary_is_stale INTEGER
    );
    CREATE TABLE outlines (file INTEGER PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE segments (id INTEGER PRIMARY KEY AUTOINCREMENT, files INTEGER NOT NULL, postings INTEGER NOT NULL);
    CREATE TABLE pages (segment INTEGER, first INTEGER, body BLOB NOT NULL, PRIMARY KEY (segment, first));
    CREATE TABLE extras (name TEXT PRIMARY KEY, body BLOB NOT NULL);
";

pub struct Tables(Database);

pub struct File {
    pub id: u32,
    pub path: String,
    pub version: Option<u64>,
    pub treatment: Treatment,
    pub lengths: [u32; 2],
    pub segment: u32,
    /// Of its cards.
    pub stamp: u64,
    /// `None` if it has no summary.
    pub summary_is_stale: Option<bool>,
}

pub struct Segment {
    pub id: u32,
    pub files: u32,
    pub postings: u32,
}

/// Files that are ready to be written together.
#[derive(Default)]
pub struct Batch {
    /// Each with its path and version.
    files: Vec<(String, Option<u64>, Digest)>,
    /// Their `file` is a place in `files`.
    postings: Vec<Posting>,
}

impl Batch {
    /// Once it is full, it is handed over and begins anew.
    pub fn add(&mut self, path: String, version: Option<u64>, mut digest: Digest) -> Option<Self> {
        let file = self.files.len() as u32;
        self.postings.extend(std::mem::take(&mut digest.terms).into_iter().map(|(term, counts)| Posting {
            term,
            file,
            counts,
        }));
        self.files.push((path, version, digest));
        (self.postings.len() + 20 * self.files.len() >= BATCH_POSTINGS).then(|| std::mem::take(self))
    }
}

/// The store's own message would speak of the session journal.
pub fn open_database(folder: &Path, name: &str, schema: &str) -> Result<Database, IndexError> {
    Database::open(folder, name, &[schema]).map_err(|error| match error {
        StoreError::Database(error) => error.into(),
        other => other.into(),
    })
}

impl Tables {
    pub fn open(folder: &Path) -> Result<Self, IndexError> {
        Ok(Self(open_database(folder, FILE, SCHEMA)?))
    }

    /// Until [`Self::let_go`], all reads see the index as it is now, whatever other processes do.
    pub fn hold_still(&self) -> Result<(), IndexError> {
        self.let_go()?;
        Ok(self.0.execute_batch("BEGIN; SELECT count(*) FROM segments")?)
    }

    /// Since [`Self::hold_still`], which this ends.
    pub fn has_been_written_since(&self) -> Result<bool, IndexError> {
        let version = || self.0.pragma_query_value(None, "data_version", |row| row.get::<_, i64>(0));
        let held = version()?;
        self.let_go()?;
        Ok(held != version()?)
    }

    pub fn let_go(&self) -> Result<(), IndexError> {
        Ok(if self.0.is_autocommit() { Ok(()) } else { self.0.execute_batch("COMMIT") }?)
    }

    /// In the order of their ids.
    pub fn files(&self) -> Result<Vec<File>, IndexError> {
        let mut query = self.0.prepare("SELECT * FROM files ORDER BY id")?;
        let files = query.query_map([], |row| {
            Ok(File {
                id: row.get(0)?,
                path: row.get(1)?,
                version: row.get::<_, Option<i64>>(2)?.map(i64::cast_unsigned),
                treatment: Treatment::ALL
                    .get(usize::from(row.get::<_, u8>(3)?))
                    .copied()
                    .unwrap_or(Treatment::Unreadable),
                lengths: [row.get(4)?, row.get(5)?],
                segment: row.get(6)?,
                stamp: row.get::<_, i64>(7)?.cast_unsigned(),
                summary_is_stale: row.get(8)?,
            })
        });
        Ok(files?.collect::<Result<_, _>>()?)
    }

    pub fn segments(&self) -> Result<Vec<Segment>, IndexError> {
        let mut query = self.0.prepare("SELECT id, files, postings FROM segments")?;
        let segments =
            query.query_map([], |row| Ok(Segment { id: row.get(0)?, files: row.get(1)?, postings: row.get(2)? }));
        Ok(segments?.collect::<Result<_, _>>()?)
    }

    pub fn outline(&self, file: u32) -> Result<(Outline, Option<Summary>), IndexError> {
        let body: Vec<u8> =
            self.0.prepare_cached("SELECT body FROM outlines WHERE file = ?1")?.query_row([file], |row| row.get(0))?;
        Ok(postcard::from_bytes(&body)?)
    }

    /// Also of files that are gone.
    pub fn postings(&self, segments: &[Segment], term: Term) -> Result<Vec<Posting>, IndexError> {
        let mut query = self
            .0
            .prepare_cached("SELECT body FROM pages WHERE segment = ?1 AND first <= ?2 ORDER BY first DESC LIMIT 1")?;
        let mut found = Vec::new();
        for segment in segments {
            let page: Option<Vec<u8>> =
                query.query_row((segment.id, term.cast_signed()), |row| row.get(0)).optional()?;
            postings::read(&page.unwrap_or_default(), |listed| listed == term, &mut found)?;
        }
        Ok(found)
    }

    pub fn extra(&self, name: &str) -> Result<Option<Vec<u8>>, IndexError> {
        Ok(self.0.query_row("SELECT body FROM extras WHERE name = ?1", [name], |row| row.get(0)).optional()?)
    }

    pub fn set_extra(&self, name: &str, body: &[u8]) -> Result<(), IndexError> {
        Ok(self.0.execute("INSERT OR REPLACE INTO extras VALUES (?1, ?2)", (name, body)).map(drop)?)
    }

    pub fn remove(&self, files: impl Iterator<Item = u32>) -> Result<(), IndexError> {
        let transaction = self.0.unchecked_transaction()?;
        for file in files {
            self.0.prepare_cached("DELETE FROM files WHERE id = ?1")?.execute([file])?;
            self.0.prepare_cached("DELETE FROM outlines WHERE file = ?1")?.execute([file])?;
        }
        Ok(transaction.commit()?)
    }

    /// All of it, or none.
    pub fn add(&self, Batch { files, mut postings }: Batch) -> Result<(), IndexError> {
        if files.is_empty() {
            return Ok(());
        }
        let transaction = self.0.unchecked_transaction()?;
        let (segment, mut ids) = (self.new_segment(files.len(), postings.len())?, Vec::new());
        for (path, version, Digest { treatment, lengths: [words, named], body, stamp, summary_is_stale, .. }) in files {
            let row = params![
                path,
                version.map(u64::cast_signed),
                treatment as u8,
                words,
                named,
                segment,
                stamp.cast_signed(),
                summary_is_stale
            ];
            let id = self
                .0
                .prepare_cached("INSERT INTO files VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)")?
                .insert(row)?;
            self.0.prepare_cached("INSERT INTO outlines VALUES (?1, ?2)")?.execute((id, body))?;
            ids.push(id as u32);
        }
        postings.iter_mut().for_each(|posting| posting.file = ids[posting.file as usize]);
        self.write_pages(segment, postings)?;
        Ok(transaction.commit()?)
    }

    fn new_segment(&self, files: usize, postings: usize) -> Result<i64, IndexError> {
        Ok(self
            .0
            .prepare_cached("INSERT INTO segments VALUES (NULL, ?1, ?2)")?
            .insert([files as i64, postings as i64])?)
    }

    fn write_pages(&self, segment: i64, postings: Vec<Posting>) -> Result<(), IndexError> {
        let mut insert = self.0.prepare_cached("INSERT INTO pages VALUES (?1, ?2, ?3)")?;
        Ok(postings::pages(postings)
            .into_iter()
            .try_for_each(|(first, body)| insert.execute((segment, first.cast_signed(), body)).map(drop))?)
    }

    /// Makes one segment of several, with only the files that are `alive`.
    pub fn merge(&self, segments: &[u32], alive: &HashSet<u32>) -> Result<(), IndexError> {
        let (transaction, mut postings) = (self.0.unchecked_transaction()?, Vec::new());
        for segment in segments {
            for page in self
                .0
                .prepare_cached("DELETE FROM pages WHERE segment = ?1 RETURNING body")?
                .query_map([segment], |row| row.get::<_, Vec<u8>>(0))?
            {
                postings::read(&page?, |_| true, &mut postings)?;
            }
            self.0.execute("DELETE FROM segments WHERE id = ?1", [segment])?;
            postings.retain(|posting| alive.contains(&posting.file));
        }
        if !alive.is_empty() {
            let merged = self.new_segment(alive.len(), postings.len())?;
            let mut update = self.0.prepare_cached("UPDATE files SET segment = ?2 WHERE id = ?1")?;
            alive.iter().try_for_each(|file| update.execute((file, merged)).map(drop))?;
            self.write_pages(merged, postings)?;
        }
        Ok(transaction.commit()?)
    }
}
