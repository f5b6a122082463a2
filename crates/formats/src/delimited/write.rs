//! Rows as delimited records that read back as the same values.
//!
//! Cells are made a column at a time, and then joined into records.

use arrow_array::ArrayRef;
use longshore_core::{Batch, ColumnType, Error, Result, Strings, StringsBuilder, Table};
use serde::{Deserialize, Serialize};

use super::Dialect;
use crate::binary::Unwritable;
use crate::output::{Fault, SideOutput, join};
use crate::side_files::is_xml_locator;
use crate::text::{Conventions, Printer, with_dots};
use crate::{CodePage, Format, Options};

/// What the modifiers of Db2's EXPORT change.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Db2Style {
    /// Whether dates have hyphens.
    pub iso_dates: bool,
    /// Whether a decimal has a blank for its plus.
    pub blank_plus: bool,
    /// Whether it has only the digits that it needs.
    pub no_leading_zeros: bool,
}

/// Writes the rows of one batch.
pub struct RecordWriter {
    /// The finished text of each cell of every row.
    cells: Vec<Strings>,
    rows: usize,
    separators: [u8; 2],
}

impl RecordWriter {
    /// A writer of records whose cells hold these columns. A cell without one is empty.
    pub(crate) fn new(batch: &Batch, columns: &[Option<usize>], dialect: &Dialect, conventions: &Conventions) -> Self {
        let speller = Speller { dialect, conventions, style: None };
        let cells = |column: &Option<usize>| match *column {
            None => std::iter::repeat_n(b"", batch.rows).collect(),
            Some(column) => speller.cells(batch.types[column], &batch.columns[column]).0,
        };
        Self {
            cells: columns.iter().map(cells).collect(),
            rows: batch.rows,
            separators: [dialect.delimiter, dialect.newline],
        }
    }

    /// A writer of every column in order, as CSV.
    pub fn of_all(batch: &Batch) -> Self {
        Self::new(batch, &(0..batch.columns.len()).map(Some).collect::<Vec<_>>(), &Dialect::CSV, &Conventions::PLAIN)
    }

    /// Each row, with its line end. NULL is an empty cell, and the empty string two quotes.
    pub fn records(&self) -> Strings {
        let mut records = StringsBuilder::new(self.rows, 0);
        join(&self.cells, Some(self.separators), &mut records.bytes);
        let end =
            |row: usize| self.cells.iter().map(|cells| cells.offsets[row] - cells.offsets[0] + row as i32).sum::<i32>();
        records.offsets.extend((1..=self.rows).map(end));
        records.finish()
    }
}

/// Writes a delimited file.
pub(crate) struct DelimitedWriter {
    dialect: Dialect,
    conventions: Conventions,
    style: Option<Db2Style>,
    /// The file's code page, and whether whole lines are converted to it because it could hide a delimiter.
    codepage: CodePage,
    converts_lines: bool,
    has_locators: bool,
    pub head: Vec<u8>,
}

impl DelimitedWriter {
    pub fn new(table: &Table, options: &Options) -> Result<Self> {
        let (dialect, codepage) = (
            options.dialect(options.delimiter.unwrap_or(options.format.usual_delimiter()), b'\n'),
            options.conventions.codepage,
        );
        let (converts_lines, is_del) =
            (codepage.hides(&[dialect.delimiter, dialect.quote.unwrap_or(0)]), options.format == Format::Del);
        let is_raw = |ty: ColumnType| ty.is_binary() && is_del && !(ty.is_lob() && options.lobs_in_files);
        if let Some(column) = table.columns.iter().find(|column| is_raw(column.ty) && converts_lines) {
            return Err(Error::usage(format!(
                "DEL in {codepage} cannot hold the bytes of column {}; use UTF-8",
                column.name
            )));
        }
        let (has_header, names) =
            (options.header.unwrap_or(!is_del), table.columns.iter().map(|column| column.name.spelling()));
        let is_unwritable =
            |name: &&str| !dialect.write_cell(name.as_bytes(), false, ColumnType::Varchar(0), &mut Vec::new());
        if let Some(name) = names.clone().find(|name| has_header && is_unwritable(name)) {
            return Err(Error::refused(format!(
                "the column name {name:?} needs quotes, or doubled ones; allow them, or pass --no-header"
            )));
        }
        let header = if has_header { dialect.header(names) } else { Vec::new() };
        let lacking =
            || Error::refused(format!("a column name cannot be written in {codepage}; use UTF-8 or --no-header"));
        Ok(Self {
            head: codepage.encode(&String::from_utf8_lossy(&header)).ok_or_else(lacking)?.into_owned(),
            conventions: Conventions {
                codepage: if converts_lines { CodePage::Utf8 } else { codepage },
                ..options.conventions.clone()
            },
            style: is_del.then_some(options.style),
            has_locators: options.lobs_in_files && table.columns.iter().any(|column| column.ty.is_lob()),
            dialect,
            codepage,
            converts_lines,
        })
    }

    pub fn has_locators(&self) -> bool {
        self.has_locators
    }

    /// Puts a file's first cell in quotes if a load would take it for a byte order mark or a `sep=` line.
    fn guard_start(&self, cells: &mut Strings) -> Result<(), Fault> {
        if ["\u{FEFF}", "sep="].iter().any(|mark| cells.get(0).starts_with(mark.as_bytes())) {
            let cause = Unwritable { row: 0, reason: "it needs quotes at the start of a file".into() };
            let quote = [self.dialect.quote.ok_or(Fault { column: 0, cause })?];
            let quoted = [&quote[..], cells.get(0), &quote[..]].concat();
            *cells = std::iter::once(&quoted[..]).chain(cells.iter().skip(1)).collect();
        }
        Ok(())
    }

    /// Appends some rows, which may be the file's first.
    pub fn write(&self, batch: &Batch, are_first: bool, side: &mut SideOutput, out: &mut Vec<u8>) -> Result<(), Fault> {
        let (speller, mut cells) =
            (Speller { dialect: &self.dialect, conventions: &self.conventions, style: self.style }, Vec::new());
        for (column, (&ty, array)) in batch.types.iter().zip(&batch.columns).enumerate() {
            let (spelled, fault) = match batch.values(column) {
                longshore_core::Values::Strings(values) if self.has_locators && ty.is_lob() => {
                    let locators = side
                        .locators(ty, &values, array.nulls(), self.codepage)
                        .map_err(|cause| Fault { column, cause })?;
                    speller.finished(ColumnType::Varchar(0), locators, array)
                }
                _ => speller.cells(ty, array),
            };
            fault.map_or(Ok(()), |cause| Err(Fault { column, cause }))?;
            cells.push(spelled);
        }
        if let Some(first) = cells.first_mut().filter(|_| are_first && self.head.is_empty()) {
            self.guard_start(first)?;
        }
        let start = out.len();
        join(&cells, Some([self.dialect.delimiter, self.dialect.newline]), out);
        if self.converts_lines {
            let encode = |text: &[u8]| self.codepage.encode(str::from_utf8(text).ok()?).map(|bytes| bytes.into_owned());
            let lines = encode(&out.split_off(start)).ok_or_else(|| {
                let mut places = (0..batch.rows).flat_map(|row| (0..cells.len()).map(move |column| (row, column)));
                let (row, column) =
                    places.find(|&(row, column)| encode(cells[column].get(row)).is_none()).unwrap_or_default();
                Fault {
                    column,
                    cause: Unwritable { row, reason: format!("{} lacks one of its characters", self.codepage) },
                }
            })?;
            out.extend(lines);
        }
        Ok(())
    }
}

/// Makes the cells of columns.
struct Speller<'a> {
    dialect: &'a Dialect,
    conventions: &'a Conventions,
    /// Set if values take the forms of Db2's EXPORT.
    style: Option<Db2Style>,
}

impl Speller<'_> {
    /// A column's cells, and the first that would not read back as its value.
    fn cells(&self, ty: ColumnType, array: &ArrayRef) -> (Strings, Option<Unwritable>) {
        let printer = Printer::new(ty, array, self.conventions);
        let mut printed = printer.all();
        let inexact = printer
            .first_inexact(&printed)
            .map(|row| Unwritable { row, reason: "its pattern does not show all of it".into() });
        let pattern = if ty == ColumnType::Time { &self.conventions.time } else { &self.conventions.timestamp };
        if self.style.is_some() && pattern.is_none() {
            printed = with_dots(ty, printed);
        }
        let misread =
            (ty == ColumnType::Xml && self.conventions.del).then(|| printed.iter().position(is_xml_locator)).flatten();
        let misread = misread
            .map(|row| Unwritable { row, reason: "it looks like a locator; add the modifier lobsinfile".into() });
        let (cells, fault) = self.finished(ty, printed, array);
        (cells, inexact.or(misread).or(fault))
    }

    /// The same from printed values.
    fn finished(&self, ty: ColumnType, printed: Strings, array: &ArrayRef) -> (Strings, Option<Unwritable>) {
        let Self { dialect, conventions: Conventions { codepage, .. }, style } = self;
        let converts = !ty.is_binary() && *codepage != CodePage::Utf8 && !printed.joined().is_ascii();
        let is_string = ty.length().is_some();
        let empty_strings =
            || is_string && printed.lengths().filter(|&length| length == 0).count() > array.null_count();
        let is_respelled =
            style.is_some() && !matches!(ty, ColumnType::SmallInt | ColumnType::Integer | ColumnType::BigInt);
        let minds_each =
            is_respelled || converts || dialect.null.is_some() || is_string && (dialect.trims || dialect.spaced);
        if !minds_each
            && !empty_strings()
            && (dialect.quote.is_some() && dialect.doubled_quotes || dialect.specials(printed.joined()).is_empty())
        {
            return (dialect.quote_where_needed(printed), None);
        }
        let always_quoted =
            style.is_some_and(|style| is_string || ty.is_moment() && (ty != ColumnType::Date || style.iso_dates));
        let (mut cells, mut own, mut fault) =
            (StringsBuilder::new(array.len(), printed.joined().len() + 2 * array.len()), Vec::new(), None);
        for (row, mut text) in printed.iter().enumerate() {
            let mut refuse = |reason: String| fault = fault.take().or(Some(Unwritable { row, reason }));
            if array.is_valid(row) {
                if is_respelled || converts {
                    own.clear();
                    own.extend_from_slice(text);
                    style.inspect(|&style| respell_as_db2(ty, self.conventions, style, &mut own));
                    if converts {
                        match codepage.encode(&String::from_utf8_lossy(&own)).map(|bytes| bytes.into_owned()) {
                            Some(bytes) => own = bytes,
                            None => refuse(format!("{codepage} lacks one of its characters")),
                        }
                    }
                    text = &own;
                }
                if !dialect.write_cell(text, always_quoted, ty, &mut cells.bytes) {
                    refuse("it needs quotes, or doubled ones".into());
                }
            }
            cells.end_string();
        }
        (cells.finish(), fault)
    }
}

/// Turns a printed value into what Db2's EXPORT writes. Doubles keep their shortest exact form, as
/// Db2's 15 digits would change some.
fn respell_as_db2(ty: ColumnType, conventions: &Conventions, style: Db2Style, text: &mut Vec<u8>) {
    match ty {
        ColumnType::Date if conventions.date.is_none() && !style.iso_dates => text.retain(|&byte| byte != b'-'),
        ColumnType::Char(length) | ColumnType::Graphic(length) => {
            let characters = text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
            text.resize(text.len() + (length as usize).saturating_sub(characters), b' ');
        }
        ColumnType::Decimal { precision, scale } => {
            let sign = if text[0] == b'-' {
                b'-'
            } else if style.blank_plus {
                b' '
            } else {
                b'+'
            };
            text.extend((scale == 0).then_some(conventions.point));
            let lead = text.iter().take_while(|byte| b"-0".contains(byte)).count();
            let digits = if style.no_leading_zeros { 1 } else { usize::from(precision) };
            let zeros = (digits + 1).saturating_sub(text.len() - lead);
            text.splice(..lead, std::iter::once(sign).chain(std::iter::repeat_n(b'0', zeros)));
        }
        _ => {}
    }
}
