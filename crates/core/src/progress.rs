//! What a running utility is doing, for another thread to show.

use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

/// The phases of a load, mostly as Db2 names them, and the one of an export.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// Sampling the input and building dictionaries.
    Analyze,
    /// Decoding records and writing pages.
    Load,
    /// Building key indexes.
    Build,
    /// Removing duplicates.
    Delete,
    /// Checking foreign keys and CHECK constraints.
    Check,
    /// Making the result durable and visible.
    Commit,
    /// Writing rows to a file.
    Export,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

/// A phase as it stands or as it ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stage {
    /// Which it is.
    pub phase: Phase,
    /// When it began.
    pub start: SystemTime,
    /// How long it has run.
    pub time: Duration,
    /// Its work that is done, in any one unit.
    pub done: u64,
    /// All its work, if that is known.
    pub total: Option<u64>,
    /// The records that it has handled.
    pub rows: u64,
    /// Those of them that it has rejected.
    pub rejected: u64,
    /// The work that was done before it began, by a load that it resumes.
    pub inherited: u64,
}

/// The phases so far, and their counters.
#[derive(Debug, Default)]
pub struct Progress(Mutex<Vec<(Stage, Instant)>>);

impl Progress {
    fn with<T>(&self, work: impl FnOnce(&mut Vec<(Stage, Instant)>) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn change(&self, change: impl FnOnce(&mut Stage)) {
        self.with(|stages| stages.last_mut().map(|(stage, _)| change(stage)));
    }

    /// Ends the current phase and begins another, unless that is the same.
    pub fn begin(&self, phase: Phase) {
        let (time, done, total, rows, rejected, inherited) = Default::default();
        let stage = Stage { phase, start: SystemTime::now(), time, done, total, rows, rejected, inherited };
        self.with(|stages| match stages.last_mut() {
            Some((last, _)) if last.phase == phase => {}
            last => {
                last.into_iter().for_each(|(last, start)| last.time = start.elapsed());
                stages.push((stage, Instant::now()));
            }
        });
    }

    /// States how much of the phase's work is done, and how much there is.
    pub fn set(&self, done: u64, total: Option<u64>) {
        self.change(|stage| (stage.done, stage.total) = (done, total.filter(|&total| total > 0)));
    }

    /// Counts more work as done.
    pub fn advance(&self, work: u64) {
        self.change(|stage| stage.done += work);
    }

    /// States how many records the phase has handled, and how many of them it has rejected.
    pub fn set_rows(&self, rows: u64, rejected: u64) {
        self.change(|stage| (stage.rows, stage.rejected) = (rows, rejected));
    }

    /// Says that the work so far was another's, and counts toward no rate.
    pub fn inherit(&self) {
        self.change(|stage| stage.inherited = stage.done);
    }

    /// Each phase begun so far. The last one is still running.
    pub fn stages(&self) -> Vec<Stage> {
        self.with(|stages| {
            stages.last_mut().into_iter().for_each(|(last, start)| last.time = start.elapsed());
            stages.iter().map(|(stage, _)| *stage).collect()
        })
    }

    /// The current phase's work done, its total if known, and its rows.
    pub fn counters(&self) -> (u64, Option<u64>, u64) {
        self.with(|stages| stages.last().map_or((0, None, 0), |(stage, _)| (stage.done, stage.total, stage.rows)))
    }

    /// Each phase and its time.
    pub fn phases(&self) -> Vec<(Phase, Duration)> {
        self.stages().iter().map(|stage| (stage.phase, stage.time)).collect()
    }
}
