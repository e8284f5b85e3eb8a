//! The counters of a launch that has ended.

use warplift_events::WARP_SIZE;
use warplift_gpu::{Attribute, Gpu};

use super::Simulation;
use crate::counters::{Counters, Flops, Limiter, SharedCounters, Stalls, Utilisation};
use crate::program::{Skippable, Unit};
use crate::sample::{Costs, Precedent};
use crate::sm::Multiprocessor;
use crate::tally::{LineCounters, Visits};
use crate::{Detail, Model};

/// A resource that is busier than this is what limits a launch.
const LIMITING_SHARE: f64 = 0.6;

impl Simulation {
    /// What each line of the PTX has come to, once it has ended.
    pub fn lines(&self) -> Vec<LineCounters> {
        let tally = self.precedent.as_ref().map_or(&self.tally, |it| &it.tally);
        tally.lines(&self.launch.listing, &self.program, &self.executed)
    }

    /// The share of its instructions that the model saw, once it has ended.
    pub fn simulated_share(&self) -> f64 {
        self.instructions(&self.tally.visits) / self.instructions(&self.executed)
    }

    /// Whether it reused the result of a launch whose work, it turned out, was far from its own.
    pub fn is_far_from_its_precedent(&self) -> bool {
        let instructions = self.instructions(&self.executed);
        self.precedent.as_ref().is_some_and(|it| !it.can_stretch_to(instructions))
    }

    fn instructions(&self, visits: &[Visits]) -> f64 {
        Visits::instructions(visits, &self.launch.listing).warps as f64
    }

    pub(super) fn conclude(&mut self, model: &mut Model) -> Counters {
        let seen = &self.tally.visits;
        self.executed = self.sampler.as_ref().map_or_else(|| seen.clone(), |it| it.executed(seen));
        let Visits { warps, lanes } = Visits::instructions(&self.executed, &self.launch.listing);
        let overhead = u64::from(model.gpu.timing.launch.overhead);
        let mut counters = match (&self.precedent, self.launch.detail) {
            (Some(precedent), Detail::Sampled { likeness }) => {
                let mut counters = precedent.counters.clone();
                let time = model.precedents.compare(precedent, likeness, &self.executed);
                counters.scale(warps as f64 / counters.warp_instructions as f64, time, overhead);
                counters
            }
            _ => self.extrapolate(model, overhead),
        };
        (counters.warp_instructions, counters.thread_instructions) = (warps, lanes);
        counters.flops = Visits::flops(&self.executed, &self.program);
        // The last window may have gone on beyond the launch.
        model.now = model.now.max(self.began + counters.cycles - overhead) + overhead;
        self.set_precedent(model, &counters);
        counters
    }

    fn end(&self) -> u64 {
        self.multiprocessors.iter().map(Multiprocessor::quiet_at).fold(self.began + 1, u64::max)
    }

    fn extrapolate(&mut self, model: &mut Model, overhead: u64) -> Counters {
        let (cycles, work) = (self.began..self.end(), 1.0 / self.simulated_share());
        let elapsed = cycles.end - cycles.start;
        let mut counters = self.measure(model, elapsed, overhead);
        // Writes that drain after the last warp has exited do so once, whatever was left out.
        let last_exit =
            self.multiprocessors.iter().map(Multiprocessor::last_exit).fold(cycles.start, u64::max);
        if let Some(sampler) = &self.sampler {
            let missing =
                sampler.missing_cycles(&self.program, &self.tally, cycles.start..last_exit);
            counters.scale(work, 1.0 + missing / elapsed as f64, overhead);
        }
        Counters { limiter: self.limiter(&model.gpu, &counters, overhead), ..counters }
    }

    fn set_precedent(&self, model: &mut Model, counters: &Counters) {
        if let (Detail::Sampled { likeness }, None) = (self.launch.detail, &self.precedent)
            && self.program.skippable != Skippable::Nothing
        {
            let costs = Costs::of_launch(&self.program, &self.tally, self.began..self.end());
            let precedent = Precedent {
                program: self.program.clone(),
                counters: counters.clone(),
                tally: self.tally.clone(),
                work: costs.of(&self.executed),
                costs,
            };
            model.precedents.add(precedent, likeness, self.was_cold);
        }
    }

    fn limiter(&self, gpu: &Gpu, counters: &Counters, overhead: u64) -> Limiter {
        let count = gpu.limit(Attribute::MultiprocessorCount);
        match counters.utilisation.clone().busiest() {
            _ if 2 * overhead > counters.cycles => Limiter::LaunchOverhead,
            (share, limiter) if share >= LIMITING_SHARE => limiter,
            _ if self.multiprocessors.len() < count as usize => Limiter::SmallGrid,
            _ => commonest_wait(&counters.stalls),
        }
    }

    /// What the model saw. The limiter, and what is counted whether it is seen or not, come later.
    fn measure(&mut self, model: &mut Model, elapsed: u64, overhead: u64) -> Counters {
        let (gpu, tally) = (&model.gpu, &self.tally);
        let count = gpu.limit(Attribute::MultiprocessorCount);
        let share = |cycles: u64, copies: u32| {
            (cycles as f64 / (elapsed as f64 * f64::from(copies))).min(1.0)
        };
        let sub_cores = count * gpu.sub_cores();
        let unit_cycles = tally.busy_cycles(&self.program);
        let unit = |unit: Unit| share(unit_cycles[unit as usize], sub_cores);
        let busy = model.memory.take_busy();
        let pipeline = self.multiprocessors.iter_mut().map(Multiprocessor::take_memory_busy).sum();
        let utilisation = Utilisation {
            block_rate: share(self.dispatcher.take_busy(), 1),
            issue: share(tally.issued, sub_cores),
            fp32: unit(Unit::Fp32),
            integer: unit(Unit::Integer).max(unit(Unit::Multiply)),
            fp16: unit(Unit::Fp16),
            fp64: unit(Unit::Fp64),
            special: unit(Unit::Special),
            tensor: unit(Unit::Tensor),
            constant: unit(Unit::Constant),
            texture: unit(Unit::Texture),
            shared_and_l1: share(pipeline, count),
            interconnect: share(busy.interconnect, 1),
            l2: share(busy.l2, 1),
            write_requests: share(busy.writes, 1),
            dram: share(busy.dram, 1),
        };
        let active: u64 = self.multiprocessors.iter().map(|it| it.active_cycles).sum();
        let max_warps = gpu.limit(Attribute::MaxThreadsPerMultiprocessor) / WARP_SIZE as u32;
        let bank_conflicts = tally.accesses.iter().map(|it| it.bank_conflicts).sum();
        Counters {
            cycles: elapsed + overhead,
            warp_instructions: 0,
            thread_instructions: 0,
            machine_instructions: tally.issued,
            flops: Flops::default(),
            active_cycles: active / u64::from(count),
            registers: self.program.registers,
            blocks_per_multiprocessor: self.blocks_per_multiprocessor,
            achieved_occupancy: (tally.warp_cycles as f64
                / active.max(1) as f64
                / f64::from(max_warps))
            .min(1.0),
            limiter: Limiter::LaunchOverhead,
            utilisation,
            stalls: tally.stalls(),
            shared: SharedCounters { bank_conflicts, ..tally.shared },
            l1: tally.l1.clone(),
            l2: model.memory.l2_counters.clone(),
            dram: model.memory.dram_counters.clone(),
        }
    }
}

fn commonest_wait(stalls: &Stalls) -> Limiter {
    let waits = [
        (stalls.long_scoreboard + stalls.fence, Limiter::MemoryLatency),
        (stalls.memory_queue, Limiter::SharedAndL1),
        (stalls.barrier, Limiter::Barriers),
        (stalls.fixed_latency + stalls.short_scoreboard + stalls.branch, Limiter::Dependences),
    ];
    waits.into_iter().max_by_key(|&(cycles, _)| cycles).expect("there are some").1
}
