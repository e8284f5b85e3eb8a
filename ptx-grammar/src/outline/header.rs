//! `.version`, `.target` and `.address_size`.

use std::collections::BTreeMap;

use warplift_ir::{Module, Target};

use crate::error::{Error, Result, Span};
use crate::source::Source;
use crate::syntax::{Node, Reader, Rule, constant};

/// Reads the two directives that every module starts with.
pub(super) fn read(source: &Source, reader: &mut Reader) -> Result<Module> {
    let mut expect = |rule| {
        let complaint = "a PTX module must start with `.version`, then `.target`";
        match reader.next(Rule::item)? {
            Some(node) if node.rule() == rule => Ok(node),
            Some(node) => Err(node.span().invalid(complaint)),
            None => Err(Span::at(0).invalid(complaint)),
        }
    };
    let version = expect(Rule::version)?;
    let number = |index| constant::integer(version.nth(index).span());
    let directive = expect(Rule::target)?;
    let unnamed = || directive.span().invalid("`.target` must name an architecture, as in `sm_90`");
    Ok(Module {
        name: source.name().to_owned(),
        version: (number(0)?, number(1)?),
        target: target(&directive)?.ok_or_else(unnamed)?,
        globals: Vec::new(),
        functions: Vec::new(),
        aliases: Vec::new(),
        source_files: BTreeMap::new(),
    })
}

/// The architecture that a `.target` names among its options.
pub(super) fn target(node: &Node) -> Result<Option<Target>> {
    let mut target = None;
    for option in node.children().map(|option| option.span()) {
        match option.text {
            "debug" | "texmode_unified" | "texmode_independent" => {}
            "map_f64_to_f32" => return Err(option.unsupported(option)),
            text => {
                let unknown = || option.invalid(format!("{option} is not a target"));
                target = Some(architecture(text).ok_or_else(unknown)?);
            }
        }
    }
    Ok(target)
}

fn architecture(name: &str) -> Option<Target> {
    let name = name.strip_prefix("sm_").or_else(|| name.strip_prefix("compute_"))?;
    let number = name.strip_suffix(['a', 'f']).unwrap_or(name);
    Some(Target { architecture: number.parse().ok()?, suffix: name[number.len()..].chars().next() })
}

/// Checks an `.address_size`, and gives the refusal that a 32-bit module's functions get.
pub(super) fn address_size(node: &Node) -> Result<Option<Error>> {
    let size = node.nth(0).span();
    match constant::integer::<u64>(size)? {
        64 => Ok(None),
        32 => Ok(Some(size.unsupported("32-bit addressing (compile with `nvcc -m64`)"))),
        _ => Err(size.invalid("the address size must be 32 or 64")),
    }
}
