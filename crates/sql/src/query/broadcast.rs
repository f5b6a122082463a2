//! Which hash joins on a cluster send their build side to every task, and which exchange both sides.

use std::sync::Arc;

use datafusion::common::JoinType::{self, *};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs, StatisticsContext};

/// Ballista broadcasts what it takes for fewer bytes, reckoning at most so many to a value.
const BROADCAST: (usize, usize) = (128 << 20, 32);

/// Whether a join must know which rows of its left side have matched, which no task can tell of the others.
pub fn tracks_left_rows(kind: JoinType) -> bool {
    !matches!(kind, Inner | Right | RightSemi | RightAnti | RightMark)
}

/// Whether Ballista leaves a join's broadcast as it is. Any other it turns into an exchange, without telling the
/// operators above that they now get several partitions.
pub fn can_broadcast(join: &HashJoinExec) -> bool {
    let Ok(known) = StatisticsContext::new().compute(join.left().as_ref(), &StatisticsArgs::new()) else {
        return false;
    };
    let (rows, width) =
        (known.num_rows.get_value().copied().unwrap_or(0), BROADCAST.1 * join.left().schema().fields().len().max(1));
    let bytes = rows.saturating_mul(width).max(known.total_byte_size.get_value().copied().unwrap_or(0));
    !tracks_left_rows(*join.join_type()) && rows > 0 && bytes < BROADCAST.0
}

/// Decides that before the exchanges are planned.
#[derive(Debug)]
pub struct Broadcasts;

impl PhysicalOptimizerRule for Broadcasts {
    fn name(&self) -> &str {
        "broadcasts"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let decide = |plan: Arc<dyn ExecutionPlan>| match plan.downcast_ref::<HashJoinExec>() {
            Some(join) if !join.null_aware && options.execution.target_partitions > 1 => {
                let mode = if can_broadcast(join) { PartitionMode::CollectLeft } else { PartitionMode::Partitioned };
                join.builder().with_partition_mode(mode).recompute_properties().build_exec().map(Transformed::yes)
            }
            _ => Ok(Transformed::no(plan)),
        };
        Ok(plan.transform_up(decide)?.data)
    }
}
