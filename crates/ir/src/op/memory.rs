//! Loads, stores and atomics.

use crate::{Space, Type};

/// The memory that an instruction touches. Its first source is the base address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The state space of the address. A symbol's address is converted to it where they differ.
    pub space: Space,
    /// The type of one element. A `.b128` access is two `.b64` elements.
    pub ty: Type,
    /// The number of elements: 1, or that of `.v2`, `.v4` or `.v8`.
    pub count: u8,
    /// Bytes added to the base address.
    pub offset: i64,
    /// How it is ordered with other threads' accesses.
    pub ordering: Ordering,
}

impl Access {
    /// The bytes that one thread touches, which is also the alignment required.
    pub fn bytes(&self) -> u32 {
        self.ty.bytes() * u32::from(self.count)
    }

    /// Whether it is 128 bits, as two halves, that other threads must see change together.
    pub fn is_indivisible_pair(&self) -> bool {
        self.ordering.is_strong() && self.ty.bits() == 64 && self.count == 2
    }
}

/// The memory-model semantics of an [`Access`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    /// A plain access.
    Weak,
    /// `ld.global.nc` and `ldu`: nothing writes this memory while the kernel runs.
    ReadOnly,
    /// `.volatile`, or a cache operator that programs use for the same end (`.cv`, `.cg`).
    Volatile,
    /// `.relaxed`, and the default of atomics.
    Relaxed(Scope),
    /// `.acquire`.
    Acquire(Scope),
    /// `.release`.
    Release(Scope),
    /// `.acq_rel`.
    AcquireRelease(Scope),
}

impl Ordering {
    /// Whether threads may communicate through the access with no other synchronisation.
    pub fn is_strong(self) -> bool {
        !matches!(self, Ordering::Weak | Ordering::ReadOnly)
    }

    /// Whether the host may be one of those threads.
    pub fn reaches_host(self) -> bool {
        use Ordering::*;
        const SYS: Scope = Scope::Sys;
        matches!(self, Volatile | Relaxed(SYS) | Acquire(SYS) | Release(SYS) | AcquireRelease(SYS))
    }
}

/// The threads that an ordering applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum Scope {
    Cta,
    Cluster,
    Gpu,
    Sys,
}

/// The update made by `atom` or `red`. It takes one operand for each element, and `cas` two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum AtomicOp {
    Add,
    Min,
    Max,
    Inc,
    Dec,
    And,
    Or,
    Xor,
    Exch,
    Cas,
}
