//! A query's rows as a source.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use longshore_core::cluster::Parcel;
use longshore_core::{
    Batch, Column, Cursor, Decoded, Native, Origin, Result, Rows, Source, Split, Table, Watcher, certain_split,
    parallel,
};
use parking_lot::Mutex;

use crate::Options;
use crate::delimited::{Dialect, RecordWriter};
use crate::intake::selection::{self, Mapping};
use crate::intake::{Intake, fit};

/// The sample is so many rows of each of the first few batches, which wait in memory meanwhile.
const SAMPLE: (usize, usize) = (8 << 10, 8);

/// A cursor whose fields go to a table's columns.
pub struct CursorSource {
    pub(crate) intakes: Vec<Intake>,
    /// The table that it describes, if there is no other.
    pub(crate) own_table: Option<Table>,
    /// For each column, the type that the source's server has for it.
    pub natives: Vec<Native>,
    /// For each column, whether its target takes as text a value that Longshore's type cannot hold, such as NaN.
    pub passes_text: Mutex<Vec<bool>>,
    /// How it is read.
    pub notes: Vec<String>,
    pub(crate) fields: Mapping,
    origin: Arc<Origin>,
    /// The batches that were read for the sample, and the others.
    rows: Mutex<(VecDeque<Batch>, Rows)>,
    read: AtomicU64,
    expected_rows: Option<u64>,
    watcher: Option<Watcher>,
    /// The cursor's columns and all its rows, if a cluster can fetch those.
    pub parcels: Option<(Table, Vec<Parcel>)>,
}

impl CursorSource {
    pub(crate) fn open(cursor: Cursor, options: &Options, columns: Option<&[Column]>) -> Result<Self> {
        let Cursor { name, table, natives, rows, expected_rows, notes, watcher, parcels } = cursor;
        let names: Vec<_> = table.columns.iter().map(|column| column.name.clone()).collect();
        let own_table =
            columns.is_none().then(|| selection::new_table(&table.columns, &table.keys, options, &name)).transpose()?;
        let intakes = Intake::of_all(
            columns.or(own_table.as_ref().map(|own| &own.columns[..])).unwrap_or_default(),
            &options.rules,
        );
        let fields = match own_table {
            Some(_) => {
                selection::for_new_table(options, &names, &name)?.into_iter().map(|(field, _)| Some(field)).collect()
            }
            None => selection::of_named(&intakes, options, &names, &name)?,
        };
        let preamble = Dialect::CSV.header(names.iter().map(|name| name.spelling()));
        Ok(Self {
            natives: fields
                .iter()
                .map(|field| field.and_then(|field| natives.get(field).cloned()).unwrap_or_default())
                .collect(),
            origin: Arc::new(Origin { name, preamble, epilogue: b"" }),
            rows: Mutex::new((VecDeque::new(), rows)),
            passes_text: Mutex::default(),
            read: AtomicU64::new(0),
            intakes,
            own_table,
            notes,
            fields,
            expected_rows,
            // A watcher has to see every row here.
            parcels: watcher.is_none().then_some((table, parcels)).filter(|(_, parcels)| !parcels.is_empty()),
            watcher,
        })
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.origin.name
    }

    fn decode(&self, batch: &Batch) -> Result<Decoded> {
        let passes = self.passes_text.lock().clone();
        let mut decoded =
            fit(batch, &self.intakes, &self.fields, |column| passes.get(column) == Some(&true), &self.origin)?;
        if !decoded.rejects.is_empty() {
            let records = RecordWriter::of_all(batch).records();
            decoded.rejects.iter_mut().for_each(|reject| reject.bytes = records.get(reject.record as usize).to_vec());
        }
        Ok(decoded)
    }

    pub(crate) fn sample(&self, threads: usize) -> Result<(Vec<Decoded>, Option<f64>)> {
        let (head, rest) = &mut *self.rows.lock();
        rest.take(SAMPLE.1).try_for_each(|batch| batch.map(|batch| head.push_back(batch)))?;
        let (head, stretch) = (&*head, SAMPLE.0 * SAMPLE.1 / head.len().max(1));
        let sampled =
            parallel::map(threads, head.len(), |at| self.decode(&head[at].slice(0, head[at].rows.min(stretch))))?;
        let all = if head.len() < SAMPLE.1 {
            Some(head.iter().map(|batch| batch.rows as u64).sum())
        } else {
            self.expected_rows
        };
        let rows = sampled.iter().map(|decoded| decoded.batch.rows).sum::<usize>().max(1);
        Ok((sampled, all.map(|all| all as f64 / rows as f64)))
    }
}

impl Source for CursorSource {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        let (head, rest) = &mut *self.rows.lock();
        let Some(batch) = head.pop_front().map(Ok).or_else(|| rest.next()).transpose()? else { return Ok(None) };
        self.read.fetch_add(batch.rows as u64, Relaxed);
        Ok(Some(certain_split(move || {
            self.watcher.iter().try_for_each(|watch| watch(&batch)).and_then(|()| self.decode(&batch))
        })))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        let read = self.read.load(Relaxed);
        (read, self.expected_rows.map(|expected| expected.max(read)))
    }
}
