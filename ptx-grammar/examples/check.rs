//! Parses PTX files, and prints one line for each function that is invalid or unsupported.

use std::process::ExitCode;

use warplift_ir::{Diagnostic, FunctionId, Program};
use warplift_ptx_grammar::Ptx;

fn diagnostics(path: &str, text: &[u8]) -> Vec<Diagnostic> {
    let ptx = match Ptx::parse(path, text) {
        Ok(ptx) => ptx,
        Err(diagnostic) => return vec![diagnostic],
    };
    let functions = ptx.module().functions.iter().enumerate();
    let defined = functions.filter(|(_, function)| function.is_defined);
    defined.filter_map(|(index, _)| ptx.first_problem(FunctionId::new(index))).collect()
}

fn main() -> std::io::Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    for path in std::env::args().skip(1) {
        for Diagnostic { kind, message, line, column, .. } in
            diagnostics(&path, &std::fs::read(&path)?)
        {
            println!("{path}:{line}:{column}: {kind:?}: {message}");
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}
