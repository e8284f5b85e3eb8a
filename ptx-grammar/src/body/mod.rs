//! The statements of one function, read into a [`Body`].

pub(crate) mod flow;
pub(crate) mod names;
mod staging;

use std::ops::Range;

use rustc_hash::FxHashMap;
use warplift_ir::{
    Body, DiagnosticKind, FunctionId, Guard, Location, SourceLine, Space, Symbol, is_system_header,
};

use self::flow::Flow;
use self::names::{Binding, Names};
use self::staging::Staged;
use crate::decode;
use crate::error::{Result, Span};
use crate::outline::{Outline, initializer};
use crate::source::Source;
use crate::syntax::declaration::{self, Shape, Signature, Storage};
use crate::syntax::{Node, Reader, Rule, constant};

/// A body as far as it has been read.
pub(crate) struct Builder<'a> {
    pub outline: &'a Outline,
    pub names: Names<'a>,
    pub flow: Flow<'a>,
    source: &'a Source,
    source_line: Option<SourceLine>,
    vector_results: Vec<Staged>,
    /// What the latest `.loc` with each position stood for.
    lines_meant: FxHashMap<[u32; 3], Option<SourceLine>>,
}

/// Reads a function's body. A mistake anywhere in it outranks anything unsupported.
pub(crate) fn read(source: &Source, outline: &Outline, function: FunctionId) -> Result<Body> {
    let head = &outline.heads[function.index()];
    let name = Span { offset: head.offset, text: &outline.module.functions[function.index()].name };
    let text = head.body.clone().ok_or_else(|| name.invalid(format!("{name} is never defined")))?;
    if let Some(refusal) = &outline.refusal {
        return Err(refusal.clone());
    }
    let (names, flow, vector_results) = (Names::new(outline), Flow::new(), Vec::new());
    let mut builder = Builder {
        outline,
        names,
        flow,
        source,
        source_line: None,
        vector_results,
        lines_meant: FxHashMap::default(),
    };
    let mut refusal = None;
    let mut defer_refusal = |outcome: Result<()>| match outcome {
        Err(error) if error.kind == DiagnosticKind::Unsupported => {
            refusal.get_or_insert(error);
            Ok(())
        }
        outcome => outcome,
    };

    defer_refusal(builder.enter(&head.signature, source.locate(head.offset)))?;
    let mut reader = Reader::new(source.text(), text.clone());
    while let Some(statement) = reader.next(Rule::statement)? {
        defer_refusal(builder.statement(&statement))?;
    }
    let end = builder.locate(text.end);
    builder.store_results(None, end);
    let blocks = builder.flow.into_blocks(end)?;
    refusal.map_or_else(|| Ok(builder.names.into_body(blocks)), Err)
}

/// The file, line and column in a `.loc` or in its `inlined_at`.
fn position_in(node: &Node<'_>) -> Result<[u32; 3]> {
    let position = node.child(Rule::position);
    let number = |index| constant::integer(position.nth(index).span());
    Ok([number(0)?, number(1)?, number(2)?])
}

impl<'a> Builder<'a> {
    pub fn locate(&self, offset: usize) -> Location {
        Location { source: self.source_line, ..self.source.locate(offset) }
    }

    fn enter(&mut self, signature: &'a Signature, location: Location) -> Result<()> {
        let [params, results] = self.names.declare_signature(signature)?;
        params.into_iter().for_each(|vector| self.flow.push(vector.load(None, location)));
        self.vector_results = results;
        Ok(())
    }

    /// Makes ready to return.
    pub fn store_results(&mut self, guard: Option<Guard>, location: Location) {
        self.vector_results.iter().for_each(|vector| self.flow.push(vector.store(guard, location)));
    }

    fn statement(&mut self, node: &Node<'a>) -> Result<()> {
        match node.rule() {
            Rule::instruction => decode::instruction(self, node)?,
            Rule::variable => self.variables(node)?,
            Rule::labelled => self.labelled(node)?,
            Rule::open_scope => {
                self.names.open_scope();
                self.flow.open_scope();
            }
            Rule::close_scope => {
                self.names.close_scope();
                self.flow.close_scope();
            }
            Rule::pragma if node.text().contains("\"nounroll\"") => self.flow.forbid_unrolling(),
            Rule::loc => self.loc(node)?,
            Rule::function if node.find(Rule::body).is_some() => {
                return Err(node.span().invalid("a function cannot be defined inside another"));
            }
            Rule::function => {
                self.outline.function(node.child(Rule::name).span())?;
            }
            _ => {}
        }
        Ok(())
    }

    fn loc(&mut self, node: &Node<'a>) -> Result<()> {
        let position @ [file, line, _] = position_in(node)?;
        // Compilers give line 0 to code that belongs to no line.
        self.source_line = (line != 0).then_some(SourceLine { file, line });
        if let Some(call) = node.find(Rule::inlined_at)
            && self.outline.module.source_files.get(&file).is_some_and(|it| is_system_header(it))
        {
            let call @ [file, line, _] = position_in(&call)?;
            let named = (line != 0).then_some(SourceLine { file, line });
            self.source_line = self.lines_meant.get(&call).copied().unwrap_or(named);
        }
        self.lines_meant.insert(position, self.source_line);
        Ok(())
    }

    fn variables(&mut self, node: &Node<'a>) -> Result<()> {
        let element = Shape::read(node)?;
        if let Some(linkage) = node.find(Rule::linkage).map(|linkage| linkage.span()) {
            return Err(linkage.invalid(format!("{linkage} does not apply inside a function")));
        }
        let mut outcome = Ok(());
        for declarator in node.all(Rule::declarator) {
            let name = declarator.nth(0).span();
            match self.variable(&declarator, element) {
                Err(refusal) if refusal.kind == DiagnosticKind::Unsupported => {
                    self.names.declare_refused(name);
                    outcome = outcome.and(Err(refusal));
                }
                declared => declared?,
            }
        }
        outcome
    }

    fn variable(&mut self, declarator: &Node<'a>, element: Shape) -> Result<()> {
        let name = declarator.nth(0).span();
        if let Storage::Memory(Space::Global | Space::Const) = element.storage {
            let Some(&(id, shape)) = self.outline.statics.get(&name.offset) else {
                return Err(name.unsupported("a range of such variables inside a function"));
            };
            return self.names.bind(name, Binding::Variable(Symbol::Global(id), shape));
        }
        if let Some(value) = initializer::find(declarator) {
            return Err(value.span().invalid(format!("{name} cannot have an initial value")));
        }
        let shape = element.array(&declaration::dimensions(declarator)?, name)?;
        shape.check_complete(name)?;
        self.names.declare(name, declaration::range(declarator)?, shape)
    }

    fn labelled(&mut self, node: &Node<'a>) -> Result<()> {
        let name = node.nth(0).span();
        let Some(directive) = node.children().nth(1) else { return self.flow.label(name) };
        let binding = match directive.rule() {
            Rule::prototype => Binding::Prototype(Signature::read(&directive)?),
            Rule::call_targets => {
                let functions = directive.children().map(|it| self.outline.function(it.span()));
                let first = functions.collect::<Result<Vec<_>>>()?[0];
                Binding::Prototype(self.outline.heads[first.index()].signature.clone())
            }
            _ => {
                let mentions = self.branch_targets(&directive);
                Binding::BranchTargets(mentions.inspect_err(|_| self.names.declare_refused(name))?)
            }
        };
        self.names.bind(name, binding)
    }

    fn branch_targets(&mut self, directive: &Node<'a>) -> Result<Range<usize>> {
        let target = |node: Node<'a>| Ok((node.nth(0).span(), declaration::range(&node)?));
        self.flow.mention_all(&directive.children().map(target).collect::<Result<Vec<_>>>()?)
    }
}
