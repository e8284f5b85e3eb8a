//! The machine operations for memory and matrix instructions, and the order that they must keep.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use warplift_ir::{
    Access, AtomicOp, CopyOp, Instruction, MatrixAccess, MatrixElement, MatrixFamily, MatrixOp,
    MatrixProduct, MbarrierOp, Op, Operand, Ordering, Reg, Scope, Space,
};

use super::class::Class;
use super::graph::{Form, Producer, Value, union};
use super::select::Selector;
use crate::access::SECTOR_BYTES;
use crate::program::{Atomic, Effect, Site, Usage};

/// What the scheduler expects of a load from global memory, so that its users come late.
const GLOBAL_PATIENCE: u32 = 400;

/// How far back an access looks for others that it must follow.
const MAX_LOOK_BACK: usize = 64;

/// The memory operations since the last wall.
#[derive(Default)]
pub(super) struct History {
    touches: Vec<Touch>,
    /// Loads of shared memory that neighbours can join, by base and aligned offset.
    open_loads: FxHashMap<(Option<Reg>, i64), OpenLoad>,
    /// Likewise the positions of stores, by sector.
    open_stores: FxHashMap<(Operand, i64), (usize, usize)>,
}

struct Touch {
    node: usize,
    space: Space,
    writes: bool,
    /// Its base, while that register is unchanged, and the bytes from there.
    place: Option<(Operand, std::ops::Range<i64>)>,
}

#[derive(Clone, Copy)]
struct OpenLoad {
    node: usize,
    position: (usize, usize),
    offset: i64,
}

impl History {
    pub fn stop_merging(&mut self) {
        self.open_loads.clear();
        self.open_stores.clear();
    }

    pub fn forget(&mut self, reg: Reg) {
        self.open_stores.retain(|(base, _), _| base.reg() != Some(reg));
        self.open_loads.retain(|&(base, _), _| base != Some(reg));
        for touch in self.touches.iter_mut().rev().take(MAX_LOOK_BACK) {
            touch.place.take_if(|(base, _)| base.reg() == Some(reg));
        }
    }
}

impl Touch {
    fn must_precede(&self, later: &Touch) -> bool {
        let may_overlap = match (&self.place, &later.place) {
            (Some((a, first)), Some((b, second))) if a == b => {
                first.start < second.end && second.start < first.end
            }
            _ => true,
        };
        let spaces = [self.space, later.space];
        (self.writes || later.writes)
            && (spaces[0] == spaces[1] || spaces.contains(&Space::Generic))
            && may_overlap
    }
}

impl Selector<'_> {
    pub(super) fn memory(&mut self, it: &Instruction, sources: &[Value]) -> Value {
        let base = self.unfold(&sources[0], &[Form::Offset]).unwrap_or_else(|| sources[0].clone());
        let inputs = union([&base].into_iter().chain(&sources[1..]));
        if let [Producer::Node(address)] = base[..]
            && self.graph.nodes[address].class == Class::WideMultiply
        {
            // The assembler works an address out just before its use, in a spare pair of registers.
            self.graph.nodes[address].words = 0;
        }
        match it.op {
            Op::Load(access) => self.load(access, it.sources[0], inputs),
            Op::Store(access) => {
                let bytes = self.join_store(access, it.sources[0]);
                self.add_site(access.bytes(), Usage::Write { bytes });
                self.access(Effect::Store, access, it.sources[0], inputs)
            }
            Op::Atomic(op, access) => {
                self.add_site(access.bytes(), Usage::Atomic(self.atomic(op, access, it)));
                let effect = Effect::Update { has_result: !it.dests.is_empty() };
                self.access(effect, access, it.sources[0], inputs)
            }
            Op::Copy(CopyOp::Small { bytes, .. }) => {
                self.add_site(bytes.into(), Usage::Copy);
                self.root(Class::Memory, Effect::SmallCopy, inputs)
            }
            Op::Matrix(op) => self.matrix(op, inputs, it),
            _ => {
                self.add_site(0, Usage::Other);
                self.wall(Class::Memory, Effect::BulkCopy, inputs)
            }
        }
    }

    pub(super) fn ordering(&mut self, it: &Instruction, inputs: Value) -> Value {
        match it.op {
            Op::Group(op) => self.wall(Class::Uniform, Effect::Group(op), inputs),
            Op::Fence(scope) => self.wall(Class::Uniform, Effect::Fence(scope), inputs),
            Op::Mbarrier(op) if op != MbarrierOp::PendingCount => {
                self.add_site(8, Usage::Mbarrier);
                let waits = matches!(op, MbarrierOp::Test(_));
                self.wall(Class::Memory, Effect::Mbarrier { waits }, inputs)
            }
            _ => self.node(Class::Integer, inputs),
        }
    }

    pub(super) fn look_up(&mut self, inputs: Value) -> Value {
        self.add_site(0, Usage::Read);
        let value = self.root(Class::Texture, Effect::Load, inputs);
        self.expect(Space::Global);
        value
    }

    /// Gives the instruction in hand a record. The copies of an unrolled one get the same.
    pub(super) fn add_site(&mut self, bytes: u32, usage: Usage) {
        let site = Site { record: self.graph.records, bytes: bytes as u8, usage };
        self.blocks[self.origin.block as usize].sites[self.position] = Some(site);
        (self.origin.record, self.graph.records) = (site.record, site.record + 1);
    }

    fn atomic(&self, op: AtomicOp, access: Access, it: &Instruction) -> Atomic {
        let source = |index: usize| self.facts.of(it.sources[index]);
        match op {
            _ if access.ty.is_float() => Atomic::Float,
            AtomicOp::Cas | AtomicOp::Exch | AtomicOp::Inc | AtomicOp::Dec => Atomic::Integer,
            _ if source(0).is_uniform => Atomic::Combined,
            AtomicOp::Add if it.dests.is_empty() && source(1).bits == Some(1) => Atomic::Increment,
            _ => Atomic::Integer,
        }
    }

    fn load(&mut self, access: Access, base: Operand, inputs: Value) -> Value {
        let indexed = if self.facts.of(base).is_uniform { Class::Uniform } else { Class::Constant };
        match access.space {
            Space::Param | Space::Const if self.facts.of(base).bits.is_some() => {
                return self.node(Class::Uniform, inputs);
            }
            Space::Param => return self.node(indexed, inputs),
            Space::Const => {
                self.add_site(access.bytes(), Usage::Read);
                return self.root(indexed, Effect::Load, inputs);
            }
            Space::Shared if access.ordering == Ordering::Weak => {
                if let Some(node) = self.merge(access, base) {
                    return smallvec![Producer::Node(node)];
                }
            }
            _ => {}
        }
        let stays_local = matches!(
            access.ordering,
            Ordering::Weak
                | Ordering::ReadOnly
                | Ordering::Relaxed(Scope::Cta)
                | Ordering::Acquire(Scope::Cta)
        );
        self.add_site(access.bytes(), if stays_local { Usage::Read } else { Usage::ReadPastL1 });
        self.access(Effect::Load, access, base, inputs)
    }

    /// Makes a load part of an earlier, wider one, as far as its base is known to be aligned.
    fn merge(&mut self, access: Access, base: Operand) -> Option<usize> {
        let fact = self.facts.of(base);
        let (reg, offset, width) = match fact.bits {
            Some(bits) => (None, access.offset.wrapping_add_unsigned(bits), 16),
            None => (base.reg(), access.offset, 1 << fact.zeros.min(4)),
        };
        if access.bytes() < 4 || i64::from(access.bytes()) >= width {
            return None;
        }
        let (node, position) =
            (self.graph.nodes.len(), (self.origin.block as usize, self.position));
        let key = (reg, offset.div_euclid(width));
        let open =
            *self.history.open_loads.entry(key).or_insert(OpenLoad { node, position, offset });
        if open.node == node {
            return None;
        }
        let site = self.blocks[open.position.0].sites[open.position.1].as_mut()?;
        let covering = ((open.offset ^ offset) as u8 + 1).next_power_of_two();
        site.bytes = site.bytes.max(covering).max(access.bytes() as u8);
        Some(open.node)
    }

    /// The bytes that a store sends on itself, which are none if an earlier one takes them along.
    fn join_store(&mut self, access: Access, base: Operand) -> u8 {
        let (bytes, position) = (access.bytes() as u8, (self.origin.block as usize, self.position));
        let key = (base, access.offset.div_euclid(SECTOR_BYTES as i64));
        let (block, first) = *self.history.open_stores.entry(key).or_insert(position);
        let can_join =
            matches!(access.space, Space::Global | Space::Generic) && !access.ordering.is_strong();
        match &mut self.blocks[block].sites[first] {
            Some(Site { usage: Usage::Write { bytes: all }, .. })
                if can_join && (block, first) != position =>
            {
                *all = all.saturating_add(bytes);
                0
            }
            _ => bytes,
        }
    }

    fn access(&mut self, effect: Effect, access: Access, base: Operand, inputs: Value) -> Value {
        let value = self.root(Class::Memory, effect, inputs);
        let span = access.offset..access.offset.saturating_add(access.bytes().into());
        if access.ordering != Ordering::ReadOnly {
            let is_strong = access.ordering.is_strong();
            self.order(
                access.space,
                effect != Effect::Load || is_strong,
                (!is_strong).then_some((base, span)),
            );
        }
        self.expect(access.space);
        value
    }

    fn expect(&mut self, space: Space) {
        self.last().patience = if space == Space::Shared { 0 } else { GLOBAL_PATIENCE };
    }

    /// Keeps the last node behind the earlier accesses that it may conflict with.
    fn order(
        &mut self,
        space: Space,
        writes: bool,
        place: Option<(Operand, std::ops::Range<i64>)>,
    ) {
        let touch = Touch { node: self.graph.nodes.len() - 1, space, writes, place };
        let recent = self.history.touches.iter().rev().take(MAX_LOOK_BACK);
        self.graph.nodes[touch.node].after =
            recent.filter(|it| it.must_precede(&touch)).map(|it| it.node).collect();
        if writes && matches!(space, Space::Shared | Space::Generic) {
            self.history.open_loads.clear();
        }
        self.history.touches.push(touch);
    }

    fn matrix(&mut self, op: MatrixOp, inputs: Value, it: &Instruction) -> Value {
        let (space, writes) = match op {
            MatrixOp::Multiply(product) => return self.multiply(product, inputs),
            MatrixOp::MultiplyShared { product, a, .. } => {
                // The four warps read B once between them, and each its own rows of A.
                let (shape, bits) = (product.shape, product.a.bits() as u32);
                let rows = u32::from(shape.n) / 4 + if a.is_some() { 16 } else { 0 };
                let passes = (rows * u32::from(shape.k) * bits).div_ceil(1024) as u16;
                let cycles = (self.arithmetic_cycles(product) / 4).min(u16::MAX.into()) as u16;
                // Its accumulators are ready when a wait says so, and not before.
                self.wall(Class::Tensor(0), Effect::Product { cycles, passes }, inputs);
                return self.node(Class::Uniform, Value::new());
            }
            MatrixOp::Transpose => {
                let latency = self.timing.shared.shuffle_latency as u16;
                return self.root(Class::Memory, Effect::Exchange { passes: 1, latency }, inputs);
            }
            MatrixOp::Load(access) => (self.tile(access, it.dests.len(), &inputs), false),
            MatrixOp::Store(access) => (self.tile(access, it.sources.len() - 2, &inputs), true),
            MatrixOp::LoadRows(access) => (access.space, false),
            MatrixOp::StoreRows(access) => (access.space, true),
        };
        self.add_site(16, Usage::Rows { writes });
        let value =
            self.root(Class::Memory, if writes { Effect::Store } else { Effect::Load }, inputs);
        self.order(space, writes, None);
        self.expect(space);
        value
    }

    /// Only shared memory has an instruction for a whole tile. Elsewhere there are several, of
    /// which all but one are here just to take their turns.
    fn tile(&mut self, access: MatrixAccess, registers: usize, inputs: &Value) -> Space {
        let extra = if access.space == Space::Shared { 1 } else { registers.min(4) };
        (0..extra).for_each(|_| _ = self.root(Class::Either, Effect::None, inputs.clone()));
        access.space
    }

    /// A large `wmma` is several instructions side by side.
    fn multiply(&mut self, product: MatrixProduct, inputs: Value) -> Value {
        let parts = if product.family == MatrixFamily::Wmma { 2 } else { 1 };
        let class = Class::Tensor(self.arithmetic_cycles(product).div_ceil(parts));
        let earlier: Vec<Value> = (0..parts).map(|_| self.node(class, inputs.clone())).collect();
        union(&earlier)
    }

    fn arithmetic_cycles(&self, product: MatrixProduct) -> u32 {
        let products = super::flops::multiplications(product);
        match product.a {
            MatrixElement::F64 => products.div_ceil(self.timing.tensor.fp64_products),
            ty => (products * ty.bits() as u32 / 16).div_ceil(self.timing.tensor.fp16_products),
        }
    }
}
