//! Keeping rejected records.
//!
//! The records go to one file exactly as the input had them, under its header, so that they can be
//! mended and loaded again. Why each was rejected goes to a CSV file beside it. Records from inputs
//! with other headers get numbered files of their own.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use longshore_core::{Origin, Reject, Result};
use serde::{Deserialize, Serialize};

use crate::reasons::{EXAMPLES, REASONS_HEADER, RejectText};
use crate::staged::{StagedFile, is_special};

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

    /// Whether a user has sent them nowhere.
    pub fn are_discarded(&self) -> bool {
        self.path == *"/dev/null"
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
        rejects.chunk_by(|a, b| Arc::ptr_eq(&a.origin, &b.origin)).try_for_each(|alike| {
            let mut text = RejectText::default();
            alike.iter().for_each(|reject| text.push(reject));
            self.keep_text(text)
        })
    }

    /// The same for rejects that are spelled out already.
    pub fn keep_text(&mut self, RejectText { origin, records, reasons, examples }: RejectText) -> Result<()> {
        let Some(Origin { preamble, epilogue, .. }) = origin.as_deref() else { return Ok(()) };
        let position = self.records.iter().position(|(known, _)| known[0] == *preamble).unwrap_or(self.records.len());
        if position == self.records.len() {
            let mut file = self.next_file()?;
            file.write(preamble)?;
            self.records.push(([preamble.clone(), epilogue.to_vec()], file));
        }
        self.records[position].1.write(&records)?;
        self.examples.extend(examples.into_iter().take(EXAMPLES.saturating_sub(self.examples.len())));
        if self.reasons.is_none() {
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
