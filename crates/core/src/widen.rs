//! Reading values that were stored before their column was widened.

use arrow_array::{ArrayRef, new_null_array};

use crate::calendar::{MICROS_PER_DAY, join_picos};
use crate::values::float_key;
use crate::{ColumnType, Error, POWERS_OF_TEN, Result, Shape, Values};

impl ColumnType {
    /// The type in which the values of a foreign key and of its parent are compared, if there is one.
    pub fn common_with(self, other: Self) -> Option<Self> {
        use ColumnType::*;
        let whole_digits = |ty: Self| ty.bounds().map(|(_, most)| most.ilog10() as u8 + 1 - ty.scale());
        let is_float = |ty: Self| matches!(ty, Real | Double);
        match (self, other) {
            _ if self.arrow() == other.arrow() => Some(self),
            _ if let Some((own, theirs)) = whole_digits(self).zip(whole_digits(other)) => {
                let scale = self.scale().max(other.scale());
                Some(Decimal { precision: own.max(theirs) + scale, scale })
                    .filter(|_| own.max(theirs) + scale <= Self::MAX_DIGITS)
            }
            _ if is_float(self) && is_float(other) => Some(Double),
            _ => [(self, other), (other, self)].into_iter().find(|(from, to)| from.widens_to(*to)).map(|(_, to)| to),
        }
    }

    /// Whether [`widen`] reads values of this type as `to`, if they are in its range.
    pub fn widens_to(self, to: Self) -> bool {
        use ColumnType::*;
        match (self, to) {
            (SmallInt | Integer | BigInt | Decimal { .. }, Integer | BigInt | Decimal { .. }) => {
                self.scale() <= to.scale()
            }
            (SmallInt | Integer | BigInt | Decimal { .. }, Double) | (Date, Timestamp { zoned: false, .. }) => true,
            (Timestamp { precision: a, zoned }, Timestamp { precision: b, zoned: to_zoned }) => {
                a <= b && zoned == to_zoned
            }
            _ => self == to || self.is_text() && to.is_text(),
        }
    }
}

/// An array of type `from` as type `to`, which must be able to hold each of its values. Text
/// that is only blanks reads as NULL in a type that is not text, as it would load.
pub fn widen(array: ArrayRef, from: ColumnType, to: ColumnType) -> Result<ArrayRef> {
    if from.arrow() == to.arrow() {
        return Ok(array);
    }
    let numbers: Vec<i128> = match Values::of(from, &array) {
        Values::Ints(values) if from.widens_to(to) => values.iter().map(|&value| value.into()).collect(),
        Values::Wide(values) if from.widens_to(to) => values.to_vec(),
        Values::Strings(values) if values.joined().trim_ascii().is_empty() && !to.is_text() => {
            return Ok(new_null_array(&to.arrow(), array.len()));
        }
        _ if array.null_count() == array.len() => return Ok(new_null_array(&to.arrow(), array.len())),
        _ => return Err(Error::refused(format!("values stored as {from} cannot be read as {to}"))),
    };
    let timestamp = |micros: i64| if to.shape() == Shape::Wide { join_picos(micros, 0) } else { micros.into() };
    // What stands in the place of a NULL may overflow, hence the wrapping products.
    let widened = numbers.into_iter().map(|number| match (from, to) {
        (ColumnType::Date, _) => timestamp((number as i64).wrapping_mul(MICROS_PER_DAY)),
        (ColumnType::Timestamp { .. }, _) => timestamp(number as i64),
        // Going through text rounds once, as reading the value into a DOUBLE would have.
        (_, ColumnType::Double) => float_key(format!("{number}e-{}", from.scale()).parse().unwrap_or(f64::NAN)).into(),
        _ => number.wrapping_mul(POWERS_OF_TEN[usize::from(to.scale() - from.scale())]),
    });
    Values::from_numbers(to, widened).into_array(to, array.nulls().cloned())
}
