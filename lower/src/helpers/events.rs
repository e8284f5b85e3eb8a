//! Tells a timing model where a warp goes and what it touches.

use warplift_events::{Cue, Event};
use warplift_ir::{BlockId, CopyOp, MatrixAccess, MatrixOp, Space};

use super::{Callout, Context, Helper, Operands, Refusal};
use crate::flat::{Action, Flat, Inst};
use crate::frame::{Header, Held, Window, window_index};
use crate::lanes::{FULL, WARP_SIZE, first_lane, lanes_in, per_lane};
use crate::watch::is_gate;

/// A `wmma` tile goes as hardware moves it: so many bytes of one line after another.
const TILE_PIECE: usize = 16;

/// Announces a block, and refuses it if the warp is to pause first.
pub(crate) struct Entry {
    block: BlockId,
    is_gated: bool,
}

impl Entry {
    pub fn new(flat: &Flat, block: BlockId) -> Entry {
        Entry { block, is_gated: flat.block(block).insts.first().is_some_and(is_gate) }
    }

    pub fn callout(self) -> Callout {
        Callout::of(self)
    }

    #[inline(always)]
    pub fn pauses(&self, cx: &mut Context<'_>, lanes: u32) -> bool {
        if cx.registers.header().take_announcement(self.block) {
            return false;
        }
        let cue = cx.host.enter(self.block, lanes, self.is_gated);
        cx.is_hushed = cue == Cue::Hush;
        let pauses = cue == Cue::Pause;
        if pauses {
            cx.registers.header().announce(self.block);
        }
        pauses
    }
}

impl Helper for Entry {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        if self.pauses(cx, mask) { Err(Refusal::Incomplete) } else { Ok(()) }
    }
}

pub(super) fn probe(inst: &Inst, instruction: u32, operands: Operands) -> Callout {
    let Operands { sources, local_stride, .. } = operands;
    let site = |source: usize, space, offset| Site {
        instruction,
        base: sources[source].clone(),
        space,
        offset,
        local_stride,
    };
    match inst.action {
        Action::Load(access) | Action::Store(access) | Action::Atomic(_, access) => {
            Callout::of(Accesses([site(0, access.space, access.offset)], FULL))
        }
        Action::Copy(CopyOp::Small { offsets: [to, from], .. }) => {
            Callout::of(Accesses([site(0, Space::Shared, to), site(1, Space::Global, from)], FULL))
        }
        Action::Copy(_) | Action::Texture(_) => Callout::of(BulkCopy { instruction }),
        Action::Mbarrier(_) | Action::Await(_) => {
            Callout::of(Accesses([site(0, Space::Cluster, 0)], FULL))
        }
        Action::Matrix(MatrixOp::LoadRows(rows) | MatrixOp::StoreRows(rows)) => {
            let matrices = inst.dests.len() + sources.len() - 1;
            let lanes = FULL >> (WARP_SIZE - 8 * matrices);
            Callout::of(Accesses([site(0, rows.space, rows.offset)], lanes))
        }
        Action::Matrix(MatrixOp::Load(access) | MatrixOp::Store(access)) => {
            let site = site(0, access.space, access.offset);
            Callout::of(Tile { site, access, stride: sources[1].clone() })
        }
        Action::Sleep => Callout::of(Sleep { instruction, time: sources[0].clone() }),
        action => unreachable!("{action:?} is not probed"),
    }
}

/// An address operand.
struct Site {
    instruction: u32,
    base: Held,
    space: Space,
    offset: i64,
    local_stride: u64,
}

impl Site {
    /// A generic access is taken to be wholly in one space: that of its first lane, or the
    /// cluster's if another goes to some other block.
    #[inline(always)]
    fn record(&self, cx: &mut Context<'_>, lanes: u32, bases: [u64; WARP_SIZE]) {
        let mut addresses = per_lane(|lane| bases[lane].wrapping_add_signed(self.offset));
        let header = cx.registers.header();
        let (space, start) = match self.space {
            Space::Generic => match self.window_of(header, addresses[first_lane(lanes)]) {
                own @ (Space::Shared, _) if header.cluster.size > header.cluster_stride => {
                    let mut windows =
                        lanes_in(lanes).map(|lane| self.window_of(header, addresses[lane]));
                    windows.find(|(space, _)| *space == Space::Cluster).unwrap_or(own)
                }
                window => window,
            },
            Space::Cluster => (Space::Cluster, header.cluster.base),
            space => (space, 0),
        };
        if space != Space::Global {
            let stride = if (self.space, space) == (Space::Generic, Space::Local) {
                self.local_stride
            } else {
                0
            };
            let start = |lane: usize| start + lane as u64 * stride;
            addresses = per_lane(|lane| (addresses[lane].wrapping_sub(start(lane)) as u32).into());
        }
        let instruction = self.instruction;
        cx.host.record(Event::Access { instruction, space, lanes, addresses: &addresses });
    }

    fn window_of(&self, header: &Header, address: u64) -> (Space, u64) {
        let window = |space| match (space, window_index(space)) {
            (Space::Local, Some(index)) => {
                Window { size: self.local_stride * WARP_SIZE as u64, ..header.windows[index] }
            }
            (_, Some(index)) => header.windows[index],
            (_, None) => header.cluster,
        };
        let spaces = [Space::Shared, Space::Local, Space::Cluster, Space::Const, Space::Param];
        let holds = |&space: &Space| address.wrapping_sub(window(space).base) < window(space).size;
        spaces.into_iter().find(holds).map_or((Space::Global, 0), |it| (it, window(it).base))
    }
}

/// An instruction's addresses, and the lanes that can have them.
struct Accesses<const COUNT: usize>([Site; COUNT], u32);

impl<const COUNT: usize> Helper for Accesses<COUNT> {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        if cx.is_hushed || mask & self.1 == 0 {
            return Ok(());
        }
        for site in &self.0 {
            site.record(cx, mask & self.1, cx.registers.wide(&site.base));
        }
        Ok(())
    }
}

struct Tile {
    site: Site,
    access: MatrixAccess,
    stride: Held,
}

impl Helper for Tile {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        // The instruction itself is about to be refused, until its other lanes have come.
        if mask != FULL || cx.is_hushed {
            return Ok(());
        }
        let (lines, bytes) = warplift_math::matrix::lines(&self.access);
        let (start, elements) =
            (cx.registers.lane(&self.site.base, 0), cx.registers.lane(&self.stride, 0) as u32);
        let stride = u64::from(elements) * self.access.ty.bits() as u64 / 8;
        let pieces = lines * bytes.div_ceil(TILE_PIECE);
        let address = |piece: usize| {
            let (line, column) = (piece % lines, piece / lines * TILE_PIECE);
            start.wrapping_add(line as u64 * stride + column as u64)
        };
        for first in (0..pieces).step_by(WARP_SIZE) {
            let lanes = FULL >> (first + WARP_SIZE).saturating_sub(pieces);
            self.site.record(cx, lanes, per_lane(|lane| address(first + lane)));
        }
        Ok(())
    }
}

struct BulkCopy {
    instruction: u32,
}

impl Helper for BulkCopy {
    fn run(&self, cx: &mut Context<'_>, _: u32) -> Result<(), Refusal> {
        cx.host.record(Event::Copy { instruction: self.instruction });
        Ok(())
    }
}

struct Sleep {
    instruction: u32,
    time: Held,
}

impl Helper for Sleep {
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let nanoseconds = cx.registers.lane(&self.time, first_lane(mask)) as u32;
        cx.host.record(Event::Sleep { instruction: self.instruction, nanoseconds });
        Ok(())
    }
}
