//! What foreign keys and checks ask of an edit.

use arrow_array::new_null_array;
use longshore_core::{DeleteRule, Error, ForeignKey, Generator, Progress, Result, SqlCode};
use longshore_store::{Checked, Load, Reference, RowNumbers, Snapshot, Subset};

use super::{Change, Editor};
use crate::integrity::cascade::cascade;
use crate::integrity::rules::{Violation, World};

const NO_PARENT: SqlCode = ("SQL0530N", "23503");
const PARENT_UPDATED: SqlCode = ("SQL0531N", "23504");
const PARENT_DELETED: SqlCode = ("SQL0532N", "23504");
const CHECK_FAILED: SqlCode = ("SQL0545N", "23513");

/// A table's change that is ready for its commit.
pub struct Staged<'a> {
    pub checked: Checked<'a>,
    /// The rows that it had, if it has lost some whose keys a child may have.
    pub before: Option<Subset>,
    /// The columns in which its new rows are as they were.
    pub kept: Vec<usize>,
}

impl Editor {
    /// Deletes rows of the first of a family by the delete rules, and returns what else those have changed.
    pub(super) fn delete(&self, family: Vec<Snapshot>, rows: RowNumbers) -> Result<Vec<String>> {
        let all = family.iter().map(Snapshot::subset).collect::<Result<Vec<_>>>()?;
        let mut gone = vec![RowNumbers::new(); all.len()];
        gone[0] = rows;
        let asked = gone[0].len();
        let edges = cascade(&all, &mut gone, |key| key.on_delete == DeleteRule::Cascade, self.budget)?;
        let mut nulled: Vec<Vec<(ForeignKey, RowNumbers)>> = vec![Vec::new(); all.len()];
        for edge in edges.into_iter().filter(|edge| !edge.orphans.is_empty()) {
            family[edge.child].check_settled()?;
            let rows = if edge.key.on_delete == DeleteRule::Restrict {
                edge.orphans
            } else {
                edge.orphans - &gone[edge.child]
            };
            match edge.key.on_delete {
                _ if rows.is_empty() => {}
                DeleteRule::SetNull => nulled[edge.child].push((edge.key.clone(), rows)),
                _ => {
                    return Err(Violation::of_foreign_key(&all[edge.child].table, edge.key, rows)
                        .refusal(&all[edge.child], PARENT_DELETED));
                }
            }
        }
        let (mut staged, mut others, mut effects) = (Vec::new(), Vec::new(), Vec::new());
        for (position, (snapshot, (gone, nulled))) in family.into_iter().zip(gone.into_iter().zip(nulled)).enumerate() {
            let (name, along) = (&all[position].table.name, gone.len() - if position == 0 { asked } else { 0 });
            effects.extend((along > 0).then(|| format!("deleted {along} from table {name}")));
            if !nulled.is_empty() {
                let one = self.set_null(snapshot, gone, nulled)?;
                effects.push(format!(
                    "set NULL in {} of table {name}",
                    one.checked.new_rows.end - one.checked.new_rows.start
                ));
                staged.push(one);
            } else if !gone.is_empty() {
                let loading = Load::into_table(&self.database, snapshot, false, self.budget).without_analysis()?;
                loading.delete(gone);
                staged.push(Staged { checked: loading.build(&Progress::default())?, before: None, kept: Vec::new() });
            } else {
                others.push(snapshot);
            }
        }
        drop(all);
        self.commit(staged, &others, "DELETE").map(|()| effects)
    }

    fn set_null(
        &self,
        snapshot: Snapshot,
        gone: RowNumbers,
        nulled: Vec<(ForeignKey, RowNumbers)>,
    ) -> Result<Staged<'_>> {
        let table = snapshot.table.clone();
        let rows = snapshot.subset()?.only(&nulled.iter().fold(RowNumbers::new(), |all, (_, rows)| all | rows));
        let is_made = |&at: &usize| {
            table.columns[at].generated.as_ref().is_some_and(|made| !matches!(made.by, Generator::Identity(_)))
        };
        let columns = Vec::from_iter((0..table.columns.len()).filter(|at| !is_made(at)));
        let is_nulled =
            |at: &usize| table.columns[*at].nullable && nulled.iter().any(|(key, _)| key.columns.contains(at));
        let kept = Vec::from_iter(columns.iter().copied().filter(|at| !is_nulled(at)));
        let read = [columns.clone(), vec![table.columns.len()]].concat();
        let batches = (0..rows.group_count()).map(move |group| {
            let mut batch = rows.scan(group).batch(&read)?;
            let numbers = batch.values(read.len() - 1);
            for (key, orphans) in &nulled {
                let is_orphan = (0..batch.rows).map(|row| Some(orphans.contains(numbers.number(row) as u64))).collect();
                for (array, _) in batch
                    .columns
                    .iter_mut()
                    .zip(&read)
                    .filter(|(_, at)| key.columns.contains(at) && rows.table.columns[**at].nullable)
                {
                    let nulls = new_null_array(array.data_type(), array.len());
                    *array = arrow_select::zip::zip(&is_orphan, &nulls, array).map_err(Error::refused)?;
                }
            }
            Ok(batch)
        });
        let change =
            Change { table: &table, columns: &columns, kept: Some(&kept), also_deleted: gone, parcels: Vec::new() };
        self.stage(Some(snapshot), change, Box::new(batches)).map(|(staged, ..)| staged)
    }

    /// Fails if a new row violates a constraint, or a row of these tables or of `others` has lost its parent.
    pub(super) fn verify(&self, staged: &[Staged], others: &[Snapshot]) -> Result<()> {
        if others.is_empty() && staged.iter().all(|one| !one.checked.table.has_enforced_rules()) {
            return Ok(());
        }
        let mut world = World::new(&self.database, self.budget, self.compile);
        let after = staged.iter().map(|one| one.checked.subset()).collect::<Result<Vec<_>>>()?;
        for rows in &after {
            world.set(rows.clone());
        }
        let judge = |found: Violation, among: &Subset, code| {
            if found.rows.is_empty() { Ok(()) } else { Err(found.refusal(among, code)) }
        };
        for (Staged { checked, kept, .. }, rows) in
            staged.iter().zip(&after).filter(|(one, _)| !one.checked.new_rows.is_empty())
        {
            let new = rows.since(checked.new_rows.start);
            for key in
                rows.table.enforced_foreign_keys().filter(|key| !key.columns.iter().all(|column| kept.contains(column)))
            {
                judge(world.orphans(&new, key)?, &new, NO_PARENT)?;
            }
            rows.table
                .enforced_checks()
                .try_for_each(|check| judge(world.failures(&new, check)?, &new, CHECK_FAILED))?;
        }
        let children = after.iter().map(|rows| Ok(rows.clone())).chain(others.iter().map(Snapshot::subset));
        for child in children.take_while(|_| staged.iter().any(|one| one.before.is_some())) {
            let child = child?;
            for key in child.table.enforced_foreign_keys() {
                let Some(parent) = after.iter().position(|rows| rows.table.name.is_same(&key.parent)) else { continue };
                let (Staged { before: Some(before), kept, checked }, left) = (&staged[parent], &after[parent]) else {
                    continue;
                };
                let reference = Reference::new(&child.table, key, &left.table)?;
                if !reference.parent_columns().iter().all(|column| kept.contains(column)) {
                    let lost = if checked.deleted.is_empty() { before.clone() } else { before.only(&checked.deleted) };
                    let orphans = reference.abandoned(&child, &lost, left, self.budget)?;
                    let code = if checked.new_rows.is_empty() { PARENT_DELETED } else { PARENT_UPDATED };
                    judge(Violation::of_foreign_key(&child.table, key, orphans), &child, code)?;
                }
            }
        }
        Ok(())
    }
}
