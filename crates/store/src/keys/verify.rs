//! Deciding which suspects are duplicates, by their stored values.
//!
//! The outcome is that of inserting the rows one by one: a row goes if an earlier row that stays
//! has one of its keys. In an update by the primary key, it is the earlier row with that key that goes.

use std::collections::HashMap;
use std::sync::Arc;

use longshore_core::{Result, Table, parallel};
use parking_lot::Mutex;
use roaring::{MultiOps, RoaringTreemap};

use super::{Entry, hash};
use crate::segment::{RowGroup, Segment};

/// Suspects are judged in lots of about so many.
const LOT: usize = 64 << 10;

/// A row group, and the positions in it of the suspects that it holds.
type Holder = (RowGroup, Vec<u32>);
/// Which holder has a suspect, and which of its suspects that is. A deleted row has no seat.
type Seat = Option<(u32, u32)>;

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

    /// Compares suspects, which come grouped by hash and in row order within each group.
    pub fn check(&self, key: usize, suspects: &[Entry], threads: usize) -> Result<()> {
        let (holders, seats) = self.locate(suspects)?;
        let columns: Vec<_> =
            self.table.keys[key].columns.iter().map(|&column| (column, self.table.columns[column].ty)).collect();
        let stored = parallel::map(threads, holders.len(), |index| {
            let (group, rows) = &holders[index];
            if rows.is_empty() {
                return Ok(None);
            }
            // A batch's rows are numbered partition by partition, so only their records say which came first.
            let records = (group.row_numbers().start >= self.first_new_row && self.table.partitions > 1)
                .then(|| group.record_numbers())
                .transpose()?;
            let identities = hash::identities(&group.read_all_rows(&columns)?, rows.iter().map(|&row| row as usize));
            Ok(Some((identities, records)))
        })?;
        let described = |(entry, seat): (&Entry, &Seat)| {
            let (holder, place) = seat.map(|(holder, place)| (holder as usize, place as usize))?;
            let (identities, records) = stored[holder].as_ref()?;
            let record = records.as_ref().map(|records| records[holders[holder].1[place] as usize]);
            Some((identities.get(place), record.map_or(entry.row, |record| self.first_new_row + record), entry.row))
        };

        // A lot ends where a hash does.
        let start_of = |lot: usize| match suspects.get(lot * LOT) {
            Some(first) => suspects[..lot * LOT].partition_point(|entry| entry.hash != first.hash),
            None => suspects.len(),
        };
        let only_key = self.table.enforced_keys().count() == 1;
        let lots = parallel::map(threads, suspects.len().div_ceil(LOT), |lot| {
            let lot = start_of(lot)..start_of(lot + 1);
            let mut known =
                Vec::from_iter(suspects[lot.clone()].iter().zip(&seats[lot.clone()]).map(described)).into_iter();
            let (mut live, mut removed, mut pending) = (Vec::new(), Vec::new(), Vec::new());
            for alike in suspects[lot].chunk_by(|a, b| a.hash == b.hash) {
                live.clear();
                live.extend(known.by_ref().take(alike.len()).flatten());
                live.sort_unstable();
                for equal in live.chunk_by(|a, b| a.0 == b.0).filter(|equal| equal.len() > 1) {
                    if only_key {
                        let going = if self.updating.is_some() { &equal[..equal.len() - 1] } else { &equal[1..] };
                        removed.extend(going.iter().map(|&(.., row)| row));
                    } else {
                        pending.extend(equal.iter().map(|&(_, rank, row)| Clash {
                            rank,
                            row,
                            key,
                            earliest: equal[0].2,
                        }));
                    }
                }
            }
            self.pending.lock().append(&mut pending);
            removed.sort_unstable();
            Ok(RoaringTreemap::from_iter(removed))
        })?;
        match &self.updating {
            Some((_, replaced)) => *replaced.lock() |= lots.union(),
            None => self.removed.lock()[key] |= lots.union(),
        }
        Ok(())
    }

    /// The row groups of the segments that hold suspects, and the seat of each suspect.
    fn locate(&self, suspects: &[Entry]) -> Result<(Vec<Holder>, Vec<Seat>)> {
        let (ends, mut is_needed) = (
            Vec::from_iter(self.segments.iter().map(|segment| segment.first_row + segment.info.rows)),
            vec![false; self.segments.len() + 1],
        );
        suspects.iter().for_each(|entry| is_needed[ends.partition_point(|&end| end <= entry.row)] = true);
        let mut holders: Vec<Holder> = Vec::new();
        for (segment, _) in self.segments.iter().zip(is_needed).filter(|(_, is_needed)| *is_needed) {
            holders.extend(segment.groups()?.into_iter().map(|group| (group, Vec::new())));
        }
        let spans = Vec::from_iter(holders.iter().map(|(group, _)| group.row_numbers()));
        let seat = |entry: &Entry| {
            let holder = spans.partition_point(|span| span.end <= entry.row);
            let (row, (group, rows)) = (entry.row.checked_sub(spans.get(holder)?.start)?, &mut holders[holder]);
            (!group.is_deleted(row as usize)).then(|| {
                rows.push(row as u32);
                (holder as u32, rows.len() as u32 - 1)
            })
        };
        let seats = suspects.iter().map(seat).collect();
        Ok((holders, seats))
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
