//! Joining columns into a batch, a piece of input at a time.

use std::sync::Arc;

use longshore_core::{Batch, Change, ColumnType, Decoded, Origin, Reject, Result};

use super::filler::Builder;
use super::{Cause, Filler, Intake};
use crate::text::{Evidence, InferringBuilder};

/// For each inferred column, its evidence and the type that its cells were read as.
pub type Findings = Vec<(Evidence, Option<ColumnType>)>;

/// One table's rows in the making.
pub struct Assembly<'a> {
    intakes: &'a [Intake],
    fillers: Vec<Filler<'a>>,
    /// The rows before the current piece, and the rejected ones among them.
    rows: usize,
    faulty: Vec<usize>,
    changes: Vec<(usize, Change)>,
    lacking: Vec<usize>,
    keeps_spellings: bool,
    /// The bytes read so far, and those that will be read in all until room has been made for them.
    bytes: u64,
    expected_bytes: Option<u64>,
}

impl<'a> Assembly<'a> {
    /// Empty columns for about so many bytes of input.
    pub fn new(intakes: &'a [Intake], expected_bytes: u64) -> Self {
        Self {
            fillers: intakes.iter().map(Filler::new).collect(),
            expected_bytes: Some(expected_bytes),
            intakes,
            rows: 0,
            faulty: Vec::new(),
            changes: Vec::new(),
            lacking: Vec::new(),
            keeps_spellings: false,
            bytes: 0,
        }
    }

    /// Has types inferred, from what is known of each column on. XML is known by other means.
    pub fn infer(&mut self, known: &[Evidence], keeps_spellings: bool) {
        self.keeps_spellings = keeps_spellings;
        for (filler, &known) in self.fillers.iter_mut().zip(known).filter(|(filler, _)| filler.ty() != ColumnType::Xml)
        {
            filler.builder = Builder::Inferring(InferringBuilder::new(known, keeps_spellings).into());
        }
    }

    /// One column, which takes the current piece's rows with one call.
    pub fn column(&mut self, column: usize) -> &mut Filler<'a> {
        &mut self.fillers[column]
    }

    /// Counts a change to a row of the current piece.
    pub fn count(&mut self, row: usize, change: Change) {
        self.changes.push((self.rows + row, change));
    }

    /// Fills the columns that have no field. Returns the faulty rows of the current piece in order,
    /// each with the column of its first faulty field.
    pub fn faults(&mut self, rows: usize, fields: &[Option<usize>]) -> Vec<(usize, Cause)> {
        let mut causes = Vec::new();
        self.lacking = (0..fields.len()).filter(|&column| fields[column].is_none()).collect();
        for (column, filler) in self.fillers.iter_mut().enumerate() {
            if fields[column].is_none() {
                filler.append_default(rows);
            }
            causes.extend(filler.causes.drain(..).map(|cause| (column, cause)));
        }
        causes.sort_by_key(|(column, cause)| (cause.row, fields[*column]));
        causes.dedup_by_key(|(_, cause)| cause.row);
        causes
    }

    /// Ends a piece of so many rows and bytes, and drops some of its rows.
    pub fn end_piece(&mut self, rows: usize, bytes: usize, dropped: impl Iterator<Item = usize>) {
        self.faulty.extend(dropped.map(|row| self.rows + row));
        (self.rows, self.bytes) = (self.rows + rows, self.bytes + bytes as u64);
        let growth =
            self.expected_bytes.take_if(|_| rows > 16).map(|expected| 1.1 * expected as f64 / self.bytes as f64);
        for filler in &mut self.fillers {
            filler.first = self.rows;
            growth.inspect(|&growth| filler.values().reserve(growth));
        }
    }

    /// The reject for a column's fault, or for a whole record's. It lacks only its line.
    pub fn reject(
        &self,
        record: u64,
        origin: &Arc<Origin>,
        column: Option<usize>,
        cause: Cause,
        bytes: Vec<u8>,
    ) -> Reject {
        let code = column.map_or("SQL3137W", |column| self.intakes[column].code_for(cause.value.is_some()));
        let column = column.map(|column| self.intakes[column].column.name.spelling().to_owned());
        Reject {
            record,
            origin: origin.clone(),
            line: None,
            column,
            value: cause.value,
            reason: cause.reason,
            code,
            bytes,
        }
    }

    /// The rows that were not dropped.
    pub fn finish(mut self, rejects: Vec<Reject>) -> Result<(Decoded, Findings)> {
        let empty = Batch { types: Vec::new(), columns: Vec::new(), rows: self.rows };
        let (mut decoded, mut spellings, mut findings) = (Decoded::of(empty.clone()), empty, Vec::new());
        let push = |batch: &mut Batch, (ty, array)| {
            batch.types.push(ty);
            batch.columns.push(array);
        };
        for mut filler in self.fillers {
            decoded.changed[Change::Midnight] += filler.values().changed();
            self.changes.append(&mut filler.changes);
            if let Builder::Inferring(builder) = &mut filler.builder {
                let [values, spelled] = builder.finish()?;
                push(&mut decoded.batch, values);
                push(&mut spellings, spelled);
                findings.push((builder.evidence, builder.read_as()));
            } else {
                push(&mut decoded.batch, (filler.ty(), filler.finish()?));
                if self.keeps_spellings {
                    push(&mut spellings, InferringBuilder::no_spellings(self.rows));
                }
                findings.push(Default::default());
            }
        }
        self.faulty.sort_unstable();
        let (faulty, is_kept) = (|| self.faulty.iter().copied(), |row: &usize| self.faulty.binary_search(row).is_err());
        self.changes.iter().filter(|(row, _)| is_kept(row)).for_each(|&(_, change)| decoded.changed[change] += 1);
        let spellings = self.keeps_spellings.then(|| spellings.without(faulty())).transpose()?;
        let batch = decoded.batch.without(faulty())?;
        Ok((Decoded { batch, rejects, bytes: self.bytes, spellings, lacking: self.lacking, ..decoded }, findings))
    }
}
