//! Dates, times and timestamps in the forms of ISO 8601 and of Db2.

use longshore_core::calendar::{MICROS_PER_SECOND, SECONDS_PER_DAY, common_day_number};

use super::{Block, DECLINED, LANES, Lanes, ZEROS, eight_digits, lanes, not_digits, unless};
use crate::text::Span;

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

impl Block<'_> {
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
