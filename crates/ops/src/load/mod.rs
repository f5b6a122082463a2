//! Loading files, pipes and cursors into [`tables`] of the column store or a [`live`] database, or [`convert`]ing them to a file.

mod cluster;
mod convert;
pub(crate) mod duplicates;
mod fill;
mod live;
mod parts;
pub(crate) mod rejects;
mod replay;
mod request;
mod restart;
mod router;
mod screen;
mod standing;
mod tables;
mod window;

use std::time::{Instant, SystemTime};

use longshore_core::{Column, Cursor, Error, Phase, Progress, Reject, Result, Source, Table, Target};
use longshore_formats::{LoadSource, Options};
use longshore_pipeline::{Counts, RejectPaths};
use longshore_remote::{RemoteTable, Writing};
use longshore_store::{Access, Budget, Database, Snapshot};

pub use self::parts::load_parts;
use self::rejects::Rejects;
pub use self::request::{
    Checking, Destination, DictionaryOption, LoadReport, LoadRequest, OnRejects, RejectLimit, TableReport,
};
pub use self::restart::{Stopped, stopped_loads, terminate};
use self::window::Window;
use crate::generate::Generators;
use crate::status;

/// Starts the cursor that a load reads.
pub type OpenCursor<'a> = Box<dyn FnOnce() -> Result<Cursor> + 'a>;
/// A load, and its cursor unless it has inputs.
type Feed<'a> = (&'a LoadRequest, Option<OpenCursor<'a>>);

/// A load under way.
struct Job<'a> {
    request: &'a LoadRequest,
    source: &'a LoadSource,
    /// The records of that which are wanted.
    window: &'a Window<'a>,
    /// The loads into other parts of its table, which commit with it.
    further: Vec<Feed<'a>>,
    budget: Budget,
    rejects: Rejects,
    progress: &'a Progress,
    start: Instant,
    /// Where it has run.
    notes: Vec<String>,
}

/// Runs a load. If it fails, every table and file is as it was.
pub fn load(request: &LoadRequest, progress: &Progress) -> Result<LoadReport> {
    announced((request, None), Vec::new(), progress)
}

/// The same from a cursor, which `open` starts once the target is known to be there.
pub fn load_cursor(
    open: impl FnOnce() -> Result<Cursor>,
    request: &LoadRequest,
    progress: &Progress,
) -> Result<LoadReport> {
    announced((request, Some(Box::new(open))), Vec::new(), progress)
}

fn announced(first: Feed, further: Vec<Feed>, progress: &Progress) -> Result<LoadReport> {
    let (utility, (database, table, description)) = (first.0.utility, first.0.outline());
    status::announce((utility, description), (&database, table), progress, || run(first, further, progress))
}

fn open((request, cursor): Feed, is_lenient: bool, chunk: usize, columns: &[Option<&[Column]>]) -> Result<LoadSource> {
    let mut format = Options { chunk, ..request.format.clone() };
    (format.rules.lenient, format.rules.now) = (request.lenient.unwrap_or(is_lenient), Some(SystemTime::now()));
    match cursor {
        Some(open) => LoadSource::of_cursor(open()?, &format, columns[0]),
        None => LoadSource::open(request.inputs.clone(), format, columns),
    }
}

/// A distributed table divides each chunk among its partitions, so its chunks are twice the usual size. They grow no
/// further, so that memory does not grow with the number of partitions.
fn chunk_size(request: &LoadRequest, tables: &[Option<Snapshot>]) -> usize {
    let chunk = request.format.chunk;
    if chunk != Options::CHUNK || tables.iter().flatten().all(|snapshot| snapshot.table.partitions == 1) {
        return chunk;
    }
    request.resources.memory.map_or(usize::MAX, |memory| (memory / 64) as usize).clamp(chunk, 2 * chunk)
}

/// Refuses what a request's target cannot do, before any input is touched.
fn check(request: &LoadRequest) -> Result<()> {
    if !matches!(request.into, Destination::Tables(_)) {
        let own = [
            (request.resumes, "resumed"),
            (request.updates, "an update"),
            (request.part.is_some(), "of one part"),
            (request.access != Access::Change, "exclusive"),
        ];
        if let Some((_, what)) = own.iter().find(|(is_asked, _)| *is_asked) {
            return Err(Error::usage(format!("only a load into a Longshore database can be {what}")));
        }
    }
    request.resources.budget()?;
    match &request.into {
        Destination::File(file) => convert::check(request, file),
        Destination::Live(..) if request.exception.is_some() => {
            Err(Error::usage("a live target keeps refused rows as rejects, and takes no exception table"))
        }
        _ => Ok(()),
    }
}

fn run((request, cursor): Feed, further: Vec<Feed>, progress: &Progress) -> Result<LoadReport> {
    check(request)?;
    let (start, mut remote) = (Instant::now(), None);
    // A conversion takes from a database only what a LOAD statement leaves to its table.
    let names = match (&request.into, &request.format.control) {
        (Destination::Tables(names), _) => &names[..],
        (Destination::File(_), control) => control.as_ref().map_or(&[][..], |control| &control.tables),
        (Destination::Live(server, name, _), _) => {
            remote = RemoteTable::find(server, name)?;
            &[]
        }
    };
    let existing = if names.is_empty() { None } else { Database::open(&request.database)? };
    let snapshot = |name| match &existing {
        Some(database) if matches!(request.into, Destination::Tables(_)) => {
            // The rows of a part that is replaced must stay as they are found.
            let holds_part =
                request.part.is_some() && request.access == Access::Change && parts::replaces_any(request, &further);
            database.snapshot_allowing(name, if holds_part { Access::Read } else { request.access })
        }
        database => database.as_ref().map_or(Ok(None), |database| database.snapshot(name)),
    };
    let snapshots = names.iter().map(snapshot).collect::<Result<Vec<_>>>()?;
    let remote_columns = remote.as_ref().map(RemoteTable::columns);
    let mut columns: Vec<Option<&[Column]>> =
        snapshots.iter().map(|snapshot| Some(&snapshot.as_ref()?.table.columns[..])).collect();
    columns.resize(columns.len().max(1), remote_columns.as_deref());

    let is_lenient = existing.as_ref().map_or(Ok(false), Database::is_lenient)?;
    let chunk = chunk_size(request, &snapshots);
    let source = &open((request, cursor), is_lenient, chunk, &columns)?;
    let budget = request.resources.budget_for_chunks(chunk)?;
    let job = Job {
        request,
        source,
        window: &Window::new(source.source(), request.records.clone()),
        further: further
            .into_iter()
            .map(|(request, cursor)| (request, cursor.map(|open| open as OpenCursor)))
            .collect(),
        budget,
        rejects: Rejects::new(request, source)?,
        progress,
        start,
        notes: Vec::new(),
    };
    match &request.into {
        Destination::Live(server, name, writing) => {
            job.into_live(server, name, remote, &Writing { replaces: request.replace, ..writing.clone() })
        }
        Destination::File(file) => {
            job.convert(file, snapshots.into_iter().flatten().next().map(|snapshot| snapshot.table))
        }
        Destination::Tables(_) => job.into_tables(
            &existing.map_or_else(|| Database::open_or_create(&request.database), Ok)?,
            names,
            snapshots,
        ),
    }
}

impl Job<'_> {
    fn generators(&self, index: usize, table: &Table) -> Result<Generators> {
        Generators::new(table, self.source.intakes(index), self.request.compile)
    }

    /// A LOAD phase that runs on this machine and takes no consistency points.
    fn run(&mut self, source: &dyn Source, target: &dyn Target, threads: usize) -> Result<Counts> {
        self.progress.begin(Phase::Load);
        let keep = &mut |rejects: &[Reject]| self.rejects.keep(rejects);
        let counts = longshore_pipeline::run(source, target, threads, keep, self.progress)?;
        self.check_end().map(|()| counts)
    }

    fn judge(&mut self, counts: Counts) -> Result<()> {
        self.rejects.judge(self.request, counts)
    }

    fn check_end(&self) -> Result<()> {
        if self.window.is_passed() { Ok(()) } else { self.source.check_end() }
    }

    fn report(
        &self,
        tables: Vec<TableReport>,
        counts: Counts,
        stored_bytes: u64,
        rejects: Option<RejectPaths>,
    ) -> LoadReport {
        LoadReport {
            findings: self.source.delimited().map(|source| source.findings()),
            read: counts.read,
            skipped: counts.skipped,
            resumed: (0, 0),
            updated: 0,
            loaded: counts.accepted(),
            rejected: counts.rejected,
            changed: counts.changed,
            null_rows: counts.null_rows,
            input_bytes: counts.bytes,
            examples: self.rejects.files.examples().to_vec(),
            phases: self.progress.phases(),
            elapsed: self.start.elapsed(),
            threads: self.budget.threads,
            deleted: 0,
            notes: self
                .source
                .cursor()
                .into_iter()
                .flat_map(|cursor| &cursor.notes)
                .chain(&self.notes)
                .cloned()
                .collect(),
            left_out: Vec::new(),
            read_again: Vec::new(),
            beside: Vec::new(),
            tables,
            stored_bytes,
            rejects,
        }
    }
}
