//! Writes events as JSON Lines, in the form that `docs/timing.md` describes.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use serde_json::{Value, json};
use warplift_events::{Cue, Event, Sink, WarpId};
use warplift_ir::{BlockId, Instruction, Op, Space, Terminator};

use crate::exec::Launch;

const FORMAT_VERSION: u32 = 1;

pub(super) struct Trace {
    file: BufWriter<File>,
    /// The first error since the last flush.
    outcome: io::Result<()>,
}

/// Passes one warp's events on, and writes them down.
pub(super) struct Tee<'a> {
    trace: &'a mut Trace,
    sink: &'a mut dyn Sink,
    place: Value,
}

impl Trace {
    pub fn new(file: File) -> Trace {
        Trace { file: BufWriter::new(file), outcome: Ok(()) }
    }

    pub fn launch(&mut self, launch: &Launch) {
        let (kernel, listing) = (&launch.kernel, launch.kernel.event_listing());
        let instruction = |it: &Instruction| {
            let text = (it.op != Op::Hint && it.location.line != 0)
                .then(|| kernel.image().program.line_text(it.location).trim().to_owned());
            json!({
                "line": it.location.line,
                "ptx": text,
                "writes": it.dests.iter().map(|reg| reg.0).collect::<Vec<_>>(),
                "reads": it.sources.iter().filter_map(|it| Some(it.reg()?.0)).collect::<Vec<_>>(),
            })
        };
        let block = |(block, written): (&warplift_ir::Block, &Vec<_>)| {
            let successors = match block.terminator {
                Terminator::Jump(next) => vec![next.0],
                Terminator::Branch { taken, otherwise, .. } => vec![taken.0, otherwise.0],
                _ => Vec::new(),
            };
            let instructions: Vec<Value> = block.instructions.iter().map(instruction).collect();
            json!({"ptx_instructions": written.len(), "instructions": instructions, "successors": successors})
        };
        self.write(&json!({
            "event": "launch",
            "version": FORMAT_VERSION,
            "kernel": kernel.function().name,
            "grid": launch.grid,
            "block": launch.block,
            "cluster": launch.cluster_shape(),
            "code": listing.blocks.iter().zip(&listing.ptx_instructions).map(block).collect::<Vec<_>>(),
        }));
    }

    /// Without this line, a launch's events were cut short.
    pub fn end(&mut self, has_faulted: bool) {
        self.write(&json!({"event": "end", "has_faulted": has_faulted}));
    }

    pub fn tee<'a>(
        &'a mut self,
        sink: &'a mut dyn Sink,
        cluster: u64,
        warp: WarpId,
        cycle: u64,
    ) -> Tee<'a> {
        let place =
            json!({"cluster": cluster, "rank": warp.rank, "warp": warp.warp, "cycle": cycle});
        Tee { trace: self, sink, place }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        std::mem::replace(&mut self.outcome, Ok(())).and_then(|()| self.file.flush())
    }

    fn write(&mut self, line: &Value) {
        if self.outcome.is_ok() {
            self.outcome = writeln!(self.file, "{line}");
        }
    }
}

impl Tee<'_> {
    fn write(&mut self, mut line: Value) {
        if let (Value::Object(line), Value::Object(place)) = (&mut line, &self.place) {
            line.extend(place.clone());
        }
        self.trace.write(&line);
    }
}

impl Sink for Tee<'_> {
    fn enter(&mut self, block: BlockId, lanes: u32) -> Cue {
        self.write(json!({"event": "block", "index": block.0, "lanes": lanes}));
        self.sink.enter(block, lanes)
    }

    fn record(&mut self, event: Event<'_>) {
        self.write(describe(event));
        self.sink.record(event);
    }
}

fn describe(event: Event<'_>) -> Value {
    match event {
        Event::Access { instruction, space, lanes, addresses } => {
            let active = addresses.iter().enumerate().filter(|(lane, _)| lanes >> lane & 1 != 0);
            json!({
                "event": "access",
                "instruction": instruction,
                "space": space_name(space),
                "lanes": lanes,
                "addresses": active.map(|(_, &address)| address).collect::<Vec<_>>(),
            })
        }
        Event::Copy { instruction } => json!({"event": "copy", "instruction": instruction}),
        Event::Span { address, bytes, writes } => {
            json!({"event": "span", "address": address, "bytes": bytes, "writes": writes})
        }
        Event::Signal { mbarrier, bytes } => {
            json!({"event": "signal", "mbarrier": mbarrier, "bytes": bytes})
        }
        Event::Sleep { instruction, nanoseconds } => {
            json!({"event": "sleep", "instruction": instruction, "nanoseconds": nanoseconds})
        }
        Event::Release { rank, warps } => {
            json!({"event": "release", "of_rank": rank, "warps": warps})
        }
    }
}

fn space_name(space: Space) -> &'static str {
    match space {
        Space::Generic | Space::Global => "global",
        Space::Const => "const",
        Space::Shared => "shared",
        Space::Cluster => "cluster",
        Space::Local => "local",
        Space::Param => "param",
    }
}
