//! A column's definition, and how it is generated.

use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::{Column, ColumnType, Generated, Generator, Identity, Result};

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
