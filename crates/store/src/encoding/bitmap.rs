//! One bit per value: NULL marks, tuple maps and exception marks.
//!
//! A bitmap parts a sequence in two, and joins the parts again. It is stored as its bits or, where
//! one kind is rare, as the positions of that kind.

use arrow_buffer::BooleanBuffer;
use bytemuck::Pod;
use longshore_core::simd::{Level, mask_of, set_bits, vectorized};

use super::compress::{compress, expand};
use super::wire::{Cursor, Put};
use super::{BLOCK, bits, ints};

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
    pub fn new(mut words: Vec<u64>, length: usize) -> Self {
        words.resize(length.div_ceil(64), 0);
        if let Some(last) = words.last_mut() {
            *last &= u64::MAX >> (length.wrapping_neg() % 64);
        }
        let ones = vectorized(
            #[inline(always)]
            || words.iter().map(|word| word.count_ones() as usize).sum(),
        );
        Self { words, length, ones }
    }

    pub fn empty(length: usize) -> Self {
        Self { words: vec![0; length.div_ceil(64)], length, ones: 0 }
    }

    pub fn full(length: usize) -> Self {
        let mut words = vec![u64::MAX; length.div_ceil(64)];
        words.last_mut().into_iter().for_each(|last| *last >>= length.wrapping_neg() % 64);
        Self { words, length, ones: length }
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

    /// The items whose bit is set.
    pub fn keep<T: Pod>(&self, items: Vec<T>) -> Vec<T> {
        if self.ones == self.length { items } else { self.select(&items, true) }
    }

    /// Undoes [`Self::select`]: writes `items` over the places of `out` whose bit is `bit`.
    pub fn scatter<T: Pod>(&self, items: &[T], bit: bool, out: &mut [T]) {
        if !items.is_empty() {
            expand(Level::best(), items, self.masks(bit), out);
        }
    }

    /// The sequence that was parted into the items with a clear bit and those with a set bit.
    pub fn join<T: Pod>(&self, clear: &[T], set: &[T]) -> Vec<T> {
        let mut joined = vec![T::zeroed(); self.length];
        self.scatter(clear, false, &mut joined);
        self.scatter(set, true, &mut joined);
        joined
    }

    /// As [`Self::select`], for the bits of another bitmap.
    pub fn extract(&self, bits: &Self, bit: bool) -> Self {
        match (self.count(bit), bits.ones) {
            (count, _) if count == self.length => bits.clone(),
            (count, 0) | (count @ 0, _) => Self::empty(count),
            (count, ones) if ones == bits.length => Self::full(count),
            (count, _) => Self::new(bits::extract(Level::best(), &bits.words, self.masks(bit)), count),
        }
    }

    /// Undoes that, with clear bits in the other places.
    pub fn deposit(&self, bits: &Self, bit: bool) -> Self {
        match (self.count(bit), bits.ones) {
            (count, _) if count == self.length => bits.clone(),
            (_, 0) => Self::empty(self.length),
            (count, ones) if ones == count => Self::new(self.masks(bit).collect(), self.length),
            _ => {
                let mut words = vec![0; self.words.len()];
                bits::deposit(Level::best(), &bits.words, self.masks(bit), &mut words);
                Self::new(words, self.length)
            }
        }
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word &= other);
        Self::new(self.words, self.length)
    }

    pub fn or(mut self, other: &Self) -> Self {
        if other.ones == 0 {
            return self;
        }
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word |= other);
        Self::new(self.words, self.length)
    }

    pub fn complement(&self) -> Self {
        Self::new(self.masks(false).collect(), self.length)
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The words of each block.
    pub fn blocks(&self) -> impl Iterator<Item = &[u64]> {
        self.words.chunks(BLOCK / 64)
    }

    /// Its bits in the blocks that are kept.
    pub fn in_blocks(&self, kept: impl Iterator<Item = bool>) -> Self {
        let mut words = self.words.clone();
        words.chunks_mut(BLOCK / 64).zip(kept).filter(|(_, kept)| !kept).for_each(|(block, _)| block.fill(0));
        Self::new(words, self.length)
    }

    /// Some of its bits, from a multiple of 64 on.
    pub fn part(&self, bits: std::ops::Range<usize>) -> Self {
        Self::new(self.words[bits.start / 64..bits.end.div_ceil(64)].to_vec(), bits.len())
    }

    /// With clear bits added up to a length.
    pub fn padded(self, length: usize) -> Self {
        Self::new(self.words, length)
    }

    /// Taking its set bits for the ends of runs: each run's value, as often as the run is long.
    pub fn repeat_runs(&self, values: &[i64]) -> Option<Vec<i64>> {
        let (mut repeated, mut start) = (vec![0; self.length + 8], 0);
        vectorized(
            #[inline(always)]
            || {
                let mut values = values.iter();
                for (first, &word) in (0..).step_by(64).zip(&self.words) {
                    for (end, &value) in set_bits(word).zip(&mut values) {
                        // Short runs are written by one move, whose excess the next overwrites.
                        repeated[start..start + 8].fill(value);
                        if first + end >= start + 8 {
                            repeated[start..=first + end].fill(value);
                        }
                        start = first + end + 1;
                    }
                }
            },
        );
        repeated.truncate(self.length);
        (start == self.length).then_some(repeated)
    }

    /// The same for only the places that are set in another bitmap.
    pub fn runs_at(&self, wanted: &Self, values: &[i64]) -> Option<Vec<i64>> {
        let (mut picked, mut before) = (Vec::with_capacity(wanted.ones), 0);
        vectorized(
            #[inline(always)]
            || {
                for (&ends, &wanted) in self.words.iter().zip(&wanted.words) {
                    for bit in set_bits(wanted) {
                        picked.push(*values.get(before + (ends & !(u64::MAX << bit)).count_ones() as usize)?);
                    }
                    before += ends.count_ones() as usize;
                }
                Some(())
            },
        )?;
        Some(picked)
    }

    /// The same for each run's bit.
    pub fn over_runs(&self, of_runs: &Self) -> Self {
        let (at_ends, mut words, mut carry) = (self.deposit(of_runs, true), vec![0; self.words.len()], false);
        // With the bits reversed, adding carries a run's last bit through the clear ones before it.
        for ((word, ends), passed) in words.iter_mut().zip(&self.words).zip(&at_ends.words).rev() {
            let (inner, passed) = (!ends.reverse_bits(), passed.reverse_bits());
            let sum;
            (sum, carry) = (inner | passed).carrying_add(passed, carry);
            *word = (!sum & inner | passed).reverse_bits();
        }
        Self::new(words, self.length)
    }

    /// A bit for each run, set if any of its bits in another bitmap is.
    pub fn runs_with(&self, bits: &Self) -> Self {
        let mut carry = false;
        // Adding carries a run's set bits through to its end.
        let at_end = |(&ends, &bits): (&u64, &u64)| {
            let sum;
            (sum, carry) = (!ends).carrying_add(bits & !ends, carry);
            sum | bits
        };
        self.extract(&Self::new(self.words.iter().zip(&bits.words).map(at_end).collect(), self.length), true)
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
        if ones == 0 || ones == length {
            return Some(if ones == 0 { Self::empty(length) } else { Self::full(length) });
        }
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
