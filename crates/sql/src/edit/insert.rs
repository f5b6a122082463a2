//! INSERT, after that word.
//!
//! The constants of VALUES go to their columns as they are written. A planner would first bring each
//! column's constants to one type, which can change them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use datafusion::arrow::array::{ArrayRef, BinaryArray, StringArray};
use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::{Batch, Column, ColumnType, Error, MAX_LOB_LENGTH, Result, Rows};
use longshore_formats::text::{Conventions, Printer, default_text};

use super::targets;
use crate::query::{Query, Relations};
use crate::words::Words;
use crate::{Outcome, Session, statements};

const QUERIES: &[&str] = &["( SELECT", "( WITH", "( VALUES", "( ("];
const SET_OPERATORS: &[&str] = &["UNION", "EXCEPT", "INTERSECT"];

/// The bytes of a binary value, or the text of any other. NULL is `None`.
type Cell = Option<Vec<u8>>;

pub fn insert(mut words: Words, session: &mut Session) -> Result<Outcome> {
    let name = words.expect("INTO").and_then(|()| words.table_name())?;
    let names = if words.sees(&["("]) && !words.sees(QUERIES) { words.list(Words::name)? } else { Vec::new() };
    let edit = session.edit(&name, false)?.shared();
    let (table, listed) = (edit.table(), targets(edit.table(), &names)?);
    let columns_for = |values: usize| {
        let columns: Vec<_> = match listed.len() {
            0 => (0..table.columns.len())
                .filter(|&at| !table.columns[at].hidden || values == table.columns.len())
                .collect(),
            _ => listed.clone(),
        };
        let mismatch =
            || Error::refused(format!("{values} values are given for the columns ({})", table.column_list(&columns)));
        (columns.len() == values).then(|| columns.clone()).ok_or_else(mismatch)
    };
    let (columns, rows, parcels): (_, Rows, _) = match rows_of_values(words)? {
        Some(rows) => {
            let columns = columns_for(rows[0].len())?;
            if let Some(row) = rows.iter().find(|row| row.len() != rows[0].len()) {
                return row[0].refuse("the rows of VALUES differ in length");
            }
            let batch = batch_of(&rows, &Vec::from_iter(columns.iter().map(|&at| &table.columns[at])), session)?;
            (columns, Box::new([Ok(batch)].into_iter()), Vec::new())
        }
        None => {
            let (columns, rows, parcels) = session.rows(&words.rest())?;
            (columns_for(columns.len())?, rows, parcels)
        }
    };
    let report = edit.insert(&columns, rows, parcels)?;
    Ok(session.tell("Inserted", &report))
}

/// The items of each row, if the rest is only a list of rows.
fn rows_of_values(mut words: Words) -> Result<Option<Vec<Vec<Words>>>> {
    let mut rows = Vec::new();
    while words.take(if rows.is_empty() { "VALUES" } else { "," }) {
        let row = words.item(SET_OPERATORS);
        let mut inside = row;
        let items = inside.list(|words| Ok(words.item(&[")"]))).ok();
        let items =
            items.filter(|_| inside.peek().is_none() && !row.sees(&["( SELECT", "( WITH"])).unwrap_or(vec![row]);
        if items.iter().any(|item| item.peek().is_none()) {
            return row.refuse("a value is missing in this row");
        }
        rows.push(items);
    }
    Ok(Some(rows).filter(|rows| !rows.is_empty() && words.peek().is_none()))
}

/// The value of an item that needs no planner.
fn constant(mut item: Words, column: &Column, now: SystemTime) -> Option<Cell> {
    let sign = if !item.take("+") && item.take("-") { "-" } else { "" };
    let value = match item.peek().filter(|_| item.len() == 1)? {
        Token::Number(digits, _) => format!("{sign}{digits}").into(),
        _ if !sign.is_empty() => return None,
        _ if item.sees(&["NULL"]) => return Some(None),
        _ if item.sees(&["DEFAULT"]) => {
            let text = default_text(column, now);
            return Some(
                text.and_then(|text| if column.ty.is_binary() { hex::decode(text).ok() } else { Some(text.into()) }),
            );
        }
        Token::SingleQuotedString(text) | Token::NationalStringLiteral(text) => text.clone().into(),
        Token::HexStringLiteral(digits) => hex::decode(digits).ok()?,
        word if item.sees(&["TRUE", "FALSE"]) && column.ty == ColumnType::Boolean => word.to_string().into(),
        _ => return None,
    };
    Some(Some(value))
}

/// Whether an expression calls a function without arguments, as are all that give a new value each time.
fn may_vary(mut item: Words) -> bool {
    while item.peek().is_some() && !item.sees(&["( )"]) {
        item.advance();
    }
    item.peek().is_some()
}

/// The values of some expressions, from one query.
fn evaluate(expressions: &[String], session: &Session) -> Result<Vec<Cell>> {
    let items: Vec<_> = expressions.iter().enumerate().map(|(at, sql)| format!("({sql}) AS \"{at}\"")).collect();
    let mut cells = Vec::new();
    for statement in statements(&format!("SELECT {}", items.join(", ")))?.iter().filter(|_| !items.is_empty()) {
        for batch in Query::start(statement, Relations::new(session)?)? {
            let Batch { types, columns, rows } = batch?;
            let cell = |(&ty, array): (&ColumnType, &ArrayRef)| {
                let text = Printer::new(ty, array, &Conventions::PLAIN).text(0)?;
                if ty.is_binary() { hex::decode(text).ok() } else { Some(text.into()) }
            };
            cells.extend(types.iter().zip(&columns).filter(|_| rows > 0).map(cell));
        }
    }
    (cells.len() == expressions.len())
        .then_some(cells)
        .ok_or_else(|| Error::refused("VALUES can only have single values"))
}

fn batch_of(rows: &[Vec<Words>], columns: &[&Column], session: &Session) -> Result<Batch> {
    let (now, mut expressions, mut known) = (SystemTime::now(), Vec::new(), HashMap::new());
    // A cell, or the position of its expression. Equal expressions are computed once.
    let mut place = |item: &Words, column| {
        constant(*item, column, now).ok_or_else(|| {
            let (sql, next) = (item.sql(), expressions.len());
            let at = if may_vary(*item) { next } else { *known.entry(sql.clone()).or_insert(next) };
            expressions.extend((at == next).then_some(sql));
            at
        })
    };
    let places: Vec<Vec<_>> = columns
        .iter()
        .enumerate()
        .map(|(at, column)| rows.iter().map(|row| place(&row[at], column)).collect())
        .collect();
    let (evaluated, mut batch) =
        (evaluate(&expressions, session)?, Batch { types: Vec::new(), columns: Vec::new(), rows: rows.len() });
    for (column, places) in columns.iter().zip(places) {
        let cells =
            BinaryArray::from_iter(places.into_iter().map(|place| place.unwrap_or_else(|at| evaluated[at].clone())));
        if column.ty.is_binary() {
            batch.types.push(ColumnType::Blob(MAX_LOB_LENGTH));
            batch.columns.push(Arc::new(cells));
        } else {
            let not_text = |_| Error::refused(format!("a value for column {} is not UTF-8", column.name));
            batch.types.push(ColumnType::Clob(MAX_LOB_LENGTH));
            batch.columns.push(Arc::new(StringArray::try_from_binary(cells).map_err(not_text)?));
        }
    }
    Ok(batch)
}
