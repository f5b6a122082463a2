//! DataFusion types a UNION or a CASE by its first branch until it coerces the whole plan, and never tells a subquery
//! that a column outside it has changed its type. The subquery would compare that column in the wrong one.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan, Subquery};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;

use super::references::subquery_in;

/// Gives subqueries the columns outside them in the types that those will have.
#[derive(Debug)]
pub struct OuterTypes;

impl AnalyzerRule for OuterTypes {
    fn name(&self) -> &str {
        "outer_types"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        let rewrite = |node: LogicalPlan| {
            let mut is_correlated = false;
            node.apply_subqueries(|own| {
                is_correlated |= matches!(own, LogicalPlan::Subquery(own) if !own.outer_ref_columns.is_empty());
                Ok(TreeNodeRecursion::Continue)
            })?;
            if !is_correlated {
                return Ok(Transformed::no(node));
            }
            let coerced = node.inputs().into_iter().map(|input| TypeCoercion::new().analyze(input.clone(), options));
            let outside = merge_schema(&Vec::from_iter(&coerced.collect::<Result<Vec<_>>>()?));
            let part = |mut part: Expr| {
                if let Some(subquery) = subquery_in(&mut part) {
                    refresh(subquery, &outside)?;
                }
                Ok(Transformed::yes(part))
            };
            node.map_expressions(|expression| expression.transform_up(part))
        };
        Ok(plan.transform_up_with_subqueries(rewrite)?.data)
    }
}

fn refresh(subquery: &mut Subquery, outside: &DFSchema) -> Result<()> {
    let retype = |part: Expr| match &part {
        Expr::OuterReferenceColumn(known, column)
            if let Ok((_, field)) = outside.qualified_field_from_column(column)
                && field.data_type() != known.data_type() =>
        {
            Ok(Transformed::yes(Expr::OuterReferenceColumn(field.clone(), column.clone())))
        }
        _ => Ok(Transformed::no(part)),
    };
    let references =
        std::mem::take(&mut subquery.outer_ref_columns).into_iter().map(retype).collect::<Result<Vec<_>>>()?;
    if references.iter().any(|reference| reference.transformed) {
        let within = |node: LogicalPlan| {
            node.map_expressions(|own| own.transform_up(retype))?.data.recompute_schema().map(Transformed::yes)
        };
        subquery.subquery = Arc::new(LogicalPlan::clone(&subquery.subquery).transform_up_with_subqueries(within)?.data);
    }
    subquery.outer_ref_columns = references.into_iter().map(|reference| reference.data).collect();
    Ok(())
}
