//! Takes one kernel through the compiler.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use clap::ValueEnum;
use cpu_time::ThreadTime;
use serde::Serialize;
use warplift_ir::{Diagnostic, FunctionId};
use warplift_lower::{Image, Kernel, Stage};

/// The block that a kernel is compiled for when it states no bounds.
const USUAL_BLOCK: [u32; 3] = [256, 1, 1];
const MOST_THREADS: u64 = 1024;

/// How far a kernel is taken.
#[derive(Clone, Copy)]
pub(super) enum Depth {
    Parse,
    Compile,
    List(Stage),
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Dump {
    /// warplift's IR, with the kernel's callees
    Ir,
    /// Cranelift's IR
    Clif,
    /// Machine code
    Asm,
}

impl From<Dump> for Stage {
    fn from(dump: Dump) -> Stage {
        match dump {
            Dump::Ir => Stage::Ir,
            Dump::Clif => Stage::Cranelift,
            Dump::Asm => Stage::MachineCode,
        }
    }
}

/// A kernel that can run, with whatever its [`Depth`] made of it, or why it cannot.
pub(super) type Verdict = Result<Option<Product>, Failure>;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Product {
    Code { instructions: usize, compile_seconds: f64 },
    Listing { listing: String },
}

pub(super) struct Failure {
    /// The same for all kernels that fail for one reason.
    pub cause: String,
    /// The cause, and where it lies.
    pub message: String,
}

impl Failure {
    pub fn plain(cause: &str) -> Failure {
        Failure { cause: cause.to_owned(), message: cause.to_owned() }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure { message: diagnostic.to_string(), cause: diagnostic.message }
    }
}

/// A bug that one kernel meets does not hide the verdicts on the thousands after it.
pub(super) fn kernel(image: &Arc<Image>, id: FunctionId, depth: Depth) -> Verdict {
    catch_unwind(AssertUnwindSafe(|| attempt(image, id, depth)))
        .unwrap_or_else(|_| Err(Failure::plain("warplift has a bug, and panicked")))
}

fn attempt(image: &Arc<Image>, id: FunctionId, depth: Depth) -> Verdict {
    let start = ThreadTime::now();
    let kernel = Kernel::new(Arc::clone(image), id)?;
    let bounds = kernel.function().bounds;
    let can_launch = |block: &[u32; 3]| {
        let threads = block.iter().fold(1, |all, &axis| u64::from(axis).saturating_mul(all));
        (1..=MOST_THREADS).contains(&threads)
    };
    let stated = bounds.required_threads.or(bounds.max_threads);
    let block = stated.filter(can_launch).unwrap_or(USUAL_BLOCK);
    Ok(match depth {
        Depth::Parse => None,
        Depth::Compile => {
            kernel.compile(block)?;
            let compile_seconds = start.elapsed().as_secs_f64();
            Some(Product::Code { instructions: kernel.instructions(), compile_seconds })
        }
        Depth::List(stage) => Some(Product::Listing { listing: kernel.listing(block, stage)? }),
    })
}
