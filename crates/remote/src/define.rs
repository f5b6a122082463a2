//! The statements that define a live table, and what belongs to it.

use longshore_core::{
    Check, Column, ColumnType, DeleteRule, Error, ForeignKey, Identity, Key, Name, Native, Result, Table, TableName,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::{Dialect, Index, Sequence, Server};

/// The bytes of a constraint's name that every server keeps.
const LONGEST_NAME: usize = 63;

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The options of an identity or a sequence that starts at `next`.
fn numbering(Identity { increment, least, greatest, cycles, .. }: &Identity, next: i128) -> String {
    let (least, greatest, cycle) = (next.min(*least), next.max(*greatest), if *cycles { " CYCLE" } else { "" });
    format!("START WITH {next} INCREMENT BY {increment} MINVALUE {least} MAXVALUE {greatest}{cycle}")
}

/// The statement that has a sequence of PostgreSQL go on at `next`, unless it is past that.
fn advance(sequence: &str, numbers: &Identity, next: i128) -> String {
    let behind = if numbers.increment > 0 { '<' } else { '>' };
    format!(
        "SELECT pg_catalog.setval({sequence}, {next}, false) WHERE coalesce(pg_catalog.pg_sequence_last_value({sequence}) {behind} {next}, true)"
    )
}

impl Server {
    /// The type of each column of a new table. Where `natives` are PostgreSQL's and it knows them, they stay.
    pub fn types_for(&self, table: &Table, natives: &[Native]) -> Result<Vec<String>> {
        self.with(|connection| {
            let declare = |(position, column): (usize, &Column)| {
                let native = natives
                    .get(position)
                    .filter(|native| self.dialect == Dialect::Postgres && native.system == self.dialect.system());
                let declared = match native {
                    Some(native)
                        if matches!(
                            connection.value("SELECT pg_catalog.to_regtype(?)::text", &[&native.sql]),
                            Ok(Some(_))
                        ) =>
                    {
                        Some(native.sql.clone())
                    }
                    _ => connection.declared(column.ty)?,
                };
                declared.ok_or_else(|| {
                    Error::refused(format!("the target has no type for column {}, which is {}", column.name, column.ty))
                })
            };
            table.columns.iter().enumerate().map(declare).collect()
        })
    }

    /// Each column as CREATE TABLE has it.
    pub fn define_columns(&self, table: &Table, natives: &[Native]) -> Result<Vec<String>> {
        let define = |(column, ty): (&Column, String)| {
            let not_null = if column.nullable { "" } else { " NOT NULL" };
            Ok(format!(
                "{} {ty}{not_null}{}",
                self.dialect.new_name(&column.name)?,
                self.dialect.default_clause(column)
            ))
        };
        table.columns.iter().zip(self.types_for(table, natives)?).map(define).collect()
    }
}

impl Dialect {
    /// A table's name as SQL has it.
    pub fn table(self, name: &TableName) -> Result<String> {
        Ok(self.qualifier(name) + &self.new_name(&name.name)?)
    }

    fn list<'a>(self, names: impl Iterator<Item = &'a Name>) -> String {
        names.map(|name| self.quoted(&self.label(name))).collect::<Vec<_>>().join(", ")
    }

    fn columns(self, table: &Table, columns: &[usize]) -> String {
        self.list(columns.iter().map(|&column| &table.columns[column].name))
    }

    /// A constraint's own name or else the usual one. The end of a long one gives way to a hash of all of it.
    fn constraint(self, own: &Option<Name>, usual: String) -> String {
        let label = self.label(own.as_ref().unwrap_or(&Name::plain(usual)));
        let hash = label.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        self.quoted(&if label.len() <= LONGEST_NAME {
            label
        } else {
            format!("{}_{hash:08x}", &label[..label.floor_char_boundary(LONGEST_NAME - 9)])
        })
    }

    pub(crate) fn key_clause(self, table: &Table, key: &Key) -> String {
        let (name, kind) =
            (self.constraint(&key.name, table.key_name(key)), if key.primary { "PRIMARY KEY" } else { "UNIQUE" });
        format!("CONSTRAINT {name} {kind} ({})", self.columns(table, &key.columns))
    }

    /// Whether it can record a constraint that it does not enforce.
    fn enforcement(self, is_enforced: bool) -> Option<&'static str> {
        if is_enforced { Some("") } else { (self == Self::Db2).then_some(" NOT ENFORCED") }
    }

    /// The statement that adds a key, if there is one.
    pub fn add_key(self, table: &Table, key: &Key) -> Result<Option<String>> {
        let (own, Some(enforcement)) = (self.table(&table.name)?, self.enforcement(key.enforced)) else {
            return Ok(None);
        };
        let has_null = self.is_db2() && key.columns.iter().any(|&column| table.columns[column].nullable);
        let (name, columns) = (self.constraint(&key.name, table.key_name(key)), self.columns(table, &key.columns));
        Ok(Some(match self {
            Self::Db2 if has_null => format!(
                "CREATE UNIQUE INDEX {}{name} ON {own} ({columns}) EXCLUDE NULL KEYS",
                self.qualifier(&table.name)
            ),
            _ if has_null => {
                format!("CREATE UNIQUE WHERE NOT NULL INDEX {}{name} ON {own} ({columns})", self.qualifier(&table.name))
            }
            Self::Sqlite => format!("CREATE UNIQUE INDEX {name} ON {own} ({columns})"),
            _ => format!("ALTER TABLE {own} ADD {}{enforcement}", self.key_clause(table, key)),
        }))
    }

    /// The same for an index.
    pub fn add_index(self, table: &Table, index: &Index) -> Result<Option<String>> {
        let body = match &index.native {
            Some(native) if self == Self::Postgres => native.clone(),
            _ if index.columns.is_empty() => return Ok(None),
            _ => format!("({})", self.columns(table, &index.columns)),
        };
        let qualifier = if self.is_db2() { self.qualifier(&table.name) } else { String::new() };
        let (name, unique) =
            (self.constraint(&Some(index.name.clone()), String::new()), if index.is_unique { "UNIQUE " } else { "" });
        Ok(Some(format!("CREATE {unique}INDEX {qualifier}{name} ON {} {body}", self.table(&table.name)?)))
    }

    /// The statement that adds a constraint. PostgreSQL checks it only in [`Server::validate`], which holds weaker locks.
    fn add(self, table: &Table, name: String, body: String, is_enforced: bool) -> Result<Option<String>> {
        let (own, later) = (self.table(&table.name)?, if self == Self::Postgres { " NOT VALID" } else { "" });
        let enforcement = self.enforcement(is_enforced).filter(|_| self != Self::Sqlite);
        Ok(enforcement.map(|enforcement| format!("ALTER TABLE {own} ADD CONSTRAINT {name} {body}{enforcement}{later}")))
    }

    /// A condition in which the quoted names of a table's columns are spelled as here.
    fn with_own_names(self, condition: &str, table: &Table) -> String {
        let Ok(tokens) = Tokenizer::new(&GenericDialect, condition).with_unescape(false).tokenize() else {
            return condition.into();
        };
        let spell = |token: &Token| {
            let quoted = if let Token::Word(word) = token { word.quote_style.map(|_| &word.value) } else { None };
            let column = quoted.and_then(|text| table.columns.iter().find(|column| column.name.identity() == *text));
            column.map_or_else(|| token.to_string(), |column| self.quoted(&self.label(&column.name)))
        };
        tokens.iter().map(spell).collect()
    }

    /// The same for a check.
    pub fn add_check(self, table: &Table, check: &Check) -> Result<Option<String>> {
        self.add(
            table,
            self.constraint(&check.name, table.check_name(check)),
            format!("CHECK ({})", self.with_own_names(&check.condition, table)),
            check.enforced,
        )
    }

    /// The same for a foreign key.
    pub fn add_foreign_key(self, table: &Table, key: &ForeignKey) -> Result<Option<String>> {
        let theirs = if key.parent_columns.is_empty() {
            String::new()
        } else {
            format!(" ({})", self.list(key.parent_columns.iter()))
        };
        let rule = match key.on_delete {
            DeleteRule::NoAction => "NO ACTION",
            DeleteRule::Restrict => "RESTRICT",
            DeleteRule::Cascade => "CASCADE",
            DeleteRule::SetNull => "SET NULL",
        };
        let body = format!(
            "FOREIGN KEY ({}) REFERENCES {}{theirs} ON DELETE {rule}",
            self.columns(table, &key.columns),
            self.table(&key.parent)?
        );
        self.add(table, self.constraint(&key.name, table.foreign_key_name(key)), body, key.enforced)
    }

    /// The statement that has an identity go on with these numbers. With `is_new` its column is not yet one.
    pub fn set_identity(self, table: &Table, mut numbers: Identity, is_new: bool) -> Result<Option<String>> {
        let (Some((position, _)), Some(next)) = (table.identity(), numbers.take()) else { return Ok(None) };
        let (own, column) = (self.table(&table.name)?, &table.columns[position]);
        let how =
            if column.generated.as_ref().is_some_and(|generated| generated.always) { "ALWAYS" } else { "BY DEFAULT" };
        let clause = format!("GENERATED {how} AS IDENTITY ({})", numbering(&numbers, next));
        let alter = format!("ALTER TABLE {own} ALTER COLUMN {}", self.columns(table, &[position]));
        Ok(match self {
            Self::Postgres if matches!(column.ty, ColumnType::Decimal { .. }) => None,
            Self::Postgres if is_new => Some(format!("{alter} ADD {clause}")),
            Self::Postgres => {
                let (own, column) = (literal(&own), literal(&self.label(&column.name)));
                Some(advance(&format!("pg_catalog.pg_get_serial_sequence({own}, {column})"), &numbers, next))
            }
            Self::Db2 | Self::Db2i if is_new => Some(format!("{alter} SET {clause}")),
            _ => None,
        })
    }

    /// The statement that gives a column a default in PostgreSQL's words.
    pub fn set_default(self, table: &TableName, column: &Name, sql: &str) -> Result<Option<String>> {
        let statement =
            format!("ALTER TABLE {} ALTER COLUMN {} SET DEFAULT {sql}", self.table(table)?, self.new_name(column)?);
        Ok(Some(statement).filter(|_| self == Self::Postgres))
    }

    /// The statements that create a sequence and its schema, or else have it go on where this one does.
    pub fn add_sequence(self, Sequence { name, ty, numbers }: &Sequence) -> Result<Option<String>> {
        let (Self::Postgres, Some(next)) = (self, { *numbers }.take()) else { return Ok(None) };
        let (own, qualifier) = (self.table(name)?, self.qualifier(name));
        let schema = qualifier.strip_suffix('.').map(|schema| format!("CREATE SCHEMA IF NOT EXISTS {schema}; "));
        Ok(Some(format!(
            "{}CREATE SEQUENCE IF NOT EXISTS {own} AS {ty} {}; {}",
            schema.unwrap_or_default(),
            numbering(numbers, next),
            advance(&literal(&own), numbers, next)
        )))
    }

    /// The query for the value of a table's identity that is farthest along.
    pub fn farthest(self, table: &Table) -> Result<String> {
        let (column, is_rising) =
            table.identity().map_or((0, true), |(column, identity)| (column, identity.increment > 0));
        Ok(format!(
            "SELECT {}({}) FROM {}",
            if is_rising { "MAX" } else { "MIN" },
            self.columns(table, &[column]),
            self.table(&table.name)?
        ))
    }

    /// The statement that collects a table's statistics.
    pub fn analyze(self, name: &TableName) -> Result<Option<String>> {
        let own = self.table(name)?;
        Ok(match self {
            Self::Postgres => Some(format!("ANALYZE {own}")),
            Self::Db2 => Some(format!("CALL SYSPROC.ADMIN_CMD('RUNSTATS ON TABLE {}')", own.replace('\'', "''"))),
            _ => None,
        })
    }
}
