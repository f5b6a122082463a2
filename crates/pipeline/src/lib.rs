//! The one pipeline: workers take splits from a source, decode them, and write them to a target.
//! Rejected records go, in input order, to a [`RejectFiles`].

mod rejects;
mod staged;
mod workers;

pub use rejects::{RejectFiles, RejectPaths};
pub use staged::{StagedFile, is_special};
pub use workers::{Counts, run};
