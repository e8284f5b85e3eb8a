//! Runs a whole block's warps without returning from generated code between them.
//!
//! A warp that exits or reaches a `__syncthreads()` parks: it notes in its frame where it will
//! resume, and the code goes on with the frame that this one links to.

use super::{State, Warp, context};
use crate::codegen::{Entry, Exit, Resume};
use crate::frame::Header;
use crate::lanes::WARP_SIZE;
use crate::{Host, Scratch};

impl Warp {
    /// Runs all of a block's warps, for as long as they only exit or meet at `__syncthreads()`.
    ///
    /// This is the quick way through most kernels. It tells whether all have exited; if not,
    /// [`run`](Self::run) carries on with each. No warp may be waiting at a barrier.
    pub fn run_together(warps: &mut [Warp], scratch: &mut Scratch, host: &dyn Host) -> bool {
        link(warps, false);
        loop {
            let has_detours = run_round(warps, scratch, host);
            if has_detours && warps.iter().any(|warp| matches!(warp.runner.state, State::Held)) {
                warps.iter_mut().for_each(|warp| warp.runner.state = warp.unparked());
                return false;
            }
            if !warps.iter_mut().any(|warp| matches!(warp.unparked(), State::Synced(..))) {
                return true;
            }
            if has_detours {
                link(warps, true);
            }
        }
    }

    /// Its state, in the terms of a warp that runs alone.
    #[inline(always)]
    fn unparked(&mut self) -> State {
        match self.runner.state {
            State::Parked(version) => State::at_rest(version, self.frame.header()),
            state => state,
        }
    }

    /// Parks it if it is ready to run compiled code, and gives that code.
    #[inline(always)]
    fn park(&mut self, have_met: bool) -> Option<Entry> {
        let (version, resume) = match self.runner.state {
            State::Compiled(version, point) => (version, Resume::at(point)),
            State::Synced(version, block) if have_met => (version, Resume::after(block)),
            State::Parked(version) => return self.runner.entries[version as usize],
            _ => return None,
        };
        let entry = self.runner.entries[version as usize]?;
        (self.frame.header().resume, self.runner.state) = (resume, State::Parked(version));
        Some(entry)
    }
}

/// Links each warp to the next, if both are parked in the same code.
#[inline(always)]
fn link(warps: &mut [Warp], have_met: bool) {
    let (mut next_entry, mut next_frame) = (None, 0);
    for warp in warps.iter_mut().rev() {
        let entry = warp.park(have_met);
        let header: &mut Header = warp.frame.header();
        header.next = if entry.is_some() && entry == next_entry { next_frame } else { 0 };
        (next_entry, next_frame) = (entry, warp.frame.bytes().as_mut_ptr() as u64);
    }
}

/// Gives every warp a turn, and tells whether any needed more than the code that it was parked in.
#[inline(always)]
fn run_round(warps: &mut [Warp], scratch: &mut Scratch, host: &dyn Host) -> bool {
    let mut warps = warps.iter_mut();
    let Some((mut frame, memory, mut runner)) = warps.next().map(Warp::parts) else { return false };
    let (mut cx, mut has_detours) = (context(memory, scratch, host), false);
    loop {
        cx.turn_to(frame, runner.first_thread);
        match runner.state {
            State::Exited => {}
            State::Parked(version) => {
                let entry = runner.entries[version as usize].expect("it is parked in that code");
                let resume = cx.registers.header().resume;
                // SAFETY: the frame and all that it links to were made for this code, and are bound.
                let (exit, last_thread) = unsafe { entry.resume(&mut cx, resume) };
                let passed = (last_thread - runner.first_thread.index) as usize / WARP_SIZE;
                if let Some(last) = passed.checked_sub(1).and_then(|others| warps.nth(others)) {
                    (frame, _, runner) = last.parts();
                    cx.follow(frame);
                }
                if exit != Exit::Parked {
                    cx.registers.header().next = 0;
                    runner.leave_compiled(&mut cx, version, exit);
                    runner.run_on(&mut cx);
                    has_detours = true;
                }
            }
            _ => {
                runner.run_on(&mut cx);
                has_detours = true;
            }
        }
        let Some(next) = warps.next() else { return has_detours };
        (frame, _, runner) = next.parts();
    }
}
