//! Loading files and pipes into a table of the column store.

mod duplicates;
mod rejects;
mod replay;
mod request;

use std::time::Instant;

use longshore_core::{Batch, Column, Error, Phase, Progress, Result, Source, Table};
use longshore_formats::FileSource;
use longshore_formats::delimited::DelimitedSource;
use longshore_formats::input::Location;
use longshore_pipeline::Counts;
use longshore_store::{Budget, Database, DictionaryChoice, Load, Loading, Sample};

use self::rejects::Rejects;
use self::replay::Replay;
pub use self::request::{DictionaryOption, LoadReport, LoadRequest, RejectLimit};

/// A load under way.
struct Job<'a> {
    request: &'a LoadRequest,
    database: &'a Database,
    budget: Budget,
    rejects: Rejects,
    progress: &'a Progress,
}

/// Runs a load. If it fails, the table is as it was.
pub fn load(request: &LoadRequest, progress: &Progress) -> Result<LoadReport> {
    let (start, budget) = (Instant::now(), request.resources.budget_for_chunks(request.format.chunk)?);
    let existing = Database::open(&request.database)?;
    let snapshot = existing.as_ref().map(|database| database.snapshot(&request.table)).transpose()?.flatten();
    let declared = snapshot.as_ref().map(|snapshot| snapshot.table.clone());
    let source = FileSource::open(
        request.inputs.clone(),
        request.format.clone(),
        declared.as_ref().map(|table| table.columns.clone()),
    )?;
    let (delimited, ixf) = match &source {
        FileSource::Delimited(source) => (Some(source), None),
        FileSource::Ixf(source) => (None, Some(source)),
    };
    let rejects = Rejects::new(request, if ixf.is_some() { "ixf" } else { request.format.flavor.extension() })?;
    let database = &existing.map_or_else(|| Database::open_or_create(&request.database), Ok)?;
    let mut job = Job { request, database, budget, rejects, progress };

    let load = match snapshot {
        Some(snapshot) => Load::into_table(database, snapshot, request.replace, budget),
        None => Load::into_new_table(database, source.new_table(request.table.clone()), budget)?,
    };
    let (mut loading, mut counts) = job.pass(load, source.source(), || source.sample(budget.threads).map(as_sample))?;
    job.judge(counts)?;
    let read_again = delimited.map(|source| source.columns_to_read_again()).unwrap_or_default();
    if let Some(source) = delimited.filter(|_| !read_again.is_empty()) {
        (loading, counts) = job.second_pass(loading, counts, source)?;
    }

    let table = declared.clone().unwrap_or_else(|| source.new_table(request.table.clone()));
    let checked = loading.build(progress)?;
    let deleted = checked.duplicate_count();
    if deleted > 0 {
        duplicates::keep(&checked, &table, &source, &mut job.rejects.files, budget.threads, progress)?;
    }
    progress.begin(Phase::Commit);
    // Rejects are on disk first, so that no committed load has lost any.
    let rejects = job.rejects.files.finish()?;
    let inputs: Vec<_> = request.inputs.iter().map(Location::name).collect();
    let stored_bytes = checked.commit(&types_of(&table.columns), &inputs.join("\n"))?;
    Ok(LoadReport {
        findings: delimited.map(|source| source.findings()),
        left_out: ixf.filter(|_| declared.is_none()).map(|source| source.left_out()).unwrap_or_default(),
        read: counts.read,
        loaded: counts.read - counts.rejected,
        rejected: counts.rejected,
        deleted,
        changed: counts.changed,
        null_rows: counts.null_rows,
        notes: delimited.map_or(vec![None; table.columns.len()], |source| source.notes()),
        input_bytes: counts.bytes,
        stored_bytes,
        read_again: read_again.into_iter().map(|column| table.columns[column].name.to_string()).collect(),
        rejects,
        examples: job.rejects.files.examples().to_vec(),
        phases: progress.phases(),
        elapsed: start.elapsed(),
        threads: budget.threads,
        created: declared.is_none().then_some(table.columns),
        table: table.name,
    })
}

fn as_sample((batches, scale): (Vec<Batch>, Option<f64>)) -> Sample {
    Sample { batches, scale }
}

fn types_of(columns: &[Column]) -> Vec<longshore_core::ColumnType> {
    columns.iter().map(|column| column.ty).collect()
}

impl<'a> Job<'a> {
    /// The ANALYZE and LOAD phases.
    fn pass(
        &mut self,
        load: Load<'a>,
        source: &dyn Source,
        sample: impl FnOnce() -> Result<Sample>,
    ) -> Result<(Loading<'a>, Counts)> {
        let choice = match (self.request.dictionary, self.request.replace) {
            (Some(DictionaryOption::Only), _) => DictionaryChoice::ResetAndPin,
            (Some(DictionaryOption::Keep), _) => DictionaryChoice::Keep,
            (Some(DictionaryOption::Reset), _) | (None, true) => DictionaryChoice::Reset,
            (None, false) => DictionaryChoice::KeepUnlessOutgrown,
        };
        let loading = load.analyze(choice, sample, self.progress)?;
        if choice == DictionaryChoice::ResetAndPin {
            return match loading.has_new_dictionary() {
                true => source.skip().map(|()| (loading, Counts::default())),
                false => Err(Error::refused("the input has no good record to build a dictionary from")),
            };
        }
        self.progress.begin(Phase::Load);
        let counts = longshore_pipeline::run(
            source,
            &loading,
            self.budget.threads,
            &mut |rejects| self.rejects.keep(rejects),
            self.progress,
        )?;
        Ok((loading, counts))
    }

    fn judge(&mut self, counts: Counts) -> Result<()> {
        let LoadRequest { replace, dictionary, inputs, .. } = self.request;
        match inputs.iter().find(|input| input.is_pipe()) {
            Some(pipe) if *replace && counts.read == 0 && *dictionary != Some(DictionaryOption::Only) => {
                Err(Error::refused(format!(
                    "{} gave no records, as if its producer had failed; the table is unchanged. To empty a table, replace it from /dev/null",
                    pipe.name()
                )))
            }
            _ => self.rejects.judge(counts),
        }
    }

    /// Loads a new table again under its final types: from its files, or else from the first pass.
    fn second_pass(
        &mut self,
        first: Loading<'a>,
        counts: Counts,
        source: &DelimitedSource,
    ) -> Result<(Loading<'a>, Counts)> {
        let load =
            Load::into_new_table(self.database, Table::new(self.request.table.clone(), source.columns()), self.budget)?;
        let threads = self.budget.threads;
        if source.keeps_spellings() {
            let (types, respelled) = (types_of(&source.columns()), source.columns_to_read_again());
            let replay = Replay { draft: first.draft()?, types, respelled, conventions: source.conventions() };
            return Ok((self.pass(load, &replay.source(), || replay.sample())?.0, counts));
        }
        drop(first);
        self.rejects = Rejects::new(self.request, self.request.format.flavor.extension())?;
        let again = source.reopen()?;
        let (loading, recount) = self.pass(load, &again, || again.sample(threads).map(as_sample))?;
        if recount.read != counts.read || again.columns() != source.columns() {
            return Err(Error::refused("the input changed while it was being loaded"));
        }
        Ok((loading, recount))
    }
}
