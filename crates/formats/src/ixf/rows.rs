//! Cutting the records after the description into rows.

use std::ops::Range;

use longshore_core::simd::{vectorized, words_at};

use super::description::Description;
use super::field::{Extent, Field};
use super::record::{self, DATA, Next, Record};
use crate::binary::Form;
use crate::side_files;
use crate::text::Span;

const LANES: usize = 64;

/// The rows of a piece of input.
pub struct Rows<'a> {
    description: &'a Description,
    /// The number of each record of a row, as a D record spells it.
    numbers: Vec<[u8; 3]>,
    /// For each of those, where its data starts and ends in each row.
    records: Vec<(Vec<u32>, Vec<u32>)>,
}

/// What stands at some place.
pub enum Unit<'a> {
    /// A whole row, up to here.
    Row(usize),
    Application(Record<'a>),
    Unfinished,
    /// What is wrong, and where.
    Faulty(usize, String),
}

impl<'a> Rows<'a> {
    pub fn new(description: &'a Description) -> Self {
        let digits = |number: usize| [100, 10, 1].map(|unit| b'0' + (number / unit % 10) as u8);
        Self {
            description,
            numbers: (1..=description.records_per_row).map(digits).collect(),
            records: vec![Default::default(); description.records_per_row],
        }
    }

    pub fn clear(&mut self) {
        self.truncate(0);
    }

    fn truncate(&mut self, rows: usize) {
        for (starts, ends) in &mut self.records {
            starts.truncate(rows);
            ends.truncate(rows);
        }
    }

    pub fn count(&self) -> usize {
        self.records[self.records.len() - 1].0.len()
    }

    /// Looks at what starts at `at`, and keeps it if it is a row.
    #[inline(always)]
    pub fn take<'d>(&mut self, data: &'d [u8], mut at: usize) -> Unit<'d> {
        for before in 0..self.numbers.len() {
            let length = match record::data_length(&data[at..], self.numbers[before])
                .map_or_else(|| unusual(data, at, before), Ok)
            {
                Ok(length) => length,
                Err(other) => {
                    self.truncate(self.count());
                    return other;
                }
            };
            self.records[before].0.push((at + DATA) as u32);
            self.records[before].1.push((at + length) as u32);
            at += length;
        }
        Unit::Row(at)
    }

    /// The bytes of a row's records.
    pub fn bytes_of(&self, row: usize) -> Range<usize> {
        self.records[0].0[row] as usize - DATA..self.records[self.records.len() - 1].1[row] as usize
    }

    /// The bytes that the rows have in side files.
    pub fn weight(&self, data: &[u8]) -> u64 {
        let (mut spans, mut weight) = (Vec::new(), 0u64);
        for field in self.description.fields.iter().filter(|field| field.content.form == Form::Locator) {
            self.locate(field, data, &mut spans);
            let filled = spans.iter().filter(|span| !span.is_null());
            weight = filled.map(|span| side_files::weight(span.of(data))).fold(weight, u64::saturating_add);
        }
        weight
    }

    /// Finds a field's value in each row. Returns the rows whose record is too short for it.
    pub fn locate(&self, field: &Field, data: &[u8], spans: &mut Vec<Span>) -> Vec<usize> {
        let ((starts, ends), mut damaged) = (&self.records[field.record], Vec::new());
        spans.resize(self.count(), Span::default());
        let is_located = match field.extent {
            Extent::Fixed(length) => locate_quickly(field, 0, length as u32, (starts, ends), data, spans),
            Extent::Counted(2, 1) => locate_quickly(field, 2, 0, (starts, ends), data, spans),
            _ => false,
        };
        for (row, span) in spans.iter_mut().enumerate().take_while(|_| !is_located) {
            let start = starts[row] as usize;
            *span = match field.extent.locate(&data[start..ends[row] as usize], field.position, field.column.nullable) {
                Ok(Some(place)) => Span::new(start + place.start, place.end - place.start, true),
                Ok(None) => Span::default(),
                Err(()) => {
                    damaged.push(row);
                    Span::default()
                }
            };
        }
        damaged
    }
}

/// Finds values of a length, or with a count of two bytes, without a branch. Returns false if any record
/// is damaged.
fn locate_quickly(
    field: &Field,
    count_bytes: u32,
    length: u32,
    records: (&[u32], &[u32]),
    data: &[u8],
    spans: &mut [Span],
) -> bool {
    let shape = Shape {
        position: field.position as u32,
        mark_bytes: 2 * u32::from(field.column.nullable),
        count_bytes,
        length,
    };
    let ((starts, last_starts), (ends, last_ends)) = (records.0.as_chunks::<LANES>(), records.1.as_chunks::<LANES>());
    let padded = |rest: &[u32]| std::array::from_fn(|lane| rest.get(lane).or(rest.first()).copied().unwrap_or(0));
    let (last_starts, last_ends, mut is_sound) = (padded(last_starts), padded(last_ends), true);
    vectorized(
        #[inline(always)]
        || {
            for (index, spans) in spans.chunks_mut(LANES).enumerate() {
                let (block, sound) = shape.locate(
                    starts.get(index).unwrap_or(&last_starts),
                    ends.get(index).unwrap_or(&last_ends),
                    data,
                );
                spans.copy_from_slice(&block[..spans.len()]);
                is_sound &= sound;
            }
        },
    );
    is_sound
}

#[derive(Clone, Copy)]
struct Shape {
    position: u32,
    mark_bytes: u32,
    count_bytes: u32,
    length: u32,
}

impl Shape {
    #[inline(always)]
    fn locate(self, starts: &[u32; LANES], ends: &[u32; LANES], data: &[u8]) -> ([Span; LANES], bool) {
        let Self { position, mark_bytes, count_bytes, length } = self;
        let (marked, counted) = (if mark_bytes > 0 { 0xFFFF } else { 0 }, if count_bytes > 0 { 0xFFFF } else { 0 });
        // The word that ends with the mark and the count starts within the record, which has a head.
        let (head, mut places, mut heads) = (position + mark_bytes + count_bytes, [0; LANES], [0; LANES]);
        if mark_bytes + count_bytes > 0 {
            (0..LANES).for_each(|lane| places[lane] = starts[lane] + head - 8);
            let words = words_at(data, &places, 0x0101_0101_0101_0101);
            (0..LANES).for_each(|lane| heads[lane] = (words[lane] >> 32) as u32);
        }
        let (mut spans, mut damaged) = ([Span::default(); LANES], 0);
        for lane in 0..LANES {
            let (mark, length) =
                (heads[lane] >> (16 - 8 * count_bytes) & marked, length + (heads[lane] >> 16 & counted));
            let (start, present) = (starts[lane] + head, if mark == 0xFFFF { 0 } else { u32::MAX });
            damaged |=
                mark & present | (start - count_bytes + ((count_bytes + length) & present)).saturating_sub(ends[lane]);
            spans[lane] = Span::new((start & present) as usize, (length & present) as usize, mark != 0xFFFF);
        }
        (spans, damaged == 0)
    }
}

/// The length of a D record that follows so many of its row, or what stands there instead.
#[cold]
fn unusual(data: &[u8], at: usize, before: usize) -> Result<usize, Unit<'_>> {
    match Record::first_of(&data[at..]) {
        Next::Unfinished => Err(Unit::Unfinished),
        Next::Malformed => Err(Unit::Faulty(at, record::NO_RECORD.into())),
        Next::Whole(record) if record.kind() == b'D' && record.number_in_row() == Some(before + 1) => {
            Ok(record.0.len())
        }
        Next::Whole(record) if record.kind() == b'A' && before == 0 => Err(Unit::Application(record)),
        Next::Whole(_) => Err(Unit::Faulty(at, format!("data record {} of a row is missing", before + 1))),
    }
}
