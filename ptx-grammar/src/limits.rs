//! Bounds that keep the parser's stack and memory small, whatever the input.

use crate::error::{Result, Span};

/// The most of something that a module may have.
pub(crate) struct Limit {
    pub most: u64,
    pub what: &'static str,
}

pub(crate) const MODULE_BYTES: Limit = Limit { most: 1 << 30, what: "bytes in a module" };
pub(crate) const NESTING: Limit = Limit { most: 64, what: "levels of nesting" };
pub(crate) const GLOBALS: Limit = Limit { most: 1 << 20, what: "variables in a module" };
pub(crate) const VARIABLE_BYTES: Limit = Limit { most: 1 << 36, what: "bytes in a variable" };
pub(crate) const PARAM_BYTES: Limit = Limit { most: 1 << 19, what: "bytes in a parameter" };
pub(crate) const INITIAL_BYTES: Limit =
    Limit { most: 1 << 28, what: "initialised bytes in a module" };
pub(crate) const REGISTERS: Limit = Limit { most: 1 << 22, what: "registers in a function" };
pub(crate) const RANGE_NAME_BYTES: Limit =
    Limit { most: 128, what: "bytes in the name of a range" };
pub(crate) const BRANCH_TARGETS: Limit =
    Limit { most: 1 << 20, what: "indirect branch targets in a function" };

impl Limit {
    #[inline]
    pub fn check(&self, count: u64, span: Span) -> Result<()> {
        if count > self.most {
            return Err(span.unsupported(format_args!("more than {} {}", self.most, self.what)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_states_every_limit() {
        let manual = include_str!("../../docs/ptx.md").replace(',', "");
        let limits = [
            MODULE_BYTES,
            NESTING,
            GLOBALS,
            VARIABLE_BYTES,
            PARAM_BYTES,
            INITIAL_BYTES,
            REGISTERS,
            RANGE_NAME_BYTES,
            BRANCH_TARGETS,
        ];
        for Limit { most, what } in limits {
            assert!(manual.contains(&format!("| {most} | {what} |")), "{most} {what}");
        }
    }
}
