//! LOAD and IMPORT, after that word. Their clauses may come in any order.

use std::path::PathBuf;
use std::sync::Arc;

use longshore_core::{Column, Error, ErrorKind, Progress, Result, TableName};
use longshore_formats::input::Location;
use longshore_formats::{Format, Method, Options, Words};
use longshore_ops::{Checking, Destination, DictionaryOption, LoadRequest, RejectLimit};
use longshore_remote::{Dialect, RemoteTable, Server, Writing};
use longshore_store::Access;

use super::cursors::Declared;
use super::messages::Messages;
use super::{file_type, modify, paths};
use crate::{Loaded, Outcome, Session, compile};

/// These only tune or describe Db2's own work.
const WITHOUT_EFFECT: &[&str] = &[
    "NONRECOVERABLE",
    "COPY NO",
    "HOLD QUIESCE",
    "WITHOUT PROMPTING",
    "LOCK WITH FORCE",
    "MESSAGES ON SERVER",
    "NOTIMEOUT",
    "STATISTICS NO",
    "STATISTICS USE PROFILE",
    "STATISTICS YES",
    "WITH DISTRIBUTION",
    "AND INDEXES ALL",
    "AND DETAILED INDEXES ALL",
    "FOR INDEXES ALL",
    "FOR DETAILED INDEXES ALL",
    "XMLPARSE PRESERVE WHITESPACE",
    "NORANGEEXC",
    "ALLOW WRITE ACCESS",
    "SET INTEGRITY PENDING CASCADE DEFERRED",
    "CHECK PENDING CASCADE DEFERRED",
    "SET INTEGRITY PENDING CASCADE IMMEDIATE",
    "CHECK PENDING CASCADE IMMEDIATE",
    "INDEXING MODE AUTOSELECT",
    "INDEXING MODE REBUILD",
    "INDEXING MODE INCREMENTAL",
    "PARTITIONED DB CONFIG",
    "MODE PARTITION_AND_LOAD",
    "CHECK_TRUNCATION",
    "NEWLINE",
];
/// The same, with a name or a number each.
const TUNING: &[&str] = &[
    "COMMITCOUNT",
    "TEMPFILES PATH",
    "DATA BUFFER",
    "SORT BUFFER",
    "DISK_PARALLELISM",
    "FETCH_PARALLELISM",
    "USE",
    "IN",
    "INDEX IN",
    "LONG IN",
    "MAX_NUM_PART_AGENTS",
    "ISOLATE_PART_ERRS",
    "STATUS_INTERVAL",
    "TRACE",
];
/// Each of these ends a list of modifiers.
const CLAUSES: &[&str] = &[
    "METHOD",
    "XMLPARSE",
    "XMLVALIDATE",
    "SAVECOUNT",
    "COMMITCOUNT",
    "RESTARTCOUNT",
    "SKIPCOUNT",
    "ROWCOUNT",
    "WARNINGCOUNT",
    "NOTIMEOUT",
    "ALLOW",
    "LOBS FROM",
    "XML FROM",
    "MESSAGES",
    "TEMPFILES",
    "INSERT",
    "INSERT_UPDATE",
    "REPLACE",
    "REPLACE_CREATE",
    "CREATE",
    "RESTART",
    "TERMINATE",
];
const MODES: [&[&str]; 2] = [
    &["INSERT", "REPLACE", "RESTART", "TERMINATE"],
    &["INSERT", "INSERT_UPDATE", "REPLACE", "REPLACE_CREATE", "CREATE"],
];
const DICTIONARIES: [(&str, DictionaryOption); 3] = [
    ("KEEPDICTIONARY", DictionaryOption::Keep),
    ("RESETDICTIONARY", DictionaryOption::Reset),
    ("RESETDICTIONARYONLY", DictionaryOption::Only),
];

/// A statement, as far as it has been read.
struct Clauses {
    request: LoadRequest,
    is_import: bool,
    cursor: Option<Declared>,
    mode: Option<&'static str>,
    table: Option<TableName>,
    messages: Option<PathBuf>,
    row_count: Option<u64>,
    tells_of_rows: bool,
}

/// Takes the next parentheses, and returns what stands between them.
fn parenthesized<'a>(words: &mut Words<'a>) -> Result<Words<'a>> {
    words.expect("(")?;
    let start = *words;
    while !words.is_done() && !words.sees(&[")"]) {
        words.skip_item();
    }
    let inside = start.until(*words);
    words.expect(")").map(|()| inside)
}

/// The cursor that follows FROM, or else the files and their format.
fn source(words: &mut Words, session: &Session) -> Result<(Option<Declared>, Vec<PathBuf>, Format)> {
    if words.sees(&["("]) {
        let cursor = Declared::parse(parenthesized(words)?, "", session)?;
        return words.expect("OF CURSOR").map(|()| (Some(cursor), Vec::new(), Format::Csv));
    }
    let files = paths(words)?;
    words.expect("OF")?;
    match &files[..] {
        [name] if words.take("CURSOR") => {
            Ok((Some(Declared::named(&name.to_string_lossy(), session)?), Vec::new(), Format::Csv))
        }
        _ => file_type(words, "DEL, IXF, ASC or CURSOR").map(|format| (None, files, format)),
    }
}

fn count(words: &mut Words) -> Result<u64> {
    words.number("a count", 0..=i64::MAX as usize).map(|count| count as u64)
}

impl Clauses {
    /// Takes a clause that both utilities have, if one comes next. So do its siblings with theirs.
    fn take_common(&mut self, words: &mut Words, session: &Session) -> Result<bool> {
        let (request, start) = (&mut self.request, *words);
        if words.take_any(&["LOBS FROM", "XML FROM"]) {
            request.format.lobs_in_files |= start.sees(&["LOBS"]);
            request.format.side_folders.extend(paths(words)?);
        } else if words.take("MODIFIED BY") {
            modify(&mut request.format, words, CLAUSES)?;
            self.tells_of_rows =
                !words.since(start).split_whitespace().any(|word| word.eq_ignore_ascii_case("norowwarnings"));
        } else if words.take("METHOD") {
            request.format.method = Some(Method::read(words)?);
        } else if words.take("ROWCOUNT") {
            self.row_count = Some(count(words)?).filter(|&rows| rows > 0);
        } else if words.take("WARNINGCOUNT") {
            request.max_rejects = count(words)?.checked_sub(1).map(RejectLimit::Records);
        } else if let Some(mode) =
            MODES[usize::from(self.is_import)].iter().find(|mode| self.mode.is_none() && words.take(mode))
        {
            self.mode = Some(mode);
        } else if self.table.is_none() && words.take("INTO") {
            self.table = Some(words.table_in(&session.schema)?);
            request.format.columns =
                words.sees(&["("]).then(|| words.list(|words| words.name().map(Some))).transpose()?;
        } else if words.take("ALLOW NO ACCESS") {
            request.access = Access::None;
        } else if words.take_any(WITHOUT_EFFECT) {
        } else if words.take("MESSAGES") {
            self.messages = Some(words.path()?.into());
        } else if words.take_any(&["PARTITIONING_DBPARTNUMS", "PORT_RANGE"]) {
            words.skip_item();
        } else if words.take_any(TUNING) {
            words.path()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn take_of_import(&mut self, words: &mut Words) -> Result<bool> {
        let skips = words.take_any(&["SKIPCOUNT", "RESTARTCOUNT"]);
        self.request.records.start = if skips { count(words)? } else { self.request.records.start };
        Ok(skips)
    }

    fn take_of_load(&mut self, words: &mut Words, session: &Session) -> Result<bool> {
        let request = &mut self.request;
        if let Some((_, option)) = DICTIONARIES.into_iter().find(|(word, _)| words.take(word)) {
            request.dictionary = Some(option);
        } else if words.take("SAVECOUNT") {
            request.savecount = Some(count(words)?).filter(|&rows| rows > 0);
        } else if words.take("FOR EXCEPTION") {
            request.exception = Some(words.table_in(&session.schema)?);
        } else if words.take("NOUNIQUEEXC") {
            request.exception = None;
        } else if words.take("COPY YES TO") {
            request.copy_to = Some(paths(words)?.swap_remove(0));
        } else if words.take("CPU_PARALLELISM") {
            request.resources.parallel = words.number("a number of threads", 0..=1024)?;
        } else if words.take("ALLOW READ ACCESS") {
            (request.checking, request.access) = (Checking::LaterAndReadable, Access::Read);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Refuses what the mode does not allow, and returns the table's columns if there is one.
    fn check(&self, mode: &str, name: &TableName, server: Option<&Server>, session: &Session) -> Result<Vec<Column>> {
        let own = if server.is_none() { session.snapshot(name)? } else { None };
        let columns = match server {
            Some(server) => RemoteTable::find(server, name)?.map(|table| table.columns()),
            None => own.as_ref().map(|snapshot| snapshot.table.columns.clone()),
        };
        let (creates, is_parent) =
            (mode.ends_with("CREATE"), own.as_ref().is_some_and(|snapshot| snapshot.has_children()));
        let (problem, code) = match (mode, &columns) {
            _ if creates && !matches!(self.request.format.format, Format::Ixf | Format::Parquet) => {
                (format!("{mode} needs a file of IXF or Parquet"), "SQL3303N")
            }
            ("CREATE", Some(_)) => (format!("table {name} already exists"), "SQL0601N"),
            (_, None) if !creates => (format!("table {name} does not exist in {}", session.address()?), "SQL3304N"),
            ("REPLACE" | "REPLACE_CREATE", _) if self.is_import && is_parent => {
                (format!("table {name} is a parent, which only LOAD can replace"), "SQL3201N")
            }
            ("INSERT" | "INSERT_UPDATE", _) if self.is_import => {
                return own.iter().try_for_each(|own| own.check_settled()).map(|()| columns.unwrap_or_default());
            }
            _ => return Ok(columns.unwrap_or_default()),
        };
        Err(Error::refused(problem).coded((code, "")))
    }

    fn run(mut self, mode: &str, name: TableName, session: &mut Session, messages: &Messages) -> Result<Outcome> {
        let server = session.server()?;
        let none_stopped = || {
            Error::refused(format!("no load of table {name} has stopped before its commit")).coded(("SQL27902N", ""))
        };
        if mode == "TERMINATE" && server.is_none() {
            let count = longshore_ops::terminate(&session.database, &name)?;
            let said = format!("Gave up what had been loaded into table {name}, which is as it was before");
            return if count > 0 {
                messages.say("SQL3110N", &said).map(|()| Outcome::Command("LOAD", Some(said)))
            } else {
                Err(none_stopped())
            };
        }
        let (columns, request) = (self.check(mode, &name, server.as_deref(), session)?, &mut self.request);
        (request.replace, request.updates, request.resumes) =
            (mode.starts_with("REPLACE"), mode == "INSERT_UPDATE", mode == "RESTART");
        if matches!(mode, "RESTART" | "TERMINATE") {
            let stopped = if server.is_none() {
                longshore_ops::stopped_loads(&session.database, Some(&name))?
            } else {
                Vec::new()
            };
            let own = stopped.iter().rfind(|load| load.has_inputs_of(request)).or(stopped.last());
            request.replace = own.ok_or_else(none_stopped)?.replaces;
        }
        request.records.end = self.row_count.map_or(u64::MAX, |rows| request.records.start + rows);
        request.on_rejects = messages.on_rejects(columns, self.is_import).filter(|_| self.tells_of_rows);
        aim(request, name, server.clone(), !self.is_import)?;
        let inputs = Vec::from_iter(request.inputs.iter().map(Location::name)).join(", ");
        messages.say(
            "SQL3109N",
            format_args!(
                "{} is beginning with \"{}\".",
                request.utility,
                if self.cursor.is_some() { "a cursor" } else { &inputs }
            ),
        )?;
        let progress = &Progress::default();
        let report = match self.cursor {
            None => longshore_ops::load(request, progress)?,
            Some(declared) => {
                let cursor = declared.open(session, server.as_ref(), request.resources)?;
                // Db2 takes a cursor's columns by their position.
                request
                    .format
                    .method
                    .get_or_insert_with(|| Method::Positions((0..cursor.table.columns.len()).collect()));
                longshore_ops::load_cursor(|| Ok(cursor), request, progress)?
            }
        };
        messages.conclude(request, &report, progress);
        Ok(Outcome::Loaded(Loaded { request: self.request, report }.into()))
    }
}

/// Gives a request its table, of the server if there is one. That has its own ways with locks and copies.
pub fn aim(request: &mut LoadRequest, name: TableName, server: Option<Arc<Server>>, may_load: bool) -> Result<()> {
    let Some(server) = server else {
        request.into = Destination::Tables(vec![name]);
        return Ok(());
    };
    if request.copy_to.is_some() && server.dialect != Dialect::Db2 {
        return Err(Error::refused(format!("{} logs a load itself, and takes no COPY YES", server.dialect.system())));
    }
    let load = may_load.then(|| {
        DictionaryOption::for_db2(request.dictionary, request.copy_to.take().map(|path| path.display().to_string()))
    });
    (request.into, request.access) =
        (Destination::Live(server, name, Writing { load, ..Writing::default() }), Access::Change);
    Ok(())
}

pub fn load(utility: &'static str, mut words: Words, session: &mut Session) -> Result<Outcome> {
    let is_import = session.address().map(|_| utility == "IMPORT")?;
    words.take("CLIENT");
    let (cursor, files, format) = words.expect("FROM").and_then(|()| source(&mut words, session))?;
    let request = LoadRequest {
        inputs: files.iter().cloned().map(Location::Path).collect(),
        checking: if is_import { Checking::Rejecting } else { Checking::Later },
        is_registered: !is_import,
        limit_name: "WARNINGCOUNT",
        utility,
        ..LoadRequest::new(
            session.database.clone(),
            Destination::Tables(Vec::new()),
            Options::new(format),
            session.resources,
            compile,
        )
    };
    let mut clauses = Clauses {
        request,
        is_import,
        cursor,
        mode: None,
        table: None,
        messages: None,
        row_count: None,
        tells_of_rows: true,
    };
    while !words.is_done() {
        let is_own =
            if is_import { clauses.take_of_import(&mut words) } else { clauses.take_of_load(&mut words, session) };
        if !(is_own? || clauses.take_common(&mut words, session)?) {
            return words.refuse(&format!("this is no clause of {utility} that Longshore honours"));
        }
    }
    let Some((table, mode)) = clauses.table.take().zip(clauses.mode) else {
        return words.expected(&format!("{}, and INTO a table", MODES[usize::from(is_import)].join(" or ")));
    };
    if let Some(log) = clauses.messages.as_ref().and_then(|log| log.canonicalize().ok()).filter(|log| log.is_file())
        && files.iter().any(|file| file.canonicalize().is_ok_and(|file| file == log))
    {
        return Err(Error::refused(format!("MESSAGES would add to the input {}; name another file", log.display())));
    }
    let messages = Messages::open(clauses.messages.as_deref(), session.console)?;
    messages.note(clauses.run(mode, table, session, &messages).map_err(|error| match error.kind() {
        ErrorKind::Io { source, .. } if source.kind() == std::io::ErrorKind::NotFound => error.coded(("SQL2036N", "")),
        _ => error,
    }))
}
