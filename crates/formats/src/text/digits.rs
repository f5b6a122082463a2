//! Up to 16 digits, with at most one point among them, read without a branch on their number.
//!
//! The vector version loads the 16 bytes that end with the cell, and the 16 that end one earlier.
//! Taking the bytes after the point from the first and the others from the second closes the gap.

#![allow(unsafe_code)]

use longshore_core::simd::Level;

/// The most bytes that one call reads as a number.
pub const MOST: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digits {
    /// The digits as a whole number.
    pub value: u64,
    /// How many follow the point.
    pub places: usize,
    pub has_point: bool,
}

/// Reads the `length` bytes of `data` before `end`, at most [`MOST`]. `POINT` says whether one may
/// be `point`. It may decline near the start of `data`.
#[inline(always)]
pub fn read<const POINT: bool>(level: Level, data: &[u8], end: usize, length: usize, point: u8) -> Option<Digits> {
    match level {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: both levels are proof that the processor has AVX2, and so SSE4.1.
        Level::Avx2 { .. } | Level::Avx512 { .. } => unsafe {
            in_vector::<POINT>(data.get(end.wrapping_sub(MOST + 1)..end)?.try_into().ok()?, length, point)
        },
        _ => plain(&data[end - length..end], POINT.then_some(point)),
    }
}

#[inline(always)]
fn plain(text: &[u8], point: Option<u8>) -> Option<Digits> {
    let mut digits = Digits { value: 0, places: 0, has_point: false };
    for &byte in text {
        if byte.is_ascii_digit() {
            digits.value = digits.value * 10 + u64::from(byte - b'0');
            digits.places += usize::from(digits.has_point);
        } else if Some(byte) == point && !digits.has_point {
            digits.has_point = true;
        } else {
            return None;
        }
    }
    Some(digits)
}

/// # Safety
/// The processor must have SSE4.1.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn in_vector<const POINT: bool>(window: &[u8; MOST + 1], length: usize, point: u8) -> Option<Digits> {
    use std::arch::x86_64::*;
    static RAMP: [[u8; MOST]; 3] = [[0; MOST], [0xFF; MOST], [0xFF; MOST]];
    let load = |bytes: &[u8]| -> __m128i { bytemuck::pod_read_unaligned(&bytes[..MOST]) };
    let last = |count: usize| load(&RAMP.as_flattened()[count % (2 * MOST)..]);
    // SAFETY: these only compute on registers, with instructions that the caller vouches for.
    unsafe {
        let (mut bytes, mut count, mut places, mut has_point) = (load(&window[1..]), length, 0, false);
        if POINT {
            let points =
                _mm_movemask_epi8(_mm_and_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(point as i8)), last(length)))
                    as u16;
            let after = points.leading_zeros() as usize;
            bytes = _mm_blendv_epi8(load(window), bytes, last(after));
            (has_point, places) = (points != 0, after % MOST);
            count -= usize::from(has_point);
        }
        let digits = _mm_and_si128(_mm_xor_si128(bytes, _mm_set1_epi8(b'0' as i8)), last(count));
        let excess = _mm_subs_epu8(digits, _mm_set1_epi8(9));
        let pairs = _mm_maddubs_epi16(digits, _mm_set1_epi16(0x010A));
        let fours = _mm_madd_epi16(pairs, _mm_set1_epi32(0x0001_0064));
        let eights =
            _mm_cvtsi128_si64(_mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(0x0001_2710))) as u64;
        let value = (eights & 0xFFFF_FFFF) * 100_000_000 + (eights >> 32);
        (_mm_testz_si128(excess, excess) != 0).then_some(Digits { value, places, has_point })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_reads_as_the_plain_twin_does() {
        let mut random = fastrand::Rng::with_seed(10);
        for _ in 0..20_000 {
            let data: Vec<u8> = (0..20)
                .map(|_| if random.u8(..8) == 0 { b"..,/:\xB0"[random.usize(..6)] } else { random.u8(b'0'..=b'9') })
                .collect();
            let length = random.usize(..=MOST);
            for level in Level::supported() {
                assert_eq!(read::<true>(level, &data, 20, length, b'.'), plain(&data[20 - length..], Some(b'.')));
                assert_eq!(read::<false>(level, &data, 20, length, b'.'), plain(&data[20 - length..], None));
            }
        }
    }
}
