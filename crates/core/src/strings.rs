//! Byte strings end to end, as Arrow lays them out.
//!
//! Short strings are read and copied in whole words, past their end where the buffer allows,
//! because a branch on each length would be mispredicted.

use arrow_buffer::{Buffer, ScalarBuffer};

use crate::simd::{vectorized, words_at};

/// Strings up to this long are copied by one move of this size.
const SHORT: usize = 32;

/// A sequence of byte strings.
#[derive(Clone, Debug, PartialEq)]
pub struct Strings {
    /// Where each string starts in `bytes`, and where the last one ends.
    pub offsets: ScalarBuffer<i32>,
    /// The strings. Bytes before the first offset and after the last mean nothing.
    pub bytes: Buffer,
}

impl Strings {
    /// The strings that pairs of a sequence and a position name.
    pub fn gather<'a>(places: impl Iterator<Item = (&'a Strings, usize)>) -> Self {
        let mut builder = StringsBuilder::new(places.size_hint().0, 0);
        for (strings, at) in places {
            let (start, end) = (strings.offsets[at] as usize, strings.offsets[at + 1] as usize);
            builder.push_from(&strings.bytes, start, end - start);
        }
        builder.finish()
    }

    /// Strings of one width, end to end.
    pub fn of_width(width: usize, count: usize, bytes: Buffer) -> Self {
        Self { offsets: (0..=count).map(|index| (index * width) as i32).collect(), bytes }
    }

    /// The number of strings.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One string.
    #[inline(always)]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// Every string.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// All strings as one slice.
    pub fn joined(&self) -> &[u8] {
        &self.bytes[self.offsets[0] as usize..self.offsets[self.len()] as usize]
    }

    /// The length of the longest string.
    pub fn longest(&self) -> usize {
        vectorized(
            #[inline(always)]
            || self.lengths().fold(0, u32::max),
        ) as usize
    }

    /// The `index`th eight bytes of each string as a little-endian word, filled with zeros.
    pub fn words(&self, index: usize) -> Vec<u64> {
        let (bytes, starts, skipped) = (&self.bytes[..], &self.offsets[..self.len()], 8 * index as u32);
        // Offsets ascend, so only the last few strings can lack a whole word.
        let whole = starts.partition_point(|&start| start as usize + skipped as usize + 8 <= bytes.len());
        let (blocks, mut words) = (starts[..whole].as_chunks::<64>().0, Vec::with_capacity(self.len()));
        let own_bytes = |length: u32| {
            !(u64::MAX << (4 * length.saturating_sub(skipped).min(8)) << (4 * length.saturating_sub(skipped).min(8)))
        };
        vectorized(
            #[inline(always)]
            || {
                for (starts, ends) in blocks.iter().zip(self.offsets[1..].as_chunks::<64>().0) {
                    let mut places = [0; 64];
                    places.iter_mut().zip(starts).for_each(|(place, &start)| *place = start as u32 + skipped);
                    let mut read = words_at(bytes, &places, 0);
                    (0..64).for_each(|at| read[at] &= own_bytes(ends[at].wrapping_sub(starts[at]) as u32));
                    words.extend_from_slice(&read);
                }
            },
        );
        let word_of = |string: &[u8]| {
            string.iter().skip(skipped as usize).take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
        };
        words.extend((words.len()..self.len()).map(|at| word_of(self.get(at))));
        words
    }

    /// The length of each string.
    #[inline(always)]
    pub fn lengths(&self) -> impl ExactSizeIterator<Item = u32> {
        self.offsets[1..].iter().zip(&self.offsets[..]).map(|(end, start)| end.wrapping_sub(*start) as u32)
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Strings {
    fn from_iter<I: IntoIterator<Item = T>>(strings: I) -> Self {
        let mut builder = StringsBuilder::new(0, 0);
        strings.into_iter().for_each(|string| builder.push(string.as_ref()));
        builder.finish()
    }
}

/// Collects [`Strings`]. Past 2 GiB its offsets wrap, and no Arrow array can be made of them.
#[derive(Debug)]
pub struct StringsBuilder {
    /// As in [`Strings`].
    pub offsets: Vec<i32>,
    /// The strings so far.
    pub bytes: Vec<u8>,
}

impl StringsBuilder {
    /// A builder with room for some strings and their bytes.
    pub fn new(strings: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(strings + 1);
        offsets.push(0);
        Self { offsets, bytes: Vec::with_capacity(bytes + SHORT) }
    }

    /// Adds a string.
    #[inline]
    pub fn push(&mut self, string: &[u8]) {
        self.bytes.extend_from_slice(string);
        self.end_string();
    }

    /// Adds `source[start..start + length]`.
    #[inline(always)]
    pub fn push_from(&mut self, source: &[u8], start: usize, length: usize) {
        match source.get(start..start + SHORT) {
            Some(short) if length <= SHORT => {
                let end = self.bytes.len() + length;
                self.bytes.extend_from_slice(short);
                self.bytes.truncate(end);
            }
            _ => self.bytes.extend_from_slice(&source[start..start + length]),
        }
        self.end_string();
    }

    /// Adds strings of `source`, each given by its start and length, none over `longest`.
    #[inline(always)]
    pub fn extend_from(
        &mut self,
        source: &[u8],
        longest: usize,
        strings: impl ExactSizeIterator<Item = (usize, usize)> + Clone,
    ) {
        vectorized(
            #[inline(always)]
            || {
                let (start, total) = (self.bytes.len(), strings.clone().map(|(_, length)| length).sum::<usize>());
                self.bytes.resize(start + total + 2 * SHORT, 0);
                let (bytes, offsets) = (&mut self.bytes[..], &mut self.offsets);
                match longest {
                    ..=16 => copy_in_moves_of::<16>(source, strings, bytes, start, offsets),
                    17..=SHORT => copy_in_moves_of::<SHORT>(source, strings, bytes, start, offsets),
                    _ => copy_in_moves_of::<{ 2 * SHORT }>(source, strings, bytes, start, offsets),
                }
                self.bytes.truncate(start + total);
            },
        );
    }

    /// Adds all of some strings.
    pub fn append(&mut self, strings: &Strings) {
        let shift = self.bytes.len() as i32 - strings.offsets[0];
        self.offsets.extend(strings.offsets[1..].iter().map(|offset| offset.wrapping_add(shift)));
        self.bytes.extend_from_slice(strings.joined());
    }

    /// Makes a string of whatever was added to `bytes` since the last one.
    #[inline(always)]
    pub fn end_string(&mut self) {
        self.offsets.push(self.bytes.len() as i32);
    }

    /// Keeps only the first `count` strings.
    pub fn truncate(&mut self, count: usize) {
        self.offsets.truncate(count + 1);
        self.bytes.truncate(self.offsets[count] as usize);
    }

    /// The strings.
    pub fn finish(self) -> Strings {
        Strings { offsets: self.offsets.into(), bytes: self.bytes.into() }
    }
}

#[inline(always)]
fn copy_in_moves_of<const BYTES: usize>(
    source: &[u8],
    strings: impl ExactSizeIterator<Item = (usize, usize)>,
    out: &mut [u8],
    mut end: usize,
    offsets: &mut Vec<i32>,
) {
    let first = offsets.len();
    offsets.resize(first + strings.len(), 0);
    for (offset, (start, length)) in offsets[first..].iter_mut().zip(strings) {
        match source.get(start..start + BYTES) {
            Some(bytes) if length <= BYTES => out[end..end + BYTES].copy_from_slice(bytes),
            _ => copy_exactly(&source[start..start + length], &mut out[end..]),
        }
        end += length;
        *offset = end as i32;
    }
}

/// Apart, so that the compiler does not merge the fixed move with this call.
#[inline(never)]
fn copy_exactly(string: &[u8], out: &mut [u8]) {
    out[..string.len()].copy_from_slice(string);
}
