//! Replacing each byte by its entry in a table.

#![allow(unsafe_code)]

use longshore_core::simd::Level;

/// Makes `out` the translation of `bytes`.
pub fn translate(table: &[u8; 256], bytes: &[u8], out: &mut Vec<u8>) {
    out.resize(bytes.len(), 0);
    at_level(Level::best(), table, bytes, out);
}

fn at_level(level: Level, table: &[u8; 256], bytes: &[u8], out: &mut [u8]) {
    let done = match level {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the level is proof that the processor has AVX-512 with VBMI.
        Level::Avx512 { .. } => unsafe { with_avx512(table, bytes, out) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the level is proof that the processor has AVX2.
        Level::Avx2 { .. } => unsafe { with_avx2(table, bytes, out) },
        _ => 0,
    };
    out[done..].iter_mut().zip(&bytes[done..]).for_each(|(out, &byte)| *out = table[usize::from(byte)]);
}

/// Returns how many bytes it has translated, as does its sibling.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
fn with_avx512(table: &[u8; 256], bytes: &[u8], out: &mut [u8]) -> usize {
    use std::arch::x86_64::*;
    let [a, b, c, d]: [__m512i; 4] = bytemuck::cast(*table);
    for (out, block) in out.as_chunks_mut::<64>().0.iter_mut().zip(bytes.as_chunks::<64>().0) {
        let block: __m512i = bytemuck::cast(*block);
        let (low, high) = (_mm512_permutex2var_epi8(a, block, b), _mm512_permutex2var_epi8(c, block, d));
        *out = bytemuck::cast(_mm512_mask_blend_epi8(_mm512_movepi8_mask(block), low, high));
    }
    bytes.len() / 64 * 64
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2(table: &[u8; 256], bytes: &[u8], out: &mut [u8]) -> usize {
    use std::arch::x86_64::*;
    let rows = bytemuck::cast::<_, [__m128i; 16]>(*table).map(|row| _mm256_broadcastsi128_si256(row));
    for (out, block) in out.as_chunks_mut::<32>().0.iter_mut().zip(bytes.as_chunks::<32>().0) {
        let (mut block, mut found): (__m256i, _) = (bytemuck::cast(*block), _mm256_setzero_si256());
        for row in rows {
            // Only bytes below 16 stay below 128, and a shuffle gives zero for the others.
            found = _mm256_or_si256(found, _mm256_shuffle_epi8(row, _mm256_adds_epu8(block, _mm256_set1_epi8(0x70))));
            block = _mm256_sub_epi8(block, _mm256_set1_epi8(16));
        }
        *out = bytemuck::cast(found);
    }
    bytes.len() / 32 * 32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_looks_up_each_byte() {
        let mut random = fastrand::Rng::with_seed(21);
        let (table, bytes): ([u8; 256], Vec<u8>) =
            (std::array::from_fn(|_| random.u8(..)), (0..3001).map(|_| random.u8(..)).collect());
        for level in Level::supported() {
            let mut out = vec![0; bytes.len()];
            at_level(level, &table, &bytes, &mut out);
            assert!(out.iter().zip(&bytes).all(|(&out, &byte)| out == table[usize::from(byte)]), "{level:?}");
        }
    }
}
