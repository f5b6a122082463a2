//! Changing the definition of a table that may have rows.

use longshore_core::{Error, Key, Progress, Result, Table, TableName, parallel};

use crate::catalog::Failure;
use crate::keys::{self, Gatherer, Judge, RunInfo};
use crate::{Budget, Database, Snapshot, Verdict};

impl Database {
    /// Changes a table's definition, if its rows satisfy the new one. Columns keep their types, and
    /// can be added only to a table without rows. `change` checks new foreign keys and checks, unless the
    /// table is pending, and returns the parents that it has read.
    pub fn alter_table(
        &self,
        name: &TableName,
        budget: Budget,
        change: impl FnOnce(&mut Table, &Snapshot) -> Result<Vec<Snapshot>>,
    ) -> Result<()> {
        let snapshot = self.snapshot_in_turn(name)?.ok_or_else(|| Error::no_table(name, self.path()))?;
        let (id, mut new) = (snapshot.id.clone(), snapshot.table.clone());
        let outcome =
            change(&mut new, &snapshot).and_then(|parents| self.redefine(name, &snapshot, new, &parents, budget));
        // The index of a key that was dropped or refused can go once the folder is left.
        drop(snapshot);
        self.sweep_table(&id);
        outcome
    }

    fn redefine(
        &self,
        name: &TableName,
        snapshot: &Snapshot,
        mut new: Table,
        parents: &[Snapshot],
        budget: Budget,
    ) -> Result<()> {
        let old = &snapshot.table;
        new.validate()?;
        if new.distribution != old.distribution {
            if !snapshot.segments.is_empty() {
                return Err(Error::refused(format!(
                    "table {name} has rows, so it cannot be distributed in another way"
                )));
            }
            new = self.admit(new)?;
        }
        if new.columns.len() != old.columns.len() && (snapshot.dictionary.is_some() || !snapshot.segments.is_empty()) {
            return Err(Error::refused(format!("table {name} has been loaded, so it cannot get another column")));
        }
        for (position, (old, new)) in old.columns.iter().zip(&new.columns).enumerate() {
            if old.nullable && !new.nullable && snapshot.has_null(position, budget.threads)? {
                return Err(Error::refused(format!("column {} of table {name} has NULLs", new.name)));
            }
        }
        if old.partitioning.is_none() && new.partitioning.is_some() && snapshot.rows() > 0 {
            return Err(Error::refused(format!("table {name} has rows, so it cannot get ranges")));
        }
        for id in &snapshot.children {
            let Some(stored) = self.state(id)? else { continue };
            let child = if *id == snapshot.id { &new } else { &stored.table };
            if let Some(key) =
                child.enforced_foreign_keys().find(|key| key.parent.is_same(&old.name) && new.key_for(key).is_err())
            {
                return Err(Error::refused(format!(
                    "foreign key {} of table {} refers to this key; drop it first",
                    child.foreign_key_name(key),
                    child.name
                )));
            }
        }
        let mut runs = Vec::new();
        for (position, key) in new.enforced_keys() {
            let own = match old.enforced_keys().find(|(_, known)| known.columns == key.columns) {
                Some((before, _)) => snapshot.runs.iter().filter(|run| run.key == before).cloned().collect(),
                None => snapshot.index(key, budget)?,
            };
            runs.extend(own.into_iter().map(|run| RunInfo { key: position, ..run }));
        }
        if !runs.is_empty() {
            snapshot.folder.sync()?;
        }
        self.catalog.write(|session| {
            for parent in parents {
                if session.standing(&parent.id)?.is_none_or(|now| now.version != parent.standing.version) {
                    return Err(Failure::refused(format!(
                        "table {} has just lost rows; run this again",
                        parent.table.name
                    )));
                }
            }
            if snapshot.standing.is_pending() && new.rules().any(|rule| old.rules().all(|known| known != rule)) {
                session.restate(&snapshot.id, |standing| standing.apply(Verdict::ALL_UNCHECKED))?;
            }
            session.redefine(&snapshot.id, &new)?;
            session.set_runs(&snapshot.id, &runs)
        })
    }
}

impl Snapshot {
    fn has_null(&self, column: usize, threads: usize) -> Result<bool> {
        let (groups, wanted) = (self.groups()?, [(column, self.table.columns[column].ty)]);
        let nulls =
            parallel::map(threads, groups.len(), |index| Ok(groups[index].read(&wanted)?.columns[0].null_count()))?;
        Ok(nulls.into_iter().any(|nulls| nulls > 0))
    }

    /// Builds the index of a new key, unless two rows share a value of it.
    fn index(&self, key: &Key, budget: Budget) -> Result<Vec<RunInfo>> {
        let (groups, folder, budget) = (self.groups()?, &self.folder, Budget { memory: budget.memory / 2, ..budget });
        let gatherer = Gatherer::new(folder.path.clone(), budget.memory);
        gatherer.add_groups(&groups, &self.table, key, budget.threads)?;
        let table = Table { keys: vec![key.clone()], ..self.table.clone() };
        let judge = Judge::new(&table, &self.segments, 0);
        let runs = keys::build(&folder.files, 0, &gatherer, Vec::new(), &judge, budget, &Progress::default())?;
        match judge.finish().0[0].len() {
            0 => Ok(runs),
            repeats => Err(Error::refused(format!(
                "{repeats} of the rows of table {} repeat an earlier row under {}",
                table.name,
                table.key_definition(key)
            ))),
        }
    }
}
