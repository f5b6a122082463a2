//! Rows of a table as a message to another machine, which reads their files with no catalog.
//! The sender keeps those files in place.

use std::collections::BTreeMap;
use std::path::PathBuf;

use longshore_core::{Error, Result, Table};
use serde::{Deserialize, Serialize};

use crate::catalog::{SegmentState, TableState};
use crate::folder::Folder;
use crate::segment::Segment;
use crate::{RowGroup, RowNumbers, Snapshot, Subset};

/// Some row groups, or some of their rows.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    table: Table,
    files: PathBuf,
    segments: Vec<SegmentState>,
    /// Each group's segment, and its position in that.
    groups: Vec<(usize, usize)>,
    only: Option<RowNumbers>,
    except: RowNumbers,
}

impl Packed {
    fn new(table: &Table, folder: &Folder, groups: &[RowGroup]) -> Result<Self> {
        let (mut segments, mut positions) = (Vec::new(), BTreeMap::new());
        let place = |RowGroup { segment, index, .. }: &RowGroup| {
            let position = positions.entry(segment.first_row).or_insert_with(|| {
                let Segment { info, first_row, load, deleted, .. } = Segment::clone(segment);
                segments.push(SegmentState { info, first_row, load, deleted });
                segments.len() - 1
            });
            (*position, *index)
        };
        let (groups, files) = (groups.iter().map(place).collect(), crate::storage::absolute(&folder.files)?);
        Ok(Self { table: table.clone(), files, segments, groups, only: None, except: RowNumbers::new() })
    }

    /// A snapshot that has just the segments of its groups, and those groups.
    pub fn into_groups(self) -> Result<(Snapshot, Vec<RowGroup>)> {
        let state = TableState { segments: self.segments, ..TableState::empty(self.table) };
        let snapshot = Snapshot::new(String::new(), Folder::visit(self.files), state);
        let all = snapshot.segments.iter().map(Segment::groups).collect::<Result<Vec<_>>>()?;
        let group = |&(segment, index): &(usize, usize)| all.get(segment)?.get(index).cloned();
        let groups = self.groups.iter().map(group).collect::<Option<_>>();
        Ok((snapshot, groups.ok_or_else(|| Error::refused("a segment lacks a row group"))?))
    }

    /// Its rows.
    pub fn into_subset(mut self) -> Result<Subset> {
        let (only, except) = (self.only.take().map(Into::into), std::mem::take(&mut self.except).into());
        let (Snapshot { table, folder, .. }, groups) = self.into_groups()?;
        Ok(Subset { only, except, ..Subset::new(table, groups, folder) })
    }
}

impl Snapshot {
    /// Some of its groups.
    pub fn pack(&self, groups: &[RowGroup]) -> Result<Packed> {
        Packed::new(&self.table, &self.folder, groups)
    }
}

impl Subset {
    /// All its rows.
    pub fn pack(&self) -> Result<Packed> {
        let (only, except) = (self.only.as_deref().cloned(), RowNumbers::clone(&self.except));
        Ok(Packed { only, except, ..Packed::new(&self.table, &self.folder, &self.groups)? })
    }
}
