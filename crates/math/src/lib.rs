//! The arithmetic of PTX, bit for bit, on whole warps.
