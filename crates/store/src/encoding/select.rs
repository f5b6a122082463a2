//! Reading only some values of an integer stream, and testing its values while they are still packed.
//!
//! Both take a bit for each value that is wanted. A block without one is passed over.

use longshore_core::simd::vectorized;

use super::BLOCK;
use super::bitmap::Bitmap;
use super::ints::{self, CONSTANT, DEPTH, FRAME, OUTLIERS, RUNS, SCALED};
use super::packing::Unpacker;
use super::ranges::{FEW_RANGES, Ranges};
use super::wire::Cursor;

/// The wanted values.
pub fn values(cursor: &mut Cursor, wanted: &Bitmap) -> Option<Vec<i64>> {
    values_within(cursor, wanted, DEPTH, (0, 1))
}

/// Each value is multiplied by the second of `scaling`, and the first is added.
pub(super) fn values_within(
    cursor: &mut Cursor,
    wanted: &Bitmap,
    depth: u8,
    (first, factor): (i64, i64),
) -> Option<Vec<i64>> {
    let (count, scaled) = (wanted.len(), move |value: i64| value.wrapping_mul(factor).wrapping_add(first));
    match cursor.0.first().filter(|_| count > 0) {
        Some(&FRAME) => {
            cursor.byte();
            let (mut values, mut base, mut unpacker) =
                (Vec::with_capacity(wanted.count(true) + 64), 0i64, Unpacker::new());
            for (start, masks) in (0..count).step_by(BLOCK).zip(wanted.blocks()) {
                base = base.wrapping_add(cursor.signed()?);
                let (width, offset) = (cursor.byte()?.into(), scaled(base));
                let block = unpacker.block(cursor, BLOCK.min(count - start), width)?;
                match factor {
                    1 => block.select(masks, move |number| offset.wrapping_add(number as i64), &mut values),
                    _ => block.select(
                        masks,
                        move |number| offset.wrapping_add((number as i64).wrapping_mul(factor)),
                        &mut values,
                    ),
                }
            }
            Some(values)
        }
        Some(&SCALED) => {
            cursor.byte();
            let (own_first, own_factor) = (cursor.signed()?, cursor.number()? as i64);
            values_within(cursor, wanted, depth.checked_sub(1)?, (scaled(own_first), own_factor.wrapping_mul(factor)))
        }
        Some(&OUTLIERS) => {
            cursor.byte();
            let (outliers, depth) = (Bitmap::decode(cursor, count)?, depth.checked_sub(1)?);
            let small = values_within(cursor, &outliers.extract(wanted, false), depth, (first, factor))?;
            let large = values_within(cursor, &outliers.extract(wanted, true), depth, (first, factor))?;
            Some(wanted.extract(&outliers, true).join(&small, &large))
        }
        Some(&RUNS) if 4 * wanted.count(true) < count => {
            cursor.byte();
            let ends = Bitmap::decode(cursor, count)?;
            let of_runs =
                values_within(cursor, &Bitmap::full(ends.count(true)), depth.checked_sub(1)?, (first, factor))?;
            ends.runs_at(wanted, &of_runs)
        }
        _ => {
            let mut values = wanted.keep(ints::decode_within(cursor, count, depth)?);
            if (first, factor) != (0, 1) {
                vectorized(
                    #[inline(always)]
                    || values.iter_mut().for_each(|value| *value = scaled(*value)),
                );
            }
            Some(values)
        }
    }
}

/// The wanted values that are in a few ranges.
pub fn within(cursor: &mut Cursor, wanted: &Bitmap, ranges: &Ranges) -> Option<Bitmap> {
    test(cursor, wanted, ranges, DEPTH)
}

fn test(cursor: &mut Cursor, wanted: &Bitmap, ranges: &Ranges, depth: u8) -> Option<Bitmap> {
    let (count, start) = (wanted.len(), cursor.0);
    let nested =
        |cursor: &mut Cursor, wanted: &Bitmap, ranges: &Ranges| test(cursor, wanted, ranges, depth.checked_sub(1)?);
    if count == 0 {
        return Some(wanted.clone());
    }
    match cursor.byte()? {
        CONSTANT => cursor
            .signed()
            .map(|value| if ranges.covers((value, value)) { wanted.clone() } else { Bitmap::empty(count) }),
        FRAME => {
            let (mut words, mut base, mut unpacker) = (wanted.words().to_vec(), 0i64, Unpacker::new());
            for (start, masks) in (0..count).step_by(BLOCK).zip(words.chunks_mut(BLOCK / 64)) {
                base = base.wrapping_add(cursor.signed()?);
                let width = cursor.byte()?.into();
                let block = unpacker.block(cursor, BLOCK.min(count - start), width)?;
                let touching =
                    ranges.touching((base, base.saturating_add_unsigned(u64::MAX.unbounded_shr(64 - width))));
                block.retain(
                    masks,
                    touching.iter().map(|&(first, last)| {
                        (first.max(base).wrapping_sub(base) as u64, last.wrapping_sub(base) as u64)
                    }),
                );
            }
            Some(Bitmap::new(words, count))
        }
        SCALED => {
            let (first, factor) =
                (i128::from(cursor.signed()?), i128::from(cursor.number().filter(|&factor| factor > 0)?));
            let quotients = ranges.iter().map(|(least, most)| {
                ((least - first + factor - 1).div_euclid(factor), (most - first).div_euclid(factor))
            });
            nested(cursor, wanted, &Ranges::of(quotients))
        }
        OUTLIERS => {
            let outliers = Bitmap::decode(cursor, count)?;
            let small = outliers.deposit(&nested(cursor, &outliers.extract(wanted, false), ranges)?, false);
            Some(small.or(&outliers.deposit(&nested(cursor, &outliers.extract(wanted, true), ranges)?, true)))
        }
        RUNS => {
            let ends = Bitmap::decode(cursor, count)?;
            Some(ends.over_runs(&nested(cursor, &Bitmap::full(ends.count(true)), ranges)?).and(wanted))
        }
        _ => {
            *cursor = Cursor(start);
            Some(among(&ints::decode_within(cursor, count, depth)?, ranges).and(wanted))
        }
    }
}

/// If a stream is stored as runs: their ends, a bit for each that has a wanted value, and the values of those.
pub fn runs(cursor: &mut Cursor, wanted: &Bitmap) -> Option<(Bitmap, Bitmap, Vec<i64>)> {
    cursor.byte().filter(|&scheme| scheme == RUNS)?;
    let ends = Bitmap::decode(cursor, wanted.len())?;
    let runs = ends.runs_with(wanted);
    let values = values_within(cursor, &runs, DEPTH - 1, (0, 1))?;
    Some((ends, runs, values))
}

/// The values that are in some ranges.
pub fn among(values: &[i64], ranges: &Ranges) -> Bitmap {
    match ranges.touching((i64::MIN, i64::MAX)) {
        few if few.len() <= FEW_RANGES => few.iter().fold(Bitmap::empty(values.len()), |any, &(first, last)| {
            any.or(&Bitmap::of(values, move |value| (value >= first) & (value <= last)))
        }),
        _ => Bitmap::of(values, |value| ranges.covers((value, value))),
    }
}
