//! The steps of a move.

use std::path::PathBuf;
use std::sync::Arc;

use longshore_core::{Batch, Column, Error, Progress, Result, Table};
use longshore_formats::Format;
use longshore_pipeline::{Ending, Ran, RejectFiles, RejectPaths, Turn, run_steps};
use longshore_remote::{Db2Load, Described, Server, Writing};
use longshore_store::Database;
use parking_lot::Mutex;

use super::compare::{Comparer, Comparison};
use super::digest::{Canon, Sum};
use super::plan::{Moved, Plan, Work};
use super::{MoveRequest, Place, folder, refuse_rejects};
use crate::{
    CheckRequest, Checking, Destination, Exceptions, ExportRequest, Integrity, LoadRequest, RejectLimit, Resources,
    load_cursor,
};

/// So many steps run at once at most, and each has so many threads and connections at most.
const MOST: (usize, usize) = (8, 16);
/// A table of fewer bytes gets one thread.
const SMALL: u64 = 4 << 20;
/// A server says one of these of what is there already.
const DUPLICATES: [&str; 7] = ["42710", "42P07", "42P16", "42889", "42891", "42S11", "55000"];

/// What has become of one table.
#[derive(Clone, Debug, Default)]
pub struct TableMoved {
    /// Whether an earlier run had loaded it.
    pub was_loaded: bool,
    /// The records read.
    pub read: u64,
    /// Those of them that are not in the target.
    pub rejected: u64,
    /// Where those are kept.
    pub rejects: Vec<RejectPaths>,
    /// How it was read and written.
    pub notes: Vec<String>,
    /// How both sides compare, once they have been compared.
    pub comparison: Option<Comparison>,
    /// The sum of the source's rows as they went by.
    streamed: Option<Sum>,
}

/// A move that has ended.
pub struct MoveReport {
    /// Each table of the plan.
    pub tables: Vec<TableMoved>,
    /// Each step of the plan, unless it never started.
    pub steps: Vec<Option<Ran<Result<()>>>>,
    /// What has turned out not to carry over.
    pub left_out: Vec<String>,
}

/// What happens to a step.
#[derive(Clone, Copy)]
pub enum StepEvent<'a> {
    /// It starts, and this will show how far it is.
    Started(&'a Arc<Progress>),
    /// It has ended.
    Ended(&'a Result<()>),
}

struct Run<'a> {
    plan: &'a Plan,
    request: &'a MoveRequest,
    tables: Vec<Mutex<TableMoved>>,
    left_out: Mutex<Vec<String>>,
    /// Held while a statement locks two tables, so that no two wait for each other.
    altering: Mutex<()>,
    resources: Resources,
}

impl Plan {
    /// Runs the steps. A failure stops only those that need what has failed.
    pub fn run(&mut self, request: &MoveRequest, on_step: impl Fn(usize, StepEvent) + Sync) -> Result<MoveReport> {
        self.journal
            .begin(self.tables.iter().map(|moved| (moved.table.name.delimited(), moved.found.clone())).collect())?;
        if let Place::Live(server) = &request.source {
            server.hold_snapshot()?;
        }
        let budget = request.resources.budget()?;
        let workers = (budget.threads + usize::from(budget.threads > 1)).min(MOST.0);
        let resources = Resources {
            parallel: budget.threads.min(MOST.1),
            memory: Some((budget.memory / workers).max(32 << 20) as u64),
        };
        let (tables, (left_out, altering)) =
            (self.tables.iter().map(|_| Mutex::default()).collect(), Default::default());
        let run = Run { plan: self, request, tables, left_out, altering, resources };
        let steps = run_steps(&self.steps, workers, |Turn { step, .. }| {
            let progress = Arc::new(Progress::default());
            on_step(step, StepEvent::Started(&progress));
            let outcome = run.step(step, &progress);
            on_step(step, StepEvent::Ended(&outcome));
            (if outcome.is_ok() { Ending::Done } else { Ending::Failed }, outcome)
        });
        Ok(MoveReport {
            tables: run.tables.into_iter().map(Mutex::into_inner).collect(),
            steps,
            left_out: run.left_out.into_inner(),
        })
    }
}

impl Run<'_> {
    fn step(&self, step: usize, progress: &Progress) -> Result<()> {
        let planned = &self.plan.planned[step];
        let is_done = self.plan.journal.has_done(planned.kind, &planned.subject);
        match (&planned.work, &self.request.target) {
            (Work::Verify(at), _) => return self.verify(*at),
            (Work::Load(at), _) if is_done || self.has_arrived(*at)? => self.tables[*at].lock().was_loaded = true,
            (Work::Load(at), _) => self.load(*at, progress)?,
            _ if is_done => {}
            (Work::Statements(statements), Place::Live(server)) => {
                let _alone = (planned.kind == "constraints").then(|| self.altering.lock());
                statements.iter().try_for_each(|(sql, is_optional)| self.execute(server, sql, *is_optional))?;
            }
            (Work::Identity(at), Place::Live(server)) => self.number(server, &self.plan.tables[*at])?,
            (Work::Check(members), target) => {
                let tables = Vec::from_iter(members.iter().map(|&at| self.plan.tables[at].table.name.clone()));
                let check = CheckRequest {
                    tables,
                    exceptions: Exceptions::Named(Vec::new()),
                    is_full: false,
                    is_strict: false,
                };
                match target {
                    Place::Live(server) => server.validate(&check.tables)?,
                    Place::Store(path) | Place::Files(path) => {
                        drop(Integrity::open(path, self.resources, self.request.languages.compile)?.check(&check)?)
                    }
                }
            }
            (_, Place::Files(path)) => folder::describe(
                path,
                &Vec::from_iter(self.plan.tables.iter().map(|moved| &moved.table)),
                self.request.format,
            )?,
            (_, Place::Store(path)) => self.create(&Database::open_or_create(path)?)?,
            (Work::Create, Place::Live(_)) => {}
        }
        self.plan.journal.note(planned.kind, &planned.subject)
    }

    fn execute(&self, server: &Server, sql: &str, is_optional: bool) -> Result<()> {
        match server.execute(sql) {
            Err(error)
                if self.plan.journal.resumes
                    && (DUPLICATES.contains(&error.state()) || error.to_string().contains("already exists")) => {}
            // The target does not understand it, or lacks something that it names.
            Err(error) if is_optional && ["42", "0A", "3F"].iter().any(|class| error.state().starts_with(class)) => {
                self.left_out.lock().push(format!("{sql}: {error}"))
            }
            outcome => outcome.map_err(|error| error.within(sql))?,
        }
        Ok(())
    }

    /// Foreign keys come second, as they may form a cycle.
    fn create(&self, database: &Database) -> Result<()> {
        let new = || self.plan.tables.iter().filter(|moved| !moved.found.exists).map(|moved| &moved.table);
        new().try_for_each(|table| {
            database.create_table(&Table { foreign_keys: Vec::new(), ..table.clone() }).map(drop)
        })?;
        for table in new().filter(|table| !table.foreign_keys.is_empty()) {
            database.alter_table(&table.name, self.resources.budget()?, |own, _| {
                Ok((own.foreign_keys.clone_from(&table.foreign_keys), Vec::new()).1)
            })?;
        }
        Ok(())
    }

    fn number(&self, server: &Server, Moved { table, found, .. }: &Moved) -> Result<()> {
        let Some((column, mut identity)) = table.identity() else { return Ok(()) };
        server.number(&server.dialect.farthest(table)?)?.inspect(|&used| identity.pass(used));
        match server.dialect.set_identity(table, identity, !found.exists)? {
            Some(sql) => self.execute(server, &sql, true),
            None => {
                self.left_out
                    .lock()
                    .push(format!("numbering column {} of table {}", table.columns[column].name, table.name));
                Ok(())
            }
        }
    }

    /// The target's table, if it is there.
    fn counterpart(&self, at: usize) -> Result<Option<Described>> {
        let table = &self.plan.tables[at].table;
        let Place::Files(path) = &self.request.target else { return self.request.target.find(&table.name) };
        let file = Some(path.join(folder::file_name(at, self.request.format))).filter(|file| file.exists());
        Ok(file.map(|file| Described { sql: file.to_string_lossy().into(), ..Described::new(table.clone(), 0) }))
    }

    /// Whether an earlier run has committed a table's rows, and died before it could say so. Replacing them again does no harm.
    fn has_arrived(&self, at: usize) -> Result<bool> {
        let (target, found) = (&self.request.target, &self.plan.tables[at].found);
        if !self.plan.journal.resumes || found.is_replaced() || matches!(target, Place::Files(_)) {
            return Ok(false);
        }
        let Some(own) = self.counterpart(at)? else { return Ok(false) };
        // A live table appears only with its rows.
        Ok(!found.exists && matches!(target, Place::Live(_)) || target.rows(&own)? != found.kept.rows)
    }

    fn threads(&self, moved: &Moved) -> usize {
        let is_known = moved.source.bytes > 0 || !matches!(self.request.source, Place::Live(_));
        if is_known && moved.source.bytes < SMALL { 1 } else { self.resources.parallel }
    }

    fn load(&self, at: usize, progress: &Progress) -> Result<()> {
        let (MoveRequest { source, target, choice, languages, format, .. }, moved) =
            (self.request, &self.plan.tables[at]);
        let (resources, mut table) =
            (Resources { parallel: self.threads(moved), ..self.resources }, moved.table.clone());
        let (mut database, name) = (PathBuf::new(), table.name.clone());
        let into = match target {
            Place::Store(path) => (database.clone_from(path), Destination::Tables(vec![name])).1,
            Place::Live(server) => {
                // Keys and numbers come after the rows.
                table = Table::new(
                    table.name,
                    table.columns.into_iter().map(|column| Column { generated: None, ..column }).collect(),
                );
                let messages = std::env::temp_dir().join(format!("longshore-move-{}-{at}.msg", std::process::id()));
                Destination::Live(
                    server.clone(),
                    name,
                    Writing {
                        may_cascade: true,
                        load: Some(Db2Load { messages, ..Db2Load::default() }),
                        ..Writing::default()
                    },
                )
            }
            Place::Files(path) => {
                let mut options = longshore_formats::Options::new(*format);
                options.lobs_in_files = *format == Format::Ixf && table.columns.iter().any(|column| column.ty.is_lob());
                Destination::File(
                    ExportRequest {
                        path: path.join(folder::file_name(at, *format)),
                        format: options,
                        control: None,
                        resources,
                    }
                    .into(),
                )
            }
        };
        let mut request = LoadRequest::new(database, into, folder::options(Format::Csv)?, resources, languages.compile);
        request.replace = moved.found.is_replaced() || matches!(target, Place::Files(_));
        (request.checking, request.lenient) = (Checking::Later, Some(false));
        request.max_rejects = (!moved.found.exists).then_some(RejectLimit::Percent(100.0));

        let unread = PathBuf::from(format!("longshore-rejects/move-{}-table-{}.unread", std::process::id(), at + 1));
        let (unread, streamed) =
            (Arc::new(Mutex::new((RejectFiles::if_needed(unread), 0))), Arc::new(Mutex::new(Sum::default())));
        let open = || {
            let (unread, streamed, canon, fields) =
                (unread.clone(), streamed.clone(), Canon::new(&table.columns), Vec::from_iter(0..table.columns.len()));
            let keep = move |rejects: &[_]| {
                let (files, count) = &mut *unread.lock();
                *count += rejects.len() as u64;
                files.keep(rejects)
            };
            let mut cursor = source.read(
                &moved.source,
                choice.condition(&moved.source.table.name).as_deref(),
                resources.parallel,
                *languages,
                Box::new(keep),
            )?;
            let watch = move |batch: &Batch| {
                let (own, mut all) = (canon.sum(batch, &fields)?, streamed.lock());
                *all = all.plus(own);
                Ok(())
            };
            (cursor.table, cursor.watcher) = (table.clone(), self.request.verifies.then(|| Arc::new(watch) as _));
            Ok(cursor)
        };
        let outcome = load_cursor(open, &request, progress);
        let (files, count) = &mut *unread.lock();
        let (kept, report) = (files.finish()?, outcome?);
        *self.tables[at].lock() = TableMoved {
            read: report.read + *count,
            rejected: report.rejected + report.deleted + *count,
            rejects: kept.into_iter().chain(report.rejects).collect(),
            notes: report.notes,
            streamed: Some(*streamed.lock()),
            ..TableMoved::default()
        };
        Ok(())
    }

    fn verify(&self, at: usize) -> Result<()> {
        let (MoveRequest { source, target, choice, languages, .. }, moved) = (self.request, &self.plan.tables[at]);
        let own = self.counterpart(at)?.ok_or_else(|| Error::refused("the table is not in the target"))?;
        let (threads, condition) = (self.threads(moved), choice.condition(&moved.source.table.name));
        let comparer = Comparer::new(&moved.source.table, threads);
        // What a file has that is no row has been kept by the load.
        let of_source = || source.read(&moved.source, condition.as_deref(), threads, *languages, Box::new(|_| Ok(())));
        let of_target = || target.read(&own, None, threads, *languages, refuse_rejects());
        let (streamed, kept) = (self.tables[at].lock().streamed, moved.found.kept);
        let (sent, arrived) = (streamed.map_or_else(|| comparer.sum(&of_source), Ok)?, comparer.sum(&of_target)?);
        let mut comparison =
            Comparison { rows: [sent.rows, arrived.rows.saturating_sub(kept.rows)], differences: Vec::new() };
        if let Some(count) = source.count(&moved.source, condition.as_deref())?.filter(|&count| count != sent.rows) {
            comparison.differences.push(format!("the source counts {count} rows, and {} were read from it", sent.rows));
        }
        if sent.plus(kept) != arrived {
            let found =
                if kept.rows == 0 { comparer.compare([&of_source, &of_target])?.differences } else { Vec::new() };
            comparison.differences.extend(if found.is_empty() {
                vec!["the target has other rows than it had and was sent".into()]
            } else {
                found
            });
        }
        self.tables[at].lock().comparison = Some(comparison);
        Ok(())
    }
}
