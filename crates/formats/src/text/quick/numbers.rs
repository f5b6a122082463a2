//! The digits of a number without an exponent, and the integers and decimals that they spell.

use super::words::{Ends, MOST_WORDS, Reader, Words};
use super::{Block, DECLINED, EACH_BYTE, LANES, Lanes, ZEROS};

#[derive(Clone, Copy)]
pub struct Plain<W> {
    /// A mask.
    pub negative: W,
    /// All its digits, as a number below ten to the 19th.
    pub magnitude: W,
    pub whole_digits: W,
    pub places: W,
    /// Not 0 if the cell is declined.
    pub wrong: W,
}

impl<W: Words> Plain<W> {
    /// Reads `length` bytes, given the words that they end. With `STRICT`, only a number as it would be
    /// printed: no plus, no leading zero, no minus zero, and digits on both sides of a point.
    #[inline(always)]
    pub fn read<const POINT: bool, const STRICT: bool, const N: usize>(words: [W; N], length: W, point: u8) -> Self {
        let (all, none, byte) = (W::all, W::all(0), W::all(0xFF));
        let mut first = none;
        for (index, word) in words.into_iter().enumerate() {
            let foreign_bits = all(64 * (N - index) as u64) - length.up(all(3));
            first = first | word.down(foreign_bits) | if STRICT { word.up(none - foreign_bits) } else { none };
        }
        let negative = (first & byte).equals(all(b'-'.into()));
        let signed = if STRICT { negative } else { negative | (first & byte).equals(all(b'+'.into())) };
        let unsigned = length + signed;
        let (mut magnitude, mut places, mut points, mut wrong, mut past_point) = (none, none, none, none, none);
        for (index, word) in words.into_iter().enumerate() {
            let foreign_bits = all(64 * (N - index) as u64).byte_excess(unsigned.up(all(3)));
            let (mut digits, mut weight) = ((word ^ all(ZEROS)) & (!none).up(foreign_bits), all(100_000_000));
            if POINT {
                let own = digits.bytes_equal(point ^ b'0');
                let (has_point, up_to_point) = (!own.equals(none), own | (own - all(1)));
                // The digits before the point move up over it.
                let moved = digits & !own & up_to_point & has_point;
                digits = (digits & !own) ^ moved | moved.up(all(8));
                places = places + ((!up_to_point | past_point) & all(EACH_BYTE));
                (points, past_point) = (points + (own & all(EACH_BYTE)), past_point | has_point);
                weight = weight - (has_point & all(90_000_000));
            }
            wrong = wrong | digits.byte_excess(all(EACH_BYTE * 9));
            magnitude = digits.eight_digits()
                + match index {
                    0 => none,
                    1 => magnitude.half_product(weight),
                    _ => magnitude.times(weight),
                };
            if N == MOST_WORDS && index == 0 {
                wrong = wrong | magnitude.exceeds(all(999)) | length.exceeds(all(8 * N as u64));
            }
        }
        if POINT {
            (places, points) = (places.byte_sum(), points.byte_sum());
            wrong = wrong | points.down(all(1));
        }
        let whole_digits = unsigned - places - points;
        wrong = wrong | !unsigned.exceeds(points);
        if STRICT {
            let padded = whole_digits.exceeds(all(1)) & (first.down(signed & all(8)) & byte).equals(all(b'0'.into()));
            let minus_zero = negative & magnitude.equals(none);
            wrong = wrong | padded | whole_digits.equals(none) | points.exceeds(places) | minus_zero;
        }
        Self { negative, magnitude, whole_digits, places, wrong }
    }
}

impl Block<'_> {
    /// Calls `take` with a lane, and the cells from there on as numbers. It reads as many words as the longest cell has.
    #[inline(always)]
    pub fn numbers<W: Words, const POINT: bool, const STRICT: bool>(
        self,
        point: u8,
        take: impl FnMut(usize, Plain<W>),
    ) {
        // Lengths below a power of two are all that their bits need to tell.
        match self.spans.iter().fold(0, |bits, span| bits | (span.length() as u32).saturating_sub(1)) {
            ..8 => self.numbers_of::<W, POINT, STRICT, 1>(point, take),
            8..16 => self.numbers_of::<W, POINT, STRICT, 2>(point, take),
            _ => self.numbers_of::<W, POINT, STRICT, MOST_WORDS>(point, take),
        }
    }

    #[inline(always)]
    fn numbers_of<W: Words, const POINT: bool, const STRICT: bool, const N: usize>(
        self,
        point: u8,
        mut take: impl FnMut(usize, Plain<W>),
    ) {
        let ends = Ends::of(self);
        for lane in (0..LANES).step_by(W::COUNT) {
            let mut words = [W::all(0); N];
            for (others, word) in words.iter_mut().rev().enumerate() {
                *word = W::before(&ends, lane, others);
            }
            let number = Plain::read::<POINT, STRICT, N>(words, self.lengths(lane), point);
            take(lane, Plain { wrong: number.wrong | Ends::are_moved(self, lane), ..number });
        }
    }
}

/// Reads numbers times ten to `scale`, where that is whole and at most `greatest`, which fits a BIGINT.
pub struct Exact<const POINT: bool, const STRICT: bool> {
    pub point: u8,
    pub scale: u64,
    pub greatest: u64,
}

impl<const POINT: bool, const STRICT: bool> Reader for Exact<POINT, STRICT> {
    #[inline(always)]
    fn read<W: Words>(&self, block: Block, values: &mut Lanes) {
        let (&Self { point, scale, greatest }, all) = (self, W::all);
        block.numbers::<W, POINT, STRICT>(
            point,
            #[inline(always)]
            |lane, Plain { negative, mut magnitude, whole_digits, places, mut wrong }| {
                if POINT {
                    let power = all(scale) - places;
                    magnitude = magnitude.times(power.power_of_ten());
                    for eights in 1..=scale / 8 {
                        magnitude =
                            magnitude.times(power.exceeds(all(8 * eights - 1)).choose(all(100_000_000), all(1)));
                    }
                    wrong = wrong | places.exceeds(all(scale)) | (whole_digits + all(scale)).exceeds(all(19));
                }
                wrong = wrong | magnitude.exceeds(all(greatest)) | magnitude.down(all(63));
                wrong.equals(all(0)).choose((magnitude ^ negative) - negative, all(DECLINED)).put(values, lane);
            },
        );
    }
}
