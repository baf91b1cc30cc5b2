//! A provider's embeddings.

use std::time::Duration;

use lathe_protocol::{ModelCall, Usage, estimate_tokens};
use serde_json::{Value, json};

use crate::{Connection, ErrorKind, Format, Model, ProviderError, http, retry};

/// Gemini takes at most 100 in a request.
pub const EMBEDDED_AT_ONCE: usize = 96;
/// One text is a query, for which somebody is waiting.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const BATCH_TIMEOUT: Duration = Duration::from_secs(120);

impl Connection {
    /// A vector for each text, and the call for the ledger.
    pub async fn embed(&self, model: &Model, texts: &[String]) -> Result<(Vec<Vec<f32>>, ModelCall), ProviderError> {
        let (id, format) = (&model.id, self.provider.format());
        let permanent = |what: &str| ProviderError::new(ErrorKind::Permanent, format!("{model} {what}"));
        let (url, body) = match format {
            Format::Chat | Format::Responses => {
                (http::join(&self.base, "/embeddings"), json!({"model": id, "input": texts}))
            }
            Format::Ollama => (self.at_root("/api/embed"), json!({"model": id, "input": texts})),
            Format::Gemini => {
                let request = |text| json!({"model": format!("models/{id}"), "content": {"parts": [{"text": text}]}});
                let path = format.path(model).replace("streamGenerateContent", "batchEmbedContents");
                (http::join(&self.base, &path), json!({"requests": Value::from_iter(texts.iter().map(request))}))
            }
            _ => return Err(permanent("is of a provider whose embeddings lathe cannot ask for")),
        };
        let (is_query, mut failures) = (texts.len() == 1, 0);
        let mut reply = loop {
            let timeout = if is_query { QUERY_TIMEOUT } else { BATCH_TIMEOUT };
            failures += 1;
            match self.ask(url.clone(), Some(body.clone()), timeout).await {
                Ok(reply) => break reply,
                Err(error) => {
                    let delay = retry::delay(&error, failures, false, false).filter(|_| !is_query);
                    tokio::time::sleep(delay.ok_or(error)?).await;
                }
            }
        };
        let listed = ["/data", "/embeddings"]
            .into_iter()
            .find_map(|at| reply.pointer_mut(at)?.as_array_mut().map(std::mem::take));
        let mut listed = listed.unwrap_or_default();
        listed.sort_by_key(|item| item["index"].as_u64());
        let vector = |item: &Value| {
            serde::Deserialize::deserialize(item.get("embedding").or(item.get("values")).unwrap_or(item)).ok()
        };
        let vectors: Vec<Vec<f32>> = listed.iter().filter_map(vector).collect();
        if vectors.len() != texts.len()
            || vectors.iter().any(|vector| vector.is_empty() || vector.len() != vectors[0].len())
        {
            return Err(permanent("did not answer with a vector for each text"));
        }
        let counted = reply["usage"]["prompt_tokens"].as_u64().or(reply["prompt_eval_count"].as_u64());
        let uncached = counted.unwrap_or_else(|| estimate_tokens(texts.iter().map(String::len).sum()));
        let (usage, at) = (Usage { uncached, ..Usage::default() }, jiff::Timestamp::now().as_second());
        Ok((
            vectors,
            ModelCall { model: model.to_string(), at, usage, cost_usd: model.cost_usd(usage), ..ModelCall::default() },
        ))
    }
}
