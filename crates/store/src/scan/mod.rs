//! Scans that work on the compressed data.
//!
//! A [`GroupScan`] holds a bit for each row of a group that is still wanted. Each [`Test`] clears some,
//! by the cheapest means that decides: the page's bounds, its synopsis, its packed codes or numbers,
//! and only then its values. Other columns are then decoded for the rows that are left. A [`Fold`]
//! aggregates those without making arrays of them.

mod filter;
mod fold;
mod grid;
mod members;
mod pattern;
mod term;
mod totals;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use longshore_core::{Batch, ColumnType, Error, Result, Table, widen};

pub use self::filter::Test;
pub use self::fold::{Fold, Folded, Measure};
pub use self::members::Members;
pub use self::pattern::Pattern;
pub use self::term::Term;
pub use self::totals::{Function, Total};
use crate::RowGroup;
use crate::encoding::bitmap::Bitmap;
use crate::file::FileReader;
use crate::page::{Page, PageSummary};

/// What a scan of one group has done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    /// The pages that were read.
    pub pages_read: usize,
    /// The rows that a synopsis has ruled out.
    pub rows_skipped: usize,
    /// The values that were decoded.
    pub values_decoded: usize,
}

/// The rows of one group that are still wanted.
pub struct GroupScan<'a> {
    group: &'a RowGroup,
    table: &'a Table,
    rows: Bitmap,
    file: Option<FileReader<'a>>,
    pages: Vec<(usize, Page<'a>)>,
    /// What it has done so far.
    pub effort: Effort,
}

impl<'a> GroupScan<'a> {
    /// Starts with the live rows of one of a table's groups.
    pub fn new(group: &'a RowGroup, table: &'a Table) -> Self {
        Self { rows: group.live_rows(), group, table, file: None, pages: Vec::new(), effort: Effort::default() }
    }

    /// Keeps the rows whose bit, of one for each row of the group, is set.
    pub(crate) fn restrict(&mut self, rows: Bitmap) {
        self.rows = rows.and(&self.rows);
    }

    /// The table's numbers for the rows that are left.
    pub fn row_numbers(&self) -> impl Iterator<Item = u64> {
        let first = self.group.row_numbers().start;
        self.rows.positions(true).map(move |row| first + row as u64)
    }

    /// The number of wanted rows.
    pub fn len(&self) -> usize {
        self.rows.count(true)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A column's page summary, if the page holds its values as the table's type does.
    fn summary(&self, column: usize) -> Result<Option<PageSummary>> {
        let (stored, summary) = self.group.summary(column)?;
        Ok((stored.arrow() == self.table.columns[column].ty.arrow()).then_some(summary))
    }

    /// What `read` makes of a column's page and the wanted rows.
    fn with_page<T>(&mut self, column: usize, read: impl FnOnce(&Page, &Bitmap) -> Option<T>) -> Result<T> {
        let position = self.pages.iter().position(|(known, _)| *known == column).unwrap_or(self.pages.len());
        if position == self.pages.len() {
            self.pages.push((column, self.group.page(&mut self.file, column)?));
            self.effort.pages_read += 1;
        }
        read(&self.pages[position].1, &self.rows).ok_or_else(|| self.group.senseless(column))
    }

    /// A bit for each wanted row in which none of some columns is NULL, unless they have no NULLs.
    fn valid_in(&mut self, columns: &[usize]) -> Result<Option<Bitmap>> {
        let mut valid = None::<Bitmap>;
        for &column in columns {
            if self.group.is_blank(column, self.table.columns[column].ty)? {
                return Ok(Some(Bitmap::empty(self.len())));
            }
            if self.group.summary(column)?.1.nulls > 0 {
                let own = self.with_page(column, |page, rows| Some(rows.extract(&page.valid, true)))?;
                valid = Some(valid.iter().fold(own, Bitmap::and));
            }
        }
        Ok(valid)
    }

    /// The values of a column in the wanted rows.
    pub fn array(&mut self, column: usize) -> Result<ArrayRef> {
        self.effort.values_decoded += self.len();
        let (stored, _) = self.group.summary(column)?;
        widen(self.with_page(column, |page, rows| page.array(rows))?, stored, self.table.columns[column].ty)
    }

    /// The same for several columns. The one after the table's last has each row's number in the table, and the next its partition.
    pub fn batch(&mut self, columns: &[usize]) -> Result<Batch> {
        let ty = |column: &usize| self.table.columns.get(*column).map_or(ColumnType::BigInt, |column| column.ty);
        let types = columns.iter().map(ty).collect();
        let array = |&column: &usize| match column.checked_sub(self.table.columns.len()) {
            None => self.array(column),
            Some(1) => {
                Ok(std::sync::Arc::new(arrow_array::Int64Array::from_value(self.group.partition().into(), self.len()))
                    as _)
            }
            Some(_) => Ok(std::sync::Arc::new(arrow_array::Int64Array::from_iter_values(
                self.row_numbers().map(|row| row as i64),
            )) as _),
        };
        Ok(Batch { columns: columns.iter().map(array).collect::<Result<_>>()?, types, rows: self.len() })
    }

    /// Keeps those of the wanted rows whose bit is set.
    pub fn keep(&mut self, bits: &BooleanBuffer) -> Result<()> {
        if bits.len() != self.len() {
            return Err(Error::refused("a condition gave another number of values than it got rows"));
        }
        self.rows = self.rows.deposit(&Bitmap::from_arrow(bits), true);
        Ok(())
    }

    /// Keeps only so many of the first wanted rows.
    pub fn truncate(&mut self, count: usize) {
        if count < self.len() {
            self.rows = self.rows.deposit(&Bitmap::full(count).padded(self.len()), true);
        }
    }
}
