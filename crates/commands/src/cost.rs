//! `usage` and `cost`: two ways to ask for one report from the ledger.

use std::collections::BTreeMap;
use std::fmt::Write;

use clap::ValueEnum;
use jiff::Timestamp;
use lathe_protocol::Failure;
use lathe_runtime::Site;
use lathe_store::{Spending, Store, Totals, today};
use serde_json::{Value, json};

use crate::Report;
use crate::report::figures;

const DAY_S: i64 = 24 * 3600;
const DAYS_DRAWN: usize = 31;
const BAR_CELLS: f64 = 30.0;

#[derive(Debug, clap::Args)]
pub struct Usage {
    /// Today, the last 7 days, the last 30, or all
    #[arg(long, value_enum, ignore_case = true, default_value = "week")]
    range: Range,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Range {
    Today,
    Week,
    Month,
    All,
}

#[derive(Debug, clap::Args)]
pub struct Cost {
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    /// The first day, as 2027-01-31, or so many days or weeks, as 7d or 2w [default: all]
    #[arg(long, value_name = "DAY", value_parser = first_day)]
    since: Option<i64>,
    /// Only models whose name has this in it
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Only this provider
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

fn first_day(written: &str) -> Result<i64, &'static str> {
    let written = written.trim().to_lowercase();
    let back =
        |unit: &str, days: i64| Some(today() + 1 - days * i64::from(written.strip_suffix(unit)?.parse::<u16>().ok()?));
    // With the year first, no order of day and month can be mistaken.
    let dated = || {
        let [year, month, day] = written.split(['-', '/', '.']).collect::<Vec<_>>().try_into().ok()?;
        let midnight: Timestamp =
            format!("{year}-{month:0>2}-{day:0>2}T00:00Z").parse().ok().filter(|_| year.len() == 4)?;
        Some(midnight.as_second() / DAY_S)
    };
    let named = ["today", "yesterday"].iter().position(|name| *name == written).map(|back| today() - back as i64);
    named
        .or_else(|| back("d", 1))
        .or_else(|| back("w", 7))
        .or_else(dated)
        .ok_or("give a day with its year first, as 2027-01-31, or days, as 7d")
}

fn date(day: i64) -> String {
    Timestamp::from_second(day * DAY_S).unwrap_or_default().strftime("%F").to_string()
}

pub fn spending(site: &Site, since: Option<i64>) -> Result<Vec<Spending>, Failure> {
    if !Store::path(&site.home.folder).exists() {
        return Ok(Vec::new());
    }
    Store::open(&site.home.folder).and_then(|store| store.spending(since.unwrap_or(i64::MIN))).map_err(Failure::error)
}

pub fn usage(site: &Site, arguments: &Usage) -> Result<Report, Failure> {
    let days = match arguments.range {
        Range::Today => Some(1),
        Range::Week => Some(7),
        Range::Month => Some(30),
        Range::All => None,
    };
    let since = days.map(|days| today() + 1 - days);
    Ok(report(&spending(site, since)?, since))
}

pub fn cost(site: &Site, arguments: &Cost) -> Result<Report, Failure> {
    let mut rows = spending(site, arguments.since)?;
    let provider = arguments.provider.as_deref().map(lathe_providers::provider_name);
    rows.retain(|row| {
        let name = row.model.to_lowercase();
        arguments.model.as_ref().is_none_or(|model| name.contains(&model.to_lowercase()))
            && provider.as_deref().is_none_or(|provider| name.split('/').next() == Some(provider))
    });
    let report = report(&rows, arguments.since);
    let text = match arguments.format {
        Format::Table => report.text,
        Format::Json => format!("{}\n", report.json),
        Format::Csv => csv(&rows).map_err(Failure::error)?,
    };
    Ok(Report::new(text, report.json))
}

pub fn known_cost(totals: &Totals) -> Option<f64> {
    (totals.unpriced == 0 || totals.cost_usd > 0.0).then_some(totals.cost_usd)
}

pub fn dollars(totals: &Totals) -> String {
    known_cost(totals)
        .map_or("unknown".into(), |cost| format!("{}${cost:.4}", if totals.unpriced > 0 { "over " } else { "" }))
}

fn hit_rate(totals: &Totals) -> f64 {
    totals.usage.cache_read as f64 / totals.usage.prompt().max(1) as f64
}

pub fn fields(totals: &Totals) -> Value {
    let (usage, [expired, prefix_changed, unexplained]) = (totals.usage, totals.misses);
    json!({
        "calls": totals.calls, "failedCalls": totals.failed, "unpricedCalls": totals.unpriced,
        "promptTokens": usage.prompt(), "cacheReadTokens": usage.cache_read, "cacheWriteTokens": usage.cache_write,
        "completionTokens": usage.output, "totalTokens": usage.total(), "costUsd": known_cost(totals),
        "cacheHitRate": hit_rate(totals), "cacheSavedUsd": known_cost(totals).map(|_| totals.saved_usd),
        "cacheMisses": {"expired": expired, "prefixChanged": prefix_changed, "unexplained": unexplained},
    })
}

fn report(rows: &[Spending], since: Option<i64>) -> Report {
    let (mut all, mut models, mut days) =
        (Totals::default(), BTreeMap::<&str, Totals>::new(), BTreeMap::<i64, Totals>::new());
    for row in rows {
        all += row.totals;
        *models.entry(&row.model).or_default() += row.totals;
        *days.entry(row.day).or_default() += row.totals;
    }
    let by_model = models.iter().map(|(model, totals)| {
        let mut row = fields(totals);
        row["model"] = (*model).into();
        row
    });
    let by_day = days
        .iter()
        .map(|(day, totals)| json!({"day": date(*day), "calls": totals.calls, "costUsd": known_cost(totals)}));
    let json = json!({"since": since.map(date), "total": fields(&all), "models": Vec::from_iter(by_model), "days": Vec::from_iter(by_day)});
    let period = since.map(|day| format!(" since {}", date(day))).unwrap_or_default();
    if rows.is_empty() {
        return Report::new(format!("There have been no such model calls{period}.\n"), json);
    }

    let row = |(model, totals): (&str, Totals)| {
        let (usage, cached) = (totals.usage, format!("{:.0}%", hit_rate(&totals) * 100.0));
        [
            model.into(),
            totals.calls.to_string(),
            usage.prompt().to_string(),
            cached,
            usage.output.to_string(),
            dollars(&totals),
        ]
    };
    let headings = ["model", "calls", "input", "cached", "output", "cost"].map(String::from);
    let table = [headings].into_iter().chain(models.into_iter().chain([("total", all)]).map(row));
    let mut text = format!("Model calls{period}\n\n{}", figures(table));
    text.push('\n');
    let drawn = || days.iter().skip(days.len().saturating_sub(DAYS_DRAWN));
    let dearest = drawn().map(|(_, totals)| totals.cost_usd).fold(f64::MIN_POSITIVE, f64::max);
    for (day, totals) in drawn() {
        let _ = writeln!(
            text,
            "{} {:>14} {}",
            date(*day),
            dollars(totals),
            "█".repeat((totals.cost_usd / dearest * BAR_CELLS).ceil() as usize)
        );
    }
    let [expired, changed, other] = all.misses;
    let notes = [
        (all.saved_usd > 0.0).then(|| format!("Caching saved ${:.4}.", all.saved_usd)),
        (all.misses != [0; 3]).then(|| format!("Cache misses: {expired} expired, {changed} after a change of model, tools or history, {other} unexplained.")),
        (all.failed > 0).then(|| format!("Failed or cancelled calls: {}, counted with the usage that was reported.", all.failed)),
        (all.unpriced > 0).then(|| format!("Calls with no known price, or no reported usage: {}, left out of the cost.", all.unpriced)),
    ];
    let notes: String = notes.into_iter().flatten().map(|note| note + "\n").collect();
    Report::new(if notes.is_empty() { text } else { format!("{text}\n{notes}") }, json)
}

/// A row for each day and model. A model's name starts with its provider's, so no cell can be taken for a formula.
fn csv(rows: &[Spending]) -> Result<String, Box<dyn std::error::Error>> {
    let mut out = csv::Writer::from_writer(Vec::new());
    out.write_record([
        "day",
        "model",
        "calls",
        "failedCalls",
        "promptTokens",
        "cacheReadTokens",
        "cacheWriteTokens",
        "completionTokens",
        "costUsd",
    ])?;
    for Spending { day, model, totals } in rows {
        let (usage, cost) = (totals.usage, known_cost(totals).map(|cost| format!("{cost:.6}")));
        out.serialize((
            date(*day),
            model,
            totals.calls,
            totals.failed,
            usage.prompt(),
            usage.cache_read,
            usage.cache_write,
            usage.output,
            cost,
        ))?;
    }
    Ok(String::from_utf8(out.into_inner()?)?)
}
