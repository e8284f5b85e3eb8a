//! Who did something, in a form that is cheap to keep until a finding needs it.

use std::sync::Arc;

use warplift_ir::Location;

use super::{Place, Stack, wording};
use crate::order::{Stamp, TaskId, Tasks, Work};

#[derive(Clone)]
pub(crate) enum Act {
    Host(Stack),
    Kernel {
        task: TaskId,
        location: Location,
        /// The number that the block has in stamps.
        block: u32,
        thread: Option<u32>,
    },
}

/// Where an [`Act`] is in the code, whoever did it.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Anchor {
    Host(Stack),
    Kernel { outline: usize, unit: u32, line: u32 },
}

/// The place of an item in a block or grid, in which `x` counts fastest.
fn coordinates(number: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    [number % x, number / x % y, number / x / y]
}

impl Act {
    pub fn of_stamp(stamp: Stamp, tasks: &Tasks) -> Act {
        let task = tasks.of_block(stamp.block);
        match &tasks.get(task).work {
            Work::Call(_, stack) => Act::Host(stack.clone()),
            Work::Kernel(grid) => Act::Kernel {
                task,
                location: grid.outline.sites[usize::from(stamp.site.0)].location,
                block: stamp.block,
                thread: stamp.actor().owner(),
            },
        }
    }

    pub(super) fn anchor(&self, tasks: &Tasks) -> Anchor {
        match *self {
            Act::Host(ref stack) => Anchor::Host(stack.clone()),
            Act::Kernel { task, location: Location { unit, line, .. }, .. } => Anchor::Kernel {
                outline: Arc::as_ptr(&tasks.grid(task).outline).addr(),
                unit,
                line,
            },
        }
    }

    pub fn place(&self, what: impl Into<String>, tasks: &Tasks) -> Place {
        let place = Place { what: what.into(), ..Place::default() };
        let (task, location, block, thread) = match *self {
            Act::Host(ref stack) => return Place { frames: stack.frames(), ..place },
            Act::Kernel { task, location, block, thread } => (task, location, block, thread),
        };
        let (grid, first_block) = (tasks.grid(task), tasks.get(task).blocks.start);
        let place = Place {
            kernel: Some(wording::demangled(&grid.outline.name)),
            block: Some(coordinates(block - first_block, grid.grid)),
            thread: thread.map(|thread| coordinates(thread, grid.block)),
            ..place
        };
        let program = &grid.outline.program;
        if let Some(source) = location.source
            && let Some(file) = program.module().source_files.get(&source.file)
        {
            return Place { file: file.clone(), line: source.line, ..place };
        }
        let text = || program.line_text(location).split_whitespace().collect::<Vec<_>>().join(" ");
        let (file, line) = (program.unit_name(location).to_owned(), location.line);
        Place { file, line, text: (line != 0).then(text), is_ptx: true, ..place }
    }
}
