//! Showing a part of a stored text, and the way back to the rest.

const SCHEME: &str = "record:";
/// A longer line counts as several, so that any part of any text can be asked for by line.
const LINE_BYTES: usize = 200;
const MARKER_BYTES: usize = 100;

/// What `read_file` takes to show a record of the session's journal.
pub fn record_path(number: u64) -> String {
    format!("{SCHEME}{number}")
}

pub fn record_number(path: &str) -> Option<u64> {
    path.trim().strip_prefix(SCHEME)?.parse().ok()
}

/// Joined, they are the text.
pub fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').flat_map(|mut line| {
        std::iter::from_fn(move || {
            let piece;
            (piece, line) = line.split_at(line.floor_char_boundary(LINE_BYTES));
            Some(piece).filter(|piece| !piece.is_empty())
        })
    })
}

/// The start and the end of the text of record `number`, in at most `longest` bytes. `None` if all of it fits.
pub fn clip(text: &str, longest: usize, number: u64) -> Option<String> {
    let room = longest.saturating_sub(MARKER_BYTES);
    (text.len() > longest).then_some(())?;
    let (mut head_end, mut head_lines, mut tail_start, mut end) = (0, 0, text.len(), 0);
    for piece in pieces(text) {
        if text.len() - end <= room - head_end {
            tail_start = end;
            break;
        }
        end += piece.len();
        if end <= room / 3 * 2 {
            (head_end, head_lines) = (end, head_lines + 1);
        }
    }
    let (head, tail) = (text[..head_end].trim_end_matches('\n'), &text[tail_start..]);
    let (path, offset) = (record_path(number), head_lines + 1);
    Some(format!("{head}\n[… Left out here. To see it: read_file {path}, offset {offset} …]\n{tail}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clip_fits_keeps_both_ends_and_names_the_line_where_the_rest_begins() {
        let lines: String = (1..=500).map(|number| format!("line {number} é\n")).collect();
        for text in [lines, "日本".repeat(2000)] {
            for longest in [600, 1000, 4000] {
                let clipped = clip(&text, longest, 7).unwrap();
                let (head, rest) = clipped.split_once("\n[… ").unwrap();
                let (offset, tail) = rest.split_once("record:7, offset ").unwrap().1.split_once(" …]\n").unwrap();
                let skipped: String = pieces(&text).take(offset.parse::<usize>().unwrap() - 1).collect();
                assert!(clipped.len() <= longest && !tail.is_empty() && text.ends_with(tail));
                assert_eq!(head, skipped.trim_end());
            }
            assert_eq!(clip(&text, text.len(), 7), None);
        }
    }
}
