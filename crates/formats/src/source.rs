//! What a load reads: a cursor, or inputs of any format, told apart by their content.

use std::sync::Arc;

use longshore_core::{Batch, Column, Cursor, Decoded, Origin, Result, Source, Table, TableName};

use crate::delimited::{DelimitedSource, Dialect, RecordWriter};
use crate::fixed::FixedReader;
use crate::input::{Content, Input, Inputs, Location, Scratch};
use crate::intake::Intake;
use crate::ixf::{IxfReader, is_ixf};
use crate::parquet::{ParquetSource, is_parquet};
use crate::splits::Splits;
use crate::{CursorSource, Divisible, Format, Options};

/// One or more inputs of one format that load as one.
pub struct LoadSource {
    kind: Kind,
    /// The format that its rejects are kept in.
    pub rejects_format: Format,
    /// What it was opened with.
    pub options: Options,
}

enum Kind {
    Delimited(Box<DelimitedSource>),
    Ixf(Box<Splits<IxfReader>>),
    Fixed(Box<Splits<FixedReader>>),
    Parquet(Box<ParquetSource>),
    Cursor(Box<CursorSource>),
}

impl LoadSource {
    /// Opens the first input, to load into the columns of each table, or into those of a new one. Only
    /// a z/OS statement has more than one table.
    pub fn open(locations: Vec<Location>, options: Options, tables: &[Option<&[Column]>]) -> Result<Self> {
        options.validate()?;
        let (inputs, stated, given) = (Inputs::new(locations)?, options.format, options.clone());
        if matches!(stated, Format::Asc | Format::Zos) {
            return Ok(Self {
                kind: Kind::Fixed(FixedReader::open(inputs, options, tables)?.into()),
                rejects_format: stated,
                options: given,
            });
        }
        let input = match stated.is_delimited() {
            true => DelimitedSource::open_input(&inputs.locations[0], &options)?,
            false => Input::open(&inputs.locations[0], options.chunk, Content::Binary)?,
        };
        let first = input.read(0, 16, &mut Scratch::default())?.to_vec();
        let (kind, rejects_format) = if is_ixf(&first) || stated == Format::Ixf && !is_parquet(&first) {
            (Kind::Ixf(IxfReader::open(input, inputs, options, tables[0])?.into()), Format::Ixf)
        } else if is_parquet(&first) || stated == Format::Parquet {
            (Kind::Parquet(ParquetSource::open(input, inputs, options, tables[0])?.into()), Format::Csv)
        } else {
            (Kind::Delimited(DelimitedSource::open(input, inputs, options, tables[0])?.into()), stated)
        };
        Ok(Self { kind, rejects_format, options: given })
    }

    /// The same from a cursor.
    pub fn of_cursor(cursor: Cursor, options: &Options, columns: Option<&[Column]>) -> Result<Self> {
        Ok(Self {
            kind: Kind::Cursor(CursorSource::open(cursor, options, columns)?.into()),
            rejects_format: Format::Csv,
            options: options.clone(),
        })
    }

    /// The source itself, if it is a cursor.
    pub fn cursor(&self) -> Option<&CursorSource> {
        if let Kind::Cursor(source) = &self.kind { Some(source) } else { None }
    }

    /// Its splits.
    pub fn source(&self) -> &dyn Source {
        match &self.kind {
            Kind::Delimited(source) => source.source(),
            Kind::Ixf(source) => source.as_ref(),
            Kind::Fixed(source) => source.as_ref(),
            Kind::Parquet(source) => source.as_ref(),
            Kind::Cursor(source) => source.as_ref(),
        }
    }

    /// Where it stands, while every split that it has given is confirmed, if another could go on from there.
    pub fn bookmark(&self) -> Option<serde_json::Value> {
        match &self.kind {
            Kind::Delimited(source) => (!source.keeps_spellings()).then(|| source.0.bookmark()),
            Kind::Ixf(source) => Some(source.bookmark()),
            Kind::Fixed(source) => Some(source.bookmark()),
            Kind::Parquet(source) => source.bookmark(),
            Kind::Cursor(_) => None,
        }
    }

    /// Goes on from where another source of the same files stood.
    pub fn seek(&self, bookmark: serde_json::Value) -> Result<()> {
        match &self.kind {
            Kind::Delimited(source) => source.0.seek(bookmark),
            Kind::Ixf(source) => source.seek(bookmark),
            Kind::Fixed(source) => source.seek(bookmark),
            Kind::Parquet(source) => source.seek(bookmark),
            Kind::Cursor(_) => Err(longshore_core::Error::refused("a cursor cannot go on from the middle")),
        }
    }

    /// The source as a cluster divides it, unless it is a cursor.
    pub fn divisible(&self) -> Option<&dyn Divisible> {
        match &self.kind {
            Kind::Delimited(source) => Some(&source.0),
            Kind::Ixf(source) => Some(source.as_ref()),
            Kind::Fixed(source) => Some(source.as_ref()),
            Kind::Parquet(source) => Some(source.as_ref()),
            Kind::Cursor(_) => None,
        }
    }

    /// The source itself, if it is delimited text.
    pub fn delimited(&self) -> Option<&DelimitedSource> {
        if let Kind::Delimited(source) = &self.kind { Some(source) } else { None }
    }

    /// What the load does about each column of one of its tables.
    pub fn intakes(&self, table: usize) -> &[Intake] {
        match &self.kind {
            Kind::Delimited(source) => &source.0.reader.intakes,
            Kind::Ixf(source) => &source.reader.intakes,
            Kind::Parquet(source) => &source.intakes,
            Kind::Cursor(source) => &source.intakes,
            Kind::Fixed(source) => {
                source.reader.layouts.iter().find(|layout| layout.table == table).map_or(&[], |layout| &layout.intakes)
            }
        }
    }

    /// The columns of its first table that its first input has no field for.
    pub fn lacking(&self) -> Vec<usize> {
        let fields = match &self.kind {
            Kind::Delimited(source) => &source.0.first.layout.layout.fields,
            Kind::Ixf(source) => &source.first.layout.fields,
            Kind::Fixed(source) => &source.reader.layouts[0].mapping,
            Kind::Parquet(source) => source.fields(),
            Kind::Cursor(source) => &source.fields,
        };
        (0..fields.len()).filter(|&column| fields[column].is_none()).collect()
    }

    /// The definition of one of its tables that did not exist. Some types are settled only once the
    /// input `is_read`.
    pub fn new_table(&self, table: usize, name: TableName, is_read: bool) -> Table {
        let own = match &self.kind {
            Kind::Delimited(source) => return Table::new(name, source.columns()),
            Kind::Ixf(source) => source.reader.own_table.clone(),
            Kind::Fixed(source) => source.reader.own_table(table).cloned(),
            Kind::Parquet(source) => source.own_table(is_read),
            Kind::Cursor(source) => source.own_table.clone(),
        };
        Table { name: name.clone(), ..own.unwrap_or(Table::new(name, Vec::new())) }
    }

    /// What the input defines and a new table does not get.
    pub fn left_out(&self) -> Vec<String> {
        if let Kind::Ixf(source) = &self.kind { source.reader.left_out(&source.first.layout) } else { Vec::new() }
    }

    /// Fails if the input, which has been read, was not whole.
    pub fn check_end(&self) -> Result<()> {
        if let Kind::Ixf(source) = &self.kind { source.reader.check_end() } else { Ok(()) }
    }

    /// Stretches of rows that stand for it, and how many times larger it is if that is known.
    pub fn sample(&self, threads: usize) -> Result<(Vec<Decoded>, Option<f64>)> {
        match &self.kind {
            Kind::Delimited(source) => source.sample(threads),
            Kind::Ixf(source) => source.sample(threads),
            Kind::Fixed(source) => source.sample(threads),
            Kind::Parquet(source) => source.sample(threads),
            Kind::Cursor(source) => source.sample(threads),
        }
    }

    /// Rows as records that can be loaded again, and their origin: as delimited input had them, and
    /// else as CSV under a header.
    pub fn records_of(&self, batch: &Batch, table: &Table) -> (longshore_core::Strings, Arc<Origin>) {
        let (writer, origin) =
            self.delimited().and_then(|source| source.writer_like_input(batch)).unwrap_or_else(|| {
                let preamble = Dialect::CSV.header(table.columns.iter().map(|column| column.name.spelling()));
                (RecordWriter::of_all(batch), Arc::new(Origin { name: String::new(), preamble, epilogue: b"" }))
            });
        (writer.records(), origin)
    }
}
