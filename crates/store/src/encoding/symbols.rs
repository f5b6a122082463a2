//! Expanding FSST codes with AVX-512. The `fsst` crate's decompressor is the plain twin.
//!
//! Each of a symbol's eight bytes is looked up for 64 codes at once. The eight vectors are then interleaved
//! into whole symbols, and the bytes past each symbol's end are squeezed out.

#![allow(unsafe_code)]

use fsst::{Decompressor, ESCAPE_CODE, Symbol};
use longshore_core::simd::Level;

/// For each code, each byte of its symbol, and last a bit for each of those that counts.
#[repr(align(64))]
pub struct Planes([[u8; 256]; 9]);

impl Planes {
    pub fn new(symbols: &[Symbol; 255], lengths: &[u8; 255]) -> Box<Self> {
        let mut planes = Box::new(Self([[0; 256]; 9]));
        for (code, (symbol, &length)) in symbols.iter().zip(lengths).enumerate() {
            let bytes = symbol.to_u64().to_le_bytes().into_iter().chain([!u8::MAX.unbounded_shl(length.into())]);
            planes.0.iter_mut().zip(bytes).for_each(|(plane, byte)| plane[code] = byte);
        }
        planes
    }
}

/// The text of some codes, which is expected to be so long.
pub fn expand(level: Level, planes: &Planes, plain: &Decompressor, codes: &[u8], length: usize) -> Vec<u8> {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 { .. } => {
            let mut text = Vec::with_capacity(length.min(8 * codes.len()) + 512);
            // SAFETY: the level is proof that the processor has AVX-512.
            let taken = unsafe { expand_whole_vectors(planes, codes, &mut text) };
            text.extend(plain.decompress(&codes[taken..]));
            text
        }
        _ => plain.decompress(codes),
    }
}

/// Returns how many codes it has taken. It stops at an escaped escape, which no UTF-8 has.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,avx512vbmi2,popcnt")]
fn expand_whole_vectors(planes: &Planes, codes: &[u8], text: &mut Vec<u8>) -> usize {
    use std::arch::x86_64::*;

    use bytemuck::cast;
    let planes: &[[__m512i; 4]; 9] = bytemuck::cast_ref(&planes.0);
    // Interleaving works within 128-bit lanes. From this order it gives each vector eight consecutive symbols.
    let order: __m512i = cast(std::array::from_fn::<u8, 64, _>(|at| (at % 16 / 2 * 8 + at / 16 * 2 + at % 2) as u8));
    let look_up = |[a, b, c, d]: [__m512i; 4], codes| {
        let (low, high) = (_mm512_permutex2var_epi8(a, codes, b), _mm512_permutex2var_epi8(c, codes, d));
        _mm512_mask_blend_epi8(_mm512_movepi8_mask(codes), low, high)
    };
    let (mut taken, mut carried) = (0, 0);
    for &codes in codes.as_chunks::<64>().0 {
        let codes: __m512i = cast(codes);
        let escapes = _mm512_cmpeq_epi8_mask(codes, _mm512_set1_epi8(ESCAPE_CODE as i8));
        let literals = escapes << 1 | carried;
        if escapes & literals != 0 || text.capacity() - text.len() < 512 {
            break;
        }
        let kept: [u64; 8] = cast(_mm512_mask_blend_epi8(literals, look_up(planes[8], codes), _mm512_set1_epi8(1)));
        let first = _mm512_permutexvar_epi8(order, _mm512_mask_blend_epi8(literals, look_up(planes[0], codes), codes));
        let codes = _mm512_permutexvar_epi8(order, codes);
        let byte = |plane: usize| if plane == 0 { first } else { look_up(planes[plane], codes) };
        let pairs = |plane| {
            let (a, b) = (byte(plane), byte(plane + 1));
            [_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b)]
        };
        let fours = |[a, b]: [__m512i; 2], [c, d]: [__m512i; 2]| {
            [
                _mm512_unpacklo_epi16(a, c),
                _mm512_unpackhi_epi16(a, c),
                _mm512_unpacklo_epi16(b, d),
                _mm512_unpackhi_epi16(b, d),
            ]
        };
        let (low, high, mut end) = (fours(pairs(0), pairs(2)), fours(pairs(4), pairs(6)), text.len());
        // The text goes to memory that is not in cache.
        (0..4).for_each(|line| _mm_prefetch::<_MM_HINT_T0>(text.as_ptr().wrapping_add(end + 2048 + 64 * line).cast()));
        for (at, kept) in kept.into_iter().enumerate() {
            let (low, high) = (low[at / 2], high[at / 2]);
            let symbols = if at % 2 == 0 { _mm512_unpacklo_epi32(low, high) } else { _mm512_unpackhi_epi32(low, high) };
            // SAFETY: there was room for eight vectors, and each has moved the end by at most its size.
            unsafe {
                _mm512_storeu_si512(
                    text.as_mut_ptr().add(end).cast(),
                    _mm512_mask_compress_epi8(symbols, kept, symbols),
                )
            };
            end += kept.count_ones() as usize;
        }
        // SAFETY: the stores have filled every place up to the end.
        unsafe { text.set_len(end) };
        (taken, carried) = (taken + 64, escapes >> 63);
    }
    taken - carried as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_restores_the_text() {
        let mut random = fastrand::Rng::with_seed(6);
        let words = ["the ", "quick", "größenwahn ", "a", "0123456789"];
        for round in 0..60 {
            let mut text = Vec::new();
            (0..2000).for_each(|_| text.extend(words[random.usize(..5)].bytes()));
            let compressor = fsst::Compressor::train(&vec![&text[..]]);
            (0..10 * round)
                .for_each(|_| text[random.usize(..2000)] = random.u8(..=if round % 4 == 0 { 255 } else { 254 }));
            let (codes, parts) = (compressor.compress(&text), compressor.clone().into_parts());
            let planes = Planes::new(&parts.symbols, &parts.lengths);
            for level in Level::supported() {
                assert_eq!(expand(level, &planes, &compressor.decompressor(), &codes, text.len()), text);
            }
        }
    }
}
