//! Streams of 64-bit integers.
//!
//! Frame of reference is the base. The other schemes turn a stream into simpler ones, which are
//! encoded in turn; a few sampled blocks decide which scheme pays. All arithmetic wraps, so any
//! scheme is right for any values and a poor choice costs only space.

use longshore_core::simd::vectorized;

use super::bitmap::{self, Bitmap};
use super::packing::{pack, width_of};
use super::wire::{Cursor, Put};
use super::{BLOCK, Encoding, select};

pub(super) const CONSTANT: u8 = 0;
pub(super) const FRAME: u8 = 1;
pub(super) const SCALED: u8 = 2;
const DELTA: u8 = 3;
pub(super) const RUNS: u8 = 4;
pub(super) const OUTLIERS: u8 = 5;

/// How many schemes may stand on one another above a frame.
pub(super) const DEPTH: u8 = 4;
/// Blocks looked at to choose a scheme.
const SAMPLED_BLOCKS: usize = 3;
/// Values looked at for a common factor or for outliers.
const PROBES: usize = 128;
/// Shorter streams always take a frame.
const FEW: usize = 16;

#[derive(Clone, Copy)]
enum Scheme {
    Constant,
    Frame,
    Delta,
    Runs,
    /// Values above the limit go to a stream of their own.
    Outliers {
        limit: i64,
    },
}

/// How a stream would be encoded, and at what cost.
#[derive(Clone, Copy)]
pub struct Plan {
    scheme: Scheme,
    /// A divisor of every difference between the sampled values.
    factor: u64,
    /// The expected bits per value.
    pub bits: f64,
}

/// The least and the greatest of some values.
#[inline(always)]
pub fn bounds(values: impl Iterator<Item = i64>) -> (i64, i64) {
    values.fold((i64::MAX, i64::MIN), |(least, most), value| (least.min(value), most.max(value)))
}

/// About `count` values, evenly spread. The step is odd, so as not to keep pace with a pattern.
pub fn probes<T: Copy>(values: &[T], count: usize) -> impl Iterator<Item = T> + Clone {
    values.iter().copied().step_by((values.len() / count) | 1)
}

#[inline(always)]
fn differences(values: &[i64]) -> impl Iterator<Item = i64> {
    values.iter().zip(&values[1..]).map(|(before, value)| value.wrapping_sub(*before))
}

fn span_width((least, most): (i64, i64)) -> f64 {
    f64::from(width_of(most.wrapping_sub(least) as u64))
}

fn common_factor(values: &[i64]) -> u64 {
    let mut factor = 0;
    for value in probes(values, PROBES).chain(values.iter().copied().take(FEW)) {
        let mut other = value.wrapping_sub(values[0]).unsigned_abs();
        while factor != 0 {
            (other, factor) = (factor, other % factor);
        }
        factor = other;
        if factor == 1 {
            break;
        }
    }
    factor.clamp(1, i64::MAX as u64)
}

/// The cheapest split of some values into small ones and outliers: its limit and its bits.
fn best_split(values: impl Iterator<Item = i64> + Clone, shift: f64) -> (i64, f64) {
    let (least, most) = bounds(values.clone());
    let mut by_width = [0u32; 65];
    values.for_each(|value| by_width[width_of(value.wrapping_sub(least) as u64) as usize] += 1);
    let (total, widest) = (f64::from(by_width.iter().sum::<u32>()), span_width((least, most)));
    let (mut small, mut best) = (0.0, (most, f64::INFINITY));
    for width in (0..widest as usize).filter(|&width| by_width[width] > 0) {
        small += f64::from(by_width[width]) / total;
        let bits = small * (width as f64 - shift).max(0.0) + (1.0 - small) * (widest - shift) + bitmap::cost(small);
        if bits < best.1 {
            best = (least.wrapping_add(((1u64 << width) - 1) as i64), bits);
        }
    }
    best
}

impl Plan {
    pub fn of(values: &[i64]) -> Self {
        Self::within(values, DEPTH)
    }

    fn within(values: &[i64], depth: u8) -> Self {
        let first = values.first().copied().unwrap_or_default();
        let constant = |block: &[i64]| {
            vectorized(
                #[inline(always)]
                || block.iter().fold(0, |any, value| any | (value ^ first)) == 0,
            )
        };
        if values.chunks(BLOCK).all(constant) {
            return Self { scheme: Scheme::Constant, factor: 1, bits: 0.0 };
        }
        if depth == 0 || values.len() < FEW {
            return Self { scheme: Scheme::Frame, factor: 1, bits: span_width(bounds(values.iter().copied())) };
        }
        let factor = common_factor(values);
        let shift = f64::from(factor.ilog2());
        let step = values.len().div_ceil(BLOCK).div_ceil(SAMPLED_BLOCKS);
        let (mut count, mut frame, mut delta, mut runs) = (0.0, 0.0, 0.0, 0.0);
        vectorized(
            #[inline(always)]
            || {
                for block in values.chunks(BLOCK).step_by(step).filter(|block| block.len() > 1) {
                    let length = block.len() as f64;
                    count += length;
                    frame += length * (span_width(bounds(block.iter().copied())) - shift).max(0.0);
                    delta += length * (span_width(bounds(differences(block))) - shift).max(0.0);
                    runs += differences(block).filter(|&difference| difference != 0).count() as f64 + 1.0;
                }
            },
        );
        let (frame, mut delta, runs) = (frame / count, delta / count, runs / count);
        let mut best = Self { scheme: Scheme::Frame, factor, bits: frame };
        // A frame is the quickest to scan, so another scheme must save a fair share.
        let mut consider = |scheme, bits: f64| {
            if bits < best.bits && bits < frame * 0.9 - 0.3 {
                best = Self { scheme, factor, bits };
            }
        };
        if frame > 3.0 {
            let (limit, bits) = best_split(probes(values, PROBES), shift);
            consider(Scheme::Outliers { limit }, bits + 0.5);
            // A few jumps hide how small the other steps are.
            let steps =
                values.windows(2).step_by((values.len() / PROBES) | 1).map(|pair| pair[1].wrapping_sub(pair[0]));
            delta = delta.min(best_split(steps, shift).1 + 1.0);
        }
        consider(Scheme::Delta, delta);
        consider(Scheme::Runs, runs * frame.min(delta) + bitmap::cost(runs));
        best
    }

    /// Appends the stream of the values that this plan was made for.
    pub fn encode(self, values: &[i64], out: &mut Vec<u8>) -> Encoding {
        self.encode_within(values, DEPTH, out);
        match self.scheme {
            Scheme::Constant => Encoding::Constant,
            Scheme::Frame | Scheme::Outliers { .. } => Encoding::Frame,
            Scheme::Delta => Encoding::Delta,
            Scheme::Runs => Encoding::Runs,
        }
    }

    fn encode_within(self, values: &[i64], depth: u8, out: &mut Vec<u8>) {
        let Some(&first) = values.first() else { return };
        let nested =
            |values: &[i64], out: &mut Vec<u8>| Self::within(values, depth - 1).encode_within(values, depth - 1, out);
        if let Some(quotients) = divided(values, self.factor) {
            out.push(SCALED);
            out.put_signed(first);
            out.put_number(self.factor);
            return nested(&quotients, out);
        }
        match self.scheme {
            Scheme::Constant => {
                out.push(CONSTANT);
                out.put_signed(first);
            }
            Scheme::Frame => encode_frames(values, out),
            Scheme::Delta => {
                out.push(DELTA);
                out.put_signed(first);
                let mut steps = Vec::with_capacity(values.len());
                vectorized(
                    #[inline(always)]
                    || steps.extend(differences(values)),
                );
                nested(&steps, out);
            }
            Scheme::Runs => {
                out.push(RUNS);
                let ends = Bitmap::of_run_ends(values);
                ends.encode(out);
                nested(&ends.select(values, true), out);
            }
            Scheme::Outliers { limit } => {
                out.push(OUTLIERS);
                let outliers = Bitmap::of(values, |value| value > limit);
                outliers.encode(out);
                nested(&outliers.select(values, false), out);
                nested(&outliers.select(values, true), out);
            }
        }
    }
}

/// Each value's distance from the first in units of `factor`, if all are whole numbers.
///
/// Multiplying by the inverse modulo 2^64 divides exactly, and unlike division it vectorizes.
fn divided(values: &[i64], factor: u64) -> Option<Vec<i64>> {
    if factor == 1 {
        return None;
    }
    let (twos, first) = (factor.trailing_zeros(), values[0]);
    let odd = factor >> twos;
    let inverse =
        (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)))) as i64;
    let mut quotients = vec![0; values.len()];
    let (low_bits, magnitudes) = vectorized(
        #[inline(always)]
        || {
            let (mut low_bits, mut magnitudes) = (0, 0);
            for (quotient, value) in quotients.iter_mut().zip(values) {
                let distance = value.wrapping_sub(first);
                *quotient = (distance >> twos).wrapping_mul(inverse);
                low_bits |= distance;
                // Scans compare quotients, so no distance may have wrapped around.
                magnitudes |= quotient.unsigned_abs() | ((value ^ first) & (value ^ distance) & i64::MIN) as u64;
            }
            (low_bits, magnitudes)
        },
    );
    (low_bits.trailing_zeros() >= twos && magnitudes <= (1 << 62) / odd).then_some(quotients)
}

/// Appends a stream of frames, for at least one value known to have no pattern.
pub fn encode_frames(values: &[i64], out: &mut Vec<u8>) {
    out.push(FRAME);
    vectorized(
        #[inline(always)]
        || {
            let mut base = 0;
            for block in values.chunks(BLOCK) {
                let (least, most) = bounds(block.iter().copied());
                let width = width_of(most.wrapping_sub(least) as u64);
                out.put_signed(least.wrapping_sub(base));
                out.push(width as u8);
                pack(block, |value| value.wrapping_sub(least) as u64, width, out);
                base = least;
            }
        },
    );
}

/// Appends a stream. No values take no bytes.
pub fn encode(values: &[i64], out: &mut Vec<u8>) -> Encoding {
    Plan::of(values).encode(values, out)
}

/// Reads a stream of `count` values.
pub fn decode(cursor: &mut Cursor, count: usize) -> Option<Vec<i64>> {
    decode_within(cursor, count, DEPTH)
}

pub(super) fn decode_within(cursor: &mut Cursor, count: usize, depth: u8) -> Option<Vec<i64>> {
    if count == 0 {
        return Some(Vec::new());
    }
    let nested = |cursor: &mut Cursor, count| decode_within(cursor, count, depth.checked_sub(1)?);
    let start = cursor.0;
    match cursor.byte()? {
        CONSTANT => Some(vec![cursor.signed()?; count]),
        FRAME | SCALED | OUTLIERS => {
            *cursor = Cursor(start);
            select::values_within(cursor, &Bitmap::full(count), depth, (0, 1))
        }
        DELTA => {
            let (mut value, mut values) = (cursor.signed()?, nested(cursor, count - 1)?);
            values.iter_mut().for_each(|step| value = value.wrapping_add(std::mem::replace(step, value)));
            values.push(value);
            Some(values)
        }
        RUNS => {
            let ends = Bitmap::decode(cursor, count)?;
            ends.repeat_runs(&nested(cursor, ends.count(true))?)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bits_per_value(values: &[i64]) -> f64 {
        let mut bytes = Vec::new();
        encode(values, &mut bytes);
        let mut cursor = Cursor(&bytes);
        assert_eq!(decode(&mut cursor, values.len()).unwrap(), values);
        assert!(cursor.0.is_empty());
        bytes.len() as f64 * 8.0 / values.len() as f64
    }

    #[test]
    fn each_pattern_costs_about_what_it_holds() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut stream = |value: &mut dyn FnMut(i64, &mut fastrand::Rng) -> i64| {
            bits_per_value(&(0..20_000).map(|at| value(at, &mut random)).collect::<Vec<_>>())
        };
        assert!(stream(&mut |at, _| 7 * at) < 0.01);
        assert!(stream(&mut |_, random| 5000 + random.i64(0..1024)) < 10.1);
        assert!(stream(&mut |_, random| 1_000_000 * random.i64(0..256)) < 8.1);
        assert!(stream(&mut |at, _| (at / 500) * (at / 500) * 977) < 0.2);
        assert!(
            stream(&mut |_, random| if random.u8(..10) == 0 { random.i64(0..1 << 40) } else { random.i64(0..4) }) < 7.5
        );
    }

    #[test]
    fn any_values_come_back() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..400 {
            let length = [0, 1, 15, 17, 1024, 1025, 3000][random.usize(..7)];
            let (factor, shift, stickiness) =
                ([1, 2, 100, i64::MIN, random.i64(..)][random.usize(..5)], random.u32(..64), random.u8(..));
            let (mut value, cumulative) = (random.i64(..), random.bool());
            let mut values: Vec<_> = (0..length)
                .map(|_| {
                    if random.u8(..) >= stickiness {
                        value = (random.i64(..) >> shift).wrapping_mul(factor).wrapping_add(if cumulative {
                            value
                        } else {
                            3
                        });
                    }
                    value
                })
                .collect();
            for _ in 0..random.usize(..3).min(length) {
                values[random.usize(..length)] = [i64::MIN, i64::MAX, 1][random.usize(..3)];
            }
            bits_per_value(&values);
        }
    }
}
