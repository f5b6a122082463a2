//! Rows as delimited records that read back as the same values.

use longshore_core::Batch;

use super::Dialect;
use crate::CodePage;
use crate::text::{Conventions, Printer};

/// Writes the rows of one batch.
pub struct RecordWriter<'a> {
    /// For each cell its column's printer, and whether that prints text.
    cells: Vec<Option<(Printer<'a>, bool)>>,
    dialect: &'a Dialect,
    codepage: CodePage,
}

impl<'a> RecordWriter<'a> {
    /// A writer of records whose cells hold these columns. A cell without one is empty.
    pub fn new(batch: &Batch, columns: &[Option<usize>], dialect: &'a Dialect, conventions: &'a Conventions) -> Self {
        let cell = |column: usize| {
            (Printer::new(batch.types[column], &batch.columns[column], conventions), batch.types[column].is_text())
        };
        Self { cells: columns.iter().map(|column| column.map(cell)).collect(), dialect, codepage: conventions.codepage }
    }

    /// Appends one row and its line end. NULL is an empty cell, and the empty string two quotes.
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        for cell in &self.cells {
            let start = out.len();
            if let Some((printer, is_text)) = cell
                && printer.write(row, out)
            {
                if *is_text && self.codepage != CodePage::Utf8 {
                    let text = out.split_off(start);
                    out.extend_from_slice(&self.codepage.encode(&String::from_utf8_lossy(&text)));
                }
                self.dialect.quote_if_needed(start, out);
            }
            out.push(self.dialect.delimiter);
        }
        out.truncate(out.len() - usize::from(!self.cells.is_empty()));
        out.push(self.dialect.newline);
    }
}

impl Dialect {
    /// Puts the cell `out[start..]` in quotes if it would not read back as itself without.
    pub fn quote_if_needed(&self, start: usize, out: &mut Vec<u8>) {
        let (Some(quote), text) = (self.quote, &out[start..]) else { return };
        let is_special = |&byte: &u8| (byte == self.delimiter) | (byte == quote) | matches!(byte, b'\n' | b'\r' | 0x1A);
        let loses_blanks = (self.trims || self.spaced) && (text.starts_with(b" ") || text.ends_with(b" "));
        if text.is_empty()
            || text.iter().fold(false, |any, byte| any | is_special(byte))
            || loses_blanks
            || self.null.as_deref() == Some(text)
        {
            let text = out.split_off(start);
            out.push(quote);
            for piece in text.split_inclusive(|&byte| byte == quote) {
                out.extend_from_slice(piece);
                out.extend(self.doubled().filter(|quote| piece.last() == Some(quote)));
            }
            out.push(quote);
        }
    }
}
