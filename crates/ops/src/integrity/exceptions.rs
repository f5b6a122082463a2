//! Exception tables, in Db2's layout: the table's columns, then perhaps a TIMESTAMP, then perhaps a CLOB
//! that says what each row has violated.

use std::time::SystemTime;

use arrow_array::UInt32Array;
use longshore_core::{Batch, Column, ColumnType, Decoded, Error, Name, Progress, Result, Table, TableName, Values};
use longshore_formats::text::{now_as, read_value};
use longshore_store::{Budget, Checked, Loading};

use crate::batches::IndexedBatches;

const MESSAGE_LENGTH: u32 = 32 << 10;

/// What a row has violated, each by Db2's letter for its kind and its name.
pub fn message<'a>(violated: impl Iterator<Item = (char, &'a str)>) -> String {
    let parts: Vec<_> = violated.map(|(kind, name)| format!("{kind}{:05}{name}", name.len())).collect();
    format!("{:05}{}", parts.len(), parts.join(" : "))
}

/// An exception table for a table, under its name and a suffix.
pub fn define(table: &Table, suffix: &str) -> Table {
    let mut columns: Vec<_> = table.columns.iter().map(|column| Column::new(column.name.clone(), column.ty)).collect();
    for (name, ty) in
        [("EXCEPTION_TIME", ColumnType::timestamp(6)), ("EXCEPTION_MESSAGE", ColumnType::Clob(MESSAGE_LENGTH))]
    {
        let mut name = name.to_owned();
        while columns.iter().any(|column| column.name.folded() == Name::plain(&name).folded()) {
            name.push('_');
        }
        columns.push(Column::new(Name::plain(&name), ty));
    }
    let name = Name::from_catalog(&(table.name.name.identity() + &suffix.to_uppercase()));
    Table::new(TableName { name, ..table.name.clone() }, columns)
}

/// Refuses an exception table that could not take every row of `table`.
pub fn check(table: &Table, exception: &Table) -> Result<()> {
    let is_unlike = |(at, column): &(usize, &Column)| {
        exception.columns.get(*at).is_none_or(|own| {
            own.name.folded() != column.name.folded() || own.ty != column.ty || column.nullable && !own.nullable
        })
    };
    let extra = Vec::from_iter(exception.columns.iter().skip(table.columns.len()).map(|column| column.ty));
    let problem = if exception.name.is_same(&table.name) {
        "it is that table itself".into()
    } else if let Some((at, column)) = table.columns.iter().enumerate().find(is_unlike) {
        format!(
            "its column {} must be {} {}{}",
            at + 1,
            column.name,
            column.ty,
            if column.nullable { " and take NULL" } else { "" }
        )
    } else if !matches!(
        extra[..],
        [] | [ColumnType::Timestamp { .. }] | [ColumnType::Timestamp { .. }, ColumnType::Clob(MESSAGE_LENGTH..)]
    ) {
        "only a TIMESTAMP and then a CLOB of 32K or more may follow the table's columns".into()
    } else if exception.enforced_keys().next().is_some()
        || exception.has_enforced_rules()
        || exception.partitioning.is_some()
        || exception.columns.iter().any(|column| column.generated.is_some())
    {
        "it has a constraint, a generated column or ranges".into()
    } else {
        return Ok(());
    };
    Err(Error::refused(format!("table {} cannot take the exceptions of {}: {problem}", exception.name, table.name))
        .coded(("SQL3604N", "428A5")))
}

/// Adds to an exception table so many batches, each of which `part` gives with a message for each row.
pub fn append<'a>(
    loading: Loading<'a>,
    parts: usize,
    part: impl Fn(usize) -> Result<(Batch, Vec<String>)> + Sync,
    budget: Budget,
) -> Result<Checked<'a>> {
    let (exception, now, progress) = (loading.take_turn()?, SystemTime::now(), Progress::default());
    let source = IndexedBatches::new(parts, |index| {
        let (mut batch, messages) = part(index)?;
        for &Column { ty, .. } in &exception.columns[batch.columns.len()..] {
            batch.types.push(ty);
            batch.columns.push(if ty.is_text() {
                Values::Strings(messages.iter().collect()).into_array(ty, None)?
            } else {
                let first = UInt32Array::from_value(0, batch.rows);
                arrow_select::take::take(&read_value(ty, &now_as(ty, now))?, &first, None).map_err(Error::refused)?
            });
        }
        Ok(Decoded::of(batch))
    });
    longshore_pipeline::run(&source, &loading, budget.threads, &mut |_| Ok(()), &progress)?;
    loading.build(&progress)
}
