//! Everything in a module but the bodies of its functions.

mod function;
pub(crate) mod global;
mod header;
pub(crate) mod initializer;
pub(crate) mod inner;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warplift_ir::{FunctionId, GlobalId, Module};

use crate::error::{Error, Result, Span};
use crate::source::Source;
use crate::syntax::brackets::Braces;
use crate::syntax::declaration::{Shape, Signature};
use crate::syntax::{Node, Reader, Rule, constant};

/// A module's declarations, and what parsing a body needs to know about them.
pub(crate) struct Outline {
    pub module: Module,
    /// One for each of the module's functions.
    pub heads: Vec<Head>,
    /// Why no function of the module can run.
    pub refusal: Option<Error>,
    /// The `.global` and `.const` variables inside functions, by where their names are written.
    pub statics: FxHashMap<usize, (GlobalId, Shape)>,
    names: FxHashMap<String, Item>,
    initial_bytes: u64,
}

/// What a name at module scope stands for.
#[derive(Clone, Copy)]
pub(crate) enum Item {
    Global(GlobalId, Shape),
    Function(FunctionId),
    /// A declaration that the IR cannot hold, by the name of its kind.
    Unsupported(&'static str),
}

/// The part of a function's head that the IR leaves out.
pub(crate) struct Head {
    /// Where the name is written.
    pub offset: usize,
    pub signature: Arc<Signature>,
    /// The text between the braces.
    pub body: Option<Range<usize>>,
}

impl Outline {
    pub fn read(source: &Source) -> Result<Self> {
        let text = source.text();
        let mut reader = Reader::new(text, 0..text.len());
        let braces = Braces::scan(text)?;
        let mut outline = Self {
            module: header::read(source, &mut reader)?,
            heads: Vec::new(),
            refusal: None,
            statics: FxHashMap::default(),
            names: FxHashMap::default(),
            initial_bytes: 0,
        };
        while let Some(node) = reader.next(Rule::item)? {
            match node.rule() {
                Rule::function => {
                    let body = node.find(Rule::body).and_then(|open| braces.inside(open.end()));
                    reader.skip_to(body.as_ref().map_or(node.end(), |body| body.end + 1));
                    outline.add_function(source, &node, body.clone())?;
                    if let Some(body) = body {
                        outline.add_inner(source, node.child(Rule::name).text(), body)?;
                    }
                }
                Rule::variable => outline.add_globals(&node)?,
                Rule::alias => outline.add_alias(&node)?,
                Rule::file => outline.add_file(&node)?,
                Rule::address_size => outline.refusal = header::address_size(&node)?,
                Rule::target => _ = header::target(&node)?,
                Rule::version => return Err(node.span().invalid("a module has one `.version`")),
                _ => {}
            }
        }
        outline.relocate_aliases();
        Ok(outline)
    }

    pub fn item(&self, name: &str) -> Option<Item> {
        self.names.get(name).copied()
    }

    /// The function that `name` must stand for.
    pub fn function(&self, name: Span) -> Result<FunctionId> {
        match self.item(name.text) {
            Some(Item::Function(function)) => Ok(function),
            _ => Err(name.invalid(format!("{name} is not a declared function"))),
        }
    }

    fn add_file(&mut self, node: &Node) -> Result<()> {
        let number = constant::integer(node.nth(0).span())?;
        self.module.source_files.insert(number, unescape(node.nth(1).text().trim_matches('"')));
        Ok(())
    }
}

/// nvcc writes a backslash in a path as two, and each byte beyond ASCII in octal.
fn unescape(path: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), path.as_bytes());
    loop {
        let byte;
        (byte, rest) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ref rest @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, rest)
            }
            [b'\\', byte @ b'\\', ref rest @ ..] | [byte, ref rest @ ..] => (byte, rest),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
    }
}

pub(crate) fn declared_twice(name: Span) -> Error {
    name.invalid(format!("{name} is already declared"))
}
