//! The least and the greatest value of every 1,024 rows, so that scans can skip them.
//!
//! Every type is reduced to a 64-bit key that never falls as the value rises: integers are their
//! own key, wide numbers saturate, fine timestamps drop their picoseconds, and strings keep
//! their first eight bytes.

use arrow_buffer::ScalarBuffer;
use longshore_core::calendar::split_picos;
use longshore_core::simd::vectorized;
use longshore_core::{ColumnType, Values};

use crate::encoding::bitmap::Bitmap;
use crate::encoding::wire::{Cursor, Put};
use crate::encoding::{BLOCK, ints};

pub fn keys(ty: ColumnType, values: &Values) -> ScalarBuffer<i64> {
    match (values, ty) {
        (Values::Ints(values), _) => values.clone(),
        (Values::Wide(values), ColumnType::Timestamp { .. }) => {
            values.iter().map(|&value| split_picos(value).0).collect()
        }
        (Values::Wide(values), _) => {
            values.iter().map(|&value| value.clamp(i64::MIN.into(), i64::MAX.into()) as i64).collect()
        }
        (Values::Strings(values), _) => {
            let mut keys: Vec<i64> = bytemuck::cast_vec(values.words(0));
            vectorized(
                #[inline(always)]
                || keys.iter_mut().for_each(|key| *key = key.swap_bytes() ^ i64::MIN),
            );
            keys.into()
        }
    }
}

/// Appends the synopsis of a page with these keys for its valid rows, and returns its bounds.
/// A block of NULLs repeats the page's bounds, which costs next to nothing.
pub fn encode(valid: &Bitmap, mut keys: &[i64], out: &mut Vec<u8>) -> (i64, i64) {
    let mut blocks = Vec::new();
    vectorized(
        #[inline(always)]
        || {
            for count in valid.ones_per(BLOCK) {
                blocks.push(ints::bounds(keys.split_off(..count).unwrap_or_default().iter().copied()));
            }
        },
    );
    let page = blocks.iter().fold((i64::MAX, i64::MIN), |page, block| (page.0.min(block.0), page.1.max(block.1)));
    let mut bytes = Vec::new();
    if blocks.len() > 1 {
        let (least, most): (Vec<_>, Vec<_>) =
            blocks.into_iter().map(|block| if block.0 > block.1 { page } else { block }).unzip();
        ints::encode(&least, &mut bytes);
        ints::encode(&most, &mut bytes);
    }
    out.put_bytes(&bytes);
    page
}

/// The bounds of each block of a page, given those of the whole.
pub fn decode(cursor: &mut Cursor, rows: usize, page: (i64, i64)) -> Option<Vec<(i64, i64)>> {
    let (mut cursor, blocks) = (Cursor(cursor.bytes()?), rows.div_ceil(BLOCK));
    if blocks <= 1 {
        return Some(vec![page; blocks]);
    }
    Some(ints::decode(&mut cursor, blocks)?.into_iter().zip(ints::decode(&mut cursor, blocks)?).collect())
}
