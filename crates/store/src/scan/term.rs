//! Arithmetic on exact numbers in 64 bits, for pages whose bounds show that it cannot overflow.

use arrow_buffer::ScalarBuffer;
use longshore_core::simd::vectorized;

/// An expression over unscaled numbers.
#[derive(Clone, Debug, PartialEq)]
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

    /// Its values in the rows from `first` on: either a column's own, or written to `out`.
    pub(super) fn compute<'a>(
        &self,
        columns: &'a [(usize, ScalarBuffer<i64>)],
        first: usize,
        out: &'a mut [i64],
    ) -> &'a [i64] {
        match self {
            Self::Column(column) => columns
                .iter()
                .find(|(own, _)| own == column)
                .map_or(&[][..], |(_, values)| &values[first..first + out.len()]),
            Self::Constant(number) => (out.fill(*number), out).1,
            Self::Bounded(term, _) => term.compute(columns, first, out),
            Self::Sum(parts) => combine(parts, columns, first, out, i64::wrapping_add),
            Self::Product(parts) => combine(parts, columns, first, out, i64::wrapping_mul),
        }
    }
}

fn combine<'a>(
    parts: &[Term; 2],
    columns: &[(usize, ScalarBuffer<i64>)],
    first: usize,
    out: &'a mut [i64],
    with: impl Fn(i64, i64) -> i64,
) -> &'a [i64] {
    let room = |term: &Term| if let Term::Column(_) = term { Vec::new() } else { vec![0; out.len()] };
    let own = |term: &Term| {
        if let Term::Column(column) = term { columns.iter().find(|(own, _)| own == column) } else { None }
    };
    let (mut left_room, mut right_room) = (room(&parts[0]), room(&parts[1]));
    let left =
        own(&parts[0]).map_or_else(|| parts[0].compute(columns, first, &mut left_room), |(_, values)| &values[first..]);
    let right = own(&parts[1])
        .map_or_else(|| parts[1].compute(columns, first, &mut right_room), |(_, values)| &values[first..]);
    vectorized(
        #[inline(always)]
        || out.iter_mut().zip(left.iter().zip(right)).for_each(|(out, (&left, &right))| *out = with(left, right)),
    );
    out
}
