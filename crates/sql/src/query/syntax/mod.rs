//! Parsing a query, with the clauses of Db2 that DataFusion does not plan.

mod depth;
mod functions;
mod namesakes;
mod phrases;
mod recursion;
mod repeats;
mod rows;
mod using;

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Expr, LimitClause, Query, SelectItem, SetExpr, TableFactor, Value, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::{Error, Name, Result};

pub use self::depth::balanced;
pub use self::repeats::MARK;
use crate::Statement;
use crate::script::syntax_error;

fn parse_with<T: VisitMut>(
    statement: &Statement,
    schema: &Name,
    parse: fn(&mut Parser) -> Result<T, ParserError>,
) -> Result<T> {
    let mut parser = phrases::translate(statement, schema).parser();
    let parsed = depth::limited(parse(&mut parser).map_err(syntax_error)?)?;
    match parser.peek_token().token {
        Token::EOF => Ok(parsed),
        _ => parser.expected("the end of the statement", parser.peek_token()).map_err(syntax_error),
    }
}

fn translated<T: VisitMut>(mut parsed: T) -> Result<T> {
    parsed.visit(&mut Translation).break_value().map_or(Ok(parsed), |refusal| Err(Error::refused(refusal)))
}

/// `schema` is the current one.
pub fn parse(statement: &Statement, schema: &Name) -> Result<ast::Statement> {
    parse_with(statement, schema, |parser| parser.parse_statement()).and_then(translated)
}

pub fn parse_expression(statement: &Statement, schema: &Name) -> Result<Expr> {
    parse_with(statement, schema, |parser| parser.parse_expr()).and_then(translated)
}

struct Translation;

impl VisitorMut for Translation {
    /// Why the query is refused.
    type Break = &'static str;

    fn pre_visit_table_factor(&mut self, relation: &mut TableFactor) -> ControlFlow<Self::Break> {
        match relation {
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                ControlFlow::Break("TABLESAMPLE is not supported; for a tenth of the rows, add WHERE random() < 0.1")
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Self::Break> {
        functions::translate(expression);
        if let Some(spelled) = rows::spell_out(expression) {
            *expression = spelled;
        } else if let Expr::BinaryOp { left, op: BinaryOperator::Custom(name), right } = expression
            && let Some(position) = phrases::DISTINCTIONS.iter().position(|own| own == name)
        {
            *expression = [Expr::IsDistinctFrom, Expr::IsNotDistinctFrom][position](left.clone(), right.clone());
        }
        ControlFlow::Continue(())
    }

    /// FETCH FIRST is a LIMIT.
    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        if using::spell_out(&mut query.body, query.order_by.as_mut()).is_none() {
            return ControlFlow::Break(using::REFUSAL);
        }
        repeats::number(&mut query.body);
        namesakes::tell_apart(query);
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
