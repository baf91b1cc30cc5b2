//! The line under the prompt, and the one that shows work going on.

use std::time::Duration;

use lathe_protocol::{ApprovalMode, Reasoning, UsageReport};
use lathe_runtime::host::Overview;
use lathe_runtime::{Confinement, full_at};

use super::look::{ACCENT, BAD, GOOD, PLAIN, QUIET, WARNING};
use super::text::{MARGIN, Piece, Row, cells, piece, width_of};

pub const SPINNER_STEP: Duration = Duration::from_millis(125);
const SPINNER: [&str; 8] = ["⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"];

/// What a session has used since it was opened.
#[derive(Default)]
pub struct Spent {
    prompt_tokens: u64,
    cached_tokens: u64,
    cost_usd: f64,
    has_unpriced: bool,
}

impl Spent {
    pub fn add(&mut self, usage: &UsageReport) {
        self.prompt_tokens = self.prompt_tokens.saturating_add(usage.prompt_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(usage.cache_read_tokens);
        self.cost_usd += usage.cost_usd.unwrap_or(0.0);
        self.has_unpriced |= usage.cost_usd.is_none();
    }
}

pub fn rows(session: &Overview, spent: &Spent, first: Vec<Piece>, width: usize) -> Vec<Row> {
    let Overview { policy, model, reasoning, tokens, window, .. } = session;
    let mode_style = match policy.mode {
        ApprovalMode::Plan | ApprovalMode::ReadOnly => ACCENT,
        ApprovalMode::Interactive => PLAIN,
        ApprovalMode::Bypass | ApprovalMode::AutoEdit => GOOD,
        ApprovalMode::Autopilot => WARNING,
        ApprovalMode::FullAuto => BAD,
    };
    let sandbox = match policy.confinement() {
        Confinement::None => piece("no sandbox", WARNING),
        confinement => piece(if confinement.has_network() { "sandbox+net" } else { "sandbox" }, QUIET),
    };
    let name = model.split_once('/').map_or(&**model, |(_, id)| id);
    let level = if *reasoning == Reasoning::Default { String::new() } else { format!(" {reasoning}") };
    let context = match window.filter(|window| *window > 0) {
        Some(window) => {
            let style = if *tokens > full_at(window) / 10 * 9 { WARNING } else { QUIET };
            piece(format!("{}% context", tokens * 100 / window), style)
        }
        None => piece(format!("{}k context", tokens.div_ceil(1000)), QUIET),
    };
    let cost = match session.cost_usd + spent.cost_usd {
        0.0 if spent.has_unpriced => "price unknown".into(),
        cost => format!(
            "${cost:.*}{}",
            if cost > 0.0 && cost < 0.1 { 3 } else { 2 },
            if spent.has_unpriced { "+" } else { "" }
        ),
    };
    let cached = spent.cached_tokens.saturating_mul(100).checked_div(spent.prompt_tokens);
    let items = [
        piece(policy.mode.to_string(), mode_style),
        sandbox,
        piece(format!("{name}{level}"), QUIET),
        context,
        piece(cost, QUIET),
    ];
    let items = Vec::from_iter(
        first.into_iter().chain(items).chain(cached.map(|share| piece(format!("{share}% cached"), QUIET))),
    );
    let lay_out = |gap: &str, context: &str| {
        let mut rows = Vec::<Row>::new();
        for item in items.iter().map(|item| piece(item.content.replace(" context", context), item.style)) {
            match rows.last_mut().filter(|row| width_of(row) + cells(gap) + cells(&item.content) <= width) {
                Some(row) => row.extend([piece(gap, QUIET), item]),
                None => rows.push(vec![piece(MARGIN, PLAIN), item].into()),
            }
        }
        rows.truncate(2);
        rows
    };
    Some(lay_out(" · ", " context")).filter(|rows| rows.len() == 1).unwrap_or_else(|| lay_out("  ", " ctx"))
}

pub fn activity(what: &str, elapsed: Duration, hint: &str) -> Row {
    let sign = SPINNER[(elapsed.as_millis() / SPINNER_STEP.as_millis()) as usize % SPINNER.len()];
    vec![piece(format!("{sign} {what}"), ACCENT), piece(format!(" {} · {hint}", time(elapsed)), QUIET)].into()
}

pub fn time(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
    }
}
