//! DataFusion's arrays as Longshore's types, which print exactly.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Field, TimeUnit, TimestampNanosecondType};
use datafusion::error::Result;
use longshore_core::calendar::join_picos;
use longshore_core::{Batch, ColumnType, MAX_LOB_LENGTH, Strings, Values, decfloat};

use super::provider::external;

const TEXT: ColumnType = ColumnType::Clob(MAX_LOB_LENGTH);

/// The type that holds a field's values, which is text for what has no other.
pub fn type_of(field: &Field) -> ColumnType {
    use DataType::*;
    match (ColumnType::declared_in(field), field.data_type()) {
        (Some(declared), arrow) if declared.arrow() == *arrow => declared,
        (_, Boolean) => ColumnType::Boolean,
        (_, Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32) => ColumnType::BigInt,
        (_, UInt64) => ColumnType::Decimal { precision: ColumnType::MAX_DIGITS, scale: 0 },
        (_, &Decimal128(_, scale @ 0..)) => {
            ColumnType::Decimal { precision: ColumnType::MAX_DIGITS, scale: scale as u8 }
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

/// An array in the Arrow type of `ty`, which [`type_of`] chose.
pub fn as_type(array: &ArrayRef, ty: ColumnType) -> Result<ArrayRef> {
    if let Some(nanos) = array.as_primitive_opt::<TimestampNanosecondType>() {
        let fine =
            nanos.values().iter().map(|nanos| join_picos(nanos.div_euclid(1000), nanos.rem_euclid(1000) as u32 * 1000));
        return Values::Wide(fine.collect()).into_array(ty, array.nulls().cloned()).map_err(external);
    }
    match (array.as_primitive_opt::<Decimal128Type>(), ty) {
        (Some(decimals), ColumnType::Decimal { .. }) => Ok(Arc::new(decimals.clone().with_data_type(ty.arrow()))),
        _ => Ok(cast_with_options(array, &ty.arrow(), &CastOptions { safe: false, ..CastOptions::default() })?),
    }
}

pub fn typed(batch: &RecordBatch) -> Result<Batch> {
    let types: Vec<_> = batch.schema().fields().iter().map(|field| type_of(field)).collect();
    let columns = batch.columns().iter().zip(&types).map(|(array, &ty)| as_type(array, ty)).collect::<Result<_>>()?;
    Ok(Batch { types, columns, rows: batch.num_rows() })
}

/// The result of EXPLAIN as one column, with a row for each plan's title and for each of its lines.
pub fn lines_of_plans(plans: &Batch) -> longshore_core::Result<Batch> {
    let cells = (0..plans.rows)
        .flat_map(|row| plans.columns.iter().filter_map(move |column| Some(column.as_string_opt::<i32>()?.value(row))));
    let lines: Strings = cells.flat_map(str::lines).collect();
    Ok(Batch { types: vec![TEXT], rows: lines.len(), columns: vec![Values::Strings(lines).into_array(TEXT, None)?] })
}
