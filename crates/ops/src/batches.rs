//! Sources made of batches or of other sources, and what they do with batches.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use longshore_core::cluster::Parcel;
use longshore_core::{Batch, Cursor, Decoded, Error, Result, Rows, Source, Split, Table, certain_split};
use longshore_formats::text::{Conventions, Printer};
use parking_lot::Mutex;

/// Rows are passed on in about so many bytes, or at most about so many rows, as a load's chunks are.
const BUNDLE_BYTES: usize = 4 << 20;
const BUNDLE_ROWS: usize = 1 << 18;

/// So many batches, each of which can be made from its number.
pub(crate) struct IndexedBatches<F> {
    count: usize,
    next: AtomicUsize,
    make: F,
}

/// Items that come one at a time, each of which a worker turns into a batch.
pub(crate) struct Streamed<I, F> {
    items: Mutex<I>,
    make: F,
}

impl<F> IndexedBatches<F> {
    pub(crate) fn new(count: usize, make: F) -> Self {
        Self { count, next: AtomicUsize::new(0), make }
    }
}

impl<F: Fn(usize) -> Result<Decoded> + Sync> Source for IndexedBatches<F> {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        let index = self.next.fetch_add(1, Relaxed);
        Ok((index < self.count).then(|| certain_split(move || (self.make)(index))))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (self.next.load(Relaxed).min(self.count) as u64, Some(self.count as u64))
    }
}

impl<I, F> Streamed<I, F> {
    pub(crate) fn new(items: I, make: F) -> Self {
        Self { items: Mutex::new(items), make }
    }
}

impl<T, I: Iterator<Item = Result<T>> + Send, F: Fn(&T) -> Result<Decoded> + Sync> Source for Streamed<I, F>
where
    T: 'static,
{
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        Ok(self.items.lock().next().transpose()?.map(|item| certain_split(move || (self.make)(&item))))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (0, None)
    }
}

/// A source whose splits each pass through a function as they are confirmed, and so in input order.
pub(crate) fn amended(source: &dyn Source, amend: impl Fn(&mut Decoded) -> Result<()> + Sync) -> impl Source {
    Amended { source, amend }
}

struct Amended<'a, F> {
    source: &'a dyn Source,
    amend: F,
}

struct AmendedSplit<'a, F> {
    split: Box<dyn Split + 'a>,
    amend: &'a F,
}

impl<F: Fn(&mut Decoded) -> Result<()> + Sync> Source for Amended<'_, F> {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        Ok(self.source.next_split()?.map(|split| Box::new(AmendedSplit { split, amend: &self.amend }) as _))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        self.source.progress()
    }

    fn skip(&self) -> Result<()> {
        self.source.skip()
    }

    fn cancel(&self) {
        self.source.cancel();
    }
}

impl<F: Fn(&mut Decoded) -> Result<()>> Split for AmendedSplit<'_, F> {
    fn decode(&mut self) {
        self.split.decode();
    }

    fn confirm(self: Box<Self>) -> Result<Decoded> {
        let mut decoded = self.split.confirm()?;
        (self.amend)(&mut decoded).map(|()| decoded)
    }
}

/// Groups items, given the bytes and rows of each, so that small ones do not become small pages.
pub(crate) fn bundles<T>(
    mut items: impl Iterator<Item = Result<T>>,
    size_of: impl Fn(&T) -> (usize, usize),
) -> impl Iterator<Item = Result<Vec<T>>> {
    // Fusing would drop the items at their end, and a cluster may yet fetch them.
    let mut has_ended = false;
    std::iter::from_fn(move || {
        let (mut bundle, mut bytes, mut rows) = (Vec::new(), 0, 0);
        while !has_ended && 4 * bytes < 3 * BUNDLE_BYTES && rows < BUNDLE_ROWS {
            match items.next() {
                Some(Ok(item)) => {
                    let size = size_of(&item);
                    (bytes, rows) = (bytes + size.0, rows + size.1);
                    bundle.extend((size.1 > 0).then_some(item));
                }
                Some(Err(error)) => return Some(Err(error)),
                None => has_ended = true,
            }
        }
        (!bundle.is_empty()).then_some(Ok(bundle))
    })
}

pub(crate) fn bundled(rows: Rows) -> impl Iterator<Item = Result<Vec<Batch>>> + Send {
    bundles(rows, |batch| (batch.size(), batch.rows))
}

/// One batch with the rows of several that have the same types.
pub(crate) fn joined(batches: &[Batch]) -> Result<Batch> {
    let types = batches.first().map(|first| first.types.clone()).unwrap_or_default();
    let column = |column: usize| {
        let arrays: Vec<_> = batches.iter().map(|batch| batch.columns[column].as_ref()).collect();
        arrow_select::concat::concat(&arrays).map_err(Error::refused)
    };
    let columns = (0..types.len()).map(column).collect::<Result<_>>()?;
    Ok(Batch { types, columns, rows: batches.iter().map(|batch| batch.rows).sum() })
}

/// Some values of one row, for a message.
pub(crate) fn shown(batch: &Batch, columns: &[usize], row: usize) -> String {
    let text = |&column: &usize| {
        Printer::new(batch.types[column], &batch.columns[column].slice(row, 1), &Conventions::PLAIN).text(0)
    };
    columns.iter().map(|column| text(column).unwrap_or("NULL".into())).collect::<Vec<_>>().join(", ")
}

/// The rows of a query on a Longshore database, as a cursor of this name.
pub fn cursor_of(name: String, table: Table, rows: Rows, parcels: Vec<Parcel>) -> Cursor {
    let rows = Box::new(bundled(rows).map(|bundle| joined(&bundle?)));
    Cursor { name, table, rows, natives: Vec::new(), expected_rows: None, notes: Vec::new(), watcher: None, parcels }
}
