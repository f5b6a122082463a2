//! How often each value occurs in a sample.

use super::fingerprint::scramble;

/// The distinct values, most frequent first.
pub struct Histogram {
    /// How often each occurs.
    pub counts: Vec<u32>,
    /// Where each first occurs in the sample.
    pub examples: Vec<u32>,
}

impl Histogram {
    pub fn of(fingerprints: &[i64]) -> Self {
        const FREE: u32 = u32::MAX;
        let mask = (fingerprints.len() * 2).next_power_of_two() - 1;
        let mut firsts = vec![FREE; mask + 1];
        let mut counts = vec![0u32; fingerprints.len()];
        for (position, &fingerprint) in fingerprints.iter().enumerate() {
            let mut slot = scramble(fingerprint as u64) as usize & mask;
            while firsts[slot] != FREE && fingerprints[firsts[slot] as usize] != fingerprint {
                slot = (slot + 1) & mask;
            }
            firsts[slot] = firsts[slot].min(position as u32);
            counts[firsts[slot] as usize] += 1;
        }
        // Most values of a varied column occur once, and need no sorting.
        let with_count = |wanted: fn(u32) -> bool| {
            (0..counts.len() as u32).filter({
                let counts = &counts;
                move |&at| wanted(counts[at as usize])
            })
        };
        let mut examples: Vec<u32> = with_count(|count| count > 1).collect();
        examples.sort_unstable_by_key(|&at| std::cmp::Reverse(counts[at as usize]));
        examples.extend(with_count(|count| count == 1));
        Self { counts: examples.iter().map(|&at| counts[at as usize]).collect(), examples }
    }
}
