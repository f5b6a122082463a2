//! Inputs of fixed records as a source, for one table or for several.

use std::ops::Range as Span;
use std::sync::Arc;

use arrow_array::Array;
use longshore_core::{Batch, Column, Decoded, Error, Origin, Reject, Result, Share, Table};

use super::framing::{Records, Stop};
use super::layout::{Layout, Piece};
use super::{Framing, asc, zos};
use crate::binary::Form;
use crate::codepage::translate;
use crate::input::{Beyond, Content, Input, Inputs, Location, Scratch, Stretch};
use crate::intake::{Assembly, Cause};
use crate::side_files::SideFiles;
use crate::splits::{Attempt, Feed, Range, Reader, Splits};
use crate::{CodePage, Format, Options, text};

/// The bytes at the head of an input that show its framing.
const HEAD: usize = 256 << 10;
/// A guess believes in so many descriptor words in a row.
const CONVINCING: usize = 8;
/// EBCDIC's other line end, which z/OS UNIX uses.
const NEW_LINE: u8 = 0x15;

pub(crate) struct FixedReader {
    options: Options,
    codepage: CodePage,
    pub layouts: Vec<Layout>,
    tables: usize,
}

/// How one input's records are separated.
pub(crate) struct Reading {
    framing: Framing,
    line_end: [u8; 2],
    origin: Arc<Origin>,
    side_files: SideFiles,
}

fn open_input(location: &Location, options: &Options) -> Result<Input> {
    let is_text = options.format == Format::Asc && options.framing.is_none() || options.framing == Some(Framing::Lines);
    Input::open(location, options.chunk, if is_text { Content::Text } else { Content::Binary })
}

impl FixedReader {
    /// Opens the first input, to load into the columns of each table or, without them, into its own.
    pub fn open(inputs: Inputs, options: Options, tables: &[Option<&[Column]>]) -> Result<Splits<Self>> {
        let input = open_input(&inputs.locations[0], &options)?;
        let codepage = if input.is_utf8 { CodePage::Utf8 } else { options.conventions.codepage };
        if !codepage.keeps_ascii() && !codepage.is_ebcdic() {
            return Err(Error::usage(format!("fixed records cannot be read as {codepage}")));
        }
        let mut layouts: Vec<Layout> = Vec::new();
        match options.control.as_ref().filter(|_| options.format == Format::Zos) {
            None if options.format == Format::Zos => {
                return Err(Error::usage(
                    "z/OS records need the LOAD statement that describes them; name it with --control",
                ));
            }
            None => layouts.push(asc::layout(&options, codepage, tables[0], &input.name)?),
            Some(control) => {
                for clause in &control.clauses {
                    let earlier = layouts
                        .iter()
                        .filter(|layout| layout.table == clause.table)
                        .find_map(|layout| layout.own_table.as_ref());
                    let columns = tables[clause.table].or(earlier.map(|table| &table.columns[..]));
                    layouts.push(zos::layout(control, clause, &options, codepage, columns)?);
                }
            }
        }
        let (chunk, reader) = (options.chunk, Self { options, codepage, layouts, tables: tables.len() });
        let first = reader.feed(input, &inputs.locations[0])?;
        Ok(Splits::new(reader, inputs, first, chunk))
    }

    /// The table that the description gives, where there was none.
    pub fn own_table(&self, table: usize) -> Option<&Table> {
        self.layouts.iter().filter(|layout| layout.table == table).find_map(|layout| layout.own_table.as_ref())
    }

    /// The columns of the first table that no record gives a value, which a server then fills itself.
    fn lacking(&self) -> Vec<usize> {
        let own = || self.layouts.iter().filter(|layout| layout.table == 0);
        let is_lacking = |column: &usize| {
            own().all(|layout| layout.mapping[*column].is_none() && !layout.constants.contains(column))
        };
        (0..self.layouts[0].mapping.len()).filter(is_lacking).collect()
    }

    fn feed(&self, input: Input, location: &Location) -> Result<Feed<Reading>> {
        let mut scratch = Scratch::default();
        let head = input.read(input.start, HEAD, &mut scratch)?;
        let mut line_end = [b'\n', b'\r'].map(|character| self.codepage.byte_of(character));
        if self.codepage.is_ebcdic() && !head.contains(&line_end[0]) && head.contains(&NEW_LINE) {
            line_end[0] = NEW_LINE;
        }
        let framing = match self.options.framing {
            None if self.options.format == Format::Asc => Framing::Lines,
            None => self.framing_of(head, &input.name)?,
            Some(framing) => framing,
        };
        let lengths: Vec<_> =
            self.layouts.iter().map(|layout| (!layout.varies()).then(|| layout.least_length())).collect();
        let framing = match (framing, lengths[0]) {
            (Framing::Unframed, Some(length)) if lengths.iter().all(|&other| other == Some(length)) => {
                Framing::Length(length)
            }
            _ => framing,
        };
        let lines_before = self.options.skip.or(self.options.header.map(u64::from)).unwrap_or(0);
        let mut ends = memchr::memchr_iter(line_end[0], head).map(|end| end + 1);
        let skipped = match lines_before.checked_sub(1) {
            None => 0,
            Some(last) if framing == Framing::Lines => ends.nth(last as usize).ok_or_else(|| {
                Error::refused(format!("{} has no {lines_before} lines to skip in its first {HEAD} bytes", input.name))
            })?,
            Some(_) => return Err(Error::usage("only lines can be skipped, and these records are none")),
        };
        let mark = if self.codepage == self.options.conventions.codepage { "" } else { "\u{FEFF}" };
        let origin = Arc::new(Origin {
            name: input.name.clone(),
            preamble: [mark.as_bytes(), &head[..skipped]].concat(),
            epilogue: b"",
        });
        let (start, side_files) = (input.start + skipped as u64, SideFiles::new(location, &self.options));
        Ok(Feed { start, lines_before, layout: Reading { framing, line_end, origin, side_files }, input })
    }

    /// Descriptor words show themselves. Without them a record ends with its last field, which is
    /// assumed only where a wrong length would reject records and not misread them.
    fn framing_of(&self, head: &[u8], input: &str) -> Result<Framing> {
        let beyond = if head.len() < HEAD { Beyond::End } else { Beyond::More };
        let shows =
            |framing: &Framing| Records::new(*framing, &self.layouts, [0; 2]).convinces(head, beyond, usize::MAX);
        let is_checked = |layout: &Layout| {
            let mut contents = layout.mapping.iter().flatten().map(|&field| &layout.fields[field].content);
            layout.when.is_some()
                || contents.any(|content| matches!(content.form, Form::Packed | Form::Zoned) || content.ty.is_moment())
        };
        match [Framing::Blocked, Framing::Described].into_iter().find(shows) {
            Some(framing) => Ok(framing),
            None if head.is_empty() || self.layouts.iter().all(is_checked) => Ok(Framing::Unframed),
            None => Err(Error::refused(format!(
                "{input} has no descriptor words, and its fields could not show a wrong record length; give that with --framing, \
                 as {} or none if records end with their last field",
                self.layouts[0].least_length()
            ))),
        }
    }
}

/// A split in the making.
struct Decoder<'a> {
    reader: &'a FixedReader,
    /// For each layout its rows, and the record of each that is kept.
    assemblies: Vec<(Assembly<'a>, Vec<usize>)>,
    records: usize,
    rejects: Vec<Reject>,
    bytes: u64,
    trusts_text: bool,
    spans: Vec<Vec<text::Span>>,
    reordered: Vec<u8>,
}

impl Decoder<'_> {
    fn read(&mut self, Range { feed, starts, lines_before }: &Range<Reading>) -> Result<(u64, u64)> {
        let (reader, reading, mut lines) = (self.reader, &feed.layout, *lines_before);
        let mut records = Records::new(reading.framing, &reader.layouts, reading.line_end);
        let end = feed.input.in_pieces(*starts, reader.layouts[0].fields.len(), &reader.options, |stretch, offset| {
            let (Stretch { data, beyond, last_start }, mut at) = (stretch, 0);
            records.clear();
            while at <= last_start && at < data.len() {
                let problem = match records.take(data, at, beyond) {
                    Ok(next) => {
                        at = next;
                        continue;
                    }
                    Err(Stop::Unfinished) if beyond != Beyond::End => break,
                    Err(Stop::Unfinished) => "the input ends within a record",
                    Err(Stop::Faulty(problem)) => problem,
                };
                let (name, offset) = (&feed.input.name, offset + at as u64);
                return Err(Error::refused(format!(
                    "{name}, byte {offset}: {problem}; check --framing, and that the file was copied whole and as binary"
                )));
            }
            match records.joined.is_empty() {
                true => self.convert(reading, &records, &data[..at], at, lines),
                false => self.convert(reading, &records, &[data, &records.joined].concat(), at, lines),
            }
            lines += u64::from(records.lines);
            Ok(at)
        })?;
        Ok((end, lines))
    }

    /// A record that is rejected for one table is loaded into none, so that it can be loaded again.
    fn convert(&mut self, reading: &Reading, records: &Records, data: &[u8], bytes: usize, lines: u64) {
        let (layouts, places) = (&self.reader.layouts, &records.places);
        let bytes_of = |place: &Span<u32>| &data[place.start as usize..place.end as usize];
        self.reader.codepage.reordered().inspect(|(table, _)| translate(table, data, &mut self.reordered));
        let piece =
            Piece { data, reordered: &self.reordered, trusts_text: self.trusts_text, side_files: &reading.side_files };
        let (mut faults, mut taken, mut is_taken) = (Vec::new(), Vec::new(), vec![false; places.len()]);
        for (index, (layout, (assembly, _))) in layouts.iter().zip(&mut self.assemblies).enumerate() {
            let own: Vec<_> = (0..places.len()).filter(|&record| layout.takes(bytes_of(&places[record]))).collect();
            let own_places: Vec<_> = own.iter().map(|&record| places[record].clone()).collect();
            let lacking = layout.locate(data, &own_places, &mut self.spans);
            for (column, field) in layout.mapping.iter().enumerate() {
                field.inspect(|&field| {
                    layout.fill(field, assembly.column(column), piece, &own_places, (&self.spans, &lacking))
                });
            }
            let causes = assembly.faults(own.len(), &layout.mapping).into_iter();
            faults.extend(causes.map(|(column, cause)| (own[cause.row], index, Some(column), cause)));
            own.iter().for_each(|&record| is_taken[record] = true);
            taken.push(own);
        }
        for record in (0..places.len()).filter(|&record| !is_taken[record]) {
            let start = hex::encode_upper(&bytes_of(&places[record])[..places[record].len().min(16)]);
            let reason = "the record meets no WHEN; check the statement and --framing".into();
            faults.push((record, 0, None, Cause { row: record, value: Some(start), reason }));
        }
        faults.sort_by_key(|fault| fault.0);
        faults.dedup_by_key(|fault| fault.0);
        let (accepted, rank) =
            (self.records - self.rejects.len(), |record: usize| faults.binary_search_by_key(&record, |fault| fault.0));
        for ((assembly, kept), own) in self.assemblies.iter_mut().zip(&taken) {
            assembly.end_piece(
                own.len(),
                bytes,
                (0..own.len()).filter(|&row| !faults.is_empty() && rank(own[row]).is_ok()),
            );
            if layouts.len() > 1 {
                kept.extend(own.iter().filter_map(|&record| Some(accepted + record - rank(record).err()?)));
            }
        }
        for (record, layout, column, cause) in faults {
            let mut framed = Vec::new();
            reading.framing.frame(bytes_of(&places[record]), reading.line_end[0], &mut framed);
            let reject = self.assemblies[layout].0.reject(
                (self.records + record) as u64,
                &reading.origin,
                column,
                cause,
                framed,
            );
            self.rejects.push(Reject {
                line: records.lines_before.get(record).map(|&before| lines + u64::from(before) + 1),
                ..reject
            });
        }
        (self.records, self.bytes) = (self.records + places.len(), self.bytes + bytes as u64);
    }

    fn finish(self) -> Result<Decoded> {
        let mut whole =
            Decoded::of(Batch { types: Vec::new(), columns: Vec::new(), rows: self.records - self.rejects.len() });
        let mut parts: Vec<_> = (0..self.reader.tables).map(|_| Vec::new()).collect();
        for ((assembly, records), layout) in self.assemblies.into_iter().zip(&self.reader.layouts) {
            let (decoded, _) = assembly.finish(Vec::new())?;
            whole.changed += decoded.changed;
            parts[layout.table].push(Share { batch: decoded.batch, records, rows_before: 0 });
        }
        whole.shares = parts.into_iter().map(merged).collect::<Result<_>>()?;
        if let Some(only) = whole.shares.pop_if(|_| self.reader.layouts.len() == 1) {
            whole.batch = only.batch;
        }
        Ok(Decoded { rejects: self.rejects, bytes: self.bytes, lacking: self.reader.lacking(), ..whole })
    }
}

/// The rows that several layouts have for one table, in the order of their records.
fn merged(mut parts: Vec<Share>) -> Result<Share> {
    if parts.len() == 1 {
        return Ok(parts.swap_remove(0));
    }
    let mut places: Vec<_> =
        (0..parts.len()).flat_map(|part| (0..parts[part].batch.rows).map(move |row| (part, row))).collect();
    places.sort_by_key(|&(part, row)| parts[part].records[row]);
    let column = |column: usize| {
        let arrays: Vec<&dyn Array> = parts.iter().map(|part| part.batch.columns[column].as_ref()).collect();
        arrow_select::interleave::interleave(&arrays, &places).map_err(Error::refused)
    };
    let types = parts[0].batch.types.clone();
    let batch = Batch { columns: (0..types.len()).map(column).collect::<Result<_>>()?, types, rows: places.len() };
    Ok(Share { batch, records: places.iter().map(|&(part, row)| parts[part].records[row]).collect(), rows_before: 0 })
}

impl Reader for FixedReader {
    type Layout = Reading;
    type Notes = ();

    fn open(&self, location: &Location, _: &Feed<Reading>) -> Result<Feed<Reading>> {
        let input = open_input(location, &self.options)?;
        if input.is_utf8 && self.codepage != CodePage::Utf8 {
            return Err(Error::refused(format!(
                "{} is marked as Unicode, and the first input is not; load them apart",
                input.name
            )));
        }
        self.feed(input, location)
    }

    fn guess_start(&self, feed: &Feed<Reading>, offset: u64, limit: u64) -> Result<u64> {
        let (Reading { framing, line_end, .. }, mut scratch) = (&feed.layout, Scratch::default());
        if let Framing::Length(length) = *framing {
            return Ok((offset + 1).next_multiple_of(length as u64));
        }
        let (mut records, mut length) = (Records::new(*framing, &self.layouts, *line_end), 16 << 10);
        loop {
            let data = feed.input.read(offset, length, &mut scratch)?;
            let beyond = if data.len() < length { Beyond::End } else { Beyond::More };
            let start = match framing {
                Framing::Lines => memchr::memchr(line_end[0], data).map(|end| end + 1),
                _ => (1..data.len() / 2)
                    .find(|&at| records.convinces(&data[at..], beyond, CONVINCING) && records.places.len() >= 4),
            };
            match start {
                Some(start) => return Ok(offset + start as u64),
                None if beyond == Beyond::End || offset + length as u64 > limit => return Ok(limit + 1),
                None => length *= 4,
            }
        }
    }

    fn walk(&self, feed: &Feed<Reading>, start: u64) -> Option<u64> {
        let Reading { framing, line_end, .. } = feed.layout;
        let has_locators =
            self.layouts.iter().flat_map(|layout| &layout.fields).any(|field| field.content.form == Form::Locator);
        let mut records = Records::new(framing, &self.layouts, line_end);
        (has_locators || matches!(framing, Framing::Blocked | Framing::Unframed)).then(|| {
            feed.input.walk(start, &self.options, |data, beyond| {
                records.clear();
                let end = records.take(data, 0, beyond).ok()?;
                let unspanned =
                    records.places.iter().filter_map(|place| data.get(place.start as usize..place.end as usize));
                let weights = unspanned.filter(|_| has_locators).flat_map(|record| {
                    self.layouts.iter().filter(|layout| layout.takes(record)).map(|layout| layout.weight(record))
                });
                Some((end, weights.fold(0, u64::saturating_add)))
            })
        })
    }

    fn decode(&self, ranges: &[Range<Reading>], bytes: u64, trusts_text: bool) -> Result<Attempt<()>> {
        let assemblies =
            self.layouts.iter().map(|layout| (Assembly::new(&layout.intakes, bytes), Vec::new())).collect();
        let (rejects, spans, reordered) = Default::default();
        let mut decoder =
            Decoder { reader: self, assemblies, records: 0, rejects, bytes: 0, trusts_text, spans, reordered };
        let end = ranges.iter().try_fold((0, 0), |_, range| decoder.read(range))?;
        Ok(Attempt { decoded: decoder.finish()?, notes: (), end })
    }

    fn confirm(&self, (): ()) -> Result<()> {
        Ok(())
    }
}
