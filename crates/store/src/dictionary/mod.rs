//! Frequency-partitioned, order-preserving dictionaries.
//!
//! The most frequent values form the first partition and get the shortest codes. Within a
//! partition, codes follow the order of the values. One kind of dictionary serves a whole table
//! and a single page.

mod codes;
mod fingerprint;
mod histogram;
mod lookup;
mod partitioning;
pub mod table;

use std::sync::OnceLock;

use longshore_core::{ColumnType, Shape, Strings, Values};

pub use self::codes::PassingCodes;
use self::histogram::Histogram;
use self::lookup::Lookup;
pub use self::partitioning::Economics;
use crate::encoding::bitmap::Bitmap;
use crate::encoding::packing::{pack, width_of};
use crate::encoding::text::Recipe;
use crate::encoding::wire::{Cursor, Put};
use crate::encoding::{BLOCK, ints};
use crate::statistics::Variety;
use longshore_core::simd::vectorized;

/// The most entries of a dictionary.
const MAX_ENTRIES: usize = 1 << 16;

const REGIONS: u8 = 0;
const CLUSTERED: u8 = 1;

/// Integers or strings without NULLs: what dictionaries and plain streams hold.
#[derive(Clone, Debug)]
pub enum Dense {
    Ints(arrow_buffer::ScalarBuffer<i64>),
    Strings(Strings),
}

impl Dense {
    pub fn len(&self) -> usize {
        match self {
            Self::Ints(values) => values.len(),
            Self::Strings(values) => values.len(),
        }
    }

    /// The values at some positions.
    pub fn take(&self, positions: impl Iterator<Item = usize>) -> Self {
        match self {
            Self::Ints(values) => Self::Ints(positions.map(|at| values[at]).collect()),
            Self::Strings(values) => Self::Strings(Strings::gather(positions.map(|at| (values, at)))),
        }
    }

    /// The values whose bit is set.
    pub fn select(&self, bits: &Bitmap) -> Self {
        match self {
            Self::Ints(values) => Self::Ints(bits.select(values, true).into()),
            Self::Strings(values) if bits.count(false) == 0 => Self::Strings(values.clone()),
            Self::Strings(values) => {
                Self::Strings(codes::gather(values, &bits.positions(true).map(|at| at as u32).collect::<Vec<_>>()))
            }
        }
    }

    /// In the shape of a type.
    pub fn into_values_of(self, ty: ColumnType) -> Values {
        match self {
            Self::Ints(narrow) if ty.shape() == Shape::Wide => {
                Values::Wide(narrow.iter().map(|&value| value.into()).collect())
            }
            Self::Ints(values) => Values::Ints(values),
            Self::Strings(values) => Values::Strings(values),
        }
    }
}

/// A value's code is its position among the entries.
pub struct Dictionary {
    entries: Dense,
    /// The code at which each partition ends.
    ends: Vec<u32>,
    /// The bits per value that the sample promised, values outside the dictionary included.
    pub bits: f64,
    /// The share of values that the sample expected to fall outside.
    pub miss_rate: f64,
    lookup: OnceLock<Lookup>,
}

/// The codes of a page's values. A value that has none gets the number of entries.
pub struct Codes {
    codes: Vec<u32>,
    /// The values without a code.
    pub missed: Bitmap,
}

impl Dictionary {
    /// The dictionary that suits `sample`, if one pays.
    pub fn build(sample: &Dense, economics: Economics) -> Option<Self> {
        Self::build_noting(sample, economics, &mut Variety::default())
    }

    /// The same, and what the sample has shown of its values.
    fn build_noting(sample: &Dense, economics: Economics, variety: &mut Variety) -> Option<Self> {
        let histogram = Histogram::of(&fingerprint::Fingerprints::of(sample, fingerprint::Reach::of(sample)).numbers);
        let (distinct, repeated) =
            (histogram.counts.len() as u64, histogram.counts.partition_point(|&count| count > 1) as u64);
        *variety = Variety { rows: sample.len() as u64, distinct, single: distinct - repeated };
        let choice = partitioning::choose(&histogram.counts, economics)?;
        let mut positions = histogram.examples;
        positions.truncate(*choice.ends.last()? as usize);
        for partition in partitions(&choice.ends) {
            let positions = &mut positions[partition.start as usize..partition.end as usize];
            match sample {
                Dense::Ints(values) => positions.sort_unstable_by_key(|&at| values[at as usize]),
                Dense::Strings(values) => positions.sort_unstable_by_key(|&at| values.get(at as usize)),
            }
        }
        let entries = sample.take(positions.into_iter().map(|at| at as usize));
        Some(Self {
            entries,
            ends: choice.ends,
            bits: choice.bits,
            miss_rate: choice.miss_rate,
            lookup: OnceLock::new(),
        })
    }

    /// The number of entries in each partition, most frequent first.
    pub fn partition_sizes(&self) -> Vec<usize> {
        partitions(&self.ends).map(|partition| partition.len()).collect()
    }

    /// Whether this dictionary is of the same kind as `values`.
    pub fn suits(&self, values: &Dense) -> bool {
        std::mem::discriminant(&self.entries) == std::mem::discriminant(values)
    }

    pub fn codes_of(&self, values: &Dense) -> Codes {
        let codes = self.lookup.get_or_init(|| Lookup::new(&self.entries)).codes(&self.entries, values);
        let miss = self.entries.len() as u32;
        Codes { missed: Bitmap::of(&codes, |code| code == miss), codes }
    }

    /// Appends codes: for each partition a tuple map that marks the values of later ones, and the
    /// packed codes of its own. Long runs of one code go into one integer stream instead.
    pub fn encode(&self, Codes { mut codes, .. }: Codes, out: &mut Vec<u8>) {
        let changes = vectorized(
            #[inline(always)]
            || codes.iter().zip(&codes[1..]).map(|(code, next)| u32::from(code != next)).sum::<u32>(),
        );
        if changes as usize * 4 < codes.len() {
            out.push(CLUSTERED);
            ints::encode(&codes.iter().map(|&code| code.into()).collect::<Vec<_>>(), out);
            return;
        }
        out.push(REGIONS);
        for partition in partitions(&self.ends) {
            let later = Bitmap::of(&codes, |code| code >= partition.end);
            later.encode(out);
            let width = width_of(partition.len() as u64 - 1);
            let own = match later.count(true) {
                0 => std::mem::take(&mut codes),
                _ => {
                    let own = if width == 0 { Vec::new() } else { later.select(&codes, false) };
                    codes = later.select(&codes, true);
                    own
                }
            };
            vectorized(
                #[inline(always)]
                || {
                    for block in own.chunks(BLOCK) {
                        pack(block, |code| (code - partition.start).into(), width, out);
                    }
                },
            );
        }
    }

    pub fn store(&self, out: &mut Vec<u8>) {
        out.put_number((self.bits * 1000.0) as u64);
        out.put_number((self.miss_rate * 1000.0) as u64);
        out.push(self.ends.len() as u8);
        self.ends.iter().for_each(|&end| out.put_number(end.into()));
        out.push(matches!(self.entries, Dense::Strings(_)).into());
        match &self.entries {
            Dense::Ints(entries) => ints::encode(entries, out),
            Dense::Strings(entries) => Recipe::default().encode(entries, out),
        };
    }

    pub fn restore(cursor: &mut Cursor) -> Option<Self> {
        let (bits, miss_rate) = (cursor.number()? as f64 / 1000.0, cursor.number()? as f64 / 1000.0);
        let ends = (0..cursor.byte()?).map(|_| Some(cursor.count(MAX_ENTRIES)? as u32)).collect::<Option<Vec<_>>>()?;
        let count = *ends.last().filter(|_| partitions(&ends).all(|partition| !partition.is_empty()))? as usize;
        let entries = match cursor.byte()? {
            0 => Dense::Ints(ints::decode(cursor, count)?.into()),
            _ => Dense::Strings(Recipe::default().decode(cursor, count)?),
        };
        Some(Self { entries, ends, bits, miss_rate, lookup: OnceLock::new() })
    }
}

fn partitions(ends: &[u32]) -> impl Iterator<Item = std::ops::Range<u32>> {
    [&0].into_iter().chain(ends).zip(ends).map(|(&start, &end)| start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frequent_values_get_the_first_partition_and_each_partition_is_in_order() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut value =
            || if random.u8(..10) > 0 { 1_000_003 * random.i64(0..16) } else { -977 * random.i64(1..=1024) };
        let sample = Dense::Ints((0..200_000).map(|_| value()).collect());
        let dictionary = Dictionary::build(&sample, Economics { plain_bits: 24.0, reuse: Some(10.0) }).unwrap();
        let Dense::Ints(entries) = &dictionary.entries else { panic!("not integers") };
        assert!(dictionary.ends.ends_with(&[16, 1040]) && entries[..16].iter().all(|&frequent| frequent >= 0));
        assert!(
            partitions(&dictionary.ends).all(|codes| entries[codes.start as usize..codes.end as usize].is_sorted())
        );

        let mut bytes = Vec::new();
        dictionary.encode(dictionary.codes_of(&sample), &mut bytes);
        assert!(bytes.len() * 8 < 200_000 * 57 / 10, "0.9 * 4 + 0.1 * 10 + 1 bits per value");
    }

    #[test]
    fn distinct_values_get_no_dictionary() {
        let sample = Dense::Ints((0..50_000).map(|at| at * 7919).collect());
        assert!(Dictionary::build(&sample, Economics { plain_bits: 29.0, reuse: Some(100.0) }).is_none());
    }
}
