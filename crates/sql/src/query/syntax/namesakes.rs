//! The planner names a cast as it does its operand, and so takes `sum(CAST(m AS INT))` and `sum(m)` for one column.
//! In a query that has such a pair, each cast is put into calls that do nothing but show in its name.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, GroupByExpr, Query, SetExpr, visit_expressions, visit_expressions_mut};

use super::functions::filled;

const GO_ON: ControlFlow<()> = ControlFlow::Continue(());

pub fn without_casts(mut expression: Expr) -> Expr {
    _ = visit_expressions_mut(&mut expression, |part| {
        if let Expr::Cast { expr, .. } | Expr::Nested(expr) = part {
            *part = Expr::clone(expr);
        }
        GO_ON
    });
    expression
}

fn is_cast_of_column(expression: &Expr) -> bool {
    let is_column = |part: &Expr| matches!(part, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
    matches!(expression, Expr::Cast { .. }) && has_part(expression, is_column)
}

fn has_part(node: &impl datafusion::sql::sqlparser::ast::Visit, mut test: impl FnMut(&Expr) -> bool) -> bool {
    visit_expressions(node, |part| if test(part) { ControlFlow::Break(()) } else { GO_ON }).is_break()
}

fn grouping_keys(body: &SetExpr) -> Vec<&Expr> {
    match body {
        SetExpr::Select(select) if let GroupByExpr::Expressions(keys, _) = &select.group_by => keys.iter().collect(),
        SetExpr::SetOperation { left, right, .. } => [grouping_keys(left), grouping_keys(right)].concat(),
        _ => Vec::new(),
    }
}

pub fn tell_apart(query: &mut Query) {
    let mut seen = HashMap::new();
    let mut clashes = |part: &Expr| seen.entry(without_casts(part.clone())).or_insert_with(|| part.clone()) != part;
    let is_at_risk = has_part(query, is_cast_of_column)
        && (grouping_keys(&query.body).into_iter().any(&mut clashes)
            || has_part(query, |part| matches!(part, Expr::Function(_)) && clashes(part)));
    if !is_at_risk {
        return;
    }
    let mut types = HashMap::new();
    _ = visit_expressions_mut(query, |part| {
        if let (true, Expr::Cast { data_type, .. }) = (is_cast_of_column(part), &*part) {
            let known = types.len();
            let number = *types.entry(data_type.clone()).or_insert(known);
            *part = filled(&format!("\"opaque\"(x, {number})"), part).unwrap_or_else(|| part.clone());
        }
        GO_ON
    });
}
