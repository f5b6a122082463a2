//! From ranges of inputs to one batch. Each piece is cut into records, and then converted a column
//! at a time.

use std::cmp::Ordering;

use longshore_core::simd::Level;
use longshore_core::{Change, Decoded, Reject, Result};

use super::layout::Layout;
use super::records::{Flaw, Records};
use super::source::{Plan, Reading};
use crate::CodePage;
use crate::intake::{Assembly, Cause, Findings};
use crate::splits::Range;
use crate::text::{Cells, Evidence, Span};

pub struct Decoder<'a> {
    plan: &'a Plan,
    assembly: Assembly<'a>,
    records: u64,
    rejects: Vec<Reject>,
    cut: Records,
    spans: Vec<Span>,
    /// For each cell, whether it has been quoted in some row.
    was_quoted: Vec<bool>,
    trusts_text: bool,
}

impl<'a> Decoder<'a> {
    /// A decoder for about so many bytes. With `known`, types are inferred from there on.
    pub fn new(plan: &'a Plan, known: Option<&[Evidence]>, bytes: u64, trusts_text: bool) -> Self {
        let mut assembly = Assembly::new(&plan.intakes, bytes);
        known.inspect(|known| assembly.infer(known, plan.keeps_spellings));
        let (rejects, cut, spans, was_quoted) = Default::default();
        Self { plan, assembly, records: 0, rejects, cut, spans, was_quoted, trusts_text }
    }

    /// Returns where the next record starts, and the lines before it.
    pub fn read(&mut self, range: &Range<Reading>) -> Result<(u64, u64)> {
        let (reading, mut lines, plan) = (&range.feed.layout, range.lines_before, self.plan);
        self.cut.tolerated.clone_from(&reading.layout.tolerated);
        let end = range.feed.input.in_pieces(range.starts, reading.layout.cells, &plan.options, |stretch, _| {
            self.cut.cut(stretch, &reading.dialect, reading.layout.cells, Some(Level::best()));
            if self.cut.end > 0 {
                self.convert(reading, stretch.data, lines);
                lines += self.cut.lines(stretch.data, &reading.dialect) as u64;
            }
            Ok(self.cut.end)
        })?;
        Ok((end, lines))
    }

    fn convert(&mut self, reading: &Reading, data: &[u8], lines: u64) {
        let (Reading { dialect, conventions, layout, .. }, plan) = (reading, self.plan);
        let doubled = dialect.doubled().filter(|_| self.cut.has_doubled_quotes);
        let is_utf8 = self.trusts_text && conventions.codepage == CodePage::Utf8
            || conventions.codepage.reads_as_utf8(&data[..self.cut.end]);
        let cells = Cells { data, spans: &[], doubled, is_utf8, conventions };
        self.was_quoted.resize(layout.cells, false);
        let mut pairs: Vec<_> =
            (0..layout.fields.len()).filter_map(|column| Some((layout.fields[column]?, column))).collect();
        pairs.sort_by_key(|&(cell, _)| (!self.was_quoted[cell], cell));
        for of_cell in pairs.chunk_by(|a, b| a.0 == b.0) {
            let cell = of_cell[0].0;
            self.was_quoted[cell] |= self.cut.column(data, dialect, cell, &mut self.spans);
            for &(_, column) in of_cell {
                let (filler, cells) = (self.assembly.column(column), &Cells { spans: &self.spans, ..cells });
                match filler.ty() {
                    ty if plan.has_locators(ty) => {
                        reading.side_files.fill(filler, cells, ty, plan.options.conventions.codepage)
                    }
                    _ => filler.append(cells),
                }
            }
        }
        let faults = self.assembly.faults(self.cut.rows(), &layout.fields);
        let mut faults: Vec<_> = faults.into_iter().map(|(column, cause)| (Some(column), cause)).collect();
        for cell in layout.cells - layout.trailing..layout.cells {
            self.cut.column(data, dialect, cell, &mut self.spans);
            for (row, &span) in self.spans.iter().enumerate().filter(|(_, span)| span.length() > 0) {
                let reason = "stands in a cell that the header gives no name; remove it, or name its column".into();
                faults.push((None, Cause { row, value: Some(cells.shown(span)), reason }));
            }
        }
        faults.sort_by_key(|(_, cause)| cause.row);
        faults.dedup_by_key(|(_, cause)| cause.row);
        // Under a method, cells that it does not pick are no loss.
        let needed =
            plan.options.method.as_ref().map(|_| layout.fields.iter().flatten().max().map_or(0, |last| last + 1));
        for &(row, count) in &self.cut.ragged {
            match count.cmp(&needed.unwrap_or(layout.cells - layout.trailing)) {
                Ordering::Less => self.assembly.count(row, Change::MissingCells),
                Ordering::Greater if needed.is_none() => self.assembly.count(row, Change::ExtraCells),
                _ => {}
            }
        }
        self.assembly.end_piece(self.cut.rows(), self.cut.end, faults.iter().map(|(_, cause)| cause.row));
        self.keep_rejects(reading, &cells, faults, lines);
        self.records += (self.cut.rows() + self.cut.broken.len()) as u64;
    }

    /// Keeps the faulty rows of a piece, and its records that are no rows.
    fn keep_rejects(&mut self, reading: &Reading, cells: &Cells, faults: Vec<(Option<usize>, Cause)>, lines: u64) {
        let (data, newline, mut found) = (cells.data, reading.dialect.newline, Vec::new());
        for (column, cause) in faults {
            let record = cause.row + self.cut.broken.partition_point(|broken| broken.rows_before <= cause.row);
            found.push((record, self.cut.row_bytes(cause.row), column, cause));
        }
        for (before, broken) in self.cut.broken.iter().enumerate() {
            let (column, reason) = explain(broken.flaw, &reading.layout);
            let whole = Span::new(broken.bytes.start, data[broken.bytes.clone()].trim_ascii_end().len(), false);
            let cause = Cause { row: broken.rows_before, value: Some(cells.shown(whole)), reason };
            found.push((broken.rows_before + before, broken.bytes.clone(), column, cause));
        }
        found.sort_by_key(|found| found.0);
        let (mut counted_to, mut line) = (0, lines + 1);
        for (record, bytes, column, mut cause) in found {
            line += memchr::memchr_iter(newline, &data[counted_to..bytes.start]).count() as u64;
            counted_to = bytes.start;
            let mut bytes = data[bytes].to_vec();
            if reading.layout.doubtful_header.as_ref() == Some(&bytes) {
                cause.reason += ". If this line is a header, pass --header";
            }
            bytes.extend(Some(newline).filter(|newline| bytes.last() != Some(newline)));
            let reject = self.assembly.reject(self.records + record as u64, &reading.origin, column, cause, bytes);
            self.rejects.push(Reject { line: Some(line), ..reject });
        }
    }

    pub fn finish(self) -> Result<(Decoded, Findings)> {
        self.assembly.finish(self.rejects)
    }
}

/// The column at fault in a record that is no row, and the cause with its remedy.
fn explain(flaw: Flaw, layout: &Layout) -> (Option<usize>, String) {
    const AS_DATA: &str = "if quotes are data in this input, pass --no-quote";
    let (expected, column) = (layout.cells, |cell: usize| layout.fields.iter().position(|&field| field == Some(cell)));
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
