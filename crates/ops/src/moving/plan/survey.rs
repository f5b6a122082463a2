//! What the target has before the move, or had before an earlier run of it.

use std::collections::HashSet;
use std::path::Path;

use longshore_core::{Error, Result};
use longshore_remote::{Described, Labels, RemoteTable, Server};

use super::{Moved, Plan};
use crate::moving::compare::Comparer;
use crate::moving::journal::Found;
use crate::moving::place::described;
use crate::moving::{Existing, MoveRequest, Place, refuse_rejects};

fn has_files(folder: &Path) -> bool {
    folder.read_dir().is_ok_and(|mut files| files.next().is_some())
}

/// What becomes of the rows of a table that the target has.
fn examine(moved: &Moved, own: &Described, request: &MoveRequest) -> Result<Found> {
    let (MoveRequest { target, existing, languages, .. }, name) = (request, &own.table.name);
    if let Some(column) = moved.table.columns.iter().find(|column| own.table.position(&column.name).is_err()) {
        return Err(Error::refused(format!("table {name} of the target has no column {}", column.name)));
    }
    let mut found = Found { exists: true, existing: Some(*existing), ..Found::default() };
    match existing {
        Existing::Refuse if target.rows(own)? > 0 => {
            return Err(Error::refused(format!(
                "table {name} of the target has rows; pass --replace, --append or --resume"
            )));
        }
        Existing::Append => {
            let threads = request.resources.budget()?.threads;
            let read = || target.read(own, None, threads, *languages, refuse_rejects());
            found.kept = Comparer::new(&moved.source.table, threads).sum(&read)?;
        }
        Existing::Refuse | Existing::Replace => {}
    }
    Ok(found)
}

impl Plan {
    /// Finds out what the target has, unless an earlier run has.
    pub(super) fn survey(&mut self, request: &MoveRequest) -> Result<()> {
        let names = || self.tables.iter().map(|moved| &moved.table.name);
        let (remote, present): (Vec<_>, Vec<_>) = match &request.target {
            Place::Live(server) => {
                let remote = names().map(|name| RemoteTable::find(server, name)).collect::<Result<Vec<_>>>()?;
                let present = names().zip(&remote).map(|(name, own)| Some(described(name, own.as_ref()?))).collect();
                (remote, present)
            }
            other => (Vec::new(), names().map(|name| other.find(name)).collect::<Result<_>>()?),
        };
        let is_bare = match &request.target {
            Place::Files(path) => !has_files(path),
            _ => present.iter().all(Option::is_none),
        };
        self.journal.resumes &= !is_bare;
        if let Place::Files(path) = &request.target
            && (request.existing == Existing::Append
                || request.existing == Existing::Refuse && !is_bare && !self.journal.resumes)
        {
            return Err(Error::refused(format!(
                "files cannot be added to; name an empty folder, or pass --replace for {}",
                path.display()
            )));
        }
        if self.journal.resumes {
            return self.recall(&present, request);
        }
        for (moved, own) in self.tables.iter_mut().zip(&present) {
            if let Some(own) = own {
                moved.found = examine(moved, own, request)?;
            }
        }
        match &request.target {
            Place::Live(server) => self.examine_ties(server, &remote, request.existing),
            _ => Ok(()),
        }
    }

    /// Notes the foreign keys of the tables that a server has, and those that an unfinished move has left dropped.
    fn examine_ties(&mut self, server: &Server, remote: &[Option<RemoteTable>], existing: Existing) -> Result<()> {
        let names = Vec::from_iter(self.tables.iter().map(|moved| moved.table.name.clone()));
        let among = |labels: &Labels| {
            let alike = names.iter().zip(remote).filter(|(_, own)| own.as_ref().is_some_and(|own| own.may_be(labels)));
            Vec::from_iter(alike.map(|(name, _)| name.clone()))
        };
        for (Moved { table, found, .. }, own) in self.tables.iter_mut().zip(remote) {
            let Some(own) = own else { continue };
            if existing == Existing::Replace {
                own.check_deletable(server, &|child| !among(child).is_empty())?;
            }
            let ties = own.ties(server)?;
            let parents = found.parents.insert(ties.iter().flat_map(|tie| among(&tie.parent)).collect());
            found.foreign_keys = ties.into_iter().filter_map(|tie| tie.lifting).collect();
            if let Some(earlier) = self.journal.found.get(&table.name.delimited())
                && !self.journal.has_done("constraints", &table.name)
            {
                let present: HashSet<_> = found.foreign_keys.iter().map(|(drop, _)| drop).collect();
                let all = earlier.foreign_keys.iter().chain(&earlier.still_dropped);
                found.still_dropped = all.filter(|(drop, _)| !present.contains(drop)).cloned().collect();
                parents.extend(earlier.parents.iter().flatten().cloned());
            }
        }
        Ok(())
    }

    /// Takes over what the first run found, if that still fits.
    fn recall(&mut self, present: &[Option<Described>], request: &MoveRequest) -> Result<()> {
        let cannot = |why: String| {
            Err(Error::refused(format!("the move cannot be resumed, as {why}; start over with --replace")))
        };
        let is_folder = matches!(request.target, Place::Files(_));
        // A table's file is named for its position.
        if is_folder && self.journal.found.len() > self.tables.len() {
            return cannot("the source has lost a table".into());
        }
        for (Moved { table, found, .. }, own) in self.tables.iter_mut().zip(present) {
            let name = &table.name;
            let Some(earlier) = self.journal.found.get(&name.delimited()) else {
                return cannot(format!("table {name} is new in the source"));
            };
            if !is_folder && own.is_none() && (earlier.exists || self.journal.has_done("load", name)) {
                return cannot(format!("table {name} is gone from the target"));
            }
            *found = Found { existing: earlier.existing.or(Some(request.existing)), ..earlier.clone() };
            match (found.existing, request.existing) {
                (Some(Existing::Append), Existing::Replace) if found.exists => {
                    return cannot("it began with --append".into());
                }
                (Some(Existing::Replace), Existing::Append) if found.exists => {
                    return cannot("it began with --replace".into());
                }
                _ => {}
            }
        }
        Ok(())
    }
}
