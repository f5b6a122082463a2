//! Whether an input has a header, and which cell goes to which column.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use longshore_core::{Column, ColumnType, Error, MAX_COLUMNS, Name, Result};

use super::sniff::{Head, HeadRecord};
use super::{Dialect, Format, Options};
use crate::intake::Intake;
use crate::intake::selection::{self, Mapping};
use crate::options::Method;
use crate::side_files::is_xml_locator;
use crate::text::{Conventions, Evidence, is_plain_text};

/// How many records down a header is looked for, to tell that a title stands above it.
const TITLE_RECORDS: usize = 12;

/// How one input's records map to the columns.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The cells of a record.
    pub cells: usize,
    /// The numbers of cells that it may have instead, under a method or the lenient rules.
    pub tolerated: Option<RangeInclusive<usize>>,
    /// For each column, its cell.
    pub fields: Mapping,
    /// How many cells at the end must be empty, because the header ends in as many bare delimiters.
    pub trailing: usize,
    /// The header line, or nothing.
    pub header: Vec<u8>,
    /// The first record, if it looks like a header but was taken as data without being told to.
    pub doubtful_header: Option<Vec<u8>>,
    /// The offset of the first record, and the lines before it.
    pub start: u64,
    pub lines_before: u64,
}

/// One input's first records, and what is needed to judge them.
pub struct Top<'a> {
    name: &'a str,
    head: &'a Head,
    dialect: &'a Dialect,
    options: &'a Options,
    conventions: &'a Conventions,
    records: Vec<Option<HeadRecord>>,
}

/// A name without what headers and SQL spell differently: case, blanks and punctuation.
fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_uppercase).collect()
}

impl<'a> Top<'a> {
    pub fn new(
        name: &'a str,
        head: &'a Head,
        dialect: &'a Dialect,
        options: &'a Options,
        conventions: &'a Conventions,
    ) -> Self {
        let records = head.records(dialect, options).take(TITLE_RECORDS).collect();
        Self { name, head, dialect, options, conventions, records }
    }

    fn refuse<T>(&self, problem: impl std::fmt::Display) -> Result<T> {
        Err(Error::refused(format!("{}: {problem}", self.name)))
    }

    fn lines_before(&self, offset: usize) -> u64 {
        self.head.lines_before + memchr::memchr_iter(self.head.newline, &self.head.bytes[..offset]).count() as u64
    }

    fn first(&self) -> Option<&HeadRecord> {
        self.records.first()?.as_ref()
    }

    /// The cells of a record, if a column list says how many.
    fn listed_cells(&self) -> Option<usize> {
        self.options.columns.as_ref().filter(|_| self.options.method.is_none()).map(Vec::len)
    }

    fn stated_header(&self) -> Option<bool> {
        let by_names = matches!(self.options.method, Some(Method::Names(_))).then_some(true);
        self.options.header.or(by_names).or((self.options.format == Format::Del).then_some(false))
    }

    /// Whether a record could be a header: it has words, and no number or date.
    fn is_wordy(&self, record: &HeadRecord) -> bool {
        let is_filled = |cell: &&Vec<u8>| !cell.trim_ascii().is_empty() && self.dialect.null.as_ref() != Some(cell);
        let mut filled = record.cells.iter().filter(is_filled).peekable();
        filled.peek().is_some() && filled.all(|cell| is_plain_text(cell, self.conventions))
    }

    fn labels(&self, header: &HeadRecord) -> Result<Vec<String>> {
        let codepage = self.conventions.codepage;
        let labels =
            header.cells.iter().map(|cell| Some(codepage.decode(cell)?.trim().to_owned())).collect::<Option<Vec<_>>>();
        match labels {
            Some(labels) if labels.iter().any(|label| label.contains('\0')) => {
                self.refuse("its first line has NUL bytes; if it is UTF-16, pass --codepage utf-16le or utf-16be")
            }
            Some(labels) => Ok(labels),
            None => self
                .refuse(format!("its header is not valid {codepage}; name its encoding with --codepage, such as 1252")),
        }
    }

    /// The column that each cell of a record names, if any. No column is named twice.
    fn matches(&self, record: &HeadRecord, names: &[Name]) -> Vec<Option<usize>> {
        let (mut taken, mut by_letters) = (HashSet::new(), None);
        let find = |(position, cell): (usize, &Vec<u8>)| {
            let label = self.conventions.codepage.decode(cell)?;
            let label = label.trim();
            let in_place = names.get(position).filter(|name| name.spelling() == label).map(|_| position);
            let found = in_place.or_else(|| Name::quoted(label).find_in(names.iter())).or_else(|| {
                let (known, label): (&mut Vec<_>, _) = (
                    by_letters.get_or_insert_with(|| names.iter().map(|name| letters(name.spelling())).collect()),
                    letters(label),
                );
                let mut alike = (0..names.len()).filter(|&column| !label.is_empty() && known[column] == label);
                alike.next().filter(|_| alike.next().is_none())
            });
            found.filter(|&column| taken.insert(column))
        };
        record.cells.iter().enumerate().map(find).collect()
    }

    fn names_columns(&self, record: &HeadRecord, names: &[Name]) -> bool {
        // Spares wide tables a search of every name for every cell of data.
        if record.cells.iter().filter(|cell| is_plain_text(cell, self.conventions)).count() * 2 < record.cells.len()
            && names.iter().all(|name| is_plain_text(name.spelling().as_bytes(), self.conventions))
        {
            return false;
        }
        let named = self.matches(record, names).iter().flatten().count();
        named == record.cells.len() || named > 1 && named * 2 >= record.cells.len().min(names.len())
    }

    /// Refuses an input whose first line is a title, given how to tell the header below it.
    fn refuse_title(&self, is_header: impl Fn(&HeadRecord) -> bool) -> Result<()> {
        let filled = |record: &HeadRecord| record.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count();
        let Some(first) = self
            .first()
            .filter(|first| self.options.skip.is_none() && self.options.header != Some(false) && !is_header(first))
        else {
            return Ok(());
        };
        match self.records.iter().flatten().find(|record| is_header(record) && filled(record) > filled(first)) {
            None => Ok(()),
            Some(header) => {
                let lines = self.lines_before(header.bytes.start);
                self.refuse(format!("line {} looks like the header, with a title above it; pass --skip {lines}, or --skip 0 if it is not", lines + 1))
            }
        }
    }

    fn header(&self, has_header: bool) -> Result<Option<&HeadRecord>> {
        match self.records.first() {
            Some(None) if has_header => self.refuse("a quote in its header is not closed at the end of a cell"),
            None if has_header && !self.head.bytes.trim_ascii().is_empty() => {
                self.refuse("its header is longer than --max-record-size")
            }
            _ => Ok(self.first().filter(|_| has_header)),
        }
    }

    fn layout(&self, header: Option<&HeadRecord>, cells: usize, fields: Mapping) -> Layout {
        let bytes = header.map_or(0..0, |header| header.bytes.clone());
        let least = if self.options.rules.lenient { Some(1) } else { self.options.method.as_ref().map(|_| cells) };
        let usual = self.options.method.as_ref().map_or(0, |_| self.head.usual_cells(self.dialect, self.options).0);
        Layout {
            cells: cells.max(usual),
            tolerated: least.map(|least| least..=usize::MAX),
            fields,
            trailing: 0,
            doubtful_header: self
                .first()
                .filter(|first| header.is_none() && self.options.header.is_none() && self.is_wordy(first))
                .map(|first| self.head.bytes[first.bytes.clone()].to_vec()),
            start: self.head.start + bytes.end as u64,
            lines_before: self.lines_before(bytes.end),
            header: self.head.bytes[bytes].to_vec(),
        }
    }

    /// The names that a header gives its cells.
    fn names_in(&self, header: Option<&HeadRecord>) -> Result<Vec<Name>> {
        let labels = header.map(|header| self.labels(header)).transpose()?.unwrap_or_default();
        Ok(labels.iter().map(|label| Name::from_label(label)).collect())
    }

    /// The layout that a method or a column list states, if either does.
    fn stated(&self, intakes: &[Intake], header: Option<&HeadRecord>) -> Result<Option<Layout>> {
        let names = self.names_in(header.filter(|_| self.options.method.is_some()))?;
        Ok(selection::stated(intakes, self.options, &names, self.name)?.map(|fields| {
            let needed = fields.iter().flatten().max().map_or(1, |last| last + 1);
            self.layout(header, self.listed_cells().unwrap_or(needed), fields)
        }))
    }

    /// The layout for some columns. `expects_header` says that another input had one.
    pub fn layout_for(&self, intakes: &[Intake], expects_header: bool) -> Result<Layout> {
        let names: &Vec<_> = &intakes.iter().map(|intake| intake.column.name.clone()).collect();
        let is_header = |record: &HeadRecord| self.names_columns(record, names);
        if self.stated_header() != Some(false) {
            self.refuse_title(is_header)?;
        }
        let has_header = self.stated_header().unwrap_or_else(|| self.first().is_some_and(is_header));
        let header = self.header(has_header)?;
        let may_be_header = self.stated_header().is_none() && self.first().is_some_and(|first| self.is_wordy(first));
        if expects_header && header.is_none() && may_be_header {
            return self.refuse(
                "its first line does not name the columns, as the first input's does; check that both have the same \
                 delimiter, or pass --header or --no-header",
            );
        }
        if let Some(stated) = self.stated(intakes, header)? {
            return Ok(stated);
        }
        let cells =
            header.map_or_else(|| self.head.usual_cells(self.dialect, self.options).0, |header| header.cells.len());
        let in_order: Vec<_> = selection::in_order(intakes, self.options, cells).into_iter().map(Some).collect();
        let by_cell = |columns: &[Option<usize>]| {
            Ok(self.layout(
                header,
                columns.len().max(1),
                selection::mapping(intakes, columns.iter().copied().enumerate())?,
            ))
        };
        let Some(header) = header else { return by_cell(&in_order) };
        let matches = self.matches(header, names);
        let out_of_place = matches.iter().zip(&in_order).any(|(named, placed)| named.is_some() && named != placed);
        match matches.iter().position(Option::is_none) {
            None => by_cell(&matches),
            Some(_) if matches.len() == in_order.len() && !out_of_place => by_cell(&in_order),
            Some(cell) if header.cells[cell..].iter().all(|name| name.trim_ascii().is_empty()) => {
                Ok(Layout { trailing: matches.len() - cell, ..by_cell(&matches)? })
            }
            Some(cell) => self.refuse(format!(
                "cell {} of its header is {:?}, which is no further column of the table; list each cell's column with --columns, with - for a cell to ignore",
                cell + 1,
                self.labels(header)?[cell],
            )),
        }
    }

    /// A new table's columns, and the layout for them. Their types are to be inferred, but for XML
    /// that DEL has in side files.
    pub fn new_columns(&self) -> Result<(Vec<Column>, Layout)> {
        let (usual, _) = self.head.usual_cells(self.dialect, self.options);
        let is_full = |record: &HeadRecord| {
            record.cells.len() == usual && record.cells.iter().skip(1).all(|cell| !cell.trim_ascii().is_empty())
        };
        let is_sparse = |record: &HeadRecord| {
            record.cells.len() < usual || usual > 2 && record.cells[1..].iter().all(|cell| cell.trim_ascii().is_empty())
        };
        // Two lines of words above typed values, the upper with gaps, are a header under its groups.
        let has_groups = match &self.records[..] {
            [Some(upper), Some(lower), Some(data), ..] => {
                !is_full(upper) && self.is_wordy(upper) && self.is_wordy(lower) && !self.is_wordy(data)
            }
            _ => false,
        };
        if self.stated_header() != Some(false) && (has_groups || self.first().is_some_and(is_sparse)) {
            self.refuse_title(|record| is_full(record) && self.is_wordy(record))?;
        }
        let header = self
            .header(self.stated_header().unwrap_or_else(|| self.first().is_some_and(|first| self.is_wordy(first))))?;
        let listed = self.listed_cells();
        let unnamed = || Ok(vec![String::new(); listed.unwrap_or(usual)]);
        let labels = header.filter(|_| listed.is_none()).map_or_else(unnamed, |header| self.labels(header))?;
        if !(1..=MAX_COLUMNS).contains(&labels.len()) {
            return match labels.len() {
                0 => self.refuse("it has no whole record to take the new table's columns from"),
                cells => self
                    .refuse(format!("its records have {cells} cells, and a table has at most {MAX_COLUMNS} columns")),
            };
        }
        let mut taken = HashSet::new();
        let name = |(cell, label): (usize, &String)| {
            let base = if label.is_empty() { &format!("col{}", cell + 1) } else { label };
            let mut candidates = std::iter::once(base.clone())
                .chain((2..).map(|copy| format!("{base}_{copy}")))
                .map(|label| Name::from_label(&label));
            candidates.find(|name| taken.insert(name.folded()))
        };
        let names: Vec<_> = labels.iter().enumerate().filter_map(name).collect();
        let (fields, names): (Vec<_>, Vec<_>) =
            selection::for_new_table(self.options, &names, self.name)?.into_iter().unzip();
        let column = |(name, &cell): (Name, &usize)| {
            let mut cells = self.records.iter().flatten().filter_map(|record| record.cells.get(cell));
            let is_xml = self.conventions.del && cells.any(|cell| is_xml_locator(cell));
            Column::new(name, if is_xml { ColumnType::Xml } else { Evidence::default().ty() })
        };
        let cells =
            if self.options.method.is_some() { fields.iter().max().map_or(1, |last| last + 1) } else { labels.len() };
        Ok((
            names.into_iter().zip(&fields).map(column).collect(),
            self.layout(header, cells, fields.into_iter().map(Some).collect()),
        ))
    }
}
