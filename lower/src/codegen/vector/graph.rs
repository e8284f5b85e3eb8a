//! Machine instructions on values that are assigned once, in the order in which they will run.

use iced_x86::Code;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) const VECTOR_BYTES: i32 = 32;

/// The only load that another instruction can do for itself.
pub(super) const LOAD: Code = Code::VEX_Vmovups_ymm_ymmm256;
pub(super) const STORE: Code = Code::VEX_Vmovups_ymmm256_ymm;

/// The vector that an entry of a graph gives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node(pub(super) u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Base {
    Frame,
    Scratch,
    Constants,
    Spills,
    /// One of the checked addresses in device memory that the routine is given.
    Pointer(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Base,
    pub offset: i32,
}

impl Address {
    pub fn plus(self, bytes: i32) -> Address {
        Address { offset: self.offset + bytes, ..self }
    }
}

/// When a load may be done.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum When {
    /// Whenever the value is needed, since no other host thread writes there.
    Whenever,
    /// At its first use, and then never again.
    Once,
    /// Once, and before whatever follows it.
    InOrder,
}

/// Which operands an instruction has after its destination, and whether each is a whole register
/// or the low half of one. The one marked `/m` may be in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Form {
    /// `ymm/m`
    Unary,
    /// `xmm/m`
    Widening,
    /// `ymm/m`, to a half.
    Narrowing,
    /// `ymm`
    Shift,
    /// `ymm`, to a half.
    Extract,
    /// `ymm, ymm/m`, and for a blend a last `ymm`.
    Binary,
    /// The same, in either order.
    Commutative,
    /// `ymm, xmm/m`
    Insert,
    /// Two factors, and an addend that the result replaces. These codes replace a factor instead.
    MultiplyAdd { to_first: Code, to_second: Code },
}

/// How much of a register a store names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Extent {
    Whole,
    LowHalf,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Action {
    Load {
        code: Code,
        extent: Extent,
        at: Address,
        when: When,
    },
    Compute {
        code: Code,
        form: Form,
    },
    Store {
        code: Code,
        extent: Extent,
        at: Address,
    },
    Prefetch(Address),
    /// Sets a bit of a 32-bit mask, in memory that no load reads, for each byte that is negative.
    AddToMask(Address),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Entry {
    pub action: Action,
    pub sources: SmallVec<[Node; 3]>,
    pub immediate: Option<u8>,
}

#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub struct Constant(pub(super) [u32; 8]);

/// The constants of all the graphs of a routine.
#[derive(Default)]
pub struct Constants {
    pub(super) table: Vec<Constant>,
    places: FxHashMap<[u32; 8], usize>,
}

/// Asking twice for the same instruction gives one node, and one that nothing uses costs nothing.
///
/// That goes for loads too, so none may be asked for after a store to the words that it wants.
pub struct Graph<'a> {
    pub(super) entries: Vec<Entry>,
    known: FxHashMap<Entry, Node>,
    constants: &'a mut Constants,
}

impl<'a> Graph<'a> {
    pub fn new(constants: &'a mut Constants) -> Graph<'a> {
        Graph { entries: Vec::new(), known: FxHashMap::default(), constants }
    }

    pub fn prefetch(&mut self, at: Address) {
        self.entries.push(Entry {
            action: Action::Prefetch(at),
            sources: SmallVec::new(),
            immediate: None,
        });
    }

    fn value(&mut self, action: Action, sources: &[Node], immediate: Option<u8>) -> Node {
        let entry = Entry { action, sources: sources.into(), immediate };
        *self.known.entry(entry).or_insert_with_key(|entry| {
            self.entries.push(entry.clone());
            Node(self.entries.len() as u32 - 1)
        })
    }

    pub(super) fn effect(&mut self, action: Action, source: Node, immediate: Option<u8>) {
        self.entries.push(Entry { action, sources: [source][..].into(), immediate });
    }

    pub(super) fn read(&mut self, code: Code, at: Address, when: When) -> Node {
        self.value(Action::Load { code, extent: Extent::Whole, at, when }, &[], None)
    }

    pub(super) fn read_half(&mut self, at: Address, when: When) -> Node {
        let (code, extent) = (Code::VEX_Vmovups_xmm_xmmm128, Extent::LowHalf);
        self.value(Action::Load { code, extent, at, when }, &[], None)
    }

    pub(super) fn words(&mut self, words: [u32; 8]) -> Node {
        let Constants { table, places } = self.constants;
        let place = *places.entry(words).or_insert_with(|| {
            table.push(Constant(words));
            table.len() - 1
        });
        let at = Address { base: Base::Constants, offset: place as i32 * VECTOR_BYTES };
        self.read(LOAD, at, When::Whenever)
    }

    pub(super) fn apply(&mut self, form: Form, code: Code, sources: &[Node]) -> Node {
        self.value(Action::Compute { code, form }, sources, None)
    }

    pub(super) fn apply_with(&mut self, form: Form, code: Code, sources: &[Node], imm: u8) -> Node {
        self.value(Action::Compute { code, form }, sources, Some(imm))
    }

    pub(super) fn binary(&mut self, code: Code, x: Node, y: Node) -> Node {
        self.apply(Form::Binary, code, &[x, y])
    }

    pub(super) fn high_half(&mut self, x: Node) -> Node {
        self.apply_with(Form::Extract, Code::VEX_Vextracti128_xmmm128_ymm_imm8, &[x], 1)
    }

    /// A vector of the low halves of two.
    pub(super) fn halves(&mut self, low: Node, high: Node) -> Node {
        self.apply_with(Form::Insert, Code::VEX_Vinserti128_ymm_ymm_xmmm128_imm8, &[low, high], 1)
    }

    /// Swaps the middle two of four 64-bit parts, which undoes an operation on each half.
    pub(super) fn swap_middle(&mut self, x: Node) -> Node {
        self.apply_with(Form::Unary, Code::VEX_Vpermq_ymm_ymmm256_imm8, &[x], 0b11_01_10_00)
    }

    /// Gives each word the one of `x` that its index names.
    pub(super) fn permute(&mut self, x: Node, indices: [u32; 8]) -> Node {
        if indices == [0, 1, 2, 3, 4, 5, 6, 7] {
            return x;
        }
        let indices = self.words(indices);
        self.binary(Code::VEX_Vpermd_ymm_ymm_ymmm256, indices, x)
    }

    /// Gives each byte the one in its half of `x` that `index` names, or else zero.
    pub(super) fn pick_bytes(&mut self, x: Node, index: impl Fn(usize) -> Option<u8>) -> Node {
        let bytes: [u8; 32] = std::array::from_fn(|byte| index(byte).unwrap_or(0x80));
        let indices = self.words(bytemuck::must_cast(bytes));
        self.binary(Code::VEX_Vpshufb_ymm_ymm_ymmm256, x, indices)
    }

    /// Transposes the four rows of four words that lie in each half.
    pub(super) fn transpose(&mut self, [a, b, c, d]: [Node; 4]) -> [Node; 4] {
        let words = [Code::VEX_Vpunpckldq_ymm_ymm_ymmm256, Code::VEX_Vpunpckhdq_ymm_ymm_ymmm256];
        let pairs = [Code::VEX_Vpunpcklqdq_ymm_ymm_ymmm256, Code::VEX_Vpunpckhqdq_ymm_ymm_ymmm256];
        [0, 1, 2, 3].map(|column| {
            let first = self.binary(words[column / 2], a, b);
            let second = self.binary(words[column / 2], c, d);
            self.binary(pairs[column % 2], first, second)
        })
    }
}
