//! A load's report, for people and for programs.

use std::path::PathBuf;

use bytesize::ByteSize;
use indicatif::HumanCount;
use longshore_core::{Change, Changes, Column};
use longshore_ops::{Destination, DictionaryOption, ExportReport, LoadReport, LoadRequest, TableReport};
use serde_json::{Value, json};

use crate::output::{Align, grid};

/// A size in decimal units, as disks and benchmarks count.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn paths(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.display().to_string()).collect()
}

/// A use of a lenient rule: its name in JSON, what it counts, and what became of those.
fn wording(change: Change) -> (&'static str, &'static str, &'static str) {
    match change {
        Change::Midnight => ("midnights", "timestamp", "at 24.00.00 changed to midnight of the next day"),
        Change::CutString => ("cut_strings", "string", "cut to the column's length"),
        Change::CutDigits => ("cut_digits", "value", "cut after the last digit that the column keeps"),
        Change::NullForNumber => ("nulls_for_numbers", "bad number", "loaded as NULL"),
        Change::MissingCells => ("missing_cells", "record", "with missing cells, which loaded as NULL"),
        Change::ExtraCells => ("extra_cells", "record", "with extra cells, which were dropped"),
    }
}

/// A line for each way in which values were stored in another form.
pub fn changes(changed: Changes) -> impl Iterator<Item = String> {
    [Change::Midnight].into_iter().chain(Change::LENIENT).filter(move |&change| changed[change] > 0).map(
        move |change| {
            let (_, noun, fate) = wording(change);
            format!("{} {fate}", counted(changed[change], noun))
        },
    )
}

fn creation(table: &TableReport, report: &LoadReport, request: &LoadRequest) -> Option<String> {
    let origin = report.findings.map(|findings| {
        let has_names = findings.header || request.format.columns.is_some();
        let names = if has_names { "" } else { "; there was no header (pass --header if there is one)" };
        format!(" from cells separated by '{}'{names}", findings.delimiter.escape_ascii())
    });
    let row = |(at, column): (usize, &Column)| {
        let ty = table.declared.get(at).cloned().unwrap_or(column.ty.to_string());
        vec![String::new(), column.name.to_string(), ty, table.notes[at].unwrap_or_default().into()]
    };
    let rows: Vec<_> = table.created.as_ref()?.iter().enumerate().map(row).collect();
    let noun = if let Destination::File(_) = request.into { "" } else { "table " };
    Some(format!(
        "Created {noun}{}{}\n{}",
        table.name,
        origin.unwrap_or_default(),
        grid(&rows, &[Align::Left; 4]).trim_end()
    ))
}

pub fn text(report: &LoadReport, request: &LoadRequest) -> String {
    let LoadReport { tables, read, loaded, rejected, deleted, .. } = report;
    let mut lines: Vec<_> = tables.iter().filter_map(|table| creation(table, report, request)).collect();
    lines.extend(report.left_out.iter().map(|what| format!("Not carried over: {what}")));
    let seconds = report.elapsed.as_secs_f64();
    if request.dictionary == Some(DictionaryOption::Only) {
        lines.push(format!("Built the dictionary of {} in {seconds:.2} s, and loaded no rows", tables[0].name));
        return lines.join("\n");
    }
    let replaces = request.replace && request.part.is_none() && !matches!(request.into, Destination::File(_));
    let gain = |TableReport { name, rows, .. }: &TableReport| match counted(*rows, "row") {
        rows if replaces => format!("{name} with {rows}"),
        rows => format!("{rows} into {name}"),
    };
    lines.push(format!(
        "{} {} in {seconds:.2} s: {} rows/s on {}",
        if replaces { "Replaced" } else { "Loaded" },
        tables.iter().map(gain).collect::<Vec<_>>().join(", "),
        HumanCount(((read - report.resumed.0) as f64 / seconds) as u64),
        counted(report.threads as u64, "thread")
    ));
    let [read, loaded, rejected, deleted] = [read, loaded, rejected, deleted].map(|count| HumanCount(*count));
    let others = [("skipped", report.skipped), ("updated", report.updated)].into_iter().filter(|(_, count)| *count > 0);
    let others = String::from_iter(others.map(|(name, count)| format!(", {name} {}", HumanCount(count))));
    lines.push(format!("  read {read}, loaded {loaded}, rejected {rejected}, deleted {deleted}{others}"));
    let ratio = report.input_bytes as f64 / report.stored_bytes.max(1) as f64;
    let gain = if ratio >= 1.05 { format!(", {ratio:.1} times smaller") } else { String::new() };
    if !matches!(request.into, Destination::Live(..)) {
        lines.push(format!("  {} of input stored in {}{gain}", size(report.input_bytes), size(report.stored_bytes)));
    }
    let phases: Vec<_> =
        report.phases.iter().map(|(phase, time)| format!("{phase} {:.2} s", time.as_secs_f64())).collect();
    lines.push(format!("  {}", phases.join(", ")));
    if !report.read_again.is_empty() {
        lines.push(format!(
            "A late value changed the type of {}, which took a second pass",
            report.read_again.join(", ")
        ));
    }
    lines.extend(report.notes.iter().cloned());
    if report.null_rows > 0 && !request.inputs.is_empty() {
        lines.push(format!(
            "{} had only empty cells and loaded as NULLs; empty rows of a spreadsheet look so",
            counted(report.null_rows, "record")
        ));
    }
    lines.extend(changes(report.changed));
    lines.extend(paths(&report.beside).iter().map(|path| format!("Also wrote {path}")));
    lines.extend(
        request
            .exception
            .iter()
            .filter(|_| report.deleted > 0)
            .map(|table| format!("The duplicates are in table {table}")),
    );
    for TableReport { name, pending, violations, unsettled_children, .. } in tables {
        lines.extend(
            pending
                .iter()
                .map(|cause| format!("Table {name} is set integrity pending, as {cause}; run `longshore integrity`")),
        );
        lines.extend(violations.iter().map(|violation| format!("  {violation}")));
        lines.extend(
            unsettled_children
                .then(|| format!("The children of {name} are now set integrity pending; run `longshore integrity`")),
        );
    }
    if let Some(paths) = &report.rejects {
        let all = report.rejected + if request.exception.is_some() { 0 } else { report.deleted };
        lines.push(format!(
            "{} not kept in the table{}",
            counted(all, "record"),
            if all > report.examples.len() as u64 { ", the first of them:" } else { ":" }
        ));
        lines.extend(report.examples.iter().map(|example| format!("  {example}")));
        lines.push(paths.to_string());
    }
    lines.join("\n")
}

pub fn of_export(ExportReport { rows, bytes, beside, elapsed }: &ExportReport) -> String {
    let (seconds, others) =
        (elapsed.as_secs_f64(), paths(beside).into_iter().map(|path| format!("\nAlso wrote {path}")));
    let rate = HumanCount((*rows as f64 / seconds) as u64);
    format!(
        "Exported {} as {} in {seconds:.2} s: {rate} rows/s{}",
        counted(*rows, "row"),
        size(*bytes),
        String::from_iter(others)
    )
}

pub fn json(report: &LoadReport) -> Value {
    let mut phases = json!({"analyze": 0.0, "load": 0.0, "build": 0.0, "delete": 0.0, "check": 0.0, "commit": 0.0});
    for (phase, time) in &report.phases {
        let total = &mut phases[phase.to_string().to_lowercase()];
        *total = json!(total.as_f64().unwrap_or_default() + time.as_secs_f64());
    }
    let column = |column: &Column| json!({"name": column.name.spelling(), "type": column.ty.to_string()});
    let created =
        |table: &TableReport| table.created.as_ref().map(|columns| columns.iter().map(column).collect::<Vec<_>>());
    let table = |table: &TableReport| json!({"table": table.name, "created": created(table), "rows": table.rows, "pending": table.pending, "violations": table.violations});
    json!({
        "table": report.tables[0].name,
        "created": created(&report.tables[0]),
        "tables": report.tables.iter().map(table).collect::<Vec<_>>(),
        "beside": paths(&report.beside),
        "read": report.read,
        "resumed_after": report.resumed.0,
        "loaded": report.loaded,
        "rejected": report.rejected,
        "deleted": report.deleted,
        "changed": report.changed.total(),
        "lenient": Value::from_iter(Change::LENIENT.map(|change| (wording(change).0, report.changed[change]))),
        "null_rows": report.null_rows,
        "input_bytes": report.input_bytes,
        "stored_bytes": report.stored_bytes,
        "seconds": report.elapsed.as_secs_f64(),
        "rows_per_second": ((report.read - report.resumed.0) as f64 / report.elapsed.as_secs_f64()) as u64,
        "threads": report.threads,
        "phases": phases,
        "notes": report.notes,
        "left_out": report.left_out,
        "second_pass": report.read_again,
        "rejects": report.rejects.as_ref().map(|kept| json!({"records": paths(&kept.records), "reasons": kept.reasons.display().to_string()})),
    })
}
