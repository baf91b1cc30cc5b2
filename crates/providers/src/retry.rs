//! Whether to try a failed call again, and after how long.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;

use crate::{ErrorKind, ProviderError};

const RETRIES: u32 = 6;
/// A server that has never answered is more likely a wrong address than an outage.
const RETRIES_BEFORE_CONTACT: u32 = 2;
/// With another model to go on with.
const RETRIES_BEFORE_FALLBACK: u32 = 2;
const LONGEST_DELAY_BEFORE_FALLBACK: Duration = Duration::from_secs(20);
const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(8);
const LONGEST_REQUESTED_DELAY: Duration = Duration::from_secs(600);

/// Applies what the provider's headers say about retrying.
pub fn heed_headers(mut error: ProviderError, headers: &HeaderMap) -> ProviderError {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
    error.kind = match (header("x-should-retry"), error.kind) {
        (Some("true"), ErrorKind::Permanent) => ErrorKind::Transient,
        (Some("false"), ErrorKind::Transient) => ErrorKind::Permanent,
        (_, kind) => kind,
    };
    error.retry_after = header("retry-after-ms")
        .and_then(|milliseconds| seconds(milliseconds.parse::<f64>().ok()? / 1000.0))
        .or_else(|| header("retry-after").and_then(|after| after.parse().ok().map_or_else(|| until(after), seconds)));
    if let Some(wait) = error.retry_after.filter(|wait| *wait > LONGEST_REQUESTED_DELAY)
        && error.kind == ErrorKind::Transient
    {
        error.kind = ErrorKind::Quota;
        error.message += &format!(" (it asks for a wait of {} minutes)", wait.as_secs() / 60);
    }
    error
}

fn seconds(count: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count).ok()
}

fn until(date: &str) -> Option<Duration> {
    let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
    then.duration_since(Timestamp::now()).try_into().ok()
}

/// `failures` counts this one. `contacted` says whether the server has answered anything yet.
pub fn delay(error: &ProviderError, failures: u32, contacted: bool, has_fallback: bool) -> Option<Duration> {
    let retries = match error.kind {
        _ if has_fallback && error.retry_after > Some(LONGEST_DELAY_BEFORE_FALLBACK) => 0,
        ErrorKind::Unreachable | ErrorKind::Transient if has_fallback => RETRIES_BEFORE_FALLBACK,
        ErrorKind::Unreachable if !contacted => RETRIES_BEFORE_CONTACT,
        ErrorKind::Unreachable | ErrorKind::Transient => RETRIES,
        _ => 0,
    };
    (failures <= retries).then(|| {
        // The jitter keeps runs that failed together from returning together.
        let backoff = (FIRST_DELAY * 2u32.pow(failures - 1)).min(LONGEST_DELAY).mul_f64(1.0 - fastrand::f64() / 4.0);
        error.retry_after.unwrap_or(backoff)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_delay(headers: &[(&'static str, &str)]) -> Option<Duration> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        delay(&heed_headers(ProviderError::from_response(429, ""), &headers), 1, true, false)
    }

    #[test]
    fn the_providers_wait_is_used_in_each_spelling() {
        assert_eq!(first_delay(&[("retry-after", "3")]), Some(Duration::from_secs(3)));
        assert_eq!(first_delay(&[("retry-after", "3"), ("retry-after-ms", "250")]), Some(Duration::from_millis(250)));
        let date = (Timestamp::now() + Duration::from_secs(300)).strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        assert!(first_delay(&[("retry-after", &date)]).unwrap() > Duration::from_secs(200));
        assert!(first_delay(&[("retry-after", "-1")]).unwrap() <= FIRST_DELAY);
        assert_eq!(first_delay(&[("retry-after", "86400")]), None);
        assert_eq!(first_delay(&[("x-should-retry", "false")]), None);
    }

    #[test]
    fn the_backoff_doubles_to_a_ceiling_and_ends() {
        let error = ProviderError::transient("cut");
        let delays: Vec<_> = (1..).map_while(|failures| delay(&error, failures, true, false)).collect();
        assert_eq!(delays.len(), RETRIES as usize);
        for (delay, most) in delays.iter().zip([0.5, 1.0, 2.0, 4.0, 8.0, 8.0]) {
            assert!((most * 0.75..=most).contains(&delay.as_secs_f64()));
        }
    }
}
