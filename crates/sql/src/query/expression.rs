//! An expression over one table's columns, under the same rules as in a query.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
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
    schema: SchemaRef,
    ty: ColumnType,
}

/// Makes an expression ready to be evaluated on a table's rows.
pub fn compile(table: &Table, sql: &str) -> Result<Box<dyn RowExpr>> {
    let [statement] = &statements(sql)?[..] else { return Err(Error::refused("this is not one expression")) };
    let names = Names::of(table.columns.iter().map(|column| &column.name));
    let parsed = syntax::parse_expression(&names.resolve(statement), &table.name.schema)?;
    // Rows that are not yet complete have NULLs in any column.
    let schema =
        schema_of(&table.columns.iter().map(|column| Column { nullable: true, ..column.clone() }).collect::<Vec<_>>());
    let plan = || {
        let (state, scan) =
            (new_state(Budget { threads: 1, memory: usize::MAX })?, table_scan(Some("t"), &schema, None)?);
        let columns = scan.schema().clone();
        let logical = state.create_logical_expr_from_sql_expr(ExprWithAlias { expr: parsed, alias: None }, &columns)?;
        let plan =
            state.analyzer().execute_and_check(scan.project([logical])?.build()?, state.config_options(), |_, _| {})?;
        let context = SimplifyContext::builder().with_schema(columns.clone()).with_current_time().build();
        let expression = state.create_physical_expr(
            ExprSimplifier::new(context).simplify(plan.expressions().swap_remove(0))?,
            &columns,
        )?;
        Ok((type_of(&*expression.return_field(&schema)?), expression))
    };
    let (ty, expression) = plan().map_err(failure)?;
    Ok(Box::new(Compiled { expression, schema, ty }))
}

impl RowExpr for Compiled {
    fn evaluate(&self, rows: &Batch) -> Result<Batch> {
        let evaluate = || {
            as_type(
                &self
                    .expression
                    .evaluate(&planner_batch(&self.schema, rows.columns.clone(), rows.rows)?)?
                    .into_array(rows.rows)?,
                self.ty,
            )
        };
        Ok(Batch { types: vec![self.ty], columns: vec![evaluate().map_err(failure)?], rows: rows.rows })
    }
}
