//! Batches as the data of COPY: binary where each column has the server's own type, and else text.

use longshore_core::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use longshore_core::values::{float_of, real_of};
use longshore_core::{Batch, ColumnType, Values};
use longshore_formats::text::{Conventions, Printer};

use super::types::EPOCH_DAYS;

/// The signature, and no flags or extension.
pub const BINARY_HEADER: &[u8] = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0";

#[inline(always)]
fn put<const BYTES: usize>(value: [u8; BYTES], out: &mut Vec<u8>) {
    out.extend_from_slice(&(BYTES as u32).to_be_bytes());
    out.extend_from_slice(&value);
}

/// Divides in 64 bits where it can, which is far quicker.
#[inline(always)]
fn split(value: u128, divisor: u64) -> (u128, u16) {
    match u64::try_from(value) {
        Ok(narrow) => ((narrow / divisor).into(), (narrow % divisor) as u16),
        Err(_) => (value / u128::from(divisor), (value % u128::from(divisor)) as u16),
    }
}

#[inline(always)]
fn put_numeric(value: i128, scale: u8, out: &mut Vec<u8>) {
    // Digits of base 10,000 are aligned at the point, so the last one may need zeros.
    let (mut rest, last) = match value.unsigned_abs() {
        all if scale % 4 == 1 => (split(all, 10).0, split(all, 10).1 * 1000),
        all if scale % 4 == 2 => (split(all, 100).0, split(all, 100).1 * 100),
        all if scale % 4 == 3 => (split(all, 1000).0, split(all, 1000).1 * 10),
        all => split(all, 10_000),
    };
    let (mut words, mut first) = ([[0; 2]; 18], 17);
    words[first] = last.to_be_bytes();
    while rest > 0 {
        let digit;
        ((rest, digit), first) = (split(rest, 10_000), first - 1);
        words[first] = digit.to_be_bytes();
    }
    let count = (words.len() - first) as i16;
    let head = [
        0,
        8 + 2 * count,
        count,
        count - 1 - i16::from(scale.div_ceil(4)),
        if value < 0 { 0x4000 } else { 0 },
        scale.into(),
    ];
    words[first - head.len()..first].copy_from_slice(&head.map(i16::to_be_bytes));
    out.extend_from_slice(words[first - head.len()..].as_flattened());
}

/// `on_row` may empty `out` after each row, as it may for its sibling.
pub fn binary(batch: &Batch, out: &mut Vec<u8>, on_row: &mut impl FnMut(&mut Vec<u8>)) {
    let columns: Vec<_> =
        (0..batch.types.len()).map(|at| (batch.types[at], batch.values(at), batch.columns[at].nulls())).collect();
    out.extend_from_slice(BINARY_HEADER);
    for row in 0..batch.rows {
        out.extend_from_slice(&(columns.len() as u16).to_be_bytes());
        for (ty, values, nulls) in &columns {
            match (values, *ty) {
                _ if nulls.is_some_and(|nulls| nulls.is_null(row)) => out.extend_from_slice(&[0xFF; 4]),
                (Values::Strings(strings), _) => {
                    out.extend_from_slice(&(strings.get(row).len() as u32).to_be_bytes());
                    out.extend_from_slice(strings.get(row));
                }
                (Values::Wide(values), ty) => put_numeric(values[row], ty.scale(), out),
                (Values::Ints(values), ty) => match (values[row], ty) {
                    (value, ColumnType::Boolean) => put([value as u8], out),
                    (value, ColumnType::SmallInt) => put((value as i16).to_be_bytes(), out),
                    (value, ColumnType::Integer) => put((value as i32).to_be_bytes(), out),
                    (value, ColumnType::Decimal { scale, .. }) => put_numeric(value.into(), scale, out),
                    (value, ColumnType::Real) => put(real_of(value).to_be_bytes(), out),
                    (value, ColumnType::Double) => put(float_of(value).to_be_bytes(), out),
                    (value, ColumnType::Date) => put(((value - EPOCH_DAYS) as i32).to_be_bytes(), out),
                    (value, ColumnType::Time) => put((value * MICROS_PER_SECOND).to_be_bytes(), out),
                    (value, ColumnType::Timestamp { .. }) => {
                        put((value - EPOCH_DAYS * MICROS_PER_DAY).to_be_bytes(), out)
                    }
                    (value, _) => put(value.to_be_bytes(), out),
                },
            }
        }
        on_row(out);
    }
    out.extend_from_slice(&[0xFF; 2]);
}

pub fn text(batch: &Batch, out: &mut Vec<u8>, on_row: &mut impl FnMut(&mut Vec<u8>)) {
    let print = |(&ty, array): (&ColumnType, &arrow_array::ArrayRef)| {
        (ty, Printer::new(ty, array, &Conventions::PLAIN).all(), array.nulls().cloned())
    };
    let columns: Vec<_> = batch.types.iter().zip(&batch.columns).map(print).collect();
    let is_special = |byte: &u8| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r');
    for row in 0..batch.rows {
        for (ty, texts, nulls) in &columns {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                out.extend_from_slice(b"\\N\t");
                continue;
            }
            out.extend_from_slice(if ty.is_binary() { br"\\x" } else { b"" });
            let mut rest = texts.get(row);
            while let Some(at) = rest.iter().position(is_special) {
                out.extend_from_slice(&rest[..at]);
                out.extend(rest[at].escape_ascii());
                rest = &rest[at + 1..];
            }
            out.extend_from_slice(rest);
            out.push(b'\t');
        }
        out.pop();
        out.push(b'\n');
        on_row(out);
    }
}
