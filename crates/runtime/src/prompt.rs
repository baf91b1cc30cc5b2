//! A user's message: their words, what they piped in, and the files that they named with `@path`.

use std::sync::Arc;

use lathe_protocol::{BYTES_PER_TOKEN, Failure, Part, Prompt};
use lathe_providers::Model;
use lathe_tools::Context;
use lathe_workspace::{PageRange, resolve};

/// No model takes more, so this holds for those that the catalogue lacks.
const LARGEST_WINDOW_TOKENS: u64 = 2_000_000;

pub struct PromptBuilder {
    pub(crate) context: Arc<Context>,
    model: String,
    window_tokens: u64,
}

impl PromptBuilder {
    pub(crate) fn new(context: Arc<Context>, model: &Model) -> Self {
        let window = model.context_window().unwrap_or(LARGEST_WINDOW_TOKENS);
        Self { context, model: model.to_string(), window_tokens: window }
    }

    /// More text than this cannot fit the model, so a reader can stop here.
    pub fn max_bytes(&self) -> u64 {
        self.window_tokens * BYTES_PER_TOKEN
    }

    pub fn too_large(&self) -> Failure {
        Failure::usage(format!(
            "the input is too large for {}, which has room for about {} tokens ({} KiB), so nothing was sent; \
             save it to a file and ask lathe to search that, or send less",
            self.model,
            self.window_tokens,
            self.max_bytes() / 1024
        ))
    }

    /// `piped` is passed on exactly: an `@path` in it attaches nothing. `notices` gets the paths that name no file.
    pub fn build(
        &self,
        words: Option<String>,
        piped: Option<String>,
        notices: &mut Vec<String>,
    ) -> Result<Prompt, Failure> {
        self.assemble(&words.clone().unwrap_or_default(), words.into_iter().chain(piped), notices)
    }

    /// `texts`, and then the files that are named in `typed`.
    pub(crate) fn assemble(
        &self,
        typed: &str,
        texts: impl Iterator<Item = String>,
        notices: &mut Vec<String>,
    ) -> Result<Prompt, Failure> {
        let mut prompt = Prompt::default();
        let workspace = &self.context.workspace;
        let mut attached = Vec::new();
        for mention in mentions(typed) {
            // A path can end a sentence.
            let spellings = [mention, mention.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '\'', '"'])];
            let paths =
                spellings.into_iter().filter(|path| !path.is_empty()).map(|path| resolve(&workspace.locate(path)));
            match paths.into_iter().find(|path| path.exists()) {
                Some(path) if !attached.contains(&path) => attached.push(path),
                None if spellings[1].contains('.') => {
                    notices.push(format!("@{} names no file, so it stays as text", spellings[1]))
                }
                _ => {}
            }
        }
        prompt.parts.extend(texts.map(Part::Text));
        for path in attached {
            self.context.note_secrets_in(&path);
            let page = workspace.read(&path, PageRange::default(), self.context.takes_images());
            let page = page.map_err(|error| Failure::usage(format!("cannot attach @{error}")))?;
            let name = workspace.name(&path);
            prompt.parts.push(Part::Text(format!(
                "<attached path={name:?}>\n{}\n</attached>",
                self.context.secrets.mask(page.text).trim_end_matches('\n')
            )));
            prompt.parts.extend(page.image.map(Part::Image));
            prompt.attached.extend(page.version);
        }
        let bytes: usize =
            prompt.parts.iter().map(|part| if let Part::Text(text) = part { text.len() } else { 0 }).sum();
        if bytes as u64 > self.max_bytes() { Err(self.too_large()) } else { Ok(prompt) }
    }
}

/// What follows each `@` that starts a word. A path with blanks is written `@"my file.txt"`.
fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let starts_word =
        |at: &usize| text[..*at].chars().next_back().is_none_or(|before| before.is_whitespace() || before == '(');
    text.match_indices('@').map(|(at, _)| at).filter(starts_word).filter_map(|at| {
        match text[at + 1..].strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').map(|(path, _)| path),
            None => text[at + 1..].split(char::is_whitespace).next(),
        }
    })
}
