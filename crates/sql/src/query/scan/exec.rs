//! The operator that scans a stored table. Each partition takes every so many row groups.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::expressions::{Column, DynamicFilterPhysicalExpr};
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExprRef};
use datafusion::physical_expr_common::physical_expr::{snapshot_generation, snapshot_physical_expr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::filter_pushdown::{ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation};
use datafusion::physical_plan::metrics::{BaselineMetrics, Count, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs, apply_expression_roots,
};
use futures::{StreamExt, TryStreamExt, stream};
use longshore_store::{Fold, GroupScan};
use parking_lot::Mutex;

use super::StoredTable;
use super::conditions::Conditions;
use super::join_keys::{JoinKey, JoinKeys};
use super::partial::Aggregation;
use crate::query::arrays::{external, planner_batch};

pub const COUNTERS: [&str; 5] = ["pages_read", "pages_skipped", "rows_skipped", "rows_decoded", "values_decoded"];

/// What a scan gives of the rows that pass.
#[derive(Clone)]
pub enum Output {
    Columns { columns: Vec<usize>, limit: Option<usize> },
    Aggregates(Arc<Aggregation>),
}

/// A filter that a join or a sort above fills in while the query runs.
#[derive(Clone)]
struct LateFilter {
    expression: PhysicalExprRef,
    /// What it was when it was last looked at, with the number of that state.
    compiled: Arc<Mutex<(u64, Arc<Conditions>)>>,
}

#[derive(Clone)]
pub struct ScanExec {
    pub table: StoredTable,
    pub filters: Vec<PhysicalExprRef>,
    conditions: Arc<Conditions>,
    filter_text: String,
    /// How many hash partitions its filters leave, and how many there are.
    partitions: (usize, usize),
    late_filters: Vec<LateFilter>,
    pub output: Output,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

/// One partition's run.
struct Share {
    plan: ScanExec,
    baseline: BaselineMetrics,
    counters: [Count; COUNTERS.len()],
    /// The columns that a plain scan would read.
    columns: usize,
    fold: Option<Mutex<Fold>>,
    joins: Option<Arc<JoinKeys>>,
}

impl ScanExec {
    pub fn new(
        table: &StoredTable,
        filters: &[Expr],
        output: Output,
        schema: SchemaRef,
        state: &dyn Session,
    ) -> Result<Self> {
        let (left, all) = (table.partitions_left(filters), table.snapshot.table.partitions);
        let table =
            &left.as_ref().map_or_else(|| table.clone(), |left| table.within(|partition| left.contains(&partition)));
        let (shares, texts) =
            (state.config().target_partitions(), filters.iter().map(|filter| filter.human_display().to_string()));
        Ok(Self {
            filter_text: Vec::from_iter(texts).join(" AND "),
            partitions: (left.map_or(all, |left| left.len()), all),
            ..Self::compiled(table.clone(), table.compile_filters(filters, state)?, output, schema, shares)?
        })
    }

    /// One with at most so many partitions.
    pub fn compiled(
        table: StoredTable,
        filters: Vec<PhysicalExprRef>,
        output: Output,
        schema: SchemaRef,
        shares: usize,
    ) -> Result<Self> {
        let shares = Partitioning::UnknownPartitioning(shares.min(table.groups.len()).max(1));
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            shares,
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Self {
            conditions: Conditions::new(&table, &filters, None)?.into(),
            filter_text: String::new(),
            partitions: (1, 1),
            late_filters: Vec::new(),
            properties: properties.into(),
            metrics: ExecutionPlanMetricsSet::new(),
            table,
            filters,
            output,
        })
    }

    /// The same scan of only some of its groups, as one partition.
    pub fn of_groups(&self, groups: Range<usize>) -> Self {
        let table = StoredTable { groups: self.table.groups[groups].into(), ..self.table.clone() };
        let properties =
            PlanProperties::clone(&self.properties).with_partitioning(Partitioning::UnknownPartitioning(1));
        Self { table, properties: properties.into(), ..self.clone() }
    }

    /// The table's columns that the output starts with.
    fn given_columns(&self) -> Vec<usize> {
        match &self.output {
            Output::Columns { columns, .. } => columns.clone(),
            Output::Aggregates(aggregation) => aggregation.key_columns(),
        }
    }
}

impl LateFilter {
    fn current(&self, table: &StoredTable, joins: Option<&JoinKeys>) -> Result<Arc<Conditions>> {
        let (generation, mut compiled) = (snapshot_generation(&self.expression), self.compiled.lock());
        if compiled.0 != generation {
            let condition = reassign_expr_columns(snapshot_physical_expr(self.expression.clone())?, &table.schema)?;
            let keys = joins.zip(self.expression.expression_id()).and_then(|(joins, id)| joins.0.get(&id));
            // Until the join has all its rows, its filter is a constant.
            let keys = keys.filter(|_| !collect_columns(&condition).is_empty()).map_or(&[][..], |keys| keys);
            let set = |(operand, key): (&PhysicalExprRef, &Option<JoinKey>)| {
                Some((table.schema.index_of(operand.downcast_ref::<Column>()?.name()).ok()?, key.as_ref()?.members()?))
            };
            let sets = self.expression.children().into_iter().zip(keys).filter_map(set).collect();
            *compiled = (generation, Conditions::new(table, &[condition], Some(&sets))?.into());
        }
        Ok(compiled.1.clone())
    }
}

impl Share {
    fn batches(&self, scan: &mut GroupScan) -> Result<Vec<RecordBatch>> {
        let schema = self.plan.schema();
        match (&self.plan.output, &self.fold) {
            _ if scan.is_empty() => Ok(Vec::new()),
            (Output::Columns { columns, limit }, _) => {
                scan.truncate(limit.unwrap_or(usize::MAX));
                Ok(vec![planner_batch(&schema, scan.batch(columns).map_err(external)?.columns, scan.len())?])
            }
            (Output::Aggregates(aggregation), fold) => {
                fold.iter().try_fold(Vec::new(), |_, fold| aggregation.add(&mut fold.lock(), scan, &schema))
            }
        }
    }

    /// What comes of one group, or after the last.
    fn read(&self, group: Option<usize>) -> Result<Vec<RecordBatch>> {
        let (_timer, plan) = (self.baseline.elapsed_compute().timer(), &self.plan);
        let batches = match (group, &plan.output, &self.fold) {
            (Some(group), ..) => {
                let late = plan
                    .late_filters
                    .iter()
                    .map(|filter| filter.current(&plan.table, self.joins.as_deref()))
                    .collect::<Result<Vec<_>>>()?;
                let mut scan = plan.table.group_scan(group);
                let conditions = [&plan.conditions].into_iter().chain(&late).map(Arc::as_ref);
                Conditions::apply(conditions, &mut scan, group).map_err(external)?;
                let (passed, before) = (scan.len(), scan.effort.values_decoded);
                let (batches, effort) = (self.batches(&mut scan)?, scan.effort);
                let rows_decoded = passed.min(effort.values_decoded - before);
                let skipped = self.columns.saturating_sub(effort.pages_read);
                let counts = [effort.pages_read, skipped, effort.rows_skipped, rows_decoded, effort.values_decoded];
                self.counters.iter().zip(counts).for_each(|(counter, count)| counter.add(count));
                batches
            }
            (None, Output::Aggregates(aggregation), Some(fold)) => {
                aggregation.finish(&mut fold.lock(), &plan.schema())?
            }
            (None, ..) => Vec::new(),
        };
        self.baseline.record_output(batches.iter().map(RecordBatch::num_rows).sum());
        Ok(batches)
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// A recursive query runs its joins anew, and their old filters must not linger.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { late_filters: Vec::new(), ..Arc::unwrap_or_clone(self) }))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.late_filters.iter().map(|filter| filter.expression.clone()), visit)
    }

    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let (given, mut plan) = (self.given_columns(), self.clone());
        let is_stored = |index: usize| given.get(index).is_some_and(|&at| at < self.table.snapshot.table.columns.len());
        // With a limit, a filter would change which rows are the first.
        let is_whole = !matches!(self.output, Output::Columns { limit: Some(_), .. });
        for expression in offered.parent_filters.iter().map(|offer| offer.filter.clone()) {
            let columns = collect_columns(&expression);
            if is_whole
                && expression.is::<DynamicFilterPhysicalExpr>()
                && columns.iter().all(|column| is_stored(column.index()))
            {
                plan.late_filters.push(LateFilter { expression, compiled: Arc::default() });
            }
        }
        Ok(FilterPushdownPropagation::all_unsupported(offered).with_updated_node(Arc::new(plan) as _))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], _: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let rows = Precision::Inexact(self.table.snapshot.rows() as usize);
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (mut columns, mut fold) = (BTreeSet::from_iter(self.given_columns()), None);
        if let Output::Aggregates(aggregation) = &self.output {
            columns.extend(aggregation.measured_columns());
            fold = Some(Mutex::new(aggregation.fold()));
        }
        let shares = self.properties.partitioning.partition_count();
        // A scan that has to keep its order is one partition, and uses the other threads itself.
        let ahead =
            if fold.is_none() && shares == 1 { self.table.budget.threads.min(self.table.groups.len()) } else { 1 };
        let share = Arc::new(Share {
            plan: self.clone(),
            baseline: BaselineMetrics::new(&self.metrics, partition),
            counters: COUNTERS.map(|name| MetricBuilder::new(&self.metrics).counter(name, partition)),
            columns: columns.union(&self.conditions.columns).count(),
            fold,
            joins: context.session_config().get_extension(),
        });
        let read = move |group| {
            let share = share.clone();
            async move {
                match ahead {
                    ..=1 => share.read(group),
                    _ => tokio::spawn(async move { share.read(group) }).await.map_err(external)?,
                }
            }
        };
        let groups = (partition..self.table.groups.len()).step_by(shares).map(Some).chain([None]);
        let batches = stream::iter(groups).map(read).buffered(if ahead > 1 { 2 * ahead } else { 1 });
        let batches = batches.map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let (schema, is_folded) = (self.schema(), matches!(self.output, Output::Aggregates(_)));
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        write!(f, "{self:?}, {}=[{}]", if is_folded { "aggregates" } else { "columns" }, names.join(", "))?;
        if let (read, all @ 2..) = self.partitions {
            write!(f, ", partitions={read} of {all}")?;
        }
        if !self.filter_text.is_empty() {
            write!(f, ", filter={}", self.filter_text)?;
        }
        for filter in &self.late_filters {
            let names: BTreeSet<_> =
                collect_columns(&filter.expression).iter().map(|column| column.name().to_owned()).collect();
            write!(f, ", run_time_filter=[{}]", Vec::from_iter(names).join(", "))?;
        }
        Ok(())
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ScanExec: table={:?}", self.table)
    }
}
