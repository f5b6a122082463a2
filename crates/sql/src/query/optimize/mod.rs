//! What is done to a plan after DataFusion's own optimizer: `joins` are ordered by `estimates`, `collocation` finds
//! what each partition can do alone, and `aggregates` over one table move into its scan.

mod aggregates;
mod collocation;
mod estimates;
mod joins;
mod search;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::Optimizer;
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::optimize_projections::OptimizeProjections;

use self::joins::Joins;
use super::rules::ForgetDependencies;

/// The plan to run, and about how many rows the largest of its hash tables gets.
pub fn optimize(plan: &LogicalPlan, state: &mut SessionState) -> Result<(LogicalPlan, f64)> {
    // Some rules, and further passes for what one rule frees for another, are of use only with more than one table.
    let mut is_simple = true;
    plan.apply_with_subqueries(|node| {
        is_simple &=
            node.inputs().len() < 2 && !matches!(node, LogicalPlan::Subquery(_) | LogicalPlan::SubqueryAlias(_));
        Ok(TreeNodeRecursion::Continue)
    })?;
    let optimized = if is_simple && !matches!(plan, LogicalPlan::Explain(_)) {
        state.config_mut().options_mut().optimizer.max_passes = 1;
        let is_of_use =
            |name: &str| !["join", "subquer", "union", "set_comparison"].iter().any(|part| name.contains(part));
        let rules =
            Optimizer::with_rules(state.optimizers().iter().filter(|rule| is_of_use(rule.name())).cloned().collect());
        rules.optimize(
            state.analyzer().execute_and_check(plan.clone(), state.config_options(), |_, _| {})?,
            state,
            |_, _| {},
        )?
    } else {
        let keys_with_nulls = Optimizer::with_rules(vec![Arc::new(ExtractEquijoinPredicate::new())]);
        keys_with_nulls.optimize(state.optimize(plan)?, state, |_, _| {})?
    };
    let mut joins = Joins::new(state);
    let mut plan = joins.arrange(optimized)?;
    if joins.largest_build > 0.0 {
        let rules = Optimizer::with_rules(vec![
            Arc::new(ExtractEquijoinPredicate::new()),
            Arc::new(ForgetDependencies),
            Arc::new(OptimizeProjections::new()),
        ]);
        plan = rules.optimize(plan, state, |_, _| {})?;
    }
    Ok((with_aggregates_in_scans(collocation::isolate(plan)?)?, joins.largest_build))
}

pub fn with_aggregates_in_scans(plan: LogicalPlan) -> Result<LogicalPlan> {
    let pushed = plan.transform_up_with_subqueries(|node| {
        Ok(aggregates::in_scan(&node)?.map_or(Transformed::no(node), Transformed::yes))
    });
    Ok(pushed?.data)
}
