//! An expression over one table's columns, under the same rules as in a query.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DFSchema, TableReference};
use datafusion::execution::SessionState;
use datafusion::logical_expr::logical_plan::builder::table_scan;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::sql::sqlparser::ast::ExprWithAlias;
use longshore_core::{Batch, Column, ColumnType, Error, Result, RowExpr, Table};
use longshore_store::Budget;

use super::arrays::{as_type, planner_batch, schema_of, type_of};
use super::names::Names;
use super::state::new_state;
use super::{failure, syntax};
use crate::statements;

struct Compiled {
    expression: Arc<dyn PhysicalExpr>,
    /// The columns that it reads, and their schema.
    columns: Vec<usize>,
    schema: SchemaRef,
    ty: ColumnType,
}

/// Makes an expression ready to be evaluated on a table's rows.
pub fn compile(table: &Table, sql: &str) -> Result<Box<dyn RowExpr>> {
    static STATE: OnceLock<SessionState> = OnceLock::new();
    let [statement] = &statements(sql)?[..] else { return Err(Error::refused("this is not one expression")) };
    let names = Names::of(table.columns.iter().map(|column| &column.name));
    let parsed = syntax::parse_expression(&names.resolve(statement), &table.name.schema)?;
    // Rows that are not yet complete have NULLs in any column.
    let schema =
        schema_of(&table.columns.iter().map(|column| Column { nullable: true, ..column.clone() }).collect::<Vec<_>>());
    let plan = || {
        let state = match STATE.get() {
            Some(state) => state,
            None => new_state(Budget { threads: 1, memory: usize::MAX }).map(|state| STATE.get_or_init(|| state))?,
        };
        let name = table.name.name.identity();
        let scan = table_scan(Some(TableReference::bare(name.as_str())), &schema, None)?;
        let all = scan.schema().clone();
        let logical = state.create_logical_expr_from_sql_expr(ExprWithAlias { expr: parsed, alias: None }, &all)?;
        let mut columns: Vec<_> =
            logical.column_refs().iter().filter_map(|column| all.maybe_index_of_column(column)).collect();
        columns.sort_unstable();
        let plan =
            state.analyzer().execute_and_check(scan.project([logical])?.build()?, state.config_options(), |_, _| {})?;
        let context = SimplifyContext::builder().with_schema(all).with_current_time().build();
        let (simple, schema) =
            (ExprSimplifier::new(context).simplify(plan.expressions().swap_remove(0))?, schema.project(&columns)?);
        let read = DFSchema::try_from_qualified_schema(TableReference::bare(name), &schema)?;
        let expression = state.create_physical_expr(simple, &read)?;
        Ok(Compiled { ty: type_of(&*expression.return_field(&schema)?), expression, columns, schema: schema.into() })
    };
    Ok(Box::new(plan().map_err(failure)?))
}

impl RowExpr for Compiled {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn ty(&self) -> ColumnType {
        self.ty
    }

    fn evaluate(&self, rows: &Batch) -> Result<Batch> {
        let evaluate = || {
            let values = self.expression.evaluate(&planner_batch(&self.schema, rows.columns.clone(), rows.rows)?)?;
            as_type(&values.into_array(rows.rows)?, self.ty)
        };
        Ok(Batch::of_one(self.ty, evaluate().map_err(failure)?))
    }
}
