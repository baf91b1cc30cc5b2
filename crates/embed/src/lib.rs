//! Sentence embeddings from a BERT model in the layout of the model hub, such as all-MiniLM-L6-v2.
//!
//! Most processes embed one short query and end, so the weights are used where they lie in the page cache. candle
//! and its like first copy them all, which is 90 MB for the usual model.

mod bert;

use std::fs::{self, File};
use std::path::Path;

use memmap2::Mmap;
use rayon::prelude::*;
use safetensors::SafeTensors;
use tokenizers::{Tokenizer, TruncationParams};

use bert::{Bert, Config};

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";

const MOST_TOKENS: usize = 64;
const TEXTS_AT_ONCE: usize = 16;

pub type Error = Box<dyn std::error::Error + Send + Sync>;

pub struct Encoder {
    config: Config,
    tokenizer: Tokenizer,
    weights: Mmap,
}

impl Encoder {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        fn about<T>(name: &str, read: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
            read().map_err(|error| format!("{name}: {error}").into())
        }
        let config = about(CONFIG, || Config::parse(&fs::read(folder.join(CONFIG))?))?;
        let mut tokenizer = about(TOKENIZER, || Tokenizer::from_file(folder.join(TOKENIZER)))?;
        let truncation = TruncationParams { max_length: MOST_TOKENS, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation))?;
        // SAFETY: lathe replaces a model's files only by renaming, which leaves a mapping as it was.
        let weights = about(WEIGHTS, || Ok(unsafe { Mmap::map(&File::open(folder.join(WEIGHTS))?) }?))?;
        Ok(Self { config, tokenizer, weights })
    }

    /// A vector for each text, of which only the start counts. It works on rayon's current pool.
    pub fn encode(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, Error> {
        let tensors = SafeTensors::deserialize(&self.weights).map_err(|error| format!("{WEIGHTS}: {error}"))?;
        let bert = Bert { config: &self.config, tensors };
        let tokens = |text: &String| Ok(self.tokenizer.encode_fast(&**text, true)?.get_ids().to_vec());
        let batch = |texts: &[String]| bert.mean_states(&texts.iter().map(tokens).collect::<Result<Vec<_>, Error>>()?);
        Ok(texts.par_chunks(TEXTS_AT_ONCE).map(batch).collect::<Result<Vec<_>, _>>()?.concat())
    }
}
