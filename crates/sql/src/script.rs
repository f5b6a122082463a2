//! Cutting a script into statements.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use longshore_core::{Error, Result};

/// The tokens of one statement, of which there is at least one.
pub struct Statement {
    pub(crate) tokens: Vec<TokenWithSpan>,
}

impl Statement {
    pub(crate) fn first(&self) -> &TokenWithSpan {
        &self.tokens[0]
    }

    pub(crate) fn parser(&self) -> Parser<'static> {
        Parser::new(&GenericDialect).with_tokens_with_locations(self.tokens.clone())
    }
}

/// The statements between the semicolons of a script.
pub fn statements(script: &str) -> Result<Vec<Statement>> {
    let mut tokens =
        Tokenizer::new(&GenericDialect, script).tokenize_with_location().map_err(|error| syntax_error(error.into()))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let parts = tokens.split(|token| token.token == Token::SemiColon).filter(|tokens| !tokens.is_empty());
    Ok(parts.map(|tokens| Statement { tokens: tokens.to_vec() }).collect())
}

pub(crate) fn syntax_error(error: ParserError) -> Error {
    Error::refused(match error {
        ParserError::TokenizerError(message) | ParserError::ParserError(message) => message,
        ParserError::RecursionLimitExceeded => "the statement is nested too deeply".into(),
    })
}
