//! Quick printers for whole columns of the commonest types.
//!
//! The digits of 64 values are made in words without a branch, which compilers turn into vector
//! instructions, and then placed by moves of a fixed size. Each printer gives what the general one
//! would, or declines the column.

use arrow_buffer::NullBuffer;
use longshore_core::Strings;
use longshore_core::calendar::{DAYS, MICROS_PER_DAY, MICROS_PER_SECOND, common_date_of};
use longshore_core::simd::vectorized;

use super::quick::{LANES, ZEROS};

const EIGHT: u64 = 100_000_000;
/// The most bytes that a printer writes for a value, its excess included.
const ROOM: usize = 48;

/// The eight digits of a number, the first in the lowest byte.
#[inline(always)]
pub fn digits_of(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7F_0000_007F;
    let pairs = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (pairs * 103) >> 10 & 0x000F_000F_000F_000F;
    tens | (pairs - 10 * tens) << 8
}

/// `words` makes a value's digits, and `place` writes them and returns their length.
#[inline(always)]
fn each<const N: usize>(
    values: &[i64],
    nulls: Option<&NullBuffer>,
    longest: usize,
    words: impl Fn(i64) -> [u64; N] + Copy,
    place: impl Fn(i64, [u64; N], &mut [u8; ROOM]) -> usize + Copy,
) -> Option<Strings> {
    let (mut bytes, mut offsets, mut end) = (vec![0; values.len() * longest + ROOM], vec![0; values.len() + 1], 0);
    let valid: Option<Vec<u64>> = nulls.map(|nulls| nulls.inner().bit_chunks().iter_padded().collect());
    vectorized(
        #[inline(always)]
        || {
            for (block, (values, offsets)) in values.chunks(LANES).zip(offsets[1..].chunks_mut(LANES)).enumerate() {
                let mut numbers = [0; LANES];
                numbers[..values.len()].copy_from_slice(values);
                let made = words_of(&numbers, words);
                let valid = valid.as_ref().map_or(u64::MAX, |valid| valid[block]);
                end = place_block((&numbers, &made, valid), place, (&mut bytes, offsets, end))?;
            }
            Some(())
        },
    )?;
    Some(Strings { offsets: offsets.into(), bytes: bytes.into() })
}

#[inline(always)]
fn words_of<const N: usize>(numbers: &[i64; LANES], words: impl Fn(i64) -> [u64; N]) -> [[u64; LANES]; N] {
    let mut made = [[0; LANES]; N];
    for lane in 0..LANES {
        let words = words(numbers[lane]);
        (0..N).for_each(|word| made[word][lane] = words[word]);
    }
    made
}

/// `valid` has a bit for each value that takes room. Returns the new end.
#[inline(always)]
fn place_block<const N: usize>(
    (numbers, made, valid): (&[i64; LANES], &[[u64; LANES]; N], u64),
    place: impl Fn(i64, [u64; N], &mut [u8; ROOM]) -> usize,
    (bytes, offsets, mut end): (&mut [u8], &mut [i32], usize),
) -> Option<usize> {
    for (lane, offset) in offsets.iter_mut().enumerate().take(LANES) {
        let length =
            place(numbers[lane], std::array::from_fn(|word| made[word][lane]), bytes[end..].first_chunk_mut()?);
        end += length * (valid >> lane & 1) as usize;
        *offset = end as i32;
    }
    Some(end)
}

fn bounds(values: &[i64]) -> (i64, i64) {
    vectorized(
        #[inline(always)]
        || values.iter().fold((0, 0), |(least, most), &value| (value.min(least), value.max(most))),
    )
}

#[inline(always)]
fn put<const BYTES: usize>(out: &mut [u8; ROOM], at: usize, bytes: [u8; BYTES]) {
    out[at % 32..][..BYTES].copy_from_slice(&bytes);
}

/// Exact numbers of up to 16 digits.
pub fn numbers(values: &[i64], nulls: Option<&NullBuffer>, scale: usize, point: u8) -> Option<Strings> {
    let (least, most) = bounds(values);
    macro_rules! placed {
        ($value:ident, $digits:expr, $zeros:expr, $out:ident) => {{
            let (digits, count, sign) = ($digits, size_of_val(&$zeros), usize::from($value < 0));
            let leading = (digits.trailing_zeros() as usize / 8).min(count - 1 - scale);
            let point_at = sign + count - scale - leading;
            $out[0] = b'-';
            put($out, sign, ((digits | $zeros) >> (8 * leading)).to_le_bytes());
            if scale > 0 {
                put($out, point_at, [point]);
                put($out, point_at + 1, ((digits | $zeros) >> (8 * (count - scale))).to_le_bytes());
            }
            point_at + scale + usize::from(scale > 0)
        }};
    }
    match least.unsigned_abs().max(most.unsigned_abs()) {
        ..EIGHT if scale < 8 => each(
            values,
            nulls,
            10,
            #[inline(always)]
            |value| [digits_of(value.unsigned_abs() as u32)],
            #[inline(always)]
            move |value, [digits], out| placed!(value, digits, ZEROS, out),
        ),
        greatest if greatest < EIGHT * EIGHT && scale < 16 => each(
            values,
            nulls,
            18,
            #[inline(always)]
            |value| {
                [digits_of((value.unsigned_abs() / EIGHT) as u32), digits_of((value.unsigned_abs() % EIGHT) as u32)]
            },
            #[inline(always)]
            move |value, [high, low], out| {
                placed!(
                    value,
                    u128::from(high) | u128::from(low) << 64,
                    u128::from(ZEROS) << 64 | u128::from(ZEROS),
                    out
                )
            },
        ),
        _ => None,
    }
}

#[inline(always)]
fn date_digits(day: i32) -> u64 {
    let (year, month, day) = common_date_of(day);
    digits_of(year * 10_000 + month * 100 + day) | ZEROS
}

#[inline(always)]
fn put_date(digits: u64, out: &mut [u8; ROOM]) {
    const HYPHENS: u64 = 0x2D00_002D_0000_0000;
    put(out, 0, (digits & 0xFFFF_FFFF | (digits >> 32 & 0xFFFF) << 40 | HYPHENS).to_le_bytes());
    put(out, 8, ((digits >> 48) as u16).to_le_bytes());
}

/// Dates of the years 1 to 9999.
pub fn dates(days: &[i64], nulls: Option<&NullBuffer>) -> Option<Strings> {
    let (least, most) = bounds(days);
    (DAYS.contains(&least) && DAYS.contains(&most)).then_some(())?;
    each(
        days,
        nulls,
        10,
        #[inline(always)]
        |day| [date_digits(day as i32)],
        #[inline(always)]
        |_, [digits], out| (put_date(digits, out), 10).1,
    )
}

/// Timestamps of those years that have no more than `precision` digits, at most 6.
pub fn timestamps(micros: &[i64], nulls: Option<&NullBuffer>, precision: usize) -> Option<Strings> {
    const COLONS: u64 = 0x0000_3A00_003A_0000;
    let ((least, most), step) = (bounds(micros), 10i64.pow(6 - precision as u32));
    let in_years = [least, most].iter().all(|micros| DAYS.contains(&micros.div_euclid(MICROS_PER_DAY)));
    (in_years && (step == 1 || micros.iter().all(|micros| micros % step == 0))).then_some(())?;
    each(
        micros,
        nulls,
        26,
        #[inline(always)]
        |micros| {
            let (day, in_day) = (micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY));
            let (seconds, fraction) = ((in_day / MICROS_PER_SECOND) as u32, (in_day % MICROS_PER_SECOND) as u32);
            let time = digits_of(seconds / 3600 * 1_000_000 + seconds / 60 % 60 * 1000 + seconds % 60);
            [date_digits(day as i32), time | ZEROS | COLONS, digits_of(fraction) | ZEROS]
        },
        #[inline(always)]
        move |_, [date, time, fraction], out| {
            put_date(date, out);
            put(out, 18, fraction.to_le_bytes());
            put(out, 11, time.to_le_bytes());
            (out[10], out[19]) = (b' ', b'.');
            19 + precision + usize::from(precision > 0)
        },
    )
}

#[cfg(test)]
mod tests {
    use longshore_core::{ColumnType, Values};

    use super::super::{Conventions, Printer};
    use super::*;

    #[test]
    fn whole_columns_print_as_single_values_do() {
        let mut random = fastrand::Rng::with_seed(24);
        for _ in 0..1500 {
            let (ty, values) = match (random.u8(..3), random.u8(..=6), random.u32(5..64)) {
                (0, ..) => (ColumnType::Date, DAYS.start() - 100..=DAYS.end() + 100),
                (1, precision, _) => {
                    (ColumnType::timestamp(precision), DAYS.start() * MICROS_PER_DAY..=DAYS.end() * MICROS_PER_DAY)
                }
                (.., shift) => (
                    ColumnType::Decimal { precision: 18, scale: random.u8(..18) },
                    i64::MIN >> shift..=i64::MAX >> shift,
                ),
            };
            let step = if ty == ColumnType::Date { 1 } else { 10i64.pow(random.u32(..7)) };
            let values: Vec<_> =
                (0..70).map(|_| (random.i64(values.clone()) >> random.u32(..3).pow(5)) / step * step).collect();
            let nulls = random.bool().then(|| values.iter().map(|_| random.bool()).collect());
            let array = Values::Ints(values.into()).into_array(ty, nulls).unwrap();
            let printer = Printer::new(ty, &array, &Conventions::PLAIN);
            let all = printer.all();
            assert!((0..70).all(|row| all.get(row) == printer.text(row).unwrap_or_default().as_bytes()), "{ty}");
        }
    }
}
