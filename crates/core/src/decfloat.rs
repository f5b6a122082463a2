//! DECFLOAT values, and their 18 bytes in Arrow and in the store.
//!
//! ```text
//! bytes 0..16   the value: equal for 1.0 and 1.00, and ordered as bytes
//! bytes 16..18  the exponent as written, which tells 1.0 from 1.00
//! ```
//!
//! The value is 2^127 plus or minus a magnitude, big-endian. A finite magnitude is the biased
//! exponent of the leading digit times 10^34, plus the coefficient filled to 34 digits.

use std::fmt;

use crate::POWERS_OF_TEN;

/// The size of an encoded value.
pub const BYTES: usize = 18;
/// The leading bytes that decide order and equality.
pub const KEY_BYTES: usize = 16;

const DIGITS: u32 = 34;
const RADIX: i128 = POWERS_OF_TEN[DIGITS as usize];
/// Makes the least exponent, -6176, count as 1.
const BIAS: i32 = 6177;
/// Above every finite magnitude. Signalling and quiet NaN follow it, in Db2's order.
const INFINITY: i128 = 13_000 * RADIX;
/// Marks, in the written exponent, the minus sign of a zero.
const NEGATIVE_ZERO: u16 = 0x8000;

/// A DECFLOAT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecFloat {
    /// The sign, which zeros and NaNs have too.
    pub negative: bool,
    /// The rest.
    pub magnitude: Magnitude,
}

/// A DECFLOAT without its sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Magnitude {
    /// A coefficient times ten to an exponent.
    Finite(i128, i32),
    /// Infinity.
    Infinity,
    /// A signalling NaN.
    SignallingNan,
    /// A quiet NaN.
    Nan,
}

fn digit_count(coefficient: i128) -> u32 {
    coefficient.checked_ilog10().map_or(1, |log| log + 1)
}

impl Magnitude {
    /// `coefficient` times ten to `exponent` in a DECFLOAT of 16 or 34 digits, if it fits exactly.
    pub fn fit(mut coefficient: i128, mut exponent: i32, digits: u8) -> Option<Self> {
        let (least, most) = if digits == 16 { (-398, 369) } else { (-6176, 6111) };
        if coefficient == 0 {
            return Some(Self::Finite(0, exponent.clamp(least, most)));
        }
        let limit = POWERS_OF_TEN[usize::from(digits)];
        while (coefficient >= limit || exponent < least) && coefficient % 10 == 0 {
            (coefficient, exponent) = (coefficient / 10, exponent + 1);
        }
        while exponent > most && coefficient < limit / 10 {
            (coefficient, exponent) = (coefficient * 10, exponent - 1);
        }
        (coefficient < limit && (least..=most).contains(&exponent)).then_some(Self::Finite(coefficient, exponent))
    }
}

impl DecFloat {
    /// The bytes of a value whose magnitude came from [`Magnitude::fit`].
    pub fn encode(self) -> [u8; BYTES] {
        let (magnitude, written) = match self.magnitude {
            Magnitude::Finite(0, exponent) => {
                (0, (exponent + BIAS) as u16 | if self.negative { NEGATIVE_ZERO } else { 0 })
            }
            Magnitude::Finite(coefficient, exponent) => {
                let digits = digit_count(coefficient);
                let leading = i128::from(exponent + digits as i32 - 1 + BIAS);
                (leading * RADIX + coefficient * POWERS_OF_TEN[(DIGITS - digits) as usize], (exponent + BIAS) as u16)
            }
            Magnitude::Infinity => (INFINITY, 0),
            Magnitude::SignallingNan => (INFINITY + 1, 0),
            Magnitude::Nan => (INFINITY + 2, 0),
        };
        let value = if self.negative { -magnitude } else { magnitude };
        let mut bytes = [0; BYTES];
        bytes[..KEY_BYTES].copy_from_slice(&(value ^ i128::MIN).to_be_bytes());
        bytes[KEY_BYTES..].copy_from_slice(&written.to_be_bytes());
        bytes
    }

    /// The one spelling that all equal values share: no trailing zeros, and zero without a sign.
    pub fn normalized(self) -> Self {
        match self.magnitude {
            Magnitude::Finite(0, _) => Self { negative: false, magnitude: Magnitude::Finite(0, 0) },
            Magnitude::Finite(coefficient, exponent) if coefficient % 10 == 0 => {
                Self { magnitude: Magnitude::Finite(coefficient / 10, exponent + 1), ..self }.normalized()
            }
            _ => self,
        }
    }

    /// The value of bytes that [`Self::encode`] wrote.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (value, written) = bytes.split_first_chunk::<KEY_BYTES>()?;
        let value = i128::from_be_bytes(*value) ^ i128::MIN;
        let written = u16::from_be_bytes(written.try_into().ok()?);
        let exponent = i32::from(written & !NEGATIVE_ZERO) - BIAS;
        let magnitude = match value.checked_abs()? {
            0 => Magnitude::Finite(0, exponent),
            finite @ ..INFINITY => {
                let digits = (finite / RADIX) as i32 - BIAS - exponent + 1;
                let filler = POWERS_OF_TEN.get(usize::try_from(DIGITS as i32 - digits).ok()?)?;
                Magnitude::Finite(finite % RADIX / filler, exponent)
            }
            INFINITY => Magnitude::Infinity,
            special if special == INFINITY + 1 => Magnitude::SignallingNan,
            _ => Magnitude::Nan,
        };
        Some(Self { negative: value < 0 || written & NEGATIVE_ZERO != 0, magnitude })
    }
}

/// Writes IEEE 754's scientific string, which keeps the exponent as written.
impl fmt::Display for DecFloat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.negative {
            f.write_str("-")?;
        }
        let (coefficient, exponent) = match self.magnitude {
            Magnitude::Finite(coefficient, exponent) => (coefficient, exponent),
            Magnitude::Infinity => return f.write_str("Infinity"),
            Magnitude::SignallingNan => return f.write_str("sNaN"),
            Magnitude::Nan => return f.write_str("NaN"),
        };
        let leading = exponent + digit_count(coefficient) as i32 - 1;
        let scientific = exponent > 0 || leading < -6;
        let places = if scientific { leading - exponent } else { -exponent } as usize;
        let digits = format!("{coefficient:0width$}", width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        write!(f, "{whole}{}{fraction}", if places > 0 { "." } else { "" })?;
        if scientific { write!(f, "E{leading:+}") } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finite(value: i128, exponent: i32) -> DecFloat {
        DecFloat { negative: value < 0, magnitude: Magnitude::fit(value.abs(), exponent, 34).unwrap() }
    }

    #[test]
    fn bytes_sort_as_values_do_and_decode_to_the_same_spelling() {
        let special = |negative, magnitude| DecFloat { negative, magnitude };
        let ascending = [
            (special(true, Magnitude::Nan), "-NaN"),
            (special(true, Magnitude::Infinity), "-Infinity"),
            (finite(-25, 3), "-2.5E+4"),
            (finite(-1, -6176), "-1E-6176"),
            (special(true, Magnitude::Finite(0, -2)), "-0.00"),
            (finite(123, -8), "0.00000123"),
            (finite(100, -2), "1.00"),
            (finite(RADIX - 1, 6111), "9.999999999999999999999999999999999E+6144"),
            (special(false, Magnitude::SignallingNan), "sNaN"),
        ];
        assert!(ascending.is_sorted_by(|a, b| a.0.encode()[..KEY_BYTES] < b.0.encode()[..KEY_BYTES]));
        for (value, text) in ascending {
            assert_eq!(DecFloat::decode(&value.encode()).unwrap().to_string(), text);
        }
    }

    #[test]
    fn equal_values_share_their_key_bytes() {
        assert_eq!(finite(1, 0).encode()[..KEY_BYTES], finite(100, -2).encode()[..KEY_BYTES]);
    }

    #[test]
    fn a_value_fits_only_without_rounding() {
        assert_eq!(Magnitude::fit(12_345_678_901_234_567, 0, 16), None);
        assert_eq!(Magnitude::fit(1, 385, 16), None);
        assert_eq!(Magnitude::fit(1, 370, 16), Some(Magnitude::Finite(10, 369)));
    }
}
