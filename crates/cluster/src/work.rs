//! The one operator that Longshore adds to a distributed plan.
//!
//! Ballista divides a stage among tasks by narrowing the leaves that it knows. So this operator reads its jobs from a
//! table in memory, a row each. They are bytes that neither the scheduler nor a log of the plan shows.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, LargeBinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, exec_datafusion_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExprRef};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use futures::{StreamExt, TryStreamExt, stream};
use longshore_core::Error;
use longshore_ops::cluster::{Workshop, perform};
use longshore_sql::distributed::{self, external, planner_batch};
use longshore_store::Budget;
use serde::{Deserialize, Serialize};

use crate::codec::Codec;
use crate::network::Network;
use crate::results;

pub type Plan = Arc<dyn ExecutionPlan>;

/// What an executor gives each task, in its settings.
pub struct Bench {
    pub budget: Budget,
    pub network: Network,
}

/// What the jobs of one operator share.
#[derive(Serialize, Deserialize)]
pub struct Work {
    /// All that is shown of it.
    pub label: String,
    /// That of a load's or a check's tasks. Without one, each job is a piece of a query's plan.
    pub brief: Option<Vec<u8>>,
    /// About how many rows it gives.
    pub rows: Option<usize>,
}

pub struct WorkExec {
    pub work: Arc<Work>,
    jobs: Plan,
    properties: Arc<PlanProperties>,
}

/// That of jobs, and of the answers of tasks.
pub fn message_schema() -> SchemaRef {
    Schema::new(vec![Field::new("message", DataType::LargeBinary, false)]).into()
}

fn batch_of(messages: Vec<Vec<u8>>) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new(message_schema(), vec![Arc::new(LargeBinaryArray::from_iter_values(messages))])?)
}

pub fn messages_in(batch: &RecordBatch) -> Vec<Vec<u8>> {
    let messages = batch.columns().first().and_then(|column| column.as_binary_opt::<i64>());
    messages.into_iter().flatten().flatten().map(Vec::from).collect()
}

impl WorkExec {
    /// One with some jobs for each partition.
    pub fn plan(work: Work, jobs: Vec<Vec<Vec<u8>>>, schema: SchemaRef) -> Result<Plan> {
        let partitions = jobs.into_iter().map(|jobs| Ok(vec![batch_of(jobs)?])).collect::<Result<Vec<_>>>()?;
        Ok(Self::over(work.into(), MemorySourceConfig::try_new_exec(&partitions, message_schema(), None)?, schema))
    }

    pub fn over(work: Arc<Work>, jobs: Plan, schema: SchemaRef) -> Plan {
        let partitions = Partitioning::UnknownPartitioning(jobs.properties().partitioning.partition_count());
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            partitions,
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Arc::new(Self { work, jobs, properties: properties.into() })
    }
}

/// Does a load's or a check's task on a thread that may block.
fn start_task(work: Arc<Work>, task: Vec<u8>, context: &TaskContext) -> Result<SendableRecordBatchStream> {
    let bench =
        context.session_config().get_extension::<Bench>().ok_or_else(|| exec_datafusion_err!("this is no executor"))?;
    let mut answers = RecordBatchReceiverStream::builder(message_schema(), 2);
    let sender = answers.tx();
    answers.spawn_blocking(move || {
        let workshop = Workshop {
            budget: bench.budget,
            compile: longshore_sql::compile,
            fetch: &|parcel| distributed::read_parcel(parcel, |part| results::read_part(&bench.network, part)),
            send: &|message| {
                sender.blocking_send(batch_of(vec![message])).map_err(|_| Error::refused("nobody wants the answer"))
            },
        };
        log::info!("Began a task of the {}", work.label);
        perform(work.brief.as_deref().unwrap_or_default(), &task, &workshop).map_err(external)
    });
    Ok(answers.build())
}

/// Ballista reports a failure as it would print it for debugging, and ours should reach the user as they are.
fn in_words(error: DataFusionError) -> DataFusionError {
    match error.find_root() {
        DataFusionError::External(own) => DataFusionError::Execution(own.to_string()),
        _ => error,
    }
}

impl ExecutionPlan for WorkExec {
    fn name(&self) -> &str {
        "WorkExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.jobs]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Self::over(self.work.clone(), children.swap_remove(0), self.schema()))
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], _: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let rows = self.work.rows.map_or(Precision::Absent, Precision::Inexact);
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (work, schema, jobs) = (self.work.clone(), self.schema(), self.jobs.execute(partition, context.clone())?);
        let start = move |job: Result<Vec<u8>>| match work.brief {
            Some(_) => start_task(work.clone(), job?, &context),
            None => distributed::run(Codec::default().read_plan(&job?, &context)?, &context),
        };
        // A collocated part's columns have other names outside it.
        let renamed = move |batch: Result<RecordBatch>| {
            let batch = batch.map_err(in_words)?;
            planner_batch(&schema, batch.columns().to_vec(), batch.num_rows())
        };
        let jobs = jobs.map_ok(|batch| stream::iter(messages_in(&batch)).map(Ok)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), jobs.map(start).try_flatten().map(renamed))))
    }
}

impl DisplayAs for WorkExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl fmt::Debug for WorkExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WorkExec: on executors, {}", self.work.label)
    }
}
