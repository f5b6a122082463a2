//! Consistency points: what a load has written so far, for another process to go on from.

use std::collections::HashSet;
use std::sync::Arc;

use longshore_core::{Error, Result, Table};
use serde::{Deserialize, Serialize};

use super::{Load, Loading};
use crate::dictionary::table::{DictionaryInfo, TableDictionary};
use crate::storage::Stored;
use crate::{Budget, Database, SegmentInfo, Snapshot};

/// The durable files of a load that has not committed.
#[derive(Serialize, Deserialize)]
pub struct Written {
    pub(crate) table_id: String,
    /// The definition that the load began with.
    pub table: Table,
    creates: bool,
    dictionary: Option<String>,
    new_dictionary: Option<DictionaryInfo>,
    segments: Vec<SegmentInfo>,
}

impl Written {
    pub(crate) fn files(self) -> HashSet<String> {
        self.segments.into_iter().map(|segment| segment.file).chain(self.dictionary).collect()
    }

    /// The bytes that its rows take.
    pub fn bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.bytes).sum()
    }
}

impl<'a> Loading<'a> {
    /// Ends a run of batches, after which the next are numbered from 0 again.
    pub fn end_run(&self) -> Result<()> {
        self.segments.finish().map(drop)
    }

    /// The same, and makes all that has been written durable.
    pub fn written(&self) -> Result<Written> {
        let (segments, Load { snapshot, creates, sweeper, .. }) = (self.segments.finish()?, &self.load);
        self.write_dictionary()?;
        snapshot.folder.sync()?;
        crate::folder::sync(&sweeper.database.tables_folder())?;
        Ok(Written {
            table_id: snapshot.id.clone(),
            table: snapshot.table.clone(),
            creates: *creates,
            dictionary: self.dictionary.file_name(),
            new_dictionary: self.new_dictionary.clone(),
            segments,
        })
    }

    /// Goes on from there, with the table as it is now if there is one.
    pub fn resume(
        database: &'a Database,
        snapshot: Option<Snapshot>,
        written: Written,
        replaces: bool,
        budget: Budget,
    ) -> Result<Self> {
        let Written { table_id, table, creates, dictionary, new_dictionary, segments } = written;
        let load = match snapshot {
            None if creates => Load::creating(database, table_id, table, budget)?,
            Some(now) if now.id == table_id && now.table.takes_rows_like(&table) => {
                Load::into_table(database, now, replaces, budget)
            }
            _ => {
                return Err(Error::refused(format!(
                    "table {} has been created or altered since the load stopped; load it from the start",
                    table.name
                )));
            }
        };
        let (folder, columns) = (&load.snapshot.folder.files, load.snapshot.table.columns.len());
        let dictionary = Arc::new(TableDictionary::named(folder, dictionary.as_deref(), columns));
        let loading = Self::new(load, dictionary.clone(), new_dictionary, segments.clone());
        if loading.new_dictionary.is_some() {
            loading
                .dictionary_bytes
                .get_or_init(|| Stored::open(dictionary.path()).and_then(|file| file.size()).unwrap_or(0));
        }
        loading.gather_keys(segments, 0).map(|()| loading)
    }
}
