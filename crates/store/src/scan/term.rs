//! Arithmetic on exact numbers in 64 bits, for pages whose bounds show that it cannot overflow.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;
use longshore_core::simd::vectorized;
use serde::{Deserialize, Serialize};

/// An expression over unscaled numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Term {
    /// A column of a type that 64 bits hold.
    Column(usize),
    /// A number.
    Constant(i64),
    /// The sum of two terms.
    Sum(Box<[Term; 2]>),
    /// Their product.
    Product(Box<[Term; 2]>),
    /// A term whose type has these bounds.
    Bounded(Box<Term>, (i128, i128)),
}

/// Decoded columns, each with its position.
type Columns = [(usize, ScalarBuffer<i64>)];

/// Terms are computed on so many rows at a time, so that their parts stay in cache.
pub const STRIDE: usize = 1024;

impl Term {
    /// Adds its columns.
    pub fn columns(&self, out: &mut Vec<usize>) {
        match self {
            Self::Column(column) => out.extend((!out.contains(column)).then_some(*column)),
            Self::Constant(_) => {}
            Self::Sum(parts) | Self::Product(parts) => parts.iter().for_each(|part| part.columns(out)),
            Self::Bounded(term, _) => term.columns(out),
        }
    }

    /// Its bounds, given those of its columns, if every part of it stays within its type and 64 bits.
    pub(super) fn bounds(&self, of_column: &impl Fn(usize) -> Option<(i64, i64)>) -> Option<(i64, i64)> {
        match self {
            Self::Column(column) => of_column(*column),
            Self::Constant(number) => Some((*number, *number)),
            Self::Sum(parts) => {
                let (a, b) = (parts[0].bounds(of_column)?, parts[1].bounds(of_column)?);
                a.0.checked_add(b.0).zip(a.1.checked_add(b.1))
            }
            Self::Product(parts) => {
                let (a, b) = (parts[0].bounds(of_column)?, parts[1].bounds(of_column)?);
                let corners =
                    [a.0.checked_mul(b.0)?, a.0.checked_mul(b.1)?, a.1.checked_mul(b.0)?, a.1.checked_mul(b.1)?];
                corners.into_iter().min().zip(corners.into_iter().max())
            }
            Self::Bounded(term, (least, greatest)) => {
                term.bounds(of_column).filter(|own| *least <= own.0.into() && *greatest >= own.1.into())
            }
        }
    }

    /// The strides of room that computing it takes.
    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Column(_) | Self::Constant(_) => 1,
            Self::Bounded(term, _) => term.depth(),
            Self::Sum(parts) | Self::Product(parts) => parts[0].depth().max(parts[1].depth()) + 1,
        }
    }

    /// Its values in up to a stride of rows: either a column's own, or written to the start of `room`.
    pub(super) fn compute<'a>(&self, columns: &'a Columns, rows: Range<usize>, room: &'a mut [i64]) -> &'a [i64] {
        match self {
            Self::Column(column) => {
                columns.iter().find(|(own, _)| own == column).map_or(&[], |(_, values)| &values[rows])
            }
            Self::Constant(number) => (room[..rows.len()].fill(*number), &room[..rows.len()]).1,
            Self::Bounded(term, _) => term.compute(columns, rows, room),
            Self::Sum(parts) => combine(parts, columns, rows, room, i64::wrapping_add),
            Self::Product(parts) => combine(parts, columns, rows, room, i64::wrapping_mul),
        }
    }
}

fn combine<'a>(
    parts: &[Term; 2],
    columns: &Columns,
    rows: Range<usize>,
    room: &'a mut [i64],
    with: impl Fn(i64, i64) -> i64 + Copy,
) -> &'a [i64] {
    let (out, room) = room.split_at_mut(STRIDE);
    let out = &mut out[..rows.len()];
    match parts {
        &[Term::Constant(constant), ref other] | &[ref other, Term::Constant(constant)] => {
            let values = other.compute(columns, rows, room);
            vectorized(
                #[inline(always)]
                || each(out, values, move |_, value| with(value, constant)),
            );
        }
        [left, right] => {
            out.copy_from_slice(left.compute(columns, rows.clone(), room));
            let values = right.compute(columns, rows, room);
            vectorized(
                #[inline(always)]
                || each(out, values, with),
            );
        }
    }
    out
}

#[inline(always)]
fn each(out: &mut [i64], values: &[i64], with: impl Fn(i64, i64) -> i64) {
    for (out, &value) in out.iter_mut().zip(values) {
        *out = with(*out, value);
    }
}
