//! Noticing that a request has missed the provider's cache, and why.

use lathe_protocol::{CacheMiss, ModelCall, PrefixReason, Usage};

/// The shortest that any provider keeps a request.
const KEPT_S: i64 = 5 * 60;
const SURELY_GONE_S: i64 = 60 * 60;

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct CacheWatch {
    /// The size and time of the last request, if its provider was seen to cache.
    last: Option<(u64, i64)>,
    changed: Option<PrefixReason>,
}

impl CacheWatch {
    pub fn note_prefix(&mut self, reason: PrefixReason) {
        self.changed = Some(reason);
    }

    pub fn note_call(&mut self, call: &ModelCall) {
        let was_cached = self.last.is_some() && self.changed != Some(PrefixReason::ModelChanged);
        let is_cached = was_cached || call.usage.cache_read + call.usage.cache_write > 0;
        *self = Self { last: is_cached.then_some((call.usage.prompt(), call.at)), changed: None };
    }

    /// Whether the next request will be written to the cache anew, whatever it holds. Some keep one for hours.
    pub fn is_cold(&self, now: i64) -> bool {
        self.changed.is_some() || self.last.is_some_and(|(_, at)| now - at > SURELY_GONE_S)
    }

    /// Providers cache in blocks, so a hit can fall a little short.
    pub fn miss(&self, usage: Usage, now: i64) -> Option<CacheMiss> {
        let (_, at) = self.last.filter(|(tokens, _)| usage.prompt() > 0 && usage.cache_read < tokens / 2)?;
        Some(match self.changed {
            Some(reason) => CacheMiss::NewPrefix(reason),
            None if now - at > KEPT_S => CacheMiss::Expired,
            None => CacheMiss::Unexplained,
        })
    }
}

/// `None` where there is nothing that the user could learn from.
pub fn explain(miss: CacheMiss) -> Option<String> {
    let why = match miss {
        CacheMiss::Expired => "it had expired, after more than five minutes without a request",
        CacheMiss::NewPrefix(PrefixReason::ModelChanged) => "the model changed",
        CacheMiss::NewPrefix(PrefixReason::ToolsChanged) => "the tools changed",
        CacheMiss::NewPrefix(PrefixReason::ImageRejected) => "images were dropped",
        CacheMiss::NewPrefix(PrefixReason::ReasoningRejected) => "earlier reasoning was dropped",
        CacheMiss::NewPrefix(PrefixReason::Masked) => "old results were masked, which makes later requests cheaper",
        CacheMiss::NewPrefix(PrefixReason::Compacted) => "the conversation was compacted",
        CacheMiss::NewPrefix(PrefixReason::SessionStarted) | CacheMiss::Unexplained => return None,
    };
    Some(format!("this request missed the provider's cache: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_miss_needs_a_provider_that_caches_and_is_put_down_to_time_only_after_a_pause() {
        let (mut watch, plain) = (CacheWatch::default(), Usage { uncached: 5000, ..Usage::default() });
        watch.note_call(&ModelCall { usage: plain, ..ModelCall::default() });
        assert_eq!(watch.miss(plain, 900), None);
        watch.note_call(&ModelCall { usage: Usage { cache_write: 4000, ..Usage::default() }, ..ModelCall::default() });
        assert_eq!(
            [watch.miss(plain, 10), watch.miss(plain, 900)],
            [Some(CacheMiss::Unexplained), Some(CacheMiss::Expired)]
        );
        assert_eq!(watch.miss(Usage { cache_read: 3900, ..plain }, 900), None);
    }
}
