//! Which synopsis keys the values that pass a condition can have.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::{
    BinaryExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr,
};
use longshore_core::{ColumnType, Shape};
use longshore_store::{Ranges, Test};

use crate::query::arrays::planner_type;

/// The keys, and whether a value that is not NULL makes the condition true if it has one and false if not.
pub type Keys = (Ranges, bool);

/// For a condition on one column of this type.
pub fn keys_of(condition: &PhysicalExprRef, ty: ColumnType) -> Keys {
    known_keys(condition, ty).unwrap_or((Ranges::all(), false))
}

fn known_keys(condition: &PhysicalExprRef, ty: ColumnType) -> Option<Keys> {
    let (is_column, is_exact) = (|operand: &PhysicalExprRef| operand.is::<Column>(), ty.shape() == Shape::Ints);
    let negated = |(keys, is_exact): Keys| is_exact.then(|| (keys.complement(), true));
    if let Some(binary) = condition.downcast_ref::<BinaryExpr>() {
        let (left, right, operator) = (binary.left(), binary.right(), *binary.op());
        if let Operator::And | Operator::Or = operator {
            let (left, right) = (keys_of(left, ty), keys_of(right, ty));
            let join = if operator == Operator::And { Ranges::intersection } else { Ranges::union };
            return Some((join(&left.0, &right.0), left.1 && right.1));
        }
        let (column, constant, operator) =
            if is_column(left) { (left, right, operator) } else { (right, left, operator.swap()?) };
        let ((first, last), gap) = (equal_keys(constant, ty).filter(|_| is_column(column))?, i128::from(is_exact));
        let range = match operator {
            Operator::Eq => (first, last),
            Operator::NotEq => return negated((Ranges::of([(first, last)]), is_exact)),
            Operator::Lt => (i128::MIN, first - gap),
            Operator::LtEq => (i128::MIN, last),
            Operator::Gt => (last + gap, i128::MAX),
            Operator::GtEq => (first, i128::MAX),
            _ => return None,
        };
        Some((Ranges::of([range]), is_exact))
    } else if let Some(test) = condition.downcast_ref::<InListExpr>().filter(|test| is_column(test.expr())) {
        let ranges = test.list().iter().map(|item| equal_keys(item, ty)).collect::<Option<Vec<_>>>()?;
        let keys = (Ranges::of(ranges), is_exact);
        if test.negated() { negated(keys) } else { Some(keys) }
    } else if let Some((pattern, false)) = like_pattern(condition) {
        let prefix = pattern.split(['%', '_', '\\']).next()?;
        Some((Test::keys_with_prefix(prefix.as_bytes()), false))
    } else if let Some(not) = condition.downcast_ref::<NotExpr>() {
        negated(keys_of(not.arg(), ty))
    } else if is_column(condition) {
        Some((Ranges::of([(1, 1)]), true))
    } else if condition.is::<IsNullExpr>() || condition.is::<IsNotNullExpr>() {
        let keys = if condition.is::<IsNullExpr>() { Ranges::default() } else { Ranges::all() };
        is_column(condition.children()[0]).then_some((keys, true))
    } else {
        None
    }
}

/// The pattern of `column LIKE constant`, and whether it says NOT.
pub fn like_pattern(condition: &PhysicalExprRef) -> Option<(&str, bool)> {
    let like =
        condition.downcast_ref::<LikeExpr>().filter(|like| like.expr().is::<Column>() && !like.case_insensitive())?;
    Some((like.pattern().downcast_ref::<Literal>()?.value().try_as_str()??, like.negated()))
}

/// The first and the last key of the values that equal a constant.
fn equal_keys(constant: &PhysicalExprRef, ty: ColumnType) -> Option<(i128, i128)> {
    let value = constant.downcast_ref::<Literal>()?.value();
    let key = match value {
        _ if value.is_null() || value.data_type() != planner_type(&ty.arrow()) => return None,
        &ScalarValue::Decimal128(Some(unscaled), ..) if ty.shape() == Shape::Ints => unscaled,
        _ => (*Test::keys_of(ty, &value.to_array().ok()?).first()?).into(),
    };
    // These are the keys of the two zeros.
    Some(if matches!((ty, key), (ColumnType::Real | ColumnType::Double, -1 | 0)) { (-1, 0) } else { (key, key) })
}
