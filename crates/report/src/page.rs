//! The HTML page: the files of `page/`, with the runs as JSON for its script to draw.

use std::collections::HashMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use warplift_stats::{GpuFacts, KernelLines, Record, Source};

use crate::marks::{self, Mark};
use crate::{Run, fields};

macro_rules! page_files {
    ($($name:literal),+) => { concat!($(include_str!(concat!("../page/", $name))),+) };
}

const TEMPLATE: &str = page_files!("index.html");
const STYLE: &str = page_files!("base.css", "overview.css", "detail.css", "widths.css");
const SCRIPT: &str = page_files!(
    "dom.js",
    "model.js",
    "selection.js",
    "labels.js",
    "overview.js",
    "kernels.js",
    "timeline.js",
    "roofline.js",
    "counters.js",
    "lines.js",
    "detail.js",
    "main.js"
);

/// The limiter in words, which is a column beside those of the statistics.
const LIMITED_BY: &str = "limited_by";

pub(crate) fn write(runs: &[Run], out: &mut dyn Write) -> io::Result<()> {
    let (before, after) = TEMPLATE.split_once("{runs}").expect("the template has a place for them");
    let packed: Vec<_> = runs.iter().map(Packed::of).collect();
    // Without a `<`, no text can end the element that it is in.
    let json = serde_json::to_string(&packed)?.replace('<', "\\u003c");
    let parts = [before.replace("{style}", STYLE), json, after.replace("{script}", SCRIPT)];
    parts.iter().try_for_each(|part| out.write_all(part.as_bytes()))
}

/// A run with each name and each distinct result written once, since long runs repeat themselves.
#[derive(Serialize)]
struct Packed<'a> {
    name: &'a str,
    gpu: &'a GpuFacts,
    has_cold_caches: bool,
    marks: Vec<Mark>,
    kernels: Vec<Kernel<'a>>,
    columns: Vec<String>,
    /// Rows with a value for each of the columns.
    results: Vec<Vec<Value>>,
    /// Its number, kernel, device, stream, start, end and result.
    launches: Vec<(u64, usize, usize, u32, f64, f64, usize)>,
}

#[derive(Serialize)]
struct Kernel<'a> {
    name: &'a str,
    demangled: &'a str,
    code: Option<&'a KernelLines>,
}

impl<'a> Packed<'a> {
    fn of(Run { name, statistics }: &'a Run) -> Packed<'a> {
        let code: HashMap<_, _> = statistics.kernels.iter().map(|it| (&it.kernel, it)).collect();
        let mut columns = Vec::from_iter(fields::names(statistics.launches.iter()));
        columns.push(LIMITED_BY.to_owned());
        let (mut kernels, mut results) = (Distinct::default(), Distinct::default());
        let launches = statistics.launches.iter().map(|record| {
            let Record { kernel: name, demangled, .. } = record;
            let kernel =
                kernels.index(name, || Kernel { name, demangled, code: code.get(name).copied() });
            let key = serde_json::to_string(&(&record.source, record.seconds)).unwrap_or_default();
            let result = results.index(&key, || row(record, &columns));
            let Record { launch, device, stream, start_seconds, end_seconds, .. } = *record;
            (launch, kernel, device, stream, start_seconds, end_seconds, result)
        });
        Packed {
            name,
            gpu: &statistics.gpu,
            has_cold_caches: statistics.has_cold_caches,
            marks: marks::of_run(statistics),
            launches: launches.collect(),
            kernels: kernels.items,
            results: results.items,
            columns,
        }
    }
}

fn row(record: &Record, columns: &[String]) -> Vec<Value> {
    let mut results = fields::results(record);
    if let Source::Simulation(launch) = &record.source {
        results.insert(LIMITED_BY.to_owned(), launch.counters.limiter.to_string().into());
    }
    columns.iter().map(|name| results.remove(name).unwrap_or_default()).collect()
}

/// A list with one item for each key.
struct Distinct<T> {
    items: Vec<T>,
    indices: HashMap<String, usize>,
}

impl<T> Default for Distinct<T> {
    fn default() -> Self {
        Distinct { items: Vec::new(), indices: HashMap::new() }
    }
}

impl<T> Distinct<T> {
    fn index(&mut self, key: &str, make: impl FnOnce() -> T) -> usize {
        *self.indices.entry(key.to_owned()).or_insert_with(|| {
            self.items.push(make());
            self.items.len() - 1
        })
    }
}
