//! How rows travel: a [`Source`] is cut into [`Split`]s, each decodes to a [`Batch`] and some
//! [`Reject`]s, and a [`Target`] takes the batches. The pipeline crate joins them.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};

use crate::cluster::Parcel;
use crate::{Changes, ColumnType, Error, Result, Table, Values};

/// Rows as Arrow arrays, each of the Arrow type that its column type names.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The type of each column. While types are inferred they may differ from batch to batch.
    pub types: Vec<ColumnType>,
    /// One array per column.
    pub columns: Vec<ArrayRef>,
    /// The length of every array.
    pub rows: usize,
}

impl Batch {
    /// A batch of one column.
    pub fn of_one(ty: ColumnType, array: ArrayRef) -> Self {
        Self { types: vec![ty], rows: array.len(), columns: vec![array] }
    }

    /// A column's values outside Arrow.
    pub fn values(&self, column: usize) -> Values {
        Values::of(self.types[column], &self.columns[column])
    }

    /// The number of rows that are NULL in every column.
    pub fn null_rows(&self) -> usize {
        let valid: Option<Vec<_>> = self.columns.iter().map(|column| Some(column.nulls()?.inner().clone())).collect();
        valid
            .and_then(|valid| valid.into_iter().reduce(|any, valid| &any | &valid))
            .map_or(0, |any| self.rows - any.count_set_bits())
    }

    /// The bytes of its values, roughly.
    pub fn size(&self) -> usize {
        self.columns.iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0)).sum()
    }

    /// So many rows from `first` on.
    pub fn slice(&self, first: usize, rows: usize) -> Self {
        Self {
            types: self.types.clone(),
            columns: self.columns.iter().map(|column| column.slice(first, rows)).collect(),
            rows,
        }
    }

    /// Some of its columns.
    pub fn project(&self, columns: &[usize]) -> Self {
        Self {
            types: columns.iter().map(|&column| self.types[column]).collect(),
            columns: columns.iter().map(|&column| self.columns[column].clone()).collect(),
            rows: self.rows,
        }
    }

    /// The rows at some positions, in that order.
    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        let positions = arrow_array::UInt32Array::from(rows.to_vec());
        let columns = self
            .columns
            .iter()
            .map(|column| arrow_select::take::take(column, &positions, None).map_err(Error::refused));
        Ok(Self { types: self.types.clone(), columns: columns.collect::<Result<_>>()?, rows: rows.len() })
    }

    /// All rows but some.
    pub fn without(self, rows: impl Iterator<Item = usize>) -> Result<Self> {
        let mut rows = rows.peekable();
        if rows.peek().is_none() {
            return Ok(self);
        }
        let mut keep = vec![true; self.rows];
        rows.for_each(|row| keep[row] = false);
        self.filter(&keep.into())
    }

    /// The rows for which `keep` is true.
    pub fn filter(&self, keep: &BooleanArray) -> Result<Self> {
        let predicate = arrow_select::filter::FilterBuilder::new(keep).optimize().build();
        let columns = self.columns.iter().map(|column| predicate.filter(column).map_err(Error::refused));
        Ok(Self { types: self.types.clone(), columns: columns.collect::<Result<_>>()?, rows: predicate.count() })
    }
}

/// The input that a rejected record came from.
#[derive(Debug, PartialEq, Eq)]
pub struct Origin {
    /// What messages call the input.
    pub name: String,
    /// What must stand before its records for them to load again, such as the header line.
    pub preamble: Vec<u8>,
    /// What must stand after them.
    pub epilogue: &'static [u8],
}

/// A record that was not loaded, or was removed.
#[derive(Clone, Debug)]
pub struct Reject {
    /// Its record number. A split counts from 0; the pipeline makes that the load's, from 1.
    pub record: u64,
    /// Its input.
    pub origin: Arc<Origin>,
    /// The line of the input on which it starts.
    pub line: Option<u64>,
    /// The column at fault, if one is.
    pub column: Option<String>,
    /// The value at fault.
    pub value: Option<String>,
    /// What is wrong, and what would mend it.
    pub reason: String,
    /// Db2's message code for that.
    pub code: &'static str,
    /// The whole record, as its input would hold it.
    pub bytes: Vec<u8>,
}

/// What a split turned into.
#[derive(Debug)]
pub struct Decoded {
    /// The accepted records, in input order.
    pub batch: Batch,
    /// The other records, in input order.
    pub rejects: Vec<Reject>,
    /// Values that were accepted in another form.
    pub changed: Changes,
    /// How much of the input's data this was.
    pub bytes: u64,
    /// For each column, what it takes to restore the text of its values, where an inferred type
    /// may yet turn into text and the input cannot be read again.
    pub spellings: Option<Batch>,
    /// The rows' record numbers, where an earlier pass has given them theirs.
    pub records: Option<Vec<u64>>,
    /// The rows of each table, where one input feeds several. `batch` then has no columns.
    pub shares: Vec<Share>,
    /// The columns that the input has no field for.
    pub lacking: Vec<usize>,
    /// The records before these that were passed over on purpose.
    pub skipped: u64,
}

/// Batches that are made as they are asked for, such as a query's.
pub type Rows = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// The rows of a query on any database.
pub struct Cursor {
    /// What messages call it. It holds no password.
    pub name: String,
    /// Its columns. A batch may have one as text or bytes instead, which are then to be read as its type.
    pub table: Table,
    /// Each column's type as its server declares it.
    pub natives: Vec<Native>,
    /// Its rows.
    pub rows: Rows,
    /// About how many there are, if that is known.
    pub expected_rows: Option<u64>,
    /// How it is read, as far as a user should know.
    pub notes: Vec<String>,
    /// Sees each batch once, on the thread that takes it.
    pub watcher: Option<Watcher>,
    /// The same rows in order, if a cluster can fetch them for as long as `rows` lives.
    pub parcels: Vec<Parcel>,
}

/// Something that sees batches go by.
pub type Watcher = Arc<dyn Fn(&Batch) -> Result<()> + Send + Sync>;

/// A type in a server's own words, and the kind of server. The default is of none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Native {
    /// Such as `PostgreSQL`.
    pub system: &'static str,
    /// Such as `uuid[]`.
    pub sql: String,
}

/// One table's rows, of a split that feeds several.
#[derive(Debug)]
pub struct Share {
    /// The rows.
    pub batch: Batch,
    /// For each, which of the split's accepted records it came from.
    pub records: Vec<usize>,
    /// The table's rows in earlier splits, once this one is confirmed.
    pub rows_before: u64,
}

impl Decoded {
    /// Rows, and nothing else to report.
    pub fn of(batch: Batch) -> Self {
        let (rejects, changed, shares, lacking) = Default::default();
        Self { batch, rejects, changed, bytes: 0, spellings: None, records: None, shares, lacking, skipped: 0 }
    }

    /// Where each row stands among its records, until the pipeline has numbered those.
    pub fn row_positions(&self) -> Vec<u64> {
        let mut rejected = self.rejects.iter().map(|reject| reject.record).peekable();
        (0..).filter(|record| rejected.next_if_eq(record).is_none()).take(self.batch.rows).collect()
    }

    /// The rows of one of the tables that its input feeds.
    pub fn rows_for(&self, table: usize) -> &Batch {
        self.shares.get(table).map_or(&self.batch, |share| &share.batch)
    }
}

/// Where a batch stands in its load.
#[derive(Clone, Debug)]
pub struct Place {
    /// The number of batches before it.
    pub sequence: u64,
    /// The number of rows in those batches.
    pub rows_before: u64,
    /// The record numbers of its rows.
    pub records: RecordNumbers,
}

/// Record numbers count from 1 through all inputs of a load, rejected records included.
#[derive(Clone, Debug)]
pub enum RecordNumbers {
    /// Consecutive, from this one.
    From(u64),
    /// One for each row.
    Listed(Vec<u64>),
}

impl RecordNumbers {
    /// That of one row.
    pub fn of(&self, row: usize) -> u64 {
        match self {
            Self::From(first) => first + row as u64,
            Self::Listed(records) => records[row],
        }
    }
}

/// An input that can be decoded by several workers at once.
pub trait Source: Sync {
    /// The next split in input order. One thread at a time calls this.
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>>;

    /// How far the work has come and how far it goes, in any one unit; the end may be unknown.
    fn progress(&self) -> (u64, Option<u64>);

    /// Passes over the rest without decoding it, so that a producer can finish and its failure shows.
    fn skip(&self) -> Result<()> {
        Ok(())
    }

    /// Wakes every worker that waits for input, because the run has failed.
    fn cancel(&self) {}
}

/// One worker's share of a source.
pub trait Split {
    /// Does the work, beside other splits. It may guess where its records start.
    fn decode(&mut self);

    /// Checks any guess against the split before, and decodes again if it was wrong. Splits are
    /// confirmed one at a time in input order, so an error here is the input's first.
    fn confirm(self: Box<Self>) -> Result<Decoded>;
}

/// A split that needs no guess: one call decodes it.
pub fn certain_split<'a>(decode: impl Fn() -> Result<Decoded> + 'a) -> Box<dyn Split + 'a> {
    Box::new(CertainSplit { decode, decoded: None })
}

struct CertainSplit<F> {
    decode: F,
    decoded: Option<Result<Decoded>>,
}

impl<F: Fn() -> Result<Decoded>> Split for CertainSplit<F> {
    fn decode(&mut self) {
        self.decoded = Some((self.decode)());
    }

    fn confirm(self: Box<Self>) -> Result<Decoded> {
        self.decoded.unwrap_or_else(self.decode)
    }
}

/// Where batches go. Nothing written is visible before the target's own commit.
pub trait Target: Sync {
    /// A writer for one worker.
    fn writer(&self) -> Result<Box<dyn Writer + '_>>;
}

/// One worker's way into a target. Batches arrive in any order.
pub trait Writer {
    /// Takes a split's rows.
    fn write(&mut self, decoded: &Decoded, place: &Place) -> Result<()>;

    /// Hands over whatever is still buffered.
    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
