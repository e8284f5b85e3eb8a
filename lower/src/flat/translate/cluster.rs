//! Addresses in the shared memory of a cluster.
//!
//! As on hardware, such an address has a block's rank in its top byte, and the address of a shared
//! variable has that of its own block. A kernel that never looks beyond its block cannot tell, so
//! its addresses stay plain offsets. In any other, an access to the block's own memory first takes
//! the rank off, and an access to the cluster's becomes a generic one.

use warplift_ir::Type::{S32, U32, U64};
use warplift_ir::{Compute, Instruction, IntOp, Op, ProductPart, Relation, Space, Special, Type};

use super::Translator;
use crate::flat::builder::narrow;
use crate::flat::reach::{CallGraph, instructions};
use crate::flat::{Preset, Source, Width};

/// The position of the rank in an address.
const RANK_SHIFT: u64 = 24;

/// Whether any of a kernel's code handles addresses in its cluster.
pub(super) fn is_addressed(graph: &CallGraph) -> bool {
    graph.nodes.iter().flat_map(|node| instructions(&node.body)).any(|inst| match inst.op {
        Op::MapToBlock | Op::BlockOfAddress => true,
        Op::ToGeneric(space, _) | Op::FromGeneric(space, _) => space == Space::Cluster,
        Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
            access.space == Space::Cluster
        }
        _ => false,
    })
}

impl Translator<'_> {
    pub(super) fn map_to_block(&mut self, inst: &Instruction) {
        let [address, rank] = [0, 1].map(|index| self.exact(inst.sources[index], U32));
        let offset = self.b.int(IntOp::And, U32, &[address, narrow((1 << RANK_SHIFT) - 1)]);
        let start = self.b.int(IntOp::Shl, U32, &[rank, narrow(RANK_SHIFT)]);
        let mapped = self.b.int(IntOp::Add, U32, &[start, offset]);
        self.assign(inst.dests[0], mapped, U32);
    }

    pub(super) fn block_of_address(&mut self, inst: &Instruction) {
        let address = self.exact(inst.sources[0], U32);
        let rank = self.b.int(IntOp::Shr, U32, &[address, narrow(RANK_SHIFT)]);
        self.assign(inst.dests[0], rank, U32);
    }

    /// `cvta`. libcu++ converts another block's address with plain `.shared`, so both spaces are alike.
    pub(super) fn rebase_in_cluster(&mut self, op: IntOp, ty: Type, inst: &Instruction) {
        let address = if op == IntOp::Add {
            let address = self.exact(inst.sources[0], U32);
            let generic = self.cluster_to_generic(address);
            self.b.resize(generic, U64, ty)
        } else {
            let generic = self.exact(inst.sources[0], U64);
            let address = self.generic_to_cluster(generic);
            self.b.resize(address, U32, ty)
        };
        self.assign(inst.dests[0], address, ty);
    }

    /// Adds the block's rank to an offset in its shared memory, or subtracts it from an address.
    pub(super) fn apply_rank(&mut self, op: IntOp, value: Source, ty: Type) -> Source {
        if !self.has_ranked_addresses {
            return value;
        }
        let rank = self.preset(Preset::Special(Special::ClusterCtaRank));
        let start = self.b.int(IntOp::Shl, U32, &[rank, narrow(RANK_SHIFT)]);
        let start = self.b.resize(start, U32, ty);
        self.b.int(op, ty, &[value, start])
    }

    /// The generic address for one in the cluster. That of a block that is missing is illegal.
    pub(super) fn cluster_to_generic(&mut self, address: Source) -> Source {
        // Rounding keeps the rank of a pointer that is just below its block's memory.
        let rounded = self.b.int(IntOp::Add, U32, &[address, narrow(1 << (RANK_SHIFT - 1))]);
        let rank = self.b.int(IntOp::Shr, U32, &[rounded, narrow(RANK_SHIFT)]);
        let gaps = self.gaps_before(rank);
        let offset = self.b.int(IntOp::Sub, U32, &[address, gaps]);
        let offset = self.b.resize(offset, S32, U64);
        let base = self.cluster_base();
        let generic = self.b.int(IntOp::Add, U64, &[base, offset]);

        let blocks = self.preset(Preset::Special(Special::ClusterNctaRank));
        let exists = self.b.compare(Relation::Lt, U32, rank, blocks).into();
        let illegal = self.b.resize(address, U32, U64);
        self.b.compute(Compute::Select(U64), Width::Wide, &[generic, illegal, exists]).into()
    }

    fn generic_to_cluster(&mut self, generic: Source) -> Source {
        let base = self.cluster_base();
        let offset = self.b.int(IntOp::Sub, U64, &[generic, base]);
        let offset = self.b.resize(offset, U64, U32);
        let stride_bits = self.preset(Preset::ClusterStrideBits);
        let rank = self.b.int(IntOp::Shr, U32, &[offset, stride_bits]);
        let gaps = self.gaps_before(rank);
        self.b.int(IntOp::Add, U32, &[offset, gaps])
    }

    /// How much further a block's memory starts in the cluster's addresses than in the host's.
    fn gaps_before(&mut self, rank: Source) -> Source {
        let stride_bits = self.preset(Preset::ClusterStrideBits);
        let stride = self.b.int(IntOp::Shl, U32, &[narrow(1), stride_bits]);
        let gap = self.b.int(IntOp::Sub, U32, &[narrow(1 << RANK_SHIFT), stride]);
        self.b.int(IntOp::Mul(ProductPart::Low), U32, &[rank, gap])
    }

    fn cluster_base(&mut self) -> Source {
        self.b.registers.preset(Preset::WindowBase(Space::Cluster), Width::Wide).into()
    }

    fn preset(&mut self, preset: Preset) -> Source {
        self.b.registers.preset(preset, Width::Narrow).into()
    }
}
