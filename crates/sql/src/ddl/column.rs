//! A column's definition: its type, its default, and how it is generated.

use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::{Column, ColumnDefault, ColumnType, Error, Generated, Generator, Identity, Result};
use longshore_formats::text::read_value;

use super::column_type;
use super::table::Definition;
use crate::words::Words;

const TUNING: &[&str] = &[
    "LOGGED",
    "NOT LOGGED",
    "COMPACT",
    "NOT COMPACT",
    "COMPRESS SYSTEM DEFAULT",
    "NOT HIDDEN",
    "CCSID UNICODE",
    "CCSID ASCII",
    "CCSID EBCDIC",
    "FOR SBCS DATA",
    "FOR MIXED DATA",
    "NULL",
];
const NOW: &[&str] =
    &["CURRENT DATE", "CURRENT_DATE", "CURRENT TIMESTAMP", "CURRENT_TIMESTAMP", "CURRENT TIME", "CURRENT_TIME"];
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
    pub fn column(&mut self, words: &mut Words) -> Result<()> {
        let mut column = Column::new(words.name()?, column_type::parse(words, &self.session.types)?);
        loop {
            if words.take("NOT NULL") {
                column.nullable = false;
            } else if words.take_any(&["WITH DEFAULT", "DEFAULT"]) {
                column.default = self.default(words, &column)?;
            } else if words.take_any(&["INLINE LENGTH", "CCSID"])
                && words.peek().is_some_and(|next| matches!(next, Token::Number(..)))
            {
                words.advance();
            } else if words.sees(&["CONSTRAINT", "PRIMARY KEY", "UNIQUE", "REFERENCES", "CHECK"]) {
                self.constraint(words, Some(&column.name))?;
            } else if words.take("IMPLICITLY HIDDEN") {
                column.hidden = true;
            } else if words.sees(&["GENERATED", "AS", "FOR EACH ROW"]) {
                generated(words, &mut column)?;
            } else if words.take_any(&["COLUMN SECURED WITH", "SECURED WITH"]) {
                self.leave_out(format!("the security label {} of column {}", words.name()?, column.name));
            } else if !words.take_any(TUNING) && !words.take_any(&["UNICODE", "ASCII", "EBCDIC"]) {
                self.table.columns.push(column);
                return Ok(());
            }
        }
    }

    pub fn default(&mut self, words: &mut Words, column: &Column) -> Result<Option<ColumnDefault>> {
        let (start, mut ahead) = (*words, *words);
        // db2look writes the default of a LOB or a distinct type inside a cast function.
        let is_cast = !words.sees(&["CHECK", "NOT", "UNIQUE", "REFERENCES", "AS"])
            && !words.sees(NOW)
            && ahead.qualified_name().is_ok()
            && ahead.take("(");
        if is_cast || words.take("(") {
            *words = if is_cast { ahead } else { *words };
            return self.default(words, column).and_then(|default| words.expect(")").map(|()| default));
        }
        if words.take("NULL") {
            return Ok(None);
        }
        if words.take_any(NOW) {
            if words.sees(&["("]) {
                words.parenthesized()?;
            }
            return if column.ty.is_moment() { Ok(Some(ColumnDefault::Now)) } else { start.expected("a constant") };
        }
        if words.take_any(REGISTERS) {
            self.leave_out(format!("the default {} of column {}", words.since(start), column.name));
            return Ok(None);
        }
        words.take_any(&["DATE", "TIME", "TIMESTAMP", "+", "G"]);
        let (is_hexadecimal, sign) = (words.take("BX"), if words.take("-") { "-" } else { "" });
        let text = match words.peek() {
            Some(Token::Number(digits, _)) => format!("{sign}{digits}"),
            Some(Token::SingleQuotedString(text)) if column.ty.is_binary() && !is_hexadecimal => {
                hex::encode_upper(text)
            }
            Some(Token::HexStringLiteral(digits)) if !column.ty.is_binary() => hex::decode(digits)
                .ok()
                .and_then(|bytes| String::from_utf8(bytes).ok())
                .map_or_else(|| words.expected("UTF-8"), Ok)?,
            Some(
                Token::SingleQuotedString(text) | Token::NationalStringLiteral(text) | Token::HexStringLiteral(text),
            ) => text.clone(),
            Some(word) if words.sees(&["TRUE", "FALSE"]) => word.to_string(),
            // Without a value it is Db2's default for the type.
            _ if column.ty.is_moment() => return Ok(Some(ColumnDefault::Now)),
            _ => return Ok(Some(ColumnDefault::Constant(if column.ty.length().is_some() { "" } else { "0" }.into()))),
        };
        words.advance();
        read_value(column.ty, &text)
            .map_err(|error| Error::refused(format!("the default of column {}: {error}", column.name)))?;
        Ok(Some(ColumnDefault::Constant(text)))
    }
}

/// Reads a GENERATED clause. One that says no more than ALWAYS or BY DEFAULT changes only that.
pub fn generated(words: &mut Words, column: &mut Column) -> Result<()> {
    words.take("GENERATED");
    let (always, start) = (words.take("ALWAYS") || !words.take("BY DEFAULT"), *words);
    let of_periods = [
        ("AS ROW BEGIN", Generator::RowBegin),
        ("AS ROW START", Generator::RowBegin),
        ("AS ROW END", Generator::RowEnd),
        ("AS TRANSACTION START ID", Generator::TransactionStart),
        ("FOR EACH ROW ON UPDATE AS ROW CHANGE TIMESTAMP", Generator::RowChange),
    ];
    let by = if let Some((_, by)) = of_periods.into_iter().find(|(phrase, _)| words.take(phrase)) {
        if !matches!(column.ty, ColumnType::Timestamp { zoned: false, .. }) {
            return start.refuse("only a TIMESTAMP can be generated so");
        }
        by
    } else if words.take("AS IDENTITY") {
        let usual =
            Identity::of(column.ty).map_or_else(|| start.refuse("an identity column must hold whole numbers"), Ok)?;
        column.nullable = false;
        Generator::Identity(if words.take("(") { identity(words, column.ty, usual)? } else { usual })
    } else if words.take("AS") {
        Generator::Expression(words.parenthesized()?)
    } else {
        // A ROWID is GENERATED and nothing more; here it holds what is loaded.
        column.generated.iter_mut().for_each(|generated| generated.always = always);
        return Ok(());
    };
    (column.generated, column.default) = (Some(Generated { always, by }), None);
    Ok(())
}

/// The options of a new identity, and the parenthesis after them.
fn identity(words: &mut Words, ty: ColumnType, usual: Identity) -> Result<Identity> {
    let (mut start, mut increment, mut least, mut greatest, mut cycles) = (None, usual.increment, None, None, false);
    let bounds = ty.bounds().unwrap_or_default();
    while !words.take(")") {
        if words.take("START WITH") {
            start = Some(words.signed(bounds)?);
        } else if words.take("INCREMENT BY") {
            increment = words.signed(bounds)?;
        } else if words.take("MINVALUE") {
            least = Some(words.signed(bounds)?);
        } else if words.take("MAXVALUE") {
            greatest = Some(words.signed(bounds)?);
        } else if words.take("CACHE") {
            words.advance();
        } else if words.take("CYCLE") {
            cycles = true;
        } else if !words.take_any(&[",", "ORDER", "NO ORDER", "NO CACHE", "NO CYCLE", "NO MINVALUE", "NO MAXVALUE"]) {
            return words.expected("an option of an identity, such as START WITH");
        }
    }
    let start = start.or(if increment < 0 { greatest } else { least }).unwrap_or(if increment < 0 { -1 } else { 1 });
    let (least, greatest) = match increment {
        ..0 => (least.unwrap_or(bounds.0), greatest.unwrap_or(start)),
        _ => (least.unwrap_or(start), greatest.unwrap_or(bounds.1)),
    };
    Ok(Identity { start, increment, least, greatest, cycles, next: start })
}
