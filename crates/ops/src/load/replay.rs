//! The second pass over input that cannot be read twice.
//!
//! When a late value turns an inferred column into text, the rows that the first pass wrote are
//! read back, and that column's text is restored from its values and their kept spellings.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use longshore_core::{Batch, ColumnType, Decoded, Result, Source, Split, widen};
use longshore_formats::text::{Conventions, respell};
use longshore_store::{Draft, RowGroup, Sample};

pub struct Replay<'a> {
    pub draft: Draft,
    /// The final types, and the columns that widening does not bring there.
    pub types: Vec<ColumnType>,
    pub respelled: Vec<usize>,
    pub conventions: &'a Conventions,
    pub next: AtomicUsize,
}

struct ReplaySplit<'a> {
    replay: &'a Replay<'a>,
    index: usize,
    decoded: Option<Result<Decoded>>,
}

fn as_stored(group: &RowGroup) -> Result<Batch> {
    group.read(&group.stored_types()?.iter().copied().enumerate().collect::<Vec<_>>())
}

impl Replay<'_> {
    fn decode(&self, index: usize) -> Result<Decoded> {
        let (rows, spellings) = (as_stored(&self.draft.groups[index])?, as_stored(&self.draft.spellings[index])?);
        let column = |(column, &ty): (usize, &ColumnType)| match rows.types[column] {
            stored if self.respelled.contains(&column) && !stored.is_text() => {
                respell(&rows, &spellings, column, ty, self.conventions)
            }
            stored => widen(rows.columns[column].clone(), stored, ty),
        };
        let batch = Batch {
            columns: self.types.iter().enumerate().map(column).collect::<Result<_>>()?,
            types: self.types.clone(),
            rows: rows.rows,
        };
        Ok(Decoded { records: Some(self.draft.groups[index].record_numbers()?), ..Decoded::of(batch) })
    }

    /// The first and the last group.
    pub fn sample(&self) -> Result<Sample> {
        let groups = self.draft.groups.len();
        let batches: Vec<_> = (0..groups)
            .step_by(groups.saturating_sub(1).max(1))
            .map(|index| Ok(self.decode(index)?.batch))
            .collect::<Result<_>>()?;
        Ok(Sample { scale: Some(groups as f64 / batches.len().max(1) as f64), batches })
    }
}

impl Source for Replay<'_> {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        let index = self.next.fetch_add(1, Relaxed);
        Ok((index < self.draft.groups.len()).then(|| Box::new(ReplaySplit { replay: self, index, decoded: None }) as _))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (self.next.load(Relaxed).min(self.draft.groups.len()) as u64, Some(self.draft.groups.len() as u64))
    }
}

impl Split for ReplaySplit<'_> {
    fn decode(&mut self) {
        self.decoded = Some(self.replay.decode(self.index));
    }

    fn confirm(self: Box<Self>) -> Result<Decoded> {
        self.decoded.unwrap_or_else(|| self.replay.decode(self.index))
    }
}
