//! Text to parse trees, one item or statement at a time.

pub(crate) mod brackets;
pub(crate) mod constant;
pub(crate) mod declaration;
pub(crate) mod operand;

use std::ops::Range;

use pest::Parser as _;
use pest::error::{ErrorVariant, InputLocation};
use pest::iterators::Pair;

use crate::error::{Error, Result, Span};

#[derive(pest_derive::Parser)]
#[grammar = "syntax/ptx.pest"]
struct Grammar;

/// A position in a module's text. Parsing piece by piece keeps pest's token queue small.
pub(crate) struct Reader<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, range: Range<usize>) -> Self {
        Self { text: &text[..range.end], position: range.start }
    }

    /// Parses the next `item` or `statement`, unless only spacing is left.
    pub fn next(&mut self, rule: Rule) -> Result<Option<Node<'a>>> {
        let base = self.position;
        let pairs = Grammar::parse(rule, &self.text[base..]);
        let pair = pairs.map_err(|error| self.explain(&error))?.next();
        let node = pair.filter(|pair| pair.as_rule() != Rule::EOI).map(|pair| Node { pair, base });
        self.position = node.as_ref().map_or(self.text.len(), Node::end);
        Ok(node)
    }

    pub fn skip_to(&mut self, position: usize) {
        self.position = position;
    }

    fn explain(&self, error: &pest::error::Error<Rule>) -> Error {
        let (InputLocation::Pos(start) | InputLocation::Span((start, _))) = error.location;
        let offset = self.position + start;
        let expected = match &error.variant {
            ErrorVariant::ParsingError { positives, .. } => expectation(positives),
            // pest stops when the calling thread's stack runs low.
            ErrorVariant::CustomError { message } => {
                return Span::at(offset)
                    .unsupported(format_args!("this statement here ({message})"));
            }
        };
        let found = match self.text[offset..].split_whitespace().next() {
            Some(word) => format!("`{}`", word.chars().take(40).collect::<String>().escape_debug()),
            None => "the end of the text".to_owned(),
        };
        let message = match expected {
            Some(expected) => format!("expected {expected}, found {found}"),
            None => format!("syntax error at {found}"),
        };
        Span::at(offset).invalid(message)
    }
}

/// The most telling of the rules that failed at the furthest position.
fn expectation(failed: &[Rule]) -> Option<&'static str> {
    const DESCRIPTIONS: [(Rule, &str); 14] = [
        (Rule::version, "a directive"),
        (Rule::open_scope, "an instruction, a label or a declaration"),
        (Rule::body, "a body or `;`"),
        (Rule::missing_end, "`;`"),
        (Rule::missing_paren, "`)`"),
        (Rule::missing_bracket, "`]`"),
        (Rule::missing_brace, "`}`"),
        (Rule::reference, "an operand"),
        (Rule::param, "a parameter"),
        (Rule::type_name, "a type"),
        (Rule::expression, "a constant"),
        (Rule::integer, "a number"),
        (Rule::name, "a name"),
        (Rule::string, "a string"),
    ];
    DESCRIPTIONS.iter().find(|(rule, _)| failed.contains(rule)).map(|&(_, text)| text)
}

/// A node of a parse tree that knows its place in the whole module.
#[derive(Clone)]
pub(crate) struct Node<'a> {
    pair: Pair<'a, Rule>,
    base: usize,
}

impl<'a> Node<'a> {
    pub fn rule(&self) -> Rule {
        self.pair.as_rule()
    }

    pub fn text(&self) -> &'a str {
        self.pair.as_str()
    }

    pub fn span(&self) -> Span<'a> {
        let span = self.pair.as_span();
        Span { offset: self.base + span.start(), text: span.as_str() }
    }

    pub fn end(&self) -> usize {
        self.base + self.pair.as_span().end()
    }

    pub fn children(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let base = self.base;
        self.pair.clone().into_inner().map(move |pair| Node { pair, base })
    }

    pub fn all(&self, rule: Rule) -> impl Iterator<Item = Node<'a>> + use<'a> {
        self.children().filter(move |child| child.rule() == rule)
    }

    pub fn find(&self, rule: Rule) -> Option<Node<'a>> {
        self.all(rule).next()
    }

    /// A child that the grammar requires.
    pub fn child(&self, rule: Rule) -> Node<'a> {
        self.find(rule).expect("the grammar requires this child")
    }

    /// A child that the grammar requires, by position.
    pub fn nth(&self, index: usize) -> Node<'a> {
        self.children().nth(index).expect("the grammar requires this child")
    }
}
