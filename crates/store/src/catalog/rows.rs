//! What the catalog says, row by row.

use longshore_core::{Name, Table, TableName};
use roaring::RoaringBitmap;
use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::seal::{sealed, unsealed};
use super::{Failure, SegmentState, Session, Sql, TableState};
use crate::dictionary::table::DictionaryInfo;
use crate::keys::RunInfo;
use crate::segment::SegmentInfo;
use crate::{Outline, Standing, Unfinished, View};

pub(super) fn to_json(value: &impl Serialize) -> Sql<String> {
    serde_json::to_string(value).map_err(Failure::damage)
}

fn from_json<T: DeserializeOwned>(row: &Row, column: usize) -> Sql<T> {
    let json = row.get_ref(column)?.as_str_or_null()?.unwrap_or("null");
    serde_json::from_str(json).map_err(Failure::damage)
}

fn number(row: &Row, column: usize) -> Sql<u64> {
    Ok(row.get::<_, i64>(column)? as u64)
}

fn standing(row: &Row, column: usize) -> Sql<Standing> {
    from_json(row, column).map(Option::unwrap_or_default)
}

fn deleted_rows(row: &Row, column: usize) -> Sql<RoaringBitmap> {
    let Some(bytes) = row.get_ref(column)?.as_blob_or_null()? else { return Ok(RoaringBitmap::new()) };
    RoaringBitmap::deserialize_from(bytes).map_err(Failure::damage)
}

impl Session<'_> {
    pub fn setting<T: DeserializeOwned>(&self, name: &str) -> Sql<Option<T>> {
        Ok(self.all("SELECT value FROM settings WHERE name = ?", [name], unsealed)?.pop())
    }

    pub fn set(&self, name: &str, value: &impl Serialize) -> Sql<()> {
        self.run("REPLACE INTO settings VALUES (?, ?)", params![name, sealed(value)?])
    }

    pub fn views(&self) -> Sql<Vec<View>> {
        self.all("SELECT definition FROM views ORDER BY name", [], unsealed)
    }

    /// The view that a name refers to.
    pub fn find_view(&self, wanted: &TableName) -> Sql<Option<View>> {
        let Some(schema) = self.find_schema(&wanted.schema)? else { return Ok(None) };
        let mut views = self.views()?;
        views.retain(|view| view.name.schema.identity() == schema.identity());
        Ok(wanted.name.find_in(views.iter().map(|view| &view.name.name)).map(|position| views.swap_remove(position)))
    }

    /// Adds a view, and its schema if that is new.
    pub fn add_view(&self, view: &View) -> Sql<()> {
        let view = View { name: self.in_schema(&view.name)?, ..view.clone() };
        self.run("INSERT INTO views VALUES (?, ?)", [to_json(&view.name)?, sealed(&view)?])
    }

    pub fn remove_view(&self, name: &TableName) -> Sql<()> {
        self.run("DELETE FROM views WHERE name = ?", [to_json(name)?])
    }

    pub fn set_dictionary(&self, id: &str, dictionary: &DictionaryInfo) -> Sql<()> {
        self.touch(id)?;
        self.run("UPDATE tables SET dictionary = ? WHERE id = ?", params![to_json(dictionary)?, id])
    }

    /// Stores a definition, with its parents under their declared names.
    pub fn redefine(&self, id: &str, table: &Table) -> Sql<()> {
        self.touch(id)?;
        let mut table = table.clone();
        self.run("DELETE FROM links WHERE child = ?", [id])?;
        for key in table.foreign_keys.iter_mut().filter(|key| key.enforced) {
            let gone = || Failure::refused(format!("table {} has just been dropped", key.parent));
            let (parent, name) = self.find(&key.parent)?.ok_or_else(gone)?;
            self.run("INSERT OR IGNORE INTO links VALUES (?, ?)", [&parent, id])?;
            key.parent = name;
        }
        self.run("UPDATE tables SET definition = ? WHERE id = ?", params![to_json(&table)?, id])
    }

    pub fn children(&self, id: &str) -> Sql<Vec<String>> {
        self.list("SELECT child FROM links WHERE parent = ? ORDER BY child", [id])
    }

    /// The ids of each child and its parent.
    pub fn links(&self) -> Sql<Vec<(String, String)>> {
        self.all("SELECT child, parent FROM links", [], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The id and outline of every table, without its parents.
    pub fn outlines(&self) -> Sql<Vec<(String, Outline)>> {
        let query = "SELECT id, name, standing, (SELECT coalesce(sum(row_count), 0) FROM segments WHERE table_id = id)
                     FROM tables ORDER BY folded, name";
        self.all(query, [], |row| {
            let is_pending = standing(row, 2)?.is_pending();
            Ok((
                row.get(0)?,
                Outline { name: from_json(row, 1)?, is_pending, rows: number(row, 3)?, parents: Vec::new() },
            ))
        })
    }

    pub fn standing(&self, id: &str) -> Sql<Option<Standing>> {
        Ok(self.all("SELECT standing FROM tables WHERE id = ?", [id], |row| standing(row, 0))?.pop())
    }

    pub fn restate(&self, id: &str, change: impl FnOnce(&mut Standing)) -> Sql<()> {
        self.touch(id)?;
        let Some(mut standing) = self.standing(id)? else { return Ok(()) };
        change(&mut standing);
        self.run("UPDATE tables SET standing = ? WHERE id = ?", params![to_json(&standing)?, id])
    }

    pub fn schemas(&self) -> Sql<Vec<Name>> {
        self.all("SELECT name FROM schemas ORDER BY identity", [], |row| from_json(row, 0))
    }

    /// The declared name of the schema that a name refers to.
    pub fn find_schema(&self, wanted: &Name) -> Sql<Option<Name>> {
        let mut schemas = self.schemas()?;
        Ok(wanted.find_in(schemas.iter()).map(|position| schemas.swap_remove(position)))
    }

    /// A new table's or view's name with its schema as that was declared. Adds the schema if there is none.
    fn in_schema(&self, name: &TableName) -> Sql<TableName> {
        let schema = self.find_schema(&name.schema)?.unwrap_or_else(|| name.schema.clone());
        self.add_schema(&schema).map(|_| TableName { schema, name: name.name.clone() })
    }

    /// Returns whether the schema is new.
    pub fn add_schema(&self, name: &Name) -> Sql<bool> {
        Ok(self.count("INSERT OR IGNORE INTO schemas VALUES (?, ?)", params![name.identity(), to_json(name)?])? > 0)
    }

    pub fn remove_schema(&self, name: &Name) -> Sql<()> {
        self.run("DELETE FROM schemas WHERE identity = ?", [name.identity()])
    }

    /// The id and name of every table.
    pub fn tables(&self) -> Sql<Vec<(String, TableName)>> {
        self.all("SELECT id, name FROM tables ORDER BY folded", [], |row| Ok((row.get(0)?, from_json(row, 1)?)))
    }

    pub fn table_ids(&self) -> Sql<Vec<String>> {
        self.list("SELECT id FROM tables", [])
    }

    /// The id and declared name of the table that a name refers to.
    pub fn find(&self, wanted: &TableName) -> Sql<Option<(String, TableName)>> {
        let Some(schema) = self.find_schema(&wanted.schema)? else { return Ok(None) };
        let mut alike: Vec<(String, TableName)> =
            self.all("SELECT id, name FROM tables WHERE folded = ?", [wanted.name.folded()], |row| {
                Ok((row.get(0)?, from_json(row, 1)?))
            })?;
        alike.retain(|(_, table)| table.schema.identity() == schema.identity());
        Ok(wanted.name.find_in(alike.iter().map(|(_, table)| &table.name)).map(|position| alike.swap_remove(position)))
    }

    /// Adds an empty table, and its schema if that is new. Returns false if the name is taken.
    pub fn add_table(&self, id: &str, table: &Table) -> Sql<bool> {
        if self.find(&table.name)?.is_some_and(|(_, found)| found.name.identity() == table.name.name.identity())
            || self.find_view(&table.name)?.is_some()
        {
            return Ok(false);
        }
        let table = Table { name: self.in_schema(&table.name)?, ..table.clone() };
        self.touch(id)?;
        let values = params![id, table.name.name.folded(), to_json(&table.name)?];
        self.run("INSERT INTO tables (id, folded, name, definition) VALUES (?, ?, ?, '')", values)?;
        self.redefine(id, &table).map(|()| true)
    }

    pub fn remove_rows(&self, id: &str) -> Sql<()> {
        self.touch(id)?;
        ["segments", "runs"]
            .iter()
            .try_for_each(|list| self.run(&format!("DELETE FROM {list} WHERE table_id = ?"), [id]))
    }

    pub fn forget_loads(&self, id: &str) -> Sql<()> {
        self.run("DELETE FROM loads WHERE table_id = ?", [id])
    }

    pub fn remove_table(&self, id: &str) -> Sql<()> {
        self.remove_rows(id)?;
        self.forget_loads(id)?;
        for load in self.unfinished()? {
            if self.find(&load.table)?.is_some_and(|(own, _)| own == id) {
                self.remove_unfinished(&load.id)?;
            }
        }
        self.run("DELETE FROM links WHERE child = ?", [id])?;
        self.run("DELETE FROM tables WHERE id = ?", [id])
    }

    pub fn state(&self, id: &str) -> Sql<Option<TableState>> {
        self.verify(id)?;
        let head = |row: &Row| {
            Ok(TableState {
                dictionary: from_json(row, 1)?,
                next_row: number(row, 2)?,
                standing: standing(row, 3)?,
                ..TableState::empty(from_json(row, 0)?)
            })
        };
        let Some(state) =
            self.all("SELECT definition, dictionary, next_row, standing FROM tables WHERE id = ?", [id], head)?.pop()
        else {
            return Ok(None);
        };
        let segments = self.all(
            "SELECT file, dictionary, row_count, bytes, first_row, load_id, deleted
             FROM segments WHERE table_id = ? ORDER BY first_row",
            [id],
            |row| {
                let name: String = row.get(0)?;
                let (file, records_before) = name.split_once('+').unwrap_or((&name, "0"));
                let info = SegmentInfo {
                    file: file.into(),
                    dictionary: row.get(1)?,
                    rows: number(row, 2)?,
                    bytes: number(row, 3)?,
                    records_before: records_before.parse().map_err(Failure::damage)?,
                };
                Ok(SegmentState {
                    info,
                    first_row: number(row, 4)?,
                    load: number(row, 5)?,
                    deleted: deleted_rows(row, 6)?,
                })
            },
        )?;
        let runs =
            self.all("SELECT key, file, entries, bytes FROM runs WHERE table_id = ? ORDER BY position", [id], |row| {
                Ok(RunInfo {
                    key: number(row, 0)? as usize,
                    file: row.get(1)?,
                    entries: number(row, 2)?,
                    bytes: number(row, 3)?,
                })
            })?;
        Ok(Some(TableState { segments, runs, children: self.children(id)?, ..state }))
    }

    /// Records where the table's numbering stands, and any new dictionary. Returns false if the
    /// table is gone.
    pub fn advance(&self, id: &str, next_row: u64, dictionary: Option<&DictionaryInfo>) -> Sql<bool> {
        self.touch(id)?;
        let values = params![next_row as i64, dictionary.map(to_json).transpose()?, id];
        Ok(self.count("UPDATE tables SET next_row = ?, dictionary = coalesce(?, dictionary) WHERE id = ?", values)? > 0)
    }

    /// Returns the new load's id.
    pub fn add_load(&self, id: &str, source: &str) -> Sql<u64> {
        self.run("INSERT INTO loads (table_id, committed, source) VALUES (?, datetime(), ?)", [id, source])?;
        Ok(self.transaction.last_insert_rowid() as u64)
    }

    pub fn committed_from(&self, id: &str, source: &str) -> Sql<Option<String>> {
        let query = "SELECT committed FROM loads WHERE table_id = ? AND source = ? ORDER BY id";
        Ok(self.list(query, [id, source])?.pop())
    }

    pub fn unfinished(&self) -> Sql<Vec<Unfinished>> {
        self.all("SELECT load FROM unfinished ORDER BY rowid", [], unsealed)
    }

    pub fn save_unfinished(&self, load: &Unfinished) -> Sql<()> {
        self.run("REPLACE INTO unfinished VALUES (?, ?)", [&load.id, &sealed(load)?])
    }

    pub fn remove_unfinished(&self, id: &str) -> Sql<()> {
        self.run("DELETE FROM unfinished WHERE id = ?", [id])
    }

    pub fn remove_segment(&self, id: &str, first_row: u64) -> Sql<()> {
        self.touch(id)?;
        self.run("DELETE FROM segments WHERE table_id = ? AND first_row = ?", params![id, first_row as i64])
    }

    /// Adds a segment, or replaces what was said of it.
    pub fn add_segment(
        &self,
        id: &str,
        info: &SegmentInfo,
        first_row: u64,
        load: u64,
        deleted: &RoaringBitmap,
    ) -> Sql<()> {
        self.touch(id)?;
        let mut bitmap = Vec::new();
        deleted.serialize_into(&mut bitmap).map_err(Failure::damage)?;
        let bitmap = Some(bitmap).filter(|_| !deleted.is_empty());
        let values = params![
            id,
            first_row as i64,
            if info.records_before == 0 { info.file.clone() } else { format!("{}+{}", info.file, info.records_before) },
            info.dictionary,
            info.rows as i64,
            info.bytes as i64,
            load as i64,
            bitmap
        ];
        self.run("REPLACE INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
    }

    pub fn set_runs(&self, id: &str, runs: &[RunInfo]) -> Sql<()> {
        self.touch(id)?;
        self.run("DELETE FROM runs WHERE table_id = ?", [id])?;
        runs.iter().zip(0i64..).try_for_each(|(run, position)| {
            let values = params![id, position, run.key as i64, run.file, run.entries as i64, run.bytes as i64];
            self.run("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", values)
        })
    }
}
