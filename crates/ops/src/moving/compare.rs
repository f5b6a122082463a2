//! Comparing two tables in bounded memory, with no key.
//!
//! Each pass sums the rows in buckets by their hash. Buckets that differ are divided further until their
//! rows fit in memory, and a last pass fetches those.

use std::collections::HashMap;

use longshore_core::{Batch, ColumnType, Cursor, Error, Result, Table, parallel};
use longshore_formats::text::{Conventions, Printer};
use parking_lot::Mutex;

use super::digest::{Canon, Sum};

/// Each pass tells so many more bits of a hash apart.
const BITS: u32 = 10;
/// So many buckets are followed, and so many values of their rows are held.
const MOST: (usize, u64) = (64, 2_000_000);
const SHOWN_ROWS: usize = 10;
const SHOWN_CHARACTERS: usize = 60;

/// One side's rows. Each call reads them afresh.
pub type Side<'a> = &'a (dyn Fn() -> Result<Cursor> + Sync);

/// How two tables compare.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// The rows of the source and of the target.
    pub rows: [u64; 2],
    /// What differs, a line each for the first few rows. It is empty if they are equal.
    pub differences: Vec<String>,
}

/// A row that one side has more often than the other.
struct Surplus {
    /// How many more the source has.
    count: i64,
    words: Vec<u64>,
    texts: Vec<String>,
}

pub struct Comparer<'a> {
    /// The source's definition.
    table: &'a Table,
    canon: Canon,
    threads: usize,
}

impl<'a> Comparer<'a> {
    pub fn new(table: &'a Table, threads: usize) -> Self {
        Self { canon: Canon::new(&table.columns), table, threads }
    }

    /// Gives `each` every batch, with the field of each of the source's columns.
    fn scan(&self, side: Side, each: impl Fn(&Batch, &[usize]) -> Result<()> + Sync) -> Result<()> {
        let cursor = side()?;
        let fields =
            self.table.columns.iter().map(|column| cursor.table.position(&column.name)).collect::<Result<Vec<_>>>()?;
        let rows = Mutex::new(Some(cursor.rows));
        let work = || {
            std::iter::from_fn(|| {
                let rows = &mut *rows.lock();
                rows.as_mut()?.next().or_else(|| rows.take().and(None))
            })
            .try_for_each(|batch| each(&batch?, &fields))
            .inspect_err(|_: &Error| *rows.lock() = None)
        };
        parallel::on_threads(self.threads, work).into_iter().collect()
    }

    pub fn sum(&self, side: Side) -> Result<Sum> {
        Ok(self.buckets(side, &[0], 0)?.into_iter().fold(Sum::default(), Sum::plus))
    }

    /// The sums of the buckets within those that the first `bits` of a hash name.
    fn buckets(&self, side: Side, within: &[u64], bits: u32) -> Result<Vec<Sum>> {
        let sums = Mutex::new(vec![Sum::default(); within.len() << BITS]);
        self.scan(side, |batch, fields| {
            let (hashes, mut sums) = (self.canon.hashes(batch, fields)?, sums.lock());
            for hash in hashes {
                if let Ok(outer) = within.binary_search(&hash.unbounded_shr(64 - bits)) {
                    let sum = &mut sums[outer << BITS | (hash << bits >> (64 - BITS)) as usize];
                    *sum = sum.plus(Sum::of(hash));
                }
            }
            Ok(())
        })?;
        Ok(sums.into_inner())
    }

    pub fn compare(&self, sides: [Side; 2]) -> Result<Comparison> {
        let (mut within, mut bits, mut rows, mut is_all) = (vec![0], 0, None, true);
        loop {
            let sums = parallel::map(2, 2, |side| self.buckets(sides[side], &within, bits))?;
            let rows = *rows.get_or_insert([0, 1].map(|side| sums[side].iter().map(|sum| sum.rows).sum()));
            let mut differing = Vec::from_iter((0..sums[0].len()).filter(|&at| sums[0][at] != sums[1][at]));
            if differing.is_empty() {
                return Ok(Comparison {
                    rows,
                    differences: Vec::from_iter((bits > 0).then(|| "the rows changed while they were compared".into())),
                });
            }
            let held = |buckets: &[usize]| {
                buckets.iter().map(|&at| sums[0][at].rows + sums[1][at].rows).sum::<u64>()
                    * self.table.columns.len() as u64
            };
            if held(&differing) > MOST.1 && differing.len() > MOST.0 {
                (is_all, _) = (false, differing.truncate(MOST.0));
            }
            (within, bits) = (
                differing.iter().map(|&at| (within[at >> BITS] << BITS) + at as u64 % (1 << BITS)).collect(),
                bits + BITS,
            );
            if held(&differing) <= MOST.1 || bits >= 4 * BITS {
                return Ok(Comparison {
                    rows,
                    differences: self.describe(self.surpluses(sides, &within, bits)?, is_all),
                });
            }
        }
    }

    fn surpluses(&self, sides: [Side; 2], within: &[u64], bits: u32) -> Result<Vec<Surplus>> {
        let found = Mutex::new(HashMap::<u64, Surplus>::new());
        for (side, sign) in sides.into_iter().zip([1, -1]) {
            self.scan(side, |batch, fields| {
                let mut hashes = self.canon.hashes(batch, fields)?;
                let is_wanted = |hash: &u64| within.binary_search(&(hash >> (64 - bits))).is_ok();
                let batch = batch.filter(&hashes.iter().map(|hash| Some(is_wanted(hash))).collect())?;
                hashes.retain(is_wanted);
                let words = fields
                    .iter()
                    .enumerate()
                    .map(|(column, &field)| self.canon.words(column, &batch, field))
                    .collect::<Result<Vec<_>>>()?;
                let printers = Vec::from_iter(fields.iter().map(|&field| {
                    (batch.types[field], Printer::new(batch.types[field], &batch.columns[field], &Conventions::PLAIN))
                }));
                let mut found = found.lock();
                for (row, hash) in hashes.into_iter().enumerate() {
                    let shown = |(ty, printer): &(ColumnType, Printer)| match printer.text(row) {
                        None => "NULL".into(),
                        Some(text) if text.chars().count() > SHOWN_CHARACTERS => {
                            format!("'{text:.SHOWN_CHARACTERS$}'… ({} characters)", text.chars().count())
                        }
                        Some(text) => {
                            if ty.is_text() {
                                format!("'{text}'")
                            } else {
                                text
                            }
                        }
                    };
                    let new = || Surplus {
                        count: 0,
                        words: words.iter().map(|words| words[row]).collect(),
                        texts: printers.iter().map(shown).collect(),
                    };
                    found.entry(hash).or_insert_with(new).count += sign;
                }
                Ok(())
            })?;
        }
        let mut surpluses = Vec::from_iter(found.into_inner().into_values().filter(|surplus| surplus.count != 0));
        surpluses.sort_by(|a, b| a.texts.cmp(&b.texts));
        Ok(surpluses)
    }

    /// A row of the source is shown beside the target's that has its key or, with none, most of its values.
    fn describe(&self, surpluses: Vec<Surplus>, is_all: bool) -> Vec<String> {
        let (columns, all) = (&self.table.columns, Vec::from_iter(0..self.table.columns.len()));
        let key = self.table.keys.iter().find(|key| key.primary).map(|key| &key.columns);
        let (missing, mut extra): (Vec<_>, Vec<_>) = surpluses.into_iter().partition(|surplus| surplus.count > 0);
        let [lacks, adds] = [&missing, &extra].map(|rows| rows.iter().map(|row| row.count.unsigned_abs()).sum::<u64>());
        let bound = if is_all { "" } else { "at least " };
        let mut lines = vec![format!(
            "the target lacks {bound}{lacks} of the source's rows, and has {bound}{adds} that the source lacks"
        )];
        let show = |row: &Surplus, which: &[usize]| {
            Vec::from_iter(which.iter().map(|&at| format!("{} = {}", columns[at].name, row.texts[at]))).join(", ")
        };
        for row in missing.iter().take(SHOWN_ROWS) {
            let shared =
                |other: &Surplus| Vec::from_iter(all.iter().copied().filter(|&at| other.words[at] == row.words[at]));
            let is_partner = |same: &[usize]| {
                key.map_or(!same.is_empty() && same.len() + 2 >= all.len().div_ceil(2), |key| {
                    key.iter().all(|at| same.contains(at))
                })
            };
            let partner = (0..extra.len())
                .map(|at| (shared(&extra[at]), at))
                .filter(|(same, _)| is_partner(same))
                .max_by_key(|(same, _)| same.len());
            lines.push(match partner {
                Some((same, at)) => {
                    let (other, changed) = (extra.remove(at), all.iter().filter(|at| !same.contains(at)));
                    let changes = changed.map(|&at| {
                        format!(
                            "{} is {} in the source and {} in the target",
                            columns[at].name, row.texts[at], other.texts[at]
                        )
                    });
                    format!("where {}: {}", show(row, key.unwrap_or(&same)), Vec::from_iter(changes).join("; "))
                }
                None => format!("{} more in the source: {}", row.count, show(row, &all)),
            });
        }
        lines.extend(
            extra.iter().take(SHOWN_ROWS).map(|row| format!("{} more in the target: {}", -row.count, show(row, &all))),
        );
        lines
    }
}
