//! Any text gives a diagnostic that points into it, or IR that refers only to what it declares.

#![no_main]

use libfuzzer_sys::fuzz_target;
use warplift_ir::{Body, Diagnostic, FunctionId, Program, Terminator};
use warplift_ptx_grammar::Ptx;

fuzz_target!(|text: &[u8]| {
    let lines = text.split(|&byte| byte == b'\n').count();
    let check_diagnostic =
        |found: Diagnostic| assert!((1..=lines).contains(&(found.line as usize)), "{found}");
    match Ptx::parse("fuzzed.ptx", text) {
        Ok(ptx) => {
            for (index, function) in ptx.module().functions.iter().enumerate() {
                function.param_bytes();
                ptx.body(FunctionId::new(index)).map_or_else(check_diagnostic, |it| check(&it));
            }
        }
        Err(diagnostic) => check_diagnostic(diagnostic),
    }
});

fn check(body: &Body) {
    for block in &body.blocks {
        let successors = match &block.terminator {
            Terminator::Jump(target) => &[*target][..],
            Terminator::Branch { taken, otherwise, .. } => &[*taken, *otherwise],
            Terminator::Switch { targets, .. } => targets,
            Terminator::Return | Terminator::Exit => &[],
        };
        assert!(successors.iter().all(|target| target.index() < body.blocks.len()));
        for instruction in &block.instructions {
            let read = instruction.sources.iter().filter_map(|source| source.reg());
            let mut registers = read.chain(instruction.dests.iter().copied());
            assert!(registers.all(|reg| reg.index() < body.registers.len()), "{instruction:?}");
        }
    }
}
