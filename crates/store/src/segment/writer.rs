//! Writing batches as row groups, from many threads and in any order.
//!
//! A batch's place decides its segment, so segments and their page maps are in load order
//! although each thread appends its groups as soon as they are encoded.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::sync::Arc;

use longshore_core::{Batch, ColumnType, Error, RecordNumbers, Result};
use parking_lot::Mutex;

use super::{GroupEntry, PageMap, SegmentInfo, StoredRecords};
use crate::dictionary::table::TableDictionary;
use crate::encoding::ints;
use crate::file::{FileKind, FileWriter};
use crate::page::PageEncoder;

/// Groups per segment: about a gigabyte of text, and a page map that is quick to read.
const GROUPS: usize = if cfg!(test) { 4 } else { 256 };

/// The segments of one load.
pub struct SegmentWriter {
    folder: PathBuf,
    dictionary: Arc<TableDictionary>,
    /// How many batches make a segment.
    batches: u64,
    open: Mutex<BTreeMap<u64, OpenSegment>>,
    finished: Mutex<BTreeMap<u64, SegmentInfo>>,
    /// Those from before the batches' numbers last started again.
    earlier: Mutex<Vec<SegmentInfo>>,
}

struct OpenSegment {
    name: String,
    file: Arc<FileWriter>,
    arrived: u64,
    layouts: Vec<Vec<ColumnType>>,
    groups: BTreeMap<(u64, u16), GroupEntry>,
}

/// What one thread keeps between its groups.
#[derive(Default)]
pub struct GroupEncoder {
    columns: Vec<PageEncoder>,
    bytes: Vec<u8>,
}

impl SegmentWriter {
    pub fn new(
        folder: PathBuf,
        dictionary: Arc<TableDictionary>,
        partitions: usize,
        earlier: Vec<SegmentInfo>,
    ) -> Self {
        let batches = (GROUPS / partitions).max(1) as u64;
        Self {
            folder,
            dictionary,
            batches,
            open: Mutex::default(),
            finished: Mutex::default(),
            earlier: earlier.into(),
        }
    }

    /// Writes the batch of some number, which comes as the rows of each partition with their record numbers.
    pub fn write(
        &self,
        encoder: &mut GroupEncoder,
        sequence: u64,
        shares: impl Iterator<Item = Result<(u16, Batch, RecordNumbers)>>,
    ) -> Result<()> {
        let number = sequence / self.batches;
        let file = match self.open.lock().entry(number) {
            Entry::Occupied(segment) => segment.get().file.clone(),
            Entry::Vacant(vacancy) => {
                let name = FileKind::Segment.new_name();
                let file = Arc::new(FileWriter::create(self.folder.join(&name), FileKind::Segment)?);
                vacancy
                    .insert(OpenSegment { name, file, arrived: 0, layouts: Vec::new(), groups: BTreeMap::new() })
                    .file
                    .clone()
            }
        };
        let (mut groups, mut types) = (Vec::new(), Vec::new());
        for share in shares {
            let (partition, batch, records) = share?;
            if batch.rows > 0 {
                groups.push(GroupEntry { partition, ..self.write_group(encoder, &batch, &records, &file)? });
                types = batch.types;
            }
        }

        let mut open = self.open.lock();
        let Entry::Occupied(mut entry) = open.entry(number) else { return Ok(()) };
        let segment = entry.get_mut();
        for group in groups {
            let layout = segment.layouts.iter().position(|layout| *layout == types).unwrap_or_else(|| {
                segment.layouts.push(types.clone());
                segment.layouts.len() - 1
            });
            segment.groups.insert((sequence, group.partition), GroupEntry { layout, ..group });
        }
        segment.arrived += 1;
        let complete = (segment.arrived == self.batches).then(|| entry.remove());
        drop(open);
        complete.map_or(Ok(()), |segment| self.close(number, segment))
    }

    fn write_group(
        &self,
        encoder: &mut GroupEncoder,
        batch: &Batch,
        records: &RecordNumbers,
        file: &FileWriter,
    ) -> Result<GroupEntry> {
        let GroupEncoder { columns, bytes } = encoder;
        columns.resize_with(batch.columns.len(), PageEncoder::default);
        bytes.clear();
        let (mut sections, mut summaries) = (Vec::new(), Vec::new());
        for (index, encoder) in columns.iter_mut().enumerate() {
            let start = bytes.len();
            summaries.push(encoder.encode(
                batch.types[index],
                &batch.columns[index],
                self.dictionary.column(index)?,
                bytes,
            ));
            sections.push(start..bytes.len());
        }
        if let RecordNumbers::Listed(records) = records {
            let start = bytes.len();
            ints::encode(bytemuck::cast_slice(records), bytes);
            sections.push(start..bytes.len());
        }
        let extents = file.append(bytes, sections)?;
        let records = match *records {
            RecordNumbers::From(first) => StoredRecords::From(first),
            RecordNumbers::Listed(_) => StoredRecords::Listed(extents[summaries.len()]),
        };
        Ok(GroupEntry {
            layout: 0,
            partition: 0,
            rows: batch.rows as u32,
            records,
            pages: extents.into_iter().zip(summaries).collect(),
        })
    }

    fn close(&self, number: u64, segment: OpenSegment) -> Result<()> {
        let map = PageMap { layouts: segment.layouts, groups: segment.groups.into_values().collect() };
        let rows: u64 = map.groups.iter().map(|group| u64::from(group.rows)).sum();
        // Readers and deletion bitmaps number a segment's rows in 32 bits.
        if rows > u64::from(u32::MAX) {
            return Err(Error::refused("so many rows do not fit a segment; load with a smaller --chunk-size"));
        }
        if rows > 0 {
            let dictionary = self.dictionary.file_name();
            let info = SegmentInfo {
                file: segment.name,
                dictionary,
                rows,
                bytes: segment.file.finish(&map)?,
                records_before: 0,
            };
            self.finished.lock().insert(number, info);
        }
        Ok(())
    }

    /// Takes segments that were written elsewhere as the next ones, between two runs of batches.
    pub fn adopt(&self, segments: Vec<SegmentInfo>) {
        self.earlier.lock().extend(segments);
    }

    /// Makes every segment durable, and lists them in load order. Further batches are numbered from 0 again.
    pub fn finish(&self) -> Result<Vec<SegmentInfo>> {
        let open = std::mem::take(&mut *self.open.lock());
        open.into_iter().try_for_each(|(number, segment)| self.close(number, segment))?;
        let mut all = self.earlier.lock();
        all.extend(std::mem::take(&mut *self.finished.lock()).into_values());
        Ok(all.clone())
    }
}
