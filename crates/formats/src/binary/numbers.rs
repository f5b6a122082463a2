//! Integers, floats and decimals in binary forms.
//!
//! [`read`] defines each form. [`read_quickly`] takes the common ones from one or two words of each
//! of 64 fields without a branch, which compilers turn into vector instructions.

use longshore_core::simd::{mask_of, vectorized, words_at};
use longshore_core::values::{float_key, real_key};

use super::Form;
use crate::text::{Span, digits_of};

const LANES: usize = 64;
/// Marks a field that is declined. The one BIGINT and the one NaN that have these bits are declined too.
const DECLINED: i64 = i64::MIN;

/// The bits of up to 16 bytes.
pub fn bits_of(bytes: &[u8], big_endian: bool) -> u128 {
    let then = |bits: u128, &byte: &u8| bits << 8 | u128::from(byte);
    if big_endian { bytes.iter().fold(0, then) } else { bytes.iter().rev().fold(0, then) }
}

/// The number that stands for a field in [`longshore_core::Values`], if the field is valid.
pub fn read(form: Form, big_endian: bool, bytes: &[u8]) -> Option<i128> {
    let (bits, unused) = (|| bits_of(bytes, big_endian), 128usize.saturating_sub(8 * bytes.len()));
    match (form, bytes.len()) {
        (Form::Packed, _) => packed(bytes),
        (Form::Zoned, _) => zoned(bytes),
        (Form::Integer, 1..=8) => Some((bits() << unused) as i128 >> unused),
        (Form::Float, 4) => Some(real_key(f32::from_bits(bits() as u32)).into()),
        (Form::Float, 8) => Some(float_key(f64::from_bits(bits() as u64)).into()),
        (Form::HexFloat, 4 | 8) => Some(float_key(hexadecimal_float((bits() << unused >> 64) as u64)).into()),
        _ => None,
    }
}

/// The double nearest to an S/390 float: a sign, a power of 16 plus 64, and a fraction of 56 bits.
#[inline(always)]
fn hexadecimal_float(bits: u64) -> f64 {
    let power = f64::from_bits((4 * (bits >> 56 & 0x7F) + 1023 - 4 * 64 - 56) << 52);
    f64::from_bits(((bits << 8 >> 8) as i64 as f64 * power).to_bits() | bits & 1 << 63)
}

/// Two digits a byte, and a sign in the last half byte.
fn packed(bytes: &[u8]) -> Option<i128> {
    let (&last, digits) = bytes.split_last()?;
    let (mut valid, mut magnitude) = (last >> 4 <= 9 && last & 15 > 9, 0i128);
    // Nine bytes at a time fit 64 bits.
    for group in digits.chunks(9) {
        let mut part = 0u64;
        for byte in group {
            valid &= (byte >> 4 <= 9) & (byte & 15 <= 9);
            part = part * 100 + u64::from((byte >> 4) * 10 + (byte & 15));
        }
        magnitude = magnitude.checked_mul(longshore_core::POWERS_OF_TEN[2 * group.len()])?.checked_add(part.into())?;
    }
    let magnitude = magnitude.checked_mul(10)?.checked_add((last >> 4).into())?;
    valid.then_some(if matches!(last & 15, 0xB | 0xD) { -magnitude } else { magnitude })
}

/// The last byte of a zoned decimal: its digit, and whether the number is negative. In ASCII the sign
/// is also written as the character that EBCDIC has there, or with the zone 7.
fn last_zoned(byte: u8) -> Option<(u8, bool)> {
    match (byte, byte >> 4, byte & 15) {
        (b'{' | b'}', ..) => Some((0, byte == b'}')),
        (b'A'..=b'I', ..) => Some((byte - b'A' + 1, false)),
        (b'J'..=b'R', ..) => Some((byte - b'J' + 1, true)),
        (_, zone @ (3 | 7 | 0xA..), digit @ ..=9) => Some((digit, matches!(zone, 7 | 0xB | 0xD))),
        _ => None,
    }
}

/// A digit a byte, and a sign with the last.
fn zoned(bytes: &[u8]) -> Option<i128> {
    let (&last, digits) = bytes.split_last()?;
    // EBCDIC's blank-like punctuation has the codes of ASCII's letters, so the two are not mixed.
    let (zone, (digit, negative)) = (if last < 0x80 { 0x30 } else { 0xF0 }, last_zoned(last)?);
    let (mut valid, mut magnitude) = (true, 0i128);
    for group in digits.chunks(18) {
        let mut part = 0u64;
        for &byte in group {
            valid &= (byte ^ zone <= 9) | (byte ^ 0x30 <= 9);
            part = part * 10 + u64::from(byte & 15);
        }
        magnitude = magnitude.checked_mul(longshore_core::POWERS_OF_TEN[group.len()])?.checked_add(part.into())?;
    }
    let magnitude = magnitude.checked_mul(10)?.checked_add(digit.into())?;
    valid.then_some(if negative { -magnitude } else { magnitude })
}

#[inline(always)]
fn signed(magnitude: u64, sign: u64) -> i64 {
    let negative = -i64::from((sign == 0xB) | (sign == 0xD));
    (magnitude as i64 ^ negative).wrapping_sub(negative)
}

/// The number that sixteen half bytes spell, and whether one of them is no digit.
#[inline(always)]
fn sixteen_digits(word: u64) -> (u64, bool) {
    const LOW: u64 = 0x0F0F_0F0F_0F0F_0F0F;
    let (ones, tens) = (word & LOW, word >> 4 & LOW);
    let pairs = word - 6 * tens;
    let fours = pairs - (256 - 100) * (pairs >> 8 & 0x00FF_00FF_00FF_00FF);
    let eights = fours - (65_536 - 10_000) * (fours >> 16 & 0x0000_FFFF_0000_FFFF);
    let invalid = ((ones + 0x0606_0606_0606_0606) | (tens + 0x0606_0606_0606_0606)) & !LOW != 0;
    ((eights >> 32) * 100_000_000 + (eights & 0xFFFF_FFFF), invalid)
}

/// What [`read`] gives for fields of one width, and 0 for NULL; or nothing if any field needs [`read`].
pub fn read_quickly(form: Form, big_endian: bool, width: usize, data: &[u8], spans: &[Span]) -> Option<Vec<i64>> {
    let unused = 8 * 8usize.saturating_sub(width) as u32;
    // The field's last eight bytes, with its most significant first and at the top.
    let top = move |word: u64| if big_endian { word.swap_bytes() << unused } else { word >> unused << unused };
    macro_rules! each {
        ($words:literal, |$last:ident, $before:pat_param| $read:expr) => {
            each_block::<$words>(
                data,
                spans,
                #[inline(always)]
                move |$last, $before| $read,
            )
        };
    }

    match (form, width) {
        (Form::Integer, 1..=8) => each!(1, |word, _| (top(word) as i64 >> unused, false)),
        (Form::Float, 4) => each!(1, |word, _| (real_key(f32::from_bits((top(word) >> 32) as u32)), false)),
        (Form::Float, 8) => each!(1, |word, _| (float_key(f64::from_bits(top(word))), false)),
        (Form::HexFloat, 4 | 8) => each!(1, |word, _| (float_key(hexadecimal_float(top(word))), false)),
        (Form::Packed, 1..=8) => each!(1, |word, _| {
            let word = word.swap_bytes() << unused >> unused;
            let (magnitude, invalid) = sixteen_digits(word >> 4);
            (signed(magnitude, word & 15), invalid | (word & 15 <= 9))
        }),
        (Form::Packed, 9..=16) => each!(2, |word, before| {
            let (word, unused) = (word.swap_bytes(), 8 * (16 - width));
            let ((low, bad_low), (high, bad_high)) =
                (sixteen_digits(word >> 4), sixteen_digits(before.swap_bytes() << unused >> unused));
            let magnitude = high.wrapping_mul(1_000_000_000_000_000).wrapping_add(low);
            (signed(magnitude, word & 15), bad_low | bad_high | (high > 999) | (word & 15 <= 9))
        }),
        _ => None,
    }
}

/// `read` gets the word that ends each field and the word before, and may decline.
#[inline(always)]
fn each_block<const WORDS: usize>(
    data: &[u8],
    spans: &[Span],
    read: impl Fn(u64, u64) -> (i64, bool) + Copy,
) -> Option<Vec<i64>> {
    let (mut numbers, mut declined) = (Vec::with_capacity(spans.len() + LANES), 0);
    let ((whole, rest), mut last) = (spans.as_chunks::<LANES>(), [Span::default(); LANES]);
    last[..rest.len()].copy_from_slice(rest);
    vectorized(
        #[inline(always)]
        || {
            for index in 0..spans.len().div_ceil(LANES) {
                let (block, mut words) = (whole.get(index).unwrap_or(&last), [[0; LANES]; WORDS]);
                for (behind, words) in (8u32..).step_by(8).zip(&mut words) {
                    // At the start of the data a word is read further in, and shifted into place.
                    let (mut places, mut shifts) = ([0; LANES], [0; LANES]);
                    for lane in 0..LANES {
                        let end = (block[lane].start() + block[lane].length()) as u32;
                        (places[lane], shifts[lane]) = (end.saturating_sub(behind), 8 * behind.saturating_sub(end));
                    }
                    *words = words_at(data, &places, 0);
                    (0..LANES).for_each(|lane| words[lane] <<= shifts[lane] % 64);
                }
                let values = read_block(block, &words[0], &words[WORDS - 1], read);
                declined |= mask_of(&values, |value| value == DECLINED);
                numbers.extend_from_slice(&values);
            }
        },
    );
    numbers.truncate(spans.len());
    (declined == 0 && data.len() >= 8).then_some(numbers)
}

#[inline(always)]
fn read_block(
    spans: &[Span; LANES],
    last: &[u64; LANES],
    before: &[u64; LANES],
    read: impl Fn(u64, u64) -> (i64, bool),
) -> [i64; LANES] {
    let mut values = [0; LANES];
    for lane in 0..LANES {
        let (number, invalid) = read(last[lane], before[lane]);
        values[lane] = if invalid { DECLINED } else { number };
    }
    for lane in 0..LANES {
        values[lane] &= -i64::from(!spans[lane].is_null());
    }
    values
}

/// Starts `out` with a packed decimal, and may overwrite more of it. Returns whether all digits fit.
#[inline(always)]
pub fn write_packed(number: i128, width: usize, out: &mut [u8]) -> bool {
    const PART: u128 = 10u128.pow(15);
    let digits = |part: u64| {
        let eight = |number: u64| {
            let digits = digits_of(number as u32).swap_bytes();
            let pairs = (digits | digits >> 4) & 0x00FF_00FF_00FF_00FF;
            let fours = (pairs | pairs >> 8) & 0x0000_FFFF_0000_FFFF;
            (fours | fours >> 16) & 0xFFFF_FFFF
        };
        if part < 100_000_000 { eight(part) } else { eight(part / 100_000_000) << 32 | eight(part % 100_000_000) }
    };
    let (magnitude, mut bytes) = (number.unsigned_abs(), [0; 24]);
    let mut low = magnitude as u64;
    if magnitude >= PART {
        low = (magnitude % PART) as u64;
        bytes[8..16].copy_from_slice(&digits((magnitude / PART % (10 * PART)) as u64).to_be_bytes());
        bytes[..8].copy_from_slice(&digits((magnitude / PART / (10 * PART)) as u64).to_be_bytes());
    }
    bytes[16..].copy_from_slice(&(digits(low) << 4 | if number < 0 { 0xD } else { 0xC }).to_be_bytes());
    match out.first_chunk_mut::<8>() {
        Some(word) if width <= 8 => {
            *word = (u64::from_be_bytes(*bytes.last_chunk().unwrap_or(&[0; 8])) << (64 - 8 * width)).to_be_bytes()
        }
        _ => out[..width].copy_from_slice(&bytes[24 - width..]),
    }
    longshore_core::POWERS_OF_TEN.get(2 * width - 1).is_none_or(|&limit| magnitude < limit as u128)
}

#[cfg(test)]
mod tests {
    use longshore_core::values::float_of;

    use super::*;

    #[test]
    fn packed_decimals_keep_every_digit_and_refuse_other_nibbles() {
        assert_eq!(packed(b"\x12\x34\x56\x78\x90\x12\x34\x56\x78\x9C"), Some(1_234_567_890_123_456_789));
        assert_eq!(
            [packed(b"\x12\x3D"), packed(b"\x1A\x3C"), packed(b"\x12\x34"), packed(&[0x99; 20])],
            [Some(-123), None, None, None]
        );
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(18), [0; 20]);
        for number in (0..2000).map(|_| (random.i128(..) / 2) >> random.u32(..127)) {
            assert!(write_packed(number, 20, &mut bytes) && packed(&bytes) == Some(number), "{number}");
        }
        assert!(!write_packed(1000, 2, &mut [0; 2]));
    }

    #[test]
    fn zoned_decimals_have_their_sign_in_the_last_byte() {
        let fields: [&[u8]; 7] = [b"25{", b"25}", b"12J", b"12q", b"\xF1\xF2\xD3", b"\xF1\x40\xC3", b"\xF1\x4B"];
        assert_eq!(fields.map(zoned), [Some(250), Some(-250), Some(-121), Some(-121), Some(-123), None, None]);
    }

    #[test]
    fn hexadecimal_floats_have_no_hidden_bit() {
        let value = |bytes: &[u8]| float_of(read(Form::HexFloat, true, bytes).unwrap() as i64);
        assert_eq!([value(b"\x41\x10\0\0"), value(b"\xC2\x76\xA0\0"), value(&[0; 8])], [1.0, -118.625, 0.0]);
        assert_eq!(value(b"\x40\x19\x99\x99\x99\x99\x99\x9A"), 0.1);
    }

    #[test]
    fn the_quick_reader_agrees_with_the_general_one_or_declines() {
        let (mut random, mut agreed) = (fastrand::Rng::with_seed(17), 0);
        for _ in 0..20_000 {
            let form = [Form::Integer, Form::Float, Form::HexFloat, Form::Packed][random.usize(..4)];
            let (width, start, big_endian) = (random.usize(1..=16), random.usize(..20), random.bool());
            let mut data: Vec<u8> = (0..40).map(|_| random.u8(..11) << 4 | random.u8(..10)).collect();
            data[start..start + random.usize(..width)].fill(0);
            data[start + width - 1] |= random.u8(..16);
            let spans = [Span::new(start, width, true), Span::default()];
            if let Some(numbers) = read_quickly(form, big_endian, width, &data, &spans) {
                assert_eq!((Some(numbers[0].into()), numbers[1]), (read(form, big_endian, spans[0].of(&data)), 0));
                agreed += 1;
            }
        }
        assert!(agreed > 5000);
    }
}
