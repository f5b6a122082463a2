//! Quick readers for the usual spelling of each type, 64 cells at a time.
//!
//! A reader copies a few 8-byte words from each cell, and then does the same arithmetic on all of
//! them without a branch, in vector instructions. For each cell it gives what the general reader
//! would, or declines and leaves the cell to it.

mod doubles;
mod moments;
mod numbers;
mod words;

use longshore_core::simd::{Level, words_at};

pub use self::doubles::Doubles;
pub use self::numbers::Exact;
use self::words::{Reader, Words};
use super::Span;

pub const LANES: usize = 64;

/// One number for each cell.
pub type Lanes = [u64; LANES];

/// Marks a cell that is declined. No quick reader gives the least BIGINT or this NaN.
pub const DECLINED: u64 = 1 << 63;

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
pub const ZEROS: u64 = EACH_BYTE * b'0' as u64;

/// Cells, some of which may be empty.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub data: &'a [u8],
    pub spans: &'a [Span; LANES],
}

#[inline(always)]
fn lanes<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; LANES] {
    let mut lanes = [T::default(); LANES];
    for (lane, out) in lanes.iter_mut().enumerate() {
        *out = value(lane);
    }
    lanes
}

#[inline(always)]
fn unless(declined: bool, value: u64) -> u64 {
    if declined { DECLINED } else { value }
}

/// A word that keeps its last `bytes` bytes, at most 8.
#[inline(always)]
fn last_bytes(bytes: u64) -> u64 {
    !(u64::MAX >> (4 * bytes % 64) >> (4 * bytes % 64))
}

/// The top bit of each byte over 9.
#[inline(always)]
pub fn not_digits(digits: u64) -> u64 {
    (digits.wrapping_add(EACH_BYTE * 0x76) | digits) & (EACH_BYTE * 0x80)
}

/// The number that eight bytes from 0 to 9 spell.
#[inline(always)]
pub fn eight_digits(digits: u64) -> u64 {
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16);
    (fours & 0xFFFF) * 10_000 + (fours >> 32 & 0xFFFF)
}

impl Block<'_> {
    /// The eight bytes at some place of each cell, or bytes that no reader takes if the data has none.
    #[inline(always)]
    fn words(self, place: impl Fn(Span) -> usize) -> Lanes {
        let mut places = [0; LANES];
        places.iter_mut().zip(self.spans).for_each(|(at, &span)| *at = place(span) as u32);
        words_at(self.data, &places, u64::MAX)
    }

    #[inline(always)]
    fn words_before_end(self, bytes: usize) -> Lanes {
        self.words(|span| (span.start() + span.length()).wrapping_sub(bytes))
    }

    #[inline(always)]
    fn length(self, lane: usize) -> u64 {
        self.spans[lane].length() as u64
    }

    /// Of the cells from a lane on.
    #[inline(always)]
    fn lengths<W: Words>(self, lane: usize) -> W {
        (W::at(bytemuck::cast_ref(self.spans), lane) & W::all(u32::MAX.into())).down(W::all(1))
    }

    #[inline(always)]
    fn starts<W: Words>(self, lane: usize) -> W {
        W::at(bytemuck::cast_ref(self.spans), lane).down(W::all(32))
    }

    #[inline(always)]
    pub fn read(self, reader: &impl Reader, values: &mut Lanes) {
        words::read(Level::best(), reader, self, values);
    }

    /// `true` and `false`; without `STRICT` also `1`, `0`, `t` and `f`, and in any case.
    #[inline(always)]
    pub fn booleans<const STRICT: bool>(self) -> Lanes {
        let words = self.words_before_end(8);
        lanes(
            #[inline(always)]
            |lane| {
                let (word, length) = (words[lane], self.length(lane));
                let is = |text: &[u8; 8], bytes: u64, case: u64| {
                    (length == bytes) & (((word | case) ^ u64::from_le_bytes(*text)) & last_bytes(bytes) == 0)
                };
                let case = if STRICT { 0 } else { EACH_BYTE * 0x20 };
                let yes = is(b"    true", 4, case) | !STRICT & (is(b"       t", 1, case) | is(b"       1", 1, 0));
                let no = is(b"   false", 5, case) | !STRICT & (is(b"       f", 1, case) | is(b"       0", 1, 0));
                unless(!(yes | no), yes.into())
            },
        )
    }
}
