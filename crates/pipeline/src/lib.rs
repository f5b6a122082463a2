//! The one pipeline: workers take splits from a source, decode them, and write them to a target.
//! Rejected records go, in input order, to a [`RejectFiles`]. Above that, [`run_steps`] runs a graph of jobs.

mod reasons;
mod rejects;
mod staged;
mod steps;
mod workers;

pub use reasons::{RejectText, excerpt};
pub use rejects::{RejectFiles, RejectPaths, SavedRejects};
pub use staged::{StagedFile, is_same_file, is_special};
pub use steps::{Ending, Ran, Step, Turn, run_steps};
pub use workers::{Counts, run, run_after};
