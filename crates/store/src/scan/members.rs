//! A set of numbers as one bit for each between its bounds.

use arrow_buffer::ScalarBuffer;
use longshore_core::simd::vectorized;

use crate::encoding::bitmap::Bitmap;
use crate::encoding::ints;

/// The most numbers that a set may span.
const WIDEST: u64 = 1 << 28;

/// A set of numbers.
pub struct Members {
    least: i64,
    /// The last word is empty, and stands for all numbers outside the bounds.
    words: Vec<u32>,
}

impl Members {
    /// An empty set with room for numbers within some bounds, unless those are too far apart.
    pub fn new((least, most): (i64, i64)) -> Option<Self> {
        let span = Some(most.abs_diff(least)).filter(|&span| least <= most && span < WIDEST)?;
        Some(Self { least, words: vec![0; span as usize / 32 + 2] })
    }

    /// The numbers of some lists, unless they are too far apart.
    pub fn of(lists: &[ScalarBuffer<i64>]) -> Option<Self> {
        let bounds = lists.iter().map(|list| {
            vectorized(
                #[inline(always)]
                || ints::bounds(list.iter().copied()),
            )
        });
        let mut members = Self::new(bounds.reduce(|all, own| (all.0.min(own.0), all.1.max(own.1)))?)?;
        lists.iter().for_each(|list| members.extend(list.iter().copied()));
        Some(members)
    }

    /// Adds the numbers that are within its bounds.
    pub fn extend(&mut self, numbers: impl Iterator<Item = i64>) {
        let inner = self.words.len() - 1;
        for offset in numbers.map(|number| number.wrapping_sub(self.least) as usize) {
            self.words[..inner].get_mut(offset / 32).into_iter().for_each(|word| *word |= 1 << (offset % 32));
        }
    }

    pub(crate) fn among(&self, numbers: &[i64]) -> Bitmap {
        let (least, words) = (self.least, &self.words[..]);
        let Some(last) = words.len().checked_sub(1) else { return Bitmap::empty(numbers.len()) };
        Bitmap::of(numbers, move |number| {
            let offset = number.wrapping_sub(least) as usize;
            words[last.min(offset / 32)] >> (offset % 32) & 1 == 1
        })
    }
}
