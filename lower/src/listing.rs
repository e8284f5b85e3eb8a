//! A kernel as text, at each stage of its compilation.

use std::fmt;

use crate::Code;
use crate::analysis::Version;
use crate::codegen::{self, CompileError, Draft};
use crate::flat::{End, Flat, Source};

/// How far a kernel is compiled before it is listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The kernel and its callees as one graph, which is what the analysis reads.
    Ir,
    /// Cranelift's input, for the converged and the masked version.
    Cranelift,
    /// Its output, likewise, with the vector routines.
    MachineCode,
}

impl Code {
    pub(crate) fn listing(&self, stage: Stage) -> Result<String, CompileError> {
        match stage {
            Stage::Ir => Ok(self.flat.to_string()),
            Stage::Cranelift => self.each_version(|draft| Ok(draft.cranelift_ir())),
            Stage::MachineCode => self.each_version(Draft::assembly),
        }
    }

    fn each_version(
        &self,
        list: fn(Draft) -> Result<String, CompileError>,
    ) -> Result<String, CompileError> {
        let section = |version| {
            let draft = codegen::whole(&self.flat, &self.layout, self.analysis(version), version)?;
            Ok(format!("; {version:?}, for blocks of {:?}\n{}", self.block(), list(draft)?))
        };
        [Version::Converged, Version::Masked].into_iter().map(section).collect()
    }
}

impl fmt::Display for Flat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (reg, preset) in &self.presets {
            writeln!(f, "r{} = {preset:?}", reg.0)?;
        }
        for (number, block) in self.blocks.iter().enumerate() {
            match block.heads {
                Some(kind) => writeln!(f, "block{number}: ; {kind:?} loop")?,
                None => writeln!(f, "block{number}:")?,
            }
            for inst in &block.insts {
                let dests = joined(inst.dests.iter().map(|&dest| dest.into()));
                let equals = if dests.is_empty() { "" } else { " = " };
                let (action, sources) = (&inst.action, joined(inst.sources.iter().copied()));
                let line = inst.location.line;
                writeln!(f, "    {dests}{equals}{action:?} {sources} ; line {line}")?;
            }
            match block.end {
                End::Jump(next) => writeln!(f, "    jump block{}", next.0),
                End::Branch { predicate, taken, otherwise } => {
                    writeln!(
                        f,
                        "    if r{} block{} else block{}",
                        predicate.0, taken.0, otherwise.0
                    )
                }
                End::Exit => writeln!(f, "    exit"),
                End::Fault(kind, at) => writeln!(f, "    fault {kind:?} ; line {}", at.line),
            }?;
        }
        Ok(())
    }
}

fn joined(operands: impl Iterator<Item = Source>) -> String {
    let text = |operand| match operand {
        Source::Reg(reg) => format!("r{}", reg.0),
        Source::Constant(bits, _) => format!("{bits:#x}"),
    };
    operands.map(text).collect::<Vec<_>>().join(", ")
}
