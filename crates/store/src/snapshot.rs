//! A table as one commit left it.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use longshore_core::{Result, Table};

use crate::catalog::{SegmentState, TableState};
use crate::dictionary::table::{DictionaryInfo, TableDictionary};
use crate::folder::Folder;
use crate::keys::RunInfo;
use crate::segment::{RowGroup, Segment};

/// A table's definition and rows. Its files stay in place for as long as this lives.
pub struct Snapshot {
    /// The definition.
    pub table: Table,
    pub(crate) id: String,
    pub(crate) folder: Folder,
    pub(crate) dictionary: Option<DictionaryInfo>,
    pub(crate) segments: Vec<Arc<Segment>>,
    pub(crate) runs: Vec<RunInfo>,
    /// Held if nobody else may commit while this lives.
    pub(crate) turn: Option<File>,
}

impl Snapshot {
    pub(crate) fn new(id: String, folder: Folder, state: TableState) -> Self {
        let segments = open_segments(&folder, state.table.columns.len(), state.segments);
        Self { table: state.table, id, folder, dictionary: state.dictionary, segments, runs: state.runs, turn: None }
    }

    /// The number of live rows.
    pub fn rows(&self) -> u64 {
        self.segments.iter().map(|segment| segment.info.rows - segment.deleted.len()).sum()
    }

    /// Every row group, in load order. They can be read while the snapshot lives.
    pub fn groups(&self) -> Result<Vec<RowGroup>> {
        groups_of(&self.segments)
    }
}

pub(crate) fn groups_of(segments: &[Arc<Segment>]) -> Result<Vec<RowGroup>> {
    Ok(segments.iter().map(Segment::groups).collect::<Result<Vec<_>>>()?.concat())
}

/// Segments that share a dictionary share its copy in memory.
pub(crate) fn open_segments(folder: &Folder, columns: usize, segments: Vec<SegmentState>) -> Vec<Arc<Segment>> {
    let mut dictionaries = HashMap::new();
    let open = |state: SegmentState| {
        let dictionary = dictionaries.entry(state.info.dictionary.clone()).or_insert_with_key(|file| {
            Arc::new(file.as_ref().map_or_else(
                || TableDictionary::none(columns),
                |file| TableDictionary::at(folder.path.join(file), columns),
            ))
        });
        Arc::new(Segment::new(&folder.path, state, dictionary.clone()))
    };
    segments.into_iter().map(open).collect()
}
