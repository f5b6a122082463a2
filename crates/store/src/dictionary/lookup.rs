//! From values to codes.
//!
//! A cuckoo table: each fingerprint has two possible slots, so a search takes no branch, however
//! hits and misses mix. An entry that finds no slot is left out, and its values stay unencoded.

use arrow_buffer::ScalarBuffer;
use longshore_core::Strings;
use longshore_core::simd::vectorized;
use std::hint::select_unpredictable;

use super::Dense;
use super::fingerprint::{self, Reach, scramble};

/// How often entries may displace one another for one insertion.
const MOST_MOVES: usize = 64;

pub struct Lookup {
    /// A code in each slot. A free slot holds 0, which the comparison of fingerprints refutes.
    slots: Vec<u16>,
    fingerprints: ScalarBuffer<i64>,
    /// Each string entry's words and length, where strings are short enough to compare so.
    heads: Vec<u64>,
    reach: Reach,
}

#[inline(always)]
fn slots_of(fingerprint: i64, slots: usize) -> [usize; 2] {
    let hash = scramble(fingerprint as u64);
    [hash as usize & (slots - 1), (hash >> 32) as usize & (slots - 1)]
}

impl Lookup {
    pub fn new(entries: &Dense) -> Self {
        fn heads<const WORDS: usize>(strings: &Strings) -> Vec<u64> {
            strings.heads::<WORDS>().flat_map(|(words, length)| words.into_iter().chain([length as u64])).collect()
        }
        let fingerprints = fingerprint::of_any(entries);
        let mut slots = vec![None; (entries.len() * 3).next_power_of_two().max(64)];
        for code in 0..entries.len() {
            let (mut homeless, mut vacated) = (code as u16, usize::MAX);
            for _ in 0..MOST_MOVES {
                let [first, second] = slots_of(fingerprints[usize::from(homeless)], slots.len());
                vacated = if first == vacated || slots[second].is_none() { second } else { first };
                let Some(displaced) = slots[vacated].replace(homeless) else { break };
                homeless = displaced;
            }
        }
        let (reach, heads) = match entries {
            Dense::Ints(_) => (Reach::Whole, Vec::new()),
            Dense::Strings(strings) => match Reach::of(strings) {
                Reach::OneWord => (Reach::OneWord, heads::<1>(strings)),
                Reach::TwoWords => (Reach::TwoWords, heads::<2>(strings)),
                Reach::FourWords => (Reach::FourWords, heads::<4>(strings)),
                Reach::Whole => (Reach::Whole, Vec::new()),
            },
        };
        Self { slots: slots.into_iter().map(Option::unwrap_or_default).collect(), fingerprints, heads, reach }
    }

    /// The only code that can have this fingerprint.
    #[inline(always)]
    fn candidate(slots: &[u16], fingerprints: &[i64], fingerprint: i64) -> usize {
        let [first, second] = slots_of(fingerprint, slots.len()).map(|slot| usize::from(slots[slot]));
        select_unpredictable(fingerprints[first] == fingerprint, first, second)
    }

    /// The code of each value, or the number of entries where it has none.
    pub fn codes(&self, entries: &Dense, values: &Dense) -> Vec<u32> {
        let mut codes = vec![entries.len() as u32; values.len()];
        let (slots, fingerprints) = (&self.slots[..], &self.fingerprints[..]);
        match (entries, values, self.reach) {
            (Dense::Ints(_), Dense::Ints(values), _) => vectorized(
                #[inline(always)]
                || {
                    for (code, &value) in codes.iter_mut().zip(values) {
                        let candidate = Self::candidate(slots, fingerprints, value);
                        *code = select_unpredictable(fingerprints[candidate] == value, candidate as u32, *code);
                    }
                },
            ),
            (Dense::Strings(_), Dense::Strings(values), Reach::OneWord) => self.find_short::<1>(values, &mut codes),
            (Dense::Strings(_), Dense::Strings(values), Reach::TwoWords) => self.find_short::<2>(values, &mut codes),
            (Dense::Strings(_), Dense::Strings(values), Reach::FourWords) => self.find_short::<4>(values, &mut codes),
            (Dense::Strings(entries), Dense::Strings(values), Reach::Whole) => {
                for (code, value) in codes.iter_mut().zip(values.iter()) {
                    let candidate = Self::candidate(slots, fingerprints, fingerprint::of_bytes(value));
                    if entries.get(candidate) == value {
                        *code = candidate as u32;
                    }
                }
            }
            _ => {}
        }
        codes
    }

    fn find_short<const WORDS: usize>(&self, values: &Strings, codes: &mut [u32]) {
        let (slots, fingerprints, heads) = (&self.slots[..], &self.fingerprints[..], &self.heads[..]);
        vectorized(
            #[inline(always)]
            || {
                for (code, (words, length)) in codes.iter_mut().zip(values.heads::<WORDS>()) {
                    let candidate = Self::candidate(slots, fingerprints, fingerprint::of_words(words));
                    let entry = &heads[candidate * (WORDS + 1)..][..WORDS + 1];
                    let difference =
                        (0..WORDS).fold(entry[WORDS] ^ length as u64, |any, at| any | (entry[at] ^ words[at]));
                    *code = select_unpredictable(difference == 0, candidate as u32, *code);
                }
            },
        );
    }
}
