//! The Trace Event format, which Perfetto opens: a process for each device, and a thread for each stream.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde_json::{Value, json};
use warplift_stats::Record;

use crate::{Run, fields, marks};

pub(crate) fn write(runs: &[Run], out: &mut dyn Write) -> io::Result<()> {
    let mut separator = "";
    let mut emit = |out: &mut dyn Write, event: Value| {
        write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","))
    };
    write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    // Perfetto has one range of ids for processes and threads, in which 0 is the idle task.
    let mut last_id = 0;
    let mut new_id = || {
        last_id += 1;
        last_id
    };
    for run in runs {
        let records = &run.statistics.launches;
        let lanes: BTreeSet<_> = records.iter().map(|it| (it.device, it.stream)).collect();
        let (mut processes, mut threads) = (BTreeMap::new(), BTreeMap::new());
        for (device, stream) in lanes {
            let is_new = !processes.contains_key(&device);
            let pid = *processes.entry(device).or_insert_with(&mut new_id);
            if is_new {
                emit(out, naming("process_name", (pid, pid), device_name(run, device)))?;
            }
            let ids = *threads.entry((device, stream)).or_insert((pid, new_id()));
            emit(out, naming("thread_name", ids, format!("Stream {stream}")))?;
        }
        for record in records {
            emit(out, slice(record, threads[&(record.device, record.stream)]))?;
        }
    }
    writeln!(out, "\n]}}")
}

fn naming(kind: &str, (pid, tid): (u32, u32), name: String) -> Value {
    json!({ "ph": "M", "name": kind, "pid": pid, "tid": tid, "args": { "name": name } })
}

fn device_name(Run { name, statistics }: &Run, device: usize) -> String {
    let (gpu, description) = (&statistics.gpu.name, marks::of_gpu(&statistics.gpu));
    let caches = if statistics.has_cold_caches { ", cold caches" } else { "" };
    let marks: String =
        marks::of_run(statistics).iter().map(|it| format!(" [{}]", it.label)).collect();
    format!("{name}: GPU {device}, {gpu} ({description}{caches}){marks}")
}

fn slice(record: &Record, (pid, tid): (u32, u32)) -> Value {
    // Rounded before they are subtracted, or a slice could end after its neighbour starts.
    let [start, end] = [record.start_seconds, record.end_seconds].map(|it| (it * 1e9).round());
    let mark = marks::of_launch(record);
    let prefix = mark.map(|mark| format!("[{mark}] ")).unwrap_or_default();
    let mut args = fields::results(record);
    args.insert("kernel".to_owned(), record.kernel.as_str().into());
    args.insert("launch".to_owned(), record.launch.into());
    json!({
        "ph": "X",
        "name": prefix + &record.demangled,
        "cat": mark.unwrap_or("simulation"),
        "pid": pid,
        "tid": tid,
        "ts": start / 1e3,
        "dur": (end - start) / 1e3,
        "args": args,
    })
}
