//! A stored table as DataFusion sees it.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Decimal64Type, Decimal128Type, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, stream};
use longshore_core::{Batch, Column, ColumnType};
use longshore_store::{RowGroup, Snapshot};

pub struct StoredTable {
    snapshot: Arc<Snapshot>,
    schema: SchemaRef,
    threads: usize,
}

/// Some row groups of a scan, read in order.
#[derive(Clone)]
struct Share {
    /// Keeps the groups' files in place.
    snapshot: Arc<Snapshot>,
    groups: Arc<[RowGroup]>,
    columns: Arc<[(usize, ColumnType)]>,
    schema: SchemaRef,
    /// How many groups are decoded at a time.
    ahead: usize,
}

/// DataFusion's functions take decimals in 128 bits.
fn planner_type(stored: &DataType) -> DataType {
    if let DataType::Decimal64(precision, scale) = stored {
        DataType::Decimal128(*precision, *scale)
    } else {
        stored.clone()
    }
}

pub fn for_planner(array: ArrayRef) -> ArrayRef {
    match array.as_primitive_opt::<Decimal64Type>() {
        Some(narrow) => {
            Arc::new(narrow.unary::<_, Decimal128Type>(i128::from).with_data_type(planner_type(array.data_type())))
        }
        None => array,
    }
}

/// The columns as the planner sees them.
pub fn schema_of(columns: &[Column]) -> SchemaRef {
    let field = |column: &Column| {
        column.ty.field(&column.name.identity(), column.nullable).with_data_type(planner_type(&column.ty.arrow()))
    };
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

/// A batch as the planner sees it.
pub fn planner_batch(schema: &SchemaRef, batch: Batch) -> Result<RecordBatch> {
    let (columns, options) =
        (batch.columns.into_iter().map(for_planner), RecordBatchOptions::new().with_row_count(Some(batch.rows)));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect(), &options)?)
}

pub fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(error.into())
}

impl StoredTable {
    pub fn new(snapshot: Arc<Snapshot>, threads: usize) -> Self {
        Self { schema: schema_of(&snapshot.table.columns), snapshot, threads }
    }
}

#[async_trait]
impl TableProvider for StoredTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let positions = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&positions)?);
        let columns: Arc<[_]> =
            positions.into_iter().map(|position| (position, self.snapshot.table.columns[position].ty)).collect();
        let groups = self.snapshot.groups().map_err(external)?;
        let shares = state.config().target_partitions().min(groups.len()).max(1);
        let share = |first| {
            let groups = groups.iter().skip(first).step_by(shares).cloned().collect();
            Arc::new(Share {
                snapshot: self.snapshot.clone(),
                groups,
                columns: columns.clone(),
                schema: schema.clone(),
                ahead: self.threads.div_ceil(shares),
            }) as _
        };
        Ok(Arc::new(StreamingTableExec::try_new(
            schema.clone(),
            (0..shares).map(share).collect(),
            None,
            [],
            false,
            limit,
        )?))
    }
}

impl Share {
    fn read(&self, index: usize) -> Result<RecordBatch> {
        planner_batch(&self.schema, self.groups[index].read(&self.columns).map_err(external)?)
    }
}

impl PartitionStream for Share {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (share, indexes) = (self.clone(), stream::iter(0..self.groups.len()));
        if self.ahead == 1 {
            return Box::pin(RecordBatchStreamAdapter::new(
                self.schema.clone(),
                indexes.map(move |index| share.read(index)),
            ));
        }
        let read = move |index| {
            let share = share.clone();
            tokio::task::spawn_blocking(move || share.read(index))
        };
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            indexes.map(read).buffered(self.ahead).map(|joined| joined.map_err(external)?),
        ))
    }
}

impl fmt::Debug for StoredTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.snapshot.table.name)
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} groups of {}", self.groups.len(), self.snapshot.table.name)
    }
}
