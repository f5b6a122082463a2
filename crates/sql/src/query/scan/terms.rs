//! Exact arithmetic as the store's terms, which work on unscaled numbers.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, ExprSchemable, Operator};
use longshore_core::{ColumnType, Shape};
use longshore_store::Term;

use super::StoredTable;
use crate::query::arrays::{as_type, type_for};
use crate::query::rules::checked_operator;

/// The exact number type that an expression has, if it has one.
pub fn exact_type(expression: &Expr, schema: &DFSchema) -> Option<ColumnType> {
    let arrow = expression.get_type(schema).ok()?;
    Some(type_for(&arrow))
        .filter(|ty| ty.bounds().is_some() && (arrow.is_signed_integer() || DataType::is_decimal(&arrow)))
}

fn product(left: Term, right: Term) -> Term {
    match (left, right) {
        (term, Term::Constant(1)) => term,
        (Term::Constant(a), Term::Constant(b)) if let Some(both) = a.checked_mul(b) => Term::Constant(both),
        (left, right) => Term::Product([left, right].into()),
    }
}

/// A column that 64 bits hold, or sums and products of such columns and constants.
pub fn term_of(expression: &Expr, table: &StoredTable, schema: &DFSchema) -> Option<Term> {
    if let Expr::Column(column) = expression {
        return table.position(column).filter(|&at| table.ty(at).shape() == Shape::Ints).map(Term::Column);
    }
    let ty = exact_type(expression, schema)?;
    // An operand in units of so many decimal places, times a sign.
    let scaled = |operand: &Expr, scale: u8, sign: i64| {
        let factor = 10i64.checked_pow(scale.checked_sub(exact_type(operand, schema)?.scale())?.into())?;
        Some(product(term_of(operand, table, schema)?, Term::Constant(sign * factor)))
    };
    let arithmetic = |operator, left: &Expr, right: &Expr| match operator {
        Operator::Plus | Operator::Minus => {
            let sign = if operator == Operator::Plus { 1 } else { -1 };
            Some(Term::Sum([scaled(left, ty.scale(), 1)?, scaled(right, ty.scale(), sign)?].into()))
        }
        Operator::Multiply => {
            let scale = exact_type(left, schema)?.scale();
            Some(product(scaled(left, scale, 1)?, scaled(right, ty.scale().checked_sub(scale)?, 1)?))
        }
        _ => None,
    };
    let term = match expression {
        Expr::Literal(value, _) if !value.is_null() => {
            let number = longshore_core::Values::of(ty, &as_type(&value.to_array().ok()?, ty).ok()?).number(0);
            return number.try_into().ok().map(Term::Constant);
        }
        Expr::Cast(cast) => scaled(&cast.expr, ty.scale(), 1)?,
        Expr::Negative(operand) => scaled(operand, ty.scale(), -1)?,
        Expr::BinaryExpr(binary) => arithmetic(binary.op, &binary.left, &binary.right)?,
        Expr::ScalarFunction(call) => {
            arithmetic(checked_operator(call.name())?, call.args.first()?, call.args.get(1)?)?
        }
        _ => return None,
    };
    Some(Term::Bounded(term.into(), ty.bounds()?))
}
