//! Reading one Parquet file.
//!
//! A row group may be of any size, and can be read only from its start. So its columns are read in
//! bands, each with a reader of its own, and a split takes the next rows from every band. Workers
//! then follow one another through the bands of one group, and memory is still one split each.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use bytes::Bytes;
use longshore_core::{Column, ColumnType, Error, Name, Origin, Result};
use parking_lot::Mutex;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{TYPES_KEY, types};
use crate::Options;
use crate::delimited::Dialect;
use crate::input::{Input, Scratch};
use crate::intake::Intake;
use crate::intake::selection::{self, Mapping};

const MOST_BANDS: usize = 32;
const MOST_ROWS: usize = 64 << 10;

/// An input as the crate reads it.
#[derive(Clone)]
struct Shared(Arc<Input>);

pub struct File {
    input: Shared,
    /// Its metadata with INT96 read as microseconds, and as nanoseconds.
    metadata: [ArrowReaderMetadata; 2],
    /// The type of each field's values, if it can be loaded.
    types: Vec<Option<ColumnType>>,
    int96: Vec<usize>,
    pub fields: Mapping,
    pub origin: Arc<Origin>,
}

pub struct Group {
    pub file: Arc<File>,
    pub rows: usize,
    rows_per_split: usize,
    pub bytes: u64,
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
    pub fn open(input: Input) -> Result<(Self, Vec<Column>, bool)> {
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

    pub fn mapped(self, own: &[Column], intakes: &[Intake], options: &Options) -> Result<Arc<Self>> {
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

    pub fn groups(&self) -> usize {
        self.metadata[0].metadata().num_row_groups()
    }

    pub fn group(self: &Arc<Self>, number: usize, chunk: usize) -> Result<Group> {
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
    pub fn splits(&self) -> usize {
        self.rows.div_ceil(self.rows_per_split)
    }

    /// The values of each field that is loaded, and their number.
    pub fn read(&self, split: usize) -> Result<(Vec<Option<Typed>>, usize)> {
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
