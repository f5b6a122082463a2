//! INTERSECT ALL and EXCEPT ALL pair off equal rows one for one. DataFusion asks only whether the other side has any.
//! Numbering the copies of each row makes that the same question.

use std::sync::Arc;

use datafusion::common::{JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, ident};

use super::{columns_of, with_columns};

/// Names that no column has.
const COPY: [&str; 2] = ["\tleft copy", "\tright copy"];

pub fn count_copies(plan: LogicalPlan) -> Result<LogicalPlan> {
    // Until subqueries become joins, only these operators make one of this kind. Without ALL, its rows are distinct.
    let mut join = match plan {
        LogicalPlan::Join(join)
            if matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
                && join.null_equality == NullEquality::NullEqualsNull
                && !matches!(*join.left, LogicalPlan::Distinct(_)) =>
        {
            join
        }
        other => return Ok(other),
    };
    let columns = columns_of(&join.left);
    let (left, right) = join.on.iter().cloned().unzip();
    (join.left, join.right) = (numbered(join.left, left, COPY[0])?, numbered(join.right, right, COPY[1])?);
    join.on.push((ident(COPY[0]), ident(COPY[1])));
    with_columns(LogicalPlan::Join(join).recompute_schema()?, columns)
}

fn numbered(rows: Arc<LogicalPlan>, keys: Vec<Expr>, name: &str) -> Result<Arc<LogicalPlan>> {
    let copy = row_number().partition_by(keys).build()?.alias(name);
    LogicalPlanBuilder::from(rows).window([copy])?.build().map(Arc::new)
}
