//! Whether a table's rows are known to satisfy its foreign keys and checks.
//!
//! A command that adds rows to a child holds only that table's turn, because one that removes a parent's
//! rows either holds the turns of all its descendants or makes its children pending.

use std::collections::HashMap;

use longshore_core::{Error, Result, TableName};
use serde::{Deserialize, Serialize};

use crate::{Database, Snapshot};

/// What is known of one kind of constraint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// Whether there are rows to check.
    pub is_pending: bool,
    /// Whether a user has vouched for rows that were never checked.
    pub is_vouched: bool,
}

/// What is known of a table's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// Of its foreign keys.
    pub foreign_keys: Mark,
    /// Of its checks.
    pub checks: Mark,
    /// While it is pending, the number of the first row to check.
    pub first_unchecked: u64,
    /// While it is pending, the number below which rows stay open to queries, if any do.
    pub readable_below: Option<u64>,
    /// Grows whenever the table becomes pending or loses rows.
    pub version: u64,
}

/// A change to a [`Standing`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the fields are those of a standing")]
pub enum Verdict {
    /// The rows from this one on need a check.
    Unchecked { first: u64, readable_below: Option<u64> },
    /// The rows from this one on have passed. It has no effect once the version has grown.
    Passed { first: u64, version: u64 },
    /// A user vouches for these kinds.
    Vouched { foreign_keys: bool, checks: bool },
}

/// A table among the others.
#[derive(Clone, Debug)]
pub struct Outline {
    /// Its name.
    pub name: TableName,
    /// Whether it is set integrity pending.
    pub is_pending: bool,
    /// Its rows, roughly.
    pub rows: u64,
    /// The positions, in the same list, of the tables that its enforced foreign keys refer to.
    pub parents: Vec<usize>,
}

impl Mark {
    /// Db2's letter in CONST_CHECKED.
    pub fn letter(self) -> char {
        [['Y', 'U'], ['N', 'W']][usize::from(self.is_pending)][usize::from(self.is_vouched)]
    }
}

impl Verdict {
    /// All rows need a check, and none can be read.
    pub const ALL_UNCHECKED: Self = Self::Unchecked { first: 0, readable_below: None };
}

impl Standing {
    /// Whether the table is set integrity pending.
    pub fn is_pending(&self) -> bool {
        self.foreign_keys.is_pending || self.checks.is_pending
    }

    pub(crate) fn apply(&mut self, verdict: Verdict) {
        let (was_pending, marks) = (self.is_pending(), [&mut self.foreign_keys, &mut self.checks]);
        match verdict {
            Verdict::Unchecked { first, readable_below } => {
                marks.into_iter().for_each(|mark| mark.is_pending = true);
                (self.first_unchecked, self.readable_below) = match was_pending {
                    true => (first.min(self.first_unchecked), readable_below.min(self.readable_below)),
                    false => (first, readable_below),
                };
                self.version += 1;
            }
            Verdict::Passed { first, version } => marks
                .into_iter()
                .filter(|_| version == self.version)
                .for_each(|mark| *mark = Mark { is_pending: false, is_vouched: mark.is_vouched && first > 0 }),
            Verdict::Vouched { foreign_keys, checks } => marks
                .into_iter()
                .zip([foreign_keys, checks])
                .filter(|(mark, is_named)| *is_named && mark.is_pending)
                .for_each(|(mark, _)| *mark = Mark { is_pending: false, is_vouched: true }),
        }
    }
}

impl Snapshot {
    /// Fails if the table is pending.
    pub fn check_settled(&self) -> Result<()> {
        let name = &self.table.name;
        let closed = || {
            Error::refused(format!(
                "table {name} is set integrity pending; run `longshore integrity`, or SET INTEGRITY FOR {name} IMMEDIATE CHECKED"
            ))
        };
        if self.standing.is_pending() {
            Err(closed().coded(("SQL0668N", "57016")).with_tokens(["1".into(), name.token()]))
        } else {
            Ok(())
        }
    }

    /// The rows that queries may read.
    pub fn readable(mut self) -> Result<Self> {
        match self.standing.readable_below.filter(|_| self.standing.is_pending()) {
            Some(end) => self.segments.retain(|segment| segment.first_row < end),
            None => self.check_settled()?,
        }
        Ok(self)
    }
}

impl Database {
    /// Records verdicts on the tables with some ids, all at once.
    pub fn record(&self, verdicts: &[(String, Verdict)]) -> Result<()> {
        if verdicts.is_empty() {
            return Ok(());
        }
        self.catalog.write(|session| {
            let apply = |(id, verdict): &(String, Verdict)| session.restate(id, |standing| standing.apply(*verdict));
            verdicts.iter().try_for_each(apply)
        })
    }

    /// Every table.
    pub fn outlines(&self) -> Result<Vec<Outline>> {
        let (tables, links) = self.catalog.read(|session| Ok((session.outlines()?, session.links()?)))?;
        let (ids, mut outlines): (Vec<_>, Vec<_>) = tables.into_iter().unzip();
        let positions: HashMap<_, _> = ids.iter().zip(0..).collect();
        for (child, parent) in &links {
            if let Some((&child, &parent)) = positions.get(child).zip(positions.get(parent)) {
                outlines[child as usize].parents.push(parent as usize);
            }
        }
        Ok(outlines)
    }
}
