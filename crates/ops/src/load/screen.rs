//! Rejecting the loaded rows that violate a foreign key or a check, as IMPORT does.

use longshore_core::{Error, Phase, Reject, Result, Table};
use longshore_store::{Checked, Database, Loading, RowNumbers, Subset};

use super::{Checking, Job};
use crate::batches::shown;
use crate::generate::without_generated;
use crate::integrity::cascade::cascade;
use crate::integrity::rules::World;

fn refers_to_itself(table: &Table) -> bool {
    table.enforced_foreign_keys().any(|key| key.parent.is_same(&table.name))
}

impl Job<'_> {
    /// The BUILD phase. Returns how many rows were rejected on the way, too.
    pub(super) fn build<'d>(
        &mut self,
        database: &Database,
        loading: Loading<'d>,
        is_alone: bool,
    ) -> Result<(Checked<'d>, u64)> {
        if self.request.checking != Checking::Rejecting || !is_alone {
            return Ok((loading.build(self.progress)?, 0));
        }
        let (updates, progress, mut rejected) = (self.request.updates, self.progress, 0);
        let has_rules = loading.take_turn()?.has_enforced_rules();
        let screen = |rows: &dyn Fn() -> Result<Subset>, first| {
            if !has_rules {
                return Ok(RowNumbers::new());
            }
            self.screen(database, &rows()?, first).inspect(|gone| rejected = gone.len())
        };
        let mut checked = loading.build_screened(updates, screen, progress)?;
        if checked.standing.is_pending() && !self.request.replaces_all() {
            database.table(&checked.table.name)?.check_settled()?;
        }
        // A duplicate may have been the parent of another row.
        if checked.duplicate_count() > 0 && refers_to_itself(&checked.table) {
            let gone = self.screen(database, &checked.subset()?, checked.new_rows.start)?;
            if updates && !gone.is_empty() {
                return Err(Error::refused(
                    "an updated row would lose its parent, which repeats a key; the table is unchanged",
                ));
            }
            rejected += gone.len();
            checked.deleted |= gone;
        }
        Ok((checked, rejected))
    }

    /// Keeps the rows from `first` on that violate a constraint, or refer to one that does, and returns them.
    fn screen(&mut self, database: &Database, rows: &Subset, first: u64) -> Result<RowNumbers> {
        self.progress.begin(Phase::Check);
        let (mut world, table) = (World::new(database, self.budget, self.request.compile), rows.table.clone());
        world.set(rows.clone());
        let mut violations = world.violations(&rows.since(first))?;
        let mut gone = [violations.iter().fold(RowNumbers::new(), |all, violation| all | &violation.rows)];
        for edge in cascade(std::slice::from_ref(rows), &mut gone, |_| true, self.budget)? {
            violations[edge.position].rows |= edge.orphans;
        }
        let ([mut gone], columns) = (gone, Vec::from_iter(0..table.columns.len()));
        gone.remove_range(..first);
        let faulty = rows.only(&gone);
        for group in 0..faulty.group_count() {
            let (batch, numbers) =
                (faulty.scan(group).batch(&columns)?, Vec::from_iter(faulty.scan(group).row_numbers()));
            let (texts, origin) = self.source.records_of(&without_generated(&batch, self.source.intakes(0)), &table);
            let reject = |(row, record): (usize, u64)| {
                let violation = violations.iter().find(|violation| violation.rows.contains(numbers[row]))?;
                Some(Reject {
                    record,
                    origin: origin.clone(),
                    line: None,
                    column: Some(table.column_list(&violation.columns)),
                    value: Some(shown(&batch, &violation.columns, row)),
                    reason: format!("it violates {}, {}", violation.name, violation.definition),
                    code: if violation.kind == 'F' { "SQL0530N" } else { "SQL0545N" },
                    bytes: texts.get(row).to_vec(),
                })
            };
            self.rejects
                .keep(&Vec::from_iter(faulty.record_numbers(group)?.into_iter().enumerate().filter_map(reject)))?;
        }
        Ok(gone)
    }
}
