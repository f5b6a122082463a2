//! Delimited inputs as a source of splits.
//!
//! An input is cut every `chunk` bytes, and a split owns the records that start after its cut, up
//! to the next. Where the first of them starts is a guess until the split before has ended there.
//! Small inputs share a split.

use std::sync::Arc;
use std::time::SystemTime;

use longshore_core::{Batch, Column, ColumnType, Decoded, Name, Origin, Result, Source, Split, parallel};
use parking_lot::Mutex;

use super::decoder::{Decoder, Output, Plan};
use super::feed::Feed;
use super::layout::{Layout, Top};
use super::sniff::Head;
use super::{Dialect, Options, RecordWriter};
use crate::CodePage;
use crate::input::{Input, Location};
use crate::text::{Conventions, Evidence, default_text};

/// A sample is a sixteenth of the input within these sizes, in stretches of the third.
const LEAST_SAMPLE: u64 = 1 << 20;
const MOST_SAMPLE: u64 = 8 << 20;
const STRETCH: u64 = 256 << 10;

/// One or more delimited inputs that load as one.
pub struct DelimitedSource {
    plan: Plan,
    locations: Vec<Location>,
    /// The size of each input that is a file.
    sizes: Vec<Option<u64>>,
    first: Arc<Feed>,
    cursor: Mutex<Cursor>,
    /// The input that splits are being taken from.
    current: Mutex<Arc<Feed>>,
    confirmed: Mutex<Confirmed>,
    /// For each column, while types are inferred.
    inferred: Option<Mutex<Vec<Inferred>>>,
}

/// Where the next split begins.
struct Cursor {
    index: usize,
    /// The open input with that index, and its next cut. The first cut is before the first record.
    open: Option<(Arc<Feed>, Option<u64>)>,
}

/// Where the last confirmed split ended.
#[derive(Default)]
struct Confirmed {
    offset: u64,
    lines: u64,
    /// The bytes taken from all locations so far.
    taken: u64,
}

#[derive(Clone, Default)]
struct Inferred {
    evidence: Evidence,
    /// The types other than text that confirmed splits have read it as.
    read_as: Vec<ColumnType>,
}

/// What a source found out about its first input.
#[derive(Clone, Copy, Debug)]
pub struct Findings {
    /// The delimiter.
    pub delimiter: u8,
    /// Whether the first record was taken as a header.
    pub header: bool,
}

/// The records of one input that start after one cut, up to another.
#[derive(Clone)]
struct Part {
    feed: Arc<Feed>,
    index: usize,
    after: Option<u64>,
    last_start: u64,
}

struct DelimitedSplit<'a> {
    source: &'a DelimitedSource,
    /// One part, or several whole inputs.
    parts: Vec<Part>,
    /// The start that was assumed, and what came of it.
    attempt: Option<(u64, Result<Attempt>)>,
}

struct Attempt {
    output: Output,
    /// Where the last part ended, and its lines.
    end: (u64, u64),
}

fn read_head(input: Input, options: &Options) -> Result<(Input, Head, Conventions)> {
    let codepage = if input.is_utf8 { CodePage::Utf8 } else { options.conventions.codepage };
    let head = Head::read(&input, options)?;
    Ok((input, head, Conventions { codepage, ..options.conventions.clone() }))
}

fn feed(input: Input, dialect: Dialect, conventions: Conventions, layout: Layout, options: &Options) -> Arc<Feed> {
    let dialect = dialect.spaced_like(if options.keep_blanks { b"" } else { &layout.header });
    let origin = Arc::new(Origin { name: input.name.clone(), preamble: layout.header.clone(), epilogue: b"" });
    Arc::new(Feed { input, dialect, conventions, layout, origin, grown_piece: 0.into() })
}

impl DelimitedSource {
    /// Goes on with the opened first input, to load into `columns` or, without them, into inferred ones.
    pub(crate) fn open(
        input: Input,
        locations: Vec<Location>,
        sizes: Vec<Option<u64>>,
        options: Options,
        columns: Option<Vec<Column>>,
    ) -> Result<Self> {
        let (input, head, conventions) = read_head(input, &options)?;
        let dialect = head.dialect(
            &input.name,
            &options,
            options.columns.as_ref().map(Vec::len).or(columns.as_ref().map(Vec::len)),
        )?;
        let top = Top::new(&input.name, &head, &dialect, &options, &conventions);
        let infers = columns.is_none();
        let (columns, layout) = match columns {
            Some(columns) => top.layout_for(&names_of(&columns), false).map(|layout| (columns, layout))?,
            None => top.new_columns().map(|(names, layout)| {
                (names.into_iter().map(|name| Column::new(name, Evidence::default().ty())).collect(), layout)
            })?,
        };
        let now = SystemTime::now();
        let plan = Plan {
            defaults: columns.iter().map(|column| default_text(column, now)).collect(),
            keeps_spellings: infers && sizes.contains(&None),
            columns,
            options,
        };
        let first = feed(input, dialect, conventions, layout, &plan.options);
        let source = Self {
            inferred: infers.then(|| Mutex::new(vec![Inferred::default(); plan.columns.len()])),
            cursor: Mutex::new(Cursor { index: 0, open: Some((first.clone(), None)) }),
            current: Mutex::new(first.clone()),
            confirmed: Mutex::default(),
            plan,
            locations,
            sizes,
            first,
        };
        source.check_complete(&source.first)?;
        if infers {
            // Only records whose start is certain may shape the types.
            let head = Part {
                feed: source.first.clone(),
                index: 0,
                after: None,
                last_start: source.first.layout.start + STRETCH.min(source.plan.options.chunk as u64),
            };
            let findings = source.decode(&[head], 0)?.output.findings;
            source.learn(findings.into_iter().map(|(evidence, _)| (evidence, None)));
        }
        Ok(source)
    }

    fn open_later(&self, index: usize) -> Result<Arc<Feed>> {
        let options = &self.plan.options;
        let (input, head, conventions) = read_head(options.open(&self.locations[index])?, options)?;
        let dialect = head.dialect_like(&self.first.dialect);
        let layout = match head.starts_with_header(&self.first.layout.header) {
            Some((start, lines_before)) => Layout { start, lines_before, ..self.first.layout.clone() },
            None => Top::new(&input.name, &head, &dialect, options, &conventions)
                .layout_for(&names_of(&self.plan.columns), self.findings().header)?,
        };
        let feed = feed(input, dialect, conventions, layout, options);
        self.check_complete(&feed).map(|()| feed)
    }

    fn check_complete(&self, feed: &Feed) -> Result<()> {
        crate::source::check_complete(
            &self.plan.columns,
            feed.layout.columns.iter().flatten().copied(),
            &feed.input.name,
        )
    }

    /// The columns, with the types inferred so far.
    pub fn columns(&self) -> Vec<Column> {
        let mut columns = self.plan.columns.clone();
        columns
            .iter_mut()
            .zip(self.known().unwrap_or_default())
            .for_each(|(column, evidence)| column.ty = evidence.ty());
        columns
    }

    /// For each inferred column, why it is text if it looks like something else.
    pub fn notes(&self) -> Vec<Option<&'static str>> {
        self.known().unwrap_or_default().into_iter().map(Evidence::note).collect()
    }

    /// The inferred columns whose batches cannot simply be widened to their final type.
    pub fn columns_to_read_again(&self) -> Vec<usize> {
        let inferred = self.inferred.as_ref().map(|inferred| inferred.lock().clone()).unwrap_or_default();
        (0..inferred.len())
            .filter(|&index| !inferred[index].read_as.iter().all(|&ty| inferred[index].evidence.accepts(ty)))
            .collect()
    }

    /// Whether batches come with spellings, because some input cannot be read again.
    pub fn keeps_spellings(&self) -> bool {
        self.plan.keeps_spellings
    }

    /// The same inputs from their start, with the types as they now are.
    pub fn reopen(&self) -> Result<Self> {
        let input = self.plan.options.open(&self.locations[0])?;
        let source = Self::open(input, self.locations.clone(), self.sizes.clone(), self.plan.options.clone(), None)?;
        source.learn(self.known().unwrap_or_default().into_iter().map(|evidence| (evidence, None)));
        Ok(source)
    }

    /// What was found out about the first input.
    pub fn findings(&self) -> Findings {
        Findings { delimiter: self.first.dialect.delimiter, header: !self.first.layout.header.is_empty() }
    }

    /// How the first input spells its values.
    pub fn conventions(&self) -> &Conventions {
        &self.first.conventions
    }

    /// A writer of rows as the first input would have them, and that input as their origin.
    pub fn writer_like_input(&self, batch: &Batch) -> (RecordWriter<'_>, Arc<Origin>) {
        let Feed { dialect, conventions, layout, origin, .. } = &*self.first;
        let name = if self.locations.len() == 1 { origin.name.clone() } else { String::new() };
        (
            RecordWriter::new(batch, &layout.columns, dialect, conventions),
            Arc::new(Origin { name, preamble: origin.preamble.clone(), epilogue: b"" }),
        )
    }

    fn known(&self) -> Option<Vec<Evidence>> {
        Some(self.inferred.as_ref()?.lock().iter().map(|column| column.evidence).collect())
    }

    fn learn(&self, findings: impl IntoIterator<Item = (Evidence, Option<ColumnType>)>) {
        let Some(inferred) = &self.inferred else { return };
        for (column, (evidence, read_as)) in inferred.lock().iter_mut().zip(findings) {
            column.evidence.merge(evidence);
            column.read_as.extend(read_as.filter(|ty| !column.read_as.contains(ty)));
        }
    }

    /// Decodes parts, taking `start` as the start of one that follows a cut. Inferred columns are
    /// read again until their types hold every cell, and invalid text again to find its records.
    fn decode(&self, parts: &[Part], start: u64) -> Result<Attempt> {
        let first_start = |part: &Part| {
            if part.after.is_some() { (start, 0) } else { (part.feed.layout.start, part.feed.layout.lines_before) }
        };
        let bytes = parts
            .iter()
            .map(|part| {
                part.last_start.min(part.feed.input.length().unwrap_or(u64::MAX)).saturating_sub(first_start(part).0)
            })
            .sum();
        let (mut known, mut trusts_text) = (self.known(), true);
        loop {
            let (mut decoder, mut end) = (Decoder::new(&self.plan, known.as_deref(), bytes), (0, 0));
            decoder.trusts_text = trusts_text;
            for part in parts {
                let (start, lines) = first_start(part);
                end = decoder.read(&part.feed, start, part.last_start, lines)?;
            }
            let output = match decoder.finish() {
                Err(_) if std::mem::take(&mut trusts_text) => continue,
                finished => finished?,
            };
            let found: Vec<_> = output.findings.iter().map(|(evidence, _)| *evidence).collect();
            if !known.iter().flatten().zip(&found).any(|(known, found)| known.is_outdated_by(*found)) {
                return Ok(Attempt { output, end });
            }
            known = Some(found);
        }
    }

    /// Stretches of rows that stand for the input, and how many times larger the input is if that is
    /// known. They are spread over plain files, and come from the head of anything else.
    pub fn sample(&self, threads: usize) -> Result<(Vec<Batch>, Option<f64>)> {
        let total = self
            .first
            .input
            .length()
            .filter(|_| self.sizes[0].is_some())
            .and_then(|first| Some(first + self.sizes[1..].iter().copied().sum::<Option<u64>>()?));
        let chunk = self.plan.options.chunk as u64;
        let (reach, size) = match total {
            Some(total) => (total, (total / 16).clamp(LEAST_SAMPLE, MOST_SAMPLE).min(total)),
            None => (MOST_SAMPLE.min(2 * chunk), MOST_SAMPLE.min(2 * chunk)),
        };
        let stretches = size.div_ceil(STRETCH).max(1);
        let decoded = parallel::map(threads, stretches as usize, |stretch| {
            let (mut offset, mut index) = (reach / stretches * stretch as u64, 0);
            while let Some(size) = total
                .and_then(|_| if index == 0 { self.first.input.length() } else { self.sizes[index] })
                .filter(|&size| size <= offset && index + 1 < self.sizes.len())
            {
                (offset, index) = (offset - size, index + 1);
            }
            // The load itself will report whatever is wrong with the input, in its order.
            Ok(self.sample_at(index, offset, size / stretches).ok())
        })?;
        let decoded: Vec<_> = decoded.into_iter().flatten().collect();
        let sampled: u64 = decoded.iter().map(|decoded| decoded.bytes).sum();
        Ok((
            decoded.into_iter().map(|decoded| decoded.batch).collect(),
            total.map(|total| total as f64 / sampled.max(1) as f64),
        ))
    }

    fn sample_at(&self, index: usize, offset: u64, length: u64) -> Result<Decoded> {
        let feed = if index == 0 { self.first.clone() } else { self.open_later(index)? };
        let offset = if index > 0 && feed.input.length().is_none() { 0 } else { offset };
        let part = Part {
            after: Some(offset).filter(|&offset| offset >= feed.layout.start && offset > 0),
            last_start: offset.max(feed.layout.start) + length,
            index,
            feed,
        };
        let start = part.after.map_or(Ok(0), |after| part.feed.guess_start(after, part.last_start))?;
        Ok(self.decode(&[part], start)?.output.decoded)
    }
}

fn names_of(columns: &[Column]) -> Vec<Name> {
    columns.iter().map(|column| column.name.clone()).collect()
}

impl Source for DelimitedSource {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        let (mut cursor, chunk) = (self.cursor.lock(), self.plan.options.chunk as u64);
        let (mut parts, mut bytes) = (Vec::new(), 0);
        while cursor.index < self.locations.len() && bytes < chunk {
            let (index, (feed, after)) = match cursor.open.take() {
                Some(open) => (cursor.index, open),
                None => (cursor.index, (self.open_later(cursor.index)?, None)),
            };
            *self.current.lock() = feed.clone();
            let whole = feed.input.length().filter(|&length| after.is_none() && length <= chunk);
            if whole.is_none() && !parts.is_empty() {
                cursor.open = Some((feed, after));
                break;
            }
            if let Some(after) = after
                && !feed.input.reaches(after + 1)?
            {
                cursor.index += 1;
                continue;
            }
            let last_start = whole.unwrap_or((after.unwrap_or(feed.layout.start) / chunk + 1) * chunk);
            *cursor = if whole.is_some() {
                Cursor { index: index + 1, open: None }
            } else {
                Cursor { index, open: Some((feed.clone(), Some(last_start))) }
            };
            // An open input costs more than its bytes.
            bytes += whole.map_or(chunk, |length| length + 1024);
            parts.push(Part { feed, index, after, last_start });
        }
        Ok((!parts.is_empty()).then(|| Box::new(DelimitedSplit { source: self, parts, attempt: None }) as _))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (self.confirmed.lock().taken, self.sizes.iter().copied().sum())
    }

    fn skip(&self) -> Result<()> {
        for index in (0..self.locations.len()).filter(|&index| self.sizes[index].is_none()) {
            let feed = if index == 0 { self.first.clone() } else { self.open_later(index)? };
            let mut offset = feed.layout.start;
            while feed.input.reaches(offset)? {
                feed.input.release(offset);
                offset += self.plan.options.chunk as u64;
            }
        }
        Ok(())
    }

    fn cancel(&self) {
        self.current.lock().input.cancel();
    }
}

impl Split for DelimitedSplit<'_> {
    fn decode(&mut self) {
        let first = &self.parts[0];
        // A guess that fails only leaves the work to `confirm`, which meets any real fault itself.
        let start = first.after.map_or(Ok(0), |after| first.feed.guess_start(after, first.last_start));
        self.attempt = start.ok().map(|start| (start, self.source.decode(&self.parts, start)));
    }

    fn confirm(self: Box<Self>) -> Result<Decoded> {
        let (source, first, last) = (self.source, &self.parts[0], &self.parts[self.parts.len() - 1]);
        let mut confirmed = source.confirmed.lock();
        let (start, lines) = if first.after.is_some() { (confirmed.offset, confirmed.lines) } else { (0, 0) };
        let Attempt { mut output, end } = match self.attempt {
            Some((guess, attempt)) if guess == start => attempt?,
            _ => source.decode(&self.parts, start)?,
        };
        output.decoded.rejects.iter_mut().flat_map(|reject| &mut reject.line).for_each(|line| *line += lines);
        source.learn(output.findings);
        last.feed.input.release(end.0.min(last.last_start));
        let passed: u64 = source.sizes[..last.index].iter().flatten().sum();
        *confirmed = Confirmed { offset: end.0, lines: lines + end.1, taken: passed + last.feed.input.taken(end.0) };
        Ok(output.decoded)
    }
}
