//! The frame of a record. Offsets count from the start of its length.
//!
//! ```text
//! length of the rest, 6 digits | type letter | ...
//! D: ... | number in its row, 3 digits | 4 blanks | data
//! A: ... | product, 12 bytes | subtype letter | ...
//! ```

use std::ops::Range;

use crate::text::{ZEROS, eight_digits, not_digits};

const LENGTH_DIGITS: usize = 6;
const TYPE: usize = LENGTH_DIGITS;
const DATA_NUMBER: Range<usize> = TYPE + 1..TYPE + 4;
pub const DATA: usize = DATA_NUMBER.end + 4;
const SUBTYPE: usize = TYPE + 13;
/// In a continuation record, between the numbers of the parts before and after it.
const OWN_PART: usize = SUBTYPE + 1 + 14 + 2;

/// The most bytes that a record can have.
pub const LONGEST: usize = LENGTH_DIGITS + 999_999;
/// What starts the A record in which Longshore notes the types that IXF has no code for.
pub const TYPES: &[u8] = b"ALONGSH01.00 ";
/// What ends a file.
pub const END: &[u8] = b"000028ADB2    02.00E00010101000000";
pub const NO_RECORD: &str = "this is no IXF record; a transfer in text mode damages IXF files so";

/// Whether an input starts as an IXF file does.
pub fn is_ixf(first_bytes: &[u8]) -> bool {
    first_bytes.get(..LENGTH_DIGITS).and_then(number).is_some() && first_bytes[TYPE..].starts_with(b"HIXF")
}

/// A number in decimal digits, which blanks may fill.
pub fn number(digits: &[u8]) -> Option<usize> {
    let digits = Some(digits.trim_ascii()).filter(|digits| !digits.is_empty())?;
    digits.iter().try_fold(0usize, |sum, digit| {
        digit.is_ascii_digit().then(|| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
    })
}

/// One whole record.
#[derive(Clone, Copy)]
pub struct Record<'a>(pub &'a [u8]);

pub enum Next<'a> {
    Whole(Record<'a>),
    /// The bytes end within it, or before it.
    Unfinished,
    /// What should be a length is none.
    Malformed,
}

/// The length of the D record with a number in its row that some bytes start with, if its head is
/// as Db2 writes it.
#[inline(always)]
pub fn data_length(bytes: &[u8], number: [u8; 3]) -> Option<usize> {
    let head = bytes.first_chunk::<DATA>()?;
    let digits = (u64::from_le_bytes(*head.first_chunk()?) ^ ZEROS) << 16;
    let is_usual = (not_digits(digits) == 0) & (head[TYPE] == b'D') & (head[DATA_NUMBER] == number);
    Some(LENGTH_DIGITS + eight_digits(digits) as usize)
        .filter(|&length| is_usual & (length >= DATA) & (length <= bytes.len()))
}

/// A record with this type and body.
pub fn framed(body: &[&[u8]]) -> Vec<u8> {
    let body = body.concat();
    [format!("{:06}", body.len()).into_bytes(), body].concat()
}

impl<'a> Record<'a> {
    #[inline]
    pub fn first_of(bytes: &'a [u8]) -> Next<'a> {
        match bytes.get(..LENGTH_DIGITS).map(number) {
            None => Next::Unfinished,
            Some(None | Some(0)) => Next::Malformed,
            Some(Some(length)) => {
                bytes.get(..LENGTH_DIGITS + length).map_or(Next::Unfinished, |bytes| Next::Whole(Self(bytes)))
            }
        }
    }

    pub fn kind(self) -> u8 {
        self.0[TYPE]
    }

    /// The subtype of one of Db2's A records.
    pub fn subtype(self) -> Option<u8> {
        self.0.get(SUBTYPE).copied().filter(|_| self.0[TYPE..].starts_with(b"ADB2"))
    }

    /// The number, from 1, of the part that a continuation record starts or ends.
    pub fn part(self) -> Option<usize> {
        let bytes = self.0.get(OWN_PART..).filter(|_| self.subtype() == Some(b'C'))?.first_chunk()?;
        Some(u16::from_le_bytes(*bytes).into()).filter(|&part| part > 0)
    }

    /// What follows some bytes that it starts with, after its length.
    pub fn after(self, start: &[u8]) -> Option<&'a [u8]> {
        self.0[TYPE..].strip_prefix(start)
    }

    /// Which record of its row a D record is, from 1.
    #[inline]
    pub fn number_in_row(self) -> Option<usize> {
        self.number(DATA_NUMBER).filter(|_| self.0.len() >= DATA)
    }

    pub fn number(self, place: Range<usize>) -> Option<usize> {
        number(self.0.get(place)?)
    }

    /// Text that follows its length in three digits.
    pub fn text(self, offset: usize) -> Option<&'a [u8]> {
        self.0.get(offset + 3..offset + 3 + self.number(offset..offset + 3)?)
    }
}
