//! The general reader of dates, times and timestamps.
//!
//! Without a pattern it takes only forms in which day and month cannot be confused: year first,
//! Db2's `dd.mm.yyyy`, and months by name.

use longshore_core::calendar::{DAYS, MICROS_PER_DAY, MICROS_PER_SECOND, SECONDS_PER_DAY, day_number};

use super::Problem;

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const PICOS_PER_MICRO: u64 = 1_000_000;
/// The digits of a fraction of a second in picoseconds.
pub const PICO_DIGITS: u32 = 12;

/// A time of day as written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clock {
    /// Since midnight, up to a whole day.
    pub seconds: i64,
    pub picos: u64,
    /// The digits written after the point.
    pub digits: u32,
}

/// A date, perhaps with a time of day and an offset from UTC in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub day: i64,
    pub clock: Option<Clock>,
    pub offset: Option<i64>,
}

/// The unread rest of a cell.
pub struct Scanner<'a>(pub &'a [u8]);

impl Scanner<'_> {
    /// A number of `least` to `most` digits.
    pub fn digits(&mut self, least: usize, most: usize) -> Result<u32, Problem> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..count).filter(|_| count >= least).ok_or(Problem::Malformed)?;
        Ok(digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')))
    }

    /// Takes the next byte if it is one of these.
    pub fn any_of(&mut self, bytes: &[u8]) -> Option<u8> {
        self.0.first().filter(|byte| bytes.contains(byte)).and_then(|_| self.0.split_off_first().copied())
    }

    pub fn expect(&mut self, bytes: &[u8]) -> Result<u8, Problem> {
        self.any_of(bytes).ok_or(Problem::Malformed)
    }

    /// Takes a word, in any case, if it comes next.
    fn word(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word.as_bytes()));
        found && self.0.split_off(..word.len()).is_some()
    }

    /// Takes a month's English name, or its first three letters.
    pub fn month(&mut self) -> Option<u32> {
        MONTHS.iter().position(|name| self.word(name) || self.word(&name[..3])).map(|index| index as u32 + 1)
    }

    /// Takes AM or PM, and returns whether it is PM.
    pub fn half_day(&mut self) -> Option<bool> {
        if self.word("pm") { Some(true) } else { self.word("am").then_some(false) }
    }

    /// The digits of a fraction of a second, as picoseconds and their count.
    pub fn fraction(&mut self, most: usize) -> Result<(u64, u32), Problem> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..count).unwrap_or_default();
        let (kept, beyond) = digits.split_at(count.min(PICO_DIGITS as usize));
        if beyond.iter().any(|&digit| digit != b'0') {
            return Err(Problem::TooPrecise);
        }
        let picos = kept.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
        Ok((picos * 10u64.pow(PICO_DIGITS - kept.len() as u32), kept.len() as u32))
    }

    pub fn end(&self) -> Result<(), Problem> {
        if self.0.is_empty() { Ok(()) } else { Err(Problem::Malformed) }
    }

    fn date(&mut self) -> Result<i64, Problem> {
        let leading = self.0.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (year, month, day) = match leading {
            8 | 14 => (self.digits(4, 4)?, self.digits(2, 2)?, self.digits(2, 2)?),
            4 => {
                let (year, separator) = (self.digits(4, 4)?, self.expect(b"-/.")?);
                (year, self.digits(1, 2)?, self.expect(&[separator]).and_then(|_| self.digits(1, 2))?)
            }
            0 => {
                let month = self.month().ok_or(Problem::Malformed)?;
                let day = self.expect(b" ").and_then(|_| self.digits(1, 2))?;
                self.any_of(b",");
                (self.expect(b" ").and_then(|_| self.digits(4, 4))?, month, day)
            }
            _ => {
                let (day, separator) = (self.digits(1, 2)?, self.expect(b"-/. ")?);
                let month = match self.month() {
                    Some(month) => month,
                    None if separator == b'.' => self.digits(1, 2)?,
                    None => {
                        return self.digits(1, 2).and_then(|_| self.expect(&[separator])).and(Err(Problem::DayOrMonth));
                    }
                };
                (self.expect(&[separator]).and_then(|_| self.digits(4, 4))?, month, day)
            }
        };
        day_number(year, month, day).ok_or(Problem::NoSuchMoment)
    }

    fn clock(&mut self) -> Result<Clock, Problem> {
        let compact = self.0.iter().take_while(|byte| byte.is_ascii_digit()).count() == 6;
        let hour = self.digits(1, 2)?;
        let separator = if compact { 0 } else { self.expect(b":.")? };
        let minute = self.digits(2, 2)?;
        let second = (compact || self.any_of(&[separator]).is_some()).then(|| self.digits(2, 2)).transpose()?;
        let fraction = second.and_then(|_| self.any_of(b".,")).map_or(Ok((0, 0)), |_| self.fraction(usize::MAX))?;
        let mut after_blank = Scanner(self.0.trim_ascii_start());
        let afternoon = after_blank.half_day().inspect(|_| self.0 = after_blank.0);
        Clock::new(hour, minute, second.unwrap_or(0), fraction, afternoon)
    }

    pub fn offset(&mut self) -> Result<Option<i64>, Problem> {
        self.0 = self.0.trim_ascii_start();
        let Some(sign) = self.any_of(b"+-") else { return Ok((self.word("z") || self.word("utc")).then_some(0)) };
        let hours = self.digits(1, 2)?;
        let minutes = if self.any_of(b":").is_some() || !self.0.is_empty() { self.digits(2, 2)? } else { 0 };
        let seconds = self.any_of(b":").map_or(Ok(0), |_| self.digits(2, 2))?;
        let offset = Clock::new(hours, minutes, seconds, (0, 0), None)?.seconds;
        Ok(Some(if sign == b'-' { -offset } else { offset }))
    }
}

impl Clock {
    pub fn new(
        hour: u32,
        minute: u32,
        second: u32,
        (picos, digits): (u64, u32),
        afternoon: Option<bool>,
    ) -> Result<Self, Problem> {
        let hour = match afternoon {
            Some(_) if hour > 12 => return Err(Problem::NoSuchMoment),
            Some(afternoon) => hour % 12 + 12 * u32::from(afternoon),
            None => hour,
        };
        let seconds = i64::from(hour * 3600 + minute * 60 + second);
        let exists = minute < 60 && second < 60 && (seconds, picos) <= (SECONDS_PER_DAY, 0);
        if exists { Ok(Self { seconds, picos, digits }) } else { Err(Problem::NoSuchMoment) }
    }

    pub fn is_midnight(self) -> bool {
        (self.seconds, self.picos) == (0, 0)
    }

    pub fn read(text: &[u8]) -> Result<Self, Problem> {
        let mut scanner = Scanner(text);
        let clock = scanner.clock()?;
        if scanner.offset()?.is_some() { Err(Problem::Zone) } else { scanner.end().map(|()| clock) }
    }
}

impl Moment {
    pub fn read(text: &[u8]) -> Result<Self, Problem> {
        let mut scanner = Scanner(text);
        let day = scanner.date()?;
        // XML Schema's `2024-03-07-05:00` is a date with an offset, and not five o'clock.
        if let [] | [b'+' | b'-', _, _, b':', _, _] = scanner.0 {
            return Ok(Self { day, clock: None, offset: scanner.offset()? });
        }
        if !text.iter().take(14).all(u8::is_ascii_digit) {
            scanner.expect(b" T-t")?;
        }
        let moment = Self { day, clock: Some(scanner.clock()?), offset: scanner.offset()? };
        scanner.end().map(|()| moment)
    }

    /// Microseconds since 1970 in UTC and the picoseconds beyond them, if a timestamp of this
    /// precision holds them.
    pub fn instant(self, precision: u8) -> Result<(i64, u32), Problem> {
        let clock = self.clock.unwrap_or_default();
        if !clock.picos.is_multiple_of(10u64.pow(PICO_DIGITS - u32::from(precision))) {
            return Err(Problem::TooPrecise);
        }
        let seconds = self.day * SECONDS_PER_DAY + clock.seconds - self.offset.unwrap_or(0);
        let micros = seconds * MICROS_PER_SECOND + (clock.picos / PICOS_PER_MICRO) as i64;
        if DAYS.contains(&micros.div_euclid(MICROS_PER_DAY)) {
            Ok((micros, (clock.picos % PICOS_PER_MICRO) as u32))
        } else {
            Err(Problem::OutOfRange)
        }
    }
}
