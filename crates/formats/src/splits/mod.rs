//! Inputs of records, one after another, as a source of splits.
//!
//! An input is cut every `chunk` bytes, and a split owns the records that start after its cut, up
//! to the next. Where the first of them starts is a guess until the split before has ended there.
//! Small inputs share a split. Where nothing can be guessed, or records lead to side files of any
//! size, the thread that takes a split walks its records first.

mod portions;

use std::sync::{Arc, OnceLock};

use longshore_core::{Decoded, Error, Result, Source, Split, parallel};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Portion;
use crate::input::{Input, Inputs, Location};

/// A sample is a sixteenth of the input within these sizes, in stretches of the third.
const LEAST_SAMPLE: u64 = 1 << 20;
const MOST_SAMPLE: u64 = 8 << 20;
pub const STRETCH: u64 = 256 << 10;

/// An open input, and how its records are laid out.
pub struct Feed<L> {
    pub input: Input,
    /// The offset of its first record, and the lines before that.
    pub start: u64,
    pub lines_before: u64,
    pub layout: L,
}

/// The records of one input that start from one offset to another.
pub struct Range<'a, L> {
    pub feed: &'a Feed<L>,
    pub starts: (u64, u64),
    /// What its lines are counted from.
    pub lines_before: u64,
}

/// What came of some ranges.
pub struct Attempt<N> {
    pub decoded: Decoded,
    pub notes: N,
    /// Where the last range ended, and its lines.
    pub end: (u64, u64),
}

/// A format of records.
pub trait Reader: Sync {
    type Layout: Send + Sync;
    /// What decoding finds out beside rows.
    type Notes: Serialize + DeserializeOwned;

    /// Opens an input after the first.
    fn open(&self, location: &Location, first: &Feed<Self::Layout>) -> Result<Feed<Self::Layout>>;

    /// The field of each column in an input, if that can differ between inputs.
    fn fields(_layout: &Self::Layout) -> &[Option<usize>] {
        &[]
    }

    /// Where the first record after `offset` seems to start, or an offset past `limit` if none does.
    fn guess_start(&self, feed: &Feed<Self::Layout>, offset: u64, limit: u64) -> Result<u64>;

    /// Where a chunk of records from `start` on ends, if this input has to be walked.
    fn walk(&self, feed: &Feed<Self::Layout>, start: u64) -> Option<u64>;

    /// Decodes about so many bytes. With `trusts_text`, UTF-8 is checked only a column at a time, which
    /// is quicker but fails as a whole.
    fn decode(&self, ranges: &[Range<Self::Layout>], bytes: u64, trusts_text: bool) -> Result<Attempt<Self::Notes>>;

    /// Takes the notes of each split, in input order.
    fn confirm(&self, notes: Self::Notes) -> Result<()>;

    /// What the notes so far have shown.
    fn memory(&self) -> Value {
        Value::Null
    }

    /// Takes that over from another reader of the same inputs.
    fn recall(&self, _memory: Value) -> serde_json::Result<()> {
        Ok(())
    }
}

/// One or more inputs that load as one.
pub struct Splits<R: Reader> {
    pub reader: R,
    pub inputs: Inputs,
    pub first: Arc<Feed<R::Layout>>,
    chunk: u64,
    cursor: Mutex<Cursor<R::Layout>>,
    /// The input that splits are being taken from.
    current: Mutex<Arc<Feed<R::Layout>>>,
    confirmed: Mutex<Confirmed>,
    /// All that it reads, on an executor, with the notes of that so far.
    portion: OnceLock<(Portion, Mutex<Vec<String>>)>,
}

/// Where the next split begins.
struct Cursor<L> {
    index: usize,
    /// The open input with that index, and its next cut. The first cut is before the first record.
    open: Option<(Arc<Feed<L>>, Option<u64>)>,
}

/// Where the last confirmed split ended.
#[derive(Default, Serialize, Deserialize)]
struct Confirmed {
    index: usize,
    offset: u64,
    lines: u64,
    /// The bytes taken from that input's location.
    taken: u64,
}

/// The records of one input that start after one cut, up to another.
struct Part<L> {
    feed: Arc<Feed<L>>,
    index: usize,
    after: Option<u64>,
    last_start: u64,
    /// Whether a record starts right after the cut.
    is_walked: bool,
}

struct GuessedSplit<'a, R: Reader> {
    source: &'a Splits<R>,
    /// One part, or several whole inputs.
    parts: Vec<Part<R::Layout>>,
    /// The start that was assumed, and what came of it.
    attempt: Option<(u64, Result<Attempt<R::Notes>>)>,
}

impl<R: Reader> Splits<R> {
    pub fn new(reader: R, inputs: Inputs, first: Feed<R::Layout>, chunk: usize) -> Self {
        let first = Arc::new(first);
        Self {
            cursor: Mutex::new(Cursor { index: 0, open: Some((first.clone(), None)) }),
            current: Mutex::new(first.clone()),
            confirmed: Mutex::default(),
            portion: OnceLock::new(),
            chunk: chunk as u64,
            reader,
            inputs,
            first,
        }
    }

    fn feed(&self, index: usize) -> Result<Arc<Feed<R::Layout>>> {
        if index == 0 {
            return Ok(self.first.clone());
        }
        self.reader.open(&self.inputs.locations[index], &self.first).map(Arc::new)
    }

    fn guess(&self, part: &Part<R::Layout>) -> Result<u64> {
        match part.after {
            Some(after) if part.is_walked => Ok(after + 1),
            Some(after) => self.reader.guess_start(&part.feed, after, part.last_start),
            None => Ok(0),
        }
    }

    /// Decodes parts, taking `start` as the start of one that follows a cut.
    fn decode(&self, parts: &[Part<R::Layout>], start: u64) -> Result<Attempt<R::Notes>> {
        let mut ranges = Vec::new();
        for Part { feed, after, last_start, .. } in parts {
            let (start, lines_before) = if after.is_some() { (start, 0) } else { (feed.start, feed.lines_before) };
            ranges.push(Range { feed, starts: (start, *last_start), lines_before });
        }
        let length = |range: &Range<_>| {
            range.starts.1.min(range.feed.input.length().unwrap_or(u64::MAX)).saturating_sub(range.starts.0)
        };
        let bytes = ranges.iter().map(length).sum();
        self.reader.decode(&ranges, bytes, true).or_else(|_| self.reader.decode(&ranges, bytes, false))
    }

    /// Where it stands, while every split that it has given is confirmed.
    pub fn bookmark(&self) -> Value {
        let cursor = self.cursor.lock();
        let cut = cursor.open.as_ref().and_then(|(_, cut)| *cut);
        json!([cursor.index, cut, *self.confirmed.lock(), self.reader.memory()])
    }

    /// Goes on from where another source of the same inputs stood.
    pub fn seek(&self, bookmark: Value) -> Result<()> {
        let (index, cut, confirmed, memory): (usize, Option<u64>, Confirmed, Value) =
            serde_json::from_value(bookmark).map_err(Error::refused)?;
        let feed = cut.map(|_| self.feed(index)).transpose()?;
        // Compressed bytes can only be read through.
        for feed in feed.iter().filter(|feed| feed.input.length().is_none()) {
            for offset in (feed.start..confirmed.offset.min(cut.unwrap_or(0))).step_by(self.chunk as usize) {
                feed.input.reaches(offset).map(|_| feed.input.release(offset))?;
            }
        }
        (*self.cursor.lock(), *self.confirmed.lock()) =
            (Cursor { index, open: feed.map(|feed| (feed, cut)) }, confirmed);
        self.reader.recall(memory).map_err(Error::refused)
    }

    /// The records that start within some bytes after an offset of one input. Those of an input that
    /// has to be walked come from its head.
    pub fn decode_at(&self, index: usize, offset: u64, length: u64) -> Result<Option<Attempt<R::Notes>>> {
        let feed = self.feed(index)?;
        let offset = if index > 0 && feed.input.length().is_none() { 0 } else { offset };
        let after = Some(offset).filter(|&offset| offset >= feed.start && offset > 0);
        let last_start = match self.reader.walk(&feed, feed.start) {
            Some(_) if after.is_some() => return Ok(None),
            Some(end) => end - 1,
            None => offset.max(feed.start) + length,
        };
        let part = Part { feed, index, after, last_start, is_walked: false };
        self.guess(&part).and_then(|start| self.decode(&[part], start)).map(Some)
    }

    /// Stretches of rows that stand for the input, and how many times larger the input is if that is
    /// known. They are spread over plain files, and come from the head of anything else.
    pub fn sample(&self, threads: usize) -> Result<(Vec<Decoded>, Option<f64>)> {
        let (first, sizes) = (self.first.input.length().filter(|_| self.inputs.sizes[0].is_some()), &self.inputs.sizes);
        let total = first.and_then(|first| Some(first + sizes[1..].iter().copied().sum::<Option<u64>>()?));
        let (reach, size) = match total {
            Some(total) => (total, (total / 16).clamp(LEAST_SAMPLE, MOST_SAMPLE).min(total)),
            None => (MOST_SAMPLE.min(2 * self.chunk), MOST_SAMPLE.min(2 * self.chunk)),
        };
        let is_walked = self.reader.walk(&self.first, self.first.start).is_some();
        let stretches = if is_walked { 1 } else { size.div_ceil(STRETCH).max(1) };
        let decoded = parallel::map(threads, stretches as usize, |stretch| {
            let (mut offset, mut index) = (reach / stretches * stretch as u64, 0);
            while let Some(size) = total
                .and_then(|_| if index == 0 { first } else { sizes[index] })
                .filter(|&size| size <= offset && index + 1 < sizes.len())
            {
                (offset, index) = (offset - size, index + 1);
            }
            // The load itself will report whatever is wrong with the input, in its order.
            Ok(self.decode_at(index, offset, size / stretches).ok().flatten().map(|attempt| attempt.decoded))
        })?;
        let decoded: Vec<_> = decoded.into_iter().flatten().collect();
        let sampled: u64 = decoded.iter().map(|decoded| decoded.bytes).sum();
        Ok((decoded, total.map(|total| total as f64 / sampled.max(1) as f64)))
    }
}

impl<R: Reader> Source for Splits<R> {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        let (mut cursor, chunk) = (self.cursor.lock(), self.chunk);
        let (mut parts, mut bytes) = (Vec::new(), 0);
        let (end, until) =
            self.portion.get().map_or((self.inputs.locations.len(), None), |(own, _)| (own.inputs.end, own.until));
        let is_past =
            |cursor: &Cursor<_>| until.is_some() && cursor.open.as_ref().is_some_and(|(_, cut)| *cut >= until);
        while cursor.index < end && !is_past(&cursor) && bytes < chunk {
            let index = cursor.index;
            let (feed, after) = cursor.open.take().map_or_else(|| self.feed(index).map(|feed| (feed, None)), Ok)?;
            *self.current.lock() = feed.clone();
            if let Some(after) = after
                && !feed.input.reaches(after + 1)?
            {
                cursor.index += 1;
                continue;
            }
            let walked = self.reader.walk(&feed, after.map_or(feed.start, |after| after + 1)).map(|end| end - 1);
            let whole = feed.input.length().filter(|&length| after.is_none() && length <= chunk && walked.is_none());
            // A batch lacks a column as a whole, so only inputs with the same fields share one.
            let cannot_join =
                |first: &Part<R::Layout>| whole.is_none() || R::fields(&first.feed.layout) != R::fields(&feed.layout);
            if parts.first().is_some_and(cannot_join) {
                cursor.open = Some((feed, after));
                break;
            }
            let last_start = walked.or(whole).unwrap_or((after.unwrap_or(feed.start) / chunk + 1) * chunk);
            *cursor = if whole.is_some() {
                Cursor { index: index + 1, open: None }
            } else {
                Cursor { index, open: Some((feed.clone(), Some(last_start))) }
            };
            // An open input costs more than its bytes.
            bytes += whole.map_or(chunk, |length| length + 1024);
            parts.push(Part { feed, index, after, last_start, is_walked: walked.is_some() });
        }
        Ok((!parts.is_empty()).then(|| Box::new(GuessedSplit { source: self, parts, attempt: None }) as _))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        let confirmed = self.confirmed.lock();
        self.inputs.progress(confirmed.index, confirmed.taken)
    }

    fn skip(&self) -> Result<()> {
        for index in (0..self.inputs.sizes.len()).filter(|&index| self.inputs.sizes[index].is_none()) {
            let feed = self.feed(index)?;
            let mut offset = feed.start;
            while feed.input.reaches(offset)? {
                feed.input.release(offset);
                offset += self.chunk;
            }
        }
        Ok(())
    }

    fn cancel(&self) {
        self.current.lock().input.cancel();
    }
}

impl<R: Reader> Split for GuessedSplit<'_, R> {
    fn decode(&mut self) {
        // A guess that fails only leaves the work to `confirm`, which meets any real fault itself.
        let start = self.source.guess(&self.parts[0]).ok();
        self.attempt = start.map(|start| (start, self.source.decode(&self.parts, start)));
    }

    fn confirm(self: Box<Self>) -> Result<Decoded> {
        let (source, first, last) = (self.source, &self.parts[0], &self.parts[self.parts.len() - 1]);
        let mut confirmed = source.confirmed.lock();
        let (start, lines) = if first.after.is_some() { (confirmed.offset, confirmed.lines) } else { (0, 0) };
        let Attempt { mut decoded, notes, end } = match self.attempt {
            Some((guess, attempt)) if guess == start => attempt?,
            _ => source.decode(&self.parts, start)?,
        };
        decoded.rejects.iter_mut().flat_map(|reject| &mut reject.line).for_each(|line| *line += lines);
        if let Some((_, all)) = source.portion.get() {
            // Whether they fit those before is for the whole load to say.
            all.lock().push(json!(notes).to_string());
            drop(source.reader.confirm(notes));
        } else {
            source.reader.confirm(notes)?;
        }
        last.feed.input.release(end.0.min(last.last_start));
        let taken = last.feed.input.taken(end.0);
        *confirmed = Confirmed { index: last.index, offset: end.0, lines: lines + end.1, taken };
        Ok(decoded)
    }
}
