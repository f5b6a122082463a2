//! Comparisons of rows, as in `(a, b) < (1, 2)`, spelled out. DataFusion would compare their NULLs as values.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};

use super::balanced;

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::Nested(Expr::BinaryOp { left: left.into(), op, right: right.into() }.into())
}

fn not(condition: Expr) -> Expr {
    Expr::UnaryOp { op: UnaryOperator::Not, expr: condition.into() }
}

fn compared(left: &Expr, op: &BinaryOperator, right: &Expr) -> Option<Expr> {
    use BinaryOperator::*;
    let (Expr::Tuple(lefts), Expr::Tuple(rights)) = (left, right) else { return None };
    let mut pairs = lefts.iter().cloned().zip(rights.iter().cloned()).rev();
    let (a, b) = pairs.next().filter(|_| lefts.len() == rights.len())?;
    let strict = match op {
        NotEq => return compared(left, &Eq, right).map(not),
        Eq => None,
        Lt | LtEq => Some(Lt),
        Gt | GtEq => Some(Gt),
        _ => return None,
    };
    Some(pairs.fold(binary(a, op.clone(), b), |rest, (a, b)| {
        let tied = binary(binary(a.clone(), Eq, b.clone()), And, rest);
        strict.iter().fold(tied, |tied, strict| binary(binary(a.clone(), strict.clone(), b.clone()), Or, tied))
    }))
}

pub fn spell_out(expression: &Expr) -> Option<Expr> {
    match expression {
        Expr::BinaryOp { left, op, right } => compared(left, op, right),
        Expr::InList { expr, list, negated } => {
            let tests = list.iter().map(|row| compared(expr, &BinaryOperator::Eq, row)).collect::<Option<_>>()?;
            let found = balanced(tests, |a, b| binary(a, BinaryOperator::Or, b))?;
            Some(if *negated { not(found) } else { found })
        }
        _ => None,
    }
}
