//! Consistency points, and going on from the last one.
//!
//! At a point the workers have finished all splits so far. Their pages and rejects are made durable, and the catalog
//! notes them with the place in the input. None of it is visible before the one commit, which removes the note.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use longshore_core::{Error, IoContext, Result, Source, TableName};
use longshore_formats::input::Location;
use longshore_pipeline::{Counts, SavedRejects};
use longshore_store::{Database, Loading, Restart, Snapshot, Unfinished, Written};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{DictionaryOption, Job, LoadRequest};
use crate::generate::{Generators, Made};

/// Without a SAVECOUNT, the least time between two points.
const USUAL_INTERVAL: Duration = Duration::from_secs(2);
/// The time between two points is at least this many times what the first of them took.
const PATIENCE: u32 = 50;
const PATIENCE_WITH_SAVECOUNT: u32 = 20;

#[derive(Serialize, Deserialize)]
struct Notes {
    inputs: Vec<String>,
    replaces: bool,
    point: Option<Point>,
}

#[derive(Serialize, Deserialize)]
struct Point {
    fingerprint: String,
    /// The database may have said so, and not the request.
    is_lenient: Option<bool>,
    bookmark: String,
    counts: Counts,
    rejects: SavedRejects,
    made: Made,
}

/// A load that has stopped before its commit.
#[derive(Clone, Debug)]
pub struct Stopped {
    /// Its table.
    pub table: TableName,
    /// Its inputs, or none for a cursor.
    pub inputs: Vec<String>,
    /// Whether it was to replace the table's rows.
    pub replaces: bool,
    /// The records up to its last consistency point.
    pub records: u64,
    /// The bytes that it keeps of those.
    pub bytes: u64,
}

impl Stopped {
    /// Whether a request names the same inputs.
    pub fn has_inputs_of(&self, request: &LoadRequest) -> bool {
        self.inputs == input_names(request)
    }
}

/// The consistency points of one load.
#[derive(Default)]
pub struct Points<'d> {
    /// Set once the catalog knows of the load.
    pub restart: Option<Restart<'d>>,
    /// What tells its files and their options from any others. A pipe or a cursor has none, and gets no points.
    fingerprint: Option<String>,
    /// What a stopped load had written, and where it stood.
    pub written: Option<Written>,
    point: Option<Point>,
    /// When a load of the same files has committed, if this one was to resume that.
    pub committed: Option<String>,
    /// What a user should know.
    pub notes: Vec<String>,
    /// The counts that it has gone on from.
    pub resumed: Counts,
    /// What the last point took.
    cost: Duration,
}

fn notes_of(load: &Unfinished) -> Result<Notes> {
    serde_json::from_str(&load.notes)
        .map_err(|error| Error::refused(format!("an unfinished load makes no sense: {error}")))
}

fn stopped(database: &Database, table: Option<&TableName>) -> Result<Vec<(Unfinished, Notes)>> {
    let mut loads = database.unfinished()?;
    loads.retain(|load| table.is_none_or(|table| load.table.is_same(table)) && !database.is_running(&load.id));
    loads.into_iter().map(|load| notes_of(&load).map(|notes| (load, notes))).collect()
}

fn discard(database: &Database, id: &str) -> Result<()> {
    database.take_over(id)?.map_or(Ok(()), |(restart, load)| restart.discard(load.written.as_ref()))
}

/// The stopped loads of a database or of one of its tables, oldest first.
pub fn stopped_loads(path: &Path, table: Option<&TableName>) -> Result<Vec<Stopped>> {
    let loads = Database::open(path)?.map_or(Ok(Vec::new()), |database| stopped(&database, table))?;
    let describe = |(load, Notes { inputs, replaces, point }): (Unfinished, Notes)| Stopped {
        records: point.map_or(0, |point| point.counts.read),
        bytes: load.written.map_or(0, |written| written.bytes()),
        table: load.table,
        inputs,
        replaces,
    };
    Ok(loads.into_iter().map(describe).collect())
}

/// Gives up a table's stopped loads, and returns how many there were.
pub fn terminate(path: &Path, table: &TableName) -> Result<usize> {
    let Some(database) = Database::open(path)? else { return Ok(0) };
    let loads = stopped(&database, Some(table))?;
    loads.iter().try_for_each(|(load, _)| discard(&database, &load.id)).map(|()| loads.len())
}

pub(super) fn input_names(request: &LoadRequest) -> Vec<String> {
    let name = |input: &Location| match input {
        Location::Path(path) => std::path::absolute(path).unwrap_or(path.clone()).display().to_string(),
        other => other.name(),
    };
    request.inputs.iter().map(name).collect()
}

fn fingerprint(request: &LoadRequest) -> Result<Option<String>> {
    let mut facts =
        format!("{:?}", (&request.format, request.lenient, request.replace, &request.records, request.updates));
    for input in &request.inputs {
        let Location::Path(path) = input else { return Ok(None) };
        let Some(file) = Some(path.metadata().doing("read", path)?).filter(|file| file.is_file()) else {
            return Ok(None);
        };
        facts += &format!(
            "{:?}",
            (file.ino(), file.len(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec())
        );
    }
    Ok((!request.inputs.is_empty()).then(|| format!("{:032x}", xxh3_128(facts.as_bytes()))))
}

impl<'d> Points<'d> {
    /// Finds the load to go on with, or else gives up those that this one makes needless.
    pub fn begin(
        request: &LoadRequest,
        database: &'d Database,
        name: &TableName,
        table: Option<&Snapshot>,
    ) -> Result<Self> {
        let (mut points, inputs) =
            (Self { fingerprint: fingerprint(request)?, ..Self::default() }, input_names(request));
        let (mut loads, start_over) = (stopped(database, Some(name))?, "load it from the start");
        let is_same = |notes: &Notes| notes.inputs == inputs;
        loads.sort_by_key(|(_, notes)| is_same(notes));
        if request.resumes {
            let is_running =
                |load: &Unfinished| load.table.is_same(name) && notes_of(load).is_ok_and(|notes| is_same(&notes));
            let busy = || Error::refused(format!("that load of table {name} is still running"));
            match loads.pop() {
                Some((load, notes)) if is_same(&notes) || request.is_registered => {
                    let (restart, load) = database.take_over(&load.id)?.ok_or_else(busy)?;
                    (points.point, points.written, points.restart) =
                        (notes_of(&load)?.point, load.written, Some(restart));
                }
                _ if database.unfinished()?.iter().any(is_running) => return Err(busy()),
                _ if points.fingerprint.is_none() => {
                    return Err(Error::usage(format!(
                        "a pipe or a cursor cannot be read twice, so it has no consistency points; {start_over}"
                    )));
                }
                _ => points.committed = points.committed_to(database, table, &inputs)?,
            }
            if points.point.as_ref().is_some_and(|point| Some(&point.fingerprint) != points.fingerprint.as_ref()) {
                return Err(Error::refused(format!(
                    "the input or its options have changed since the load of table {name} stopped; {start_over}"
                )));
            }
            points.notes.push(match (&points.point, &points.committed) {
                (Some(point), _) => format!("Went on from the consistency point after record {}", point.counts.read),
                (_, Some(time)) => format!("Nothing was left to do, as that load has committed at {time} UTC"),
                _ => "Began at the first record, as there was no consistency point".into(),
            });
        }
        for (load, _) in loads.iter().filter(|(_, notes)| !request.resumes && (is_same(notes) || notes.point.is_none()))
        {
            discard(database, &load.id)?;
        }
        // If these files are appended once more, the earlier commit must not pass for that of this load.
        let is_repeated =
            !request.resumes && !request.replace && points.committed_to(database, table, &inputs)?.is_some();
        if (request.is_registered || is_repeated) && points.restart.is_none() && points.committed.is_none() {
            points.save(database, name, None, &Notes { inputs, replaces: request.replace, point: None })?;
        }
        Ok(points)
    }

    /// The time and the number of records that must both have come before the next point, if the load takes any.
    pub fn next_due(&self, savecount: Option<u64>, counts: Counts) -> Option<(Instant, u64)> {
        let interval = match savecount {
            Some(_) => self.cost * PATIENCE_WITH_SAVECOUNT,
            None => (self.cost * PATIENCE).max(USUAL_INTERVAL),
        };
        let records = counts.read.saturating_add(savecount.unwrap_or(0));
        self.fingerprint.is_some().then(|| (Instant::now() + interval, records))
    }

    fn save(
        &mut self,
        database: &'d Database,
        name: &TableName,
        written: Option<Written>,
        notes: &Notes,
    ) -> Result<()> {
        self.restart(database)?.save(name, written, serde_json::to_string(notes).map_err(Error::refused)?)
    }

    fn restart(&mut self, database: &'d Database) -> Result<&Restart<'d>> {
        let restart = self.restart.take().map_or_else(|| Restart::new(database), Ok)?;
        Ok(self.restart.insert(restart))
    }

    /// When a load of the same files and options has last committed to a table.
    fn committed_to(&self, database: &Database, table: Option<&Snapshot>, inputs: &[String]) -> Result<Option<String>> {
        match table {
            Some(table) if self.fingerprint.is_some() => database.committed_from(&table.id, &self.source(inputs)),
            _ => Ok(None),
        }
    }

    fn source(&self, inputs: &[String]) -> String {
        Vec::from_iter(inputs.iter().chain(&self.fingerprint).map(String::as_str)).join("\n")
    }

    /// What the commit says was loaded.
    pub fn source_of(&self, request: &LoadRequest) -> String {
        self.source(&input_names(request))
    }
}

impl Job<'_> {
    /// Whether it is a load that can have points.
    pub(super) fn has_points(&self, names: &[TableName]) -> bool {
        let LoadRequest { into, part, dictionary, .. } = self.request;
        matches!(into, super::Destination::Tables(_))
            && names.len() == 1
            && part.is_none()
            && *dictionary != Some(DictionaryOption::Only)
    }

    /// Goes to the last point of a stopped load, if there is one, and returns its counts.
    pub(super) fn go_to_point(
        &mut self,
        points: &mut Points,
        loading: &Loading,
        generators: &Generators,
    ) -> Result<Counts> {
        let (Some(Point { is_lenient, bookmark, counts, rejects, made, .. }), Some(restart)) =
            (points.point.take(), &points.restart)
        else {
            return Ok(Counts::default());
        };
        if is_lenient == Some(!self.source.options.rules.lenient) {
            return Err(Error::refused(
                "the database's LENIENT setting has changed since the load stopped; load it from the start",
            ));
        }
        generators.restore(made, || loading.take_turn())?;
        self.rejects.restore(rejects, restart.folder(), counts.rejected)?;
        self.source.seek(serde_json::from_str(&bookmark).map_err(Error::refused)?)?;
        self.window.resume(counts.read);
        let (done, total) = self.window.progress();
        self.progress.set(done, total);
        self.progress.set_rows(counts.read, counts.rejected);
        self.progress.inherit();
        points.resumed = counts;
        Ok(counts)
    }

    /// Takes a point, once all splits so far are written.
    pub(super) fn take_point<'d>(
        &mut self,
        database: &'d Database,
        points: &mut Points<'d>,
        loading: &Loading,
        generators: &Generators,
        counts: Counts,
    ) -> Result<()> {
        let start = Instant::now();
        let written = loading.written()?;
        let point = Point {
            fingerprint: points.fingerprint.clone().unwrap_or_default(),
            is_lenient: Some(self.source.options.rules.lenient),
            bookmark: self.source.bookmark().unwrap_or_default().to_string(),
            rejects: self.rejects.files.save(points.restart(database)?.folder())?,
            made: generators.made(),
            counts,
        };
        let notes = Notes { inputs: input_names(self.request), replaces: self.request.replace, point: Some(point) };
        points.save(database, &generators.table().name, Some(written), &notes)?;
        points.cost = start.elapsed();
        Ok(())
    }
}
