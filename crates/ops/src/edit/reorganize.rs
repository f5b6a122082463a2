//! REORG: a table's live rows are written again, in their order, into full row groups.

use longshore_core::{Decoded, Progress, Result, parallel};
use longshore_store::{Checked, DictionaryChoice, GroupScan, RowGroup, Sample};

use super::{Edit, EditReport};
use crate::batches::{IndexedBatches, bundles, joined};

/// The sample has about so many rows, from up to so many places.
const SAMPLE: (usize, usize) = (1 << 16, 32);

impl Edit {
    /// Drops deleted rows and small segments, and by `choice` builds a dictionary from all over the table.
    pub fn reorganize(mut self, choice: DictionaryChoice, progress: &Progress) -> Result<EditReport> {
        let snapshot = self.take_own()?;
        let (table, groups) = (&self.table, snapshot.as_ref().map_or(Ok(Vec::new()), |snapshot| snapshot.groups())?);
        let (columns, live) =
            (Vec::from_iter(0..table.columns.len()), |group: &RowGroup| GroupScan::new(group, table).len());
        let read = |groups: &[&RowGroup], most: usize| {
            let mut left = most;
            let part = |group: &&RowGroup| {
                let mut scan = GroupScan::new(group, table);
                scan.truncate(left);
                left -= scan.len();
                scan.batch(&columns)
            };
            joined(&groups.iter().map(part).collect::<Result<Vec<_>>>()?)
        };
        // What a row takes when decoded is a guess from its columns and its stored bytes.
        let size_of = |group: &&RowGroup| {
            let row_bytes = group.stored_types().map_or(0, |types| 8 * types.len());
            (live(group) * (row_bytes + 3 * group.bytes().unwrap_or(0) as usize / group.rows().max(1)) / 2, live(group))
        };
        let bundles = bundles(groups.iter().map(Ok), size_of).collect::<Result<Vec<_>>>()?;
        let sample = || {
            let places = bundles.len().min(SAMPLE.1);
            let stretch = |at: usize| read(&bundles[at * bundles.len() / places], SAMPLE.0 / places);
            let batches = parallel::map(self.editor.budget.threads, places, stretch)?;
            let (all, sampled) =
                (groups.iter().map(live).sum::<usize>(), batches.iter().map(|batch| batch.rows).sum::<usize>());
            Ok(Sample { batches, scale: Some(all as f64 / sampled.max(1) as f64) })
        };
        let loading = self.editor.load(snapshot, table, true)?.analyze(choice, sample, progress)?;
        let source = IndexedBatches::new(bundles.len(), |at: usize| read(&bundles[at], usize::MAX).map(Decoded::of));
        let (rows, _) = self.editor.fill(&source, &loading, progress)?;
        Checked::commit(vec![loading.build(progress)?], "REORG")?;
        Ok(self.report(rows))
    }
}
