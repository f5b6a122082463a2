//! A load's report, for people and for programs.

use bytesize::ByteSize;
use indicatif::HumanCount;
use longshore_ops::{DictionaryOption, LoadReport, LoadRequest};
use serde_json::{Value, json};

use crate::output::{Align, grid};

/// A size in decimal units, as disks and benchmarks count.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn text(report: &LoadReport, request: &LoadRequest) -> String {
    let LoadReport { table, read, loaded, rejected, deleted, .. } = report;
    let mut lines = Vec::new();
    if let Some(columns) = &report.created {
        let origin = report.findings.map(|findings| {
            let has_names = findings.header || request.format.columns.is_some();
            let names = if has_names { "" } else { "; there was no header (pass --header if there is one)" };
            format!(" from cells separated by '{}'{names}", findings.delimiter.escape_ascii())
        });
        lines.push(format!("Created table {table}{}", origin.unwrap_or_default()));
        let rows: Vec<_> = columns
            .iter()
            .zip(&report.notes)
            .map(|(column, note)| {
                vec![String::new(), column.name.to_string(), column.ty.to_string(), note.unwrap_or_default().into()]
            })
            .collect();
        lines.push(grid(&rows, &[Align::Left; 4]).trim_end().to_owned());
    }
    lines.extend(report.left_out.iter().map(|what| format!("Not carried over: {what}")));
    let seconds = report.elapsed.as_secs_f64();
    if request.dictionary == Some(DictionaryOption::Only) {
        lines.push(format!("Built the dictionary of {table} in {seconds:.2} s, and loaded no rows"));
        return lines.join("\n");
    }
    let (rows, rate) = (counted(loaded - deleted, "row"), HumanCount((*read as f64 / seconds) as u64));
    let verb =
        if request.replace { format!("Replaced {table} with {rows}") } else { format!("Loaded {rows} into {table}") };
    lines.push(format!("{verb} in {seconds:.2} s: {rate} rows/s on {}", counted(report.threads as u64, "thread")));
    let [read, loaded, rejected, deleted] = [read, loaded, rejected, deleted].map(|count| HumanCount(*count));
    lines.push(format!("  read {read}, loaded {loaded}, rejected {rejected}, deleted {deleted}"));
    let ratio = report.input_bytes as f64 / report.stored_bytes.max(1) as f64;
    let gain = if ratio >= 1.05 { format!(", {ratio:.1} times smaller") } else { String::new() };
    lines.push(format!("  {} of input stored in {}{gain}", size(report.input_bytes), size(report.stored_bytes)));
    let phases: Vec<_> =
        report.phases.iter().map(|(phase, time)| format!("{phase} {:.2} s", time.as_secs_f64())).collect();
    lines.push(format!("  {}", phases.join(", ")));
    if !report.read_again.is_empty() {
        lines.push(format!(
            "A late value changed the type of {}, which took a second pass",
            report.read_again.join(", ")
        ));
    }
    if report.null_rows > 0 {
        lines.push(format!(
            "{} had only empty cells and loaded as NULLs; empty rows of a spreadsheet look so",
            counted(report.null_rows, "record")
        ));
    }
    if report.changed > 0 {
        lines.push(format!("{} at 24.00.00 changed to midnight of the next day", counted(report.changed, "timestamp")));
    }
    if let Some(paths) = &report.rejects {
        let all = report.rejected + report.deleted;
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

pub fn json(report: &LoadReport) -> Value {
    let mut phases = json!({"analyze": 0.0, "load": 0.0, "build": 0.0, "delete": 0.0, "commit": 0.0});
    for (phase, time) in &report.phases {
        let total = &mut phases[phase.to_string().to_lowercase()];
        *total = json!(total.as_f64().unwrap_or_default() + time.as_secs_f64());
    }
    let column =
        |column: &longshore_core::Column| json!({"name": column.name.spelling(), "type": column.ty.to_string()});
    let path = |path: &std::path::PathBuf| path.display().to_string();
    json!({
        "table": report.table.to_string(),
        "created": report.created.as_ref().map(|columns| columns.iter().map(column).collect::<Vec<_>>()),
        "read": report.read,
        "loaded": report.loaded,
        "rejected": report.rejected,
        "deleted": report.deleted,
        "changed": report.changed,
        "null_rows": report.null_rows,
        "input_bytes": report.input_bytes,
        "stored_bytes": report.stored_bytes,
        "seconds": report.elapsed.as_secs_f64(),
        "rows_per_second": (report.read as f64 / report.elapsed.as_secs_f64()) as u64,
        "threads": report.threads,
        "phases": phases,
        "left_out": report.left_out,
        "second_pass": report.read_again,
        "rejects": report.rejects.as_ref().map(|paths| json!({"records": paths.records.iter().map(path).collect::<Vec<_>>(), "reasons": path(&paths.reasons)})),
    })
}
