//! The options of LOAD DATA, and each INTO TABLE.

use longshore_core::{Error, Name, Result};
use serde::{Deserialize, Serialize};

use super::Route;
use super::condition::{Condition, read_condition};
use super::field::{FieldSpec, read_field};
use crate::fixed::{Control, Mode};
use crate::words::Words;
use crate::{CodePage, Format, Options};

/// One INTO TABLE.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clause {
    /// Its position among the tables.
    pub table: usize,
    pub when: Option<Condition>,
    /// None at all are the table's own columns.
    pub fields: Vec<FieldSpec>,
    pub ignores_fields: bool,
    /// What it says instead of the statement.
    pub route: Route,
    mode: Option<Mode>,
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

    /// What it means after another. REPLACE may stand beside RESUME NO.
    fn after(self, earlier: Option<Self>) -> Result<Self> {
        match (earlier.unwrap_or(self), self) {
            (Self::Replace, Self::ExpectEmpty) | (Self::ExpectEmpty, Self::Replace) => Ok(Self::Replace),
            (earlier, _) if earlier == self => Ok(self),
            _ => Err(Error::refused("RESUME YES cannot stand with REPLACE or RESUME NO")),
        }
    }
}

impl Control {
    /// Takes over the mode and the data sets of clauses without a PART, which load in one pass.
    fn adopt_clauses(&mut self, stated: Option<Mode>) -> Result<()> {
        let of_clause = |clause: &Clause| {
            Ok((clause.mode.map_or(Ok(self.mode), |own| own.after(stated))?, clause.route.clone().or(&self.route)))
        };
        let mut all = self.clauses.iter().map(of_clause).collect::<Result<Vec<_>>>()?;
        all.dedup();
        let Ok([shared]) = <[_; 1]>::try_from(all) else {
            return Err(Error::refused(
                "the tables of one LOAD share its REPLACE or RESUME and its data sets; state those before the first INTO TABLE",
            ));
        };
        (self.mode, self.route) = shared;
        Ok(())
    }
}

impl Options {
    pub(crate) fn read_load_data(&mut self, words: &mut Words, control: &mut Control, schema: &Name) -> Result<()> {
        let mut stated_mode = None;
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
                control.has_utf16_graphics = matches!(pages.get(2), Some(1200 | 13_488));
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
                control.mode = mode.after(stated_mode)?;
                stated_mode = Some(control.mode);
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
            let table = control.position_of(words.table_in(schema)?);
            control.clauses.push(read_clause(words, table)?);
        }
        if control.has_parts() {
            return Ok(());
        }
        control.adopt_clauses(stated_mode)?;
        self.take_columns(control)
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
            _ => {
                return Err(Error::refused(
                    "FORMAT DELIMITED is supported for one table, without conditions, constants, STRIP, LOB files or a scale after DECIMAL EXTERNAL",
                ));
            }
        }
        Ok(())
    }
}

fn read_clause(words: &mut Words, table: usize) -> Result<Clause> {
    let mut clause =
        Clause { table, when: None, fields: Vec::new(), ignores_fields: false, route: Route::default(), mode: None };
    loop {
        if words.take_any(&["IGNOREFIELDS YES", "IGNOREFIELDS ( YES )"]) {
            clause.ignores_fields = true;
        } else if words.take("WHEN") {
            clause.when = Some(read_condition(words)?);
        } else if words.take_any(&["NUMRECS", "IGNOREFIELDS", "COPYDDN"]) {
            words.skip_item();
        } else if words.take_any(&["PREFORMAT", "REUSE", "KEEPDICTIONARY"]) || clause.route.take(words)? {
        } else if words.sees(&["("]) {
            clause.fields = words.list(read_field)?;
        } else if words.take("PART") {
            clause.route.part = Some(words.number("a part", 1..=longshore_core::MAX_PARTS)?);
        } else if words.is_done()
            || words.sees(&["INTO TABLE", ";", "/", "LOAD"])
            || !clause.fields.is_empty() && !words.sees(&["RESUME", "REPLACE"])
        {
            return Ok(clause);
        } else if let Some(mode) = Mode::take(words) {
            clause.mode = Some(mode.after(clause.mode)?);
        } else {
            return words.expected("WHEN, a list of fields or INTO TABLE");
        }
    }
}
