//! Text from a program, a capture or a source file, which must not command the terminal.

use std::io::{self, Write};

/// One line, with a space in the place of each control character.
pub fn printable(line: &str) -> String {
    line.replace(char::is_control, " ")
}

/// Writes a message of warplift's on stderr. It keeps its line breaks.
pub fn say(message: &str) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    // The status tells of an error too, if no one is reading.
    let _ = writeln!(io::stderr(), "warplift: {}", lines.join("\n"));
}
