//! Sources whose splits need no guessing.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::Receiver;

use longshore_core::{Batch, Decoded, Result, Source, Split, certain_split};
use parking_lot::Mutex;

/// So many batches, each of which can be made from its number.
pub(crate) struct IndexedBatches<F> {
    count: usize,
    next: AtomicUsize,
    make: F,
}

/// The batches that another thread sends, until it hangs up. An error among them fails the run.
pub struct ReceivedBatches(Mutex<Receiver<Result<Batch>>>);

impl<F> IndexedBatches<F> {
    pub(crate) fn new(count: usize, make: F) -> Self {
        Self { count, next: AtomicUsize::new(0), make }
    }
}

impl<F: Fn(usize) -> Result<Decoded> + Sync> Source for IndexedBatches<F> {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        let index = self.next.fetch_add(1, Relaxed);
        Ok((index < self.count).then(|| certain_split(move || (self.make)(index))))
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
        Ok(batch.map(|batch| certain_split(move || Ok(Decoded::of(batch.clone())))))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (0, None)
    }
}
