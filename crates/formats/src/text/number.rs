//! The general reader of numbers: a sign, digits with a point anywhere among them, an exponent.
//! No exact type passes through a float.

use longshore_core::POWERS_OF_TEN;
use longshore_core::decfloat::{DecFloat, Magnitude};

use super::Problem;
use super::quick::{ZEROS, eight_digits, not_digits};

/// Exponents stop here, beyond the range of every type.
const HUGE_EXPONENT: i64 = 1 << 20;

/// A finite number as written: `coefficient` times ten to `exponent`.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub negative: bool,
    /// Its first 38 significant digits.
    pub coefficient: i128,
    pub exponent: i32,
    /// Whether a digit after those was not zero.
    pub truncated: bool,
    /// The digits written before the point and, if there is a point, after it.
    pub whole_digits: usize,
    pub fraction_digits: Option<usize>,
    pub has_exponent: bool,
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    let words =
        text.as_chunks().0.iter().take_while(|word| not_digits(u64::from_le_bytes(**word) ^ ZEROS) == 0).count();
    text.split_at(8 * words + text[8 * words..].iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn append_digits(number: u64, digits: &[u8]) -> u64 {
    let (words, rest) = digits.as_chunks();
    let number = words
        .iter()
        .fold(number, |number, word| number * 100_000_000 + eight_digits(u64::from_le_bytes(*word) ^ ZEROS));
    rest.iter().fold(number, |number, digit| number * 10 + u64::from(digit - b'0'))
}

impl Number {
    pub fn read(text: &[u8], point: u8) -> Option<Self> {
        let (negative, text) = split_sign(text);
        let (whole, rest) = split_digits(text);
        let (fraction, rest) =
            rest.strip_prefix(&[point]).map(split_digits).map_or((None, rest), |(digits, rest)| (Some(digits), rest));
        let places = fraction.unwrap_or_default();
        let written_exponent = match rest {
            _ if whole.is_empty() && places.is_empty() => return None,
            [] => 0,
            [b'e' | b'E', rest @ ..] => {
                let (negative, digits) = split_sign(rest);
                (!digits.is_empty() && digits.iter().all(u8::is_ascii_digit)).then_some(())?;
                let magnitude =
                    digits.iter().fold(0, |sum, digit| (sum * 10 + i64::from(digit - b'0')).min(i64::from(u32::MAX)));
                if negative { -magnitude } else { magnitude }
            }
            _ => return None,
        };
        let (mut coefficient, mut dropped, mut truncated) = (0, 0, false);
        if whole.len() + places.len() <= 19 {
            coefficient = append_digits(append_digits(0, whole), places).into();
        } else {
            for digit in whole.iter().chain(places).map(|digit| i128::from(digit - b'0')) {
                if coefficient < POWERS_OF_TEN[37] {
                    coefficient = coefficient * 10 + digit;
                } else {
                    (dropped, truncated) = (dropped + 1, truncated || digit != 0);
                }
            }
        }
        let exponent = (written_exponent + dropped - places.len() as i64).clamp(-HUGE_EXPONENT, HUGE_EXPONENT) as i32;
        let (whole_digits, fraction_digits) = (whole.len(), fraction.map(<[u8]>::len));
        Some(Self {
            negative,
            coefficient,
            exponent,
            truncated,
            whole_digits,
            fraction_digits,
            has_exponent: !rest.is_empty(),
        })
    }

    /// The number times ten to `scale`, if that is a whole number.
    pub fn scaled(self, scale: u8) -> Result<i128, Problem> {
        let shift = self.exponent + i32::from(scale);
        let power = POWERS_OF_TEN.get(shift.unsigned_abs() as usize);
        let magnitude = match shift {
            _ if self.coefficient == 0 => 0,
            1.. => power.and_then(|power| self.coefficient.checked_mul(*power)).ok_or(Problem::OutOfRange)?,
            _ if self.truncated => return Err(Problem::TooPrecise),
            _ => self.coefficient / power.filter(|&power| self.coefficient % power == 0).ok_or(Problem::TooPrecise)?,
        };
        Ok(if self.negative { -magnitude } else { magnitude })
    }

    /// Whether `double`, the nearest to this number, gives the number back when it is rounded to
    /// as many digits.
    pub fn survives_as(self, double: f64) -> bool {
        let Ok(mut digits) = u64::try_from(self.coefficient) else {
            let shorter = Self { coefficient: self.coefficient / 10, exponent: self.exponent + 1, ..self };
            return self.coefficient % 10 == 0 && !self.truncated && shorter.survives_as(double);
        };
        if digits < 10u64.pow(15) && (double.is_normal() || digits == 0) {
            return true;
        }
        let mut exponent = self.exponent;
        while digits.is_multiple_of(10) {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        let bits = double.abs().to_bits();
        let (mantissa, halvings) = (u128::from(bits & ((1 << 52) - 1) | 1 << 52), 1075 - (bits >> 52) as i32);
        // Both sides of |digits - double * 10^places| <= 1/2, multiplied up to whole numbers.
        if let (places @ 1..=27, shift @ 1..=63) = (-exponent, halvings + exponent) {
            return (u128::from(digits) << shift)
                .abs_diff(mantissa * (POWERS_OF_TEN[places as usize] >> places) as u128)
                <= 1 << (shift - 1);
        }
        let places = digits.ilog10() as usize;
        let printed = Self::read(format!("{double:.places$e}").as_bytes(), b'.');
        printed.is_some_and(|printed| (printed.coefficient, printed.exponent) == (digits.into(), exponent))
    }
}

/// The value that a word such as `-Infinity` or `NaN` names.
pub fn special(text: &[u8]) -> Option<DecFloat> {
    let (negative, word) = split_sign(text);
    let words = [
        ("inf", Magnitude::Infinity),
        ("infinity", Magnitude::Infinity),
        ("nan", Magnitude::Nan),
        ("snan", Magnitude::SignallingNan),
    ];
    words
        .into_iter()
        .find(|(known, _)| word.eq_ignore_ascii_case(known.as_bytes()))
        .map(|(_, magnitude)| DecFloat { negative, magnitude })
}

pub fn decfloat(text: &[u8], point: u8, digits: u8) -> Result<DecFloat, Problem> {
    let Some(number) = Number::read(text, point) else { return special(text).ok_or(Problem::Malformed) };
    let fit = |exponent| Magnitude::fit(number.coefficient, exponent, digits).filter(|_| !number.truncated);
    let problem = || if fit(0).is_some() { Problem::OutOfRange } else { Problem::TooPrecise };
    Ok(DecFloat { negative: number.negative, magnitude: fit(number.exponent).ok_or_else(problem)? })
}

/// The nearest float. A number that would become zero or infinite is out of range.
pub fn float<F: fast_float2::FastFloat + Into<f64>>(text: &[u8], point: u8) -> Result<F, Problem> {
    let parsed = match point {
        b'.' => fast_float2::parse::<F, _>(text),
        _ if text.contains(&b'.') => return Err(Problem::Malformed),
        _ => fast_float2::parse(text.iter().map(|&byte| if byte == point { b'.' } else { byte }).collect::<Vec<_>>()),
    };
    let float = parsed.map_err(|_| Problem::Malformed)?;
    let extreme = float.into() == 0.0 || float.into().is_infinite();
    if extreme && Number::read(text, point).is_some_and(|number| number.coefficient != 0) {
        return Err(Problem::OutOfRange);
    }
    Ok(float)
}
