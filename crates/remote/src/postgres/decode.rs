//! Rows of binary COPY as Arrow arrays.
//!
//! A value that its column's type cannot hold, such as NaN or a date BC, turns that column into text for one batch.

use std::fmt::Write;

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, NullBuffer};
use longshore_core::calendar::{DAYS, MICROS_PER_DAY, MICROS_PER_SECOND, date_of};
use longshore_core::values::{float_key, real_key};
use longshore_core::{Batch, ColumnType, MAX_LOB_LENGTH, POWERS_OF_TEN, Result, Shape, StringsBuilder, Values};
use longshore_formats::text::{Conventions, Printer};

use super::types::EPOCH_DAYS;
use super::wire::garbled;
use crate::Field;

struct Builder {
    ty: ColumnType,
    ints: Vec<i64>,
    wide: Vec<i128>,
    strings: StringsBuilder,
    nulls: Vec<usize>,
    /// The rows whose values the type cannot hold, with their text.
    odd: Vec<(usize, String)>,
}

pub struct Decoder {
    columns: Vec<Builder>,
    pub rows: usize,
    pub bytes: usize,
}

/// A numeric is four words: the count of its digits, the weight of the first, its sign and its scale. Digits are of base 10,000.
#[inline]
fn numeric(bytes: &[u8], scale: u8) -> Option<Result<i128, &'static str>> {
    let [_, weight, sign, _, digits @ ..] = bytes.as_chunks().0 else { return None };
    let Some((last, digits)) = digits.split_last() else {
        return Some(match sign {
            [0xC0, 0] => Err("NaN"),
            [0xD0, 0] => Err("Infinity"),
            [0xF0, 0] => Err("-Infinity"),
            _ => Ok(0),
        });
    };
    let head = digits
        .iter()
        .fold(0i128, |head, digit| head.wrapping_mul(10_000).wrapping_add(u16::from_be_bytes(*digit).into()));
    let last = u16::from_be_bytes(*last);
    let value = match 4 * (i32::from(i16::from_be_bytes(*weight)) - digits.len() as i32) + i32::from(scale) {
        -3 => head.wrapping_mul(10).wrapping_add((last / 1000).into()),
        -2 => head.wrapping_mul(100).wrapping_add((last / 100).into()),
        -1 => head.wrapping_mul(1000).wrapping_add((last / 10).into()),
        zeros => head
            .wrapping_mul(10_000)
            .wrapping_add(last.into())
            .wrapping_mul(*POWERS_OF_TEN.get(usize::try_from(zeros).ok()?)?),
    };
    Some(Ok(if sign[0] == 0 { value } else { value.wrapping_neg() }))
}

/// A date or timestamp outside the years 1 to 9999, as PostgreSQL reads it.
#[cold]
fn far_moment(ty: ColumnType, value: i64) -> String {
    let (per_day, end) = if ty == ColumnType::Date { (1, i32::MAX.into()) } else { (MICROS_PER_DAY, i64::MAX) };
    if value == end || value == !end {
        return if value > 0 { "infinity" } else { "-infinity" }.into();
    }
    let ((year, month, day), micros) = (date_of(value.div_euclid(per_day) + EPOCH_DAYS), value.rem_euclid(per_day));
    let (mut text, seconds) =
        (format!("{:04}-{month:02}-{day:02}", if year > 0 { year } else { 1 - year }), micros / MICROS_PER_SECOND);
    if let ColumnType::Timestamp { zoned, .. } = ty {
        let zone = if zoned { "+00" } else { "" };
        _ = write!(
            text,
            " {:02}:{:02}:{:02}.{:06}{zone}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60,
            micros % MICROS_PER_SECOND
        );
    }
    if year > 0 { text } else { text + " BC" }
}

impl Builder {
    fn new(ty: ColumnType, rows: usize, bytes: usize) -> Self {
        let room = |shape: Shape| if ty.shape() == shape { rows } else { 0 };
        let (ints, wide) = (Vec::with_capacity(room(Shape::Ints)), Vec::with_capacity(room(Shape::Wide)));
        Self {
            ty,
            ints,
            wide,
            strings: StringsBuilder::new(room(Shape::Strings), bytes),
            nulls: Vec::new(),
            odd: Vec::new(),
        }
    }

    fn push_filler(&mut self) {
        match self.ty.shape() {
            Shape::Ints => self.ints.push(0),
            Shape::Wide => self.wide.push(0),
            Shape::Strings => self.strings.end_string(),
        }
    }

    #[inline(always)]
    fn push_moment(&mut self, row: usize, value: i64, per_day: i64) {
        let since_1970 = value.saturating_add(EPOCH_DAYS * per_day);
        if (DAYS.start() * per_day..(DAYS.end() + 1) * per_day).contains(&since_1970) {
            return self.ints.push(since_1970);
        }
        self.odd.push((row, far_moment(self.ty, value)));
        self.push_filler();
    }

    /// Takes the first `length` bytes of `rest`.
    #[inline(always)]
    fn push(&mut self, row: usize, rest: &[u8], length: usize) -> Option<()> {
        let bytes = rest.get(..length)?;
        let (four, eight) =
            (|| Some(i32::from_be_bytes(bytes.try_into().ok()?)), || Some(i64::from_be_bytes(bytes.try_into().ok()?)));
        match self.ty {
            ColumnType::Boolean => self.ints.push((*bytes.first()?).into()),
            ColumnType::SmallInt => self.ints.push(i16::from_be_bytes(bytes.try_into().ok()?).into()),
            ColumnType::Integer => self.ints.push(four()?.into()),
            ColumnType::BigInt => self.ints.push(eight()?),
            ColumnType::Real => self.ints.push(real_key(f32::from_bits(four()? as u32))),
            ColumnType::Double => self.ints.push(float_key(f64::from_bits(eight()? as u64))),
            ColumnType::Time => self.ints.push(eight()? / MICROS_PER_SECOND),
            ColumnType::Date => self.push_moment(row, four()?.into(), 1),
            ColumnType::Timestamp { .. } => self.push_moment(row, eight()?, MICROS_PER_DAY),
            ColumnType::Decimal { precision, scale } => match numeric(bytes, scale)? {
                Ok(value) if precision > ColumnType::NARROW_DIGITS => self.wide.push(value),
                Ok(value) => self.ints.push(value as i64),
                Err(text) => {
                    self.odd.push((row, text.into()));
                    self.push_filler();
                }
            },
            ColumnType::Char(_) => {
                self.strings.push_from(rest, 0, bytes.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1))
            }
            _ => self.strings.push_from(rest, 0, length),
        }
        Some(())
    }

    fn finish(self, rows: usize) -> Result<(ColumnType, ArrayRef)> {
        let mut valid = vec![u64::MAX; if self.nulls.is_empty() { 0 } else { rows.div_ceil(64) }];
        self.nulls.iter().for_each(|row| valid[row / 64] &= !(1 << (row % 64)));
        let nulls = (!valid.is_empty()).then(|| NullBuffer::new(BooleanBuffer::new(valid.into(), 0, rows)));
        let values = match self.ty.shape() {
            Shape::Ints => Values::Ints(self.ints.into()),
            Shape::Wide => Values::Wide(self.wide.into()),
            Shape::Strings => Values::Strings(self.strings.finish()),
        };
        let array = values.into_array(self.ty, nulls.clone())?;
        if self.odd.is_empty() {
            return Ok((self.ty, array));
        }
        let (printed, mut odd) = (Printer::new(self.ty, &array, &Conventions::PLAIN).all(), self.odd.iter().peekable());
        let texts = printed
            .iter()
            .enumerate()
            .map(|(row, text)| odd.next_if(|odd| odd.0 == row).map_or(text, |odd| odd.1.as_bytes()));
        let ty = ColumnType::Clob(MAX_LOB_LENGTH);
        Ok((ty, Values::Strings(texts.collect()).into_array(ty, nulls)?))
    }
}

impl Decoder {
    pub fn new(fields: &[Field]) -> Self {
        Self { columns: fields.iter().map(|field| Builder::new(field.column.ty, 0, 0)).collect(), rows: 0, bytes: 0 }
    }

    /// Takes a row: the count of its values, and each after its length, which is -1 for NULL.
    #[inline]
    pub fn push(&mut self, row: &[u8]) -> Result<()> {
        let mut rest = row.get(2..).unwrap_or_default();
        for column in &mut self.columns {
            let (length, after) = rest.split_first_chunk().ok_or_else(garbled)?;
            rest = match usize::try_from(i32::from_be_bytes(*length)) {
                Ok(length) => column.push(self.rows, after, length).map(|()| &after[length..]).ok_or_else(garbled)?,
                Err(_) => {
                    column.nulls.push(self.rows);
                    column.push_filler();
                    after
                }
            };
        }
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + row.len());
        Ok(())
    }

    /// The rows so far. It makes room for a few more than those.
    pub fn take(&mut self) -> Result<Batch> {
        let (rows, _) = (std::mem::take(&mut self.rows), std::mem::take(&mut self.bytes));
        let take = |column: &mut Builder| {
            let next = Builder::new(column.ty, rows + rows / 16, column.strings.bytes.len() * 17 / 16);
            std::mem::replace(column, next).finish(rows)
        };
        let (types, columns) = self.columns.iter_mut().map(take).collect::<Result<_>>()?;
        Ok(Batch { types, columns, rows })
    }
}
