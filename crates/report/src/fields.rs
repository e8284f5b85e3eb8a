//! A launch's results as one flat list, so that a new counter reaches every format by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use serde_json::{Value, json};
use warplift_stats::Record;

/// Values by their names in the statistics, with dots between the levels.
pub(crate) type Fields = BTreeMap<String, Value>;

/// All that a record says but its kernel, its place and its start.
pub(crate) fn results(record: &Record) -> Fields {
    let mut fields = Fields::from([("seconds".to_owned(), record.seconds.into())]);
    flatten("", json!(record.source), &mut fields);
    fields
}

/// The names that [`results`] has for any of `records`.
pub(crate) fn names<'a>(records: impl Iterator<Item = &'a Record>) -> BTreeSet<String> {
    let mut kinds = Vec::new();
    let first_of_kind = records.filter(|record| {
        let kind = mem::discriminant(&record.source);
        let is_new = !kinds.contains(&kind);
        kinds.extend(is_new.then_some(kind));
        is_new
    });
    first_of_kind.flat_map(|record| results(record).into_keys()).collect()
}

fn flatten(name: &str, value: Value, fields: &mut Fields) {
    let dot = if name.is_empty() { "" } else { "." };
    let mut descend = |part: &str, value| flatten(&[name, dot, part].concat(), value, fields);
    match value {
        Value::Object(parts) => parts.into_iter().for_each(|(part, value)| descend(&part, value)),
        Value::Array(sizes) => {
            ["x", "y", "z"].iter().zip(sizes).for_each(|(axis, it)| descend(axis, it))
        }
        value => _ = fields.insert(name.to_owned(), value),
    }
}
