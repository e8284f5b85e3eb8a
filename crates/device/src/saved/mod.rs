//! Saving launches for `warplift replay`, and running them again.
//!
//! The [`Recorder`] chooses launches and keeps other work away from them, a `Take` saves one as it
//! runs, and a [`Stage`] is where one is replayed.

mod recorder;
mod stage;
mod take;

pub use recorder::{Recorder, recorder};
pub use stage::Stage;

use crate::FaultKind;

/// What a capture calls a fault that is the kernel's own. The others are warplift's, or the host's.
fn name_of_own_fault(kind: FaultKind) -> Option<&'static str> {
    use FaultKind::*;
    Some(match kind {
        IllegalAddress => "illegal_address",
        MisalignedAddress => "misaligned_address",
        Trap => "trap",
        Assert => "assert",
        StackOverflow => "stack_overflow",
        InvalidPc => "invalid_pc",
        IllegalInstruction => "illegal_instruction",
        Deadlock => "deadlock",
        OutOfMemory | Unsupported | Internal | Cancelled => return None,
    })
}
