//! Copying a quoted cell with each doubled quote made single.

#![allow(unsafe_code)]

use longshore_core::simd::Level;

/// Appends `raw`, in which quotes come in pairs, without the second of each pair.
#[inline(always)]
pub fn append(level: Level, raw: &[u8], quote: u8, out: &mut Vec<u8>) {
    match level {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the level is proof that the processor has AVX-512 and BMI2.
        Level::Avx512 { .. } => unsafe { in_vectors(raw, quote, out) },
        _ => plain(raw, quote, out),
    }
}

pub fn plain(raw: &[u8], quote: u8, out: &mut Vec<u8>) {
    let mut start = 0;
    for second in memchr::memchr_iter(quote, raw).skip(1).step_by(2) {
        out.extend_from_slice(&raw[start..second]);
        start = second + 1;
    }
    out.extend_from_slice(&raw[start..]);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,bmi2,popcnt")]
#[inline]
fn in_vectors(raw: &[u8], quote: u8, out: &mut Vec<u8>) {
    use std::arch::x86_64::*;
    out.reserve(raw.len() + 64);
    let (mut length, mut quotes_seen) = (out.len(), 0);
    for block in raw.chunks(64) {
        let present = u64::MAX >> (64 - block.len());
        // SAFETY: the mask limits the load to the block's own bytes.
        let bytes = unsafe { _mm512_maskz_loadu_epi8(present, block.as_ptr().cast()) };
        let quotes = _mm512_mask_cmpeq_epi8_mask(present, bytes, _mm512_set1_epi8(quote as i8));
        let kept = present & !_pdep_u64(0xAAAA_AAAA_AAAA_AAAA >> (quotes_seen % 2), quotes);
        // SAFETY: no more has been added than was read, so these 64 bytes are within the reserve.
        unsafe {
            _mm512_storeu_si512(out.as_mut_ptr().add(length).cast(), _mm512_mask_compress_epi8(bytes, kept, bytes))
        };
        length += kept.count_ones() as usize;
        quotes_seen += quotes.count_ones();
    }
    // SAFETY: the stores filled every byte up to `length`.
    unsafe { out.set_len(length) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_undoes_the_doubling_of_quotes() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..200)).map(|_| ['"', 'a', 'b'][random.usize(..3)]).collect();
            for level in Level::supported() {
                let mut out = b"before".to_vec();
                append(level, text.replace('"', "\"\"").as_bytes(), b'"', &mut out);
                assert_eq!(out, format!("before{text}").as_bytes());
            }
        }
    }
}
