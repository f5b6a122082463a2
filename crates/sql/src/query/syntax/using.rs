//! An outer join with USING has one column for each pair of keys, whose value comes from the side that has one.
//! DataFusion takes either side's, so the join gets an ON, and the column is spelled out wherever it is meant.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, OrderBy, OrderByKind, Query, Select, SelectItem, SetExpr, TableFactor,
    TableWithJoins, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

pub const REFUSAL: &str = "an outer join with USING or NATURAL must begin a plain chain of named tables here; use ON";

/// The columns that USING has made, each with the text of its value.
#[derive(Default)]
struct Merged {
    columns: Vec<(Ident, String)>,
    /// How many subqueries the visit is within.
    depth: usize,
}

/// A join's condition, and whether it keeps the rows without a match of its left and its right side.
fn parts(join: &mut JoinOperator) -> Option<(&mut JoinConstraint, [bool; 2])> {
    use JoinOperator::*;
    match join {
        Join(on) | Inner(on) | CrossJoin(on) => Some((on, [false, false])),
        Left(on) | LeftOuter(on) => Some((on, [true, false])),
        Right(on) | RightOuter(on) => Some((on, [false, true])),
        FullOuter(on) => Some((on, [true, true])),
        _ => None,
    }
}

/// A bare name means the left side's column, and `*` the one that comes first in the alphabet.
fn is_at_risk(from: &mut TableWithJoins, has_all: bool) -> bool {
    let within = |relation: &mut TableFactor| matches!(relation, TableFactor::NestedJoin { table_with_joins, .. } if is_at_risk(&mut table_with_joins.clone(), has_all));
    within(&mut from.relation)
        || from.joins.iter_mut().any(|join| {
            within(&mut join.relation)
                || matches!(parts(&mut join.join_operator),
                    Some((JoinConstraint::Using(_) | JoinConstraint::Natural, [left, right])) if right || left && has_all)
        })
}

fn name_of(relation: &TableFactor) -> Option<String> {
    match relation {
        TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } => {
            Some(alias.name.to_string())
        }
        TableFactor::Table { name, .. } => Some(name.to_string()),
        _ => None,
    }
}

fn parser(text: &str) -> Option<Parser<'static>> {
    Parser::new(&GenericDialect).try_with_sql(text).ok()
}

/// Returns `None` for a join that it cannot spell out.
pub fn spell_out(body: &mut SetExpr, order: Option<&mut OrderBy>) -> Option<()> {
    match body {
        SetExpr::SetOperation { left, right, .. } => spell_out(left, None).and(spell_out(right, None)),
        SetExpr::Select(select) => {
            let has_all = select.projection.iter().any(|item| matches!(item, SelectItem::Wildcard(_)));
            if select.from.iter_mut().any(|from| is_at_risk(from, has_all)) { rewrite(select, order) } else { Some(()) }
        }
        _ => Some(()),
    }
}

fn rewrite(select: &mut Select, order: Option<&mut OrderBy>) -> Option<()> {
    let [from] = &mut select.from[..] else { return None };
    let mut merged = Merged::default();
    let others = merged.join(from)?;
    let mut items = Vec::new();
    for item in std::mem::take(&mut select.projection) {
        match item {
            SelectItem::Wildcard(_) => {
                let own = merged.columns.iter().map(|(name, value)| format!("{value} AS {name}"));
                items.extend(parser(&Vec::from_iter(own.chain(others.clone())).join(", "))?.parse_projection().ok()?);
            }
            SelectItem::UnnamedExpr(Expr::Identifier(name)) if merged.value(&name).is_some() => {
                items.push(SelectItem::ExprWithAlias { expr: Expr::Identifier(name.clone()), alias: name });
            }
            item => items.push(item),
        }
    }
    select.projection = items;
    let ControlFlow::Continue(()) = select.visit(&mut merged);
    let is_selected = |key: &Expr| {
        let mut items = select.projection.iter();
        items.any(|item| matches!((item, key), (SelectItem::ExprWithAlias { alias, .. }, Expr::Identifier(name)) if alias.value == name.value))
    };
    if let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = order {
        for key in keys.iter_mut().filter(|key| !is_selected(&key.expr)) {
            let ControlFlow::Continue(()) = key.visit(&mut merged);
        }
    }
    Some(())
}

impl Merged {
    fn value(&mut self, name: &Ident) -> Option<&mut String> {
        self.columns.iter_mut().find(|(own, _)| own.value == name.value).map(|(_, value)| value)
    }

    /// Gives each join with USING an ON, and returns the items that select each table's other columns.
    fn join(&mut self, from: &mut TableWithJoins) -> Option<Vec<String>> {
        let mut tables = vec![(name_of(&from.relation)?, Vec::new())];
        for join in &mut from.joins {
            let (table, (constraint, keeps)) = (name_of(&join.relation)?, parts(&mut join.join_operator)?);
            let (mut keys, mut tests) = (Vec::new(), Vec::new());
            match constraint {
                JoinConstraint::Natural => return None,
                JoinConstraint::Using(names) => {
                    for name in names {
                        let name = name.0.last()?.as_ident()?;
                        if self.value(name).is_none() {
                            // Among several tables, only their columns would tell which has it.
                            let [(first, keys)] = &mut tables[..] else { return None };
                            keys.push(name.to_string());
                            self.columns.push((name.clone(), format!("{first}.{name}")));
                        }
                        let value = self.value(name)?;
                        tests.push(format!("{value} = {table}.{name}"));
                        keys.push(name.to_string());
                        match keeps {
                            [true, true] => *value = format!("coalesce({value}, {table}.{name})"),
                            [false, true] => *value = format!("{table}.{name}"),
                            _ => {}
                        }
                    }
                    *constraint = JoinConstraint::On(parser(&tests.join(" AND "))?.parse_expr().ok()?);
                }
                _ => {}
            }
            tables.push((table, keys));
        }
        let others = |(table, keys): (String, Vec<String>)| match keys.is_empty() {
            true => format!("{table}.*"),
            false => format!("{table}.* EXCLUDE ({})", keys.join(", ")),
        };
        Some(tables.into_iter().map(others).collect())
    }
}

impl VisitorMut for Merged {
    type Break = Infallible;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Infallible> {
        if let (Expr::Identifier(name), 0) = (&*expression, self.depth)
            && let Some(value) = self.value(name).and_then(|value| parser(value)?.parse_expr().ok())
        {
            *expression = value;
        }
        ControlFlow::Continue(())
    }
}
