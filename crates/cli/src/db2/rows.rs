//! A result as Db2's command line lays it out: columns as wide as their types, and a dash for NULL.

use longshore_core::{Batch, Column, ColumnType, Result};
use longshore_formats::text::{Conventions, Printer, with_dots};
use longshore_sql::ResultSink;
use unicode_width::UnicodeWidthStr;

use super::console;

/// A longer string type is only as wide as the first rows need.
const WIDEST: u32 = 254;

#[derive(Default)]
pub struct Rows {
    /// Whether there are no headings and no count.
    pub is_bare: bool,
    /// How many there have been, if there is a result.
    pub count: Option<u64>,
    columns: Vec<Column>,
    widths: Vec<usize>,
}

fn width(ty: ColumnType) -> usize {
    match ty {
        ColumnType::SmallInt => 6,
        ColumnType::Integer => 11,
        ColumnType::BigInt => 20,
        ColumnType::Decimal { precision, scale } => usize::from(precision) + 2 + usize::from(precision == scale),
        ColumnType::Real | ColumnType::Double => 24,
        ColumnType::DecFloat { digits } => usize::from(digits) + 8,
        ColumnType::Date => 10,
        ColumnType::Time => 8,
        ColumnType::Timestamp { precision, zoned } => {
            19 + usize::from(precision + u8::from(precision > 0) + 6 * u8::from(zoned))
        }
        ty => ty
            .length()
            .filter(|&length| length <= WIDEST)
            .map_or(1, |length| if ty.is_binary() { 2 * length + 3 } else { length }) as usize,
    }
}

fn cells(batch: &Batch, column: usize) -> Vec<String> {
    let (ty, array) = (batch.types[column], &batch.columns[column]);
    let texts = Printer::new(ty, array, &Conventions::PLAIN).all();
    let texts = if ty == ColumnType::Time { texts } else { with_dots(ty, texts) };
    let cell = |(row, text)| match String::from_utf8_lossy(text) {
        _ if array.is_null(row) => "-".into(),
        digits if ty.is_binary() => format!("x'{digits}'"),
        text => text.into_owned(),
    };
    texts.iter().enumerate().map(cell).collect()
}

impl Rows {
    fn line<'a>(&self, cells: impl Iterator<Item = &'a str>, is_heading: bool, out: &mut String) {
        for (at, cell) in cells.enumerate() {
            let (padding, is_right) = (
                " ".repeat(self.widths[at].saturating_sub(cell.width())),
                self.columns[at].ty.is_number() && !is_heading,
            );
            out.extend([
                if at > 0 { " " } else { "" },
                if is_right { &padding } else { cell },
                if is_right { cell } else { &padding },
            ]);
        }
        out.push('\n');
    }

    /// Settles the widths by the first rows, and gives the headings.
    fn head(&mut self, first: &[Vec<String>]) -> String {
        let (names, mut out) =
            (Vec::from_iter(self.columns.iter().map(|column| column.name.identity())), String::new());
        let measure = |at: usize| {
            let texts = first.get(at).into_iter().flatten().chain(&names[at..=at]).map(|text| text.width().min(8192));
            texts.fold(width(self.columns[at].ty), usize::max)
        };
        self.widths = (0..names.len()).map(measure).collect();
        if !self.is_bare {
            out.push('\n');
            self.line(names.iter().map(String::as_str), true, &mut out);
            out += &(Vec::from_iter(self.widths.iter().map(|&width| "-".repeat(width))).join(" ") + "\n");
        }
        out
    }
}

impl ResultSink for Rows {
    fn begin(&mut self, columns: &[Column]) -> Result<()> {
        (self.columns, self.count) = (columns.into(), Some(0));
        Ok(())
    }

    fn rows(&mut self, batch: &Batch) -> Result<()> {
        let columns = Vec::from_iter((0..batch.columns.len()).map(|column| cells(batch, column)));
        let mut out = if self.widths.is_empty() { self.head(&columns) } else { String::new() };
        (0..batch.rows).for_each(|row| self.line(columns.iter().map(|cells| cells[row].as_str()), false, &mut out));
        self.count = Some(self.count.unwrap_or(0) + batch.rows as u64);
        console::result(&out)
    }

    fn end(&mut self) -> Result<()> {
        let head = if self.widths.is_empty() { self.head(&[]) } else { String::new() };
        if self.is_bare {
            Ok(())
        } else {
            console::result(&format!("{head}\n  {} record(s) selected.\n\n", self.count.unwrap_or(0)))
        }
    }
}
