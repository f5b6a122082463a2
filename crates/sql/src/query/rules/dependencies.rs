//! DataFusion notes which columns determine others, and drops or adds keys of groupings and sorts by that. Its notes
//! are wrong above a join with grouped rows, so they are erased wherever it would read them.

use std::cell::Cell;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, FunctionalDependencies};
use datafusion::error::Result;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{Aggregate, Distinct, DistinctOn, Join, LogicalPlan, Projection, SubqueryAlias, Window};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};
use datafusion::sql::sqlparser::ast::TableFactor;

/// DataFusion's rules that read them.
pub const READERS: [&str; 4] =
    ["replace_distinct_aggregate", "eliminate_join", "eliminate_duplicated_expr", "optimize_projections"];

thread_local! {
    /// Set while a relation is handed back to DataFusion, which offers it to its planners again.
    static IS_HANDED_BACK: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug)]
pub struct ForgetDependencies;

fn forget(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    plan.transform_up_with_subqueries(|mut node| match &mut node {
        LogicalPlan::Aggregate(Aggregate { schema, .. })
        | LogicalPlan::Distinct(Distinct::On(DistinctOn { schema, .. }))
        | LogicalPlan::Join(Join { schema, .. })
        | LogicalPlan::Projection(Projection { schema, .. })
        | LogicalPlan::SubqueryAlias(SubqueryAlias { schema, .. })
        | LogicalPlan::Window(Window { schema, .. })
            if !schema.functional_dependencies().is_empty() =>
        {
            *schema = DFSchema::clone(schema).with_functional_dependencies(FunctionalDependencies::empty())?.into();
            Ok(Transformed::yes(node))
        }
        _ => Ok(Transformed::no(node)),
    })
}

impl OptimizerRule for ForgetDependencies {
    fn name(&self) -> &str {
        "forget_dependencies"
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        forget(plan)
    }
}

impl RelationPlanner for ForgetDependencies {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if IS_HANDED_BACK.replace(false) {
            return Ok(RelationPlanning::Original(relation.into()));
        }
        IS_HANDED_BACK.set(true);
        let plan = forget(context.plan(relation)?)?.data;
        Ok(RelationPlanning::Planned(PlannedRelation::new(plan, None).into()))
    }
}
