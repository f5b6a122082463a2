//! A load into the column store, from ANALYZE to the commit.

use std::cell::OnceCell;
use std::path::PathBuf;

use longshore_core::{Decoded, Error, Phase, Result, Table, TableName};
use longshore_formats::delimited::DelimitedSource;
use longshore_formats::intake::Intake;
use longshore_pipeline::Counts;
use longshore_store::{Checked, Database, DictionaryChoice, Load, Loading, Restart, Sample, Snapshot};

use super::rejects::Rejects;
use super::replay::Replay;
use super::restart::Points;
use super::{DictionaryOption, Job, LoadReport, TableReport, duplicates};
use crate::export::copy_loaded;
use crate::generate::Generators;
use crate::integrity::exceptions;

/// A load that is ready for its commit.
pub(super) struct Filled<'d> {
    pub loads: Vec<Checked<'d>>,
    tables: Vec<TableReport>,
    pub counts: Counts,
    deleted: u64,
    read_again: Vec<String>,
    notes: Vec<String>,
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
        let mut points = if self.has_points(names) {
            Points::begin(self.request, database, &names[0], snapshots[0].as_ref())?
        } else if self.request.resumes {
            return Err(Error::usage("only a load of one whole table can be resumed"));
        } else {
            Points::default()
        };
        if let (Some(_), Some(snapshot)) = (&points.committed, &snapshots[0]) {
            let report = self.report(vec![self.table_report(&snapshot.table, false, 0)], Counts::default(), 0, None);
            return Ok(LoadReport { notes: points.notes, ..report });
        }
        let Filled { mut loads, tables, counts, deleted, read_again, notes } =
            self.fill_tables(database, names, snapshots, &mut points)?;
        let copy = |folder: &PathBuf| copy_loaded(&loads[0], folder, self.request.resources, self.progress);
        let (beside, updated) =
            (Vec::from_iter(self.request.copy_to.as_ref().map(copy).transpose()?), loads[0].updated);
        self.progress.begin(Phase::Commit);
        // Rejects are on disk first, so that no committed load has lost any.
        let rejects = self.rejects.files.finish()?;
        loads[0].concludes = points.restart.as_ref().map(|restart| restart.id.clone());
        let source = self.source.cursor().map_or_else(|| points.source_of(self.request), |cursor| cursor.name().into());
        let stored_bytes = Checked::commit(loads, &source)?;
        points.restart.into_iter().for_each(Restart::conclude);
        let left_out = if tables[0].created.is_some() { self.source.left_out() } else { Vec::new() };
        let (report, resumed) =
            (self.report(tables, counts, stored_bytes, rejects), (points.resumed.read, points.resumed.rejected));
        let notes = [points.notes, report.notes.clone(), notes].concat();
        Ok(LoadReport { deleted, updated, resumed, left_out, read_again, beside, notes, ..report })
    }

    /// All of that but the commit.
    pub(super) fn fill_tables<'d>(
        &mut self,
        database: &'d Database,
        names: &[TableName],
        snapshots: Vec<Option<Snapshot>>,
        points: &mut Points<'d>,
    ) -> Result<Filled<'d>> {
        let (request, source, threads) = (self.request, self.source, self.budget.threads);
        let is_new: Vec<_> = snapshots.iter().map(Option::is_none).collect();
        let (mut loadings, generators) = self.begin_tables(database, names, snapshots, points)?;
        let mut exception = self.exception_load(database, names)?;
        let mut ranked: Vec<_> =
            loadings.iter().chain(&exception).filter(|_| names.len() > 1 || exception.is_some()).collect();
        ranked.sort_by_key(|loading| loading.rank());
        ranked.into_iter().try_for_each(|loading| loading.take_turn().map(drop))?;

        let counts = self.fill(database, points, &loadings, &generators, is_new[0])?;
        self.judge(counts)?;
        let replaces = super::parts::replaces_any(request, &self.further);
        let (mut counts, notes) = self.fill_further(counts, database, &loadings[0], &generators)?;
        let read_again = source.delimited().map(DelimitedSource::columns_to_read_again).unwrap_or_default();
        if let Some((delimited, first)) = source.delimited().zip(loadings.pop_if(|_| !read_again.is_empty())) {
            let again;
            (again, counts) = self.second_pass(database, &names[0], first, counts, delimited)?;
            loadings.push(again);
        }

        let (mut loads, mut tables, mut deleted, mut excepted) = (Vec::new(), Vec::new(), 0, None);
        for (index, loading) in loadings.into_iter().enumerate() {
            let (mut checked, violators) = self.build(database, loading, names.len() == 1)?;
            counts.rejected += violators;
            if is_new[index] {
                checked.table = source.new_table(index, names[index].clone(), true);
            }
            generators[index].advance(&mut checked.table);
            match exception.take_if(|_| checked.duplicate_count() > 0) {
                Some(exception) => {
                    excepted = Some(duplicates::except(&checked, exception, self.budget, self.progress)?)
                }
                None if checked.duplicate_count() > 0 => {
                    let removed = duplicates::Removed { checked: &checked, source, table: index };
                    removed.keep(&mut self.rejects, request.checking, threads, self.progress)?;
                }
                None => {}
            }
            deleted += checked.duplicate_count();
            if violators > 0 && request.part.is_none() {
                self.rejects.judge_share(counts)?;
            }
            let rows = if names.len() > 1 { generators[index].rows() } else { counts.accepted() };
            tables.push(self.table_report(&checked.table, is_new[index], rows - checked.duplicate_count()));
            loads.push(checked);
        }
        let read_again = read_again.into_iter().map(|column| loads[0].table.columns[column].name.to_string()).collect();
        self.settle(database, &mut loads, &mut tables, replaces)?;
        loads.extend(excepted);
        Ok(Filled { loads, tables, counts, deleted, read_again, notes })
    }

    /// The ANALYZE phase of each table, unless a stopped load has had it.
    fn begin_tables<'d>(
        &self,
        database: &'d Database,
        names: &[TableName],
        snapshots: Vec<Option<Snapshot>>,
        points: &mut Points<'d>,
    ) -> Result<(Vec<Loading<'d>>, Vec<Generators>)> {
        let (request, source, threads) = (self.request, self.source, self.budget.threads);
        let (mut loadings, mut generators, sampled) = (Vec::new(), Vec::new(), OnceCell::new());
        for (index, (name, snapshot)) in names.iter().zip(snapshots).enumerate() {
            if snapshot.is_none() && database.view(name)?.is_some() {
                return Err(Error::refused(format!("{name} is a view, and only a table can be loaded")));
            }
            let table = snapshot
                .as_ref()
                .map_or_else(|| source.new_table(index, name.clone(), false), |snapshot| snapshot.table.clone());
            generators.push(self.generators(index, &table)?);
            request.part.map(|part| table.with_part(part)).transpose()?;
            generators[index].take_only(request.part);
            snapshot.iter().filter(|_| request.updates).try_for_each(|snapshot| self.check_update(snapshot))?;
            let gone = snapshot.as_ref().map(|snapshot| self.rows_giving_way(snapshot)).transpose()?;
            if let Some(written) = points.written.take() {
                loadings.push(Loading::resume(database, snapshot, written, request.replace, self.budget)?);
                continue;
            }
            let load = match snapshot {
                Some(snapshot) => Load::into_table(database, snapshot, request.replaces_all(), self.budget),
                None => Load::into_new_table(database, table, self.budget)?,
            };
            let sample = || match sampled.get() {
                Some(sampled) => Ok(sample_for(index, sampled)),
                None => source.sample(threads).map(|taken| sample_for(index, sampled.get_or_init(|| taken))),
            };
            loadings.push(self.analyze(load, sample)?);
            loadings[index].delete(gone.unwrap_or_default());
        }
        Ok((loadings, generators))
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

    /// An update replaces a whole row, so it needs a key and every value that is not computed.
    fn check_update(&self, Snapshot { table, .. }: &Snapshot) -> Result<()> {
        let (name, lacking) = (&table.name, self.source.lacking());
        let is_lost = |(at, intake): &(usize, &Intake)| match &intake.column.generated {
            Some(generated) if intake.column.identity().is_some() => {
                lacking.contains(at) || generated.always && intake.is_generated()
            }
            Some(_) => false,
            None => lacking.contains(at),
        };
        let problem = match self.source.intakes(0).iter().enumerate().find(is_lost) {
            _ if !table.enforced_keys().any(|(_, key)| key.primary) => {
                format!("table {name} has no primary key to update its rows by")
            }
            Some((_, Intake { column, .. })) => format!(
                "an update replaces the whole row, and the input has no value for column {} of table {name}",
                column.name
            ),
            None => return Ok(()),
        };
        Err(Error::refused(problem).coded(("SQL3203N", "")))
    }

    fn analyze<'d>(&self, load: Load<'d>, sample: impl FnOnce() -> Result<Sample>) -> Result<Loading<'d>> {
        let choice = match (self.request.dictionary, self.request.replaces_all()) {
            (Some(DictionaryOption::Only), _) => DictionaryChoice::ResetAndPin,
            (Some(DictionaryOption::Keep), _) => DictionaryChoice::Keep,
            (Some(DictionaryOption::Reset), _) | (None, true) => DictionaryChoice::Reset,
            (None, false) => DictionaryChoice::KeepUnlessOutgrown,
        };
        load.analyze(choice, sample, self.progress)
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
        self.rejects = Rejects::new(self.request, self.source)?;
        let again = source.reopen()?;
        let loading = self.analyze(load, || again.sample(threads).map(|taken| sample_for(0, &taken)))?;
        let recount = self.run(again.source(), &loading, threads)?;
        if recount.read != counts.read || again.columns() != source.columns() {
            return Err(Error::refused("the input changed while it was being loaded"));
        }
        Ok((loading, recount))
    }
}
