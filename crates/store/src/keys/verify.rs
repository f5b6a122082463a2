//! Deciding which suspects are duplicates, by their stored values.
//!
//! The outcome is that of inserting the rows one by one: a row goes if an earlier row that stays
//! has one of its keys. In an update by the primary key, it is the earlier row with that key that goes.

use std::collections::HashMap;
use std::sync::Arc;

use longshore_core::{Result, Table, parallel};
use parking_lot::Mutex;
use roaring::RoaringTreemap;

use super::{Entry, hash};
use crate::segment::{RowGroup, Segment};

/// A row's number, and its position among the suspects.
type Suspect = (u64, usize);

/// A row that shares a key's value with others. The earliest of them names the value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Clash {
    rank: u64,
    row: u64,
    key: usize,
    earliest: u64,
}

pub struct Verdicts<'a> {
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

impl<'a> Verdicts<'a> {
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
        let mut by_row: Vec<Suspect> =
            suspects.iter().enumerate().map(|(suspect, entry)| (entry.row, suspect)).collect();
        by_row.sort_unstable();
        let groups = self.groups_of(&by_row)?;
        let columns: Vec<_> =
            self.table.keys[key].columns.iter().map(|&column| (column, self.table.columns[column].ty)).collect();
        let identities = parallel::map(threads, groups.len(), |index| {
            let (group, rows) = &groups[index];
            let first = group.row_numbers().start;
            // A batch's rows are numbered partition by partition, so only their records say which came first.
            let records = (first >= self.first_new_row && self.table.partitions > 1)
                .then(|| group.record_numbers())
                .transpose()?;
            Ok((
                hash::identities(&group.read_all_rows(&columns)?, rows.iter().map(|(row, _)| (row - first) as usize)),
                records,
            ))
        })?;

        let mut identity_of = vec![None; suspects.len()];
        for ((group, rows), (identities, records)) in groups.iter().zip(&identities) {
            let first = group.row_numbers().start;
            for (&(row, suspect), identity) in rows.iter().zip(identities.iter()) {
                let rank = records.as_ref().map_or(row, |records| self.first_new_row + records[(row - first) as usize]);
                identity_of[suspect] = (!group.is_deleted((row - first) as usize)).then_some((identity, rank));
            }
        }
        let only_key = self.table.enforced_keys().count() == 1;
        let (mut identity_of, mut live) = (identity_of.into_iter(), Vec::new());
        let (mut removed, mut pending) = (Vec::new(), self.pending.lock());
        for alike in suspects.chunk_by(|a, b| a.hash == b.hash) {
            live.clear();
            live.extend(
                alike
                    .iter()
                    .zip(&mut identity_of)
                    .filter_map(|(entry, identity)| identity.map(|(identity, rank)| (identity, rank, entry.row))),
            );
            live.sort_unstable();
            for equal in live.chunk_by(|a, b| a.0 == b.0).filter(|equal| equal.len() > 1) {
                if only_key {
                    let going = if self.updating.is_some() { &equal[..equal.len() - 1] } else { &equal[1..] };
                    removed.extend(going.iter().map(|&(.., row)| row));
                } else {
                    pending.extend(equal.iter().map(|&(_, rank, row)| Clash { rank, row, key, earliest: equal[0].2 }));
                }
            }
        }
        removed.sort_unstable();
        match &self.updating {
            Some((_, replaced)) => *replaced.lock() |= RoaringTreemap::from_iter(removed),
            None => self.removed.lock()[key] |= RoaringTreemap::from_iter(removed),
        }
        Ok(())
    }

    /// The row groups that hold some rows, each with its share of them.
    fn groups_of<'r>(&self, mut rows: &'r [Suspect]) -> Result<Vec<(RowGroup, &'r [Suspect])>> {
        let mut take_below =
            |end: u64| rows.split_off(..rows.partition_point(|(row, _)| *row < end)).unwrap_or_default();
        let mut groups = Vec::new();
        for segment in self.segments {
            take_below(segment.first_row);
            let mut own = take_below(segment.first_row + segment.info.rows);
            for group in if own.is_empty() { Vec::new() } else { segment.groups()? } {
                let share =
                    own.split_off(..own.partition_point(|(row, _)| *row < group.row_numbers().end)).unwrap_or_default();
                groups.extend((!share.is_empty()).then_some((group, share)));
            }
        }
        Ok(groups)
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
