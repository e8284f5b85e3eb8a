//! Writing results: files that are whole or absent, and CSV and messages in which text stays text.

mod csv;
mod terminal;
mod whole;

pub use csv::csv_row;
pub use terminal::{printable, say};
pub use whole::{is_same_file, is_stream, write_whole};
