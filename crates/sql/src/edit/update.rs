//! UPDATE and DELETE, after those words. Each selects the numbers of its rows, and UPDATE their new values too.

use longshore_core::{ColumnType, Generator, Name, Result, Table};

use super::targets;
use crate::query::{EDITED, Query, ROW_NUMBER, Relations};
use crate::words::Words;
use crate::{Outcome, Session, Statement};

/// The name that a statement gives its table, if it gives one.
fn alias(words: &mut Words) -> Result<Option<Name>> {
    let is_named = words.take("AS") || words.peek().is_some() && !words.sees(&["SET", "WHERE", "WITH"]);
    is_named.then(|| words.name()).transpose()
}

/// Selects some items and then the row's number, from the rows that the rest of a statement picks.
fn select(mut items: Vec<String>, table: &Table, alias: Option<Name>, rest: Words, session: &Session) -> Result<Query> {
    if rest.peek().is_some() && !rest.sees(&["WHERE", "WITH"]) {
        return rest.expected("WHERE or the end of the statement");
    }
    let (mut condition, alias) = (rest, alias.map(|alias| format!("AS {alias}")).unwrap_or_default());
    condition.item(&["GROUP BY", "HAVING", "UNION", "EXCEPT", "INTERSECT", "ORDER BY", "FETCH", "LIMIT", "QUALIFY"]);
    condition.end()?;
    items.push(Name::quoted(ROW_NUMBER).to_string());
    let items: Vec<_> = items.iter().enumerate().map(|(at, item)| format!("{item} AS \"#{at}\"")).collect();
    let [schema, name] = [&table.name.schema, &table.name.name].map(|name| Name::quoted(&name.identity()));
    let mut statement = Statement::only(&format!("SELECT {} FROM {EDITED}.{schema}.{name} {alias}", items.join(", ")))?;
    statement.tokens.extend(rest.rest().tokens);
    Query::start(&statement, Relations::new(session)?)
}

pub fn delete(mut words: Words, session: &mut Session) -> Result<Outcome> {
    words.take("FROM");
    let (name, alias) = (words.table_name()?, alias(&mut words)?);
    let edit = session.edit(&name, true)?;
    let rows = select(Vec::new(), edit.table(), alias, words, session)?;
    let report = edit.delete(Box::new(rows))?;
    Ok(session.tell("Deleted", &report))
}

/// One subquery for each item of one that gives a row, from the words after its SELECT.
fn subqueries(mut words: Words) -> Vec<String> {
    const LIMITS: &[&str] = &["FETCH FIRST", "FETCH NEXT", "LIMIT", "OFFSET"];
    let (whole, select) = (words, if words.take("DISTINCT") { "SELECT DISTINCT" } else { "SELECT" });
    let mut items = vec![words.item(&["FROM"])];
    while words.take(",") {
        items.push(words.item(&["FROM"]));
    }
    let source = words.items(&[LIMITS, &["ORDER BY"]].concat()).sql();
    let order = words.items(LIMITS);
    if words.peek().is_none() {
        return items.iter().map(|item| format!("({select} {} {source})", item.sql())).collect();
    }
    // Each runs by itself, and all must pick the same row. So they keep every item, and sort by those last.
    let numbers = 1..=items.len();
    let positions = Vec::from_iter(numbers.clone().map(|number| number.to_string())).join(", ");
    let names = Vec::from_iter(numbers.map(|number| format!("\"#{number}\"")));
    let joint = if order.peek().is_some() { "," } else { " ORDER BY" };
    let row =
        format!("(SELECT {}{joint} {positions} {}) AS \"#\" ({})", words.since(whole), words.sql(), names.join(", "));
    names.iter().map(|name| format!("(SELECT {name} FROM {row})")).collect()
}

/// A number with an exponent is a DOUBLE to the planner, and a DECFLOAT has more digits. As text it keeps them.
fn exactly(value: &str, ty: ColumnType) -> String {
    let inside = value.trim_matches(['(', ')']);
    let is_number = inside.contains(|c: char| c.is_ascii_digit()) && inside.parse::<f64>().is_ok();
    if is_number && matches!(ty, ColumnType::DecFloat { .. }) { format!("'{inside}'") } else { value.into() }
}

/// Each column of SET with the SQL of its value, or `None` for DEFAULT.
fn assignments(words: &mut Words) -> Result<(Vec<Name>, Vec<Option<String>>)> {
    let column =
        |words: &mut Words| words.name().and_then(|first| if words.take(".") { words.name() } else { Ok(first) });
    let value = |words: &mut Words| match words.item(&[")", "WHERE", "WITH", "FROM"]) {
        item if item.peek().is_none() => words.expected("a value"),
        item => Ok((item.len() > 1 || !item.sees(&["DEFAULT"])).then(|| format!("({})", item.sql()))),
    };
    let (mut names, mut values) = (Vec::new(), Vec::new());
    words.expect("SET")?;
    loop {
        let columns = if words.sees(&["("]) { words.list(column)? } else { vec![column(words)?] };
        words.expect("=")?;
        if columns.len() == 1 {
            values.push(value(words)?);
        } else if words.take("( SELECT") {
            values.extend(subqueries(words.items(&[")"])).into_iter().map(Some));
            words.expect(")")?;
        } else {
            values.extend(words.list(value)?);
        }
        names.extend(columns);
        if names.len() != values.len() {
            return words.refuse("SET needs one value for each column");
        } else if !words.take(",") {
            return Ok((names, values));
        }
    }
}

pub fn update(mut words: Words, session: &mut Session) -> Result<Outcome> {
    let (name, alias) = (words.table_name()?, alias(&mut words)?);
    let (names, values) = assignments(&mut words)?;
    let edit = session.edit(&name, true)?;
    let (table, assigned) = (edit.table(), targets(edit.table(), &names)?);
    let (mut given, mut kept, mut items) = (Vec::new(), Vec::new(), Vec::new());
    for (position, column) in table.columns.iter().enumerate() {
        let by = column.generated.as_ref().map(|generated| &generated.by);
        let item = match assigned.iter().position(|&own| own == position) {
            Some(at) => values[at].as_deref().map(|value| exactly(value, column.ty)),
            None if by.is_some_and(|by| !matches!(by, Generator::Identity(_))) => None,
            None => {
                kept.push(position);
                Some(Name::quoted(&column.name.identity()).to_string())
            }
        };
        given.extend(item.is_some().then_some(position));
        items.extend(item);
    }
    let rows = select(items, table, alias, words, session)?;
    let report = edit.update(&given, &kept, Box::new(rows))?;
    Ok(session.tell("Updated", &report))
}
