//! What `embedding_model` names: the built-in model, one in a folder, or a provider's.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use lathe_embed::{CONFIG, Encoder, TOKENIZER, WEIGHTS};
use lathe_index::{Embed, Embedder, Task, Watcher};
use lathe_providers::{EMBEDDED_AT_ONCE, HubFile, Providers};
use lathe_store::Store;
use lathe_workspace::Secrets;

use crate::{Site, block_on};

const BUILT_IN: &str = "sentence-transformers/all-MiniLM-L6-v2";
const BUILT_IN_FILES: [(&str, usize, &str); 3] = [
    (CONFIG, 612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
    (TOKENIZER, 466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
    (WEIGHTS, 90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
];

impl Site {
    pub(crate) fn embedder(&self) -> Option<Arc<dyn Embedder>> {
        let written = self.settings.embedding_model.as_deref()?.trim();
        Some(match &*written.to_lowercase() {
            "off" | "none" | "false" => return None,
            "local" => Arc::new(Local { folder: self.home.folder.join("models").join(BUILT_IN), is_built_in: true }),
            _ if written.starts_with(['/', '~', '.']) => {
                Arc::new(Local { folder: self.workspace().locate(written), is_built_in: false })
            }
            _ => Arc::new(Remote {
                name: written.into(),
                providers: self.providers.clone(),
                secrets: self.secrets().into(),
                state_folder: self.home.folder.clone(),
            }),
        })
    }
}

struct Local {
    folder: PathBuf,
    is_built_in: bool,
}

impl Local {
    fn missing(&self) -> impl Iterator<Item = HubFile> {
        let files =
            BUILT_IN_FILES.into_iter().map(|(name, bytes, sha256)| HubFile { model: BUILT_IN, name, bytes, sha256 });
        let is_whole =
            |file: &HubFile| self.folder.join(file.name).metadata().is_ok_and(|found| found.len() == file.bytes as u64);
        files.filter(move |file| self.is_built_in && !is_whole(file))
    }
}

impl Embedder for Local {
    fn name(&self) -> String {
        if self.is_built_in { BUILT_IN.into() } else { self.folder.display().to_string() }
    }

    fn identity(&self) -> String {
        let weights = self.folder.join(WEIGHTS).metadata().ok().filter(|_| !self.is_built_in);
        format!("{} {:?}", self.name(), weights.map(|file| (file.len(), file.modified().ok())))
    }

    fn is_ready(&self) -> bool {
        self.missing().next().is_none()
    }

    fn fetch(&self, watcher: &dyn Watcher) -> Result<(), String> {
        let turn = fs::create_dir_all(&self.folder).and_then(|()| File::open(&self.folder));
        let _turn = turn
            .and_then(|turn| turn.lock().map(|()| turn))
            .map_err(|error| format!("{}: {error}", self.folder.display()))?;
        self.missing().try_for_each(|file| {
            let go_on = |bytes: usize| {
                watcher.progress(Task::Fetching, bytes >> 20, file.bytes >> 20);
                !watcher.is_cancelled()
            };
            block_on(file.fetch(&self.folder, &go_on)).map_err(|failure| failure.message)?.map_err(|error| {
                format!("the model could not be fetched ({error}); embedding_model can name a folder that has it")
            })
        })
    }

    fn open(&self) -> Result<Embed, String> {
        let folder = self.folder.clone();
        let unusable = move |error| format!("the model in {} cannot be used ({error})", folder.display());
        let encoder = Encoder::open(&self.folder).map_err(&unusable)?;
        Ok(Box::new(move |texts| encoder.encode(texts).map_err(&unusable)))
    }
}

#[derive(Clone)]
struct Remote {
    name: String,
    providers: Arc<Providers>,
    secrets: Arc<Secrets>,
    state_folder: PathBuf,
}

impl Remote {
    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, Box<dyn std::error::Error>> {
        if !self.name.contains('/') {
            return Err("it takes local, off, a folder's path or provider/id".into());
        }
        let model = self.providers.choose(Some(&self.name), None)?;
        model.provider.check_set_up()?;
        let (connection, mut vectors) = (self.providers.open(&model.provider, None).await?, Vec::new());
        for texts in texts.chunks(EMBEDDED_AT_ONCE) {
            let masked = Vec::from_iter(texts.iter().map(|text| self.secrets.mask(text.clone())));
            let (more, call) = connection.embed(&model, &masked).await?;
            Store::open(&self.state_folder)?.add_to_ledger(&call)?;
            vectors.extend(more);
        }
        Ok(vectors)
    }
}

impl Embedder for Remote {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn open(&self) -> Result<Embed, String> {
        let remote = self.clone();
        Ok(Box::new(move |texts| {
            let embedded = block_on(remote.embed(texts)).map_err(|failure| failure.message)?;
            embedded.map_err(|error| format!("embedding_model is `{}`: {error}", remote.name))
        }))
    }
}
