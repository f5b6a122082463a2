//! Quick readers for the usual spelling of each type. Each gives what the general reader would,
//! or declines and leaves the cell to it.

use longshore_core::POWERS_OF_TEN;
use longshore_core::calendar::{MICROS_PER_SECOND, SECONDS_PER_DAY, day_number};
use longshore_core::simd::Level;

use super::Span;
use super::digits::{self, Digits};

/// Powers of ten that fit 64 bits, padded to a size that needs no bounds check.
const POWERS: [u64; 32] = {
    let (mut powers, mut n) = ([u64::MAX; 32], 0);
    while n < 20 {
        powers[n] = POWERS_OF_TEN[n] as u64;
        n += 1;
    }
    powers
};

/// Which spellings the quick readers take.
#[derive(Clone, Copy)]
pub struct Quick<'a> {
    pub level: Level,
    pub data: &'a [u8],
    pub point: u8,
}

/// A number without an exponent.
#[derive(Clone, Copy)]
pub struct Plain {
    pub negative: bool,
    pub magnitude: u64,
    pub places: usize,
}

impl Quick<'_> {
    /// With `STRICT`, only a number as it would be printed: no plus, no leading zero, no minus zero,
    /// and digits on both sides of a point.
    #[inline(always)]
    pub fn number<const POINT: bool, const STRICT: bool>(self, span: Span) -> Option<Plain> {
        let (first, end) = (*self.data.get(span.start())?, span.start() + span.length());
        let negative = first == b'-';
        let length = span.length() - usize::from(negative | (!STRICT & (first == b'+')));
        let read = |end, length| digits::read::<POINT>(self.level, self.data, end, length, self.point);
        let digits = match length {
            1..=digits::MOST => digits::read::<POINT>(self.level, self.data, end, length, self.point)?,
            17..=32 => joined(read(end - digits::MOST, length - digits::MOST)?, read(end, digits::MOST)?)?,
            _ => return None,
        };
        let whole = length - digits.places - usize::from(digits.has_point);
        let acceptable = match STRICT {
            true => {
                (whole == 1 || whole > 1 && self.data[end - length] != b'0')
                    & (digits.has_point == (digits.places > 0))
                    & !(negative & (digits.value == 0))
            }
            false => !POINT || whole + digits.places > 0,
        };
        acceptable.then_some(Plain { negative, magnitude: digits.value, places: digits.places })
    }

    #[inline(always)]
    fn word(self, at: usize) -> Option<u64> {
        Some(u64::from_le_bytes(self.data.get(at..at + 8)?.try_into().ok()?))
    }

    /// `yyyy-mm-dd`, at the start of a cell that is long enough.
    #[inline(always)]
    fn day(self, at: usize) -> Option<i64> {
        let text: &[u8; 10] = self.data.get(at..at + 10)?.try_into().ok()?;
        let [year, month, day] = triple(u64::from_le_bytes(*text.last_chunk()?), b'-')?;
        let (tens, ones) = (u32::from(text[0] ^ b'0'), u32::from(text[1] ^ b'0'));
        day_number((tens * 10 + ones) * 100 + year, month, day).filter(|_| ones < 10)
    }

    /// `yyyy-mm-dd`, or without `STRICT` also Db2's `yyyymmdd`.
    #[inline(always)]
    pub fn date<const STRICT: bool>(self, span: Span) -> Option<i64> {
        match span.length() {
            10 => self.day(span.start()),
            8 if !STRICT => {
                let number = digits::read::<false>(self.level, self.data, span.start() + 8, 8, 0)?.value as u32;
                day_number(number / 10_000, number / 100 % 100, number % 100)
            }
            _ => None,
        }
    }

    /// `hh:mm:ss`, or without `STRICT` also `hh.mm.ss`, before 24:00.
    #[inline(always)]
    fn seconds<const STRICT: bool>(self, at: usize) -> Option<i64> {
        let word = self.word(at)?;
        let [hour, minute, second] = triple(word, if !STRICT && (word >> 16) as u8 == b'.' { b'.' } else { b':' })?;
        ((hour < 24) & (minute < 60) & (second < 60)).then_some((hour * 3600 + minute * 60 + second).into())
    }

    #[inline(always)]
    pub fn time<const STRICT: bool>(self, span: Span) -> Option<i64> {
        self.seconds::<STRICT>(span.start()).filter(|_| span.length() == 8)
    }

    /// A date and a time with up to `precision` more digits, at most 6, in microseconds. `STRICT`
    /// takes only a blank between them. With `utc` it ends in `Z`, `+00` or `+00:00`.
    #[inline(always)]
    pub fn timestamp<const STRICT: bool>(self, span: Span, precision: usize, utc: bool) -> Option<i64> {
        let text = match span.of(self.data) {
            text if !utc => text,
            [text @ .., b'+', b'0', b'0', b':', b'0', b'0'] => text,
            [text @ .., b'Z'] | [text @ .., b'+', b'0', b'0'] => text,
            _ => return None,
        };
        let (whole, fraction) = text.split_first_chunk::<19>()?;
        let micros = match fraction {
            [] => 0,
            [b'.', places @ ..] if (1..=precision).contains(&places.len()) => {
                digits::read::<false>(self.level, self.data, span.start() + text.len(), places.len(), 0)?.value
                    * POWERS[(6 - places.len()) % 32]
            }
            _ => return None,
        };
        let seconds = self.day(span.start())? * SECONDS_PER_DAY + self.seconds::<STRICT>(span.start() + 11)?;
        (whole[10] == b' ' || !STRICT && matches!(whole[10], b'T' | b'-'))
            .then_some(seconds * MICROS_PER_SECOND + micros as i64)
    }
}

impl Plain {
    /// The number times ten to `scale`, if that is whole and at most `greatest`.
    #[inline(always)]
    pub fn scaled(self, scale: usize, greatest: u64) -> Option<i64> {
        let magnitude = self
            .magnitude
            .checked_mul(POWERS[scale.checked_sub(self.places)?.min(31)])
            .filter(|&magnitude| magnitude <= greatest)? as i64;
        Some(std::hint::select_unpredictable(self.negative, -magnitude, magnitude))
    }

    /// The nearest double, where one division of exact operands gives it.
    #[inline(always)]
    pub fn double(self) -> Option<f64> {
        let magnitude = (self.magnitude < 1 << 53 && self.places < 19)
            .then(|| self.magnitude as i64 as f64 / POWERS[self.places % 32] as i64 as f64)?;
        Some(f64::from_bits(magnitude.to_bits() | u64::from(self.negative) << 63))
    }
}

#[inline(always)]
fn joined(high: Digits, low: Digits) -> Option<Digits> {
    let value = high.value.checked_mul(POWERS[digits::MOST - usize::from(low.has_point)])?.checked_add(low.value)?;
    let places = if high.has_point { high.places + digits::MOST } else { low.places };
    (!(high.has_point && low.has_point)).then_some(Digits { value, places, has_point: high.has_point || low.has_point })
}

/// The three numbers of eight bytes such as `12:34:56`.
#[inline(always)]
fn triple(word: u64, separator: u8) -> Option<[u32; 3]> {
    let digits = word ^ u64::from_le_bytes([b'0', b'0', separator, b'0', b'0', separator, b'0', b'0']);
    // Adding this sets a byte's top bit if it is a digit over 9 or a separator over 0.
    let too_large = (digits.wrapping_add(0x7676_7F76_767F_7676) | digits) & 0x8080_8080_8080_8080;
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8);
    (too_large == 0).then_some([pairs as u8, (pairs >> 24) as u8, (pairs >> 48) as u8].map(u32::from))
}
