//! The column store.
//!
//! A [`Database`] is a catalog and immutable files. A [`Snapshot`] reads one table as a commit left
//! it, a [`RowGroup`] at a time, and a [`GroupScan`] filters one without decoding it. A [`Load`] adds
//! or replaces rows with one commit. A [`Reference`] finds the orphans in a [`Subset`] of a table.
//! `docs/file-format.md` describes the files.

mod alter;
mod catalog;
mod database;
mod describe;
mod dictionary;
mod distribution;
mod encoding;
mod file;
mod folder;
mod fuzz;
mod keys;
mod load;
mod lock;
mod packed;
mod page;
mod pool;
mod references;
mod restart;
mod scan;
mod segment;
mod snapshot;
mod standing;
mod statistics;
mod storage;
mod subset;
mod upkeep;
mod views;

use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;

pub use database::{Database, UTILITIES, is_status_file, spare_catalog};
pub use describe::{ColumnStorage, Storage};
pub use distribution::{Kin, partitions_of};
pub use encoding::ranges::Ranges;
pub use fuzz::fuzz;
pub use keys::Budget;
pub use load::{Checked, DictionaryChoice, Draft, Duplicates, Load, Loading, Outpost, Sample, Sketch, Written};
pub use lock::{Access, set_lock_timeout};
use longshore_core::Result;
pub use packed::Packed;
pub use pool::keep_pages;
pub use references::Reference;
pub use restart::{Restart, Unfinished};
pub use scan::{Effort, Fold, Folded, Function, GroupScan, Measure, Members, Pattern, Term, Test, Total};
pub use segment::{RowGroup, SegmentInfo};
pub use snapshot::Snapshot;
pub use standing::{Mark, Outline, Standing, Verdict};
pub use storage::{Objects, reach_objects};
pub use subset::{RowNumbers, Subset};
pub use upkeep::Findings;
pub use views::View;

/// The version of the catalog and of every file that this build writes.
pub const FORMAT_VERSION: u32 = 1;

const _: () = assert!(cfg!(target_endian = "little"), "packed pages and FSST are little-endian");

/// Sixteen random hexadecimal digits, which name a table's folder or a file in it.
fn unique_name() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}

fn is_unique_name(name: &str) -> bool {
    name.len() == 16 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The value of a cell, which `make` provides the first time that it succeeds.
fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
