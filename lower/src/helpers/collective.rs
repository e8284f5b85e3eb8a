//! Shuffles, votes and the other exchanges among a warp's lanes.

use bytemuck::must_cast;
use warplift_ir::{Collective, ReduceOp, ShuffleMode, Type, VoteMode};

use super::{Callout, Context, Helper, Operands, Refusal};
use crate::frame::{Held, Registers};
use crate::lanes::{WARP_SIZE, blend, first_lane, lanes_in, mask_where, per_lane};
use crate::words::Words;

type Values = [u32; WARP_SIZE];

/// What each lane brings to an exchange.
#[derive(Clone, Copy, Default)]
pub(crate) struct Offers {
    value: Values,
    /// A shuffle's `b`, or the high half of a 64-bit value.
    second: Values,
    /// A shuffle's `c`.
    third: Values,
    members: Values,
}

/// What each lane takes away.
#[derive(Default)]
pub(crate) struct Answers {
    value: Values,
    predicate: u32,
}

impl Offers {
    #[inline(always)]
    pub fn read(op: Collective, registers: &Registers<'_>, sources: &[Held]) -> Offers {
        let members = registers.narrow(&sources[sources.len() - 1]);
        let (value, second, third) = match op {
            Collective::Sync | Collective::Elect => Default::default(),
            Collective::Shuffle(_) => (
                registers.narrow(&sources[0]),
                registers.narrow(&sources[1]),
                registers.narrow(&sources[2]),
            ),
            Collective::MatchAny(Type::B64) | Collective::MatchAll(Type::B64) => {
                let wide = registers.wide(&sources[0]);
                let half = |shift: u32| per_lane(|lane| (wide[lane] >> shift) as u32);
                (half(0), half(32), Values::default())
            }
            _ => (registers.narrow(&sources[0]), Values::default(), Values::default()),
        };
        Offers { value, second, third, members }
    }

    /// Takes the offers of some lanes that came by another instruction.
    pub fn merge(&mut self, other: &Offers, lanes: u32) {
        blend(&mut self.value, &other.value, lanes);
        blend(&mut self.second, &other.second, lanes);
        blend(&mut self.third, &other.third, lanes);
        blend(&mut self.members, &other.members, lanes);
    }

    /// Runs the exchange for each team of `present` lanes that is complete, and gives their lanes.
    ///
    /// A team is the lanes that gave the same member mask. It does not wait for exited lanes.
    #[inline(always)]
    pub fn exchange(&self, op: Collective, present: u32, alive: u32, answers: &mut Answers) -> u32 {
        let (mut rest, mut served) = (present, 0);
        while rest != 0 {
            let members = self.members[first_lane(rest)];
            let team = rest & mask_where(|lane| self.members[lane] == members);
            rest &= !team;
            if members & alive & !team == 0 {
                let (value, predicate) = self.answer(op, team);
                blend(&mut answers.value, &value, team);
                answers.predicate |= predicate & team;
                served |= team;
            }
        }
        served
    }

    #[inline(always)]
    fn answer(&self, op: Collective, team: u32) -> (Values, u32) {
        let first = first_lane(team);
        let same_as = |other: usize| {
            let key = |lane: usize| (self.value[lane], self.second[lane]);
            team & mask_where(|lane| key(lane) == key(other))
        };
        let everyone = |value: u32| ([value; WARP_SIZE], 0);
        match op {
            Collective::Sync => everyone(0),
            Collective::Elect => ([first as u32; WARP_SIZE], 1 << first),
            Collective::Shuffle(mode) => {
                let (sources, in_range) = shuffle_sources(mode, &self.second, &self.third);
                (shuffle(must_cast(self.value), &sources, team).to_array(), in_range)
            }
            Collective::Vote(mode) => {
                everyone(vote(mode, team & mask_where(|lane| self.value[lane] != 0), team))
            }
            Collective::MatchAny(_) => (per_lane(same_as), 0),
            Collective::MatchAll(_) if same_as(first) == team => ([team; WARP_SIZE], team),
            Collective::MatchAll(_) => everyone(0),
            Collective::Reduce(op, ty) => {
                let others = lanes_in(team).skip(1).map(|lane| self.value[lane]);
                everyone(others.fold(self.value[first], |a, b| reduce(op, ty, a, b)))
            }
        }
    }
}

/// The lane that each lane of a shuffle reads, and the lanes for which that was in range.
#[inline(always)]
pub(crate) fn shuffle_sources(mode: ShuffleMode, b: &Values, c: &Values) -> (Values, u32) {
    let segments = per_lane(|lane| (c[lane] >> 8 & 31).cast_signed());
    let start = |lane: usize| lane as i32 & segments[lane];
    let limits = per_lane(|lane| start(lane) | c[lane].cast_signed() & 31 & !segments[lane]);
    let b = per_lane(|lane| (b[lane] & 31).cast_signed());
    let others = match mode {
        ShuffleMode::Up => per_lane(|lane| lane as i32 - b[lane]),
        ShuffleMode::Down => per_lane(|lane| lane as i32 + b[lane]),
        ShuffleMode::Bfly => per_lane(|lane| lane as i32 ^ b[lane]),
        ShuffleMode::Idx => per_lane(|lane| start(lane) | b[lane] & !segments[lane]),
    };
    let in_range = match mode {
        ShuffleMode::Up => mask_where(|lane| others[lane] >= limits[lane]),
        _ => mask_where(|lane| others[lane] <= limits[lane]),
    };
    let mut sources = per_lane(|lane| lane as u32);
    blend(&mut sources, &per_lane(|lane| others[lane].cast_unsigned()), in_range);
    (sources, in_range)
}

/// Reading a lane outside the team is undefined, and gives zero here.
#[inline(always)]
fn shuffle(values: Words, sources: &Values, team: u32) -> Words {
    values.select(team, Words::splat(0)).permute(must_cast(*sources))
}

#[inline(always)]
fn vote(mode: VoteMode, ayes: u32, team: u32) -> u32 {
    match mode {
        VoteMode::Ballot => ayes,
        VoteMode::Any => u32::from(ayes != 0),
        VoteMode::All => u32::from(ayes == team),
        VoteMode::Uni => u32::from(ayes == team || ayes == 0),
    }
}

#[inline(always)]
fn reduce(op: ReduceOp, ty: Type, a: u32, b: u32) -> u32 {
    let rank = |value: &u32| if ty.is_signed() { value ^ 1 << 31 } else { *value };
    match op {
        ReduceOp::Add => a.wrapping_add(b),
        ReduceOp::Min => std::cmp::min_by_key(a, b, rank),
        ReduceOp::Max => std::cmp::max_by_key(a, b, rank),
        ReduceOp::And => a & b,
        ReduceOp::Or => a | b,
        ReduceOp::Xor => a ^ b,
    }
}

impl Answers {
    #[inline(always)]
    pub fn write(&self, registers: &mut Registers<'_>, dests: &[Held], lanes: u32) {
        if let Some(dest) = dests.first() {
            registers.set(dest, lanes, |lane| self.value[lane].into());
        }
        if let Some(dest) = dests.get(1) {
            registers.set_mask(dest, lanes, self.predicate);
        }
    }
}

pub(super) fn callout(op: Collective, operands: Operands) -> Callout {
    let Some(&Held::Constant(members, _)) = operands.sources.last() else {
        return Callout::of(Exchange { op, operands });
    };
    let members = members as u32;
    match (op, &operands.sources[..]) {
        (Collective::Shuffle(mode), &[_, Held::Constant(b, _), Held::Constant(c, _), _]) => {
            let (sources, in_range) = shuffle_sources(mode, &[b as u32; _], &[c as u32; _]);
            Callout::of(FixedShuffle { members, sources, in_range, operands })
        }
        (Collective::Vote(_) | Collective::Sync, _) => {
            Callout::of(FixedVote { members, op, operands })
        }
        _ => Callout::of(Exchange { op, operands }),
    }
}

#[inline(always)]
fn require_members(cx: &mut Context<'_>, members: u32, mask: u32) -> Result<(), Refusal> {
    if members & cx.registers.header().alive & !mask == 0 {
        Ok(())
    } else {
        Err(Refusal::Incomplete)
    }
}

/// A shuffle whose pattern and members are constants, as in nearly every reduction and scan.
struct FixedShuffle {
    members: u32,
    sources: Values,
    in_range: u32,
    operands: Operands,
}

impl Helper for FixedShuffle {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        require_members(cx, self.members, mask)?;
        let Operands { dests, sources, .. } = &self.operands;
        let value = shuffle(cx.registers.words(&sources[0]), &self.sources, mask);
        cx.registers.set_words(&dests[0], mask, value);
        if let Some(dest) = dests.get(1) {
            cx.registers.set_mask(dest, mask, self.in_range);
        }
        Ok(())
    }
}

/// A vote or a `__syncwarp()` whose members are a constant.
struct FixedVote {
    members: u32,
    op: Collective,
    operands: Operands,
}

impl Helper for FixedVote {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        require_members(cx, self.members, mask)?;
        if let Collective::Vote(mode) = self.op {
            let answer = vote(mode, cx.registers.mask(&self.operands.sources[0]) & mask, mask);
            cx.registers.set(&self.operands.dests[0], mask, |_| answer.into());
        }
        Ok(())
    }
}

/// An exchange whose lanes are expected to arrive together.
struct Exchange {
    op: Collective,
    operands: Operands,
}

impl Helper for Exchange {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let offers = Offers::read(self.op, &cx.registers, &self.operands.sources);
        let mut answers = Answers::default();
        if offers.exchange(self.op, mask, cx.registers.header().alive, &mut answers) != mask {
            return Err(Refusal::Incomplete);
        }
        answers.write(&mut cx.registers, &self.operands.dests, mask);
        Ok(())
    }
}
