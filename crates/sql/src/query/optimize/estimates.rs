//! How many rows a plan gives, and how many different values a key can take.
//!
//! A table's filters are tried on a sample of it. Any other condition is taken to keep a fixed share.

use std::cell::RefCell;
use std::collections::HashMap;

use datafusion::common::Column;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, TableScan};

use crate::query::scan::StoredTable;

/// The share of rows that a condition is taken to keep.
pub const KEPT_SHARE: f64 = 0.2;
/// The rows of what is not a stored table.
const UNKNOWN_ROWS: f64 = 100.0;

pub struct Estimates<'a> {
    state: &'a SessionState,
    of_scans: RefCell<HashMap<TableScan, f64>>,
}

/// A key before any filter: its different values, and the rows of its table.
#[derive(Clone, Copy)]
pub struct Domain {
    pub values: f64,
    pub rows: f64,
}

/// One in so many pairs of rows agree in all of some keys. Keys that stand together in a table on each
/// side are seldom independent: the smaller table has about all combinations that occur.
pub fn odds(keys: &[(Domain, Domain)], stand_together: bool) -> f64 {
    let values = keys.iter().map(|(left, right)| left.values.max(right.values));
    let (all, most) = (values.clone().product::<f64>(), values.fold(1.0, f64::max));
    match keys.first() {
        Some((left, right)) if stand_together => all.min(left.rows.min(right.rows).max(most)),
        _ => all,
    }
}

impl<'a> Estimates<'a> {
    pub fn new(state: &'a SessionState) -> Self {
        Self { state, of_scans: RefCell::default() }
    }

    pub fn rows(&self, plan: &LogicalPlan) -> f64 {
        let of_inputs = || plan.inputs().into_iter().map(|input| self.rows(input)).sum::<f64>();
        let rows = match plan {
            LogicalPlan::TableScan(scan) => *self.of_scans.borrow_mut().entry(scan.clone()).or_insert_with(|| {
                let Some(table) = StoredTable::of(scan) else { return UNKNOWN_ROWS };
                // A filter that fails will do so again when the query runs.
                let rows = table.rows_that_pass(&scan.filters, self.state).unwrap_or(table.snapshot.rows() as f64);
                rows.min(scan.fetch.unwrap_or(usize::MAX) as f64)
            }),
            LogicalPlan::Values(values) => values.values.len() as f64,
            LogicalPlan::Filter(_) => of_inputs() * KEPT_SHARE,
            LogicalPlan::Limit(limit) => match limit.fetch.as_deref().and_then(Expr::as_literal) {
                Some(fetch) => of_inputs().min(fetch.to_string().parse().unwrap_or(f64::MAX)),
                None => of_inputs(),
            },
            LogicalPlan::Aggregate(aggregate) => {
                let rows = of_inputs();
                rows.min(aggregate.group_expr.iter().map(|key| domain(&aggregate.input, rows, key).values).product())
            }
            LogicalPlan::Join(join) => self.of_join(join),
            _ => of_inputs(),
        };
        rows.max(1.0)
    }

    fn of_join(&self, join: &Join) -> f64 {
        use JoinType::*;
        let (left, right) = (self.rows(&join.left), self.rows(&join.right));
        let keys: Vec<_> =
            join.on.iter().map(|(a, b)| (domain(&join.left, left, a), domain(&join.right, right, b))).collect();
        let inner = left * right / odds(&keys, true) * if join.filter.is_some() { KEPT_SHARE } else { 1.0 };
        match join.join_type {
            Inner => inner,
            Left => inner.max(left),
            Right => inner.max(right),
            Full => inner.max(left + right),
            LeftSemi => inner.min(left),
            RightSemi => inner.min(right),
            LeftAnti => (left - inner).max(left * KEPT_SHARE),
            RightAnti => (right - inner).max(right * KEPT_SHARE),
            LeftMark => left,
            RightMark => right,
        }
    }
}

/// That of an expression over the columns of a plan with so many rows.
pub fn domain(plan: &LogicalPlan, rows: f64, key: &Expr) -> Domain {
    let of_column = |column| stored_domain(plan, column).unwrap_or(Domain { values: rows, rows });
    let widest = key.column_refs().into_iter().map(of_column).max_by(|a, b| a.values.total_cmp(&b.values));
    widest.unwrap_or(Domain { values: 1.0, rows: 1.0 })
}

/// That of the stored column which one of a plan's columns comes from.
fn stored_domain(plan: &LogicalPlan, column: &Column) -> Option<Domain> {
    let position = plan.schema().maybe_index_of_column(column)?;
    let through = |input: &LogicalPlan, source: &Expr| match Vec::from_iter(source.column_refs())[..] {
        [column] => stored_domain(input, column),
        _ => None,
    };
    match plan {
        LogicalPlan::TableScan(scan) => {
            let table = StoredTable::of(scan)?;
            let values = table.snapshot.distinct(table.position(column)?).ok()?;
            Some(Domain { values: values.max(1) as f64, rows: table.snapshot.rows().max(1) as f64 })
        }
        LogicalPlan::Projection(projection) => through(&projection.input, &projection.expr[position]),
        LogicalPlan::Aggregate(aggregate) => through(&aggregate.input, aggregate.group_expr.get(position)?),
        LogicalPlan::SubqueryAlias(alias) => {
            stored_domain(&alias.input, &alias.input.schema().qualified_field(position).into())
        }
        LogicalPlan::Union(_) => None,
        _ => plan.inputs().into_iter().find_map(|input| stored_domain(input, column)),
    }
}
