//! From a page back to an Arrow array.

use arrow_array::{ArrayRef, new_null_array};
use arrow_buffer::NullBuffer;
use longshore_core::{ColumnType, Shape, Strings, Values};

use super::{PAGE_DICTIONARY, PLAIN, Plain, TABLE_DICTIONARY, WIDE};
use crate::dictionary::table::ColumnDictionary;
use crate::dictionary::{Dense, Dictionary};
use crate::encoding::bitmap::Bitmap;
use crate::encoding::ints;
use crate::encoding::text::Recipe;
use crate::encoding::wire::Cursor;

/// Reads a page of `rows` values of type `ty`.
pub fn decode(cursor: &mut Cursor, ty: ColumnType, rows: usize, shared: &ColumnDictionary) -> Option<ArrayRef> {
    let valid = Bitmap::decode(cursor, rows)?;
    let _synopsis = cursor.bytes()?;
    let count = valid.count(true);
    if count == 0 {
        return Some(new_null_array(&ty.arrow(), rows));
    }
    let values = match cursor.byte()? {
        PLAIN => Plain::decode(ty, cursor, count, &shared.recipe)?.into_values(),
        TABLE_DICTIONARY => decode_coded(cursor, ty, count, shared.values.as_ref()?, &shared.recipe)?.into_values(),
        PAGE_DICTIONARY => {
            let dictionary = Dictionary::restore(cursor)?;
            decode_coded(cursor, ty, count, &dictionary, &shared.recipe)?.into_values()
        }
        WIDE => {
            let (high, low) = (ints::decode(cursor, count)?, ints::decode(cursor, count)?);
            Values::Wide(
                high.into_iter().zip(low).map(|(high, low)| i128::from(high) << 64 | i128::from(low as u64)).collect(),
            )
        }
        _ => return None,
    };
    let values = match (values, ty.shape()) {
        (Values::Ints(narrow), Shape::Wide) => Values::Wide(narrow.iter().map(|&value| value.into()).collect()),
        (values, _) => values,
    };
    if count == rows {
        return values.into_array(ty, None).ok();
    }
    spread(values, &valid).into_array(ty, Some(NullBuffer::new(valid.into_arrow()))).ok()
}

fn decode_coded(
    cursor: &mut Cursor,
    ty: ColumnType,
    count: usize,
    dictionary: &Dictionary,
    recipe: &Recipe,
) -> Option<Dense> {
    let codes = dictionary.decode(cursor, count)?;
    dictionary.values_of(&codes, &Plain::decode(ty, cursor, codes.missed.count(true), recipe)?)
}

/// Puts each value in its row, and a filler in each row that is NULL.
fn spread(values: Values, valid: &Bitmap) -> Values {
    match values {
        Values::Ints(values) => Values::Ints(valid.join(&[], &values).into()),
        Values::Wide(values) => Values::Wide(valid.join(&[], &values).into()),
        Values::Strings(Strings { offsets, bytes }) => {
            let mut spread = vec![0; valid.len() + 1];
            valid.scatter(&offsets[1..], true, &mut spread[1..]);
            let mut end = 0;
            for offset in &mut spread {
                end = end.max(*offset);
                *offset = end;
            }
            Values::Strings(Strings { offsets: spread.into(), bytes })
        }
    }
}
