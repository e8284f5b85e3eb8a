//! What is wrong with a piece of PTX, and where.

use std::fmt;

/// Whose fault a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiagnosticKind {
    /// The PTX is wrong, which fails its whole module.
    Invalid,
    /// The PTX uses something that warplift lacks, which fails only the kernels that reach it.
    Unsupported,
}

/// One error in a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Diagnostic {
    /// Whose fault it is.
    pub kind: DiagnosticKind,
    /// What is wrong, in one sentence.
    pub message: String,
    /// The module's [`name`](crate::Module::name).
    pub file: String,
    /// The PTX line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
    /// The text of that line.
    pub text: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column, message, .. } = self;
        write!(f, "{file}:{line}:{column}: {message}\n    {}", self.text.trim())
    }
}
