use bstr::BString;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn try_edit(content: impl AsRef<[u8]>, old: &str, new: &str) -> Result<(BString, Applied), EditError> {
    let mut content = content.as_ref().to_vec();
    let applied = apply_edit(&mut content, &Edit { old: old.into(), new: new.into(), all: false })?;
    Ok((content.into(), applied))
}

fn edited(content: impl AsRef<[u8]>, old: &str, new: &str) -> BString {
    try_edit(content, old, new).unwrap().0
}

#[test]
fn each_line_keeps_its_own_ending() {
    assert_eq!(edited("a\r\nb\r\nc\n", "a\nb", "x\ny"), "x\r\ny\r\nc\n");
    assert_eq!(edited("a\r\nb\nc\r\n", "a\nb\nc\n", "a\nb\nnew\nc\n"), "a\r\nb\nnew\r\nc\r\n");
    assert_eq!(edited("a\r\nb", "b", "b\nc"), "a\r\nb\r\nc");
    assert_eq!(edited("a\r\nb\r\n", "\nb", ""), "a\r\n");
    assert_eq!(edited("a\r\nb\r\n", "a\r\n", "a\n"), "a\nb\r\n");
}

#[test]
fn a_byte_order_mark_stays_single() {
    assert_eq!(edited("\u{feff}first\n", "first", "1st"), "\u{feff}1st\n");
    assert_eq!(edited("\u{feff}first\n", "\u{feff}first", "\u{feff}1st"), "\u{feff}1st\n");
    assert_eq!(edited("\u{feff}\tfirst\n", "  first", "  1st"), "\u{feff}\t1st\n");
}

#[test]
fn bytes_that_are_not_utf8_survive_also_inside_the_match() {
    assert_eq!(edited(b"caf\xE9\nx=1\n", "x=1", "x=2"), &b"caf\xE9\nx=2\n"[..]);
    assert_eq!(edited(b"caf\xE9 = 1\n", "caf\u{fffd} = 1", "caf\u{fffd} = 2"), &b"caf\xE9 = 2\n"[..]);
    assert_eq!(try_edit(b"caf\xE9\n", "caf\u{fffd}", "\u{fffd}\u{fffd}"), Err(EditError::Undecodable));
}

#[test]
fn a_near_match_takes_the_files_indentation() {
    let (text, applied) = try_edit(
        "fn f() {\n\tif a {\n\t\tb();\n\t}\n}\n",
        "  if a {\n    b();",
        "  if a {\n    if c {\n      d();\n    }",
    )
    .unwrap();
    assert_eq!(text, "fn f() {\n\tif a {\n\t\tif c {\n\t\t\td();\n\t\t}\n\t}\n}\n");
    assert!(applied.near.unwrap().starts_with("2\t\tif a {\n3\t\t\tif c {"));
    assert_eq!(
        edited("class A:\n    def f():\n        a\n", "def f():\n    a", "def f():\n    a\n\ndef g():\n    b"),
        "class A:\n    def f():\n        a\n\n    def g():\n        b\n"
    );
    assert_eq!(edited("    a\n", "\ta", "\tif x:\n\t\ta"), "    if x:\n        a\n");
    assert!(matches!(try_edit("if a:\n    b\nc\n", "    b\n    c", "    b\n    d"), Err(EditError::Indentation(_))));
    assert!(matches!(try_edit("max = 1\n", "  x = 1", "  x = 2"), Err(EditError::Missing(_))));
}

#[test]
fn an_exact_match_wins_and_a_near_one_changes_only_its_changed_lines() {
    assert_eq!(edited("s=\"a\"\ns=“a”\n", "s=\"a\"", "s=\"b\""), "s=\"b\"\ns=“a”\n");
    let file = "t=‘x’  \nu=“a”  \nv=1\nw=“z”\t\n";
    assert_eq!(edited(file, "u=\"a\"\nv=1", "u=\"a\"\nv=2"), "t=‘x’  \nu=“a”  \nv=2\nw=“z”\t\n");
}

#[test]
fn several_matches_are_refused_unless_all_are_meant() {
    assert_eq!(try_edit("a\nb\na\n", "a", "c"), Err(EditError::Ambiguous { count: 2, lines: "1, 3".into() }));
    assert!(matches!(try_edit("aaa", "aa", "b"), Err(EditError::Ambiguous { .. })));
    assert!(matches!(try_edit("a\r\nb\r\na\nb\n", "a\nb", "c"), Err(EditError::Ambiguous { .. })));
    let mut content = b"aaaaa".to_vec();
    let applied = apply_edit(&mut content, &Edit { old: "aa".into(), new: "b".into(), all: true }).unwrap();
    assert_eq!((&content[..], applied.count), (&b"bba"[..], 2));
}

#[test]
fn a_miss_shows_the_closest_lines() {
    let file = "use a;\n\nfn total(items: &[Item]) -> u32 {\n    items.len()\n}\n";
    let error = try_edit(file, "fn total(item: &[Item]) -> u64 {\n    items.len()", "x").unwrap_err().to_string();
    assert!(error.ends_with("are:\n3\tfn total(items: &[Item]) -> u32 {\n4\t    items.len()"), "{error}");
    assert!(try_edit("", "anything", "x").unwrap_err().to_string().contains("Nothing like it"));
}

#[test]
fn hunks_match_whole_lines_in_order_and_keep_a_missing_last_newline() {
    let patched = |content: &str, hunks: &[(&[&str], &str, &str)]| {
        let (mut content, mut cursor) = (content.as_bytes().to_vec(), 0);
        for (anchors, old, new) in hunks {
            let anchors = anchors.iter().map(|anchor| anchor.to_string()).collect();
            apply_hunk(
                &mut content,
                &Hunk { anchors, old: old.to_string(), new: new.to_string(), at_end: false },
                &mut cursor,
            )?;
        }
        Ok::<_, EditError>(String::from_utf8(content).unwrap())
    };
    assert_eq!(patched("max\r\nx", &[(&[], "x\n", "y\nz\n")]).unwrap(), "max\r\ny\r\nz");
    assert_eq!(patched("f\nx\ng\nx\n", &[(&["g"], "x\n", "y\n")]).unwrap(), "f\nx\ng\ny\n");
    assert_eq!(patched("x\na\nx\n", &[(&[], "a\n", "b\n"), (&[], "x\n", "")]).unwrap(), "x\nb\n");
    assert_eq!(patched("a\nb\n", &[(&["a"], "", "in\n"), (&[], "", "end\n")]).unwrap(), "a\nin\nb\nend\n");
    assert!(matches!(patched("x\nx\n", &[(&[], "x\n", "y\n")]), Err(EditError::Ambiguous { .. })));
}

/// Lines of any bytes but `#` and line ends, each with either ending.
fn any_lines() -> impl Strategy<Value = Vec<u8>> {
    let byte = any::<u8>().prop_filter("", |byte| !b"#\r\n".contains(byte));
    let line = (prop::collection::vec(byte, 0..12), prop::sample::select(vec!["\n", "\r\n", " \t\n"]));
    prop::collection::vec(line, 0..6)
        .prop_map(|lines| lines.into_iter().flat_map(|(bytes, end)| [bytes, end.into()].concat()).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// The model copies three lines as it saw them, perhaps carelessly, and changes the middle one.
    #[test]
    fn an_edit_changes_only_the_bytes_it_names(
        (before, after) in (any_lines(), any_lines()),
        has_bom in any::<bool>(),
        ends in prop::array::uniform3(prop::sample::select(vec!["\n", "\r\n"])),
        context in prop::sample::select(vec![&b"# plain"[..], b"# caf\xE9", "# “quoted”".as_bytes(), b"# blanks  "]),
        (indent, careless) in (prop::sample::select(vec!["", "\t", "  "]), any::<bool>()),
        word in "[a-z é]{0,8}[a-z]",
    ) {
        let file = |middle: &str| -> Vec<u8> {
            let bom = if has_bom { BOM } else { b"" };
            let lines = [context, middle.as_bytes(), b"# last"].into_iter().zip(ends);
            let lines = lines.flat_map(|(line, end)| [indent.as_bytes(), line, end.as_bytes()].concat());
            [bom, &before, &lines.collect::<Vec<_>>(), &after].concat()
        };
        let copy = |middle: &str| {
            let seen = context.to_str_lossy();
            let (indent, seen) = if careless { ("    ", seen.trim_end().replace(['“', '”'], "\"")) } else { (indent, seen.into()) };
            format!("{indent}{seen}\n{indent}{middle}\n{indent}# last")
        };
        let new = format!("#{word}");
        prop_assert_eq!(edited(file("#1"), &copy("#1"), &copy(&new)), BString::from(file(&new)));
    }

    /// Whatever the edit, it fails and changes nothing, or leaves the lines around its match alone.
    #[test]
    fn no_edit_reaches_beyond_its_match(
        middle in "[ab \t\"“\r\n]{0,12}", old in "[ab \t\"\n]{1,5}", new in "[ab \t\n]{0,6}", all in any::<bool>(),
    ) {
        let file = [b"\xFF#\r\n#", middle.as_bytes(), b"#\n#\xFE"].concat();
        let mut content = file.clone();
        let old = format!("a{old}");
        match apply_edit(&mut content, &Edit { old, new, all }) {
            Ok(_) => prop_assert!(content.starts_with(b"\xFF#\r\n#") && content.ends_with(b"#\n#\xFE")),
            Err(_) => prop_assert_eq!(content, file),
        }
    }
}
