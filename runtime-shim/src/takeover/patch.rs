//! Overwrites the start of x86-64 functions.

use std::ffi::{c_char, c_int, c_void};
use std::{io, ptr, slice};

const PAGE_BYTES: usize = 4096;

/// `jmp [rip]`: jumps to the address in the eight bytes that follow.
const JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

/// `call [rip]`: as `JUMP`, and pushes the address at which those bytes begin.
pub(super) const CALL: [u8; 6] = [0xff, 0x15, 0, 0, 0, 0];

/// `xor eax, eax` and `ret`.
const RETURN_ZERO: [u8; 3] = [0x31, 0xc0, 0xc3];

/// The opcode of a jump by a signed 32-bit distance.
const NEAR_JUMP: u8 = 0xe9;

/// `lea rdi, [rip + 14]`: makes what follows a jump and its address the first argument.
const POINT_PAST_JUMP: [u8; 7] = [0x48, 0x8d, 0x3d, 14, 0, 0, 0];

pub(super) struct Patch {
    address: usize,
    code: Vec<u8>,
}

impl Patch {
    /// Sends calls on to `target` with their arguments intact. It takes 14 bytes.
    pub(super) fn jump(address: usize, target: usize) -> Self {
        Self { address, code: [JUMP.as_slice(), &target.to_le_bytes()].concat() }
    }

    /// Turns calls into `target(name)`. The name is stored in the function's own body.
    pub(super) fn jump_with_name(
        address: usize,
        target: unsafe extern "C" fn(*const c_char) -> c_int,
        name: &str,
    ) -> Self {
        let jump = Self::jump(address, target as usize).code;
        Self { address, code: [&POINT_PAST_JUMP, jump.as_slice(), name.as_bytes(), b"\0"].concat() }
    }

    /// Calls `target`, which must pop the return address and return to the function's caller.
    pub(super) fn call(address: usize, target: extern "C" fn() -> c_int) -> Self {
        Self { address, code: [CALL.as_slice(), &(target as usize).to_le_bytes()].concat() }
    }

    pub(super) fn return_false(address: usize) -> Self {
        Self { address, code: RETURN_ZERO.to_vec() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.code.len()
    }
}

/// Where a function goes, if it is only a jump.
///
/// # Safety
///
/// Five bytes at `function` must be mapped.
pub(super) unsafe fn destination_of_jump(function: usize) -> Option<usize> {
    // SAFETY: the caller's promise.
    let code @ [opcode, distance @ ..] = unsafe { (function as *const [u8; 5]).read() };
    let next = function + code.len();
    (opcode == NEAR_JUMP).then(|| next.wrapping_add_signed(i32::from_le_bytes(distance) as isize))
}

/// Writes the patches that are not in place yet.
///
/// # Safety
///
/// All must lie in one executable segment, each within a function that no thread is running.
pub(super) unsafe fn apply(mut patches: Vec<Patch>) -> io::Result<()> {
    patches.retain(|patch| {
        // SAFETY: the caller promises that the bytes are mapped.
        patch.code != unsafe { slice::from_raw_parts(patch.address as *const u8, patch.bytes()) }
    });
    let start = patches.iter().map(|patch| patch.address / PAGE_BYTES * PAGE_BYTES).min();
    let end = patches.iter().map(|patch| patch.address + patch.bytes()).max();
    let (Some(start), Some(end)) = (start, end) else { return Ok(()) };

    // The pages stay executable throughout, since they may hold other code that is running.
    let protect = |extra: c_int| {
        let protection = libc::PROT_READ | libc::PROT_EXEC | extra;
        // SAFETY: the pages are code, and keep the rights that code needs.
        match unsafe { libc::mprotect(start as *mut c_void, end - start, protection) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    protect(libc::PROT_WRITE)?;
    for Patch { address, code } in &patches {
        // SAFETY: the pages are now writable, and the caller promises that the function is idle.
        unsafe { ptr::copy_nonoverlapping(code.as_ptr(), *address as *mut u8, code.len()) };
    }
    protect(libc::PROT_NONE)
}
