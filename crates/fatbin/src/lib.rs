//! Finds and unpacks PTX in programs and fat binaries.
