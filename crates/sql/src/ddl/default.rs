//! A column's default.

use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::{Column, ColumnDefault, ColumnType, Error, Result};
use longshore_formats::text::read_value;

use super::table::Definition;
use crate::words::Words;

const TODAY: &[&str] = &["CURRENT DATE", "CURRENT_DATE"];
const TIME_OF_DAY: &[&str] = &["CURRENT TIME", "CURRENT_TIME"];
const NOW: &[&str] = &["CURRENT TIMESTAMP", "CURRENT_TIMESTAMP", "NOW ( )"];
const EMPTY_LOBS: &[&str] = &["EMPTY_CLOB ( )", "EMPTY_BLOB ( )", "EMPTY_DBCLOB ( )", "EMPTY_NCLOB ( )"];
const REGISTERS: &[&str] = &[
    "CURRENT SCHEMA",
    "CURRENT SQLID",
    "CURRENT USER",
    "CURRENT_USER",
    "CURRENT MEMBER",
    "USER",
    "SESSION_USER",
    "SYSTEM_USER",
];

impl Definition<'_> {
    /// What follows DEFAULT.
    pub fn default(&mut self, words: &mut Words, column: &Column) -> Result<Option<ColumnDefault>> {
        let (start, mut depth) = (*words, 0);
        while words.take("(") || self.take_cast(words, column.ty)? {
            depth += 1;
        }
        let value = *words;
        let default = if words.take("NULL") {
            None
        } else if words.take_any(NOW) || words.take_any(TODAY) || words.take_any(TIME_OF_DAY) {
            if words.sees(&["("]) {
                words.parenthesized()?;
            }
            let suits = match column.ty {
                ColumnType::Date => !value.sees(TIME_OF_DAY),
                ColumnType::Time => !value.sees(TODAY),
                ty if ty.is_moment() => value.sees(NOW),
                _ => return value.expected("a constant"),
            };
            if !suits {
                self.leave_out(format!("the default {} of column {}", words.since(value), column.name));
            }
            suits.then_some(ColumnDefault::Now)
        } else if words.take_any(REGISTERS) {
            self.leave_out(format!("the default {} of column {}", words.since(value), column.name));
            None
        } else if let Some(text) = constant(words, column.ty)? {
            read_value(column.ty, &text)
                .map_err(|error| Error::refused(format!("the default of column {}: {error}", column.name)))?;
            Some(ColumnDefault::Constant(text))
        } else if words.len() < start.len() {
            return words.expected("a constant");
        } else if column.ty.is_moment() {
            Some(ColumnDefault::Now)
        } else {
            // Without a value it is Db2's default for the type.
            Some(ColumnDefault::Constant(if column.ty.length().is_some() { "" } else { "0" }.into()))
        };
        (0..depth).try_for_each(|_| words.expect(")")).map(|()| default)
    }

    /// Takes a cast function's name and parenthesis, as db2look writes around the default of a LOB or a distinct
    /// type. Any other function would have to be computed.
    fn take_cast(&self, words: &mut Words, ty: ColumnType) -> Result<bool> {
        let mut ahead = *words;
        let is_other = [NOW, TODAY, TIME_OF_DAY, EMPTY_LOBS, &["CHECK", "AS"]].iter().any(|other| words.sees(other));
        let Some(function) = ahead.table_name().ok().filter(|_| !is_other && ahead.take("(")) else { return Ok(false) };
        let name = function.name.folded();
        let is_own_type =
            ty.to_string().split(['(', ' ']).next() == Some(name.as_str()) || name == "BLOB" && ty.is_binary();
        if !is_own_type && self.session.types.find(&function).is_none() {
            return words.refuse("a default is a constant or the current date or time, and calls no function");
        }
        *words = ahead;
        Ok(true)
    }
}

/// Takes a constant if one comes next, and spells it as a CSV cell for a type.
fn constant(words: &mut Words, ty: ColumnType) -> Result<Option<String>> {
    if words.take_any(EMPTY_LOBS) {
        return Ok(Some(String::new()));
    }
    words.take_any(&["DATE", "TIME", "TIMESTAMP", "+", "G"]);
    let (is_hexadecimal, sign) = (words.take("BX"), if words.take("-") { "-" } else { "" });
    let text = match words.peek() {
        Some(Token::Number(digits, _)) => format!("{sign}{digits}"),
        _ if !sign.is_empty() => return words.expected("a number"),
        Some(Token::SingleQuotedString(text)) if ty.is_binary() && !is_hexadecimal => hex::encode_upper(text),
        Some(Token::HexStringLiteral(digits)) if !ty.is_binary() => hex::decode(digits)
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .map_or_else(|| words.expected("UTF-8"), Ok)?,
        Some(Token::SingleQuotedString(text) | Token::NationalStringLiteral(text) | Token::HexStringLiteral(text)) => {
            text.clone()
        }
        Some(word) if words.sees(&["TRUE", "FALSE"]) => word.to_string(),
        _ => return Ok(None),
    };
    words.advance();
    Ok(Some(text))
}
