//! What CREATE TABLE declares.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{ColumnType, Error, Generated, Generator, Identity, Name, Partitioning, Result, TableName};

/// The most columns of a table.
pub const MAX_COLUMNS: usize = 16_384;

/// The most hash partitions of a table.
pub const MAX_PARTITIONS: usize = 999;

/// A table's definition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// Its schema and name.
    pub name: TableName,
    /// Its columns, in order.
    pub columns: Vec<Column>,
    /// Its primary and unique keys.
    pub keys: Vec<Key>,
    /// Its foreign keys.
    pub foreign_keys: Vec<ForeignKey>,
    /// Its CHECK constraints.
    pub checks: Vec<Check>,
    /// What DISTRIBUTE BY said.
    pub distribution: Option<Distribution>,
    /// The number of its hash partitions, which its database gives it.
    pub partitions: usize,
    /// What PARTITION BY RANGE said.
    pub partitioning: Option<Partitioning>,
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
    /// How the table makes its values, if it does.
    pub generated: Option<Generated>,
    /// Whether it is IMPLICITLY HIDDEN, so that an input has no cell for it unless it says so.
    pub hidden: bool,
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

/// A reference to a key of this or another table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForeignKey {
    /// The constraint's name, if it was given one.
    pub name: Option<Name>,
    /// Positions of its columns.
    pub columns: Vec<usize>,
    /// The table that it refers to.
    pub parent: TableName,
    /// The columns there, or none for the primary key.
    pub parent_columns: Vec<Name>,
    /// What deleting a parent row does.
    pub on_delete: DeleteRule,
    /// False for NOT ENFORCED.
    pub enforced: bool,
}

/// What ON DELETE said.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the variants are SQL's own names")]
pub enum DeleteRule {
    NoAction,
    Restrict,
    Cascade,
    SetNull,
}

/// A condition that no row may make false.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The constraint's name, if it was given one.
    pub name: Option<Name>,
    /// Its SQL.
    pub condition: String,
    /// False for NOT ENFORCED.
    pub enforced: bool,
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
        Self { name, ty, nullable: true, default: None, generated: None, hidden: false }
    }

    /// Its numbers, if it is an identity column.
    pub fn identity(&self) -> Option<Identity> {
        if let Generator::Identity(identity) = self.generated.as_ref()?.by { Some(identity) } else { None }
    }
}

fn constraint(name: &Option<Name>, body: String, enforced: bool) -> String {
    let name = name.as_ref().map(|name| format!("CONSTRAINT {name} ")).unwrap_or_default();
    format!("{name}{body}{}", if enforced { "" } else { " NOT ENFORCED" })
}

impl Check {
    /// As SQL declares it.
    pub fn definition(&self) -> String {
        constraint(&self.name, format!("CHECK ({})", self.condition), self.enforced)
    }
}

impl Table {
    /// A table without constraints.
    pub fn new(name: TableName, columns: Vec<Column>) -> Self {
        let (keys, foreign_keys, checks, distribution, partitioning) = Default::default();
        Self { name, columns, keys, foreign_keys, checks, distribution, partitions: 1, partitioning }
    }

    /// The position of the column that `name` refers to.
    pub fn position(&self, name: &Name) -> Result<usize> {
        name.find_in(self.columns.iter().map(|column| &column.name)).ok_or_else(|| {
            Error::refused(format!("table {} has no column {name}", self.name)).coded(("SQL0206N", "42703"))
        })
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
        let kind = if key.primary { "PRIMARY KEY" } else { "UNIQUE" };
        constraint(&key.name, format!("{kind} ({})", self.column_list(&key.columns)), key.enforced)
    }

    /// The key that a child's foreign key refers to, and its columns in the order of the child's.
    pub fn key_for(&self, reference: &ForeignKey) -> Result<(&Key, Vec<usize>)> {
        let wanted = reference.parent_columns.iter().map(|name| self.position(name)).collect::<Result<Vec<_>>>()?;
        let suits = |key: &&Key| {
            let is_named =
                wanted.len() == key.columns.len() && key.columns.iter().all(|column| wanted.contains(column));
            key.columns.len() == reference.columns.len() && if wanted.is_empty() { key.primary } else { is_named }
        };
        let lacking = || Error::refused(format!("table {} has no key that suits the foreign key", self.name));
        let key = self.keys.iter().find(suits).ok_or_else(lacking)?;
        Ok((key, if wanted.is_empty() { key.columns.clone() } else { wanted }))
    }

    /// A constraint's name as the catalog shows it. One without is named for its table, its kind and its place.
    fn constraint_name<T: PartialEq>(&self, name: &Option<Name>, kind: &str, own: &T, all: &[T]) -> String {
        let place = all.iter().position(|other| std::ptr::eq(other, own)).or(all.iter().position(|other| other == own));
        name.as_ref()
            .map_or_else(|| format!("{}_{kind}{}", self.name.name.identity(), place.unwrap_or(0) + 1), Name::identity)
    }

    /// That of one of its keys.
    pub fn key_name(&self, key: &Key) -> String {
        self.constraint_name(&key.name, if key.primary { "PK" } else { "UK" }, key, &self.keys)
    }

    /// That of one of its foreign keys.
    pub fn foreign_key_name(&self, key: &ForeignKey) -> String {
        self.constraint_name(&key.name, "FK", key, &self.foreign_keys)
    }

    /// That of one of its checks.
    pub fn check_name(&self, check: &Check) -> String {
        self.constraint_name(&check.name, "CK", check, &self.checks)
    }

    /// A foreign key as SQL declares it.
    pub fn foreign_key_definition(&self, key: &ForeignKey) -> String {
        let theirs = key.parent_columns.iter().map(Name::to_string).collect::<Vec<_>>().join(", ");
        let theirs = if theirs.is_empty() { theirs } else { format!(" ({theirs})") };
        let rule = match key.on_delete {
            DeleteRule::NoAction => "",
            DeleteRule::Restrict => " ON DELETE RESTRICT",
            DeleteRule::Cascade => " ON DELETE CASCADE",
            DeleteRule::SetNull => " ON DELETE SET NULL",
        };
        let body = format!("FOREIGN KEY ({}) REFERENCES {}{theirs}{rule}", self.column_list(&key.columns), key.parent);
        constraint(&key.name, body, key.enforced)
    }

    /// Each foreign key and check as SQL declares it.
    pub fn rules(&self) -> impl Iterator<Item = String> {
        let foreign_keys = self.foreign_keys.iter().map(|key| self.foreign_key_definition(key));
        foreign_keys.chain(self.checks.iter().map(Check::definition))
    }

    /// The foreign keys that rows must satisfy.
    pub fn enforced_foreign_keys(&self) -> impl Iterator<Item = &ForeignKey> {
        self.foreign_keys.iter().filter(|key| key.enforced)
    }

    /// The checks that rows must satisfy.
    pub fn enforced_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.enforced)
    }

    /// Whether it has any of either.
    pub fn has_enforced_rules(&self) -> bool {
        self.enforced_foreign_keys().next().is_some() || self.enforced_checks().next().is_some()
    }

    /// The positions of the columns that it is distributed by, if it is by any.
    pub fn distribution_key(&self) -> Option<&[usize]> {
        if let Some(Distribution::Hash(columns)) = &self.distribution { Some(columns) } else { None }
    }

    /// Its ranges, if it has a part with this number, counted from 1.
    pub fn with_part(&self, number: usize) -> Result<&Partitioning> {
        let count = self.partitioning.as_ref().map_or(0, |partitioning| partitioning.parts.len());
        let missing =
            || Error::refused(format!("table {} has {count} parts by range, and no part {number}", self.name));
        self.partitioning.as_ref().filter(|_| (1..=count).contains(&number)).ok_or_else(missing)
    }

    /// The position of the identity column, and its numbers.
    pub fn identity(&self) -> Option<(usize, Identity)> {
        self.columns.iter().enumerate().find_map(|(position, column)| Some((position, column.identity()?)))
    }

    /// Says which number the identity column gives next.
    pub fn set_next_identity(&mut self, next: i128) {
        for generated in self.columns.iter_mut().filter_map(|column| column.generated.as_mut()) {
            if let Generator::Identity(identity) = &mut generated.by {
                identity.next = next;
            }
        }
    }

    /// Whether rows that were checked and stored for this definition suit another.
    pub fn takes_rows_like(&self, other: &Self) -> bool {
        let demands = |column: &Column| (column.ty, column.nullable, column.identity().is_some());
        (&self.keys, &self.distribution, self.partitions) == (&other.keys, &other.distribution, other.partitions)
            && self.partitioning.is_some() == other.partitioning.is_some()
            && self.columns.iter().map(demands).eq(other.columns.iter().map(demands))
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
        if self.columns.iter().filter_map(Column::identity).count() > 1 {
            return refuse("has two identity columns".into());
        }
        match self.keys.iter().find(|key| key.columns.iter().collect::<HashSet<_>>().len() < key.columns.len()) {
            Some(key) => refuse(format!("names a column twice in {}", self.key_definition(key))),
            None => Ok(()),
        }
    }
}
