//! Subqueries that refer to the columns outside them.
//!
//! DataFusion moves such a subquery's conditions up into a join. That is right only for the `simple` ones: it refuses
//! some others, and gives wrong rows for the rest. Those are run once for all the values that the columns outside have,
//! their `domain`, and each row then looks up its own.

mod domain;
mod references;
mod simple;
mod types;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{FieldRef, Int64Type};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, exec_err, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{count, min};
use datafusion::logical_expr::{Expr, Join, LogicalPlan, LogicalPlanBuilder, Subquery, ident, lit};
use datafusion::optimizer::AnalyzerRule;

use self::domain::Domain;
pub use self::references::outer_columns;
use self::references::{has_column, lateral, subquery_in};
pub use self::types::OuterTypes;
use super::function::Function;
use super::{columns_of, map_named, with_columns};

/// `sole(value, rows)` gives the value of a subquery that has so many rows.
pub const SOLE: Function = Function { name: "sole", returns: None, body: sole };

fn sole(arguments: &[ArrayRef], _: &[FieldRef]) -> Result<ArrayRef> {
    let counts = arguments.last().and_then(AsArray::as_primitive_opt::<Int64Type>);
    match counts.and_then(datafusion::arrow::compute::max) {
        Some(rows @ 2..) => exec_err!("a subquery that stands for one value has {rows} rows"),
        _ => Ok(arguments[0].clone()),
    }
}

#[derive(Debug)]
pub struct Correlation;

impl AnalyzerRule for Correlation {
    fn name(&self) -> &str {
        "correlation"
    }

    /// Goes from the outside in, so that a subquery is left with references to the query just around it alone.
    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let mut domains = 0;
        let rewrite = |node| match node {
            LogicalPlan::Join(join) if lateral(&join.right).is_some() => join_laterally(join, &mut domains),
            node => detach_subqueries(node, &mut domains),
        };
        Ok(plan.transform_down_with_subqueries(rewrite)?.data)
    }
}

fn join_laterally(mut join: Join, domains: &mut usize) -> Result<Transformed<LogicalPlan>> {
    let columns = columns_of(&LogicalPlan::Join(join.clone()));
    let rows = lateral(&join.right).transpose()?.unwrap_or_default();
    let outer = outer_columns(&rows)?;
    join.right = match outer.is_empty() {
        true => rows.into(),
        false if matches!(join.join_type, JoinType::Inner | JoinType::Left) => {
            let domain = Domain::of(&join.left, outer, domains)?;
            let own = domain.matches(|_, column| Expr::Column(column.clone()));
            join.filter = Some(join.filter.into_iter().fold(own, Expr::and));
            domain.run(rows)?.into()
        }
        false => return plan_err!("LATERAL takes an inner or a left join"),
    };
    with_columns(LogicalPlan::Join(join).recompute_schema()?, columns).map(Transformed::yes)
}

/// Rewrites the subqueries in one node's expressions that are not simple.
fn detach_subqueries(node: LogicalPlan, domains: &mut usize) -> Result<Transformed<LogicalPlan>> {
    let mut has_subqueries = false;
    node.apply_subqueries(|_| {
        has_subqueries = true;
        Ok(datafusion::common::tree_node::TreeNodeRecursion::Stop)
    })?;
    if !has_subqueries {
        return Ok(Transformed::no(node));
    }
    let (columns, originals) = (columns_of(&node), Vec::from_iter(node.inputs().into_iter().cloned()));
    let (mut inputs, domains_before) = (originals.clone(), *domains);
    let takes_values = matches!(node, LogicalPlan::Filter(_) | LogicalPlan::Projection(_));
    let mut detach = |mut part: Expr| {
        let is_value = matches!(part, Expr::ScalarSubquery(_));
        let Some(subquery) = subquery_in(&mut part) else { return Ok(Transformed::no(part)) };
        let (rows, outer) = (LogicalPlan::clone(&subquery.subquery), outer_columns(&subquery.subquery)?);
        if outer.is_empty() || if is_value { takes_values && simple::is_total(&rows)? } else { simple::is_rows(&rows)? }
        {
            return Ok(Transformed::no(part));
        }
        let has_all = |input: &LogicalPlan| outer.iter().all(|column| has_column(input, column));
        let Some(side) = originals.iter().position(has_all) else {
            return plan_err!("this subquery can refer to only one side of the join that it stands in");
        };
        let domain = Domain::of(&originals[side], outer, domains)?;
        if is_value {
            part = attach_value(&mut inputs[side], &domain, rows)?;
        } else {
            *subquery = looked_up(&domain, rows)?;
        }
        Ok(Transformed::yes(part))
    };
    let node = map_named(node, |expression| Ok(expression.transform_up(&mut detach)?.data))?;
    if *domains == domains_before {
        return Ok(Transformed::no(node));
    }
    let mut inputs = inputs.into_iter();
    let node = node.map_children(|old| Ok(Transformed::yes(inputs.next().unwrap_or(old))))?.data;
    with_columns(node.recompute_schema()?, columns).map(Transformed::yes)
}

/// A simple subquery with the same rows.
fn looked_up(domain: &Domain, rows: LogicalPlan) -> Result<Subquery> {
    let columns = columns_of(&rows);
    let own = domain.matches(|field, column| Expr::OuterReferenceColumn(field.clone(), column.clone()));
    let found = with_columns(LogicalPlanBuilder::from(domain.run(rows)?).filter(own)?.build()?, columns)?;
    Ok(Subquery { outer_ref_columns: found.all_out_ref_exprs(), subquery: found.into(), spans: <_>::default() })
}

/// Joins a subquery's values to the rows outside it, and returns what stands for it there.
fn attach_value(outside: &mut LogicalPlan, domain: &Domain, rows: LogicalPlan) -> Result<Expr> {
    let (value, number) = (domain.name("value"), domain.name("rows"));
    let totals = [min(columns_of(&rows).swap_remove(0)).alias(&value), count(lit(1)).alias(&number)];
    let values = LogicalPlanBuilder::from(domain.run(rows)?).aggregate(domain.columns(), totals)?.build()?;
    let own = domain.matches(|_, column| Expr::Column(column.clone()));
    *outside = LogicalPlanBuilder::from(outside.clone()).join_on(values, JoinType::Left, [own])?.build()?;
    Ok(SOLE.call([ident(value), ident(number)]))
}
