//! A hash of each whole row that is equal across engines, and sums of those that ignore the rows' order.
//!
//! Both sides are read as the source's types, by the exact rules of a load. A value that is not of that type counts as its text.

use longshore_core::simd::vectorized;
use longshore_core::{Batch, Column, ColumnType, Result, Values, decfloat};
use longshore_formats::Rules;
use longshore_formats::intake::{Filler, Intake};
use longshore_formats::text::{Conventions, Printer};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const NULL: u64 = 0x6A09_E667_F3BC_C908;

/// The number of some rows, and the sum of their hashes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sum {
    pub rows: u64,
    hash: u64,
}

impl Sum {
    pub fn of(hash: u64) -> Self {
        // The high bits of a hash pick its bucket, so they would add little.
        Self { rows: 1, hash: mix(hash, 0) }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, hash: self.hash.wrapping_add(other.hash) }
    }
}

#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    let mixed = (hash.rotate_left(23) ^ word).wrapping_add(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    mixed ^ mixed >> 32
}

/// The columns that rows are compared in.
pub struct Canon(Vec<Intake>);

impl Canon {
    pub fn new(columns: &[Column]) -> Self {
        let plain = Vec::from_iter(columns.iter().map(|column| Column::new(column.name.clone(), column.ty)));
        Self(Intake::of_all(&plain, &Rules::default()))
    }

    /// A word for each value of one column, which is this field of a batch.
    pub fn words(&self, column: usize, batch: &Batch, field: usize) -> Result<Vec<u64>> {
        let (ty, own, given) = (self.0[column].column.ty, batch.types[field], &batch.columns[field]);
        let (mut array, mut misfits) = (given.clone(), Vec::new());
        if own.arrow() != ty.arrow() || ty.ignores_trailing_blanks() && !own.ignores_trailing_blanks() {
            let mut filler = Filler::new(&self.0[column]);
            filler.append_array(own, given);
            misfits.extend(filler.causes.drain(..).map(|cause| cause.row));
            array = filler.finish()?;
            // A load takes blanks for NULL where the type is not text.
            misfits.extend(
                (0..batch.rows).filter(|&row| {
                    array.null_count() > given.null_count() && array.is_null(row) && given.is_valid(row)
                }),
            );
        }
        let mut words: Vec<u64> = match Values::of(ty, &array) {
            Values::Ints(values) => values.iter().map(|&value| value as u64).collect(),
            Values::Wide(values) => values.iter().map(|value| xxh3_64(&value.to_le_bytes())).collect(),
            // Other engines keep a DECFLOAT's value, but not always its exponent.
            Values::Strings(values) if matches!(ty, ColumnType::DecFloat { .. }) => {
                values.iter().map(|value| xxh3_64(&value[..decfloat::KEY_BYTES])).collect()
            }
            Values::Strings(values) => values.iter().map(xxh3_64).collect(),
        };
        given.nulls().into_iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| words[row] = NULL));
        if !misfits.is_empty() {
            let texts = Printer::new(own, given, &Conventions::PLAIN).all();
            misfits.into_iter().for_each(|row| words[row] = xxh3_64_with_seed(texts.get(row), NULL));
        }
        Ok(words)
    }

    /// The hash of each row, whose columns are these fields of a batch.
    pub fn hashes(&self, batch: &Batch, fields: &[usize]) -> Result<Vec<u64>> {
        let mut hashes = vec![0; batch.rows];
        for (column, &field) in fields.iter().enumerate() {
            let words = self.words(column, batch, field)?;
            vectorized(
                #[inline(always)]
                || hashes.iter_mut().zip(words).for_each(|(hash, word)| *hash = mix(*hash, word)),
            );
        }
        Ok(hashes)
    }

    pub fn sum(&self, batch: &Batch, fields: &[usize]) -> Result<Sum> {
        Ok(self.hashes(batch, fields)?.into_iter().map(Sum::of).fold(Sum::default(), Sum::plus))
    }
}
