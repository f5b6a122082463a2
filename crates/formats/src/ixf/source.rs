//! IXF inputs as a source of splits.
//!
//! Nothing marks where a record starts, so the thread that takes a split walks its lengths. That
//! is a small part of the work, and the rest runs in parallel.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use longshore_core::{
    Batch, Column, Decoded, Error, Key, Name, Origin, Result, Source, Split, certain_split, parallel,
};
use parking_lot::Mutex;

use super::decoder::{Mapping, Rows};
use super::description::Description;
use super::field::Content;
use super::record::{self, DATA, Next, Record, is_ixf};
use crate::Options;
use crate::input::{Input, Location, Scratch};
use crate::side_files::Locator;
use crate::text::default_text;

/// The splits at the head of the input that stand for it.
const SAMPLED_SPLITS: usize = 2;
/// What a value counts for that fills a side file of unknown size.
const WHOLE_FILE: u64 = 64 << 10;
const INDEX_NAME: usize = 34;
const INDEX_KIND: usize = INDEX_NAME + 4 * (2 + 256);

/// One or more IXF inputs that load as one.
pub struct IxfSource {
    locations: Vec<Location>,
    sizes: Vec<Option<u64>>,
    options: Options,
    columns: Vec<Column>,
    defaults: Vec<Option<String>>,
    first: Arc<Mapping>,
    walk: Mutex<Walk>,
    /// The input being walked, apart from the walk so that a waiting read can be cancelled.
    current: Mutex<Arc<Input>>,
    /// Splits that the sample has taken already.
    sampled: Mutex<VecDeque<Rows>>,
    indexes: Mutex<Vec<String>>,
    taken: Mutex<u64>,
}

struct Walk {
    index: usize,
    input: Arc<Input>,
    mapping: Arc<Mapping>,
    offset: u64,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Rows,
    /// The input ended with a record that says that another part follows.
    Continued,
    Ended,
}

/// For each column its field: as listed, else by name if every field names a column, else by position.
fn fields_for(
    columns: &[Column],
    description: &Description,
    listed: Option<&[Option<Name>]>,
    input: &str,
) -> Result<Vec<Option<usize>>> {
    let (fields, find) = (&description.fields, |name: &Name| name.find_in(columns.iter().map(|column| &column.name)));
    let by_name: Vec<_> = fields.iter().map(|field| find(&field.column.name)).collect();
    let out_of_place = by_name.iter().enumerate().any(|(field, column)| column.is_some_and(|column| column != field));
    let targets = match listed {
        Some(listed) if listed.len() == fields.len() && listed.iter().flatten().all(|name| find(name).is_some()) => {
            listed.iter().map(|name| find(name.as_ref()?)).collect()
        }
        None if !by_name.contains(&None) => by_name,
        None if fields.len() == columns.len() && !out_of_place => (0..fields.len()).map(Some).collect(),
        _ => {
            let names = fields.iter().map(|field| field.column.name.to_string()).collect::<Vec<_>>().join(", ");
            return Err(Error::refused(format!(
                "{input} has the columns {names}; give the table's column for each with --columns, with - for one to ignore"
            )));
        }
    };
    let mut mapped = vec![None; columns.len()];
    for (field, column) in targets.into_iter().enumerate().filter_map(|(field, column)| Some((field, column?))) {
        if mapped[column].replace(field).is_some() {
            return Err(Error::refused(format!("two columns of {input} would go to column {}", columns[column].name)));
        }
    }
    crate::source::check_complete(columns, (0..columns.len()).filter(|&column| mapped[column].is_some()), input)
        .map(|()| mapped)
}

fn mapping(
    description: Description,
    columns: &[Column],
    location: &Location,
    options: &Options,
) -> Result<Arc<Mapping>> {
    let own_folder = match location {
        Location::Path(path) => path.parent().filter(|folder| *folder != Path::new("")),
        _ => None,
    };
    Ok(Arc::new(Mapping {
        fields: fields_for(columns, &description, options.columns.as_deref(), &location.name())?,
        origin: Arc::new(Origin { name: location.name(), preamble: description.bytes.clone(), epilogue: record::END }),
        side_folders: if options.side_folders.is_empty() {
            vec![own_folder.unwrap_or(Path::new(".")).to_owned()]
        } else {
            options.side_folders.clone()
        },
        longest_value: options.max_record,
        description,
    }))
}

impl IxfSource {
    /// Goes on with the opened first input, to load into `columns` or, without them, into its own.
    pub(crate) fn open(
        input: Input,
        locations: Vec<Location>,
        sizes: Vec<Option<u64>>,
        options: Options,
        columns: Option<Vec<Column>>,
    ) -> Result<Self> {
        let description = Description::read(&input)?;
        let columns = columns.unwrap_or_else(|| {
            let own = description.fields.iter().map(|field| field.column.clone());
            match &options.columns {
                None => own.collect(),
                Some(names) => {
                    own.zip(names).filter_map(|(column, name)| Some(Column { name: name.clone()?, ..column })).collect()
                }
            }
        });
        let (offset, input, now) = (description.bytes.len() as u64, Arc::new(input), SystemTime::now());
        let first = mapping(description, &columns, &locations[0], &options)?;
        Ok(Self {
            defaults: columns.iter().map(|column| default_text(column, now)).collect(),
            walk: Mutex::new(Walk {
                index: 0,
                input: input.clone(),
                mapping: first.clone(),
                offset,
                state: State::Rows,
            }),
            current: Mutex::new(input),
            sampled: Mutex::default(),
            indexes: Mutex::default(),
            taken: Mutex::default(),
            locations,
            sizes,
            options,
            columns,
            first,
        })
    }

    /// The columns.
    pub fn columns(&self) -> Vec<Column> {
        self.columns.clone()
    }

    /// The file's primary key, if all its columns are loaded.
    pub fn primary_key(&self) -> Option<Key> {
        let key = self.first.description.primary_key()?;
        let columns =
            key.columns.iter().map(|&field| self.first.fields.iter().position(|&mapped| mapped == Some(field)));
        Some(Key { columns: columns.collect::<Option<_>>()?, ..key })
    }

    /// What the file defines and a new table does not get.
    pub fn left_out(&self) -> Vec<String> {
        let Description { fields, identity, .. } = &self.first.description;
        let identity = identity
            .map(|field| format!("the identity of column {}, whose values were loaded", fields[field].column.name));
        let defaults = fields.iter().filter_map(|field| {
            Some(format!("the default {} of column {}", field.lost_default.as_ref()?, field.column.name))
        });
        identity.into_iter().chain(defaults).chain(self.indexes.lock().clone()).collect()
    }

    /// The rows at the head of the input.
    pub fn sample(&self, threads: usize) -> Result<(Vec<Batch>, Option<f64>)> {
        let mut sampled = self.sampled.lock();
        while sampled.len() < SAMPLED_SPLITS
            && let Some(rows) = self.next_rows()?
        {
            sampled.push_back(rows);
        }
        let sampled = &*sampled;
        let batches = parallel::map(threads, sampled.len(), |index| Ok(self.decode(&sampled[index])?.batch))?;
        let (taken, total) = self.progress();
        Ok((batches, total.map(|total| total as f64 / taken.max(1) as f64)))
    }

    /// Text is checked a column at a time, and cell by cell only if that fails.
    fn decode(&self, rows: &Rows) -> Result<Decoded> {
        rows.decode(&self.columns, &self.defaults, false).or_else(|_| rows.decode(&self.columns, &self.defaults, true))
    }

    fn next_rows(&self) -> Result<Option<Rows>> {
        let mut walk = self.walk.lock();
        loop {
            if walk.state != State::Rows && !self.open_next(&mut walk)? {
                return Ok(None);
            }
            let rows = self.walk_on(&mut walk)?;
            walk.input.release(walk.offset);
            *self.taken.lock() = self.sizes[..walk.index].iter().flatten().sum::<u64>() + walk.input.taken(walk.offset);
            if !rows.records.is_empty() {
                return Ok(Some(rows));
            }
        }
    }

    fn open_next(&self, walk: &mut Walk) -> Result<bool> {
        let Some(location) = self.locations.get(walk.index + 1) else {
            return match walk.state {
                State::Continued => Err(Error::refused(format!(
                    "{} is one part of a file; name the next part after it",
                    walk.input.name
                ))),
                _ => Ok(false),
            };
        };
        let input = Arc::new(Input::open(location, self.options.chunk, None)?);
        *self.current.lock() = input.clone();
        walk.offset = 0;
        if walk.state == State::Ended || is_ixf(input.read(0, 16, &mut Scratch::default())?) {
            let description = Description::read(&input)?;
            walk.offset = description.bytes.len() as u64;
            walk.mapping = mapping(description, &self.columns, location, &self.options)?;
        }
        (walk.index, walk.input, walk.state) = (walk.index + 1, input, State::Rows);
        Ok(true)
    }

    /// Takes about a chunk of whole rows, their values in side files counted.
    fn walk_on(&self, walk: &mut Walk) -> Result<Rows> {
        let Description { fields, records_per_row, .. } = &walk.mapping.description;
        let locators: Vec<_> = fields.iter().filter(|field| field.content == Content::Locator).collect();
        let mut length = self.options.chunk;
        loop {
            let mut bytes = walk.input.read_owned(walk.offset, length)?;
            let (mut records, mut at, mut whole, mut elsewhere, mut in_row) = (Vec::new(), 0, (0, 0), 0u64, 0);
            let refuse = |at: usize, problem: &str| {
                Err(Error::refused(format!("{}, byte {}: {problem}", walk.input.name, walk.offset + at as u64)))
            };
            while walk.state == State::Rows && (in_row > 0 || elsewhere < self.options.chunk as u64) {
                let record = match Record::first_of(&bytes[at..]) {
                    Next::Whole(record) => record,
                    Next::Unfinished if bytes.len() == length => break,
                    Next::Unfinished => {
                        return refuse(at, "the file is cut off, as it has no end record; copy or export it again");
                    }
                    Next::Malformed => {
                        return refuse(at, "this is no IXF record; a transfer in text mode damages IXF files so");
                    }
                };
                let end = at + record.0.len();
                match (record.kind(), record.subtype()) {
                    (b'D', _) if record.number_in_row() == Some(in_row + 1) => {
                        let (own, data) = (locators.iter().filter(|field| field.record == in_row), &record.0[DATA..]);
                        for locator in own.filter_map(|field| {
                            Locator::read(
                                &data[field.extent.locate(data, field.position, field.column.nullable).ok()??],
                            )
                            .ok()?
                        }) {
                            elsewhere = elsewhere.saturating_add(locator.length().unwrap_or(WHOLE_FILE));
                        }
                        records.push(at as u32..end as u32);
                        in_row = if in_row + 1 == *records_per_row { 0 } else { in_row + 1 };
                    }
                    (b'A', Some(b'E')) if in_row == 0 && walk.input.reaches(walk.offset + end as u64)? => {
                        return refuse(end, "more follows the end record; load each file by itself");
                    }
                    (b'A', Some(b'E')) if in_row == 0 => walk.state = State::Ended,
                    (b'A', Some(b'C')) if in_row == 0 && !walk.input.reaches(walk.offset + end as u64)? => {
                        walk.state = State::Continued
                    }
                    (b'A', Some(b'I')) => self.note_index(record),
                    (b'A', subtype) if subtype != Some(b'E') => {}
                    _ => return refuse(at, &format!("data record {} of a row is missing", in_row + 1)),
                }
                at = end;
                if in_row == 0 {
                    whole = (at, records.len());
                }
            }
            if whole.0 > 0 {
                bytes.truncate(whole.0);
                records.truncate(whole.1);
                walk.offset += whole.0 as u64;
                return Ok(Rows { mapping: walk.mapping.clone(), bytes, records });
            }
            if length >= self.options.max_record {
                return refuse(
                    0,
                    &format!("a row is longer than {} bytes; raise --max-record-size", self.options.max_record),
                );
            }
            length = self.options.max_record.min(length * 4);
        }
    }

    fn note_index(&self, record: Record) {
        let length = record
            .0
            .get(INDEX_NAME..INDEX_NAME + 2)
            .map_or(0, |length| usize::from(length[0]) | usize::from(length[1]) << 8);
        let name = String::from_utf8_lossy(record.0.get(INDEX_NAME + 2..INDEX_NAME + 2 + length).unwrap_or_default());
        let note = match record.0.get(INDEX_KIND) {
            Some(b'P') => return,
            Some(b'U') => format!("the unique index {name}"),
            _ => format!("the index {name}"),
        };
        let mut indexes = self.indexes.lock();
        if !indexes.contains(&note) && indexes.len() < 100 {
            indexes.push(note);
        }
    }
}

impl Source for IxfSource {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        let sampled = self.sampled.lock().pop_front();
        let rows = sampled.map_or_else(|| self.next_rows(), |rows| Ok(Some(rows)))?;
        Ok(rows.map(|rows| certain_split(move || self.decode(&rows))))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (*self.taken.lock(), self.sizes.iter().copied().sum())
    }

    fn skip(&self) -> Result<()> {
        while self.next_rows()?.is_some() {}
        Ok(())
    }

    fn cancel(&self) {
        self.current.lock().cancel();
    }
}
