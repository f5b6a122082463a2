//! A stored table as DataFusion sees it.
//!
//! The provider takes over a table's filters, which `conditions` turns into the store's tests. `exec` is the
//! operator that runs them, and gives either columns or the `partial` aggregates of the rows that pass.

pub mod collocated;
mod conditions;
mod exec;
mod join_keys;
mod keys;
pub mod partial;
pub mod portable;
mod pruning;
mod terms;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableScan, TableType};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlan;
use longshore_core::{Column, ColumnType, Name};
use longshore_store::{Budget, GroupScan, RowGroup, Snapshot};

use self::conditions::Conditions;
use self::exec::{Output, ScanExec};
pub use self::join_keys::JoinKeys;
use super::arrays::{external, schema_of};

/// The name of the column after a table's last, which has each row's number. No declared name is blank.
pub const ROW_NUMBER: &str = "\t";

/// That of the column after that one, which has each row's partition.
pub const PARTITION: &str = "\t\t";

/// The groups, and the rows of each, on which a filter is tried for the planner.
const SAMPLE: (usize, usize) = (4, 4096);

/// A table as one commit left it.
#[derive(Clone)]
pub struct StoredTable {
    pub snapshot: Arc<Snapshot>,
    groups: Arc<[RowGroup]>,
    schema: SchemaRef,
    budget: Budget,
}

impl StoredTable {
    pub fn new(snapshot: Snapshot, has_row_numbers: bool, budget: Budget) -> longshore_core::Result<Self> {
        let mut columns = snapshot.table.columns.clone();
        columns.extend(has_row_numbers.then(|| Column::new(Name::quoted(ROW_NUMBER), ColumnType::BigInt)));
        Ok(Self { groups: snapshot.groups()?.into(), snapshot: snapshot.into(), schema: schema_of(&columns), budget })
    }

    /// The same with its rows' numbers and partitions as its last columns.
    pub fn with_partitions(&self) -> Self {
        let hidden = [ROW_NUMBER, PARTITION].map(|name| Column::new(Name::quoted(name), ColumnType::BigInt));
        Self { schema: schema_of(&[&self.snapshot.table.columns[..], &hidden].concat()), ..self.clone() }
    }

    /// Only some of its partitions.
    pub fn within(&self, is_wanted: impl Fn(u16) -> bool) -> Self {
        Self {
            groups: self.groups.iter().filter(|group| is_wanted(group.partition())).cloned().collect(),
            ..self.clone()
        }
    }

    fn is_declared(&self, expression: &Expr) -> bool {
        expression.column_refs().into_iter().all(|column| self.position(column).is_some())
    }

    /// The table that a plan's leaf reads, if it is a stored one.
    pub fn of(scan: &TableScan) -> Option<Self> {
        source_as_provider(&scan.source).ok()?.downcast_ref::<Self>().cloned()
    }

    /// The position of a declared column.
    pub fn position(&self, column: &datafusion::common::Column) -> Option<usize> {
        self.schema.index_of(&column.name).ok().filter(|&position| position < self.snapshot.table.columns.len())
    }

    fn ty(&self, column: usize) -> ColumnType {
        self.snapshot.table.columns[column].ty
    }

    /// An expression whose columns have their positions in the table.
    fn compile(&self, expression: &Expr, state: &dyn Session) -> Result<PhysicalExprRef> {
        state.create_physical_expr(unnormalize_col(expression.clone()), &DFSchema::try_from(self.schema.clone())?)
    }

    fn compile_filters(&self, filters: &[Expr], state: &dyn Session) -> Result<Vec<PhysicalExprRef>> {
        filters.iter().filter(|filter| self.is_declared(filter)).map(|filter| self.compile(filter, state)).collect()
    }

    fn group_scan(&self, group: usize) -> GroupScan<'_> {
        GroupScan::new(&self.groups[group], &self.snapshot.table)
    }

    /// About how many rows pass some filters: the page map rules groups out, and a few others are tried.
    pub fn rows_that_pass(&self, filters: &[Expr], state: &dyn Session) -> Result<f64> {
        if filters.is_empty() {
            return Ok(self.snapshot.rows() as f64);
        }
        let (conditions, mut candidates, mut rows) =
            (Conditions::new(self, &self.compile_filters(filters, state)?, None)?, Vec::new(), 0);
        for group in 0..self.groups.len() {
            let mut scan = self.group_scan(group);
            conditions.skip(&mut scan).map_err(external)?;
            candidates.extend((!scan.is_empty()).then_some(group));
            rows += scan.len();
        }
        let (step, mut tried, mut passed) = (candidates.len().div_ceil(SAMPLE.0).max(1), 0, 0);
        for &group in candidates.iter().skip(step / 2).step_by(step) {
            let mut scan = self.group_scan(group);
            scan.truncate(SAMPLE.1);
            tried += scan.len();
            Conditions::apply([&conditions], &mut scan, group).map_err(external)?;
            passed += scan.len();
        }
        Ok(rows as f64 * (passed as f64).max(0.5) / tried.max(1) as f64)
    }
}

/// Whether an expression's value depends on one stored row alone.
pub fn is_of_one_row(expression: &Expr) -> bool {
    use Expr::*;
    let reaches_out = |part: &Expr| {
        Ok(matches!(part, Exists(_) | InSubquery(_) | SetComparison(_) | ScalarSubquery(_) | OuterReferenceColumn(..)))
    };
    !expression.is_volatile() && expression.exists(reaches_out).is_ok_and(|reaches| !reaches)
}

#[async_trait]
impl TableProvider for StoredTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match is_of_one_row(filter) {
            true if self.is_declared(filter) => TableProviderFilterPushDown::Exact,
            true => TableProviderFilterPushDown::Inexact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&columns)?);
        Ok(Arc::new(ScanExec::new(self, filters, Output::Columns { columns, limit }, schema, state)?))
    }
}

impl fmt::Debug for StoredTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.snapshot.table.name)
    }
}
