//! The memory of a session's queries.

use std::fmt;

use datafusion::error::Result;
use datafusion::execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};

/// One in so many bytes is kept back.
const RESERVE_SHARE: usize = 4;

/// Sorts fill whatever they are allowed, and the merge that follows cannot spill. So a part is only for what
/// cannot, or has nothing to spill yet.
#[derive(Debug)]
pub struct Memory {
    shared: FairSpillPool,
    limit: usize,
}

impl Memory {
    pub fn new(limit: usize) -> Self {
        Self { shared: FairSpillPool::new(limit - limit / RESERVE_SHARE), limit }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shared.fmt(f)
    }
}

impl MemoryPool for Memory {
    fn name(&self) -> &str {
        "longshore"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.shared.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.shared.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.shared.grow(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.shared.shrink(reservation, bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        // What is small, or is one batch that already exists, must not fail for others that were let in before it.
        let is_owed = || match reservation.consumer().can_spill() {
            true => reservation.size() == 0,
            false => self.reserved() + bytes <= self.limit || reservation.size() + bytes <= self.limit / RESERVE_SHARE,
        };
        self.shared
            .try_grow(reservation, bytes)
            .or_else(|error| is_owed().then(|| self.grow(reservation, bytes)).ok_or(error))
    }

    fn reserved(&self) -> usize {
        self.shared.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}
