//! Loading files and pipes into [`tables`] of the column store, or [`convert`]ing them to another file.

mod convert;
pub(crate) mod duplicates;
mod rejects;
mod replay;
mod request;
mod router;
mod standing;
mod tables;

use std::time::Instant;

use longshore_core::{Column, Phase, Progress, Result, Source, Table, Target};
use longshore_formats::FileSource;
use longshore_pipeline::{Counts, RejectPaths};
use longshore_store::{Budget, Database};

use self::rejects::Rejects;
pub use self::request::{Checking, Destination, DictionaryOption, LoadReport, LoadRequest, RejectLimit, TableReport};
use crate::generate::Generators;

/// A load under way.
struct Job<'a> {
    request: &'a LoadRequest,
    source: &'a FileSource,
    budget: Budget,
    rejects: Rejects,
    progress: &'a Progress,
    start: Instant,
}

/// Runs a load. If it fails, every table and file is as it was.
pub fn load(request: &LoadRequest, progress: &Progress) -> Result<LoadReport> {
    let (start, budget) = (Instant::now(), request.resources.budget_for_chunks(request.format.chunk)?);
    let existing = Database::open(&request.database)?;
    // A conversion takes from a database only what a LOAD statement leaves to its table.
    let names = match (&request.into, &request.format.control) {
        (Destination::Tables(names), _) => &names[..],
        (Destination::File(file), control) => {
            convert::check(request, file).map(|()| control.as_ref().map_or(&[][..], |control| &control.tables))?
        }
    };
    let snapshot = |name| existing.as_ref().map(|database| database.snapshot(name)).transpose().map(Option::flatten);
    let snapshots = names.iter().map(snapshot).collect::<Result<Vec<_>>>()?;
    let mut columns: Vec<Option<&[Column]>> =
        snapshots.iter().map(|snapshot| Some(&snapshot.as_ref()?.table.columns[..])).collect();
    columns.resize(columns.len().max(1), None);

    let (mut format, setting) = (request.format.clone(), existing.as_ref().filter(|_| !names.is_empty()));
    format.rules.lenient = request.lenient.map_or_else(|| setting.map_or(Ok(false), Database::is_lenient), Ok)?;
    let source = &FileSource::open(request.inputs.clone(), format, &columns)?;
    let job = Job {
        request,
        source,
        budget,
        rejects: Rejects::new(request, source.rejects_format.extension())?,
        progress,
        start,
    };
    match &request.into {
        Destination::File(file) => {
            job.convert(file, snapshots.into_iter().flatten().next().map(|snapshot| snapshot.table))
        }
        Destination::Tables(names) => job.into_tables(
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
            left_out: Vec::new(),
            read_again: Vec::new(),
            beside: Vec::new(),
            tables,
            stored_bytes,
            rejects,
        }
    }
}
