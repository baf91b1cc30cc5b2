//! Changes to TOML that leave each comment where it belongs.
//!
//! The parser gives the comment at the end of an entry's line to whatever comes next: the next entry, or the list's end.

use toml_edit::{Array, Item, RawString, TableLike, Value};

fn text(raw: Option<&RawString>) -> String {
    raw.and_then(RawString::as_str).unwrap_or_default().to_owned()
}

/// After this, all that follows the last entry is the list's own.
fn take_trailing(list: &mut Array) -> String {
    let last = list.iter_mut().last().map(|last| {
        let suffix = text(last.decor().suffix());
        last.decor_mut().set_suffix("");
        suffix
    });
    last.unwrap_or_default() + &text(Some(list.trailing()))
}

pub fn push(list: &mut Array, entry: &str) {
    let trailing = take_trailing(list);
    let Some((lines, end)) = trailing.rsplit_once('\n') else { return list.push(entry) };
    let before_last = list.iter().last().map(|last| text(last.decor().prefix())).unwrap_or_default();
    let indent = before_last.rsplit_once('\n').map_or("    ", |(_, indent)| indent);
    list.push_formatted(Value::from(entry).decorated(format!("{lines}\n{indent}"), ""));
    list.set_trailing(format!("\n{end}"));
    list.set_trailing_comma(true);
}

/// The comment at the end of the entry's line goes with it.
pub fn remove(list: &mut Array, at: usize) {
    let trailing = take_trailing(list);
    let before = text(list.remove(at).decor().prefix());
    let after = list.get(at).map_or(trailing.clone(), |next| text(next.decor().prefix()));
    let joined = match (before.rsplit_once('\n'), after.split_once('\n')) {
        (Some((lines, _)), Some((_, rest))) => format!("{lines}\n{rest}"),
        (None, Some(_)) => after,
        (None, None) if at == list.len() => after,
        (_, None) => before,
    };
    list.set_trailing(if at == list.len() { &joined } else { &trailing });
    list.get_mut(at).into_iter().for_each(|next| next.decor_mut().set_prefix(&joined));
}

/// Returns the comments above the key, if no key of the table is left to hold them. `None` if there is no such key.
pub fn remove_key(table: &mut dyn TableLike, name: &str) -> Option<String> {
    let above = |table: &dyn TableLike, name: &str| match table.get_key_value(name) {
        Some((_, Item::Table(inner))) => text(inner.decor().prefix()),
        entry => text(entry.and_then(|(key, _)| key.leaf_decor().prefix())),
    };
    let (comments, is_value) = (above(table, name), table.get(name)?.is_value());
    let values: Vec<_> =
        table.iter().filter(|(_, item)| is_value && item.is_value()).map(|(name, _)| name.to_owned()).collect();
    let at = values.iter().position(|other| other == name).unwrap_or(0);
    table.remove(name);
    if !comments.contains('#') {
        return Some(String::new());
    }
    if let Some(next) = values.get(at + 1) {
        let joined = comments + &above(table, next);
        table.key_mut(next)?.leaf_decor_mut().set_prefix(joined);
    } else if let Some(previous) = at.checked_sub(1).and_then(|at| table.get_mut(&values[at])?.as_value_mut()) {
        let joined = format!("{}\n{}", text(previous.decor().suffix()), comments.trim_end());
        previous.decor_mut().set_suffix(joined);
    } else {
        return Some(comments);
    }
    Some(String::new())
}
