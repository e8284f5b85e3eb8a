//! A generated function that Cranelift has not compiled yet.

use std::any::Any;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Function;

use super::native::{CompileError, Native, isa, refused};

pub(crate) struct Draft {
    pub(super) function: Function,
    /// The helpers and tables whose addresses it holds.
    pub(super) referenced: Vec<Box<dyn Any + Send + Sync>>,
}

impl Draft {
    pub(crate) fn finish(self) -> Result<Native, CompileError> {
        Native::new(self.function, self.referenced)
    }

    pub(crate) fn cranelift_ir(&self) -> String {
        self.function.display().to_string()
    }

    /// Cranelift's own listing of the instructions that it emits, with their real registers.
    pub(crate) fn assembly(self) -> Result<String, CompileError> {
        let mut context = cranelift_codegen::Context::for_function(self.function);
        context.set_disasm(true);
        let code = context.compile(&*isa()?, &mut ControlPlane::default());
        Ok(code.map_err(|error| refused(error.inner))?.vcode.clone().unwrap_or_default())
    }
}
