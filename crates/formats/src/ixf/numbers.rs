//! Numbers in binary forms.

use longshore_core::decfloat::{DecFloat, Magnitude};

/// The unscaled value of a packed decimal: two digits a byte, and a sign in the last half byte.
#[inline(always)]
pub fn packed(bytes: &[u8]) -> Option<i128> {
    if bytes.len() <= 8 { packed_in_word(bytes) } else { packed_by_bytes(bytes) }
}

#[inline(always)]
fn packed_in_word(bytes: &[u8]) -> Option<i128> {
    const LOW: u64 = 0x0F0F_0F0F_0F0F_0F0F;
    let word = bytes
        .try_into()
        .map_or_else(|_| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), u64::from_be_bytes);
    let (ones, tens, sign) = (word >> 4 & LOW, word >> 8 & LOW, word & 15);
    let valid = ((ones + 0x0606_0606_0606_0606) | (tens + 0x0606_0606_0606_0606)) & !LOW == 0 && sign > 9;
    let pairs = tens * 10 + ones;
    let fours = (pairs >> 8 & 0x00FF_00FF_00FF_00FF) * 100 + (pairs & 0x00FF_00FF_00FF_00FF);
    let eights = (fours >> 16 & 0x0000_FFFF_0000_FFFF) * 10_000 + (fours & 0x0000_FFFF_0000_FFFF);
    let magnitude = ((eights >> 32) * 100_000_000 + (eights & 0xFFFF_FFFF)) as i64;
    valid.then_some(if matches!(sign, 0xB | 0xD) { -magnitude } else { magnitude }.into())
}

fn packed_by_bytes(bytes: &[u8]) -> Option<i128> {
    let (&last, digits) = bytes.split_last()?;
    let (mut valid, mut magnitude) = (last >> 4 <= 9 && last & 15 > 9, 0i128);
    // Nine bytes at a time fit 64 bits.
    for group in digits.chunks(9) {
        let mut part = 0u64;
        for byte in group {
            valid &= (byte >> 4 <= 9) & (byte & 15 <= 9);
            part = part * 100 + u64::from((byte >> 4) * 10 + (byte & 15));
        }
        magnitude = magnitude.checked_mul(longshore_core::POWERS_OF_TEN[2 * group.len()])? + i128::from(part);
    }
    let magnitude = magnitude.checked_mul(10)?.checked_add((last >> 4).into())?;
    valid.then_some(if matches!(last & 15, 0xB | 0xD) { -magnitude } else { magnitude })
}

/// The three digits of ten bits of densely packed decimal.
fn declet(bits: u32) -> u32 {
    let (a, b, c) = (bits >> 7, bits >> 4 & 7, bits & 7);
    let (large, with) = (|low: u32| 8 | low & 1, |high: u32, low: u32| high & 6 | low & 1);
    let (hundreds, tens, ones) = match (bits >> 1 & 7, b >> 1) {
        (..=3, _) => (a, b, c),
        (4, _) => (a, b, large(c)),
        (5, _) => (a, large(b), with(b, c)),
        (6, _) => (large(a), b, with(a, c)),
        (_, 0) => (large(a), large(b), with(a, c)),
        (_, 1) => (large(a), with(a, b), large(c)),
        (_, 2) => (a, large(b), large(c)),
        _ => (large(a), large(b), large(c)),
    };
    hundreds * 100 + tens * 10 + ones
}

/// An IEEE 754 decimal of 8 or 16 little-endian bytes, in densely packed decimal.
pub fn decfloat(bytes: &[u8]) -> DecFloat {
    let bits = bytes.iter().rev().fold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
    let (declets, exponent_bits, bias) = if bytes.len() == 8 { (5, 8, 398) } else { (11, 12, 6176) };
    let (low_exponent, head) =
        ((bits >> (10 * declets)) as u32 % (1 << exponent_bits), (bits >> (10 * declets + exponent_bits)) as u32);
    let finite = |high_exponent: u32, first_digit: u32| {
        let coefficient = (0..declets).rev().fold(first_digit.into(), |sum: i128, at| {
            sum * 1000 + i128::from(declet((bits >> (10 * at)) as u32 % 1024))
        });
        Magnitude::Finite(coefficient, (high_exponent << exponent_bits | low_exponent) as i32 - bias)
    };
    let magnitude = match head % 32 {
        0b11110 => Magnitude::Infinity,
        0b11111 if low_exponent >> (exponent_bits - 1) == 1 => Magnitude::SignallingNan,
        0b11111 => Magnitude::Nan,
        combination @ 0b11000.. => finite(combination >> 1 & 3, 8 | combination & 1),
        combination => finite(combination >> 3, combination & 7),
    };
    DecFloat { negative: head >= 32, magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_decimals_keep_every_digit_and_refuse_other_nibbles() {
        assert_eq!(packed(b"\x12\x34\x56\x78\x90\x12\x34\x56\x78\x9C"), Some(1_234_567_890_123_456_789));
        assert_eq!(
            [packed(b"\x12\x3D"), packed(b"\x1A\x3C"), packed(b"\x12\x34"), packed(&[0x99; 20])],
            [Some(-123), None, None, None]
        );
    }

    #[test]
    fn short_packed_decimals_read_as_long_ones_do() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..20_000 {
            let mut bytes: Vec<u8> = (0..random.usize(..8)).map(|_| random.u8(..11) << 4 | random.u8(..11)).collect();
            bytes.push(random.u8(..11) << 4 | random.u8(8..16));
            assert_eq!(packed_in_word(&bytes), packed_by_bytes(&bytes), "{bytes:X?}");
        }
    }

    #[test]
    fn declets_cover_every_number_once_apart_from_the_24_spare_codes() {
        let mut counts = [0; 1000];
        (0..1024).for_each(|bits| counts[declet(bits) as usize] += 1);
        let only_large_digits =
            |number: usize| [number / 100, number / 10 % 10, number % 10].iter().all(|&digit| digit >= 8);
        assert!((0..1000).all(|number| counts[number] == if only_large_digits(number) { 4 } else { 1 }));
    }

    #[test]
    fn decimal_floats_decode() {
        let cases = [
            (0xA230_0000_0000_03D0u64, "-7.50"),
            (0x77FC_FF3F_CFF3_FCFF, "9.999999999999999E+384"),
            (0x7E00 << 48, "sNaN"),
        ];
        for (bits, text) in cases {
            assert_eq!(decfloat(&bits.to_le_bytes()).to_string(), text);
        }
        assert_eq!(decfloat(&(0x2208u128 << 112 | 1).to_le_bytes()).to_string(), "1");
    }
}
