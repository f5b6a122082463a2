//! Names of schemas, tables and columns.
//!
//! A name keeps the spelling it was declared with. Its identity is Db2's: upper case unless it
//! was quoted. A lookup prefers that identity, and then takes the only match in another case.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The schema of a table whose name has none.
pub const DEFAULT_SCHEMA: &str = "PUBLIC";

/// One identifier.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Name {
    text: String,
    quoted: bool,
}

impl Name {
    /// A name written without quotes.
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), quoted: false }
    }

    /// A name written in double quotes. Trailing blanks do not count, as in Db2.
    pub fn quoted(text: &str) -> Self {
        Self { text: text.trim_end_matches(' ').to_owned(), quoted: true }
    }

    /// A name from a file header or a file name: plain if SQL could write it so.
    pub fn from_label(text: &str) -> Self {
        let plain = text.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && text.chars().all(|c| c.is_alphanumeric() || c == '_');
        if plain { Self::plain(text) } else { Self::quoted(text) }
    }

    /// A name as Db2's catalog has it: plain if that means the same.
    pub fn from_catalog(text: &str) -> Self {
        if text == text.to_uppercase() { Self::from_label(text.trim_end()) } else { Self::quoted(text) }
    }

    /// The name as it was declared, without quotes.
    pub fn spelling(&self) -> &str {
        &self.text
    }

    /// The form that two declarations must not share.
    pub fn identity(&self) -> String {
        if self.quoted { self.text.clone() } else { self.folded() }
    }

    /// The form that all spellings of the name share.
    pub fn folded(&self) -> String {
        self.text.to_uppercase()
    }

    /// The position of the declared name that this one refers to.
    pub fn find_in<'a>(&self, declared: impl Iterator<Item = &'a Name>) -> Option<usize> {
        let (identity, folded) = (self.identity(), self.folded());
        let alike: Vec<_> = declared.enumerate().filter(|(_, name)| name.is_alike(&folded)).collect();
        match alike[..] {
            [(position, _)] => Some(position),
            _ => alike.iter().find(|(_, name)| name.identity() == identity).map(|(position, _)| *position),
        }
    }

    fn is_alike(&self, folded: &str) -> bool {
        if self.text.is_ascii() { self.text.eq_ignore_ascii_case(folded) } else { self.folded() == folded }
    }
}

/// Writes the name as SQL would.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.quoted { write!(f, "\"{}\"", self.text.replace('"', "\"\"")) } else { f.write_str(&self.text) }
    }
}

/// A table's schema and name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableName {
    /// The schema.
    pub schema: Name,
    /// The name within the schema.
    pub name: Name,
}

impl TableName {
    /// A table of the default schema.
    pub fn unqualified(name: Name) -> Self {
        Self { schema: Name::plain(DEFAULT_SCHEMA), name }
    }

    /// What two declarations must not share.
    pub fn identity(&self) -> (String, String) {
        (self.schema.identity(), self.name.identity())
    }

    /// Both parts in quotes, as they are in Db2's catalog.
    pub fn delimited(&self) -> String {
        format!("{}.{}", Name::quoted(&self.schema.identity()), Name::quoted(&self.name.identity()))
    }

    /// As Db2's messages have it.
    pub fn token(&self) -> String {
        format!("{}.{}", self.schema.identity(), self.name.identity())
    }

    /// Whether two declared names are the same.
    pub fn is_same(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    /// Reads `table` or `schema.table`; either part may be in double quotes.
    pub fn parse(text: &str) -> Result<Self> {
        let malformed = || Error::usage(format!("{text:?} is not a table name; write TABLE or SCHEMA.TABLE"));
        let mut in_quotes = false;
        let parts = text.split(|c| {
            in_quotes ^= c == '"';
            c == '.' && !in_quotes
        });
        let name = |part: &str| {
            let name = match part.trim().strip_prefix('"') {
                Some(rest) => Name::quoted(&rest.strip_suffix('"')?.replace("\"\"", "\"")),
                None if part.contains('"') => return None,
                None => Name::from_label(part.trim()),
            };
            (!name.text.is_empty()).then_some(name)
        };
        match &parts.map(name).collect::<Option<Vec<_>>>().ok_or_else(malformed)?[..] {
            [name] => Ok(Self::unqualified(name.clone())),
            [schema, name] => Ok(Self { schema: schema.clone(), name: name.clone() }),
            _ => Err(malformed()),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.schema.identity() != DEFAULT_SCHEMA {
            write!(f, "{}.", self.schema)?;
        }
        self.name.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookup_prefers_identity_and_then_the_only_other_case() {
        let declared =
            [Name::quoted("id"), Name::plain("id"), Name::quoted("Größe"), Name::quoted("a"), Name::quoted("a ")];
        let find = |name: Name| name.find_in(declared.iter());
        assert_eq!(find(Name::plain("Id")), Some(1));
        assert_eq!(find(Name::quoted("id")), Some(0));
        assert_eq!(find(Name::plain("größe")), Some(2));
        assert_eq!(find(Name::plain("a")), None);
    }

    #[test]
    fn table_names_split_at_dots_outside_quotes() {
        let table = TableName::parse(r#""MUSIC   "."a.""b""#).unwrap();
        assert_eq!((table.schema.spelling(), table.name.spelling()), ("MUSIC", "a.\"b"));
        for malformed in ["", "a.", "a.b.c", "\"a", "a\"b"] {
            assert!(TableName::parse(malformed).is_err(), "{malformed}");
        }
    }
}
