//! The beginnings and ends of allocations, and leaks.

use std::ops::Range;

use crate::checker::{State, World};
use crate::memory::Allocation;
use crate::order::{Tasks, View};
use crate::report::wording::{self, FIX_DOUBLE_FREE, FIX_FREED, FIX_GLOBAL_BOUNDS, FIX_LEAK};
use crate::report::{Act, Log, Stack, Story, Tally};
use crate::{Checker, Kind, Moment, Origin, Severity};

impl State {
    /// Whoever is calling: a thread if a cluster is running, since no other could get here then.
    fn caller(&self) -> Act {
        match &self.running {
            Some(resident) => Act::of_stamp(resident.call_by_thread(), &self.world.tasks),
            None => Act::Host(Stack::capture()),
        }
    }
}

impl Checker {
    /// Notes an allocation by the calling host thread, or by the running kernel's.
    pub fn allocate(&self, range: Range<u64>, origin: Origin) {
        self.with(|state| {
            state.world.allocations.insert(Allocation::new(range, origin, state.caller()))
        });
    }

    /// Notes that the turn of an allocation of device memory has come in its stream.
    pub fn allocate_in_stream(&self, moment: &Moment, range: Range<u64>) {
        let allocation = Allocation::new(range, Origin::Device, Act::Host(moment.stack.clone()));
        self.with(|state| state.world.allocations.insert(allocation));
    }

    /// Notes that the host has freed the allocation at `address`, once nothing was using it.
    pub fn free(&self, address: u64) {
        self.with(|State { world, .. }| {
            if let Some(allocation) =
                world.allocations.find_mut(address).filter(|it| it.freed.is_none())
            {
                world.flags.forget(allocation.range.clone());
                allocation.free(Act::Host(Stack::capture()));
            }
        });
    }

    /// Notes that the memory at `address` is the host's own again.
    pub fn forget(&self, address: u64) {
        self.with(|state| state.world.allocations.remove(address));
    }

    /// Judges a free whose turn has come in its stream.
    pub fn free_in_stream(&self, moment: &Moment, address: u64) {
        self.with(|state| state.world.free_in_stream(moment, address));
    }

    /// Judges a free by the running kernel's thread.
    pub fn free_in_kernel(&self, address: u64) {
        self.with(|State { world, running, .. }| {
            let World { allocations, tasks, log, flags, .. } = world;
            let (Some(resident), Some(allocation)) = (running, allocations.find_mut(address))
            else {
                return;
            };
            let (stamp, warp, lane) = resident.call_by_warp();
            flags.forget(allocation.range.clone());
            allocation.free_as(
                &View::of_warp(&resident.order, warp, tasks),
                stamp,
                lane,
                tasks,
                log,
            );
        });
    }

    /// Reports a free that was refused, if it is of memory that is freed already.
    pub fn refuse_free(&self, address: u64) {
        self.with(|state| {
            let (acts, World { allocations, tasks, log, .. }) =
                ([state.caller()], &mut state.world);
            let Some(freed) = allocations.find(address).filter(|it| it.freed.is_some()) else {
                return;
            };
            log.error(Kind::UseAfterFree, &acts, tasks, || Story {
                summary: "memory is freed twice".to_owned(),
                whats: vec!["freed again".to_owned()],
                memory: Some(wording::global(address, Some(freed), tasks)),
                fix: FIX_DOUBLE_FREE,
            });
        });
    }

    /// Reports a copy or a fill that was refused, because it is not within an allocation.
    pub fn refuse_range(&self, start: u64, bytes: u64) {
        self.with(|state| {
            let (acts, World { allocations, tasks, log, .. }) =
                ([state.caller()], &mut state.world);
            let (kind, address, summary, fix) = match allocations.find(start) {
                // A free that is queued has taken effect for the host, and not yet here.
                Some(found) if found.freed.is_some() || bytes <= found.range.end - start => {
                    (Kind::UseAfterFree, start, "in memory that has been freed", FIX_FREED)
                }
                found => {
                    let address = found.map_or(start, |it| it.range.end);
                    (Kind::OutOfBounds, address, "not within an allocation", FIX_GLOBAL_BOUNDS)
                }
            };
            log.error(kind, &acts, tasks, || Story {
                summary: format!("a copy or a fill was refused, since it is {summary}"),
                whats: vec![format!("transfer of {}", wording::bytes(bytes))],
                memory: Some(wording::global(address, allocations.nearest(start), tasks)),
                fix,
            });
        });
    }

    /// Notes that the allocation at `address` ends with its context, and not by being freed.
    pub fn abandon(&self, address: u64) {
        self.with(|State { world, .. }| {
            let World { allocations, tasks, log, has_faulted, .. } = world;
            if let Some(allocation) = allocations.find(address).filter(|_| !*has_faulted) {
                allocation.report_leak("its context ended", tasks, log);
            }
        });
        self.free(address);
    }

    /// Notes that the allocation at `address` may be written unseen, so that no read is too early.
    pub fn assume_written(&self, address: u64) {
        self.with(|state| {
            if let Some(allocation) = state.world.allocations.find_mut(address) {
                allocation.tracks_writes = false;
            }
        });
    }
}

impl World {
    pub fn report_leaks(&mut self) {
        for allocation in self.allocations.iter().filter(|_| !self.has_faulted) {
            allocation.report_leak("exit", &self.tasks, &mut self.log);
        }
    }
}

impl Allocation {
    fn report_leak(&self, end: &str, tasks: &Tasks, log: &mut Log) {
        if !self.is_owed() {
            return;
        }
        let (severity, remark) = match &self.made {
            Act::Host(stack) if stack.is_from_library() => {
                (Severity::Note, ", by a library that may keep it on purpose")
            }
            _ => (Severity::Error, ""),
        };
        let tell = || Story {
            summary: format!(
                "{} was not freed before {end}{remark}",
                wording::origin(&self.origin)
            ),
            whats: vec![format!(
                "allocation of {}",
                wording::bytes(self.range.end - self.range.start)
            )],
            memory: None,
            fix: FIX_LEAK,
        };
        log.add(
            (Kind::Leak, severity),
            std::slice::from_ref(&self.made),
            Tally::of(1),
            tasks,
            tell,
        );
    }
}
