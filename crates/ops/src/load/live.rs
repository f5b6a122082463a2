//! A load whose target is a table of a live database.

use std::sync::Arc;

use longshore_core::{
    Batch, Changes, Decoded, Error, Origin, Phase, Place, Reject, Result, Source, Table, TableName, Target, Writer,
};
use longshore_formats::intake::{Intake, fit};
use longshore_formats::{LoadSource, Rules};
use longshore_pipeline::Counts;
use longshore_remote::{Dialect, RemoteTable, Server, Sink, Writing};
use longshore_store::Database;
use parking_lot::Mutex;

use super::rejects::Rejects;
use super::restart::Points;
use super::{Job, LoadReport, TableReport};
use crate::batches::{IndexedBatches, joined};
use crate::turns::Turns;

/// So many rows that lack a parent are tried again at the end, as it may have come after them.
const MOST_WAITING: usize = 1 << 18;

/// Rows with their record numbers, and the columns that the input had no field for.
struct Numbered(Batch, Vec<u64>, Vec<usize>);

struct LiveTarget<'a> {
    sink: &'a Sink,
    source: &'a LoadSource,
    /// The definition that the source's batches have.
    table: &'a Table,
    intakes: Vec<Intake>,
    /// For each column, whether the server's type is the source's own.
    is_native: Vec<bool>,
    turns: Turns,
    outcome: Mutex<Outcome<'a>>,
}

struct Outcome<'a> {
    rejects: &'a mut Rejects,
    refused: u64,
    changed: Changes,
    waiting: Vec<Numbered>,
    waiting_rows: usize,
}

impl LiveTarget<'_> {
    /// Sends rows, and keeps those that do not arrive. With `may_wait`, one that lacks its parent is not yet given up.
    fn send(&self, Numbered(batch, records, lacking): &Numbered, may_wait: bool) -> Result<()> {
        let columns = Vec::from_iter((0..self.intakes.len()).filter(|column| !lacking.contains(column)));
        let (intakes, fields): (Vec<_>, Vec<_>) =
            columns.iter().map(|&column| (self.intakes[column].clone(), Some(column))).unzip();
        let origin = Arc::new(Origin { name: String::new(), preamble: Vec::new(), epilogue: b"" });
        let Decoded { batch: fitted, mut rejects, changed, .. } =
            fit(batch, &intakes, &fields, |at| self.is_native[columns[at]], &origin)?;
        let mut misfits = rejects.iter().map(|reject| reject.record as usize).peekable();
        let (rows, mut orphans) =
            (Vec::from_iter((0..batch.rows).filter(|row| misfits.next_if_eq(row).is_none())), Vec::new());
        for refusal in self.sink.send(&columns, &fitted)? {
            let (row, origin) = (rows[refusal.row], origin.clone());
            match refusal.is_orphan && may_wait && self.outcome.lock().waiting_rows + orphans.len() < MOST_WAITING {
                true => orphans.push(row),
                false => rejects.push(Reject {
                    record: row as u64,
                    origin,
                    line: None,
                    column: refusal.column,
                    value: None,
                    reason: refusal.reason,
                    code: "SQL3148W",
                    bytes: Vec::new(),
                }),
            }
        }
        rejects.sort_by_key(|reject| reject.record);
        let pick =
            |rows: &[usize]| batch.filter(&(0..batch.rows).map(|row| Some(rows.binary_search(&row).is_ok())).collect());
        if !rejects.is_empty() {
            let (texts, origin) = self
                .source
                .records_of(&pick(&Vec::from_iter(rejects.iter().map(|reject| reject.record as usize)))?, self.table);
            for (reject, text) in rejects.iter_mut().zip(texts.iter()) {
                (reject.record, reject.origin, reject.bytes) =
                    (records[reject.record as usize], origin.clone(), text.to_vec());
            }
        }
        let outcome = &mut *self.outcome.lock();
        if !orphans.is_empty() {
            outcome.waiting.push(Numbered(
                pick(&orphans)?,
                orphans.iter().map(|&row| records[row]).collect(),
                lacking.clone(),
            ));
            outcome.waiting_rows += orphans.len();
        }
        outcome.refused += rejects.len() as u64;
        outcome.changed += changed;
        outcome.rejects.keep(&rejects)
    }

    /// Tries the waiting rows again, for as long as any finds its parent.
    fn retry(&self) -> Result<()> {
        let mut before = usize::MAX;
        loop {
            let (waiting, rows) = {
                let outcome = &mut *self.outcome.lock();
                (std::mem::take(&mut outcome.waiting), std::mem::take(&mut outcome.waiting_rows))
            };
            if rows == 0 {
                return Ok(());
            }
            // Together, rows that refer to one another are checked as one.
            for alike in waiting.chunk_by(|a, b| a.0.types == b.0.types && a.2 == b.2) {
                let (batches, records) =
                    (Vec::from_iter(alike.iter().map(|one| one.0.clone())), alike.iter().flat_map(|one| one.1.clone()));
                self.send(&Numbered(joined(&batches)?, records.collect(), alike[0].2.clone()), rows < before)?;
            }
            before = rows;
        }
    }
}

impl Target for LiveTarget<'_> {
    fn writer(&self) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(self))
    }
}

impl Writer for &LiveTarget<'_> {
    fn write(&mut self, decoded: &Decoded, place: &Place) -> Result<()> {
        let records = (0..decoded.batch.rows).map(|row| place.records.of(row)).collect();
        let rows = Numbered(decoded.batch.clone(), records, decoded.lacking.clone());
        let send = || self.send(&rows, true);
        if self.sink.is_parallel { send() } else { self.turns.take(place, send) }
    }
}

impl Job<'_> {
    /// `existing` is the table, whose columns the source has been opened with.
    pub(super) fn into_live(
        mut self,
        server: &Arc<Server>,
        name: &TableName,
        existing: Option<RemoteTable>,
        writing: &Writing,
    ) -> Result<LoadReport> {
        let (source, is_new) = (self.source, existing.is_none());
        let natives = source.cursor().map_or(&[][..], |cursor| &cursor.natives);
        if is_new && source.delimited().is_some() {
            return self.by_way_of_the_store(server, name, writing);
        }
        let (table, sink) = match existing {
            Some(existing) => {
                (Table::new(name.clone(), existing.columns()), Sink::into_existing(server, existing, writing)?)
            }
            None => {
                let table = source.new_table(0, name.clone(), false);
                Sink::into_new(server, &table, natives, writing).map(|sink| (table, sink))?
            }
        };
        let is_same = |(column, field): (usize, &longshore_remote::Field)| {
            server.dialect == Dialect::Postgres && natives.get(column) == Some(&field.native)
        };
        let is_native: Vec<_> = sink.table.fields.iter().enumerate().map(is_same).collect();
        source.cursor().inspect(|cursor| cursor.passes_text.lock().clone_from(&is_native));
        let counts = self.write(self.window, &sink, &table, is_native)?;
        self.check_end()?;
        self.finish(sink, &table, is_new, counts)
    }

    /// Inferred types are settled only by the last value, so the rows wait in a temporary table.
    fn by_way_of_the_store(mut self, server: &Arc<Server>, name: &TableName, writing: &Writing) -> Result<LoadReport> {
        let scratch = tempfile::Builder::new()
            .prefix("longshore-")
            .tempdir()
            .map_err(|error| Error::io("create a temporary folder", error))?;
        let database = Database::open_or_create(scratch.path())?;
        let filled = self.fill_tables(&database, std::slice::from_ref(name), vec![None], &mut Points::default())?;
        let rows = filled.loads[0].subset()?;
        let (sink, columns) =
            (Sink::into_new(server, &rows.table, &[], writing)?, Vec::from_iter(0..rows.table.columns.len()));
        let part = |group: usize| {
            Ok(Decoded { records: Some(rows.record_numbers(group)?), ..Decoded::of(rows.scan(group).batch(&columns)?) })
        };
        let sent =
            self.write(&IndexedBatches::new(rows.group_count(), part), &sink, &rows.table, vec![false; columns.len()])?;
        let mut counts = Counts { rejected: filled.counts.rejected + sent.rejected, ..filled.counts };
        counts.changed += sent.changed;
        self.finish(sink, &rows.table, true, counts)
    }

    fn write(&mut self, source: &dyn Source, sink: &Sink, table: &Table, is_native: Vec<bool>) -> Result<Counts> {
        let mut rules = Rules::default();
        rules.lenient = self.request.lenient == Some(true);
        let columns = Vec::from_iter(sink.table.fields.iter().map(|field| field.column.clone()));
        let outcome = Outcome {
            rejects: &mut self.rejects,
            refused: 0,
            changed: Changes::default(),
            waiting: Vec::new(),
            waiting_rows: 0,
        };
        let intakes = Intake::of_all(&columns, &rules);
        let target = LiveTarget {
            sink,
            source: self.source,
            table,
            intakes,
            is_native,
            turns: Turns::default(),
            outcome: Mutex::new(outcome),
        };
        self.progress.begin(Phase::Load);
        // A worker waits for the server most of the time, and others keep that busy meanwhile.
        let spare = if self.budget.threads == 1 {
            0
        } else if sink.is_parallel {
            3
        } else {
            1
        };
        let (threads, keep) =
            (self.budget.threads + spare, &mut |rejects: &[Reject]| target.outcome.lock().rejects.keep(rejects));
        let mut counts = longshore_pipeline::run(source, &target, threads, keep, self.progress)?;
        target.retry()?;
        let outcome = target.outcome.into_inner();
        counts.rejected += outcome.refused;
        counts.changed += outcome.changed;
        Ok(counts)
    }

    fn finish(mut self, sink: Sink, table: &Table, is_new: bool, counts: Counts) -> Result<LoadReport> {
        self.judge(counts)?;
        self.progress.begin(Phase::Commit);
        let declared = Vec::from_iter(sink.table.fields.iter().map(|field| field.native.sql.clone()));
        let (rejects, notes) = (self.rejects.files.finish()?, sink.commit()?);
        let generated =
            table.columns.iter().filter_map(|column| Some(format!("{} {}", column.name, column.generated.as_ref()?)));
        let left_out = if is_new { self.source.left_out().into_iter().chain(generated).collect() } else { Vec::new() };
        let own = TableReport { declared, ..self.table_report(table, is_new, counts.accepted()) };
        let report = self.report(vec![own], counts, 0, rejects);
        Ok(LoadReport { left_out, notes: [report.notes.clone(), notes].concat(), ..report })
    }
}
