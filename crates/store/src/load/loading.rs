//! The LOAD phase: batches become row groups, and their keys are gathered.

use std::sync::{Arc, OnceLock};

use longshore_core::{Batch, Decoded, Place, RecordNumbers, Result, Target, Writer};
use parking_lot::Mutex;
use roaring::{RoaringBitmap, RoaringTreemap};

use super::Load;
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
    loading: &'a Loading<'a>,
    rows: GroupEncoder,
    spellings: GroupEncoder,
}

impl<'a> Loading<'a> {
    pub(super) fn new(
        mut load: Load<'a>,
        dictionary: Arc<TableDictionary>,
        new_dictionary: Option<DictionaryInfo>,
        earlier: Vec<SegmentInfo>,
    ) -> Self {
        let turn = Mutex::new(load.snapshot.turn.take());
        let (table, folder) = (&load.snapshot.table, &load.snapshot.folder.path);
        let memory = load.budget.memory / 2 / table.enforced_keys().count().max(1);
        Self {
            segments: SegmentWriter::new(folder.clone(), dictionary.clone(), load.partitions, earlier),
            dictionary_bytes: OnceLock::new(),
            spellings: SegmentWriter::new(
                folder.clone(),
                Arc::new(TableDictionary::none(table.columns.len())),
                1,
                Vec::new(),
            ),
            gatherers: table
                .enforced_keys()
                .map(|(position, _)| (position, Gatherer::new(folder.clone(), memory)))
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
            Arc::new(Segment::new(&self.load.snapshot.folder.path, state, dictionary.clone()))
        };
        segments.into_iter().map(open).collect()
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
        Ok(Box::new(LoadWriter { loading: self, rows: GroupEncoder::default(), spellings: GroupEncoder::default() }))
    }
}

impl Writer for LoadWriter<'_> {
    fn write(&mut self, decoded: &Decoded, place: &Place) -> Result<()> {
        let (Loading { load: Load { snapshot, partitions, .. }, gatherers, .. }, batch) =
            (self.loading, &decoded.batch);
        let (table, mut rows_before) = (&snapshot.table, place.rows_before);
        let mut gather = |share: (u16, Batch, RecordNumbers)| {
            for (key, gatherer) in gatherers {
                gatherer.add(&share.1.project(&table.keys[*key].columns), rows_before)?;
            }
            rows_before += share.1.rows as u64;
            Ok(share)
        };
        let whole = |batch: &Batch| (0, batch.clone(), place.records.clone());
        if *partitions == 1 {
            self.loading.segments.write(&mut self.rows, place.sequence, [gather(whole(batch))].into_iter())?;
        } else {
            let share = |(partition, rows): (u16, Vec<u32>)| {
                let records = RecordNumbers::Listed(rows.iter().map(|&row| place.records.of(row as usize)).collect());
                gather((partition, batch.take(&rows)?, records))
            };
            let shares = crate::distribution::deal(table, *partitions, batch, &place.records, snapshot.next_row);
            self.loading.segments.write(&mut self.rows, place.sequence, shares.into_iter().map(share))?;
        }
        let spell = |spellings| {
            self.loading.spellings.write(&mut self.spellings, place.sequence, [Ok(whole(spellings))].into_iter())
        };
        decoded.spellings.iter().try_for_each(spell)
    }
}
