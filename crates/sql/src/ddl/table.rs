//! CREATE TABLE, after those two words.
//!
//! A clause that only places or tunes a table in Db2 is accepted and has no effect. One whose
//! meaning Longshore would not honour is an error.

use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::{
    Column, ColumnDefault, ColumnType, Distribution, Error, InformationalConstraint, Key, Name, Result, Table,
};
use longshore_formats::text::read_value;

use super::column_type;
use super::words::Words;

const COLUMN_TUNING: &[&str] = &[
    "LOGGED",
    "NOT LOGGED",
    "COMPACT",
    "NOT COMPACT",
    "COMPRESS SYSTEM DEFAULT",
    "NOT HIDDEN",
    "CCSID UNICODE",
    "CCSID ASCII",
    "CCSID EBCDIC",
];
const TABLE_TUNING: &[&str] = &[
    "ORGANIZE BY COLUMN",
    "ORGANIZE BY ROW",
    "COMPRESS YES ADAPTIVE",
    "COMPRESS YES STATIC",
    "COMPRESS YES",
    "COMPRESS NO",
    "VALUE COMPRESSION",
    "NOT LOGGED INITIALLY",
    "DATA CAPTURE NONE",
    "DATA CAPTURE CHANGES",
    "CCSID UNICODE",
    "CCSID ASCII",
    "CCSID EBCDIC",
    "APPEND YES",
    "APPEND NO",
    "NOT VOLATILE",
    "VOLATILE",
    "AUDIT NONE",
    "USING HASHING",
    "DISTRIBUTE BY REPLICATION",
];

/// A key whose columns are still names, as it may stand before them.
struct NamedKey {
    key: Key,
    columns: Vec<Name>,
}

struct Definition {
    table: Table,
    keys: Vec<NamedKey>,
}

pub fn parse(words: &mut Words) -> Result<Table> {
    let mut definition = Definition { table: Table::new(words.table_name()?, Vec::new()), keys: Vec::new() };
    words.list(|words| {
        let is_constraint = words.sees(&["CONSTRAINT", "PRIMARY KEY", "UNIQUE (", "FOREIGN KEY", "CHECK ("]);
        if is_constraint { definition.constraint(words, None) } else { definition.column(words) }
    })?;
    let Definition { mut table, keys } = definition;
    let positions =
        |table: &Table, names: &[Name]| names.iter().map(|name| table.position(name)).collect::<Result<Vec<_>>>();
    for NamedKey { key, columns } in keys {
        let columns = positions(&table, &columns)?;
        columns.iter().for_each(|&column| table.columns[column].nullable &= !key.primary);
        table.keys.push(Key { columns, ..key });
    }
    while words.peek().is_some() {
        if words.take("DISTRIBUTE BY RANDOM") {
            table.distribution = Some(Distribution::Random);
        } else if words.take_any(TABLE_TUNING) {
        } else if words.take_any(&["DISTRIBUTE BY HASH", "DISTRIBUTE BY", "DISTRIBUTE ON", "PARTITIONING KEY"]) {
            table.distribution = Some(Distribution::Hash(positions(&table, &words.list(Words::name)?)?));
        } else if words.take_any(&["IN DATABASE", "IN", "INDEX IN", "LONG IN"]) {
            words.table_name()?;
        } else if words.take_any(&["ORGANIZE BY DIMENSIONS", "ORGANIZE BY", "USING DIMENSIONS", "USING"]) {
            words.skip_parenthesized()?;
        } else if words.sees(&["PARTITION BY"]) {
            return words.refuse("range partitions are not supported; leave the clause out");
        } else {
            return words.expected("a table clause, such as ORGANIZE BY COLUMN or DISTRIBUTE BY HASH");
        }
    }
    Ok(table)
}

impl Definition {
    fn column(&mut self, words: &mut Words) -> Result<()> {
        let mut column = Column::new(words.name()?, column_type::parse(words)?);
        loop {
            if words.take("NOT NULL") {
                column.nullable = false;
            } else if words.take_any(&["WITH DEFAULT", "DEFAULT"]) {
                column.default = default(words, &column)?;
            } else if words.take("INLINE LENGTH") {
                words.number("a length", 1..=u32::MAX.into())?;
            } else if words.sees(&["CONSTRAINT", "PRIMARY KEY", "UNIQUE", "REFERENCES", "CHECK"]) {
                self.constraint(words, Some(&column.name))?;
            } else if words.sees(&["GENERATED", "IMPLICITLY HIDDEN"]) {
                return words
                    .refuse("generated, identity and hidden columns are not supported; declare a plain column");
            } else if !words.take("NULL") && !words.take_any(COLUMN_TUNING) {
                self.table.columns.push(column);
                return Ok(());
            }
        }
    }

    /// A constraint of the table or, with `column`, of that column.
    fn constraint(&mut self, words: &mut Words, column: Option<&Name>) -> Result<()> {
        let name = words.take("CONSTRAINT").then(|| words.name()).transpose()?;
        let (start, primary) = (*words, words.take("PRIMARY KEY"));
        if primary || words.take("UNIQUE") {
            let columns = column.map_or_else(|| words.list(Words::name), |column| Ok(vec![column.clone()]))?;
            self.keys.push(NamedKey {
                key: Key { name, primary, columns: Vec::new(), enforced: is_enforced(words) },
                columns,
            });
            return Ok(());
        }
        let mut prefix = String::new();
        if words.take("CHECK") {
            words.skip_parenthesized()?;
        } else {
            match column {
                Some(column) => prefix = format!("FOREIGN KEY ({column}) "),
                None => words.expect("FOREIGN KEY").and_then(|()| words.skip_parenthesized())?,
            }
            words.expect("REFERENCES").and_then(|()| words.table_name())?;
            if words.sees(&["("]) {
                words.skip_parenthesized()?;
            }
            while words.take_any(&["ON DELETE", "ON UPDATE"]) {
                if !words.take_any(&["NO ACTION", "RESTRICT", "CASCADE", "SET NULL"]) {
                    return words.expected("NO ACTION, RESTRICT, CASCADE or SET NULL");
                }
            }
        }
        self.table.informational.push(InformationalConstraint { name, definition: prefix + &words.since(start) });
        if is_enforced(words) {
            start.refuse("foreign keys and checks cannot be enforced; declare them NOT ENFORCED")
        } else {
            Ok(())
        }
    }
}

fn is_enforced(words: &mut Words) -> bool {
    let enforced = words.take("ENFORCED") || !words.take("NOT ENFORCED");
    while words.take_any(&["TRUSTED", "NOT TRUSTED", "ENABLE QUERY OPTIMIZATION", "DISABLE QUERY OPTIMIZATION"]) {}
    enforced
}

fn default(words: &mut Words, column: &Column) -> Result<Option<ColumnDefault>> {
    let is_moment = matches!(column.ty, ColumnType::Date | ColumnType::Time | ColumnType::Timestamp { .. });
    let now =
        ["CURRENT DATE", "CURRENT_DATE", "CURRENT TIME", "CURRENT_TIME", "CURRENT TIMESTAMP", "CURRENT_TIMESTAMP"];
    if words.take("NULL") {
        return Ok(None);
    }
    if is_moment && words.take_any(&now) {
        return Ok(Some(ColumnDefault::Now));
    }
    words.take_any(&["DATE", "TIME", "TIMESTAMP", "+"]);
    let sign = if words.take("-") { "-" } else { "" };
    let text = match words.peek() {
        Some(Token::Number(digits, _)) => format!("{sign}{digits}"),
        Some(Token::SingleQuotedString(text)) if column.ty.is_binary() => {
            text.bytes().map(|byte| format!("{byte:02X}")).collect()
        }
        Some(Token::HexStringLiteral(text)) if column.ty.is_binary() => text.clone(),
        Some(Token::SingleQuotedString(text) | Token::NationalStringLiteral(text)) => text.clone(),
        Some(word) if words.sees(&["TRUE", "FALSE"]) => word.to_string(),
        _ if words.sees(&["CURRENT", "USER", "SESSION_USER", "SYSTEM_USER", "("]) => {
            return words.expected("a constant, or a CURRENT date or time for a column of that type");
        }
        // Without a value it is Db2's default for the type.
        _ if is_moment => return Ok(Some(ColumnDefault::Now)),
        _ => return Ok(Some(ColumnDefault::Constant(if column.ty.length().is_some() { "" } else { "0" }.into()))),
    };
    words.advance();
    read_value(column.ty, &text)
        .map_err(|error| Error::refused(format!("the default of column {}: {error}", column.name)))?;
    Ok(Some(ColumnDefault::Constant(text)))
}
