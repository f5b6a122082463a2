//! Finding and replacing a plan's references to the columns outside it, at any depth.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison};
use datafusion::logical_expr::{Expr, LogicalPlan, Subquery, SubqueryAlias};

use crate::query::rules::map_named;

/// Gives what is to stand in the place of a reference, if anything.
pub type Replace<'a> = dyn FnMut(&Column) -> Option<Expr> + 'a;

pub fn subquery_in(expression: &mut Expr) -> Option<&mut Subquery> {
    match expression {
        Expr::Exists(Exists { subquery, .. })
        | Expr::InSubquery(InSubquery { subquery, .. })
        | Expr::SetComparison(SetComparison { subquery, .. })
        | Expr::ScalarSubquery(subquery) => Some(subquery),
        _ => None,
    }
}

/// The rows of the right side of a join, if that is marked as LATERAL, without the mark.
pub fn lateral(side: &LogicalPlan) -> Option<Result<LogicalPlan>> {
    match side {
        LogicalPlan::Subquery(marked) => Some(Ok(LogicalPlan::clone(&marked.subquery))),
        LogicalPlan::SubqueryAlias(SubqueryAlias { input, alias, .. }) => lateral(input)
            .map(|rows| SubqueryAlias::try_new(rows?.into(), alias.clone()).map(LogicalPlan::SubqueryAlias)),
        _ => None,
    }
}

/// DataFusion's own test takes a name without a table for any column of that name.
pub fn has_column(plan: &LogicalPlan, column: &Column) -> bool {
    plan.schema().iter().any(|(table, field)| table == column.relation.as_ref() && *field.name() == column.name)
}

pub fn outer_columns(plan: &LogicalPlan) -> Result<Vec<Column>> {
    let mut found = Vec::new();
    replace_in_plan(plan.clone(), &mut |column| {
        found.extend((!found.contains(column)).then(|| column.clone()));
        None
    })?;
    Ok(found)
}

fn replace_in_plan(plan: LogicalPlan, replace: &mut Replace) -> Result<LogicalPlan> {
    let (inputs, mut earlier) = (Vec::from_iter(plan.inputs().into_iter().cloned()), 0);
    let plan = plan.map_children(|input| {
        let beside = &inputs[..if lateral(&input).is_some() { earlier } else { 0 }];
        earlier += 1;
        replace_beyond(input, beside, replace).map(Transformed::yes)
    })?;
    let own = |expression| replace_in_subqueries(replace_own(expression, replace)?, &inputs, replace);
    map_named(plan.data, own)?.recompute_schema()
}

/// Leaves the references to the columns of some plans as they are.
fn replace_beyond(plan: LogicalPlan, around: &[LogicalPlan], replace: &mut Replace) -> Result<LogicalPlan> {
    let is_bound = |column: &Column| around.iter().any(|rows| has_column(rows, column));
    replace_in_plan(plan, &mut |column| if is_bound(column) { None } else { replace(column) })
}

/// Replaces an expression's references outside its subqueries.
pub fn replace_own(expression: Expr, replace: &mut Replace) -> Result<Expr> {
    let part = |part: Expr| match &part {
        Expr::OuterReferenceColumn(_, column) if let Some(other) = replace(column) => Ok(Transformed::yes(other)),
        _ => Ok(Transformed::no(part)),
    };
    Ok(expression.transform_up(part)?.data)
}

/// Replaces the references in the subqueries of an expression over `inputs`.
pub fn replace_in_subqueries(expression: Expr, inputs: &[LogicalPlan], replace: &mut Replace) -> Result<Expr> {
    let part = |mut part: Expr| {
        if let Some(Subquery { subquery, outer_ref_columns, .. }) = subquery_in(&mut part) {
            *subquery = Arc::new(replace_beyond(LogicalPlan::clone(subquery), inputs, replace)?);
            *outer_ref_columns = subquery.all_out_ref_exprs();
        }
        Ok(Transformed::yes(part))
    };
    Ok(expression.transform_up(part)?.data)
}
