//! Arithmetic on several 8-byte words at once, with the steps that compilers do not find by themselves.
//!
//! A reader is written once, for any [`Words`]. One word at a time is the plain twin of AVX2's four.

#![allow(unsafe_code)]

use std::ops::{Add, BitAnd, BitOr, BitXor, Not, Sub};

use longshore_core::POWERS_OF_TEN;
use longshore_core::simd::Level;

use super::{Block, EACH_BYTE, LANES, Lanes};

/// So many words before a cell's end can be read.
pub const MOST_WORDS: usize = 3;

/// Where the cells of a block end. Each end lies within the data, with room for the most words before it.
pub struct Ends<'a> {
    data: &'a [u8],
    places: [u32; LANES],
}

impl<'a> Ends<'a> {
    const LEAST: u32 = 8 * MOST_WORDS as u32;

    /// The end of a cell that has no such room is moved; see [`Self::are_moved`].
    #[inline(always)]
    pub fn of(Block { data, spans }: Block<'a>) -> Self {
        let data = if data.len() < Self::LEAST as usize { &[0; Ends::LEAST as usize] } else { data };
        let (mut places, last) = ([0; LANES], u32::try_from(data.len()).unwrap_or(u32::MAX));
        for lane in 0..LANES {
            places[lane] = ((spans[lane].start() + spans[lane].length()) as u32).max(Self::LEAST).min(last);
        }
        Self { data, places }
    }

    /// A mask of the cells, from a lane on, whose words are not their own.
    #[inline(always)]
    pub fn are_moved<W: Words>(block: Block, lane: usize) -> W {
        W::all(Self::LEAST.into()).exceeds(block.starts::<W>(lane) + block.lengths(lane))
    }

    /// The word that so many others follow before a cell's end.
    #[inline(always)]
    fn word(&self, lane: usize, others: usize) -> u64 {
        let start = self.places[lane] as usize - 8 * (others % MOST_WORDS + 1);
        // SAFETY: `of` has left room for the most words before each place, and put none past the data's end.
        u64::from_le(unsafe { self.data.as_ptr().add(start).cast::<u64>().read_unaligned() })
    }
}

/// Sums and differences wrap. A test gives a mask: all bits of each word for which it holds.
pub trait Words:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + bytemuck::Pod
{
    const COUNT: usize = size_of::<Self>() / 8;

    fn all(word: u64) -> Self;
    /// Of the cells from a lane on, the word that so many others follow.
    fn before(ends: &Ends, lane: usize, others: usize) -> Self;
    /// A shift by 64 bits or more gives 0.
    fn up(self, bits: Self) -> Self;
    fn down(self, bits: Self) -> Self;
    fn equals(self, other: Self) -> Self;
    /// As signed numbers.
    fn exceeds(self, other: Self) -> Self;
    /// The product of the low halves.
    fn half_product(self, other: Self) -> Self;
    /// A mask of bytes.
    fn bytes_equal(self, byte: u8) -> Self;
    /// By how much each byte exceeds the other's, or 0.
    fn byte_excess(self, other: Self) -> Self;
    fn byte_sum(self) -> Self;
    /// The number that eight bytes from 0 to 9 spell.
    fn eight_digits(self) -> Self;
    /// Ten to the power of the last three bits.
    fn power_of_ten(self) -> Self;

    /// The words from a lane on.
    #[inline(always)]
    fn at(lanes: &Lanes, lane: usize) -> Self {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&lanes[lane..lane + Self::COUNT]))
    }

    #[inline(always)]
    fn put(self, lanes: &mut Lanes, lane: usize) {
        bytemuck::cast_slice_mut(&mut lanes[lane..lane + Self::COUNT]).copy_from_slice(bytemuck::bytes_of(&self));
    }

    /// Of a mask.
    #[inline(always)]
    fn choose(self, yes: Self, no: Self) -> Self {
        self & yes | !self & no
    }

    /// The wrapping product with a factor of 32 bits.
    #[inline(always)]
    fn times(self, factor: Self) -> Self {
        let half = Self::all(32);
        self.half_product(factor) + self.down(half).half_product(factor).up(half)
    }
}

/// Reads a block with any kind of words.
pub trait Reader {
    fn read<W: Words>(&self, block: Block, values: &mut Lanes);
}

#[inline(never)]
pub fn read(level: Level, reader: &impl Reader, block: Block, values: &mut Lanes) {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 { .. } | Level::Avx512 { .. } => level.run(
            #[inline(always)]
            || reader.read::<x86::Four>(block, values),
        ),
        _ => reader.read::<One>(block, values),
    }
}

macro_rules! operators {
    ($words:ident: $($operator:ident $method:ident |$a:ident, $b:ident| $result:expr;)*) => {
        $(impl $operator for $words {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.0, other.0);
                $result
            }
        })*

        impl Not for $words {
            type Output = Self;

            #[inline(always)]
            fn not(self) -> Self {
                self ^ Self::all(u64::MAX)
            }
        }
    };
}

macro_rules! methods {
    ($(fn $name:ident($($argument:tt)*) $body:block)*) => { $(#[inline(always)] fn $name($($argument)*) -> Self $body)* };
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
struct One(u64);

operators! { One:
    Add add |a, b| Self(a.wrapping_add(b));
    Sub sub |a, b| Self(a.wrapping_sub(b));
    BitAnd bitand |a, b| Self(a & b);
    BitOr bitor |a, b| Self(a | b);
    BitXor bitxor |a, b| Self(a ^ b);
}

impl Words for One {
    methods! {
        fn all(word: u64) { Self(word) }
        fn before(ends: &Ends, lane: usize, others: usize) { Self(ends.word(lane, others)) }
        fn up(self, bits: Self) { Self(if bits.0 < 64 { self.0 << bits.0 } else { 0 }) }
        fn down(self, bits: Self) { Self(if bits.0 < 64 { self.0 >> bits.0 } else { 0 }) }
        fn equals(self, other: Self) { Self(u64::from(self.0 == other.0).wrapping_neg()) }
        fn exceeds(self, other: Self) { Self(u64::from(self.0 as i64 > other.0 as i64).wrapping_neg()) }
        fn half_product(self, other: Self) { Self(u64::from(self.0 as u32) * u64::from(other.0 as u32)) }
        fn bytes_equal(self, byte: u8) {
            let (differences, low) = (self.0 ^ (EACH_BYTE * u64::from(byte)), EACH_BYTE * 0x7F);
            Self((!(((differences & low) + low) | differences | low) >> 7) * 0xFF)
        }
        fn byte_excess(self, other: Self) {
            let (own, other) = (self.0.to_le_bytes(), other.0.to_le_bytes());
            Self(u64::from_le_bytes(std::array::from_fn(|at| own[at].saturating_sub(other[at]))))
        }
        fn byte_sum(self) { Self(self.0.wrapping_mul(EACH_BYTE) >> 56) }
        fn eight_digits(self) { Self(super::eight_digits(self.0)) }
        fn power_of_ten(self) { Self(POWERS_OF_TEN[self.0 as usize % 8] as u64) }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::*;

    /// Only [`read`] names this, and only under a level that proves AVX2 to exist.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(transparent)]
    pub struct Four(__m256i);

    macro_rules! avx2 {
        ($vector:expr) => {
            // SAFETY: see `Four`. None of these instructions touches memory.
            Four(unsafe { $vector })
        };
    }

    operators! { Four:
        Add add |a, b| avx2!(_mm256_add_epi64(a, b));
        Sub sub |a, b| avx2!(_mm256_sub_epi64(a, b));
        BitAnd bitand |a, b| avx2!(_mm256_and_si256(a, b));
        BitOr bitor |a, b| avx2!(_mm256_or_si256(a, b));
        BitXor bitxor |a, b| avx2!(_mm256_xor_si256(a, b));
    }

    impl Words for Four {
        methods! {
            fn all(word: u64) { avx2!(_mm256_set1_epi64x(word as i64)) }
            fn before(ends: &Ends, lane: usize, others: usize) {
                let words = [
                    ends.word(lane, others),
                    ends.word(lane + 1, others),
                    ends.word(lane + 2, others),
                    ends.word(lane + 3, others),
                ];
                bytemuck::cast(words)
            }
            fn up(self, bits: Self) { avx2!(_mm256_sllv_epi64(self.0, bits.0)) }
            fn down(self, bits: Self) { avx2!(_mm256_srlv_epi64(self.0, bits.0)) }
            fn equals(self, other: Self) { avx2!(_mm256_cmpeq_epi64(self.0, other.0)) }
            fn exceeds(self, other: Self) { avx2!(_mm256_cmpgt_epi64(self.0, other.0)) }
            fn half_product(self, other: Self) { avx2!(_mm256_mul_epu32(self.0, other.0)) }
            fn bytes_equal(self, byte: u8) { avx2!(_mm256_cmpeq_epi8(self.0, _mm256_set1_epi8(byte as i8))) }
            fn byte_excess(self, other: Self) { avx2!(_mm256_subs_epu8(self.0, other.0)) }
            fn byte_sum(self) { avx2!(_mm256_sad_epu8(self.0, _mm256_setzero_si256())) }
            fn eight_digits(self) {
                let pairs = avx2!(_mm256_maddubs_epi16(self.0, _mm256_set1_epi16(1 << 8 | 10)));
                let fours = avx2!(_mm256_madd_epi16(pairs.0, _mm256_set1_epi32(1 << 16 | 100)));
                fours.half_product(Self::all(10_000)) + fours.down(Self::all(32))
            }
            fn power_of_ten(self) {
                let powers = bytemuck::cast([1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000]);
                avx2!(_mm256_permutevar8x32_epi32(powers, self.0)) & Self::all(u32::MAX.into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{DECLINED, Doubles, Exact};
    use super::*;
    use crate::text::Span;

    fn accepted_at_every_level(reader: &impl Reader, block: Block) -> usize {
        let mut plain = [0; LANES];
        read(Level::Portable, reader, block, &mut plain);
        for level in Level::supported() {
            let mut values = [0; LANES];
            read(level, reader, block, &mut values);
            assert_eq!(values, plain, "{level:?} in {:?}", String::from_utf8_lossy(block.data));
        }
        plain.iter().filter(|&&value| value != DECLINED).count()
    }

    #[test]
    fn every_level_reads_the_same_wherever_the_cells_lie() {
        let (mut random, point, mut accepted) = (fastrand::Rng::with_seed(21), b'.', 0);
        for round in 0..1500 {
            let byte = |_| if random.u8(..6) == 0 { b".-+e\xC3"[random.usize(..5)] } else { random.u8(b'0'..=b'9') };
            let data = Vec::from_iter((0..round % 150).map(byte));
            let spans = &std::array::from_fn(|_| {
                let start = random.usize(..=data.len());
                Span::new(start, random.usize(..=(data.len() - start).min(round % 37)), false)
            });
            let (block, scale, greatest) =
                (Block { data: &data, spans }, random.u64(..21), u64::MAX >> random.u32(1..50));
            accepted += accepted_at_every_level(&Exact::<false, false> { point, scale: 0, greatest }, block)
                + accepted_at_every_level(&Exact::<true, false> { point, scale, greatest }, block)
                + accepted_at_every_level(&Exact::<true, true> { point, scale, greatest }, block)
                + accepted_at_every_level(&Doubles::<false> { point, takes_exponents: true, digits: (0, 0) }, block)
                + accepted_at_every_level(&Doubles::<true> { point, takes_exponents: true, digits: (9, 9) }, block);
        }
        assert!(accepted > 50_000, "{accepted}");
    }
}
