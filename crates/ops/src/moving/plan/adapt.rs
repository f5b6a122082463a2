//! How each table's definition changes on its way.

use std::collections::HashSet;

use longshore_core::{ColumnType, Error, Generator, Name, Result, Table};
use longshore_remote::{Described, Dialect};
use longshore_store::{Database, Reference};

use super::{Moved, Plan};
use crate::moving::names::finder;
use crate::moving::{MoveRequest, Place};

impl Plan {
    /// Drops from the definitions what the target could not have.
    pub(super) fn adapt(&mut self, request: &MoveRequest) -> Result<()> {
        let find = finder(self.tables.iter().map(|moved| &moved.source.table.name));
        let (originals, mut names, mut constraints) =
            (Vec::from_iter(self.tables.iter().map(|moved| moved.table.clone())), HashSet::new(), HashSet::new());
        let (is_live, compile) = (matches!(request.target, Place::Live(_)), request.languages.compile);
        for Moved { source, table, .. } in &mut self.tables {
            let (own, name) = (table.clone(), table.name.clone());
            let mut leave_out = |what: String| self.left_out.push(format!("{what} of table {}", source.table.name));
            if !names.insert(name.identity()) {
                return Err(Error::refused(format!("two tables would be named {name}")));
            }
            if let Place::Store(path) = &request.source {
                Database::existing(path, &source.table.name)?.1.check_settled()?;
            }
            if table.partitioning.take_if(|_| !matches!(request.target, Place::Store(_))).is_some() {
                leave_out("PARTITION BY RANGE".into());
            }
            if table.distribution.take_if(|_| !matches!(request.target, Place::Store(_))).is_some() {
                leave_out("DISTRIBUTE BY".into());
            }
            table.foreign_keys.retain_mut(|key| {
                let parent = find(&key.parent).map(|at| &originals[at]);
                let fault = match parent.map(|parent| Reference::new(&own, key, parent)) {
                    None => Some("whose parent is not moved".into()),
                    Some(Err(error)) if !is_live && key.enforced => Some(format!("as {error}")),
                    Some(_) => None,
                };
                fault.as_ref().inspect(|fault| leave_out(format!("{}, {fault},", own.foreign_key_definition(key))));
                key.parent = parent.map_or(&key.parent, |parent| &parent.name).clone();
                fault.is_none()
            });
            for check in table.checks.iter_mut().filter(|check| !is_live && check.enforced) {
                check.enforced =
                    compile(&own, &check.condition).is_ok_and(|condition| condition.ty() == ColumnType::Boolean);
                (!check.enforced).then(|| leave_out(format!("enforcing CHECK ({})", check.condition)));
            }
            for column in table.columns.iter().filter(|column| is_live && column.identity().is_none()) {
                let what = column.generated.as_ref().map(|generated| {
                    if let Generator::Expression(_) = generated.by { "computing" } else { "timestamping" }
                });
                what.inspect(|what| leave_out(format!("{what} column {}, whose values are moved,", column.name)));
            }
            // A server may want the names of keys to differ throughout a schema.
            for own in table.keys.iter_mut().filter_map(|key| key.name.as_mut()).filter(|_| is_live) {
                if !constraints.insert((name.schema.folded(), own.folded())) {
                    let longer = Name::from_label(&format!("{}_{}", name.name.spelling(), own.spelling()));
                    self.changes.push(format!("key {own} of table {name} becomes {longer}"));
                    *own = longer;
                }
            }
            table.validate()?;
        }
        Ok(())
    }
}

/// A line for each column whose name or type is not the same in the target, and for the table's own name.
pub(super) fn changed(
    source: &Described,
    table: &Table,
    columns: impl Iterator<Item = (String, String)>,
) -> Vec<String> {
    let plain = |ty: &str| {
        let ty = ty
            .to_uppercase()
            .replace("CHARACTER VARYING", "VARCHAR")
            .replace("CHARACTER", "CHAR")
            .replace("NUMERIC", "DECIMAL");
        ty.replace(" PRECISION", "")
            .replace(" WITHOUT TIME ZONE", "")
            .replace("TIMESTAMP(6)", "TIMESTAMP")
            .replace("TIME(0)", "TIME")
    };
    let mut lines = Vec::from_iter(
        (!source.table.name.is_same(&table.name))
            .then(|| format!("table {} becomes {}", source.table.name, table.name)),
    );
    for ((at, column), (label, ty)) in source.table.columns.iter().enumerate().zip(columns) {
        // ODBC's names of types have no sizes.
        let own = source
            .natives
            .get(at)
            .filter(|native| native.system == Dialect::Postgres.system())
            .map_or(column.ty.to_string(), |native| native.sql.clone());
        if plain(&own) != plain(&ty) || label != column.name.spelling() && label != column.name.to_string() {
            lines.push(format!("{}.{} {own} becomes {label} {ty}", source.table.name, column.name));
        }
    }
    lines
}
