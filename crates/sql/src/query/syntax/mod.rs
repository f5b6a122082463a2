//! Parsing a query, with the clauses of Db2 that DataFusion does not plan.

mod functions;
mod phrases;
mod recursion;
mod repeats;

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, Expr, LimitClause, Query, SelectItem, SetExpr, Value, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::{Name, Result};

pub use self::repeats::MARK;
use crate::Statement;
use crate::script::syntax_error;

fn parse_with<T>(statement: &Statement, schema: &Name, parse: fn(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
    let mut parser = phrases::translate(statement, schema).parser();
    let parsed = parse(&mut parser).map_err(syntax_error)?;
    match parser.peek_token().token {
        Token::EOF => Ok(parsed),
        _ => parser.expected("the end of the statement", parser.peek_token()).map_err(syntax_error),
    }
}

fn translated<T: VisitMut>(mut parsed: T) -> T {
    let ControlFlow::Continue(()) = parsed.visit(&mut Translation);
    parsed
}

/// `schema` is the current one.
pub fn parse(statement: &Statement, schema: &Name) -> Result<ast::Statement> {
    parse_with(statement, schema, |parser| parser.parse_statement()).map(translated)
}

pub fn parse_expression(statement: &Statement, schema: &Name) -> Result<Expr> {
    parse_with(statement, schema, |parser| parser.parse_expr()).map(translated)
}

struct Translation;

impl VisitorMut for Translation {
    type Break = Infallible;

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Infallible> {
        functions::translate(expression);
        ControlFlow::Continue(())
    }

    /// FETCH FIRST is a LIMIT.
    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        repeats::number(&mut query.body);
        query.with.iter_mut().for_each(recursion::mark);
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
    let parsed = parse_with(statement, &Name::plain("CURRENT SCHEMA"), |parser| parser.parse_statement());
    let Ok(ast::Statement::Query(query)) = parsed else { return Vec::new() };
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
