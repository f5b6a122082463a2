//! Cutting a stretch of input into records and cells.

use std::ops::{Range, RangeInclusive};

use longshore_core::simd::{Level, vectorized};

use super::Dialect;
use super::grammar::Parsed;
use super::index;
use crate::input::{Beyond, Stretch};
use crate::text::Span;

/// What some Windows programs put after the last line.
const END_OF_FILE_MARK: &[u8] = b"\x1A";

/// The records of a stretch. Those with the right number of cells are its rows.
#[derive(Default)]
pub struct Records {
    /// Where each cell starts. A cell ends one byte before the next entry.
    starts: Vec<u32>,
    /// For each row, the index in `starts` of its first cell.
    rows: Vec<u32>,
    /// The rows that have another number of cells, each with that number.
    pub ragged: Vec<(usize, usize)>,
    /// The numbers of cells that a row may also have.
    pub tolerated: Option<RangeInclusive<usize>>,
    /// The other records.
    pub broken: Vec<Broken>,
    /// Where the first record that is not among these starts.
    pub end: usize,
    cells: usize,
    /// At least as many quoted cells as the columns not yet asked for have.
    quoted_cells: usize,
    /// Whether the rows are the only records, and each is one line.
    is_uniform: bool,
    /// Whether the plain parser took any row, whose quotes may then have blanks around them.
    has_irregular: bool,
    /// Whether any quote may be doubled.
    pub has_doubled_quotes: bool,
}

/// A record that is no row.
#[derive(Clone, Debug, PartialEq)]
pub struct Broken {
    pub rows_before: usize,
    /// Its bytes, with the line end.
    pub bytes: Range<usize>,
    pub flaw: Flaw,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// It has this many cells.
    Cells(usize),
    /// See [`Parsed::BadQuote`].
    Quote { cell: usize, closed: bool },
}

impl Records {
    /// Finds the whole records of a stretch, in which a row has `cells` cells. Without a `level`
    /// the plain parser takes them all.
    pub fn cut(&mut self, stretch: Stretch, dialect: &Dialect, cells: usize, level: Option<Level>) {
        let Stretch { data, beyond, last_start } = stretch;
        self.starts.clear();
        self.rows.clear();
        *self = Self {
            starts: std::mem::take(&mut self.starts),
            rows: std::mem::take(&mut self.rows),
            tolerated: self.tolerated.take(),
            cells,
            ..Self::default()
        };
        self.starts.push(0);
        while self.end < data.len() && self.end <= last_start {
            if let Some(level) = level {
                let first = self.starts.len() - 1;
                let seen = index::scan(level, data, self.end, dialect, &mut self.starts);
                self.quoted_cells = self.quoted_cells.saturating_add(seen.quoted_cells);
                self.has_doubled_quotes |= seen.doubled_quotes;
                self.is_uniform =
                    self.take_indexed(stretch, dialect, first, seen.records) && first == 0 && !seen.quoted_newlines;
                if self.end == data.len() || self.end > last_start {
                    break;
                }
            }
            // Only a record that had all the room allowed has reached the limit.
            let beyond = if beyond == Beyond::Limit && self.end > 0 { Beyond::More } else { beyond };
            let first = self.starts.len() - 1;
            match dialect.parse(data, self.end, beyond, &mut self.starts) {
                Parsed::Unfinished => break,
                Parsed::Whole { .. } => {
                    (self.quoted_cells, self.is_uniform) = (usize::MAX, false);
                    (self.has_irregular, self.has_doubled_quotes) = (true, true);
                    self.take(data, first..self.starts.len() - 1);
                }
                Parsed::BadQuote { next, cell, closed } => {
                    self.broken.push(Broken {
                        rows_before: self.rows.len(),
                        bytes: self.end..next,
                        flaw: Flaw::Quote { cell, closed },
                    });
                    self.starts.push(next as u32);
                    (self.end, self.is_uniform) = (next, false);
                }
            }
        }
    }

    /// Takes the records whose cells start at `starts[first..]`. Returns whether all are rows.
    fn take_indexed(
        &mut self,
        Stretch { data, last_start, .. }: Stretch,
        dialect: &Dialect,
        first: usize,
        records: usize,
    ) -> bool {
        let (starts, cells) = (&self.starts[first..], self.cells);
        let ends_line = |start: u32| data[start as usize - 1] == dialect.newline;
        if starts.len() - 1 == records * cells && starts.iter().step_by(cells).skip(1).all(|&start| ends_line(start)) {
            let wanted =
                starts[..starts.len() - 1].partition_point(|&start| start as usize <= last_start).div_ceil(cells);
            self.rows.extend((0..wanted).map(|row| (first + row * cells) as u32));
            self.end = starts[wanted * cells] as usize;
            return true;
        }
        let mut record = first;
        for next in first + 1..self.starts.len() {
            if ends_line(self.starts[next]) && self.end <= last_start {
                self.take(data, record..next);
                record = next;
            }
        }
        false
    }

    /// Takes the record with these cells.
    fn take(&mut self, data: &[u8], cells: Range<usize>) {
        let bytes = self.end..data.len().min(self.starts[cells.end] as usize);
        self.end = bytes.end;
        let is_nothing = cells.len() == 1
            && (self.cells > 1 && data[bytes.clone()].trim_ascii().is_empty()
                || data[bytes.clone()] == *END_OF_FILE_MARK);
        match cells.len() {
            _ if is_nothing => {}
            count if count == self.cells => self.rows.push(cells.start as u32),
            count if self.tolerated.as_ref().is_some_and(|counts| counts.contains(&count)) => {
                self.ragged.push((self.rows.len(), count));
                self.rows.push(cells.start as u32);
            }
            count => self.broken.push(Broken { rows_before: self.rows.len(), bytes, flaw: Flaw::Cells(count) }),
        }
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// The lines that the records take.
    pub fn lines(&self, data: &[u8], dialect: &Dialect) -> usize {
        if self.is_uniform { self.rows.len() } else { memchr::memchr_iter(dialect.newline, &data[..self.end]).count() }
    }

    /// A row's bytes, with the line end.
    pub fn row_bytes(&self, row: usize) -> Range<usize> {
        let (first, ragged) = (self.rows[row] as usize, self.ragged.binary_search_by_key(&row, |&(row, _)| row));
        let cells = ragged.map_or(self.cells, |at| self.ragged[at].1);
        self.starts[first] as usize..self.end.min(self.starts[first + cells] as usize)
    }

    /// Where the text of one cell of every row lies, and whether any is quoted. Each cell is asked
    /// for once. Once every quoted one has been seen, the others need no look at the data, so those
    /// likely to be quoted are best asked for first.
    pub fn column(&mut self, data: &[u8], dialect: &Dialect, cell: usize, spans: &mut Vec<Span>) -> bool {
        spans.resize(self.rows.len(), Span::default());
        if !self.ragged.is_empty() {
            self.ragged_column(data, dialect, cell, spans);
            return false;
        }
        let byte = |at: usize| data.get(at).copied().unwrap_or(0);
        let quote = dialect.quote.filter(|_| self.quoted_cells > 0);
        let quote_or_none = quote.map_or(u16::MAX, u16::from);
        let unquoted = |start: usize, end: usize| {
            let quoted = u16::from(byte(start)) == quote_or_none;
            Span::new(start + usize::from(quoted), end - start - 2 * usize::from(quoted), quoted)
        };
        let is_last = cell + 1 == self.cells;
        let without_return = |start: usize, end: usize| {
            end - usize::from(is_last & (end > start) & (byte(end.wrapping_sub(1)) == b'\r'))
        };
        let null_length = dialect.null.as_ref().map_or(usize::MAX, Vec::len);
        match (dialect.trims || dialect.spaced || self.has_irregular || dialect.null.is_some(), is_last, quote) {
            (false, false, None) => self.each_row(cell, spans, |start, end| Span::new(start, end - start, false)),
            (false, false, _) => self.each_row(cell, spans, unquoted),
            (false, true, _) => self.each_row(cell, spans, |start, end| unquoted(start, without_return(start, end))),
            (true, ..) => self.each_row(cell, spans, |start, end| {
                let end = without_return(start, end);
                let is_special =
                    (byte(start) == b' ') | (byte(end.wrapping_sub(1)) == b' ') | (end - start == null_length);
                if is_special { dialect.span(data, start, end) } else { unquoted(start, end) }
            }),
        }
        let quoted = quote.map_or(0, |_| {
            vectorized(
                #[inline(always)]
                || spans.iter().filter(|span| span.is_quoted()).count(),
            )
        });
        self.quoted_cells -= quoted;
        quoted > 0
    }

    /// A cell that a row lacks is NULL.
    fn ragged_column(&self, data: &[u8], dialect: &Dialect, cell: usize, spans: &mut [Span]) {
        let mut ragged = self.ragged.iter().peekable();
        for (row, (span, &first)) in spans.iter_mut().zip(&self.rows).enumerate() {
            let cells = ragged.next_if(|(ragged, _)| *ragged == row).map_or(self.cells, |(_, cells)| *cells);
            *span = match self.starts[first as usize..][..=cells].get(cell..cell + 2) {
                Some(&[start, next]) => {
                    let (start, end) = (start as usize, next as usize - 1);
                    dialect.span(data, start, end - usize::from(cell + 1 == cells && data[start..end].ends_with(b"\r")))
                }
                _ => Span::default(),
            };
        }
    }

    #[inline(never)]
    fn each_row(&self, cell: usize, spans: &mut [Span], span_of: impl Fn(usize, usize) -> Span) {
        let span_at = |first: usize, starts: &[u32]| span_of(starts[first] as usize, starts[first + 1] as usize - 1);
        if self.is_uniform && cell + 1 < self.cells {
            for (span, row) in spans.iter_mut().zip(self.starts.chunks_exact(self.cells)) {
                *span = span_at(cell, row);
            }
        } else {
            for (span, &row) in spans.iter_mut().zip(&self.rows) {
                *span = span_at(row as usize + cell, &self.starts);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Outcome = (Vec<Vec<(Vec<u8>, bool)>>, Vec<Broken>, usize);

    fn cut(stretch: Stretch, dialect: &Dialect, cells: usize, level: Option<Level>) -> Outcome {
        let (mut records, mut spans) = (Records::default(), Vec::new());
        records.cut(stretch, dialect, cells, level);
        assert_eq!(
            records.lines(stretch.data, dialect),
            stretch.data[..records.end].iter().filter(|&&byte| byte == dialect.newline).count()
        );
        let conventions = crate::text::Conventions::PLAIN;
        let doubled = dialect.doubled().filter(|_| records.has_doubled_quotes);
        let reader =
            crate::text::Cells { data: stretch.data, spans: &[], doubled, is_utf8: false, conventions: &conventions };
        let mut column = |cell| {
            records.column(stretch.data, dialect, cell, &mut spans);
            spans.iter().map(|&span| (reader.bytes(span).into_owned(), span.is_null())).collect()
        };
        ((0..cells).map(&mut column).collect(), records.broken.clone(), records.end)
    }

    #[test]
    fn every_level_cuts_as_the_plain_parser_does() {
        let mut random = fastrand::Rng::with_seed(12);
        let regular = [
            "a",
            "",
            "12345",
            "\"b\"",
            "\"\"",
            "\"c,\nd\"",
            "\"e\"\"\"",
            "\"\r\"",
            " f ",
            "\"a quoted cell that is longer than one whole block of sixty-four bytes\"",
        ];
        let irregular = ["\"", " \"g\" ", "6\" nail", "\"h\"i", "\r", "\n", ",", "\"j\"\r", "\x1A"];
        for _ in 0..6000 {
            let (cells, oddness, mut text) = (random.usize(1..4), [0, 3, 60][random.usize(..3)], String::new());
            let line_end = ["\n", "\n", "\r\n", "\r"][random.usize(..4)];
            for cell in 0..random.usize(..90) {
                text += if random.u8(..) < oddness {
                    irregular[random.usize(..irregular.len())]
                } else {
                    regular[random.usize(..regular.len())]
                };
                text += if (cell + 1) % cells == 0 { line_end } else { "," };
            }
            text.truncate(text.len() - random.usize(..4).min(text.len()));
            let dialect = Dialect {
                quote: (random.u8(..8) > 0).then_some(b'"'),
                doubled_quotes: random.u8(..8) > 0,
                newline: if line_end == "\r" { b'\r' } else { b'\n' },
                trims: random.bool(),
                spaced: random.bool(),
                null: random.bool().then(|| b"a".to_vec()),
                ..Dialect::CSV
            };
            let beyond = [Beyond::End, Beyond::More, Beyond::Limit][random.usize(..3)];
            let stretch = Stretch { data: text.as_bytes(), beyond, last_start: random.usize(..=2 * text.len()) };
            for level in Level::supported() {
                assert_eq!(
                    cut(stretch, &dialect, cells, Some(level)),
                    cut(stretch, &dialect, cells, None),
                    "{text:?} {dialect:?} {level:?}"
                );
            }
        }
    }
}
