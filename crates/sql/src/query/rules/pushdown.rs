//! DataFusion passes a join's or a sort's run-time filter down by the names of its columns. Where two tables have a
//! column of one name, that can be the wrong one, and the scan would drop rows that belong to the result.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_plan::filter_pushdown::{ChildFilterDescription, FilterDescription, FilterPushdownPhase};
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};

type Plan = Arc<dyn ExecutionPlan>;

/// Passes those filters down only where their names cannot mislead.
#[derive(Debug)]
pub struct GuardedPushdown;

/// Stops filters on some names, while they are passed down.
#[derive(Debug)]
struct Guard {
    input: Plan,
    names: HashSet<String>,
}

fn name_of(key: &PhysicalExprRef) -> Option<&str> {
    key.downcast_ref().map(Column::name)
}

/// The names that may stand for another column in one of an operator's inputs than in the operator.
fn misleading(plan: &Plan, side: usize, input: &Plan) -> HashSet<String> {
    let (own, theirs, mut seen) = (plan.schema(), input.schema(), HashSet::new());
    let mut names = HashSet::from_iter(
        theirs.fields().iter().map(|field| field.name()).filter(|name| !seen.insert(*name)).cloned(),
    );
    if plan.is::<UnionExec>() || plan.is::<InterleaveExec>() {
        let pairs = own.fields().iter().zip(theirs.fields());
        names.extend(pairs.filter(|(a, b)| a.name() != b.name()).map(|(own, _)| own.name().clone()));
    }
    // A filter on a semi join's key goes to the side that gives no columns too.
    if let Some(join) = plan.downcast_ref::<HashJoinExec>()
        && *join.join_type() == [JoinType::RightSemi, JoinType::LeftSemi][side]
    {
        let keys = join.on().iter().map(|(left, right)| [name_of(left), name_of(right)]);
        names.extend(keys.filter(|[left, right]| left != right).filter_map(|keys| keys[1 - side]).map(String::from));
    }
    names.retain(|name| theirs.index_of(name).is_ok());
    names
}

impl PhysicalOptimizerRule for GuardedPushdown {
    fn name(&self) -> &str {
        "guarded_pushdown"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let guard = |plan: Plan| {
            let guarded = |(side, input): (usize, &Plan)| match misleading(&plan, side, input) {
                names if names.is_empty() => input.clone(),
                names => Arc::new(Guard { input: input.clone(), names }),
            };
            let inputs = plan.children().into_iter().enumerate().map(guarded).collect();
            replace_children_if_necessary(plan, inputs).map(Transformed::yes)
        };
        let pushed = FilterPushdown::new_post_optimization().optimize(plan.transform_up(guard)?.data, options)?;
        let unguard = |plan: Plan| {
            Ok(plan
                .downcast_ref()
                .map(|guard: &Guard| Transformed::yes(guard.input.clone()))
                .unwrap_or(Transformed::no(plan)))
        };
        Ok(pushed.transform_up(unguard)?.data)
    }
}

impl ExecutionPlan for Guard {
    fn name(&self) -> &str {
        "Guard"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { input: children.swap_remove(0), names: self.names.clone() }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        filters: Vec<PhysicalExprRef>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        let schema = self.schema();
        let allowed = (0..schema.fields().len()).filter(|&at| !self.names.contains(schema.field(at).name())).collect();
        Ok(FilterDescription::new().with_child(ChildFilterDescription::from_child_with_allowed_indices(
            &filters,
            allowed,
            &self.input,
        )?))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }
}

impl DisplayAs for Guard {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
