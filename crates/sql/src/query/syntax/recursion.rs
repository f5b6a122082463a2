//! Db2 has no word RECURSIVE: a common table expression is recursive if it names itself.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Ident, ObjectName, SetExpr, SetOperator, With, visit_relations};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

fn names(body: &SetExpr, table: &Ident) -> bool {
    let is_it = |name: &ObjectName| matches!(&name.0[..], [only] if only.as_ident().is_some_and(|own| own.value == table.value));
    visit_relations(body, |name| if is_it(name) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        .is_break()
}

pub fn mark(with: &mut With) {
    for table in &mut with.cte_tables {
        let SetExpr::SetOperation { op: SetOperator::Union, left, right, .. } = &mut *table.query.body else {
            continue;
        };
        if names(right, &table.alias.name) && !names(left, &table.alias.name) {
            with.recursive = true;
            // The planner takes the names of the columns from the first rows.
            let first =
                Parser::new(&GenericDialect).try_with_sql(&format!("SELECT * FROM ({left}) AS {}", table.alias));
            first.and_then(|mut first| first.parse_query()).into_iter().for_each(|first| *left = first.body);
        }
    }
}
