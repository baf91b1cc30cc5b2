//! What a search answers: a list, or a pack for a model.

use std::fmt::Write;

use lathe_index::{Hit, IndexError, Knowledge};
use lathe_protocol::{BYTES_PER_TOKEN, estimate_tokens};
use serde_json::{Value, json};

use crate::Report;

const NOTHING: &str = "Nothing was found.\n";
const SNIPPET_LINES: u32 = 6;
const PACKED_SYMBOLS: usize = 15;
/// Of a file's code in a pack: as many as still fit.
const PACKED_LINES: [u32; 4] = [60, 25, 8, 0];

fn rounded(number: f32) -> f64 {
    (f64::from(number) * 1e4).round() / 1e4
}

fn fields(hit: &Hit, lines: u32) -> Value {
    let span = hit.span(lines.max(1));
    let snippet = Vec::from_iter(hit.lines(span.clone()).take(lines as usize).map(|(_, line)| line)).join("\n");
    json!({
        "path": hit.entry.path, "score": rounded(hit.score), "line": hit.passage.line, "snippet": snippet, "snippetLine": span.start(),
        "symbol": hit.passage.symbol.as_ref().map(|symbol| &symbol.name), "purpose": hit.entry.purpose(),
        "summary": hit.entry.summary.as_ref().map(|summary| json!({"text": summary.text, "stale": summary.is_stale})), "role": hit.entry.role,
        "signals": Value::from_iter(hit.signals().map(|(name, signal)| (name, rounded(signal)))),
    })
}

pub fn found(hits: &[Hit]) -> Report {
    let text = Vec::from_iter(hits.iter().map(|hit| hit.brief(SNIPPET_LINES / 2))).join("\n");
    let results = Value::from_iter(hits.iter().map(|hit| fields(hit, SNIPPET_LINES)));
    Report::new(if hits.is_empty() { NOTHING.into() } else { text }, json!({"results": results}))
}

pub fn pack(knowledge: &Knowledge, hits: Vec<Hit>, query: &str, budget: u64) -> Result<Report, IndexError> {
    let (mut text, mut entries, room) = (String::new(), Vec::new(), (budget * BYTES_PER_TOKEN) as usize);
    for hit in hits {
        let (outline, tests) = (&hit.entry.outline, knowledge.tests_of(&hit.entry, 3)?);
        let mut near = Vec::from_iter(&outline.symbols);
        near.sort_by_key(|symbol| symbol.line.abs_diff(hit.passage.line));
        near.truncate(PACKED_SYMBOLS);
        near.sort_by_key(|symbol| symbol.line);
        let mut facts = String::new();
        for (label, list) in
            [("imports", &outline.imports[..outline.imports.len().min(PACKED_SYMBOLS)]), ("tests", &tests)]
        {
            facts.extend((!list.is_empty()).then(|| format!("  {label}: {}\n", list.join(", "))));
        }
        near.iter()
            .for_each(|symbol| _ = writeln!(facts, "  {}-{}: {}", symbol.line, symbol.end_line, symbol.signature));
        // No file takes more than half of what is left, so that a wrong first guess does not fill the pack.
        let forms = PACKED_LINES
            .into_iter()
            .map(|lines| (lines, format!("{}{}\n", hit.brief(lines), if lines > 8 { &facts } else { "" })));
        let Some((lines, form)) =
            forms.into_iter().find(|(lines, form)| form.len() <= (room - text.len()) / if *lines > 0 { 2 } else { 1 })
        else {
            break;
        };
        text += &form;
        let symbol = |symbol: &&lathe_index::Symbol| json!({"name": symbol.name, "kind": symbol.kind, "signature": symbol.signature, "line": symbol.line, "endLine": symbol.end_line, "calls": symbol.calls});
        let mut entry = fields(&hit, lines);
        if lines > 8 {
            (entry["imports"], entry["tests"], entry["symbols"]) =
                (json!(outline.imports), json!(tests), near.iter().map(symbol).collect());
        }
        entries.push(entry);
    }
    let json = json!({"query": query, "budget": budget, "tokens": estimate_tokens(text.len()), "entries": entries, "text": text});
    Ok(Report::new(if entries.is_empty() { NOTHING.into() } else { text }, json))
}
