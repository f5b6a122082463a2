//! Reading one row group.
//!
//! A row group may be of any size, and can be read only from its start. So its columns are read in
//! bands, each with a reader of its own, and a split takes the next rows from every band. Workers
//! then follow one another through the bands of one group, and memory is still one split each.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use longshore_core::{ColumnType, Result};
use parking_lot::Mutex;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::Length;
use parquet::file::serialized_reader::SerializedPageReader;

use super::access::{damaged, guarded};
use super::file::File;
use super::types;

const MOST_BANDS: usize = 32;
const MOST_ROWS: usize = 64 << 10;

pub struct Group {
    pub file: Arc<File>,
    pub rows: usize,
    rows_per_split: usize,
    pub bytes: u64,
    bands: Vec<Band>,
}

type Typed = (ColumnType, ArrayRef);

struct Band {
    fields: Vec<usize>,
    /// Whether it reads INT96 again, for the nanoseconds.
    is_fine: bool,
    reader: Mutex<BandReader>,
}

struct BandReader {
    batches: ParquetRecordBatchReader,
    next: usize,
    /// What it has read on the way to a later split.
    passed: BTreeMap<usize, Vec<ArrayRef>>,
    /// Why it cannot go on.
    failure: Option<String>,
}

/// About the bytes that one value of a column takes once it is decoded.
fn value_bytes(file: &File, column: &ColumnChunkMetaData, rows: usize) -> usize {
    let decoded = column.unencoded_byte_array_data_bytes();
    let total = column.uncompressed_size().max(decoded.unwrap_or(0)).max(0) as usize;
    // Few bytes may stand for many long strings. Only then is the dictionary worth reading twice.
    let may_swell = decoded.is_none()
        && total < rows.saturating_mul(16).max(1 << 20)
        && matches!(column.column_type(), Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY)
        && column.encodings().any(|encoding| matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY));
    let first_page = || SerializedPageReader::new(Arc::new(file.input.clone()), column, rows, None)?.get_next_page();
    let entry = match may_swell.then(|| guarded(first_page)) {
        Some(Ok(Some(Page::DictionaryPage { buf, num_values, .. }))) => buf.len() / num_values.max(1) as usize,
        _ => 0,
    };
    (total / rows.max(1)).max(entry).max(8)
}

impl BandReader {
    fn take(&mut self, split: usize) -> Result<Vec<ArrayRef>, String> {
        while self.next <= split && self.failure.is_none() {
            match guarded(|| self.batches.next().transpose()) {
                Ok(Some(batch)) => drop(self.passed.insert(self.next, batch.columns().to_vec())),
                Ok(None) => self.failure = Some("a row group has fewer rows than it says".into()),
                Err(problem) => self.failure = Some(problem),
            }
            self.next += 1;
        }
        self.passed.remove(&split).ok_or_else(|| self.failure.clone().unwrap_or_default())
    }
}

impl Group {
    /// One of a file's, to be read in splits of about `chunk` bytes.
    pub fn open(file: &Arc<File>, number: usize, chunk: usize) -> Result<Self> {
        let (metadata, schema) = (file.metadata[0].metadata().row_group(number), file.metadata[0].parquet_schema());
        let mut fields: Vec<_> = file.fields.iter().flatten().copied().collect();
        fields.sort_unstable();
        fields.dedup();
        let rows =
            usize::try_from(metadata.num_rows()).map_err(|error| damaged(&file.origin.name, error.to_string()))?;
        let read = metadata.columns().iter().enumerate().filter(|(leaf, _)| {
            *leaf < schema.num_columns() && fields.binary_search(&schema.get_column_root_idx(*leaf)).is_ok()
        });
        let row_bytes = read.map(|(_, column)| value_bytes(file, column, rows)).fold(1, usize::saturating_add);
        let splits = rows.div_ceil((3 * chunk / 2 / row_bytes).clamp(1, MOST_ROWS)).max(1);
        let rows_per_split = rows.div_ceil(splits).max(1);
        let band = |(fields, is_fine): (&[usize], bool)| {
            let metadata = file.metadata[usize::from(is_fine)].clone();
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.input.clone(), metadata)
                .with_projection(ProjectionMask::roots(schema, fields.iter().copied()))
                .with_row_groups(vec![number])
                .with_batch_size(rows_per_split);
            let batches = guarded(|| builder.build()).map_err(|problem| damaged(&file.origin.name, problem))?;
            let reader = Mutex::new(BandReader { batches, next: 0, passed: BTreeMap::new(), failure: None });
            Ok(Band { fields: fields.to_vec(), is_fine, reader })
        };
        let fine: Vec<_> = fields.iter().copied().filter(|field| file.int96.contains(field)).collect();
        let bands = fields.chunks(fields.len().div_ceil(MOST_BANDS).max(1)).map(|band| (band, false));
        let bands = bands.chain((!fine.is_empty()).then_some((&fine[..], true))).map(band).collect::<Result<_>>()?;
        let stored = |column: &ColumnChunkMetaData| column.compressed_size().clamp(0, file.input.len() as i64) as u64;
        Ok(Self { file: file.clone(), rows, rows_per_split, bytes: metadata.columns().iter().map(stored).sum(), bands })
    }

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
            let free = waiting.iter().enumerate().find_map(|(at, band)| Some((at, band.reader.try_lock()?)));
            let (at, mut reader) = free.unwrap_or_else(|| (0, waiting[0].reader.lock()));
            let (Band { fields, is_fine, .. }, taken) = (waiting.remove(at), reader.take(split));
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
