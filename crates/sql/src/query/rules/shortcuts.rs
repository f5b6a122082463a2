//! Expressions that DataFusion simplifies to something else.
//!
//! It treats two IN lists on one operand as sets, which holds only for constants, and for an operand that is not NULL.
//! It also takes every remainder by 1 for zero.

use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};

use super::function::OPAQUE;
use crate::query::syntax::balanced;

pub fn prevent(mut expression: Expr, schema: &DFSchema) -> Result<Expr> {
    match &mut expression {
        Expr::InList(test) => return Ok(with_constants_only(test, schema).unwrap_or(expression)),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Modulo, .. }) if left.get_type(schema)?.is_decimal() => {
            OPAQUE.wrap(left);
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
            // Lists that are only joined lose nothing.
            let is_at_risk = |is_negated: bool| is_negated || *op == Operator::And;
            let mut later = listed(right, false);
            later.retain(|(_, is_negated)| is_at_risk(*is_negated));
            let earlier = if later.is_empty() { Vec::new() } else { listed(left, false) };
            for (operand, _) in later {
                if earlier.iter().any(|(other, is_negated)| is_at_risk(*is_negated) && **other == *operand) {
                    OPAQUE.wrap(operand);
                }
            }
        }
        _ => {}
    }
    Ok(expression)
}

/// The operands that a condition tests against lists of constants, each with whether its test is negated.
fn listed(condition: &mut Expr, is_negated: bool) -> Vec<(&mut Expr, bool)> {
    match condition {
        Expr::InList(test) => vec![(&mut test.expr, is_negated || test.negated)],
        Expr::Not(inner) => listed(inner, true),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And | Operator::Or => {
                let mut both = listed(left, is_negated);
                both.extend(listed(right, is_negated));
                both
            }
            Operator::Eq if !right.any_column_refs() && !right.contains_outer() => vec![(left, is_negated)],
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// The same test with a comparison for each item that is not a constant or may be NULL, if there is such an item.
fn with_constants_only(test: &mut InList, schema: &DFSchema) -> Option<Expr> {
    let is_other = |item: &mut Expr| item.any_column_refs() || item.nullable(schema).unwrap_or(true);
    let others = test.list.extract_if(.., is_other).map(|item| Expr::eq(*test.expr.clone(), item)).collect();
    let mut found = balanced(others, Expr::or)?;
    if !test.list.is_empty() {
        found = test.expr.clone().in_list(std::mem::take(&mut test.list), false).or(found);
    }
    Some(if test.negated { !found } else { found })
}
