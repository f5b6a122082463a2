//! Db2's phrases that the parser does not know, replaced by tokens that it does.

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use longshore_core::Name;

use crate::Statement;
use crate::words::Words;

/// A query reads one snapshot and changes nothing, which satisfies all of these.
const ENDINGS: [&str; 6] = ["WITH UR", "WITH CS", "WITH RS", "WITH RR", "FOR READ ONLY", "FOR FETCH ONLY"];
const UNITS: [&str; 7] = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND", "MICROSECOND"];
/// These become operators of their own, as the parser would take a following AND or OR into their right operand.
pub const DISTINCTIONS: [&str; 2] = ["IS DISTINCT FROM", "IS NOT DISTINCT FROM"];
/// What may follow the rows of VALUES.
const AFTER_VALUES: [&str; 9] = [")", "UNION", "EXCEPT", "INTERSECT", "ORDER BY", "FETCH", "LIMIT", "OFFSET", "WITH"];

fn has_only_endings(mut words: Words) -> bool {
    while words.take_any(&ENDINGS)
        || words.take("OPTIMIZE FOR") && (words.advance(), words.take_any(&["ROWS", "ROW"])).1
    {}
    words.peek().is_none()
}

/// Takes a number, a name, a call or something in parentheses.
fn take_operand(words: &mut Words) -> bool {
    if let Some(Token::Number(..)) = words.peek() {
        words.advance();
        return true;
    }
    let is_named = words.qualified_name().is_ok();
    if words.sees(&["("]) { words.parenthesized().is_ok() } else { is_named }
}

struct Output<'a> {
    tokens: Vec<TokenWithSpan>,
    schema: &'a Name,
}

impl Output<'_> {
    fn push(&mut self, tokens: impl IntoIterator<Item = Token>) {
        let span = self.tokens.last().map_or(datafusion::sql::sqlparser::tokenizer::Span::empty(), |last| last.span);
        self.tokens.extend(tokens.into_iter().map(|token| TokenWithSpan::new(token, span)));
    }

    fn parenthesized(&mut self, words: Words) {
        self.push([Token::LParen]);
        self.translate(words);
        self.push([Token::RParen]);
    }

    /// `+ n DAYS` and its kin, after the sign.
    fn duration(&mut self, words: &mut Words) {
        let mut ahead = *words;
        let amount = take_operand(&mut ahead).then(|| words.until(ahead)).filter(|_| !words.sees(&["INTERVAL"]));
        let Some(amount) = amount else { return };
        if let Some(unit) = UNITS.into_iter().find(|unit| ahead.take_any(&[unit, &format!("{unit}S")])) {
            self.push([Token::make_word(&format!("DURATION_{unit}"), None)]);
            self.parenthesized(amount);
            *words = ahead;
        }
    }

    /// Db2 needs no parentheses around a row of one value.
    fn rows(&mut self, words: &mut Words) {
        loop {
            let mut ahead = *words;
            let row = words.item(&AFTER_VALUES);
            match ahead.parenthesized().is_ok() && ahead.len() == words.len() && !row.sees(&["( SELECT", "( WITH"]) {
                true => self.translate(row),
                false => self.parenthesized(row),
            }
            if !words.take(",") {
                return;
            }
            self.push([Token::Comma]);
        }
    }

    fn translate(&mut self, mut words: Words) {
        while let Some(next) = words.first().filter(|_| !has_only_endings(words)) {
            let register =
                ["DATE", "TIME", "TIMESTAMP"].into_iter().find(|name| words.take(&format!("CURRENT {name}")));
            if let Some(register) = register {
                self.push([Token::make_keyword(&format!("CURRENT_{register}"))]);
            } else if let Some(operator) = DISTINCTIONS.into_iter().find(|phrase| words.take(phrase)) {
                self.push([Token::CustomBinaryOperator(operator.into())]);
            } else if let Token::NationalStringLiteral(text) = &next.token {
                self.push([Token::SingleQuotedString(text.clone())]);
                words.advance();
            } else if words.take_any(&["CURRENT SCHEMA", "CURRENT_SCHEMA", "CURRENT SQLID"]) {
                self.push([Token::SingleQuotedString(self.schema.identity())]);
            } else {
                let follows_name = self.tokens.last().is_some_and(|last| {
                    !["(", "UNION", "ALL", "EXCEPT", "INTERSECT", ")"]
                        .iter()
                        .any(|word| last.to_string().eq_ignore_ascii_case(word))
                });
                self.tokens.push(next.clone());
                if words.take_any(&["+", "-"]) {
                    self.duration(&mut words);
                } else if !follows_name && words.take("VALUES") {
                    self.rows(&mut words);
                } else {
                    words.advance();
                }
            }
        }
    }
}

pub fn translate(statement: &Statement, schema: &Name) -> Statement {
    let mut output = Output { tokens: Vec::new(), schema };
    output.translate(Words::new(statement, schema));
    Statement::of(output.tokens)
}
