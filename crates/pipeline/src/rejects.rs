//! Keeping rejected records.
//!
//! The records go to one file exactly as the input had them, under its header, so that they can be
//! mended and loaded again. Why each was rejected goes to a CSV file beside it. Records from inputs
//! with other headers get numbered files of their own.

use std::fmt;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use longshore_core::{IoContext, Reject, Result};

const REASONS_HEADER: &str = "record,input,line,column,value,reason\n";
/// How many rejects are remembered for a summary.
const EXAMPLES: usize = 5;
/// A message shows this many characters of a value.
const SHOWN: usize = 60;

/// The files that hold a load's rejects.
#[derive(Clone, Debug)]
pub struct RejectPaths {
    /// The records themselves, one file per header.
    pub records: Vec<PathBuf>,
    /// Record number, input, line, column, value and reason of each.
    pub reasons: PathBuf,
}

impl fmt::Display for RejectPaths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records: Vec<_> = self.records.iter().map(|path| path.display().to_string()).collect();
        write!(f, "The records are kept in {}\nThe reasons are in {}", records.join(" and "), self.reasons.display())
    }
}

/// Files are created by the first reject.
pub struct RejectFiles {
    path: PathBuf,
    /// Each with the preamble that its records share.
    records: Vec<(Vec<u8>, Output)>,
    reasons: Option<Output>,
    examples: Vec<String>,
}

struct Output {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Output {
    fn create(path: PathBuf, preamble: &[u8]) -> Result<Self> {
        fs::create_dir_all(folder_of(&path)).doing("create the folder of", &path)?;
        let mut output =
            Self { file: BufWriter::with_capacity(1 << 16, File::create(&path).doing("create", &path)?), path };
        output.write(preamble).map(|()| output)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).doing("write", &self.path)
    }

    fn sync(&mut self) -> Result<()> {
        self.file.flush().doing("write", &self.path)?;
        if is_special(&self.path) {
            return Ok(());
        }
        self.file
            .get_ref()
            .sync_all()
            .and_then(|()| File::open(folder_of(&self.path))?.sync_all())
            .doing("write", &self.path)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// A device or a pipe, such as `/dev/null`: it has no siblings and cannot be synced.
fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

impl RejectFiles {
    /// Rejects will go to `path` and to files beside it.
    pub fn new(path: PathBuf) -> Self {
        Self { path, records: Vec::new(), reasons: None, examples: Vec::new() }
    }

    /// Empties what an earlier load left at this place, so that it is not taken for this one's.
    pub fn clear(&mut self) -> Result<()> {
        *self = Self::new(self.path.clone());
        if !is_special(&self.path) {
            Output::create(self.path.clone(), b"")?;
            drop(fs::remove_file(self.sibling("reasons.csv")));
        }
        Ok(())
    }

    fn sibling(&self, suffix: &str) -> PathBuf {
        if is_special(&self.path) { self.path.clone() } else { self.path.with_added_extension(suffix) }
    }

    /// Keeps some rejects.
    pub fn keep(&mut self, rejects: &[Reject]) -> Result<()> {
        let mut reasons = Vec::new();
        for reject in rejects {
            let preamble = &reject.origin.preamble;
            let position = self.records.iter().position(|(known, _)| known == preamble).unwrap_or(self.records.len());
            if position == self.records.len() {
                let path = if position == 0 { self.path.clone() } else { self.sibling(&(position + 1).to_string()) };
                self.records.push((preamble.clone(), Output::create(path, preamble)?));
            }
            self.records[position].1.write(&reject.bytes)?;
            write_reason(reject, &mut reasons);
            if self.examples.len() < EXAMPLES {
                self.examples.push(describe_reject(reject));
            }
        }
        if self.reasons.is_none() && !rejects.is_empty() {
            self.reasons = Some(Output::create(self.sibling("reasons.csv"), REASONS_HEADER.as_bytes())?);
        }
        self.reasons.iter_mut().try_for_each(|output| output.write(&reasons))
    }

    /// Makes what was kept durable, and says where it is if there is anything.
    pub fn sync(&mut self) -> Result<Option<RejectPaths>> {
        self.records.iter_mut().map(|(_, output)| output).chain(&mut self.reasons).try_for_each(Output::sync)?;
        let records = self.records.iter().map(|(_, output)| output.path.clone()).collect();
        Ok(self.reasons.as_ref().map(|reasons| RejectPaths { records, reasons: reasons.path.clone() }))
    }

    /// The first few rejects, a line each.
    pub fn examples(&self) -> &[String] {
        &self.examples
    }
}

fn write_reason(reject: &Reject, out: &mut Vec<u8>) {
    let (record, line) = (reject.record.to_string(), reject.line.map(|line| line.to_string()));
    let cells = [
        Some(&record),
        Some(&reject.origin.name),
        line.as_ref(),
        reject.column.as_ref(),
        reject.value.as_ref(),
        Some(&reject.reason),
    ];
    for cell in cells {
        match cell {
            Some(text) if text.is_empty() || text.contains([',', '"', '\n', '\r']) => {
                out.push(b'"');
                out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
                out.push(b'"');
            }
            Some(text) => out.extend_from_slice(text.as_bytes()),
            None => {}
        }
        out.push(b',');
    }
    out.pop();
    out.push(b'\n');
}

/// One line that names a reject's record, column, value and reason. The value is shortened, and
/// escaped so that it cannot act on a terminal.
fn describe_reject(reject: &Reject) -> String {
    let line = reject.line.map(|line| format!(" ({}, line {line})", reject.origin.name)).unwrap_or_default();
    let column = reject.column.as_ref().map(|column| format!(", column {column}")).unwrap_or_default();
    let value = reject.value.as_ref().map(|value| {
        let shown: String = value.chars().take(SHOWN).collect();
        format!(", value {shown:?}{}", if shown.len() < value.len() { "…" } else { "" })
    });
    format!("record {}{line}{column}{}: {}", reject.record, value.unwrap_or_default(), reject.reason)
}
