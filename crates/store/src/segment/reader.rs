//! Reading a segment's row groups.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use longshore_core::{Batch, ColumnType, Error, Result, widen};
use roaring::{RoaringBitmap, RoaringTreemap};

use super::{GroupEntry, PageMap, SegmentInfo, StoredRecords};
use crate::catalog::SegmentState;
use crate::dictionary::table::{ColumnDictionary, TableDictionary};
use crate::encoding::bitmap::Bitmap;
use crate::encoding::ints;
use crate::file::{FileKind, FileReader};
use crate::page::{Page, PageSummary};

/// A segment in its table. Its file is open only while pages are read, so a table may have any number.
#[derive(Clone)]
pub struct Segment {
    pub(crate) info: SegmentInfo,
    /// The table's number for its first row. Indexes point at rows by these numbers.
    pub(crate) first_row: u64,
    /// The load that wrote it.
    pub(crate) load: u64,
    /// Deleted rows, counted from the segment's first.
    pub(crate) deleted: RoaringBitmap,
    path: PathBuf,
    dictionary: Arc<TableDictionary>,
    map: OnceLock<Arc<PageMap>>,
}

/// One row group of a segment.
#[derive(Clone)]
pub struct RowGroup {
    pub(crate) segment: Arc<Segment>,
    pub(crate) index: usize,
    /// Its first row, counted from the segment's first.
    start: u32,
    rows: u32,
    partition: u16,
}

impl Segment {
    pub(crate) fn new(folder: &Path, state: SegmentState, dictionary: Arc<TableDictionary>) -> Self {
        let SegmentState { info, first_row, load, deleted } = state;
        Self { path: folder.join(&info.file), info, first_row, load, deleted, dictionary, map: OnceLock::new() }
    }

    /// The same, with those of some rows of the table deleted that it holds.
    pub(crate) fn without(self: &Arc<Self>, rows: &RoaringTreemap) -> Arc<Self> {
        let (mut rows, mut deleted) = (rows.iter(), RoaringBitmap::new());
        rows.advance_to(self.first_row);
        deleted
            .extend(rows.map(|row| row - self.first_row).take_while(|&row| row < self.info.rows).map(|row| row as u32));
        if deleted.is_empty() {
            return self.clone();
        }
        deleted |= &self.deleted;
        deleted.optimize();
        Arc::new(Self { deleted, ..Self::clone(self) })
    }

    fn map(&self) -> Result<&PageMap> {
        let read = || {
            let map: PageMap = FileReader::open(&self.path)?.directory(FileKind::Segment)?;
            let rows: u64 = map.groups.iter().map(|group| u64::from(group.rows)).sum();
            let whole = map
                .groups
                .iter()
                .all(|group| map.layouts.get(group.layout).is_some_and(|types| types.len() == group.pages.len()));
            if rows == self.info.rows && whole {
                Ok(map)
            } else {
                Err(Error::damaged(&self.path, "it is not the segment that the catalog names"))
            }
        };
        crate::once(&self.map, || crate::pool::parsed(&self.path, read)).map(Arc::as_ref)
    }

    /// Its row groups, in load order.
    pub(crate) fn groups(self: &Arc<Self>) -> Result<Vec<RowGroup>> {
        let mut end = 0;
        let group = |(index, entry): (usize, &GroupEntry)| {
            end += entry.rows;
            RowGroup {
                segment: self.clone(),
                index,
                start: end - entry.rows,
                rows: entry.rows,
                partition: entry.partition,
            }
        };
        Ok(self.map()?.groups.iter().enumerate().map(group).collect())
    }
}

impl RowGroup {
    fn entry(&self) -> Result<(&GroupEntry, &[ColumnType])> {
        let map = self.segment.map()?;
        let entry = &map.groups[self.index];
        Ok((entry, &map.layouts[entry.layout]))
    }

    /// The table's numbers for its rows, deleted ones included.
    pub(crate) fn row_numbers(&self) -> std::ops::Range<u64> {
        let first = self.segment.first_row + u64::from(self.start);
        first..first + u64::from(self.rows)
    }

    /// The hash partition of its rows.
    pub fn partition(&self) -> u16 {
        self.partition
    }

    /// The table's number for its first row.
    pub fn first_row(&self) -> u64 {
        self.row_numbers().start
    }

    /// Whether the next in the order of their rows may have come with the same batch.
    pub fn may_share_batch(&self, next: &Self) -> bool {
        self.partition < next.partition
    }

    /// The load that wrote it.
    pub fn load(&self) -> u64 {
        self.segment.load
    }

    /// The types that its pages were written with.
    pub fn stored_types(&self) -> Result<&[ColumnType]> {
        Ok(self.entry()?.1)
    }

    /// The size and the summary of each column's page.
    pub(crate) fn pages(&self) -> Result<impl Iterator<Item = (u32, PageSummary)>> {
        Ok(self.entry()?.0.pages.iter().map(|(extent, summary)| (extent.length, *summary)))
    }

    /// The positions of its deleted rows.
    pub(crate) fn deleted(&self) -> impl Iterator<Item = usize> {
        self.segment.deleted.range(self.start..self.start + self.rows).map(|row| (row - self.start) as usize)
    }

    pub(crate) fn is_deleted(&self, row: usize) -> bool {
        self.segment.deleted.contains(self.start + row as u32)
    }

    /// The record number of each row in its load, deleted rows included.
    pub fn record_numbers(&self) -> Result<Vec<u64>> {
        let before = self.segment.info.records_before;
        match self.entry()?.0.records {
            StoredRecords::From(first) => Ok((before + first..).take(self.rows as usize).collect()),
            StoredRecords::Listed(extent) => {
                let numbers = FileReader::open(&self.segment.path)?
                    .decode(extent, |cursor| ints::decode(cursor, self.rows as usize))?;
                Ok(numbers.into_iter().map(|number| before + number as u64).collect())
            }
        }
    }

    /// Its rows, deleted ones included.
    pub fn rows(&self) -> usize {
        self.rows as usize
    }

    /// The bytes of its pages.
    pub fn bytes(&self) -> Result<u64> {
        Ok(self.pages()?.map(|(bytes, _)| u64::from(bytes)).sum())
    }

    pub(crate) fn live_rows(&self) -> Bitmap {
        match self.segment.deleted.is_empty() {
            true => Bitmap::full(self.rows()),
            false => Bitmap::at(self.deleted(), self.rows()).unwrap_or(Bitmap::empty(self.rows())).complement(),
        }
    }

    /// The type that a column's page was written with, and what the page map says of it.
    pub(crate) fn summary(&self, column: usize) -> Result<(ColumnType, PageSummary)> {
        let (entry, stored) = self.entry()?;
        let found = stored.get(column).zip(entry.pages.get(column)).map(|(&ty, &(_, summary))| (ty, summary));
        found.ok_or_else(|| Error::damaged(&self.segment.path, "it lacks a column"))
    }

    /// Whether a column's page is all NULL in a type, although it holds text. Inference stores a stretch of blank
    /// cells so, before later ones show what the column is.
    pub(crate) fn is_blank(&self, column: usize, ty: ColumnType) -> Result<bool> {
        Ok(self.summary(column)?.0.is_text() && !ty.is_text())
    }

    pub(crate) fn dictionary(&self, column: usize) -> Result<&ColumnDictionary> {
        self.segment.dictionary.column(column)
    }

    pub(crate) fn senseless(&self, column: usize) -> Error {
        Error::damaged(
            &self.segment.path,
            format!("the page of column {} in row group {} makes no sense", column + 1, self.index + 1),
        )
    }

    /// `file` is opened if need be, and stays so for further pages.
    pub(crate) fn page<'a>(&'a self, file: &mut Option<FileReader<'a>>, column: usize) -> Result<Page<'a>> {
        let ((ty, _), dictionary) = (self.summary(column)?, self.dictionary(column)?);
        let (path, (extent, _)) = (&self.segment.path, self.entry()?.0.pages[column]);
        let read = || {
            let open = file.take().map_or_else(|| FileReader::open(path), Ok)?;
            file.insert(open).read(extent)
        };
        Page::open(crate::pool::page(path, extent.offset, read)?, ty, self.rows(), dictionary)
            .ok_or_else(|| self.senseless(column))
    }

    fn read_rows(&self, columns: &[(usize, ColumnType)], rows: &Bitmap) -> Result<Batch> {
        let mut file = None;
        let read = |&(column, ty): &(usize, ColumnType)| {
            widen(
                self.page(&mut file, column)?.array(rows).ok_or_else(|| self.senseless(column))?,
                self.summary(column)?.0,
                ty,
            )
        };
        Ok(Batch {
            types: columns.iter().map(|(_, ty)| *ty).collect(),
            columns: columns.iter().map(read).collect::<Result<_>>()?,
            rows: rows.count(true),
        })
    }

    /// Some columns in the given types, deleted rows included.
    pub(crate) fn read_all_rows(&self, columns: &[(usize, ColumnType)]) -> Result<Batch> {
        self.read_rows(columns, &Bitmap::full(self.rows()))
    }

    /// Some columns of its live rows, each given by its position and the type to read it as.
    pub fn read(&self, columns: &[(usize, ColumnType)]) -> Result<Batch> {
        self.read_rows(columns, &self.live_rows())
    }
}
