//! The DELETE phase: keeping the rows that a key check removed, in the form of the input or in an exception table.

use longshore_core::{Phase, Progress, Reject, Result, Table, parallel};
use longshore_formats::LoadSource;
use longshore_formats::intake::Intake;
use longshore_formats::text::{Conventions, Printer};
use longshore_store::{Budget, Checked, Duplicates, Loading, RowGroup};

use crate::batches::shown;
use crate::generate::without_generated;
use crate::integrity::exceptions;

/// Keeps the duplicates as rejects. `table` is the position of theirs among those that the source feeds.
pub fn keep(
    checked: &Checked,
    source: &LoadSource,
    table: usize,
    keep: &mut (dyn FnMut(&[Reject]) -> Result<()> + Send),
    threads: usize,
    progress: &Progress,
) -> Result<()> {
    progress.begin(Phase::Delete);
    progress.set(0, Some(checked.duplicate_count()));
    let groups = checked.groups_with_duplicates()?;
    let in_order = |groups: &[RowGroup]| {
        let mut rejects = Vec::new();
        for group in groups {
            add_rejects(&checked.duplicates(group)?, &checked.table, source, source.intakes(table), &mut rejects);
        }
        rejects.sort_unstable_by_key(|reject| reject.record);
        Ok(rejects)
    };
    let batches = Vec::from_iter(groups.chunk_by(RowGroup::may_share_batch));
    let take = |rejects: Vec<Reject>| keep(&rejects).map(|()| progress.advance(rejects.len() as u64));
    parallel::in_order(threads, batches.len(), |index| in_order(batches[index]), take)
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

fn add_rejects(
    Duplicates { batch, causes }: &Duplicates,
    table: &Table,
    source: &LoadSource,
    intakes: &[Intake],
    rejects: &mut Vec<Reject>,
) {
    let ((records, origin), conventions) =
        (source.records_of(&without_generated(batch, intakes), table), Conventions::PLAIN);
    let describe = |key: &longshore_core::Key| {
        let printers: Vec<_> = key
            .columns
            .iter()
            .map(|&column| Printer::new(batch.types[column], &batch.columns[column], &conventions))
            .collect();
        let names: Vec<_> = key.columns.iter().map(|&column| table.columns[column].name.spelling()).collect();
        (
            printers,
            names.join(", "),
            format!("duplicate of an earlier row under {}; change its key or leave it out", table.key_definition(key)),
        )
    };
    let keys: Vec<_> = table.keys.iter().map(describe).collect();
    let reject = |(row, &(record, key)): (usize, &(u64, usize))| {
        let ((printers, names, reason), bytes) = (&keys[key], records.get(row).to_vec());
        let value = printers.iter().filter_map(|printer| printer.text(row)).reduce(|all, text| all + ", " + &text);
        Reject {
            record,
            origin: origin.clone(),
            line: None,
            column: Some(names.clone()),
            value: Some(value.unwrap_or_default()),
            reason: reason.clone(),
            code: "SQL0803N",
            bytes,
        }
    };
    rejects.extend(causes.iter().enumerate().map(reject));
}
