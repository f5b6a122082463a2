//! What a load does about foreign keys and checks.

use longshore_core::{Phase, Result, Table, TableName};
use longshore_store::{Checked, Database, Subset, Verdict};

use super::{Checking, Job, TableReport};
use crate::integrity::rules::World;

/// Whether a foreign key refers to a unique key of a table other than its primary key.
fn is_referred_to_otherwise(database: &Database, table: &Table) -> Result<bool> {
    let outlines = if table.keys.len() > 1 { database.outlines()? } else { Vec::new() };
    for child in
        outlines.iter().filter(|child| child.parents.iter().any(|&parent| outlines[parent].name.is_same(&table.name)))
    {
        let child = database.table(&child.name)?.table;
        let mut keys = child.enforced_foreign_keys().filter(|key| key.parent.is_same(&table.name));
        if keys.any(|key| table.key_for(key).is_ok_and(|(key, _)| !key.primary)) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Job<'_> {
    /// Checks some rows if their parents are there, and else or if they fail says why they stay pending.
    fn check_now(&self, world: &World, rows: &Subset, report: &mut TableReport) -> Result<()> {
        for key in rows.table.enforced_foreign_keys() {
            let state = match world.parent(&rows.table, key) {
                Ok(parent) if parent.has_rows() => continue,
                Ok(_) => "has no rows",
                Err(error) if error.code().is_some() => "is pending",
                Err(error) => return Err(error),
            };
            report.pending = Some(format!("its parent {} {state}", key.parent));
        }
        if report.pending.is_some() {
            return Ok(());
        }
        self.progress.begin(Phase::Check);
        // A check that cannot be evaluated is no reason to lose the load.
        report.violations = match world.violations(rows) {
            Ok(found) => {
                found.iter().filter(|one| !one.rows.is_empty()).map(|one| one.describe(rows)).collect::<Result<_>>()?
            }
            Err(error) => vec![error.to_string()],
        };
        report.pending =
            (!report.violations.is_empty()).then(|| "its check has failed, and nothing was removed".into());
        Ok(())
    }

    /// Checks the tables of a load, where it is asked to and can, and has its commit leave the others pending.
    pub(super) fn settle(
        &self,
        database: &Database,
        loads: &mut [Checked],
        reports: &mut [TableReport],
        loses_rows: bool,
    ) -> Result<()> {
        let (replaces, mut world) =
            (self.request.replaces_all(), World::new(database, self.budget, self.request.compile));
        let has_rules = loads.iter().any(|load| load.table.has_enforced_rules());
        for load in loads.iter().filter(|_| has_rules) {
            world.set(load.subset()?);
        }
        let mut firsts = Vec::new();
        for (load, report) in loads.iter().zip(&mut *reports) {
            let (table, was_pending) = (&load.table, load.standing.is_pending());
            let first = if replaces {
                0
            } else if was_pending {
                load.standing.first_unchecked
            } else {
                load.new_rows.start
            };
            firsts.push(first);
            if self.request.checking == Checking::Rejecting && loads.len() == 1 {
                continue;
            }
            if matches!(self.request.checking, Checking::Later | Checking::LaterAndReadable) {
                report.pending =
                    (was_pending || table.has_enforced_rules()).then(|| "its check was left for later".into());
                continue;
            }
            let rows = world.changed(&table.name).filter(|_| table.has_enforced_rules()).map(|rows| rows.since(first));
            if let Some(rows) = rows.filter(Subset::has_rows) {
                self.check_now(&world, &rows, report)?;
            }
        }
        let is_pending = |name: &TableName, reports: &[TableReport]| {
            loads.iter().zip(reports).any(|(load, report)| load.table.name.is_same(name) && report.pending.is_some())
        };
        while let Some((at, key)) = (0..loads.len()).filter(|&at| reports[at].pending.is_none()).find_map(|at| {
            Some((at, loads[at].table.enforced_foreign_keys().find(|key| is_pending(&key.parent, reports))?))
        }) {
            reports[at].pending = Some(format!("its parent {} is pending", key.parent));
        }
        for ((load, report), first) in loads.iter_mut().zip(reports).zip(firsts) {
            let readable_below =
                (self.request.checking == Checking::LaterAndReadable && !replaces).then_some(load.new_rows.start);
            load.verdict = Some(match report.pending {
                Some(_) => Verdict::Unchecked { first, readable_below },
                None => Verdict::Passed { first, version: load.standing.version },
            });
            // An update keeps the primary key, and may change any other that a child refers to.
            load.unsettles_children =
                loses_rows || load.updated > 0 && is_referred_to_otherwise(database, &load.table)?;
            report.unsettled_children = load.unsettles_children && load.has_children();
            if load.unsettles_children
                && !replaces
                && load.table.enforced_foreign_keys().any(|key| key.parent.is_same(&load.table.name))
            {
                load.verdict = Some(Verdict::ALL_UNCHECKED);
                report.pending = Some("rows that it has lost may have been the parents of others".into());
            }
        }
        Ok(())
    }
}
