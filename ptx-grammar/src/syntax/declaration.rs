//! What declarations of variables, registers and parameters have in common.

use std::sync::Arc;

use warplift_ir::{Linkage, Space, Type, Variable};

use super::{Node, Rule, constant};
use crate::error::{Result, Span};
use crate::limits::{NESTING, PARAM_BYTES, RANGE_NAME_BYTES, VARIABLE_BYTES};
use crate::types;

/// Where a declared name lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Register,
    Memory(Space),
    /// A texture, sampler or surface reference.
    Opaque,
}

/// All that a declaration says, but for the name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub storage: Storage,
    pub ty: Type,
    /// The length of a vector. A `.b128` is held as two `.b64`.
    pub lanes: u32,
    /// Whether the type is `.b128`.
    pub is_wide: bool,
    pub size: u64,
    pub align: u32,
}

impl Shape {
    /// The shape of one element of a `variable` or `param`.
    pub fn read(node: &Node) -> Result<Self> {
        let (space, type_name) =
            (node.child(Rule::space).span(), node.child(Rule::type_name).span());
        let mut storage = match space.text {
            ".reg" => Storage::Register,
            ".param" => Storage::Memory(Space::Param),
            ".global" => Storage::Memory(Space::Global),
            ".shared" => Storage::Memory(Space::Shared),
            ".const" => Storage::Memory(Space::Const),
            ".local" => Storage::Memory(Space::Local),
            _ => Storage::Opaque,
        };
        let mut lanes =
            node.find(Rule::lanes).map_or(1, |it| (it.text().as_bytes()[2] - b'0').into());
        let ty = match type_name.text {
            ".texref" | ".samplerref" | ".surfref" => {
                storage = Storage::Opaque;
                Type::B64
            }
            ".b128" => {
                lanes *= 2;
                Type::B64
            }
            text => types::parse(&text[1..])
                .ok_or_else(|| type_name.invalid(format!("{type_name} is not a type")))?,
        };
        if ty == Type::Pred && (storage != Storage::Register || lanes > 1) {
            return Err(type_name.invalid("a predicate must be a scalar register"));
        }
        let size = ty.bytes() * lanes;
        let mut align = size;
        for stated in node.all(Rule::align).map(|align| align.nth(0).span()) {
            let bytes: u32 = constant::integer(stated)?;
            if !bytes.is_power_of_two() {
                return Err(stated.invalid(format!("the alignment {stated} is not a power of two")));
            }
            align = align.max(bytes);
        }
        let is_wide = type_name.text == ".b128";
        Ok(Self { storage, ty, lanes, is_wide, size: size.into(), align })
    }

    /// The shape of an array of these.
    pub fn array(self, dimensions: &[u64], name: Span) -> Result<Self> {
        if self.storage == Storage::Register && !dimensions.is_empty() {
            return Err(name.invalid(format!("the register {name} cannot be an array")));
        }
        let size = dimensions.iter().fold(self.size, |size, &length| size.saturating_mul(length));
        let is_param = self.storage == Storage::Memory(Space::Param);
        if is_param { PARAM_BYTES } else { VARIABLE_BYTES }.check(size, name)?;
        Ok(Self { size, ..self })
    }

    /// Only a parameter or an `.extern` variable may have no length.
    pub fn check_complete(self, name: Span) -> Result<()> {
        if self.size == 0 { Err(name.invalid(format!("{name} needs a length"))) } else { Ok(()) }
    }

    /// The size of one element of an array.
    pub fn stride(self) -> u32 {
        self.ty.bytes() * self.lanes
    }

    pub fn variable(self, name: impl Into<String>, space: Space) -> Variable {
        Variable { name: name.into(), space, ty: self.ty, size: self.size, align: self.align }
    }
}

/// The lengths of a `declarator` or `param`, outermost first. One that is left out is zero.
pub(crate) fn dimensions(node: &Node) -> Result<Vec<u64>> {
    let length = |(index, dimension): (usize, Node)| {
        NESTING.check(index as u64 + 1, dimension.span())?;
        match dimension.find(Rule::expression) {
            Some(length) => constant::whole(&length),
            None if index == 0 => Ok(0),
            None => Err(dimension.span().invalid("only the first dimension may be left out")),
        }
    };
    node.all(Rule::dimension).enumerate().map(length).collect()
}

/// The 100 of `%r<100>`.
pub(crate) fn range(node: &Node) -> Result<Option<u32>> {
    let Some(range) = node.find(Rule::range) else { return Ok(None) };
    let name = node.nth(0).span();
    RANGE_NAME_BYTES.check(name.text.len() as u64, name)?;
    constant::integer(range.nth(0).span()).map(Some)
}

pub(crate) fn linkage(node: &Node) -> Linkage {
    match node.find(Rule::linkage).map(|linkage| linkage.text()) {
        None => Linkage::Internal,
        Some(".visible") => Linkage::Visible,
        Some(".extern") => Linkage::External,
        Some(_) => Linkage::Weak,
    }
}

/// A parameter or a result.
#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    /// Where the name is written.
    pub offset: usize,
    pub shape: Shape,
}

/// What a function or a `.callprototype` takes and returns.
#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub params: Vec<Parameter>,
    pub results: Vec<Parameter>,
}

impl Signature {
    pub fn read(node: &Node) -> Result<Arc<Self>> {
        let list = |rule| -> Result<Vec<_>> {
            node.all(rule).flat_map(|list| list.children()).map(|it| parameter(&it)).collect()
        };
        Ok(Arc::new(Self { results: list(Rule::results)?, params: list(Rule::params)? }))
    }

    /// Whether both pass values of the same sizes.
    pub fn matches(&self, other: &Self) -> bool {
        let size = |parameter: &Parameter| parameter.shape.size;
        self.params.iter().map(size).eq(other.params.iter().map(size))
            && self.results.iter().map(size).eq(other.results.iter().map(size))
    }
}

fn parameter(node: &Node) -> Result<Parameter> {
    let name = node.find(Rule::name).unwrap_or_else(|| node.child(Rule::sink)).span();
    let shape = Shape::read(node)?.array(&dimensions(node)?, name)?;
    if matches!(shape.storage, Storage::Memory(space) if space != Space::Param) {
        return Err(node.span().invalid("a parameter must be in `.param` or `.reg`"));
    }
    Ok(Parameter { name: name.text.to_owned(), offset: name.offset, shape })
}
