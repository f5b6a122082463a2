//! The partitions that a scan's filters leave: by constants for the distribution key, or for DBPARTITIONNUM.

use std::collections::BTreeSet;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use longshore_core::Batch;
use longshore_store::partitions_of;

use super::{PARTITION, StoredTable};
use crate::query::arrays::{as_type, planner_type};

/// Constants for several columns are tried in at most so many combinations.
const MOST_KEYS: usize = 4096;

/// The constants of which a column must equal one for a condition to hold.
fn constants<'a>(condition: &'a Expr, name: &str) -> Option<Vec<&'a ScalarValue>> {
    let is_it = |operand: &Expr| operand.try_as_col().is_some_and(|column| column.name == name);
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some([constants(left, name)?, constants(right, name)?].concat())
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if is_it(left) => {
            Some(vec![right.as_literal()?])
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if is_it(right) => {
            Some(vec![left.as_literal()?])
        }
        Expr::InList(test) if !test.negated && is_it(&test.expr) => test.list.iter().map(Expr::as_literal).collect(),
        _ => None,
    }
}

impl StoredTable {
    /// Returns `None` if they may leave any.
    pub(super) fn partitions_left(&self, filters: &[Expr]) -> Option<BTreeSet<u16>> {
        let (table, conditions) = (&self.snapshot.table, Vec::from_iter(filters.iter().flat_map(split_conjunction)));
        let of = |name: &str| conditions.iter().find_map(|condition| constants(condition, name));
        if let Some(numbers) = of(PARTITION) {
            let number =
                |value: &&ScalarValue| if let ScalarValue::Int64(number) = value { Some(*number) } else { None };
            let numbers: Vec<_> = numbers.iter().map(number).collect::<Option<_>>()?;
            return Some(numbers.into_iter().filter_map(|number| number?.try_into().ok()).collect());
        }
        let key = table.distribution_key()?;
        let lists: Vec<_> = key.iter().map(|&column| of(self.schema.field(column).name())).collect::<Option<_>>()?;
        let rows = lists
            .iter()
            .try_fold(1, |rows: usize, list| Some(rows * list.len()).filter(|rows| (1..=MOST_KEYS).contains(rows)))?;
        let (mut keys, mut repeats) = (Batch { types: Vec::new(), columns: Vec::new(), rows }, 1);
        for (&column, list) in key.iter().zip(lists) {
            let ty = self.ty(column);
            let values =
                ScalarValue::iter_to_array((0..rows).map(|row| list[row / repeats % list.len()].clone())).ok()?;
            keys.columns.push(as_type(&values, ty).ok().filter(|_| *values.data_type() == planner_type(&ty.arrow()))?);
            keys.types.push(ty);
            repeats *= list.len();
        }
        Some(partitions_of(&keys, table.partitions).into_iter().collect())
    }
}
