//! Where a load's rejects go, and how many it may have.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use longshore_core::{ColumnType, Error, Reject, Result};
use longshore_formats::input::Location;
use longshore_formats::text::now_as;
use longshore_pipeline::{Counts, RejectFiles, SavedRejects};

use super::{Destination, LoadRequest, OnRejects, RejectLimit};
use crate::generate::OUT_OF_RANGE;

/// A REPLACE that rejects more has probably misread its input, and would destroy good rows.
const REPLACE_LIMIT: RejectLimit = RejectLimit::Percent(1.0);

pub struct Rejects {
    pub files: RejectFiles,
    limit: Option<RejectLimit>,
    limit_name: &'static str,
    count: u64,
    /// Those of them that belong to another part than the one that is loaded, and so show no misreading.
    strays: Option<u64>,
    on_rejects: Option<OnRejects>,
    /// What a failure leaves.
    outcome: &'static str,
}

fn same_file(a: &Path, b: &Path) -> bool {
    a.metadata()
        .ok()
        .zip(b.metadata().ok())
        .is_some_and(|(a, b)| a.is_file() && (a.dev(), a.ino()) == (b.dev(), b.ino()))
}

/// A name with the time in it, for a file that is about a table.
pub fn unique_file_name(table: &str, extension: &str) -> String {
    let table: String = table.chars().take(60).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
    let moment = now_as(ColumnType::timestamp(6), SystemTime::now()).replace(['-', ':'], "").replace([' ', '.'], "-");
    format!("{table}-{moment}-{}.{extension}", std::process::id())
}

impl Rejects {
    /// `extension` suits the records, if no file is named for them.
    pub fn new(request: &LoadRequest, extension: &str) -> Result<Self> {
        let outcome = match &request.into {
            Destination::File(_) => "no file was written",
            Destination::Live(_, _, writing) if writing.commits_parts => "the parts that were committed stay",
            _ => "the table is unchanged",
        };
        let at = |files| {
            let mut rejects = Self {
                files,
                limit: None,
                limit_name: request.limit_name,
                count: 0,
                strays: None,
                on_rejects: None,
                outcome,
            };
            rejects.serve(request);
            rejects
        };
        let Some(path) = request.rejects.as_ref().or(request.format.dump_file.as_ref()) else {
            let (folder, name): (_, String) = match &request.into {
                Destination::Tables(tables) => (request.database.join("rejects"), tables[0].name.spelling().into()),
                Destination::Live(_, table, _) => ("longshore-rejects".into(), table.name.spelling().into()),
                Destination::File(file) => (file.folder().unwrap_or_default(), format!("{}-rejects", file.name())),
            };
            let name = unique_file_name(&name, extension);
            return Ok(at(RejectFiles::if_needed(folder.join(name))));
        };
        let is_input = |input: &Location| match input {
            Location::Path(input) => same_file(input, path),
            Location::Stdin => same_file(Path::new("/dev/stdin"), path),
            Location::Command(_) => false,
        };
        if request.inputs.iter().any(is_input) {
            return Err(Error::usage(format!(
                "--rejects would overwrite the input {}; name another file",
                path.display()
            )));
        }
        RejectFiles::at(path.clone()).map(at)
    }

    /// Counts anew, for a load with these limits.
    pub fn serve(&mut self, request: &LoadRequest) {
        self.limit = request.max_rejects.or(request.replace.then_some(REPLACE_LIMIT));
        self.strays = (request.part.is_some() && request.max_rejects.is_none()).then_some(0);
        (self.count, self.on_rejects) = (0, request.on_rejects.clone());
    }

    /// The number of records past which the load fails at once.
    pub fn most(&self) -> Option<u64> {
        if let Some(RejectLimit::Records(most)) = self.limit { Some(most) } else { None }
    }

    /// Begins with the rejects of a load that has stopped.
    pub fn restore(&mut self, saved: SavedRejects, folder: &Path, count: u64) -> Result<()> {
        self.count = count;
        self.files.restore(saved, folder)
    }

    /// Keeps records that count toward no limit.
    pub fn keep_unlimited(&mut self, rejects: &[Reject]) -> Result<()> {
        self.on_rejects.iter().try_for_each(|tell| tell(rejects)).and_then(|()| self.files.keep(rejects))
    }

    /// Keeps rejects, and fails at the first one past a limit in records.
    pub fn keep(&mut self, rejects: &[Reject]) -> Result<()> {
        let Some(limit @ RejectLimit::Records(most)) = self.limit.filter(|limit| {
            matches!(limit, RejectLimit::Records(_)) && !limit.allows(self.count + rejects.len() as u64, 0)
        }) else {
            self.count += rejects.len() as u64;
            self.strays.iter_mut().for_each(|strays| {
                *strays += rejects.iter().filter(|reject| reject.code == OUT_OF_RANGE.0).count() as u64
            });
            return self.keep_unlimited(rejects);
        };
        self.keep_unlimited(&rejects[..rejects.len().min(most.saturating_sub(self.count) as usize + 1)])?;
        Err(self.failure(format!("more records were rejected than the {limit} that {} allows", self.limit_name)))
    }

    /// Fails a finished load that has rejected too much.
    pub fn judge(&mut self, counts: Counts) -> Result<()> {
        match counts.rejected {
            rejected @ 1.. if counts.accepted() == 0 => {
                Err(self.failure(format!("every record was rejected, {rejected} in all")))
            }
            _ => self.judge_share(counts),
        }
    }

    /// The same by the limit alone.
    pub fn judge_share(&mut self, Counts { read, skipped, rejected, .. }: Counts) -> Result<()> {
        let (read, strays) = (read - skipped, self.strays.unwrap_or(0));
        match self.limit {
            Some(limit) if !limit.allows(rejected.saturating_sub(strays), read.saturating_sub(strays)) => Err(self
                .failure(format!(
                    "{rejected} of {read} records were rejected, and {} allows {limit}",
                    self.limit_name
                ))),
            _ => Ok(()),
        }
    }

    fn failure(&mut self, cause: String) -> Error {
        let kept = match self.files.finish() {
            Ok(paths) => paths.map(|paths| paths.to_string()).unwrap_or_default(),
            Err(error) => return error,
        };
        Error::refused(format!("{cause}; {}\n  {}\n{kept}", self.outcome, self.files.examples().join("\n  ")))
            .coded(("SQL3502N", ""))
    }
}
