//! Finding the separators of regular records, 64 bytes at a time.
//!
//! Each block becomes bit masks of its quotes, delimiters and line ends. A prefix XOR of the quotes
//! marks the bytes inside them. That is right only while every quote stands at the edge of a cell
//! or is doubled, so the scan checks this and stops at the first that does not. The plain parser,
//! which is this module's twin, takes that record.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use longshore_core::simd::{Level, mask_of};

use super::Dialect;

const BLOCK: usize = 64;

/// What a scan saw in the records that it indexed, or in a few bytes past them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    pub records: usize,
    /// At least as many as those records have.
    pub quoted_cells: usize,
    pub quoted_newlines: bool,
    pub doubled_quotes: bool,
}

/// For each cell of the whole, regular records from `from` on, pushes where the next one starts.
pub fn scan(level: Level, data: &[u8], from: usize, dialect: &Dialect, starts: &mut Vec<u32>) -> Seen {
    let first = starts.len();
    let seen = match level {
        Level::Portable => scan_with::<Portable>(data, from, dialect, starts),
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 { .. } => level.run(
            #[inline(always)]
            || scan_with::<x86::Avx512>(data, from, dialect, starts),
        ),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 { .. } => level.run(
            #[inline(always)]
            || scan_with::<x86::Avx2>(data, from, dialect, starts),
        ),
        _ => scan_with::<Portable>(data, from, dialect, starts),
    };
    let whole = starts[first..].iter().rposition(|&start| data[start as usize - 1] == dialect.newline);
    let kept = first + whole.map_or(0, |last| last + 1);
    // The cells of the unfinished record were counted too.
    let is_quoted = |start: &&u32| dialect.quote.is_some() && data.get(**start as usize).copied() == dialect.quote;
    let quoted_cells =
        seen.quoted_cells.saturating_sub(starts[kept.max(first + 1) - 1..].iter().filter(is_quoted).count());
    starts.truncate(kept);
    Seen { quoted_cells, ..seen }
}

/// The three steps that each level does its own way. Only [`scan`] names an implementation, and
/// only under the level that proves its instructions exist.
trait Vectors {
    fn equal(block: &[u8; BLOCK], byte: u8) -> u64;

    /// Each bit XOR all lower ones.
    #[inline(always)]
    fn prefix_xor(mask: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(mask, |mask, shift| mask ^ mask << shift)
    }

    /// Writes `base` plus the position of each set bit to the start of `out`, and maybe more.
    #[inline(always)]
    fn positions(mut mask: u64, base: u32, out: &mut [MaybeUninit<u32>; BLOCK]) {
        // Groups of a fixed size keep the branch predictable.
        for group in out.as_chunks_mut::<8>().0 {
            for place in group {
                place.write(base + mask.trailing_zeros());
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
        }
    }
}

#[inline(always)]
fn scan_with<V: Vectors>(data: &[u8], from: usize, dialect: &Dialect, starts: &mut Vec<u32>) -> Seen {
    let all_if = |condition: bool| 0u64.wrapping_sub(condition.into());
    let (quote, quoting, doubling) =
        (dialect.quote.unwrap_or(0), all_if(dialect.quote.is_some()), all_if(dialect.doubled_quotes));
    let (delimiter, newline) = (dialect.delimiter, dialect.newline);
    let (whole, rest) = data[from..].as_chunks::<BLOCK>();
    let mut last = [0; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    starts.reserve(data.len() - from + 2 * BLOCK);
    let (out, mut count) = (starts.spare_capacity_mut(), 0);
    // What the last byte of the block before was: inside quotes, a separator, a closing quote, a CR after one.
    let (mut was_inside, mut was_separator, mut was_closing, mut was_return) = (0u64, 1, 0, 0);
    let (mut records, mut quoted_cells, mut any_newlines, mut any_doubled) = (0, 0, 0, 0);
    for index in 0..=whole.len() {
        let block = whole.get(index).unwrap_or(&last);
        let (quotes, newlines) = (V::equal(block, quote) & quoting, V::equal(block, newline));
        let mut separators = V::equal(block, delimiter) | newlines;
        let mut irregular = 0;
        if quoted_cells | quotes != 0 {
            let inside = V::prefix_xor(quotes) ^ was_inside;
            separators &= !inside;
            let (opening, closing) = (quotes & inside, quotes & !inside);
            let after_closing = closing << 1 | was_closing;
            let (doubled, returns) =
                (opening & after_closing & doubling, after_closing & V::equal(block, b'\r') & !separators);
            irregular = opening & !(separators << 1 | was_separator | doubled)
                | after_closing & !(separators | doubled | returns)
                | (returns << 1 | was_return) & !newlines;
            (was_inside, was_closing, was_return) = ((inside as i64 >> 63) as u64, closing >> 63, returns >> 63);
            quoted_cells += u64::from((opening & !doubled).count_ones());
            (any_newlines, any_doubled) = (any_newlines | newlines & inside, any_doubled | doubled);
        }
        was_separator = separators >> 63;
        separators &= irregular.wrapping_sub(1) & !irregular;
        let Some(places) = out[count..].first_chunk_mut() else { break };
        V::positions(separators, (from + index * BLOCK + 1) as u32, places);
        count += separators.count_ones() as usize;
        records += (separators & newlines).count_ones() as usize;
        if irregular != 0 {
            break;
        }
    }
    // SAFETY: `positions` wrote one place for each bit that `count` has counted.
    unsafe { starts.set_len(starts.len() + count) };
    Seen {
        records,
        quoted_cells: quoted_cells as usize,
        quoted_newlines: any_newlines != 0,
        doubled_quotes: any_doubled != 0,
    }
}

struct Portable;

impl Vectors for Portable {
    #[inline(always)]
    fn equal(block: &[u8; BLOCK], byte: u8) -> u64 {
        mask_of(block, |other| other == byte)
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{BLOCK, MaybeUninit, Vectors};

    pub struct Avx2;
    pub struct Avx512;

    impl Vectors for Avx2 {
        #[inline(always)]
        fn equal(block: &[u8; BLOCK], byte: u8) -> u64 {
            let [low, high]: [__m256i; 2] = bytemuck::cast(*block);
            // SAFETY: see `Vectors`.
            unsafe {
                let wanted = _mm256_set1_epi8(byte as i8);
                let (low, high) = (
                    _mm256_movemask_epi8(_mm256_cmpeq_epi8(low, wanted)),
                    _mm256_movemask_epi8(_mm256_cmpeq_epi8(high, wanted)),
                );
                u64::from(low as u32) | u64::from(high as u32) << 32
            }
        }

        #[inline(always)]
        fn prefix_xor(mask: u64) -> u64 {
            // SAFETY: see `Vectors`.
            unsafe {
                _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128(mask as i64), _mm_set1_epi8(-1), 0)) as u64
            }
        }
    }

    impl Vectors for Avx512 {
        #[inline(always)]
        fn equal(block: &[u8; BLOCK], byte: u8) -> u64 {
            // SAFETY: see `Vectors`; the load covers the block.
            unsafe { _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(block.as_ptr().cast()), _mm512_set1_epi8(byte as i8)) }
        }

        #[inline(always)]
        fn prefix_xor(mask: u64) -> u64 {
            Avx2::prefix_xor(mask)
        }

        #[inline(always)]
        fn positions(mask: u64, base: u32, out: &mut [MaybeUninit<u32>; BLOCK]) {
            const RAMP: [u8; BLOCK] = {
                let (mut ramp, mut at) = ([0; BLOCK], 0);
                while at < BLOCK {
                    ramp[at] = at as u8;
                    at += 1;
                }
                ramp
            };
            // SAFETY: see `Vectors`; each store covers one group of 16 places.
            unsafe {
                let ramp = _mm512_loadu_si512(RAMP.as_ptr().cast());
                let mut found = _mm512_mask_compress_epi8(ramp, mask, ramp);
                for (group, written) in out.as_chunks_mut::<16>().0.iter_mut().zip([16, 32, 48, 64]) {
                    let positions = _mm512_add_epi32(
                        _mm512_cvtepu8_epi32(_mm512_castsi512_si128(found)),
                        _mm512_set1_epi32(base as i32),
                    );
                    _mm512_storeu_si512(group.as_mut_ptr().cast(), positions);
                    if mask.count_ones() <= written {
                        break;
                    }
                    found = _mm512_alignr_epi32(found, found, 4);
                }
            }
        }
    }
}
