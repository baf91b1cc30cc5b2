//! The first sentence of a comment.

const LONGEST: usize = 200;
const OPENERS: &[&str] = &["///", "//!", "//", "/**", "/*!", "/*", "*/", "*", "# ", "#\t"];
const NOT_A_PURPOSE: &[&str] = &[
    "copyright",
    "spdx-",
    "license",
    "all rights reserved",
    "frozen_string_literal",
    "-*-",
    "go:build",
    "+build",
    "eslint",
    "@ts-",
    "type: ignore",
    "noqa",
    "permission is hereby",
    "warranty",
    "(c)",
];

fn inner(line: &str) -> Option<&str> {
    let line = line.trim();
    let rest = OPENERS.iter().find_map(|opener| line.strip_prefix(opener)).or((line == "#").then_some(""))?;
    Some(rest.trim_end_matches("*/").trim().trim_start_matches("<summary>").trim_end_matches("</summary>"))
}

pub fn first_sentence<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let mut text = String::new();
    let lines = Vec::from_iter(lines.map(str::trim).skip_while(|line| !line.contains(char::is_alphabetic)).take(12));
    let is_underlined =
        lines.get(1).is_some_and(|rule| ["~~~", "===", "---"].iter().any(|start| rule.starts_with(start)));
    let paragraph = lines.into_iter().skip(if is_underlined { 2 } else { 0 }).skip_while(|line| line.is_empty());
    for line in paragraph.take_while(|line| !line.is_empty() && !line.starts_with(['@', '<'])) {
        text.extend([line, " "]);
        if text.len() > LONGEST || line.ends_with('.') || line.contains(". ") {
            break;
        }
    }
    let end = text.find(". ").map_or(text.len(), |stop| stop + 1);
    crate::shortened(&text[..end], LONGEST).trim_end().into()
}

/// Of the comment that ends where `before` does, but for attributes between them.
pub fn above(before: &str) -> String {
    let lines = before
        .rsplit('\n')
        .skip(1)
        .take(100)
        .skip_while(|line| line.trim_start().starts_with(['@', '[']) || line.trim_start().starts_with("#["));
    first_sentence(Vec::from_iter(lines.map_while(inner)).into_iter().rev())
}

/// Of the first comment at the top that is no licence or pragma.
pub fn at_top(text: &str) -> String {
    let is_preamble = |line: &&str| line.starts_with("#!") || line.starts_with("<?php");
    let lines = text.lines().take(200).filter(|line| !is_preamble(line));
    let mut is_in_block = false;
    // `None` is the end of a comment.
    let head = Vec::from_iter(lines.map_while(|line| {
        let is_inside = is_in_block;
        is_in_block = (is_inside || line.trim_start().starts_with("/*")) && !line.contains("*/");
        let text = inner(line).or(is_inside.then(|| line.trim_end_matches("*/")));
        (text.is_some() || line.trim().is_empty()).then_some(text)
    }));
    let is_purpose = |block: &&[Option<&str>]| {
        !block
            .iter()
            .flatten()
            .map(|line| line.to_lowercase())
            .any(|line| NOT_A_PURPOSE.iter().any(|mark| line.contains(mark)))
    };
    let mut sentences =
        head.split(Option::is_none).filter(is_purpose).map(|block| first_sentence(block.iter().flatten().copied()));
    sentences.find(|sentence| !sentence.is_empty()).unwrap_or_default()
}
