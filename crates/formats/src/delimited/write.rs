//! Rows as delimited records that read back as the same values.
//!
//! Cells are made a column at a time, and then joined into records.

use longshore_core::simd::vectorized;
use longshore_core::{Batch, ColumnType, Strings, StringsBuilder};

use super::Dialect;
use crate::CodePage;
use crate::text::{Conventions, Printer};

/// Writes the rows of one batch.
pub struct RecordWriter<'a> {
    /// The finished text of each cell of every row.
    cells: Vec<Strings>,
    dialect: &'a Dialect,
    /// The first row and column with a value that the dialect, the code page or a pattern cannot hold.
    pub unwritable: Option<(usize, usize)>,
}

impl<'a> RecordWriter<'a> {
    /// A writer of records whose cells hold these columns. A cell without one is empty.
    pub fn new(batch: &Batch, columns: &[Option<usize>], dialect: &'a Dialect, conventions: &Conventions) -> Self {
        Self::with_form(batch, columns, dialect, conventions, false)
    }

    /// A writer of every column in order. For DEL, values take the forms of Db2's EXPORT.
    pub fn of_all(batch: &Batch, dialect: &'a Dialect, conventions: &Conventions) -> Self {
        Self::with_form(
            batch,
            &(0..batch.columns.len()).map(Some).collect::<Vec<_>>(),
            dialect,
            conventions,
            conventions.del,
        )
    }

    fn with_form(
        batch: &Batch,
        columns: &[Option<usize>],
        dialect: &'a Dialect,
        conventions: &Conventions,
        as_db2: bool,
    ) -> Self {
        let mut unwritable = Vec::new();
        let cells = |column: &Option<usize>| match *column {
            None => std::iter::repeat_n(b"", batch.rows).collect(),
            Some(column) => {
                cells_of(batch, column, dialect, conventions, as_db2, &mut |row| unwritable.push((row, column)))
            }
        };
        Self { cells: columns.iter().map(cells).collect(), dialect, unwritable: unwritable.into_iter().min() }
    }

    /// Appends some rows, each with its line end. NULL is an empty cell, and the empty string two quotes.
    pub fn write(&self, rows: std::ops::Range<usize>, out: &mut Vec<u8>) {
        const MOVE: usize = 32;
        let columns: Vec<(&[i32], &[u8])> =
            self.cells.iter().map(|cells| (&cells.offsets[..], &cells.bytes[..])).collect();
        let size: usize =
            columns.iter().map(|(offsets, _)| (offsets[rows.end] - offsets[rows.start]) as usize + rows.len()).sum();
        let mut at = out.len();
        out.resize(at + size + MOVE, 0);
        let (text, delimiter, newline) = (&mut out[..], self.dialect.delimiter, self.dialect.newline);
        for row in rows.filter(|_| !columns.is_empty()) {
            for (offsets, bytes) in &columns {
                let (start, length) = (offsets[row] as usize, (offsets[row + 1] - offsets[row]) as usize);
                if let Some(short) = bytes[start..].first_chunk::<MOVE>() {
                    text[at..at + MOVE].copy_from_slice(short);
                }
                if length > MOVE || start + MOVE > bytes.len() {
                    text[at..at + length].copy_from_slice(&bytes[start..start + length]);
                }
                text[at + length] = delimiter;
                at += length + 1;
            }
            text[at - 1] = newline;
        }
        out.truncate(at);
    }
}

fn cells_of(
    batch: &Batch,
    column: usize,
    dialect: &Dialect,
    conventions: &Conventions,
    as_db2: bool,
    unwritable: &mut dyn FnMut(usize),
) -> Strings {
    let (ty, array) = (batch.types[column], &batch.columns[column]);
    let printer = Printer::new(ty, array, conventions);
    let printed = printer.all();
    printer.first_inexact(&printed).into_iter().for_each(&mut *unwritable);
    let converts = ty.is_text() && conventions.codepage != CodePage::Utf8;
    let empty_strings = || printed.lengths().filter(|&length| length == 0).count() > array.null_count();
    let minds_each = as_db2 || converts || dialect.null.is_some() || dialect.trims || dialect.spaced;
    if !minds_each && !dialect.has_special(printed.joined()) && !empty_strings() {
        return printed;
    }
    let mut cells = StringsBuilder::new(batch.rows, printed.joined().len() + 2 * batch.rows);
    let mut own = Vec::new();
    for (row, mut text) in printed.iter().enumerate() {
        if array.is_valid(row) {
            let mut fits = true;
            if as_db2 || converts {
                own.clear();
                own.extend_from_slice(text);
                if as_db2 {
                    respell_as_db2(ty, conventions, &mut own);
                }
                if converts {
                    match conventions.codepage.encode(&String::from_utf8_lossy(&own)).map(|bytes| bytes.into_owned()) {
                        Some(bytes) => own = bytes,
                        None => fits = false,
                    }
                }
                text = &own;
            }
            let always_quoted =
                as_db2 && (ty.length().is_some() || matches!(ty, ColumnType::Time | ColumnType::Timestamp { .. }));
            if !(dialect.write_cell(text, always_quoted, &mut cells.bytes) && fits) {
                unwritable(row);
            }
        }
        cells.end_string();
    }
    cells.finish()
}

/// Turns a printed value into what Db2's EXPORT writes. Doubles keep their shortest exact form, as
/// Db2's 15 digits would change some.
fn respell_as_db2(ty: ColumnType, conventions: &Conventions, text: &mut Vec<u8>) {
    let with_dots =
        |time: &mut [u8]| time.iter_mut().take(8).filter(|byte| **byte == b':').for_each(|byte| *byte = b'.');
    match ty {
        ColumnType::Boolean => *text = vec![if text == b"true" { b'1' } else { b'0' }],
        ColumnType::Date if conventions.date.is_none() => text.retain(|&byte| byte != b'-'),
        ColumnType::Time if conventions.time.is_none() => with_dots(text),
        ColumnType::Timestamp { .. } if conventions.timestamp.is_none() => {
            text[10] = b'-';
            with_dots(&mut text[11..]);
        }
        ColumnType::Char(length) | ColumnType::Graphic(length) => {
            let characters = text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
            text.resize(text.len() + (length as usize).saturating_sub(characters), b' ');
        }
        ColumnType::Decimal { precision, scale } => {
            let sign = if text[0] == b'-' { b'-' } else { b'+' };
            text.extend((scale == 0).then_some(conventions.point));
            let lead = text.iter().take_while(|byte| b"-0".contains(byte)).count();
            let zeros = (usize::from(precision) + 1).saturating_sub(text.len() - lead);
            text.splice(..lead, std::iter::once(sign).chain(std::iter::repeat_n(b'0', zeros)));
        }
        _ => {}
    }
}

impl Dialect {
    /// A header line.
    pub fn header<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<u8> {
        let mut line = Vec::new();
        for name in names {
            self.write_cell(name.as_bytes(), false, &mut line);
            line.push(self.delimiter);
        }
        line.pop();
        line.push(self.newline);
        line
    }

    #[inline(always)]
    fn is_special(&self, byte: u8) -> bool {
        (byte == self.delimiter)
            | (byte == self.quote.unwrap_or(b'\n'))
            | (byte == b'\n')
            | (byte == b'\r')
            | (byte == 0x1A)
    }

    fn has_special(&self, text: &[u8]) -> bool {
        text.chunks(4096).any(|chunk| {
            vectorized(
                #[inline(always)]
                || chunk.iter().fold(false, |any, &byte| any | self.is_special(byte)),
            )
        })
    }

    /// Appends a cell, in quotes if it would not read back as itself without. Returns whether it will.
    #[inline]
    fn write_cell(&self, text: &[u8], always_quoted: bool, out: &mut Vec<u8>) -> bool {
        let loses_blanks = (self.trims || self.spaced) && (text.starts_with(b" ") || text.ends_with(b" "));
        let has_special = text.iter().fold(false, |any, &byte| any | self.is_special(byte));
        let needs_quotes = text.is_empty() || has_special || loses_blanks || self.null.as_deref() == Some(text);
        let Some(quote) = self.quote.filter(|_| needs_quotes || always_quoted) else {
            out.extend_from_slice(text);
            return !needs_quotes;
        };
        let mut start = 0;
        out.push(quote);
        for found in memchr::memchr_iter(quote, if has_special { text } else { b"" }) {
            out.extend_from_slice(&text[start..=found]);
            out.push(quote);
            start = found + 1;
        }
        out.extend_from_slice(&text[start..]);
        out.push(quote);
        self.doubled_quotes || start == 0
    }
}
