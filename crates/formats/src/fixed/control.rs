//! The LOAD statement that describes a file: that of Db2 for z/OS, or `LOAD FROM ... OF ...`.
//!
//! Options that only tune the utility are passed over, and any other that is not honoured is an error.

use longshore_core::{DEFAULT_SCHEMA, Error, Name, Result, TableName};
use serde::{Deserialize, Serialize};

use super::zos::{Clause, Directions, Route};
use crate::Options;
use crate::options::Method;
use crate::words::Words;

/// What a statement does about the rows that a table has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// It adds to them.
    Append,
    /// It replaces them.
    Replace,
    /// It expects none.
    ExpectEmpty,
}

/// What a LOAD statement says beyond other options.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Control {
    /// What it does about existing rows.
    pub mode: Mode,
    /// The tables that it loads, each once.
    pub tables: Vec<TableName>,
    /// Where its records come from and go to.
    pub route: Route,
    /// How it is to run.
    pub directions: Directions,
    pub(super) clauses: Vec<Clause>,
    pub(super) has_ieee_floats: bool,
    pub(super) has_utf16_graphics: bool,
    pub(super) is_spanned: bool,
}

/// Cuts off the sequence numbers that fill columns 73 to 80 of a card.
pub fn without_sequence_numbers(text: &str) -> String {
    let is_number = |end: &str| {
        end.len() == 8
            && end.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && end[4..].bytes().all(|byte| byte.is_ascii_digit())
    };
    let card = |line: &str| match line.char_indices().nth(72) {
        Some((at, _)) if is_number(line[at..].trim_end()) => line[..at].to_owned(),
        _ => line.to_owned(),
    };
    text.trim_start_matches('\u{FEFF}').trim_end_matches('\x1A').lines().map(card).collect::<Vec<_>>().join("\n")
}

impl Control {
    /// Whether it loads single parts of a table.
    pub fn has_parts(&self) -> bool {
        self.clauses.iter().any(|clause| clause.route.part.is_some())
    }

    /// Has only one table loaded: the statement's only one under this name, or the one of several that has it.
    pub fn only_into(&mut self, name: &TableName) -> Result<()> {
        let sharing = |is_shared: &dyn Fn(&TableName) -> bool| {
            let found = Vec::from_iter((0..self.tables.len()).filter(|&at| is_shared(&self.tables[at])));
            if let [only] = found[..] { Some(only) } else { None }
        };
        let position = sharing(&|_| true)
            .or_else(|| sharing(&|table| table.is_same(name)))
            .or_else(|| sharing(&|table| table.name.folded() == name.name.folded()))
            .ok_or_else(|| {
                Error::usage(format!(
                    "the statement loads several tables, and {name} is not the name of one; leave out --into"
                ))
            })?;
        self.clauses.retain_mut(|clause| std::mem::take(&mut clause.table) == position);
        self.tables = vec![name.clone()];
        Ok(())
    }

    pub(super) fn position_of(&mut self, name: TableName) -> usize {
        self.tables.iter().position(|table| table.is_same(&name)).unwrap_or_else(|| {
            self.tables.push(name);
            self.tables.len() - 1
        })
    }
}

impl Options {
    /// Takes the file's form, and its tables, from the text of a LOAD statement.
    pub fn describe_by(&mut self, text: &str) -> Result<()> {
        self.describe_in(text, &Name::plain(DEFAULT_SCHEMA))
    }

    /// The same where a table without a schema is in this one.
    pub fn describe_in(&mut self, text: &str, schema: &Name) -> Result<()> {
        let text = without_sequence_numbers(text);
        let mut words = Words::new(&text);
        let mut control = Control {
            mode: Mode::ExpectEmpty,
            tables: Vec::new(),
            route: Route::default(),
            directions: Directions::default(),
            clauses: Vec::new(),
            has_ieee_floats: false,
            has_utf16_graphics: false,
            is_spanned: false,
        };
        // A TEMPLATE or a CONNECT may come first.
        while !words.take_any(&["LOAD", "IMPORT"]) {
            if words.is_done() {
                return words.expected("a LOAD statement");
            }
            words.skip_item();
        }
        if words.take_any(&["CLIENT FROM", "FROM"]) {
            self.read_load_from(&mut words, &mut control, schema)?;
        } else {
            self.read_load_data(&mut words, &mut control, schema)?;
        }
        let mut has_ended = false;
        while !words.ends_statements() {
            if words.sees(&["LOAD", "IMPORT", "INTO TABLE"]) {
                return words.refuse("one file can have only one LOAD statement");
            } else if words.take(";") {
                has_ended = true;
                continue;
            } else if !has_ended && words.sees(&["/ *"]) {
                return words.refuse("a comment starts with --");
            } else if !has_ended && !control.clauses.is_empty() {
                return words.expected("INTO TABLE, or the end of the statement");
            }
            words.skip_item();
        }
        self.control = Some(control);
        Ok(())
    }

    fn read_load_from(&mut self, words: &mut Words, control: &mut Control, schema: &Name) -> Result<()> {
        while !words.take("OF") && !words.is_done() {
            words.run();
        }
        self.set_format(words.peek().parse().or_else(|_| words.expected("DEL, ASC or IXF"))?);
        words.advance();
        control.mode = loop {
            self.lobs_in_files |= words.sees(&["LOBS FROM"]);
            if words.take_any(&["LOBS FROM", "XML FROM"]) {
                let folders = words.run().split(',').filter(|folder| !folder.is_empty());
                self.side_folders.extend(folders.map(|folder| folder.trim_matches('"').into()));
            } else if words.take("MODIFIED BY") {
                let ends = [
                    "METHOD",
                    "MESSAGES",
                    "INSERT",
                    "REPLACE",
                    "SAVECOUNT",
                    "COMMITCOUNT",
                    "TEMPFILES",
                    "ROWCOUNT",
                    "WARNINGCOUNT",
                ];
                self.modify_each(
                    std::iter::from_fn(|| (!words.sees(&ends) && !words.is_done()).then(|| words.run())).collect(),
                )?;
            } else if words.take("METHOD") {
                self.method = Some(Method::read(words)?);
            } else if words.take_any(&["MESSAGES ON", "MESSAGES", "SAVECOUNT", "COMMITCOUNT", "TEMPFILES PATH"]) {
                words.run();
            } else if words.take("INSERT INTO") {
                break Mode::Append;
            } else if words.take_any(&["REPLACE INTO", "REPLACE KEEPDICTIONARY INTO", "REPLACE RESETDICTIONARY INTO"]) {
                break Mode::Replace;
            } else {
                return words.expected("MODIFIED BY, METHOD, INSERT INTO or REPLACE INTO");
            }
        };
        control.position_of(words.table_in(schema)?);
        if words.sees(&["("]) {
            self.columns =
                Some(words.list(|words| words.name().map(|name| Some(Name::from_catalog(&name.identity()))))?);
        }
        Ok(())
    }
}
