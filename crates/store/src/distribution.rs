//! Which hash partition a row belongs to. Stored rows lie where this puts them, so it never changes.
//!
//! A key's hash picks one of 32,768 buckets, and those are dealt to the partitions in turn. Values that are equal
//! have one hash in all types of a [`Kin`]. `docs/file-format.md` states it in full.

use arrow_array::Array;
use longshore_core::calendar::split_picos;
use longshore_core::simd::vectorized;
use longshore_core::values::{float_key, float_of, real_of};
use longshore_core::{Batch, ColumnType, Distribution, RecordNumbers, Table, Values, decfloat};
use xxhash_rust::xxh3::xxh3_64;

use crate::keys::{mix, unpadded};

const BUCKET_BITS: u32 = 15;
const NULL: u64 = 0x4E55_4C4C;

/// Types whose equal values have equal hashes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the variants are kinds of SQL's types")]
pub enum Kin {
    Exact,
    Float,
    Text,
    Binary,
    Timestamp,
    Only(ColumnType),
}

impl Kin {
    /// That of a type.
    pub fn of(ty: ColumnType) -> Self {
        match ty {
            ColumnType::Real | ColumnType::Double => Self::Float,
            ColumnType::Timestamp { .. } => Self::Timestamp,
            ColumnType::DecFloat { .. } => Self::Only(ColumnType::DecFloat { digits: 34 }),
            _ if ty.is_number() => Self::Exact,
            _ if ty.is_text() => Self::Text,
            _ if ty.is_binary() => Self::Binary,
            _ => Self::Only(ty),
        }
    }
}

/// A number without the zeros that end its fraction.
fn exact_word(mut digits: i128, mut scale: u8) -> u64 {
    while scale > 0 && digits % 10 == 0 {
        (digits, scale) = (digits / 10, scale - 1);
    }
    match i64::try_from(digits) {
        Ok(whole) if scale == 0 => whole as u64,
        _ => mix(mix(scale.into(), digits as u64), (digits >> 64) as u64),
    }
}

fn float_word(value: f64) -> u64 {
    float_key(if value.is_nan() { f64::NAN } else { value + 0.0 }) as u64
}

/// One word for each value of a column.
fn words(ty: ColumnType, values: Values) -> Vec<u64> {
    match (values, ty) {
        (Values::Ints(keys), ColumnType::Real) => keys.iter().map(|&key| float_word(real_of(key).into())).collect(),
        (Values::Ints(keys), ColumnType::Double) => keys.iter().map(|&key| float_word(float_of(key))).collect(),
        (Values::Ints(numbers), _) if ty.scale() > 0 => {
            numbers.iter().map(|&digits| exact_word(digits.into(), ty.scale())).collect()
        }
        (Values::Ints(numbers), _) => bytemuck::cast_slice(&numbers).to_vec(),
        (Values::Wide(moments), ColumnType::Timestamp { .. }) => {
            let word =
                |(micros, picos): (i64, u32)| if picos == 0 { micros as u64 } else { mix(micros as u64, picos.into()) };
            moments.iter().map(|&moment| word(split_picos(moment))).collect()
        }
        (Values::Wide(numbers), _) => numbers.iter().map(|&digits| exact_word(digits, ty.scale())).collect(),
        (Values::Strings(values), ColumnType::DecFloat { .. }) => {
            values.iter().map(|value| xxh3_64(&value[..decfloat::KEY_BYTES])).collect()
        }
        (Values::Strings(values), _) => values.iter().map(|value| xxh3_64(unpadded(value))).collect(),
    }
}

fn of_hashes(hashes: &[u64], partitions: usize) -> Vec<u16> {
    hashes.iter().map(|hash| (hash >> (u64::BITS - BUCKET_BITS)) as u16 % partitions as u16).collect()
}

/// The partition, among so many, of each row of a distribution key's columns.
pub fn partitions_of(keys: &Batch, partitions: usize) -> Vec<u16> {
    let mut hashes = vec![0; keys.rows];
    for (column, array) in keys.columns.iter().enumerate() {
        let mut words = words(keys.types[column], keys.values(column));
        array.nulls().into_iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| words[row] = NULL));
        vectorized(
            #[inline(always)]
            || hashes.iter_mut().zip(&words).for_each(|(hash, &word)| *hash = mix(*hash, word)),
        );
    }
    of_hashes(&hashes, partitions)
}

/// The rows of a batch for each partition that gets any, in their order. `salt` sets a load's record numbers apart
/// from those of earlier ones, so that small loads spread too.
pub(crate) fn deal(
    table: &Table,
    partitions: usize,
    batch: &Batch,
    records: &RecordNumbers,
    salt: u64,
) -> Vec<(u16, Vec<u32>)> {
    let homes = match &table.distribution {
        Some(Distribution::Hash(columns)) => partitions_of(&batch.project(columns), partitions),
        _ => of_hashes(&Vec::from_iter((0..batch.rows).map(|row| mix(0, salt + records.of(row)))), partitions),
    };
    let mut shares = vec![Vec::new(); partitions];
    homes.into_iter().zip(0..).for_each(|(home, row)| shares[usize::from(home)].push(row));
    (0..).zip(shares).filter(|(_, rows)| !rows.is_empty()).collect()
}

/// Whether rows of two tables that agree in these pairs of columns are always in the same partition.
pub fn are_collocated(a: &Table, b: &Table, pairs: &[(usize, usize)]) -> bool {
    let Some((own, theirs)) = a.distribution_key().zip(b.distribution_key()) else { return false };
    let is_paired = |(&own, &theirs): (&usize, &usize)| {
        pairs.contains(&(own, theirs)) && Kin::of(a.columns[own].ty) == Kin::of(b.columns[theirs].ty)
    };
    a.partitions == b.partitions && own.len() == theirs.len() && own.iter().zip(theirs).all(is_paired)
}
