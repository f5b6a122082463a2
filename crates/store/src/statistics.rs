//! What a planner needs to know of a table's columns.

use std::collections::BTreeSet;

use longshore_core::{Error, Result, TableName, parallel};
use serde::{Deserialize, Serialize};

use crate::dictionary::table::DictionaryInfo;
use crate::page::is_integral;
use crate::{Database, Snapshot, keys};

/// RUNSTATS keeps so many of the least hashes of a column. That is exact for fewer values, and
/// within about 1% for more.
const KEPT_HASHES: usize = 16 << 10;

/// How many different values a column had among some of its rows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Variety {
    pub rows: u64,
    pub distinct: u64,
    /// The values that came only once, which stand for those that did not come.
    pub single: u64,
}

impl Snapshot {
    /// The least and the greatest synopsis key of a column, deleted rows included. The first is the
    /// greater if it has only NULLs.
    pub fn bounds(&self, column: usize) -> Result<(i64, i64)> {
        let (ty, mut bounds) = (self.table.columns[column].ty, (i64::MAX, i64::MIN));
        for group in self.groups()? {
            let (stored, summary) = group.summary(column)?;
            let own = if stored.arrow() == ty.arrow() { summary.bounds } else { (i64::MIN, i64::MAX) };
            bounds = (bounds.0.min(own.0), bounds.1.max(own.1));
        }
        Ok(bounds)
    }

    /// About how many different values a column has, from a load's sample or from RUNSTATS.
    pub fn distinct(&self, column: usize) -> Result<u64> {
        let (rows, ty) = (self.rows(), self.table.columns[column].ty);
        if !self.table.columns[column].nullable && self.table.keys.iter().any(|key| key.columns == [column]) {
            return Ok(rows);
        }
        let (least, most) = self.bounds(column)?;
        if least > most {
            return Ok(0);
        }
        let seen = self
            .dictionary
            .as_ref()
            .and_then(|dictionary| dictionary.varieties.get(column))
            .filter(|seen| seen.rows > 0);
        let estimate = seen.map_or(rows as f64, |&Variety { rows: sampled, distinct, single }| {
            let (sampled, single) = (sampled as f64, single as f64);
            // Haas and Stokes' estimate. A sample of stretches hides values that come in runs, as a sorted key's do.
            let scattered =
                sampled * distinct as f64 / (sampled - single + single * sampled / (rows as f64).max(sampled));
            if distinct as f64 > sampled / 16.0 {
                scattered.max(distinct as f64 * rows as f64 / sampled * 0.9)
            } else {
                scattered
            }
        });
        let span = if is_integral(ty) { most.abs_diff(least).saturating_add(1) } else { u64::MAX };
        Ok((estimate.round() as u64).min(rows).min(span))
    }
}

impl Database {
    /// RUNSTATS: counts the different values of each column, and returns the number of rows.
    pub fn collect_statistics(&self, name: &TableName, threads: usize) -> Result<u64> {
        let snapshot = self.snapshot_for(name, true)?.ok_or_else(|| Error::no_table(name, self.path()))?;
        let (groups, columns, rows) = (snapshot.groups()?, &snapshot.table.columns, snapshot.rows());
        let variety = |column: usize| {
            let (mut least, mut limit) = (BTreeSet::new(), 1 << keys::HASH_BITS);
            for group in &groups {
                let batch = group.read(&[(column, columns[column].ty)])?;
                for (row, hash) in keys::hashes(&batch, &[0]).into_iter().enumerate() {
                    if hash < limit && batch.columns[0].is_valid(row) && least.insert(hash) && least.len() > KEPT_HASHES
                    {
                        limit = least.pop_last().unwrap_or(limit);
                    }
                }
            }
            let distinct = least.len() as f64 * (1u64 << keys::HASH_BITS) as f64 / limit as f64;
            Ok(Variety { rows, distinct: distinct as u64, single: 0 })
        };
        let varieties = parallel::map(threads, columns.len(), variety)?;
        self.catalog.write(|session| {
            // A load may have committed another dictionary meanwhile, with figures of its own.
            let is_same = |now: &DictionaryInfo| snapshot.dictionary.as_ref().is_some_and(|then| then.file == now.file);
            match session.state(&snapshot.id)?.and_then(|state| state.dictionary).filter(is_same) {
                Some(dictionary) => session.set_dictionary(&snapshot.id, &DictionaryInfo { varieties, ..dictionary }),
                None => Ok(()),
            }
        })?;
        Ok(rows)
    }
}
