//! Db2's rules for names, on a planner that compares them exactly.
//!
//! The planner sees every column under its identity. Each word of a query is replaced by the
//! identity that it refers to, and result columns get their spelling back.

use std::collections::HashMap;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::DFSchema;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Word};
use longshore_core::Name;

use super::syntax;
use crate::Statement;

/// The columns of a query's tables, by their folded names.
#[derive(Default)]
pub struct Names(HashMap<String, Vec<Name>>);

fn name_of(word: &Word) -> Name {
    if word.quote_style.is_some() { Name::quoted(&word.value) } else { Name::plain(&word.value) }
}

impl Names {
    pub fn of<'a>(columns: impl Iterator<Item = &'a Name>) -> Self {
        let mut names = Self::default();
        for column in columns {
            let alike = names.0.entry(column.folded()).or_default();
            if alike.iter().all(|known| known.identity() != column.identity()) {
                alike.push(column.clone());
            }
        }
        names
    }

    fn declared(&self, name: &Name) -> Option<&Name> {
        let alike = self.0.get(&name.folded())?;
        name.find_in(alike.iter()).map(|position| &alike[position])
    }

    /// The statement as the planner must see it. A number with an exponent is a DOUBLE, as in Db2,
    /// and any other is exact.
    pub fn resolve(&self, statement: &Statement) -> Statement {
        let mut tokens = Vec::new();
        for TokenWithSpan { token, span } in &statement.tokens {
            let replacement = match token {
                Token::Word(word) => {
                    let name = name_of(word);
                    vec![Token::Word(Word { value: self.declared(&name).unwrap_or(&name).identity(), ..word.clone() })]
                }
                Token::Number(digits, _) if digits.contains(['e', 'E']) => {
                    vec![
                        Token::LParen,
                        Token::SingleQuotedString(digits.clone()),
                        Token::DoubleColon,
                        Token::make_keyword("DOUBLE"),
                        Token::RParen,
                    ]
                }
                _ => vec![token.clone()],
            };
            tokens.extend(replacement.into_iter().map(|token| TokenWithSpan::new(token, *span)));
        }
        Statement::of(tokens)
    }

    /// The headings of a query's result.
    pub fn headings(&self, result: &DFSchema, statement: &Statement) -> Vec<String> {
        // With a `*` among them, items and columns no longer pair up.
        let items = Some(syntax::unnamed_items(statement))
            .filter(|items| items.len() == result.fields().len())
            .unwrap_or_default();
        let heading = |(position, field): (usize, &FieldRef)| {
            items.get(position).cloned().flatten().unwrap_or_else(|| {
                self.spelling(field.name().split(syntax::MARK).next().unwrap_or_default(), statement)
            })
        };
        result.fields().iter().enumerate().map(heading).collect()
    }

    /// How a result column's name was declared, or typed as an alias.
    fn spelling(&self, identity: &str, statement: &Statement) -> String {
        let typed = statement.tokens.iter().find_map(|token| match &token.token {
            Token::Word(word) => Some(name_of(word)).filter(|name| name.identity() == identity),
            _ => None,
        });
        self.declared(&Name::quoted(identity)).or(typed.as_ref()).map_or(identity, Name::spelling).to_owned()
    }
}
