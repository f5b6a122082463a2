//! Running a query on DataFusion.
//!
//! `syntax` turns Db2's SQL into DataFusion's, and `relations` finds what it names. The `rules` make the
//! plan exact, `optimize` makes it quick, and `scan` reads the store. On a cluster it is `distributed`.

mod arrays;
mod broadcast;
pub mod distributed;
mod expression;
mod memory;
mod names;
mod optimize;
mod relations;
mod rules;
mod scan;
mod state;
mod syntax;
pub mod syscat;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::StreamExt;
use futures::future::OptionFuture;
use longshore_core::cluster::{Parcel, encode};
use longshore_core::{Batch, Column, ColumnType, Error, Name, Result, Strings, Values};
use longshore_store::Budget;
use tokio::runtime::Runtime;

pub use self::expression::compile;
pub use self::relations::{EDITED, Relations};
pub use self::scan::ROW_NUMBER;
pub use self::state::Engine;
use self::state::JoinMethod;
pub use self::syntax::parse;
use crate::words::Words;
use crate::{ResultSink, Session, Statement};

/// With more threads than this, they share the building of hash tables that have more rows than this.
const SHARED_BUILD: (usize, f64) = (3, 2e6);

/// A query that is running. It gives its rows as they are asked for.
pub struct Query {
    pub columns: Vec<Column>,
    first: Option<RecordBatch>,
    rest: SendableRecordBatchStream,
    logical: LogicalPlan,
    physical: Arc<dyn ExecutionPlan>,
    runtime: Arc<Runtime>,
    /// Its result, if it has run on a cluster.
    kept: Option<Box<dyn distributed::Kept>>,
}

pub fn execute(statement: &Statement, session: &Session, sink: &mut dyn ResultSink) -> Result<()> {
    if let Some(mut cursor) = session.remote_cursor(statement)? {
        sink.begin(&cursor.table.columns)?;
        return cursor.rows.try_for_each(|rows| sink.rows(&rows?)).and_then(|()| sink.end());
    }
    let mut words = Words::new(statement, &session.schema);
    let explains = words.take_any(&["EXPLAIN PLAN FOR", "EXPLAIN ALL FOR", "EXPLAIN"]);
    let runs = !explains || words.take("ANALYZE");
    let is_verbose = explains && words.take("VERBOSE");
    let mut query = Query::new(&words.rest(), Relations::new(session)?, runs)?;
    if explains {
        query.try_for_each(|rows| rows.map(drop))?;
        let plans = query.plans(runs, is_verbose);
        let lines = Values::Strings(Strings::from_iter(plans.lines()));
        sink.begin(&[Column::new(Name::plain("plan"), arrays::TEXT)])?;
        sink.rows(&Batch {
            types: vec![arrays::TEXT],
            rows: lines.len(),
            columns: vec![lines.into_array(arrays::TEXT, None)?],
        })?;
    } else {
        sink.begin(&query.columns)?;
        query.try_for_each(|rows| sink.rows(&rows?))?;
    }
    sink.end()
}

/// The columns of a query, which is not run.
pub fn describe(statement: &Statement, session: &Session) -> Result<Vec<Column>> {
    Query::new(statement, Relations::new(session)?, false).map(|query| query.columns)
}

impl Query {
    /// Runs a query as far as its first rows, so that one which fails at once has given nothing.
    pub fn start(statement: &Statement, relations: Relations) -> Result<Self> {
        Self::new(statement, relations, true)
    }

    fn new(statement: &Statement, mut relations: Relations, runs: bool) -> Result<Self> {
        let (plan, headings) = relations.plan(statement)?;
        let Relations { mut state, runtime, budget, .. } = relations;
        state.mark_start_execution();
        let cluster = distributed::prepare(&plan, &mut state)?;
        let (logical, largest_build) = optimize::optimize(&plan, &mut state).map_err(failure)?;
        let (is_ordered, mut kept) = (state::keeps_load_order(&plan), None);
        let threads = if is_ordered { 1 } else { budget.threads };
        let mut attempt = |method| {
            // The tasks of an attempt that has failed give their memory back a moment later.
            let pool = &state.runtime_env().memory_pool;
            for _ in (0..1000).take_while(|_| method == JoinMethod::Sort && pool.reserved() > 0) {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            state::set_methods(&mut state, Budget { threads, ..budget }, method, largest_build);
            runtime.block_on(async {
                let sent = cluster
                    .map(|cluster| cluster.start(&logical, state.clone(), is_ordered, runs.then_some(&mut kept)));
                let (physical, mut batches) = match OptionFuture::from(sent).await.transpose()?.flatten() {
                    Some(running) => running,
                    None => start(&logical, &mut state, runs).await?,
                };
                Ok::<_, DataFusionError>((physical, batches.next().await.transpose()?, batches))
            })
        };
        let is_shared = cluster.is_some() || threads > SHARED_BUILD.0 && largest_build > SHARED_BUILD.1;
        let (physical, first, rest) =
            match attempt(if is_shared { JoinMethod::SharedHash } else { JoinMethod::Hash }) {
                // Hash tables are whole before a join gives a row, so it is not too late for one that spills.
                Err(error)
                    if largest_build > 0.0 && matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)) =>
                {
                    attempt(JoinMethod::Sort)
                }
                outcome => outcome,
            }
            .map_err(failure)?;
        let schema = rest.schema();
        let column = |(position, heading): (usize, &String)| {
            let (field, values) = (schema.field(position), first.as_ref().map(|first| first.column(position)));
            let ty = arrays::type_of(field);
            let overflows = ty.is_number() && values.is_some_and(|values| arrays::as_type(values, ty).is_err());
            let nullable = plan.schema().field(position).is_nullable() || ColumnType::declared_in(field).is_none();
            Column { nullable, ..Column::new(Name::from_label(heading), if overflows { arrays::TEXT } else { ty }) }
        };
        Ok(Self {
            columns: headings.iter().enumerate().map(column).collect(),
            first,
            rest,
            logical,
            physical,
            runtime,
            kept,
        })
    }

    /// Its rows as executors can fetch them, for as long as it lives.
    pub fn parcels(&self) -> Result<Vec<Parcel>> {
        let types = Vec::from_iter(self.columns.iter().map(|column| column.ty));
        self.kept.iter().flat_map(|kept| kept.parts()).map(|part| encode(&(&types, part)).map(Parcel::Answer)).collect()
    }

    fn plans(&self, has_run: bool, is_verbose: bool) -> String {
        let display = if has_run { DisplayableExecutionPlan::with_metrics } else { DisplayableExecutionPlan::new };
        let physical = display(self.physical.as_ref()).indent(is_verbose);
        match has_run {
            true => format!("Plan with Metrics\n{physical}"),
            false => format!("logical_plan\n{}\nphysical_plan\n{physical}", self.logical.display_indent()),
        }
    }
}

/// The plan's scans find the keys of its joins in `state`.
async fn physical_plan(
    plan: &LogicalPlan,
    state: &mut SessionState,
) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
    let mut keys = scan::JoinKeys::default();
    let physical = keys.gather(state.query_planner().create_physical_plan(plan, state).await?)?;
    state.config_mut().set_extension(Arc::new(keys));
    Ok(physical)
}

async fn start(
    plan: &LogicalPlan,
    state: &mut SessionState,
    runs: bool,
) -> datafusion::error::Result<(Arc<dyn ExecutionPlan>, SendableRecordBatchStream)> {
    let physical = physical_plan(plan, state).await?;
    let batches = match runs {
        true => execute_stream(physical.clone(), state.task_ctx())?,
        false => Box::pin(datafusion::physical_plan::EmptyRecordBatchStream::new(physical.schema())),
    };
    Ok((physical, batches))
}

impl Iterator for Query {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let batch = self.first.take().map(Ok).or_else(|| self.runtime.block_on(self.rest.next()))?;
        let types: Vec<_> = self.columns.iter().map(|column| column.ty).collect();
        Some(batch.and_then(|batch| arrays::typed(&batch, &types)).map_err(failure))
    }
}

/// One of DataFusion's errors as Longshore's.
pub fn failure(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::ResourcesExhausted(detail) => Error::refused(format!(
            "the query needs more than --memory allows: {}",
            detail.lines().next().unwrap_or_default()
        )),
        DataFusionError::NotImplemented(what) if what.contains("<subquery>") => {
            Error::refused("a subquery with ALL or ANY can stand only in WHERE, HAVING or ON")
        }
        root @ DataFusionError::SchemaError(..) => Error::refused(root.message()).coded(("SQL0206N", "42703")),
        root => Error::refused(root.message()),
    }
}
