//! Finding the rows that violate a table's foreign keys and checks.

use std::collections::HashMap;

use longshore_core::{Check, CompileExpr, Error, ForeignKey, Result, SqlCode, Table, TableName, cluster};
use longshore_store::{Budget, Database, Reference, RowNumbers, Snapshot, Subset};

use crate::batches::shown;
use crate::cluster::check::{Rule, violators};

/// A message shows so many different keys, from among so many rows.
const SHOWN_KEYS: usize = 5;
const SAMPLED_ROWS: usize = 1000;

/// The rows of a table that violate one constraint.
#[derive(Clone)]
pub struct Violation {
    /// Db2's letter for the kind of constraint.
    pub kind: char,
    /// The constraint's name, after its schema and table.
    pub name: String,
    pub definition: String,
    pub columns: Vec<usize>,
    pub rows: RowNumbers,
}

/// The tables as a command sees them: those that it changes as it will leave them, and others as they are.
pub struct World<'a> {
    pub database: &'a Database,
    pub budget: Budget,
    pub compile: CompileExpr,
    changed: HashMap<(String, String), Subset>,
    /// Says of a pending table that it has passed its check all the same.
    pub has_passed: &'a (dyn Fn(&Snapshot) -> bool + Sync),
}

fn qualified(table: &Table, constraint: String) -> String {
    format!("{}.{constraint}", table.name.token())
}

impl Violation {
    pub fn of_foreign_key(table: &Table, key: &ForeignKey, rows: RowNumbers) -> Self {
        let (name, definition) = (qualified(table, table.foreign_key_name(key)), table.foreign_key_definition(key));
        Self { kind: 'F', name, definition, columns: key.columns.clone(), rows }
    }

    /// The constraint, the number of rows, and the first few of their values.
    pub fn describe(&self, among: &Subset) -> Result<String> {
        let (first, mut samples) = (among.only(&self.rows.iter().take(SAMPLED_ROWS).collect()), Vec::new());
        for group in 0..first.group_count() {
            let batch = first.scan(group).batch(&self.columns)?;
            for sample in
                (0..batch.rows).map(|row| format!("({})", shown(&batch, &Vec::from_iter(0..self.columns.len()), row)))
            {
                if samples.len() < SHOWN_KEYS && !samples.contains(&sample) {
                    samples.push(sample);
                }
            }
        }
        let (count, columns) = (self.rows.len(), among.table.column_list(&self.columns));
        let verb = if count == 1 { "row violates" } else { "rows violate" };
        let example = if self.columns.is_empty() {
            String::new()
        } else {
            format!("; for example ({columns}) = {}", samples.join(", "))
        };
        Ok(format!("{count} {verb} {}, {}{example}", self.name, self.definition))
    }

    /// What a statement that would make these rows fails with.
    pub fn refusal(&self, among: &Subset, code: SqlCode) -> Error {
        self.describe(among).map_or_else(
            |error| error,
            |text| {
                Error::refused(format!("nothing was changed, as then {text}"))
                    .coded(code)
                    .with_tokens([self.name.clone()])
            },
        )
    }
}

impl<'a> World<'a> {
    pub fn new(database: &'a Database, budget: Budget, compile: CompileExpr) -> Self {
        Self { database, budget, compile, changed: HashMap::new(), has_passed: &|_| false }
    }

    pub fn set(&mut self, rows: Subset) {
        self.changed.insert(rows.table.name.identity(), rows);
    }

    pub fn changed(&self, name: &TableName) -> Option<&Subset> {
        self.changed.get(&name.identity())
    }

    /// The rows of a child's parent, which must not be pending.
    pub fn parent(&self, child: &Table, key: &ForeignKey) -> Result<Subset> {
        if let Some(rows) = self.changed(&key.parent) {
            return Ok(rows.clone());
        }
        let parent = self.database.table(&key.parent)?;
        if parent.standing.is_pending() && !(self.has_passed)(&parent) {
            return Err(Error::refused(format!(
                "table {} cannot be checked while its parent {} is set integrity pending; run `longshore integrity`, or name both in one SET INTEGRITY",
                child.name, key.parent
            ))
            .coded(("SQL3608N", "428A8")).with_tokens([child.name.token(), key.parent.token()]));
        }
        parent.subset()
    }

    pub fn orphans(&self, rows: &Subset, key: &ForeignKey) -> Result<Violation> {
        let (table, parent) = (&rows.table, self.parent(&rows.table, key)?);
        let reference = Reference::new(table, key, &parent.table)?;
        let orphans = match cluster::joined() {
            Some(cluster) => violators(
                cluster,
                rows,
                Rule::Refers(key.clone(), parent.pack()?.into()),
                reference.is_collocated(table, &parent.table),
            )?,
            None => reference.orphans(rows, &parent, self.budget)?,
        };
        Ok(Violation::of_foreign_key(table, key, orphans))
    }

    pub fn failures(&self, rows: &Subset, check: &Check) -> Result<Violation> {
        let name = qualified(&rows.table, rows.table.check_name(check));
        let find = |condition| match cluster::joined() {
            Some(cluster) => violators(cluster, rows, Rule::Holds(check.condition.clone()), false),
            None => rows.failing(condition, self.budget.threads),
        };
        let failing = (self.compile)(&rows.table, &check.condition)
            .and_then(|condition| Ok((condition.columns().to_vec(), find(condition)?)));
        let (columns, rows) = failing.map_err(|error| error.within(format_args!("check {name}")))?;
        Ok(Violation { kind: 'K', name, definition: check.definition(), columns, rows })
    }

    /// One for each enforced foreign key and then for each check, whether or not any of some rows violates it.
    pub fn violations(&self, rows: &Subset) -> Result<Vec<Violation>> {
        let orphans = rows.table.enforced_foreign_keys().map(|key| self.orphans(rows, key));
        orphans.chain(rows.table.enforced_checks().map(|check| self.failures(rows, check))).collect()
    }
}

/// Checks the foreign keys and checks that ALTER TABLE adds, unless the table is pending. Returns the parents that it has read.
pub fn check_added(
    database: &Database,
    old: &Snapshot,
    new: &Table,
    budget: Budget,
    compile: CompileExpr,
) -> Result<Vec<Snapshot>> {
    let (mut world, mut rows, mut parents) = (World::new(database, budget, compile), old.subset()?, Vec::new());
    if old.standing.is_pending() || new.columns.len() > old.table.columns.len() {
        return Ok(parents);
    }
    rows.table = new.clone().into();
    world.set(rows.clone());
    let judge = |found: Violation, code| if found.rows.is_empty() { Ok(()) } else { Err(found.refusal(&rows, code)) };
    for key in new.enforced_foreign_keys().filter(|key| !old.table.foreign_keys.contains(key)) {
        parents.extend(database.snapshot(&key.parent)?);
        judge(world.orphans(&rows, key)?, ("SQL0667N", "23520"))?;
    }
    for check in new.enforced_checks().filter(|check| !old.table.checks.contains(check)) {
        judge(world.failures(&rows, check)?, ("SQL0544N", "23512"))?;
    }
    Ok(parents)
}
