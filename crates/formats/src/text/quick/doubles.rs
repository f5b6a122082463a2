//! The doubles nearest to numbers of up to 19 digits.

use std::sync::LazyLock;

use longshore_core::values::float_key;

use super::numbers::Plain;
use super::words::{Ends, Reader, Words};
use super::{Block, EACH_BYTE, LANES, Lanes, unless};
use crate::text::Span;

/// Up to this power of ten, no part of a product overflows or loses bits to underflow.
const REACH: u64 = 255;
/// A rounding is sure unless the number lies within this share of the middle between two results.
const HAIR: f64 = 1.0 / (1u64 << 30) as f64;

/// Each power of ten from the least on, as the sum of two doubles that is right to about 96 bits. The last is NaN.
static POWERS: LazyLock<[[f64; 2]; 2 * REACH as usize + 2]> = LazyLock::new(|| {
    let (mut powers, one) = ([[f64::NAN; 2]; _], REACH as usize);
    powers[one] = [1.0, 0.0];
    for step in 0..one {
        let [high, low] = powers[one + step];
        powers[one + step + 1] = sum(high * 10.0, high.mul_add(10.0, -(high * 10.0)) + low * 10.0);
        let [high, low] = powers[one - step];
        powers[one - step - 1] = sum(high / 10.0, ((high / 10.0).mul_add(-10.0, high) + low) / 10.0);
    }
    powers
});

/// The double nearest to the sum of a larger and a smaller one, and exactly what it lacks.
#[inline(always)]
fn sum(larger: f64, smaller: f64) -> [f64; 2] {
    [larger + smaller, smaller - ((larger + smaller) - larger)]
}

/// The double nearest to a product with a power, and what it lacks.
#[inline(always)]
fn product(digits: u64, [power, rest]: [f64; 2]) -> [f64; 2] {
    // Bits put into a double's mantissa need no conversion, which AVX2 lacks.
    let placed = |bits: u64, base: f64| f64::from_bits(base.to_bits() | bits) - base;
    let [high, low] =
        sum(placed(digits >> 32, (1u128 << 84) as f64), placed(digits & 0xFFFF_FFFF, (1u64 << 52) as f64));
    let first = high * power;
    sum(first, high.mul_add(power, -first) + (high * rest + low * power))
}

/// Reads their keys. With `STRICT`, only of numbers that their double gives back when it is rounded to as many digits,
/// and that have at most so many `digits` before and after the point.
pub struct Doubles<const STRICT: bool> {
    pub point: u8,
    pub takes_exponents: bool,
    pub digits: (u32, u32),
}

/// A mask of each `e` or `E` among the last bytes of a word, of which there may be more than it has.
#[inline(always)]
fn letters<W: Words>(word: W, bytes: W) -> W {
    let own = W::all(u64::MAX).up(W::all(64).byte_excess(bytes.up(W::all(3))));
    (word | W::all(EACH_BYTE * 0x20)).bytes_equal(b'e') & own
}

/// Whether a cell may have an exponent.
#[inline(always)]
fn has_letters<W: Words>(block: Block) -> bool {
    let (ends, mut any) = (Ends::of(block), W::all(0));
    for lane in (0..LANES).step_by(W::COUNT) {
        any = any | letters(W::before(&ends, lane, 0), block.lengths(lane));
    }
    bytemuck::bytes_of(&any) != bytemuck::bytes_of(&W::all(0))
}

/// Moves the exponents from the ends of some cells. A malformed one is out of reach.
#[inline(always)]
fn cut_exponents<W: Words>(data: &[u8], spans: &mut [Span; LANES], exponents: &mut Lanes) {
    let (ends, all, mut cuts) = (Ends::of(Block { data, spans }), W::all, [0; LANES]);
    for lane in (0..LANES).step_by(W::COUNT) {
        let (block, word) = (Block { data, spans }, W::before(&ends, lane, 0));
        let letter = letters(word, block.lengths(lane)) & !Ends::are_moved::<W>(block, lane);
        let has_letter = !letter.equals(all(0));
        let after = ((!(letter - all(1)) | letter).up(all(8)) & all(EACH_BYTE)).byte_sum();
        let Plain { negative, magnitude, wrong, .. } = Plain::read::<false, false, 1>([word], after, 0);
        let exponent = wrong.equals(all(0)).choose((magnitude ^ negative) - negative, all(4 * REACH));
        (exponent & has_letter).put(exponents, lane);
        ((after + all(1)) & has_letter).put(&mut cuts, lane);
    }
    for lane in 0..LANES {
        spans[lane] = Span::new(spans[lane].start(), spans[lane].length() - cuts[lane] as usize, false);
    }
}

impl<const STRICT: bool> Reader for Doubles<STRICT> {
    #[inline(always)]
    fn read<W: Words>(&self, block: Block, values: &mut Lanes) {
        let (all, mut powers, mut signs) = (W::all, [0; LANES], [0; LANES]);
        let (mut shortened, mut block) = (*block.spans, block);
        if self.takes_exponents && has_letters::<W>(block) {
            cut_exponents::<W>(block.data, &mut shortened, &mut powers);
            block.spans = &shortened;
        }
        let (most_whole, most_places) = self.digits;
        block.numbers::<W, true, STRICT>(
            self.point,
            #[inline(always)]
            |lane, Plain { negative, magnitude, whole_digits, places, mut wrong }| {
                let power = W::at(&powers, lane) - places + all(REACH);
                wrong = wrong | power.exceeds(all(2 * REACH)) | power.down(all(63));
                if STRICT {
                    wrong = wrong
                        | whole_digits.exceeds(all(most_whole.max(1).into()))
                        | places.exceeds(all(most_places.into()));
                }
                wrong.equals(all(0)).choose(power, all(2 * REACH + 1)).put(&mut powers, lane);
                magnitude.put(values, lane);
                negative.up(all(63)).put(&mut signs, lane);
            },
        );
        let (table, mut factors) = (&*POWERS, [[0.0; 2]; LANES]);
        for lane in 0..LANES {
            factors[lane] = table[powers[lane] as usize % table.len()];
        }
        for lane in 0..LANES {
            let [nearest, error] = product(values[lane], factors[lane]);
            let (widened, last_digit) = (error * (1.0 + HAIR), factors[lane][0]);
            let is_sure = nearest + widened == nearest;
            let is_news = STRICT & ((most_whole == 0) & (nearest >= 1.0) | (widened.abs() > last_digit / 2.0));
            values[lane] =
                unless(!is_sure | is_news, float_key(f64::from_bits(nearest.to_bits() | signs[lane])) as u64);
        }
    }
}
