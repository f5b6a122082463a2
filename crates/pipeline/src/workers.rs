//! Running a source into a target on several threads.
//!
//! A worker carries one split all the way, so its data stays in that core's cache and memory is
//! one split per worker. Between decoding and writing, splits pass a gate in input order. There
//! a guessed start is confirmed and records get their numbers, which is why results do not
//! depend on the number of workers.

use std::panic::{AssertUnwindSafe, catch_unwind};

use longshore_core::{
    Changes, Decoded, Error, Place, Progress, RecordNumbers, Reject, Result, Source, Split, Target, parallel,
};
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

/// What has passed through the pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Records, accepted or not.
    pub read: u64,
    /// Records that were passed over on purpose.
    pub skipped: u64,
    /// Records that were not accepted.
    pub rejected: u64,
    /// Values that were accepted in another form.
    pub changed: Changes,
    /// Rows that are NULL in every column, as a spreadsheet's empty rows are.
    pub null_rows: u64,
    /// Bytes of input, after decompression.
    pub bytes: u64,
}

impl Counts {
    /// The records that were accepted.
    pub fn accepted(self) -> u64 {
        self.read - self.skipped - self.rejected
    }
}

impl std::ops::Add for Counts {
    type Output = Self;

    fn add(mut self, more: Self) -> Self {
        self.changed += more.changed;
        Self {
            read: self.read + more.read,
            skipped: self.skipped + more.skipped,
            rejected: self.rejected + more.rejected,
            changed: self.changed,
            null_rows: self.null_rows + more.null_rows,
            bytes: self.bytes + more.bytes,
        }
    }
}

/// Takes each split's rejects in input order. An error ends the run.
type OnRejects<'a> = dyn FnMut(&[Reject]) -> Result<()> + Send + 'a;

struct Gate<'a> {
    /// The sequence number of the split whose turn it is.
    turn: u64,
    counts: Counts,
    failure: Option<Error>,
    on_rejects: &'a mut OnRejects<'a>,
}

struct Run<'a> {
    source: &'a dyn Source,
    /// The sequence number of the next split, until the source ends or fails.
    next: Mutex<Option<u64>>,
    gate: Mutex<Gate<'a>>,
    passed: Condvar,
    progress: &'a Progress,
}

/// Moves every record of `source` to `target` or to `on_rejects`. The caller commits the target.
pub fn run<'a>(
    source: &'a dyn Source,
    target: &dyn Target,
    threads: usize,
    on_rejects: &'a mut OnRejects<'a>,
    progress: &'a Progress,
) -> Result<Counts> {
    run_after(Counts::default(), source, target, threads, on_rejects, progress)
}

/// The same for records that follow others, whose numbers and counts they continue.
pub fn run_after<'a>(
    counts: Counts,
    source: &'a dyn Source,
    target: &dyn Target,
    threads: usize,
    on_rejects: &'a mut OnRejects<'a>,
    progress: &'a Progress,
) -> Result<Counts> {
    let gate = Mutex::new(Gate { turn: 0, counts, failure: None, on_rejects });
    let run = Run { source, next: Mutex::new(Some(0)), gate, passed: Condvar::new(), progress };
    parallel::on_threads(threads, || {
        // The others would wait at the gate forever for the split of one that has panicked.
        let outcome = catch_unwind(AssertUnwindSafe(|| run.work(target)));
        if let Err(failure) = outcome.unwrap_or_else(|_| Err(Error::refused("a worker has met a bug in Longshore"))) {
            run.gate.lock().failure.get_or_insert(failure);
            run.passed.notify_all();
            source.cancel();
        }
    });
    let gate = run.gate.into_inner();
    gate.failure.map_or(Ok(gate.counts), Err)
}

impl<'a> Run<'a> {
    fn work(&self, target: &dyn Target) -> Result<()> {
        let mut writer = target.writer()?;
        while let Some((sequence, mut split)) = self.claim() {
            if let Ok(split) = &mut split {
                split.decode();
            }
            let Some((decoded, place)) = self.pass_gate(sequence, split)? else { return Ok(()) };
            writer.write(&decoded, &place)?;
        }
        writer.finish()
    }

    fn claim(&self) -> Option<(u64, Result<Box<dyn Split + 'a>>)> {
        let mut next = self.next.lock();
        let sequence = next.take()?;
        let split = self.source.next_split().transpose()?;
        *next = split.is_ok().then_some(sequence + 1);
        Some((sequence, split))
    }

    /// Returns `None` if another worker has failed. A split that could not be made fails only in
    /// its turn, so that the first fault of the input is the one reported.
    fn pass_gate(&self, sequence: u64, split: Result<Box<dyn Split + 'a>>) -> Result<Option<(Decoded, Place)>> {
        let mut gate = self.gate.lock();
        self.passed.wait_while(&mut gate, |gate| gate.turn != sequence && gate.failure.is_none());
        if gate.failure.is_some() {
            return Ok(None);
        }
        let (mut decoded, before) = (split?.confirm()?, gate.counts);
        let first = before.read + decoded.skipped + 1;
        decoded.rejects.iter_mut().for_each(|reject| reject.record += first);
        (gate.on_rejects)(&decoded.rejects)?;
        let (rows, rejected) = (decoded.batch.rows as u64, decoded.rejects.len() as u64);
        let (Decoded { skipped, changed, bytes, .. }, null_rows) = (&decoded, decoded.batch.null_rows() as u64);
        gate.counts = before
            + Counts {
                read: skipped + rows + rejected,
                skipped: *skipped,
                rejected,
                changed: *changed,
                null_rows,
                bytes: *bytes,
            };
        let (done, total) = self.source.progress();
        self.progress.set(done, total);
        self.progress.set_rows(gate.counts.read, gate.counts.rejected);
        gate.turn += 1;
        self.passed.notify_all();
        drop(gate);
        let records = record_numbers(&mut decoded, first);
        Ok(Some((decoded, Place { sequence, rows_before: before.accepted(), records })))
    }
}

fn record_numbers(decoded: &mut Decoded, first: u64) -> RecordNumbers {
    let mut rejected = decoded.rejects.iter().map(|reject| reject.record).peekable();
    match decoded.records.take() {
        Some(records) => RecordNumbers::Listed(records),
        None if decoded.rejects.is_empty() => RecordNumbers::From(first),
        None => RecordNumbers::Listed(
            (first..).filter(|record| rejected.next_if_eq(record).is_none()).take(decoded.batch.rows).collect(),
        ),
    }
}
