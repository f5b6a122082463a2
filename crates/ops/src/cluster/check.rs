//! Checking one constraint on a cluster, with a piece of the table for each core.

use longshore_core::cluster::{Cluster, encode};
use longshore_core::{ForeignKey, Result};
use longshore_store::{Packed, Reference, RowNumbers, Subset};
use serde::{Deserialize, Serialize};

use super::{Replies, Workshop};

#[derive(Serialize, Deserialize)]
pub enum Rule {
    Refers(ForeignKey, Box<Packed>),
    Holds(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Brief {
    rows: Packed,
    rule: Rule,
    pieces: usize,
    /// Whether a piece needs only its own partitions of the parent.
    is_collocated: bool,
}

/// The rows that break a rule.
pub fn violators(cluster: &dyn Cluster, rows: &Subset, rule: Rule, is_collocated: bool) -> Result<RowNumbers> {
    let most = if is_collocated { rows.table.partitions.min(rows.group_count()) } else { rows.group_count() };
    let (pieces, label) = (cluster.cores()?.min(most), format!("check of table {}", rows.table.name));
    let brief = encode(&super::Brief::Check(Brief { rows: rows.pack()?, rule, pieces, is_collocated }.into()))?;
    let mut replies = Replies::of(cluster, &label, &brief, &Vec::from_iter(0..pieces))?;
    (0..pieces).try_fold(RowNumbers::new(), |all, _| Ok(all | replies.next::<RowNumbers>()??))
}

impl Brief {
    pub(super) fn perform(self, piece: usize, workshop: &Workshop) -> Result<()> {
        let rows = self.rows.into_subset()?.piece(piece, self.pieces, self.is_collocated);
        workshop.reply(&match self.rule {
            Rule::Holds(condition) => {
                rows.failing((workshop.compile)(&rows.table, &condition)?, workshop.budget.threads)?
            }
            Rule::Refers(key, parent) => {
                let parent = parent.into_subset()?;
                Reference::new(&rows.table, &key, &parent.table)?.orphans(&rows, &parent, workshop.budget)?
            }
        })
    }
}
