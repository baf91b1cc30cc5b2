//! Amounts as people type them after a flag.

use std::time::Duration;

fn positive(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0)
}

pub fn dollars(text: &str) -> Result<f64, &'static str> {
    positive(text.strip_prefix('$').unwrap_or(text)).ok_or("give an amount above zero, such as 0.50")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 0.001)];
    let seconds = units.iter().find_map(|(unit, seconds)| Some(positive(text.strip_suffix(unit)?)? * seconds));
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("give milliseconds, or a time such as 90s, 10m or 2h")
}
