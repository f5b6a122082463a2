//! Changing a table's rows by statement: through the pipeline of a load, but whole or not at all.
//!
//! An edit has its table's turn from the start, so the query that feeds it reads the very rows that it changes.
//! Changed rows are deleted and added again, and so move to the table's end.

mod assign;
mod reorganize;

use std::path::Path;

use longshore_core::{Batch, Changes, CompileExpr, Error, Progress, Result, Source, Table, TableName, Values};
use longshore_store::{Budget, Checked, Database, DictionaryChoice, Load, Loading, Sample, Snapshot};

use self::assign::Assignment;
use crate::Resources;
use crate::batches::{Rows, Streamed, bundled};
use crate::load::duplicates::first_duplicate;

/// The dictionary comes from so many rows of each of the first bundles, which wait in memory meanwhile.
const SAMPLED_ROWS: usize = 4096;
const SAMPLED_BUNDLES: usize = 16;

/// A statement that has begun to change a table.
pub struct Edit {
    database: Database,
    table: Table,
    /// Absent for a new table.
    snapshot: Option<Snapshot>,
    budget: Budget,
    compile: CompileExpr,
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
}

fn row_numbers(batch: &Batch) -> Vec<i64> {
    match batch.columns.len().checked_sub(1).map(|last| batch.values(last)) {
        Some(Values::Ints(numbers)) => numbers.to_vec(),
        _ => Vec::new(),
    }
}

fn no_sample() -> Result<Sample> {
    Ok(Sample { batches: Vec::new(), scale: None })
}

impl Edit {
    /// Waits for a table's turn.
    pub fn begin(path: &Path, name: &TableName, resources: Resources, compile: CompileExpr) -> Result<Self> {
        let database = Database::open(path)?.ok_or_else(|| Error::no_table(name, path))?;
        let Some(snapshot) = database.snapshot_in_turn(name)? else {
            let is_view = Error::refused(format!("{name} is a view, and only a table's rows can be changed"));
            return Err(database.view(name)?.map_or(Error::no_table(name, path), |_| is_view));
        };
        Ok(Self {
            table: snapshot.table.clone(),
            snapshot: Some(snapshot),
            budget: resources.budget()?,
            database,
            compile,
        })
    }

    /// Begins a table that the commit creates.
    pub fn of_new_table(path: &Path, table: Table, resources: Resources, compile: CompileExpr) -> Result<Self> {
        Ok(Self {
            database: Database::open_or_create(path)?,
            table,
            snapshot: None,
            budget: resources.budget()?,
            compile,
        })
    }

    /// The table's definition.
    pub fn table(&self) -> &Table {
        &self.table
    }

    fn load(&self, snapshot: Option<Snapshot>, replaces: bool) -> Result<Load<'_>> {
        match snapshot {
            Some(snapshot) => Ok(Load::into_table(&self.database, snapshot, replaces, self.budget)),
            None => Load::into_new_table(&self.database, self.table.clone(), self.budget),
        }
    }

    /// Adds rows that have values for these columns.
    pub fn insert(self, columns: &[usize], rows: Rows) -> Result<EditReport> {
        self.write(columns, None, rows)
    }

    /// Replaces rows. Each comes with values for `columns`, of which those for `kept` are its old ones,
    /// and then with its number.
    pub fn update(self, columns: &[usize], kept: &[usize], rows: Rows) -> Result<EditReport> {
        self.write(columns, Some(kept), rows)
    }

    fn write(mut self, columns: &[usize], kept: Option<&[usize]>, rows: Rows) -> Result<EditReport> {
        let (snapshot, progress) = (self.snapshot.take(), Progress::default());
        let is_new = snapshot.is_none();
        let lenient = !is_new && self.database.is_lenient()?;
        let assignment = Assignment::new(&self.table, columns, kept.unwrap_or_default(), lenient, self.compile)?;
        let (mut bundles, mut head) = (bundled(rows), Vec::new());
        let sample = || {
            let most = SAMPLED_BUNDLES.min(self.budget.memory >> 26).max(1);
            head = bundles.by_ref().take(most).collect::<Result<_>>()?;
            let stretch = SAMPLED_ROWS * SAMPLED_BUNDLES / head.len().max(1);
            let first_rows = |bundle: &Vec<Batch>| {
                let cut = |left: &mut usize, batch: &Batch| {
                    let rows = batch.rows.min(*left);
                    *left -= rows;
                    Some(batch.slice(0, rows))
                };
                Vec::from_iter(bundle.iter().scan(stretch, cut))
            };
            let batches: Vec<_> =
                head.iter().map(|bundle| Ok(assignment.decode(&first_rows(bundle))?.batch)).collect::<Result<_>>()?;
            let (all, sampled) = (head.iter().flatten(), batches.iter());
            let scale = all.map(|batch| batch.rows as f64).sum::<f64>()
                / sampled.map(|batch| batch.rows as f64).sum::<f64>().max(1.0);
            Ok(Sample { batches, scale: (head.len() < most).then_some(scale) })
        };
        let choice = if kept.is_some() { DictionaryChoice::Keep } else { DictionaryChoice::KeepUnlessOutgrown };
        let loading = self.load(snapshot, false)?.analyze(choice, sample, &progress)?;
        let source = Streamed::new(head.into_iter().map(Ok).chain(bundles), |bundle: &Vec<Batch>| {
            bundle.iter().filter(|_| kept.is_some()).for_each(|batch| loading.delete(&row_numbers(batch)));
            assignment.decode(bundle)
        });
        let (rows, changed) = self.fill(&assignment.completed(&source), &loading)?;
        drop(source);
        if rows > 0 || is_new {
            let mut checked = loading.build(&progress)?;
            assignment.generators.advance(&mut checked.table);
            self.commit(checked, if kept.is_some() { "UPDATE" } else { "INSERT" })?;
        }
        Ok(EditReport { table: self.table.name.clone(), rows, changed })
    }

    fn fill(&self, source: &dyn Source, loading: &Loading) -> Result<(u64, Changes)> {
        let counts =
            longshore_pipeline::run(source, loading, self.budget.threads, &mut assign::refuse, &Progress::default())?;
        Ok((counts.read, counts.changed))
    }

    fn commit(&self, checked: Checked, source: &str) -> Result<()> {
        match first_duplicate(&checked)? {
            Some(duplicate) => Err(Error::refused(format!("{duplicate}; table {} is unchanged", self.table.name))),
            None => Checked::commit(vec![checked], source).map(drop),
        }
    }

    /// Deletes rows, each of which comes as its number.
    pub fn delete(mut self, mut rows: Rows) -> Result<EditReport> {
        let (snapshot, progress) = (self.snapshot.take(), Progress::default());
        let loading = self.load(snapshot, false)?.analyze(DictionaryChoice::Keep, no_sample, &progress)?;
        let rows = rows.try_fold(0, |count, batch| {
            batch.map(|batch| (loading.delete(&row_numbers(&batch)), count + batch.rows as u64).1)
        })?;
        if rows > 0 {
            self.commit(loading.build(&progress)?, "DELETE")?;
        }
        Ok(EditReport { table: self.table.name.clone(), rows, changed: Changes::default() })
    }

    /// Deletes all rows, and frees their space at once.
    pub fn truncate(mut self) -> Result<EditReport> {
        let (snapshot, progress) = (self.snapshot.take(), Progress::default());
        let rows = snapshot.as_ref().map_or(0, Snapshot::rows);
        let loading = self.load(snapshot, true)?.analyze(DictionaryChoice::Keep, no_sample, &progress)?;
        self.commit(loading.build(&progress)?, "TRUNCATE")?;
        Ok(EditReport { table: self.table.name.clone(), rows, changed: Changes::default() })
    }
}
