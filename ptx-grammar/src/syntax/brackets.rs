//! One quick pass that finds where bodies end, and bounds the recursion of the parser.

use std::ops::Range;

use crate::error::{Result, Span};
use crate::limits::NESTING;

/// The bytes at which the scan has something to do.
const NOTABLE: [bool; 256] = {
    let (mut table, mut bytes) = ([false; 256], b"{}()[]?,;/\"#@".as_slice());
    while let [byte, rest @ ..] = bytes {
        table[*byte as usize] = true;
        bytes = rest;
    }
    table
};

/// The outermost pairs of braces of a module.
pub(crate) struct Braces(Vec<Range<usize>>);

impl Braces {
    pub fn scan(text: &str) -> Result<Self> {
        let bytes = text.as_bytes();

        let mut pairs = Vec::new();
        let (mut braces, mut brackets, mut conditionals) = (0u64, 0u64, 0u64);
        let (mut position, mut opened) = (0, 0);
        while let Some(skipped) = bytes[position..].iter().position(|&b| NOTABLE[usize::from(b)]) {
            let offset = position + skipped;
            position = offset + 1;
            let rest = &bytes[position..];
            match (bytes[offset], rest.first()) {
                (b'/', Some(b'/')) | (b'@', Some(b'@')) | (b'#', _) => {
                    position += memchr::memchr(b'\n', rest).unwrap_or(rest.len());
                }
                (b'/', Some(b'*')) => match memchr::memmem::find(&rest[1..], b"*/") {
                    Some(length) => position += length + "**/".len(),
                    None => return Err(Span::at(offset).invalid("this comment is never closed")),
                },
                (b'"', _) => match memchr::memchr2(b'"', b'\n', rest) {
                    Some(length) if rest[length] == b'"' => position += length + 1,
                    _ => return Err(Span::at(offset).invalid("this string is never closed")),
                },
                (b'{', _) if braces == 0 => (braces, opened) = (1, position),
                (b'{', _) => braces += 1,
                (b'}', _) if braces == 1 => {
                    braces = 0;
                    pairs.push(opened..offset);
                }
                (b'}', _) => braces = braces.saturating_sub(1),
                (b'(' | b'[', _) => brackets += 1,
                (b')' | b']', _) => brackets = brackets.saturating_sub(1),
                (b'?', _) => conditionals += 1,
                (b',', _) => conditionals = 0,
                (b';', _) => (brackets, conditionals) = (0, 0),
                _ => {}
            }
            NESTING.check(braces + brackets + conditionals, Span::at(offset))?;
        }
        if braces > 0 {
            return Err(Span::at(opened - 1).invalid("this `{` is never closed"));
        }
        Ok(Self(pairs))
    }

    /// What lies between the outermost brace at `offset` and its partner.
    pub fn inside(&self, offset: usize) -> Option<Range<usize>> {
        let index = self.0.binary_search_by_key(&(offset + 1), |pair| pair.start).ok()?;
        Some(self.0[index].clone())
    }
}
