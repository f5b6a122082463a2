//! The steps for a target that is a Longshore database or a folder of files.

use super::adapt::changed;
use super::{Moved, Plan, Work};
use crate::integrity::plan::components;
use crate::moving::{MoveRequest, Place, folder};

impl Plan {
    pub(super) fn for_folder(&mut self, request: &MoveRequest) {
        let (mut alters, create) = (Vec::new(), self.add("create", &[], Work::Create, Vec::new()));
        for Moved { source, table, found } in &self.tables {
            let own = &source.table.name;
            self.left_out.extend(source.indexes.iter().map(|index| format!("index {} of table {own}", index.name)));
            self.left_out.extend(
                source
                    .native_defaults
                    .iter()
                    .map(|(column, sql)| format!("the default {sql} of column {column} of table {own}")),
            );
            if !found.exists {
                let (create, references) = folder::definition(table);
                self.definitions.push(create);
                alters.extend(references);
                self.changes.extend(changed(
                    source,
                    table,
                    table.columns.iter().map(|column| (column.name.to_string(), column.ty.to_string())),
                ));
            }
        }
        self.definitions.extend(alters);
        let loads =
            Vec::from_iter((0..self.tables.len()).map(|at| self.add("load", &[at], Work::Load(at), vec![create])));
        let (parents, mut settled) = (self.parents(), loads.clone());
        for members in components(&Vec::from_iter(parents.iter().map(Vec::as_slice))) {
            let has_rules =
                members.iter().any(|&at| self.tables[at].table.has_enforced_rules() || self.tables[at].found.exists);
            if has_rules && matches!(request.target, Place::Store(_)) {
                let needs = members
                    .iter()
                    .flat_map(|&at| parents[at].iter().copied().chain([at]))
                    .map(|at| settled[at])
                    .collect();
                let step = self.add("check", &members, Work::Check(members.clone()), needs);
                members.iter().for_each(|&at| settled[at] = step);
            }
        }
        self.add_verifying(&loads, request);
    }
}
