//! Bit-packing of up to one block of numbers.
//!
//! A full block takes the FastLanes order, in the narrowest lane that holds its width. A shorter
//! one is packed in sequence, low bits first, so that no padding is stored.

#![allow(unsafe_code)]

use bytemuck::Pod;
use fastlanes::BitPacking;

use super::BLOCK;
use super::wire::Cursor;

/// The number of bits that `number` needs.
#[inline(always)]
pub fn width_of(number: u64) -> u32 {
    u64::BITS - number.leading_zeros()
}

trait Lane: BitPacking + Pod + Into<u64> {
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

/// Reads `count` numbers of `width` bits, at most a block, and appends `item(number)` for each.
#[inline(always)]
pub fn unpack<T>(
    cursor: &mut Cursor,
    count: usize,
    width: u32,
    item: impl Fn(u64) -> T,
    out: &mut Vec<T>,
) -> Option<()> {
    let bytes = cursor.take((count * width as usize).div_ceil(8))?;
    match (count, width) {
        (_, 0) => out.extend((0..count).map(|_| item(0))),
        (_, 65..) => return None,
        (BLOCK, ..=8) => unpack_lanes::<T, u8>(bytes, width, item, out),
        (BLOCK, ..=16) => unpack_lanes::<T, u16>(bytes, width, item, out),
        (BLOCK, ..=32) => unpack_lanes::<T, u32>(bytes, width, item, out),
        (BLOCK, _) => unpack_lanes::<T, u64>(bytes, width, item, out),
        _ => out.extend(unpack_in_sequence(bytes, width).take(count).map(item)),
    }
    Some(())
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
fn unpack_lanes<T, L: Lane>(bytes: &[u8], width: u32, item: impl Fn(u64) -> T, out: &mut Vec<T>) {
    let (mut numbers, mut packed) = ([L::zeroed(); BLOCK], [L::zeroed(); BLOCK]);
    let packed = &mut packed[..BLOCK * width as usize / L::T];
    bytemuck::cast_slice_mut(packed).copy_from_slice(bytes);
    // SAFETY: as in `pack_lanes`, with input and output exchanged.
    unsafe { L::unchecked_unpack(width as usize, packed, &mut numbers) };
    out.extend(numbers.iter().map(|&number| item(number.into())));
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

fn unpack_in_sequence(bytes: &[u8], width: u32) -> impl Iterator<Item = u64> {
    (0..).step_by(width as usize).map(move |bit: usize| {
        let rest = &bytes[bit / 8..];
        let window =
            rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| *rest.get(at).unwrap_or(&0)));
        (u128::from_le_bytes(window) >> (bit % 8)) as u64 & u64::MAX >> (u64::BITS - width)
    })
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
            unpack(&mut Cursor(&lanes), BLOCK, width, |number| number, &mut unpacked).unwrap();
            assert_eq!(lanes.len(), sequence.len());
            assert_eq!(unpacked, numbers);
            assert_eq!(unpack_in_sequence(&sequence, width).take(BLOCK).collect::<Vec<_>>(), numbers);
        }
    }
}
