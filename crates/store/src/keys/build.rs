//! The BUILD phase for one key.

use std::path::Path;

use longshore_core::{Progress, Result, parallel};
use parking_lot::Mutex;

use super::gather::BUCKETS;
use super::run::{Run, RunWriter};
use super::{Entry, Gatherer, HASH_BITS, Judge, RunInfo};

/// Entries that are sorted at a time where memory is no concern: few enough to stay in cache.
const CACHED_ENTRIES: u64 = 32 << 10;
/// The memory that an entry takes while it is sorted, and while it is a suspect.
const SORT_BYTES: usize = 3 * size_of::<Entry>();
const SUSPECT_BYTES: usize = 128;
/// A thread judges at least so many suspects at a time.
const LOT: usize = if cfg!(test) { 50 } else { 16 << 10 };

/// What BUILD may use.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Threads.
    pub threads: usize,
    /// Bytes, beside those of the gathered entries.
    pub memory: usize,
}

/// Indexes the gathered rows, and reports each that shares its hash to `judge`. Returns the key's
/// runs: `older` runs up to twice the new one's size are merged into it, so they stay few.
pub fn build(
    folder: &Path,
    key: usize,
    gathered: &Gatherer,
    mut older: Vec<RunInfo>,
    judge: &Judge,
    budget: Budget,
    progress: &Progress,
) -> Result<Vec<RunInfo>> {
    let (first_new_row, mut total) = (judge.first_new_row, gathered.len());
    if total == 0 {
        return Ok(older);
    }
    let mut merged = Vec::new();
    while let Some(run) = older.pop_if(|run| run.entries <= 2 * total) {
        total += run.entries;
        merged.push(Run::open(folder, &run)?);
    }
    let probed = older.iter().map(|run| Run::open(folder, run)).collect::<Result<Vec<_>>>()?;
    let fitting = (budget.memory / 2 / budget.threads / SORT_BYTES).max(1) as u64;
    let ranges = total.div_ceil(CACHED_ENTRIES).min(BUCKETS as u64).max(total.div_ceil(fitting)).next_power_of_two();
    let range_bits = HASH_BITS - ranges.ilog2();

    let (writer, suspects) = (RunWriter::create(folder)?, Mutex::new(Vec::<Vec<Entry>>::new()));
    parallel::map(budget.threads, ranges as usize, |range| {
        let hashes = (range as u64) << range_bits..(range as u64 + 1) << range_bits;
        let mut entries = gathered.within(&hashes)?;
        progress.advance(entries.len() as u64);
        entries.iter_mut().for_each(|entry| entry.row += first_new_row);
        merged.iter().try_for_each(|run| run.read(&hashes, &mut entries))?;
        sort(&mut entries, range_bits);
        writer.append(&entries)?;

        if !probed.is_empty() {
            let new: Vec<_> = entries.iter().copied().filter(|entry| entry.row >= first_new_row).collect();
            let own = entries.len();
            probed.iter().try_for_each(|run| run.probe(&new, &mut entries))?;
            if entries.len() > own {
                entries.sort();
            }
        }
        let alike = entries
            .chunk_by(|a, b| a.hash == b.hash)
            .filter(|alike| alike.len() > 1 && alike[alike.len() - 1].row >= first_new_row);
        let found: Vec<_> = alike.flatten().copied().collect();
        // Each check may read every key page, so as many suspects as fit are checked at once.
        let mut suspects = suspects.lock();
        match suspects.last_mut().filter(|lot| lot.len() < LOT) {
            Some(lot) => lot.extend(found),
            None => suspects.push(found),
        }
        if suspects.iter().map(Vec::len).sum::<usize>() * SUSPECT_BYTES > budget.memory / 2 {
            judge.check(key, &std::mem::take(&mut *suspects), budget.threads)?;
        }
        Ok(())
    })?;
    judge.check(key, &suspects.into_inner(), budget.threads)?;
    older.push(writer.finish(key)?);
    Ok(older)
}

/// Sorts entries whose hashes differ only in their low `range_bits`. Hashes are spread evenly, so
/// two radix passes over the leading bits leave few ties.
fn sort(entries: &mut Vec<Entry>, range_bits: u32) {
    let digit_bits = ((entries.len().max(1).ilog2() + 7) / 2).min(12).min(range_bits / 2);
    let mut other = entries.clone();
    for shift in [range_bits - 2 * digit_bits, range_bits - digit_bits] {
        let digit = |entry: &Entry| (entry.hash >> shift) as usize & ((1 << digit_bits) - 1);
        let mut starts = vec![0u32; 1 << digit_bits];
        entries.iter().for_each(|entry| starts[digit(entry)] += 1);
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for entry in entries.iter() {
            other[starts[digit(entry)] as usize] = *entry;
            starts[digit(entry)] += 1;
        }
        std::mem::swap(entries, &mut other);
    }
    let tied = |a: &Entry, b: &Entry| (a.hash ^ b.hash) >> (range_bits - 2 * digit_bits) == 0;
    entries.chunk_by_mut(tied).filter(|ties| ties.len() > 1).for_each(<[Entry]>::sort_unstable);
}
