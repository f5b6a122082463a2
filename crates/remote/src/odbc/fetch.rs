//! Reading a result: in blocks of rows where every value can be had whole that way, and else row by row.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use longshore_core::values::{float_key, real_key};
use longshore_core::{Batch, ColumnType, Error, MAX_LOB_LENGTH, Result, Strings, StringsBuilder, Values};

use super::ffi::{Buffer, C_BIGINT, C_BINARY, C_CHAR, C_DOUBLE, C_FLOAT, C_WCHAR, Link, NULL_DATA, Statement};
use super::types::c_type;
use crate::connection::{BATCH, Deliver};
use crate::{Dialect, Field};

/// A block has up to so many bytes, and rows.
const BLOCK: (usize, usize) = (1 << 20, 2048);
/// The slot of a value whose length is open, where a longer one can be fetched again.
const OPEN_SLOT: usize = 1024;
const GETDATA_EXTENSIONS: u16 = 81;
const IN_BLOCKS_AND_BOUND: u8 = 0b1100;

/// One column's values as the driver gives them.
struct Builder {
    c_type: i16,
    /// Whether a comma in them is a decimal point.
    is_number: bool,
    ints: Vec<i64>,
    strings: StringsBuilder,
    valid: BooleanBufferBuilder,
}

impl Builder {
    fn new(c_type: i16, is_number: bool) -> Self {
        Self {
            c_type,
            is_number,
            ints: Vec::new(),
            strings: StringsBuilder::new(0, 0),
            valid: BooleanBufferBuilder::new(0),
        }
    }

    /// Takes the first `length` bytes of `rest`, or NULL.
    #[inline(always)]
    fn push(&mut self, rest: &[u8], length: Option<usize>) {
        self.valid.append(length.is_some());
        let eight = || rest.first_chunk().copied().filter(|_| length.is_some()).unwrap_or_default();
        match self.c_type {
            C_BIGINT => self.ints.push(i64::from_le_bytes(eight())),
            C_DOUBLE => self.ints.push(float_key(f64::from_le_bytes(eight()))),
            C_FLOAT => self.ints.push(real_key(f32::from_le_bytes(rest.first_chunk().copied().unwrap_or_default()))),
            C_WCHAR => {
                let units = rest[..length.unwrap_or(0)].as_chunks().0.iter().map(|unit| u16::from_le_bytes(*unit));
                for character in char::decode_utf16(units) {
                    match character {
                        Ok(character) => {
                            self.strings.bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes())
                        }
                        // It stays what it is, which is not UTF-8, and so its row is rejected.
                        Err(half) => {
                            let unit = half.unpaired_surrogate();
                            self.strings.bytes.extend([
                                0xED,
                                0x80 | (unit >> 6) as u8 & 0x3F,
                                0x80 | unit as u8 & 0x3F,
                            ]);
                        }
                    }
                }
                self.strings.end_string();
            }
            _ => self.strings.push_from(rest, 0, length.unwrap_or(0)),
        }
    }

    fn take(&mut self) -> Result<(ColumnType, ArrayRef)> {
        let Self { c_type, is_number, ints, mut strings, mut valid } =
            std::mem::replace(self, Self::new(self.c_type, self.is_number));
        let nulls = Some(NullBuffer::new(valid.finish())).filter(|nulls| nulls.null_count() > 0);
        if is_number {
            strings.bytes.iter_mut().for_each(|byte| *byte = if *byte == b',' { b'.' } else { *byte });
        }
        let ty = match c_type {
            C_BIGINT => ColumnType::BigInt,
            C_DOUBLE => ColumnType::Double,
            C_FLOAT => ColumnType::Real,
            _ => return strings_as(c_type == C_BINARY, strings.finish(), nulls),
        };
        Ok((ty, Values::Ints(ints.into()).into_array(ty, nulls)?))
    }
}

/// Strings as bytes or as text. Text that is not UTF-8 goes on as bytes, so that only its own rows are rejected.
pub fn strings_as(is_binary: bool, strings: Strings, nulls: Option<NullBuffer>) -> Result<(ColumnType, ArrayRef)> {
    let values = Values::Strings(strings);
    let typed = |ty| values.clone().into_array(ty, nulls.clone()).map(|array| (ty, array));
    let bytes = || typed(ColumnType::Blob(MAX_LOB_LENGTH));
    if is_binary { bytes() } else { typed(ColumnType::Clob(MAX_LOB_LENGTH)).or_else(|_| bytes()) }
}

/// The bytes that hold any value of a field, with a terminator, unless its length is open.
fn slot(field: &Field, c_type: i16) -> Option<usize> {
    match (c_type, field.column.ty.length().map(|length| length as usize)) {
        (C_BIGINT | C_DOUBLE, _) => Some(8),
        (C_FLOAT, _) => Some(4),
        (_, None) => Some(64),
        (_, Some(length)) if length > longshore_core::MAX_VARCHAR_LENGTH as usize => None,
        (C_BINARY, length) => length,
        (_, Some(length)) => Some(4 * length + 4),
    }
}

pub fn all(
    link: &Arc<Link>,
    mut statement: Statement,
    fields: &[Field],
    dialect: Dialect,
    deliver: Deliver,
) -> Result<()> {
    let mut builders: Vec<_> =
        fields.iter().map(|field| Builder::new(c_type(field, dialect), field.column.ty.is_number())).collect();
    let fetches_again = link.info(GETDATA_EXTENSIONS)[0] & IN_BLOCKS_AND_BOUND == IN_BLOCKS_AND_BOUND;
    let slot = |(field, builder): (&Field, &Builder)| match slot(field, builder.c_type) {
        own if fetches_again => Some(own.unwrap_or(OPEN_SLOT).min(OPEN_SLOT)),
        own => own,
    };
    let slots: Vec<usize> = fields.iter().zip(&builders).map(slot).collect::<Option<_>>().unwrap_or_default();
    let most = if slots.is_empty() { 1 } else { (BLOCK.0 / slots.iter().sum::<usize>()).clamp(1, BLOCK.1) };
    statement.bind(
        slots.iter().zip(&builders).map(|(&width, builder)| Buffer::new(link, builder.c_type, width, most)).collect(),
        most,
    )?;
    let (mut rows, mut whole) = (0, Vec::new());
    loop {
        let fetched = statement.fetch()?;
        for (column, builder) in builders.iter_mut().enumerate() {
            let (buffer, terminator) = (
                statement.buffers().get(column),
                [C_CHAR, C_WCHAR].iter().position(|&own| own == builder.c_type).map_or(0, |at| at + 1),
            );
            for row in 0..fetched {
                match buffer.map(|buffer| (&buffer.bytes()[row * buffer.width..], buffer.length(row), buffer.width)) {
                    Some((rest, NULL_DATA, _)) => builder.push(rest, None),
                    Some((rest, length @ 0.., width)) if length as usize + terminator <= width => {
                        builder.push(rest, Some(length as usize))
                    }
                    Some(_) if !fetches_again => {
                        let name = &fields[column].label;
                        return Err(Error::refused(format!(
                            "a value of column {name} is longer than the driver has said; CAST it to a LOB in the query"
                        )));
                    }
                    _ => {
                        buffer.map(|_| statement.position(row)).transpose()?;
                        whole.clear();
                        let is_value = statement.get(column, builder.c_type, &mut whole)?;
                        builder.push(&whole, is_value.then_some(whole.len()));
                    }
                }
            }
        }
        rows += fetched;
        longshore_core::activity::count_read(fetched * slots.iter().sum::<usize>().max(whole.len()));
        let bytes = builders.iter().map(|builder| builder.strings.bytes.len() + 8 * rows).sum::<usize>();
        if rows > 0 && (fetched == 0 || bytes >= BATCH.0 || rows >= BATCH.1) {
            let (types, columns) = builders.iter_mut().map(Builder::take).collect::<Result<_>>()?;
            deliver(Batch { types, columns, rows: std::mem::take(&mut rows) })?;
        }
        if fetched == 0 {
            return Ok(());
        }
    }
}
