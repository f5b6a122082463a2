//! Deciding which suspects are duplicates, by their stored values.
//!
//! The outcome is that of inserting the rows one by one: a row goes if an earlier row that stays
//! has one of its keys.

use std::collections::HashSet;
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
    /// With several keys a verdict depends on those of earlier rows, so it waits for all keys.
    pending: Mutex<Vec<Clash>>,
}

impl<'a> Verdicts<'a> {
    pub fn new(table: &'a Table, segments: &'a [Arc<Segment>], first_new_row: u64) -> Self {
        let removed = Mutex::new(vec![RoaringTreemap::new(); table.keys.len()]);
        Self { table, segments, first_new_row, removed, pending: Mutex::default() }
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
            Ok(hash::identities(&group.read_all_rows(&columns)?, rows.iter().map(|(row, _)| (row - first) as usize)))
        })?;

        let mut identity_of = vec![None; suspects.len()];
        for ((group, rows), identities) in groups.iter().zip(&identities) {
            let first = group.row_numbers().start;
            for (&(row, suspect), identity) in rows.iter().zip(identities.iter()) {
                identity_of[suspect] = (!group.is_deleted((row - first) as usize)).then_some(identity);
            }
        }
        let only_key = self.table.enforced_keys().count() == 1;
        let (mut identity_of, mut live) = (identity_of.into_iter(), Vec::new());
        let (mut removed, mut pending) = (Vec::new(), self.pending.lock());
        for alike in suspects.chunk_by(|a, b| a.hash == b.hash) {
            live.clear();
            live.extend(
                alike.iter().zip(&mut identity_of).filter_map(|(entry, identity)| Some((identity?, entry.row))),
            );
            live.sort_unstable();
            for equal in live.chunk_by(|a, b| a.0 == b.0).filter(|equal| equal.len() > 1) {
                if only_key {
                    removed.extend(equal[1..].iter().map(|&(_, row)| row));
                } else {
                    pending.extend(equal.iter().map(|&(_, row)| Clash { row, key, earliest: equal[0].1 }));
                }
            }
        }
        removed.sort_unstable();
        self.removed.lock()[key] |= RoaringTreemap::from_iter(removed);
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

    /// For each key, the rows that go because of it.
    pub fn finish(self) -> Vec<RoaringTreemap> {
        let (mut removed, mut clashes) = (self.removed.into_inner(), self.pending.into_inner());
        clashes.sort_unstable();
        let mut taken = HashSet::new();
        for of_row in clashes.chunk_by(|a, b| a.row == b.row) {
            match of_row.iter().find(|clash| taken.contains(&(clash.key, clash.earliest))) {
                Some(clash) => drop(removed[clash.key].insert(clash.row)),
                None => taken.extend(of_row.iter().map(|clash| (clash.key, clash.earliest))),
            }
        }
        removed
    }
}
