//! A select list or GROUP BY may name a column twice, and the planner needs a name of its own for each.

use std::collections::HashSet;

use datafusion::sql::sqlparser::ast::{Expr, GroupByExpr, Ident, SelectItem, SetExpr};

use super::namesakes::as_named;

/// What stands between such a name and its number.
pub const MARK: char = '\u{1}';

fn name_of(expression: &Expr) -> String {
    match expression {
        Expr::Identifier(name) => name.value.clone(),
        Expr::CompoundIdentifier(names) if let Some(last) = names.last() => last.value.clone(),
        _ => expression.to_string(),
    }
}

pub fn number(body: &mut SetExpr) {
    let items = match body {
        SetExpr::Select(select) => {
            if let (GroupByExpr::Expressions(keys, _), mut seen) = (&mut select.group_by, HashSet::new()) {
                keys.retain(|key| seen.insert(key.clone()));
            }
            &mut select.projection
        }
        SetExpr::SetOperation { left, right, .. } => return [left, right].into_iter().for_each(|side| number(side)),
        _ => return,
    };
    let (has_all, mut seen) = (items.iter().any(|item| matches!(item, SelectItem::Wildcard(_))), HashSet::new());
    for (position, item) in items.iter_mut().enumerate() {
        let SelectItem::UnnamedExpr(expression) = item else { continue };
        let bare = as_named(expression);
        let is_column = matches!(bare, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
        // The planner gives all subqueries one name.
        if matches!(expression, Expr::Cast { .. })
            || name_of(expression).contains("SELECT ")
            || !seen.insert(name_of(&bare))
            || has_all && is_column
        {
            let alias = Ident::with_quote('"', format!("{}{MARK}{position}", name_of(expression)));
            *item = SelectItem::ExprWithAlias { expr: expression.clone(), alias };
        }
    }
}
