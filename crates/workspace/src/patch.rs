//! The patch format that OpenAI's models are trained on.

use crate::edit::Hunk;

#[derive(Debug, PartialEq)]
pub enum FilePatch {
    Add { path: String, content: String },
    Delete { path: String },
    Update { path: String, move_to: Option<String>, hunks: Vec<Hunk> },
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line} of the patch: {problem}. Nothing was changed.")]
pub struct PatchError {
    line: usize,
    problem: &'static str,
}

pub fn parse_patch(text: &str) -> Result<Vec<FilePatch>, PatchError> {
    let fail = |line, problem| Err(PatchError { line, problem });
    // Models also wrap a patch in a heredoc or a code fence.
    let mut lines = text.lines().zip(1..).skip_while(|(line, _)| line.trim() != "*** Begin Patch");
    if lines.next().is_none() {
        return fail(1, "a patch starts with `*** Begin Patch`");
    }
    let mut files = Vec::new();
    for (line, number) in lines {
        let header = |name: &str| line.strip_prefix("*** ")?.strip_prefix(name).map(|path| path.trim().to_owned());
        if line.trim_end() == "*** End Patch" {
            let is_idle = |file: &FilePatch| matches!(file, FilePatch::Update { move_to: None, hunks, .. } if hunks.iter().all(|hunk| hunk.old == hunk.new));
            return if files.is_empty() || files.iter().any(is_idle) {
                fail(number, "each file needs a line that starts with + or -")
            } else {
                Ok(files)
            };
        } else if let Some(path) = header("Add File:") {
            files.push(FilePatch::Add { path, content: String::new() });
        } else if let Some(path) = header("Delete File:") {
            files.push(FilePatch::Delete { path });
        } else if let Some(path) = header("Update File:") {
            files.push(FilePatch::Update { path, move_to: None, hunks: Vec::new() });
        } else {
            match (files.last_mut(), header("Move to:")) {
                (Some(FilePatch::Update { move_to, .. }), Some(path)) => *move_to = Some(path),
                (Some(FilePatch::Update { hunks, .. }), None) => {
                    if !extend_hunks(hunks, line) {
                        return fail(number, "a line of an update starts with a space, +, - or @@");
                    }
                }
                (Some(FilePatch::Add { content, .. }), _) if line.is_empty() || line.starts_with('+') => {
                    content.extend([line.get(1..).unwrap_or_default(), "\n"]);
                }
                (Some(FilePatch::Add { .. }), _) => return fail(number, "each line of a new file starts with +"),
                _ if line.trim().is_empty() => {}
                _ => return fail(number, "expected `*** Add File:`, `*** Update File:` or `*** Delete File:`"),
            }
        }
    }
    fail(text.lines().count(), "the patch must end with `*** End Patch`")
}

/// False if the line is no part of a hunk.
fn extend_hunks(hunks: &mut Vec<Hunk>, line: &str) -> bool {
    let has_lines = |hunk: &Hunk| !hunk.old.is_empty() || !hunk.new.is_empty();
    if hunks.last().is_none_or(|hunk| line.starts_with("@@") && has_lines(hunk)) {
        hunks.push(Hunk::default());
    }
    let Some(hunk) = hunks.last_mut() else { return false };
    if let Some(header) = line.strip_prefix("@@") {
        // Of a unified diff's `@@ -1,2 +1,3 @@ name`, only the name is of use.
        let anchor =
            if header.starts_with(" -") { header.split_once("@@").map_or(header, |(_, name)| name) } else { header };
        hunk.anchors.extend(Some(anchor.trim().to_owned()).filter(|anchor| !anchor.is_empty()));
        return true;
    }
    let (mark, text) = line.split_at_checked(1).unwrap_or((if line.is_empty() { " " } else { "?" }, ""));
    match mark {
        " " => [&mut hunk.old, &mut hunk.new].into_iter().for_each(|side| side.extend([text, "\n"])),
        "-" => hunk.old.extend([text, "\n"]),
        "+" => hunk.new.extend([text, "\n"]),
        _ if line.trim_end() == "*** End of File" => hunk.at_end = true,
        _ => return line.starts_with("\\ No newline"),
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_is_read_with_all_its_kinds_of_change() {
        let patch = "```\n*** Begin Patch\n*** Add File: a\n+one\n*** Delete File: b\n*** Update File: c\n\
                     *** Move to: d\n@@ class A\n@@ -1,2 +1,2 @@ def f\n x\n\n-y\n+z\n@@\n+end\n*** End of File\n*** End Patch\n```";
        let first = Hunk {
            anchors: vec!["class A".into(), "def f".into()],
            old: "x\n\ny\n".into(),
            new: "x\n\nz\n".into(),
            at_end: false,
        };
        let second = Hunk { new: "end\n".into(), at_end: true, ..Hunk::default() };
        let expected = [
            FilePatch::Add { path: "a".into(), content: "one\n".into() },
            FilePatch::Delete { path: "b".into() },
            FilePatch::Update { path: "c".into(), move_to: Some("d".into()), hunks: vec![first, second] },
        ];
        assert_eq!(parse_patch(patch).unwrap(), expected);
        assert_eq!(parse_patch(&patch.replace('\n', "\r\n")).unwrap(), expected);
    }

    #[test]
    fn a_broken_patch_is_refused_with_its_line() {
        assert_eq!(parse_patch("*** Begin Patch\n*** Update File: a\n-x\né\n*** End Patch").unwrap_err().line, 4);
        assert!(parse_patch("*** Begin Patch\n*** Add File: a\n+cut of").unwrap_err().problem.contains("End Patch"));
    }
}
