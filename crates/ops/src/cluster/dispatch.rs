//! The coordinator's part in a load: it gives out portions of the input, and takes their segments in order.
//!
//! An executor guesses where its portion starts, and numbers its records from 0. Each answer is held against the
//! end of the one before. A wrong guess is run again, and the catalog notes what to add to a segment's numbers.

use std::collections::{HashMap, VecDeque};

use longshore_core::cluster::{Cluster, Parcel, encode};
use longshore_core::{Distribution, Error, Progress, Reject, Result, Source, Table};
use longshore_formats::{Divisible, Portion};
use longshore_pipeline::Counts;
use longshore_store::{Loading, SegmentInfo};

use super::Replies;
use super::write::{Brief, Feed, Input, Message, Task};

/// A job has so many tasks for each core. Progress and consistency points come between jobs.
const TASKS_PER_CORE: usize = 8;
/// A portion has at most so many chunks, which is what an executor's death can cost.
const MOST_CHUNKS: u64 = 64;

type OnRejects<'a> = &'a mut dyn FnMut(&[Reject]) -> Result<()>;

/// What a load reads.
pub enum Supply<'a> {
    Files(Files<'a>, Vec<Portion>),
    Parcels(Vec<Parcel>),
}

/// The coordinator's own view of a load's files.
pub struct Files<'a> {
    pub divisible: &'a dyn Divisible,
    /// The same files, for their progress.
    pub source: &'a dyn Source,
    /// The name that a user has for each, by its whole path.
    pub names: HashMap<String, String>,
}

/// A load's tasks.
pub struct Dispatch<'a> {
    cluster: &'a dyn Cluster,
    loading: &'a Loading<'a>,
    files: Option<Files<'a>>,
    label: String,
    brief: Vec<u8>,
    waiting: VecDeque<Input>,
    /// Whether a row's partition follows from its record number, so that records are first counted.
    needs_numbers: bool,
    tasks: usize,
    /// How many of those were run again.
    repeated: usize,
}

/// Why a table's rows must all pass one machine, if they must.
pub fn obstacle(table: &Table) -> Option<&'static str> {
    table.identity().map(|_| "an identity column is numbered in order")
}

/// The bytes of a portion, of so many in all.
pub fn portion_size(cluster: &dyn Cluster, bytes: u64, chunk: usize) -> Result<u64> {
    Ok((bytes / (cluster.cores()? * TASKS_PER_CORE / 2) as u64).clamp(chunk as u64, chunk as u64 * MOST_CHUNKS))
}

impl<'a> Dispatch<'a> {
    pub fn new(
        cluster: &'a dyn Cluster,
        loading: &'a Loading,
        feed: Feed,
        supply: Supply<'a>,
        most_rejects: Option<u64>,
    ) -> Result<Self> {
        let (files, waiting): (_, VecDeque<_>) = match supply {
            Supply::Files(files, portions) => (Some(files), portions.into_iter().map(Input::Portion).collect()),
            Supply::Parcels(parcels) => (None, parcels.into_iter().map(Input::Parcel).collect()),
        };
        let sketch = loading.sketch()?;
        // A live database promises no order, so any numbers spread its rows as well.
        let is_ordered = !matches!(waiting.front(), Some(Input::Parcel(Parcel::Live(_))));
        Ok(Self {
            needs_numbers: is_ordered && sketch.table.distribution == Some(Distribution::Random),
            label: format!("load into table {}", sketch.table.name),
            brief: encode(&super::Brief::Write(Brief { feed, sketch, most_rejects }.into()))?,
            tasks: waiting.len(),
            repeated: 0,
            cluster,
            loading,
            files,
            waiting,
        })
    }

    pub fn is_done(&self) -> bool {
        self.waiting.is_empty()
    }

    /// What a user should know.
    pub fn note(&self) -> String {
        let (all, again) = (self.tasks, self.repeated);
        let again = if again > 0 { format!("; {again} had to start again at the right record") } else { String::new() };
        format!("Ran on the cluster as {all} task{}{again}", if all == 1 { "" } else { "s" })
    }

    /// Runs tasks, after records that had these counts, until none is left or a pause is due.
    pub fn run(
        &mut self,
        mut counts: Counts,
        on_rejects: OnRejects,
        progress: &Progress,
        is_due: &dyn Fn() -> bool,
    ) -> Result<Counts> {
        while !self.is_done() {
            counts = self.run_job(counts, on_rejects, progress)?;
            let (done, total) = match &self.files {
                Some(files) => files.source.progress(),
                None => ((self.tasks - self.waiting.len()) as u64, Some(self.tasks as u64)),
            };
            progress.set(done, total);
            if is_due() {
                break;
            }
        }
        Ok(counts)
    }

    /// Runs the next tasks as one job.
    fn run_job(&mut self, mut counts: Counts, on_rejects: OnRejects, progress: &Progress) -> Result<Counts> {
        let inputs = self.waiting.drain(..self.waiting.len().min(self.cluster.cores()? * TASKS_PER_CORE));
        let mut tasks =
            Vec::from_iter(inputs.map(|input| Task { input, records_before: 0, writes: !self.needs_numbers }));
        let Some(first) = tasks.first_mut() else { return Ok(counts) };
        *first = Task { writes: first.writes, ..self.exact(first, counts) };
        if self.needs_numbers {
            self.count(&mut tasks, counts.read)?;
        }
        let mut replies = self.give(&tasks)?;
        for task in &tasks {
            let exact = self.exact(task, counts);
            let is_right =
                |start| start == start_of(&exact) && (!self.needs_numbers || task.records_before == counts.read);
            counts = match replies.next()?? {
                Message::Start(start) if is_right(start) => self.take(&mut replies, task, counts, on_rejects)?,
                _ => {
                    while let Ok(Message::Rejects(_)) = replies.next()? {}
                    self.repeated += 1;
                    let mut again = self.give(std::slice::from_ref(&exact))?;
                    again.next::<Message>()??;
                    self.take(&mut again, &exact, counts, on_rejects)?
                }
            };
            progress.set_rows(counts.read, counts.rejected);
        }
        Ok(counts)
    }

    fn give(&self, tasks: &[Task]) -> Result<Replies> {
        Replies::of(self.cluster, &self.label, &self.brief, tasks)
    }

    /// The next task as it has to be.
    fn exact(&self, task: &Task, counts: Counts) -> Task {
        let mut input = task.input.clone();
        if let (Input::Portion(portion), Some(files)) = (&mut input, &self.files) {
            portion.start = files.divisible.place_of(portion).0;
        }
        Task { input, records_before: counts.read, writes: true }
    }

    /// Has tasks count their records, and gives each the number before it.
    fn count(&self, tasks: &mut [Task], mut records: u64) -> Result<()> {
        let mut replies = self.give(tasks)?;
        for task in tasks {
            (task.records_before, task.writes) = (records, true);
            replies.next::<Message>()??;
            // A failure may come of a wrong guess, and otherwise comes again.
            if let Ok(Message::End { counts, .. }) = replies.next()? {
                records += counts.read;
            }
        }
        Ok(())
    }

    /// Takes the rest of a task's answer, whose start was right.
    fn take(&self, replies: &mut Replies, task: &Task, before: Counts, on_rejects: OnRejects) -> Result<Counts> {
        let portion = match (&self.files, &task.input) {
            (Some(files), Input::Portion(portion)) => Some((files.divisible, portion)),
            _ => None,
        };
        let names = self.files.as_ref().map(|files| &files.names);
        let (records_before, lines) =
            (before.read - task.records_before, portion.map_or(0, |(files, portion)| files.place_of(portion).1));
        loop {
            match replies.next()?? {
                Message::Rejects(refused) => on_rejects(&refused.into_rejects((records_before, lines), names))?,
                Message::End { counts, ending, segments } => {
                    portion.map_or(Ok(()), |(files, portion)| files.pass(portion, ending))?;
                    let placed = |segment| SegmentInfo { records_before, ..segment };
                    self.loading.adopt(segments.into_iter().map(placed).collect(), before.accepted())?;
                    return Ok(before + counts);
                }
                Message::Start(_) => return Err(Error::refused("the cluster has mixed up the answers of two tasks")),
            }
        }
    }
}

fn start_of(task: &Task) -> Option<u64> {
    if let Input::Portion(portion) = &task.input { portion.start } else { None }
}
