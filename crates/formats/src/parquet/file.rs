//! What the footer of one Parquet file says.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use longshore_core::{Column, ColumnType, Error, Name, Origin, Result, Shape};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;

use super::access::{Shared, damaged, guarded};
use super::{TYPES_KEY, types};
use crate::Options;
use crate::delimited::Dialect;
use crate::input::Input;
use crate::intake::Intake;
use crate::intake::selection::{self, Mapping};

pub struct File {
    pub input: Shared,
    /// Its metadata with INT96 read as microseconds, and as nanoseconds.
    pub metadata: [ArrowReaderMetadata; 2],
    /// The type of each field's values, if it can be loaded.
    pub types: Vec<Option<ColumnType>>,
    pub int96: Vec<usize>,
    /// Its fields as a new table would have them.
    pub columns: Vec<Column>,
    /// Whether Longshore has noted their types in it.
    pub is_noted: bool,
    pub fields: Mapping,
    pub origin: Arc<Origin>,
}

/// The same metadata with INT96 in microseconds, which do not wrap, and with narrow decimals in 64 bits.
fn with_hints(plain: &ArrowReaderMetadata, int96: &[usize]) -> Result<ArrowReaderMetadata, ParquetError> {
    let roots = plain.parquet_schema().root_schema().get_fields();
    let hinted = |(root, field): (usize, &Arc<Field>)| {
        (**field).clone().with_data_type(match *field.data_type() {
            DataType::Timestamp(..) if int96.contains(&root) => DataType::Timestamp(TimeUnit::Microsecond, None),
            DataType::Decimal128(precision @ ..=18, scale)
                if matches!(roots[root].get_physical_type(), Physical::INT32 | Physical::INT64) =>
            {
                DataType::Decimal64(precision, scale)
            }
            ref same => same.clone(),
        })
    };
    let schema = Schema::new(plain.schema().fields().iter().enumerate().map(hinted).collect::<Vec<_>>());
    ArrowReaderMetadata::try_new(plain.metadata().clone(), ArrowReaderOptions::new().with_schema(schema.into()))
}

/// The types that an export has noted, unless another program has kept the note and changed the columns.
fn noted_types(metadata: &ArrowReaderMetadata, types: &[Option<ColumnType>]) -> Option<Vec<ColumnType>> {
    let note = metadata.metadata().file_metadata().key_value_metadata()?.iter().find(|note| note.key == TYPES_KEY)?;
    let noted: Vec<_> = note.value.as_ref()?.lines().map(ColumnType::from_remark).collect::<Option<_>>()?;
    let suits = |(ty, own): (&ColumnType, &Option<ColumnType>)| {
        own.is_some_and(|own| {
            own.arrow() == ty.arrow() || own.is_moment() && ty.is_moment() || own.is_text() && ty.shape() != Shape::Ints
        })
    };
    (noted.len() == types.len() && noted.iter().zip(types).all(suits)).then_some(noted)
}

/// The names of the fields. Those that differ only in case are quoted, so that they stay apart.
fn names_of(schema: &Schema) -> Vec<Name> {
    let name = |(at, field): (usize, &Arc<Field>)| match field.name().trim() {
        "" => Name::plain(format!("col{}", at + 1)),
        _ => Name::from_label(field.name()),
    };
    let (names, mut counts) = (Vec::from_iter(schema.fields().iter().enumerate().map(name)), HashMap::new());
    names.iter().for_each(|name| *counts.entry(name.folded()).or_insert(0) += 1);
    names
        .into_iter()
        .map(|name| if counts[&name.folded()] > 1 { Name::quoted(name.spelling()) } else { name })
        .collect()
}

impl File {
    pub fn open(input: Input) -> Result<Self> {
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
        let hinted = guarded(|| with_hints(&plain, &int96)).map_err(|problem| damaged(&name, problem))?;
        let fields = plain.schema().fields();
        let own_type = |root: usize| types::own_type(fields[root].data_type(), roots[root].get_basic_info());
        let types: Vec<_> = (0..fields.len()).map(own_type).collect();
        let noted = noted_types(&plain, &types);
        let column = |(root, name): (usize, Name)| {
            let ty = noted.as_ref().map_or(types[root].unwrap_or(types::ANY_TEXT), |noted| noted[root]);
            Column { nullable: fields[root].is_nullable(), ..Column::new(name, ty) }
        };
        let columns: Vec<_> = names_of(plain.schema()).into_iter().enumerate().map(column).collect();
        let preamble = Dialect::CSV.header(columns.iter().map(|column| column.name.spelling()));
        let (origin, is_noted) = (Arc::new(Origin { name, preamble, epilogue: b"" }), noted.is_some());
        Ok(Self { input, metadata: [hinted, plain], types, int96, columns, is_noted, fields: Vec::new(), origin })
    }

    /// Settles which field goes to each column.
    pub fn mapped(mut self, intakes: &[Intake], options: &Options) -> Result<Arc<Self>> {
        let names: Vec<_> = self.columns.iter().map(|column| column.name.clone()).collect();
        self.fields = selection::of_named(intakes, options, &names, &self.origin.name)?;
        for (intake, field) in intakes.iter().zip(&self.fields).filter_map(|(intake, field)| Some((intake, (*field)?)))
        {
            match &mut self.types[field] {
                // A binary column takes the bytes of a UUID, and not its spelling.
                Some(ty @ types::UUID) if intake.column.ty.is_binary() => *ty = ColumnType::Binary(16),
                Some(_) => {}
                None => {
                    return Err(Error::refused(format!(
                        "column {} of {} has the type {}, which no table can hold; leave it out with --columns or --method",
                        names[field],
                        self.origin.name,
                        self.metadata[0].schema().field(field).data_type()
                    )));
                }
            }
        }
        Ok(self.into())
    }

    pub fn groups(&self) -> usize {
        self.metadata[0].metadata().num_row_groups()
    }
}
