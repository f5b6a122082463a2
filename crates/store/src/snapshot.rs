//! A table as one commit left it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use longshore_core::{Result, Table};

use crate::catalog::{SegmentState, TableState};
use crate::dictionary::table::{DictionaryInfo, TableDictionary};
use crate::folder::Folder;
use crate::keys::RunInfo;
use crate::lock::Turn;
use crate::segment::{RowGroup, Segment};
use crate::{Standing, Subset};

/// A table's definition and rows. Its files stay in place for as long as this lives.
pub struct Snapshot {
    /// The definition.
    pub table: Table,
    /// What is known of its rows.
    pub standing: Standing,
    /// What stands for the table, whatever it is called.
    pub id: String,
    /// The number that its next row gets.
    pub next_row: u64,
    pub(crate) children: Vec<String>,
    pub(crate) folder: Arc<Folder>,
    pub(crate) dictionary: Option<DictionaryInfo>,
    pub(crate) segments: Vec<Arc<Segment>>,
    pub(crate) runs: Vec<RunInfo>,
    /// Held if nobody else may commit while this lives.
    pub(crate) turn: Option<Turn>,
}

impl Snapshot {
    pub(crate) fn new(id: String, folder: Folder, state: TableState) -> Self {
        let segments = open_segments(&folder, state.table.columns.len(), state.segments);
        let TableState { table, dictionary, next_row, runs, standing, children, .. } = state;
        Self { table, standing, id, next_row, children, folder: folder.into(), dictionary, segments, runs, turn: None }
    }

    /// Lets others commit again.
    pub fn give_up_turn(&mut self) {
        self.turn = None;
    }

    /// The number of live rows.
    pub fn rows(&self) -> u64 {
        self.segments.iter().map(|segment| segment.info.rows - segment.deleted.len()).sum()
    }

    /// Whether another table's enforced foreign key refers to it.
    pub fn has_children(&self) -> bool {
        self.children.iter().any(|child| *child != self.id)
    }

    /// Its live rows.
    pub fn subset(&self) -> Result<Subset> {
        Ok(Subset::new(self.table.clone(), self.groups()?, self.folder.clone()))
    }

    /// Every row group in load order, partition by partition. They can be read while the snapshot lives.
    pub fn groups(&self) -> Result<Vec<RowGroup>> {
        let mut groups = groups_of(&self.segments)?;
        groups.sort_by_key(RowGroup::partition);
        Ok(groups)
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
            let Some(path) = file.as_ref().map(|file| folder.files.join(file)) else {
                return Arc::new(TableDictionary::none(columns));
            };
            let Ok(dictionary) =
                crate::pool::parsed::<_, Infallible>(&path, || Ok(TableDictionary::at(path.clone(), columns)));
            dictionary
        });
        Arc::new(Segment::new(&folder.files, state, dictionary.clone()))
    };
    segments.into_iter().map(open).collect()
}
