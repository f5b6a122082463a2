//! The LOAD phase: batches become row groups, and their keys are gathered.

use std::sync::{Arc, OnceLock};

use longshore_core::{Decoded, Place, Result, Target, Writer};
use parking_lot::Mutex;
use roaring::{RoaringBitmap, RoaringTreemap};

use super::Load;
use super::dealer::Dealer;
use crate::catalog::SegmentState;
use crate::dictionary::table::{DictionaryInfo, TableDictionary};
use crate::keys::Gatherer;
use crate::lock::Turn;
use crate::segment::{GroupEncoder, RowGroup, Segment, SegmentInfo, SegmentWriter};
use crate::snapshot::groups_of;

/// A load that takes batches.
pub struct Loading<'a> {
    pub(super) dictionary: Arc<TableDictionary>,
    /// Set if this load built the dictionary.
    pub(super) new_dictionary: Option<DictionaryInfo>,
    /// The size of that one's file, once it has been written.
    pub(super) dictionary_bytes: OnceLock<u64>,
    pub(super) segments: SegmentWriter,
    /// One per enforced key, with the key's position.
    pub(super) gatherers: Vec<(usize, Gatherer)>,
    /// Segments that are never committed.
    spellings: SegmentWriter,
    /// Held from when this load first needs to be the only one that commits.
    pub(super) turn: Mutex<Option<Turn>>,
    /// The table's rows that go when these come.
    pub(super) deleted: Mutex<RoaringTreemap>,
    pub(super) load: Load<'a>,
}

/// The rows of a load before its commit, to be read while that load lives.
pub struct Draft {
    /// Its row groups.
    pub groups: Vec<RowGroup>,
    /// The spellings that came with each of them, if any did.
    pub spellings: Vec<RowGroup>,
}

struct LoadWriter<'a> {
    rows: Dealer<'a>,
    spellings: Dealer<'a>,
}

impl<'a> Loading<'a> {
    pub(super) fn new(
        mut load: Load<'a>,
        dictionary: Arc<TableDictionary>,
        new_dictionary: Option<DictionaryInfo>,
        earlier: Vec<SegmentInfo>,
    ) -> Self {
        let turn = Mutex::new(load.snapshot.turn.take());
        let (table, folder) = (&load.snapshot.table, &load.snapshot.folder);
        let memory = load.budget.memory / 2 / table.enforced_keys().count().max(1);
        Self {
            segments: SegmentWriter::new(folder.files.clone(), dictionary.clone(), load.partitions, earlier),
            dictionary_bytes: OnceLock::new(),
            spellings: SegmentWriter::new(
                folder.files.clone(),
                Arc::new(TableDictionary::none(table.columns.len())),
                1,
                Vec::new(),
            ),
            gatherers: table
                .enforced_keys()
                .map(|(position, _)| (position, Gatherer::new(folder.path.clone(), memory)))
                .collect(),
            dictionary,
            new_dictionary,
            turn,
            deleted: Mutex::default(),
            load,
        }
    }

    /// Numbers the rows of finished segments from `first_row`, and opens them for reading.
    pub(super) fn open(
        &self,
        segments: Vec<SegmentInfo>,
        dictionary: &Arc<TableDictionary>,
        mut first_row: u64,
    ) -> Vec<Arc<Segment>> {
        let open = |info: SegmentInfo| {
            first_row += info.rows;
            let state = SegmentState { first_row: first_row - info.rows, info, load: 0, deleted: RoaringBitmap::new() };
            Arc::new(Segment::new(&self.load.snapshot.folder.files, state, dictionary.clone()))
        };
        segments.into_iter().map(open).collect()
    }

    /// Reads the keys of segments that this process has not written, which follow so many rows.
    pub(super) fn gather_keys(&self, segments: Vec<SegmentInfo>, rows_before: u64) -> Result<()> {
        let (segments, table) = (self.open(segments, &self.dictionary, rows_before), &self.load.snapshot.table);
        self.gatherers.iter().try_for_each(|(key, gatherer)| {
            gatherer.add_groups(&groups_of(&segments)?, table, &table.keys[*key], self.load.budget.threads)
        })
    }

    /// Has the commit delete rows, by their numbers in a snapshot that was taken in turn.
    pub fn delete(&self, rows: RoaringTreemap) {
        *self.deleted.lock() |= rows;
    }

    /// Writes any new dictionary, once, and returns its size.
    pub(super) fn write_dictionary(&self) -> Result<u64> {
        crate::once(&self.dictionary_bytes, || self.new_dictionary.as_ref().map_or(Ok(0), |_| self.dictionary.write()))
            .copied()
    }

    /// Whether ANALYZE built a dictionary.
    pub fn has_new_dictionary(&self) -> bool {
        self.new_dictionary.is_some()
    }

    /// What has been written, for a second pass that loads it again under other types.
    pub fn draft(&self) -> Result<Draft> {
        let no_dictionary = Arc::new(TableDictionary::none(self.load.snapshot.table.columns.len()));
        Ok(Draft {
            groups: groups_of(&self.open(self.segments.finish()?, &self.dictionary, 0))?,
            spellings: groups_of(&self.open(self.spellings.finish()?, &no_dictionary, 0))?,
        })
    }
}

impl Target for Loading<'_> {
    fn writer(&self) -> Result<Box<dyn Writer + '_>> {
        let Self { load: Load { snapshot, partitions, .. }, segments, gatherers, spellings, .. } = self;
        let (table, partitions, salt) = (&snapshot.table, *partitions, snapshot.next_row);
        let rows = Dealer { table, partitions, salt, segments, gatherers, encoder: GroupEncoder::default() };
        let spellings =
            Dealer { partitions: 1, segments: spellings, gatherers: &[], encoder: GroupEncoder::default(), ..rows };
        Ok(Box::new(LoadWriter { rows, spellings }))
    }
}

impl Writer for LoadWriter<'_> {
    fn write(&mut self, decoded: &Decoded, place: &Place) -> Result<()> {
        self.rows.write(&decoded.batch, place)?;
        decoded.spellings.iter().try_for_each(|spellings| self.spellings.write(spellings, place))
    }
}
