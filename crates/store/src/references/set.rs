//! A set of keys that all threads fill and then ask.
//!
//! Numbers whose bounds allow it are packed into one, however many columns they come from. Dense ones
//! take a bit each, and others a word of a hash table. Any other key is kept as bytes.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use longshore_core::simd::vectorized;
use longshore_core::{Batch, Result, Strings, Values, parallel};
use xxhash_rust::xxh3::xxh3_64;

use super::form::{self, Form, Side};
use crate::Budget;
use crate::encoding::bitmap::Bitmap;
use crate::encoding::ints;

/// A packed key that is in no set.
const OUTSIDE: u64 = u64::MAX;
/// What a key takes in a hash table, which is half empty.
pub const SLOT_BYTES: usize = 16;
/// So many slots are fetched before any is looked at, so that their cache misses overlap.
const AHEAD: usize = 256;

pub enum KeySet {
    Bits(Vec<(i64, i64)>, Vec<AtomicU64>),
    Numbers(Vec<(i64, i64)>, Slots),
    Bytes(ByteSet),
}

pub enum Built {
    Whole(KeySet),
    /// It would take about so many bytes.
    TooLarge(usize),
}

/// A hash table of words other than 0, with linear probing.
pub struct Slots(Vec<AtomicU64>);

/// A slot holds some bits of its key's hash, and which string of which part it is.
pub struct ByteSet {
    parts: Vec<Strings>,
    slots: Slots,
}

fn zeros(count: usize) -> Vec<AtomicU64> {
    std::iter::repeat_with(AtomicU64::default).take(count).collect()
}

fn spread(key: u64) -> u64 {
    let product = u128::from(key ^ 0x243F_6A88_85A3_08D3) * 0x9E37_79B9_7F4A_7C15;
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xBF58_476D_1CE4_E5B9)
}

impl Slots {
    fn new(keys: usize) -> Self {
        Self(zeros(2 * keys + 1))
    }

    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.0.len() as u128) >> 64) as usize
    }

    fn from(&self, hash: u64) -> impl Iterator<Item = &AtomicU64> {
        self.0[self.home(hash)..].iter().chain(&self.0)
    }

    fn insert(&self, hash: u64, word: u64, is_it: impl Fn(u64) -> bool) {
        self.from(hash).any(|slot| slot.compare_exchange(0, word, Relaxed, Relaxed).err().is_none_or(&is_it));
    }

    fn has(&self, hash: u64, is_it: impl Fn(u64) -> bool) -> bool {
        self.from(hash).map(|slot| slot.load(Relaxed)).take_while(|&word| word != 0).any(is_it)
    }

    /// Calls `each` with every hash and its position.
    fn visit(&self, hashes: &[u64], mut each: impl FnMut(usize, u64)) {
        for (chunk, hashes) in hashes.chunks(AHEAD).enumerate() {
            std::hint::black_box(hashes.iter().fold(0, |any, &hash| any | self.0[self.home(hash)].load(Relaxed)));
            hashes.iter().enumerate().for_each(|(at, &hash)| each(chunk * AHEAD + at, hash));
        }
    }

    fn which(&self, hashes: &[u64], is_it: impl Fn(usize, u64) -> bool) -> Bitmap {
        let mut words = vec![0; hashes.len().div_ceil(64)];
        self.visit(hashes, |at, hash| words[at / 64] |= u64::from(self.has(hash, |word| is_it(at, word))) << (at % 64));
        Bitmap::new(words, hashes.len())
    }
}

impl ByteSet {
    const INDEX_BITS: u32 = 29;
    const PLACE_BITS: u32 = 53;

    pub fn new(parts: Vec<Strings>, threads: usize) -> Result<Self> {
        let set = Self { slots: Slots::new(parts.iter().map(Strings::len).sum()), parts };
        parallel::map(threads, set.parts.len(), |part| {
            let keys = &set.parts[part];
            set.slots.visit(&Vec::from_iter(keys.iter().map(xxh3_64)), |index, hash| {
                let word = (hash | 1) << Self::PLACE_BITS | (part << Self::INDEX_BITS | index) as u64;
                set.slots.insert(hash, word, |word| set.is(word, hash, keys.get(index)));
            });
            Ok(())
        })?;
        Ok(set)
    }

    fn is(&self, word: u64, hash: u64, key: &[u8]) -> bool {
        let place = (word ^ (hash | 1) << Self::PLACE_BITS) as usize;
        self.parts.get(place >> Self::INDEX_BITS).is_some_and(|part| part.get(place % (1 << Self::INDEX_BITS)) == key)
    }

    pub fn contains(&self, keys: &Strings) -> Bitmap {
        let hashes = Vec::from_iter(keys.iter().map(xxh3_64));
        self.slots.which(&hashes, |at, word| self.is(word, hashes[at], keys.get(at)))
    }
}

fn span((least, most): (i64, i64)) -> u64 {
    if least > most { 0 } else { most.abs_diff(least).saturating_add(1) }
}

fn packed(keys: &Batch, bounds: &[(i64, i64)]) -> Vec<u64> {
    let mut packed = vec![0u64; keys.rows];
    for (column, &bounds) in bounds.iter().enumerate() {
        let (Values::Ints(values), span) = (keys.values(column), span(bounds)) else { continue };
        vectorized(
            #[inline(always)]
            || {
                for (key, value) in packed.iter_mut().zip(values.iter()) {
                    let offset = value.wrapping_sub(bounds.0) as u64;
                    *key = if (*key == OUTSIDE) | (offset >= span) {
                        OUTSIDE
                    } else {
                        key.wrapping_mul(span).wrapping_add(offset)
                    };
                }
            },
        );
    }
    packed
}

/// The bounds of each column of a key, if all are numbers as they are stored.
fn bounds_of(side: &Side, threads: usize) -> Result<Option<Vec<(i64, i64)>>> {
    if side.forms.iter().any(|form| *form != Form::Stored) {
        return Ok(None);
    }
    let of_column = |&column: &usize| {
        let of_group = |group: usize| {
            let ((stored, summary), ty) =
                (side.rows.groups[group].summary(column)?, side.rows.table.columns[column].ty);
            if stored.arrow() == ty.arrow() && !side.rows.is_picked() {
                return Ok(summary.bounds);
            }
            let keys = side.rows.scan(group).batch(&[column])?;
            let Values::Ints(values) = keys.values(0) else { return Ok((i64::MIN, i64::MAX)) };
            Ok(ints::bounds(form::complete(&keys).keep(values.to_vec()).into_iter()))
        };
        let all = parallel::map(if side.rows.is_picked() { threads } else { 1 }, side.rows.groups.len(), of_group)?;
        Ok(all.into_iter().fold((i64::MAX, i64::MIN), |all, own| (all.0.min(own.0), all.1.max(own.1))))
    };
    side.columns.iter().map(of_column).collect::<Result<_>>().map(Some)
}

impl KeySet {
    pub fn build(side: &Side, Budget { threads, memory }: Budget) -> Result<Built> {
        let (rows, groups) = (side.rows.most_rows() as usize, side.rows.groups.len());
        let size_of = |bounds: &[(i64, i64)]| bounds.iter().try_fold(1u64, |all, &own| all.checked_mul(span(own)));
        let packing = bounds_of(side, threads)?
            .and_then(|bounds| Some((size_of(&bounds).filter(|&size| size < OUTSIDE)?, bounds)));
        let set = match packing {
            Some((size, bounds)) if size as usize / 8 <= memory.min(4096 + 2 * SLOT_BYTES * rows) => {
                // The last word is empty, and stands for all keys outside the bounds.
                Self::Bits(bounds, zeros(size as usize / 64 + 2))
            }
            Some((_, bounds)) if SLOT_BYTES * rows <= memory => Self::Numbers(bounds, Slots::new(rows)),
            _ => return Self::of_bytes(side, Budget { threads, memory }),
        };
        parallel::map(threads, groups, |group| {
            let keys = side.rows.scan(group).batch(side.columns)?;
            set.insert(&form::complete(&keys).keep(packed(&keys, set.bounds())));
            Ok(())
        })?;
        Ok(Built::Whole(set))
    }

    fn of_bytes(side: &Side, Budget { threads, memory }: Budget) -> Result<Built> {
        let (bytes, rows) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let parts = parallel::map(threads, side.rows.groups.len(), |group| {
            if bytes.load(Relaxed) > memory {
                return Ok(None);
            }
            let (keys, _) = side.keys(group)?;
            bytes.fetch_add(keys.bytes.capacity() + keys.len() * (SLOT_BYTES + size_of::<i32>()), Relaxed);
            rows.fetch_add(keys.len(), Relaxed);
            Ok(Some(keys))
        })?;
        Ok(match parts.into_iter().collect() {
            Some(parts) => Built::Whole(Self::Bytes(ByteSet::new(parts, threads)?)),
            None => {
                Built::TooLarge(bytes.into_inner().div_ceil(rows.into_inner().max(1)) * side.rows.most_rows() as usize)
            }
        })
    }

    fn insert(&self, keys: &[u64]) {
        match self {
            Self::Bits(_, words) => {
                for alike in keys.chunk_by(|a, b| a / 64 == b / 64) {
                    let bits = alike.iter().fold(0, |bits, key| bits | 1 << (key % 64));
                    words.get(alike[0] as usize / 64).inspect(|word| _ = word.fetch_or(bits, Relaxed));
                }
            }
            Self::Numbers(_, slots) => slots.visit(&Vec::from_iter(keys.iter().map(|&key| spread(key))), |at, hash| {
                slots.insert(hash, !keys[at], |word| word == !keys[at]);
            }),
            Self::Bytes(_) => {}
        }
    }

    /// The bounds of each column, if its keys are packed.
    pub fn bounds(&self) -> &[(i64, i64)] {
        if let Self::Bits(bounds, _) | Self::Numbers(bounds, _) = self { bounds } else { &[] }
    }

    /// Whether it has one column, and every number within its bounds.
    pub fn is_range(&self) -> bool {
        let (Self::Bits(_, words), &[bounds]) = (self, self.bounds()) else { return false };
        span(bounds) > 0
            && words.iter().map(|word| u64::from(word.load(Relaxed).count_ones())).sum::<u64>() == span(bounds)
    }

    /// What it says of a key with a NULL means nothing.
    pub fn contains(&self, keys: &Batch, forms: &[Form]) -> Result<Bitmap> {
        Ok(match self {
            Self::Bits(bounds, words) => Bitmap::of(&packed(keys, bounds), |key| {
                words[(key as usize / 64).min(words.len() - 1)].load(Relaxed) >> (key % 64) & 1 == 1
            }),
            Self::Numbers(bounds, slots) => {
                let keys = packed(keys, bounds);
                slots.which(&Vec::from_iter(keys.iter().map(|&key| spread(key))), |at, word| word == !keys[at])
            }
            Self::Bytes(set) => set.contains(&form::bytes(keys, forms, &Bitmap::full(keys.rows))?),
        })
    }
}
