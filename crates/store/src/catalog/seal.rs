//! Checksums for the catalog, as SQLite has none. All rows about one table share a seal, and others carry their own.

use rusqlite::types::ValueRef;
use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::rows::to_json;
use super::{Failure, Session, Sql};

const ROWS_OF_A_TABLE: [&str; 3] = [
    "SELECT id, folded, name, definition, dictionary, next_row, standing FROM tables WHERE id = ?",
    "SELECT * FROM segments WHERE table_id = ? ORDER BY first_row",
    "SELECT * FROM runs WHERE table_id = ? ORDER BY position",
];

/// JSON after its CRC-32 in eight hexadecimal digits.
pub(super) fn sealed(value: &impl Serialize) -> Sql<String> {
    to_json(value).map(|json| format!("{:08x}{json}", crc32fast::hash(json.as_bytes())))
}

pub(super) fn unsealed<T: DeserializeOwned>(row: &Row) -> Sql<T> {
    let intact = row
        .get_ref(0)?
        .as_str()?
        .split_at_checked(8)
        .filter(|(sum, json)| *sum == format!("{:08x}", crc32fast::hash(json.as_bytes())));
    serde_json::from_str(intact.ok_or_else(|| Failure::damage("a row fails its checksum"))?.1).map_err(Failure::damage)
}

impl Session<'_> {
    fn seal_of(&self, id: &str) -> Sql<i64> {
        let mut all = Vec::new();
        for query in ROWS_OF_A_TABLE {
            self.all(query, [id], |row| {
                for value in (0..).map_while(|column| row.get_ref(column).ok()) {
                    match value {
                        ValueRef::Integer(number) => all.extend(number.to_le_bytes()),
                        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => all.extend_from_slice(bytes),
                        _ => {}
                    }
                    all.push(0xFF);
                }
                Ok(())
            })?;
        }
        Ok(xxh3_64(&all) as i64)
    }

    /// Fails unless a table's rows are as they were committed, or this transaction has changed them.
    pub(super) fn verify(&self, id: &str) -> Sql<()> {
        let stored = self.list::<Option<i64>>("SELECT seal FROM tables WHERE id = ?", [id])?.pop();
        match stored.filter(|_| !self.touched.borrow().contains(id)) {
            Some(seal) if seal != Some(self.seal_of(id)?) => {
                Err(Failure::damage(format!("what it says of the table in tables/{id} fails its checksum")))
            }
            _ => Ok(()),
        }
    }

    /// Comes before each change to a table's rows, so that a new seal hides no damage.
    pub(super) fn touch(&self, id: &str) -> Sql<()> {
        if !self.touched.borrow().contains(id) {
            self.verify(id)?;
            self.touched.borrow_mut().insert(id.into());
        }
        Ok(())
    }

    pub(super) fn seal_touched(&self) -> Sql<()> {
        let seal = |id: &String| self.run("UPDATE tables SET seal = ? WHERE id = ?", params![self.seal_of(id)?, id]);
        self.touched.borrow().iter().try_for_each(seal)
    }

    /// Fails if SQLite finds its pages or indexes at odds: all of them, or only those that say which tables there are.
    pub fn check_structure(&self, is_whole: bool) -> Sql<()> {
        let query = if is_whole { "PRAGMA integrity_check(1)" } else { "PRAGMA integrity_check(tables)" };
        match self.list::<String>(query, [])?.into_iter().next() {
            Some(finding) if finding != "ok" => Err(Failure::damage(finding)),
            _ => Ok(()),
        }
    }

    /// Fails unless a table can be found by its name, and its parents know of it.
    pub fn check_table(&self, id: &str) -> Sql<()> {
        let Some(state) = self.state(id)? else {
            return Err(Failure::damage(format!("the table in tables/{id} cannot be found")));
        };
        let mut is_whole = self.find(&state.table.name)?.is_some_and(|(found, _)| found == id);
        for key in state.table.enforced_foreign_keys() {
            is_whole &= self
                .find(&key.parent)?
                .map(|(parent, _)| self.children(&parent))
                .transpose()?
                .is_some_and(|all| all.iter().any(|child| child == id));
        }
        if is_whole {
            Ok(())
        } else {
            Err(Failure::damage(format!("table {} is not where it should be", state.table.name)))
        }
    }
}
