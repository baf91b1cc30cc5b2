//! One line of Markdown: its marks for lists, quotes and headings, and its inline styles.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;

use super::look::{ACCENT, GOOD, PLAIN, QUIET, STRONG};
use super::text::{MARGIN, Piece, Row, UNWRAPPED, Wrap, cells, hanging, joined, piece};

pub const OPTIONS: Options = Options::ENABLE_STRIKETHROUGH.union(Options::ENABLE_TASKLISTS);
const RULE_CELLS: usize = 40;

/// Longer rows are hard to read, however wide the window is.
pub fn measure(width: usize) -> usize {
    if width < UNWRAPPED { width.min(120) } else { width }
}

#[derive(Clone, Default)]
pub struct Prose {
    pub lead: Vec<Piece>,
    pub hang: Vec<Piece>,
    pub body: Vec<Piece>,
    pub is_item: bool,
    /// It opens a block of code, in this language.
    pub fence: Option<String>,
}

/// Follows the styles that are open.
#[derive(Default)]
pub struct Inline {
    pub pieces: Vec<Piece>,
    styles: Vec<Style>,
    /// Each with the place of its first piece.
    links: Vec<(String, usize)>,
}

impl Inline {
    pub fn take(&mut self, event: Event<'_>) {
        let style = self.styles.last().copied().unwrap_or(PLAIN);
        match event {
            Event::InlineHtml(tag) if ["<br>", "<br/>", "<br />"].contains(&&*tag) => {
                self.pieces.push(piece(" ", style))
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.pieces.push(piece(&*text, style)),
            Event::Code(code) => self.pieces.push(piece(&*code, style.patch(ACCENT))),
            Event::Start(tag) => self.styles.push(match tag {
                Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. } => STRONG.blue(),
                Tag::Heading { .. } | Tag::Strong | Tag::TableHead => style.bold(),
                Tag::Emphasis => style.italic(),
                Tag::Strikethrough => style.crossed_out(),
                Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                    self.links.push((dest_url.to_string(), self.pieces.len()));
                    style.blue().underlined()
                }
                _ => style,
            }),
            Event::End(tag) => {
                self.styles.pop();
                // The address is always shown, so a link cannot pass for another.
                if let Some((address, first)) = self.links.pop_if(|_| matches!(tag, TagEnd::Link | TagEnd::Image))
                    && joined(&self.pieces[first..]) != address
                {
                    self.pieces.push(piece(format!(" ({address})"), QUIET));
                }
            }
            _ => {}
        }
    }
}

impl Prose {
    pub fn parse(line: &str) -> Self {
        let text = line.trim_start();
        let indent = vec![piece(format!("{MARGIN}{}", &line[..line.len() - text.len()]), PLAIN)];
        let (mut prose, mut inline) =
            (Self { lead: indent.clone(), hang: indent, ..Self::default() }, Inline::default());
        for event in Parser::new_ext(text, OPTIONS) {
            match &event {
                Event::Start(Tag::BlockQuote(_)) => {
                    [&mut prose.lead, &mut prose.hang].into_iter().for_each(|side| side.push(piece("│ ", QUIET)))
                }
                Event::Start(Tag::List(Some(number))) => prose.mark(format!("{number}. "), QUIET),
                Event::Start(Tag::List(None)) => prose.mark("• ".into(), QUIET),
                Event::TaskListMarker(is_done) => {
                    if prose.lead.pop_if(|mark| mark.content == "• ").is_some() {
                        prose.hang.pop();
                    }
                    if *is_done { prose.mark("✓ ".into(), GOOD) } else { prose.mark("○ ".into(), PLAIN) }
                }
                Event::Rule => inline.pieces.push(piece("─".repeat(RULE_CELLS), QUIET)),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    prose.fence = Some(info.split([' ', ',']).next().unwrap_or_default().into());
                }
                _ => {}
            }
            inline.take(event);
        }
        prose.body = inline.pieces;
        // A link's definition gives no events, and must not vanish.
        if prose.body.is_empty() && text.starts_with('[') {
            prose.body.push(piece(text, QUIET));
        }
        prose
    }

    /// The styles of text that continues a line.
    pub fn inline(text: &str) -> Vec<Piece> {
        let (mut inline, blanks) = (Inline::default(), &text[text.trim_end().len()..]);
        // After a word, nothing can be taken for the mark of a block.
        Parser::new_ext(&format!("x {text}"), OPTIONS).for_each(|event| inline.take(event));
        if let Some(first) = inline.pieces.first_mut() {
            first.content = first.content.get(2..).unwrap_or_default().to_owned().into();
        }
        inline.pieces.push(piece(blanks, PLAIN));
        inline.pieces
    }

    fn mark(&mut self, mark: String, style: Style) {
        self.is_item = true;
        self.hang.push(piece(" ".repeat(cells(&mark)), PLAIN));
        self.lead.push(piece(mark, style));
    }

    pub fn rows(&self, width: usize) -> Vec<Row> {
        hanging(&self.lead, &self.hang, &self.body, measure(width), Wrap::Words)
    }
}
