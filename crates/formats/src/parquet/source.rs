//! Parquet inputs as a source.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use longshore_core::{Batch, Column, ColumnType, Decoded, Error, Result, Source, Split, Table, Values, certain_split};
use parking_lot::Mutex;

use super::file::File;
use super::group::Group;
use super::types;
use crate::delimited::{Dialect, RecordWriter};
use crate::input::{Content, Input, Inputs};
use crate::intake::selection::{self, Mapping};
use crate::intake::{Assembly, Intake};
use crate::text::Conventions;
use crate::{Divisible, Ending, Options, Portion};

/// The row groups whose first rows stand for a file.
const SAMPLED_GROUPS: usize = 2;

/// Whether an input starts as a Parquet file does.
pub fn is_parquet(first_bytes: &[u8]) -> bool {
    first_bytes.starts_with(b"PAR1\x15")
}

/// One or more Parquet files that load as one.
pub(crate) struct ParquetSource {
    inputs: Inputs,
    options: Options,
    pub intakes: Vec<Intake>,
    /// The table that the first input describes, if there is no other.
    own_table: Option<Table>,
    /// For each column of that whose type is open, its longest value so far.
    longest: Vec<Option<AtomicUsize>>,
    first: Arc<File>,
    cursor: Mutex<Cursor>,
    /// All that it reads, on an executor.
    portion: OnceLock<Portion>,
}

struct Cursor {
    index: usize,
    file: Arc<File>,
    next_group: usize,
    /// The group that is being handed out, and its next split.
    open: Option<(Arc<Group>, usize)>,
    /// The bytes of the file's earlier groups.
    taken: u64,
}

impl ParquetSource {
    /// Goes on with the opened first input, to load into `columns` or, without them, into its own.
    pub fn open(input: Input, inputs: Inputs, options: Options, columns: Option<&[Column]>) -> Result<Self> {
        let file = File::open(input)?;
        let own_table = columns
            .is_none()
            .then(|| selection::new_table(&file.columns, &[], &options, &file.origin.name))
            .transpose()?;
        let intakes = Intake::of_all(
            own_table.as_ref().map_or(columns.unwrap_or_default(), |table| &table.columns),
            &options.rules,
        );
        let is_open = |intake: &Intake| own_table.is_some() && !file.is_noted && intake.column.ty.is_lob();
        let longest = intakes.iter().map(|intake| is_open(intake).then(AtomicUsize::default)).collect();
        let first = file.mapped(&intakes, &options)?;
        let cursor = Mutex::new(Cursor { index: 0, file: first.clone(), next_group: 0, open: None, taken: 0 });
        Ok(Self { inputs, options, intakes, own_table, longest, first, cursor, portion: OnceLock::new() })
    }

    /// The table that the first input describes. With `is_read`, strings are as long as they have had to be.
    pub fn own_table(&self, is_read: bool) -> Option<Table> {
        let mut table = self.own_table.clone()?;
        for (column, longest) in table.columns.iter_mut().zip(&self.longest).filter(|_| is_read) {
            column.ty = longest.as_ref().map_or(column.ty, |longest| types::narrowed(column.ty, longest.load(Relaxed)));
        }
        Some(table)
    }

    fn file(&self, index: usize) -> Result<Arc<File>> {
        if index == 0 {
            return Ok(self.first.clone());
        }
        let input = Input::open(&self.inputs.locations[index], self.options.chunk, Content::Binary)?;
        let file = File::open(input)?.mapped(&self.intakes, &self.options)?;
        // A REAL takes the nearest float, which is right only if a user has chosen that type.
        let is_rounded = |(column, field): &(&Column, &Option<usize>)| {
            column.ty == ColumnType::Real && field.is_some_and(|field| file.types[field] == Some(ColumnType::Double))
        };
        match self.own_table.iter().flat_map(|table| &table.columns).zip(&file.fields).find(is_rounded) {
            None => Ok(file),
            Some((column, _)) => Err(Error::refused(format!(
                "column {} is DOUBLE in {} and only REAL in {}; name the former first, or create the table",
                column.name, file.origin.name, self.first.origin.name
            ))),
        }
    }

    pub fn fields(&self) -> &Mapping {
        &self.first.fields
    }

    /// Where it stands, if that is between two row groups.
    pub fn bookmark(&self) -> Option<serde_json::Value> {
        let (cursor, longest) = (self.cursor.lock(), &self.longest);
        let bytes =
            cursor.open.as_ref().map_or(Some(0), |(group, next)| (*next == group.splits()).then_some(group.bytes))?;
        Some(serde_json::json!([cursor.index, cursor.next_group, cursor.taken + bytes, longest]))
    }

    /// Goes on from where another source of the same inputs stood.
    pub fn seek(&self, bookmark: serde_json::Value) -> Result<()> {
        let (index, next_group, taken, longest): (usize, _, _, Vec<Option<usize>>) =
            serde_json::from_value(bookmark).map_err(Error::refused)?;
        self.note_longest(longest);
        self.go_to(index, next_group, taken)
    }

    fn go_to(&self, index: usize, next_group: usize, taken: u64) -> Result<()> {
        let mut cursor = self.cursor.lock();
        let file = if cursor.index == index { cursor.file.clone() } else { self.file(index)? };
        *cursor = Cursor { index, next_group: next_group.min(file.groups()), file, open: None, taken };
        Ok(())
    }

    fn note_longest(&self, longest: Vec<Option<usize>>) {
        for (own, known) in self.longest.iter().flatten().zip(longest.into_iter().flatten()) {
            own.fetch_max(known, Relaxed);
        }
    }

    /// The first rows of some row groups, and how many times more rows the inputs have.
    pub fn sample(&self, threads: usize) -> Result<(Vec<Decoded>, Option<f64>)> {
        let (groups, chunk) = (self.first.groups(), self.options.chunk);
        let decoded = longshore_core::parallel::map(threads, groups.min(SAMPLED_GROUPS), |at| {
            let group = Group::open(&self.first, at * groups / groups.min(SAMPLED_GROUPS), chunk)?;
            (group.rows > 0).then(|| self.decode(&group, 0)).transpose()
        })?;
        let decoded: Vec<_> = decoded.into_iter().flatten().collect();
        let sampled: u64 = decoded.iter().map(|decoded| decoded.bytes).sum();
        Ok((decoded, self.inputs.progress(0, 0).1.map(|total| total as f64 / sampled.max(1) as f64)))
    }

    /// Rejects are kept as CSV, with an empty cell for each field that is not loaded.
    fn decode(&self, group: &Group, split: usize) -> Result<Decoded> {
        let (file, (arrays, rows)) = (&group.file, group.read(split)?);
        let mut assembly = Assembly::new(&self.intakes, 0);
        for (column, field) in file.fields.iter().enumerate() {
            let Some((ty, array)) = field.and_then(|field| arrays[field].as_ref()) else { continue };
            assembly.column(column).append_array(*ty, array);
            if let (Some(longest), Values::Strings(values)) = (&self.longest[column], Values::of(*ty, array)) {
                longest.fetch_max(values.longest(), Relaxed);
            }
        }
        let faults = assembly.faults(rows, &file.fields);
        assembly.end_piece(
            rows,
            (group.bytes as usize).div_ceil(group.splits()),
            faults.iter().map(|(_, cause)| cause.row),
        );
        let mut rejects = Vec::new();
        if !faults.is_empty() {
            let (types, columns) = arrays.iter().flatten().cloned().unzip();
            let (batch, mut next) = (Batch { types, columns, rows }, 0..);
            let cells: Vec<_> = arrays.iter().map(|array| array.as_ref().and_then(|_| next.next())).collect();
            let records = RecordWriter::new(&batch, &cells, &Dialect::CSV, &Conventions::PLAIN).records();
            for (column, cause) in faults {
                let (record, bytes) = (cause.row as u64, records.get(cause.row).to_vec());
                rejects.push(assembly.reject(record, &file.origin, Some(column), cause, bytes));
            }
        }
        Ok(assembly.finish(rejects)?.0)
    }
}

impl Source for ParquetSource {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        let mut cursor = self.cursor.lock();
        loop {
            if let Some((group, next)) = cursor.open.as_mut().filter(|(group, next)| *next < group.splits()) {
                let (group, split) = (group.clone(), std::mem::replace(next, *next + 1));
                return Ok(Some(certain_split(move || self.decode(&group, split))));
            }
            cursor.taken += cursor.open.take().map_or(0, |(group, _)| group.bytes);
            let (end, until) =
                self.portion.get().map_or((self.inputs.locations.len(), None), |own| (own.inputs.end, own.until));
            if cursor.next_group < until.map_or(cursor.file.groups(), |until| until as usize) {
                cursor.open = Some((Group::open(&cursor.file, cursor.next_group, self.options.chunk)?.into(), 0));
                cursor.next_group += 1;
            } else if cursor.index + 1 < end {
                *cursor = Cursor {
                    index: cursor.index + 1,
                    file: self.file(cursor.index + 1)?,
                    next_group: 0,
                    open: None,
                    taken: 0,
                };
            } else {
                return Ok(None);
            }
        }
    }

    fn progress(&self) -> (u64, Option<u64>) {
        let cursor = self.cursor.lock();
        let within =
            cursor.open.as_ref().map_or(0, |(group, next)| group.bytes / group.splits().max(1) as u64 * *next as u64);
        self.inputs.progress(cursor.index, cursor.taken + within)
    }
}

impl Divisible for ParquetSource {
    fn portions(&self, size: u64) -> Result<Option<Vec<Portion>>> {
        let cuts = |index| {
            let (file, bytes) = (self.file(index)?, self.inputs.sizes[index].unwrap_or(0).max(1));
            let step = (file.groups() as u64 * size / bytes).max(1);
            Ok((step..file.groups() as u64).step_by(step as usize).collect())
        };
        let Cursor { index, next_group, .. } = *self.cursor.lock();
        Portion::all(&self.inputs, (index, Some(next_group as u64).filter(|&group| group > 0)), size, cuts)
    }

    fn confine(&self, portion: &Portion) -> Result<Option<u64>> {
        self.portion.get_or_init(|| portion.clone());
        self.go_to(portion.inputs.start, portion.after.unwrap_or(0) as usize, 0).map(|()| None)
    }

    fn ending(&self) -> Ending {
        Ending {
            taken: self.cursor.lock().taken,
            notes: vec![serde_json::json!(self.longest).to_string()],
            ..Ending::default()
        }
    }

    fn pass(&self, portion: &Portion, ending: Ending) -> Result<()> {
        for notes in &ending.notes {
            self.note_longest(serde_json::from_str(notes).map_err(Error::refused)?);
        }
        let taken = ending.taken + portion.after.map_or(0, |_| self.cursor.lock().taken);
        self.go_to(portion.inputs.end - 1, portion.until.map_or(usize::MAX, |until| until as usize), taken)
    }
}
