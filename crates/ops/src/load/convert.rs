//! A load whose target is a file.
//!
//! Input that states its types streams straight through. Inferred types are settled only by the last
//! value, and a file needs them before the first, so such rows wait in a temporary table.

use longshore_core::{Error, IoContext, Name, Phase, Result, Table, TableName};
use longshore_formats::output::Profile;
use longshore_store::Database;

use super::router::Router;
use super::{Job, LoadReport, LoadRequest};
use crate::export::FileTarget;
use crate::generate::generating;
use crate::{ExportRequest, export_table};

/// Refuses what a file cannot do as a target.
pub fn check(request: &LoadRequest, file: &ExportRequest) -> Result<()> {
    if request.dictionary.is_some() || request.exception.is_some() {
        return Err(Error::usage("a file has no dictionary and no exception table"));
    }
    if request.format.control.as_ref().is_some_and(|control| control.tables.len() > 1) {
        return Err(Error::usage(
            "the statement loads several tables, and a file holds one; load them, and export each",
        ));
    }
    if !request.replace && file.folder().is_some() && file.path.metadata().is_ok_and(|file| file.len() > 0) {
        return Err(Error::refused(format!(
            "{} exists, and a file cannot be added to; pass --replace to overwrite it",
            file.path.display()
        )));
    }
    Ok(())
}

impl Job<'_> {
    /// `declared` is the table that a LOAD statement names, if that exists.
    pub(super) fn convert(mut self, file: &ExportRequest, declared: Option<Table>) -> Result<LoadReport> {
        let own = TableName::unqualified(Name::from_label(
            file.name().split('.').find(|part| !part.is_empty()).unwrap_or("export"),
        ));
        let name = self.request.format.control.as_ref().map_or(own, |control| control.tables[0].clone());
        let mut report = if self.source.delimited().is_some() && declared.is_none() {
            let (folder, progress, start) =
                (file.folder().map_or_else(std::env::temp_dir, |folder| folder.join(".")), self.progress, self.start);
            std::fs::create_dir_all(&folder).doing("create", &folder)?;
            let scratch = tempfile::Builder::new()
                .prefix(".longshore-")
                .tempdir_in(&folder)
                .doing("create a folder in", &folder)?;
            let report =
                self.into_tables(&Database::open_or_create(scratch.path())?, std::slice::from_ref(&name), vec![None])?;
            let exported = export_table(scratch.path(), &name, file, progress)?;
            LoadReport {
                stored_bytes: exported.bytes,
                beside: exported.beside,
                phases: progress.phases(),
                elapsed: start.elapsed(),
                ..report
            }
        } else {
            let table = declared.unwrap_or_else(|| self.source.new_table(0, name, false));
            let target = [FileTarget::new(table.clone(), &vec![Profile::default(); table.columns.len()], file)?];
            let generators = [self.generators(0, &table)?];
            let rows = generating(self.source, self.window, &generators, |_| Ok(table.clone()));
            let counts = self.run(&rows, &Router(&target), target[0].threads.min(self.budget.threads))?;
            self.judge(counts)?;
            self.progress.begin(Phase::Commit);
            let ([target], rejects) = (target, self.rejects.files.finish()?);
            let (bytes, beside) = target.finish()?;
            LoadReport {
                beside,
                ..self.report(vec![self.table_report(&table, false, counts.accepted())], counts, bytes, rejects)
            }
        };
        report.tables[0].name =
            if file.path == *"-" { "standard output".into() } else { file.path.display().to_string() };
        Ok(report)
    }
}
