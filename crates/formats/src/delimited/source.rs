//! Delimited inputs as a source, and the types that are inferred from them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use longshore_core::{Batch, Column, ColumnType, Error, Origin, Result};
use parking_lot::Mutex;

use super::decoder::Decoder;
use super::grammar::Parsed;
use super::layout::{Layout, Top};
use super::sniff::Head;
use super::{Dialect, Format, Options, RecordWriter};
use crate::input::{Content, Input, Inputs, Location};
use crate::intake::{Intake, selection};
use crate::side_files::{self, SideFiles};
use crate::splits::{Attempt, Feed, Range, Reader, STRETCH, Splits};
use crate::text::{Conventions, Evidence, ImpliedPoint};
use crate::{CodePage, intake};

const BYTE_ORDER_MARK: &str = "\u{FEFF}";

/// One or more delimited inputs that load as one.
pub struct DelimitedSource(pub(crate) Splits<Plan>);

/// What all decoders of a load share.
pub(crate) struct Plan {
    pub options: Options,
    pub intakes: Vec<Intake>,
    pub keeps_spellings: bool,
    /// For each column, while types are inferred.
    inferred: Option<Mutex<Vec<Inferred>>>,
    /// Whether a later input has a cell for a column that the first has none for.
    has_further_cells: AtomicBool,
}

/// How to read one input.
pub(crate) struct Reading {
    pub dialect: Dialect,
    pub conventions: Conventions,
    pub layout: Layout,
    pub origin: Arc<Origin>,
    pub side_files: SideFiles,
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Inferred {
    evidence: Evidence,
    /// The types other than text that confirmed splits have read it as.
    read_as: Vec<ColumnType>,
}

/// What a source found out about its first input.
#[derive(Clone, Copy, Debug)]
pub struct Findings {
    /// The delimiter.
    pub delimiter: u8,
    /// Whether the first record was taken as a header.
    pub header: bool,
}

fn conventions_of(input: &Input, options: &Options) -> Conventions {
    let codepage = if input.is_utf8 { CodePage::Utf8 } else { options.conventions.codepage };
    Conventions { codepage, ..options.conventions.clone() }
}

impl DelimitedSource {
    /// Opens an input, converted as a whole if its code page could hide a delimiter.
    pub(crate) fn open_input(location: &Location, options: &Options) -> Result<Input> {
        // Of the delimiters that CSV may turn out to have, the bar is the one that can be part of a character.
        let unstated = if options.format == Format::Csv { b'|' } else { options.format.usual_delimiter() };
        let (codepage, delimiters) =
            (options.conventions.codepage, [options.delimiter.unwrap_or(unstated), options.quote.unwrap_or(0)]);
        Input::open(
            location,
            options.chunk,
            if codepage.hides(&delimiters) { Content::Converted(codepage) } else { Content::Text },
        )
    }

    /// Goes on with the opened first input, to load into `columns` or, without them, into inferred ones.
    pub(crate) fn open(input: Input, inputs: Inputs, options: Options, columns: Option<&[Column]>) -> Result<Self> {
        let (head, conventions, infers) =
            (Head::read(&input, &options)?, conventions_of(&input, &options), columns.is_none());
        if infers && (options.lobs_in_files || conventions.implied != ImpliedPoint::None) {
            return Err(Error::refused(
                "lobsinfile and implieddecimal need the types of the columns; create the table first",
            ));
        }
        let expected = options.columns.as_ref().map(Vec::len).or(columns.map(<[Column]>::len));
        let dialect = head.dialect(&input.name, &options, expected.filter(|_| options.method.is_none()))?;
        let top = Top::new(&input.name, &head, &dialect, &options, &conventions);
        let (intakes, layout) = match columns.map(|columns| Intake::of_all(columns, &options.rules)) {
            Some(intakes) => top.layout_for(&intakes, false).map(|layout| (intakes, layout))?,
            None => top.new_columns().map(|(columns, layout)| (Intake::of_all(&columns, &options.rules), layout))?,
        };
        let (inferred, chunk) = (infers.then(|| Mutex::new(vec![Inferred::default(); intakes.len()])), options.chunk);
        let keeps_spellings = infers && inputs.sizes.contains(&None);
        let plan = Plan { options, intakes, keeps_spellings, inferred, has_further_cells: false.into() };
        let first = plan.feed(input, &inputs.locations[0], &head, dialect, layout)?;
        let source = Self(Splits::new(plan, inputs, first, chunk));
        // Only records whose start is certain may shape the types.
        if let Some(head) = infers.then(|| source.0.decode_at(0, 0, STRETCH.min(chunk as u64))).transpose()?.flatten() {
            source.0.reader.confirm(head.notes.into_iter().map(|(evidence, _)| (evidence, None)).collect())?;
        }
        Ok(source)
    }

    /// Its splits.
    pub fn source(&self) -> &dyn longshore_core::Source {
        &self.0
    }

    /// Stretches of rows that stand for it, and how many times larger it is if that is known.
    pub fn sample(&self, threads: usize) -> Result<(Vec<longshore_core::Decoded>, Option<f64>)> {
        self.0.sample(threads)
    }

    /// The columns, with the types inferred so far.
    pub fn columns(&self) -> Vec<Column> {
        let mut columns: Vec<_> = self.0.reader.intakes.iter().map(|intake| intake.column.clone()).collect();
        let inferred = columns.iter_mut().zip(self.0.reader.known().unwrap_or_default());
        inferred
            .filter(|(column, _)| column.ty != ColumnType::Xml)
            .for_each(|(column, evidence)| column.ty = evidence.ty());
        columns
    }

    /// For each inferred column, why it is text if it looks like something else.
    pub fn notes(&self) -> Vec<Option<&'static str>> {
        let known = self.0.reader.known().unwrap_or_default().into_iter().zip(&self.0.reader.intakes);
        known.map(|(evidence, intake)| evidence.note().filter(|_| intake.column.ty != ColumnType::Xml)).collect()
    }

    /// The inferred columns whose batches cannot simply be widened to their final type.
    pub fn columns_to_read_again(&self) -> Vec<usize> {
        let inferred = self.0.reader.inferred.as_ref().map(|inferred| inferred.lock().clone()).unwrap_or_default();
        (0..inferred.len())
            .filter(|&index| !inferred[index].read_as.iter().all(|&ty| inferred[index].evidence.accepts(ty)))
            .collect()
    }

    /// Whether batches come with spellings, because some input cannot be read again.
    pub fn keeps_spellings(&self) -> bool {
        self.0.reader.keeps_spellings
    }

    /// The same inputs from their start, with the types as they now are.
    pub fn reopen(&self) -> Result<Self> {
        let (plan, inputs) = (&self.0.reader, &self.0.inputs);
        let source = Self::open(
            Self::open_input(&inputs.locations[0], &plan.options)?,
            inputs.clone(),
            plan.options.clone(),
            None,
        )?;
        source
            .0
            .reader
            .confirm(plan.known().unwrap_or_default().into_iter().map(|evidence| (evidence, None)).collect())?;
        Ok(source)
    }

    /// What was found out about the first input.
    pub fn findings(&self) -> Findings {
        let Reading { dialect, layout, .. } = &self.0.first.layout;
        Findings { delimiter: dialect.delimiter, header: !layout.header.is_empty() }
    }

    /// How the first input spells its values.
    pub fn conventions(&self) -> &Conventions {
        &self.0.first.layout.conventions
    }

    /// A writer of rows as the first input would have them, and that input as their origin, unless
    /// its cells would not hold all their values.
    pub(crate) fn writer_like_input(&self, batch: &Batch) -> Option<(RecordWriter, Arc<Origin>)> {
        let (plan, Reading { dialect, conventions, layout, origin, .. }) = (&self.0.reader, &self.0.first.layout);
        if plan.options.lobs_in_files || plan.has_further_cells.load(Relaxed) {
            return None;
        }
        let mut columns = vec![None; layout.cells];
        for (column, cell) in layout.fields.iter().enumerate() {
            cell.inspect(|&cell| columns[cell] = Some(column));
        }
        let name = if self.0.inputs.locations.len() == 1 { origin.name.clone() } else { String::new() };
        let origin = Origin { name, preamble: origin.preamble.clone(), epilogue: b"" };
        Some((RecordWriter::new(batch, &columns, dialect, conventions), Arc::new(origin)))
    }
}

impl Plan {
    /// Whether cells of a type may lead to side files.
    pub fn has_locators(&self, ty: ColumnType) -> bool {
        self.options.lobs_in_files && ty.is_lob() || ty == ColumnType::Xml && self.options.conventions.del
    }

    fn known(&self) -> Option<Vec<Evidence>> {
        Some(self.inferred.as_ref()?.lock().iter().map(|column| column.evidence).collect())
    }

    fn feed(
        &self,
        input: Input,
        location: &Location,
        head: &Head,
        dialect: Dialect,
        layout: Layout,
    ) -> Result<Feed<Reading>> {
        let layout =
            Layout { fields: selection::settled(&self.intakes, layout.fields.clone(), &input.name)?, ..layout };
        let conventions = conventions_of(&input, &self.options);
        let has_bytes = |(intake, field): &(&Intake, &Option<usize>)| {
            field.is_some() && intake.column.ty.is_binary() && !self.has_locators(intake.column.ty)
        };
        if let Some((intake, _)) = self.intakes.iter().zip(&layout.fields).find(has_bytes)
            && input.is_converted
            && conventions.del
        {
            return Err(Error::refused(format!(
                "{} has to be converted as a whole, which would change the bytes of column {}; leave that out with --columns",
                input.name, intake.column.name
            )));
        }
        // Rejects that are kept as UTF-8 have to say so, to load again under the same flags.
        let mark = if conventions.codepage == self.options.conventions.codepage { "" } else { BYTE_ORDER_MARK };
        let preamble = [mark.as_bytes(), &head.skipped_lines(), &layout.header].concat();
        let origin = Origin { name: input.name.clone(), preamble, epilogue: b"" };
        let null = self.options.null.as_ref().and_then(|marker| conventions.codepage.encode(marker)).map(Into::into);
        let dialect =
            Dialect { null, ..dialect }.spaced_like(if self.options.keep_blanks { b"" } else { &layout.header });
        let (start, lines_before, side_files) =
            (layout.start, layout.lines_before, SideFiles::new(location, &self.options));
        Ok(Feed {
            input,
            start,
            lines_before,
            layout: Reading { dialect, conventions, layout, origin: origin.into(), side_files },
        })
    }
}

impl Reader for Plan {
    type Layout = Reading;
    type Notes = intake::Findings;

    fn open(&self, location: &Location, first: &Feed<Reading>) -> Result<Feed<Reading>> {
        let (input, first) = (DelimitedSource::open_input(location, &self.options)?, &first.layout);
        let (head, conventions) = (Head::read(&input, &self.options)?, conventions_of(&input, &self.options));
        let dialect = head.dialect_like(&first.dialect);
        let layout = match head.starts_with_header(&first.layout.header) {
            Some((start, lines_before)) => Layout { start, lines_before, ..first.layout.clone() },
            None => Top::new(&input.name, &head, &dialect, &self.options, &conventions)
                .layout_for(&self.intakes, !first.layout.header.is_empty())?,
        };
        let feed = self.feed(input, location, &head, dialect, layout)?;
        let mut fields = feed.layout.layout.fields.iter().zip(&first.layout.fields);
        self.has_further_cells.fetch_or(fields.any(|(own, first)| own.is_some() && first.is_none()), Relaxed);
        Ok(feed)
    }

    fn fields(reading: &Reading) -> &[Option<usize>] {
        &reading.layout.fields
    }

    fn guess_start(&self, feed: &Feed<Reading>, offset: u64, limit: u64) -> Result<u64> {
        feed.layout.guess_start(&feed.input, offset, limit)
    }

    fn walk(&self, feed: &Feed<Reading>, start: u64) -> Option<u64> {
        let Reading { dialect, layout, .. } = &feed.layout;
        let cells = self.intakes.iter().zip(&layout.fields).filter(|(intake, _)| self.has_locators(intake.column.ty));
        let (cells, mut starts): (Vec<_>, _) = (cells.filter_map(|(_, cell)| *cell).collect(), vec![0]);
        (!cells.is_empty()).then(|| {
            feed.input.walk(start, &self.options, |data, beyond| {
                starts.truncate(1);
                let (Parsed::Whole { next } | Parsed::BadQuote { next, .. }) =
                    dialect.parse(data, 0, beyond, &mut starts)
                else {
                    return None;
                };
                let weight = |bounds: &[u32]| {
                    let end =
                        bounds[0] as usize + data[bounds[0] as usize..bounds[1] as usize - 1].trim_ascii_end().len();
                    let cell = dialect.span(data, bounds[0] as usize, end).of(data);
                    let is_locator =
                        !cell.is_empty() && (self.options.lobs_in_files || side_files::is_xml_locator(cell));
                    if is_locator { side_files::weight(cell) } else { 0 }
                };
                Some((
                    next,
                    cells
                        .iter()
                        .filter_map(|&cell| starts.get(cell..cell + 2))
                        .map(weight)
                        .fold(0, u64::saturating_add),
                ))
            })
        })
    }

    /// Inferred columns are read again until their types hold every cell.
    fn decode(&self, ranges: &[Range<Reading>], bytes: u64, trusts_text: bool) -> Result<Attempt<Self::Notes>> {
        let mut known = self.known();
        loop {
            let (mut decoder, mut end) = (Decoder::new(self, known.as_deref(), bytes, trusts_text), (0, 0));
            for range in ranges {
                end = decoder.read(range)?;
            }
            let (decoded, notes) = decoder.finish()?;
            let found: Vec<_> = notes.iter().map(|(evidence, _)| *evidence).collect();
            if !known.iter().flatten().zip(&found).any(|(known, found)| known.is_outdated_by(*found)) {
                return Ok(Attempt { decoded, notes, end });
            }
            known = Some(found);
        }
    }

    fn memory(&self) -> serde_json::Value {
        serde_json::json!(self.inferred.as_ref().map(|inferred| inferred.lock().clone()))
    }

    fn recall(&self, memory: serde_json::Value) -> serde_json::Result<()> {
        let Some(inferred) = &self.inferred else { return Ok(()) };
        serde_json::from_value(memory).map(|known| *inferred.lock() = known)
    }

    fn confirm(&self, findings: Self::Notes) -> Result<()> {
        let Some(inferred) = &self.inferred else { return Ok(()) };
        for (column, (evidence, read_as)) in inferred.lock().iter_mut().zip(findings) {
            column.evidence.merge(evidence);
            column.read_as.extend(read_as.filter(|ty| !column.read_as.contains(ty)));
        }
        Ok(())
    }
}
