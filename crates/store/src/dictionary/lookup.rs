//! From values to codes.
//!
//! A few entries are simply all compared, in vectors. More go in a cuckoo table: each fingerprint
//! has two possible slots, so a search takes no branch, however hits and misses mix. An entry that
//! finds no slot is left out, and its values stay unencoded.

use std::hint::select_unpredictable;

use longshore_core::simd::vectorized;

use super::Dense;
use super::fingerprint::{Fingerprints, Reach, scramble};

const FEW_ENTRIES: usize = 8;
/// How often entries may displace one another for one insertion.
const MOST_MOVES: usize = 64;
/// Values whose slots are computed together.
const STRIDE: usize = 256;

pub struct Lookup {
    reach: Reach,
    entries: Fingerprints,
    /// A fingerprint and its code. A free slot repeats the first entry.
    slots: Vec<(i64, u32)>,
}

#[inline(always)]
fn slots_of(fingerprint: i64, slots: usize) -> [u32; 2] {
    let hash = scramble(fingerprint as u64);
    [hash as u32 & (slots as u32 - 1), (hash >> 32) as u32 & (slots as u32 - 1)]
}

impl Lookup {
    pub fn new(entries: &Dense) -> Self {
        let reach = Reach::of(entries);
        let entries = Fingerprints::of(entries, reach);
        let mut slots = vec![None; (entries.numbers.len() * 5 / 2).next_power_of_two().max(256)];
        for entry in entries.numbers.iter().copied().zip(0..) {
            let (mut homeless, mut vacated) = (entry, usize::MAX);
            for _ in 0..MOST_MOVES {
                let [first, second] = slots_of(homeless.0, slots.len()).map(|slot| slot as usize);
                vacated = if first == vacated || slots[second].is_none() { second } else { first };
                let Some(displaced) = slots[vacated].replace(homeless) else { break };
                homeless = displaced;
            }
        }
        Self { reach, slots: slots.into_iter().map(|slot| slot.unwrap_or((entries.numbers[0], 0))).collect(), entries }
    }

    /// The code of each value, or the number of entries where it has none.
    pub fn codes(&self, entries: &Dense, values: &Dense) -> Vec<u32> {
        let (fingerprints, miss) = (Fingerprints::of(values, self.reach), entries.len() as u32);
        let mut codes = vec![miss; values.len()];
        if entries.len() <= FEW_ENTRIES {
            self.compare(&fingerprints.numbers, &mut codes)
        } else {
            self.search(&fingerprints.numbers, &mut codes)
        }
        for (known, words) in self.entries.words.iter().zip(&fingerprints.words) {
            for (code, word) in codes.iter_mut().zip(words) {
                *code = select_unpredictable(known[(*code as usize).min(known.len() - 1)] == *word, *code, miss);
            }
        }
        if let (Reach::Whole, Dense::Strings(entries), Dense::Strings(values)) = (self.reach, entries, values) {
            for (code, value) in codes.iter_mut().zip(values.iter()) {
                if *code != miss && entries.get(*code as usize) != value {
                    *code = miss;
                }
            }
        }
        codes
    }

    fn compare(&self, fingerprints: &[i64], codes: &mut [u32]) {
        // Spare places repeat the last entry, under its own code.
        let last = self.entries.numbers.len() - 1;
        let entries: [_; FEW_ENTRIES] =
            std::array::from_fn(|at| (self.entries.numbers[at.min(last)], at.min(last) as u32));
        vectorized(
            #[inline(always)]
            || {
                for (code, &fingerprint) in codes.iter_mut().zip(fingerprints) {
                    *code = entries
                        .iter()
                        .fold(*code, |found, &(entry, code)| if entry == fingerprint { code } else { found });
                }
            },
        );
    }

    fn search(&self, fingerprints: &[i64], codes: &mut [u32]) {
        let (slots, mut places) = (&self.slots[..], [[0; 2]; STRIDE]);
        let Some(last) = slots.len().checked_sub(1) else { return };
        for (fingerprints, codes) in fingerprints.chunks(STRIDE).zip(codes.chunks_mut(STRIDE)) {
            vectorized(
                #[inline(always)]
                || {
                    places
                        .iter_mut()
                        .zip(fingerprints)
                        .for_each(|(places, &fingerprint)| *places = slots_of(fingerprint, slots.len()))
                },
            );
            for ((code, &fingerprint), [first, second]) in codes.iter_mut().zip(fingerprints).zip(&places) {
                let (first, second) = (slots[*first as usize & last], slots[*second as usize & last]);
                *code = select_unpredictable(
                    first.0 == fingerprint,
                    first.1,
                    select_unpredictable(second.0 == fingerprint, second.1, *code),
                );
            }
        }
    }
}
