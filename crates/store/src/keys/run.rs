//! A run of an index: entries sorted by hash, in blocks of two integer streams each.

use std::ops::Range;
use std::path::{Path, PathBuf};

use longshore_core::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Entry;
use crate::encoding::{BLOCK, ints};
use crate::file::{Extent, FileKind, FileReader, FileWriter};

/// What the catalog records of a run.
#[derive(Clone, Debug)]
pub struct RunInfo {
    /// The key's position among the table's.
    pub key: usize,
    pub file: String,
    pub entries: u64,
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Block {
    first: u64,
    last: u64,
    entries: u32,
    extent: Extent,
}

/// Takes sorted stretches that do not overlap, from many threads and in any order.
pub struct RunWriter {
    name: String,
    file: FileWriter,
    blocks: Mutex<Vec<Block>>,
}

impl RunWriter {
    pub fn create(folder: &Path) -> Result<Self> {
        let name = FileKind::Index.new_name();
        Ok(Self { file: FileWriter::create(folder.join(&name), FileKind::Index)?, name, blocks: Mutex::default() })
    }

    pub fn append(&self, sorted: &[Entry]) -> Result<()> {
        let (mut bytes, mut sections, mut numbers) =
            (Vec::with_capacity(sorted.len() * 8), Vec::new(), Vec::with_capacity(BLOCK));
        for block in sorted.chunks(BLOCK) {
            let (start, mut previous) = (bytes.len(), block[0].hash);
            numbers.clear();
            numbers
                .extend(block.iter().map(|entry| (entry.hash - std::mem::replace(&mut previous, entry.hash)) as i64));
            ints::encode_frames(&numbers, &mut bytes);
            numbers.clear();
            numbers.extend(block.iter().map(|entry| entry.row as i64));
            ints::encode_frames(&numbers, &mut bytes);
            sections.push(start..bytes.len());
        }
        let describe = |(block, extent): (&[Entry], Extent)| Block {
            first: block[0].hash,
            last: block[block.len() - 1].hash,
            entries: block.len() as u32,
            extent,
        };
        let extents = self.file.append(&bytes, sections)?;
        self.blocks.lock().extend(sorted.chunks(BLOCK).zip(extents).map(describe));
        Ok(())
    }

    pub fn finish(self, key: usize) -> Result<RunInfo> {
        let mut blocks = self.blocks.into_inner();
        blocks.sort_by_key(|block| (block.first, block.last));
        let entries = blocks.iter().map(|block| u64::from(block.entries)).sum();
        Ok(RunInfo { key, file: self.name, entries, bytes: self.file.finish(&blocks)? })
    }
}

pub struct Run {
    path: PathBuf,
    blocks: Vec<Block>,
}

impl Run {
    pub fn open(folder: &Path, info: &RunInfo) -> Result<Self> {
        let path = folder.join(&info.file);
        Ok(Self { blocks: FileReader::open(&path)?.directory(FileKind::Index)?, path })
    }

    /// Calls `visit` with the entries of each block that overlaps `hashes` and that `wanted` takes,
    /// given its first and last hash.
    pub fn scan(
        &self,
        hashes: &Range<u64>,
        wanted: impl Fn(u64, u64) -> bool,
        mut visit: impl FnMut(Entry),
    ) -> Result<()> {
        let file = FileReader::open(&self.path)?;
        let blocks = self.blocks[self.blocks.partition_point(|block| block.last < hashes.start)..].iter();
        for block in blocks.take_while(|block| block.first < hashes.end).filter(|block| wanted(block.first, block.last))
        {
            let count = block.entries as usize;
            let (steps, rows) =
                file.decode(block.extent, |cursor| ints::decode(cursor, count).zip(ints::decode(cursor, count)))?;
            let mut hash = block.first;
            for (step, row) in steps.into_iter().zip(rows) {
                hash = hash.wrapping_add(step as u64);
                if hashes.contains(&hash) {
                    visit(Entry { hash, row: row as u64 });
                }
            }
        }
        Ok(())
    }

    /// Appends the entries with a hash in the range.
    pub fn read(&self, hashes: &Range<u64>, out: &mut Vec<Entry>) -> Result<()> {
        self.scan(hashes, |_, _| true, |entry| out.push(entry))
    }

    /// Appends the entries whose hash is that of one in `sorted`, reading only blocks that may have any.
    pub fn probe(&self, mut sorted: &[Entry], out: &mut Vec<Entry>) -> Result<()> {
        let Some((first, last)) = sorted.first().zip(sorted.last()) else { return Ok(()) };
        let all = sorted;
        let wanted = |first, last| {
            all.get(all.partition_point(|entry| entry.hash < first)).is_some_and(|entry| entry.hash <= last)
        };
        self.scan(&(first.hash..last.hash + 1), wanted, |found| {
            while sorted[0].hash < found.hash {
                sorted = &sorted[1..];
            }
            if sorted[0].hash == found.hash {
                out.push(found);
            }
        })
    }
}
