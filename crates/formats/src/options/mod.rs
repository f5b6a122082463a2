//! What a user may say about a file's form, by flags or by Db2's file type modifiers.

mod format;
mod method;
mod modifiers;

use std::path::PathBuf;
use std::time::SystemTime;

use longshore_core::{Error, Name, Result};
use serde::{Deserialize, Serialize};

pub use self::format::{Compression, Format};
pub use self::method::{Method, Place};
use crate::CodePage;
use crate::binary::Form;
use crate::delimited::{Db2Style, Dialect};
use crate::fixed::{AscOptions, Control, Framing};
use crate::text::{Conventions, ImpliedPoint};

/// What an input has for a generated column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Handling {
    /// A cell, which is not used.
    Ignore,
    /// No cell.
    Missing,
    /// A cell, which is loaded as it is.
    Override,
}

/// How a load fills the table's columns.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    /// Whether Db2's lenient rules hold: strings and fractions are cut, a bad number is NULL, and a
    /// record may have any number of cells.
    pub lenient: bool,
    /// The moment that defaults and generated columns take, unless that is the present one.
    pub now: Option<SystemTime>,
    pub(crate) uses_defaults: bool,
    pub(crate) no_defaults: bool,
    pub(crate) identity: Option<Handling>,
    pub(crate) expression: Option<Handling>,
    pub(crate) row_change: Option<Handling>,
    pub(crate) period: Option<Handling>,
    pub(crate) transaction: Option<Handling>,
    /// Whether hidden columns have cells. If this is not said, the number of cells tells.
    pub(crate) has_hidden: Option<bool>,
}

/// How to read or write a file. What is `None` is found out from the input's first lines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    /// The format. IXF and Parquet are known by their first bytes, unless this says fixed records.
    pub format: Format,
    /// The folders of LOB and XML side files, if they are not beside the file.
    pub side_folders: Vec<PathBuf>,
    /// What an export's LOB and XML side files are named for, if not for the file.
    pub side_names: [Option<String>; 2],
    /// Whether LOB values are in side files.
    pub lobs_in_files: bool,
    /// Whether XML in side files is in the file's code page or in UTF-16, and not in UTF-8.
    pub xml: Option<Form>,
    /// Where `dumpfile=` sends rejects.
    pub dump_file: Option<PathBuf>,
    /// Which fields are loaded.
    pub method: Option<Method>,
    /// How columns are filled.
    pub rules: Rules,
    /// What separates fixed records.
    pub framing: Option<Framing>,
    /// What the modifiers of ASC say.
    pub asc: AscOptions,
    /// The z/OS statement that describes the records.
    pub control: Option<Control>,
    /// What those of an export to DEL say.
    pub style: Db2Style,
    /// Whether the code page was stated.
    pub states_codepage: bool,
    /// Whether it overrules those in an IXF file.
    pub forces_codepage: bool,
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
    /// The column that each cell, or each field of the method, goes to; or `None` for a cell to ignore.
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

    /// The defaults of a format.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            side_folders: Vec::new(),
            side_names: [None, None],
            lobs_in_files: false,
            xml: None,
            dump_file: None,
            method: None,
            rules: Rules::default(),
            framing: None,
            asc: AscOptions::default(),
            control: None,
            style: Db2Style::default(),
            states_codepage: false,
            forces_codepage: false,
            delimiter: None,
            quote: Some(b'"'),
            doubled_quotes: true,
            keep_blanks: false,
            null: None,
            header: None,
            skip: None,
            columns: None,
            conventions: Conventions { del: format == Format::Del, ..Conventions::PLAIN },
            max_record: Self::MAX_RECORD,
            chunk: Self::CHUNK,
        }
    }

    /// Changes the format, and what follows from it.
    pub fn set_format(&mut self, format: Format) {
        (self.format, self.conventions.del) = (format, format == Format::Del);
    }

    /// The dialect with this delimiter and line end.
    pub fn dialect(&self, delimiter: u8, newline: u8) -> Dialect {
        let (trims, null) =
            (self.format == Format::Del && !self.keep_blanks, self.null.clone().map(String::into_bytes));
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

    /// The code page of XML in side files.
    pub(crate) fn xml_codepage(&self) -> CodePage {
        match self.xml {
            None => CodePage::Utf8,
            Some(Form::Graphic) => CodePage::utf16(),
            Some(_) => self.conventions.codepage,
        }
    }

    /// Refuses options that contradict one another.
    pub fn validate(&self) -> Result<()> {
        let point = Some(self.conventions.point);
        if [Some(self.delimiter.unwrap_or(self.format.usual_delimiter())), point].contains(&self.quote) {
            return Err(Error::usage("the quote must differ from the delimiter and from the decimal point"));
        }
        if [self.quote, point].contains(&Some(b' ')) || b"0123456789+-eE".contains(&self.conventions.point) {
            return Err(Error::usage(
                "the quote and the decimal point cannot be a blank, and the decimal point cannot be part of a number",
            ));
        }
        if self.format.is_delimited() && self.framing.is_some() {
            return Err(Error::usage(
                "only fixed records have a framing or a record length; pass --method L or --control",
            ));
        }
        if matches!(self.method, Some(Method::Locations(_))) != (self.format == Format::Asc) && self.method.is_some() {
            return Err(Error::usage("METHOD L is for ASC, and ASC takes no other"));
        }
        if self.asc.decimals == Some(Form::Packed) && self.conventions.implied != ImpliedPoint::None {
            return Err(Error::usage("implieddecimal and packeddecimal exclude each other"));
        }
        if ![self.chunk, self.max_record].iter().all(|size| (1..=Self::LARGEST).contains(size)) {
            return Err(Error::usage("--chunk-size and --max-record-size must be from 1 byte to 512 MiB"));
        }
        Ok(())
    }
}

fn hexadecimal_byte(text: &str) -> Option<u8> {
    let digits = text.strip_prefix('0').unwrap_or(text).strip_prefix(['x', 'X'])?;
    u8::from_str_radix(digits.trim_matches('\''), 16).ok()
}

/// One ASCII character, given as itself, as `\t` or `tab`, or in hexadecimal as `0x7C` or `X7C`.
pub fn parse_delimiter(text: &str) -> Result<u8> {
    let byte = match (text.as_bytes(), text.to_ascii_lowercase().as_str()) {
        (&[byte], _) => Some(byte),
        (_, "\\t" | "tab") => Some(b'\t'),
        _ => hexadecimal_byte(text),
    };
    byte.filter(|byte| byte.is_ascii() && !b"\0\n\r".contains(byte)).ok_or_else(|| {
        Error::usage(format!(
            "{text:?} is no delimiter; give one ASCII character that does not end a line, or its code such as 0x09"
        ))
    })
}
