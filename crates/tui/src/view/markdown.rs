//! Markdown as it streams in. A row is finished as soon as no later text can change it, so the work for a reply
//! grows only with its length.
//!
//! It goes line by line, keeping the model's own line breaks and indents. Only a table waits for its end.

use super::highlight::Highlighter;
use super::look::{CODE, PLAIN};
use super::prose::{Prose, measure};
use super::table;
use super::text::{MARGIN, Row, Wrap, breaks, hanging, joined, piece, room_after, slices};

/// An open line of prose begins to be finished at this length, and at the second even inside a style.
const LONG_LINE_BYTES: [usize; 2] = [400, 2000];
const LIVE_TABLE_ROWS: usize = 10;

#[derive(Default)]
pub struct Markdown {
    /// The line that has not ended.
    open: String,
    /// The last row of what has been taken from that line already.
    carried: Option<Prose>,
    fence: Option<Fence>,
    table: Vec<String>,
    is_in_list: bool,
    /// The indent of a list whose items are all written `1.`, and how many it has had.
    ones: Option<(usize, usize)>,
    has_text: bool,
    /// A blank line has come, and is shown only if more follows.
    owes_blank: bool,
}

struct Fence {
    marks: String,
    highlighter: Highlighter,
}

impl Markdown {
    pub fn push(&mut self, text: &str, width: usize, out: &mut Vec<Row>) {
        for part in text.split_inclusive('\n') {
            self.open += part;
            if part.ends_with('\n') {
                let line = std::mem::take(&mut self.open);
                self.take_line(line.trim_end_matches(['\n', '\r']), width, out);
            }
        }
    }

    pub fn finish(mut self, width: usize, out: &mut Vec<Row>) {
        if !self.open.is_empty() || self.carried.is_some() {
            self.push("\n", width, out);
        }
        self.end_table(width, out);
    }

    fn take_line(&mut self, line: &str, width: usize, out: &mut Vec<Row>) {
        if let Some(mut prose) = self.carried.take() {
            prose.body.extend(Prose::inline(line));
            return self.add(prose.rows(width), out);
        }
        let text = line.trim();
        if let Some(Fence { marks, highlighter }) = &mut self.fence {
            let bare = text.trim_start_matches(['>', ' ']);
            if bare.starts_with(&**marks) && bare.trim_start_matches(&marks[..1]).is_empty() {
                (self.fence, self.owes_blank) = (None, true);
            } else {
                let row = code_row(highlighter, line);
                self.add(vec![row], out);
            }
            return;
        } else if text.starts_with('|') {
            return self.table.push(line.into());
        }
        self.end_table(width, out);
        if text.is_empty() {
            return self.owes_blank = true;
        }
        let mut prose = Prose::parse(&self.renumbered(line));
        let is_indented = line.starts_with("    ") || line.starts_with('\t');
        if let Some(language) = prose.fence.take() {
            let marks = text.trim_start_matches(|letter| letter != '`' && letter != '~');
            let marks = marks[..marks.len() - marks.trim_start_matches(&marks[..1]).len()].into();
            (self.fence, self.owes_blank) = (Some(Fence { marks, highlighter: Highlighter::new(&language) }), true);
        } else if is_indented && !self.is_in_list {
            self.add(vec![code_row(&mut Highlighter::new(""), line)], out);
        } else {
            self.is_in_list = prose.is_item || (self.is_in_list && line.starts_with([' ', '\t']));
            self.add(prose.rows(width), out);
        }
    }

    fn renumbered(&mut self, line: &str) -> String {
        let indent = line.len() - line.trim_start().len();
        let Some(item) = line[indent..].strip_prefix("1. ") else {
            self.ones = self.ones.filter(|(own, _)| indent > *own);
            return line.into();
        };
        match &mut self.ones {
            Some((own, _)) if indent > *own => line.into(),
            ones => {
                let (_, count) =
                    ones.insert((indent, ones.filter(|(own, _)| *own == indent).map_or(1, |(_, count)| count + 1)));
                format!("{}{count}. {item}", &line[..indent])
            }
        }
    }

    fn add(&mut self, rows: Vec<Row>, out: &mut Vec<Row>) {
        if !rows.is_empty() {
            out.extend((std::mem::take(&mut self.owes_blank) && self.has_text).then(Row::default));
            self.has_text = true;
            out.extend(rows);
        }
    }

    fn end_table(&mut self, width: usize, out: &mut Vec<Row>) {
        if !self.table.is_empty() {
            let lines = std::mem::take(&mut self.table);
            self.add(table::rows(&lines, width), out);
        }
    }

    /// Finishes all but the last row of a long open line.
    pub fn settle(&mut self, width: usize, out: &mut Vec<Row>) {
        let is_prose =
            self.carried.is_some() || (self.fence.is_none() && !self.open.trim_start().starts_with(['|', '`', '~']));
        let Some(cut) = (is_prose && self.open.len() > LONG_LINE_BYTES[0]).then(|| self.safe_cut()).flatten() else {
            return;
        };
        self.end_table(width, out);
        let head: String = self.open.drain(..cut).collect();
        let mut prose = match self.carried.take() {
            Some(carried) => Prose { body: [carried.body, Prose::inline(&head)].concat(), ..carried },
            None => {
                let mut prose = Prose::parse(&head);
                prose.body.push(piece(&head[head.trim_end().len()..], PLAIN));
                self.is_in_list = prose.is_item || (self.is_in_list && head.starts_with([' ', '\t']));
                prose
            }
        };
        let room = room_after(&prose.lead, measure(width)).unwrap_or(width);
        let last = breaks(&joined(&prose.body), room, Wrap::Words).pop().unwrap_or_default();
        if last.start > 0 {
            let mut halves = slices(&prose.body, [0..last.start, last]);
            self.add(Prose { body: halves.remove(0), ..prose.clone() }.rows(width), out);
            (prose.lead, prose.body) = (prose.hang.clone(), halves.remove(0));
        }
        self.carried = Some(prose);
    }

    /// After the last blank that stands in no style or link, as far as their marks tell.
    fn safe_cut(&self) -> Option<usize> {
        let (mut cut, mut is_code, mut stars, mut brackets) = (None, false, 0, 0_i32);
        let bytes = self.open.as_bytes();
        for (at, byte) in bytes.iter().enumerate() {
            match byte {
                b'`' => is_code = !is_code,
                _ if is_code => {}
                b'*' if bytes[..at].last() != Some(&b'*') => stars += 1,
                b'[' => brackets += 1,
                b']' => brackets -= 1,
                b' ' if stars % 2 == 0 && brackets <= 0 && bytes.get(at + 1).is_some_and(|next| *next != b' ') => {
                    cut = Some(at + 1)
                }
                _ => {}
            }
        }
        let is_overdue = self.open.len() - cut.unwrap_or(0) > LONG_LINE_BYTES[1];
        if is_overdue { self.open.char_indices().next_back().map(|(at, _)| at) } else { cut }
    }

    /// What is not finished, as it would look if the reply ended here.
    pub fn live(&self, width: usize) -> Vec<Row> {
        let (head, last) = self.table.split_at(self.table.len().min(2));
        let shown = [head, &last[last.len().saturating_sub(LIVE_TABLE_ROWS)..]].concat();
        let mut rows = if shown.is_empty() { Vec::new() } else { table::rows(&shown, width) };
        let open = &self.open[self.open.floor_char_boundary(self.open.len().saturating_sub(2 * LONG_LINE_BYTES[1]))..];
        match (&self.carried, &self.fence) {
            (Some(carried), _) => {
                rows =
                    Prose { body: [carried.body.clone(), Prose::inline(open)].concat(), ..carried.clone() }.rows(width);
            }
            // These may yet become a fence or a table's row.
            _ if open.trim_matches(['`', ' ']).is_empty()
                || (self.fence.is_none() && open.trim_start().starts_with('|')) => {}
            (_, Some(Fence { highlighter, .. })) => {
                rows = hanging(&[], &[], &code_row(&mut highlighter.clone(), open).spans, width, Wrap::Anywhere);
                rows.iter_mut().for_each(|row| row.style = PLAIN.bg(CODE));
            }
            _ => rows.extend(
                Some(Prose::parse(open))
                    .filter(|prose| prose.fence.is_none())
                    .iter()
                    .flat_map(|prose| prose.rows(width)),
            ),
        }
        if !rows.is_empty() && self.owes_blank && self.has_text {
            rows.insert(0, Row::default());
        }
        rows
    }
}

fn code_row(highlighter: &mut Highlighter, line: &str) -> Row {
    Row::from_iter([piece(MARGIN, PLAIN)].into_iter().chain(highlighter.line(line))).style(PLAIN.bg(CODE))
}

pub fn rows(text: &str, width: usize) -> Vec<Row> {
    let (mut markdown, mut rows) = (Markdown::default(), Vec::new());
    markdown.push(text, width, &mut rows);
    markdown.finish(width, &mut rows);
    rows
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn shown(rows: &[Row]) -> String {
        Vec::from_iter(rows.iter().map(|row| joined(&row.spans).trim_end().to_owned())).join("\n")
    }

    fn streamed(text: &str, letters: usize, width: usize) -> Vec<Row> {
        let (mut markdown, mut rows) = (Markdown::default(), Vec::new());
        for delta in Vec::from_iter(text.chars()).chunks(letters) {
            markdown.push(&String::from_iter(delta), width, &mut rows);
            markdown.settle(width, &mut rows);
            markdown.live(width);
        }
        markdown.finish(width, &mut rows);
        rows
    }

    #[test]
    fn nothing_that_the_model_wrote_is_hidden() {
        let text = "# Title\r\n\r\n\r\n- a <T> b\n  3. [text](http://x)\n\n[1]: http://y\n\n    __raw__\n| a |\n|---|\n| 1 | 2 |\n\
            ````md\n```\n**kept**\n````\nend";
        let expected = "  Title\n\n  • a <T> b\n    3. text (http://x)\n\n  [1]: http://y\n\n      __raw__\n  | a |\n  |---|\n  \
            | 1 | 2 |\n\n  ```\n  **kept**\n\n  end";
        assert_eq!(shown(&rows(text, 80)), expected);
    }

    #[test]
    fn lists_are_numbered_and_ticked() {
        let text = "1. a\n   1. b\n\n1. c\ntext\n1. d\n2. e\n- [x] f<br>g";
        assert_eq!(shown(&rows(text, 80)), "  1. a\n     1. b\n\n  2. c\n  text\n  1. d\n  2. e\n  ✓ f g");
    }

    #[test]
    fn a_table_wraps_its_cells_and_then_gives_up_its_columns() {
        let text = "| name | size |\n|---|--:|\n| one two three four | 1 |";
        assert_eq!(
            shown(&rows(text, 20)),
            "  name        │ size\n  ────────────┼─────\n  one two     │    1\n  three four  │"
        );
        assert_eq!(shown(&rows(text, 14)), "  name: one\n    two three\n    four\n  size: 1");
    }

    #[test]
    fn a_long_paragraph_streams_to_the_rows_that_it_has_whole() {
        let text = format!("- {}", "some **bold words** and `a b` - 1. [a link](http://x) ".repeat(60));
        for letters in [1, 7, 500] {
            assert_eq!(shown(&streamed(&text, letters, 50)), shown(&rows(&text, 50)));
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_mix_of_marks_loses_a_word(
            text in r"(word|日|\n|\n|\n|\| |---|```\n|\*|`|> |- |# |  |\[|\t){0,60}", letters in 1..9usize, width in 1..40usize,
        ) {
            let shown = shown(&streamed(&text, letters, width));
            prop_assert!(shown.matches('w').count() >= text.matches('w').count() || text.contains("```") , "{shown}");
        }
    }
}
