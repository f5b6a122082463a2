//! LOAD, after that word. Its clauses may come in any order.

use std::path::PathBuf;

use longshore_core::{Error, Progress, Result, TableName};
use longshore_formats::input::Location;
use longshore_formats::{Format, Method, Options, Words};
use longshore_ops::{Checking, Destination, DictionaryOption, LoadRequest, RejectLimit};
use longshore_store::Database;

use super::cursors::Declared;
use crate::{Loaded, Session, compile};

/// These only tune or describe Db2's own work.
const WITHOUT_EFFECT: &[&str] = &[
    "NONRECOVERABLE",
    "COPY NO",
    "HOLD QUIESCE",
    "WITHOUT PROMPTING",
    "ALLOW NO ACCESS",
    "LOCK WITH FORCE",
    "MESSAGES ON SERVER",
    "STATISTICS NO",
    "STATISTICS USE PROFILE",
    "STATISTICS YES",
    "WITH DISTRIBUTION",
    "AND INDEXES ALL",
    "AND DETAILED INDEXES ALL",
    "FOR INDEXES ALL",
    "XMLPARSE PRESERVE WHITESPACE",
    "NORANGEEXC",
    "SET INTEGRITY PENDING CASCADE DEFERRED",
    "CHECK PENDING CASCADE DEFERRED",
    "SET INTEGRITY PENDING CASCADE IMMEDIATE",
    "CHECK PENDING CASCADE IMMEDIATE",
];
/// The same, with a value each.
const TUNING: &[&str] = &[
    "SAVECOUNT",
    "TEMPFILES PATH",
    "DATA BUFFER",
    "SORT BUFFER",
    "DISK_PARALLELISM",
    "FETCH_PARALLELISM",
    "INDEXING MODE",
    "USE",
];
/// Each of these ends a list of modifiers.
const CLAUSES: &[&str] = &[
    "METHOD",
    "XMLPARSE",
    "XMLVALIDATE",
    "SAVECOUNT",
    "ROWCOUNT",
    "WARNINGCOUNT",
    "MESSAGES",
    "TEMPFILES",
    "INSERT",
    "REPLACE",
    "RESTART",
    "TERMINATE",
];

fn paths(words: &mut Words) -> Result<Vec<PathBuf>> {
    let mut paths = vec![words.path()?.into()];
    while words.take(",") {
        paths.push(words.path()?.into());
    }
    Ok(paths)
}

/// The cursor that follows FROM, or else the files and their format.
fn source(words: &mut Words, session: &Session) -> Result<(Option<Declared>, Vec<PathBuf>, Format)> {
    if words.sees(&["("]) {
        let before = words.rest();
        words.skip_item();
        let inside = before[1..before.len() - words.rest().len()].trim_end();
        let cursor = Declared::parse(Words::new(inside.strip_suffix(')').unwrap_or(inside)), "")?;
        return words.expect("OF CURSOR").map(|()| (Some(cursor), Vec::new(), Format::Csv));
    }
    let files = paths(words)?;
    words.expect("OF")?;
    if let ([name], true) = (&files[..], words.take("CURSOR")) {
        let name = name.to_string_lossy();
        let missing = || Error::refused(format!("no cursor {name} has been declared")).coded(("SQL0504N", "34000"));
        return Ok((
            Some(session.cursors.get(&name.to_uppercase()).ok_or_else(missing)?.clone()),
            Vec::new(),
            Format::Csv,
        ));
    }
    match words.peek().parse() {
        Ok(format) => Ok((None, files, (words.advance(), format).1)),
        Err(_) => words.expected("DEL, IXF, ASC or CURSOR"),
    }
}

pub fn load(mut words: Words, session: &mut Session) -> Result<()> {
    words.take("CLIENT");
    let (cursor, files, format) = words.expect("FROM").and_then(|()| source(&mut words, session))?;
    let mut request = LoadRequest::new(
        session.database.clone(),
        Destination::Tables(Vec::new()),
        Options::new(format),
        session.resources,
        compile,
    );
    (request.inputs, request.checking) = (files.into_iter().map(Location::Path).collect(), Checking::Later);
    let (mut table, mut mode, mut messages): (Option<TableName>, _, _) = (None, None, None);
    while !words.is_done() {
        let (format, start) = (&mut request.format, words);
        if words.take_any(&["LOBS FROM", "XML FROM"]) {
            format.lobs_in_files |= start.sees(&["LOBS"]);
            format.side_folders.extend(paths(&mut words)?);
        } else if words.take("MODIFIED BY") {
            format.modify_each(
                std::iter::from_fn(|| (!words.is_done() && !words.sees(CLAUSES)).then(|| words.run())).collect(),
            )?;
        } else if words.take("METHOD") {
            format.method = Some(Method::read(&mut words)?);
        } else if words.take("WARNINGCOUNT") {
            let most = words.number("a count", 0..=usize::MAX)?;
            request.max_rejects = most.checked_sub(1).map(|most| RejectLimit::Records(most as u64));
        } else if words.take_any(&["INSERT", "REPLACE"]) {
            mode = Some(start.sees(&["REPLACE"]));
        } else if let Some((_, option)) = [
            ("KEEPDICTIONARY", DictionaryOption::Keep),
            ("RESETDICTIONARY", DictionaryOption::Reset),
            ("RESETDICTIONARYONLY", DictionaryOption::Only),
        ]
        .into_iter()
        .find(|(word, _)| words.take(word))
        {
            request.dictionary = Some(option);
        } else if words.take("INTO") {
            table = Some(words.table_in(&session.schema)?);
            format.columns = words.sees(&["("]).then(|| words.list(|words| words.name().map(Some))).transpose()?;
        } else if words.take("FOR EXCEPTION") {
            request.exception = Some(words.table_in(&session.schema)?);
        } else if words.take("CPU_PARALLELISM") {
            request.resources.parallel = words.number("a number of threads", 0..=1024)?;
        } else if words.take("ALLOW READ ACCESS") {
            request.checking = Checking::LaterAndReadable;
        } else if words.take_any(WITHOUT_EFFECT) {
        } else if words.take("MESSAGES") {
            messages = Some(words.path()?.into());
        } else if words.take_any(TUNING) {
            words.path()?;
        } else {
            return words.refuse("this is no clause of LOAD that Longshore honours");
        }
    }
    let Some((table, replaces)) = table.zip(mode) else {
        return words.expected("INSERT INTO or REPLACE INTO, and a table");
    };
    Database::existing(&session.database, &table)?;
    (request.into, request.replace) = (Destination::Tables(vec![table]), replaces);
    let report = match cursor {
        None => longshore_ops::load(&request, &Progress::default())?,
        Some(declared) => {
            let cursor = declared.open(session, request.resources)?;
            // Db2 takes a cursor's columns by their position.
            request.format.method.get_or_insert_with(|| Method::Positions((0..cursor.table.columns.len()).collect()));
            longshore_ops::load_cursor(|| Ok(cursor), &request, &Progress::default())?
        }
    };
    session.loads.push(Loaded { request, report, messages });
    Ok(())
}
