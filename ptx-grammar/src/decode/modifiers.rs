//! Taking modifiers from an instruction. As in ptxas, only types have an order.

use warplift_ir::{Rounding, Scope, Space, Type};

use super::Decoder;
use crate::error::Result;
use crate::types;

/// Spellings, with no dot, and what each means.
pub(super) type Choices<T> = [(&'static str, T)];

pub(super) const ROUNDINGS: &Choices<Rounding> = &[
    ("rn", Rounding::Nearest),
    ("rz", Rounding::Zero),
    ("rm", Rounding::Down),
    ("rp", Rounding::Up),
];

pub(super) const SCOPES: &Choices<Scope> =
    &[("cta", Scope::Cta), ("cluster", Scope::Cluster), ("gpu", Scope::Gpu), ("sys", Scope::Sys)];

pub(super) const SPACES: &Choices<Space> = &[
    ("global", Space::Global),
    ("shared", Space::Shared),
    ("param", Space::Param),
    ("local", Space::Local),
    ("const", Space::Const),
    ("shared::cta", Space::Shared),
    ("shared::cluster", Space::Cluster),
    ("param::entry", Space::Param),
    ("param::func", Space::Param),
];

/// Whether an amount that is too large is clamped.
pub(super) const CLAMPS: &Choices<bool> = &[("clamp", true), ("wrap", false)];

impl Decoder<'_, '_> {
    /// Takes the first modifier that `meaning` knows.
    pub(super) fn take_with<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let mut modifiers = self.modifiers.iter().enumerate();
        let (index, value) =
            modifiers.find_map(|(index, it)| Some((index, meaning(&it.text[1..])?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.modifiers.iter().any(|modifier| &modifier.text[1..] == word)
    }

    /// Takes a flag, which ptxas lets be repeated.
    pub(super) fn take(&mut self, word: &str) -> bool {
        let before = self.modifiers.len();
        self.modifiers.retain(|modifier| &modifier.text[1..] != word);
        self.modifiers.len() < before
    }

    /// Takes at most one of `words`.
    pub(super) fn take_any(&mut self, words: &[&str]) -> bool {
        self.take_with(|it| words.contains(&it).then_some(())).is_some()
    }

    pub(super) fn require(&mut self, word: &str) -> Result<()> {
        if self.take(word) { Ok(()) } else { Err(self.invalid(format_args!("needs `.{word}`"))) }
    }

    pub(super) fn choice<T: Copy>(&mut self, choices: &Choices<T>) -> Option<T> {
        self.take_with(|it| choices.iter().find(|(word, _)| *word == it).map(|&(_, value)| value))
    }

    pub(super) fn one_of<T: Copy>(&mut self, choices: &Choices<T>) -> Result<T> {
        let words = choices.iter().map(|&(word, _)| word);
        self.choice(choices)
            .ok_or_else(|| self.invalid(format_args!("needs {}", alternatives(words))))
    }

    /// The next type, without taking it.
    pub(super) fn peek_type(&self) -> Option<Type> {
        self.modifiers.iter().find_map(|modifier| types::parse(&modifier.text[1..]))
    }

    /// Takes the next type, which must be in one of the `groups`.
    pub(super) fn ty(&mut self, groups: &[&[Type]]) -> Result<Type> {
        let allowed = || groups.iter().copied().flatten().copied();
        self.take_with(types::parse).filter(|ty| allowed().any(|it| it == *ty)).ok_or_else(|| {
            self.invalid(format_args!(
                "needs the type {}",
                alternatives(allowed().map(types::name))
            ))
        })
    }

    /// The number of elements: that of a `.v2`, `.v4` or `.v8`, or else one.
    pub(super) fn lanes(&mut self) -> u8 {
        self.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
    }

    /// Takes a state space that is `allowed`. With none, the address is generic.
    pub(super) fn space(&mut self, allowed: &[Space]) -> Space {
        let space = |word: &str| SPACES.iter().find(|it| it.0 == word && allowed.contains(&it.1));
        self.take_with(space).map_or(Space::Generic, |&(_, space)| space)
    }

    pub(super) fn no_more_modifiers(&self) -> Result<()> {
        match self.modifiers.first() {
            Some(extra) => {
                Err(extra.invalid(format!("{extra} does not apply in {}", self.mnemonic)))
            }
            None => Ok(()),
        }
    }
}

/// "`.a`, `.b` or `.c`".
fn alternatives(words: impl Iterator<Item = &'static str>) -> String {
    let mut words: Vec<_> = words.map(|word| format!("`.{word}`")).collect();
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} or {last}", words.join(", ")) }
}
