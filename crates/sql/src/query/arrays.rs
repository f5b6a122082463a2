//! Longshore's columns as DataFusion's arrays, and back.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    DataType, Decimal64Type, Decimal128Type, Field, Schema, SchemaRef, TimeUnit, TimestampNanosecondType,
};
use datafusion::common::exec_err;
use datafusion::error::{DataFusionError, Result};
use longshore_core::calendar::{DAYS, MICROS_PER_DAY, join_picos};
use longshore_core::values::{narrowed, widened};
use longshore_core::{Batch, Column, ColumnType, MAX_LOB_LENGTH, Values, decfloat};

pub const TEXT: ColumnType = ColumnType::Clob(MAX_LOB_LENGTH);

/// Any error as one of DataFusion's.
pub fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(error.into())
}

/// DataFusion's functions take decimals in 128 bits.
pub fn planner_type(stored: &DataType) -> DataType {
    if let DataType::Decimal64(precision, scale) = stored {
        DataType::Decimal128(*precision, *scale)
    } else {
        stored.clone()
    }
}

pub fn for_planner(array: ArrayRef) -> ArrayRef {
    match array.as_primitive_opt::<Decimal64Type>() {
        Some(narrow) => {
            let wide = widened(narrow.values());
            let wide = datafusion::arrow::array::Decimal128Array::new(wide.into(), narrow.nulls().cloned());
            Arc::new(wide.with_data_type(planner_type(array.data_type())))
        }
        None => array,
    }
}

/// The columns as the planner sees them.
pub fn schema_of(columns: &[Column]) -> SchemaRef {
    let field = |column: &Column| {
        column.ty.field(&column.name.identity(), column.nullable).with_data_type(planner_type(&column.ty.arrow()))
    };
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

/// So many rows as the planner sees them.
pub fn planner_batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let (columns, options) =
        (columns.into_iter().map(for_planner), RecordBatchOptions::new().with_row_count(Some(rows)));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect(), &options)?)
}

/// The type that holds a field's values, which is text for what has no other. A decimal of more
/// than 38 digits may turn out not to fit.
pub fn type_of(field: &Field) -> ColumnType {
    use DataType::*;
    const MAX_SCALE: i8 = ColumnType::MAX_DIGITS as i8;
    match (ColumnType::declared_in(field), field.data_type()) {
        (Some(declared), arrow) if declared.arrow() == *arrow => declared,
        (_, Boolean) => ColumnType::Boolean,
        (_, Int8 | Int16 | UInt8) => ColumnType::SmallInt,
        (_, Int32 | UInt16) => ColumnType::Integer,
        (_, Int64 | UInt32) => ColumnType::BigInt,
        (_, UInt64) => ColumnType::Decimal { precision: 20, scale: 0 },
        (_, &Decimal128(precision, scale @ 0..) | &Decimal256(precision, scale @ 0..=MAX_SCALE)) => {
            ColumnType::Decimal { precision: precision.min(ColumnType::MAX_DIGITS), scale: scale as u8 }
        }
        (_, Float32) => ColumnType::Real,
        (_, Float64) => ColumnType::Double,
        (_, Date32) => ColumnType::Date,
        (_, Time32(TimeUnit::Second)) => ColumnType::Time,
        (_, Timestamp(unit, zone)) => ColumnType::Timestamp {
            precision: if *unit == TimeUnit::Nanosecond { 9 } else { 6 },
            zoned: zone.is_some(),
        },
        (_, &FixedSizeBinary(ColumnType::FINE_TIMESTAMP_BYTES)) => ColumnType::timestamp(12),
        (_, &FixedSizeBinary(width)) if width as usize == decfloat::BYTES => ColumnType::DecFloat { digits: 34 },
        (_, Binary | LargeBinary | BinaryView | FixedSizeBinary(_)) => ColumnType::Blob(MAX_LOB_LENGTH),
        _ => TEXT,
    }
}

pub fn type_for(arrow: &DataType) -> ColumnType {
    type_of(&Field::new("", arrow.clone(), true))
}

/// A cast that fails at a value which does not fit.
pub fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// An array in the Arrow type of `ty`, which [`type_of`] chose.
pub fn as_type(array: &ArrayRef, ty: ColumnType) -> Result<ArrayRef> {
    if let Some(nanos) = array.as_primitive_opt::<TimestampNanosecondType>() {
        let fine =
            nanos.values().iter().map(|nanos| join_picos(nanos.div_euclid(1000), nanos.rem_euclid(1000) as u32 * 1000));
        return Values::Wide(fine.collect()).into_array(ty, array.nulls().cloned()).map_err(external);
    }
    let Some(wide) =
        array.as_primitive_opt::<Decimal128Type>().filter(|_| matches!(ty.arrow(), DataType::Decimal64(..)))
    else {
        return cast(array, &ty.arrow());
    };
    // What stands in the place of a NULL may be of any size.
    let narrow =
        narrowed(wide.values()).or_else(|| narrowed(&Vec::from_iter(wide.iter().map(Option::unwrap_or_default))));
    let Some(narrow) = narrow else { return exec_err!("a value does not fit {ty}") };
    Values::Ints(narrow.into()).into_array(ty, array.nulls().cloned()).map_err(external)
}

pub fn typed(batch: &RecordBatch, types: &[ColumnType]) -> Result<Batch> {
    let columns = batch.columns().iter().zip(types).map(|(array, &ty)| as_type(array, ty)).collect::<Result<_>>()?;
    let batch = Batch { types: types.to_vec(), columns, rows: batch.num_rows() };
    for (column, ty) in
        types.iter().enumerate().filter(|(_, ty)| matches!(ty, ColumnType::Date | ColumnType::Timestamp { .. }))
    {
        let per_day = if *ty == ColumnType::Date { 1 } else { MICROS_PER_DAY };
        let (known, Values::Ints(values)) = (DAYS.start() * per_day..(DAYS.end() + 1) * per_day, batch.values(column))
        else {
            continue;
        };
        if (0..batch.rows).any(|row| !known.contains(&values[row]) && batch.columns[column].is_valid(row)) {
            return exec_err!("a date in column {} of the result is outside the years 1 to 9999", column + 1);
        }
    }
    Ok(batch)
}
