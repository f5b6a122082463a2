//! The planner's name for an expression shows neither casts nor parentheses, so it takes `sum(CAST(m AS INT))` and
//! `sum(m)` for one column. In a query that has such a pair, those are put into calls that do nothing but show.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::BinaryOperator::{Divide, Minus, Modulo, Multiply, Plus};
use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, Query, SetExpr, Visit, visit_expressions, visit_expressions_mut,
};

use super::functions::filled;

const GO_ON: ControlFlow<()> = ControlFlow::Continue(());

fn without<const CASTS: bool>(mut expression: Expr) -> Expr {
    _ = visit_expressions_mut(&mut expression, |part| {
        match part {
            Expr::Cast { expr, .. } if CASTS => *part = Expr::clone(expr),
            Expr::Nested(expr) => *part = Expr::clone(expr),
            _ => {}
        }
        GO_ON
    });
    expression
}

/// What its name shows of an expression.
pub fn as_named(expression: &Expr) -> Expr {
    without::<true>(expression.clone())
}

fn has_column(expression: &Expr) -> bool {
    has_part(expression, |part| matches!(part, Expr::Identifier(_) | Expr::CompoundIdentifier(_)))
}

fn has_part(node: &impl Visit, mut test: impl FnMut(&Expr) -> bool) -> bool {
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
    let mut clashes = |part: &Expr| {
        let own = without::<false>(part.clone());
        *seen.entry(as_named(part).to_string()).or_insert_with(|| own.clone()) != own
    };
    if !grouping_keys(&query.body).into_iter().any(&mut clashes)
        && !has_part(query, |part| matches!(part, Expr::Function(_)) && clashes(part))
    {
        return;
    }
    let mut types = HashMap::new();
    let show = |part: &mut Expr, mark: usize| {
        *part = filled(&format!("\"opaque\"(x, {mark})"), part)
            .filter(|_| has_column(part))
            .unwrap_or_else(|| part.clone());
    };
    _ = visit_expressions_mut(query, |part| {
        match part {
            Expr::Cast { data_type, .. } => {
                let next = types.len() + 1;
                let mark = *types.entry(data_type.clone()).or_insert(next);
                show(part, mark);
            }
            Expr::BinaryOp { left, op: Plus | Minus | Multiply | Divide | Modulo, right } => {
                [left, right]
                    .into_iter()
                    .filter(|side| matches!(***side, Expr::Nested(_)))
                    .for_each(|side| show(side, 0));
            }
            _ => {}
        }
        GO_ON
    });
}
