//! Finding the stored rows of suspects, which come in the order of their hashes.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use longshore_core::Strings;
use longshore_core::simd::set_bits;
use roaring::RoaringTreemap;

use super::Entry;
use crate::segment::RowGroup;

/// Stands for the group of a deleted row.
pub const NO_HOME: u32 = u32::MAX;

/// Where the suspects of one lot are stored.
pub struct Seating {
    /// The position of each one's row group.
    pub homes: Vec<u32>,
    /// Their positions in those, group by group, and where each group's end.
    rows: Vec<u32>,
    ends: Vec<u32>,
}

impl Seating {
    pub fn of(lot: &[Entry], groups: &[RowGroup], spans: &[Range<u64>]) -> Self {
        let home = |entry: &Entry| {
            let home = spans.partition_point(|span| span.end <= entry.row);
            let row = entry.row.checked_sub(spans.get(home)?.start)?;
            (!groups[home].is_deleted(row as usize)).then_some(home as u32)
        };
        let (homes, mut ends) =
            (Vec::from_iter(lot.iter().map(|entry| home(entry).unwrap_or(NO_HOME))), vec![0; groups.len()]);
        let seated = || {
            lot.iter()
                .zip(&homes)
                .filter(|(_, home)| **home != NO_HOME)
                .map(|(entry, &home)| (entry.row, home as usize))
        };
        seated().for_each(|(_, home)| ends[home] += 1);
        let mut rows =
            vec![0; ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start)) as usize];
        for (row, home) in seated() {
            rows[ends[home] as usize] = (row - spans[home].start) as u32;
            ends[home] += 1;
        }
        Self { homes, rows, ends }
    }

    pub fn rows_in(&self, group: usize) -> &[u32] {
        &self.rows[group.checked_sub(1).map_or(0, |before| self.ends[before]) as usize..self.ends[group] as usize]
    }
}

/// The keys of the suspects in one row group, lot by lot.
pub struct StoredKeys {
    pub identities: Strings,
    /// Where those of each lot start.
    pub starts: Vec<usize>,
    /// The record number of each row, where those decide which is earlier.
    pub records: Vec<u64>,
    /// A bit for each row.
    pub going: Vec<AtomicU64>,
}

impl StoredKeys {
    pub fn mark(&self, row: u64) {
        self.going[row as usize / 64].fetch_or(1 << (row % 64), Relaxed);
    }

    pub fn marked(&self, first_row: u64) -> RoaringTreemap {
        let of_word =
            |(word, first): (&AtomicU64, u64)| set_bits(word.load(Relaxed)).map(move |bit| first + bit as u64);
        RoaringTreemap::from_sorted_iter(self.going.iter().zip((first_row..).step_by(64)).flat_map(of_word))
            .unwrap_or_default()
    }
}
