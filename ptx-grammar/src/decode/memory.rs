//! `ld`, `ldu` and `st` (PTX manual, sections 9.7.9.8 to 9.7.9.11).

use warplift_ir::Space::{self, Cluster, Const, Generic, Global, Local, Param, Shared};
use warplift_ir::Type::{self, B8, B64, S8, U8};
use warplift_ir::{Access, Op, Operand, Ordering, Scope};

use super::address::Address;
use super::modifiers::SCOPES;
use super::operands::Fit;
use super::{Decoder, mbarrier};
use crate::error::Result;
use crate::syntax::operand::{Arg, Form};
use crate::types::SCALARS;

/// The widest vector that one thread can move.
const WIDEST_ACCESS_BITS: u32 = 256;

pub(super) fn ld(cx: &mut Decoder) -> Result<()> {
    let space = cx.space(&[Global, Shared, Cluster, Param, Local, Const]);
    let mut ordering = ordering(cx, space, ("acquire", Ordering::Acquire))?;
    if ordering == Ordering::Weak {
        if space == Global && cx.take("nc") {
            ordering = Ordering::ReadOnly;
            cx.take_any(&["ca", "cg", "cs"]);
        } else if cx.take_any(&["cg", "cv"]) {
            ordering = bypassing_caches(space);
        } else {
            cx.take_any(&["ca", "cs", "lu"]);
        }
    }
    if is_cached(space) {
        cx.take_any(&["L2::64B", "L2::128B", "L2::256B"]);
    }
    load(cx, space, ordering)?;
    cache_hints(cx, space)
}

pub(super) fn ldu(cx: &mut Decoder) -> Result<()> {
    let space = cx.space(&[Global]);
    load(cx, space, Ordering::ReadOnly)
}

fn load(cx: &mut Decoder, space: Space, ordering: Ordering) -> Result<()> {
    let (ty, count) = elements(cx)?;
    let dests = cx.dest_vector(ty, count, Fit::OrWider)?;
    let Address { space, base, offset } = cx.address(space)?;
    cx.emit(Op::Load(Access { space, ty, count, offset, ordering }), &dests, &[base]);
    Ok(())
}

pub(super) fn st(cx: &mut Decoder) -> Result<()> {
    if cx.take("bulk") {
        return clear(cx);
    }
    if cx.take("async") {
        if !cx.has("release") {
            return mbarrier::st_async(cx);
        }
        cx.take("mmio");
    }
    let space = cx.space(&[Global, Shared, Cluster, Param, Local]);
    let mut ordering = ordering(cx, space, ("release", Ordering::Release))?;
    if ordering == Ordering::Weak && !cx.take_any(&["wb", "cs"]) && cx.take_any(&["cg", "wt"]) {
        ordering = bypassing_caches(space);
    }
    let (ty, count) = elements(cx)?;
    let Address { space, base, offset } = cx.address(space)?;
    if space == Const
        || matches!(base, Operand::Address(symbol, _) if cx.body.names.is_input(symbol))
    {
        return Err(cx.invalid("cannot write to a constant or to the function's own parameter"));
    }
    let access = Access { space, ty, count, offset, ordering };
    if !store_with_gaps(cx, access, base)? {
        let mut sources = cx.source_vector(ty, count, Fit::OrWider)?;
        sources.insert(0, base);
        cx.emit(Op::Store(access), &[], &sources);
    }
    cache_hints(cx, space)
}

/// Takes the widest kind of vector if it has sinks, and stores its other elements one by one.
fn store_with_gaps(cx: &mut Decoder, access: Access, base: Operand) -> Result<bool> {
    let is_sink = |part: &Arg| matches!(part.form, Form::Sink);
    let [Arg { form: Form::Vector(parts), .. }, rest @ ..] = cx.args else { return Ok(false) };
    let is_widest = 8 * access.bytes() == WIDEST_ACCESS_BITS && parts.len() == access.count.into();
    if !is_widest || !parts.iter().any(is_sink) {
        return Ok(false);
    }
    cx.args = rest;
    for (index, part) in (0..).zip(parts).filter(|(_, part)| !is_sink(part)) {
        let offset = access.offset.wrapping_add(index * i64::from(access.ty.bytes()));
        let value = cx.read_element(part, access.ty, Fit::OrWider)?;
        cx.emit(Op::Store(Access { count: 1, offset, ..access }), &[], &[base, value]);
    }
    Ok(true)
}

/// `st.bulk`.
fn clear(cx: &mut Decoder) -> Result<()> {
    cx.take("weak");
    let space = cx.space(&[Shared]);
    let Address { space, base, offset } = cx.address(space)?;
    let bytes = cx.arg().and_then(|arg| cx.read_fitting(arg, Type::U32, Fit::OrWider))?;
    if !matches!(space, Shared | Generic) || cx.literal()? != 0 {
        return Err(cx.invalid("can only write zeros, to shared memory"));
    }
    let word = Access { space, ty: B64, count: 1, offset, ordering: Ordering::Weak };
    cx.emit(Op::Clear(word), &[], &[base, bytes]);
    Ok(())
}

/// The type and number of the elements moved.
fn elements(cx: &mut Decoder) -> Result<(Type, u8)> {
    let lanes = cx.lanes();
    let (ty, count) =
        if cx.take("b128") { (B64, 2 * lanes) } else { (cx.ty(&[&[B8, U8, S8], SCALARS])?, lanes) };
    if ty.bits() * u32::from(count) > WIDEST_ACCESS_BITS {
        return Err(cx.invalid(format_args!("moves more than {WIDEST_ACCESS_BITS} bits")));
    }
    Ok((ty, count))
}

/// Whether other threads can see memory of this space change.
fn is_shareable(space: Space) -> bool {
    matches!(space, Generic | Global | Shared | Cluster)
}

fn is_cached(space: Space) -> bool {
    matches!(space, Generic | Global)
}

/// Takes the semantics. `one_way` is `.acquire` for a load and `.release` for a store.
fn ordering(
    cx: &mut Decoder,
    space: Space,
    one_way: (&'static str, fn(Scope) -> Ordering),
) -> Result<Ordering> {
    if cx.take("weak") {
        return Ok(Ordering::Weak);
    }
    if (is_shareable(space) || space == Local) && cx.take("volatile") {
        return Ok(bypassing_caches(space));
    }
    if is_shareable(space)
        && let Some(scoped) = cx.choice(&[("relaxed", Ordering::Relaxed as _), one_way])
    {
        let scope = cx.one_of(SCOPES)?;
        if scope == Scope::Sys {
            cx.take("mmio");
        }
        return Ok(scoped(scope));
    }
    Ok(Ordering::Weak)
}

fn bypassing_caches(space: Space) -> Ordering {
    if is_shareable(space) { Ordering::Volatile } else { Ordering::Weak }
}

/// Takes the eviction priorities, and a cache policy with its operand. None can change a result.
fn cache_hints(cx: &mut Decoder, space: Space) -> Result<()> {
    if !is_cached(space) {
        return Ok(());
    }
    cx.take_any(&[
        "L1::evict_normal",
        "L1::evict_unchanged",
        "L1::evict_first",
        "L1::evict_last",
        "L1::no_allocate",
    ]);
    cx.take_any(&["L2::evict_normal", "L2::evict_first", "L2::evict_last"]);
    cache_policy(cx)
}

pub(super) fn cache_policy(cx: &mut Decoder) -> Result<()> {
    if cx.take("L2::cache_hint") {
        cx.source(B64)?;
    }
    Ok(())
}
