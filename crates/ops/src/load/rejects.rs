//! Where a load's rejects go, and how many it may have.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use longshore_core::{ColumnType, Error, Reject, Result};
use longshore_formats::input::Location;
use longshore_formats::text::now_as;
use longshore_pipeline::{Counts, RejectFiles};

use super::{Destination, LoadRequest, RejectLimit};

/// A REPLACE that rejects more has probably misread its input, and would destroy good rows.
const REPLACE_LIMIT: RejectLimit = RejectLimit::Percent(1.0);

pub struct Rejects {
    pub files: RejectFiles,
    limit: Option<RejectLimit>,
    count: u64,
    /// What a failure leaves.
    outcome: &'static str,
}

fn same_file(a: &Path, b: &Path) -> bool {
    a.metadata()
        .ok()
        .zip(b.metadata().ok())
        .is_some_and(|(a, b)| a.is_file() && (a.dev(), a.ino()) == (b.dev(), b.ino()))
}

impl Rejects {
    /// `extension` suits the records, if no file is named for them.
    pub fn new(request: &LoadRequest, extension: &str) -> Result<Self> {
        let limit = request.max_rejects.or(request.replace.then_some(REPLACE_LIMIT));
        let outcome = match &request.into {
            Destination::File(_) => "no file was written",
            Destination::Live(_, _, writing) if writing.commits_parts => "the parts that were committed stay",
            _ => "the table is unchanged",
        };
        let Some(path) = request.rejects.as_ref().or(request.format.dump_file.as_ref()) else {
            let (folder, name) = match &request.into {
                Destination::Tables(tables) => (request.database.join("rejects"), tables[0].name.spelling().into()),
                Destination::Live(_, table, _) => ("longshore-rejects".into(), table.name.spelling().into()),
                Destination::File(file) => (file.folder().unwrap_or_default(), format!("{}-rejects", file.name())),
            };
            let table: String = name.chars().take(60).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
            let moment =
                now_as(ColumnType::timestamp(6), SystemTime::now()).replace(['-', ':'], "").replace([' ', '.'], "-");
            let name = format!("{table}-{moment}-{}.{}", std::process::id(), extension);
            return Ok(Self { files: RejectFiles::if_needed(folder.join(name)), limit, count: 0, outcome });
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
        Ok(Self { files: RejectFiles::at(path.clone())?, limit, count: 0, outcome })
    }

    /// Keeps rejects, and fails at the first one past a limit in records.
    pub fn keep(&mut self, rejects: &[Reject]) -> Result<()> {
        let Some(limit @ RejectLimit::Records(most)) = self.limit.filter(|limit| {
            matches!(limit, RejectLimit::Records(_)) && !limit.allows(self.count + rejects.len() as u64, 0)
        }) else {
            self.count += rejects.len() as u64;
            return self.files.keep(rejects);
        };
        self.files.keep(&rejects[..=(most - self.count) as usize])?;
        Err(self.failure(format!("more records were rejected than the {limit} that --max-rejects allows")))
    }

    /// Fails a finished load that has rejected too much.
    pub fn judge(&mut self, Counts { read, rejected, .. }: Counts) -> Result<()> {
        match self.limit {
            _ if read > 0 && rejected == read => Err(self.failure(format!("every record was rejected, {read} in all"))),
            Some(limit) if !limit.allows(rejected, read) => {
                Err(self
                    .failure(format!("{rejected} of {read} records were rejected, and --max-rejects allows {limit}")))
            }
            _ => Ok(()),
        }
    }

    fn failure(&mut self, cause: String) -> Error {
        let kept = match self.files.finish() {
            Ok(paths) => paths.map(|paths| paths.to_string()).unwrap_or_default(),
            Err(error) => return error,
        };
        Error::refused(format!("{cause}; {}\n  {}\n{kept}", self.outcome, self.files.examples().join("\n  ")))
    }
}
