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
/// So many blocks are marked before their positions are written. Two short loops overlap more of their work than one.
const STRIDE: usize = 64;
/// With more separators in the average block, a table finds their positions sooner than their bits do.
const DENSE: usize = 3;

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

    /// Writes `base` plus the position of each set bit to the start of `out`, and maybe more. The masks around it are dense, or not.
    #[inline(always)]
    fn positions(mask: u64, base: u32, _is_dense: bool, out: &mut [MaybeUninit<u32>; BLOCK]) {
        bit_by_bit(mask, base, out);
    }
}

#[inline(always)]
fn bit_by_bit(mut mask: u64, base: u32, out: &mut [MaybeUninit<u32>; BLOCK]) {
    // Groups of a fixed size keep the branch predictable.
    for group in out.as_chunks_mut::<4>().0 {
        for place in group {
            // SAFETY: the place is a reference. A volatile write is not merged into a vector, which would be slower.
            unsafe { place.as_mut_ptr().write_volatile(base + mask.trailing_zeros()) };
            mask &= mask.wrapping_sub(1);
        }
        if mask == 0 {
            break;
        }
    }
}

/// The quotes so far. Each `was` tells of the last byte of the block before.
#[derive(Default)]
struct Quotes {
    was_inside: u64,
    was_closing: u64,
    /// A CR after a closing quote.
    was_return: u64,
    was_within_cell: u64,
    cells: u64,
    newlines: u64,
    doubled: u64,
}

impl Quotes {
    /// Returns a block's separators outside quotes, its line ends, and the bytes that break the rules.
    #[inline(always)]
    fn next<V: Vectors>(&mut self, block: &[u8; BLOCK], dialect: Marks) -> [u64; 3] {
        let (quotes, newlines) = (V::equal(block, dialect.quote) & dialect.quoting, V::equal(block, dialect.newline));
        let (mut separators, mut irregular) = (V::equal(block, dialect.delimiter) | newlines, 0);
        if self.cells | quotes != 0 {
            let inside = V::prefix_xor(quotes) ^ self.was_inside;
            separators &= !inside;
            let (opening, closing) = (quotes & inside, quotes & !inside);
            let after_closing = closing << 1 | self.was_closing;
            let doubled = opening & after_closing & dialect.doubling;
            let returns = after_closing & V::equal(block, b'\r') & !separators;
            irregular = opening & (!separators << 1 | self.was_within_cell) & !doubled
                | after_closing & !(separators | doubled | returns)
                | (returns << 1 | self.was_return) & !newlines;
            self.was_inside = (inside as i64 >> 63) as u64;
            (self.was_closing, self.was_return) = (closing >> 63, returns >> 63);
            self.cells += u64::from((opening & !doubled).count_ones());
            (self.newlines, self.doubled) = (self.newlines | newlines & inside, self.doubled | doubled);
        }
        self.was_within_cell = !separators >> 63;
        [separators, newlines, irregular]
    }
}

/// A dialect's bytes, and a mask of ones for each rule that it has.
#[derive(Clone, Copy)]
struct Marks {
    delimiter: u8,
    newline: u8,
    quote: u8,
    quoting: u64,
    doubling: u64,
}

#[inline(always)]
fn scan_with<V: Vectors>(data: &[u8], from: usize, dialect: &Dialect, starts: &mut Vec<u32>) -> Seen {
    let all_if = |condition: bool| 0u64.wrapping_sub(condition.into());
    let marks = Marks {
        delimiter: dialect.delimiter,
        newline: dialect.newline,
        quote: dialect.quote.unwrap_or(0),
        quoting: all_if(dialect.quote.is_some()),
        doubling: all_if(dialect.doubled_quotes),
    };
    let (whole, rest) = data[from..].as_chunks::<BLOCK>();
    let mut last = [0; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    starts.reserve(data.len() - from + 2 * BLOCK);
    let (out, mut count, mut base) = (starts.spare_capacity_mut(), 0, from + 1);
    let (mut quotes, mut records, mut masks, mut is_regular) = (Quotes::default(), 0, [0; STRIDE], true);
    for blocks in whole.chunks(STRIDE).chain([std::slice::from_ref(&last)]) {
        let (mut scanned, mut found) = (0, 0);
        for (mask, block) in masks.iter_mut().zip(blocks) {
            let [mut separators, newlines, irregular] = quotes.next::<V>(block, marks);
            if irregular != 0 {
                (separators, is_regular) = (separators & (irregular - 1) & !irregular, false);
            }
            (*mask, scanned, found) = (separators, scanned + 1, found + separators.count_ones() as usize);
            records += (separators & newlines).count_ones() as usize;
            if irregular != 0 {
                break;
            }
        }
        for &mask in &masks[..scanned] {
            let Some(places) = out[count..].first_chunk_mut() else { break };
            V::positions(mask, base as u32, found > DENSE * scanned, places);
            (count, base) = (count + mask.count_ones() as usize, base + BLOCK);
        }
        if !is_regular {
            break;
        }
    }
    // SAFETY: `positions` wrote one place for each bit that `count` has counted.
    unsafe { starts.set_len(starts.len() + count) };
    Seen {
        records,
        quoted_cells: quotes.cells as usize,
        quoted_newlines: quotes.newlines != 0,
        doubled_quotes: quotes.doubled != 0,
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

    /// For each byte of a mask and each value of it, the positions of its set bits.
    static SET_BITS: [[[u8; 8]; 256]; 8] = {
        let (mut table, mut at) = ([[[0; 8]; 256]; 8], 0usize);
        while at < 256 * BLOCK {
            let (value, position) = (at / BLOCK, at % BLOCK);
            table[position / 8][value][(value % (1 << (position % 8))).count_ones() as usize] = position as u8;
            at += 1;
        }
        table
    };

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

        #[inline(always)]
        fn positions(mask: u64, base: u32, is_dense: bool, out: &mut [MaybeUninit<u32>; BLOCK]) {
            if !is_dense {
                return super::bit_by_bit(mask, base, out);
            }
            // SAFETY: see `Vectors`. At most `8 * at` places are filled, so eight more lie within the block's.
            unsafe {
                let mut found = [_mm256_set1_epi32(base as i32); 8];
                for (at, found) in found.iter_mut().enumerate() {
                    let own = bytemuck::cast(SET_BITS[at][usize::from((mask >> (8 * at)) as u8)]);
                    *found = _mm256_add_epi32(*found, _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(own)));
                }
                for (at, found) in found.into_iter().enumerate() {
                    let count = (mask & ((1 << (8 * at)) - 1)).count_ones() as usize;
                    _mm256_storeu_si256(out.as_mut_ptr().add(count).cast(), found);
                }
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
        fn positions(mask: u64, base: u32, _: bool, out: &mut [MaybeUninit<u32>; BLOCK]) {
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
