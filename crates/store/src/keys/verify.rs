//! Deciding which suspects are duplicates, by their stored values.
//!
//! The outcome is that of inserting the rows one by one: a row goes if an earlier row that stays
//! has one of its keys. In an update by the primary key, it is the earlier row with that key that goes.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use longshore_core::{Result, StringsBuilder, Table, parallel};
use parking_lot::Mutex;
use roaring::{MultiOps, RoaringTreemap};

use super::suspects::{NO_HOME, Seating, StoredKeys};
use super::{Entry, hash};
use crate::segment::{RowGroup, Segment};
use crate::snapshot::groups_of;

/// A row that shares a key's value with others. The earliest of them names the value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Clash {
    rank: u64,
    row: u64,
    key: usize,
    earliest: u64,
}

pub struct Judge<'a> {
    table: &'a Table,
    /// The table's segments and then the load's.
    segments: &'a [Arc<Segment>],
    pub first_new_row: u64,
    /// For each key, the rows that go because of it.
    removed: Mutex<Vec<RoaringTreemap>>,
    /// The position of the key under which a later row takes an earlier one's place, and the rows that have lost theirs.
    updating: Option<(usize, Mutex<RoaringTreemap>)>,
    /// With several keys a verdict depends on those of earlier rows, so it waits for all keys.
    pending: Mutex<Vec<Clash>>,
}

impl<'a> Judge<'a> {
    pub fn new(table: &'a Table, segments: &'a [Arc<Segment>], first_new_row: u64) -> Self {
        let removed = Mutex::new(vec![RoaringTreemap::new(); table.keys.len()]);
        Self { table, segments, first_new_row, removed, updating: None, pending: Mutex::default() }
    }

    /// Has a row take the place of an earlier one with its primary key.
    pub fn updating(self) -> Self {
        let primary = self.table.enforced_keys().find(|(_, key)| key.primary);
        Self { updating: primary.map(|(key, _)| (key, Mutex::default())), ..self }
    }

    /// Compares suspects, which come in lots. Those with one hash stand together, in row order.
    pub fn check(&self, key: usize, lots: &[Vec<Entry>], threads: usize) -> Result<()> {
        let groups = self.groups_holding(lots)?;
        let spans = Vec::from_iter(groups.iter().map(RowGroup::row_numbers));
        // The rows of a lot's suspects are asked of each group in the lot's order, and so need no sorting.
        let seatings = parallel::map(threads, lots.len(), |at| Ok(Seating::of(&lots[at], &groups, &spans)))?;
        let stored = parallel::map(threads, groups.len(), |at| self.stored_keys(key, &groups[at], at, &seatings))?;
        let only_key = self.table.enforced_keys().count() == 1;
        parallel::map(threads, lots.len(), |at| {
            let (mut next, mut homes) =
                (Vec::from_iter(stored.iter().map(|keys| keys.starts[at])), seatings[at].homes.iter());
            let (mut live, mut pending) = (Vec::new(), Vec::new());
            for alike in lots[at].chunk_by(|a, b| a.hash == b.hash) {
                live.clear();
                for (entry, &home) in alike.iter().zip(&mut homes).filter(|(_, home)| **home != NO_HOME) {
                    let (home, row) = (home as usize, entry.row);
                    let record = stored[home].records.get((row - spans[home].start) as usize);
                    let rank = record.map_or(row, |record| self.first_new_row + record);
                    live.push((stored[home].identities.get(next[home]), rank, row, home));
                    next[home] += 1;
                }
                live.sort_unstable();
                for equal in live.chunk_by(|a, b| a.0 == b.0).filter(|equal| equal.len() > 1) {
                    if only_key {
                        let going = if self.updating.is_some() { &equal[..equal.len() - 1] } else { &equal[1..] };
                        going.iter().for_each(|&(_, _, row, home)| stored[home].mark(row - spans[home].start));
                    } else {
                        pending.extend(equal.iter().map(|&(_, rank, row, _)| Clash {
                            rank,
                            row,
                            key,
                            earliest: equal[0].2,
                        }));
                    }
                }
            }
            self.pending.lock().append(&mut pending);
            Ok(())
        })?;
        let going = parallel::map(threads, groups.len(), |at| Ok(stored[at].marked(spans[at].start)))?.union();
        match &self.updating {
            Some((_, replaced)) => *replaced.lock() |= going,
            None => self.removed.lock()[key] |= going,
        }
        Ok(())
    }

    /// The row groups of the segments that hold suspects.
    fn groups_holding(&self, lots: &[Vec<Entry>]) -> Result<Vec<RowGroup>> {
        let ends = Vec::from_iter(self.segments.iter().map(|segment| segment.first_row + segment.info.rows));
        let mut is_needed = vec![false; ends.len() + 1];
        lots.iter().flatten().for_each(|entry| is_needed[ends.partition_point(|&end| end <= entry.row)] = true);
        let needed = self.segments.iter().zip(is_needed).filter(|(_, is_needed)| *is_needed);
        groups_of(&Vec::from_iter(needed.map(|(segment, _)| segment.clone())))
    }

    /// Reads the keys of the suspects in the group at some position.
    fn stored_keys(&self, key: usize, group: &RowGroup, position: usize, seatings: &[Seating]) -> Result<StoredKeys> {
        let (mut rows, mut starts) = (Vec::new(), Vec::new());
        for seating in seatings {
            starts.push(rows.len());
            rows.extend_from_slice(seating.rows_in(position));
        }
        let mut keys = StoredKeys {
            starts,
            identities: StringsBuilder::new(0, 0).finish(),
            records: Vec::new(),
            going: Vec::new(),
        };
        if !rows.is_empty() {
            let numbers = group.row_numbers();
            let typed = |&column: &usize| (column, self.table.columns[column].ty);
            let batch = group.read_all_rows(&Vec::from_iter(self.table.keys[key].columns.iter().map(typed)))?;
            keys.identities = hash::identities(&batch, rows.iter().map(|&row| row as usize));
            keys.going.resize_with((numbers.end - numbers.start).div_ceil(64) as usize, AtomicU64::default);
            // A batch's rows are numbered partition by partition, so only their records say which came first.
            if numbers.start >= self.first_new_row && self.table.partitions > 1 {
                keys.records = group.record_numbers()?;
            }
        }
        Ok(keys)
    }

    /// For each key the rows that go because of it, and the rows whose place another has taken.
    pub fn finish(self) -> (Vec<RoaringTreemap>, RoaringTreemap) {
        let (mut removed, mut clashes) = (self.removed.into_inner(), self.pending.into_inner());
        let (primary, mut replaced) =
            self.updating.map(|(key, rows)| (Some(key), rows.into_inner())).unwrap_or_default();
        clashes.sort_unstable();
        // The row that has each value of each key.
        let mut holders: HashMap<_, u64> = HashMap::new();
        for of_row in clashes.chunk_by(|a, b| a.row == b.row) {
            let holder = |clash: &Clash| {
                holders.get(&(clash.key, clash.earliest)).copied().filter(|row| !replaced.contains(*row))
            };
            let updated = of_row.iter().find(|clash| Some(clash.key) == primary).and_then(holder);
            match of_row.iter().find(|clash| holder(clash).is_some_and(|row| Some(row) != updated)) {
                Some(clash) => drop(removed[clash.key].insert(clash.row)),
                None => {
                    replaced.extend(updated);
                    holders.extend(of_row.iter().map(|clash| ((clash.key, clash.earliest), clash.row)));
                }
            }
        }
        (removed, replaced)
    }
}
