//! What a format has to know of a column's values before it writes the first.

use arrow_array::{Array, ArrayRef};
use longshore_core::calendar::split_picos;
use longshore_core::simd::vectorized;
use longshore_core::{ColumnType, Values};

use crate::CodePage;

/// The extremes of a column's values. The default is that of values which have not been seen.
#[derive(Clone, Copy, Debug, Default)]
pub struct Profile {
    pub(crate) is_known: bool,
    /// The bytes of the longest string, and the greatest byte of any.
    longest: usize,
    greatest_byte: u8,
    pub(crate) ends_in_blank: bool,
    /// Whether a timestamp is finer than microseconds, and whether one is beyond 64 bits of nanoseconds.
    pub(crate) needs_nanos: bool,
    pub(crate) beyond_nanos: bool,
}

impl Profile {
    /// That of a column without values.
    pub const EMPTY: Self = Self {
        is_known: true,
        longest: 0,
        greatest_byte: 0,
        ends_in_blank: false,
        needs_nanos: false,
        beyond_nanos: false,
    };

    /// That of an array.
    pub fn of(ty: ColumnType, array: &ArrayRef) -> Self {
        let mut profile = Self::EMPTY;
        match Values::of(ty, array) {
            Values::Strings(values) => {
                profile.longest = values.longest();
                profile.greatest_byte = vectorized(
                    #[inline(always)]
                    || values.joined().iter().fold(0, |greatest, &byte| byte.max(greatest)),
                );
                profile.ends_in_blank = values.iter().any(|value| value.ends_with(b" "));
            }
            Values::Wide(values) => {
                for (micros, picos) in
                    (0..values.len()).filter(|&row| array.is_valid(row)).map(|row| split_picos(values[row]))
                {
                    profile.needs_nanos |= picos > 0;
                    profile.beyond_nanos |=
                        !picos.is_multiple_of(1000) || micros.unsigned_abs() >= i64::MAX as u64 / 1000;
                }
            }
            Values::Ints(_) => {}
        }
        profile
    }

    /// That of two lots of values together.
    pub fn merged(self, other: Self) -> Self {
        Self {
            is_known: self.is_known && other.is_known,
            longest: self.longest.max(other.longest),
            greatest_byte: self.greatest_byte.max(other.greatest_byte),
            ends_in_blank: self.ends_in_blank || other.ends_in_blank,
            needs_nanos: self.needs_nanos || other.needs_nanos,
            beyond_nanos: self.beyond_nanos || other.beyond_nanos,
        }
    }

    /// The most bytes that a value takes, as text in a code page unless it is binary.
    pub(crate) fn bytes_in(self, ty: ColumnType, codepage: CodePage) -> usize {
        use ColumnType::*;
        let Some(declared) = ty.length().map(|length| length as usize) else {
            return match ty {
                Boolean => 1,
                SmallInt => 6,
                Integer => 11,
                Decimal { precision, .. } => usize::from(precision) + 3,
                DecFloat { .. } => 42,
                Date => 10,
                Time => 8,
                Timestamp { precision, zoned } => {
                    19 + usize::from(precision + u8::from(precision > 0)) + if zoned { 6 } else { 0 }
                }
                BigInt => 20,
                _ => 24,
            };
        };
        let characters = if self.is_known { self.longest.min(declared) } else { declared };
        match (self.is_known, self.greatest_byte) {
            _ if ty.is_binary() => characters,
            (true, _) if codepage == CodePage::Utf8 => self.longest,
            (true, ..0xF0) if codepage == CodePage::utf16() => 2 * characters,
            (true, ..0x80) => characters,
            _ => codepage.most_bytes(characters),
        }
    }
}
