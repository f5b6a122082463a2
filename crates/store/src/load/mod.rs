//! A load into one table, as three steps that each give the next:
//!
//! 1. [`Load::analyze`] settles the dictionary and gives a [`Loading`].
//! 2. [`Loading`] is the target that workers write batches to.
//! 3. [`Loading::build`] checks keys and gives a [`Checked`], which lists duplicates and commits.
//!
//! Nothing is visible before that commit, and dropping any of them leaves the table as it was.

mod checked;
mod dealer;
mod loading;
mod outpost;
mod resume;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use longshore_core::{Batch, Phase, Progress, Result, Table};

pub use self::checked::{Checked, Duplicates};
pub use self::loading::{Draft, Loading};
pub use self::outpost::{Outpost, Sketch};
pub use self::resume::Written;
use crate::catalog::TableState;
use crate::dictionary::table::{DictionaryInfo, TableDictionary};
use crate::file::FileKind;
use crate::{Budget, Database, Snapshot};

/// Dictionaries are sized for at least this many times their sample, as more loads may follow.
const LEAST_REUSE: f64 = 4.0;
/// A dictionary that nobody asked for is rebuilt from a sample this many times its own.
const OUTGROWN: u64 = 8;
/// A sample of this many rows is never outgrown, so appends take none.
const WELL_SAMPLED: u64 = 10_000;

/// Where a load's dictionary comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DictionaryChoice {
    /// The table's, unless it came from a far smaller sample than this load offers.
    KeepUnlessOutgrown,
    /// The table's, if it has one.
    Keep,
    /// A new one.
    Reset,
    /// A new one, built for its own sake, which later appends keep.
    ResetAndPin,
}

/// Rows that stand for a load's input.
pub struct Sample {
    /// Stretches of consecutive rows.
    pub batches: Vec<Batch>,
    /// How many rows the input has for each of these, if that is known.
    pub scale: Option<f64>,
}

/// A load that has begun.
pub struct Load<'a> {
    /// Declared before the sweeper, so that the folder is unlocked by the time that it runs.
    snapshot: Snapshot,
    creates: bool,
    replaces: bool,
    /// Whether the rows that replace the table's are those same rows.
    rewrites: bool,
    /// How many hash partitions its rows are dealt to.
    partitions: usize,
    budget: Budget,
    sweeper: Sweeper<'a>,
}

/// However a load ends, deletes the files that it left or made needless.
struct Sweeper<'a> {
    database: &'a Database,
    id: String,
}

impl Drop for Sweeper<'_> {
    fn drop(&mut self) {
        self.database.sweep(&self.id);
    }
}

impl<'a> Load<'a> {
    /// For a load that adds few rows or none, and so builds no dictionary.
    pub fn without_analysis(self) -> Result<Loading<'a>> {
        self.analyze(DictionaryChoice::Keep, || Ok(Sample { batches: Vec::new(), scale: None }), &Progress::default())
    }

    /// Begins to add to a table's rows, or to replace them.
    pub fn into_table(database: &'a Database, snapshot: Snapshot, replaces: bool, budget: Budget) -> Self {
        let (sweeper, partitions) = (Sweeper { database, id: snapshot.id.clone() }, snapshot.table.partitions);
        Self { sweeper, snapshot, creates: false, replaces, rewrites: false, partitions, budget }
    }

    /// Begins to replace a distributed table's rows, and to give it so many partitions.
    pub fn redistributing(database: &'a Database, snapshot: Snapshot, partitions: usize, budget: Budget) -> Self {
        Self { partitions, rewrites: true, ..Self::into_table(database, snapshot, true, budget) }
    }

    /// Begins a load whose commit creates the table.
    pub fn into_new_table(database: &'a Database, table: Table, budget: Budget) -> Result<Self> {
        Self::creating(database, crate::unique_name(), database.admit(table)?, budget)
    }

    fn creating(database: &'a Database, id: String, table: Table, budget: Budget) -> Result<Self> {
        let folder = database.enter_new(&id)?;
        Ok(Self {
            creates: true,
            ..Self::into_table(database, Snapshot::new(id, folder, TableState::empty(table)), false, budget)
        })
    }

    /// The ANALYZE phase. `sample` is called only if a dictionary may be built.
    pub fn analyze(
        self,
        choice: DictionaryChoice,
        sample: impl FnOnce() -> Result<Sample>,
        progress: &Progress,
    ) -> Result<Loading<'a>> {
        use DictionaryChoice::*;
        let (folder, columns) = (&self.snapshot.folder.files, self.snapshot.table.columns.len());
        let current = self.snapshot.dictionary.as_ref().filter(|_| matches!(choice, Keep | KeepUnlessOutgrown));
        let kept = || Arc::new(TableDictionary::named(folder, current.map(|info| info.file.as_str()), columns));
        if current.is_some_and(|info| choice == Keep || info.pinned || info.sampled_rows >= WELL_SAMPLED) {
            let dictionary = kept();
            return Ok(Loading::new(self, dictionary, None, Vec::new()));
        }
        progress.begin(Phase::Analyze);
        let sample = sample()?;
        let sampled_rows = sample.batches.iter().map(|batch| batch.rows as u64).sum();
        if sampled_rows <= current.map_or(0, |info| info.sampled_rows * OUTGROWN) {
            let dictionary = kept();
            return Ok(Loading::new(self, dictionary, None, Vec::new()));
        }
        let (file, reuse) = (FileKind::Dictionary.new_name(), sample.scale.unwrap_or(100.0).max(LEAST_REUSE));
        let (dictionary, varieties) =
            TableDictionary::analyze(folder.join(&file), &sample.batches, reuse, self.budget.threads, progress)?;
        let info = DictionaryInfo { file, sampled_rows, pinned: choice == ResetAndPin, varieties };
        Ok(Loading::new(self, Arc::new(dictionary), Some(info), Vec::new()))
    }
}
