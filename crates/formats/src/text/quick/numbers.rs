//! Integers, decimals and doubles without an exponent.

use longshore_core::POWERS_OF_TEN;
use longshore_core::values::float_key;

use super::{Block, EACH_BYTE, LANES, Lanes, ZEROS, eight_digits, lanes, last_bytes, not_digits, unless};
use crate::text::Span;

/// A number is read from at most this many words.
const MOST_WORDS: usize = 3;

/// Ten to a power of at most `most`, wrapping.
#[inline(always)]
fn power_of_ten(power: u64, most: u64) -> u64 {
    let factor = |bit: u64| if power & bit == 0 { 1 } else { POWERS_OF_TEN[bit as usize] as u64 };
    let small = factor(1) * factor(2);
    if most < 4 { small } else { (small * (factor(4) * factor(8))).wrapping_mul(factor(16)) }
}

/// The double nearest to a quotient, and whether that is sure. The dividend is below 2^62, and the
/// divisor is exact as a double.
///
/// The remainder of a first division is exact, and corrects it to about 100 bits. That settles the
/// rounding unless the quotient lies within a hair of the middle between two doubles.
#[inline(always)]
fn quotient(dividend: u64, divisor: u64) -> (f64, bool) {
    const HAIR: f64 = 1.0 / (1u64 << 30) as f64;
    // Both parts are exact as doubles, and so is what their sum loses.
    let (upper, lower) = ((dividend & !0xFFFF) as i64 as f64, f64::from(dividend as u16));
    let (high, divisor) = (upper + lower, divisor as i64 as f64);
    let (low, first) = (lower - (high - upper), high / divisor);
    let correction = (first.mul_add(-divisor, high) + low) / divisor;
    let nearest = first + correction;
    let error = correction - (nearest - first);
    (nearest, nearest + error * (1.0 + HAIR) == nearest)
}

/// A number without an exponent.
#[derive(Clone, Copy)]
struct Plain {
    negative: bool,
    /// Right only while there are at most 19 digits.
    magnitude: u64,
    whole_digits: u64,
    places: u64,
    declined: bool,
}

/// What the words of a number have shown so far, from the first on.
#[derive(Clone, Copy, Default)]
struct Digits {
    magnitude: u64,
    /// The digits after the point, plus [`ONE_POINT`] for each point or two for anything else.
    marks: u64,
}

const ONE_POINT: u64 = 1 << 8;

impl Digits {
    /// Adds the word that ends `behind` bytes before the end of `length` digits and points.
    #[inline(always)]
    fn then<const POINT: bool>(self, word: u64, behind: u64, length: u64, point: u8) -> Self {
        let digits = (word ^ ZEROS) & last_bytes(length.saturating_sub(behind).min(8));
        let other = not_digits(digits);
        if !POINT {
            let magnitude = self.magnitude.wrapping_mul(100_000_000).wrapping_add(eight_digits(digits));
            return Self { magnitude, marks: self.marks | if other == 0 { 0 } else { 2 * ONE_POINT } };
        }
        // The digits before the point move up over it.
        let (before, own) =
            (if other == 0 { 0 } else { (other >> 7).wrapping_sub(1) }, (other << 1).wrapping_sub(other >> 7));
        let wrong = (digits ^ (EACH_BYTE * u64::from(point ^ b'0'))) & own | other & other.wrapping_sub(1);
        let (weight, marks) = if other == 0 {
            (100_000_000, 0)
        } else {
            (10_000_000, ONE_POINT + behind + u64::from(other.leading_zeros() / 8))
        };
        Self {
            magnitude: self
                .magnitude
                .wrapping_mul(weight)
                .wrapping_add(eight_digits(digits & !(before | own) | (digits & before) << 8)),
            marks: self.marks + if wrong == 0 { marks } else { 2 * ONE_POINT },
        }
    }
}

/// Whether a cell that starts with these bytes is negative, and whether it has a sign.
#[inline(always)]
fn sign<const STRICT: bool>(first: u64) -> (bool, u64) {
    let negative = first & 0xFF == u64::from(b'-');
    (negative, u64::from(negative | (!STRICT & (first & 0xFF == u64::from(b'+')))))
}

#[inline(always)]
fn add_words<const POINT: bool>(
    magnitudes: &mut Lanes,
    marks: &mut Lanes,
    words: &Lanes,
    behind: u64,
    lengths: &Lanes,
    point: u8,
) {
    for lane in 0..LANES {
        let digits = Digits { magnitude: magnitudes[lane], marks: marks[lane] }.then::<POINT>(
            words[lane],
            behind,
            lengths[lane],
            point,
        );
        (magnitudes[lane], marks[lane]) = (digits.magnitude, digits.marks);
    }
}

/// Finishes a number, given its first bytes. With `STRICT`, only one as it would be printed: no
/// plus, no leading zero, no minus zero, and digits on both sides of a point.
#[inline(always)]
fn plain<const STRICT: bool>(Digits { magnitude, marks }: Digits, first: u64, length: u64) -> Plain {
    let (negative, signs) = sign::<STRICT>(first);
    let unsigned = length.wrapping_sub(signs);
    let (places, points) = (marks % ONE_POINT, marks / ONE_POINT);
    let whole_digits = unsigned.wrapping_sub(places + points);
    let mut declined = (points > 1) | (length > 8 * MOST_WORDS as u64) | (unsigned == points);
    if STRICT {
        let padded = (whole_digits > 1) & (first >> (8 * signs) & 0xFF == u64::from(b'0'));
        declined |= padded | (whole_digits == 0) | (points > places) | (negative & (magnitude == 0));
    }
    Plain { negative, magnitude, whole_digits, places, declined }
}

impl Block<'_> {
    /// Calls `finish` with each cell as a number, reading as many words as the longest cell has.
    #[inline(always)]
    fn numbers<const POINT: bool, const STRICT: bool>(self, point: u8, finish: impl Fn(Plain) -> u64) -> Lanes {
        let longest = self.spans.iter().fold(0, |longest, span| span.length().max(longest));
        let (last, mut first) = (self.words_before_end(8), [0; LANES]);
        if longest <= 8 {
            (0..LANES).for_each(|lane| first[lane] = last[lane] >> (self.length(lane).wrapping_neg() % 8 * 8));
        } else {
            first = self.words(Span::start);
        }
        // Several short loops overlap more of their work than one long chain of steps would.
        let unsigned = lanes(
            #[inline(always)]
            |lane| self.length(lane).wrapping_sub(sign::<STRICT>(first[lane]).1),
        );
        let (mut magnitudes, mut marks) = ([0; LANES], [0; LANES]);
        for behind in (1..longest.div_ceil(8).min(MOST_WORDS)).rev().map(|words| 8 * words) {
            add_words::<POINT>(
                &mut magnitudes,
                &mut marks,
                &self.words_before_end(behind + 8),
                behind as u64,
                &unsigned,
                point,
            );
        }
        add_words::<POINT>(&mut magnitudes, &mut marks, &last, 0, &unsigned, point);
        lanes(
            #[inline(always)]
            |lane| {
                finish(plain::<STRICT>(
                    Digits { magnitude: magnitudes[lane], marks: marks[lane] },
                    first[lane],
                    self.length(lane),
                ))
            },
        )
    }

    /// Numbers times ten to `scale`, where that is whole and at most `greatest`, which fits a BIGINT.
    #[inline(always)]
    pub fn exact<const POINT: bool, const STRICT: bool>(self, point: u8, scale: u64, greatest: u64) -> Lanes {
        self.numbers::<POINT, STRICT>(
            point,
            #[inline(always)]
            |number| {
                let magnitude = if POINT {
                    number.magnitude.wrapping_mul(power_of_ten(scale.wrapping_sub(number.places), scale))
                } else {
                    number.magnitude
                };
                let declined = number.declined
                    | (number.places > scale)
                    | (number.whole_digits > 19u64.saturating_sub(scale))
                    | (scale > 19)
                    | (magnitude > greatest);
                unless(declined, if number.negative { magnitude.wrapping_neg() } else { magnitude })
            },
        )
    }

    /// The keys of the nearest doubles. With `STRICT`, only of numbers that any double gives back,
    /// with at most so many digits before and after the point.
    #[inline(always)]
    pub fn doubles<const STRICT: bool>(self, point: u8, (whole_digits, places): (u32, u32)) -> Lanes {
        self.numbers::<true, STRICT>(
            point,
            #[inline(always)]
            |number| {
                let (magnitude, is_sure) = quotient(number.magnitude, power_of_ten(number.places, 18));
                let too_long = (number.whole_digits.wrapping_add(number.places) > 19)
                    | (number.places > 18)
                    | (number.magnitude >= 1 << 62);
                let declined = number.declined | too_long | !is_sure;
                let is_news = (number.whole_digits > whole_digits.max(1).into())
                    | (number.places > places.into())
                    | (number.magnitude >= POWERS_OF_TEN[15] as u64)
                    | (whole_digits == 0) & (magnitude >= 1.0);
                unless(
                    declined | STRICT & is_news,
                    float_key(if number.negative { -magnitude } else { magnitude }) as u64,
                )
            },
        )
    }
}
