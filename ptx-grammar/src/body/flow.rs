//! Labels and branches, and the basic blocks that they cut a body into.

use std::borrow::Cow;
use std::mem;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warplift_ir::{Block, BlockId, Guard, Instruction, Location, Operand, Terminator};

use crate::error::{Result, Span};
use crate::limits::BRANCH_TARGETS;
use crate::outline::declared_twice;

/// An instruction that ends a block. Labels are given as positions in the list of mentions.
pub(crate) enum Transfer {
    Jump(usize),
    Switch(Operand, Range<usize>),
    Return,
    Exit,
}

/// Something that happens between two instructions.
enum Cut {
    Label(usize),
    NoUnroll,
    Transfer(Transfer, Option<Guard>, Location),
}

/// A use of a label, which may come before the label itself.
struct Mention<'a> {
    name: Cow<'a, str>,
    offset: usize,
    scope: usize,
}

/// The code of a body in source order.
pub(crate) struct Flow<'a> {
    instructions: Vec<Instruction>,
    /// Each with the number of instructions before it.
    cuts: Vec<(usize, Cut)>,
    /// The number of each label, by scope and name.
    labels: FxHashMap<(usize, &'a str), usize>,
    mentions: Vec<Mention<'a>>,
    /// The parent of each scope so far.
    parents: Vec<Option<usize>>,
    scope: usize,
    indirect_targets: u64,
}

impl<'a> Flow<'a> {
    pub fn new() -> Self {
        Self {
            instructions: Vec::new(),
            cuts: Vec::new(),
            labels: FxHashMap::default(),
            mentions: Vec::new(),
            parents: vec![None],
            scope: 0,
            indirect_targets: 0,
        }
    }

    pub fn open_scope(&mut self) {
        self.parents.push(Some(self.scope));
        self.scope = self.parents.len() - 1;
    }

    pub fn close_scope(&mut self) {
        self.scope = self.parents[self.scope].unwrap_or(0);
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.instructions.push(instruction);
    }

    pub fn label(&mut self, name: Span<'a>) -> Result<()> {
        let label = self.labels.len();
        self.cuts.push((self.instructions.len(), Cut::Label(label)));
        self.labels
            .insert((self.scope, name.text), label)
            .map_or(Ok(()), |_| Err(declared_twice(name)))
    }

    pub fn forbid_unrolling(&mut self) {
        self.cuts.push((self.instructions.len(), Cut::NoUnroll));
    }

    pub fn transfer(&mut self, transfer: Transfer, guard: Option<Guard>, location: Location) {
        self.cuts.push((self.instructions.len(), Cut::Transfer(transfer, guard, location)));
    }

    pub fn mention(&mut self, name: Cow<'a, str>, offset: usize) -> usize {
        self.mentions.push(Mention { name, offset, scope: self.scope });
        self.mentions.len() - 1
    }

    /// Mentions the members of a `.branchtargets`: labels, and ranges such as `L<5>`.
    pub fn mention_all(&mut self, targets: &[(Span<'a>, Option<u32>)]) -> Result<Range<usize>> {
        let first = self.mentions.len();
        for &(name, count) in targets {
            self.count_indirect_targets(count.unwrap_or(1).into(), name)?;
            match count {
                None => _ = self.mention(name.text.into(), name.offset),
                Some(count) => (0..count).for_each(|index| {
                    self.mention(format!("{}{index}", name.text).into(), name.offset);
                }),
            }
        }
        Ok(first..self.mentions.len())
    }

    /// Both lists and their uses count, since each `brx.idx` gets a copy of its list.
    pub fn count_indirect_targets(&mut self, count: u64, span: Span) -> Result<()> {
        self.indirect_targets += count;
        BRANCH_TARGETS.check(self.indirect_targets, span)
    }

    /// The label that a mention means: the one in the nearest scope around it.
    fn resolve(&self, Mention { name, offset, scope }: &Mention) -> Result<usize> {
        let mut scopes = std::iter::successors(Some(*scope), |&scope| self.parents[scope]);
        let label = scopes.find_map(|scope| self.labels.get(&(scope, name.as_ref())).copied());
        let name = Span { offset: *offset, text: name };
        label.ok_or_else(|| name.invalid(format!("there is no label {name} in scope")))
    }

    /// Cuts the code into blocks. Running off the `end` of the text returns.
    pub fn into_blocks(self, end: Location) -> Result<Vec<Block>> {
        let meant = self.mentions.iter().map(|it| self.resolve(it)).collect::<Result<Vec<_>>>()?;
        // Debug builds label most lines, and a label that nothing mentions must not cost a block.
        let mut is_mentioned = vec![false; self.labels.len()];
        meant.iter().for_each(|&label| is_mentioned[label] = true);

        let mut cutter = Cutter { is_entered: true, ..Cutter::default() };
        let mut label_blocks = vec![BlockId(0); self.labels.len()];
        let (mut instructions, mut taken) = (self.instructions.into_iter(), 0);
        for (position, cut) in self.cuts {
            cutter.open.extend(instructions.by_ref().take(position - taken));
            taken = position;
            match cut {
                Cut::Label(label) if is_mentioned[label] => label_blocks[label] = cutter.start(end),
                Cut::Label(_) => {}
                Cut::NoUnroll => cutter.forbids_unrolling = true,
                Cut::Transfer(transfer, guard, location) => {
                    cutter.transfer(transfer, guard, location)
                }
            }
        }
        cutter.open.extend(instructions);
        if cutter.is_entered || !cutter.open.is_empty() {
            cutter.close(Terminator::Return, end);
        }

        let patch = |id: &mut BlockId| *id = label_blocks[meant[id.index()]];
        for &block in &cutter.unpatched {
            match &mut cutter.blocks[block].terminator {
                Terminator::Jump(taken) | Terminator::Branch { taken, .. } => patch(taken),
                Terminator::Switch { targets, .. } => targets.iter_mut().for_each(patch),
                Terminator::Return | Terminator::Exit => {}
            }
        }
        Ok(cutter.blocks)
    }
}

/// The finished blocks, and the instructions of the next.
#[derive(Default)]
struct Cutter {
    blocks: Vec<Block>,
    open: Vec<Instruction>,
    /// Whether anything leads to the open block.
    is_entered: bool,
    forbids_unrolling: bool,
    /// The blocks whose targets are still numbers of mentions.
    unpatched: Vec<usize>,
}

impl Cutter {
    /// The block that comes `distance` after the open one.
    fn ahead(&self, distance: usize) -> BlockId {
        BlockId::new(self.blocks.len() + distance)
    }

    fn close(&mut self, terminator: Terminator, location: Location) {
        // A load that is hoisted out of a polling loop has no line, and the branch on it has.
        let unplaced = self.open.iter_mut().rev().take_while(|it| it.location.source.is_none());
        unplaced.for_each(|instruction| instruction.location.source = location.source);
        let (instructions, forbids_unrolling) =
            (mem::take(&mut self.open), mem::take(&mut self.forbids_unrolling));
        self.blocks.push(Block { instructions, terminator, location, forbids_unrolling });
    }

    /// Starts a block for a label. It is never the entry, which so has no predecessors.
    fn start(&mut self, fallback: Location) -> BlockId {
        if !self.open.is_empty() || self.blocks.is_empty() {
            let location = self.open.last().map_or(fallback, |last| last.location);
            self.close(Terminator::Jump(self.ahead(1)), location);
        }
        self.is_entered = true;
        self.ahead(0)
    }

    fn transfer(&mut self, transfer: Transfer, guard: Option<Guard>, location: Location) {
        let mut terminator = match transfer {
            Transfer::Jump(mention) => Terminator::Jump(BlockId::new(mention)),
            Transfer::Switch(index, mentions) => {
                Terminator::Switch { index, targets: mentions.map(BlockId::new).collect() }
            }
            Transfer::Return => Terminator::Return,
            Transfer::Exit => Terminator::Exit,
        };
        match (guard, &terminator) {
            (Some(guard), &Terminator::Jump(taken)) => {
                terminator = Terminator::Branch { guard, taken, otherwise: self.ahead(1) };
            }
            (Some(guard), _) => {
                let (taken, otherwise) = (self.ahead(1), self.ahead(2));
                self.close(Terminator::Branch { guard, taken, otherwise }, location);
            }
            (None, _) => {}
        }
        self.unpatched.push(self.blocks.len());
        self.close(terminator, location);
        self.is_entered = guard.is_some();
    }
}
