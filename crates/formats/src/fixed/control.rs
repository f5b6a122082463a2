//! The LOAD statement that describes a file: that of Db2 for z/OS, or `LOAD FROM ... OF ...`.
//!
//! Options that only tune the utility are passed over, and any other that is not honoured is an error.

use longshore_core::{Error, Name, Result, TableName};
use serde::{Deserialize, Serialize};

use super::directions::{Directions, Route};
use super::zos::{self, Condition, FieldSpec};
use crate::options::Method;
use crate::words::Words;
use crate::{CodePage, Format, Options};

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
    pub(super) is_spanned: bool,
}

/// One INTO TABLE.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Clause {
    /// Its position among the tables.
    pub table: usize,
    pub when: Option<Condition>,
    /// None at all are the table's own columns.
    pub fields: Vec<FieldSpec>,
    pub ignores_fields: bool,
    /// What it says instead of the statement.
    route: Route,
    mode: Option<Mode>,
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

impl Mode {
    /// Takes RESUME or REPLACE, if one comes next.
    fn take(words: &mut Words) -> Option<Self> {
        let modes: [(&[&str], _); 3] = [
            (&["REPLACE"], Self::Replace),
            (&["RESUME NO", "RESUME ( NO )"], Self::ExpectEmpty),
            (&["RESUME YES", "RESUME ( YES )", "RESUME"], Self::Append),
        ];
        modes.into_iter().find(|(phrases, _)| words.take_any(phrases)).map(|(_, mode)| mode)
    }

    /// REPLACE may stand before RESUME NO.
    fn unless_replacing(self, earlier: Self) -> Self {
        if earlier == Self::Replace { earlier } else { self }
    }
}

impl Control {
    /// Whether it loads single parts of a table.
    pub fn has_parts(&self) -> bool {
        self.clauses.iter().any(|clause| clause.route.part.is_some())
    }

    /// Has only one table loaded: the statement's only one under this name, or the one of several that has it.
    pub fn only_into(&mut self, name: &TableName) -> Result<()> {
        let is_named = |table: &TableName| name.name.find_in([&table.name].into_iter()).is_some();
        let position =
            self.tables.iter().position(|table| self.tables.len() == 1 || is_named(table)).ok_or_else(|| {
                Error::usage(format!(
                    "the statement loads several tables, and {name} is none of them; leave out --into"
                ))
            })?;
        self.clauses.retain_mut(|clause| std::mem::take(&mut clause.table) == position);
        self.tables = vec![name.clone()];
        Ok(())
    }

    fn position_of(&mut self, name: TableName) -> usize {
        let identity = |table: &TableName| (table.schema.identity(), table.name.identity());
        self.tables.iter().position(|table| identity(table) == identity(&name)).unwrap_or_else(|| {
            self.tables.push(name);
            self.tables.len() - 1
        })
    }
}

impl Options {
    /// Takes the file's form, and its tables, from the text of a LOAD statement.
    pub fn describe_by(&mut self, text: &str) -> Result<()> {
        let text = without_sequence_numbers(text);
        let mut words = Words::new(&text);
        let mut control = Control {
            mode: Mode::ExpectEmpty,
            tables: Vec::new(),
            route: Route::default(),
            directions: Directions::default(),
            clauses: Vec::new(),
            has_ieee_floats: false,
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
            self.read_load_from(&mut words, &mut control)?;
        } else {
            self.read_load_data(&mut words, &mut control)?;
        }
        let mut has_ended = false;
        while !words.is_done() {
            if words.sees(&["LOAD", "IMPORT", "INTO TABLE"]) {
                return words.refuse("one file can have only one LOAD statement");
            } else if !control.clauses.is_empty() && words.take_any(&[";", "/"]) {
                has_ended = true;
                continue;
            } else if !has_ended && !control.clauses.is_empty() {
                return words.expected("INTO TABLE, or the end of the statement");
            }
            words.skip_item();
        }
        self.control = Some(control);
        Ok(())
    }

    fn read_load_from(&mut self, words: &mut Words, control: &mut Control) -> Result<()> {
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
        control.position_of(words.table_name()?);
        if words.sees(&["("]) {
            self.columns =
                Some(words.list(|words| words.name().map(|name| Some(Name::from_catalog(&name.identity()))))?);
        }
        Ok(())
    }

    fn read_load_data(&mut self, words: &mut Words, control: &mut Control) -> Result<()> {
        let (mut usual_page, mut stated_page, mut modifiers, mut format) = (37, None, Vec::new(), Format::Zos);
        while !words.sees(&["INTO TABLE"]) {
            if let Some((_, page)) =
                [("EBCDIC", 37), ("ASCII", 819), ("UNICODE", 1208)].into_iter().find(|(word, _)| words.take(word))
            {
                usual_page = page;
            } else if words.take("CCSID") {
                let pages = words
                    .list(|words| if words.sees(&[",", ")"]) { Ok(0) } else { words.number("a CCSID", 0..=65_535) })?;
                stated_page = pages.iter().take(2).rfind(|page| (1..65_534).contains(*page)).copied();
            } else if words.take_any(&["FLOAT ( IEEE )", "FLOAT IEEE"]) {
                control.has_ieee_floats = true;
            } else if words.take_any(&["FORMAT SPANNED YES", "SPANNED YES"]) {
                control.is_spanned = true;
            } else if words.take("FORMAT DELIMITED") {
                format = Format::Del;
            } else if let Some(keyword) = ["COLDEL", "CHARDEL", "DECPT"].into_iter().find(|keyword| words.take(keyword))
            {
                let prefix = if words.take("X") { "0x" } else { "" };
                let character = words.quoted("'").map_or_else(|| words.expected("a character in quotes"), Ok)?;
                modifiers.push(format!("{keyword}{prefix}{character}"));
            } else if words.take_any(&["IDENTITYOVERRIDE", "OVERRIDE"]) {
                let kinds = if words.sees(&["("]) {
                    words.list(|words| Ok(words.advance().to_uppercase()))?
                } else {
                    vec!["IDENTITY".into()]
                };
                let names = [
                    ("IDENTITY", "identity"),
                    ("SYSTEMPERIOD", "period"),
                    ("TRANSID", "transactionid"),
                    ("NONDETERMINISTIC", "generated"),
                    ("ROWCHANGE", "rowchangetimestamp"),
                ];
                let overridden = names.iter().filter(|(kind, _)| kinds.iter().any(|stated| stated == kind));
                modifiers.extend(overridden.map(|(_, modifier)| format!("{modifier}override")));
            } else if let Some(mode) = Mode::take(words) {
                control.mode = mode.unless_replacing(control.mode);
            } else if !(control.route.take(words)? || control.directions.take(words)?) {
                return words.expected("INTO TABLE, or an option of LOAD that Longshore honours");
            }
        }
        self.set_format(format);
        if !self.states_codepage {
            self.conventions.codepage = CodePage::numbered(stated_page.unwrap_or(usual_page))?;
        }
        self.modify_each(modifiers.iter().map(String::as_str).collect())?;
        while words.take("INTO TABLE") {
            let table = control.position_of(words.table_name()?);
            let clause = read_clause(words, table, control)?;
            control.clauses.push(clause);
        }
        if control.has_parts() { Ok(()) } else { self.take_columns(control) }
    }

    /// Those of each INTO TABLE that has a PART, or else only these.
    pub fn by_parts(self) -> Result<Vec<Self>> {
        let Some(whole) = self.control.as_ref().filter(|control| control.has_parts()) else { return Ok(vec![self]) };
        if whole.tables.len() > 1 {
            return Err(Error::refused("a statement with PART can load only one table"));
        }
        let of_part = |clause: &Clause| {
            let (mode, route) = (clause.mode.unwrap_or(whole.mode), clause.route.clone().or(&whole.route));
            let (mut own, control) =
                (self.clone(), Control { mode, route, clauses: vec![clause.clone()], ..whole.clone() });
            own.take_columns(&control).map(|()| Self { control: Some(control), ..own })
        };
        whole.clauses.iter().map(of_part).collect()
    }

    fn take_columns(&mut self, control: &Control) -> Result<()> {
        match &control.clauses[..] {
            _ if self.format == Format::Zos => {}
            [Clause { when: None, fields, .. }] if fields.iter().all(FieldSpec::is_plain) => {
                self.columns =
                    (!fields.is_empty()).then(|| fields.iter().map(|field| Some(field.name.clone())).collect());
            }
            _ => return Err(Error::refused("FORMAT DELIMITED is supported for one table, without conditions")),
        }
        Ok(())
    }
}

fn read_clause(words: &mut Words, table: usize, control: &mut Control) -> Result<Clause> {
    let mut clause =
        Clause { table, when: None, fields: Vec::new(), ignores_fields: false, route: Route::default(), mode: None };
    loop {
        if words.take_any(&["IGNOREFIELDS YES", "IGNOREFIELDS ( YES )"]) {
            clause.ignores_fields = true;
        } else if words.take("WHEN") {
            clause.when = Some(zos::read_condition(words)?);
        } else if words.take_any(&["NUMRECS", "IGNOREFIELDS", "COPYDDN"]) {
            words.skip_item();
        } else if words.take_any(&["PREFORMAT", "REUSE", "KEEPDICTIONARY"])
            || if clause.route.part.is_some() { &mut clause.route } else { &mut control.route }.take(words)?
        {
        } else if words.sees(&["("]) {
            clause.fields = words.list(zos::read_field)?;
        } else if words.take("PART") {
            clause.route.part = Some(words.number("a part", 1..=longshore_core::MAX_PARTS)?);
        } else if words.is_done()
            || words.sees(&["INTO TABLE", ";", "/", "LOAD"])
            || !clause.fields.is_empty() && !words.sees(&["RESUME", "REPLACE"])
        {
            return Ok(clause);
        } else if let Some(mode) = Mode::take(words) {
            match clause.route.part {
                Some(_) => clause.mode = Some(mode.unless_replacing(clause.mode.unwrap_or(mode))),
                None => control.mode = mode.unless_replacing(control.mode),
            }
        } else {
            return words.expected("WHEN, a list of fields or INTO TABLE");
        }
    }
}
