//! UNLOAD, after that word.

use std::ops::Range;

use longshore_core::{Cursor, DEFAULT_SCHEMA, Error, IoContext, MAX_PARTS, Name, Progress, Result, Table, TableName};
use longshore_formats::{Format, Framing, Options, Words};
use longshore_ops::ExportRequest;
use longshore_store::Database;

use super::DataSets;
use crate::utility::export::{whole_table, write};
use crate::{Outcome, Session};

/// An export reads one commit's rows, whatever these say.
const WITHOUT_EFFECT: &[&str] = &[
    "DATA",
    "NOSUBS",
    "HEADER OBID",
    "SHRLEVEL REFERENCE",
    "SHRLEVEL CHANGE",
    "ISOLATION CS",
    "ISOLATION UR",
    "SKIP LOCKED DATA",
    "REGISTER YES",
    "REGISTER NO",
    "FLOAT IEEE",
    "FLOAT ( IEEE )",
    "SPANNED NO",
];

#[derive(Default)]
struct Clauses {
    table: Option<TableName>,
    /// What says the form of the records, as a LOAD statement would say it.
    form: String,
    has_descriptors: bool,
    data_set: Option<String>,
    punch: Option<String>,
    parts: Option<Range<usize>>,
    parallel: usize,
    fields: Vec<Name>,
    condition: String,
    limit: Option<usize>,
}

impl Clauses {
    fn take(&mut self, words: &mut Words, schema: &Name) -> Result<()> {
        let start = *words;
        if self.table.is_none() && words.take("FROM TABLE") {
            self.table = Some(words.table_in(schema)?);
        } else if words.take("TABLESPACE") {
            words.table_name()?;
        } else if words.take("PART") {
            let first = words.number("a part", 1..=MAX_PARTS)?;
            self.parts =
                Some(first - 1..if words.take(":") { words.number("a part", first..=MAX_PARTS)? } else { first });
        } else if words.take("UNLDDN") {
            self.data_set = Some(words.dd_name()?);
        } else if words.take("PUNCHDDN") {
            self.punch = Some(words.dd_name()?);
        } else if words.take("PARALLEL") {
            self.parallel = words.degree()?;
        } else if words.take("LIMIT") {
            self.limit = Some(words.number("a count", 0..=i32::MAX as usize)?);
        } else if self.table.is_some() && words.sees(&["("]) {
            self.fields = words.list(Words::name)?;
        } else if self.condition.is_empty() && words.sees(&["WHEN ("]) {
            words.advance();
            let condition = *words;
            words.skip_item();
            self.condition = format!(" WHERE {}\n", words.since(condition));
        } else if words.take_any(&["NOPAD", "SPANNED YES"]) {
            self.has_descriptors = true;
        } else if words.take("DELIMITED") {
            self.form += " FORMAT DELIMITED";
        } else if words.take_any(&["EBCDIC", "ASCII", "UNICODE"]) {
            self.form += &format!("\n {}", words.since(start).trim_end());
        } else if words.take_any(&["CCSID", "COLDEL X", "COLDEL", "CHARDEL X", "CHARDEL", "DECPT X", "DECPT"]) {
            words.skip_item();
            self.form += &format!("\n {}", words.since(start).trim_end());
        } else if words.take("MAXERR") {
            words.skip_item();
        } else if !words.take_any(WITHOUT_EFFECT) {
            return start.refuse("this is no option of UNLOAD that Longshore honours");
        }
        Ok(())
    }
}

/// Keeps the first rows of some parts, of a cursor whose last columns are those that the table's ranges are of.
fn of_parts(mut cursor: Cursor, table: &Table, parts: Range<usize>, limit: Option<usize>) -> Result<Cursor> {
    let (partitioning, mut left) = (table.with_part(parts.end)?.clone(), limit.unwrap_or(usize::MAX));
    let all = Vec::from_iter(0..cursor.table.columns.len());
    cursor.table.columns.truncate(all.len() - partitioning.columns.len());
    let own = cursor.table.columns.len();
    let rows = cursor.rows.map(move |batch| {
        let batch = batch?;
        let outside = partitioning.outside(&batch.project(&all[own..]), parts.clone());
        let batch = batch.project(&all[..own]).without(outside.into_iter())?;
        let beyond = batch.rows.min(left)..batch.rows;
        left -= beyond.start;
        batch.without(beyond)
    });
    Ok(Cursor { rows: Box::new(rows), parcels: Vec::new(), ..cursor })
}

pub fn unload(mut words: Words, data_sets: &DataSets, session: &mut Session) -> Result<Outcome> {
    let mut clauses = Clauses::default();
    while !words.is_done() {
        clauses.take(&mut words, &session.schema)?;
    }
    let Clauses { table: Some(name), form, parts, fields, condition, limit, .. } = &clauses else {
        return words.expected("FROM TABLE, as Longshore has no table spaces");
    };
    let list = Vec::from_iter(fields.iter().map(Name::to_string)).join(", ");
    let enclosed = if fields.is_empty() { String::new() } else { format!(" ({list})") };
    let statement =
        format!("LOAD DATA INDDN SYSREC RESUME YES UNICODE{form}\n INTO TABLE {}{enclosed}\n", name.delimited());
    let mut format = Options::new(Format::Zos);
    format.describe_by(&statement)?;
    (format.control, format.columns) = (None, None);
    format.framing = (clauses.has_descriptors && format.format == Format::Zos).then_some(Framing::Described);
    let (is_fixed, punch) = (format.format == Format::Zos, data_sets.output(clauses.punch.as_deref(), "SYSPUNCH")?);
    let path = data_sets.output(Some(clauses.data_set.as_deref().unwrap_or("SYSREC")), "")?.unwrap_or_default();
    let mut request =
        ExportRequest { path, format, control: punch.clone().filter(|_| is_fixed), resources: session.resources };
    request.resources.parallel = if clauses.parallel > 0 { clauses.parallel } else { request.resources.parallel };

    let no_parts = || Error::refused("only a table of a Longshore database is unloaded by PART");
    let table = parts
        .as_ref()
        .map(|_| if session.is_live() { Err(no_parts()) } else { Database::existing(&session.database, name) })
        .transpose()?
        .map(|(_, snapshot)| snapshot.table);
    let keys = table.iter().flat_map(|table| {
        table.partitioning.iter().flat_map(|own| &own.columns).map(|(at, _)| &table.columns[*at].name)
    });
    let keys = String::from_iter(keys.zip(1..).map(|(key, number)| format!(", {key} AS \"range column {number}\"")));
    let first =
        limit.filter(|_| parts.is_none()).map(|rows| format!(" FETCH FIRST {rows} ROWS ONLY")).unwrap_or_default();
    // A name is written without the default schema, which would then stand for the session's.
    let from = match session.schema.identity().as_str() {
        DEFAULT_SCHEMA => name.to_string(),
        _ => format!("{}.{}", name.schema, name.name),
    };
    let query = format!("SELECT {}{keys} FROM {from}{condition}{first}", if fields.is_empty() { "*" } else { &list });
    let adapt = |mut cursor: Cursor| {
        cursor.table.name = name.clone();
        match table.as_ref().zip(parts.clone()) {
            Some((table, parts)) => of_parts(cursor, table, parts, *limit),
            None => Ok(cursor),
        }
    };
    let outcome = match whole_table(Words::new(&query), session)?.filter(|_| parts.is_none()) {
        Some(name) => {
            Outcome::Exported(longshore_ops::export_table(&session.database, &name, &request, &Progress::default())?)
        }
        None => write(&query, adapt, request, session)?,
    };
    punch.iter().filter(|_| !is_fixed).try_for_each(|path| std::fs::write(path, &statement).doing("write", path))?;
    Ok(outcome)
}
