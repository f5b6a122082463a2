//! IEEE 754 decimals, in densely packed decimal.

use std::sync::LazyLock;

use longshore_core::decfloat::{DecFloat, Magnitude};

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

/// The declets, the bits that continue the exponent, and its bias, in a value of 8 or 16 bytes.
fn parts(width: usize) -> (u32, u32, i32) {
    if width == 8 { (5, 8, 398) } else { (11, 12, 6176) }
}

/// The bits of a value that fits so many bytes.
pub fn encode(value: DecFloat, width: usize) -> u128 {
    static DECLETS: LazyLock<[u16; 1000]> = LazyLock::new(|| {
        let mut declets = [0; 1000];
        (0..1024).rev().for_each(|bits| declets[declet(bits) as usize] = bits as u16);
        declets
    });
    let (declets, exponent_bits, bias) = parts(width);
    let (combination, low_exponent, digits) = match value.magnitude {
        Magnitude::Infinity => (0b11110, 0, 0),
        Magnitude::Nan => (0b11111, 0, 0),
        Magnitude::SignallingNan => (0b11111, 1 << (exponent_bits - 1), 0),
        Magnitude::Finite(coefficient, exponent) => {
            let (exponent, three) = ((exponent + bias) as u128, |at| coefficient / 1000i128.pow(at) % 1000);
            let (high, first) = (exponent >> exponent_bits, three(declets) as u128);
            let digits = (0..declets).map(|at| u128::from(DECLETS[three(at) as usize]) << (10 * at)).sum();
            (
                if first < 8 { high << 3 | first } else { 0b11000 | high << 1 | first & 1 },
                exponent % (1 << exponent_bits),
                digits,
            )
        }
    };
    ((u128::from(value.negative) << 5 | combination) << exponent_bits | low_exponent) << (10 * declets) | digits
}

/// The value of the bits of 8 or 16 bytes.
pub fn decode(bits: u128, width: usize) -> DecFloat {
    let (declets, exponent_bits, bias) = parts(width);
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
    fn declets_cover_every_number_once_apart_from_the_24_spare_codes() {
        let mut counts = [0; 1000];
        (0..1024).for_each(|bits| counts[declet(bits) as usize] += 1);
        let only_large_digits =
            |number: usize| [number / 100, number / 10 % 10, number % 10].iter().all(|&digit| digit >= 8);
        assert!((0..1000).all(|number| counts[number] == if only_large_digits(number) { 4 } else { 1 }));
    }

    #[test]
    fn decimal_floats_decode_and_encode() {
        let cases = [
            (0xA230_0000_0000_03D0u64, "-7.50"),
            (0x77FC_FF3F_CFF3_FCFF, "9.999999999999999E+384"),
            (0x7E00 << 48, "sNaN"),
        ];
        for (bits, text) in cases {
            let value = decode(bits.into(), 8);
            assert_eq!((value.to_string(), encode(value, 8)), (text.into(), bits.into()));
        }
        assert_eq!(decode(0x2208 << 112 | 1, 16).to_string(), "1");
    }
}
