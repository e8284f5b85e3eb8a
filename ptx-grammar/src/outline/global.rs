//! Variables at module scope.

use warplift_ir::{Global, GlobalId, Initializer, Linkage, ReferenceKind, Space};

use super::{Item, Outline, declared_twice, initializer};
use crate::error::{Result, Span};
use crate::limits::GLOBALS;
use crate::syntax::declaration::{self, Shape, Storage};
use crate::syntax::{Node, Rule};

/// The bits of a reference's value that `istypep` tests, as on an H100.
pub(crate) const TEXTURE_TAG: u64 = 1 << 61;
pub(crate) const SAMPLER_TAG: u64 = 1 << 62;
pub(crate) const SURFACE_TAG: u64 = 1 << 63;

impl Outline {
    pub(super) fn add_globals(&mut self, node: &Node) -> Result<()> {
        let element = Shape::read(node)?;
        let linkage = declaration::linkage(node);
        let is_managed = node.find(Rule::managed).is_some();
        for declarator in node.all(Rule::declarator) {
            let name = declarator.nth(0).span();
            let space = match element.storage {
                Storage::Memory(space @ (Space::Global | Space::Const | Space::Shared)) => space,
                Storage::Opaque => {
                    self.add_reference(node, &declarator, element)?;
                    continue;
                }
                _ => {
                    let kind = "`.reg`, `.local` and `.param` variables at module scope";
                    self.names.insert(name.text.to_owned(), Item::Unsupported(kind));
                    continue;
                }
            };
            if is_managed && space != Space::Global {
                return Err(name.invalid("only a `.global` variable can be `.managed`"));
            }
            let mut dimensions = declaration::dimensions(&declarator)?;
            let initializer = match initializer::find(&declarator) {
                None => Initializer::default(),
                Some(value) if space == Space::Shared || linkage == Linkage::External => {
                    return Err(value
                        .span()
                        .invalid(format!("{name} cannot have an initial value")));
                }
                Some(value) => initializer::read(self, element, &mut dimensions, &value)?,
            };
            self.initial_bytes += initializer.bytes.len() as u64;
            let shape = element.array(&dimensions, name)?;
            if linkage != Linkage::External {
                shape.check_complete(name)?;
            }
            let global = |name: &str, initializer| Global {
                variable: shape.variable(name, space),
                linkage,
                is_managed,
                initializer,
            };
            let Some(count) = declaration::range(&declarator)? else {
                self.add_global(name, shape, global(name.text, initializer))?;
                continue;
            };
            if initializer != Initializer::default() {
                return Err(name.invalid("a range of variables cannot have an initial value"));
            }
            GLOBALS.check(self.module.globals.len() as u64 + u64::from(count), name)?;
            for text in (0..count).map(|index| format!("{}{index}", name.text)) {
                let global = global(&text, Initializer::default());
                self.add_global(Span { text: &text, ..name }, shape, global)?;
            }
        }
        Ok(())
    }

    fn add_reference(&mut self, node: &Node, declarator: &Node, shape: Shape) -> Result<()> {
        let (name, is_plain) = (declarator.nth(0).span(), declarator.children().count() == 1);
        let (kind, tag) = match node.child(Rule::type_name).text() {
            ".texref" if is_plain => (ReferenceKind::Texture, TEXTURE_TAG),
            ".surfref" if is_plain => (ReferenceKind::Surface, SURFACE_TAG),
            _ => {
                let kind = "samplers, and references that are arrays or have initial values";
                self.names.insert(name.text.to_owned(), Item::Unsupported(kind));
                return Ok(());
            }
        };
        let global = Global {
            variable: shape.variable(kind.variable_name(name.text), Space::Global),
            linkage: declaration::linkage(node),
            is_managed: false,
            initializer: Initializer { bytes: tag.to_le_bytes().into(), relocations: Vec::new() },
        };
        self.add_global(name, shape, global)
    }

    /// Adds a variable, or joins it with an `.extern` declaration of the same name.
    fn add_global(&mut self, name: Span, shape: Shape, global: Global) -> Result<()> {
        let id = match self.item(name.text) {
            None => {
                self.module.globals.push(global);
                GLOBALS.check(self.module.globals.len() as u64, name)?;
                GlobalId::new(self.module.globals.len() - 1)
            }
            Some(Item::Global(id, earlier)) if earlier.storage == shape.storage => {
                let earlier = &mut self.module.globals[id.index()];
                match (earlier.linkage, global.linkage) {
                    (_, Linkage::External) => return Ok(()),
                    (Linkage::External, _) => *earlier = global,
                    _ => return Err(declared_twice(name)),
                }
                id
            }
            Some(_) => return Err(declared_twice(name)),
        };
        self.names.insert(name.text.to_owned(), Item::Global(id, shape));
        Ok(())
    }
}
