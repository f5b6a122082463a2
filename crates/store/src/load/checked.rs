//! The end of a load: BUILD, DELETE and the commit.
//!
//! Loads of one table write their pages side by side, but take this last stretch one at a time.
//! So keys are checked against everything committed, whenever that was.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::BooleanArray;
use longshore_core::{Batch, Error, Phase, Progress, Result, Table};
use roaring::RoaringTreemap;

use super::Loading;
use crate::catalog::{Failure, Session, Sql, TableState};
use crate::keys::{self, Budget, Judge, RunInfo};
use crate::lock::Turn;
use crate::segment::{RowGroup, Segment};
use crate::snapshot::{groups_of, open_segments};
use crate::{Access, Database, Standing, Subset, Verdict};

/// A load whose keys are checked, and that no other can overtake.
pub struct Checked<'a> {
    /// The definition that the commit leaves. A new table's types must hold the values of every batch.
    pub table: Table,
    /// What was known of the table's rows before.
    pub standing: Standing,
    /// What the commit makes of that.
    pub verdict: Option<Verdict>,
    /// Whether the commit makes the table's children pending, other than those that it changes too.
    pub unsettles_children: bool,
    /// The numbers of the new rows.
    pub new_rows: Range<u64>,
    /// The older rows that go, and the new ones that go for another cause than a duplicate key.
    pub deleted: RoaringTreemap,
    /// How many rows have taken the place of another.
    pub updated: u64,
    /// The unfinished load that the commit ends.
    pub concludes: Option<String>,
    /// The older segments as they were, and the new ones as they were written.
    older: Vec<Arc<Segment>>,
    segments: Vec<Arc<Segment>>,
    runs: Vec<RunInfo>,
    /// For each key, the rows that go because of it.
    removed: Vec<RoaringTreemap>,
    loading: Loading<'a>,
}

/// Removed rows of one row group.
pub struct Duplicates {
    /// The rows.
    pub batch: Batch,
    /// For each row its record number, and the position of the key that an earlier row has too.
    pub causes: Vec<(u64, usize)>,
}

fn dropped(table: &Table) -> Error {
    Error::refused(format!("table {} was dropped during the load", table.name))
}

impl<'a> Loading<'a> {
    fn state_in_turn(&self) -> Result<TableState> {
        let (load, mut turn) = (&self.load, self.turn.lock());
        if turn.is_none() {
            *turn = Some(Turn::take(&load.snapshot.folder.path, Access::Change, true, &|| {
                load.snapshot.table.name.to_string()
            })?);
        }
        let table = &load.snapshot.table;
        let state = if load.creates {
            Some(TableState::empty(table.clone()))
        } else {
            load.sweeper.database.state(&load.snapshot.id)?
        };
        match state {
            Some(state) if state.table.takes_rows_like(table) => Ok(state),
            Some(_) => Err(Error::refused(format!("table {} was altered during the load; load again", table.name))),
            None => Err(dropped(table)),
        }
    }

    /// Makes other loads of the table wait with their commit until this one has ended, and returns the
    /// definition as it then stays. Loads that take several tables' turns do so in the order of [`Self::rank`].
    pub fn take_turn(&self) -> Result<Table> {
        self.state_in_turn().map(|state| state.table)
    }

    /// What orders tables alike for every process.
    pub fn rank(&self) -> &str {
        &self.load.snapshot.id
    }

    /// The BUILD phase, if the table has keys.
    pub fn build(self, progress: &Progress) -> Result<Checked<'a>> {
        self.build_screened(false, |_, _| Ok(RoaringTreemap::new()), progress)
    }

    /// The same for rows that come as if one by one. First `screen` sees the table with them, from some number on, and
    /// says which it refuses. If the load `updates`, a row takes the place of an earlier one with its primary key.
    pub fn build_screened(
        mut self,
        updates: bool,
        screen: impl FnOnce(&dyn Fn() -> Result<Subset>, u64) -> Result<RoaringTreemap>,
        progress: &Progress,
    ) -> Result<Checked<'a>> {
        let (load, written) = (&self.load, self.segments.finish()?);
        let (table, folder) = (&load.snapshot.table, &load.snapshot.folder);
        // Executors may check the rows before the commit.
        self.write_dictionary()?;
        let mut state = self.state_in_turn()?;
        if load.replaces {
            (state.segments, state.runs) = (Vec::new(), Vec::new());
        }
        let (older, segments) = (
            open_segments(folder, table.columns.len(), state.segments),
            self.open(written, &self.dictionary, state.next_row),
        );
        let without =
            |rows: &RoaringTreemap| Vec::from_iter(older.iter().chain(&segments).map(|segment| segment.without(rows)));
        let mut deleted = std::mem::take(&mut *self.deleted.lock());
        let rows = || Ok(Subset::new(state.table.clone(), groups_of(&without(&deleted))?, folder.clone()));
        deleted |= screen(&rows, state.next_row)?;
        if !self.gatherers.is_empty() {
            progress.begin(Phase::Build);
            progress.set(0, Some(self.gatherers.iter().map(|(_, gatherer)| gatherer.len()).sum()));
        }
        let all = without(&deleted);
        let judge = Judge::new(table, &all, state.next_row);
        let judge = if updates { judge.updating() } else { judge };
        let (mut runs, budget) = (Vec::new(), Budget { memory: load.budget.memory / 2, ..load.budget });
        for (key, gathered) in &self.gatherers {
            let older = state.runs.iter().filter(|run| run.key == *key).cloned().collect();
            runs.extend(keys::build(&folder.files, *key, gathered, older, &judge, budget, progress)?);
        }
        let next_row = state.next_row + segments.iter().map(|segment| segment.info.rows).sum::<u64>();
        let (removed, replaced) = judge.finish();
        let table = Table { partitions: load.partitions, ..state.table };
        self.gatherers.clear();
        Ok(Checked {
            table,
            standing: state.standing,
            verdict: None,
            unsettles_children: false,
            new_rows: state.next_row..next_row,
            updated: replaced.len(),
            deleted: deleted | replaced,
            concludes: None,
            removed,
            older,
            segments,
            runs,
            loading: self,
        })
    }
}

impl Checked<'_> {
    /// Whether another table's enforced foreign key refers to this one.
    pub fn has_children(&self) -> bool {
        self.loading.load.snapshot.has_children()
    }

    /// The rows that the table will have.
    pub fn subset(&self) -> Result<Subset> {
        let all = Vec::from_iter(self.older.iter().chain(&self.segments).map(|segment| self.thinned(segment)));
        Ok(Subset::new(self.table.clone(), groups_of(&all)?, self.loading.load.snapshot.folder.clone()))
    }

    fn thinned(&self, segment: &Arc<Segment>) -> Arc<Segment> {
        self.removed.iter().fold(segment.without(&self.deleted), |segment, removed| segment.without(removed))
    }

    /// The number of loaded rows that repeat a key.
    pub fn duplicate_count(&self) -> u64 {
        self.removed.iter().map(RoaringTreemap::len).sum()
    }

    /// The removed rows within a range of row numbers, counted from its start, each with its key.
    fn removed_within(&self, rows: Range<u64>) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        for (key, removed) in self.removed.iter().enumerate() {
            let mut removed = removed.iter();
            removed.advance_to(rows.start);
            found.extend(removed.take_while(|&row| row < rows.end).map(|row| ((row - rows.start) as usize, key)));
        }
        found.sort();
        found
    }

    /// The row groups that have duplicates, in load order.
    pub fn groups_with_duplicates(&self) -> Result<Vec<RowGroup>> {
        let below = |end: u64| {
            end.checked_sub(1).map_or(0, |last| self.removed.iter().map(|removed| removed.rank(last)).sum::<u64>())
        };
        let mut groups = groups_of(&self.segments)?;
        groups.retain(|group| below(group.row_numbers().end) > below(group.row_numbers().start));
        Ok(groups)
    }

    /// The duplicates of one such group.
    pub fn duplicates(&self, group: &RowGroup) -> Result<Duplicates> {
        let columns: Vec<_> =
            self.loading.load.snapshot.table.columns.iter().map(|column| column.ty).enumerate().collect();
        let (removed, records) = (self.removed_within(group.row_numbers()), group.record_numbers()?);
        let mut wanted = vec![false; records.len()];
        removed.iter().for_each(|&(row, _)| wanted[row] = true);
        let batch = group.read_all_rows(&columns)?.filter(&BooleanArray::from(wanted))?;
        Ok(Duplicates { batch, causes: removed.into_iter().map(|(row, key)| (records[row], key)).collect() })
    }

    /// Makes some loads into one database visible and durable at once, and returns the bytes that they
    /// stored. `source` says what was loaded.
    pub fn commit(loads: Vec<Self>, source: &str) -> Result<u64> {
        let Some(database) = loads.first().map(|first| first.loading.load.sweeper.database) else { return Ok(0) };
        Self::commit_setting(database, loads, source, None)
    }

    /// The same for loads that give every distributed table so many partitions, which later ones then get too.
    pub fn commit_redistribution(database: &Database, loads: Vec<Self>, partitions: usize) -> Result<u64> {
        Self::commit_setting(database, loads, "REDISTRIBUTE", Some(partitions))
    }

    fn commit_setting(database: &Database, loads: Vec<Self>, source: &str, partitions: Option<usize>) -> Result<u64> {
        let mut bytes = 0;
        for Self { segments, loading, .. } in &loads {
            bytes += segments.iter().map(|segment| segment.info.bytes).sum::<u64>();
            bytes += loading.write_dictionary()?;
            loading.load.snapshot.folder.sync()?;
        }
        // A table that has committed files has a durable folder.
        if loads.iter().any(|load| load.older.is_empty()) {
            crate::folder::sync(&database.tables_folder())?;
        }
        database.catalog.write(|session| {
            loads.iter().try_for_each(|load| load.record(session, source))?;
            partitions.iter().try_for_each(|&count| session.set(crate::database::PARTITIONS, &count))?;
            let ids: HashSet<_> = loads.iter().map(|load| load.loading.rank()).collect();
            for parent in loads.iter().filter(|load| load.unsettles_children) {
                for child in session.children(parent.loading.rank())?.iter().filter(|id| !ids.contains(id.as_str())) {
                    session.restate(child, |standing| standing.apply(Verdict::ALL_UNCHECKED))?;
                }
            }
            Ok(bytes)
        })
    }

    fn record(&self, session: &Session, source: &str) -> Sql<()> {
        let (Loading { load, new_dictionary, .. }, table) = (&self.loading, &self.table);
        let id = &load.snapshot.id;
        if load.sweeper.database.files_of(session, id)? != load.snapshot.folder.files {
            return Err(Failure::refused("the database has just been given other storage; run this again"));
        }
        if load.creates && !session.add_table(id, table)? {
            return Err(Failure::refused(format!(
                "there is a view named {}, or another command has just created such a table",
                table.name
            )));
        }
        if !session.advance(id, self.new_rows.end, new_dictionary.as_ref())? {
            return Err(Failure::Refusal(dropped(table)));
        }
        if !load.creates && (table.identity().is_some() || table.partitions != load.snapshot.table.partitions) {
            session.redefine(id, table)?;
        }
        let loses_rows = load.replaces || self.deleted.min().is_some_and(|row| row < self.new_rows.start);
        if loses_rows
            && !self.unsettles_children
            && session.children(id)?.iter().any(|child| !load.snapshot.children.contains(child))
        {
            return Err(Failure::refused(format!("table {} has just got another child; run this again", table.name)));
        }
        session.restate(id, |standing| {
            self.verdict.inspect(|&verdict| standing.apply(verdict));
            standing.version += u64::from(loses_rows);
        })?;
        if load.replaces {
            session.remove_rows(id)?;
        }
        if load.replaces && !load.rewrites {
            session.forget_loads(id)?;
        }
        let load_id = session.add_load(id, source)?;
        for segment in self.older.iter().chain(&self.segments) {
            let (left, is_new) = (self.thinned(segment), segment.first_row >= self.new_rows.start);
            if left.deleted.len() == left.info.rows {
                session.remove_segment(id, left.first_row)?;
            } else if is_new || left.deleted.len() > segment.deleted.len() {
                session.add_segment(
                    id,
                    &left.info,
                    left.first_row,
                    if is_new { load_id } else { left.load },
                    &left.deleted,
                )?;
            }
        }
        self.concludes.iter().try_for_each(|restart| session.remove_unfinished(restart))?;
        session.set_runs(id, &self.runs)
    }
}
