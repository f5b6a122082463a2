//! Dealing a batch's rows to their partitions as row groups, on the machine that commits them or on another.

use longshore_core::{Batch, Place, RecordNumbers, Result, Table};

use crate::keys::Gatherer;
use crate::segment::{GroupEncoder, SegmentWriter};

pub struct Dealer<'a> {
    pub table: &'a Table,
    pub partitions: usize,
    /// What sets this load's record numbers apart from those of earlier ones.
    pub salt: u64,
    pub segments: &'a SegmentWriter,
    /// Each with the position of its key.
    pub gatherers: &'a [(usize, Gatherer)],
    pub encoder: GroupEncoder,
}

impl Dealer<'_> {
    pub fn write(&mut self, batch: &Batch, place: &Place) -> Result<()> {
        let (Self { table, partitions, salt, segments, gatherers, encoder }, mut rows_before) =
            (self, place.rows_before);
        let mut gather = |share: (u16, Batch, RecordNumbers)| {
            for (key, gatherer) in *gatherers {
                gatherer.add(&share.1.project(&table.keys[*key].columns), rows_before)?;
            }
            rows_before += share.1.rows as u64;
            Ok(share)
        };
        if *partitions == 1 {
            return segments.write(
                encoder,
                place.sequence,
                [gather((0, batch.clone(), place.records.clone()))].into_iter(),
            );
        }
        let share = |(partition, rows): (u16, Vec<u32>)| {
            let records = RecordNumbers::Listed(rows.iter().map(|&row| place.records.of(row as usize)).collect());
            gather((partition, batch.take(&rows)?, records))
        };
        let shares = crate::distribution::deal(table, *partitions, batch, &place.records, *salt);
        segments.write(encoder, place.sequence, shares.into_iter().map(share))
    }
}
