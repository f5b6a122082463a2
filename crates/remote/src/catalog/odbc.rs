//! Any other catalog through ODBC's functions, and what those leave out of Db2's through its own views.

use longshore_core::{Check, DeleteRule, ForeignKey, Generated, Generator, Identity, Key, Name, Result, Table};

use super::{Described, Index, Inventory, Wanted, cells, default_of, table_name};
use crate::Dialect;
use crate::connection::{Connection, Listing, Row};
use crate::read::columns_of;

/// Each query has a parameter for the schema and one for the table.
struct Db2Queries {
    /// The name and the condition of each check.
    checks: &'static str,
    /// The identity column, `A` if it is GENERATED ALWAYS, its increment and its next number.
    identity: &'static str,
    /// The names of the constraints that are NOT ENFORCED.
    not_enforced: &'static str,
    triggers: &'static str,
    /// The columns that are IMPLICITLY HIDDEN, without Db2's own.
    hidden: &'static str,
}

const DB2: Db2Queries = Db2Queries {
    checks: "SELECT CONSTNAME, TEXT FROM SYSCAT.CHECKS WHERE TYPE = 'C' AND TABSCHEMA = ? AND TABNAME = ?",
    identity: "SELECT C.COLNAME, C.GENERATED, I.INCREMENT, I.NEXTCACHEFIRSTVALUE FROM SYSCAT.COLUMNS C JOIN SYSCAT.COLIDENTATTRIBUTES I
               ON I.TABSCHEMA = C.TABSCHEMA AND I.TABNAME = C.TABNAME AND I.COLNAME = C.COLNAME WHERE C.TABSCHEMA = ? AND C.TABNAME = ?",
    not_enforced: "SELECT CONSTNAME FROM SYSCAT.TABCONST WHERE ENFORCED = 'N' AND TABSCHEMA = ? AND TABNAME = ?",
    triggers: "SELECT TRIGNAME FROM SYSCAT.TRIGGERS WHERE TABSCHEMA = ? AND TABNAME = ?",
    hidden: "SELECT COLNAME FROM SYSCAT.COLUMNS WHERE HIDDEN = 'I' AND TABSCHEMA = ? AND TABNAME = ? ORDER BY COLNO",
};
const DB2_ZOS: Db2Queries = Db2Queries {
    checks: "SELECT CHECKNAME, CHECKCONDITION FROM SYSIBM.SYSCHECKS WHERE TBOWNER = ? AND TBNAME = ?",
    identity: "SELECT NAME, CASE DEFAULT WHEN 'I' THEN 'A' ELSE 'D' END, 1, 1 FROM SYSIBM.SYSCOLUMNS WHERE DEFAULT IN ('I', 'J') AND TBCREATOR = ? AND TBNAME = ?",
    not_enforced: "SELECT RELNAME FROM SYSIBM.SYSRELS WHERE ENFORCED = 'N' AND CREATOR = ? AND TBNAME = ?",
    triggers: "SELECT DISTINCT NAME FROM SYSIBM.SYSTRIGGERS WHERE TBOWNER = ? AND TBNAME = ?",
    hidden: "SELECT NAME FROM SYSIBM.SYSCOLUMNS WHERE HIDDEN = 'P' AND NAME NOT LIKE 'DB2_GENERATED_%' AND TBCREATOR = ? AND TBNAME = ? ORDER BY COLNO",
};
const DB2_I: Db2Queries = Db2Queries {
    checks: "SELECT C.CONSTRAINT_NAME, K.CHECK_CLAUSE FROM QSYS2.SYSCST C JOIN QSYS2.SYSCHKCST K
             ON K.CONSTRAINT_SCHEMA = C.CONSTRAINT_SCHEMA AND K.CONSTRAINT_NAME = C.CONSTRAINT_NAME WHERE C.TABLE_SCHEMA = ? AND C.TABLE_NAME = ?",
    identity: "SELECT COLUMN_NAME, SUBSTR(IDENTITY_GENERATION, 1, 1), IDENTITY_INCREMENT, IDENTITY_START FROM QSYS2.SYSCOLUMNS
               WHERE IS_IDENTITY = 'YES' AND TABLE_SCHEMA = ? AND TABLE_NAME = ?",
    not_enforced: "SELECT CONSTRAINT_NAME FROM QSYS2.SYSCST WHERE ENABLED = 'NO' AND TABLE_SCHEMA = ? AND TABLE_NAME = ?",
    triggers: "SELECT TRIGGER_NAME FROM QSYS2.SYSTRIGGERS WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ?",
    hidden: "SELECT COLUMN_NAME FROM QSYS2.SYSCOLUMNS WHERE HIDDEN = 'P' AND TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION",
};

pub fn read(connection: &mut dyn Connection, is_wanted: Wanted) -> Result<Inventory> {
    let (dialect, mut inventory) = (connection.dialect(), Inventory::default());
    for row in connection.list(Listing::Tables, "", "")? {
        let [_, schema, label, kind] = cells(&row);
        let (schema, name) = (schema.trim_end(), table_name(dialect, schema.trim_end(), label));
        let is_own = !(kind.starts_with("SYSTEM")
            || dialect.is_db2() && (schema.starts_with("SYS") || schema.starts_with("QSYS")));
        let is_hidden = ["longshore_staging_", "sqlite_"].iter().any(|prefix| label.to_lowercase().starts_with(prefix));
        match kind {
            _ if !is_own || is_hidden || !is_wanted(&name) => {}
            "TABLE" => {
                let described = describe(connection, schema, label, &mut inventory.others);
                inventory.tables.push(described.map_err(|error| error.within(format_args!("table {name}")))?);
            }
            _ => inventory.others.push(format!("{} {name}", kind.to_lowercase())),
        }
    }
    let unread = if dialect.is_db2() { "" } else { "checks, identities, triggers, " };
    inventory.others.push(format!(
        "any {unread}generated columns, sequences, routines and grants, which are not read from this kind of server"
    ));
    Ok(inventory)
}

/// Rows that belong together by one value, each lot in the order of a number.
fn grouped(mut rows: Vec<Row>, group: impl Fn(&Row) -> String, order: usize) -> Vec<Vec<Row>> {
    rows.sort_by_key(|row| {
        (group(row), row.get(order).cloned().flatten().and_then(|number| number.parse::<u32>().ok()))
    });
    rows.chunk_by(|a, b| group(a) == group(b)).map(<[Row]>::to_vec).collect()
}

fn describe(connection: &mut dyn Connection, schema: &str, label: &str, others: &mut Vec<String>) -> Result<Described> {
    let dialect = connection.dialect();
    let sql = dialect.labelled(schema, label);
    let queries = match dialect {
        Dialect::Db2 => Some(DB2),
        Dialect::Db2Zos => Some(DB2_ZOS),
        Dialect::Db2i => Some(DB2_I),
        _ => None,
    };
    let ask = |connection: &mut dyn Connection, others: &mut Vec<String>, query: &str, what: &str| {
        let unread =
            |error: &_| others.push(format!("any {what} of table {sql}, as the catalog cannot be read: {error}"));
        connection.query(query, &[schema, label]).inspect_err(unread).unwrap_or_default()
    };
    let hidden = queries.as_ref().map(|queries| ask(connection, others, queries.hidden, "hidden columns"));
    let hidden = Vec::from_iter(hidden.into_iter().flatten().flatten().flatten());
    let mut fields =
        connection.describe(&format!("SELECT {} FROM {sql}", dialect.select_list(&sql, hidden.iter().cloned())))?;
    fields.iter_mut().for_each(|field| field.column.hidden = hidden.contains(&field.label));
    let (mut table, mut indexes) = (Table::new(table_name(dialect, schema, label), columns_of(&fields)), Vec::new());
    let position = |label: &str| fields.iter().position(|field| field.label == label);
    let positions =
        |rows: &[Row], at: usize| rows.iter().map(|row| position(row.get(at)?.as_deref()?)).collect::<Option<Vec<_>>>();
    let named =
        |label: &str| Some(dialect.name_of(label)).filter(|_| !label.is_empty() && !label.starts_with("sqlite_"));
    // To these functions a name is a pattern.
    for row in connection.list(Listing::Columns, schema, label)?.iter().filter(|row| cells::<3>(row)[2] == label) {
        let [_, _, _, name, _, _, _, _, _, _, nullable, _, default] = cells(row);
        let Some(column) = position(name).map(|at| &mut table.columns[at]) else { continue };
        (column.nullable, column.default) = (nullable != "0", default_of(column, default));
        if column.default.is_none() && !["", "NULL"].contains(&default) {
            others.push(format!("the default {default} of column {name} of table {}", table.name));
        }
    }
    for rows in grouped(connection.list(Listing::PrimaryKey, schema, label)?, |_| String::new(), 4) {
        let columns = positions(&rows, 3).unwrap_or_default();
        columns.iter().for_each(|&column| table.columns[column].nullable = false);
        table.keys.push(Key { name: named(cells::<6>(&rows[0])[5]), primary: true, columns, enforced: true });
    }
    for rows in grouped(connection.list(Listing::Indexes, schema, label)?, |row| cells::<6>(row)[5].into(), 7) {
        let [_, _, _, repeats, _, name, _, _, _, _, _, _, condition] = cells(&rows[0]);
        let columns = positions(&rows, 8).filter(|_| condition.is_empty()).unwrap_or_default();
        match repeats == "0" && !columns.is_empty() {
            _ if name.is_empty() || table.keys.iter().any(|key| key.columns == columns) => {}
            true => table.keys.push(Key { name: named(name), primary: false, columns, enforced: true }),
            false => {
                indexes.push(Index { name: dialect.name_of(name), is_unique: repeats == "0", columns, native: None })
            }
        }
    }
    // Keys without names are told apart by where their columns start again.
    let mut references = connection.list(Listing::ForeignKeys, schema, label)?;
    references.sort_by_key(|row| row.get(11).cloned());
    for rows in references.chunk_by(|a, b| a.get(11) == b.get(11) && cells::<9>(b)[8] != "1") {
        let [_, parent_schema, parent, _, _, _, _, _, _, _, rule, name] = cells(&rows[0]);
        let rules = [DeleteRule::Cascade, DeleteRule::Restrict, DeleteRule::SetNull];
        table.foreign_keys.push(ForeignKey {
            name: named(name),
            columns: positions(rows, 7).unwrap_or_default(),
            parent: table_name(dialect, parent_schema.trim_end(), parent),
            parent_columns: rows.iter().filter_map(|row| named(cells::<4>(row)[3])).collect(),
            on_delete: rule
                .parse()
                .ok()
                .and_then(|rule: usize| rules.get(rule).copied())
                .unwrap_or(DeleteRule::NoAction),
            enforced: true,
        });
    }
    if let Some(queries) = queries {
        let name = table.name.clone();
        let mut ask = |query: &str, what: &str| ask(connection, others, query, what);
        for [name, condition] in ask(queries.checks, "checks").iter().map(cells) {
            table.checks.push(Check { name: named(name), condition: condition.into(), enforced: true });
        }
        for [name, how, increment, next] in ask(queries.identity, "identity").iter().map(cells) {
            let Some(column) = position(name).map(|at| &mut table.columns[at]) else { continue };
            let [increment, next] = [increment, next].map(|number| number.trim_end_matches('.').parse().unwrap_or(1));
            let numbers = Identity::of(column.ty).map(|usual| Identity {
                increment,
                next,
                start: next,
                least: -usual.greatest,
                ..usual
            });
            column.generated =
                numbers.map(|numbers| Generated { always: how == "A", by: Generator::Identity(numbers) });
        }
        let loose: Vec<Option<Name>> =
            ask(queries.not_enforced, "NOT ENFORCED").iter().map(cells).map(|[name]| named(name)).collect();
        table.keys.iter_mut().for_each(|key| key.enforced = !loose.contains(&key.name));
        table.foreign_keys.iter_mut().for_each(|key| key.enforced = !loose.contains(&key.name));
        table.checks.iter_mut().for_each(|check| check.enforced = !loose.contains(&check.name));
        let triggers = ask(queries.triggers, "triggers");
        others.extend(triggers.iter().map(cells).map(|[trigger]| format!("trigger {trigger} of {name}")));
    }
    let bytes = crate::read::expected_rows(connection, &sql).unwrap_or(0) * 8 * fields.len() as u64;
    Ok(Described {
        natives: fields.into_iter().map(|field| field.native).collect(),
        sql,
        indexes,
        ..Described::new(table, bytes)
    })
}
