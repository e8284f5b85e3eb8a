//! CSV that a spreadsheet can open without running any of it.

use std::io::{self, Write};

/// Writes one row, quoted as in RFC 4180. A cell that a spreadsheet would take for a formula gets
/// an apostrophe in front.
pub fn csv_row(
    out: &mut dyn Write,
    cells: impl IntoIterator<Item = impl AsRef<str>>,
) -> io::Result<()> {
    let cells: Vec<_> = cells.into_iter().map(|cell| escape(cell.as_ref())).collect();
    writeln!(out, "{}", cells.join(","))
}

fn escape(cell: &str) -> String {
    let guard = if is_formula(cell) { "'" } else { "" };
    // Some spreadsheets also split at semicolons and tabs.
    match cell.contains([',', ';', '"', '\t', '\r', '\n']) {
        true => format!("\"{guard}{}\"", cell.replace('"', "\"\"")),
        false => format!("{guard}{cell}"),
    }
}

fn is_formula(cell: &str) -> bool {
    let is_number = cell.parse().is_ok_and(f64::is_finite);
    let has_trigger = cell.trim_start().starts_with(['=', '+', '-', '@']);
    cell.starts_with(['\t', '\r']) || has_trigger && !is_number
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(cells: &[&str], expected: &str) {
        let mut row = Vec::new();
        csv_row(&mut row, cells).unwrap();
        assert_eq!(String::from_utf8(row).unwrap(), format!("{expected}\n"));
    }

    #[test]
    fn separators_and_quotes_stay_in_their_cell() {
        check(
            &["f(int, int)", "", "a\"b", "x\ny", "a;=b"],
            "\"f(int, int)\",,\"a\"\"b\",\"x\ny\",\"a;=b\"",
        );
    }

    #[test]
    fn formulas_become_text_and_numbers_do_not() {
        check(&["=1+1", "+a", "-2+3", "@%p1", " =1", "-inf"], "'=1+1,'+a,'-2+3,'@%p1,' =1,'-inf");
        check(&["\t1", "=f(1,2)"], "\"'\t1\",\"'=f(1,2)\"");
        check(&["-5", "-1.5e-3", "a=b"], "-5,-1.5e-3,a=b");
    }
}
