//! Db2's patterns for dates and times, such as `DD/MM/YYYY HH:MM TT`.

use std::fmt;
use std::io::Write;
use std::str::FromStr;

use longshore_core::calendar::{date_of, day_number};
use longshore_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::Problem;
use super::moment::{Clock, MONTHS, Moment, PICO_DIGITS, Scanner};

/// The form of a date, time or timestamp. Missing parts of a date are 1, and of a time 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    text: String,
    /// Each element with the number of letters that stood for it.
    elements: Vec<(Element, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Element {
    Year,
    Month,
    MonthName,
    Day,
    DayOfYear,
    Hour,
    Minute,
    Second,
    SecondOfDay,
    Fraction,
    HalfDay,
    Literal(u8),
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        use Element::*;
        let refuse = |why: &str| {
            Error::usage(format!(
                "the pattern {text:?} {why}; its elements are YYYY, M, MM, MMM, D, DD, DDD, H, HH, S, SS, SSSSS, U and TT"
            ))
        };
        let mut elements = Vec::new();
        for run in text.to_ascii_uppercase().as_bytes().chunk_by(|a, b| a == b && a.is_ascii_alphabetic()) {
            let element = match (run[0], run.len()) {
                (b'Y', 4) => Year,
                (b'Y', _) => return Err(refuse("needs a year of four digits, as centuries are never guessed")),
                (b'M', 1 | 2) => Month,
                (b'M', 3) => MonthName,
                (b'D', 1 | 2) => Day,
                (b'D', 3) => DayOfYear,
                (b'H', 1 | 2) => Hour,
                (b'S', 1 | 2) => Second,
                (b'S', 5) => SecondOfDay,
                (b'U', 1..=12) => Fraction,
                (b'T', 2) => HalfDay,
                (byte, 1) if byte == b'T' || !byte.is_ascii_alphanumeric() => Literal(byte),
                _ => return Err(refuse(&format!("has the unknown element {}", run.escape_ascii()))),
            };
            elements.push((element, run.len()));
        }
        // M is the minute where it follows an hour or precedes a second.
        let fields: Vec<usize> = (0..elements.len()).filter(|&at| !matches!(elements[at].0, Literal(_))).collect();
        for (index, &at) in fields.iter().enumerate() {
            let field = |index: usize| fields.get(index).map(|&at| elements[at].0);
            if elements[at].0 == Month
                && (field(index.wrapping_sub(1)) == Some(Hour) || field(index + 1) == Some(Second))
            {
                elements[at].0 = Minute;
            }
        }
        let repeated = |&at: &usize| fields.iter().any(|&other| other < at && elements[other].0 == elements[at].0);
        if fields.is_empty() || fields.iter().any(repeated) {
            return Err(refuse("must have each element at most once, and at least one"));
        }
        Ok(Self { text: text.to_owned(), elements })
    }
}

impl Pattern {
    /// Whether it starts as `MM.DD` does, the reverse of the usual form with dots.
    pub(super) fn has_dotted_month_first(&self) -> bool {
        matches!(self.elements[..], [(Element::Month, _), (Element::Literal(b'.'), _), ..])
    }

    pub(super) fn read(&self, text: &[u8]) -> Result<Moment, Problem> {
        let mut scanner = Scanner(text);
        let (mut year, mut month, mut day, mut day_of_year) = (1, 1, 1, None);
        let (mut hour, mut minute, mut second, mut fraction, mut afternoon) = (0, 0, 0, (0, 0), None);
        for (index, &(element, letters)) in self.elements.iter().enumerate() {
            // Between separators a lone digit is as clear as two.
            let is_literal = |index: usize| {
                self.elements.get(index).is_none_or(|(element, _)| matches!(element, Element::Literal(_)))
            };
            let least = if self.elements.len() > 1 && is_literal(index.wrapping_sub(1)) && is_literal(index + 1) {
                1
            } else {
                letters
            };
            match element {
                Element::Year => year = scanner.digits(4, 4)?,
                Element::Month => month = scanner.digits(least, 2)?,
                Element::MonthName => month = scanner.month().ok_or(Problem::Malformed)?,
                Element::Day => day = scanner.digits(least, 2)?,
                Element::DayOfYear => day_of_year = Some(scanner.digits(least, 3)?),
                Element::Hour => hour = scanner.digits(least, 2)?,
                Element::Minute => minute = scanner.digits(least, 2)?,
                Element::Second => second = scanner.digits(least, 2)?,
                Element::SecondOfDay => {
                    let seconds = scanner.digits(least, 5)?;
                    (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
                }
                Element::Fraction => fraction = scanner.fraction(letters)?,
                Element::HalfDay => afternoon = Some(scanner.half_day().ok_or(Problem::Malformed)?),
                Element::Literal(byte) => drop(scanner.expect(&[byte])?),
            }
        }
        let offset = scanner.offset()?;
        scanner.end()?;
        let day = match day_of_year {
            None => day_number(year, month, day),
            Some(ordinal) => day_number(year, 1, 1)
                .map(|first| first + i64::from(ordinal) - 1)
                .filter(|&day| date_of(day).0 == i64::from(year)),
        };
        Ok(Moment {
            day: day.ok_or(Problem::NoSuchMoment)?,
            clock: Some(Clock::new(hour, minute, second, fraction, afternoon)?),
            offset,
        })
    }

    pub(super) fn write(&self, day: i64, clock: Clock, out: &mut Vec<u8>) {
        let ((year, month, day_of_month), hour) = (date_of(day), clock.seconds / 3600);
        let twelve_hours = self.elements.iter().any(|(element, _)| *element == Element::HalfDay);
        for &(element, letters) in &self.elements {
            let number = match element {
                Element::Year => year,
                Element::Month => month.into(),
                Element::Day => day_of_month.into(),
                Element::DayOfYear => day - day_number(year as u32, 1, 1).unwrap_or(day) + 1,
                Element::Hour if twelve_hours => (hour + 11) % 12 + 1,
                Element::Hour => hour,
                Element::Minute => clock.seconds / 60 % 60,
                Element::Second => clock.seconds % 60,
                Element::SecondOfDay => clock.seconds,
                Element::Fraction => (clock.picos / 10u64.pow(PICO_DIGITS - letters as u32)) as i64,
                Element::MonthName | Element::HalfDay | Element::Literal(_) => {
                    out.extend_from_slice(match &element {
                        Element::Literal(byte) => std::slice::from_ref(byte),
                        Element::MonthName => &MONTHS[month as usize - 1].as_bytes()[..3],
                        _ if hour % 24 >= 12 => b"PM",
                        _ => b"AM",
                    });
                    continue;
                }
            };
            drop(write!(out, "{number:0letters$}"));
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
