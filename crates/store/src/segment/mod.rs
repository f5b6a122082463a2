//! Segments: immutable files of row groups, each group one page per column.

mod reader;
mod writer;

use longshore_core::ColumnType;
use serde::{Deserialize, Serialize};

pub use self::reader::{RowGroup, Segment};
pub use self::writer::{GroupEncoder, SegmentWriter};
use crate::file::Extent;
use crate::page::PageSummary;

/// A finished segment, as a writer hands it to a commit. It can cross a network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SegmentInfo {
    /// Its file, in the table's folder.
    pub file: String,
    /// The dictionary file that its pages use.
    pub dictionary: Option<String>,
    /// Its rows, deleted ones included.
    pub rows: u64,
    /// The size of its file.
    pub bytes: u64,
    /// What is added to the record numbers in its file, as an executor writes them before it knows its place in the load.
    #[serde(default)]
    pub records_before: u64,
}

/// A segment's directory.
#[derive(Default, Serialize, Deserialize)]
struct PageMap {
    /// Each list of column types that some group was written with.
    layouts: Vec<Vec<ColumnType>>,
    /// By their batches and then by their partitions, which need not be their order in the file.
    groups: Vec<GroupEntry>,
}

#[derive(Serialize, Deserialize)]
struct GroupEntry {
    layout: usize,
    /// The hash partition of all its rows.
    partition: u16,
    rows: u32,
    records: StoredRecords,
    pages: Vec<(Extent, PageSummary)>,
}

#[derive(Serialize, Deserialize)]
enum StoredRecords {
    /// Consecutive, from this one.
    From(u64),
    /// In an integer stream, as records between them were rejected.
    Listed(Extent),
}
