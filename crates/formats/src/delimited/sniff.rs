//! An input's first records, and the delimiter and line end that they show.

use std::ops::Range;

use longshore_core::{Error, Result};

use super::grammar::Parsed;
use super::{Dialect, Format, Options};
use crate::input::{Beyond, Input, Scratch};
use crate::text::Cells;

/// Bytes and records that are looked at, unless the first record alone is longer.
const HEAD_BYTES: usize = 64 << 10;
const HEAD_RECORDS: usize = 40;
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// Formats that users may take for text, by their first bytes.
const OTHER_FORMATS: [(&[u8], &str); 6] = [
    (b"PK\x03\x04", "a zip archive or an Excel workbook; unpack it, or save it as CSV"),
    (b"\xD0\xCF\x11\xE0", "an Excel workbook; save it as CSV"),
    (b"PAR1\x15", "a Parquet file, and the first input is not; load them apart"),
    (b"000051HIXF", "a PC/IXF file, and the first input is not; load them apart"),
    (b"\xFD7zXZ", "compressed with xz; load it with --exec 'xzcat FILE'"),
    (b"BZh91AY&SY", "compressed with bzip2; load it with --exec 'bzcat FILE'"),
];

/// The start of an input, after any lines to skip.
pub struct Head {
    pub bytes: Vec<u8>,
    /// The offset of those bytes, and the lines before them.
    pub start: u64,
    pub lines_before: u64,
    beyond: Beyond,
    pub newline: u8,
    /// The delimiter that a first line such as `sep=;` names, as Excel writes it.
    stated_delimiter: Option<u8>,
}

/// A well-formed record of the head.
pub struct HeadRecord {
    pub bytes: Range<usize>,
    pub cells: Vec<Vec<u8>>,
}

impl Head {
    pub fn read(input: &Input, options: &Options) -> Result<Self> {
        let (mut scratch, mut start, mut length) = (Scratch::default(), input.start, HEAD_BYTES);
        let first = input.read(start, length, &mut scratch)?;
        if let Some((_, what)) = OTHER_FORMATS.iter().find(|(magic, _)| first.starts_with(magic)) {
            return Err(Error::refused(format!("{} is {what}", input.name)));
        }
        if let Some(codepage) = unmarked_utf16(first).filter(|_| !options.states_codepage) {
            return Err(Error::refused(format!("{} looks like UTF-16; pass --codepage {codepage}", input.name)));
        }
        let newline = line_end(first, options);
        let stated_delimiter = match first {
            [b's', b'e', b'p', b'=', delimiter @ ..=127, b'\r' | b'\n', ..] => {
                Some(*delimiter).filter(|delimiter| !b"\r\n".contains(delimiter) && Some(*delimiter) != options.quote)
            }
            _ => None,
        };
        let lines_before = options.skip.unwrap_or(stated_delimiter.is_some().into());
        let mut to_skip = lines_before;
        loop {
            let bytes = input.read(start, length, &mut scratch)?;
            let beyond = Beyond::of(bytes, length, options.max_record);
            if to_skip > 0 && !bytes.is_empty() {
                let skipped =
                    memchr::memchr_iter(newline, bytes).take(to_skip as usize).inspect(|_| to_skip -= 1).last();
                start += skipped.filter(|_| to_skip == 0).map_or(bytes.len(), |end| end + 1) as u64;
                input.release(start);
                continue;
            }
            let lines_before = lines_before - to_skip;
            let head = Self { bytes: bytes.to_vec(), start, lines_before, beyond, newline, stated_delimiter };
            let dialect = options.dialect(options.delimiter.unwrap_or(b','), head.newline);
            if beyond != Beyond::More || dialect.parse(bytes, 0, beyond, &mut Vec::new()) != Parsed::Unfinished {
                return Ok(head);
            }
            length = options.max_record.min(length * 4);
        }
    }

    /// What stands for the skipped lines in a file of rejects, so that the same flags skip no record there.
    pub fn skipped_lines(&self) -> Vec<u8> {
        let stated = self.stated_delimiter.filter(|_| self.lines_before > 0);
        let mut lines = stated.map_or(Vec::new(), |delimiter| [&b"sep="[..], &[delimiter]].concat());
        lines.resize(lines.len() + self.lines_before as usize, self.newline);
        lines
    }

    /// Another input's dialect, with this one's line end.
    pub fn dialect_like(&self, other: &Dialect) -> Dialect {
        Dialect { newline: self.newline, ..other.clone() }
    }

    /// Where the records start and the lines before them, if it begins with exactly this header.
    pub fn starts_with_header(&self, header: &[u8]) -> Option<(u64, u64)> {
        let lines = memchr::memchr_iter(self.newline, header).count() as u64;
        (header.ends_with(&[self.newline]) && self.bytes.starts_with(header))
            .then_some((self.start + header.len() as u64, self.lines_before + lines))
    }

    /// Its first records that are not blank, with `None` for one whose quotes are wrong.
    pub fn records<'a>(
        &'a self,
        dialect: &'a Dialect,
        options: &'a Options,
    ) -> impl Iterator<Item = Option<HeadRecord>> {
        // In a header, the marker of NULL is a name.
        let (data, dialect, mut start) = (&self.bytes[..], Dialect { null: None, ..dialect.clone() }, 0);
        let reader =
            Cells { data, spans: &[], doubled: dialect.doubled(), is_utf8: false, conventions: &options.conventions };
        let next = move || {
            let mut starts = vec![start as u32];
            let (next, whole) =
                match dialect.parse(data, Some(start).filter(|&start| start < data.len())?, self.beyond, &mut starts) {
                    Parsed::Whole { next } => (next, true),
                    Parsed::BadQuote { next, .. } => (next, false),
                    Parsed::Unfinished => return None,
                };
            let cell = |bounds: &[u32]| {
                let (start, end) = (bounds[0] as usize, bounds[1] as usize - 1);
                let end = end - usize::from(end + 1 >= next && data[start..end].ends_with(b"\r"));
                reader.bytes(dialect.span(data, start, end)).into_owned()
            };
            let bytes = std::mem::replace(&mut start, next)..next;
            Some(whole.then(|| HeadRecord { bytes, cells: starts.windows(2).map(cell).collect() }))
        };
        let is_blank =
            move |record: &HeadRecord| record.cells.len() == 1 && data[record.bytes.clone()].trim_ascii().is_empty();
        std::iter::from_fn(next).filter(move |record| !record.as_ref().is_some_and(is_blank)).take(HEAD_RECORDS)
    }

    /// The commonest number of cells, the greater of two, and the share of records that have it.
    pub fn usual_cells(&self, dialect: &Dialect, options: &Options) -> (usize, f64) {
        let mut counts: Vec<usize> =
            self.records(dialect, options).map(|record| record.map_or(0, |record| record.cells.len())).collect();
        counts.sort_unstable();
        let usual = counts.chunk_by(|a, b| a == b).filter(|alike| alike[0] > 0).max_by_key(|alike| alike.len());
        usual.map_or((0, 0.0), |alike| (alike[0], alike.len() as f64 / counts.len() as f64))
    }

    /// The dialect that the options give, or else the head shows. `expected` is the number of
    /// cells that a record should have, if that is known.
    pub fn dialect(&self, name: &str, options: &Options, expected: Option<usize>) -> Result<Dialect> {
        let usual = options.format.usual_delimiter();
        let given = options
            .delimiter
            .or(self.stated_delimiter)
            .or((options.format != Format::Csv || expected == Some(1)).then_some(usual));
        if let Some(delimiter) = given {
            return Ok(options.dialect(delimiter, self.newline));
        }
        let candidates = DELIMITERS
            .into_iter()
            .filter(|&delimiter| Some(delimiter) != options.quote && self.bytes.contains(&delimiter));
        let score = |delimiter| {
            let (cells, share) = self.usual_cells(&options.dialect(delimiter, self.newline), options);
            (cells > 1).then_some((delimiter, (Some(cells) == expected, delimiter != options.conventions.point, share)))
        };
        let mut scored: Vec<_> = candidates.filter_map(score).collect();
        scored.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap_or(std::cmp::Ordering::Equal));
        match scored[..] {
            // A comma that fits the table is no guess.
            [(first, best), (second, next), ..] if best == next && !(first == usual && best.0) => {
                let [first, second] = [first, second].map(|delimiter| delimiter.escape_ascii());
                Err(Error::refused(format!(
                    "both '{first}' and '{second}' could be the delimiter of {name}; say which with --delimiter"
                )))
            }
            [(best, _), ..] => Ok(options.dialect(best, self.newline)),
            [] => Ok(options.dialect(usual, self.newline)),
        }
    }
}

/// The kind of UTF-16 whose first line these bytes would be, if every other one is NUL.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static str> {
    let has_line = |&(high, _): &(usize, _)| {
        let mut latin = bytes.as_chunks::<2>().0.iter().take_while(|unit| unit[high] == 0);
        latin.position(|unit| unit[1 - high] == b'\n').is_some_and(|length| length > 0)
    };
    [(0, "utf-16be"), (1, "utf-16le")].into_iter().find(has_line).map(|(_, name)| name)
}

/// CR if it alone ends the first line, and no line feed stands outside quotes.
fn line_end(bytes: &[u8], options: &Options) -> u8 {
    // The delimiter may not be known yet, but a quote that follows a letter or digit opens no cell.
    let is_in_cell = |byte: &u8| byte.is_ascii_alphanumeric() && Some(*byte) != options.delimiter;
    let (mut inside, mut has_return) = (false, false);
    for (at, &byte) in bytes.iter().enumerate() {
        inside ^= Some(byte) == options.quote && (inside || !bytes[..at].last().is_some_and(is_in_cell));
        match byte {
            b'\n' if !inside => return b'\n',
            b'\r' if !inside && at + 1 < HEAD_BYTES => has_return = true,
            _ => {}
        }
    }
    if has_return { b'\r' } else { b'\n' }
}
