//! What a running utility is doing, for another thread to show.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The phases of a load, mostly as Db2 names them, and the one of an export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// The phases so far, and the counters of the current one.
#[derive(Debug, Default)]
pub struct Progress {
    starts: Mutex<Vec<(Phase, Instant)>>,
    done: AtomicU64,
    total: AtomicU64,
    rows: AtomicU64,
}

impl Progress {
    fn starts(&self) -> MutexGuard<'_, Vec<(Phase, Instant)>> {
        self.starts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the current phase and begins another.
    pub fn begin(&self, phase: Phase) {
        self.set(0, None);
        self.rows.store(0, Relaxed);
        self.starts().push((phase, Instant::now()));
    }

    /// States how much of the phase's work is done, and how much there is.
    pub fn set(&self, done: u64, total: Option<u64>) {
        self.done.store(done, Relaxed);
        self.total.store(total.unwrap_or(0), Relaxed);
    }

    /// Counts more work as done.
    pub fn advance(&self, work: u64) {
        self.done.fetch_add(work, Relaxed);
    }

    /// Counts more rows as handled.
    pub fn add_rows(&self, rows: u64) {
        self.rows.fetch_add(rows, Relaxed);
    }

    /// The current phase's work done, its total if known, and its rows.
    pub fn counters(&self) -> (u64, Option<u64>, u64) {
        (self.done.load(Relaxed), Some(self.total.load(Relaxed)).filter(|&total| total > 0), self.rows.load(Relaxed))
    }

    /// Each phase begun so far and its time. The last one is still running.
    pub fn phases(&self) -> Vec<(Phase, Duration)> {
        let starts = self.starts();
        let ends = starts.iter().skip(1).map(|(_, start)| *start).chain([Instant::now()]);
        starts.iter().zip(ends).map(|(&(phase, start), end)| (phase, end - start)).collect()
    }
}
