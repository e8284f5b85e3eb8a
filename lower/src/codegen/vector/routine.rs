//! Encodes sections as a function of the System V ABI that uses no stack.

use iced_x86::{
    Code, Decoder, DecoderOptions, Encoder, FastFormatter, IcedError, Instruction, MemoryOperand,
    OpKind, Register,
};

use super::allocate::{Operand, Section};
use super::graph::{Address, Base, Constant, Constants};

const BITNESS: u32 = 64;

/// After the frame and the scratch memory, a routine takes its first pointers as arguments.
pub const POINTER_ARGUMENTS: usize = POINTERS.len();
const POINTERS: [Register; 4] = [Register::RDX, Register::RCX, Register::R8, Register::R9];

const CONSTANTS: Register = Register::RAX;
const LATER_POINTER: Register = Register::R11;

/// Offsets in the scratch memory.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The pointers that are not arguments.
    pub later_pointers: i32,
    pub spills: i32,
    /// The mask of the active lanes, if there is one.
    pub active: i32,
}

pub struct Routine {
    pub code: Vec<u8>,
    /// The table whose address the code holds.
    pub constants: Vec<Constant>,
}

impl Routine {
    pub fn new(sections: &[Section], constants: Constants, at: Layout) -> Routine {
        let code = encode(sections, &constants, at).expect("each form suits its instructions");
        Routine { code, constants: constants.table }
    }

    pub fn listing(&self) -> String {
        let (mut text, mut formatter) = (String::new(), FastFormatter::new());
        formatter.options_mut().set_space_after_operand_separator(true);
        for instruction in Decoder::new(BITNESS, &self.code, DecoderOptions::NONE) {
            text.push_str("  ");
            formatter.format(&instruction, &mut text);
            text.push('\n');
        }
        for (offset, Constant(words)) in (0..).step_by(size_of::<Constant>()).zip(&self.constants) {
            let words = words.map(|word| format!("{word:08x}")).join(" ");
            text += &format!("  ; [rax+{offset:X}h] = {words}\n");
        }
        text
    }
}

fn encode(
    sections: &[Section],
    constants: &Constants,
    layout: Layout,
) -> Result<Vec<u8>, IcedError> {
    let mut code = Assembler::new(layout);
    if !constants.table.is_empty() {
        let table = constants.table.as_ptr() as u64;
        code.add(Instruction::with2(Code::Mov_r64_imm64, CONSTANTS, table)?)?;
    }
    for section in sections {
        let mut body = Assembler::new(layout);
        for (code, operands) in &section.instructions {
            body.instruction(*code, operands)?;
        }
        let body = body.encoder.take_buffer();
        if let Some(lanes) = section.only_for {
            const JUMP_BYTES: u64 = 6;
            let active = MemoryOperand::with_base_displ(Register::RSI, layout.active.into());
            code.add(Instruction::with2(Code::Test_rm32_imm32, active, lanes)?)?;
            code.add(Instruction::with_branch(Code::Je_rel32_64, JUMP_BYTES + body.len() as u64)?)?;
        }
        body.into_iter().for_each(|byte| code.encoder.write_u8(byte));
    }
    // Code that is not AVX is slow while the high halves are in use.
    code.add(Instruction::with(Code::VEX_Vzeroupper))?;
    code.add(Instruction::with(Code::Retnq))?;
    Ok(code.encoder.take_buffer())
}

struct Assembler {
    encoder: Encoder,
    layout: Layout,
    /// Which one [`LATER_POINTER`] holds.
    later_pointer: Option<usize>,
}

impl Assembler {
    fn new(layout: Layout) -> Assembler {
        Assembler { encoder: Encoder::new(BITNESS), layout, later_pointer: None }
    }

    /// A jump's target counts from the jump's start.
    fn add(&mut self, instruction: Instruction) -> Result<(), IcedError> {
        self.encoder.encode(&instruction, 0).map(drop)
    }

    fn instruction(&mut self, code: Code, operands: &[Operand]) -> Result<(), IcedError> {
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        for (index, &operand) in (0..).zip(operands) {
            match operand {
                Operand::Register(register) => instruction.set_op_register(index, register),
                Operand::Memory(address) => {
                    let (base, offset) = self.locate(address)?;
                    instruction.set_op_kind(index, OpKind::Memory);
                    instruction.set_memory_base(base);
                    instruction.set_memory_displacement64(i64::from(offset).cast_unsigned());
                    // The encoder takes more bytes where it must.
                    instruction.set_memory_displ_size(1);
                }
                Operand::Immediate(value) => {
                    instruction.set_op_kind(index, OpKind::Immediate8);
                    instruction.set_immediate8(value);
                }
            }
        }
        self.add(instruction)
    }

    fn locate(&mut self, Address { base, offset }: Address) -> Result<(Register, i32), IcedError> {
        Ok(match base {
            Base::Frame => (Register::RDI, offset),
            Base::Scratch => (Register::RSI, offset),
            Base::Spills => (Register::RSI, self.layout.spills + offset),
            Base::Constants => (CONSTANTS, offset),
            Base::Pointer(index) if index < POINTER_ARGUMENTS => (POINTERS[index], offset),
            Base::Pointer(index) => {
                if self.later_pointer.replace(index) != Some(index) {
                    let place = self.layout.later_pointers + 8 * (index - POINTER_ARGUMENTS) as i32;
                    let place = MemoryOperand::with_base_displ(Register::RSI, place.into());
                    self.add(Instruction::with2(Code::Mov_r64_rm64, LATER_POINTER, place)?)?;
                }
                (LATER_POINTER, offset)
            }
        })
    }
}
