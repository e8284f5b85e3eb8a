//! `fence` and `membar` (PTX manual, section 9.7.13.4).
//!
//! Every fence of the IR is sequentially consistent, which is at least what any form asks for.

use warplift_ir::{Op, Scope, Space};

use super::Decoder;
use super::modifiers::SCOPES;
use crate::error::Result;

const RESTRICTIONS: &[&str] = &["sync_restrict::shared::cta", "sync_restrict::shared::cluster"];

pub(super) fn membar(cx: &mut Decoder) -> Result<()> {
    let scope = match cx.take("proxy") {
        true => between_proxies(cx)?,
        false => cx.one_of(&[("cta", Scope::Cta), ("gl", Scope::Gpu), ("sys", Scope::Sys)])?,
    };
    cx.emit(Op::Fence(scope), &[], &[]);
    Ok(())
}

pub(super) fn fence(cx: &mut Decoder) -> Result<()> {
    let scope = if cx.take("proxy") {
        between_proxies(cx)?
    } else {
        cx.take_any(&["sc", "acq_rel", "acquire", "release"]);
        if !cx.take("mbarrier_init") {
            cx.take_any(RESTRICTIONS);
        }
        cx.one_of(SCOPES)?
    };
    cx.emit(Op::Fence(scope), &[], &[]);
    Ok(())
}

/// All proxies reach the same memory at once, so only a form with a scope orders anything more.
fn between_proxies(cx: &mut Decoder) -> Result<Scope> {
    let kinds = ["alias", "async", "async::generic", "tensormap::generic"];
    match cx.one_of(&kinds.map(|kind| (kind, kind)))? {
        "alias" => Ok(Scope::Cta),
        "async" => {
            cx.take_any(&["global", "shared", "shared::cta", "shared::cluster"]);
            Ok(Scope::Cta)
        }
        kind => {
            let acquires = cx.one_of(&[("acquire", true), ("release", false)])?;
            if kind == "async::generic" {
                cx.take_any(RESTRICTIONS);
            } else if acquires {
                cx.address(Space::Generic)?;
                cx.literal()?;
            }
            cx.one_of(SCOPES)
        }
    }
}
