//! The parser makes a chain of operators a tree as deep as it is long. Planning takes the cube of a tree's depth, and
//! a stack to match. So chains whose grouping does not matter are balanced, and other deep trees are refused.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Query, Select, SetExpr, SetOperator, Value, Values, VisitMut, VisitorMut,
};
use longshore_core::{Error, Result};

const DEEPEST: usize = 500;
/// A shorter chain stays as it is written.
const LONG: usize = 32;

/// Joins any number of parts into a tree that is not deep.
pub fn balanced<T>(mut parts: Vec<T>, join: impl Fn(T, T) -> T + Copy) -> Option<T> {
    if parts.len() < 2 {
        return parts.pop();
    }
    let later = parts.split_off(parts.len() / 2);
    Some(join(balanced(parts, join)?, balanced(later, join)?))
}

pub fn limited<T: VisitMut>(mut parsed: T) -> Result<T> {
    if parsed.visit(&mut Depth(0)).is_continue() {
        return Ok(parsed);
    }
    // Even dropping it could overflow the stack.
    std::mem::forget(parsed);
    Err(Error::refused(format!(
        "over {DEEPEST} operators or joins stand in a row; group them in parentheses or subqueries"
    )))
}

fn balance_operators(chain: &mut Expr) {
    use BinaryOperator::{And, Or, StringConcat};
    let Expr::BinaryOp { op: own @ (And | Or | StringConcat), .. } = chain else { return };
    let own = own.clone();
    let links = std::iter::successors(Some(&*chain), |link| match link {
        Expr::BinaryOp { left, op, .. } if *op == own => Some(left),
        _ => None,
    });
    // A tree that has been balanced is not so deep on its left, short of a billion parts.
    if links.take(LONG).count() < LONG {
        return;
    }
    let (mut rest, mut parts) = (std::mem::replace(chain, Expr::value(Value::Null)), Vec::new());
    loop {
        match rest {
            Expr::BinaryOp { left, op, right } if op == own => {
                parts.push(*right);
                rest = *left;
            }
            first => break parts.push(first),
        }
    }
    parts.reverse();
    let join = |left: Expr, right: Expr| Expr::BinaryOp { left: left.into(), op: own.clone(), right: right.into() };
    *chain = balanced(parts, join).unwrap_or(Expr::value(Value::Null));
}

fn length_of(chain: &SetExpr) -> usize {
    let links = std::iter::successors(Some(chain), |link| match link {
        SetExpr::SetOperation { left, .. } => Some(left),
        _ => None,
    });
    links.count()
}

fn balance_unions(chain: &mut SetExpr) {
    let SetExpr::SetOperation { op: op @ SetOperator::Union, set_quantifier: own, left: earlier, .. } = chain else {
        return;
    };
    // The last part stays apart, as it may be the step of a recursion.
    let none = || SetExpr::Values(Values { explicit_row: false, value_keyword: false, rows: Vec::new() });
    let (mut rest, mut parts) = (std::mem::replace(&mut **earlier, none()), Vec::new());
    loop {
        match rest {
            SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, left, right } if set_quantifier == *own => {
                parts.push(*right);
                rest = *left;
            }
            first => break parts.push(first),
        }
    }
    parts.reverse();
    let join = |left: SetExpr, right: SetExpr| SetExpr::SetOperation {
        op: *op,
        set_quantifier: *own,
        left: left.into(),
        right: right.into(),
    };
    **earlier = balanced(parts, join).unwrap_or_else(none);
}

fn height(body: &SetExpr, room: usize) -> usize {
    match body {
        SetExpr::SetOperation { left, right, .. } if room > 0 => {
            1 + height(left, room - 1).max(height(right, room - 1))
        }
        _ => 0,
    }
}

/// How many expressions the visit is within.
struct Depth(usize);

fn allow(depth: usize) -> ControlFlow<()> {
    if depth > DEEPEST { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

impl VisitorMut for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        balance_operators(expression);
        self.0 += 1;
        allow(self.0)
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        if length_of(&query.body) > LONG {
            balance_unions(&mut query.body);
        }
        allow(height(&query.body, DEEPEST + 1))
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        allow(select.from.iter().map(|from| 1 + from.joins.len()).sum())
    }
}
