//! Carrying the file's indentation over to new lines, where the model's copy was indented differently.

use bstr::ByteSlice;

const USUAL_TAB_WIDTH: usize = 4;

pub fn indent_of(line: &[u8]) -> &[u8] {
    &line[..line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()]
}

#[derive(Default)]
pub struct Reindent<'a> {
    /// The model's indentation and the file's, for each depth that the match has.
    known: Vec<(&'a [u8], &'a [u8])>,
}

impl<'a> Reindent<'a> {
    /// From pairs of the model's line and the file's. `None` if lines that the model has at one depth are not at one
    /// depth in the file: it has misread the structure, and in Python that is the meaning.
    pub fn learn(pairs: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Option<Self> {
        let mut known: Vec<(&[u8], &[u8])> = Vec::new();
        for (written, actual) in pairs.filter(|(written, _)| !written.trim().is_empty()) {
            let (written, actual) = (indent_of(written), indent_of(actual));
            match known.iter().find(|(earlier, _)| *earlier == written) {
                Some((_, earlier)) if *earlier != actual => return None,
                Some(_) => {}
                None => known.push((written, actual)),
            }
        }
        known.sort_by_key(|(written, _)| written.len());
        Some(Self { known })
    }

    pub fn apply(&self, line: &[u8]) -> Vec<u8> {
        let indent = indent_of(line);
        let unchanged = self.known.iter().all(|(written, actual)| written == actual);
        if unchanged || line.is_empty() {
            return line.to_vec();
        }
        let known = self.known.iter().find(|(written, _)| *written == indent).map(|(_, actual)| actual.to_vec());
        [&known.unwrap_or_else(|| self.derive(indent)), &line[indent.len()..]].concat()
    }

    /// A depth that the match does not have lies as far from the nearest one that it has as the model put it.
    fn derive(&self, indent: &[u8]) -> Vec<u8> {
        let tab = self.tab_width();
        let width = |indent: &[u8]| indent.iter().map(|byte| if *byte == b'\t' { tab } else { 1 }).sum::<usize>();
        let nearest = self.known.iter().min_by_key(|(written, _)| width(written).abs_diff(width(indent)));
        let Some((written, actual)) = nearest else { return indent.to_vec() };
        let wanted = (width(actual) + width(indent)).saturating_sub(width(written));
        let tabs = if self.known.iter().any(|(_, actual)| actual.contains(&b'\t')) { wanted / tab } else { 0 };
        [b"\t".repeat(tabs), b" ".repeat(wanted - tabs * tab)].concat()
    }

    /// How many spaces on one side stand for a tab on the other.
    fn tab_width(&self) -> usize {
        let count = |(written, actual): &(&[u8], &[u8]), blank: u8| {
            written.iter().chain(*actual).filter(|b| **b == blank).count()
        };
        let ratio = |deep, shallow| {
            let more = |blank| count(deep, blank).checked_sub(count(shallow, blank));
            more(b' ')?.checked_div(more(b'\t')?).filter(|width| (2..=8).contains(width))
        };
        let margin = (&b""[..], &b""[..]);
        let between = |deep| ratio(deep, self.known.first()?).or_else(|| ratio(deep, &margin));
        self.known.last().and_then(between).unwrap_or(USUAL_TAB_WIDTH)
    }
}
