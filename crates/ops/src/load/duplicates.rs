//! The DELETE phase: keeping the rows that a key check removed, in the form of the input or in an exception table.

use std::sync::Arc;

use longshore_core::{Batch, Key, Origin, Phase, Progress, Reject, Result, Strings, Table, parallel};
use longshore_formats::LoadSource;
use longshore_formats::text::{Conventions, Printer};
use longshore_pipeline::RejectText;
use longshore_store::{Budget, Checked, Duplicates, Loading, RowGroup};

use super::Checking;
use super::rejects::Rejects;
use crate::batches::shown;
use crate::generate::without_generated;
use crate::integrity::exceptions;

/// The duplicates of a load, on their way to its rejects.
pub struct Removed<'a> {
    pub checked: &'a Checked<'a>,
    pub source: &'a LoadSource,
    /// The position of their table among those that the source feeds.
    pub table: usize,
}

impl Removed<'_> {
    pub fn keep(&self, rejects: &mut Rejects, checking: Checking, threads: usize, progress: &Progress) -> Result<()> {
        progress.begin(Phase::Delete);
        progress.set(0, Some(self.checked.duplicate_count()));
        let groups = self.checked.groups_with_duplicates()?;
        let batches = Vec::from_iter(groups.chunk_by(RowGroup::may_share_batch));
        if checking == Checking::Rejecting {
            let list = |at: usize| self.gather(batches[at], progress, |all: &mut Vec<_>, own| all.push(own.clone()));
            parallel::in_order(threads, batches.len(), list, |all| rejects.keep(&all))
        } else {
            let spell = |at: usize| self.gather(batches[at], progress, RejectText::push);
            // The first are a summary's examples.
            let wanted = if rejects.files.are_discarded() { batches.len().min(1) } else { batches.len() };
            parallel::in_order(threads, wanted, spell, |text| rejects.keep_removed(text))
        }
    }

    /// Adds the duplicates of one batch to a collection, in the order of their records. There may be millions, so
    /// each key has one reject that is filled anew for each.
    fn gather<C: Default>(&self, groups: &[RowGroup], progress: &Progress, add: fn(&mut C, &Reject)) -> Result<C> {
        let (table, mut lots, mut order) = (&self.checked.table, Vec::new(), Vec::new());
        for (at, group) in groups.iter().enumerate() {
            let Duplicates { batch, causes } = self.checked.duplicates(group)?;
            let given = without_generated(&batch, self.source.intakes(self.table));
            let (records, origin) = self.source.records_of(&given, table);
            let of_key = |key| (blank_reject(table, key, &origin), printed(&batch, key));
            lots.push((records, Vec::from_iter(table.keys.iter().map(of_key))));
            order.extend(causes.into_iter().enumerate().map(|(row, (record, key))| (record, at, row, key)));
        }
        order.sort_unstable_by_key(|&(record, ..)| record);
        progress.advance(order.len() as u64);
        let mut all = C::default();
        for (record, at, row, key) in order {
            let (records, keys) = &mut lots[at];
            let (reject, values) = &mut keys[key];
            reject.record = record;
            records.get(row).clone_into(&mut reject.bytes);
            let value = reject.value.get_or_insert_default();
            value.clear();
            for (position, texts) in values.iter().enumerate() {
                value.push_str(if position > 0 { ", " } else { "" });
                value.push_str(str::from_utf8(texts.get(row)).unwrap_or_default());
            }
            add(&mut all, reject);
        }
        Ok(all)
    }
}

fn blank_reject(table: &Table, key: &Key, origin: &Arc<Origin>) -> Reject {
    let names = Vec::from_iter(key.columns.iter().map(|&column| table.columns[column].name.spelling()));
    Reject {
        record: 0,
        origin: origin.clone(),
        line: None,
        column: Some(names.join(", ")),
        value: None,
        reason: format!("repeats an earlier row's {}", table.key_definition(key)),
        code: "SQL0803N",
        bytes: Vec::new(),
    }
}

/// The text of each column of a key.
fn printed(batch: &Batch, key: &Key) -> Vec<Strings> {
    let print = |&column: &usize| Printer::new(batch.types[column], &batch.columns[column], &Conventions::PLAIN).all();
    key.columns.iter().map(print).collect()
}

/// Moves the duplicates to an exception table. Db2 names an index by its number.
pub fn except<'a>(
    checked: &Checked,
    exception: Loading<'a>,
    budget: Budget,
    progress: &Progress,
) -> Result<Checked<'a>> {
    progress.begin(Phase::Delete);
    let groups = checked.groups_with_duplicates()?;
    let message = |&(_, key): &(u64, usize)| exceptions::message([('I', &*format!("{:05}", key + 1))].into_iter());
    let part = |at: usize| {
        checked.duplicates(&groups[at]).map(|found| (found.batch, found.causes.iter().map(message).collect()))
    };
    exceptions::append(exception, groups.len(), part, budget)
}

/// What to say of the first duplicate, if there is one.
pub fn first_duplicate(checked: &Checked) -> Result<Option<String>> {
    let Some(group) = checked.groups_with_duplicates()?.into_iter().next() else { return Ok(None) };
    let (Duplicates { batch, causes }, table) = (checked.duplicates(&group)?, &checked.table);
    Ok(causes.first().map(|&(record, key)| {
        let (key, more) = (&table.keys[key], checked.duplicate_count() - 1);
        let more = if more > 0 { format!(", and {more} more rows repeat a key") } else { String::new() };
        format!(
            "row {record} repeats the key ({}) under {}{more}",
            shown(&batch, &key.columns, 0),
            table.key_definition(key)
        )
    }))
}
