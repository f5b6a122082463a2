//! IXF inputs as a source.
//!
//! Nothing marks where a row starts, but the head of its first record is easily recognized, and the
//! lengths of those that follow confirm it.

use std::sync::Arc;

use longshore_core::{Column, Error, Origin, Reject, Result, Table};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::description::Description;
use super::record::{self, Record, is_ixf};
use super::rows::{Rows, Unit};
use crate::Options;
use crate::binary::Form;
use crate::input::{Beyond, Content, Input, Inputs, Location, Scratch, Stretch};
use crate::intake::selection::{self, Mapping};
use crate::intake::{Assembly, Intake};
use crate::options::Handling;
use crate::side_files::SideFiles;
use crate::splits::{Attempt, Feed, Range, Reader, Splits};

const INDEX_NAME: usize = 34;
const INDEX_KIND: usize = INDEX_NAME + 4 * (2 + 256);
/// The indexes that a summary lists.
const MOST_INDEXES: usize = 100;
const CUT_OFF: &str = "the file is cut off, as it has no end record; copy or export it again";

pub(crate) struct IxfReader {
    options: Options,
    pub intakes: Vec<Intake>,
    /// The table that the first input describes, if there is no other.
    pub own_table: Option<Table>,
    seen: Mutex<Seen>,
}

/// How one file's rows become a table's.
pub(crate) struct Reading {
    description: Arc<Description>,
    pub fields: Mapping,
    origin: Arc<Origin>,
    side_files: SideFiles,
}

/// What stands among the rows, in input order.
#[derive(Serialize, Deserialize)]
pub(crate) enum Note {
    /// An input starts, with a description or as a later part.
    Start {
        name: String,
        is_described: bool,
    },
    /// An input ends with a record that says that another part follows.
    Continued(String),
    /// An input says which part of its file it is.
    Part(String, usize),
    Index(String),
}

#[derive(Default, Serialize, Deserialize)]
struct Seen {
    descriptions: usize,
    /// The inputs since the last description.
    #[serde(default)]
    later_parts: usize,
    /// The last input, if another part is to follow it.
    continued: Option<String>,
    indexes: Vec<String>,
}

fn describe(input: &Input, options: &Options) -> Result<Arc<Description>> {
    Description::read(input, options.forces_codepage.then_some(options.conventions.codepage)).map(Arc::new)
}

fn lacks_next_part(name: &str) -> Error {
    Error::refused(format!("{name} is one part of a file; name the next part after it"))
}

impl IxfReader {
    /// Goes on with the opened first input, to load into `columns` or, without them, into its own.
    pub fn open(
        input: Input,
        inputs: Inputs,
        mut options: Options,
        columns: Option<&[Column]>,
    ) -> Result<Splits<Self>> {
        let description = describe(&input, &options)?;
        let own: Vec<_> = description.fields.iter().map(|field| field.column.clone()).collect();
        let new_table = || selection::new_table(&own, description.primary_key().as_slice(), &options, &input.name);
        let own_table = columns.is_none().then(new_table).transpose()?;
        if own_table.is_some() {
            options.rules.identity.get_or_insert(Handling::Override);
        }
        let intakes = Intake::of_all(
            own_table.as_ref().map_or(columns.unwrap_or_default(), |table| &table.columns),
            &options.rules,
        );
        let (chunk, reader) = (options.chunk, Self { options, intakes, own_table, seen: Mutex::default() });
        let first = reader.feed(input, &inputs.locations[0], description, true)?;
        Ok(Splits::new(reader, inputs, first, chunk))
    }

    fn feed(
        &self,
        input: Input,
        location: &Location,
        description: Arc<Description>,
        is_own: bool,
    ) -> Result<Feed<Reading>> {
        let names: Vec<_> = description.fields.iter().map(|field| field.column.name.clone()).collect();
        let layout = Reading {
            fields: selection::of_named(&self.intakes, &self.options, &names, &input.name)?,
            origin: Arc::new(Origin {
                name: input.name.clone(),
                preamble: description.bytes.clone(),
                epilogue: record::END,
            }),
            side_files: SideFiles::new(location, &self.options),
            description,
        };
        let start = if is_own { layout.description.bytes.len() as u64 } else { 0 };
        Ok(Feed { input, start, lines_before: 0, layout })
    }

    /// What the file defines and a new table does not get.
    pub fn left_out(&self, first: &Reading) -> Vec<String> {
        let defaults =
            first.description.fields.iter().filter_map(|field| {
                Some(format!("the default {} of column {}", field.lost_default()?, field.column.name))
            });
        defaults.chain(self.seen.lock().indexes.clone()).collect()
    }

    /// Fails if the last input has asked for another.
    pub fn check_end(&self) -> Result<()> {
        self.seen.lock().continued.as_deref().map_or(Ok(()), |name| Err(lacks_next_part(name)))
    }
}

/// A split in the making.
struct Decoder<'a> {
    reader: &'a IxfReader,
    assembly: Assembly<'a>,
    records: u64,
    rejects: Vec<Reject>,
    notes: Vec<Note>,
    trusts_text: bool,
}

impl Decoder<'_> {
    fn read(&mut self, Range { feed, starts, .. }: &Range<Reading>) -> Result<u64> {
        let (input, description) = (&feed.input, &feed.layout.description);
        let refuse = |offset: u64, problem: &str| Error::refused(format!("{}, byte {offset}: {problem}", input.name));
        if starts.0 == feed.start {
            self.notes.push(Note::Start { name: input.name.clone(), is_described: feed.start > 0 });
        }
        let (mut rows, mut last_subtype) = (Rows::new(description), None);
        let end = input.in_pieces(*starts, description.fields.len(), &self.reader.options, |stretch, offset| {
            let (Stretch { data, beyond, last_start }, mut at) = (stretch, 0);
            rows.clear();
            while at <= last_start && at < data.len() && last_subtype != Some(b'E') {
                match rows.take(data, at) {
                    Unit::Row(end) => (at, last_subtype) = (end, None),
                    Unit::Application(record) => {
                        self.notes.extend(index_in(record).map(Note::Index));
                        self.notes.extend(record.part().map(|part| Note::Part(input.name.clone(), part)));
                        (at, last_subtype) = (at + record.0.len(), record.subtype());
                    }
                    Unit::Unfinished if beyond == Beyond::End => return Err(refuse(offset + at as u64, CUT_OFF)),
                    Unit::Unfinished => break,
                    Unit::Faulty(at, problem) => return Err(refuse(offset + at as u64, &problem)),
                }
            }
            if last_subtype == Some(b'E') && input.reaches(offset + at as u64)? {
                return Err(refuse(offset + at as u64, "more follows the end record; load each file by itself"));
            }
            self.convert(&feed.layout, &rows, &data[..at]);
            Ok(at)
        })?;
        // The range that has the last record answers for the end.
        match last_subtype {
            Some(b'E') => {}
            _ if end == starts.0 && end > feed.start || input.reaches(end)? => {}
            Some(b'C') => self.notes.push(Note::Continued(input.name.clone())),
            _ => return Err(refuse(end, CUT_OFF)),
        }
        Ok(end)
    }

    fn convert(&mut self, reading: &Reading, rows: &Rows, data: &[u8]) {
        let mut spans = Vec::new();
        for (column, field) in reading.fields.iter().enumerate().filter_map(|(column, field)| Some((column, (*field)?)))
        {
            let (field, filler) = (&reading.description.fields[field], self.assembly.column(column));
            for row in rows.locate(field, data, &mut spans) {
                filler.reject(
                    row,
                    None,
                    "its record is too short or has no valid NULL mark; export the table again".into(),
                );
            }
            field.content.fill(filler, data, &spans, self.trusts_text, &reading.side_files);
        }
        let faults = self.assembly.faults(rows.count(), &reading.fields);
        self.assembly.end_piece(rows.count(), data.len(), faults.iter().map(|(_, cause)| cause.row));
        for (column, cause) in faults {
            let (record, bytes) = (self.records + cause.row as u64, data[rows.bytes_of(cause.row)].to_vec());
            self.rejects.push(self.assembly.reject(record, &reading.origin, Some(column), cause, bytes));
        }
        self.records += rows.count() as u64;
    }
}

/// The index that a record defines, unless that is the primary key.
fn index_in(record: Record) -> Option<String> {
    let kind = match record.0.get(INDEX_KIND).filter(|_| record.subtype() == Some(b'I'))? {
        b'P' => return None,
        b'U' => "unique index",
        _ => "index",
    };
    let (length, name) = record.0[INDEX_NAME..].split_first_chunk()?;
    Some(format!("the {kind} {}", String::from_utf8_lossy(name.get(..u16::from_le_bytes(*length).into())?)))
}

impl Reader for IxfReader {
    type Layout = Reading;
    type Notes = Vec<Note>;

    fn open(&self, location: &Location, first: &Feed<Reading>) -> Result<Feed<Reading>> {
        let input = Input::open(location, self.options.chunk, Content::Binary)?;
        let is_own = is_ixf(input.read(0, 16, &mut Scratch::default())?);
        let description = if is_own { describe(&input, &self.options)? } else { first.layout.description.clone() };
        self.feed(input, location, description, is_own)
    }

    fn fields(reading: &Reading) -> &[Option<usize>] {
        &reading.fields
    }

    fn guess_start(&self, feed: &Feed<Reading>, offset: u64, limit: u64) -> Result<u64> {
        let (mut scratch, mut rows, mut length) = (Scratch::default(), Rows::new(&feed.layout.description), 16 << 10);
        loop {
            let data = feed.input.read(offset + 1, length, &mut scratch)?;
            let mut starts_rows = |start: &usize| match rows.take(data, *start) {
                Unit::Row(next) => !matches!(rows.take(data, next), Unit::Faulty(..)),
                _ => false,
            };
            let mut candidates = memchr::memmem::find_iter(data, b"D001").filter_map(|found| found.checked_sub(6));
            match candidates.find(&mut starts_rows) {
                Some(start) => return Ok(offset + 1 + start as u64),
                None if data.len() < length || offset + length as u64 > limit => return Ok(limit + 1),
                None => length *= 4,
            }
        }
    }

    fn walk(&self, feed: &Feed<Reading>, start: u64) -> Option<u64> {
        let description = &feed.layout.description;
        description.fields.iter().find(|field| field.content.form == Form::Locator)?;
        let mut rows = Rows::new(description);
        Some(feed.input.walk(start, &self.options, |data, _| {
            rows.clear();
            match rows.take(data, 0) {
                Unit::Row(end) => Some((end, rows.weight(data))),
                Unit::Application(record) => Some((record.0.len(), 0)),
                Unit::Unfinished | Unit::Faulty(..) => None,
            }
        }))
    }

    fn decode(&self, ranges: &[Range<Reading>], bytes: u64, trusts_text: bool) -> Result<Attempt<Vec<Note>>> {
        let assembly = Assembly::new(&self.intakes, bytes);
        let mut decoder =
            Decoder { reader: self, assembly, records: 0, rejects: Vec::new(), notes: Vec::new(), trusts_text };
        let end = ranges.iter().try_fold(0, |_, range| decoder.read(range))?;
        Ok(Attempt { decoded: decoder.assembly.finish(decoder.rejects)?.0, notes: decoder.notes, end: (end, 0) })
    }

    fn memory(&self) -> serde_json::Value {
        serde_json::json!(*self.seen.lock())
    }

    fn recall(&self, memory: serde_json::Value) -> serde_json::Result<()> {
        serde_json::from_value(memory).map(|seen| *self.seen.lock() = seen)
    }

    fn confirm(&self, notes: Vec<Note>) -> Result<()> {
        let mut seen = self.seen.lock();
        for note in notes {
            match note {
                Note::Start { name, is_described } => match (seen.continued.take(), is_described) {
                    (None, true) => (seen.descriptions, seen.later_parts) = (seen.descriptions + 1, 0),
                    (Some(earlier), true) => return Err(lacks_next_part(&earlier)),
                    (Some(_), false) if seen.descriptions == 1 => seen.later_parts += 1,
                    (_, false) => {
                        return Err(Error::refused(format!(
                            "{name} is neither an IXF file nor a later part of the first input"
                        )));
                    }
                },
                Note::Part(_, part) if part == seen.later_parts + 1 => {}
                Note::Part(name, part) => {
                    return Err(Error::refused(format!(
                        "{name} is part {part} of its file, and part {} is due; name all parts in their order",
                        seen.later_parts + 1
                    )));
                }
                Note::Continued(name) => seen.continued = Some(name),
                Note::Index(index) if seen.indexes.contains(&index) || seen.indexes.len() == MOST_INDEXES => {}
                Note::Index(index) => seen.indexes.push(index),
            }
        }
        Ok(())
    }
}
