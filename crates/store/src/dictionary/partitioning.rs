//! Where to cut a histogram into frequency partitions.

use super::MAX_ENTRIES;
use crate::encoding::bitmap;
use crate::encoding::packing::width_of;

const MAX_PARTITIONS: usize = 3;
/// What the time to part and join values at a tuple map counts for, in bits per value.
const EFFORT: f64 = 0.3;

/// What a dictionary competes with.
#[derive(Clone, Copy)]
pub struct Economics {
    /// What a value costs without a code.
    pub plain_bits: f64,
    /// How many values the dictionary will serve for each one in the sample. `None` means that the
    /// sample is all it will serve.
    pub reuse: Option<f64>,
}

#[derive(Clone)]
pub struct Choice {
    /// The rank at which each partition ends.
    pub ends: Vec<u32>,
    /// The expected bits per value, the dictionary's own size spread over them.
    pub bits: f64,
    pub miss_rate: f64,
}

/// The cheapest partitions of values with these descending counts, if they beat plain values.
pub fn choose(counts: &[u32], economics: Economics) -> Option<Choice> {
    let total: f64 = counts.iter().map(|&count| f64::from(count)).sum();
    // A sample overrates the values it holds. Those seen once and twice tell by how much.
    let seen = |times| {
        (counts.partition_point(|&count| count >= times) - counts.partition_point(|&count| count > times)) as f64
    };
    let discount = if economics.reuse.is_some() { seen(1) / (seen(1) + 2.0 * seen(2)).max(1.0) } else { 0.0 };
    let mut shares = vec![0.0];
    for &count in counts.iter().take(MAX_ENTRIES) {
        shares.push(shares[shares.len() - 1] + (f64::from(count) - discount) / total);
    }
    let entry_bits = economics.plain_bits / (total * economics.reuse.unwrap_or(1.0));
    let mut search = Search { shares, entry_bits, plain_bits: economics.plain_bits, ends: Vec::new(), best: None };
    search.extend(0.0, 0);
    search.best.filter(|best| best.bits < economics.plain_bits * 0.9 - EFFORT)
}

struct Search {
    /// The share of values that the first n entries cover.
    shares: Vec<f64>,
    entry_bits: f64,
    plain_bits: f64,
    ends: Vec<u32>,
    best: Option<Choice>,
}

impl Search {
    /// Tries each width for the partition after `self.ends`, which have cost `bits` so far.
    fn extend(&mut self, bits: f64, least_width: u32) {
        let (start, entries) = (self.ends.last().map_or(0, |&end| end as usize), self.shares.len() - 1);
        let reached = 1.0 - self.shares[start];
        if start == entries || self.ends.len() == MAX_PARTITIONS || reached <= 0.0 {
            return;
        }
        let widest = width_of((entries - start - 1) as u64);
        for width in least_width.min(widest)..=widest {
            let end = entries.min(start + (1 << width));
            let own = self.shares[end] - self.shares[start];
            let miss_rate = (reached - own).max(0.0);
            let tuple_map =
                if miss_rate > 1e-9 { reached * bitmap::cost(own / reached) + EFFORT * reached.sqrt() } else { 0.0 };
            let bits = bits + own * f64::from(width) + tuple_map + (end - start) as f64 * self.entry_bits;
            let in_all = bits + miss_rate * self.plain_bits;
            self.ends.push(end as u32);
            if self.best.as_ref().is_none_or(|best| in_all < best.bits) {
                self.best = Some(Choice { ends: self.ends.clone(), bits: in_all, miss_rate });
            }
            self.extend(bits, width);
            self.ends.pop();
        }
    }
}
