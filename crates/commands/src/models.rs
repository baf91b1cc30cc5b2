//! `models`: the catalogue.

use std::fmt::Write;

use lathe_protocol::Failure;
use lathe_providers::{Model, Price};
use serde_json::json;

use crate::Report;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Only models whose name has all of these words
    filter: Vec<String>,
    /// Print one name a line, and nothing else
    #[arg(long)]
    ids_only: bool,
}

pub fn run(arguments: &Arguments) -> Result<Report, Failure> {
    let filter = arguments.filter.join(" ").to_lowercase();
    let fits = |model: &Model| filter.split_whitespace().all(|word| model.to_string().to_lowercase().contains(word));
    let models: Vec<_> = Model::all().filter(fits).collect();
    let width = models.iter().map(|model| model.to_string().len()).max();
    let width = width.ok_or_else(|| {
        Failure::error(format!("no model in the catalogue matches `{filter}`; others run too, as provider/id"))
    })?;
    let (mut text, mut rows) = (String::new(), Vec::new());
    if !arguments.ids_only {
        let _ = writeln!(
            text,
            "  {:width$}  {:>9}  {:>8} {:>8} {:>8}  reasoning",
            "model", "context", "input", "cached", "output"
        );
    }
    for (model, facts) in models.iter().filter_map(|model| Some((model, model.facts()?))) {
        let Price { input, output, cache_read, cache_write } = facts.price.as_charged();
        let levels: Vec<_> = facts.levels.iter().map(ToString::to_string).collect();
        let (name, mark, context) = (&facts.id, if model.is_set_up() { '*' } else { ' ' }, facts.context);
        let line =
            format!("{mark} {name:width$}  {context:>9}  {input:>8} {cache_read:>8} {output:>8}  {}", levels.join(" "));
        let _ = writeln!(text, "{}", if arguments.ids_only { name } else { line.trim_end() });
        rows.push(json!({
            "id": name, "hasKey": model.is_set_up(), "context": context, "maxOutput": facts.max_output,
            "images": facts.images, "reasoning": levels,
            "usdPerMillion": {"input": input, "output": output, "cacheRead": cache_read, "cacheWrite": cache_write},
        }));
    }
    if !arguments.ids_only {
        text += "\nPrices are US dollars for a million tokens; some rise for long requests. * Its key is set.\n";
    }
    Ok(Report { text, json: json!({"models": rows}) })
}
