//! Running independent jobs on a few threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Result;

/// Runs `work` on `threads` threads, this one among them, and returns what each returned.
pub fn on_threads<R: Send>(threads: usize, work: impl Fn() -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        // A thread that the system refuses only leaves more to the others.
        let others: Vec<_> =
            (1..threads).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, &work).ok()).collect();
        let mut results = vec![work()];
        results.extend(
            others.into_iter().map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        );
        results
    })
}

/// The results of `job(0)` to `job(jobs - 1)`, in that order, or the first failure.
pub fn map<R: Send>(threads: usize, jobs: usize, job: impl Fn(usize) -> Result<R> + Sync) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let shares = on_threads(threads.min(jobs), || {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&index| index < jobs);
        indexes
            .map(|index| (index, job(index).inspect_err(|_| next.store(jobs, Ordering::Relaxed))))
            .collect::<Vec<_>>()
    });
    let mut results: Vec<_> = shares.into_iter().flatten().collect();
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
