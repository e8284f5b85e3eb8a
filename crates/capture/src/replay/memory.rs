//! Putting a launch's memory in place, and comparing it afterwards, a page at a time.

use std::cell::LazyCell;

use super::tolerance::{Float, Versions};
use super::{Refusal, Target};
use crate::store::PAGE_BYTES;
use crate::{Buffer, Digest, Launch, Pages, Survey};

/// How a replay's memory compares with what was saved.
pub(super) enum Likeness<'a> {
    Identical,
    WithinTolerance,
    Different(Difference<'a>),
}

/// The first byte that differs by too much.
pub(super) struct Difference<'a> {
    pub buffer: &'a Buffer,
    pub offset: u64,
    /// The word around it, as it was saved and as it is.
    pub values: [String; 2],
    /// How many of the buffer's bytes differ by too much.
    pub count: u64,
}

pub(super) fn restore(
    launch: &Launch,
    pages: &Pages,
    target: &mut dyn Target,
) -> Result<(), Refusal> {
    let mut present = vec![0; PAGE_BYTES as usize];
    for buffer in &launch.buffers {
        let addresses = buffer.range().step_by(PAGE_BYTES as usize);
        for (page, address) in pages.list(buffer.before, buffer.bytes)?.into_iter().zip(addresses) {
            let present = &mut present[..page.bytes as usize];
            target.read(address, present)?;
            // Most pages are as the launch before left them.
            if Digest::of_page(present) != page.digest || target.relocation().is_some() {
                let mut contents = pages.read(page)?;
                target.relocation().inspect(|it| it.apply(&mut contents));
                target.write(address, &contents)?;
            }
        }
    }
    Ok(())
}

pub(super) fn compare<'a>(
    launch: &'a Launch,
    pages: &Pages,
    target: &dyn Target,
    tolerance: f64,
) -> Result<Likeness<'a>, Refusal> {
    let floats = LazyCell::new(|| Survey::of_kernel(target.program(), &launch.kernel).floats());
    let (mut likeness, mut replayed) = (Likeness::Identical, vec![0; PAGE_BYTES as usize]);
    let read = |page| {
        let mut contents = pages.read(page)?;
        target.relocation().inspect(|it| it.apply(&mut contents));
        Ok::<_, Refusal>(contents)
    };
    for buffer in &launch.buffers {
        let before = pages.list(buffer.before, buffer.bytes)?;
        let after = buffer.after.map(|after| pages.list(after, buffer.bytes)).transpose()?;
        let pairs = before.iter().zip(after.as_ref().unwrap_or(&before));
        let mut first: Option<Difference> = None;
        for ((&before, &after), start) in pairs.zip((0..).step_by(PAGE_BYTES as usize)) {
            let replayed = &mut replayed[..after.bytes as usize];
            target.read(buffer.address + start, replayed)?;
            if Digest::of_page(replayed) == after.digest {
                continue;
            }
            let versions = Versions { before: &read(before)?, saved: &read(after)?, replayed };
            if versions.saved == versions.replayed {
                continue;
            }
            likeness = Likeness::WithinTolerance;
            let wrong = versions.unexplained(&floats, tolerance);
            if let Some(&at) = wrong.first() {
                let values = [versions.saved, replayed].map(|page| word_text(page, at, &floats));
                let difference = Difference { buffer, offset: start + at as u64, values, count: 0 };
                first.get_or_insert(difference).count += wrong.len() as u64;
            }
        }
        if let Some(difference) = first {
            return Ok(Likeness::Different(difference));
        }
    }
    Ok(likeness)
}

/// The four bytes around `offset`, and what is there in each format that the kernel stores.
fn word_text(page: &[u8], offset: usize, floats: &[Float]) -> String {
    let word = page[offset - offset % 4..].iter().take(4);
    let bits = word.rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
    let reading = |float: &Float| {
        let (name, value) = (format!("{float:?}").to_lowercase(), float.element(page, offset)?);
        match float {
            Float::Widened => None,
            Float::F64 => Some(format!(" ({name} {value:?})")),
            _ => Some(format!(" ({name} {:?})", value as f32)),
        }
    };
    format!("{bits:#010x}{}", floats.iter().filter_map(reading).collect::<String>())
}
