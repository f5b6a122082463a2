//! Values as text that reads back as the same value.

use std::io::Write;
use std::time::SystemTime;

use arrow_array::Array;
use arrow_buffer::NullBuffer;
use longshore_core::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, date_of, split_picos};
use longshore_core::decfloat::DecFloat;
use longshore_core::values::{float_of, real_of};
use longshore_core::{Column, ColumnDefault, ColumnType, Shape, Strings, StringsBuilder, Values};

use super::Conventions;
use super::moment::{Clock, PICO_DIGITS, PICOS_PER_MICRO};
use super::quick_print;

/// Prints the values of one column.
pub struct Printer<'a> {
    ty: ColumnType,
    values: Values,
    nulls: Option<NullBuffer>,
    conventions: &'a Conventions,
}

impl<'a> Printer<'a> {
    /// A printer for an array of type `ty`.
    pub fn new(ty: ColumnType, array: &dyn Array, conventions: &'a Conventions) -> Self {
        Self { ty, values: Values::of(ty, array), nulls: array.nulls().cloned(), conventions }
    }

    /// Appends a row's value, text in UTF-8. Returns false for NULL.
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> bool {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return false;
        }
        match &self.values {
            Values::Ints(values) => write_number(self.ty, values[row].into(), self.conventions, out),
            Values::Wide(values) => write_number(self.ty, values[row], self.conventions, out),
            Values::Strings(values) => match values.get(row) {
                bytes if self.ty.is_text() || self.ty.is_binary() && self.conventions.del => {
                    out.extend_from_slice(bytes)
                }
                bytes if self.ty.is_binary() => out.extend_from_slice(hex::encode_upper(bytes).as_bytes()),
                bytes => with_point(
                    &DecFloat::decode(bytes).map(|value| value.to_string()).unwrap_or_default(),
                    self.conventions,
                    out,
                ),
            },
        }
        true
    }

    /// Every row's value, with nothing for NULL.
    pub fn all(&self) -> Strings {
        let (conventions, nulls) = (self.conventions, self.nulls.as_ref());
        let quickly = match (&self.values, self.ty) {
            (Values::Strings(values), ty) if ty.is_text() || ty.is_binary() && conventions.del => {
                let holds_bytes =
                    |nulls: &NullBuffer| (!nulls.inner()).set_indices().any(|row| !values.get(row).is_empty());
                (!nulls.is_some_and(holds_bytes)).then(|| values.clone())
            }
            (Values::Ints(values), ty) if ty.bounds().is_some() => {
                quick_print::numbers(values, nulls, ty.scale().into(), conventions.point)
            }
            (Values::Wide(values), ty) if ty.bounds().is_some() => {
                let narrow: Option<Vec<i64>> = values.iter().map(|&value| value.try_into().ok()).collect();
                narrow.and_then(|values| quick_print::numbers(&values, nulls, ty.scale().into(), conventions.point))
            }
            (Values::Ints(days), ColumnType::Date) if conventions.date.is_none() => quick_print::dates(days, nulls),
            (Values::Ints(micros), ColumnType::Timestamp { precision, zoned: false })
                if conventions.timestamp.is_none() =>
            {
                quick_print::timestamps(micros, nulls, precision.into())
            }
            _ => None,
        };
        quickly.unwrap_or_else(|| {
            let mut texts = StringsBuilder::new(self.values.len(), 12 * self.values.len());
            for row in 0..self.values.len() {
                self.write(row, &mut texts.bytes);
                texts.end_string();
            }
            texts.finish()
        })
    }

    /// The first row whose text in `printed` lacks some of its value, as under a pattern it may.
    pub fn first_inexact(&self, printed: &Strings) -> Option<usize> {
        let Conventions { date, time, timestamp, .. } = self.conventions;
        let reads_as = |row: usize, value: i128| {
            super::value::read(self.ty, printed.get(row), self.conventions, &mut 0) == Ok(value)
        };
        let mut rows = (0..printed.len()).filter(|&row| self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        match (&self.values, self.ty, date, time, timestamp) {
            (Values::Ints(values), ColumnType::Date, Some(_), ..)
            | (Values::Ints(values), ColumnType::Time, _, Some(_), _)
            | (Values::Ints(values), ColumnType::Timestamp { .. }, .., Some(_)) => {
                rows.find(|&row| !reads_as(row, values[row].into()))
            }
            (Values::Wide(values), ColumnType::Timestamp { .. }, .., Some(_)) => {
                rows.find(|&row| !reads_as(row, values[row]))
            }
            _ => None,
        }
    }

    /// A row's value, or `None` for NULL.
    pub fn text(&self, row: usize) -> Option<String> {
        let mut bytes = Vec::new();
        self.write(row, &mut bytes).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// The text of the value that a column takes where an input has none, unless that is NULL.
pub fn default_text(column: &Column, now: SystemTime) -> Option<String> {
    match column.default.as_ref()? {
        ColumnDefault::Constant(text) => Some(text.clone()),
        ColumnDefault::Now => Some(now_as(column.ty, now)),
    }
}

/// A moment in UTC, spelled as a value of a date, time or timestamp type.
pub fn now_as(ty: ColumnType, now: SystemTime) -> String {
    let micros = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as i64;
    let (ty, value) = match ty {
        ColumnType::Date => (ty, micros / MICROS_PER_DAY),
        ColumnType::Timestamp { precision, zoned } => {
            let precision = precision.min(6);
            (ColumnType::Timestamp { precision, zoned }, micros - micros % 10i64.pow((6 - precision).into()))
        }
        _ => (ColumnType::Time, micros % MICROS_PER_DAY / MICROS_PER_SECOND),
    };
    let mut text = Vec::new();
    write_number(ty, value.into(), &Conventions::PLAIN, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

/// Printed times and timestamps in Db2's form, such as `2024-03-07-13.05.00`.
pub fn with_dots(ty: ColumnType, printed: Strings) -> Strings {
    let places: &[(usize, u8)] = match ty {
        ColumnType::Time => &[(2, b'.'), (5, b'.')],
        ColumnType::Timestamp { .. } => &[(10, b'-'), (13, b'.'), (16, b'.')],
        _ => return printed,
    };
    let mut bytes = printed.bytes.to_vec();
    for (&start, _) in printed.offsets.iter().zip(printed.lengths()).filter(|(_, length)| *length > 0) {
        places.iter().for_each(|&(place, byte)| bytes[start as usize + place] = byte);
    }
    Strings { bytes: bytes.into(), ..printed }
}

fn with_point(text: &str, conventions: &Conventions, out: &mut Vec<u8>) {
    out.extend(text.bytes().map(|byte| if byte == b'.' { conventions.point } else { byte }));
}

/// Appends a value that [`Values`] holds as a number.
#[inline(always)]
pub(crate) fn write_number(ty: ColumnType, value: i128, conventions: &Conventions, out: &mut Vec<u8>) {
    let mut float = |text: &str| match text.strip_suffix("inf") {
        Some(sign) => out.extend_from_slice(format!("{sign}Infinity").as_bytes()),
        None if conventions.point == b'.' => out.extend_from_slice(text.as_bytes()),
        None => with_point(text, conventions, out),
    };
    match ty {
        ColumnType::Real => float(ryu::Buffer::new().format(real_of(value as i64))),
        ColumnType::Double => float(ryu::Buffer::new().format(float_of(value as i64))),
        ColumnType::Boolean if conventions.del => out.push(b'0' + u8::from(value != 0)),
        ColumnType::Boolean => out.extend_from_slice(if value == 0 { b"false" } else { b"true" }),
        ColumnType::Date => match &conventions.date {
            Some(pattern) => pattern.write(value as i64, Clock::default(), out),
            None => write_date(value as i64, out),
        },
        ColumnType::Time => match &conventions.time {
            Some(pattern) => pattern.write(0, Clock { seconds: value as i64, ..Clock::default() }, out),
            None => write_time(value as i64, out),
        },
        ColumnType::Timestamp { precision, zoned } => {
            let (micros, picos) = if ty.shape() == Shape::Wide { split_picos(value) } else { (value as i64, 0) };
            let (day, in_day) = (micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY));
            let picos = (in_day % MICROS_PER_SECOND) as u64 * PICOS_PER_MICRO + u64::from(picos);
            // A query's result may have more digits than the column that it came from.
            let digits = (precision.into()..PICO_DIGITS)
                .find(|digits| picos.is_multiple_of(10u64.pow(PICO_DIGITS - digits)))
                .unwrap_or(PICO_DIGITS);
            let clock = Clock { seconds: in_day / MICROS_PER_SECOND, picos, digits };
            match &conventions.timestamp {
                Some(pattern) => pattern.write(day, clock, out),
                None => write_timestamp(day, clock, out),
            }
            out.extend_from_slice(if zoned { b"+00:00" } else { b"" });
        }
        _ => {
            let (mut buffer, scale) = (itoa::Buffer::new(), usize::from(ty.scale()));
            let digits = match u64::try_from(value.unsigned_abs()) {
                Ok(narrow) => buffer.format(narrow),
                Err(_) => buffer.format(value.unsigned_abs()),
            };
            let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
            out.extend((value < 0).then_some(b'-'));
            out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
            out.extend((scale > 0).then_some(conventions.point));
            out.resize(out.len() + scale - fraction.len(), b'0');
            out.extend_from_slice(fraction);
        }
    }
}

fn two_digits(number: i64) -> [u8; 2] {
    [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]
}

#[inline(always)]
fn write_date(day: i64, out: &mut Vec<u8>) {
    match date_of(day) {
        (year @ 0..=9999, month, day) => {
            let [[a, b], [c, d], [e, f], [g, h]] = [year / 100, year, month.into(), day.into()].map(two_digits);
            out.extend([a, b, c, d, b'-', e, f, b'-', g, h]);
        }
        // Only a query's arithmetic gets here.
        (year, month, day) => drop(write!(out, "{year:+05}-{month:02}-{day:02}")),
    }
}

fn write_time(seconds: i64, out: &mut Vec<u8>) {
    let [[a, b], [c, d], [e, f]] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(two_digits);
    out.extend([a, b, b':', c, d, b':', e, f]);
}

fn write_timestamp(day: i64, clock: Clock, out: &mut Vec<u8>) {
    write_date(day, out);
    out.push(b' ');
    write_time(clock.seconds, out);
    if clock.digits > 0 {
        // A leading 1 keeps the zeros.
        let mut buffer = itoa::Buffer::new();
        out.push(b'.');
        out.extend_from_slice(
            &buffer.format(clock.picos + 10u64.pow(PICO_DIGITS)).as_bytes()[1..=clock.digits as usize],
        );
    }
}
