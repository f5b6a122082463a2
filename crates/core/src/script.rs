//! Reading the text that people write to drive a job: statements, task files and lists.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{IoContext, Result};

/// The script in a file.
pub fn read_script(path: &Path) -> Result<String> {
    File::open(path).and_then(script_of).doing("read", path)
}

/// A script without its byte order mark. If carriage returns end its lines they become line feeds,
/// or its first comment would hide all that follows.
pub fn script_of(input: impl Read) -> io::Result<String> {
    let whole = io::read_to_string(input)?;
    let text = whole.trim_start_matches('\u{FEFF}');
    Ok(if text.trim_end().contains('\n') { text.into() } else { text.replace("\r\n", "\n").replace('\r', "\n") })
}
