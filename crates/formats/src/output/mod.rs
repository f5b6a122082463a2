//! Batches as the bytes of a file, in any format.
//!
//! Workers turn runs of batches into [`Part`]s side by side, and the parts are then placed in order.

mod join;
mod profile;
mod side;

use std::io::Write;

use longshore_core::{Batch, Error, Result, Table};
use parking_lot::Mutex;

pub(crate) use self::join::join;
pub use self::profile::Profile;
pub(crate) use self::side::SideOutput;
use crate::binary::Unwritable;
use crate::delimited::DelimitedWriter;
use crate::fixed::FixedWriter;
use crate::ixf::IxfWriter;
use crate::options::Compression;
use crate::parquet::{ParquetWriter, RowGroup};
use crate::{Format, Options};

/// Rows that are turned into bytes at a time, so that those stay in cache.
const STRIDE: usize = 1024;

/// A value that a file cannot hold.
pub(crate) struct Fault {
    pub column: usize,
    pub cause: Unwritable,
}

/// What is known of a file before it is written.
pub struct Destination<'a> {
    /// What a LOAD statement calls it.
    pub name: &'a str,
    /// What the names of its side files start with, if it may have any.
    pub side_name: Option<&'a str>,
    /// Its compression. That of Parquet is inside it.
    pub compression: Option<Compression>,
}

/// Writes one file.
pub struct FileWriter {
    encoder: Encoder,
    table: Table,
    compression: Option<Compression>,
    side: Mutex<SideOutput>,
}

enum Encoder {
    Delimited(Box<DelimitedWriter>),
    Ixf(IxfWriter),
    Fixed(FixedWriter),
    Parquet(Box<ParquetWriter>),
}

/// Some rows, ready to be placed.
pub struct Part {
    bytes: Vec<u8>,
    group: Option<RowGroup>,
    /// What they add to the side files, in the order of [`FileWriter::side_files`].
    pub side_bytes: [Vec<u8>; 2],
}

impl FileWriter {
    /// The columns whose values have to be profiled for the file to be no wider than they need.
    pub fn columns_to_profile(table: &Table, format: Format) -> Vec<usize> {
        let is_wanted = |column: &usize| match (format, table.columns[*column].ty) {
            (Format::Parquet, ty) => matches!(ty, longshore_core::ColumnType::Timestamp { precision: 7.., .. }),
            (format, ty) => !format.is_delimited() && ty.length().is_some(),
        };
        (0..table.columns.len()).filter(is_wanted).collect()
    }

    /// A writer of rows that have a table's columns, each with its profile.
    pub fn new(table: Table, profiles: &[Profile], options: &Options, destination: &Destination) -> Result<Self> {
        options.validate()?;
        let has_side_files = destination.side_name.is_some();
        if options.lobs_in_files
            && !(has_side_files && (options.format.is_delimited() || options.format == Format::Ixf))
        {
            return Err(Error::usage(
                "only delimited and IXF files have side files, and standard output needs --lobs-to for them",
            ));
        }
        let encoder = match options.format {
            Format::Ixf => Encoder::Ixf(IxfWriter::new(&table, profiles, options, has_side_files)?),
            Format::Asc | Format::Zos => Encoder::Fixed(FixedWriter::new(&table, profiles, options, destination.name)?),
            Format::Parquet => Encoder::Parquet(ParquetWriter::new(&table, profiles, destination.compression)?.into()),
            _ => Encoder::Delimited(DelimitedWriter::new(&table, options)?.into()),
        };
        let side = Mutex::new(SideOutput::new(destination.side_name.unwrap_or_default(), options));
        Ok(Self {
            compression: destination.compression.filter(|_| options.format != Format::Parquet),
            encoder,
            table,
            side,
        })
    }

    /// The names of the side files for LOBs and for XML, if values go there. Parts must then be made
    /// one at a time and in order, as each continues those files.
    pub fn side_files(&self) -> Option<[String; 2]> {
        let has_locators = match &self.encoder {
            Encoder::Delimited(writer) => writer.has_locators(),
            Encoder::Ixf(writer) => writer.has_locators(),
            _ => false,
        };
        has_locators.then(|| self.side.lock().names.clone())
    }

    /// The LOAD statement that describes the file, if it cannot be read without one.
    pub fn statement(&self) -> Option<&str> {
        if let Encoder::Fixed(writer) = &self.encoder { Some(&writer.statement) } else { None }
    }

    /// The bytes of batches that should make one part, if that is more than one batch.
    pub fn part_size(&self) -> usize {
        if let Encoder::Parquet(_) = self.encoder { ParquetWriter::GROUP_SIZE } else { 0 }
    }

    /// What the file starts with.
    pub fn head(&self) -> Result<Vec<u8>> {
        self.compressed(match &self.encoder {
            Encoder::Delimited(writer) => writer.head.clone(),
            Encoder::Ixf(writer) => writer.head.clone(),
            _ => Vec::new(),
        })
    }

    /// Makes a part of some batches that follow so many rows.
    pub fn encode(&self, batches: &[Batch], mut rows_before: u64) -> Result<Part> {
        let (mut bytes, mut shared, mut unused) =
            (Vec::new(), self.side_files().map(|_| self.side.lock()), SideOutput::default());
        let side = shared.as_deref_mut().unwrap_or(&mut unused);
        for batch in batches {
            for first in (0..batch.rows).step_by(STRIDE) {
                let rows = &batch.slice(first, STRIDE.min(batch.rows - first));
                let written = match &self.encoder {
                    Encoder::Delimited(writer) => writer.write(rows, rows_before == 0 && first == 0, side, &mut bytes),
                    Encoder::Ixf(writer) => writer.write(rows, side, &mut bytes),
                    Encoder::Fixed(writer) => writer.write(rows, side, &mut bytes),
                    Encoder::Parquet(writer) => {
                        return Ok(Part {
                            bytes,
                            group: Some(writer.encode(batches)?),
                            side_bytes: Default::default(),
                        });
                    }
                };
                written.map_err(|Fault { column, cause }| {
                    let (row, name) =
                        (rows_before + (first + cause.row) as u64 + 1, self.table.columns[column].name.spelling());
                    Error::refused(format!(
                        "row {row}, column {name}: the value would not read back the same, as {}",
                        cause.reason
                    ))
                })?;
                if first == 0 {
                    bytes.reserve(bytes.len() * (batch.rows / STRIDE) * 9 / 8);
                }
            }
            rows_before += batch.rows as u64;
        }
        Ok(Part { bytes: self.compressed(bytes)?, group: None, side_bytes: std::mem::take(&mut side.pending) })
    }

    /// The bytes of the next part.
    pub fn place(&self, part: Part) -> Result<Vec<u8>> {
        match (&self.encoder, part.group) {
            (Encoder::Parquet(writer), Some(group)) => writer.append(group),
            _ => Ok(part.bytes),
        }
    }

    /// What the file ends with.
    pub fn tail(&self) -> Result<Vec<u8>> {
        match &self.encoder {
            Encoder::Ixf(writer) => self.compressed(writer.tail.clone()),
            Encoder::Parquet(writer) => writer.finish(),
            _ => Ok(Vec::new()),
        }
    }

    /// A gzip member or a zstd frame. Joined in order, those are one valid compressed file.
    fn compressed(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        let compressed = match self.compression {
            None => return Ok(bytes),
            Some(Compression::Zstd) => zstd::bulk::Compressor::new(1).and_then(|mut compressor| {
                compressor.include_checksum(true)?;
                compressor.compress(&bytes)
            }),
            Some(Compression::Gzip) => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(2));
                encoder.write_all(&bytes).and_then(|()| encoder.finish())
            }
        };
        compressed.map_err(|error| Error::io("compress the export", error))
    }
}
