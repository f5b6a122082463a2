//! Parquet inputs as a source.
//!
//! A row group may be of any size, and can be read only from its start. So its columns are read in
//! bands, each with a reader of its own, and a split takes the next rows from every band. Workers
//! then follow one another through the bands of one group, and memory is still one split each.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Once, OnceLock};

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use bytes::Bytes;
use longshore_core::{
    Batch, Column, ColumnType, Decoded, Error, Name, Origin, Result, Source, Split, Table, Values, certain_split,
};
use parking_lot::Mutex;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{TYPES_KEY, types};
use crate::delimited::{Dialect, RecordWriter};
use crate::input::{Content, Input, Inputs, Scratch};
use crate::intake::selection::{self, Mapping};
use crate::intake::{Assembly, Intake};
use crate::text::Conventions;
use crate::{Divisible, Ending, Options, Portion};

const MOST_BANDS: usize = 32;
const MOST_ROWS: usize = 64 << 10;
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

/// An input as the crate reads it.
#[derive(Clone)]
struct Shared(Arc<Input>);

struct File {
    input: Shared,
    /// Its metadata with INT96 read as microseconds, and as nanoseconds.
    metadata: [ArrowReaderMetadata; 2],
    /// The type of each field's values, if it can be loaded.
    types: Vec<Option<ColumnType>>,
    int96: Vec<usize>,
    fields: Mapping,
    origin: Arc<Origin>,
}

struct Group {
    file: Arc<File>,
    rows: usize,
    rows_per_split: usize,
    bytes: u64,
    /// The fields of each band, whether it has the nanoseconds of INT96, and its reader.
    bands: Vec<(Vec<usize>, bool, Mutex<Band>)>,
}

type Typed = (ColumnType, ArrayRef);

struct Band {
    reader: ParquetRecordBatchReader,
    next: usize,
    /// What it has read on the way to a later split.
    passed: BTreeMap<usize, Vec<ArrayRef>>,
    /// Why it cannot go on.
    failure: Option<String>,
}

impl Length for Shared {
    fn len(&self) -> u64 {
        self.0.length().unwrap_or(0)
    }
}

struct Reading(Shared, u64);

impl Read for Reading {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut scratch = Scratch::default();
        let bytes = self.0.0.read(self.1, buffer.len(), &mut scratch).map_err(io::Error::other)?;
        buffer[..bytes.len()].copy_from_slice(bytes);
        self.1 += bytes.len() as u64;
        Ok(bytes.len())
    }
}

impl ChunkReader for Shared {
    type T = BufReader<Reading>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(512, Reading(self.clone(), start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF(format!("{length} bytes at byte {start} are past its end")));
        }
        self.0.read_owned(start, length).map(Into::into).map_err(|error| ParquetError::External(error.into()))
    }
}

/// Runs the crate, which panics at some damaged files, and says what went wrong.
fn guarded<T, E: ToString>(work: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static QUIETENED: Once = Once::new();
    QUIETENED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                usual(info)
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(false);
    outcome.map_err(|_| "its contents contradict one another".to_owned())?.map_err(|error| error.to_string())
}

fn damaged(input: &str, problem: String) -> Error {
    Error::refused(format!("{input} cannot be read as Parquet, and may be cut off or damaged: {problem}"))
}

impl File {
    /// Reads a file's metadata, and its columns as a new table would have them.
    fn open(input: Input) -> Result<(Self, Vec<Column>, bool)> {
        let name = input.name.clone();
        if input.length().is_none() {
            return Err(Error::refused(format!(
                "{name} is Parquet, which is read from its end and so not from a pipe or through gzip or zstd; save it as a file first"
            )));
        }
        let (input, options) = (Shared(input.into()), ArrowReaderOptions::new().with_skip_arrow_metadata(true));
        let plain =
            guarded(|| ArrowReaderMetadata::load(&input, options)).map_err(|problem| damaged(&name, problem))?;
        let roots = plain.parquet_schema().root_schema().get_fields();
        let int96: Vec<_> = (0..roots.len())
            .filter(|&root| roots[root].is_primitive() && roots[root].get_physical_type() == Physical::INT96)
            .collect();
        let hinted = |(root, field): (usize, &Arc<Field>)| match *field.data_type() {
            DataType::Timestamp(..) if int96.contains(&root) => {
                (**field).clone().with_data_type(DataType::Timestamp(TimeUnit::Microsecond, None))
            }
            DataType::Decimal128(precision @ ..=18, scale)
                if matches!(roots[root].get_physical_type(), Physical::INT32 | Physical::INT64) =>
            {
                (**field).clone().with_data_type(DataType::Decimal64(precision, scale))
            }
            _ => (**field).clone(),
        };
        let schema = Arc::new(Schema::new(plain.schema().fields().iter().enumerate().map(hinted).collect::<Vec<_>>()));
        let hinted = guarded(|| {
            ArrowReaderMetadata::try_new(plain.metadata().clone(), ArrowReaderOptions::new().with_schema(schema))
        });
        let hinted = hinted.map_err(|problem| damaged(&name, problem))?;
        let fields = plain.schema().fields();
        let is_uuid = |root: usize| roots[root].get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid);
        let types: Vec<_> =
            (0..fields.len()).map(|root| types::own_type(fields[root].data_type(), is_uuid(root))).collect();
        let notes = plain
            .metadata()
            .file_metadata()
            .key_value_metadata()
            .into_iter()
            .flatten()
            .find(|note| note.key == TYPES_KEY);
        let noted: Option<Vec<_>> =
            notes.and_then(|note| note.value.as_ref()?.lines().map(ColumnType::from_remark).collect());
        // Another program may have kept the note and changed the columns.
        let suits = |(ty, own): (&ColumnType, &Option<ColumnType>)| {
            own.is_some_and(|own| {
                own.arrow() == ty.arrow()
                    || own.is_moment() && ty.is_moment()
                    || own.is_text() && ty.shape() != longshore_core::Shape::Ints
            })
        };
        let noted = noted.filter(|noted| noted.len() == types.len() && noted.iter().zip(&types).all(suits));
        let column = |(root, field): (usize, &Arc<Field>)| {
            let ty = noted.as_ref().map_or(types[root].unwrap_or(types::ANY_TEXT), |noted| noted[root]);
            let name = Name::from_label(&if field.name().trim().is_empty() {
                format!("col{}", root + 1)
            } else {
                field.name().clone()
            });
            Column { nullable: field.is_nullable(), ..Column::new(name, ty) }
        };
        let columns: Vec<_> = fields.iter().enumerate().map(column).collect();
        let preamble = Dialect::CSV.header(columns.iter().map(|column| column.name.spelling()));
        let origin = Arc::new(Origin { name, preamble, epilogue: b"" });
        Ok((
            Self { input, metadata: [hinted, plain], types, int96, fields: Vec::new(), origin },
            columns,
            noted.is_some(),
        ))
    }

    fn mapped(self, own: &[Column], intakes: &[Intake], options: &Options) -> Result<Arc<Self>> {
        let names: Vec<_> = own.iter().map(|column| column.name.clone()).collect();
        let fields = selection::of_named(intakes, options, &names, &self.origin.name)?;
        match fields.iter().flatten().find(|&&field| self.types[field].is_none()) {
            None => Ok(Arc::new(Self { fields, ..self })),
            Some(&field) => Err(Error::refused(format!(
                "column {} of {} has the type {}, which no table can hold; leave it out with --columns or --method",
                names[field],
                self.origin.name,
                self.metadata[0].schema().field(field).data_type()
            ))),
        }
    }

    fn groups(&self) -> usize {
        self.metadata[0].metadata().num_row_groups()
    }

    fn group(self: &Arc<Self>, number: usize, chunk: usize) -> Result<Group> {
        let (metadata, schema) = (self.metadata[0].metadata().row_group(number), self.metadata[0].parquet_schema());
        let mut fields: Vec<_> = self.fields.iter().flatten().copied().collect();
        fields.sort_unstable();
        fields.dedup();
        let rows =
            usize::try_from(metadata.num_rows()).map_err(|error| damaged(&self.origin.name, error.to_string()))?;
        let read = metadata.columns().iter().enumerate().filter(|(leaf, _)| {
            *leaf < schema.num_columns() && fields.binary_search(&schema.get_column_root_idx(*leaf)).is_ok()
        });
        let size = |chunk: &parquet::file::metadata::ColumnChunkMetaData| {
            (chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0)).max(0) as usize
                / rows.max(1))
            .max(8)
        };
        let row_bytes = read.map(|(_, chunk)| size(chunk)).fold(1, usize::saturating_add);
        let rows_per_split =
            rows.div_ceil(rows.div_ceil((3 * chunk / 2 / row_bytes).clamp(1, MOST_ROWS)).max(1)).max(1);
        let fine: Vec<_> = fields.iter().copied().filter(|field| self.int96.contains(field)).collect();
        let bands = fields.chunks(fields.len().div_ceil(MOST_BANDS).max(1)).map(|band| (band, false));
        let band = |(band, is_fine): (&[usize], bool)| {
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
                self.input.clone(),
                self.metadata[usize::from(is_fine)].clone(),
            );
            let builder = builder
                .with_projection(ProjectionMask::roots(schema, band.iter().copied()))
                .with_row_groups(vec![number]);
            let reader = guarded(|| builder.with_batch_size(rows_per_split).build())
                .map_err(|problem| damaged(&self.origin.name, problem))?;
            Ok((band.to_vec(), is_fine, Mutex::new(Band { reader, next: 0, passed: BTreeMap::new(), failure: None })))
        };
        let bands = bands.chain((!fine.is_empty()).then_some((&fine[..], true))).map(band).collect::<Result<_>>()?;
        Ok(Group {
            file: self.clone(),
            rows,
            rows_per_split,
            bytes: metadata
                .columns()
                .iter()
                .map(|chunk| chunk.compressed_size().clamp(0, self.input.len() as i64) as u64)
                .sum(),
            bands,
        })
    }
}

impl Band {
    fn take(&mut self, split: usize) -> Result<Vec<ArrayRef>, String> {
        while self.next <= split && self.failure.is_none() {
            match guarded(|| {
                self.reader
                    .next()
                    .ok_or("a row group has fewer rows than it says".to_owned())?
                    .map_err(|error| error.to_string())
            }) {
                Ok(batch) => drop(self.passed.insert(self.next, batch.columns().to_vec())),
                Err(problem) => self.failure = Some(problem),
            }
            self.next += 1;
        }
        self.passed.remove(&split).ok_or_else(|| self.failure.clone().unwrap_or_default())
    }
}

impl Group {
    fn splits(&self) -> usize {
        self.rows.div_ceil(self.rows_per_split)
    }

    /// The values of each field that is loaded, and their number.
    fn read(&self, split: usize) -> Result<(Vec<Option<Typed>>, usize)> {
        let (file, rows) = (&self.file, self.rows_per_split.min(self.rows - split * self.rows_per_split));
        let mut arrays = vec![[None, None]; file.types.len()];
        let mut waiting: Vec<_> = self.bands.iter().collect();
        while !waiting.is_empty() {
            // A band that another worker is in is left for later.
            let free = waiting.iter().enumerate().find_map(|(at, band)| Some((at, band.2.try_lock()?)));
            let (at, mut band) = free.unwrap_or_else(|| (0, waiting[0].2.lock()));
            let ((fields, is_fine, _), taken) = (waiting.remove(at), band.take(split));
            let is_whole =
                |taken: &Vec<ArrayRef>| taken.len() == fields.len() && taken.iter().all(|array| array.len() == rows);
            let taken = taken.and_then(|taken| {
                Some(taken).filter(is_whole).ok_or("a column has another number of rows than its group".into())
            });
            for (&field, array) in fields.iter().zip(taken.map_err(|problem| damaged(&file.origin.name, problem))?) {
                arrays[field][usize::from(*is_fine)] = Some(array);
            }
        }
        let imported = |([array, nanos], ty): ([Option<ArrayRef>; 2], &Option<ColumnType>)| {
            array.zip(*ty).map(|(array, ty)| types::imported(&array, ty, nanos.as_ref())).transpose()
        };
        Ok((arrays.into_iter().zip(&file.types).map(imported).collect::<Result<_>>()?, rows))
    }
}

impl ParquetSource {
    /// Goes on with the opened first input, to load into `columns` or, without them, into its own.
    pub fn open(input: Input, inputs: Inputs, options: Options, columns: Option<&[Column]>) -> Result<Self> {
        let (file, own, is_noted) = File::open(input)?;
        let own_table =
            columns.is_none().then(|| selection::new_table(&own, &[], &options, &file.origin.name)).transpose()?;
        let intakes = Intake::of_all(
            own_table.as_ref().map_or(columns.unwrap_or_default(), |table| &table.columns),
            &options.rules,
        );
        let is_open = |intake: &Intake| own_table.is_some() && !is_noted && intake.column.ty.is_lob();
        let (longest, first) = (
            intakes.iter().map(|intake| is_open(intake).then(AtomicUsize::default)).collect(),
            file.mapped(&own, &intakes, &options)?,
        );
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
        let (file, own, _) =
            File::open(Input::open(&self.inputs.locations[index], self.options.chunk, Content::Binary)?)?;
        file.mapped(&own, &self.intakes, &self.options)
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
            let group = self.first.group(at * groups / groups.min(SAMPLED_GROUPS), chunk)?;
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
                cursor.open = Some((cursor.file.group(cursor.next_group, self.options.chunk)?.into(), 0));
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
