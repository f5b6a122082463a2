//! How DataFusion is set up.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::config::ConfigNonZeroUsize;
use datafusion::error::Result;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionConfig;
use longshore_store::Budget;
use tokio::runtime::Runtime;

use super::memory::Memory;
use super::rules;

pub const CATALOG: &str = "LONGSHORE";

/// One in so many bytes of the memory is for pages that are read again.
const POOL_SHARE: usize = 4;

/// How a query's joins are run.
#[derive(Clone, Copy, PartialEq)]
pub enum JoinMethod {
    /// With one hash table that all threads look up in. Its keys then filter the other side's scan.
    Hash,
    /// With a hash table for each thread.
    SharedHash,
    /// By sorting both sides, which can spill.
    Sort,
}

/// What a session's queries share.
pub struct Engine {
    pub state: SessionState,
    pub runtime: Arc<Runtime>,
}

impl Engine {
    pub fn new(budget: Budget) -> Result<Self> {
        let budget = share_with_pages(budget);
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(budget.threads).build()?;
        Ok(Self { state: new_state(budget)?, runtime: runtime.into() })
    }
}

/// Gives some of the memory to pages that are read again, and returns the rest.
pub fn share_with_pages(budget: Budget) -> Budget {
    longshore_store::keep_pages(budget.memory / POOL_SHARE);
    Budget { memory: budget.memory - budget.memory / POOL_SHARE, ..budget }
}

pub fn new_state(budget: Budget) -> Result<SessionState> {
    let mut config = SessionConfig::new().with_create_default_catalog_and_schema(false);
    let options = config.options_mut();
    options.catalog.default_catalog = CATALOG.into();
    let parser = &mut options.sql_parser;
    (parser.enable_ident_normalization, parser.parse_float_as_decimal, parser.map_string_types_to_utf8view) =
        (false, true, false);
    // Joins come in order, and aggregates in scans do not keep which columns can be NULL.
    (options.optimizer.join_reordering, options.execution.skip_physical_aggregate_schema_check) = (false, true);
    // The filter of a min and a max would drop rows that are needed by one which has met only NULLs so far.
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    options.execution.use_row_number_estimates_to_optimize_partitioning = true;
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(Memory::new(budget.memory))).build_arc()?;
    Ok(rules::install(SessionStateBuilder::new().with_config(config).with_runtime_env(runtime).with_default_features())
        .build())
}

pub fn set_methods(
    state: &mut SessionState,
    Budget { threads, memory }: Budget,
    joins: JoinMethod,
    largest_build: f64,
) {
    let options = state.config_mut().options_mut();
    options.optimizer.repartition_joins = joins != JoinMethod::Hash;
    options.optimizer.prefer_hash_join = joins != JoinMethod::Sort;
    // DataFusion sorts for a join only if there are several partitions.
    options.execution.target_partitions = threads.max(if joins == JoinMethod::Sort { 2 } else { 1 });
    // Keys are looked up in an array, of four bytes for each in their span, while that takes little of the memory.
    options.execution.perfect_hash_join_small_build_threshold = memory >> 12;
    options.execution.perfect_hash_join_min_key_density = (64.0 * largest_build / memory as f64).clamp(0.02, 0.15);
    // A merge of spilled runs holds a batch of each.
    let rows = ConfigNonZeroUsize::try_new(((memory / threads) >> 14).clamp(512, 8192));
    options.execution.batch_size = rows.unwrap_or(options.execution.batch_size);
    let reserved = &mut options.execution.sort_spill_reservation_bytes;
    *reserved = (*reserved).min(memory / 16 / threads);
}

/// Whether a query only picks rows and columns, and so must give them in load order.
pub fn keeps_load_order(plan: &LogicalPlan) -> bool {
    use LogicalPlan::*;
    let reorders = |node: &LogicalPlan| Ok(matches!(node, Aggregate(_) | Join(_) | Sort(_) | Window(_) | Distinct(_)));
    plan.exists(reorders).is_ok_and(|reorders| !reorders)
}
