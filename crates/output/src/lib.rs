//! Writing results: files that are whole or absent, and CSV in which text stays text.

mod csv;
mod whole;

pub use csv::csv_row;
pub use whole::{is_stream, write_whole};
