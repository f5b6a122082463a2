//! A load into the column store, from ANALYZE to the commit.

use std::cell::OnceCell;

use longshore_core::{Decoded, Error, Phase, Result, Source, Table, TableName};
use longshore_formats::Mode;
use longshore_formats::delimited::DelimitedSource;
use longshore_formats::input::Location;
use longshore_pipeline::Counts;
use longshore_store::{Checked, Database, DictionaryChoice, Load, Loading, Sample, Snapshot};

use super::rejects::Rejects;
use super::replay::Replay;
use super::router::Router;
use super::{DictionaryOption, Job, LoadReport, LoadRequest, TableReport, duplicates};
use crate::generate::Generating;
use crate::integrity::exceptions;

/// A load that is ready for its commit.
pub(super) struct Filled<'d> {
    pub loads: Vec<Checked<'d>>,
    tables: Vec<TableReport>,
    pub counts: Counts,
    deleted: u64,
    read_again: Vec<String>,
}

fn sample_for(table: usize, (decoded, scale): &(Vec<Decoded>, Option<f64>)) -> Sample {
    Sample { batches: decoded.iter().map(|decoded| decoded.rows_for(table).clone()).collect(), scale: *scale }
}

impl Job<'_> {
    /// Loads the named tables, of which those that exist have a snapshot.
    pub(super) fn into_tables(
        mut self,
        database: &Database,
        names: &[TableName],
        snapshots: Vec<Option<Snapshot>>,
    ) -> Result<LoadReport> {
        let Filled { loads, tables, counts, deleted, read_again } = self.fill_tables(database, names, snapshots)?;
        self.progress.begin(Phase::Commit);
        // Rejects are on disk first, so that no committed load has lost any.
        let rejects = self.rejects.files.finish()?;
        let inputs = self
            .request
            .inputs
            .iter()
            .map(Location::name)
            .chain(self.source.cursor().map(|cursor| cursor.name().into()));
        let stored_bytes = Checked::commit(loads, &Vec::from_iter(inputs).join("\n"))?;
        let left_out = if tables[0].created.is_some() { self.source.left_out() } else { Vec::new() };
        Ok(LoadReport { deleted, left_out, read_again, ..self.report(tables, counts, stored_bytes, rejects) })
    }

    /// All of that but the commit.
    pub(super) fn fill_tables<'d>(
        &mut self,
        database: &'d Database,
        names: &[TableName],
        snapshots: Vec<Option<Snapshot>>,
    ) -> Result<Filled<'d>> {
        let (request, source, threads) = (self.request, self.source, self.budget.threads);
        let is_new: Vec<_> = snapshots.iter().map(Option::is_none).collect();
        let (mut loadings, mut generators, sampled) = (Vec::new(), Vec::new(), OnceCell::new());
        for (index, (name, snapshot)) in names.iter().zip(snapshots).enumerate() {
            let table = snapshot
                .as_ref()
                .map_or_else(|| source.new_table(index, name.clone(), false), |snapshot| snapshot.table.clone());
            generators.push(self.generators(index, &table)?);
            let load = match snapshot {
                Some(snapshot) => self
                    .check_mode(&snapshot)
                    .map(|()| Load::into_table(database, snapshot, request.replace, self.budget))?,
                None => Load::into_new_table(database, table, self.budget)?,
            };
            let sample = || match sampled.get() {
                Some(sampled) => Ok(sample_for(index, sampled)),
                None => source.sample(threads).map(|taken| sample_for(index, sampled.get_or_init(|| taken))),
            };
            loadings.push(self.analyze(load, sample)?);
        }
        drop(sampled);
        let mut exception = self.exception_load(database, names)?;
        let mut ranked: Vec<_> =
            loadings.iter().chain(&exception).filter(|_| names.len() > 1 || exception.is_some()).collect();
        ranked.sort_by_key(|loading| loading.rank());
        ranked.into_iter().try_for_each(|loading| loading.take_turn().map(drop))?;

        let mut counts = self.fill(
            &Generating { source, tables: &generators, take_turn: &|table| loadings[table].take_turn() },
            &loadings,
        )?;
        self.judge(counts)?;
        let read_again = source.delimited().map(DelimitedSource::columns_to_read_again).unwrap_or_default();
        if let Some((delimited, first)) = source.delimited().zip(loadings.pop_if(|_| !read_again.is_empty())) {
            let again;
            (again, counts) = self.second_pass(database, &names[0], first, counts, delimited)?;
            loadings.push(again);
        }

        let (mut loads, mut tables, mut deleted, mut excepted) = (Vec::new(), Vec::new(), 0, None);
        for (index, loading) in loadings.into_iter().enumerate() {
            let mut checked = loading.build(self.progress)?;
            if is_new[index] {
                checked.table = source.new_table(index, names[index].clone(), true);
            }
            generators[index].advance(&mut checked.table);
            match exception.take_if(|_| checked.duplicate_count() > 0) {
                Some(exception) => {
                    excepted = Some(duplicates::except(&checked, exception, self.budget, self.progress)?)
                }
                None if checked.duplicate_count() > 0 => {
                    duplicates::keep(&checked, source, &mut self.rejects.files, threads, self.progress)?;
                }
                None => {}
            }
            deleted += checked.duplicate_count();
            let rows = if names.len() > 1 || read_again.is_empty() {
                generators[index].rows()
            } else {
                counts.read - counts.rejected
            };
            tables.push(self.table_report(&checked.table, is_new[index], rows - checked.duplicate_count()));
            loads.push(checked);
        }
        let read_again = read_again.into_iter().map(|column| loads[0].table.columns[column].name.to_string()).collect();
        self.settle(database, &mut loads, &mut tables)?;
        loads.extend(excepted);
        Ok(Filled { loads, tables, counts, deleted, read_again })
    }

    fn exception_load<'d>(&self, database: &'d Database, names: &[TableName]) -> Result<Option<Loading<'d>>> {
        let Some(exception) = &self.request.exception else { return Ok(None) };
        let [name] = names else { return Err(Error::usage("an exception table serves only one table")) };
        let exception = database.table(exception)?;
        exceptions::check(&database.table(name)?.table, &exception.table)?;
        Load::into_table(database, exception, false, self.budget).without_analysis().map(Some)
    }

    pub(super) fn table_report(&self, table: &Table, is_new: bool, rows: u64) -> TableReport {
        let mut notes = self.source.delimited().map(DelimitedSource::notes).unwrap_or_default();
        notes.resize(table.columns.len(), None);
        TableReport {
            name: table.name.to_string(),
            created: is_new.then(|| table.columns.clone()),
            notes,
            rows,
            declared: Vec::new(),
            pending: None,
            violations: Vec::new(),
            unsettled_children: false,
        }
    }

    /// A statement that only describes a file neither destroys rows nor doubles them.
    fn check_mode(&self, snapshot: &Snapshot) -> Result<()> {
        let (mode, name) = (self.request.format.control.as_ref().map(|control| control.mode), &snapshot.table.name);
        let says = match mode.filter(|_| !self.request.replace && snapshot.rows() > 0) {
            Some(Mode::Replace) => "says REPLACE",
            Some(Mode::ExpectEmpty) => "does not say RESUME YES",
            _ => return Ok(()),
        };
        Err(Error::refused(format!(
            "table {name} has rows, and the statement {says}; pass --replace to replace them, or change the statement to add to them"
        )))
    }

    fn analyze<'d>(&self, load: Load<'d>, sample: impl FnOnce() -> Result<Sample>) -> Result<Loading<'d>> {
        let choice = match (self.request.dictionary, self.request.replace) {
            (Some(DictionaryOption::Only), _) => DictionaryChoice::ResetAndPin,
            (Some(DictionaryOption::Keep), _) => DictionaryChoice::Keep,
            (Some(DictionaryOption::Reset), _) | (None, true) => DictionaryChoice::Reset,
            (None, false) => DictionaryChoice::KeepUnlessOutgrown,
        };
        load.analyze(choice, sample, self.progress)
    }

    /// The LOAD phase, unless only a dictionary is wanted.
    fn fill(&mut self, source: &dyn Source, loadings: &[Loading]) -> Result<Counts> {
        match self.request.dictionary {
            Some(DictionaryOption::Only) if loadings.iter().any(Loading::has_new_dictionary) => {
                source.skip().map(|()| Counts::default())
            }
            Some(DictionaryOption::Only) => {
                Err(Error::refused("the input has no good record to build a dictionary from"))
            }
            _ => self.run(source, &Router(loadings), self.budget.threads),
        }
    }

    pub(super) fn judge(&mut self, counts: Counts) -> Result<()> {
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
    fn second_pass<'d>(
        &mut self,
        database: &'d Database,
        name: &TableName,
        first: Loading<'d>,
        counts: Counts,
        source: &DelimitedSource,
    ) -> Result<(Loading<'d>, Counts)> {
        let (load, threads) = (
            Load::into_new_table(database, Table::new(name.clone(), source.columns()), self.budget)?,
            self.budget.threads,
        );
        if source.keeps_spellings() {
            let (types, respelled) =
                (source.columns().iter().map(|column| column.ty).collect(), source.columns_to_read_again());
            let replay = Replay { draft: first.draft()?, types, respelled, conventions: source.conventions() };
            let loading = self.analyze(load, || replay.sample())?;
            self.run(&replay.source(), &loading, threads)?;
            return Ok((loading, counts));
        }
        drop(first);
        self.rejects = Rejects::new(self.request, self.source.rejects_format.extension())?;
        let again = source.reopen()?;
        let loading = self.analyze(load, || again.sample(threads).map(|taken| sample_for(0, &taken)))?;
        let recount = self.run(again.source(), &loading, threads)?;
        if recount.read != counts.read || again.columns() != source.columns() {
            return Err(Error::refused("the input changed while it was being loaded"));
        }
        Ok((loading, recount))
    }
}
