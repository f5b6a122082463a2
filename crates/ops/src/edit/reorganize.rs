//! REORG and REDISTRIBUTE: a table's live rows are written again, in their order, into full row groups.

use std::path::Path;

use longshore_core::{Batch, CompileExpr, Decoded, Progress, Result, Table, parallel};
use longshore_store::{Checked, Database, DictionaryChoice, GroupScan, Load, RowGroup, Sample, Snapshot};

use super::{Edit, EditReport, Editor};
use crate::Resources;
use crate::batches::{IndexedBatches, bundles, joined};

/// The sample has about so many rows, from up to so many places.
const SAMPLED_ROWS: usize = 1 << 16;
const SAMPLED_PLACES: usize = 32;

/// The first live rows of some groups. If those are of several partitions, their records give the order.
fn read(groups: &[&RowGroup], table: &Table, most: usize, merges: bool) -> Result<Batch> {
    let (mut left, mut ranks, columns) = (most, Vec::new(), Vec::from_iter(0..table.columns.len()));
    let part = |group: &&RowGroup| {
        let mut scan = GroupScan::new(group, table);
        scan.truncate(left);
        left -= scan.len();
        if merges {
            let records = group.record_numbers()?;
            ranks.extend(scan.row_numbers().map(|row| (group.load(), records[(row - group.first_row()) as usize])));
        }
        scan.batch(&columns)
    };
    let batch = joined(&groups.iter().map(part).collect::<Result<Vec<_>>>()?)?;
    let mut order = Vec::from_iter(0..ranks.len() as u32);
    order.sort_by_key(|&row| ranks[row as usize]);
    if merges { batch.take(&order) } else { Ok(batch) }
}

impl Editor {
    /// Writes a table again with so many partitions. Returns its rows too.
    fn rewrite(
        &self,
        snapshot: Snapshot,
        partitions: usize,
        choice: DictionaryChoice,
        progress: &Progress,
    ) -> Result<(Checked<'_>, u64)> {
        let (table, mut groups) = (&snapshot.table.clone(), snapshot.groups()?);
        // Rows that stay in their partitions can be read one partition after another.
        let merges = table.partitions > 1 && (partitions != table.partitions || table.distribution_key().is_none());
        if merges {
            groups.sort_by_key(RowGroup::first_row);
        }
        let live = |group: &RowGroup| GroupScan::new(group, table).len();
        // What a row takes when decoded is a guess from its columns and its stored bytes.
        let size_of = |group: &RowGroup| {
            let row_bytes = group.stored_types().map_or(0, |types| 8 * types.len());
            live(group) * (row_bytes + 3 * group.bytes().unwrap_or(0) as usize / group.rows().max(1)) / 2
        };
        let batches = groups.chunk_by(|group, next| merges && group.may_share_batch(next)).map(Ok);
        let sizes = |groups: &&[RowGroup]| (groups.iter().map(size_of).sum(), groups.iter().map(live).sum());
        let bundles: Vec<Vec<&RowGroup>> =
            bundles(batches, sizes).map(|bundle| Ok(bundle?.into_iter().flatten().collect())).collect::<Result<_>>()?;
        let sample = || {
            let places = bundles.len().min(SAMPLED_PLACES);
            let stretch = |at: usize| read(&bundles[at * bundles.len() / places], table, SAMPLED_ROWS / places, false);
            let batches = parallel::map(self.budget.threads, places, stretch)?;
            let (all, sampled) =
                (groups.iter().map(live).sum::<usize>(), batches.iter().map(|batch| batch.rows).sum::<usize>());
            Ok(Sample { batches, scale: Some(all as f64 / sampled.max(1) as f64) })
        };
        let loading = Load::redistributing(&self.database, snapshot, partitions, self.budget)
            .analyze(choice, sample, progress)?;
        let source = IndexedBatches::new(bundles.len(), |at: usize| {
            read(&bundles[at], table, usize::MAX, merges).map(Decoded::of)
        });
        let (rows, _) = self.fill(&source, &loading, progress)?;
        Ok((loading.build(progress)?, rows))
    }
}

impl Edit {
    /// Drops deleted rows and small segments, and by `choice` builds a dictionary from all over the table.
    pub fn reorganize(mut self, choice: DictionaryChoice, progress: &Progress) -> Result<EditReport> {
        let Some(snapshot) = self.take_own()? else { return Ok(self.report(0)) };
        let (checked, rows) = self.editor.rewrite(snapshot, self.table.partitions, choice, progress)?;
        Checked::commit(vec![checked], "REORG").map(|_| self.report(rows))
    }
}

/// Gives a database and all its distributed tables so many partitions, in one commit. Returns the rows that were dealt anew.
pub fn redistribute(
    path: &Path,
    partitions: usize,
    resources: Resources,
    compile: CompileExpr,
    progress: &Progress,
) -> Result<u64> {
    let editor = Editor { database: Database::open_or_create(path)?, budget: resources.budget()?, compile };
    let is_concerned =
        |snapshot: &Snapshot| snapshot.table.distribution.is_some() && snapshot.table.partitions != partitions;
    let snapshots = loop {
        let all = editor.database.tables()?.into_iter().filter_map(|name| editor.database.snapshot(&name).transpose());
        let names: Vec<_> = all
            .filter(|own| own.as_ref().map_or(true, is_concerned))
            .map(|own| Ok(own?.table.name))
            .collect::<Result<_>>()?;
        if let Some(snapshots) = editor.database.snapshots_in_turn(&names, false)? {
            break snapshots;
        }
    };
    snapshots.iter().try_for_each(Snapshot::check_settled)?;
    let rewrite = |snapshot| editor.rewrite(snapshot, partitions, DictionaryChoice::Keep, progress);
    let (loads, rows): (Vec<_>, Vec<u64>) = snapshots.into_iter().map(rewrite).collect::<Result<_>>()?;
    Checked::commit_redistribution(&editor.database, loads, partitions).map(|_| rows.iter().sum())
}
