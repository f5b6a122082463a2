//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::Write;

use longshore_core::{Error, Result};
use unicode_width::UnicodeWidthStr;

pub fn result(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(Error::of_stdout)
}

/// A result of lines, which cannot act on a terminal.
pub fn lines(lines: &[String]) -> Result<()> {
    result(String::from_iter(lines.iter().map(|line| harmless(line) + "\n")).as_bytes())
}

/// Prints lines. A message that nobody can read is no reason to fail.
pub fn message(text: impl Display) {
    let lines: Vec<_> = text.to_string().split('\n').map(harmless).collect();
    drop(writeln!(std::io::stderr(), "{}", lines.join("\n")));
}

/// Prints a failure, after Db2's code for it if there is one.
pub fn failure(error: &Error) {
    message(format_args!("longshore: {}{error}", error.code().map(|(code, _)| format!("{code} ")).unwrap_or_default()));
}

/// Text with its control characters spelled out, so that data cannot act on a terminal.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Right,
}

/// The width of each column of some rows.
pub fn widths(rows: &[Vec<String>], columns: usize) -> Vec<usize> {
    (0..columns).map(|column| rows.iter().map(|row| harmless(&row[column]).width()).max().unwrap_or(0)).collect()
}

/// One line of a table.
pub fn line(cells: &[String], widths: &[usize], aligns: &[Align]) -> String {
    let pad = |(column, cell): (usize, &String)| {
        let cell = harmless(cell);
        let padding = " ".repeat(widths[column].saturating_sub(cell.width()));
        match aligns[column] {
            Align::Right => padding + &cell,
            Align::Left if column + 1 == cells.len() => cell,
            Align::Left => cell + &padding,
        }
    };
    cells.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ") + "\n"
}

/// Rows as a table.
pub fn grid(rows: &[Vec<String>], aligns: &[Align]) -> String {
    let widths = widths(rows, aligns.len());
    rows.iter().map(|row| line(row, &widths, aligns).trim_end().to_owned() + "\n").collect()
}
