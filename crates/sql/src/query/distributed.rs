//! What a cluster needs to run queries.
//!
//! The coordinator plans a query as usual, for as many cores as the cluster has. Each leaf that reads the store is
//! cut into [`pieces`], which are plans of their own that executors [`run`].

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{LogicalPlan, ScalarUDF};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::{EmptyRecordBatchStream, ExecutionPlan, execute_stream};
use datafusion::prelude::SessionConfig;
use longshore_core::{ColumnType, Rows, cluster};
use longshore_store::Budget;

pub use super::arrays::{external, planner_batch};
use super::broadcast::Broadcasts;
pub use super::broadcast::{can_broadcast, tracks_left_rows};
pub use super::failure;
pub use super::scan::portable::PortableScan;
use super::scan::{JoinKeys, StoredTable, collocated, portable};
use super::{arrays, rules, state};

type Plan = Arc<dyn ExecutionPlan>;

/// What runs plans on a cluster.
#[async_trait]
pub trait Dispatcher: Send + Sync {
    /// A plan as executors can run it, if they can.
    async fn distribute(&self, plan: Plan) -> Result<Plan>;

    /// Runs that to its end. Returns its rows, partition after partition, and what keeps them on the executors.
    async fn run(&self, plan: Plan, config: &SessionConfig) -> Result<(SendableRecordBatchStream, Box<dyn Kept>)>;
}

/// A result that stays on the executors while this lives.
pub trait Kept: Send {
    /// Where each of its parts is, in order.
    fn parts(&self) -> Vec<Vec<u8>>;
}

static DISPATCHER: OnceLock<&'static dyn Dispatcher> = OnceLock::new();

/// A cluster that is about to run a query.
#[derive(Clone, Copy)]
pub(super) struct Venue {
    dispatcher: &'static dyn Dispatcher,
    cores: usize,
}

/// Has the queries of this process run on the cluster that it has joined.
pub fn dispatch_to(dispatcher: &'static dyn Dispatcher) {
    DISPATCHER.get_or_init(|| dispatcher);
}

/// Sets a query up for the cluster, unless there is none, or it reads no table, or is recursive, which Ballista cannot run.
pub(super) fn prepare(plan: &LogicalPlan, state: &mut SessionState) -> longshore_core::Result<Option<Venue>> {
    let Some((&dispatcher, cluster)) = DISPATCHER.get().zip(cluster::joined()) else { return Ok(None) };
    let (mut reads, mut recurs) = (false, false);
    let visit = |node: &LogicalPlan| {
        reads |= matches!(node, LogicalPlan::TableScan(scan) if StoredTable::of(scan).is_some());
        recurs |= matches!(node, LogicalPlan::RecursiveQuery(_));
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(visit).map_err(failure)?;
    if recurs || !reads {
        return Ok(None);
    }
    // These share memory between operators, which may then be on different machines.
    let optimizer = &mut state.config_mut().options_mut().optimizer;
    (optimizer.enable_round_robin_repartition, optimizer.enable_physical_uncorrelated_scalar_subquery) = (false, false);
    state.config_mut().options_mut().set(DYNAMIC_FILTERS, "false").map_err(failure)?;
    let mut rules = state.physical_optimizers().to_vec();
    rules.insert(
        rules.iter().position(|rule| rule.name() == "join_selection").map_or(0, |at| at + 1),
        Arc::new(Broadcasts),
    );
    *state = SessionStateBuilder::new_from_existing(state.clone()).with_physical_optimizer_rules(rules).build();
    Ok(Some(Venue { dispatcher, cores: cluster.cores()? }))
}

const DYNAMIC_FILTERS: &str = "datafusion.optimizer.enable_dynamic_filter_pushdown";

impl Venue {
    /// Plans a query and, if there is a place for its result to be `kept`, runs it. Returns `None` if it cannot be sent.
    pub(super) async fn start(
        self,
        plan: &LogicalPlan,
        mut state: SessionState,
        is_ordered: bool,
        kept: Option<&mut Option<Box<dyn Kept>>>,
    ) -> Result<Option<(Plan, SendableRecordBatchStream)>> {
        // Partitions are stretches of the table and come in order, unless a limit or a union takes them as they come.
        let mut merges = false;
        plan.apply_with_subqueries(|node| {
            merges |= matches!(node, LogicalPlan::Limit(_)) || node.inputs().len() > 1;
            Ok(TreeNodeRecursion::Continue)
        })?;
        state.config_mut().options_mut().execution.target_partitions =
            if is_ordered && merges { 1 } else { self.cores.max(2) };
        let physical = state.query_planner().create_physical_plan(plan, &state).await?;
        let Ok(distributed) = self.dispatcher.distribute(physical).await else { return Ok(None) };
        let Some(kept) = kept else {
            return Ok(Some((distributed.clone(), Box::pin(EmptyRecordBatchStream::new(distributed.schema())))));
        };
        let (rows, result) = self.dispatcher.run(distributed.clone(), state.config()).await?;
        *kept = Some(result);
        Ok(Some((distributed, rows)))
    }
}

/// For each partition of a leaf that reads the store, the plans that give its rows one after another.
pub async fn pieces(leaf: &Plan) -> Result<Option<Vec<Vec<Plan>>>> {
    match portable::pieces(leaf) {
        Some(pieces) => Ok(Some(pieces.into_iter().map(|piece| vec![piece]).collect())),
        None => collocated::pieces(leaf).await,
    }
}

/// Runs such a piece. Within it, joins can filter scans as on one machine.
pub fn run(piece: Plan, context: &TaskContext) -> Result<SendableRecordBatchStream> {
    let (mut config, mut keys) = (context.session_config().clone(), JoinKeys::default());
    config.options_mut().set(DYNAMIC_FILTERS, "true")?;
    config.options_mut().optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    // A share of the partitions has the span of all the keys, and only some of them.
    config.options_mut().execution.perfect_hash_join_min_key_density /= collocated::SHARES_PER_THREAD as f64;
    let piece = keys.gather(rules::GuardedPushdown.optimize(piece, config.options())?)?;
    let context = TaskContext::new(
        context.task_id(),
        context.session_id(),
        config.with_extension(Arc::new(keys)),
        context.scalar_functions().clone(),
        context.higher_order_functions().clone(),
        context.aggregate_functions().clone(),
        context.window_functions().clone(),
        context.runtime_env(),
    );
    execute_stream(piece, context.into())
}

/// The functions and the memory of a node.
pub fn node_state(budget: Budget) -> Result<SessionState> {
    state::new_state(state::share_with_pages(budget))
}

/// One of the functions that are made for the type of their first argument.
pub fn function(name: &str, ty: &DataType) -> Option<ScalarUDF> {
    rules::typed_function(name, ty)
}

/// The rows of a parcel of a query's result. `fetch` reads the part at some place.
pub fn read_parcel<I>(parcel: &[u8], fetch: impl FnOnce(&[u8]) -> Result<I>) -> longshore_core::Result<Rows>
where
    I: Iterator<Item = Result<RecordBatch>> + Send + 'static,
{
    let (types, part): (Vec<ColumnType>, Vec<u8>) = cluster::decode(parcel)?;
    Ok(Box::new(
        fetch(&part)
            .map_err(failure)?
            .map(move |batch| arrays::typed(&batch?, &types))
            .map(|batch| batch.map_err(failure)),
    ))
}
