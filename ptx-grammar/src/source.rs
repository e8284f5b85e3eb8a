//! A module's text, and the lines and columns of offsets in it.

use std::borrow::Cow;

use warplift_ir::{Diagnostic, Location};

use crate::error::{Error, Span};
use crate::limits::MODULE_BYTES;

/// The most bytes of a line or an operand that a message quotes.
const QUOTED_BYTES: usize = 400;

pub(crate) struct Source {
    name: String,
    text: String,
    line_starts: Vec<u32>,
}

impl Source {
    /// Takes the text up to any NUL. Bytes that are not UTF-8 are harmless in comments.
    pub fn new(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let bytes = &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())];
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let mut source = Self { name: name.to_owned(), text: String::new(), line_starts: vec![0] };
        let start = Span::at(0);
        MODULE_BYTES.check(bytes.len() as u64, start).map_err(|error| source.diagnose(error))?;
        source.text = String::from_utf8_lossy(bytes).into_owned();
        let breaks = memchr::memchr_iter(b'\n', source.text.as_bytes());
        source.line_starts.extend(breaks.map(|offset| offset as u32 + 1));
        Ok(source)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The line and column of an offset. Columns count bytes.
    pub fn locate(&self, offset: usize) -> Location {
        let offset = offset as u32;
        let line = self.line_starts.partition_point(|&start| start <= offset);
        Location {
            line: line as u32,
            column: offset - self.line_starts[line - 1] + 1,
            ..Location::default()
        }
    }

    /// The text of a line, or nothing if there is no such line.
    pub fn line_text(&self, line: u32) -> String {
        let start = line.checked_sub(1).and_then(|index| self.line_starts.get(index as usize));
        let text = start.and_then(|&start| self.text[start as usize..].lines().next());
        abridged(text.unwrap_or_default()).into_owned()
    }

    pub fn diagnose(&self, Error { kind, offset, message }: Error) -> Diagnostic {
        let Location { line, column, .. } = self.locate(offset);
        Diagnostic {
            kind,
            message,
            file: self.name.clone(),
            line,
            column,
            text: self.line_text(line),
        }
    }
}

/// `text`, cut short enough for a message.
pub(crate) fn abridged(text: &str) -> Cow<'_, str> {
    if text.len() <= QUOTED_BYTES {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(QUOTED_BYTES)]).into()
}
