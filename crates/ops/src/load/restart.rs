//! Consistency points, and going on from the last one.
//!
//! At a point the workers have finished all splits so far. Their pages and rejects are made durable, and the catalog
//! notes them with the place in the input. None of it is visible before the one commit, which removes the note.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use longshore_core::{Error, IoContext, Phase, Progress, Result, Source, Split, TableName};
use longshore_formats::input::Location;
use longshore_pipeline::{Counts, SavedRejects};
use longshore_store::{Database, Loading, Restart, Snapshot, Unfinished, Written};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{DictionaryOption, Job, LoadRequest};
use crate::cluster::dispatch::Dispatch;
use crate::generate::{Generators, Made};

/// Without a SAVECOUNT, the least time between two points.
const USUAL_INTERVAL: Duration = Duration::from_secs(2);
/// The time between two points is at least this many times what the first of them took, without a SAVECOUNT and with one.
const PATIENCE: [u32; 2] = [50, 20];

#[derive(Serialize, Deserialize)]
struct Notes {
    inputs: Vec<String>,
    replaces: bool,
    point: Option<Point>,
}

#[derive(Serialize, Deserialize)]
struct Point {
    fingerprint: String,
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
    pub fingerprint: Option<String>,
    /// What a stopped load had written, and where it stood.
    pub written: Option<Written>,
    point: Option<Point>,
    /// When a load of the same files has committed, if this one was to resume that.
    pub committed: Option<String>,
    /// What a user should know.
    pub notes: Vec<String>,
    /// The counts that it has gone on from.
    pub resumed: Counts,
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
                _ => {
                    let committed = table.map(|table| database.committed_from(&table.id, &points.source(&inputs)));
                    points.committed = committed.transpose()?.flatten();
                }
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
        if request.is_registered && points.restart.is_none() && points.committed.is_none() {
            points.save(database, name, None, Notes { inputs, replaces: request.replace, point: None })?;
        }
        Ok(points)
    }

    fn save(&mut self, database: &'d Database, name: &TableName, written: Option<Written>, notes: Notes) -> Result<()> {
        self.restart(database)?.save(name, written, serde_json::to_string(&notes).map_err(Error::refused)?)
    }

    fn restart(&mut self, database: &'d Database) -> Result<&Restart<'d>> {
        let restart = self.restart.take().map_or_else(|| Restart::new(database), Ok)?;
        Ok(self.restart.insert(restart))
    }

    fn source(&self, inputs: &[String]) -> String {
        Vec::from_iter(inputs.iter().chain(&self.fingerprint).map(String::as_str)).join("\n")
    }

    /// What the commit says was loaded.
    pub fn source_of(&self, request: &LoadRequest) -> String {
        self.source(&input_names(request))
    }
}

/// A source that pauses when a point is due.
struct Stretch<'a> {
    source: &'a dyn Source,
    is_due: &'a (dyn Fn() -> bool + Sync),
    has_begun: AtomicBool,
    has_ended: AtomicBool,
}

impl Source for Stretch<'_> {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        if self.has_begun.swap(true, Relaxed) && (self.is_due)() {
            return Ok(None);
        }
        self.source.next_split().inspect(|split| self.has_ended.store(split.is_none(), Relaxed))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        self.source.progress()
    }

    fn cancel(&self) {
        self.source.cancel();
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

    /// The LOAD phase into one table, from the last point if there is one.
    pub(super) fn run_with_points<'d>(
        &mut self,
        (database, name): (&'d Database, &TableName),
        points: &mut Points<'d>,
        source: &dyn Source,
        (loading, generators, creates): (&Loading, &Generators, bool),
    ) -> Result<Counts> {
        let (request, reader, progress): (_, _, &Progress) = (self.request, self.source, self.progress);
        progress.begin(Phase::Load);
        if let Some((Point { bookmark, counts, rejects, made, .. }, restart)) =
            points.point.take().zip(points.restart.as_ref())
        {
            generators.restore(made, || loading.take_turn())?;
            self.rejects.restore(rejects, restart.folder(), counts.rejected)?;
            reader.seek(serde_json::from_str(&bookmark).map_err(Error::refused)?)?;
            self.window.resume(counts.read);
            let (done, total) = source.progress();
            progress.set(done, total);
            progress.set_rows(counts.read, counts.rejected);
            progress.inherit();
            points.resumed = counts;
        }
        let (mut counts, mut cost) = (points.resumed, Duration::ZERO);
        let mut dispatch = self.dispatch(loading, generators.table(), (1, creates))?;
        loop {
            let interval = request.savecount.map_or((cost * PATIENCE[0]).max(USUAL_INTERVAL), |_| cost * PATIENCE[1]);
            let (due, rows) = (Instant::now() + interval, counts.read.saturating_add(request.savecount.unwrap_or(0)));
            let is_due = &|| Instant::now() >= due && progress.counters().2 >= rows && reader.bookmark().is_some();
            let stretch = Stretch { source, is_due, has_begun: false.into(), has_ended: false.into() };
            match &mut dispatch {
                Some(dispatch) => loop {
                    counts = dispatch.run_some(counts, &mut |rejects| self.rejects.keep(rejects), progress)?;
                    let (done, total) = source.progress();
                    progress.set(done, total);
                    if dispatch.is_done() || is_due() {
                        break;
                    }
                },
                None => counts = self.run_after(counts, &stretch, loading, self.budget.threads)?,
            }
            if dispatch.as_ref().map_or(stretch.has_ended.into_inner(), Dispatch::is_done) {
                self.notes.extend(dispatch.as_ref().map(Dispatch::note));
                return self.check_end().map(|()| counts);
            }
            let (start, written) = (Instant::now(), Some(loading.written()?));
            let point = Point {
                fingerprint: points.fingerprint.clone().unwrap_or_default(),
                bookmark: reader.bookmark().unwrap_or_default().to_string(),
                rejects: self.rejects.files.save(points.restart(database)?.folder())?,
                made: generators.made(),
                counts,
            };
            points.save(
                database,
                name,
                written,
                Notes { inputs: input_names(request), replaces: request.replace, point: Some(point) },
            )?;
            cost = start.elapsed();
        }
    }
}
