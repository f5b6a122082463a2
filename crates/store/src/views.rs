//! Views, which the store keeps as text.

use longshore_core::{Name, Result, TableName};
use serde::{Deserialize, Serialize};

use crate::Database;
use crate::catalog::Failure;

/// A named query.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    /// Its schema and name.
    pub name: TableName,
    /// The names of its columns.
    pub columns: Vec<Name>,
    /// What the query called those when the view was made, if a `*` in it may come to mean others.
    #[serde(default)]
    pub sources: Vec<String>,
    /// The query.
    pub sql: String,
    /// The schema of the names in that which have none.
    pub default_schema: Name,
}

impl Database {
    /// Every view.
    pub fn views(&self) -> Result<Vec<View>> {
        self.catalog.read(|session| session.views())
    }

    /// The view of a name, if there is one.
    pub fn view(&self, name: &TableName) -> Result<Option<View>> {
        self.catalog.read(|session| session.find_view(name))
    }

    /// Creates a view. Returns false if there is one of its name and `replaces` is not set.
    pub fn create_view(&self, view: &View, replaces: bool) -> Result<bool> {
        self.catalog.write(|session| {
            if session.find(&view.name)?.is_some() {
                return Err(Failure::refused(format!("there is a table named {}", view.name)));
            }
            match session.find_view(&view.name)? {
                Some(_) if !replaces => return Ok(false),
                Some(old) => session.remove_view(&old.name)?,
                None => {}
            }
            session.add_view(view).map(|()| true)
        })
    }

    /// Drops a view. Returns false if there is none.
    pub fn drop_view(&self, name: &TableName) -> Result<bool> {
        self.catalog.write(|session| match session.find_view(name)? {
            Some(view) => session.remove_view(&view.name).map(|()| true),
            None => Ok(false),
        })
    }
}
