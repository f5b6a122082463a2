//! Streams of REAL and DOUBLE values, given as their integer keys.
//!
//! Most floats began as short decimals, and ALP turns those back into small integers. The others
//! are split into their leading bits, which take few values, and the rest.

use alp::{ALPFloat, Exponents};
use longshore_core::simd::vectorized;
use longshore_core::values::{float_key, float_of, real_key, real_of};

use super::Encoding;
use super::bitmap::Bitmap;
use super::ints::{self, probes};
use super::ranges::Ranges;
use super::select;
use super::wire::Cursor;

const ALP: u8 = 0;
const SPLIT: u8 = 1;

const PROBES: usize = 128;

/// A float type, seen through its keys.
pub trait Float: ALPFloat<ALPInt: Into<i64>> {
    fn of(key: i64) -> Self;
    fn key(self) -> i64;
    fn narrowed(integer: i64) -> Self::ALPInt;
}

impl Float for f64 {
    #[inline(always)]
    fn of(key: i64) -> Self {
        float_of(key)
    }
    #[inline(always)]
    fn key(self) -> i64 {
        float_key(self)
    }
    #[inline(always)]
    fn narrowed(integer: i64) -> i64 {
        integer
    }
}

impl Float for f32 {
    #[inline(always)]
    fn of(key: i64) -> Self {
        real_of(key)
    }
    #[inline(always)]
    fn key(self) -> i64 {
        real_key(self)
    }
    #[inline(always)]
    fn narrowed(integer: i64) -> i32 {
        integer as i32
    }
}

/// What suits a column's floats. It is kept from page to page, as the search is slow.
#[derive(Default)]
pub struct Habit {
    /// ALP's powers of ten, if ALP pays.
    exponents: Option<Exponents>,
    /// Pages to go before a search that failed is repeated.
    rest: u8,
}

impl Habit {
    /// Adapts to a page, and returns the bits per value to expect.
    pub fn adapt<F: Float>(&mut self, keys: &[i64]) -> f64 {
        let split_bits = f64::from(F::FRACTIONAL_BITS + 3);
        if let Some(rest) = self.rest.checked_sub(1) {
            self.rest = rest;
            return split_bits;
        }
        let sample: Vec<F> = probes(keys, PROBES).map(F::of).collect();
        let misses = |exponents| sample.iter().filter(|&&value| F::encode_single(value, exponents).is_none()).count();
        let known = self.exponents.filter(|&known| misses(known) * 32 <= sample.len());
        let best = known.unwrap_or_else(|| F::find_best_exponents(&sample));
        let bits = 8.0 * F::estimate_encoded_size_for_exponents(&sample, best) as f64 / sample.len().max(1) as f64;
        *self =
            if bits < split_bits { Self { exponents: Some(best), rest: 0 } } else { Self { exponents: None, rest: 7 } };
        bits.min(split_bits)
    }

    /// Appends a stream.
    pub fn encode<F: Float>(&self, keys: &[i64], out: &mut Vec<u8>) -> Encoding {
        match self.exponents {
            Some(exponents) => encode_decimals::<F>(keys, exponents, out),
            None => encode_split::<F>(keys, out),
        }
    }
}

fn encode_decimals<F: Float>(keys: &[i64], exponents: Exponents, out: &mut Vec<u8>) -> Encoding {
    let (mut integers, mut missed) = (vec![0; keys.len()], vec![false; keys.len()]);
    vectorized(
        #[inline(always)]
        || {
            for ((integer, missed), &key) in integers.iter_mut().zip(&mut missed).zip(keys) {
                let encoded = F::encode_single_unchecked(F::of(key), exponents);
                (*integer, *missed) = (encoded.into(), F::decode_single(encoded, exponents).key() != key);
            }
        },
    );
    let missed = Bitmap::of(&missed, |missed| missed);
    out.extend([ALP, exponents.e, exponents.f]);
    missed.encode(out);
    ints::encode(&missed.select(&integers, false), out);
    ints::encode(&missed.select(keys, true), out);
    Encoding::Alp
}

fn encode_split<F: Float>(keys: &[i64], out: &mut Vec<u8>) -> Encoding {
    // Zigzag order puts the exponents of negative numbers beside those of positive ones.
    let leading: Vec<i64> =
        keys.iter().map(|key| key >> F::FRACTIONAL_BITS).map(|high| high << 1 ^ high >> 63).collect();
    let fractions: Vec<i64> = keys.iter().map(|key| key & ((1 << F::FRACTIONAL_BITS) - 1)).collect();
    out.push(SPLIT);
    ints::encode(&leading, out);
    ints::encode(&fractions, out);
    Encoding::FloatBits
}

fn exponents<F: Float>(cursor: &mut Cursor) -> Option<Exponents> {
    Some(Exponents { e: cursor.byte()?, f: cursor.byte()? }).filter(|own| own.e.max(own.f) < F::MAX_EXPONENT)
}

/// The keys of a stream's wanted values.
pub fn decode<F: Float>(cursor: &mut Cursor, wanted: &Bitmap) -> Option<Vec<i64>> {
    if wanted.len() == 0 {
        return Some(Vec::new());
    }
    match cursor.byte()? {
        ALP => {
            let (exponents, missed) = (exponents::<F>(cursor)?, Bitmap::decode(cursor, wanted.len())?);
            let mut keys = select::values(cursor, &missed.extract(wanted, false))?;
            vectorized(
                #[inline(always)]
                || keys.iter_mut().for_each(|key| *key = F::decode_single(F::narrowed(*key), exponents).key()),
            );
            let exceptions = select::values(cursor, &missed.extract(wanted, true))?;
            Some(if exceptions.is_empty() { keys } else { wanted.extract(&missed, true).join(&keys, &exceptions) })
        }
        SPLIT => {
            let (mut keys, fractions) = (select::values(cursor, wanted)?, select::values(cursor, wanted)?);
            let join = |(high, low): (&mut i64, i64)| *high = (*high >> 1 ^ -(*high & 1)) << F::FRACTIONAL_BITS | low;
            vectorized(
                #[inline(always)]
                || keys.iter_mut().zip(fractions).for_each(join),
            );
            Some(keys)
        }
        _ => None,
    }
}

/// The wanted values whose keys are in a few ranges. ALP's integers rise with their floats, so those are compared.
pub fn within<F: Float>(cursor: &mut Cursor, wanted: &Bitmap, ranges: &Ranges) -> Option<Bitmap> {
    if cursor.0.first() != Some(&ALP) {
        return Some(wanted.deposit(&select::among(&decode::<F>(cursor, wanted)?, ranges), true));
    }
    cursor.byte();
    let (exponents, missed) = (exponents::<F>(cursor)?, Bitmap::decode(cursor, wanted.len())?);
    let first_reaching = |key: i128| {
        let (mut low, mut high) = (-(1i128 << (8 * size_of::<F>() - 1)), 1 << (8 * size_of::<F>() - 1));
        while low < high {
            let middle = (low + high) >> 1;
            let reaches = i128::from(F::decode_single(F::narrowed(middle as i64), exponents).key()) >= key;
            (low, high) = if reaches { (low, middle) } else { (middle + 1, high) };
        }
        low
    };
    let integers = Ranges::of(ranges.iter().map(|(first, last)| (first_reaching(first), first_reaching(last + 1) - 1)));
    let passed = missed.deposit(&select::within(cursor, &missed.extract(wanted, false), &integers)?, false);
    let exceptions = select::among(&ints::decode(cursor, missed.count(true))?, ranges);
    Some(passed.or(&missed.deposit(&exceptions, true).and(wanted)))
}
