//! Writing some of a load's segments on another machine. Only the load itself commits them.

use std::path::PathBuf;
use std::sync::Arc;

use longshore_core::{Decoded, Place, Result, Table, Target, Writer};
use serde::{Deserialize, Serialize};

use super::dealer::Dealer;
use super::{Load, Loading};
use crate::SegmentInfo;
use crate::dictionary::table::TableDictionary;
use crate::segment::{GroupEncoder, SegmentWriter};

/// What another machine needs to know of a load.
#[derive(Serialize, Deserialize)]
pub struct Sketch {
    /// The definition that the load began with.
    pub table: Table,
    files: PathBuf,
    dictionary: Option<String>,
    partitions: usize,
    salt: u64,
}

/// A target whose segments a load elsewhere adopts.
pub struct Outpost<'a> {
    sketch: &'a Sketch,
    segments: SegmentWriter,
}

impl Loading<'_> {
    /// Writes any new dictionary, so that others can encode with it.
    pub fn sketch(&self) -> Result<Sketch> {
        let Load { snapshot, partitions, .. } = &self.load;
        self.write_dictionary()?;
        Ok(Sketch {
            table: snapshot.table.clone(),
            files: crate::storage::absolute(&snapshot.folder.files)?,
            dictionary: self.dictionary.file_name(),
            partitions: *partitions,
            salt: snapshot.next_row,
        })
    }

    /// Takes an outpost's segments as the next ones, after so many rows.
    pub fn adopt(&self, segments: Vec<SegmentInfo>, rows_before: u64) -> Result<()> {
        self.gather_keys(segments.clone(), rows_before).map(|()| self.segments.adopt(segments))
    }
}

impl<'a> Outpost<'a> {
    /// One that has written nothing yet.
    pub fn new(sketch: &'a Sketch) -> Self {
        let dictionary =
            TableDictionary::named(&sketch.files, sketch.dictionary.as_deref(), sketch.table.columns.len());
        Self {
            sketch,
            segments: SegmentWriter::new(sketch.files.clone(), Arc::new(dictionary), sketch.partitions, Vec::new()),
        }
    }

    /// Makes its segments durable, and lists them in order.
    pub fn finish(self) -> Result<Vec<SegmentInfo>> {
        self.segments.finish()
    }
}

impl Target for Outpost<'_> {
    fn writer(&self) -> Result<Box<dyn Writer + '_>> {
        let (&Sketch { ref table, partitions, salt, .. }, encoder) = (self.sketch, GroupEncoder::default());
        Ok(Box::new(Dealer { table, partitions, salt, segments: &self.segments, gatherers: &[], encoder }))
    }
}

impl Writer for Dealer<'_> {
    fn write(&mut self, decoded: &Decoded, place: &Place) -> Result<()> {
        Dealer::write(self, &decoded.batch, place)
    }
}
