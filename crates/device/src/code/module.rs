//! A library's instance in one context.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplift_fatbin::RegisterCounts;
use warplift_ir::{FunctionId, FunctionKind, ReferenceKind};
use warplift_lower::Image;

use super::variables::Variables;
use crate::{Context, DeviceId, Error, Function, Id, Library, Result};

/// Loaded code, with its own variables.
pub struct Module {
    instance: Arc<Instance>,
    kernels: Arc<FxHashMap<String, FunctionId>>,
    functions: Mutex<FxHashMap<FunctionId, Arc<Function>>>,
}

/// The part of a module that its functions keep alive.
pub(super) struct Instance {
    pub id: Id,
    pub context: Id,
    pub owner: Weak<Context>,
    pub device: DeviceId,
    pub library: Arc<Library>,
    pub image: Arc<Image>,
    pub registers: Arc<RegisterCounts>,
    variables: Variables,
}

impl Module {
    pub(crate) fn load(library: &Arc<Library>, context: &Context) -> Result<Module> {
        let program = &library.code(context.device().gpu())?.program;
        let variables = Variables::allocate(program.module(), &library.managed, context)?;
        Module::with_variables(library, context, variables)
    }

    /// An instance whose variables are where a saved launch had them, in memory that is not its own.
    pub(crate) fn of_saved(
        library: &Arc<Library>,
        context: &Context,
        saved: &warplift_capture::Module,
    ) -> Result<Module> {
        let variables = Variables::at(saved.variables.clone(), saved.constants.clone());
        Module::with_variables(library, context, variables)
    }

    fn with_variables(
        library: &Arc<Library>,
        context: &Context,
        variables: Variables,
    ) -> Result<Module> {
        let contents = library.contents(context.device().gpu())?;
        let program = contents.code.program.clone();
        let (addresses, constant_bank) = (variables.addresses.clone(), variables.bank());
        let instance = Instance {
            id: Id::fresh(),
            context: context.id(),
            owner: context.itself.clone(),
            device: context.device().id(),
            library: library.clone(),
            image: Arc::new(Image { program, addresses, constant_bank }),
            registers: contents.code.registers.clone(),
            variables,
        };
        let kernels = contents.kernels.clone();
        Ok(Module { instance: Arc::new(instance), kernels, functions: Mutex::default() })
    }

    /// Its id.
    pub fn id(&self) -> Id {
        self.instance.id
    }

    /// The id of its context.
    pub fn context(&self) -> Id {
        self.instance.context
    }

    /// The library that it is an instance of.
    pub fn library(&self) -> &Arc<Library> {
        &self.instance.library
    }

    /// The kernel of this name.
    pub fn function(&self, name: &CStr) -> Result<Arc<Function>> {
        let name = name.to_string_lossy();
        let &entry = self.kernels.get(&*name).ok_or_else(|| Error::NotFound(name.into_owned()))?;
        Ok(self.kernel(entry))
    }

    /// The kernel that a pointer in its code stands for.
    pub(crate) fn function_at(&self, address: u64) -> Option<Arc<Function>> {
        let entry = warplift_lower::function_at(&self.instance.image.constant_bank, address)?;
        let declared = self.instance.image.program.module().functions.get(entry.index())?;
        (declared.kind == FunctionKind::Kernel && declared.is_defined).then(|| self.kernel(entry))
    }

    fn kernel(&self, entry: FunctionId) -> Arc<Function> {
        let new = || Arc::new(Function::new(self.instance.clone(), entry));
        self.functions.lock().entry(entry).or_insert_with(new).clone()
    }

    /// The address of the variable behind the texture or surface reference of this name.
    pub fn reference(&self, name: &CStr, kind: ReferenceKind) -> Result<u64> {
        let (name, declarations) = (name.to_string_lossy(), self.instance.image.program.module());
        let range = self.instance.variables.find(declarations, &kind.variable_name(&name));
        Ok(range.ok_or_else(|| Error::NotFound(name.into_owned()))?.start)
    }

    /// The addresses of the global or constant variable of this name.
    pub fn variable(&self, name: &CStr) -> Result<Range<u64>> {
        let kinds = [ReferenceKind::Texture, ReferenceKind::Surface];
        if kinds.into_iter().any(|kind| self.reference(name, kind).is_ok()) {
            return Err(Error::InvalidValue("the name is a reference's, not a variable's"));
        }
        let name = name.to_string_lossy();
        if self.kernels.contains_key(&*name) {
            return Err(Error::InvalidValue("the name is a kernel's, not a variable's"));
        }
        let declarations = self.instance.image.program.module();
        let range = self.instance.variables.find(declarations, &name);
        range.ok_or_else(|| Error::NotFound(name.into_owned()))
    }
}
