//! The DELETE phase: keeping the rows that a key check removed, in the form of the input.

use longshore_core::{Phase, Progress, Reject, Result, Table, parallel};
use longshore_formats::FileSource;
use longshore_formats::text::{Conventions, Printer};
use longshore_pipeline::RejectFiles;
use longshore_store::{Checked, Duplicates};

pub fn keep(
    checked: &Checked,
    source: &FileSource,
    files: &mut RejectFiles,
    threads: usize,
    progress: &Progress,
) -> Result<()> {
    progress.begin(Phase::Delete);
    progress.set(0, Some(checked.duplicate_count()));
    for groups in checked.groups_with_duplicates()?.chunks(threads) {
        for rejects in parallel::map(threads, groups.len(), |index| {
            Ok(as_rejects(&checked.duplicates(&groups[index])?, &checked.table, source))
        })? {
            files.keep(&rejects)?;
            progress.advance(rejects.len() as u64);
        }
    }
    Ok(())
}

fn as_rejects(Duplicates { batch, causes }: &Duplicates, table: &Table, source: &FileSource) -> Vec<Reject> {
    let ((records, origin), conventions) = (source.records_of(batch, table), Conventions::PLAIN);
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
        let value = printers.iter().filter_map(|printer| printer.text(row)).collect::<Vec<_>>().join(", ");
        Reject {
            record,
            origin: origin.clone(),
            line: None,
            column: Some(names.clone()),
            value: Some(value),
            reason: reason.clone(),
            bytes,
        }
    };
    causes.iter().enumerate().map(reject).collect()
}
