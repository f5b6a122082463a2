//! The step scheduler. Each step starts as soon as those that it needs are done and a worker is free,
//! and of those that could, the one with the longest path ahead goes first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use longshore_core::parallel;
use parking_lot::{Condvar, Mutex, MutexGuard};

/// One node of a graph.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// The positions of the steps that must be done first. They stand before this one.
    pub needs: Vec<usize>,
    /// Its expected time, in any one unit. Of equal paths the earlier step goes first.
    pub cost: u64,
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// What needs it may start.
    Done,
    /// What needs it never starts, and all else goes on.
    Failed,
    /// Nothing more starts.
    Aborted,
}

/// Where a step runs.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    /// The step's position.
    pub step: usize,
    /// Its worker, from 0.
    pub worker: usize,
    /// How many steps were running when it started, itself included.
    pub running: usize,
}

/// A step that has run.
#[derive(Clone, Debug)]
pub struct Ran<T> {
    /// What it returned.
    pub outcome: T,
    /// From when until when, since the start of all.
    pub time: Range<Duration>,
}

struct State<T> {
    ready: BinaryHeap<(u64, Reverse<usize>)>,
    /// For each step, how many of its needs are not done.
    waiting: Vec<usize>,
    ran: Vec<Option<Ran<T>>>,
    workers: usize,
    running: usize,
    is_aborted: bool,
}

/// Runs a graph on up to so many workers. A step that never started has no result.
pub fn run_steps<T: Send>(
    steps: &[Step],
    workers: usize,
    work: impl Fn(Turn) -> (Ending, T) + Sync,
) -> Vec<Option<Ran<T>>> {
    let (mut followers, mut paths) = (vec![Vec::new(); steps.len()], vec![0u64; steps.len()]);
    for (position, step) in steps.iter().enumerate().rev() {
        paths[position] = paths[position].saturating_add(step.cost);
        for &need in &step.needs {
            followers[need].push(position);
            paths[need] = paths[need].max(paths[position]);
        }
    }
    let state = Mutex::new(State {
        ready: (0..steps.len()).filter(|&at| steps[at].needs.is_empty()).map(|at| (paths[at], Reverse(at))).collect(),
        waiting: steps.iter().map(|step| step.needs.len()).collect(),
        ran: steps.iter().map(|_| None).collect(),
        workers: 0,
        running: 0,
        is_aborted: false,
    });
    let (changed, start) = (Condvar::new(), Instant::now());
    parallel::on_threads(workers.min(steps.len()), || {
        let mut state = state.lock();
        let worker = state.workers;
        state.workers += 1;
        loop {
            changed.wait_while(&mut state, |state| state.ready.is_empty() && state.running > 0);
            let Some((_, Reverse(step))) = state.ready.pop().filter(|_| !state.is_aborted) else { return };
            state.running += 1;
            let (turn, begun) = (Turn { step, worker, running: state.running }, start.elapsed());
            let ended = MutexGuard::unlocked(&mut state, || catch_unwind(AssertUnwindSafe(|| work(turn))));
            state.running -= 1;
            // The others wake once the lock is free, after a panic too.
            changed.notify_all();
            state.is_aborted |= ended.is_err();
            let (ending, outcome) = ended.unwrap_or_else(|panic| resume_unwind(panic));
            state.ran[step] = Some(Ran { outcome, time: begun..start.elapsed() });
            state.is_aborted |= ending == Ending::Aborted;
            for &follower in followers[step].iter().filter(|_| ending == Ending::Done) {
                state.waiting[follower] -= 1;
                if state.waiting[follower] == 0 {
                    state.ready.push((paths[follower], Reverse(follower)));
                }
            }
        }
    });
    state.into_inner().ran
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    fn graph(steps: &[(&[usize], u64)]) -> Vec<Step> {
        steps.iter().map(|&(needs, cost)| Step { needs: needs.to_vec(), cost }).collect()
    }

    #[test]
    fn the_longest_path_goes_first_and_a_failure_stops_only_what_needs_it() {
        let (steps, order) = (graph(&[(&[], 5), (&[], 1), (&[1], 9), (&[2], 1), (&[0], 1)]), Mutex::new(Vec::new()));
        run_steps(&steps, 1, |Turn { step, .. }| {
            (if step == 2 { Ending::Failed } else { Ending::Done }, order.lock().push(step))
        });
        assert_eq!(order.into_inner(), [1, 2, 0, 4]);
    }

    #[test]
    #[should_panic(expected = "a bug")]
    fn a_panic_leaves_no_worker_waiting() {
        run_steps::<()>(&graph(&[(&[], 1), (&[0], 1)]), 2, |_| panic!("a bug"));
    }

    #[test]
    fn a_step_does_not_wait_for_others_of_an_earlier_tier() {
        // The first step ends only once the last has started.
        let (steps, both) = (graph(&[(&[], 1), (&[], 1), (&[1], 1)]), Barrier::new(2));
        let ran = run_steps(&steps, 2, |Turn { step, .. }| (Ending::Done, (step != 1).then(|| both.wait())));
        assert!(ran.iter().all(Option::is_some));
    }
}
