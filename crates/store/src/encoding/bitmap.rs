//! One bit per value: NULL marks, tuple maps and exception marks.
//!
//! A bitmap parts a sequence in two, and joins the parts again. It is stored as its bits or, where
//! one kind is rare, as the positions of that kind.

use arrow_buffer::BooleanBuffer;
use bytemuck::Pod;
use longshore_core::simd::{Level, mask_of, set_bits, vectorized};

use super::compress::compress;
use super::ints;
use super::wire::{Cursor, Put};

/// Positions are the smaller form while fewer than one bit in this many is of the rare kind.
const RARE: usize = 16;

/// Bits past the length are clear.
#[derive(Clone, Debug, PartialEq)]
pub struct Bitmap {
    words: Vec<u64>,
    length: usize,
    ones: usize,
}

/// What a bitmap costs per value, in bits, if this share of its bits is set.
pub fn cost(share: f64) -> f64 {
    match share.min(1.0 - share) {
        ..=0.0 => 0.0,
        rare if rare * (RARE as f64) < 1.0 => rare * (3.0 - rare.log2()),
        _ => 1.0,
    }
}

impl Bitmap {
    fn new(mut words: Vec<u64>, length: usize) -> Self {
        if let Some(last) = words.last_mut() {
            *last &= u64::MAX >> (length.wrapping_neg() % 64);
        }
        let ones = vectorized(
            #[inline(always)]
            || words.iter().map(|word| word.count_ones() as usize).sum(),
        );
        Self { words, length, ones }
    }

    pub fn full(length: usize) -> Self {
        Self::new(vec![u64::MAX; length.div_ceil(64)], length)
    }

    /// Sets the bits of the items that pass.
    pub fn of<T: Copy>(items: &[T], test: impl Fn(T) -> bool) -> Self {
        let mut words = Vec::with_capacity(items.len().div_ceil(64));
        let (whole, rest) = items.as_chunks::<64>();
        vectorized(
            #[inline(always)]
            || {
                for items in whole {
                    words.push(mask_of(items, &test));
                }
            },
        );
        words.extend((!rest.is_empty()).then(|| mask_of(rest, &test)));
        Self::new(words, items.len())
    }

    /// Sets the bits of the values that the next one differs from, and the last value's.
    pub fn of_run_ends(values: &[i64]) -> Self {
        let mut changes = vec![true; values.len()];
        vectorized(
            #[inline(always)]
            || {
                for (change, (value, next)) in changes.iter_mut().zip(values.iter().zip(values.iter().skip(1))) {
                    *change = value != next;
                }
            },
        );
        Self::of(&changes, |change| change)
    }

    /// Sets the bits at some positions.
    pub fn at(positions: impl Iterator<Item = usize>, length: usize) -> Option<Self> {
        let mut words = vec![0; length.div_ceil(64)];
        for position in positions {
            *words.get_mut(position / 64)? |= 1 << (position % 64);
        }
        Some(Self::new(words, length))
    }

    pub fn from_arrow(bits: &BooleanBuffer) -> Self {
        Self::new(bits.bit_chunks().iter_padded().take(bits.len().div_ceil(64)).collect(), bits.len())
    }

    pub fn into_arrow(self) -> BooleanBuffer {
        BooleanBuffer::new(self.words.into(), 0, self.length)
    }

    pub fn len(&self) -> usize {
        self.length
    }

    /// The number of bits that are `bit`.
    pub fn count(&self, bit: bool) -> usize {
        if bit { self.ones } else { self.length - self.ones }
    }

    /// The number of set bits in each block of `rows` bits, a multiple of 64.
    pub fn ones_per(&self, rows: usize) -> impl Iterator<Item = usize> {
        self.words.chunks(rows / 64).map(|words| words.iter().map(|word| word.count_ones() as usize).sum())
    }

    fn masks(&self, bit: bool) -> impl Iterator<Item = u64> {
        let flip = if bit { 0 } else { u64::MAX };
        self.words.iter().map(move |word| word ^ flip)
    }

    /// The positions of the bits that are `bit`.
    pub fn positions(&self, bit: bool) -> impl Iterator<Item = usize> {
        let all = self.masks(bit).enumerate().flat_map(|(word, mask)| set_bits(mask).map(move |bit| word * 64 + bit));
        all.take(self.count(bit))
    }

    /// The items whose bit is `bit`.
    pub fn select<T: Pod>(&self, items: &[T], bit: bool) -> Vec<T> {
        let mut selected = Vec::new();
        compress(Level::best(), items, self.masks(bit), &mut selected);
        selected
    }

    /// Undoes [`Self::select`]: writes `items` over the places of `out` whose bit is `bit`.
    pub fn scatter<T: Copy>(&self, items: &[T], bit: bool, out: &mut [T]) {
        let mut items = items.iter();
        for (out, mask) in out.chunks_mut(64).zip(self.masks(bit)) {
            for (position, &item) in set_bits(mask & u64::MAX >> (64 - out.len())).zip(&mut items) {
                out[position] = item;
            }
        }
    }

    /// The sequence that was parted into the items with a clear bit and those with a set bit.
    pub fn join<T: Copy + Default>(&self, clear: &[T], set: &[T]) -> Vec<T> {
        let mut joined = vec![T::default(); self.length];
        self.scatter(clear, false, &mut joined);
        self.scatter(set, true, &mut joined);
        joined
    }

    /// The kind of bit that is stored by position, if either is.
    fn rare_bit(ones: usize, length: usize) -> Option<bool> {
        (ones.min(length - ones) * RARE <= length).then_some(ones < length - ones)
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_number(self.ones as u64);
        match Self::rare_bit(self.ones, self.length) {
            Some(bit) => {
                ints::encode(&self.positions(bit).map(|position| position as i64).collect::<Vec<_>>(), out);
            }
            None => out.extend_from_slice(&bytemuck::cast_slice(&self.words)[..self.length.div_ceil(8)]),
        }
    }

    pub fn decode(cursor: &mut Cursor, length: usize) -> Option<Self> {
        let ones = cursor.count(length)?;
        let bitmap = match Self::rare_bit(ones, length) {
            Some(bit) => {
                let positions = ints::decode(cursor, ones.min(length - ones))?;
                let rare = Self::at(positions.into_iter().map(|position| position as usize), length)?;
                Self::new(rare.masks(bit).collect(), length)
            }
            None => Self::new(bytemuck::pod_collect_to_vec(cursor.take(length.div_ceil(8))?), length),
        };
        (bitmap.ones == ones).then_some(bitmap)
    }
}
