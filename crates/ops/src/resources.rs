//! What a command may use: threads, memory, and a folder of its user's.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;

use longshore_core::{Error, Result};
use longshore_store::Budget;

const LEAST_MEMORY: u64 = 32 << 20;
/// Without a limit: this much, and the second for each thread.
const USUAL_MEMORY: u64 = 1 << 30;
const USUAL_PER_THREAD: u64 = 64 << 20;
const MOST_THREADS: usize = 1024;
/// What a worker holds, in chunks: the text, its columns, and their pages.
const CHUNKS_PER_WORKER: usize = 8;

/// Asking reads several of the system's files.
static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));

/// Where this user's commands keep what lasts from one to the next.
pub fn state_folder() -> PathBuf {
    let usual = || std::env::home_dir().unwrap_or_default().join(".local/state");
    std::env::var_os("XDG_STATE_HOME").map_or_else(usual, PathBuf::from).join("longshore")
}

/// What a user allows a command.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resources {
    /// Threads, or 0 for one per core.
    pub parallel: usize,
    /// Bytes, past which keys, sorts and joins spill to disk.
    pub memory: Option<u64>,
}

impl Resources {
    /// The threads and the memory to use.
    pub fn budget(self) -> Result<Budget> {
        let threads = if self.parallel == 0 { *CORES } else { self.parallel };
        let memory = self.memory.unwrap_or(USUAL_MEMORY + threads as u64 * USUAL_PER_THREAD);
        if threads > MOST_THREADS || memory < LEAST_MEMORY {
            return Err(Error::usage(format!(
                "--parallel can be at most {MOST_THREADS}, and --memory must be at least 32M"
            )));
        }
        Ok(Budget { threads, memory: usize::try_from(memory).unwrap_or(usize::MAX) })
    }

    /// As many workers as half the memory has room for, with chunks of this size, and the memory
    /// that they leave.
    pub(crate) fn budget_for_chunks(self, chunk: usize) -> Result<Budget> {
        let (Budget { threads, memory }, per_worker) = (self.budget()?, chunk.saturating_mul(CHUNKS_PER_WORKER));
        let threads = threads.min(memory / 2 / per_worker.max(1)).max(1);
        Ok(Budget { threads, memory: memory.saturating_sub(threads * per_worker).max(memory / 2) })
    }
}
