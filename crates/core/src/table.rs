//! What CREATE TABLE declares.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{ColumnType, Error, Name, Result, TableName};

/// The most columns of a table.
pub const MAX_COLUMNS: usize = 16_384;

/// A table's definition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// Its schema and name.
    pub name: TableName,
    /// Its columns, in order.
    pub columns: Vec<Column>,
    /// Its primary and unique keys.
    pub keys: Vec<Key>,
    /// Foreign keys and checks that were declared NOT ENFORCED.
    pub informational: Vec<InformationalConstraint>,
    /// What DISTRIBUTE BY said.
    pub distribution: Option<Distribution>,
}

/// One column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Its name.
    pub name: Name,
    /// Its type.
    #[serde(rename = "type")]
    pub ty: ColumnType,
    /// Whether it takes NULL.
    pub nullable: bool,
    /// Its value where the input has no cell for it.
    pub default: Option<ColumnDefault>,
}

/// The value of a column that the input leaves out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ColumnDefault {
    /// A constant, spelled as a CSV cell would be.
    Constant(String),
    /// The date, time or timestamp in UTC at which the load started.
    Now,
}

/// A primary or unique key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key {
    /// The constraint's name, if it was given one.
    pub name: Option<Name>,
    /// Whether it is the primary key.
    pub primary: bool,
    /// Positions of its columns.
    pub columns: Vec<usize>,
    /// False for NOT ENFORCED.
    pub enforced: bool,
}

/// A constraint that documents the data and is never checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InformationalConstraint {
    /// The constraint's name, if it was given one.
    pub name: Option<Name>,
    /// Its SQL, from `FOREIGN KEY` or `CHECK` on.
    pub definition: String,
}

/// How rows are assigned to hash partitions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Distribution {
    /// By the values of these columns.
    Hash(Vec<usize>),
    /// By record number.
    Random,
}

impl Column {
    /// A column that takes NULL and has no default.
    pub fn new(name: Name, ty: ColumnType) -> Self {
        Self { name, ty, nullable: true, default: None }
    }
}

impl Table {
    /// A table without constraints.
    pub fn new(name: TableName, columns: Vec<Column>) -> Self {
        Self { name, columns, keys: Vec::new(), informational: Vec::new(), distribution: None }
    }

    /// The position of the column that `name` refers to.
    pub fn position(&self, name: &Name) -> Result<usize> {
        name.find_in(self.columns.iter().map(|column| &column.name))
            .ok_or_else(|| Error::refused(format!("table {} has no column {name}", self.name)))
    }

    /// The keys that loads check, with their positions in [`Self::keys`].
    pub fn enforced_keys(&self) -> impl Iterator<Item = (usize, &Key)> {
        self.keys.iter().enumerate().filter(|(_, key)| key.enforced)
    }

    /// The names of some columns, as SQL lists them.
    pub fn column_list(&self, positions: &[usize]) -> String {
        positions.iter().map(|&position| self.columns[position].name.to_string()).collect::<Vec<_>>().join(", ")
    }

    /// A key as SQL declares it, such as `PRIMARY KEY (id)`.
    pub fn key_definition(&self, key: &Key) -> String {
        let name = key.name.as_ref().map(|name| format!("CONSTRAINT {name} ")).unwrap_or_default();
        let kind = if key.primary { "PRIMARY KEY" } else { "UNIQUE" };
        let enforcement = if key.enforced { "" } else { " NOT ENFORCED" };
        format!("{name}{kind} ({}){enforcement}", self.column_list(&key.columns))
    }

    /// Refuses a definition that contradicts itself.
    pub fn validate(&self) -> Result<()> {
        let refuse = |problem: String| Err(Error::refused(format!("table {} {problem}", self.name)));
        if !(1..=MAX_COLUMNS).contains(&self.columns.len()) {
            return refuse(format!("has {} columns; it needs 1 to {MAX_COLUMNS}", self.columns.len()));
        }
        let mut seen = HashSet::new();
        if let Some(column) = self.columns.iter().find(|column| !seen.insert(column.name.identity())) {
            return refuse(format!("has two columns named {}", column.name));
        }
        if self.keys.iter().filter(|key| key.primary).count() > 1 {
            return refuse("has two primary keys".into());
        }
        match self.keys.iter().find(|key| key.columns.iter().collect::<HashSet<_>>().len() < key.columns.len()) {
            Some(key) => refuse(format!("names a column twice in {}", self.key_definition(key))),
            None => Ok(()),
        }
    }
}
