//! Gives a graph its registers, in one pass.
//!
//! The code is straight, so every value's next use is known, and the one that is needed last is the
//! one to evict. A value that is in memory stays there until it is needed, often as an operand.

use iced_x86::{Code, Register};
use smallvec::SmallVec;

use super::graph::{
    Action, Address, Base, Entry, Extent, Form, Graph, LOAD, Node, STORE, VECTOR_BYTES, When,
};

const REGISTERS: usize = 16;

/// A general register that is free between instructions.
pub(super) const TEMPORARY: Register = Register::R10D;

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Register(Register),
    Memory(Address),
    Immediate(u8),
}

pub(super) type Operands = SmallVec<[Operand; 4]>;

/// A graph as machine instructions.
#[derive(Default)]
pub struct Section {
    pub(super) instructions: Vec<(Code, Operands)>,
    pub spill_bytes: u32,
    /// It is skipped unless one of these lanes is active.
    pub(super) only_for: Option<u32>,
}

impl Section {
    pub fn of(graph: &Graph<'_>, only_for: Option<u32>) -> Section {
        let entries = &graph.entries[..];
        let mut allocator = Allocator {
            position: 0,
            uses: uses(entries),
            homes: vec![None; entries.len()],
            exposed: Vec::new(),
            registers: [None; REGISTERS],
            pinned: SmallVec::new(),
            free_slots: Vec::new(),
            section: Section { only_for, ..Section::default() },
        };
        for (position, entry) in (0..).zip(entries) {
            if is_needed(entry, &allocator.uses[position as usize]) {
                allocator.entry(Node(position), entry);
            }
        }
        allocator.section
    }
}

impl Graph<'_> {
    /// How many graphs like this one the registers could hold side by side.
    pub fn copies_that_fit(&self) -> usize {
        let mut uses = uses(&self.entries);
        let needs_register =
            |node: Node| !matches!(self.entries[node.0 as usize].action, Action::Load { .. });
        let (mut live, mut most) = (0, 1);
        for (position, entry) in (0..).zip(&self.entries) {
            if is_needed(entry, &uses[position as usize]) {
                for &source in &entry.sources {
                    uses[source.0 as usize].pop();
                    live -=
                        usize::from(uses[source.0 as usize].is_empty() && needs_register(source));
                }
                live += usize::from(matches!(entry.action, Action::Compute { .. }));
                most = most.max(live);
            }
        }
        REGISTERS / most
    }
}

/// The positions of the entries that use a value, with the next one last.
type Uses = SmallVec<[u32; 4]>;

fn is_needed(entry: &Entry, uses: &Uses) -> bool {
    !uses.is_empty() || !matches!(entry.action, Action::Load { .. } | Action::Compute { .. })
}

fn uses(entries: &[Entry]) -> Vec<Uses> {
    let mut uses = vec![Uses::new(); entries.len()];
    for (position, entry) in entries.iter().enumerate().rev() {
        if is_needed(entry, &uses[position]) {
            entry.sources.iter().for_each(|source| uses[source.0 as usize].push(position as u32));
        }
    }
    uses
}

/// Where a value can be loaded from.
#[derive(Clone, Copy)]
struct Home {
    code: Code,
    extent: Extent,
    at: Address,
    lasts: bool,
}

impl Home {
    fn lasting(at: Address) -> Home {
        Home { code: LOAD, extent: Extent::Whole, at, lasts: true }
    }

    fn is_overwritten_at(&self, store: Address) -> bool {
        match (self.at.base, store.base) {
            (Base::Pointer(_), Base::Pointer(_)) => true,
            (own, other) => own == other && (self.at.offset - store.offset).abs() < VECTOR_BYTES,
        }
    }
}

fn named(register: usize, extent: Extent) -> Operand {
    let first = if extent == Extent::Whole { Register::YMM0 } else { Register::XMM0 };
    Operand::Register(first + register as u32)
}

struct Allocator {
    /// That of the entry in hand.
    position: u32,
    uses: Vec<Uses>,
    homes: Vec<Option<Home>>,
    /// The values whose homes a store could overwrite.
    exposed: Vec<Node>,
    registers: [Option<Node>; REGISTERS],
    /// The sources of the instruction in hand, which must not be evicted.
    pinned: SmallVec<[Node; 3]>,
    free_slots: Vec<Address>,
    section: Section,
}

impl Allocator {
    fn entry(&mut self, node: Node, Entry { action, sources, immediate }: &Entry) {
        (self.position, self.pinned) = (node.0, sources.clone());
        for source in sources {
            self.uses[source.0 as usize].pop();
        }
        match *action {
            Action::Load { code, extent, at, when } => {
                self.house(node, Home { code, extent, at, lasts: when == When::Whenever });
                if when == When::InOrder {
                    self.load(node);
                }
            }
            Action::Compute { code, form: Form::MultiplyAdd { to_first, to_second } } => {
                self.multiply_add(
                    node,
                    [code, to_first, to_second],
                    [sources[0], sources[1], sources[2]],
                );
            }
            Action::Compute { code, form } => self.compute(node, code, form, sources, *immediate),
            Action::Store { code, extent, at } => {
                self.store(sources[0], code, extent, at, *immediate);
            }
            Action::Prefetch(at) => self.emit(Code::Prefetcht0_m8, [Operand::Memory(at)], None),
            Action::AddToMask(at) => {
                let (signs, bits) = (self.load(sources[0]), Operand::Register(TEMPORARY));
                self.emit(Code::VEX_Vpmovmskb_r32_ymm, [bits, named(signs, Extent::Whole)], None);
                self.emit(Code::Or_rm32_r32, [Operand::Memory(at), bits], None);
            }
        }
        sources.iter().for_each(|&source| self.release_if_spent(source));
    }

    fn compute(&mut self, node: Node, code: Code, form: Form, sources: &[Node], imm: Option<u8>) {
        let mut sources: SmallVec<[Node; 3]> = sources.into();
        if form == Form::Commutative
            && self.loads(sources[0], sources[1]) > self.loads(sources[1], sources[0])
        {
            sources.swap(0, 1);
        }
        let (dest_extent, memory_operand, memory_extent) = match form {
            Form::Unary => (Extent::Whole, Some(0), Extent::Whole),
            Form::Widening => (Extent::Whole, Some(0), Extent::LowHalf),
            Form::Narrowing => (Extent::LowHalf, Some(0), Extent::Whole),
            Form::Shift => (Extent::Whole, None, Extent::Whole),
            Form::Extract => (Extent::LowHalf, None, Extent::Whole),
            Form::Insert => (Extent::Whole, Some(1), Extent::LowHalf),
            Form::Binary | Form::Commutative => (Extent::Whole, Some(1), Extent::Whole),
            Form::MultiplyAdd { .. } => unreachable!("its result replaces an operand"),
        };
        let mut operands: Operands = (sources.iter().enumerate())
            .filter(|&(index, _)| Some(index) != memory_operand)
            .map(|(_, &source)| named(self.load(source), Extent::Whole))
            .collect();
        if let Some(index) = memory_operand {
            let operand = self.register_or_memory(sources[index], memory_extent);
            operands.insert(index, operand);
        }
        // The result may take a source's register, since that is read first.
        self.pinned.clear();
        operands.insert(0, named(self.claim(node), dest_extent));
        self.emit(code, operands, imm);
    }

    /// The result replaces an operand, so the code that needs the fewest copies is chosen. All
    /// keep the factors in order.
    fn multiply_add(
        &mut self,
        node: Node,
        [to_addend, to_first, to_second]: [Code; 3],
        [x, y, z]: [Node; 3],
    ) {
        let orders = [(to_addend, [z, x, y]), (to_first, [x, z, y]), (to_second, [y, x, z])];
        let copies = |&(_, [replaced, second, third]): &(Code, [Node; 3])| {
            u32::from(self.register_of(replaced).is_none())
                + u32::from(!self.is_spent(replaced))
                + self.loads(second, third)
        };
        let (code, [replaced, second, third]) =
            orders.into_iter().min_by_key(copies).expect("there are three");
        let (old, second) = (self.load(replaced), named(self.load(second), Extent::Whole));
        let third = self.register_or_memory(third, Extent::Whole);
        let dest = if self.is_spent(replaced) {
            self.registers[old] = Some(node);
            old
        } else {
            let dest = self.claim(node);
            self.emit(LOAD, [dest, old].map(|it| named(it, Extent::Whole)), None);
            dest
        };
        self.emit(code, [named(dest, Extent::Whole), second, third], None);
    }

    fn store(&mut self, value: Node, code: Code, extent: Extent, at: Address, imm: Option<u8>) {
        let register = self.load(value);
        for node in std::mem::take(&mut self.exposed) {
            match self.homes[node.0 as usize] {
                Some(home) if home.is_overwritten_at(at) => {
                    self.load(node);
                    self.homes[node.0 as usize] = None;
                }
                Some(_) => self.exposed.push(node),
                None => {}
            }
        }
        self.emit(code, [Operand::Memory(at), named(register, extent)], imm);
        let is_own_memory = matches!(at.base, Base::Frame | Base::Scratch);
        if code == STORE && is_own_memory && self.homes[value.0 as usize].is_none() {
            self.house(value, Home::lasting(at));
        }
    }

    fn emit(&mut self, code: Code, operands: impl IntoIterator<Item = Operand>, imm: Option<u8>) {
        let operands = operands.into_iter().chain(imm.map(Operand::Immediate)).collect();
        self.section.instructions.push((code, operands));
    }

    fn house(&mut self, node: Node, home: Home) {
        self.homes[node.0 as usize] = Some(home);
        if home.at.base != Base::Constants {
            self.exposed.push(node);
        }
    }

    fn is_spent(&self, node: Node) -> bool {
        self.uses[node.0 as usize].is_empty()
    }

    fn release_if_spent(&mut self, node: Node) {
        if self.is_spent(node) {
            let home = self.homes[node.0 as usize].take();
            self.free_slots.extend(home.map(|it| it.at).filter(|at| at.base == Base::Spills));
        }
    }

    fn register_of(&self, node: Node) -> Option<usize> {
        self.registers.iter().position(|&held| held == Some(node))
    }

    fn free_register(&self) -> Option<usize> {
        let is_done_with = |node| self.is_spent(node) && !self.pinned.contains(&node);
        self.registers.iter().position(|held| held.is_none_or(is_done_with))
    }

    /// Where an instruction should read a value from, if that is memory.
    fn memory_operand(&self, node: Node) -> Option<Address> {
        let home = self.homes[node.0 as usize].filter(|home| home.code == LOAD)?;
        let is_not_worth_keeping =
            || self.is_spent(node) || home.lasts && self.free_register().is_none();
        (self.register_of(node).is_none() && is_not_worth_keeping()).then_some(home.at)
    }

    /// How many loads two operands need, if the second may be in memory.
    fn loads(&self, first: Node, second: Node) -> u32 {
        let is_absent = |node| self.register_of(node).is_none();
        u32::from(is_absent(first))
            + u32::from(is_absent(second) && self.memory_operand(second).is_none())
    }

    fn register_or_memory(&mut self, node: Node, extent: Extent) -> Operand {
        self.memory_operand(node).map_or_else(|| named(self.load(node), extent), Operand::Memory)
    }

    fn load(&mut self, node: Node) -> usize {
        self.register_of(node).unwrap_or_else(|| {
            let register = self.claim(node);
            let home = self.homes[node.0 as usize].expect("a value in use is somewhere");
            self.emit(home.code, [named(register, home.extent), Operand::Memory(home.at)], None);
            self.homes[node.0 as usize] = Some(home).filter(|home| home.lasts);
            register
        })
    }

    fn claim(&mut self, node: Node) -> usize {
        let register = self.free_register().unwrap_or_else(|| self.evict());
        self.registers[register] = Some(node);
        register
    }

    /// Frees the register that is wanted last. A value that needs no store counts as twice as far.
    fn evict(&mut self) -> usize {
        let held = self.registers.iter().flatten().copied().enumerate();
        let candidates = held.filter(|(_, node)| !self.pinned.contains(node));
        let distance = |&(_, node): &(usize, Node)| {
            let next = self.uses[node.0 as usize].last().expect("no register is free");
            (next - self.position) << u32::from(self.homes[node.0 as usize].is_some())
        };
        let (register, node) = candidates.max_by_key(distance).expect("few are pinned");
        if self.homes[node.0 as usize].is_none() {
            let slot = self.free_slots.pop().unwrap_or_else(|| {
                let offset = self.section.spill_bytes.cast_signed();
                self.section.spill_bytes += VECTOR_BYTES.cast_unsigned();
                Address { base: Base::Spills, offset }
            });
            self.emit(STORE, [Operand::Memory(slot), named(register, Extent::Whole)], None);
            self.homes[node.0 as usize] = Some(Home::lasting(slot));
        }
        register
    }
}
