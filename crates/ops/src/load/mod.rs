//! Loading files, pipes and cursors into [`tables`] of the column store or a [`live`] database, or [`convert`]ing them to a file.

mod convert;
pub(crate) mod duplicates;
mod live;
mod rejects;
mod replay;
mod request;
mod router;
mod standing;
mod tables;

use std::time::Instant;

use longshore_core::{Column, Cursor, Error, Phase, Progress, Result, Source, Table, Target};
use longshore_formats::{LoadSource, Options};
use longshore_pipeline::{Counts, RejectPaths};
use longshore_remote::{RemoteTable, Writing};
use longshore_store::{Budget, Database};

use self::rejects::Rejects;
pub use self::request::{Checking, Destination, DictionaryOption, LoadReport, LoadRequest, RejectLimit, TableReport};
use crate::generate::Generators;

/// A load under way.
struct Job<'a> {
    request: &'a LoadRequest,
    source: &'a LoadSource,
    budget: Budget,
    rejects: Rejects,
    progress: &'a Progress,
    start: Instant,
}

/// Runs a load. If it fails, every table and file is as it was.
pub fn load(request: &LoadRequest, progress: &Progress) -> Result<LoadReport> {
    run(request, progress, |format, columns| LoadSource::open(request.inputs.clone(), format, columns))
}

/// The same from a cursor, which `open` starts once the target is known to be there.
pub fn load_cursor(
    open: impl FnOnce() -> Result<Cursor>,
    request: &LoadRequest,
    progress: &Progress,
) -> Result<LoadReport> {
    run(request, progress, |format, columns| LoadSource::of_cursor(open()?, &format, columns[0]))
}

fn run(
    request: &LoadRequest,
    progress: &Progress,
    open: impl FnOnce(Options, &[Option<&[Column]>]) -> Result<LoadSource>,
) -> Result<LoadReport> {
    let (start, budget) = (Instant::now(), request.resources.budget_for_chunks(request.format.chunk)?);
    let mut remote = None;
    // A conversion takes from a database only what a LOAD statement leaves to its table.
    let names = match (&request.into, &request.format.control) {
        (Destination::Tables(names), _) => &names[..],
        (Destination::File(file), control) => {
            convert::check(request, file).map(|()| control.as_ref().map_or(&[][..], |control| &control.tables))?
        }
        (Destination::Live(..), _) if request.exception.is_some() => {
            return Err(Error::usage("a live target keeps refused rows as rejects, and takes no exception table"));
        }
        (Destination::Live(server, name, _), _) => {
            remote = RemoteTable::find(server, name)?;
            &[]
        }
    };
    let existing = if names.is_empty() { None } else { Database::open(&request.database)? };
    let snapshot = |name| existing.as_ref().map(|database| database.snapshot(name)).transpose().map(Option::flatten);
    let snapshots = names.iter().map(snapshot).collect::<Result<Vec<_>>>()?;
    let remote_columns = remote.as_ref().map(RemoteTable::columns);
    let mut columns: Vec<Option<&[Column]>> =
        snapshots.iter().map(|snapshot| Some(&snapshot.as_ref()?.table.columns[..])).collect();
    columns.resize(columns.len().max(1), remote_columns.as_deref());

    let mut format = request.format.clone();
    format.rules.lenient =
        request.lenient.map_or_else(|| existing.as_ref().map_or(Ok(false), Database::is_lenient), Ok)?;
    let source = &open(format, &columns)?;
    let job = Job {
        request,
        source,
        budget,
        rejects: Rejects::new(request, source.rejects_format.extension())?,
        progress,
        start,
    };
    match &request.into {
        Destination::Live(server, name, writing) => {
            job.into_live(server, name, remote, &Writing { replaces: request.replace, ..writing.clone() })
        }
        Destination::File(file) => {
            job.convert(file, snapshots.into_iter().flatten().next().map(|snapshot| snapshot.table))
        }
        _ => job.into_tables(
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

    /// The LOAD phase.
    fn run(&mut self, source: &dyn Source, target: &dyn Target, threads: usize) -> Result<Counts> {
        self.progress.begin(Phase::Load);
        let counts =
            longshore_pipeline::run(source, target, threads, &mut |rejects| self.rejects.keep(rejects), self.progress)?;
        self.source.check_end().map(|()| counts)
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
            loaded: counts.read - counts.rejected,
            rejected: counts.rejected,
            changed: counts.changed,
            null_rows: counts.null_rows,
            input_bytes: counts.bytes,
            examples: self.rejects.files.examples().to_vec(),
            phases: self.progress.phases(),
            elapsed: self.start.elapsed(),
            threads: self.budget.threads,
            deleted: 0,
            notes: self.source.cursor().map(|cursor| cursor.notes.clone()).unwrap_or_default(),
            left_out: Vec::new(),
            read_again: Vec::new(),
            beside: Vec::new(),
            tables,
            stored_bytes,
            rejects,
        }
    }
}
