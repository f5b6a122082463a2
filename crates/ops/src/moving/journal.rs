//! What a move has found and done, so that another can go on from there.
//!
//! A table's rows arrive in one commit. So whether they have is seen in the target itself, by comparing
//! its count with the one from before, even if the move died before it could note that.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use longshore_core::{Error, IoContext, Result, TableName};
use serde::{Deserialize, Serialize};

use super::Existing;
use super::digest::Sum;

/// A table of the target as the first run found it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Found {
    pub exists: bool,
    /// What was to become of its rows.
    pub existing: Option<Existing>,
    /// The rows that stay in it.
    pub kept: Sum,
    /// The statements that drop its foreign keys for the move, and that add them again.
    pub foreign_keys: Vec<(String, String)>,
    /// The same for those that an unfinished move had dropped before.
    #[serde(default)]
    pub still_dropped: Vec<(String, String)>,
    /// In a live target, the tables of the move that all those refer to.
    pub parents: Option<Vec<TableName>>,
}

impl Found {
    pub fn is_replaced(&self) -> bool {
        self.exists && self.existing == Some(Existing::Replace)
    }
}

#[derive(Serialize, Deserialize)]
enum Line {
    Found(HashMap<String, Found>),
    Done(String),
}

pub struct Journal {
    path: PathBuf,
    file: Option<File>,
    /// Whether this run goes on from an earlier one.
    pub resumes: bool,
    /// What the last run has found, by the tables' names.
    pub found: HashMap<String, Found>,
    /// The steps that it has done.
    done: HashSet<String>,
}

impl Journal {
    /// `identity` tells a move from any other.
    pub fn open(identity: &str, resumes: bool) -> Result<Self> {
        let path =
            crate::state_folder().join(format!("move-{:016x}.jsonl", xxhash_rust::xxh3::xxh3_64(identity.as_bytes())));
        let text = if path.exists() { fs::read_to_string(&path).doing("read", &path)? } else { String::new() };
        let mut journal = Self { path, file: None, resumes, found: HashMap::new(), done: HashSet::new() };
        // The last line may be cut off.
        for line in text.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match line {
                Line::Found(found) => journal.found.extend(found),
                Line::Done(step) => drop(journal.done.insert(step)),
            }
        }
        journal.resumes &= !journal.found.is_empty();
        Ok(journal)
    }

    /// Whether an earlier run has done a step.
    pub fn has_done(&self, kind: &str, subject: impl Display) -> bool {
        self.done.contains(&format!("{kind} {subject}"))
    }

    /// Notes, durably, what has been found. Until the process ends, no other runs the same move.
    pub fn begin(&mut self, found: HashMap<String, Found>) -> Result<()> {
        let (path, folder) = (&self.path, self.path.parent().unwrap_or(&self.path));
        let file = fs::create_dir_all(folder)
            .and_then(|()| File::options().create(true).append(true).mode(0o600).open(path))
            .doing("create", path)?;
        file.try_lock().map_err(|_| Error::refused("the same move is under way in another process"))?;
        if !self.resumes {
            self.done.clear();
            file.set_len(0).doing("write", path)?;
        }
        self.file = Some(file);
        self.write(&Line::Found(found))?;
        self.file.iter().try_for_each(File::sync_data).doing("write", &self.path)
    }

    fn write(&self, line: &Line) -> Result<()> {
        let text = format!("\n{}", serde_json::to_string(line).map_err(Error::refused)?);
        self.file.iter().try_for_each(|mut file| file.write_all(text.as_bytes())).doing("write", &self.path)
    }

    /// A step whose note is lost is only done again.
    pub fn note(&self, kind: &str, subject: &str) -> Result<()> {
        self.write(&Line::Done(format!("{kind} {subject}")))
    }
}
