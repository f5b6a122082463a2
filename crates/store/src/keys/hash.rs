//! What makes two keys equal, and their hash. Index files store the hash, so it never changes.

use longshore_core::simd::vectorized;
use longshore_core::{Batch, ColumnType, Strings, StringsBuilder, Values, decfloat};

use super::HASH_BITS;

/// The float key of -0.0, which equals 0.0.
const NEGATIVE_ZERO: i64 = -1;

/// A column's values in a form that is equal exactly where SQL calls them equal.
fn comparable(batch: &Batch, column: usize) -> Values {
    match (batch.values(column), batch.types[column]) {
        (Values::Ints(keys), ColumnType::Real | ColumnType::Double) => {
            Values::Ints(keys.iter().map(|&key| if key == NEGATIVE_ZERO { 0 } else { key }).collect())
        }
        (Values::Strings(values), ColumnType::DecFloat { .. }) => {
            Values::Strings(values.iter().map(|value| &value[..decfloat::KEY_BYTES]).collect())
        }
        (values, _) => values,
    }
}

/// A string without its trailing blanks.
#[inline]
pub fn unpadded(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}

/// One step of SplitMix64.
#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let mixed = (hash ^ word).wrapping_add(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    mixed ^ mixed >> 31
}

/// The hash of each row's values in `columns`.
pub fn hashes(batch: &Batch, columns: &[usize]) -> Vec<u64> {
    let mut hashes = vec![0; batch.rows];
    for &column in columns {
        let rows = hashes.iter_mut();
        match comparable(batch, column) {
            Values::Ints(values) => vectorized(
                #[inline(always)]
                || rows.zip(&values).for_each(|(hash, &value)| *hash = mix(*hash, value as u64)),
            ),
            Values::Wide(values) => {
                rows.zip(&values).for_each(|(hash, &value)| *hash = mix(mix(*hash, value as u64), (value >> 64) as u64))
            }
            Values::Strings(values) => {
                rows.zip(values.iter()).for_each(|(hash, value)| *hash = mix(*hash, xxhash_rust::xxh3::xxh3_64(value)))
            }
        }
    }
    // This crate's tests keep few bits, so that innocent suspects abound.
    let kept = if cfg!(test) { 0xFF80 << 32 } else { u64::MAX };
    hashes.iter_mut().for_each(|hash| *hash = *hash >> (u64::BITS - HASH_BITS) & kept);
    hashes
}

/// For some rows of a batch of key columns, bytes that are equal exactly where the keys are.
pub fn identities(batch: &Batch, rows: impl ExactSizeIterator<Item = usize>) -> Strings {
    let columns: Vec<_> = (0..batch.columns.len()).map(|column| comparable(batch, column)).collect();
    let mut identities = StringsBuilder::new(rows.len(), rows.len() * 8 * columns.len());
    for row in rows {
        for column in &columns {
            match column {
                Values::Ints(values) => identities.bytes.extend(values[row].to_le_bytes()),
                Values::Wide(values) => identities.bytes.extend(values[row].to_le_bytes()),
                Values::Strings(values) => {
                    identities.bytes.extend((values.get(row).len() as u32).to_le_bytes());
                    identities.bytes.extend_from_slice(values.get(row));
                }
            }
        }
        identities.end_string();
    }
    identities.finish()
}
