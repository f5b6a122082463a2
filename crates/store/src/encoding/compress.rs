//! Keeping the items of a slice that a mask names, and putting them back.
//!
//! AVX-512 does this in one instruction per vector, in its merging form, as the zeroing form waits
//! for its last result on AMD processors. The plain twin walks the set bits.

#![allow(unsafe_code)]

use bytemuck::Pod;
use longshore_core::simd::{Level, set_bits};

/// Appends the items whose bit in `masks` is set. There is one mask per 64 items.
pub fn compress<T: Pod>(level: Level, items: &[T], masks: impl Iterator<Item = u64>, out: &mut Vec<T>) {
    out.reserve(items.len());
    for (items, mask) in items.chunks(64).zip(masks) {
        compress_word(level, items, mask, out);
    }
}

/// The same for up to 64 items.
#[inline(always)]
pub fn compress_word<T: Pod>(level: Level, items: &[T], mask: u64, out: &mut Vec<T>) {
    match (level, <&[T; 64]>::try_from(items)) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the level is proof that the processor has AVX-512.
        (Level::Avx512 { .. }, Ok(items)) if matches!(size_of::<T>(), 4 | 8) => unsafe {
            compress_64(items, mask, out)
        },
        _ => {
            let mut kept = [T::zeroed(); 64];
            let mut count = 0;
            for position in set_bits(mask & u64::MAX >> (64 - items.len())) {
                kept[count % 64] = items[position];
                count += 1;
            }
            out.extend_from_slice(&kept[..count]);
        }
    }
}

/// Undoes [`compress`]: writes the items over the places of `out` whose bit is set, while there are any.
pub fn expand<T: Pod>(level: Level, mut items: &[T], masks: impl Iterator<Item = u64>, out: &mut [T]) {
    for (out, mask) in out.chunks_mut(64).zip(masks) {
        let mask = mask & u64::MAX >> (64 - out.len());
        match (level, <&mut [T; 64]>::try_from(&mut *out), items.first_chunk::<64>()) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the level is proof that the processor has AVX-512.
            (Level::Avx512 { .. }, Ok(out), Some(items)) if matches!(size_of::<T>(), 4 | 8) && mask != 0 => unsafe {
                expand_64(items, mask, out)
            },
            _ => set_bits(mask).zip(items).for_each(|(position, &item)| out[position] = item),
        }
        items = items.get(mask.count_ones() as usize..).unwrap_or_default();
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,popcnt")]
fn expand_64<T: Pod>(items: &[T; 64], mask: u64, out: &mut [T; 64]) {
    use std::arch::x86_64::*;
    let (lanes, mut taken) = (size_of::<__m512i>() / size_of::<T>(), 0);
    for first in (0..64).step_by(lanes) {
        let mask = mask >> first & ((1 << lanes) - 1);
        // SAFETY: at most `first` items have been taken, so both vectors lie within their 64 items.
        unsafe {
            let (next, place) =
                (_mm512_loadu_si512(items.as_ptr().add(taken).cast()), out.as_mut_ptr().add(first).cast());
            let old = _mm512_loadu_si512(place);
            _mm512_storeu_si512(
                place,
                if lanes == 8 {
                    _mm512_mask_expand_epi64(old, mask as u8, next)
                } else {
                    _mm512_mask_expand_epi32(old, mask as u16, next)
                },
            );
        }
        taken += mask.count_ones() as usize;
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,popcnt")]
#[inline]
fn compress_64<T: Pod>(items: &[T; 64], mask: u64, out: &mut Vec<T>) {
    use std::arch::x86_64::*;
    let lanes = size_of::<__m512i>() / size_of::<T>();
    out.reserve(64);
    let mut length = out.len();
    for first in (0..64).step_by(lanes) {
        let mask = mask >> first & ((1 << lanes) - 1);
        // SAFETY: the load covers `items[first..first + lanes]`. At most `first` items have been
        // added, so the store ends within the 64 reserved.
        unsafe {
            let vector = _mm512_loadu_si512(items.as_ptr().add(first).cast());
            let kept = if lanes == 8 {
                _mm512_mask_compress_epi64(vector, mask as u8, vector)
            } else {
                _mm512_mask_compress_epi32(vector, mask as u16, vector)
            };
            _mm512_storeu_si512(out.as_mut_ptr().add(length).cast(), kept);
        }
        length += mask.count_ones() as usize;
    }
    // SAFETY: the stores filled every place up to `length` with items.
    unsafe { out.set_len(length) };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees_with_a_filter<T: Pod + PartialEq + std::fmt::Debug>(item: impl Fn(usize) -> T) {
        let mut random = fastrand::Rng::with_seed(4);
        for (level, length) in
            Level::supported().into_iter().flat_map(|level| [0, 1, 64, 200, 1024].map(|length| (level, length)))
        {
            let items: Vec<T> = (0..length).map(&item).collect();
            let masks: Vec<u64> = (0..16).map(|_| [0, u64::MAX, random.u64(..)][random.usize(..3)]).collect();
            let mut kept = Vec::new();
            compress(level, &items, masks.iter().copied(), &mut kept);
            let mut back = vec![item(9999); length];
            expand(level, &kept, masks.iter().copied(), &mut back);
            assert!(
                (0..length).all(|at| back[at] == item(if masks[at / 64] >> (at % 64) & 1 == 1 { at } else { 9999 }))
            );
            assert_eq!(
                kept,
                (0..length).filter(|at| masks[at / 64] >> (at % 64) & 1 == 1).map(&item).collect::<Vec<_>>()
            );
        }
    }

    #[test]
    fn every_level_keeps_the_named_items() {
        agrees_with_a_filter(|at| at as u32);
        agrees_with_a_filter(|at| -(at as i64));
        agrees_with_a_filter(|at| at as i128);
    }
}
