//! Quick readers for the usual spelling of each type, 64 cells at a time.
//!
//! A reader copies a few 8-byte words from each cell, and then does the same arithmetic on all of
//! them without a branch or a table, which compilers turn into vector instructions. For each cell
//! it gives what the general reader would, or declines and leaves the cell to it.

use longshore_core::POWERS_OF_TEN;
use longshore_core::calendar::{MICROS_PER_SECOND, SECONDS_PER_DAY, common_day_number};
use longshore_core::simd::words_at;
use longshore_core::values::float_key;

use super::Span;

pub const LANES: usize = 64;

/// One number for each cell.
pub type Lanes = [u64; LANES];

/// Marks a cell that is declined. No quick reader gives the least BIGINT or this NaN.
pub const DECLINED: u64 = 1 << 63;

/// A number is read from at most this many words.
const MOST_WORDS: usize = 3;
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
pub const ZEROS: u64 = EACH_BYTE * b'0' as u64;

/// Cells, some of which may be empty.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub data: &'a [u8],
    pub spans: &'a [Span; LANES],
}

#[inline(always)]
fn lanes(value: impl Fn(usize) -> u64) -> Lanes {
    let mut lanes = [0; LANES];
    for (lane, out) in lanes.iter_mut().enumerate() {
        *out = value(lane);
    }
    lanes
}

#[inline(always)]
fn unless(declined: bool, value: u64) -> u64 {
    if declined { DECLINED } else { value }
}

/// A word that keeps its last `bytes` bytes, at most 8.
#[inline(always)]
fn last_bytes(bytes: u64) -> u64 {
    !(u64::MAX >> (4 * bytes % 64) >> (4 * bytes % 64))
}

/// The top bit of each byte over 9.
#[inline(always)]
pub fn not_digits(digits: u64) -> u64 {
    (digits.wrapping_add(EACH_BYTE * 0x76) | digits) & (EACH_BYTE * 0x80)
}

/// The number that eight bytes from 0 to 9 spell.
#[inline(always)]
pub fn eight_digits(digits: u64) -> u64 {
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16);
    (fours & 0xFFFF) * 10_000 + (fours >> 32 & 0xFFFF)
}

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

/// The three numbers of eight bytes such as `12:34:56`, and whether the bytes are otherwise.
#[inline(always)]
fn triple(word: u64, separator: u64) -> ([u32; 3], bool) {
    const SEPARATORS: u64 = 0x0000_FF00_00FF_0000;
    let digits = word ^ (ZEROS & !SEPARATORS | separator << 16 | separator << 40);
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8);
    (
        [pairs as u32 & 0xFF, (pairs >> 24) as u32 & 0xFF, (pairs >> 48) as u32 & 0xFF],
        not_digits(digits) | digits & SEPARATORS != 0,
    )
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
    /// The eight bytes at some place of each cell, or bytes that no reader takes if the data has none.
    #[inline(always)]
    fn words(self, place: impl Fn(Span) -> usize) -> Lanes {
        let mut places = [0; LANES];
        places.iter_mut().zip(self.spans).for_each(|(at, &span)| *at = place(span) as u32);
        words_at(self.data, &places, u64::MAX)
    }

    #[inline(always)]
    fn words_before_end(self, bytes: usize) -> Lanes {
        self.words(|span| (span.start() + span.length()).wrapping_sub(bytes))
    }

    #[inline(always)]
    fn length(self, lane: usize) -> u64 {
        self.spans[lane].length() as u64
    }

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

    /// The keys of the nearest doubles. With `STRICT`, only
    /// of numbers that any double gives back, with at most so many digits before and after the point.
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

    /// `true` and `false` in any case; without `STRICT` also `1`, `0`, `t` and `f`.
    #[inline(always)]
    pub fn booleans<const STRICT: bool>(self) -> Lanes {
        let words = self.words_before_end(8);
        lanes(
            #[inline(always)]
            |lane| {
                let (word, length) = (words[lane], self.length(lane));
                let is = |text: &[u8; 8], bytes: u64, case: u64| {
                    (length == bytes) & (((word | case) ^ u64::from_le_bytes(*text)) & last_bytes(bytes) == 0)
                };
                let case = if STRICT { 0 } else { EACH_BYTE * 0x20 };
                let yes = is(b"    true", 4, case) | !STRICT & (is(b"       t", 1, case) | is(b"       1", 1, 0));
                let no = is(b"   false", 5, case) | !STRICT & (is(b"       f", 1, case) | is(b"       0", 1, 0));
                unless(!(yes | no), yes.into())
            },
        )
    }

    /// The day of the `yyyy-mm-dd` that each cell starts with.
    #[inline(always)]
    fn days(self) -> Lanes {
        let (first, second) = (self.words(Span::start), self.words(|span| span.start() + 2));
        lanes(
            #[inline(always)]
            |lane| {
                let (([year, month, day], malformed), century) =
                    (triple(second[lane], b'-'.into()), (first[lane] ^ ZEROS) & 0xFFFF);
                let (number, exists) =
                    common_day_number((century as u32 & 0xFF) * 1000 + (century as u32 >> 8) * 100 + year, month, day);
                unless(malformed | !exists | (not_digits(century) != 0), i64::from(number) as u64)
            },
        )
    }

    /// `yyyy-mm-dd`, or without `STRICT` also a block of Db2's `yyyymmdd`.
    #[inline(always)]
    pub fn dates<const STRICT: bool>(self) -> Lanes {
        if STRICT || self.spans.iter().fold(false, |any, span| any | (span.length() == 10)) {
            let days = self.days();
            return lanes(
                #[inline(always)]
                |lane| unless(self.length(lane) != 10, days[lane]),
            );
        }
        let words = self.words(Span::start);
        lanes(
            #[inline(always)]
            |lane| {
                let (digits, number) = (words[lane] ^ ZEROS, eight_digits(words[lane] ^ ZEROS) as u32);
                let (day, exists) = common_day_number(number / 10_000, number / 100 % 100, number % 100);
                unless(!exists | (not_digits(digits) != 0) | (self.length(lane) != 8), i64::from(day) as u64)
            },
        )
    }

    /// The seconds of `hh:mm:ss`, or without `STRICT` also of `hh.mm.ss`, before 24:00.
    #[inline(always)]
    fn seconds<const STRICT: bool>(word: u64) -> u64 {
        let dotted = !STRICT & (word >> 16 & 0xFF == u64::from(b'.'));
        let ([hour, minute, second], malformed) = triple(word, if dotted { b'.'.into() } else { b':'.into() });
        unless(malformed | (hour > 23) | (minute > 59) | (second > 59), (hour * 3600 + minute * 60 + second).into())
    }

    #[inline(always)]
    pub fn times<const STRICT: bool>(self) -> Lanes {
        let words = self.words(Span::start);
        lanes(
            #[inline(always)]
            |lane| unless(self.length(lane) != 8, Self::seconds::<STRICT>(words[lane])),
        )
    }

    /// The microseconds of a date and a time with up to `precision` more digits, at most 6.
    /// `STRICT` takes only a blank between them.
    #[inline(always)]
    pub fn timestamps<const STRICT: bool>(self, precision: u64) -> Lanes {
        let (days, middles, times, ends) = (
            self.days(),
            self.words(|span| span.start() + 3),
            self.words(|span| span.start() + 11),
            self.words_before_end(8),
        );
        lanes(
            #[inline(always)]
            |lane| {
                let (separator, seconds, rest) =
                    (middles[lane] >> 56, Self::seconds::<STRICT>(times[lane]), self.length(lane).wrapping_sub(19));
                let separated = (separator == u64::from(b' '))
                    | !STRICT & ((separator == u64::from(b'T')) | (separator == u64::from(b'-')));
                // The point and the digits, moved to the front; the point counts as a leading zero.
                let fraction = (ends[lane] ^ ZEROS) >> (rest.wrapping_neg() % 8 * 8) ^ u64::from(b'.' ^ b'0');
                let micros = if rest == 0 { 0 } else { eight_digits(fraction << 8) };
                let bad_fraction =
                    (rest != 0) & ((rest.wrapping_sub(2) >= precision) | (not_digits(fraction) | fraction & 0xFF != 0));
                let instant = (days[lane].wrapping_mul(SECONDS_PER_DAY as u64).wrapping_add(seconds))
                    .wrapping_mul(MICROS_PER_SECOND as u64)
                    .wrapping_add(micros);
                unless((days[lane] == DECLINED) | (seconds == DECLINED) | !separated | bad_fraction, instant)
            },
        )
    }

    /// The cells without the `Z`, `+00` or `+00:00` that they end in. Any other cell is emptied.
    #[inline(always)]
    pub fn without_utc(self) -> [Span; LANES] {
        self.spans.map(|span| match span.of(self.data) {
            [text @ .., b'Z'] | [text @ .., b'+', b'0', b'0'] | [text @ .., b'+', b'0', b'0', b':', b'0', b'0'] => {
                Span::new(span.start(), text.len(), false)
            }
            _ => Span::default(),
        })
    }
}
