//! A generated function that Cranelift has not compiled yet.

use std::any::Any;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Function;

use super::native::{CompileError, Native, isa, refused};
use super::vector::Routine;

pub(crate) struct Draft {
    pub(super) function: Function,
    pub(super) routines: Vec<Routine>,
    /// The helpers and tables whose addresses it holds.
    pub(super) referenced: Vec<Box<dyn Any + Send + Sync>>,
}

impl Draft {
    pub(crate) fn finish(self) -> Result<Native, CompileError> {
        Native::new(self)
    }

    pub(crate) fn cranelift_ir(&self) -> String {
        self.function.display().to_string()
    }

    /// Cranelift's own listing of the instructions that it emits, and then the routines.
    pub(crate) fn assembly(self) -> Result<String, CompileError> {
        let mut context = cranelift_codegen::Context::for_function(self.function);
        context.set_disasm(true);
        let code = context.compile(&*isa()?, &mut ControlPlane::default());
        let own = code.map_err(|error| refused(error.inner))?.vcode.clone().unwrap_or_default();
        let listing = |(number, routine): (usize, &Routine)| {
            format!("userextname{number}:\n{}", routine.listing())
        };
        Ok(own + &self.routines.iter().enumerate().map(listing).collect::<String>())
    }
}
