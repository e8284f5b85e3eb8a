//! Damaged PTX gives a diagnostic or well-formed IR, and never a panic.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use warplift_ir::{
    Body, Compute, CopyOp, Diagnostic, FunctionId, Op, Operand, Program, Terminator,
};
use warplift_ptx_grammar::Ptx;

use crate::{TOUR, cases, module_text};

#[rustfmt::skip]
const SPLICES: &[&str] = &[
    "", "{", "}", "(", ")", "[", "]", "<", ">", ";", ",", ":", "|", "!", "-", "+", "_", "\"", "/*",
    "//", "#", "@@", "é", "0", "-1", "1.5", "0f7F800000", "4294967296", "0xFFFFFFFFFFFFFFFF", "p1",
    "h1", "r1", "d1", "f1", "v", "q", "g", "k", "%tid", "%clock64", ".x", ".b0", ".h32", ".v2", ".v8",
    ".b8", ".b128", ".pred", ".f16x2", ".u64", ".reg", ".param", ".shared", ".sat", ".cc",
];

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Splits text into words (with any leading dot) and single characters.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || "_$%".contains(c);
    let pairs = text.char_indices().skip(1).zip(text.chars());
    let cuts = pairs.filter(|&((_, next), last)| !is_word(next) || !is_word(last) && last != '.');
    let cuts: Vec<_> =
        [0].into_iter().chain(cuts.map(|((at, _), _)| at)).chain([text.len()]).collect();
    cuts.windows(2).map(|cut| &text[cut[0]..cut[1]]).collect()
}

/// A token, whether it stays, and what is put after it.
type Edit = (Index, bool, &'static str);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    vec((any::<Index>(), any::<bool>(), select(SPLICES)), 1..3)
}

fn mutate(text: &str, edits: &[Edit]) -> String {
    let mut tokens = tokens(text);
    for &(index, stays, splice) in edits {
        let index = index.index(tokens.len());
        tokens.splice(index + usize::from(stays)..index + 1, [splice]);
    }
    tokens.concat()
}

fn check(text: &[u8]) {
    let lines = text.split(|&byte| byte == b'\n').count();
    let check_diagnostic =
        |it: Diagnostic| assert!((1..=lines).contains(&(it.line as usize)), "{it}");
    let ptx = match Ptx::parse("mutant.ptx", text) {
        Ok(ptx) => ptx,
        Err(diagnostic) => return check_diagnostic(diagnostic),
    };
    for index in 0..ptx.module().functions.len() {
        ptx.body(FunctionId::new(index)).map_or_else(check_diagnostic, |body| check_body(&body));
    }
}

/// What the compiler relies on.
fn check_body(body: &Body) {
    assert!(!body.blocks.is_empty());
    for block in &body.blocks {
        let successors = match &block.terminator {
            Terminator::Jump(target) => vec![*target],
            Terminator::Branch { taken, otherwise, .. } => vec![*taken, *otherwise],
            Terminator::Switch { targets, .. } => targets.clone(),
            Terminator::Return | Terminator::Exit => vec![],
        };
        assert!(successors.iter().all(|it| (1..body.blocks.len()).contains(&it.index())));
        for instruction in &block.instructions {
            let read = instruction.sources.iter().filter_map(|source| source.reg());
            assert!(
                read.chain(instruction.dests.clone()).all(|it| it.index() < body.registers.len())
            );
            for (position, source) in instruction.sources.iter().enumerate() {
                let is_allowed = match (source, &instruction.op) {
                    (Operand::Special(_), op) => {
                        matches!(op, Op::Compute(Compute::Move(_) | Compute::Convert(_)))
                    }
                    (Operand::Address(..), Op::Compute(compute)) => {
                        matches!(compute, Compute::Move(_))
                    }
                    (Operand::Address(..), Op::Copy(CopyOp::Small { .. })) => position < 2,
                    (Operand::Address(..), _) => position == 0,
                    _ => true,
                };
                assert!(is_allowed, "{instruction:?}");
            }
        }
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_mutated_module_never_panics(edits in edits()) {
        check(mutate(TOUR, &edits).as_bytes());
    }

    #[test]
    fn a_mutated_statement_never_panics(
        case in select(Vec::from_iter(cases(include_str!("data/accepted.txt")))),
        edits in edits(),
    ) {
        let case = mutate(case, &edits);
        let (declarations, statements) = case.split_once("##").unwrap_or(("", &case));
        check(module_text(declarations, statements).as_bytes());
    }

    #[test]
    fn a_module_with_a_damaged_byte_never_panics(index: Index, byte: u8) {
        let mut text = TOUR.as_bytes().to_vec();
        *index.get_mut(&mut text) = byte;
        check(&text);
    }
}
