//! Parses PTX text into the IR.
