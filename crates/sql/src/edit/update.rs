//! UPDATE and DELETE, after those words. Each selects the numbers of its rows, and UPDATE their new values too.

use longshore_core::{Error, Generator, Name, Result, Table};

use super::targets;
use crate::query::{EDITED, Query, ROW_NUMBER, Relations};
use crate::words::Words;
use crate::{Outcome, Session, statements};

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
    let head = statements(&format!("SELECT {} FROM {EDITED}.{schema}.{name} {alias}", items.join(", ")))?.pop();
    let mut statement = head.ok_or_else(|| Error::refused("the statement is empty"))?;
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
            // Each column gets the subquery with its own item.
            let mut items = vec![words.item(&["FROM"])];
            while words.take(",") {
                items.push(words.item(&["FROM"]));
            }
            let start = *words;
            while (words.item(&[")"]), words.take(",")).1 {}
            values.extend(items.iter().map(|item| Some(format!("(SELECT {} {})", item.sql(), words.since(start)))));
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
            Some(at) => values[at].clone(),
            None if by.is_some_and(|by| !matches!(by, Generator::Identity(_))) => None,
            None => (kept.push(position), Some(Name::quoted(&column.name.identity()).to_string())).1,
        };
        given.extend(item.is_some().then_some(position));
        items.extend(item);
    }
    let rows = select(items, table, alias, words, session)?;
    let report = edit.update(&given, &kept, Box::new(rows))?;
    Ok(session.tell("Updated", &report))
}
