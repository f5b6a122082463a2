//! Db2's file type modifiers.

use longshore_core::{Error, Result};

use super::{Format, Handling, Options, parse_delimiter};
use crate::CodePage;
use crate::binary::Form;
use crate::fixed::Framing;
use crate::text::ImpliedPoint;
use crate::words::Words;

/// These ask for what always happens, or tune only Db2's own speed, storage and messages.
const WITHOUT_EFFECT: [&str; 20] = [
    "anyorder",
    "cdeanalyzefrequency=",
    "compound=",
    "delprioritychar",
    "dumpfileaccessall",
    "fastparse",
    "forcecreate",
    "indexfreespace=",
    "indexixf",
    "indexschema=",
    "maxanalyzesize=",
    "no_type_id",
    "nochecklengths",
    "noeofchar",
    "noheader",
    "norowwarnings",
    "pagefreespace=",
    "subtableconvert",
    "totalfreespace=",
    "xmlnodeclaration",
];
const NOT_HONOURED: [&str; 4] = ["lobsinsepfiles", "xmlinsepfiles", "seclabelchar", "seclabelname"];

/// Sets what two modifiers must not set differently.
fn once<T: PartialEq>(setting: &mut Option<T>, value: T, modifier: &str) -> Result<()> {
    match setting.replace(value).filter(|earlier| Some(earlier) != setting.as_ref()) {
        Some(_) => Err(Error::usage(format!("the modifier {modifier} contradicts an earlier one"))),
        None => Ok(()),
    }
}

impl Options {
    /// Applies a MODIFIED BY list, such as `coldel| keepblanks dateformat="DD/MM/YYYY"`.
    pub fn modify(&mut self, modifiers: &str) -> Result<()> {
        let mut words = Words::new(modifiers);
        self.modify_each(std::iter::from_fn(|| (!words.is_done()).then(|| words.run())).collect())
    }

    /// The same for modifiers that are already apart.
    pub fn modify_each(&mut self, mut modifiers: Vec<&str>) -> Result<()> {
        // A delimiter in hexadecimal is in the file's code page.
        modifiers.sort_by_key(|modifier| !modifier.to_ascii_lowercase().starts_with("codepage="));
        modifiers.into_iter().try_for_each(|modifier| self.apply(modifier))
    }

    /// One ASCII character, which in hexadecimal is a byte of the file.
    pub(crate) fn character(&self, text: &str) -> Result<u8> {
        let codepage = self.conventions.codepage;
        match super::hexadecimal_byte(text).filter(|_| codepage.is_ebcdic()) {
            Some(byte) => parse_delimiter(&codepage.decode(&[byte]).unwrap_or_default()),
            // Db2's command line has a quote written twice.
            None => parse_delimiter(if let "''" | "\"\"" = text { &text[1..] } else { text }),
        }
    }

    fn apply(&mut self, modifier: &str) -> Result<()> {
        let lower = modifier.to_ascii_lowercase();
        let glued = |keyword: &str| lower.starts_with(keyword).then(|| &modifier[keyword.len()..]);
        let (keyword, value) = modifier.split_at(modifier.find('=').map_or(modifier.len(), |equals| equals + 1));
        let (keyword, value) = (&lower[..keyword.len()], value.trim_matches('"'));
        if let Some(delimiter) = glued("coldel") {
            self.delimiter = Some(self.character(delimiter)?);
        } else if let Some(quote) = glued("chardel") {
            self.quote = Some(self.character(quote)?);
        } else if let Some(point) = glued("decpt") {
            self.conventions.point = self.character(point)?;
        } else if NOT_HONOURED.contains(&keyword) {
            return Err(Error::usage(format!("the modifier {modifier} is not supported")).coded(("SQL3526N", "")));
        } else if !(WITHOUT_EFFECT.contains(&keyword)
            || self.apply_to_values(keyword, value)?
            || self.apply_to_columns(keyword)?
            || self.apply_to_asc(keyword, value)?)
        {
            return Err(Error::usage(format!("{modifier:?} is no modifier; docs/formats.md lists them"))
                .coded(("SQL3016N", "")));
        }
        Ok(())
    }

    /// Returns whether the modifier is one of its kind, as do its siblings.
    fn apply_to_values(&mut self, keyword: &str, value: &str) -> Result<bool> {
        let conventions = &mut self.conventions;
        match keyword {
            "nochardel" => self.quote = None,
            "nodoubledel" => self.doubled_quotes = false,
            "keepblanks" => self.keep_blanks = true,
            "codepage=" => self.set_codepage(value.parse()?),
            "forcein" => self.forces_codepage = true,
            "dateformat=" => conventions.date = Some(value.parse()?),
            "timeformat=" => conventions.time = Some(value.parse()?),
            "timestampformat=" => conventions.timestamp = Some(value.parse()?),
            "implieddecimal" => conventions.implied = ImpliedPoint::OfColumn,
            "datesiso" => self.style.iso_dates = true,
            "decplusblank" => self.style.blank_plus = true,
            "striplzeros" => self.style.no_leading_zeros = true,
            "lobsinfile" => self.lobs_in_files = true,
            "xmlchar" => self.xml = Some(Form::Text),
            "xmlgraphic" => self.xml = Some(Form::Graphic),
            "dumpfile=" if !value.is_empty() => self.dump_file = Some(value.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn apply_to_columns(&mut self, keyword: &str) -> Result<bool> {
        let rules = &mut self.rules;
        let kinds = [
            ("identity", &mut rules.identity),
            ("generated", &mut rules.expression),
            ("rowchangetimestamp", &mut rules.row_change),
            ("period", &mut rules.period),
            ("transactionid", &mut rules.transaction),
        ];
        let handling = kinds.into_iter().find_map(|(kind, setting)| Some((keyword.strip_prefix(kind)?, setting)));
        match (keyword, handling) {
            (_, Some(("ignore", setting))) => once(setting, Handling::Ignore, keyword)?,
            (_, Some(("missing", setting))) => once(setting, Handling::Missing, keyword)?,
            (_, Some(("override", setting))) => once(setting, Handling::Override, keyword)?,
            ("implicitlyhiddeninclude", _) => once(&mut rules.has_hidden, true, keyword)?,
            ("implicitlyhiddenmissing", _) => once(&mut rules.has_hidden, false, keyword)?,
            ("usedefaults", _) => rules.uses_defaults = true,
            ("nodefaults", _) => rules.no_defaults = true,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn apply_to_asc(&mut self, keyword: &str, value: &str) -> Result<bool> {
        match keyword {
            "reclen=" => {
                let length = value.parse().ok().filter(|length| (1..=Self::LARGEST).contains(length));
                self.framing = Some(Framing::Length(length.ok_or_else(|| Error::usage("reclen= takes a length"))?));
                return Ok(true);
            }
            "nullindchar=" => self.asc.null_mark = Some(self.character(value)?),
            "striptblanks" => once(&mut self.asc.stripped, b' ', keyword)?,
            "striptnulls" => once(&mut self.asc.stripped, 0, keyword)?,
            "binarynumerics" => self.asc.binary_numbers = true,
            "packeddecimal" => once(&mut self.asc.decimals, Form::Packed, keyword)?,
            "zoneddecimal" => once(&mut self.asc.decimals, Form::Zoned, keyword)?,
            "usegraphiccodepage" => self.asc.double_byte_graphics = true,
            _ => return Ok(false),
        }
        match self.format {
            Format::Asc => Ok(true),
            _ => {
                Err(Error::usage(format!("the modifier {keyword}{value} is only for ASC files"))
                    .coded(("SQL3526N", "")))
            }
        }
    }

    /// States the code page.
    pub fn set_codepage(&mut self, codepage: CodePage) {
        (self.conventions.codepage, self.states_codepage) = (codepage, true);
    }
}
