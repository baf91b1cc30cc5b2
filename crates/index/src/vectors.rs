//! One model's vectors on the disk, a row for each file or commit. They are found by what was embedded, so they
//! outlast a rebuilt index and most edits.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use lathe_store::Database;
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};

use crate::tables::open_database;
use crate::{IndexError, cards};

const SCHEMA: &str = "CREATE TABLE vectors (key INTEGER PRIMARY KEY, stamp INTEGER NOT NULL, body BLOB NOT NULL)";

pub struct Vectors(Database);

/// Of length one, with a byte for each number.
#[derive(Clone, Serialize, Deserialize)]
pub struct Vector<Bytes = Vec<u8>> {
    /// The hash of its text.
    pub card: u64,
    scale: f32,
    bytes: Bytes,
}

impl Vector {
    pub fn new(text: &str, numbers: &[f32]) -> Self {
        let step = numbers.iter().fold(f32::MIN_POSITIVE, |largest, number| largest.max(number.abs())) / 127.0;
        let length = numbers.iter().map(|number| number * number).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
        let bytes = numbers.iter().map(|number| ((number / step).round() as i8).cast_unsigned()).collect();
        Self { card: cards::hash(text), scale: step / length, bytes }
    }

    pub fn cosine(&self, other: &Vector<&[u8]>) -> f32 {
        let product = |(one, other): (&u8, &u8)| i32::from(one.cast_signed()) * i32::from(other.cast_signed());
        self.bytes.iter().zip(other.bytes).map(product).sum::<i32>() as f32 * self.scale * other.scale
    }
}

impl Vectors {
    pub fn open(folder: &Path, model: &str) -> Result<Self, IndexError> {
        Ok(Self(open_database(folder, &format!("vectors-1-{:016x}.db", cards::hash(model)), SCHEMA)?))
    }

    /// Gives each row's stamp and vectors.
    pub fn each(&self, mut take: impl FnMut(u64, &[Vector<&[u8]>])) -> Result<(), IndexError> {
        let mut query = self.0.prepare("SELECT stamp, body FROM vectors")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let body = row.get_ref(1)?.as_blob().map_err(rusqlite::Error::from)?;
            take(row.get::<_, i64>(0)?.cast_unsigned(), &postcard::from_bytes::<Vec<_>>(body)?);
        }
        Ok(())
    }

    /// By their cards, whatever the row's stamp.
    pub fn of(&self, key: u64) -> Result<HashMap<u64, Vector>, IndexError> {
        let mut query = self.0.prepare_cached("SELECT body FROM vectors WHERE key = ?1")?;
        let body: Option<Vec<u8>> = query.query_row([key.cast_signed()], |row| row.get(0)).optional()?;
        let vectors: Vec<Vector> = body.map(|body| postcard::from_bytes(&body)).transpose()?.unwrap_or_default();
        Ok(vectors.into_iter().map(|vector| (vector.card, vector)).collect())
    }

    /// Each row is a key, a stamp and vectors.
    pub fn put(&self, rows: impl Iterator<Item = (u64, u64, Vec<Vector>)>) -> Result<(), IndexError> {
        let transaction = self.0.unchecked_transaction()?;
        for (key, stamp, vectors) in rows {
            let row = (key.cast_signed(), stamp.cast_signed(), postcard::to_stdvec(&vectors)?);
            self.0.prepare_cached("INSERT OR REPLACE INTO vectors VALUES (?1, ?2, ?3)")?.execute(row)?;
        }
        Ok(transaction.commit()?)
    }

    /// Some others may stay, for the branch that they belong to.
    pub fn keep_mostly(&self, keys: &HashSet<u64>) -> Result<(), IndexError> {
        let mut others = Vec::new();
        for key in self.0.prepare("SELECT key FROM vectors")?.query_map([], |row| row.get::<_, i64>(0))? {
            others.extend(Some(key?).filter(|key| !keys.contains(&key.cast_unsigned())));
        }
        let transaction = self.0.unchecked_transaction()?;
        for key in others.iter().filter(|_| others.len() > keys.len() / 4) {
            self.0.prepare_cached("DELETE FROM vectors WHERE key = ?1")?.execute([key])?;
        }
        Ok(transaction.commit()?)
    }
}
