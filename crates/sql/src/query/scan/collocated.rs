//! A part of a query that runs by itself on each share of the partitions, with no exchange between them.
//!
//! DataFusion is told nothing of how the rows lie, as its hash is not ours. It sees a table that gives them.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExprRef};
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, execute_stream,
};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::StoredTable;
use super::exec::COUNTERS;
use crate::query::arrays::planner_batch;
use crate::query::optimize::with_aggregates_in_scans;
use crate::query::physical_plan;

/// Each share is planned by itself, so many partitions are taken several at a time.
pub const SHARES_PER_THREAD: usize = 4;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub struct Collocated {
    pub plan: LogicalPlan,
    pub partitions: usize,
    pub schema: SchemaRef,
}

struct Shares {
    logical: LogicalPlan,
    partitions: usize,
    count: usize,
    /// For one thread.
    state: SessionState,
    /// The plan of the first, to show.
    first: Plan,
    /// Those of the scans that have run.
    metrics: Mutex<MetricsSet>,
}

struct CollocatedExec {
    shares: Arc<Shares>,
    properties: Arc<PlanProperties>,
}

/// The plan of one of so many shares.
async fn plan_share(plan: &LogicalPlan, share: usize, count: usize, state: &mut SessionState) -> Result<Plan> {
    let narrow = |node: LogicalPlan| match &node {
        LogicalPlan::TableScan(scan) if let Some(table) = StoredTable::of(scan) => {
            let source =
                provider_as_source(Arc::new(table.within(|partition| usize::from(partition) % count == share)));
            Ok(Transformed::yes(LogicalPlan::TableScan(TableScan { source, ..scan.clone() })))
        }
        _ => Ok(Transformed::no(node)),
    };
    physical_plan(&with_aggregates_in_scans(plan.clone().transform_up(narrow)?.data)?, state).await
}

#[async_trait]
impl TableProvider for Collocated {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(&self, session: &dyn Session, _: Option<&Vec<usize>>, _: &[Expr], _: Option<usize>) -> Result<Plan> {
        let Some(mut state) = session.as_any().downcast_ref::<SessionState>().cloned() else {
            return datafusion::common::internal_err!("the session is of another kind");
        };
        let threads = state.config().target_partitions();
        let (count, options) = (self.partitions.min(threads * SHARES_PER_THREAD), state.config_mut().options_mut());
        // A join that sorts needs two partitions, and spare threads are of use within a share.
        options.execution.target_partitions =
            (threads / count).max(if options.optimizer.prefer_hash_join { 1 } else { 2 });
        // A share has the span of all the keys, and only some of them.
        options.execution.perfect_hash_join_min_key_density /= count.min(SHARES_PER_THREAD) as f64;
        let first = plan_share(&self.plan, 0, count, &mut state.clone()).await?;
        let shares = Shares {
            logical: self.plan.clone(),
            partitions: self.partitions,
            count,
            state,
            first,
            metrics: Mutex::default(),
        };
        let (columns, streams) =
            (EquivalenceProperties::new(self.schema()), Partitioning::UnknownPartitioning(threads.min(count)));
        let properties = PlanProperties::new(columns, streams, EmissionType::Incremental, Boundedness::Bounded).into();
        Ok(Arc::new(CollocatedExec { shares: shares.into(), properties }))
    }
}

/// If a plan is such a part, the plans of the shares that each of its partitions takes.
pub async fn pieces(plan: &Plan) -> Result<Option<Vec<Vec<Plan>>>> {
    let Some(CollocatedExec { shares, properties }) = plan.downcast_ref() else { return Ok(None) };
    let mut pieces = vec![Vec::new(); properties.partitioning.partition_count()];
    for (share, stream) in (0..shares.count).zip((0..pieces.len()).cycle()) {
        pieces[stream].push(plan_share(&shares.logical, share, shares.count, &mut shares.state.clone()).await?);
    }
    Ok(Some(pieces))
}

impl Shares {
    async fn run(self: Arc<Self>, share: usize) -> Result<impl futures::Stream<Item = Result<RecordBatch>>> {
        let mut state = self.state.clone();
        let plan = plan_share(&self.logical, share, self.count, &mut state).await?;
        let rows = execute_stream(plan.clone(), state.task_ctx())?;
        let count = stream::once(async move { self.count_scans(&plan) }).try_filter_map(async |()| Ok(None));
        Ok(rows.chain(count))
    }

    fn count_scans(&self, plan: &Plan) -> Result<()> {
        let count = |node: &Plan| {
            let own = node.metrics().unwrap_or_default();
            own.iter()
                .filter(|metric| COUNTERS.contains(&metric.value().name()))
                .for_each(|metric| self.metrics.lock().push(metric.clone()));
            Ok(TreeNodeRecursion::Continue)
        };
        plan.apply(count).map(drop)
    }
}

impl ExecutionPlan for CollocatedExec {
    fn name(&self) -> &str {
        "CollocatedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.shares.metrics.lock().clone())
    }

    fn execute(&self, stream: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (shares, schema) = (self.shares.clone(), self.schema());
        let taken = (stream..shares.count).step_by(self.properties.partitioning.partition_count());
        let renamed = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            planner_batch(&schema, batch.columns().to_vec(), batch.num_rows())
        };
        let rows = stream::iter(taken).then(move |share| shares.clone().run(share)).try_flatten().map(renamed);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}

impl DisplayAs for CollocatedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let Shares { partitions, count, first, .. } = &*self.shares;
        write!(f, "{self:?}: {partitions} partitions in {count} shares, with no exchange between them. Each runs")?;
        let inner = DisplayableExecutionPlan::new(first.as_ref()).indent(false).to_string();
        inner.lines().try_for_each(|line| write!(f, "\n        | {line}"))
    }
}

impl fmt::Debug for CollocatedExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
