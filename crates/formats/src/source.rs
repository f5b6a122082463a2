//! Inputs of any format, told apart by their content.

use std::sync::Arc;

use longshore_core::{Batch, Column, Error, Origin, Result, Source, Table, TableName};

use crate::Options;
use crate::delimited::{DelimitedSource, Dialect, RecordWriter};
use crate::input::{Location, Scratch};
use crate::ixf::{IxfSource, is_ixf};
use crate::text::Conventions;

/// One or more inputs of one format that load as one.
pub enum FileSource {
    /// CSV, TSV or DEL.
    Delimited(Box<DelimitedSource>),
    /// PC/IXF.
    Ixf(Box<IxfSource>),
}

impl FileSource {
    /// Opens the first input, to load into `columns` or, without them, into those of a new table.
    pub fn open(locations: Vec<Location>, options: Options, columns: Option<Vec<Column>>) -> Result<Self> {
        options.validate()?;
        let sizes = locations.iter().map(Location::file_size).collect::<Result<Vec<_>>>()?;
        let input = options.open(locations.first().ok_or_else(|| Error::usage("there is no input"))?)?;
        if options.expects_ixf || is_ixf(input.read(0, 16, &mut Scratch::default())?) {
            IxfSource::open(input, locations, sizes, options, columns).map(|source| Self::Ixf(source.into()))
        } else {
            DelimitedSource::open(input, locations, sizes, options, columns)
                .map(|source| Self::Delimited(source.into()))
        }
    }

    /// Its splits.
    pub fn source(&self) -> &dyn Source {
        match self {
            Self::Delimited(source) => source.as_ref(),
            Self::Ixf(source) => source.as_ref(),
        }
    }

    /// A new table for it, as far as it has been read.
    pub fn new_table(&self, name: TableName) -> Table {
        match self {
            Self::Delimited(source) => Table::new(name, source.columns()),
            Self::Ixf(source) => {
                Table { keys: source.primary_key().into_iter().collect(), ..Table::new(name, source.columns()) }
            }
        }
    }

    /// Stretches of rows that stand for it, and how many times larger it is if that is known.
    pub fn sample(&self, threads: usize) -> Result<(Vec<Batch>, Option<f64>)> {
        match self {
            Self::Delimited(source) => source.sample(threads),
            Self::Ixf(source) => source.sample(threads),
        }
    }

    /// A writer of rows that can be loaded again, and their origin: as delimited input had them, and
    /// else as CSV under a header.
    pub fn writer(&self, batch: &Batch, table: &Table) -> (RecordWriter<'_>, Arc<Origin>) {
        if let Self::Delimited(source) = self {
            return source.writer_like_input(batch);
        }
        let preamble = Dialect::CSV.header(table.columns.iter().map(|column| column.name.spelling()));
        (
            RecordWriter::of_all(batch, &Dialect::CSV, &Conventions::PLAIN),
            Arc::new(Origin { name: String::new(), preamble, epilogue: b"" }),
        )
    }
}

/// Refuses an input that has nothing for a column that needs a value.
pub(crate) fn check_complete(columns: &[Column], filled: impl Iterator<Item = usize>, input: &str) -> Result<()> {
    let mut needed: Vec<_> = columns.iter().map(|column| !column.nullable && column.default.is_none()).collect();
    filled.for_each(|column| needed[column] = false);
    match needed.iter().position(|&needed| needed).map(|column| &columns[column].name) {
        Some(name) => {
            Err(Error::refused(format!("{input} has no cell for column {name}, which is NOT NULL and has no default")))
        }
        None => Ok(()),
    }
}
