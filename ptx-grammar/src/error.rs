//! Errors that know their byte offset. `Source` makes diagnostics of them.

use std::fmt;
use std::ops::Range;

use warplift_ir::DiagnosticKind;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub(crate) struct Error {
    pub kind: DiagnosticKind,
    pub offset: usize,
    pub message: String,
}

/// A piece of a module's text. It displays in backquotes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span<'a> {
    pub offset: usize,
    pub text: &'a str,
}

impl Span<'_> {
    /// The empty span at `offset`.
    pub fn at(offset: usize) -> Self {
        Self { offset, text: "" }
    }

    /// The part that lies at `offsets` of the module.
    pub fn part(self, offsets: Range<usize>) -> Self {
        let text = &self.text[offsets.start - self.offset..offsets.end - self.offset];
        Self { offset: offsets.start, text }
    }

    /// The PTX here is wrong.
    pub fn invalid(self, message: impl Into<String>) -> Error {
        Error { kind: DiagnosticKind::Invalid, offset: self.offset, message: message.into() }
    }

    /// The PTX here needs `feature`, which the IR cannot express.
    pub fn unsupported(self, feature: impl fmt::Display) -> Error {
        let message = format!("warplift does not support {feature}; see docs/ptx.md");
        Error { kind: DiagnosticKind::Unsupported, offset: self.offset, message }
    }
}

impl fmt::Display for Span<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", crate::source::abridged(self.text))
    }
}
