//! What separates records.
//!
//! ```text
//! record descriptor word   length, itself included: 2 bytes, big-endian | segment | 0
//! block descriptor word    length, itself included: 2 bytes, big-endian | 0 | 0
//! ```
//!
//! The segment byte is 0 for a whole record, and 1, 3 and 2 for the first, a middle and the last
//! part of a spanned one.

use std::ops::Range;
use std::str::FromStr;

use longshore_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use crate::input::Beyond;

pub const DESCRIPTOR: usize = 4;
/// The longest record, with its descriptor, that z/OS does not have to span.
pub const LONGEST_SEGMENT: usize = 32_756;
const WHOLE: u8 = 0;
const FIRST: u8 = 1;
const LAST: u8 = 2;
const MIDDLE: u8 = 3;

/// What separates fixed records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Framing {
    /// Line ends.
    Lines,
    /// Nothing, and each has this length.
    Length(usize),
    /// A record descriptor word before each.
    Described,
    /// The same in blocks, each with a descriptor word of its own.
    Blocked,
    /// Nothing, and each ends with its last field.
    Unframed,
}

impl FromStr for Framing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match (text.to_ascii_lowercase().as_str(), text.parse()) {
            ("lines", _) => Self::Lines,
            ("rdw", _) => Self::Described,
            ("bdw", _) => Self::Blocked,
            ("none", _) => Self::Unframed,
            (_, Ok(length @ 1..=crate::Options::LARGEST)) => Self::Length(length),
            _ => return Err(Error::usage("give the length of each record, or lines, rdw, bdw or none")),
        })
    }
}

impl Framing {
    /// Appends a record with what frames it.
    pub(super) fn frame(self, record: &[u8], line_end: u8, out: &mut Vec<u8>) {
        if !matches!(self, Self::Described | Self::Blocked) {
            out.extend_from_slice(record);
            return out.extend((self == Self::Lines).then_some(line_end));
        }
        let count = record.len().div_ceil(LONGEST_SEGMENT - DESCRIPTOR).max(1);
        let segments = record.chunks(LONGEST_SEGMENT - DESCRIPTOR).chain(record.is_empty().then_some(record));
        for (index, segment) in segments.enumerate() {
            let kind = match (index == 0, index + 1 == count) {
                (true, true) => WHOLE,
                (true, false) => FIRST,
                (false, true) => LAST,
                (false, false) => MIDDLE,
            };
            if self == Self::Blocked {
                out.extend(descriptor(segment.len() + DESCRIPTOR, WHOLE));
            }
            out.extend(descriptor(segment.len(), kind));
            out.extend_from_slice(segment);
        }
    }
}

/// The descriptor word before so many bytes.
pub fn descriptor(bytes: usize, segment: u8) -> [u8; DESCRIPTOR] {
    let [high, low] = ((bytes + DESCRIPTOR) as u16).to_be_bytes();
    [high, low, segment, 0]
}

/// Why no record could be taken.
pub enum Stop {
    Unfinished,
    Faulty(&'static str),
}

/// The records of a piece of input.
pub struct Records<'a> {
    framing: Framing,
    layouts: &'a [Layout],
    /// The code page's line feed and carriage return.
    line_end: [u8; 2],
    /// Where each lies. A spanned one lies in `joined`, counted as if that followed the piece.
    pub places: Vec<Range<u32>>,
    pub joined: Vec<u8>,
    /// With [`Framing::Lines`], the lines before each, and those of the piece so far.
    pub lines_before: Vec<u32>,
    pub lines: u32,
}

impl<'a> Records<'a> {
    pub fn new(framing: Framing, layouts: &'a [Layout], line_end: [u8; 2]) -> Self {
        Self { framing, layouts, line_end, places: Vec::new(), joined: Vec::new(), lines_before: Vec::new(), lines: 0 }
    }

    pub fn clear(&mut self) {
        self.places.clear();
        self.joined.clear();
        self.lines_before.clear();
        self.lines = 0;
    }

    /// Takes the record at `at`, or the blocks there up to one that ends with a record. Returns their end.
    #[inline(always)]
    pub fn take(&mut self, data: &[u8], at: usize, beyond: Beyond) -> Result<usize, Stop> {
        let length = match self.framing {
            Framing::Lines => return self.take_line(data, at, beyond),
            Framing::Described | Framing::Blocked => {
                let before = (self.places.len(), self.joined.len());
                return self.take_segments(data, at).inspect_err(|_| {
                    self.places.truncate(before.0);
                    self.joined.truncate(before.1);
                });
            }
            Framing::Length(length) => length,
            Framing::Unframed => self.own_length(&data[at..])?,
        };
        if at + length <= data.len() {
            self.places.push(at as u32..(at + length) as u32);
            Ok(at + length)
        } else if beyond == Beyond::End && matches!(data[at..], [b'\n' | 0x1A] | [b'\r', b'\n']) {
            // An editor's last line end is no record.
            Ok(data.len())
        } else {
            Err(Stop::Unfinished)
        }
    }

    /// A record ends with the last field that any of its tables takes.
    fn own_length(&self, rest: &[u8]) -> Result<usize, Stop> {
        let mut taking = self.layouts.iter().filter(|layout| layout.takes(rest));
        match taking.try_fold(0, |longest, layout| layout.length_of(rest).map(|length| length.max(longest))) {
            None => Err(Stop::Unfinished),
            Some(0) if self.layouts.iter().any(|layout| rest.len() < layout.least_length()) => Err(Stop::Unfinished),
            Some(0) => Err(Stop::Faulty("the record meets no WHEN, so its length is not known")),
            Some(length) => Ok(length),
        }
    }

    fn take_line(&mut self, data: &[u8], at: usize, beyond: Beyond) -> Result<usize, Stop> {
        let found = memchr::memchr(self.line_end[0], &data[at..]).map(|found| at + found);
        let end = found.or((beyond == Beyond::End).then_some(data.len())).ok_or(Stop::Unfinished)?;
        let line = data[at..end].strip_suffix(&self.line_end[1..]).unwrap_or(&data[at..end]);
        let has_one_field = self.layouts.iter().all(|layout| layout.fields.len() == 1);
        if (has_one_field || !line.is_empty()) && (found.is_some() || line != [0x1A]) {
            self.places.push(at as u32..(at + line.len()) as u32);
            self.lines_before.push(self.lines);
        }
        self.lines += 1;
        Ok(data.len().min(end + 1))
    }

    #[inline(always)]
    fn take_segments(&mut self, data: &[u8], mut at: usize) -> Result<usize, Stop> {
        let described = |at: usize| {
            let &[high, low, segment, zero] = data[at..].first_chunk().ok_or(Stop::Unfinished)?;
            let end = at + usize::from(u16::from_be_bytes([high, low]));
            if end < at + DESCRIPTOR || segment > MIDDLE || zero != 0 {
                return Err(Stop::Faulty("this is no descriptor word"));
            }
            if end <= data.len() { Ok((end, segment)) } else { Err(Stop::Unfinished) }
        };
        let (mut block_end, mut open) = (at, None);
        loop {
            if self.framing == Framing::Blocked && at == block_end {
                (block_end, at) = (described(at)?.0, at + DESCRIPTOR);
            }
            let (end, segment) = described(at)?;
            match (segment, open) {
                _ if self.framing == Framing::Blocked && end > block_end => {
                    return Err(Stop::Faulty("a record overruns its block"));
                }
                (WHOLE, None) => self.places.push((at + DESCRIPTOR) as u32..end as u32),
                (FIRST, None) | (MIDDLE | LAST, Some(_)) => {
                    let start = *open.get_or_insert(self.joined.len());
                    self.joined.extend_from_slice(&data[at + DESCRIPTOR..end]);
                    if open.take_if(|_| segment == LAST).is_some() {
                        self.places.push((data.len() + start) as u32..(data.len() + self.joined.len()) as u32);
                    }
                }
                _ => return Err(Stop::Faulty("the parts of a spanned record are out of order")),
            }
            at = end;
            if open.is_none() && at >= block_end {
                return Ok(at);
            }
        }
    }

    /// Whether some bytes begin with a convincing run of records that some layout takes.
    pub fn convinces(&mut self, data: &[u8], beyond: Beyond, enough: usize) -> bool {
        self.clear();
        let mut at = 0;
        while at < data.len() && self.places.len() < enough {
            match self.take(data, at, beyond) {
                Ok(next) => at = next,
                Err(Stop::Unfinished) if self.places.len() >= 4 || beyond != Beyond::End && !self.places.is_empty() => {
                    break;
                }
                Err(_) => return false,
            }
        }
        let mut records = self.places.iter().map(|place| match (place.start as usize).checked_sub(data.len()) {
            Some(start) => &self.joined[start..][..place.len()],
            None => &data[place.start as usize..place.end as usize],
        });
        records.any(|record| !record.is_empty() && self.layouts.iter().any(|layout| layout.takes(record)))
    }
}
