//! Parquet's columns, as the crate gives them in Arrow, and our types.
//!
//! The crate checks neither the digits of a decimal nor the year of a date, so that is done here.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, Int64Array, new_null_array};
use arrow_schema::{DataType, TimeUnit};
use longshore_core::calendar::{DAYS, MICROS_PER_DAY, MICROS_PER_SECOND, join_picos, split_picos};
use longshore_core::{ColumnType, MAX_LOB_LENGTH, MAX_VARCHAR_LENGTH, Result, Strings, Values};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::schema::types::BasicTypeInfo;

use crate::output::Profile;
use crate::text::{Conventions, Printer};

pub const ANY_TEXT: ColumnType = ColumnType::Clob(MAX_LOB_LENGTH);
pub const ANY_BYTES: ColumnType = ColumnType::Blob(MAX_LOB_LENGTH);
pub const UUID: ColumnType = ColumnType::Char(36);

/// The type of a new column for a field, if there is one. Strings are as long as can be.
pub fn own_type(arrow: &DataType, declared: &BasicTypeInfo) -> Option<ColumnType> {
    use DataType::*;
    Some(match *arrow {
        Boolean => ColumnType::Boolean,
        Int8 | Int16 | UInt8 => ColumnType::SmallInt,
        Int32 | UInt16 => ColumnType::Integer,
        Int64 | UInt32 => ColumnType::BigInt,
        UInt64 => ColumnType::Decimal { precision: 20, scale: 0 },
        Float16 | Float32 => ColumnType::Real,
        Float64 => ColumnType::Double,
        Decimal64(precision, scale @ 0..) | Decimal128(precision @ 1..=38, scale @ 0..) if scale as u8 <= precision => {
            ColumnType::Decimal { precision, scale: scale as u8 }
        }
        Date32 => ColumnType::Date,
        Time32(_) | Time64(_) => ColumnType::Time,
        Timestamp(unit, ref zone) => ColumnType::Timestamp { precision: digits_of(unit), zoned: zone.is_some() },
        FixedSizeBinary(16) if declared.logical_type_ref() == Some(&LogicalType::Uuid) => UUID,
        Binary if declared.converted_type() == ConvertedType::ENUM => ANY_TEXT,
        FixedSizeBinary(length @ 1..=255) => ColumnType::Binary(length as u32),
        Binary | FixedSizeBinary(1..) => ANY_BYTES,
        Utf8 | Null | Decimal256(..) => ANY_TEXT,
        _ => return None,
    })
}

/// The type for strings of any length, once the longest is known.
pub fn narrowed(ty: ColumnType, longest: usize) -> ColumnType {
    match ty {
        _ if longest > MAX_VARCHAR_LENGTH as usize => ty,
        ANY_TEXT => ColumnType::Varchar(MAX_VARCHAR_LENGTH),
        ANY_BYTES => ColumnType::Varbinary(MAX_VARCHAR_LENGTH),
        _ => ty,
    }
}

fn digits_of(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

/// The numbers of an array of 32-bit or 64-bit integers under any name.
fn integers(array: &dyn Array) -> Vec<i64> {
    let data = array.to_data();
    match data.data_type().primitive_width() {
        Some(4) => data.buffer::<i32>(0)[..data.len()].iter().map(|&number| number.into()).collect(),
        _ => data.buffer::<i64>(0)[..data.len()].to_vec(),
    }
}

/// An array as one of our types, which holds each of its values. That is `own`, or text if a value
/// is outside it. `nanos` is an INT96 array again in nanoseconds, which wrap.
pub fn imported(array: &ArrayRef, own: ColumnType, nanos: Option<&ArrayRef>) -> Result<(ColumnType, ArrayRef)> {
    use DataType::*;
    let nulls = array.nulls().cloned();
    let valid = |row: &usize| array.is_valid(*row);
    let made = |ty: ColumnType, values: Values| Ok((ty, values.into_array(ty, nulls.clone())?));
    let spelled = |spell: &dyn Fn(usize) -> String| {
        made(
            ANY_TEXT,
            Values::Strings((0..array.len()).map(|row| if valid(&row) { spell(row) } else { String::new() }).collect()),
        )
    };
    macro_rules! widened {
        ($arrow:ty) => {
            made(
                own,
                Values::from_numbers(own, array.as_primitive::<$arrow>().values().iter().map(|&number| number.into())),
            )
        };
    }
    match array.data_type() {
        Null => Ok((own, new_null_array(&own.arrow(), array.len()))),
        Int8 => widened!(Int8Type),
        UInt8 => widened!(UInt8Type),
        UInt16 => widened!(UInt16Type),
        UInt32 => widened!(UInt32Type),
        UInt64 => widened!(UInt64Type),
        Float16 => {
            Ok((own, Arc::new(array.as_primitive::<Float16Type>().unary::<_, Float32Type>(|half| half.to_f32()))))
        }
        &Decimal128(_, scale) => {
            let ty = ColumnType::Decimal { precision: ColumnType::MAX_DIGITS, scale: scale as u8 };
            made(ty, Values::Wide(array.as_primitive::<Decimal128Type>().values().clone()))
        }
        Decimal256(..) => spelled(&|row| array.as_primitive::<Decimal256Type>().value_as_string(row)),
        FixedSizeBinary(_) if own.is_text() => spelled(&|row| {
            let digits = hex::encode(array.as_fixed_size_binary().value(row));
            [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-")
        }),
        &FixedSizeBinary(width) => {
            let bytes = array.as_fixed_size_binary().values().clone();
            made(ANY_BYTES, Values::Strings(Strings::of_width(width as usize, array.len(), bytes)))
        }
        Date32 => {
            let days = array.as_primitive::<Date32Type>().values();
            if days.iter().fold(true, |all, &day| all & DAYS.contains(&day.into())) {
                return Ok((own, array.clone()));
            }
            let printer = Printer::new(own, array, &Conventions::PLAIN);
            spelled(&|row| printer.text(row).unwrap_or_default())
        }
        &Time32(unit) | &Time64(unit) => {
            let (ticks, digits) = (integers(array), digits_of(unit).into());
            let per_second = 10i64.pow(digits);
            if (0..ticks.len())
                .filter(valid)
                .all(|row| ticks[row] % per_second == 0 && (0..=86_400).contains(&(ticks[row] / per_second)))
            {
                return made(own, Values::Ints(ticks.iter().map(|tick| tick / per_second).collect()));
            }
            spelled(&|row| {
                let (seconds, fraction, digits) = (ticks[row] / per_second, ticks[row] % per_second, digits as usize);
                let fraction = if fraction == 0 { String::new() } else { format!(".{fraction:0digits$}") };
                format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
            })
        }
        &Timestamp(unit, _) => {
            let (ticks, nanos) = (integers(array), nanos.map(|nanos| integers(nanos)));
            let instant = |row: usize| match (unit, &nanos) {
                (_, Some(nanos)) => {
                    (ticks[row], nanos[row].wrapping_sub(ticks[row].wrapping_mul(1000)).rem_euclid(1000) as u32 * 1000)
                }
                (TimeUnit::Nanosecond, _) => (ticks[row].div_euclid(1000), ticks[row].rem_euclid(1000) as u32 * 1000),
                _ => (ticks[row].saturating_mul(10i64.pow((6 - digits_of(unit)).into())), 0),
            };
            let is_wide = own.shape() == longshore_core::Shape::Wide;
            let numbers = (0..ticks.len())
                .map(instant)
                .map(|(micros, picos)| if is_wide { join_picos(micros, picos) } else { micros.into() });
            let (ty, converted) = made(own, Values::from_numbers(own, numbers))?;
            let years = DAYS.start() * MICROS_PER_DAY..(DAYS.end() + 1) * MICROS_PER_DAY;
            if (0..ticks.len()).filter(valid).all(|row| years.contains(&instant(row).0)) {
                return Ok((ty, converted));
            }
            let printer = Printer::new(ty, &converted, &Conventions::PLAIN);
            spelled(&|row| printer.text(row).unwrap_or_default())
        }
        Utf8 => Ok((ANY_TEXT, array.clone())),
        // The crate leaves the names of an ENUM unchecked.
        Binary if own.is_text() => made(own, Values::of(ANY_BYTES, array)).or_else(|_| Ok((ANY_BYTES, array.clone()))),
        Binary => Ok((ANY_BYTES, array.clone())),
        _ => Ok((own, array.clone())),
    }
}

/// The Arrow type in which a column is written. What Parquet has no exact type for is text.
pub fn written_type(ty: ColumnType, profile: Profile) -> DataType {
    match ty {
        ColumnType::DecFloat { .. } => DataType::Utf8,
        ColumnType::Time => DataType::Time64(TimeUnit::Microsecond),
        ColumnType::Timestamp { precision: 7.., zoned } => match profile {
            Profile { is_known: true, needs_nanos: false, .. } => ColumnType::Timestamp { precision: 6, zoned }.arrow(),
            Profile { is_known: true, beyond_nanos: false, .. } => {
                DataType::Timestamp(TimeUnit::Nanosecond, zoned.then(|| "+00:00".into()))
            }
            _ => DataType::Utf8,
        },
        _ => ty.arrow(),
    }
}

/// An array in the type that [`written_type`] chose.
pub fn exported(array: &ArrayRef, ty: ColumnType, written: &DataType) -> Result<ArrayRef> {
    let (values, nulls) = (|| Values::of(ty, array), array.nulls().cloned());
    let ticks = |tick: fn(i128) -> i64| {
        let values = values();
        Int64Array::new((0..array.len()).map(|row| tick(values.number(row))).collect(), nulls.clone())
    };
    Ok(match written {
        _ if array.data_type() == written => array.clone(),
        DataType::Time64(_) => {
            Arc::new(ticks(|seconds| seconds as i64 * MICROS_PER_SECOND).reinterpret_cast::<Time64MicrosecondType>())
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            let micros = ticks(|instant| split_picos(instant).0);
            Arc::new(micros.reinterpret_cast::<TimestampMicrosecondType>().with_data_type(written.clone()))
        }
        DataType::Timestamp(..) => {
            let nanos = ticks(|instant| {
                split_picos(instant).0.wrapping_mul(1000).wrapping_add((split_picos(instant).1 / 1000).into())
            });
            Arc::new(nanos.reinterpret_cast::<TimestampNanosecondType>().with_data_type(written.clone()))
        }
        _ => Values::Strings(Printer::new(ty, array, &Conventions::PLAIN).all()).into_array(ANY_TEXT, nulls)?,
    })
}
