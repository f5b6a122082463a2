//! Where a load's rejects go, and how many it may have.

use std::path::Path;
use std::time::SystemTime;

use longshore_core::{ColumnType, Error, Origin, Reject, Result};
use longshore_formats::LoadSource;
use longshore_formats::input::Location;
use longshore_formats::text::now_as;
use longshore_pipeline::{Counts, RejectFiles, RejectText, SavedRejects, is_same_file};

use super::{Destination, DictionaryOption, LoadRequest, OnRejects, RejectLimit};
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
    /// Whether rows that are written anew, and so are of no input, become CSV and not the input's format.
    rewrites_as_csv: bool,
}

/// A name with the time in it, for a file that is about a table.
pub fn unique_file_name(table: &str, extension: &str) -> String {
    let table: String = table.chars().take(60).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
    let moment = now_as(ColumnType::timestamp(6), SystemTime::now()).replace(['-', ':'], "").replace([' ', '.'], "-");
    format!("{table}-{moment}-{}.{extension}", std::process::id())
}

/// The files that a request names, or else new ones with an extension that suits the records.
fn files_for(request: &LoadRequest, extension: &str) -> Result<RejectFiles> {
    let Some(path) = request.rejects.as_ref().or(request.format.dump_file.as_ref()) else {
        let (folder, name): (_, String) = match &request.into {
            Destination::Tables(tables) => (request.database.join("rejects"), tables[0].name.spelling().into()),
            Destination::Live(_, table, _) => ("longshore-rejects".into(), table.name.spelling().into()),
            Destination::File(file) => (file.folder().unwrap_or_default(), format!("{}-rejects", file.name())),
        };
        return Ok(RejectFiles::if_needed(folder.join(unique_file_name(&name, extension))));
    };
    longshore_store::spare_catalog(path)?;
    let is_input = |input: &Location| match input {
        Location::Path(input) => is_same_file(input, path),
        Location::Stdin => is_same_file(Path::new("/dev/stdin"), path),
        Location::Command(_) => false,
    };
    let overwritten = match &request.into {
        _ if request.inputs.iter().any(is_input) => "input",
        Destination::File(file) if is_same_file(&file.path, path) => "output",
        _ => return RejectFiles::at(path.clone()),
    };
    Err(Error::usage(format!("--rejects would overwrite the {overwritten} {}; name another file", path.display())))
}

impl Rejects {
    pub fn new(request: &LoadRequest, source: &LoadSource) -> Result<Self> {
        let mut rejects = Self {
            files: files_for(request, source.rejects_format.extension())?,
            limit: None,
            limit_name: request.limit_name,
            count: 0,
            strays: None,
            on_rejects: None,
            outcome: match &request.into {
                Destination::File(_) => "no file was written",
                Destination::Live(_, _, writing) if writing.commits_parts => "the parts that were committed stay",
                _ => "the table is unchanged",
            },
            rewrites_as_csv: source.delimited().is_none() || source.options.lobs_in_files,
        };
        rejects.serve(request);
        Ok(rejects)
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

    fn choose_extension(&mut self, origin: Option<&Origin>) {
        if self.rewrites_as_csv && origin.is_some_and(|origin| origin.name.is_empty()) {
            self.files.prefer_extension("csv");
        }
    }

    /// Keeps rows that were loaded and then removed. They count toward no limit, and nobody is told of each.
    pub fn keep_removed(&mut self, text: RejectText) -> Result<()> {
        self.choose_extension(text.origin());
        self.files.keep_text(text)
    }

    fn keep_unlimited(&mut self, rejects: &[Reject]) -> Result<()> {
        self.choose_extension(rejects.first().map(|reject| &*reject.origin));
        self.on_rejects.iter().try_for_each(|tell| tell(rejects)).and_then(|()| self.files.keep(rejects))
    }

    /// Keeps rejects, and fails at the first one past a limit in records.
    pub fn keep(&mut self, rejects: &[Reject]) -> Result<()> {
        if let Some(most) = self.most().filter(|&most| self.count + rejects.len() as u64 > most) {
            self.keep_unlimited(&rejects[..rejects.len().min(most.saturating_sub(self.count) as usize + 1)])?;
            return Err(
                self.failure(format!("more records were rejected than the {most} that {} allows", self.limit_name))
            );
        }
        self.count += rejects.len() as u64;
        if let Some(strays) = &mut self.strays {
            *strays += rejects.iter().filter(|reject| reject.code == OUT_OF_RANGE.0).count() as u64;
        }
        self.keep_unlimited(rejects)
    }

    /// Fails a finished load that has rejected too much, or would replace rows from a pipe that gave none.
    pub fn judge(&mut self, request: &LoadRequest, counts: Counts) -> Result<()> {
        let empties = request.replace && counts.read == 0 && request.dictionary != Some(DictionaryOption::Only);
        if let Some(pipe) = request.inputs.iter().find(|input| empties && input.is_pipe()) {
            return Err(Error::refused(format!(
                "{} gave no records, as if its producer had failed; {}. To empty it, replace it from /dev/null",
                pipe.name(),
                self.outcome
            )));
        }
        if counts.rejected > 0 && counts.accepted() == 0 {
            return Err(self.failure(format!("every record was rejected, {} in all", counts.rejected)));
        }
        self.judge_share(counts)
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
