//! Parses PTX text into the IR.
//!
//! [`Ptx::parse`] reads a module's outline: its variables and the heads of its functions. A body
//! is parsed when it is first asked for. Within one, the grammar knows no opcodes: `syntax` reads
//! any instruction as an opcode, modifiers and operands, and `decode` gives those their meaning.
//!
//! ```
//! use warplift_ir::Program;
//! use warplift_ptx_grammar::Ptx;
//!
//! let text = b".version 9.0 .target sm_90 .address_size 64 .entry idle() { ret; }";
//! let ptx = Ptx::parse("idle.ptx", text)?;
//! let (id, kernel) = ptx.module().kernels().next().unwrap();
//! assert_eq!((kernel.name.as_str(), ptx.body(id)?.blocks.len()), ("idle", 1));
//! # Ok::<(), warplift_ir::Diagnostic>(())
//! ```

mod body;
mod decode;
mod error;
mod limits;
mod outline;
mod source;
mod syntax;
mod types;

use std::sync::{Arc, OnceLock};

use warplift_ir::{Body, Diagnostic, DiagnosticKind, FunctionId, Location, Module, Program};

use outline::Outline;
use outline::inner::may_declare;
use source::Source;

/// A PTX module whose bodies are parsed on first use, and then kept.
pub struct Ptx {
    source: Source,
    outline: Outline,
    bodies: Vec<OnceLock<Result<Arc<Body>, Diagnostic>>>,
}

impl Ptx {
    /// Parses the declarations in `text`, which may end at a NUL. Messages call the module `name`.
    pub fn parse(name: &str, text: &[u8]) -> Result<Ptx, Diagnostic> {
        let source = Source::new(name, text)?;
        let outline = Outline::read(&source).map_err(|error| source.diagnose(error))?;
        let bodies = outline.module.functions.iter().map(|_| OnceLock::new()).collect();
        Ok(Ptx { source, outline, bodies })
    }

    /// Parses every body, and reports the first mistake. What is merely unsupported is none.
    pub fn validate(&self) -> Result<(), Diagnostic> {
        let functions = self.module().functions.iter().enumerate();
        let mistakes = functions
            .filter(|(_, function)| function.is_defined)
            .filter_map(|(index, _)| self.body(FunctionId::new(index)).err())
            .filter(|diagnostic| diagnostic.kind == DiagnosticKind::Invalid);
        mistakes.min_by_key(|mistake| (mistake.line, mistake.column)).map_or(Ok(()), Err)
    }

    /// Its text, with the bodies of the kernels that are not `wanted` emptied. Every line and
    /// every declaration keeps its place.
    pub fn text_for(&self, wanted: impl Fn(&str) -> bool) -> String {
        let text = self.source.text();
        // Debug information names labels in every body.
        if text.contains(".debug_info") {
            return text.to_owned();
        }
        let unwanted = self.module().kernels().filter(|(_, kernel)| !wanted(&kernel.name));
        let mut bodies: Vec<_> =
            unwanted.filter_map(|(id, _)| self.outline.heads[id.index()].body.clone()).collect();
        bodies.retain(|body| !may_declare(&text.as_bytes()[body.start - 1..body.end]));
        bodies.sort_unstable_by_key(|body| body.start);
        let (mut kept, mut end) = (String::new(), 0);
        for body in bodies {
            kept.extend([&text[end..body.start], "trap;"]);
            kept.extend(text[body.clone()].matches('\n'));
            end = body.end;
        }
        kept + &text[end..]
    }
}

impl Program for Ptx {
    fn module(&self) -> &Module {
        &self.outline.module
    }

    fn body(&self, function: FunctionId) -> Result<Arc<Body>, Diagnostic> {
        let parse = || {
            let body = body::read(&self.source, &self.outline, function);
            body.map(Arc::new).map_err(|error| self.source.diagnose(error))
        };
        self.bodies[function.index()].get_or_init(parse).clone()
    }

    fn line_text(&self, location: Location) -> String {
        self.source.line_text(location.line)
    }
}
