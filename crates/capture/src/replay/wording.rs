//! What a replay says.

use super::memory::Difference;
use crate::{Buffer, BufferKind, Feature, Launch, Survey};

pub(super) fn difference(launch: &Launch, difference: &Difference) -> String {
    let Difference { buffer, offset, values: [saved, replayed], count } = difference;
    let from_parameter = nearest_parameter(launch, buffer, buffer.address + offset)
        .map(|(index, distance)| format!(", {distance} past where parameter {index} points"));
    format!(
        "differs in {} at {:#x}\n  {count} of its {} bytes differ, from byte {offset}{}\n  \
         saved:    {saved}\n  replayed: {replayed}",
        buffer_name(buffer),
        buffer.address,
        buffer.bytes,
        from_parameter.unwrap_or_default(),
    )
}

fn buffer_name(buffer: &Buffer) -> String {
    let kind = match (buffer.kind, &buffer.name) {
        (_, Some(name)) => return format!("the variable {name}"),
        (BufferKind::Device, _) => "the device buffer",
        (BufferKind::Pinned, _) => "the pinned buffer",
        (BufferKind::Managed, _) => "the managed buffer",
        (BufferKind::Variable, _) => "another module's variable",
        (BufferKind::Heap, _) => "the heap of device malloc",
    };
    kind.to_owned()
}

/// The parameter with the last pointer into `buffer` that is not past `address`, and how far
/// before it that is. A framework keeps many tensors in one buffer.
fn nearest_parameter(launch: &Launch, buffer: &Buffer, address: u64) -> Option<(usize, u64)> {
    let words = launch.parameter_bytes.as_chunks().0.iter().map(|&it| u64::from_le_bytes(it));
    let pointers =
        words.zip((0..).step_by(8)).filter(|it| (buffer.address..=address).contains(&it.0));
    let (pointer, offset) = pointers.min_by_key(|&(pointer, _)| address - pointer)?;
    let index = launch.parameters.iter().rposition(|parameter| parameter.offset <= offset)?;
    Some((index, address - pointer))
}

/// What might explain a difference, a line for each.
pub(super) fn likely_causes(survey: &Survey) -> String {
    let by_feature = [
        (Feature::Atomic, "it has atomics, whose order repeats only from one thread to one thread"),
        (Feature::Circumstances, "it reads a clock, or the number of its grid, warp or SM"),
        (Feature::Heap, "it calls malloc, whose addresses depend on the order of threads"),
    ];
    let causes = by_feature.into_iter().filter(|it| survey.has(it.0)).map(|it| it.1);
    causes.map(|cause| format!("\n  note: {cause}")).collect()
}
