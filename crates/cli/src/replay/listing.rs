//! `warplift replay --list`.

use std::io::{self, Write};

use anyhow::Result;
use warplift_capture::{Capture, Ending, Launch, Listed};
use warplift_output::printable;
use warplift_stats::demangle;

pub(super) fn print(capture: &Capture, launches: &[Listed]) -> Result<()> {
    let mut out = io::stdout().lock();
    for listed in launches {
        let launch = capture.launch(listed)?;
        writeln!(out, "{}", capture.path_of(listed).display())?;
        for line in describe(&launch) {
            writeln!(out, "  {}", printable(&line))?;
        }
    }
    Ok(())
}

fn describe(launch: &Launch) -> Vec<String> {
    let Launch { grid, block, dynamic_shared_bytes: shared, buffers, .. } = launch;
    let cluster = launch.cluster.map(|it| format!(", cluster {it:?}")).unwrap_or_default();
    let cooperative = if launch.is_cooperative { ", cooperative" } else { "" };
    let mut lines = vec![
        demangle(&launch.kernel),
        format!(
            "grid {grid:?}, block {block:?}, {shared} dynamic shared bytes{cluster}{cooperative}"
        ),
    ];
    let parameters = launch.parameters.iter().enumerate();
    lines.extend(parameters.map(|(index, it)| format!("parameter {index}: {}", it.value)));
    let bytes: u64 = buffers.iter().map(|buffer| buffer.bytes).sum();
    let ending = match &launch.ending {
        Ending::Finished => {
            format!("changed {}", buffers.iter().filter(|it| it.after.is_some()).count())
        }
        Ending::Fault(fault) => format!("faulted: {fault}"),
    };
    lines.push(format!("buffers: {} with {bytes} bytes; it {ending}", buffers.len()));
    lines.extend(launch.caveats.iter().cloned());
    lines
}
