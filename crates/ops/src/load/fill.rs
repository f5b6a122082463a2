//! The LOAD phase into the column store, on this machine or a cluster, in stretches with a consistency point between them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use longshore_core::{Error, Phase, Reject, Result, Source, Split};
use longshore_pipeline::Counts;
use longshore_store::{Database, Loading};

use super::restart::Points;
use super::router::Router;
use super::{DictionaryOption, Job};
use crate::generate::{Generators, generating};

/// A source that pauses when a point is due.
struct Stretch<'a> {
    source: &'a dyn Source,
    is_due: &'a (dyn Fn() -> bool + Sync),
    has_begun: AtomicBool,
    has_ended: AtomicBool,
}

impl Source for Stretch<'_> {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        if self.has_begun.swap(true, Relaxed) && (self.is_due)() {
            return Ok(None);
        }
        self.source.next_split().inspect(|split| self.has_ended.store(split.is_none(), Relaxed))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        self.source.progress()
    }

    fn cancel(&self) {
        self.source.cancel();
    }
}

impl Job<'_> {
    /// Writes the input's rows to its tables. `creates` says whether the first of those is new.
    pub(super) fn fill<'d>(
        &mut self,
        database: &'d Database,
        points: &mut Points<'d>,
        loadings: &[Loading],
        generators: &[Generators],
        creates: bool,
    ) -> Result<Counts> {
        let (request, source, progress, threads) = (self.request, self.source, self.progress, self.budget.threads);
        if request.dictionary == Some(DictionaryOption::Only) {
            if !loadings.iter().any(Loading::has_new_dictionary) {
                return Err(Error::refused("the input has no good record to build a dictionary from"));
            }
            return self.window.skip().map(|()| Counts::default());
        }
        progress.begin(Phase::Load);
        let rows = generating(source, self.window, generators, |table| loadings[table].take_turn());
        let mut counts = self.go_to_point(points, &loadings[0], &generators[0])?;
        let mut dispatch = self.dispatch(loadings, generators[0].table(), creates)?;
        loop {
            let due = points.next_due(request.savecount, counts);
            let is_due = &|| {
                due.is_some_and(|(time, records)| Instant::now() >= time && progress.counters().2 >= records)
                    && source.bookmark().is_some()
            };
            let keep = &mut |rejects: &[Reject]| self.rejects.keep(rejects);
            let has_ended = if let Some(dispatch) = &mut dispatch {
                counts = dispatch.run(counts, keep, progress, is_due)?;
                dispatch.is_done()
            } else {
                let stretch = Stretch { source: &rows, is_due, has_begun: false.into(), has_ended: false.into() };
                counts = longshore_pipeline::run_after(counts, &stretch, &Router(loadings), threads, keep, progress)?;
                stretch.has_ended.into_inner()
            };
            if has_ended {
                self.notes.extend(dispatch.map(|dispatch| dispatch.note()));
                return self.check_end().map(|()| counts);
            }
            self.take_point(database, points, &loadings[0], &generators[0], counts)?;
        }
    }
}
