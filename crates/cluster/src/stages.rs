//! Making a plan of one machine one that Ballista can cut into stages and tasks with the same result.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{
    ExecutionPlanProperties, Partitioning, StatisticsArgs, StatisticsContext, displayable,
    replace_children_if_necessary,
};
use longshore_sql::distributed::{can_broadcast, pieces, tracks_left_rows};

use crate::codec::Codec;
use crate::work::{Plan, Work, WorkExec};

/// Fails if the plan cannot be sent.
pub async fn distribute(plan: Plan) -> Result<Plan> {
    let (plan, is_whole) = rewrite(plan).await?;
    let plan = if is_whole { as_one_task(plan)? } else { plan };
    // Ballista puts operators of its own above a stage.
    let deeper = (0..3).fold(plan.clone(), |plan, _| Arc::new(CoalescePartitionsExec::new(plan)));
    Codec::default().write_plan(deeper).map(|_| plan)
}

/// An operator that does the work of another, with some pieces for each partition.
fn in_place_of(plan: &Plan, label: String, pieces: Vec<Vec<Plan>>) -> Result<Plan> {
    let write = |pieces: Vec<Plan>| pieces.into_iter().map(|piece| Codec::default().write_plan(piece)).collect();
    let rows = StatisticsContext::new().compute(plan.as_ref(), &StatisticsArgs::new())?.num_rows.get_value().copied();
    WorkExec::plan(
        Work { label, brief: None, rows },
        pieces.into_iter().map(write).collect::<Result<_>>()?,
        plan.schema(),
    )
}

fn as_one_task(plan: Plan) -> Result<Plan> {
    let lines = displayable(plan.as_ref()).indent(false).to_string();
    let label = lines.lines().fold("as one task".to_owned(), |label, line| label + "\n        | " + line);
    in_place_of(&plan, label, vec![vec![plan.clone()]])
}

/// Whether an operator's partitions tell one another what they have met, which those in different tasks cannot.
fn shares_findings(plan: &Plan) -> bool {
    let marks_left = |join: &NestedLoopJoinExec| tracks_left_rows(*join.join_type());
    let shares_table = |join: &HashJoinExec| {
        join.null_aware || *join.partition_mode() == PartitionMode::CollectLeft && !can_broadcast(join)
    };
    plan.downcast_ref().is_some_and(marks_left) || plan.downcast_ref().is_some_and(shares_table)
}

/// Also returns whether the plan has yet to become part of one task.
async fn rewrite(plan: Plan) -> Result<(Plan, bool)> {
    if let Some(pieces) = pieces(&plan).await? {
        let label = displayable(plan.as_ref()).one_line().to_string().trim_end().into();
        return Ok((in_place_of(&plan, label, pieces)?, false));
    }
    let (mut children, mut is_whole) = (Vec::new(), false);
    for child in Vec::from_iter(plan.children().into_iter().cloned()) {
        let (child, is_within) = Box::pin(rewrite(child)).await?;
        children.push(child);
        is_whole |= is_within;
    }
    let plan = replace_children_if_necessary(plan, children)?;
    // Ballista forgets the limit of a table in memory when it narrows that to a task.
    is_whole |= shares_findings(&plan) || plan.children().is_empty() && plan.fetch().is_some();
    // What is above may count on how the rows are divided or ordered.
    if is_whole && plan.output_ordering().is_none() && !matches!(plan.output_partitioning(), Partitioning::Hash(..)) {
        return Ok((as_one_task(plan)?, false));
    }
    match plan.fetch() {
        // Ballista drops some merges, and their limits with them.
        Some(rows) if plan.is::<CoalescePartitionsExec>() || plan.is::<SortPreservingMergeExec>() => {
            Ok((Arc::new(GlobalLimitExec::new(plan, 0, Some(rows))), is_whole))
        }
        _ => Ok((plan, is_whole)),
    }
}
