//! DataFusion leaves out a sort that it believes needless, and some of its beliefs are wrong:
//!
//! - that a column which is constant on one side of an outer join is so above it, where some rows have NULL instead;
//! - the same of the keys of ROLLUP, CUBE and GROUPING SETS;
//! - that the columns at the positions of an aggregate's keys are unique, after a projection has moved those.
//!
//! A union with no rows hides what it knows of such an operator.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary};

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub struct KeepSorts;

/// For each side of an outer join, whether it is filled with NULLs.
fn filled_sides(plan: &Plan) -> Option<[bool; 2]> {
    let kind = plan.downcast_ref().map(|join: &HashJoinExec| *join.join_type());
    let kind = kind.or(plan.downcast_ref().map(|join: &NestedLoopJoinExec| *join.join_type()));
    match kind.or(plan.downcast_ref().map(SortMergeJoinExec::join_type))? {
        JoinType::Left => Some([false, true]),
        JoinType::Right => Some([true, false]),
        JoinType::Full => Some([true, true]),
        _ => None,
    }
}

impl PhysicalOptimizerRule for KeepSorts {
    fn name(&self) -> &str {
        "keep_sorts"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        rewrite(plan, 0)
    }
}

fn hidden(plan: Plan) -> Result<Plan> {
    UnionExec::try_new(vec![plan.clone(), Arc::new(EmptyExec::new(plan.schema()))])
}

/// `sorts` counts the operators above that need or give an order. It takes one to give it, and one to be misled.
fn rewrite(plan: Plan, sorts: usize) -> Result<Plan> {
    let orders = plan.is::<SortExec>()
        || plan.is::<BoundedWindowAggExec>()
        || plan.is::<WindowAggExec>()
        || plan.is::<SortMergeJoinExec>();
    let (filled, mut children) = (filled_sides(&plan), Vec::new());
    let rolls_up = |own: &AggregateExec| own.group_expr().has_grouping_set() && *own.mode() == AggregateMode::Partial;
    for (side, child) in plan.children().into_iter().enumerate() {
        let child = rewrite(child.clone(), sorts + usize::from(orders))?;
        let misleads =
            filled.is_some_and(|filled| filled[side]) && !child.equivalence_properties().constants().is_empty();
        children.push(if misleads || plan.downcast_ref().is_some_and(rolls_up) { hidden(child)? } else { child });
    }
    let plan = replace_children_if_necessary(plan, children)?;
    let has_keys = |own: &AggregateExec| *own.mode() != AggregateMode::Partial && !own.group_expr().is_empty();
    if sorts > 1 && plan.downcast_ref().is_some_and(has_keys) { hidden(plan) } else { Ok(plan) }
}
