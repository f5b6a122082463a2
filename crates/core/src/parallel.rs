//! Running independent jobs on a few threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError, mpsc};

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

/// Hands the results of `job(0)` to `job(jobs - 1)` to `take`, in that order, until the first failure.
/// Each is taken on the thread that made it, while later jobs run.
pub fn in_order<R>(
    threads: usize,
    jobs: usize,
    job: impl Fn(usize) -> Result<R> + Sync,
    take: impl FnMut(R) -> Result<()> + Send,
) -> Result<()> {
    let (take, next) = (Mutex::new(take), Mutex::new((0, None)));
    let work = || loop {
        let (pass_turn, turn) = mpsc::channel();
        let (index, turn) = {
            let mut next = next.lock().unwrap_or_else(PoisonError::into_inner);
            next.0 += 1;
            (next.0 - 1, next.1.replace(turn))
        };
        if index >= jobs {
            return Ok(());
        }
        let result = job(index);
        // A job that fails never passes its turn on.
        if turn.is_some_and(|turn| turn.recv().is_err()) {
            return Ok(());
        }
        take.lock().unwrap_or_else(PoisonError::into_inner)(result?)?;
        pass_turn.send(()).ok();
    };
    on_threads(threads.min(jobs), work).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use crate::Error;

    #[test]
    fn results_are_taken_in_order_up_to_the_first_failure() {
        for (threads, failing) in [(1, 40), (4, 0), (4, 40), (4, 100)] {
            let mut taken = Vec::new();
            let job = |index| if index < failing { Ok(index) } else { Err(Error::refused(index)) };
            let take = |index| {
                taken.push(index);
                Ok(())
            };
            let failure = super::in_order(threads, 100, job, take).err().map(|error| error.to_string());
            assert_eq!(taken, Vec::from_iter(0..failing));
            assert_eq!(failure, (failing < 100).then(|| failing.to_string()));
        }
    }
}
