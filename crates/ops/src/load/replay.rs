//! The second pass over input that cannot be read twice.
//!
//! When a late value turns an inferred column into text, the rows that the first pass wrote are
//! read back, and that column's text is restored from its values and their kept spellings.

use longshore_core::{Batch, ColumnType, Decoded, Result, Source, widen};
use longshore_formats::text::{Conventions, respell};
use longshore_store::{Draft, RowGroup, Sample};

use crate::batches::IndexedBatches;

pub struct Replay<'a> {
    pub draft: Draft,
    /// The final types, and the columns that widening does not bring there.
    pub types: Vec<ColumnType>,
    pub respelled: Vec<usize>,
    pub conventions: &'a Conventions,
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

    pub fn source(&self) -> impl Source {
        IndexedBatches::new(self.draft.groups.len(), |index| self.decode(index))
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
