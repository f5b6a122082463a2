//! Sources whose splits need no guessing.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::Receiver;

use longshore_core::{Batch, Decoded, Result, Source, Split};
use parking_lot::Mutex;

/// So many batches, each of which can be made from its number.
pub(crate) struct IndexedBatches<F> {
    count: usize,
    next: AtomicUsize,
    make: F,
}

/// The batches that another thread sends, until it hangs up. An error among them fails the run.
pub struct ReceivedBatches(Mutex<Receiver<Result<Batch>>>);

/// A split that is one call.
struct Job<F> {
    make: F,
    made: Option<Result<Decoded>>,
}

impl<F: FnMut() -> Result<Decoded>> Split for Job<F> {
    fn decode(&mut self) {
        self.made = Some((self.make)());
    }

    fn confirm(mut self: Box<Self>) -> Result<Decoded> {
        self.made.unwrap_or_else(|| (self.make)())
    }
}

impl<F> IndexedBatches<F> {
    pub(crate) fn new(count: usize, make: F) -> Self {
        Self { count, next: AtomicUsize::new(0), make }
    }
}

impl<F: Fn(usize) -> Result<Decoded> + Sync> Source for IndexedBatches<F> {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        let index = self.next.fetch_add(1, Relaxed);
        Ok((index < self.count).then(|| Box::new(Job { make: move || (self.make)(index), made: None }) as _))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (self.next.load(Relaxed).min(self.count) as u64, Some(self.count as u64))
    }
}

impl From<Receiver<Result<Batch>>> for ReceivedBatches {
    fn from(receiver: Receiver<Result<Batch>>) -> Self {
        Self(Mutex::new(receiver))
    }
}

impl Source for ReceivedBatches {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        let batch = self.0.lock().recv().ok().transpose()?;
        Ok(batch.map(|batch| Box::new(Job { make: move || Ok(Decoded::of(batch.clone())), made: None }) as _))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (0, None)
    }
}
