//! From the fields of any format to the columns of a table.
//!
//! An [`Intake`] says what a load does about one column. `selection` finds each column's field.
//! A [`Filler`] builds a column under its intake, and an [`Assembly`] joins columns into a batch.

mod assembly;
mod filler;
mod fit;
pub(crate) mod selection;

use std::time::SystemTime;

use longshore_core::{Column, ColumnType, Generator};

pub use self::assembly::{Assembly, Findings};
pub use self::filler::{Cause, Filler};
pub use self::fit::fit;
use crate::options::{Handling, Rules};
use crate::text::default_text;

/// What a load does about one column.
#[derive(Clone, Debug)]
pub struct Intake {
    /// The column.
    pub column: Column,
    /// When the load began.
    pub now: SystemTime,
    /// The text of its value where the input has no field for it.
    pub(crate) default: Option<String>,
    pub(crate) handling: Option<Handling>,
    pub(crate) lenient: bool,
    /// Whether a NULL in the input takes the default too.
    pub(crate) uses_default: bool,
}

impl Intake {
    /// Those of some columns, under some rules.
    pub fn of_all(columns: &[Column], rules: &Rules) -> Vec<Self> {
        let now = rules.now.unwrap_or_else(SystemTime::now);
        let intake = |column: &Column| {
            let default = default_text(column, now).filter(|_| column.nullable || !rules.no_defaults);
            Self {
                handling: column.generated.as_ref().and_then(|generated| kind_of(&generated.by, rules).1),
                lenient: rules.lenient,
                uses_default: rules.uses_defaults && default.is_some(),
                column: column.clone(),
                default,
                now,
            }
        };
        columns.iter().map(intake).collect()
    }

    /// Whether its NULLs stand for values that the table is to make.
    pub fn is_generated(&self) -> bool {
        self.column.generated.is_some() && self.handling != Some(Handling::Override)
    }

    /// Db2's message code for a record that is rejected because of this column's value, or the lack of one.
    fn code_for(&self, has_value: bool) -> &'static str {
        match self.column.ty {
            _ if !has_value => "SQL3116W",
            _ if self.refusal().is_some() => "SQL3550W",
            ColumnType::SmallInt => "SQL3118W",
            ColumnType::Integer | ColumnType::BigInt => "SQL3120W",
            ColumnType::Real | ColumnType::Double => "SQL3122W",
            ty if ty.is_number() => "SQL3124W",
            ty if ty.is_moment() => "SQL3191W",
            _ => "SQL3185W",
        }
    }

    /// Why the input may have no values for it, if that is so.
    fn refusal(&self) -> Option<String> {
        let generated = self.column.generated.as_ref().filter(|generated| generated.always && self.is_generated())?;
        let (kind, _) = kind_of(&generated.by, &Rules::default());
        Some(format!(
            "the column is GENERATED ALWAYS; keep such values with --modified-by {kind}override, or drop them with {kind}ignore"
        ))
    }
}

/// What the modifiers call a kind of generated column, and what they said of it.
fn kind_of(generator: &Generator, rules: &Rules) -> (&'static str, Option<Handling>) {
    match generator {
        Generator::Identity(_) => ("identity", rules.identity),
        Generator::Expression(_) => ("generated", rules.expression),
        Generator::RowBegin | Generator::RowEnd => ("period", rules.period),
        Generator::TransactionStart => ("transactionid", rules.transaction),
        Generator::RowChange => ("rowchangetimestamp", rules.row_change),
    }
}
