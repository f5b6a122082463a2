//! A column's values in one of three plain shapes, so that encoders, keys and printers handle
//! three cases and not one per type. In every shape, values sort as their type does.
//!
//! | Shape | Types |
//! |---|---|
//! | `Ints` | BOOLEAN as 0 or 1, integers, narrow DECIMALs unscaled, floats as [`float_key`], DATE in days, TIME in seconds, TIMESTAMP in microseconds |
//! | `Wide` | wide DECIMALs unscaled, fine TIMESTAMPs as [`crate::calendar::join_picos`] |
//! | `Strings` | text as UTF-8, binary types, DECFLOAT as [`crate::decfloat`] |

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, FixedSizeBinaryArray, PrimitiveArray, StringArray,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};

use crate::simd::vectorized;
use crate::{ColumnType, Error, Result, Shape, Strings, decfloat};

/// The values of one column. What stands in the place of a NULL means nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// See the table above.
    Ints(ScalarBuffer<i64>),
    /// See the table above.
    Wide(ScalarBuffer<i128>),
    /// See the table above.
    Strings(Strings),
}

/// The bits of a double as an integer that sorts as the double does.
#[inline(always)]
pub fn float_key(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

/// The double behind a [`float_key`].
#[inline(always)]
pub fn float_of(key: i64) -> f64 {
    f64::from_bits((key ^ ((key >> 63) & i64::MAX)) as u64)
}

/// As [`float_key`], for REAL.
#[inline(always)]
pub fn real_key(value: f32) -> i64 {
    let bits = value.to_bits() as i32;
    i64::from(bits ^ ((bits >> 31) & i32::MAX))
}

/// The REAL behind a [`real_key`].
#[inline(always)]
pub fn real_of(key: i64) -> f32 {
    let key = key as i32;
    f32::from_bits((key ^ ((key >> 31) & i32::MAX)) as u32)
}

fn mapped<A: Copy, B>(values: &[A], map: impl Fn(A) -> B) -> Vec<B> {
    let mut out = Vec::with_capacity(values.len());
    vectorized(
        #[inline(always)]
        || out.extend(values.iter().map(|&value| map(value))),
    );
    out
}

/// Numbers in 128 bits.
pub fn widened(values: &[i64]) -> Vec<i128> {
    mapped(values, i128::from)
}

/// Numbers in 64 bits, if all fit.
pub fn narrowed(values: &[i128]) -> Option<Vec<i64>> {
    values
        .iter()
        .fold(true, |all, &value| all & (i128::from(value as i64) == value))
        .then(|| mapped(values, |value| value as i64))
}

impl Values {
    /// The values of an array whose Arrow type is `ty.arrow()`.
    pub fn of(ty: ColumnType, array: &dyn Array) -> Self {
        fn native<T: ArrowPrimitiveType>(array: &dyn Array) -> &ScalarBuffer<T::Native> {
            array.as_primitive::<T>().values()
        }
        let strings = |offsets: &OffsetBuffer<i32>, bytes: &Buffer| {
            Self::Strings(Strings { offsets: offsets.inner().clone(), bytes: bytes.clone() })
        };
        Self::Ints(match (ty, ty.shape()) {
            (ColumnType::Boolean, _) => array.as_boolean().values().iter().map(i64::from).collect(),
            (ColumnType::SmallInt, _) => mapped(native::<Int16Type>(array), i64::from).into(),
            (ColumnType::Integer, _) => mapped(native::<Int32Type>(array), i64::from).into(),
            (ColumnType::BigInt, _) => native::<Int64Type>(array).clone(),
            (ColumnType::Real, _) => mapped(native::<Float32Type>(array), real_key).into(),
            (ColumnType::Double, _) => mapped(native::<Float64Type>(array), float_key).into(),
            (ColumnType::Date, _) => mapped(native::<Date32Type>(array), i64::from).into(),
            (ColumnType::Time, _) => mapped(native::<Time32SecondType>(array), i64::from).into(),
            (ColumnType::Decimal { .. }, Shape::Ints) => native::<Decimal64Type>(array).clone(),
            (ColumnType::Timestamp { .. }, Shape::Ints) => native::<TimestampMicrosecondType>(array).clone(),
            (ColumnType::Decimal { .. }, _) => return Self::Wide(native::<Decimal128Type>(array).clone()),
            (ColumnType::Timestamp { .. }, _) => {
                let (timestamps, _) = array.as_fixed_size_binary().value_data().as_chunks();
                return Self::Wide(mapped(timestamps, |bytes| i128::from_be_bytes(bytes) ^ i128::MIN).into());
            }
            (ColumnType::DecFloat { .. }, _) => {
                let bytes = array.as_fixed_size_binary().values().clone();
                return Self::Strings(Strings::of_width(decfloat::BYTES, array.len(), bytes));
            }
            _ if ty.is_binary() => {
                return strings(array.as_binary::<i32>().offsets(), array.as_binary::<i32>().values());
            }
            _ => return strings(array.as_string::<i32>().offsets(), array.as_string::<i32>().values()),
        })
    }

    /// The Arrow array of values that have the shape of `ty`.
    pub fn into_array(self, ty: ColumnType, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        fn primitive<T: ArrowPrimitiveType>(
            ty: ColumnType,
            values: impl Into<ScalarBuffer<T::Native>>,
            nulls: Option<NullBuffer>,
        ) -> Result<ArrayRef> {
            Ok(Arc::new(
                PrimitiveArray::<T>::try_new(values.into(), nulls).map_err(Error::refused)?.with_data_type(ty.arrow()),
            ))
        }
        let fixed = |width: usize, bytes: Vec<u8>, nulls| -> Result<ArrayRef> {
            Ok(Arc::new(FixedSizeBinaryArray::try_new(width as i32, bytes.into(), nulls).map_err(Error::refused)?))
        };
        let misshapen = || Error::refused(format!("these values are not of type {ty}"));
        if self.shape() != ty.shape() {
            return Err(misshapen());
        }
        match (self, ty) {
            (Self::Ints(v), ColumnType::Boolean) => {
                Ok(Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(v.len(), |at| v[at] != 0), nulls)))
            }
            (Self::Ints(v), ColumnType::SmallInt) => primitive::<Int16Type>(ty, mapped(&v, |v| v as i16), nulls),
            (Self::Ints(v), ColumnType::Integer) => primitive::<Int32Type>(ty, mapped(&v, |v| v as i32), nulls),
            (Self::Ints(v), ColumnType::Real) => primitive::<Float32Type>(ty, mapped(&v, real_of), nulls),
            (Self::Ints(v), ColumnType::Double) => primitive::<Float64Type>(ty, mapped(&v, float_of), nulls),
            (Self::Ints(v), ColumnType::Date) => primitive::<Date32Type>(ty, mapped(&v, |v| v as i32), nulls),
            (Self::Ints(v), ColumnType::Time) => primitive::<Time32SecondType>(ty, mapped(&v, |v| v as i32), nulls),
            (Self::Ints(v), ColumnType::Decimal { .. }) => primitive::<Decimal64Type>(ty, v, nulls),
            (Self::Ints(v), ColumnType::Timestamp { .. }) => primitive::<TimestampMicrosecondType>(ty, v, nulls),
            (Self::Ints(v), _) => primitive::<Int64Type>(ty, v, nulls),
            (Self::Wide(v), ColumnType::Decimal { .. }) => primitive::<Decimal128Type>(ty, v, nulls),
            (Self::Wide(v), _) => {
                fixed(size_of::<i128>(), mapped(&v, |v| (v ^ i128::MIN).to_be_bytes()).into_flattened(), nulls)
            }
            (Self::Strings(v), ColumnType::DecFloat { .. }) => {
                let values: Vec<_> = v.iter().map(|value| value.try_into().unwrap_or([0; decfloat::BYTES])).collect();
                fixed(decfloat::BYTES, values.into_flattened(), nulls)
            }
            (Self::Strings(v), _) => string_array(v, ty.is_text(), nulls).ok_or_else(misshapen),
        }
    }

    /// One value of a shape that holds numbers.
    #[inline]
    pub fn number(&self, row: usize) -> i128 {
        match self {
            Self::Ints(values) => values[row].into(),
            Self::Wide(values) => values[row],
            Self::Strings(_) => 0,
        }
    }

    /// Numbers in the shape of `ty`, which holds them.
    pub fn from_numbers(ty: ColumnType, numbers: impl Iterator<Item = i128>) -> Self {
        match ty.shape() {
            Shape::Wide => Self::Wide(numbers.collect()),
            _ => Self::Ints(numbers.map(|number| number as i64).collect()),
        }
    }

    /// Which variant this is.
    pub fn shape(&self) -> Shape {
        match self {
            Self::Ints(_) => Shape::Ints,
            Self::Wide(_) => Shape::Wide,
            Self::Strings(_) => Shape::Strings,
        }
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        match self {
            Self::Ints(values) => values.len(),
            Self::Wide(values) => values.len(),
            Self::Strings(values) => values.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Makes the checks of Arrow's safe constructors with SIMD, which theirs do not use.
#[allow(unsafe_code)]
fn string_array(Strings { offsets, bytes }: Strings, text: bool, nulls: Option<NullBuffer>) -> Option<ArrayRef> {
    let (&first, &last) = offsets.first().zip(offsets.last())?;
    let descends = vectorized(
        #[inline(always)]
        || offsets.iter().zip(&offsets[1..]).fold(false, |any, (a, b)| any | (a > b)),
    );
    if descends || nulls.as_ref().is_some_and(|nulls| nulls.len() + 1 != offsets.len()) {
        return None;
    }
    let joined = bytes.get(usize::try_from(first).ok()?..last as usize)?;
    if text && !joined.is_ascii() {
        let joined = simdutf8::basic::from_utf8(joined).ok()?;
        offsets.iter().all(|&offset| joined.is_char_boundary((offset - first) as usize)).then_some(())?;
    }
    // SAFETY: the offsets ascend within `bytes`, `nulls` has one bit per string, and text is
    // UTF-8 that is cut only between characters.
    Some(unsafe {
        let offsets = OffsetBuffer::new_unchecked(offsets);
        if text {
            Arc::new(StringArray::new_unchecked(offsets, bytes, nulls))
        } else {
            Arc::new(BinaryArray::new_unchecked(offsets, bytes, nulls))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_accepted_exactly_when_arrow_accepts_it() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let pieces: [&[u8]; 5] = [b"a", b"", "é".as_bytes(), b"\xC3", b"\xA9"];
            let strings: Strings = (0..random.usize(..4)).map(|_| pieces[random.usize(..5)]).collect();
            let arrow = StringArray::try_new(OffsetBuffer::new(strings.offsets.clone()), strings.bytes.clone(), None);
            assert_eq!(string_array(strings, true, None).is_some(), arrow.is_ok());
        }
    }

    #[test]
    fn float_keys_sort_as_floats_do_and_keep_every_bit() {
        let ascending = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 5e-324, 2.0, f64::INFINITY, f64::NAN];
        assert!(ascending.map(float_key).is_sorted_by(|a, b| a < b));
        assert!(ascending.map(|value| real_key(value as f32)).is_sorted());
        for value in ascending {
            assert_eq!(float_of(float_key(value)).to_bits(), value.to_bits());
            assert_eq!(real_of(real_key(value as f32)).to_bits(), (value as f32).to_bits());
        }
    }
}
