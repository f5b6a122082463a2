//! Changing a table's rows by statement: through the pipeline of a load, but whole or not at all.
//!
//! An edit has its table's turn from the start, so the query that feeds it reads the very rows that it changes.
//! Only an INSERT lets others go on meanwhile.
//! Changed rows are deleted and added again, and so move to the table's end.

pub(crate) mod assign;
mod reorganize;
mod rules;

use std::path::Path;
use std::time::SystemTime;

use longshore_core::cluster::{self, Parcel};
use longshore_core::{Batch, Changes, CompileExpr, Error, Phase, Progress, Result, Rows, Source, Table, TableName};
use longshore_formats::Rules;
use longshore_pipeline::Counts;
use longshore_store::{Budget, Checked, Database, DictionaryChoice, Load, Loading, RowNumbers, Sample, Snapshot};

use self::assign::Assignment;
pub use self::reorganize::redistribute;
use self::rules::Staged;
use crate::Resources;
use crate::batches::{Streamed, bundled};
use crate::cluster::Feed;
use crate::cluster::dispatch::{Dispatch, Supply, obstacle};
use crate::load::duplicates::first_duplicate;

/// The dictionary comes from so many rows of each of the first bundles, which wait in memory meanwhile.
const SAMPLED_ROWS: usize = 4096;
const SAMPLED_BUNDLES: usize = 16;

/// A statement that has begun to change a table.
pub struct Edit {
    table: Table,
    /// The table, unless it is new, and then its descendants if it may lose rows.
    family: Vec<Snapshot>,
    editor: Editor,
}

struct Editor {
    database: Database,
    budget: Budget,
    compile: CompileExpr,
}

/// What some rows do to a table.
struct Change<'a> {
    table: &'a Table,
    /// The columns that the rows have values for.
    columns: &'a [usize],
    /// If they replace the rows whose numbers they end with, the columns that stay as they are.
    kept: Option<&'a [usize]>,
    also_deleted: RowNumbers,
    /// The same rows, if a cluster can fetch them.
    parcels: Vec<Parcel>,
}

/// A committed edit.
#[derive(Clone, Debug)]
pub struct EditReport {
    /// Its table.
    pub table: TableName,
    /// The rows that it has added, changed or deleted.
    pub rows: u64,
    /// Values that were stored in another form.
    pub changed: Changes,
    /// What the delete rules have done besides, table by table.
    pub effects: Vec<String>,
}

fn row_numbers(batch: &Batch) -> RowNumbers {
    let numbers = batch.values(batch.columns.len() - 1);
    (0..batch.rows).map(|row| numbers.number(row) as u64).collect()
}

/// The first rows of each of the first bundles, which may be all that there are.
fn sample_of(head: &[Vec<Batch>], is_all: bool, assignment: &Assignment) -> Result<Sample> {
    let stretch = SAMPLED_ROWS * SAMPLED_BUNDLES / head.len().max(1);
    let first_rows = |bundle: &Vec<Batch>| {
        let cut = |left: &mut usize, batch: &Batch| {
            let rows = batch.rows.min(*left);
            *left -= rows;
            Some(batch.slice(0, rows))
        };
        Ok(assignment.decode(&Vec::from_iter(bundle.iter().scan(stretch, cut)))?.batch)
    };
    let batches: Vec<_> = head.iter().map(first_rows).collect::<Result<_>>()?;
    let all: usize = head.iter().flatten().map(|batch| batch.rows).sum();
    let sampled: usize = batches.iter().map(|batch| batch.rows).sum();
    Ok(Sample { batches, scale: is_all.then_some(all as f64 / sampled.max(1) as f64) })
}

impl Edit {
    /// Waits for a table's turn and, if it `may_lose_rows`, for those of its descendants.
    pub fn begin(
        path: &Path,
        name: &TableName,
        may_lose_rows: bool,
        resources: Resources,
        compile: CompileExpr,
    ) -> Result<Self> {
        let database = Database::open(path)?.ok_or_else(|| Error::no_table(name, path))?;
        let Some(family) = database.snapshots_in_turn(std::slice::from_ref(name), may_lose_rows)? else {
            let is_view = Error::refused(format!("{name} is a view, and only a table's rows can be changed"));
            return Err(database.view(name)?.map_or(Error::no_table(name, path), |_| is_view));
        };
        Ok(Self {
            table: family[0].table.clone(),
            family,
            editor: Editor { database, budget: resources.budget()?, compile },
        })
    }

    /// Begins a table that the commit creates.
    pub fn of_new_table(path: &Path, table: Table, resources: Resources, compile: CompileExpr) -> Result<Self> {
        let editor = Editor { database: Database::open_or_create(path)?, budget: resources.budget()?, compile };
        Ok(Self { table, family: Vec::new(), editor })
    }

    /// Lets others commit until its own rows are written, unless it has to number those. It can then only insert.
    pub fn shared(mut self) -> Self {
        self.family.iter_mut().filter(|own| own.table.identity().is_none()).for_each(Snapshot::give_up_turn);
        self
    }

    /// The table's definition.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The table's snapshot, which must not be pending, unless it is new.
    fn take_own(&mut self) -> Result<Option<Snapshot>> {
        let own = (!self.family.is_empty()).then(|| self.family.remove(0));
        own.as_ref().map(Snapshot::check_settled).transpose().map(|_| own)
    }

    fn report(&self, rows: u64) -> EditReport {
        EditReport { table: self.table.name.clone(), rows, changed: Changes::default(), effects: Vec::new() }
    }

    /// Adds rows that have values for these columns. If they are there as `parcels` too, a cluster writes them.
    pub fn insert(self, columns: &[usize], rows: Rows, parcels: Vec<Parcel>) -> Result<EditReport> {
        self.write(columns, None, rows, parcels)
    }

    /// Replaces rows. Each comes with values for `columns`, of which those for `kept` are its old ones,
    /// and then with its number.
    pub fn update(self, columns: &[usize], kept: &[usize], rows: Rows) -> Result<EditReport> {
        self.write(columns, Some(kept), rows, Vec::new())
    }

    fn write(
        mut self,
        columns: &[usize],
        kept: Option<&[usize]>,
        rows: Rows,
        parcels: Vec<Parcel>,
    ) -> Result<EditReport> {
        let own = self.take_own()?;
        let (is_new, change) =
            (own.is_none(), Change { table: &self.table, columns, kept, also_deleted: RowNumbers::new(), parcels });
        let (staged, rows, changed) = self.editor.stage(own, change, rows)?;
        if staged.checked.standing.is_pending() {
            self.editor.database.table(&self.table.name)?.check_settled()?;
        }
        if rows > 0 || is_new {
            self.editor.commit(vec![staged], &self.family, if kept.is_some() { "UPDATE" } else { "INSERT" })?;
        }
        Ok(EditReport { changed, ..self.report(rows) })
    }

    /// Deletes rows, each of which comes as its number.
    pub fn delete(mut self, mut rows: Rows) -> Result<EditReport> {
        self.family[0].check_settled()?;
        let gone = rows.try_fold(RowNumbers::new(), |all, batch| batch.map(|batch| all | row_numbers(&batch)))?;
        let (count, family) = (gone.len(), std::mem::take(&mut self.family));
        Ok(EditReport { effects: self.editor.delete(family, gone)?, ..self.report(count) })
    }

    /// Deletes all rows, pending ones too, and frees their space at once.
    pub fn truncate(mut self) -> Result<EditReport> {
        let own = self.family.remove(0);
        let (rows, before, version) =
            (own.rows(), Some(own.subset()?).filter(|_| own.has_children()), own.standing.version);
        let mut checked =
            self.editor.load(Some(own), &self.table, true)?.without_analysis()?.build(&Progress::default())?;
        checked.verdict = Some(longshore_store::Verdict::Passed { first: 0, version });
        self.editor.commit(vec![Staged { checked, before, kept: Vec::new() }], &self.family, "TRUNCATE")?;
        Ok(self.report(rows))
    }
}

impl Editor {
    fn load(&self, snapshot: Option<Snapshot>, table: &Table, replaces: bool) -> Result<Load<'_>> {
        match snapshot {
            Some(snapshot) => Ok(Load::into_table(&self.database, snapshot, replaces, self.budget)),
            None => Load::into_new_table(&self.database, table.clone(), self.budget),
        }
    }

    /// Writes rows to a table, or to a new one. Returns their number too, and what was changed in them.
    fn stage(&self, snapshot: Option<Snapshot>, change: Change, rows: Rows) -> Result<(Staged<'_>, u64, Changes)> {
        let (Change { table, columns, kept, also_deleted, parcels }, progress) = (change, Progress::default());
        let mut rules = Rules::default();
        (rules.lenient, rules.now) = (snapshot.is_some() && self.database.is_lenient()?, Some(SystemTime::now()));
        let before = snapshot.as_ref().filter(|_| kept.is_some()).map(Snapshot::subset).transpose()?;
        let assignment = Assignment::new(table, columns, kept.unwrap_or_default(), &rules, self.compile)?;
        let (mut bundles, mut head) = (bundled(rows), Vec::new());
        let sample = || {
            let most = SAMPLED_BUNDLES.min(self.budget.memory >> 26).max(1);
            head = bundles.by_ref().take(most).collect::<Result<_>>()?;
            sample_of(&head, head.len() < most, &assignment)
        };
        let choice = if kept.is_some() { DictionaryChoice::Keep } else { DictionaryChoice::KeepUnlessOutgrown };
        let loading = self.load(snapshot, table, false)?.analyze(choice, sample, &progress)?;
        loading.delete(also_deleted);
        let source = Streamed::new(head.into_iter().map(Ok).chain(bundles), |bundle: &Vec<Batch>| {
            bundle.iter().filter(|_| kept.is_some()).for_each(|batch| loading.delete(row_numbers(batch)));
            assignment.decode(bundle)
        });
        let (rows, changed) = match cluster::joined().filter(|_| !parcels.is_empty() && obstacle(table).is_none()) {
            Some(cluster) => {
                let (feed, supply) = (Feed::Values { columns: columns.to_vec(), rules }, Supply::Parcels(parcels));
                let mut dispatch = Dispatch::new(cluster, &loading, feed, supply, Some(0))?;
                let counts = dispatch.run(Counts::default(), &mut assign::refuse, &progress, &|| false)?;
                (counts.read, counts.changed)
            }
            None => self.fill(&assignment.completed(&source), &loading, &progress)?,
        };
        drop(source);
        let mut checked = loading.build(&progress)?;
        assignment.generators.advance(&mut checked.table);
        Ok((Staged { checked, before, kept: kept.unwrap_or_default().to_vec() }, rows, changed))
    }

    fn fill(&self, source: &dyn Source, loading: &Loading, progress: &Progress) -> Result<(u64, Changes)> {
        progress.begin(Phase::Load);
        let counts = longshore_pipeline::run(source, loading, self.budget.threads, &mut assign::refuse, progress)?;
        Ok((counts.read, counts.changed))
    }

    fn commit(&self, staged: Vec<Staged>, others: &[Snapshot], source: &str) -> Result<()> {
        for Staged { checked, .. } in &staged {
            if let Some(duplicate) = first_duplicate(checked)? {
                let message = format!("{duplicate}; table {} is unchanged", checked.table.name);
                return Err(Error::refused(message).coded(("SQL0803N", "23505")));
            }
        }
        self.verify(&staged, others)?;
        Checked::commit(staged.into_iter().map(|one| one.checked).collect(), source).map(drop)
    }
}
