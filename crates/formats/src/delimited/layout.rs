//! Whether an input has a header, and which cell goes to which column.

use std::collections::HashSet;

use longshore_core::{Error, MAX_COLUMNS, Name, Result};

use super::sniff::{Head, HeadRecord};
use super::{Dialect, Flavor, Options};
use crate::text::{Conventions, is_plain_text};

/// How many records down a header is looked for, to tell that a title stands above it.
const TITLE_RECORDS: usize = 12;

/// How one input's records map to the columns.
#[derive(Clone, Debug)]
pub struct Layout {
    /// For each cell of a record, its column.
    pub columns: Vec<Option<usize>>,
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
    /// Those that are not blank.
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
        let records = head
            .records(dialect, options)
            .filter(|record| !record.as_ref().is_some_and(|record| record.is_blank(head)));
        let records = records.take(TITLE_RECORDS).collect();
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

    fn stated_header(&self) -> Option<bool> {
        self.options.header.or((self.options.flavor == Flavor::Del).then_some(false))
    }

    /// Whether a record could be a header: it has words, and no number or date.
    fn is_wordy(&self, record: &HeadRecord) -> bool {
        let mut filled = record.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).peekable();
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

    fn layout(&self, header: Option<&HeadRecord>, columns: Vec<Option<usize>>) -> Layout {
        let bytes = header.map_or(0..0, |header| header.bytes.clone());
        Layout {
            columns,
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

    /// The layout for columns with these names. `expects_header` says that another input had one.
    pub fn layout_for(&self, names: &[Name], expects_header: bool) -> Result<Layout> {
        let is_header = |record: &HeadRecord| self.names_columns(record, names);
        if self.stated_header() != Some(false) {
            self.refuse_title(is_header)?;
        }
        let has_header = self.stated_header().unwrap_or_else(|| self.first().is_some_and(is_header));
        let header = self.header(has_header)?;
        if let Some(listed) = &self.options.columns {
            let position = |name: &Name| {
                name.find_in(names.iter())
                    .ok_or_else(|| Error::refused(format!("--columns names {name}, which the table does not have")))
            };
            let columns: Vec<_> =
                listed.iter().map(|name| name.as_ref().map(position).transpose()).collect::<Result<_>>()?;
            if columns.iter().flatten().collect::<HashSet<_>>().len() < columns.iter().flatten().count() {
                return Err(Error::usage("--columns names a column twice"));
            }
            return Ok(self.layout(header, columns));
        }
        let in_order = (0..names.len()).map(Some).collect();
        let Some(header) = header else {
            if expects_header
                && self.stated_header().is_none()
                && self.first().is_some_and(|first| self.is_wordy(first))
            {
                return self.refuse(
                    "its first line does not name the columns, as the first input's does; pass --header or --no-header",
                );
            }
            return Ok(self.layout(None, in_order));
        };
        let matches = self.matches(header, names);
        let out_of_place = matches.iter().enumerate().any(|(cell, column)| column.is_some_and(|column| column != cell));
        match matches.iter().position(Option::is_none) {
            None => Ok(self.layout(Some(header), matches)),
            Some(_) if matches.len() == names.len() && !out_of_place => Ok(self.layout(Some(header), in_order)),
            Some(cell) if header.cells[cell..].iter().all(|name| name.trim_ascii().is_empty()) => {
 Ok(Layout { trailing: matches.len() - cell, ..self.layout(Some(header), matches) })
 }
            Some(cell) => self.refuse(format!(
                "cell {} of its header is {:?}, which is no further column of the table; list each cell's column with --columns, with - for a cell to ignore",
                cell + 1,
                self.labels(header)?[cell],
            )),
        }
    }

    /// The names of a new table's columns, and the layout for them.
    pub fn new_columns(&self) -> Result<(Vec<Name>, Layout)> {
        let (usual, _) = self.head.usual_cells(self.dialect, self.options);
        let is_full = |record: &HeadRecord| {
            record.cells.len() == usual && record.cells.iter().skip(1).all(|cell| !cell.trim_ascii().is_empty())
        };
        let is_sparse = |record: &HeadRecord| {
            record.cells.len() < usual || usual > 2 && record.cells[1..].iter().all(|cell| cell.trim_ascii().is_empty())
        };
        // Two lines of words above typed values, the upper with gaps, are a header under its groups.
        let has_groups = matches!(&self.records[..], [Some(upper), Some(lower), Some(data), ..] if !is_full(upper) && self.is_wordy(upper) && self.is_wordy(lower) && !self.is_wordy(data));
        if self.stated_header() != Some(false) && (has_groups || self.first().is_some_and(is_sparse)) {
            self.refuse_title(|record| is_full(record) && self.is_wordy(record))?;
        }
        let header = self
            .header(self.stated_header().unwrap_or_else(|| self.first().is_some_and(|first| self.is_wordy(first))))?;
        if let Some(listed) = &self.options.columns {
            let mut next = 0..;
            return Ok((
                listed.iter().flatten().cloned().collect(),
                self.layout(header, listed.iter().map(|name| name.as_ref().and_then(|_| next.next())).collect()),
            ));
        }
        let labels = header.map_or_else(|| Ok(vec![String::new(); usual]), |header| self.labels(header))?;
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
        Ok((
            labels.iter().enumerate().filter_map(name).collect(),
            self.layout(header, (0..labels.len()).map(Some).collect()),
        ))
    }
}
