//! The ways in which a value may be loaded in another form than it came in. Each use is counted.

use std::ops::{AddAssign, Index, IndexMut};

use serde::{Deserialize, Serialize};

/// One such way. All but the first happen only under Db2's lenient rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// A timestamp at 24.00.00 became midnight of the next day.
    Midnight,
    /// A string was cut to its column's length.
    CutString,
    /// Digits after the point were cut off.
    CutDigits,
    /// A bad number became NULL.
    NullForNumber,
    /// A record's missing cells became NULL.
    MissingCells,
    /// A record's extra cells were dropped.
    ExtraCells,
}

impl Change {
    /// Those of the lenient rules.
    pub const LENIENT: [Self; 5] =
        [Self::CutString, Self::CutDigits, Self::NullForNumber, Self::MissingCells, Self::ExtraCells];
}

/// A count for each [`Change`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes([u64; 1 + Change::LENIENT.len()]);

impl Changes {
    /// All of them.
    pub fn total(self) -> u64 {
        self.0.iter().sum()
    }

    /// Those that lost part of the input.
    pub fn lenient(self) -> u64 {
        self.total() - self[Change::Midnight]
    }
}

impl Index<Change> for Changes {
    type Output = u64;

    fn index(&self, change: Change) -> &u64 {
        &self.0[change as usize]
    }
}

impl IndexMut<Change> for Changes {
    fn index_mut(&mut self, change: Change) -> &mut u64 {
        &mut self.0[change as usize]
    }
}

impl AddAssign for Changes {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own += other);
    }
}
