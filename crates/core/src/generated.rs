//! Columns whose values the table makes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Batch, ColumnType, Result, Table};

/// What GENERATED said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generated {
    /// False for BY DEFAULT, where an input may bring its own values.
    pub always: bool,
    /// Where the values come from.
    pub by: Generator,
}

/// Where a generated column's values come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Generator {
    /// Consecutive numbers.
    Identity(Identity),
    /// An SQL expression over the row's other columns.
    Expression(String),
    /// The start of the load, as the start of the row's period.
    RowBegin,
    /// The end of time.
    RowEnd,
    /// The start of the load, as that of the transaction.
    TransactionStart,
    /// The start of the load, as the row's last change.
    RowChange,
}

/// The numbers of an identity column.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// The first number.
    pub start: i128,
    /// The step to the next, which may be negative.
    pub increment: i128,
    /// The least number.
    pub least: i128,
    /// The greatest number.
    pub greatest: i128,
    /// Whether the numbers start over when they run out.
    pub cycles: bool,
    /// The number to give next. It is out of bounds once they have run out.
    pub next: i128,
}

impl Identity {
    /// Db2's defaults for a column of this type, if it can be an identity.
    pub fn of(ty: ColumnType) -> Option<Self> {
        let (_, greatest) = ty.bounds().filter(|_| ty.scale() == 0)?;
        Some(Self { start: 1, increment: 1, least: 1, greatest, cycles: false, next: 1 })
    }

    /// Takes the next number, unless they have run out.
    #[inline]
    pub fn take(&mut self) -> Option<i128> {
        let has_run_out = if self.increment < 0 { self.next < self.least } else { self.next > self.greatest };
        if has_run_out {
            self.next = self.cycles.then_some(if self.increment < 0 { self.greatest } else { self.least })?;
        }
        let number = self.next;
        self.next = number.saturating_add(self.increment);
        Some(number)
    }

    /// Goes on beyond a number that a row already has.
    #[inline]
    pub fn pass(&mut self, used: i128) {
        let beyond = used.saturating_add(self.increment);
        if self.increment > 0 && used >= self.next || self.increment < 0 && used <= self.next {
            self.next = beyond;
        }
    }
}

/// Writes the clause as CREATE TABLE takes it.
impl fmt::Display for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GENERATED {} ", if self.always { "ALWAYS" } else { "BY DEFAULT" })?;
        match &self.by {
            Generator::Identity(Identity { next, increment, least, greatest, cycles: true, .. }) => {
                let start = match (least..=greatest).contains(&next) {
                    true => next,
                    false if *increment < 0 => greatest,
                    false => least,
                };
                write!(
                    f,
                    "AS IDENTITY (START WITH {start} INCREMENT BY {increment} MINVALUE {least} MAXVALUE {greatest} CYCLE)"
                )
            }
            Generator::Identity(Identity { next, increment, .. }) => {
                write!(f, "AS IDENTITY (START WITH {next} INCREMENT BY {increment})")
            }
            Generator::Expression(sql) => write!(f, "AS ({sql})"),
            Generator::RowBegin => f.write_str("AS ROW BEGIN"),
            Generator::RowEnd => f.write_str("AS ROW END"),
            Generator::TransactionStart => f.write_str("AS TRANSACTION START ID"),
            Generator::RowChange => f.write_str("FOR EACH ROW ON UPDATE AS ROW CHANGE TIMESTAMP"),
        }
    }
}

/// An SQL expression over one table's columns.
pub trait RowExpr: Send + Sync {
    /// The positions of the columns that it reads.
    fn columns(&self) -> &[usize];

    /// The type of its values.
    fn ty(&self) -> ColumnType;

    /// Its value for each row of those columns, as a batch of one column.
    fn evaluate(&self, rows: &Batch) -> Result<Batch>;
}

/// Makes a [`RowExpr`]. The SQL crate provides this, so that no crate below it needs DataFusion.
pub type CompileExpr = fn(&Table, &str) -> Result<Box<dyn RowExpr>>;
