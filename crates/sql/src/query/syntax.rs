//! Parsing a query, with the clauses of Db2 that DataFusion does not plan.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, Expr, LimitClause, Query, SelectItem, SetExpr, Value, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::Result;

use crate::Statement;
use crate::script::syntax_error;

pub fn parse(statement: &Statement) -> Result<ast::Statement> {
    // A query reads one snapshot, which satisfies every isolation level.
    let is_one_of =
        |token: &Token, words: &[&str]| words.iter().any(|word| token.to_string().eq_ignore_ascii_case(word));
    let tokens = match &statement.tokens[..] {
        [query @ .., with, level]
            if is_one_of(&with.token, &["WITH"]) && is_one_of(&level.token, &["UR", "CS", "RS", "RR"]) =>
        {
            query
        }
        tokens => tokens,
    };
    let mut parser = Statement { tokens: tokens.to_vec() }.parser();
    let mut parsed = parser.parse_statement().map_err(syntax_error)?;
    if parser.peek_token().token != Token::EOF {
        return parser.expected("the end of the statement", parser.peek_token()).map_err(syntax_error);
    }
    let ControlFlow::Continue(()) = parsed.visit(&mut FetchAsLimit);
    Ok(parsed)
}

struct FetchAsLimit;

impl VisitorMut for FetchAsLimit {
    type Break = Infallible;

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        let mut clause = query.limit_clause.clone().unwrap_or(LimitClause::LimitOffset {
            limit: None,
            offset: None,
            limit_by: Vec::new(),
        });
        if let LimitClause::LimitOffset { limit: limit @ None, .. } = &mut clause
            && let Some(fetch) = query.fetch.take_if(|fetch| !fetch.with_ties && !fetch.percent)
        {
            *limit = Some(fetch.quantity.unwrap_or_else(|| Expr::value(Value::Number("1".into(), false))));
            query.limit_clause = Some(clause);
        }
        ControlFlow::Continue(())
    }
}

/// For each item that a query selects, its text if it is an expression without a name.
pub fn unnamed_items(statement: &Statement) -> Vec<Option<String>> {
    let Ok(ast::Statement::Query(query)) = parse(statement) else { return Vec::new() };
    let mut body = &*query.body;
    let items = loop {
        match body {
            SetExpr::Select(select) => break &select.projection,
            SetExpr::SetOperation { left, .. } => body = left,
            _ => return Vec::new(),
        }
    };
    let text = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(Expr::Identifier(_) | Expr::CompoundIdentifier(_)) => None,
        SelectItem::UnnamedExpr(expression) => Some(expression.to_string()),
        _ => None,
    };
    items.iter().map(text).collect()
}
