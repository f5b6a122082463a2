//! Gathering the entries of one key while rows are loaded, grouped by the first byte of their hash.
//! Past a memory limit they go to a temporary file.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use arrow_array::Array;
use arrow_buffer::NullBuffer;
use longshore_core::{Batch, IoContext, Key, Result, Table, parallel};
use parking_lot::RwLock;

use super::{Entry, HASH_BITS, hash};
use crate::RowGroup;

pub const BUCKETS: usize = 256;
/// The bits of a hash that its bucket does not imply.
const REST_BITS: u32 = HASH_BITS - BUCKETS.ilog2();
/// The bits left in a word for a row's position in its chunk.
const ROW_BITS: u32 = u64::BITS - REST_BITS;

/// The entries of consecutive rows, a word each, bucket after bucket.
struct Chunk {
    first_row: u64,
    words: Vec<u64>,
    starts: [u32; BUCKETS + 1],
}

impl Chunk {
    fn new(first_row: u64, hashes: &[u64], keyed: impl Fn(usize) -> bool) -> Self {
        let rows = || {
            hashes
                .iter()
                .enumerate()
                .filter(|(row, _)| keyed(*row))
                .map(|(row, &hash)| (row, hash, (hash >> REST_BITS) as u8 as usize))
        };
        let mut starts = [0; BUCKETS + 1];
        rows().for_each(|(_, _, bucket)| starts[bucket + 1] += 1);
        (0..BUCKETS).for_each(|bucket| starts[bucket + 1] += starts[bucket]);
        let (mut next, mut words) = (starts, vec![0; starts[BUCKETS] as usize]);
        for (row, hash, bucket) in rows() {
            words[next[bucket] as usize] = hash << ROW_BITS | row as u64;
            next[bucket] += 1;
        }
        Self { first_row, words, starts }
    }

    fn entries(&self, bucket: usize) -> impl Iterator<Item = Entry> {
        let words = &self.words[self.starts[bucket] as usize..self.starts[bucket + 1] as usize];
        words.iter().map(move |word| Entry {
            hash: (bucket as u64) << REST_BITS | word >> ROW_BITS,
            row: self.first_row + word % (1 << ROW_BITS),
        })
    }
}

/// Rows are counted from the load's first.
pub struct Gatherer {
    folder: PathBuf,
    memory: usize,
    state: RwLock<State>,
}

#[derive(Default)]
struct State {
    chunks: Vec<Chunk>,
    in_memory: usize,
    entries: u64,
    spill: Option<File>,
    /// For each time that memory was emptied, the entry of the file at which each bucket starts.
    spilled: Vec<[u64; BUCKETS + 1]>,
}

impl Gatherer {
    pub fn new(folder: PathBuf, memory: usize) -> Self {
        Self { folder, memory, state: RwLock::default() }
    }

    /// The number of entries.
    pub fn len(&self) -> u64 {
        self.state.read().entries
    }

    /// Takes a batch of the key's columns. A key with a NULL in it equals no other, and gets no entry.
    pub fn add(&self, batch: &Batch, first_row: u64) -> Result<()> {
        let nulls = batch.columns.iter().fold(None, |nulls, column| NullBuffer::union(nulls.as_ref(), column.nulls()));
        for (index, hashes) in
            hash::hashes(batch, &Vec::from_iter(0..batch.columns.len())).chunks(1 << ROW_BITS).enumerate()
        {
            let start = index << ROW_BITS;
            let chunk = match &nulls {
                None => Chunk::new(first_row + start as u64, hashes, |_| true),
                Some(nulls) => Chunk::new(first_row + start as u64, hashes, |row| nulls.is_valid(start + row)),
            };
            let mut state = self.state.write();
            state.entries += chunk.words.len() as u64;
            state.in_memory += size_of::<Chunk>() + size_of_val(&chunk.words[..]);
            state.chunks.push(chunk);
            if state.in_memory > self.memory {
                self.spill(&mut state).doing("write keys to a temporary file in", &self.folder)?;
            }
        }
        Ok(())
    }

    /// Takes the same columns of stored rows.
    pub fn add_groups(&self, groups: &[RowGroup], table: &Table, key: &Key, threads: usize) -> Result<()> {
        let wanted = Vec::from_iter(key.columns.iter().map(|&column| (column, table.columns[column].ty)));
        let add = |at: usize| self.add(&groups[at].read_all_rows(&wanted)?, groups[at].first_row());
        parallel::map(threads, groups.len(), add).map(drop)
    }

    fn spill(&self, state: &mut State) -> std::io::Result<()> {
        let mut file = state.spill.take().map_or_else(|| tempfile::tempfile_in(&self.folder), Ok)?;
        let mut starts = [state.spilled.last().map_or(0, |starts| starts[BUCKETS]); BUCKETS + 1];
        for bucket in 0..BUCKETS {
            let entries: Vec<_> = state.chunks.iter().flat_map(|chunk| chunk.entries(bucket)).collect();
            file.write_all(bytemuck::cast_slice(&entries))?;
            starts[bucket + 1] = starts[bucket] + entries.len() as u64;
        }
        state.spilled.push(starts);
        (state.spill, state.chunks, state.in_memory) = (Some(file), Vec::new(), 0);
        Ok(())
    }

    /// The entries with a hash in the range, in no order.
    pub fn within(&self, hashes: &Range<u64>) -> Result<Vec<Entry>> {
        let state = self.state.read();
        let buckets = (hashes.start >> REST_BITS) as usize..((hashes.end - 1) >> REST_BITS) as usize + 1;
        let mut entries = Vec::with_capacity(
            ((u128::from(state.entries) * u128::from(hashes.end - hashes.start)) >> HASH_BITS) as usize * 9 / 8,
        );
        let mut keep = |found: &mut dyn FnMut(&mut Vec<Entry>)| {
            let start = entries.len();
            found(&mut entries);
            if hashes.end - hashes.start < 1 << REST_BITS {
                entries.extract_if(start.., |entry| !hashes.contains(&entry.hash)).for_each(drop);
            }
        };
        for (file, starts) in state.spill.iter().flat_map(|file| state.spilled.iter().map(move |starts| (file, starts)))
        {
            let mut spilled = vec![Entry { hash: 0, row: 0 }; (starts[buckets.end] - starts[buckets.start]) as usize];
            let offset = starts[buckets.start] * size_of::<Entry>() as u64;
            file.read_exact_at(bytemuck::cast_slice_mut(&mut spilled), offset)
                .doing("read keys from a temporary file in", &self.folder)?;
            keep(&mut |entries| entries.append(&mut spilled));
        }
        for chunk in &state.chunks {
            keep(&mut |entries| buckets.clone().for_each(|bucket| entries.extend(chunk.entries(bucket))));
        }
        Ok(entries)
    }
}
