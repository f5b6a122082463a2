//! What the target has before the move.

use std::collections::HashSet;

use longshore_core::{Error, Result};
use longshore_store::Database;

use super::Plan;
use crate::moving::compare::Comparer;
use crate::moving::journal::Found;
use crate::moving::names::{finder, folded};
use crate::moving::{Existing, MoveRequest, Place, refuse_rejects};

impl Plan {
    /// Finds out what the target has, unless an earlier run has.
    pub(super) fn survey(&mut self, request: &MoveRequest) -> Result<()> {
        let (target, wanted) =
            (&request.target, HashSet::<_>::from_iter(self.tables.iter().map(|moved| folded(&moved.table.name))));
        let present = match target {
            Place::Store(path) if Database::open(path)?.is_none() => Vec::new(),
            Place::Files(path) => {
                let has_files =
                    path.read_dir().is_ok_and(|mut files| files.next().is_some()) && self.journal.found.is_empty();
                if request.existing == Existing::Append || has_files && request.existing == Existing::Refuse {
                    return Err(Error::refused(format!(
                        "files cannot be added to; name an empty folder, or pass --replace for {}",
                        path.display()
                    )));
                }
                Vec::new()
            }
            _ => target.inventory(&|name| wanted.contains(&folded(name)), request.languages)?.tables,
        };
        let (find, threads) =
            (finder(present.iter().map(|described| &described.table.name)), request.resources.budget()?.threads);
        for moved in &mut self.tables {
            if let Some(found) = self.journal.found.get(&moved.table.name.delimited()) {
                moved.found = found.clone();
            } else if let Some(own) = find(&moved.table.name).map(|at| &present[at]) {
                let read = || target.read(own, None, threads, request.languages, refuse_rejects());
                if let Some(column) =
                    moved.table.columns.iter().find(|column| own.table.position(&column.name).is_err())
                {
                    return Err(Error::refused(format!(
                        "table {} of the target has no column {}",
                        own.table.name, column.name
                    )));
                }
                if request.existing == Existing::Refuse && target.has_rows(own)? {
                    return Err(Error::refused(format!(
                        "table {} of the target has rows; pass --replace, --append or --resume",
                        own.table.name
                    )));
                }
                let kept = (request.existing == Existing::Append)
                    .then(|| Comparer::new(&moved.source.table, threads).sum(&read))
                    .transpose()?;
                let alter = format!("ALTER TABLE {}", own.sql.trim_start_matches("ONLY "));
                let pair = |(name, definition): &(String, String)| {
                    let definition = definition.trim_end_matches(" NOT VALID");
                    (
                        format!("{alter} DROP CONSTRAINT IF EXISTS {name}"),
                        format!("{alter} ADD CONSTRAINT {name} {definition} NOT VALID"),
                    )
                };
                moved.found = Found {
                    exists: true,
                    kept: kept.unwrap_or_default(),
                    foreign_keys: own.native_foreign_keys.iter().map(pair).collect(),
                };
            }
        }
        Ok(())
    }
}
