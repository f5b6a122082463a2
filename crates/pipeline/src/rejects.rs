//! Keeping rejected records.
//!
//! The records go to one file exactly as the input had them, under its header, so that they can be
//! mended and loaded again. Why each was rejected goes to a CSV file beside it. Records from inputs
//! with other headers get numbered files of their own.

use std::fmt;
use std::path::{Path, PathBuf};

use longshore_core::{Reject, Result};
use serde::{Deserialize, Serialize};

use crate::staged::{StagedFile, is_special};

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

/// A load's rejects on their way to disk.
pub struct RejectFiles {
    path: PathBuf,
    /// The first file of records, until it gets one.
    unused: Option<StagedFile>,
    /// Each with the preamble and the epilogue that its records share.
    records: Vec<([Vec<u8>; 2], StagedFile)>,
    reasons: Option<StagedFile>,
    examples: Vec<String>,
}

/// What [`RejectFiles::save`] has copied.
#[derive(Debug, Serialize, Deserialize)]
pub struct SavedRejects {
    records: Vec<([Vec<u8>; 2], u64)>,
    reasons: Option<u64>,
    examples: Vec<String>,
}

impl RejectFiles {
    /// Rejects will go to `path` and to files beside it, if there are any.
    pub fn if_needed(path: PathBuf) -> Self {
        Self { path, unused: None, records: Vec::new(), reasons: None, examples: Vec::new() }
    }

    /// The same at a place that a user named. It is tried at once, and with no rejects it ends up
    /// empty, so that an earlier load's are not taken for this one's.
    pub fn at(path: PathBuf) -> Result<Self> {
        // A reader that closes `-` has seen enough, and ends a command with success. One of rejects must fail it.
        let path = if path == *"-" { "/dev/stdout".into() } else { path };
        Ok(Self { unused: Some(StagedFile::create(path.clone())?), ..Self::if_needed(path) })
    }

    /// Gives the files another extension, unless a user has named them or they have records.
    pub fn prefer_extension(&mut self, extension: &str) {
        if self.unused.is_none() && self.records.is_empty() {
            self.path.set_extension(extension);
        }
    }

    fn sibling(&self, suffix: &str) -> PathBuf {
        if is_special(&self.path) { self.path.clone() } else { self.path.with_added_extension(suffix) }
    }

    fn next_file(&mut self) -> Result<StagedFile> {
        let number = self.records.len() + 1;
        let path = if number == 1 { self.path.clone() } else { self.sibling(&number.to_string()) };
        self.unused.take().map_or_else(|| StagedFile::create(path), Ok)
    }

    /// Copies what has been kept to a folder, from which a later load can go on.
    pub fn save(&mut self, folder: &Path) -> Result<SavedRejects> {
        let save = |(number, (ends, file)): (usize, &mut ([Vec<u8>; 2], StagedFile))| {
            Ok((ends.clone(), file.save(&folder.join(number.to_string()))?))
        };
        Ok(SavedRejects {
            records: self.records.iter_mut().enumerate().map(save).collect::<Result<_>>()?,
            reasons: self.reasons.as_mut().map(|file| file.save(&folder.join("reasons"))).transpose()?,
            examples: self.examples.clone(),
        })
    }

    /// Begins with those copies.
    pub fn restore(&mut self, saved: SavedRejects, folder: &Path) -> Result<()> {
        for (number, (ends, length)) in saved.records.into_iter().enumerate() {
            let mut file = self.next_file()?;
            file.restore(&folder.join(number.to_string()), length)?;
            self.records.push((ends, file));
        }
        if let Some(length) = saved.reasons {
            let file = StagedFile::create(self.sibling("reasons.csv"))?;
            self.reasons.insert(file).restore(&folder.join("reasons"), length)?;
        }
        self.examples = saved.examples;
        Ok(())
    }

    /// Keeps some rejects.
    pub fn keep(&mut self, rejects: &[Reject]) -> Result<()> {
        let mut reasons = Vec::new();
        for reject in rejects {
            let preamble = &reject.origin.preamble;
            let position =
                self.records.iter().position(|(known, _)| known[0] == *preamble).unwrap_or(self.records.len());
            if position == self.records.len() {
                let mut file = self.next_file()?;
                file.write(preamble)?;
                self.records.push(([preamble.clone(), reject.origin.epilogue.into()], file));
            }
            self.records[position].1.write(&reject.bytes)?;
            write_reason(reject, &mut reasons);
            if self.examples.len() < EXAMPLES {
                self.examples.push(describe_reject(reject));
            }
        }
        if self.reasons.is_none() && !rejects.is_empty() {
            let file = StagedFile::create(self.sibling("reasons.csv"))?;
            self.reasons.insert(file).write(REASONS_HEADER.as_bytes())?;
        }
        self.reasons.iter_mut().try_for_each(|output| output.write(&reasons))
    }

    /// Makes what was kept durable, and says where it is if there is anything.
    pub fn finish(&mut self) -> Result<Option<RejectPaths>> {
        if let Some(unused) = self.unused.take()
            && !is_special(&unused.finish()?)
        {
            drop(std::fs::remove_file(self.sibling("reasons.csv")));
        }
        let records = self
            .records
            .drain(..)
            .map(|([_, epilogue], mut file)| file.write(&epilogue).and_then(|()| file.finish()))
            .collect::<Result<_>>()?;
        self.reasons.take().map(|reasons| Ok(RejectPaths { records, reasons: reasons.finish()? })).transpose()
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
            Some(text)
                if text.is_empty()
                    || text.bytes().fold(false, |any, byte| any | matches!(byte, b',' | b'"' | b'\n' | b'\r')) =>
            {
                out.push(b'"');
                for piece in text.split_inclusive('"') {
                    out.extend_from_slice(piece.as_bytes());
                    out.extend(piece.ends_with('"').then_some(b'"'));
                }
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

/// A value for a message: in quotes, shortened, and escaped so that it cannot act on a terminal.
pub fn excerpt(value: &str) -> String {
    let shown: String = value.chars().take(SHOWN).collect();
    format!("{shown:?}{}", if shown.len() < value.len() { "…" } else { "" })
}

/// One line that names a reject's record, column, value and reason.
fn describe_reject(reject: &Reject) -> String {
    let line = reject.line.map(|line| format!(" ({}, line {line})", reject.origin.name)).unwrap_or_default();
    let column = reject.column.as_ref().map(|column| format!(", column {column}")).unwrap_or_default();
    let value = reject.value.as_ref().map(|value| format!(", value {}", excerpt(value)));
    format!("record {}{line}{column}{}: {}", reject.record, value.unwrap_or_default(), reject.reason)
}
