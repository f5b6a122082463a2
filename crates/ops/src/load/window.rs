//! Only some of a source's records, as SKIPCOUNT and ROWCOUNT ask.

use std::ops::Range;

use longshore_core::{Batch, Decoded, Result, Source, Split};
use parking_lot::Mutex;

pub struct Window<'a> {
    source: &'a dyn Source,
    wanted: Range<u64>,
    /// The records so far and, once the last wanted one is among them, a batch without rows.
    seen: Mutex<(u64, Option<Batch>)>,
}

/// A fault of the input counts only if the wanted records reach it, which its turn shows.
struct WindowSplit<'a>(&'a Window<'a>, Result<Box<dyn Split + 'a>>);

impl<'a> Window<'a> {
    pub fn new(source: &'a dyn Source, wanted: Range<u64>) -> Self {
        Self { source, wanted, seen: Mutex::default() }
    }

    /// Says that the source goes on after so many records.
    pub fn resume(&self, records: u64) {
        self.seen.lock().0 = records;
    }

    /// Whether the last wanted record has come, so that the rest of the input is of no concern.
    pub fn is_passed(&self) -> bool {
        self.wanted.end < u64::MAX && self.seen.lock().1.is_some()
    }
}

impl Source for Window<'_> {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        if self.wanted == (0..u64::MAX) {
            return self.source.next_split();
        }
        let split = (!self.is_passed()).then(|| self.source.next_split().transpose()).flatten();
        Ok(split.map(|split| Box::new(WindowSplit(self, split)) as _))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        self.source.progress()
    }

    fn skip(&self) -> Result<()> {
        self.source.skip()
    }

    fn cancel(&self) {
        self.source.cancel();
    }
}

impl Split for WindowSplit<'_> {
    fn decode(&mut self) {
        self.1.iter_mut().for_each(|split| split.decode());
    }

    fn confirm(self: Box<Self>) -> Result<Decoded> {
        let Window { source, wanted, seen } = self.0;
        let (before, empty) = seen.lock().clone();
        if let Some(empty) = empty {
            return Ok(Decoded::of(empty));
        }
        let mut decoded = self.1?.confirm()?;
        let count = (decoded.batch.rows + decoded.rejects.len()) as u64;
        let [start, end] = [wanted.start, wanted.end].map(|record| record.saturating_sub(before).min(count));
        if end - start < count {
            let positions = decoded.row_positions();
            let unwanted = || (0..positions.len()).filter(|&row| !(start..end).contains(&positions[row]));
            decoded.spellings = decoded.spellings.map(|spellings| spellings.without(unwanted())).transpose()?;
            decoded.batch = decoded.batch.without(unwanted())?;
            decoded.rejects.retain(|reject| (start..end).contains(&reject.record));
            decoded.rejects.iter_mut().for_each(|reject| reject.record -= start);
            decoded.skipped = start;
        }
        let is_last = before + count >= wanted.end;
        *seen.lock() = (before + count, is_last.then(|| decoded.batch.slice(0, 0)));
        if is_last {
            source.cancel();
        }
        Ok(decoded)
    }
}
