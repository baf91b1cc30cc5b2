//! A Markdown table, fitted to the window.

use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};

use super::look::{PLAIN, QUIET};
use super::prose::{Inline, OPTIONS, Prose};
use super::text::{MARGIN, Piece, Row, Wrap, cells, hanging, joined, piece, wrapped};

const NARROWEST_COLUMN: usize = 8;

type Cell = Vec<Piece>;

/// Lines that are no table are shown as they are.
pub fn rows(lines: &[String], width: usize) -> Vec<Row> {
    let Some((alignments, table)) = parse(lines) else {
        return lines.iter().flat_map(|line| Prose::parse(line).rows(width)).collect();
    };
    let widest = |column: usize| table.iter().map(|row| cells(&joined(&row[column]))).max().unwrap_or(0).max(1);
    let natural = Vec::from_iter((0..alignments.len()).map(widest));
    let room = width.saturating_sub(MARGIN.len() + 3 * (natural.len() - 1));
    let fits = |most: &usize| natural.iter().map(|own| own.min(most)).sum::<usize>() <= room;
    let longest = natural.iter().copied().max().unwrap_or(0).min(room);
    let Some(most) = (NARROWEST_COLUMN.min(longest).max(1)..=longest).rev().find(fits) else {
        return as_records(&table, width);
    };
    let widths = Vec::from_iter(natural.iter().map(|own| *own.min(&most)));
    let rule = Vec::from_iter(widths.iter().map(|width| "─".repeat(*width))).join("─┼─");
    let mut rows = Vec::new();
    for (nth, row) in table.iter().enumerate() {
        if nth == 1 || (nth > 1 && widths != natural) {
            rows.push(Row::from(piece(format!("{MARGIN}{rule}"), QUIET)));
        }
        let columns = Vec::from_iter(row.iter().zip(&widths).map(|(cell, width)| wrapped(cell, *width, Wrap::Words)));
        for line in 0..columns.iter().map(Vec::len).max().unwrap_or(0) {
            let mut pieces = Vec::new();
            for (at, column) in columns.iter().enumerate() {
                let content = column.get(line).cloned().unwrap_or_default();
                let spare = widths[at].saturating_sub(cells(&joined(&content)));
                let before = match alignments[at] {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                pieces.extend([piece(if at == 0 { MARGIN } else { " │ " }, QUIET), piece(" ".repeat(before), PLAIN)]);
                pieces.extend(content);
                pieces.extend((at + 1 < columns.len()).then(|| piece(" ".repeat(spare - before), PLAIN)));
            }
            rows.push(pieces.into());
        }
    }
    rows
}

fn parse(lines: &[String]) -> Option<(Vec<Alignment>, Vec<Vec<Cell>>)> {
    // The parser would drop the cells beyond the header's.
    let bars = |line: &String| line.trim().trim_end_matches('|').replace("\\|", "").matches('|').count();
    lines.iter().all(|line| bars(line) <= bars(&lines[0])).then_some(())?;
    let source = Vec::from_iter(lines.iter().map(|line| line.trim())).join("\n");
    let mut events = Parser::new_ext(&source, OPTIONS | Options::ENABLE_TABLES);
    let Event::Start(Tag::Table(alignments)) = events.next()? else { return None };
    let (mut table, mut inline) = (Vec::<Vec<Cell>>::new(), Inline::default());
    for event in events {
        match event {
            Event::Start(Tag::TableHead | Tag::TableRow) => table.push(Vec::new()),
            Event::Start(Tag::Paragraph) => return None,
            Event::End(TagEnd::TableCell) => table.last_mut()?.push(std::mem::take(&mut inline.pieces)),
            _ => {}
        }
        inline.take(event);
    }
    table.iter().all(|row| row.len() == alignments.len()).then_some((alignments, table))
}

/// For a window that is too narrow: each cell on a row of its own, after its heading.
fn as_records(table: &[Vec<Cell>], width: usize) -> Vec<Row> {
    let (lead, hang) = ([piece(MARGIN, PLAIN)], [piece(MARGIN.repeat(2), PLAIN)]);
    let mut rows = Vec::new();
    for row in table.iter().skip(usize::from(table.len() > 1)) {
        rows.extend((!rows.is_empty()).then(Row::default));
        for (heading, cell) in table[0].iter().zip(row) {
            let body = [&heading[..], &[piece(": ", QUIET)], cell].concat();
            rows.extend(hanging(&lead, &hang, &body, width.saturating_sub(2).max(1), Wrap::Words));
        }
    }
    rows
}
