//! Writing rows to a delimited file, in parallel and in order.
//!
//! Each worker turns its batch into text and, if the name asks for it, into a gzip member or a zstd
//! frame of its own. Joined in order, those are one valid compressed file.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use longshore_core::{Decoded, Error, Phase, Place, Progress, Result, Source, TableName, Target, Writer};
use longshore_formats::delimited::{Dialect, RecordWriter};
use longshore_formats::{Flavor, Options};
use longshore_pipeline::StagedFile;
use longshore_store::Database;
use parking_lot::Mutex;

use crate::Resources;
use crate::batches::IndexedBatches;

/// Rows that are turned into text at a time, so that it stays in cache.
const STRIDE: usize = 2048;

/// Where and how rows are written.
#[derive(Clone, Debug)]
pub struct ExportRequest {
    /// A file, a pipe or a device. A file takes this name only once it is whole.
    pub path: PathBuf,
    /// The form of the text. CSV and TSV have a header unless this says otherwise.
    pub format: Options,
    /// Threads and memory.
    pub resources: Resources,
}

/// A finished export.
#[derive(Clone, Copy, Debug)]
pub struct ExportReport {
    /// Rows written.
    pub rows: u64,
    /// Bytes written, after any compression.
    pub bytes: u64,
    /// The time that it took.
    pub elapsed: Duration,
}

#[derive(Clone, Copy)]
enum Compression {
    None,
    Gzip,
    Zstd,
}

struct TextFile<'a> {
    names: &'a [String],
    format: &'a Options,
    dialect: Dialect,
    compression: Compression,
    output: Mutex<Output>,
}

struct Output {
    file: StagedFile,
    /// The batch to write next, and later ones that have arrived.
    next: u64,
    waiting: BTreeMap<u64, Vec<u8>>,
    bytes: u64,
}

/// Exports a table's rows in load order.
pub fn export_table(
    database: &Path,
    table: &TableName,
    request: &ExportRequest,
    progress: &Progress,
) -> Result<ExportReport> {
    let snapshot = Database::open(database)?.map(|database| database.snapshot(table)).transpose()?.flatten();
    let snapshot =
        snapshot.ok_or_else(|| Error::refused(format!("table {table} does not exist in {}", database.display())))?;
    let (groups, columns) = (snapshot.groups()?, &snapshot.table.columns);
    let wanted: Vec<_> = columns.iter().map(|column| column.ty).enumerate().collect();
    let names: Vec<_> = columns.iter().map(|column| column.name.spelling().to_owned()).collect();
    export(
        &IndexedBatches::new(groups.len(), |index: usize| groups[index].read(&wanted).map(Decoded::of)),
        &names,
        request,
        progress,
    )
}

/// Exports the rows of any source, whose columns have these names.
pub fn export(
    source: &dyn Source,
    names: &[String],
    request: &ExportRequest,
    progress: &Progress,
) -> Result<ExportReport> {
    let (start, format) = (Instant::now(), &request.format);
    format.validate()?;
    let dialect = format.dialect(format.delimiter.unwrap_or(format.flavor.usual_delimiter()), b'\n');
    if format.conventions.codepage.hiding(&[dialect.delimiter]).is_some() {
        return Err(Error::usage(format!(
            "{} cannot be written with this delimiter; use UTF-8",
            format.conventions.codepage
        )));
    }
    let compression = match request.path.extension().and_then(|extension| extension.to_str()) {
        Some("gz" | "gzip") => Compression::Gzip,
        Some("zst" | "zstd") => Compression::Zstd,
        _ => Compression::None,
    };
    let has_header = format.header.unwrap_or(format.flavor != Flavor::Del);
    let header = if has_header { dialect.header(names.iter().map(String::as_str)) } else { Vec::new() };
    let (header, codepage) = (String::from_utf8_lossy(&header), format.conventions.codepage);
    let unwritable =
        || Error::refused(format!("a column name cannot be written in {codepage}; use UTF-8 or --no-header"));
    let header = compression.apply(codepage.encode(&header).ok_or_else(unwritable)?.into_owned())?;
    let mut file = StagedFile::create(request.path.clone())?;
    file.write(&header)?;
    let output = Mutex::new(Output { file, next: 0, waiting: BTreeMap::new(), bytes: header.len() as u64 });
    let target = TextFile { names, format, dialect, compression, output };

    progress.begin(Phase::Export);
    let threads = request.resources.budget_for_chunks(format.chunk)?.threads;
    let counts = longshore_pipeline::run(source, &target, threads, &mut |_| Ok(()), progress)?;
    let Output { file, bytes, .. } = target.output.into_inner();
    file.finish()?;
    Ok(ExportReport { rows: counts.read, bytes, elapsed: start.elapsed() })
}

impl Compression {
    fn apply(self, text: Vec<u8>) -> Result<Vec<u8>> {
        let compressed = match self {
            Self::None => return Ok(text),
            Self::Zstd => zstd::bulk::Compressor::new(1).and_then(|mut compressor| {
                compressor.include_checksum(true)?;
                compressor.compress(&text)
            }),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(2));
                encoder.write_all(&text).and_then(|()| encoder.finish())
            }
        };
        compressed.map_err(|error| Error::io("compress the export", error))
    }
}

impl Target for TextFile<'_> {
    fn writer(&self) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(self))
    }
}

impl Writer for &TextFile<'_> {
    fn write(&mut self, Decoded { batch, .. }: &Decoded, place: &Place) -> Result<()> {
        let mut text = Vec::new();
        for first in (0..batch.rows).step_by(STRIDE) {
            let rows = batch.slice(first, STRIDE.min(batch.rows - first));
            let writer = RecordWriter::of_all(&rows, &self.dialect, &self.format.conventions);
            if let Some((row, column)) = writer.unwritable {
                return Err(Error::refused(format!(
                    "row {}, column {}: the value would not read back the same; check the code page, the quotes and any date or time pattern",
                    place.rows_before + (first + row) as u64 + 1,
                    self.names[column],
                )));
            }
            writer.write(0..rows.rows, &mut text);
            if first == 0 {
                text.reserve(text.len() * batch.rows / STRIDE);
            }
        }
        let text = self.compression.apply(text)?;
        let output = &mut *self.output.lock();
        output.waiting.insert(place.sequence, text);
        while let Some(text) = output.waiting.remove(&output.next) {
            output.file.write(&text)?;
            (output.next, output.bytes) = (output.next + 1, output.bytes + text.len() as u64);
        }
        Ok(())
    }
}
