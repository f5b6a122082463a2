//! Batches as row groups, which workers encode side by side.

use std::sync::Arc;

use arrow_schema::{Field, Schema, SchemaRef};
use longshore_core::{Batch, Error, Result, Table};
use parking_lot::Mutex;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves};
use parquet::basic;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::{TYPES_KEY, types};
use crate::options::Compression;
use crate::output::Profile;

/// An encoded row group.
pub type RowGroup = Vec<ArrowColumnChunk>;

pub struct ParquetWriter {
    schema: SchemaRef,
    factory: ArrowRowGroupWriterFactory,
    /// It writes to memory, which is emptied after each row group.
    file: Mutex<SerializedFileWriter<Vec<u8>>>,
}

fn failure(error: ParquetError) -> Error {
    Error::refused(format!("cannot write Parquet: {error}"))
}

impl ParquetWriter {
    /// The bytes of a row group in memory.
    pub const GROUP_SIZE: usize = 20 << 20;

    pub fn new(table: &Table, profiles: &[Profile], compression: Option<Compression>) -> Result<Self> {
        let fields = table.columns.iter().zip(profiles);
        let fields = fields.map(|(column, &profile)| {
            Field::new(column.name.spelling(), types::written_type(column.ty, profile), column.nullable)
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let remarks: Vec<_> = table.columns.iter().map(|column| column.ty.remark()).collect();
        let properties = WriterProperties::builder()
            .set_compression(match compression {
                None => basic::Compression::SNAPPY,
                Some(Compression::Gzip) => basic::Compression::GZIP(Default::default()),
                Some(Compression::Zstd) => basic::Compression::ZSTD(Default::default()),
            })
            .set_statistics_enabled(EnabledStatistics::Chunk)
            // A column with more distinct values gains little from a dictionary, and gives it up early.
            .set_dictionary_page_size_limit(128 << 10)
            .set_write_batch_size(4096)
            .set_key_value_metadata(Some(vec![KeyValue::new(TYPES_KEY.into(), remarks.join("\n"))]));
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)
            .and_then(ArrowWriter::into_serialized_writer);
        writer.map(|(file, factory)| Self { schema, factory, file: Mutex::new(file) }).map_err(failure)
    }

    pub fn encode(&self, batches: &[Batch]) -> Result<RowGroup> {
        let writers = self.factory.create_column_writers(0).map_err(failure)?;
        let mut chunks = Vec::new();
        for (column, (mut writer, field)) in writers.into_iter().zip(self.schema.fields()).enumerate() {
            for batch in batches {
                let array = types::exported(&batch.columns[column], batch.types[column], field.data_type())?;
                compute_leaves(field, &array)
                    .and_then(|leaves| leaves.iter().try_for_each(|leaf| writer.write(leaf)))
                    .map_err(failure)?;
            }
            chunks.push(writer.close().map_err(failure)?);
        }
        Ok(chunks)
    }

    /// Places the next row group, and returns the bytes that the file has gained.
    pub fn append(&self, chunks: RowGroup) -> Result<Vec<u8>> {
        let mut file = self.file.lock();
        let mut group = file.next_row_group().map_err(failure)?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group)).map_err(failure)?;
        group.close().map_err(failure)?;
        Ok(std::mem::take(file.inner_mut()))
    }

    /// The rest of the file.
    pub fn finish(&self) -> Result<Vec<u8>> {
        let mut file = self.file.lock();
        file.finish().map_err(failure)?;
        Ok(std::mem::take(file.inner_mut()))
    }
}
