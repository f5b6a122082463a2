//! The frame of a rule that rewrites every expression of a plan and keeps its name.

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;

#[derive(Debug)]
pub struct Rewrite {
    pub name: &'static str,
    /// Called for each node, after `expression`.
    pub plan: fn(LogicalPlan) -> Result<LogicalPlan>,
    /// Called for each expression, innermost first, with the columns that it can see.
    pub expression: fn(Expr, &DFSchema) -> Result<Expr>,
}

impl AnalyzerRule for Rewrite {
    fn name(&self) -> &str {
        self.name
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewritten = plan.transform_up_with_subqueries(|node| {
            let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
            let node = node.map_expressions(|expression| {
                let name = names.save(&expression);
                let expression =
                    expression.transform_up(|part| (self.expression)(part, &schema).map(Transformed::yes))?;
                Ok(expression.update_data(|expression| name.restore(expression)))
            })?;
            (self.plan)(node.data)?.recompute_schema().map(Transformed::yes)
        });
        Ok(rewritten?.data)
    }
}
