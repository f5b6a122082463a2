//! Cutting the records after the description into rows.

use std::ops::Range;

use super::description::Description;
use super::field::{Extent, Field};
use super::record::{self, DATA, Next, Record};
use crate::binary::Form;
use crate::side_files;
use crate::text::Span;

/// The rows of a piece of input.
pub struct Rows<'a> {
    description: &'a Description,
    /// The number of each record of a row, as a D record spells it.
    numbers: Vec<[u8; 3]>,
    /// Where the data of each D record lies.
    records: Vec<Range<u32>>,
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
        Self { description, numbers: (1..=description.records_per_row).map(digits).collect(), records: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.records.clear();
    }

    pub fn count(&self) -> usize {
        self.records.len() / self.numbers.len()
    }

    /// Looks at what starts at `at`, and keeps it if it is a row.
    #[inline(always)]
    pub fn take<'d>(&mut self, data: &'d [u8], mut at: usize) -> Unit<'d> {
        for (before, &number) in self.numbers.iter().enumerate() {
            let length = match record::data_length(&data[at..], number).map_or_else(|| unusual(data, at, before), Ok) {
                Ok(length) => length,
                Err(other) => {
                    self.records.truncate(self.records.len() - before);
                    return other;
                }
            };
            self.records.push((at + DATA) as u32..(at + length) as u32);
            at += length;
        }
        Unit::Row(at)
    }

    /// The bytes of a row's records.
    pub fn bytes_of(&self, row: usize) -> Range<usize> {
        let records = &self.records[row * self.numbers.len()..][..self.numbers.len()];
        records[0].start as usize - DATA..records[records.len() - 1].end as usize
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
        spans.resize(self.count(), Span::default());
        // A loop for each usual kind of field, so that none asks which it has.
        match (field.extent, field.column.nullable) {
            (Extent::Fixed(length), false) => self.each(field, Extent::Fixed(length), false, data, spans),
            (Extent::Fixed(length), true) => self.each(field, Extent::Fixed(length), true, data, spans),
            (Extent::Counted(2, 1), nullable) => self.each(field, Extent::Counted(2, 1), nullable, data, spans),
            (extent, nullable) => self.each(field, extent, nullable, data, spans),
        }
    }

    #[inline(always)]
    fn each(&self, field: &Field, extent: Extent, nullable: bool, data: &[u8], spans: &mut [Span]) -> Vec<usize> {
        let (position, own, mut damaged) = (field.position, field.record, Vec::new());
        for (row, (span, records)) in spans.iter_mut().zip(self.records.chunks_exact(self.numbers.len())).enumerate() {
            let start = records[own].start as usize;
            *span = match extent.locate(&data[start..records[own].end as usize], position, nullable) {
                Ok(Some(place)) => Span::new(start + place.start, place.end - place.start, true),
                Ok(None) => Span::default(),
                Err(()) => (damaged.push(row), Span::default()).1,
            };
        }
        damaged
    }
}

/// The length of a D record that follows so many of its row, or what stands there instead.
#[cold]
fn unusual(data: &[u8], at: usize, before: usize) -> Result<usize, Unit<'_>> {
    match Record::first_of(&data[at..]) {
        Next::Unfinished => Err(Unit::Unfinished),
        Next::Malformed => {
            Err(Unit::Faulty(at, "this is no IXF record; a transfer in text mode damages IXF files so".into()))
        }
        Next::Whole(record) if record.kind() == b'D' && record.number_in_row() == Some(before + 1) => {
            Ok(record.0.len())
        }
        Next::Whole(record) if record.kind() == b'A' && before == 0 => Err(Unit::Application(record)),
        Next::Whole(_) => Err(Unit::Faulty(at, format!("data record {} of a row is missing", before + 1))),
    }
}
