//! Primary and unique keys.
//!
//! A key's index is a few runs, each a file of (hash, row) entries sorted by hash. LOAD gathers the
//! new rows' entries. BUILD sorts them one hash range at a time, writes them as a run, and looks up
//! in the older runs only the blocks that could hold an equal hash. Rows with equal hashes are only
//! suspects: their stored values decide.

mod build;
mod gather;
mod hash;
mod run;
mod suspects;
mod verify;

pub use self::build::{Budget, build};
pub use self::gather::Gatherer;
pub use self::hash::{hashes, identities, mix, unpadded};
pub use self::run::{Run, RunInfo};
pub use self::verify::Judge;

/// Bits of a hash. A billion keys then have some 2,000 innocent pairs of suspects.
pub const HASH_BITS: u32 = 48;

/// A row of the table, and the hash of its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Entry {
    hash: u64,
    row: u64,
}
