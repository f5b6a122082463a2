//! Where a record's fields are, and finding them in the records of a piece.

use std::borrow::Cow;
use std::ops::Range;

use longshore_core::simd::{mask_of, set_bits, vectorized};
use longshore_core::{ColumnType, Table};
use serde::{Deserialize, Serialize};

use crate::binary::{Content, Form};
use crate::intake::selection::Mapping;
use crate::intake::{Filler, Intake};
use crate::side_files::{self, SideFiles};
use crate::text::{Conventions, Span, trim_end, trim_start};

/// How some records become rows of one table.
pub struct Layout {
    /// Which of the load's tables that is, and what it would be if it were new.
    pub table: usize,
    pub own_table: Option<Table>,
    pub intakes: Vec<Intake>,
    pub mapping: Mapping,
    /// The columns without a field that get a constant, as their intake's default.
    pub constants: Vec<usize>,
    pub fields: Vec<Field>,
    /// What a record must meet. Its subject is at a fixed place.
    pub when: Option<Test>,
    /// Whether a record may end early, as a line does whose trailing blanks were dropped.
    pub may_end_early: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Start {
    /// At this offset.
    At(usize),
    /// So many bytes after the value before it.
    After(usize),
}

pub struct Field {
    pub start: Start,
    /// The bytes of a big-endian count before the value, if it has one.
    pub count_bytes: usize,
    /// The bytes of the value or, after a count, the most that it may have.
    pub length: usize,
    pub content: Content,
    pub null_if: Option<Test>,
    pub default_if: Option<Test>,
    /// The byte that is taken off its start, and off its end.
    pub strips: [Option<u8>; 2],
}

/// A comparison of some of a record's bytes with a constant.
#[derive(Clone)]
pub struct Test {
    pub subject: Subject,
    pub value: Vec<u8>,
    /// What the shorter of the two is filled with. Without it they differ.
    pub padding: Option<u8>,
    pub wants_equal: bool,
}

#[derive(Clone)]
pub enum Subject {
    Bytes(Range<usize>),
    Field(usize),
}

/// A piece of input.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub data: &'a [u8],
    /// The same bytes in an order that keeps ASCII, if the code page has one.
    pub reordered: &'a [u8],
    pub trusts_text: bool,
    pub side_files: &'a SideFiles,
}

/// As much of some bytes as a record has.
#[inline(always)]
fn part_of<'a>(record: &'a [u8], bytes: &Range<usize>) -> &'a [u8] {
    record.get(bytes.clone()).or_else(|| record.get(bytes.start..)).unwrap_or_default()
}

impl Test {
    #[inline(always)]
    fn holds_for(&self, bytes: Option<&[u8]>) -> bool {
        let is_equal = match (bytes, &self.value[..]) {
            (Some([byte]), [value]) => byte == value,
            (Some([a, b]), [c, d]) => (a, b) == (c, d),
            (Some(bytes), value) if bytes.len() != value.len() => self.equals_padded(bytes),
            (bytes, value) => bytes == Some(value),
        };
        is_equal == self.wants_equal
    }

    fn equals_padded(&self, bytes: &[u8]) -> bool {
        let shared = bytes.len().min(self.value.len());
        bytes[..shared] == self.value[..shared]
            && bytes[shared..].iter().chain(&self.value[shared..]).all(|&byte| Some(byte) == self.padding)
    }

    /// The rows that meet it.
    fn rows(&self, data: &[u8], records: &[Range<u32>], spans: &[Vec<Span>]) -> Vec<usize> {
        if let (Subject::Bytes(bytes), &[value]) = (&self.subject, &self.value[..])
            && self.padding != Some(value)
        {
            let (offset, wants_equal, mut rows) = (bytes.start, self.wants_equal, Vec::new());
            let byte = |record: &Range<u32>| data.get(record.start as usize + offset).copied().unwrap_or(0);
            for (block, records) in records.chunks(64).enumerate() {
                let mut found = [!value; 64];
                found.iter_mut().zip(records).for_each(|(found, record)| *found = byte(record));
                let candidates =
                    if wants_equal { mask_of(&found, |byte| byte == value) } else { u64::MAX >> (64 - records.len()) };
                let holds = |lane: &usize| (offset < records[*lane].len() && found[*lane] == value) == wants_equal;
                rows.extend(set_bits(candidates).filter(holds).map(|lane| 64 * block + lane));
            }
            return rows;
        }
        let bytes_of = |row: usize| match &self.subject {
            Subject::Bytes(bytes) => {
                Some(part_of(&data[records[row].start as usize..records[row].end as usize], bytes))
            }
            Subject::Field(field) => Some(spans[*field][row]).filter(|span| !span.is_null()).map(|span| span.of(data)),
        };
        (0..records.len()).filter(|&row| self.holds_for(bytes_of(row))).collect()
    }
}

impl Field {
    /// A field without a count or conditions.
    pub fn new(start: Start, length: usize, content: Content) -> Self {
        Self { start, count_bytes: 0, length, content, null_if: None, default_if: None, strips: [None; 2] }
    }

    /// Where its value lies in a record in which the one before ends at `after`, if its count can be read.
    #[inline(always)]
    fn place(&self, record: &[u8], after: usize) -> Option<Range<usize>> {
        let start = match self.start {
            Start::At(offset) => offset,
            Start::After(gap) => after + gap,
        };
        let unit = self.content.form.unit();
        let length = match *record.get(start..start + self.count_bytes).or((self.count_bytes == 0).then_some(&[]))? {
            [a, b] => unit * usize::from(u16::from_be_bytes([a, b])),
            [a, b, c, d] => unit * u32::from_be_bytes([a, b, c, d]) as usize,
            _ => self.length,
        };
        Some(start + self.count_bytes..start + self.count_bytes + length)
    }
}

impl Layout {
    /// Whether a record, or what starts with one, meets its WHEN.
    #[inline(always)]
    pub fn takes(&self, record: &[u8]) -> bool {
        match &self.when {
            Some(test @ Test { subject: Subject::Bytes(bytes), .. }) => test.holds_for(Some(part_of(record, bytes))),
            _ => true,
        }
    }

    /// The bytes of a record that its stated positions reach.
    pub fn least_length(&self) -> usize {
        let tests =
            self.fields.iter().flat_map(|field| [&field.null_if, &field.default_if]).chain([&self.when]).flatten();
        let tested =
            tests.filter_map(|test| if let Subject::Bytes(bytes) = &test.subject { Some(bytes.end) } else { None });
        let end = |field: &Field| match field.start {
            Start::At(offset) if field.length < i32::MAX as usize => Some(offset + field.count_bytes + field.length),
            _ => None,
        };
        self.fields.iter().filter_map(end).chain(tested).max().unwrap_or(1).max(1)
    }

    /// Whether records differ in length.
    pub fn varies(&self) -> bool {
        self.fields.iter().any(|field| matches!(field.start, Start::After(_)) || field.length >= i32::MAX as usize)
    }

    /// The length of the record that some bytes start with, if it ends with its last field.
    pub fn length_of(&self, bytes: &[u8]) -> Option<usize> {
        let ends = |(after, last): (usize, usize), field: &Field| {
            field.place(bytes, after).map(|place| (place.end, last.max(place.end)))
        };
        let counted = if self.varies() { self.fields.iter().try_fold((0, 0), ends)?.1 } else { 0 };
        Some(counted.max(self.least_length()))
    }

    /// The bytes that a record has in side files.
    pub fn weight(&self, record: &[u8]) -> u64 {
        let (mut after, mut weight) = (0, 0u64);
        for field in &self.fields {
            let Some(place) = field.place(record, after) else { break };
            let bytes =
                record.get(place.start..place.end.min(record.len())).filter(|_| field.content.form == Form::Locator);
            if let Some(text) = bytes.and_then(|bytes| field.content.conventions.codepage.decode(bytes)) {
                weight = weight.saturating_add(side_files::weight(text.as_bytes()));
            }
            after = place.end;
        }
        weight
    }

    /// Finds each field's value in each record. Returns the fields and rows that have none.
    pub fn locate(&self, data: &[u8], records: &[Range<u32>], spans: &mut Vec<Vec<Span>>) -> Vec<(usize, usize)> {
        let (shortest, mut lacking) = (records.iter().map(|record| record.len()).min().unwrap_or(0), Vec::new());
        let mut ends = vec![0; records.len()];
        spans.resize_with(self.fields.len(), Vec::new);
        for (index, (field, spans)) in self.fields.iter().zip(spans).enumerate() {
            spans.clear();
            let is_followed = self.fields.get(index + 1).is_some_and(|next| matches!(next.start, Start::After(_)));
            if let (Start::At(offset), 0, false) = (field.start, field.count_bytes, is_followed)
                && offset + field.length <= shortest
            {
                let length = field.length;
                vectorized(
                    #[inline(always)]
                    || {
                        spans.extend(
                            records.iter().map(|record| Span::new(record.start as usize + offset, length, length > 0)),
                        )
                    },
                );
                continue;
            }
            if let (Start::At(offset), 2, false, Form::Text | Form::Bytes) =
                (field.start, field.count_bytes, is_followed, field.content.form)
                && offset + 2 + field.length <= shortest
            {
                let mut longest = 0;
                spans.extend(records.iter().map(|record| {
                    let at = record.start as usize + offset;
                    let length = usize::from(u16::from_be_bytes([data[at], data[at + 1]]));
                    longest = longest.max(length);
                    Span::new(at + 2, length, true)
                }));
                if longest <= field.length {
                    continue;
                }
                spans.clear();
            }
            let may_be_cut = self.may_end_early && field.count_bytes == 0;
            for (row, (record, end)) in records.iter().zip(&mut ends).enumerate() {
                let (first, length) = (record.start as usize, record.len());
                let place = field.place(&data[first..first + length], *end).unwrap_or(length + 1..length + 1);
                *end = place.end;
                spans.push(match field.content.form {
                    _ if place.end <= length && place.len() <= field.length => {
                        Span::new(first + place.start, place.len(), field.length > 0)
                    }
                    _ if may_be_cut && place.start >= length => Span::default(),
                    Form::Text | Form::Locator if may_be_cut => {
                        Span::new(first + place.start, length - place.start, true)
                    }
                    _ => {
                        lacking.push((index, row));
                        Span::default()
                    }
                });
            }
        }
        lacking
    }

    /// Adds a field's values to a column, given what [`Self::locate`] found.
    pub fn fill(
        &self,
        index: usize,
        filler: &mut Filler,
        piece: Piece,
        records: &[Range<u32>],
        (located, lacking): (&[Vec<Span>], &[(usize, usize)]),
    ) {
        let (field, mut spans) = (&self.fields[index], Cow::Borrowed(&located[index][..]));
        let mut lacking: Vec<_> = lacking.iter().filter(|(field, _)| *field == index).map(|(_, row)| *row).collect();
        for (test, is_default) in [(&field.null_if, false), (&field.default_if, true)] {
            let Some(test) = test else { continue };
            for row in test.rows(piece.data, records, located) {
                spans.to_mut()[row] = Span::default();
                if let Ok(at) = lacking.binary_search(&row) {
                    lacking.remove(at);
                }
                if is_default {
                    filler.take_default(row);
                }
            }
        }
        for row in lacking {
            let reason =
                "the record ends before this field does, or its length is wrong; check the positions and --framing";
            filler.reject(row, None, reason.into());
        }
        let (codepage, ty) = (field.content.conventions.codepage, filler.ty());
        // Trimming only spares the general reader, which a date that fills its field does not need.
        let is_spelled =
            field.content.form == Form::Text && ty.length().is_none() && (ty, field.length) != (ColumnType::Date, 10);
        let [first, last] = if is_spelled { [Some(codepage.byte_of(b' ')); 2] } else { field.strips };
        last.inspect(|&pad| trim_end(piece.data, spans.to_mut(), pad));
        first.inspect(|&pad| trim_start(piece.data, spans.to_mut(), pad));
        match codepage.reordered().filter(|_| field.content.form == Form::Text && !ty.is_binary()) {
            Some(&(_, codepage)) => {
                let conventions = Conventions { codepage, ..field.content.conventions.clone() };
                Content { conventions, ..field.content }.fill(filler, piece.reordered, &spans, false, piece.side_files);
            }
            None => field.content.fill(filler, piece.data, &spans, piece.trusts_text, piece.side_files),
        }
    }
}
