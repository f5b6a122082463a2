//! Loads into single parts of a table that is partitioned by range, each from its own input, with one commit.

use longshore_core::{Error, Progress, Result};
use longshore_formats::Mode;
use longshore_pipeline::Counts;
use longshore_store::{Database, Loading, RowNumbers, Snapshot};

use super::rejects::Rejects;
use super::{Feed, Job, LoadReport, LoadRequest, OpenCursor};
use crate::generate::{Generators, generating};

/// Runs loads of one table that each have a `part`, and a cursor unless they have inputs.
pub fn load_parts<'a>(
    mut loads: Vec<(&'a LoadRequest, Option<OpenCursor<'a>>)>,
    progress: &Progress,
) -> Result<LoadReport> {
    let parts = Vec::from_iter(loads.iter().map(|(request, _)| request.part));
    if loads.is_empty()
        || loads.len() > 1 && (0..parts.len()).any(|at| parts[at].is_none() || parts[..at].contains(&parts[at]))
    {
        return Err(Error::refused("each INTO TABLE needs a PART of its own"));
    }
    super::announced(loads.remove(0), loads, progress)
}

pub(super) fn replaces_any(first: &LoadRequest, further: &[Feed]) -> bool {
    first.replace || further.iter().any(|(request, _)| request.replace)
}

/// A statement that only describes a file neither destroys rows nor doubles them.
fn check_mode(request: &LoadRequest, what: String, has_rows: impl FnOnce() -> Result<bool>) -> Result<()> {
    let (says, remedy) = match request.format.control.as_ref().map(|control| control.mode).filter(|_| !request.replace)
    {
        Some(Mode::Replace) => {
            ("says REPLACE", "pass --replace to replace them, or change the statement to add to them")
        }
        Some(Mode::ExpectEmpty) => {
            ("does not say RESUME YES", "say that to add to them, or REPLACE or --replace to replace them")
        }
        _ => return Ok(()),
    };
    if has_rows()? {
        Err(Error::refused(format!("{what} has rows, and the statement {says}; {remedy}")))
    } else {
        Ok(())
    }
}

impl Job<'_> {
    /// The rows of the parts that are replaced. It fails if a table or a part that is to be empty is not.
    pub(super) fn rows_giving_way(&self, snapshot: &Snapshot) -> Result<RowNumbers> {
        let (table, mut gone) = (&snapshot.table, RowNumbers::new());
        for request in self.further.iter().map(|(request, _)| *request).chain([self.request]) {
            let Some(part) = request.part else {
                check_mode(request, format!("table {}", table.name), || Ok(snapshot.rows() > 0))?;
                continue;
            };
            let partitioning = table.with_part(part)?;
            let rows = || snapshot.subset()?.failing(partitioning.not_in(part - 1..part), self.budget.threads);
            check_mode(request, format!("part {part} of table {}", table.name), || Ok(!rows()?.is_empty()))?;
            gone |= if request.replace { rows()? } else { RowNumbers::new() };
        }
        Ok(gone)
    }

    /// Loads the other parts after the first, and returns the counts of all with where any other rejects are.
    pub(super) fn fill_further(
        &mut self,
        mut counts: Counts,
        database: &Database,
        loading: &Loading,
        generators: &[Generators],
    ) -> Result<(Counts, Vec<String>)> {
        // Parts that name one file for their rejects share it.
        let (mut others, threads): (Vec<(&LoadRequest, Rejects)>, _) = (Vec::new(), self.budget.threads);
        for (request, cursor) in std::mem::take(&mut self.further) {
            let source = &super::open(
                (request, cursor),
                database.is_lenient()?,
                request.format.chunk,
                &[Some(&generators[0].table().columns)],
            )?;
            let known = others.iter().position(|(other, _)| other.rejects == request.rejects);
            if known.is_none() && request.rejects != self.request.rejects {
                others.push((request, Rejects::new(request, source)?));
            }
            let own = others.iter_mut().find(|(other, _)| other.rejects == request.rejects);
            let (rejects, before) = (own.map_or(&mut self.rejects, |(_, rejects)| rejects), counts);
            rejects.serve(request);
            loading.end_run()?;
            generators[0].take_only(request.part);
            let rows = generating(source, source.source(), generators, |_| loading.take_turn());
            counts = longshore_pipeline::run_after(
                counts,
                &rows,
                loading,
                threads,
                &mut |kept| rejects.keep(kept),
                self.progress,
            )?;
            source.check_end()?;
            rejects.judge(
                request,
                Counts {
                    read: counts.read - before.read,
                    rejected: counts.rejected - before.rejected,
                    ..Counts::default()
                },
            )?;
        }
        let kept = others.iter_mut().filter_map(|(_, rejects)| rejects.files.finish().transpose());
        Ok((counts, kept.map(|paths| Ok(paths?.to_string())).collect::<Result<_>>()?))
    }
}
