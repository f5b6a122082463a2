//! A join can have keys whose NULLs match, for IS NOT DISTINCT FROM. DataFusion's other rules move keys between joins
//! without regard to that, so such keys are taken from a join's condition only after those rules have run.

use datafusion::common::NullEquality;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// Stands in for DataFusion's rule, and takes only plain equalities for keys.
#[derive(Debug)]
pub struct PlainKeys;

impl OptimizerRule for PlainKeys {
    fn name(&self) -> &str {
        ExtractEquijoinPredicate.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        ExtractEquijoinPredicate.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if !matches!(plan, LogicalPlan::Join(_)) {
            return Ok(Transformed::no(plan));
        }
        let rewritten = ExtractEquijoinPredicate.rewrite(plan.clone(), config)?;
        Ok(match &rewritten.data {
            LogicalPlan::Join(join) if join.null_equality == NullEquality::NullEqualsNull => Transformed::no(plan),
            _ => rewritten,
        })
    }
}
