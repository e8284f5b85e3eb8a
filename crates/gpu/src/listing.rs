//! Prints a description as one file, keeping the comments that give units and sources.

use std::fmt::Write;
use std::ops::Range;

use toml::de::{DeTable, DeValue};

use crate::Provenance;
use crate::layer::{EXTENDS, Layer};

/// One value in a file.
pub(crate) struct Entry {
    /// With the tables around it, and dots between.
    pub key: String,
    value: Range<usize>,
}

/// The values in `text`, in its order.
pub(crate) fn entries(text: &str) -> Vec<Entry> {
    fn collect(prefix: &str, table: &DeTable, entries: &mut Vec<Entry>) {
        for (name, value) in table {
            let key = format!("{prefix}{}", name.get_ref());
            match value.get_ref() {
                DeValue::Table(inner) => collect(&format!("{key}."), inner, entries),
                _ => entries.push(Entry { key, value: value.span() }),
            }
        }
    }
    let mut entries = Vec::new();
    collect("", DeTable::parse_recoverable(text).0.get_ref(), &mut entries);
    entries.sort_by_key(|entry| entry.value.start);
    entries
}

/// The values of a layer, each as `KEY=VALUE`.
pub(crate) fn settings(layer: &Layer) -> impl Iterator<Item = String> {
    let values = entries(&layer.text).into_iter().filter(|entry| entry.key != EXTENDS);
    values.map(|entry| format!("{}={}", entry.key, &layer.text[entry.value]))
}

impl Entry {
    /// The comment lines just above it, and the comment at the end of its line.
    fn comments<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let preface: usize = preface(text).map(|line| line.len() + 1).sum();
        let above = text[preface..self.value.start].rsplit('\n').skip(1);
        let mut comments: Vec<_> = above.map_while(|line| line.trim().strip_prefix('#')).collect();
        comments.reverse();
        let rest = text[self.value.end..].lines().next().unwrap_or_default();
        comments.extend(rest.split_once('#').map(|(_, comment)| comment));
        comments.into_iter().map(str::trim).collect()
    }
}

/// The comment lines that a file starts with.
fn preface(text: &str) -> impl Iterator<Item = &str> {
    text.split('\n').take_while(|line| line.starts_with('#'))
}

pub(crate) fn write(layers: &[Layer], provenance: &Provenance) -> String {
    let verdict = if provenance.is_validated { "validated" } else { "UNVALIDATED" };
    let mut out = format!("# {}: {verdict}\n", provenance.source.escape_debug());

    let mut values: Vec<(Entry, &Layer)> = Vec::new();
    for layer in layers {
        let mut preface = preface(&layer.text).peekable();
        if preface.peek().is_some() {
            let _ = writeln!(out, "#\n# [{}]", layer.origin.escape_debug());
            out.extend(preface.flat_map(|line| [line, "\n"]));
        }
        for entry in entries(&layer.text).into_iter().filter(|entry| entry.key != EXTENDS) {
            match values.iter_mut().find(|(known, _)| known.key == entry.key) {
                Some(overridden) => *overridden = (entry, layer),
                None => values.push((entry, layer)),
            }
        }
    }

    let mut last_table = None;
    for (entry, Layer { origin, text, .. }) in &values {
        let table = entry.key.rsplit_once('.').map_or("", |(table, _)| table);
        if last_table.replace(table) != Some(table) {
            out.push('\n');
        }
        let source = (layers.len() > 1).then(|| format!("[{}]", origin.escape_debug()));
        let comments = entry.comments(text).into_iter().chain(source.as_deref());
        let comment = comments.collect::<Vec<_>>().join(" ");
        let mark = if comment.is_empty() { "" } else { "  # " };
        let _ = writeln!(out, "{} = {}{mark}{comment}", entry.key, &text[entry.value.clone()]);
    }
    out
}
