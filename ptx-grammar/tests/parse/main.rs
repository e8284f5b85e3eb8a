//! Tests of the parser through its public interface.

mod bodies;
mod declarations;
mod diagnostics;
mod evaluator;
mod limits;
mod mutation;
mod sequences;

use std::sync::Arc;

use warplift_ir::{Body, Diagnostic, FunctionId, Program};
use warplift_ptx_grammar::Ptx;

/// A module that has every part of the syntax, and that ptxas 13.0 accepts.
const TOUR: &str = include_str!("data/tour.ptx");

const HEADER: &str = ".version 9.0 .target sm_90 .address_size 64";

/// What the statements of a test can use without declaring it.
const GLOBALS: &str = ".global .u32 g[4]; .shared .u32 s[4];";
const REGISTERS: &str = ".reg .pred p<9>; .reg .b16 h<9>; .reg .b32 r<9>; .reg .b64 d<9>; \
    .reg .u32 u<9>; .reg .f32 f<9>; .reg .f64 fd<9>; .reg .v2 .b32 v; .reg .b128 q;";

/// A module with `declarations` on line 2, and a kernel whose `statements` start on line 4.
fn module_text(declarations: &str, statements: &str) -> String {
    let head = ".entry k(.param .u64 a)";
    format!("{HEADER} {GLOBALS}\n{declarations}\n{head} {{ {REGISTERS}\n{statements}\n}}\n")
}

fn parse(text: &str) -> Result<Ptx, Diagnostic> {
    Ptx::parse("test.ptx", text.as_bytes())
}

fn function(ptx: &Ptx, name: &str) -> FunctionId {
    let index = ptx.module().functions.iter().position(|function| function.name == name);
    FunctionId::new(index.expect(name))
}

/// The kernel of [`module_text`], unless anything in the module is wrong, or in it refused.
fn try_kernel(declarations: &str, statements: &str) -> Result<Arc<Body>, Diagnostic> {
    let ptx = parse(&module_text(declarations, statements))?;
    ptx.validate()?;
    let kernel = function(&ptx, "k");
    ptx.first_problem(kernel).map_or_else(|| ptx.body(kernel), Err)
}

#[track_caller]
fn kernel(statements: &str) -> Arc<Body> {
    try_kernel("", statements).unwrap_or_else(|diagnostic| panic!("{diagnostic}"))
}

/// The lines of a data file, but for comments and blank ones.
fn cases(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with("//"))
}
