//! Declarations inside a function that belong to the module: prototypes, and `.global` and
//! `.const` variables.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use warplift_ir::Space;

use super::{Item, Outline};
use crate::error::Result;
use crate::source::Source;
use crate::syntax::declaration::{Shape, Storage};
use crate::syntax::{Node, Reader, Rule};

/// The names that one scope declares, each with what it meant before.
type Hidden<'a> = Vec<(&'a str, Option<Item>)>;

impl Outline {
    /// Adds what `body` declares. Its syntax errors are left for when it is parsed.
    pub(super) fn add_inner(
        &mut self,
        source: &Source,
        function: &str,
        body: Range<usize>,
    ) -> Result<()> {
        if !may_declare(&source.text().as_bytes()[body.start - 1..body.end]) {
            return Ok(());
        }
        let (mut reader, mut scopes) = (Reader::new(source.text(), body), vec![Hidden::new()]);
        while let Ok(Some(node)) = reader.next(Rule::statement) {
            match (node.rule(), scopes.last_mut()) {
                (Rule::open_scope, _) => scopes.push(Hidden::new()),
                (Rule::close_scope, _) => self.reveal(scopes.pop().unwrap_or_default()),
                (Rule::function, _) if node.find(Rule::body).is_none() => {
                    self.add_function(source, &node, None)?;
                }
                (Rule::variable, Some(hidden)) if is_static(&node) => {
                    self.add_statics(function, &node, hidden)?;
                }
                _ => {}
            }
        }
        scopes.into_iter().rev().for_each(|hidden| self.reveal(hidden));
        Ok(())
    }

    /// The variables stay among the module's names to the end of their scope, for initial values.
    fn add_statics<'a>(
        &mut self,
        function: &str,
        node: &Node<'a>,
        hidden: &mut Hidden<'a>,
    ) -> Result<()> {
        let names = || node.all(Rule::declarator).map(|declarator| declarator.nth(0).span());
        hidden.extend(names().map(|name| (name.text, self.names.remove(name.text))));
        self.add_globals(node)?;
        for name in names() {
            if let Some(Item::Global(id, shape)) = self.item(name.text) {
                // The host must not find it in place of a variable of the module's.
                self.module.globals[id.index()].variable.name =
                    format!("{function}::{}", name.text);
                self.statics.insert(name.offset, (id, shape));
            }
        }
        Ok(())
    }

    fn reveal(&mut self, hidden: Hidden) {
        for (name, meaning) in hidden.into_iter().rev() {
            match meaning {
                Some(item) => self.names.insert(name.to_owned(), item),
                None => self.names.remove(name),
            };
        }
    }
}

fn is_static(node: &Node) -> bool {
    let storage = Shape::read(node).map(|shape| shape.storage);
    matches!(storage, Ok(Storage::Memory(Space::Global | Space::Const)))
        && node.find(Rule::linkage).is_none()
        && node.all(Rule::declarator).all(|declarator| declarator.find(Rule::range).is_none())
}

/// A quick test that spares nearly every body a parse: in an opcode, these words follow a letter
/// or a digit. `text` starts with the body's brace.
pub(crate) fn may_declare(text: &[u8]) -> bool {
    static WORDS: LazyLock<[Finder; 3]> =
        LazyLock::new(|| [".global", ".const", ".func"].map(Finder::new));
    let mut found = WORDS.iter().flat_map(|word| word.find_iter(text));
    found.any(|offset| !text[offset - 1].is_ascii_alphanumeric())
}
