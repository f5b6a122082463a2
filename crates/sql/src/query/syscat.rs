//! Db2's catalog views, made from the definitions when a query names one. Names are shown as their identities.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StringArray};
use datafusion::catalog::{MemTable, TableProvider};
use longshore_core::{Column, ColumnDefault, ColumnType, DeleteRule, Name, Result, Table, TableName};
use longshore_store::{Database, Mark, Snapshot};

use super::arrays::{cast, planner_batch, schema_of};
use super::failure;

/// Each value as text. NULL is `None`.
pub type Row = Vec<Option<String>>;
type Relation = (Vec<Name>, Arc<dyn TableProvider>);

/// Each view's columns, with `#` before those that hold numbers, and its rows for one table.
type Definition = (&'static str, &'static str, fn(&Snapshot, &Database) -> Result<Vec<Row>>);
const VIEWS: [Definition; 6] = [
    (
        "TABLES",
        "TYPE STATUS ACCESS_MODE #COLCOUNT #CARD #KEYCOLUMNS #KEYUNIQUE #PARENTS #CHECKCOUNT TABLEORG CONST_CHECKED",
        tables,
    ),
    (
        "COLUMNS",
        "COLNAME #COLNO TYPENAME #LENGTH #SCALE NULLS DEFAULT #CODEPAGE #KEYSEQ #PARTKEYSEQ IDENTITY GENERATED HIDDEN \
         #COLCARD #NUMNULLS #PCTENCODED",
        columns,
    ),
    ("TABCONST", "CONSTNAME TYPE ENFORCED", constraints),
    ("KEYCOLUSE", "CONSTNAME COLNAME #COLSEQ", key_columns),
    (
        "REFERENCES",
        "CONSTNAME REFKEYNAME REFTABSCHEMA REFTABNAME #COLCOUNT DELETERULE FK_COLNAMES PK_COLNAMES",
        references,
    ),
    ("CHECKS", "CONSTNAME TEXT", checks),
];

macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$(Some($value.to_string())),*] };
}

/// The view of a name, if it is one of these.
pub fn open(name: &TableName, database: Option<&Database>) -> Result<Option<Relation>> {
    let (schema, name) = (name.schema.folded(), name.name.folded());
    if (schema.as_str(), name.as_str()) == ("SYSIBM", "SYSDUMMY1") {
        return relation("IBMREQD", &[row!["Y"]]).map(Some);
    }
    let Some((_, headings, rows_of)) = VIEWS.iter().find(|view| schema == "SYSCAT" && view.0 == name) else {
        return Ok(None);
    };
    let (mut rows, of) =
        (Vec::new(), |name: &TableName, row| [row![name.schema.identity(), name.name.identity()], row].concat());
    if let Some(database) = database {
        for table in database.tables()? {
            let own = database.snapshot(&table)?.map(|snapshot| rows_of(&snapshot, database)).transpose()?;
            rows.extend(own.into_iter().flatten().map(|row| of(&table, row)));
        }
        for view in database.views()?.iter().filter(|_| name == "TABLES") {
            rows.push(of(&view.name, row!["V", "N", "F", view.columns.len(), -1, 0, 0, 0, 0, "N", ""]));
        }
    }
    relation(&format!("TABSCHEMA TABNAME {headings}"), &rows).map(Some)
}

fn relation(headings: &str, rows: &[Row]) -> Result<Relation> {
    let column = |heading: &str| match heading.strip_prefix('#') {
        Some(name) => Column::new(Name::plain(name), ColumnType::BigInt),
        None => Column::new(Name::plain(heading), ColumnType::Varchar(longshore_core::MAX_VARCHAR_LENGTH)),
    };
    let columns: Vec<_> = headings.split(' ').map(column).collect();
    let array = |(position, column): (usize, &Column)| {
        let texts: ArrayRef = Arc::new(StringArray::from_iter(rows.iter().map(|row| row[position].as_deref())));
        cast(&texts, &column.ty.arrow())
    };
    let schema = schema_of(&columns);
    let arrays = columns.iter().enumerate().map(array).collect::<Result<_, _>>();
    let batch = arrays.and_then(|arrays| planner_batch(&schema, arrays, rows.len()));
    let table = batch.and_then(|batch| MemTable::try_new(schema, vec![vec![batch]])).map_err(failure)?;
    Ok((columns.into_iter().map(|column| column.name).collect(), Arc::new(table)))
}

fn flag(is_set: bool) -> char {
    if is_set { 'Y' } else { 'N' }
}

fn tables(snapshot: &Snapshot, _: &Database) -> Result<Vec<Row>> {
    let Table { columns, keys, foreign_keys, checks, .. } = &snapshot.table;
    let key_columns = keys.iter().find(|key| key.primary).map_or(0, |key| key.columns.len());
    let unique = keys.iter().filter(|key| !key.primary).count();
    let standing = snapshot.standing;
    let (status, access) =
        if standing.is_pending() { ("C", standing.readable_below.map_or("N", |_| "R")) } else { ("N", "F") };
    let letter = |mark: Mark, count: usize| if count > 0 { mark.letter() } else { 'Y' };
    let marks = [letter(standing.foreign_keys, foreign_keys.len()), letter(standing.checks, checks.len())];
    Ok(vec![row![
        "T",
        status,
        access,
        columns.len(),
        snapshot.rows(),
        key_columns,
        unique,
        foreign_keys.len(),
        checks.len(),
        "C",
        format!("{:Y<32}", String::from_iter(marks))
    ]])
}

/// Db2's TYPENAME, LENGTH and SCALE.
pub fn described(ty: ColumnType) -> (String, u32, u8) {
    use ColumnType::*;
    let name = match ty {
        Char(_) | BitChar(_) => "CHARACTER".into(),
        _ => ty.to_string().split('(').next().unwrap_or_default().to_owned(),
    };
    let (length, scale) = match ty {
        Boolean => (1, 0),
        SmallInt => (2, 0),
        Time => (3, 0),
        Integer | Real | Date => (4, 0),
        BigInt | Double | DecFloat { digits: 16 } => (8, 0),
        DecFloat { .. } => (16, 0),
        Decimal { precision, scale } => (precision.into(), scale),
        Timestamp { precision, .. } => (7 + u32::from(precision).div_ceil(2), precision),
        Xml => (0, 0),
        _ => (ty.length().unwrap_or_default(), 0),
    };
    (name, length, scale)
}

fn columns(snapshot: &Snapshot, _: &Database) -> Result<Vec<Row>> {
    let (table, storage) = (&snapshot.table, snapshot.storage()?);
    let primary = table.keys.iter().find(|key| key.primary).map_or(&[][..], |key| &key.columns);
    let hashed = table.distribution_key().unwrap_or_default();
    let describe = |(position, column): (usize, &Column)| {
        let ((name, length, scale), stored) = (described(column.ty), &storage.columns[position]);
        let place_in = |columns: &[usize]| columns.iter().position(|&own| own == position).map(|at| at + 1);
        let default = column.default.as_ref().map(|default| match default {
            ColumnDefault::Now => format!("CURRENT {name}"),
            ColumnDefault::Constant(text) if column.ty.is_number() => text.clone(),
            ColumnDefault::Constant(text) => format!("'{}'", text.replace('\'', "''")),
        });
        let generated = column.generated.as_ref().map_or(" ", |generated| if generated.always { "A" } else { "D" });
        Ok([
            row![column.name.identity(), position, name, length, scale, flag(column.nullable)],
            vec![
                default,
                Some(if column.ty.is_text() { "1208" } else { "0" }.into()),
                place_in(primary).map(|at| at.to_string()),
            ],
            row![
                place_in(hashed).unwrap_or(0),
                flag(column.identity().is_some()),
                generated,
                if column.hidden { "I" } else { " " }
            ],
            row![snapshot.distinct(position)?, stored.nulls, stored.percent_encoded().round()],
        ]
        .concat())
    };
    table.columns.iter().enumerate().map(describe).collect()
}

fn constraints(Snapshot { table, .. }: &Snapshot, _: &Database) -> Result<Vec<Row>> {
    let keys =
        table.keys.iter().map(|key| row![table.key_name(key), if key.primary { "P" } else { "U" }, flag(key.enforced)]);
    let foreign_keys = table.foreign_keys.iter().map(|key| row![table.foreign_key_name(key), "F", flag(key.enforced)]);
    let checks = table.checks.iter().map(|check| row![table.check_name(check), "K", flag(check.enforced)]);
    Ok(keys.chain(foreign_keys).chain(checks).collect())
}

fn key_columns(Snapshot { table, .. }: &Snapshot, _: &Database) -> Result<Vec<Row>> {
    let keys = table.keys.iter().map(|key| (table.key_name(key), &key.columns));
    let keys = keys.chain(table.foreign_keys.iter().map(|key| (table.foreign_key_name(key), &key.columns)));
    let mut rows = Vec::new();
    for (name, columns) in keys {
        rows.extend(
            columns.iter().zip(1..).map(|(&column, place)| row![name, table.columns[column].name.identity(), place]),
        );
    }
    Ok(rows)
}

fn references(Snapshot { table, .. }: &Snapshot, database: &Database) -> Result<Vec<Row>> {
    let names = |table: &Table, columns: &[usize]| {
        columns.iter().map(|&column| table.columns[column].name.identity()).collect::<Vec<_>>().join(" ")
    };
    let mut rows = Vec::new();
    for key in &table.foreign_keys {
        let parent = database.snapshot(&key.parent)?.map(|snapshot| snapshot.table);
        let found = parent.as_ref().and_then(|parent| Some((parent, parent.key_for(key).ok()?)));
        let (parent_key, theirs) =
            found.map(|(parent, (own, columns))| (parent.key_name(own), names(parent, &columns))).unzip();
        let TableName { schema, name } = parent.as_ref().map_or(&key.parent, |parent| &parent.name);
        let rule = match key.on_delete {
            DeleteRule::NoAction => "A",
            DeleteRule::Restrict => "R",
            DeleteRule::Cascade => "C",
            DeleteRule::SetNull => "N",
        };
        let facts = row![schema.identity(), name.identity(), key.columns.len(), rule, names(table, &key.columns)];
        rows.push([vec![Some(table.foreign_key_name(key)), parent_key], facts, vec![theirs]].concat());
    }
    Ok(rows)
}

fn checks(Snapshot { table, .. }: &Snapshot, _: &Database) -> Result<Vec<Row>> {
    Ok(table.checks.iter().map(|check| row![table.check_name(check), check.condition]).collect())
}
