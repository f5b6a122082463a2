//! From ranges of inputs to one batch.
//!
//! A range is read in pieces that stay in the processor's cache. Each piece is cut into records, and
//! then converted a column at a time.

use std::sync::atomic::Ordering::Relaxed;

use longshore_core::simd::Level;
use longshore_core::{Batch, Column, ColumnType, Decoded, Error, Reject, Result};

use super::Options;
use super::feed::Feed;
use super::grammar::Beyond;
use super::layout::Layout;
use super::records::{Flaw, Records, Stretch};
use crate::CodePage;
use crate::input::Scratch;
use crate::text::{Cells, ColumnBuilder, Evidence, Fault, InferringBuilder, Span, with_repeated};

/// The bytes of a piece, and the more that it gets for each cell of a wide record.
const PIECE: usize = 128 << 10;
const PIECE_PER_CELL: usize = 512;
/// Bytes read past a range's end, in the hope that its last record ends there.
const OVERHANG: usize = 2 << 10;

/// What all decoders of a load share.
pub struct Plan {
    pub options: Options,
    pub columns: Vec<Column>,
    /// For each column, the text of the value that it takes where an input has no cell for it.
    pub defaults: Vec<Option<String>>,
    pub keeps_spellings: bool,
}

enum Builder {
    Declared(ColumnBuilder),
    Inferring(Box<InferringBuilder>),
}

/// What a decoder made.
pub struct Output {
    pub decoded: Decoded,
    /// For each inferred column, its evidence and the type that its cells were read as.
    pub findings: Vec<(Evidence, Option<ColumnType>)>,
}

pub struct Decoder<'a> {
    plan: &'a Plan,
    builders: Vec<Builder>,
    /// The rows in the builders, and those among them that were rejected.
    rows: usize,
    faulty_rows: Vec<usize>,
    records: u64,
    rejects: Vec<Reject>,
    bytes: u64,
    /// The bytes that will be read in all, until room has been made for them.
    expected_bytes: Option<u64>,
    cut: Records,
    spans: Vec<Span>,
    /// For each cell, whether it has been quoted in some row.
    was_quoted: Vec<bool>,
    /// Whether to leave the check of UTF-8 to [`Self::finish`], which is quicker but fails as a whole.
    pub trusts_text: bool,
}

impl<'a> Decoder<'a> {
    /// A decoder for about so many bytes. With `known`, types are inferred from there on.
    pub fn new(plan: &'a Plan, known: Option<&[Evidence]>, expected_bytes: u64) -> Self {
        let builders = match known {
            Some(known) => known
                .iter()
                .map(|&known| Builder::Inferring(InferringBuilder::new(known, plan.keeps_spellings).into()))
                .collect(),
            None => plan
                .columns
                .iter()
                .map(|column| Builder::Declared(ColumnBuilder::new(column.ty, column.nullable)))
                .collect(),
        };
        let expected_bytes = Some(expected_bytes);
        Self {
            plan,
            builders,
            rows: 0,
            faulty_rows: Vec::new(),
            records: 0,
            rejects: Vec::new(),
            bytes: 0,
            expected_bytes,
            cut: Records::default(),
            spans: Vec::new(),
            was_quoted: Vec::new(),
            trusts_text: false,
        }
    }

    /// Decodes the records that start from `start` to `last_start`. Returns where the next starts,
    /// and `lines` plus the lines read; rejects count their lines from there too.
    pub fn read(&mut self, feed: &Feed, mut start: u64, last_start: u64, mut lines: u64) -> Result<(u64, u64)> {
        let (options, cells, mut scratch) = (&self.plan.options, feed.layout.columns.len(), Scratch::default());
        let grown = feed.grown_piece.load(Relaxed);
        let (mut piece, mut overhang) =
            ((PIECE + PIECE_PER_CELL * cells).min(options.chunk).max(grown), OVERHANG.max(grown / 2));
        while start <= last_start {
            let remaining = usize::try_from(last_start - start).unwrap_or(usize::MAX);
            let length = piece.min(remaining.saturating_add(overhang)).min(options.max_record);
            let data = feed.input.read(start, length, &mut scratch)?;
            let beyond = if data.len() < length {
                Beyond::End
            } else if length == options.max_record {
                Beyond::Limit
            } else {
                Beyond::More
            };
            self.cut.cut(Stretch { data, beyond, last_start: remaining }, &feed.dialect, cells, Some(Level::best()));
            match (self.cut.end, beyond) {
                (0, Beyond::End) => break,
                (0, Beyond::More) => {
                    (piece, overhang) = (piece.max(length * 4), overhang.max(length * 4));
                    if length >= PIECE {
                        feed.grown_piece.store(piece.min(options.chunk), Relaxed);
                    }
                }
                (0, Beyond::Limit) => {
                    let (name, limit) = (&feed.input.name, options.max_record);
                    return Err(Error::refused(format!(
                        "{name}: the record at byte {start} is longer than {limit} bytes; check the format, or raise --max-record-size"
                    )));
                }
                (end, _) => {
                    self.convert(feed, data, lines);
                    lines += self.cut.lines(data, &feed.dialect) as u64;
                    start += end as u64;
                }
            }
        }
        Ok((start, lines))
    }

    fn convert(&mut self, feed: &Feed, data: &[u8], lines: u64) {
        let (rows, plan) = (self.cut.rows(), self.plan);
        let doubled = feed.dialect.doubled().filter(|_| self.cut.has_doubled_quotes);
        let codepage = feed.conventions.codepage;
        let is_utf8 = self.trusts_text && codepage == CodePage::Utf8 || codepage.reads_as_utf8(&data[..self.cut.end]);
        let (mut faults, mut causes) = (Vec::new(), Vec::new());
        let mut has_cell = vec![false; plan.columns.len()];
        self.was_quoted.resize(feed.layout.columns.len(), false);
        let mapped = feed.layout.columns.iter().enumerate().filter_map(|(cell, column)| Some((cell, (*column)?)));
        let (likely_quoted, others): (Vec<_>, Vec<_>) = mapped.partition(|&(cell, _)| self.was_quoted[cell]);
        for (cell, index) in likely_quoted.into_iter().chain(others) {
            has_cell[index] = true;
            self.was_quoted[cell] |= self.cut.column(data, &feed.dialect, cell, &mut self.spans);
            let cells = Cells { data, spans: &self.spans, doubled, is_utf8, conventions: &feed.conventions };
            self.builders[index].append(&cells, &mut faults);
            causes
                .extend(faults.drain(..).map(|Fault { row, problem }| (row, Some((index, problem)), self.spans[row])));
        }
        for cell in feed.layout.columns.len() - feed.layout.trailing..feed.layout.columns.len() {
            self.cut.column(data, &feed.dialect, cell, &mut self.spans);
            let filled = self.spans.iter().enumerate().filter(|(_, span)| span.length() > 0);
            causes.extend(filled.map(|(row, &span)| (row, None, span)));
        }
        for index in (0..has_cell.len()).filter(|&index| !has_cell[index]) {
            self.builders[index].append_default(plan.defaults[index].as_deref(), rows);
        }

        // A record is rejected once, for the first of its cells that is at fault.
        causes.sort_by_key(|&(row, _, span)| (row, span.start()));
        causes.dedup_by_key(|&mut (row, ..)| row);
        self.faulty_rows.extend(causes.iter().map(|(row, ..)| self.rows + row));
        let cells = Cells { data, spans: &[], doubled, is_utf8, conventions: &feed.conventions };
        let mut found = Vec::new();
        for (row, cause, span) in causes {
            let value = cells.shown(span);
            let record = row + self.cut.broken.partition_point(|broken| broken.rows_before <= row);
            let reason = match cause {
                Some((index, problem)) => problem.explain(plan.columns[index].ty, value.trim(), &feed.conventions),
                None => "stands in a cell that the header gives no name; remove it, or name its column".into(),
            };
            found.push((
                record,
                self.cut.row_bytes(row),
                cause.map(|(index, _)| index),
                (!span.is_null()).then_some(value),
                reason,
            ));
        }
        for (before, broken) in self.cut.broken.iter().enumerate() {
            let (column, reason) = explain(broken.flaw, &feed.layout);
            let text =
                cells.shown(Span::new(broken.bytes.start, data[broken.bytes.clone()].trim_ascii_end().len(), false));
            found.push((broken.rows_before + before, broken.bytes.clone(), column, Some(text), reason));
        }
        found.sort_by_key(|found| found.0);
        let (mut counted_to, mut line) = (0, lines + 1);
        for (record, bytes, column, value, mut reason) in found {
            line += memchr::memchr_iter(feed.dialect.newline, &data[counted_to..bytes.start]).count() as u64;
            counted_to = bytes.start;
            let mut bytes = data[bytes].to_vec();
            if feed.layout.doubtful_header.as_ref() == Some(&bytes) {
                reason += ". If this line is a header, pass --header";
            }
            bytes.extend(Some(feed.dialect.newline).filter(|newline| bytes.last() != Some(newline)));
            let column = column.map(|index: usize| plan.columns[index].name.spelling().to_owned());
            self.rejects.push(Reject {
                record: self.records + record as u64,
                origin: feed.origin.clone(),
                line: Some(line),
                column,
                value,
                reason,
                bytes,
            });
        }

        self.rows += rows;
        self.records += (rows + self.cut.broken.len()) as u64;
        self.bytes += self.cut.end as u64;
        if let Some(expected) = self.expected_bytes.take_if(|_| rows > 16) {
            self.builders
                .iter_mut()
                .for_each(|builder| builder.values().reserve(1.1 * expected as f64 / self.bytes as f64));
        }
    }

    pub fn finish(self) -> Result<Output> {
        let empty = Batch { types: Vec::new(), columns: Vec::new(), rows: self.rows };
        let (mut batch, mut spellings, mut findings, mut changed) = (empty.clone(), empty, Vec::new(), 0);
        let push = |batch: &mut Batch, (ty, array)| {
            batch.types.push(ty);
            batch.columns.push(array);
        };
        for (mut builder, column) in self.builders.into_iter().zip(&self.plan.columns) {
            changed += builder.values().changed();
            match builder {
                Builder::Declared(builder) => push(&mut batch, (column.ty, builder.finish()?)),
                Builder::Inferring(mut builder) => {
                    let [values, spelled] = builder.finish()?;
                    push(&mut batch, values);
                    push(&mut spellings, spelled);
                    findings.push((builder.evidence, builder.read_as()));
                }
            }
        }
        let faulty = || self.faulty_rows.iter().copied();
        let (batch, spellings) =
            (batch.without(faulty())?, self.plan.keeps_spellings.then(|| spellings.without(faulty())).transpose()?);
        Ok(Output {
            decoded: Decoded { batch, rejects: self.rejects, changed, bytes: self.bytes, spellings, records: None },
            findings,
        })
    }
}

impl Builder {
    fn append(&mut self, cells: &Cells, faults: &mut Vec<Fault>) {
        match self {
            Self::Declared(builder) => builder.append(cells, faults),
            Self::Inferring(builder) => builder.append(cells, faults),
        }
    }

    fn append_default(&mut self, text: Option<&str>, rows: usize) {
        with_repeated(text, rows, |cells| self.append(cells, &mut Vec::new()));
    }

    fn values(&mut self) -> &mut ColumnBuilder {
        match self {
            Self::Declared(builder) => builder,
            Self::Inferring(builder) => builder.values(),
        }
    }
}

/// The column at fault in a record that is no row, and the cause with its remedy.
fn explain(flaw: Flaw, layout: &Layout) -> (Option<usize>, String) {
    const AS_DATA: &str = "if quotes are data in this input, pass --no-quote";
    let (expected, column) = (layout.columns.len(), |cell: usize| layout.columns.get(cell).copied().flatten());
    match flaw {
        Flaw::Cells(found) if found > expected => (
            None,
            format!(
                "has {found} cells where {expected} are expected; quote values that contain the delimiter, or map the cells with --columns"
            ),
        ),
        Flaw::Cells(found) => (
            column(found),
            format!(
                "has only {found} of {expected} cells; add the others, check --delimiter, or map the cells with --columns"
            ),
        ),
        Flaw::Quote { cell, closed: true } => {
            (column(cell), format!("text follows a closing quote; double each quote inside quotes or, {AS_DATA}"))
        }
        Flaw::Quote { cell, closed: false } => {
            (column(cell), format!("a quote is opened and not closed at the end of a cell; close it or, {AS_DATA}"))
        }
    }
}
