//! `x IN (subquery)` is unknown, and not false, if it finds no match but meets a NULL. DataFusion knows that only of
//! a NOT IN that is a whole condition and refers to nothing outside it. Any other is spelled out with EXISTS.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, exists, ident, lit, scalar_subquery,
    when,
};

use super::correlation::outer_columns;
use super::map_named;

/// A name that no column outside has.
const MEMBER: &str = "\tmember";

/// What becomes of a part's value.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// A row is kept only if it is true.
    Whole,
    /// It makes no difference whether it is false or unknown.
    Truth,
    /// It does, within a condition.
    Value,
    /// It is outside any condition, where DataFusion has only subqueries that give one value.
    Result,
}

pub fn spell_out(plan: LogicalPlan) -> Result<LogicalPlan> {
    let is_test = |part: &Expr| Ok(matches!(part, Expr::InSubquery(_) | Expr::Exists(_)));
    if !plan.expressions().iter().any(|expression| expression.exists(is_test).unwrap_or(true)) {
        return Ok(plan);
    }
    let usage = match plan {
        LogicalPlan::Filter(_) => Use::Whole,
        LogicalPlan::Join(_) => Use::Truth,
        _ => Use::Result,
    };
    let schema = merge_schema(&plan.inputs());
    map_named(plan, |expression| Ok(rewrite(expression, usage, &schema)?.data))
}

fn rewrite(expression: Expr, usage: Use, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let within = match (&expression, usage) {
        (Expr::InSubquery(test), _) if !is_right(test, usage, schema)? => {
            return with_exists(test, usage, schema).map(Transformed::yes);
        }
        (Expr::Exists(Exists { subquery, negated }), Use::Result) => {
            let found = has_rows(subquery.subquery.clone().into(), usage)?;
            return Ok(Transformed::yes(if *negated { !found } else { found }));
        }
        (_, Use::Result) | (Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }), _) => usage,
        (Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }), Use::Whole | Use::Truth) => Use::Truth,
        _ => Use::Value,
    };
    expression.map_children(|part| rewrite(part, within, schema))
}

fn has_rows(rows: LogicalPlanBuilder, usage: Use) -> Result<Expr> {
    Ok(match usage {
        Use::Result => {
            scalar_subquery(rows.aggregate(Vec::<Expr>::new(), [count(lit(1))])?.build()?.into()).gt(lit(0i64))
        }
        _ => exists(rows.build()?.into()),
    })
}

fn can_be_unknown(InSubquery { expr, subquery, .. }: &InSubquery, schema: &DFSchema) -> Result<bool> {
    Ok(subquery.subquery.schema().field(0).is_nullable() || expr.nullable(schema)?)
}

fn is_right(test: &InSubquery, usage: Use, schema: &DFSchema) -> Result<bool> {
    // Several columns are refused later.
    Ok(test.subquery.subquery.schema().fields().len() != 1
        || outer_columns(&test.subquery.subquery)?.is_empty()
            && match usage {
                Use::Whole => true,
                Use::Truth if !test.negated => true,
                Use::Truth | Use::Value => !can_be_unknown(test, schema)?,
                Use::Result => false,
            })
}

fn with_exists(test: &InSubquery, usage: Use, schema: &DFSchema) -> Result<Expr> {
    let InSubquery { expr, subquery, negated } = test;
    let outward = |part: Expr| match part {
        Expr::Column(column) => {
            let field = schema.field(schema.index_of_column(&column)?).clone();
            Ok(Transformed::yes(Expr::OuterReferenceColumn(field, column)))
        }
        part => Ok(Transformed::no(part)),
    };
    let (own, first) =
        (Expr::clone(expr).transform_up(outward)?.data, subquery.subquery.schema().columns().swap_remove(0));
    let any = |condition: Expr| {
        let members =
            LogicalPlanBuilder::from(subquery.subquery.clone()).project([Expr::Column(first.clone()).alias(MEMBER)])?;
        let is_alone = outer_columns(&subquery.subquery)?.is_empty() && !condition.contains_outer();
        let found = members.filter(condition)?;
        has_rows(if is_alone { found.limit(0, Some(1))? } else { found }, usage)
    };
    let matches = any(ident(MEMBER).eq(own))?;
    if !negated && matches!(usage, Use::Whole | Use::Truth) || !can_be_unknown(test, schema)? {
        return Ok(if *negated { !matches } else { matches });
    }
    let meets_null = any(ident(MEMBER).is_null())?.or(Expr::clone(expr).is_null().and(any(lit(true))?));
    when(matches, lit(!negated)).when(meets_null, lit(ScalarValue::Boolean(None))).otherwise(lit(*negated))
}
