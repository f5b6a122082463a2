//! Dates, times and timestamps in the forms of ISO 8601 and of Db2.

use longshore_core::calendar::{MICROS_PER_SECOND, SECONDS_PER_DAY, common_day_number};

use super::{Block, LANES, Lanes, ZEROS, eight_digits, lanes, not_digits, unless};
use crate::text::Span;

/// Half a word for each cell. Twice as many of them fit a vector.
type Halves = [u32; LANES];

/// Marks a half that is declined.
const NO_HALF: u32 = 1 << 31;

#[inline(always)]
fn split(words: &Lanes) -> [Halves; 2] {
    [lanes(|lane| words[lane] as u32), lanes(|lane| (words[lane] >> 32) as u32)]
}

/// The digits of four bytes, where `pattern` has a zero for each digit and else the byte that must stand there. They
/// are wrong if the second result is not 0.
#[inline(always)]
fn digits(half: u32, pattern: &[u8; 4]) -> (u32, u32) {
    let limits = pattern.map(|byte| if byte == b'0' { 0x76 } else { 0x7F });
    let digits = half ^ u32::from_le_bytes(*pattern);
    (digits, (digits.wrapping_add(u32::from_le_bytes(limits)) | digits) & 0x8080_8080)
}

/// The number that two of those digits spell, from some byte on.
#[inline(always)]
fn pair(digits: u32, byte: u32) -> u32 {
    (digits.wrapping_mul(10).wrapping_add(digits >> 8) >> (8 * byte)) & 0xFF
}

impl Block<'_> {
    /// The day of the `yyyy-mm-dd` that each cell starts with, and the four bytes that end in the one after it.
    #[inline(always)]
    fn days(self) -> (Halves, Halves) {
        let ([years, months], [_, ends]) =
            (split(&self.words(Span::start)), split(&self.words(|span| span.start() + 3)));
        let days = lanes(
            #[inline(always)]
            |lane| {
                let ((year, bad_year), (month, bad_month)) =
                    (digits(years[lane], b"0000"), digits(months[lane], b"-00-"));
                let (day, bad_day) = digits(ends[lane] << 8, b"\0-00");
                let (number, exists) =
                    common_day_number(pair(year, 0) * 100 + pair(year, 2), pair(month, 1), pair(day, 2));
                if exists & (bad_year | bad_month | bad_day == 0) { number as u32 } else { NO_HALF }
            },
        );
        (days, ends)
    }

    /// `yyyy-mm-dd`, or without `STRICT` also a block of Db2's `yyyymmdd`.
    #[inline(always)]
    pub fn dates<const STRICT: bool>(self) -> Lanes {
        if STRICT || self.spans.iter().fold(false, |any, span| any | (span.length() == 10)) {
            let (days, _) = self.days();
            return lanes(
                #[inline(always)]
                |lane| unless((self.length(lane) != 10) | (days[lane] == NO_HALF), days[lane] as i32 as u64),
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

    /// The seconds of the `hh:mm:ss` from some byte on, or without `STRICT` also of `hh.mm.ss`, before 24:00.
    #[inline(always)]
    fn seconds<const STRICT: bool>(self, byte: usize) -> Halves {
        const DOT: u32 = (b'.' ^ b':') as u32;
        let [early, late] = split(&self.words(|span| span.start() + byte));
        lanes(
            #[inline(always)]
            |lane| {
                let dot = if !STRICT & (early[lane] >> 16 & 0xFF == u32::from(b'.')) { DOT } else { 0 };
                let ((early, bad_early), (late, bad_late)) =
                    (digits(early[lane] ^ dot << 16, b"00:0"), digits(late[lane] ^ dot << 8, b"0:00"));
                let (hour, minute, second) = (pair(early, 0), pair(early >> 24 | late << 8, 0), pair(late, 2));
                let exists = (bad_early | bad_late == 0) & (hour < 24) & (minute < 60) & (second < 60);
                if exists { hour * 3600 + minute * 60 + second } else { NO_HALF }
            },
        )
    }

    #[inline(always)]
    pub fn times<const STRICT: bool>(self) -> Lanes {
        let seconds = self.seconds::<STRICT>(0);
        lanes(
            #[inline(always)]
            |lane| unless((self.length(lane) != 8) | (seconds[lane] == NO_HALF), seconds[lane].into()),
        )
    }

    /// The microseconds of a date and a time with up to `precision` more digits, at most 6.
    /// `STRICT` takes only a blank between them.
    #[inline(always)]
    pub fn timestamps<const STRICT: bool>(self, precision: u32) -> Lanes {
        let ((days, middles), seconds, ends) = (self.days(), self.seconds::<STRICT>(11), self.words_before_end(8));
        // The point and the digits, moved to the front and filled up with zeros.
        let [early, late] = split(&lanes(
            #[inline(always)]
            |lane| ((ends[lane] ^ ZEROS) >> (19u64.wrapping_sub(self.length(lane)) % 8 * 8)) ^ ZEROS,
        ));
        let lengths = lanes(|lane| self.length(lane) as u32);
        let micros = lanes(
            #[inline(always)]
            |lane| {
                let (between, rest) = (middles[lane] >> 24, lengths[lane].wrapping_sub(19));
                let is_parted = (between == u32::from(b' '))
                    | !STRICT & ((between == u32::from(b'T')) | (between == u32::from(b'-')));
                let ((early, bad_early), (late, bad_late)) =
                    (digits(early[lane], b".000"), digits(late[lane], b"0000"));
                let micros = pair(early, 1) * 10_000 + pair(early >> 24 | late << 8, 0) * 100 + pair(late, 1);
                let has_fraction = (rest.wrapping_sub(2) < precision) & (bad_early | bad_late == 0);
                let exists =
                    is_parted & (has_fraction | (rest == 0)) & (days[lane] != NO_HALF) & (seconds[lane] != NO_HALF);
                if !exists {
                    NO_HALF
                } else if has_fraction {
                    micros
                } else {
                    0
                }
            },
        );
        lanes(
            #[inline(always)]
            |lane| {
                let whole = i64::from(days[lane] as i32) * SECONDS_PER_DAY + i64::from(seconds[lane]);
                unless(
                    micros[lane] == NO_HALF,
                    whole.wrapping_mul(MICROS_PER_SECOND).wrapping_add(micros[lane].into()) as u64,
                )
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
