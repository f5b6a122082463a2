//! The subqueries that DataFusion turns into joins correctly. It reads the rows outside them only once.

use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};

use super::references::{outer_columns, replace_in_subqueries};
use crate::query::scan::is_of_one_row;

/// Whether the references are all in filters, above which rows are only filtered and renamed.
pub fn is_rows(plan: &LogicalPlan) -> Result<bool> {
    filters_by(plan, |_| true)
}

/// Whether it is an aggregate, without groups, of such rows that are picked by equalities.
pub fn is_total(plan: &LogicalPlan) -> Result<bool> {
    match plan {
        LogicalPlan::Projection(own) if own.expr.iter().all(is_of_one_row) => is_total(&own.input),
        LogicalPlan::Aggregate(own) if own.group_expr.is_empty() && own.aggr_expr.iter().all(is_of_one_row) => {
            filters_by(&own.input, is_equality)
        }
        _ => Ok(false),
    }
}

fn is_equality(condition: &Expr) -> bool {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return false };
    matches!(
        (&**left, &**right),
        (Expr::Column(_), Expr::OuterReferenceColumn(..)) | (Expr::OuterReferenceColumn(..), Expr::Column(_))
    )
}

fn has_subquery(expression: &Expr) -> Result<bool> {
    use Expr::*;
    expression.exists(|part| Ok(matches!(part, Exists(_) | InSubquery(_) | SetComparison(_) | ScalarSubquery(_))))
}

fn filters_by(plan: &LogicalPlan, is_allowed: fn(&Expr) -> bool) -> Result<bool> {
    match plan {
        LogicalPlan::SubqueryAlias(own) => filters_by(&own.input, is_allowed),
        LogicalPlan::Projection(own) if own.expr.iter().all(is_of_one_row) => filters_by(&own.input, is_allowed),
        LogicalPlan::Filter(own) => {
            let mut reaches_out = false;
            replace_in_subqueries(own.predicate.clone(), &[LogicalPlan::clone(&own.input)], &mut |_| {
                reaches_out = true;
                None
            })?;
            for part in split_conjunction(&own.predicate).into_iter().filter(|part| part.contains_outer()) {
                reaches_out |= !is_allowed(part) || has_subquery(part)?;
            }
            Ok(!reaches_out
                && if has_subquery(&own.predicate)? {
                    outer_columns(&own.input)?.is_empty()
                } else {
                    filters_by(&own.input, is_allowed)?
                })
        }
        _ => Ok(outer_columns(plan)?.is_empty()),
    }
}
