//! What a user may say about a file's form, by flags or by Db2's file type modifiers.

use std::path::{Path, PathBuf};

use longshore_core::{Error, Name, Result};

use crate::delimited::Dialect;
use crate::input::{Input, Location};
use crate::text::Conventions;

/// The three kinds of delimited text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// RFC 4180, with a comma unless the first lines show another delimiter.
    Csv,
    /// The same with tabs.
    Tsv,
    /// Db2's: no header, and blanks around unquoted cells do not count.
    Del,
}

impl Flavor {
    /// Its delimiter, unless something says otherwise.
    pub fn usual_delimiter(self) -> u8 {
        if self == Self::Tsv { b'\t' } else { b',' }
    }

    /// The extension that names it.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Del => "del",
        }
    }

    /// The flavor that a file's extension names, before any `.gz` or `.zst`. It is CSV if none.
    pub fn of_path(path: &Path) -> Self {
        let name = path.to_string_lossy().to_ascii_lowercase();
        match name.rsplit('.').find(|extension| !["gz", "gzip", "zst", "zstd"].contains(extension)) {
            Some("tsv" | "tab") => Self::Tsv,
            Some("del") => Self::Del,
            _ => Self::Csv,
        }
    }
}

/// How to read or write a file. What is `None` is found out from the input's first lines.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether input must be IXF. Otherwise its first bytes tell.
    pub expects_ixf: bool,
    /// The folders of LOB and XML side files, if they are not beside the input.
    pub side_folders: Vec<PathBuf>,
    /// The kind of text.
    pub flavor: Flavor,
    /// What stands between cells.
    pub delimiter: Option<u8>,
    /// What stands around cells, if anything may.
    pub quote: Option<u8>,
    /// Whether two quotes inside quotes stand for one.
    pub doubled_quotes: bool,
    /// Whether blanks around unquoted cells are data also in DEL, and under a header like `a, b`.
    pub keep_blanks: bool,
    /// Unquoted text that stands for NULL, beside the empty cell.
    pub null: Option<String>,
    /// Whether the first record names the columns.
    pub header: Option<bool>,
    /// Lines to pass over at the top of each input.
    pub skip: Option<u64>,
    /// The column that each cell goes to, or `None` for a cell to ignore.
    pub columns: Option<Vec<Option<Name>>>,
    /// How values are spelled.
    pub conventions: Conventions,
    /// The longest record, in bytes.
    pub max_record: usize,
    /// The bytes that a worker takes at a time.
    pub chunk: usize,
}

impl Options {
    /// The default for [`Self::max_record`].
    pub const MAX_RECORD: usize = 32 << 20;
    /// The default for [`Self::chunk`].
    pub const CHUNK: usize = 4 << 20;
    /// The most that either may be, so that a chunk's columns fit Arrow's 32-bit offsets.
    pub const LARGEST: usize = 512 << 20;

    /// The defaults of a flavor.
    pub fn new(flavor: Flavor) -> Self {
        Self {
            expects_ixf: false,
            side_folders: Vec::new(),
            flavor,
            delimiter: None,
            quote: Some(b'"'),
            doubled_quotes: true,
            keep_blanks: false,
            null: None,
            header: None,
            skip: None,
            columns: None,
            conventions: Conventions { del: flavor == Flavor::Del, ..Conventions::PLAIN },
            max_record: Self::MAX_RECORD,
            chunk: Self::CHUNK,
        }
    }

    /// The dialect with this delimiter and line end.
    pub fn dialect(&self, delimiter: u8, newline: u8) -> Dialect {
        let (trims, null) =
            (self.flavor == Flavor::Del && !self.keep_blanks, self.null.clone().map(String::into_bytes));
        Dialect {
            delimiter,
            quote: self.quote,
            doubled_quotes: self.doubled_quotes,
            newline,
            trims,
            spaced: false,
            null,
        }
    }

    /// Opens an input, converted as a whole if its code page could hide a delimiter.
    pub(crate) fn open(&self, location: &Location) -> Result<Input> {
        let delimiters = [self.delimiter.unwrap_or(b'|'), self.quote.unwrap_or(0)];
        Input::open(location, self.chunk, self.conventions.codepage.hiding(&delimiters))
    }

    /// Applies a MODIFIED BY list, such as `coldel| keepblanks dateformat="DD/MM/YYYY"`.
    pub fn modify(&mut self, modifiers: &str) -> Result<()> {
        let mut rest = modifiers.trim_start();
        while !rest.is_empty() {
            let word = rest.find(char::is_whitespace).unwrap_or(rest.len());
            let quoted_value =
                rest[..word].find("=\"").and_then(|equals| Some(equals + 3 + rest[equals + 2..].find('"')?));
            let (modifier, later) = rest.split_at(quoted_value.unwrap_or(word));
            self.apply(modifier)?;
            rest = later.trim_start();
        }
        Ok(())
    }

    fn apply(&mut self, modifier: &str) -> Result<()> {
        let lower = modifier.to_ascii_lowercase();
        let glued = |keyword: &str| lower.starts_with(keyword).then(|| &modifier[keyword.len()..]);
        if let Some(delimiter) = glued("coldel") {
            self.delimiter = Some(parse_delimiter(delimiter)?);
        } else if let Some(quote) = glued("chardel") {
            self.quote = Some(parse_delimiter(if quote == "''" { "'" } else { quote })?);
        } else if let Some(point) = glued("decpt") {
            self.conventions.point = parse_delimiter(point)?;
        } else {
            let value = modifier.split_once('=').map(|(_, value)| value.trim_matches('"'));
            match (lower.split('=').next().unwrap_or_default(), value) {
                ("nochardel", None) => self.quote = None,
                ("nodoubledel", None) => self.doubled_quotes = false,
                ("keepblanks", None) => self.keep_blanks = true,
                ("codepage", Some(name)) => self.conventions.codepage = name.parse()?,
                ("dateformat", Some(pattern)) => self.conventions.date = Some(pattern.parse()?),
                ("timeformat", Some(pattern)) => self.conventions.time = Some(pattern.parse()?),
                ("timestampformat", Some(pattern)) => self.conventions.timestamp = Some(pattern.parse()?),
                // These ask for what always happens, or tune only Db2's own speed and storage.
                (
                    "delprioritychar" | "noeofchar" | "datesiso" | "decplusblank" | "striplzeros" | "fastparse"
                    | "anyorder" | "norowwarnings",
                    None,
                ) => {}
                (
                    "indexfreespace" | "pagefreespace" | "totalfreespace" | "cdeanalyzefrequency" | "maxanalyzesize",
                    Some(_),
                ) => {}
                _ => {
                    return Err(Error::usage(format!(
                        "the modifier {modifier:?} is not supported; docs/loading.md lists those that are"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Refuses options that contradict one another.
    pub fn validate(&self) -> Result<()> {
        let point = Some(self.conventions.point);
        if self.quote.is_some() && (self.quote == self.delimiter || self.quote == point) {
            return Err(Error::usage("the quote must differ from the delimiter and from the decimal point"));
        }
        if [self.quote, point].contains(&Some(b' ')) || b"0123456789+-eE".contains(&self.conventions.point) {
            return Err(Error::usage(
                "the quote and the decimal point cannot be a blank, and the decimal point cannot be part of a number",
            ));
        }
        if ![self.chunk, self.max_record].iter().all(|size| (1..=Self::LARGEST).contains(size)) {
            return Err(Error::usage("--chunk-size and --max-record-size must be from 1 byte to 512 MiB"));
        }
        Ok(())
    }
}

/// One ASCII character, given as itself, as `\t` or `tab`, or in hexadecimal as `0x7C` or `X7C`.
pub fn parse_delimiter(text: &str) -> Result<u8> {
    let byte = match (text.as_bytes(), text.to_ascii_lowercase().as_str()) {
        (&[byte], _) => Some(byte),
        (_, "\\t" | "tab") => Some(b'\t'),
        (_, lower) => lower
            .strip_prefix("0x")
            .or(lower.strip_prefix('x'))
            .and_then(|digits| u8::from_str_radix(digits.trim_matches('\''), 16).ok()),
    };
    byte.filter(|byte| byte.is_ascii() && !b"\0\n\r".contains(byte)).ok_or_else(|| {
        Error::usage(format!(
            "{text:?} is no delimiter; give one ASCII character that does not end a line, or its code such as 0x09"
        ))
    })
}
