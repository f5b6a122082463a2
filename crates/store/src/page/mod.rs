//! A page: one column of one row group.
//!
//! ```text
//! validity bitmap | synopsis | encoding byte | the values that are not NULL
//! ```

mod decode;
mod encode;
mod plain;
pub mod synopsis;

use arrow_array::Array;
use arrow_buffer::ScalarBuffer;
use longshore_core::{ColumnType, Shape, Strings, Values};
use serde::{Deserialize, Serialize};

pub use self::decode::Page;
pub use self::encode::PageEncoder;
pub use self::plain::Plain;
use crate::dictionary::Dense;
use crate::encoding::Encoding;
use crate::encoding::bitmap::Bitmap;

const PLAIN: u8 = 0;
const TABLE_DICTIONARY: u8 = 1;
const PAGE_DICTIONARY: u8 = 2;
const WIDE: u8 = 3;

/// What the page map says of a page without reading it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PageSummary {
    pub encoding: Encoding,
    pub nulls: u32,
    /// The values that have a code in the table's dictionary.
    pub coded: u32,
    /// The least and the greatest key of the page's synopsis.
    pub bounds: (i64, i64),
}

/// Whether a type's values are 64-bit integers that are also their keys, as those of floats are not.
pub fn is_integral(ty: ColumnType) -> bool {
    ty.shape() == Shape::Ints && !matches!(ty, ColumnType::Real | ColumnType::Double)
}

/// A column's validity, the synopsis keys of its values, and those values: narrow if they can be.
pub fn dense(ty: ColumnType, array: &dyn Array) -> (Bitmap, ScalarBuffer<i64>, Result<Dense, ScalarBuffer<i128>>) {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
    let valid = nulls.map_or_else(|| Bitmap::full(array.len()), |nulls| Bitmap::from_arrow(nulls.inner()));
    let values = match (Values::of(ty, array), nulls) {
        (values, None) => values,
        (Values::Ints(values), _) => Values::Ints(valid.select(&values, true).into()),
        (Values::Wide(values), _) => Values::Wide(valid.select(&values, true).into()),
        (Values::Strings(values), _) => Values::Strings(without_nulls(values, &valid)),
    };
    let keys = synopsis::keys(ty, &values);
    let dense = match values {
        Values::Ints(values) => Ok(Dense::Ints(values)),
        Values::Strings(values) => Ok(Dense::Strings(values)),
        Values::Wide(values) if values.iter().zip(&keys).all(|(&value, &key)| value == key.into()) => {
            Ok(Dense::Ints(keys.clone()))
        }
        Values::Wide(values) => Err(values),
    };
    (valid, keys, dense)
}

fn without_nulls(strings: Strings, valid: &Bitmap) -> Strings {
    // NULLs seldom hold bytes, and then only the offsets change.
    if valid.select(&strings.offsets[1..], false) != valid.select(&strings.offsets[..strings.len()], false) {
        return Strings::gather(valid.positions(true).map(|at| (&strings, at)));
    }
    let mut offsets = valid.select(&strings.offsets[..strings.len()], true);
    offsets.push(strings.offsets[strings.len()]);
    Strings { offsets: offsets.into(), bytes: strings.bytes }
}

#[cfg(test)]
mod tests;
