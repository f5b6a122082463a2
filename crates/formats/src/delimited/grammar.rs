//! The grammar of a record, as a plain parser without I/O.
//!
//! A cell is quoted if its first character after any blanks is the quote. Then it runs to the next
//! quote that is not doubled, and only blanks may follow. Any other cell runs to the next delimiter
//! or line end, and quotes in it are data. A line ends with LF or CRLF.

use crate::input::Beyond;
use crate::text::Span;

/// The characters that shape a delimited input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// What stands between cells.
    pub delimiter: u8,
    /// What stands around cells, if anything may.
    pub quote: Option<u8>,
    /// Whether two quotes inside quotes stand for one.
    pub doubled_quotes: bool,
    /// LF, or CR for input that has only those.
    pub newline: u8,
    /// Whether blanks around unquoted cells do not count.
    pub trims: bool,
    /// Whether one blank after a delimiter belongs to it, as people type `a, b`.
    pub spaced: bool,
    /// Unquoted text that stands for NULL.
    pub null: Option<Vec<u8>>,
}

/// How a record turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parsed {
    /// It is well formed, and the next starts here.
    Whole { next: usize },
    /// A quote in this cell, counted from 0, is not validly closed. The record ends with the line
    /// that the quote is on.
    BadQuote { next: usize, cell: usize, closed: bool },
    /// It goes on past the given bytes.
    Unfinished,
}

impl Dialect {
    /// RFC 4180.
    pub const CSV: Self = Self {
        delimiter: b',',
        quote: Some(b'"'),
        doubled_quotes: true,
        newline: b'\n',
        trims: false,
        spaced: false,
        null: None,
    };

    fn after_blanks(&self, data: &[u8], at: usize) -> usize {
        at + data[at..].iter().take_while(|&&byte| byte == b' ' && byte != self.delimiter).count()
    }

    /// Parses the record at `start`. For each of its cells, pushes where the cell after it starts:
    /// one past the delimiter or the line feed, also where the input ends without one.
    pub(super) fn parse(&self, data: &[u8], start: usize, beyond: Beyond, starts: &mut Vec<u32>) -> Parsed {
        let first = starts.len();
        let parsed = self.parse_cells(data, start, beyond, starts);
        if !matches!(parsed, Parsed::Whole { .. }) {
            starts.truncate(first);
        }
        parsed
    }

    fn parse_cells(&self, data: &[u8], mut at: usize, beyond: Beyond, starts: &mut Vec<u32>) -> Parsed {
        let at_end = (beyond == Beyond::End).then_some(data.len());
        for cell in 0.. {
            let opening = self.after_blanks(data, at);
            let separator = match self.quote.filter(|quote| data.get(opening) == Some(quote)) {
                None => memchr::memchr2(self.delimiter, self.newline, &data[opening..])
                    .map(|found| opening + found)
                    .or(at_end),
                Some(quote) => {
                    let after =
                        self.closing_quote(data, opening, quote).map(|closing| self.after_blanks(data, closing + 1));
                    let bad = |closed| {
                        let line_end =
                            memchr::memchr(self.newline, &data[opening..]).map(|found| opening + found + 1).or(at_end);
                        line_end.map_or(Parsed::Unfinished, |next| Parsed::BadQuote { next, cell, closed })
                    };
                    match (after.map(|after| (after, &data[after..])), beyond) {
                        (Some((after, [byte, ..])), _) if *byte == self.delimiter || *byte == self.newline => {
                            Some(after)
                        }
                        (Some((after, [b'\r', b'\n', ..])), _) => Some(after + 1),
                        (Some((_, [] | [b'\r'])), Beyond::End) => at_end,
                        (None | Some((_, [] | [b'\r'])), Beyond::More) => None,
                        (None | Some((_, [] | [b'\r'])), _) => return bad(false),
                        (Some((after, _)), _) => return bad(!data[opening..after].contains(&self.newline)),
                    }
                }
            };
            let Some(separator) = separator else { break };
            at = separator + 1;
            starts.push(at as u32);
            if data.get(separator) != Some(&self.delimiter) {
                return Parsed::Whole { next: at.min(data.len()) };
            }
        }
        Parsed::Unfinished
    }

    /// The first quote after `opening` that is not doubled.
    pub(super) fn closing_quote(&self, data: &[u8], opening: usize, quote: u8) -> Option<usize> {
        let mut from = opening + 1;
        loop {
            let found = from + memchr::memchr(quote, &data[from..])?;
            if !self.doubled_quotes || data.get(found + 1) != Some(&quote) {
                return Some(found);
            }
            from = found + 2;
        }
    }

    /// The text of the cell that fills `data[start..end]`, which is without its line end.
    pub(super) fn span(&self, data: &[u8], start: usize, end: usize) -> Span {
        let first = self.after_blanks(&data[..end], start);
        let last = end - data[first..end].iter().rev().take_while(|&&byte| byte == b' ').count();
        if last - first >= 2 && self.quote == Some(data[first]) {
            return Span::new(first + 1, last - first - 2, true);
        }
        let follows_delimiter = self.spaced && first > start && start > 0 && data[start - 1] == self.delimiter;
        let (start, end) = if self.trims { (first, last) } else { (start + usize::from(follows_delimiter), end) };
        Span::new(start, if self.null.as_deref() == Some(&data[start..end]) { 0 } else { end - start }, false)
    }

    /// This dialect, spaced if a header has a blank after each of its delimiters.
    pub(super) fn spaced_like(self, header: &[u8]) -> Self {
        let mut later_cells = header.split(|&byte| byte == self.delimiter).skip(1).peekable();
        Self { spaced: later_cells.peek().is_some() && later_cells.all(|cell| cell.starts_with(b" ")), ..self }
    }

    /// The quote, if it may stand doubled.
    pub(super) fn doubled(&self) -> Option<u8> {
        self.quote.filter(|_| self.doubled_quotes)
    }
}
