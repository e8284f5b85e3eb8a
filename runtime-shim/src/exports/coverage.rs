//! Checks the tables of `docs/api.md` against the lists of entry points.

use std::collections::{BTreeMap, BTreeSet};

use super::{IMPLEMENTED, UNSUPPORTED};

/// A name without the suffixes that tell its forms apart.
fn base(name: &str) -> &str {
    let suffix = name.match_indices('_').find(|&(at, _)| at > 1);
    suffix.map_or(name, |(at, _)| &name[..at])
}

/// The first word of a name: `Graph` for `cudaGraphAddNode`.
fn family(name: &str) -> &str {
    let words = name.trim_start_matches(|c: char| !c.is_ascii_uppercase());
    let mut letters = words.char_indices().skip_while(|(_, c)| c.is_ascii_uppercase());
    let is_acronym = words.chars().nth(1).is_some_and(|c| c.is_ascii_uppercase());
    let end = match is_acronym {
        true => letters.next().map(|(at, _)| at - 1),
        false => letters.find(|(_, c)| !c.is_ascii_lowercase()).map(|(at, _)| at),
    };
    &words[..end.unwrap_or(words.len())]
}

fn table(heading: &str, cells: impl Iterator<Item = (String, &'static str)>) -> String {
    let mut rows = BTreeMap::<_, BTreeSet<_>>::new();
    for (row, name) in cells {
        rows.entry(row).or_default().insert(format!("`{name}`"));
    }
    let rows = rows
        .into_iter()
        .map(|(row, names)| format!("| {row} | {} |\n", Vec::from_iter(names).join(" ")));
    format!("\n\n| {heading} | Functions |\n|---|---|\n{}\n", rows.collect::<String>())
}

#[track_caller]
fn check_is_documented(table: &str) {
    let manual = include_str!("../../../docs/api.md");
    assert!(manual.contains(table), "docs/api.md should have this table:{table}");
}

#[test]
fn the_manual_lists_what_is_implemented() {
    let cells = IMPLEMENTED.iter().map(|entry| {
        let file = entry.module.split("::api::").last().unwrap().replace("::", "/");
        (format!("`{file}`"), base(entry.name))
    });
    check_is_documented(&table("File", cells));
}

#[test]
fn the_manual_lists_what_is_not() {
    let implemented: BTreeSet<_> = IMPLEMENTED.iter().map(|entry| base(entry.name)).collect();
    let cells = UNSUPPORTED.iter().map(|entry| match base(entry.name) {
        name if implemented.contains(name) => ("Old forms only".to_owned(), entry.name),
        name => (family(name).to_owned(), name),
    });
    check_is_documented(&table("Family", cells));
}
