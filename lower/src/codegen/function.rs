//! What all the parts of one generated function share.

use std::any::Any;

use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, Signature, Value, types};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::native::{self, CompileError, Exit};
use super::vector::Routine;
use super::{Draft, arena};
use crate::flat::Flat;
use crate::frame::{FrameLayout, Header, Place};
use crate::helpers::Callout;
use crate::lanes::FULL;

/// Every generated access is checked beforehand. None needs alignment on x86-64 with AVX.
pub(super) const CHECKED: MemFlagsData = MemFlagsData::new().with_notrap();

pub(super) const ACTIVE: Place = Place::Frame(std::mem::offset_of!(Header, active) as u32);

const FIRST_THREAD: Place = Place::Frame(std::mem::offset_of!(Header, first_thread) as u32);

/// The lanes that are running.
#[derive(Clone, Copy)]
pub(super) enum Mask {
    Full,
    /// A 32-bit value that is not zero.
    Some(Value),
}

pub(super) struct Function<'a> {
    pub b: FunctionBuilder<'a>,
    pub flat: &'a Flat,
    pub layout: &'a FrameLayout,
    /// The index of the entry at which the function was called.
    pub entry: Value,
    pub frame: Value,
    scratch: Value,
    context: Value,
    helper_signature: ir::SigRef,
    /// The function that reads the memory map.
    pub look_up_address: usize,
    pub look_up_signature: ir::SigRef,
    referenced: Vec<Box<dyn Any + Send + Sync>>,
    routines: Vec<Routine>,
    /// Blocks that return, to be filled in at the end.
    exits: Vec<(ir::Block, Exit, Mask)>,
    /// The one block that does return, which takes the exit.
    epilogue: ir::Block,
}

/// Compiles the function that `fill` writes, starting in its entry block.
pub(super) fn compile(
    flat: &Flat,
    layout: &FrameLayout,
    fill: impl FnOnce(&mut Function<'_>),
) -> Result<Draft, CompileError> {
    let isa = native::isa()?;
    let mut function = ir::Function::with_name_signature(Default::default(), native::signature());
    let mut builder_context = FunctionBuilderContext::new();
    let mut b = FunctionBuilder::new(&mut function, &mut builder_context);
    let start = b.create_block();
    b.append_block_params_for_function_params(start);
    b.switch_to_block(start);
    let &[frame, scratch, context, entry] = b.block_params(start) else { unreachable!() };

    let mut helper = Signature::new(CallConv::SystemV);
    helper.params.extend([types::I64, types::I64, types::I32, types::I64].map(AbiParam::new));
    helper.returns.push(AbiParam::new(types::I32));
    let helper_signature = b.import_signature(helper);
    let look_up_signature = b.import_signature(arena::signature());

    let (referenced, exits, epilogue) = (Vec::new(), Vec::new(), b.create_block());
    let exit = b.append_block_param(epilogue, types::I64);
    let mut f = Function {
        b,
        flat,
        layout,
        entry,
        frame,
        scratch,
        context,
        helper_signature,
        look_up_address: arena::look_up_function()?,
        look_up_signature,
        referenced,
        routines: Vec::new(),
        exits,
        epilogue,
    };
    fill(&mut f);
    for (block, exit, mask) in std::mem::take(&mut f.exits) {
        f.b.switch_to_block(block);
        f.leave(exit, mask);
    }
    f.b.switch_to_block(epilogue);
    let first_thread = f.load(types::I32, FIRST_THREAD);
    let Function { mut b, referenced, routines, .. } = f;
    let first_thread = b.ins().uextend(types::I64, first_thread);
    let first_thread = b.ins().ishl_imm_u(first_thread, 32);
    let result = b.ins().bor(first_thread, exit);
    b.ins().return_(&[result]);
    b.seal_all_blocks();
    b.finalize(isa.frontend_config());
    Ok(Draft { function, routines, referenced })
}

impl Function<'_> {
    pub fn locate(&self, place: Place) -> (Value, i32) {
        match place {
            Place::Frame(offset) => (self.frame, offset.cast_signed()),
            Place::Scratch(offset) => (self.scratch, offset.cast_signed()),
        }
    }

    pub fn load(&mut self, ty: ir::Type, place: Place) -> Value {
        let (base, offset) = self.locate(place);
        self.b.ins().load(ty, CHECKED, base, offset)
    }

    pub fn store(&mut self, value: Value, place: Place) {
        let (base, offset) = self.locate(place);
        self.b.ins().store(CHECKED, value, base, offset);
    }

    /// Loads a 64-bit field of the frame's header.
    pub fn field(&mut self, offset: usize) -> Value {
        self.load(types::I64, Place::Frame(offset as u32))
    }

    /// Adds a constant. With the optimiser off, nothing else would fold it.
    pub fn add_constant(&mut self, value: Value, addend: i64) -> Value {
        let dfg = &self.b.func.dfg;
        let ty = dfg.value_type(value);
        match dfg.value_def(value).inst().map(|inst| dfg.insts[inst]) {
            _ if addend == 0 => value,
            Some(ir::InstructionData::UnaryImm { imm, .. }) => {
                let sum = imm.bits().wrapping_add(addend).cast_unsigned();
                self.b.ins().iconst(ty, (sum & u64::MAX >> (64 - ty.bits())).cast_signed())
            }
            _ => self.b.ins().iadd_imm_s(value, addend),
        }
    }

    pub fn mask_value(&mut self, mask: Mask) -> Value {
        match mask {
            Mask::Full => self.b.ins().iconst(types::I32, i64::from(FULL)),
            Mask::Some(value) => value,
        }
    }

    /// The address of constant data that lives as long as the code.
    pub fn table<T: Send + Sync + 'static>(&mut self, entries: Vec<T>) -> Value {
        let address = entries.as_ptr() as i64;
        self.referenced.push(Box::new(entries));
        self.b.ins().iconst(types::I64, address)
    }

    /// Calls a helper, and gives its status.
    pub fn call(&mut self, callout: Callout, mask: Mask) -> Value {
        let data = std::ptr::from_ref(&*callout.data).cast::<u8>();
        self.referenced.push(callout.data);
        let entry = self.b.ins().iconst(types::I64, callout.entry as i64);
        let data = self.b.ins().iconst(types::I64, data as i64);
        let args = [data, self.context, self.mask_value(mask), self.frame];
        let call = self.b.ins().call_indirect(self.helper_signature, entry, &args);
        self.b.inst_results(call)[0]
    }

    /// Calls a routine, whose name is its place among the function's.
    pub fn call_routine(&mut self, routine: Routine, pointers: &[Value]) {
        let args = [&[self.frame, self.scratch], pointers].concat();
        let mut signature = Signature::new(CallConv::SystemV);
        signature.params.resize(args.len(), AbiParam::new(types::I64));
        let signature = self.b.import_signature(signature);
        let name = ir::UserExternalName::new(0, self.routines.len() as u32);
        let name = ir::ExternalName::user(self.b.func.declare_imported_user_function(name));
        // The two may be mapped further apart than a relative call reaches.
        let callee = ir::ExtFuncData { name, signature, colocated: false, patchable: false };
        let callee = self.b.import_function(callee);
        self.b.ins().call(callee, &args);
        self.routines.push(routine);
    }

    /// Returns from the function.
    pub fn leave(&mut self, exit: Exit, mask: Mask) {
        self.keep_mask(mask);
        let code = self.b.ins().iconst(types::I64, i64::from(exit.encode()));
        self.b.ins().jump(self.epilogue, &[code.into()]);
    }

    /// Notes the running lanes for when the warp resumes.
    pub fn keep_mask(&mut self, mask: Mask) {
        if let Mask::Some(mask) = mask {
            self.store(mask, ACTIVE);
        }
    }

    /// A block, out of the way, that returns.
    pub fn cold_exit(&mut self, exit: Exit, mask: Mask) -> ir::Block {
        let block = self.b.create_block();
        self.b.set_cold_block(block);
        self.exits.push((block, exit, mask));
        block
    }

    /// Goes to `target` if `condition` is not zero, and carries on otherwise.
    pub fn branch_off(&mut self, condition: Value, target: ir::Block) {
        let next = self.b.create_block();
        self.b.ins().brif(condition, target, &[], next, &[]);
        self.b.switch_to_block(next);
    }
}
