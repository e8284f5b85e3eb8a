//! The probes of matrix instructions. Their rows are shared out among the lanes in any way, since
//! the warp acts as one.

use warplift_events::check::{Agent, Effect, Event};
use warplift_ir::{GroupKind, MatrixOp, Space};
use warplift_math::matrix;

use super::memory::Manner;
use super::{Addresses, Scene};
use crate::helpers::matrix::{Descriptor, ROW_BYTES, ROWS, counts, factor_parts};
use crate::lanes::{FULL, WARP_SIZE, per_lane};

fn first_lanes(count: usize) -> u32 {
    !FULL.unbounded_shl(count as u32)
}

impl Scene<'_, '_> {
    pub(super) fn matrix(&self, op: MatrixOp, registers: usize) {
        let is_store = matches!(op, MatrixOp::Store(_) | MatrixOp::StoreRows(_));
        let effect = if is_store { Effect::Store } else { Effect::Load };
        match op {
            MatrixOp::Load(access) | MatrixOp::Store(access) => {
                let (count, bytes) = matrix::lines(&access);
                let elements = u64::from(self.cx.registers.lane(&self.sources[1], 0) as u32);
                let stride = elements * access.ty.bits() as u64 / 8;
                let start = self.addresses(0, access.space, access.offset)[0];
                let lines = per_lane(|line| start.wrapping_add(line as u64 * stride));
                self.together(count, &lines, Manner::plain(effect, access.space, bytes as u32));
            }
            MatrixOp::LoadRows(access) | MatrixOp::StoreRows(access) => {
                let rows = self.addresses(0, access.space, access.offset);
                self.together(
                    registers * ROWS,
                    &rows,
                    Manner::plain(effect, access.space, ROW_BYTES as u32),
                );
            }
            MatrixOp::MultiplyShared { product, a, b } => {
                let (a_parts, b_parts) =
                    factor_parts(&product, counts(&product), self.warp.number as usize);
                let descriptor = |at: usize, major| {
                    Descriptor::new(self.cx.registers.lane(&self.sources[at], 0), major)
                };
                if let Some(major) = a {
                    self.factor(&descriptor(0, major), a_parts);
                }
                self.factor(&descriptor(self.sources.len() - 1, b), b_parts);
            }
            MatrixOp::Transpose | MatrixOp::Multiply(_) => {}
        }
    }

    /// No lane starts before all have arrived, and none goes on before all are done.
    fn together(&self, rows: usize, addresses: &Addresses, manner: Manner<'_>) {
        let meeting = Event::Synced { lanes: FULL, members: FULL };
        self.tell(&meeting);
        self.access(first_lanes(rows), addresses, manner);
        self.tell(&meeting);
    }

    fn factor(&self, descriptor: &Descriptor, parts: impl Iterator<Item = [usize; 2]>) {
        let manner = Manner::plain(Effect::Load, Space::Shared, ROW_BYTES as u32);
        let manner = Manner { agent: Agent::Group(GroupKind::Product), ..manner };
        let rows: Vec<u64> = parts.flat_map(|part| descriptor.rows(part)).collect();
        for rows in rows.chunks(WARP_SIZE) {
            let addresses = per_lane(|lane| rows.get(lane).copied().unwrap_or(0));
            self.access(first_lanes(rows.len()), &addresses, manner);
        }
    }
}
