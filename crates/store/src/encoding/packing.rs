//! Bit-packing of up to one block of numbers.
//!
//! A full block takes the FastLanes order, in the narrowest lane that holds its width. A shorter
//! one is packed in sequence, low bits first, so that no padding is stored.

#![allow(unsafe_code)]

use std::cell::Cell;

use bytemuck::Pod;
use fastlanes::BitPacking;

use longshore_core::simd::{Level, mask_of, vectorized};

use super::BLOCK;
use super::compress::compress_word;
use super::wire::Cursor;

/// The number of bits that `number` needs.
#[inline(always)]
pub fn width_of(number: u64) -> u32 {
    u64::BITS - number.leading_zeros()
}

trait Lane: BitPacking + Pod + Into<u64> + PartialOrd {
    fn truncated(number: u64) -> Self;
}

macro_rules! lanes {
    ($($lane:ty),*) => {$(
        impl Lane for $lane {
            #[inline(always)]
            fn truncated(number: u64) -> Self {
                number as Self
            }
        }
    )*};
}
lanes!(u8, u16, u32, u64);

/// Appends `number(item)` for each item, in `width` bits each.
#[inline(always)]
pub fn pack<T: Copy>(items: &[T], number: impl Fn(T) -> u64, width: u32, out: &mut Vec<u8>) {
    match (<&[T; BLOCK]>::try_from(items), width) {
        (_, 0) => {}
        (Ok(block), ..=8) => pack_lanes::<T, u8>(block, number, width, out),
        (Ok(block), ..=16) => pack_lanes::<T, u16>(block, number, width, out),
        (Ok(block), ..=32) => pack_lanes::<T, u32>(block, number, width, out),
        (Ok(block), _) => pack_lanes::<T, u64>(block, number, width, out),
        (Err(_), _) => pack_in_sequence(items.iter().map(|&item| number(item)), width, out),
    }
}

/// Room to unpack one block after another.
pub struct Unpacker(Option<Box<Room>>);

/// For a block's packed bytes, its numbers, and those of them that are kept, with slack for whole moves.
type Room = [[u64; BLOCK + 64]; 3];

thread_local! {
    /// Clearing new room would take as long as unpacking a small page.
    static SPARE_ROOM: Cell<Option<Box<Room>>> = const { Cell::new(None) };
}

impl Drop for Unpacker {
    fn drop(&mut self) {
        SPARE_ROOM.set(self.0.take());
    }
}

/// A block that is still packed. Its methods take a mask for each 64 numbers, and leave it packed if
/// those decide.
pub struct Block<'a> {
    bytes: &'a [u8],
    count: usize,
    width: u32,
    room: &'a mut Room,
}

impl Unpacker {
    pub fn new() -> Self {
        Self(SPARE_ROOM.take())
    }

    /// Takes the next `count` numbers of `width` bits, at most a block.
    pub fn block<'a, 'b: 'a>(&'a mut self, cursor: &mut Cursor<'b>, count: usize, width: u32) -> Option<Block<'a>> {
        let bytes = cursor.take((count * width as usize).div_ceil(8)).filter(|_| width <= u64::BITS)?;
        Some(Block { bytes, count, width, room: self.0.get_or_insert_with(bytemuck::zeroed_box) })
    }
}

/// Runs code on a block's numbers in the narrowest lanes that hold them, compiled for the best level.
macro_rules! in_lanes {
    ($block:ident, $work:ident($($argument:expr),*)) => {
        match $block.width {
            ..=8 => in_lanes!(@ $block, u8, $work($($argument),*)),
            9..=16 => in_lanes!(@ $block, u16, $work($($argument),*)),
            17..=32 => in_lanes!(@ $block, u32, $work($($argument),*)),
            _ => in_lanes!(@ $block, u64, $work($($argument),*)),
        }
    };
    (@ $block:ident, $lane:ty, $work:ident($($argument:expr),*)) => {{
        let (numbers, room) = $block.unpacked::<$lane>();
        vectorized(
            #[inline(always)]
            move || $work(numbers, room, $($argument),*),
        )
    }};
}

impl<'a> Block<'a> {
    /// Its numbers with any after them up to a multiple of 64, and room for as many and 64 more.
    fn unpacked<L: Lane>(self) -> (&'a [[L; 64]], &'a mut [L]) {
        let [packed, numbers, spare] = self.room.each_mut().map(|room| bytemuck::cast_slice_mut::<u64, L>(room));
        let numbers = &mut numbers[..self.count.next_multiple_of(64)];
        bytemuck::cast_slice_mut(packed)[..self.bytes.len()].copy_from_slice(self.bytes);
        if self.width == 0 {
            numbers.fill(L::zeroed());
        } else if self.count < BLOCK {
            vectorized(
                #[inline(always)]
                || unpack_in_sequence(bytemuck::cast_slice(packed), self.width as usize, numbers),
            );
        } else {
            // SAFETY: as in `pack_lanes`, with input and output exchanged.
            unsafe { L::unchecked_unpack(self.width as usize, &packed[..BLOCK * self.width as usize / L::T], numbers) };
        }
        (numbers.as_chunks().0, spare)
    }

    /// Appends `item(number)` for each number whose bit is set.
    #[inline(always)]
    pub fn select<T: Pod>(self, masks: &[u64], item: impl Fn(u64) -> T + Copy, out: &mut Vec<T>) {
        if masks.iter().any(|&mask| mask != 0) {
            in_lanes!(self, select_lanes(masks, item, out));
        }
    }

    /// Clears the bit of each number that is in none of some ranges.
    pub fn retain(self, masks: &mut [u64], ranges: impl Iterator<Item = (u64, u64)> + Clone) {
        let greatest = u64::MAX.unbounded_shr(u64::BITS - self.width);
        let ranges =
            ranges.filter(move |range| range.0 <= greatest).map(move |(first, last)| (first, last.min(greatest)));
        match ranges.clone().next() {
            None => masks.fill(0),
            Some(range) if range == (0, greatest) || masks.iter().all(|&mask| mask == 0) => {}
            Some(_) => in_lanes!(self, retain_lanes(masks, ranges)),
        }
    }

    /// Clears the bit of each number whose entry in a table is false.
    pub fn look_up(self, masks: &mut [u64], passes: &[bool; 1 << 16]) {
        if masks.iter().any(|&mask| mask != 0) {
            in_lanes!(self, look_up_lanes(masks, passes));
        }
    }
}

#[inline(always)]
fn select_lanes<L: Lane, T: Pod>(
    numbers: &[[L; 64]],
    room: &mut [L],
    masks: &[u64],
    item: impl Fn(u64) -> T,
    out: &mut Vec<T>,
) {
    let (level, mut count) = (Level::best(), 0);
    let kept = if masks.iter().all(|&mask| mask == u64::MAX) {
        numbers.as_flattened()
    } else {
        for (numbers, &mask) in numbers.iter().zip(masks) {
            count += room[count..].first_chunk_mut().map_or(0, |kept| compress_word(level, numbers, mask, kept));
        }
        &room[..count]
    };
    // A loop of `extend` might not be inlined, and so not be compiled for the level.
    out.reserve(kept.len());
    for (place, &number) in out.spare_capacity_mut().iter_mut().zip(kept) {
        place.write(item(number.into()));
    }
    // SAFETY: so many more places have just been written.
    unsafe { out.set_len(out.len() + kept.len()) };
}

#[inline(always)]
fn retain_lanes<L: Lane>(
    numbers: &[[L; 64]],
    _: &mut [L],
    masks: &mut [u64],
    ranges: impl Iterator<Item = (u64, u64)>,
) {
    let mut passed = [0; BLOCK / 64];
    for (first, last) in ranges.map(|(first, last)| (L::truncated(first), L::truncated(last))) {
        for (passed, numbers) in passed.iter_mut().zip(numbers) {
            *passed |= mask_of(numbers, |number| (number >= first) & (number <= last));
        }
    }
    masks.iter_mut().zip(passed).for_each(|(mask, passed)| *mask &= passed);
}

#[inline(always)]
fn look_up_lanes<L: Lane>(numbers: &[[L; 64]], _: &mut [L], masks: &mut [u64], passes: &[bool; 1 << 16]) {
    for (mask, numbers) in masks.iter_mut().zip(numbers) {
        *mask &= mask_of(numbers, |number| passes[usize::from(number.into() as u16)]);
    }
}

#[inline(always)]
fn pack_lanes<T: Copy, L: Lane>(block: &[T; BLOCK], number: impl Fn(T) -> u64, width: u32, out: &mut Vec<u8>) {
    let (mut numbers, mut packed) = ([L::zeroed(); BLOCK], [L::zeroed(); BLOCK]);
    for (lane, &item) in numbers.iter_mut().zip(block) {
        *lane = L::truncated(number(item));
    }
    let packed = &mut packed[..BLOCK * width as usize / L::T];
    // SAFETY: the input is one block, the output is exactly its packed size, and cutting that
    // size from a block's worth of lanes has shown that the width fits the lane.
    unsafe { L::unchecked_pack(width as usize, &numbers, packed) };
    out.extend_from_slice(bytemuck::cast_slice(packed));
}

#[inline(always)]
fn pack_in_sequence(numbers: impl Iterator<Item = u64>, width: u32, out: &mut Vec<u8>) {
    let (mut pending, mut filled) = (0u64, 0);
    for number in numbers {
        pending |= number << filled;
        filled += width;
        if filled >= u64::BITS {
            out.extend_from_slice(&pending.to_le_bytes());
            filled -= u64::BITS;
            pending = number.unbounded_shr(width - filled);
        }
    }
    out.extend_from_slice(&pending.to_le_bytes()[..filled.div_ceil(8) as usize]);
}

/// `bytes` must go on for 16 more than the numbers take.
#[inline(always)]
fn unpack_in_sequence<L: Lane>(bytes: &[u8], width: usize, numbers: &mut [L]) {
    let mask = u64::MAX >> (64 - width);
    // Eight numbers fill whole bytes, and one word holds eight of the narrowest or four of the next.
    let per_word = if L::T <= 16 { 64 / L::T } else { 1 };
    for (group, numbers) in numbers.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        for first in (0..8).step_by(per_word) {
            let window = bytes[group * width + first * width / 8..].first_chunk().copied().unwrap_or([0; 16]);
            let (window, skipped) = (u128::from_le_bytes(window), first * width % 8);
            let word = if L::T < 64 { window as u64 >> skipped } else { (window >> skipped) as u64 };
            (0..per_word).for_each(|lane| numbers[first + lane] = L::truncated(word >> (lane * width) & mask));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_and_sequence_hold_the_same_numbers_in_the_same_space() {
        let mut random = fastrand::Rng::with_seed(3);
        for width in 1..=64 {
            let numbers: Vec<u64> = (0..BLOCK).map(|_| random.u64(..) >> (64 - width)).collect();
            let (mut lanes, mut sequence, mut unpacked) = (Vec::new(), Vec::new(), Vec::new());
            pack(&numbers, |number| number, width, &mut lanes);
            pack_in_sequence(numbers.iter().copied(), width, &mut sequence);
            Unpacker::new().block(&mut Cursor(&lanes), BLOCK, width).unwrap().select(
                &[u64::MAX; 16],
                |number| number,
                &mut unpacked,
            );
            assert_eq!(lanes.len(), sequence.len());
            assert_eq!(unpacked, numbers);
            let (count, mut unpacked) = (random.usize(1..BLOCK), Vec::new());
            let wanted = super::super::bitmap::Bitmap::full(count);
            Unpacker::new().block(&mut Cursor(&sequence), count, width).unwrap().select(
                wanted.words(),
                |number| number,
                &mut unpacked,
            );
            assert_eq!(unpacked, numbers[..count]);
        }
    }
}
