//! EXPORT, after that word.

use longshore_core::{Cursor, Error, ErrorKind, Name, Progress, Result, TableName};
use longshore_formats::{Options, Words};
use longshore_ops::{ExportRequest, LoadRequest};

use super::cursors::Declared;
use super::messages::Messages;
use super::{file_type, modify, paths};
use crate::{Loaded, Outcome, Session, compile};

const QUERIES: &[&str] = &["SELECT", "WITH", "VALUES", "("];
const CLAUSES: &[&str] = &["METHOD", "MESSAGES", "XMLSAVESCHEMA", "LOBS TO", "XML TO", "LOBFILE", "XMLFILE"];
const ENDINGS: &[&str] = &["WITH UR", "WITH CS", "WITH RS", "WITH RR", "FOR READ ONLY", "FOR FETCH ONLY"];

pub fn export(mut words: Words, session: &mut Session) -> Result<Outcome> {
    let path = words.expect("TO").and_then(|()| words.path())?;
    let mut format = Options::new(words.expect("OF").and_then(|()| file_type(&mut words, "DEL or IXF"))?);
    let (mut folders, mut names, mut messages) = ([None, None], Vec::new(), None);
    while !words.sees(QUERIES) {
        let kind = usize::from(words.sees(&["XML", "XMLFILE"]));
        if words.take_any(&["LOBS TO", "XML TO"]) {
            folders[kind] = Some(paths(&mut words)?.swap_remove(0));
        } else if words.take_any(&["LOBFILE", "XMLFILE"]) {
            format.side_names[kind] = Some(paths(&mut words)?[0].display().to_string());
        } else if words.take("MODIFIED BY") {
            modify(&mut format, &mut words, &[CLAUSES, QUERIES].concat())?;
        } else if words.take("METHOD N") {
            names = words.list(Words::name)?;
        } else if words.take("MESSAGES ON SERVER") {
        } else if words.take("MESSAGES") {
            messages = Some(std::path::PathBuf::from(words.path()?));
        } else {
            return words.expected("a query, or a clause of EXPORT that Longshore honours");
        }
    }
    format.lobs_in_files |= folders[0].is_some() || format.side_names[0].is_some();
    if folders.iter().any(Option::is_some) {
        let beside = std::path::Path::new(&path).parent().unwrap_or("".as_ref());
        format.side_folders = folders.map(|folder| folder.unwrap_or(beside.into())).into();
    }
    let messages = Messages::open(messages.as_deref(), session.console)?;
    messages.say("SQL3104N", format_args!("EXPORT is beginning to write \"{path}\"."))?;
    let request = ExportRequest { path: path.into(), format, control: None, resources: session.resources };
    let outcome = match whole_table(words, session)?.filter(|_| names.is_empty()) {
        Some(table) => longshore_ops::export_table(&session.database, &table, &request, &Progress::default())
            .map(Outcome::Exported),
        None => write(words.rest(), |cursor| rename(cursor, names), request, session),
    };
    let outcome = messages.note(outcome.map_err(|error| match error.kind() {
        ErrorKind::Io { .. } => error.coded(("SQL3001C", "")),
        _ => error,
    }))?;
    let rows = match &outcome {
        Outcome::Loaded(loaded) => {
            drop(loaded.report.rejects.as_ref().map(|kept| messages.say("SQL3185W", kept)));
            loaded.report.loaded
        }
        Outcome::Exported(report) => report.rows,
        _ => 0,
    };
    drop(messages.say("SQL3105N", format_args!("EXPORT has finished, and \"{rows}\" rows were written.")));
    Ok(outcome)
}

/// The table that a query gives all of. Its export is quicker, and an IXF file gets its keys and defaults.
pub fn whole_table(mut query: Words, session: &Session) -> Result<Option<TableName>> {
    let is_folder = session.address()?.folder().is_ok();
    let Some(name) = (is_folder && query.take("SELECT * FROM")).then(|| query.table_in(&session.schema).ok()).flatten()
    else {
        return Ok(None);
    };
    while query.take_any(ENDINGS) {}
    Ok((query.is_done() && session.snapshot(&name)?.is_some()).then_some(name))
}

fn rename(mut cursor: Cursor, names: Vec<Name>) -> Result<Cursor> {
    if !names.is_empty() && names.len() != cursor.table.columns.len() {
        return Err(Error::refused(format!(
            "METHOD N has {} names for {} columns",
            names.len(),
            cursor.table.columns.len()
        )));
    }
    cursor.table.columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
    Ok(cursor)
}

/// Writes the rows of a query, as `adapt` leaves them.
pub fn write(
    query: &str,
    adapt: impl FnOnce(Cursor) -> Result<Cursor>,
    request: ExportRequest,
    session: &mut Session,
) -> Result<Outcome> {
    let (server, progress) = (session.server()?, &Progress::default());
    let cursor = adapt(Declared::of(query).open(session, server.as_ref(), request.resources)?)?;
    if cursor.natives.is_empty() {
        return longshore_ops::export(&session.database, cursor.rows, cursor.table, &request, progress)
            .map(Outcome::Exported);
    }
    let request = LoadRequest::exporting(request, compile);
    let report = longshore_ops::load_cursor(|| Ok(cursor), &request, progress)?;
    Ok(Outcome::Loaded(Loaded { request, report }.into()))
}
