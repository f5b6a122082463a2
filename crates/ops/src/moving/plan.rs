//! What a move will do: each table as the target gets it, and one graph of steps.

use std::collections::{HashMap, HashSet};

use longshore_core::{ColumnType, Error, Generator, Name, Result, Table, TableName};
use longshore_pipeline::Step;
use longshore_remote::{Described, Dialect, Server};
use longshore_store::{Database, Reference};

use super::compare::Comparer;
use super::journal::{Found, Journal};
use super::{Existing, MoveRequest, Place, folder, refuse_rejects};
use crate::integrity::plan::components;

/// One table of a move.
pub struct Moved {
    /// As the source has it.
    pub source: Described,
    /// As the target gets it.
    pub table: Table,
    pub(super) found: Found,
}

/// What a step does.
pub(super) enum Work {
    /// Creates the tables of a Longshore database, or the script and the list of a folder.
    Create,
    Load(usize),
    /// Each statement with whether the move can do without it.
    Statements(Vec<(String, bool)>),
    Identity(usize),
    /// Checks the constraints of some tables as one.
    Check(Vec<usize>),
    Verify(usize),
}

/// A step as reports show it.
pub struct Planned {
    /// Such as `load`.
    pub kind: &'static str,
    /// Its table or tables, if it is about any.
    pub subject: String,
    pub(super) work: Work,
}

/// A move that has changed nothing yet.
pub struct Plan {
    /// The tables.
    pub tables: Vec<Moved>,
    /// The steps, and in the same order what each needs.
    pub planned: Vec<Planned>,
    /// See above.
    pub steps: Vec<Step>,
    /// The statements that define the target's tables.
    pub definitions: Vec<String>,
    /// The types and names that change.
    pub changes: Vec<String>,
    /// What is not carried over.
    pub left_out: Vec<String>,
    pub(super) journal: Journal,
}

/// What a name is known by where case does not count.
pub(super) fn folded(name: &TableName) -> (String, String) {
    (name.schema.folded(), name.name.folded())
}

/// Gives the position of the table that a name means among some.
type Finder = dyn Fn(&TableName) -> Option<usize> + Sync;

pub(super) fn finder<'a>(names: impl Iterator<Item = &'a TableName>) -> Box<Finder> {
    let mut alike = HashMap::<_, Vec<(usize, TableName)>>::new();
    names.enumerate().for_each(|(at, name)| alike.entry(folded(name)).or_default().push((at, name.clone())));
    Box::new(move |name| {
        let alike = alike.get(&folded(name))?;
        alike
            .iter()
            .find(|(_, own)| own.is_same(name))
            .or(alike.first().filter(|_| alike.len() == 1))
            .map(|(at, _)| *at)
    })
}

impl Plan {
    /// Reads both catalogs, and refuses what could not be moved.
    pub fn new(request: &MoveRequest) -> Result<Self> {
        let MoveRequest { source, target, choice, languages, .. } = request;
        let inventory = source.inventory(&|name| choice.has(name), *languages)?;
        choice.check(inventory.tables.iter().map(|described| &described.table.name))?;
        let moved = |source: Described| {
            let table = Table { name: choice.target_name(&source.table.name), ..source.table.clone() };
            Moved { source, table, found: Found::default() }
        };
        let absolute = |place: &Place| match place {
            Place::Store(path) | Place::Files(path) => {
                std::path::absolute(path).unwrap_or_default().display().to_string()
            }
            live => live.name(),
        };
        if absolute(source) == absolute(target)
            && inventory.tables.iter().any(|own| choice.target_name(&own.table.name).is_same(&own.table.name))
        {
            return Err(Error::usage("the target is the source; name another, or give --rename-schema"));
        }
        let identity = format!("{} {} {choice:?} {:?}", absolute(source), absolute(target), request.format);
        let mut plan = Self {
            tables: inventory.tables.into_iter().map(moved).collect(),
            planned: Vec::new(),
            steps: Vec::new(),
            definitions: Vec::new(),
            changes: Vec::new(),
            left_out: inventory.others,
            journal: Journal::open(&identity, request.resumes)?,
        };
        plan.adapt(request)?;
        plan.survey(request)?;
        let sequences = inventory.sequences.iter().map(|(name, options)| (choice.target_name(name), options));
        match target {
            Place::Live(server) => plan.for_server(server, sequences.collect(), request)?,
            _ => {
                plan.left_out.extend(sequences.map(|(name, _)| format!("sequence {name}")));
                plan.for_folder(request);
            }
        }
        Ok(plan)
    }

    /// Drops from the definitions what the target could not have.
    fn adapt(&mut self, request: &MoveRequest) -> Result<()> {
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

    /// Finds out what the target has, unless an earlier run has.
    fn survey(&mut self, request: &MoveRequest) -> Result<()> {
        let (target, wanted) =
            (&request.target, HashSet::<_>::from_iter(self.tables.iter().map(|moved| folded(&moved.table.name))));
        let present = match target {
            Place::Store(path) if Database::open(path)?.is_none() => Vec::new(),
            Place::Files(path) => {
                let has_files =
                    path.read_dir().is_ok_and(|mut files| files.next().is_some()) && self.journal.found.is_empty();
                if request.existing == Existing::Append || has_files && request.existing == Existing::Refuse {
                    return Err(Error::refused(format!(
                        "files cannot be added to; name an empty folder, or pass --replace for {}",
                        path.display()
                    )));
                }
                Vec::new()
            }
            _ => target.inventory(&|name| wanted.contains(&folded(name)), request.languages)?.tables,
        };
        let (find, threads) =
            (finder(present.iter().map(|described| &described.table.name)), request.resources.budget()?.threads);
        for moved in &mut self.tables {
            if let Some(found) = self.journal.found.get(&moved.table.name.delimited()) {
                moved.found = found.clone();
            } else if let Some(own) = find(&moved.table.name).map(|at| &present[at]) {
                let read = || target.read(own, None, threads, request.languages, refuse_rejects());
                if let Some(column) =
                    moved.table.columns.iter().find(|column| own.table.position(&column.name).is_err())
                {
                    return Err(Error::refused(format!(
                        "table {} of the target has no column {}",
                        own.table.name, column.name
                    )));
                }
                if request.existing == Existing::Refuse && target.has_rows(own)? {
                    return Err(Error::refused(format!(
                        "table {} of the target has rows; pass --replace, --append or --resume",
                        own.table.name
                    )));
                }
                let kept = (request.existing == Existing::Append)
                    .then(|| Comparer::new(&moved.source.table, threads).sum(&read))
                    .transpose()?;
                let alter = format!("ALTER TABLE {}", own.sql.trim_start_matches("ONLY "));
                let pair = |(name, definition): &(String, String)| {
                    let definition = definition.trim_end_matches(" NOT VALID");
                    (
                        format!("{alter} DROP CONSTRAINT IF EXISTS {name}"),
                        format!("{alter} ADD CONSTRAINT {name} {definition} NOT VALID"),
                    )
                };
                moved.found = Found {
                    exists: true,
                    kept: kept.unwrap_or_default(),
                    foreign_keys: own.native_foreign_keys.iter().map(pair).collect(),
                };
            }
        }
        Ok(())
    }

    fn add(&mut self, kind: &'static str, subject: &[usize], work: Work, needs: Vec<usize>) -> usize {
        let names = Vec::from_iter(subject.iter().map(|&at| self.tables[at].table.name.to_string()));
        let bytes: u64 = subject.iter().map(|&at| self.tables[at].source.bytes).sum();
        self.steps.push(Step { needs, cost: 1 + if kind == "load" { bytes } else { bytes / 4 } });
        self.planned.push(Planned { kind, subject: names.join(", "), work });
        self.steps.len() - 1
    }

    /// The positions of each table's parents.
    fn parents(&self) -> Vec<Vec<usize>> {
        let find = finder(self.tables.iter().map(|moved| &moved.table.name));
        self.tables
            .iter()
            .map(|moved| moved.table.enforced_foreign_keys().filter_map(|key| find(&key.parent)).collect())
            .collect()
    }

    fn add_verifying(&mut self, after: &[usize], request: &MoveRequest) {
        (0..self.tables.len())
            .filter(|_| request.verifies)
            .for_each(|at| _ = self.add("verify", &[at], Work::Verify(at), vec![after[at]]));
    }

    fn for_folder(&mut self, request: &MoveRequest) {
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

    fn add_statements(
        &mut self,
        kind: &'static str,
        subject: &[usize],
        statements: Vec<(String, bool)>,
        needs: Vec<usize>,
    ) -> Option<usize> {
        self.definitions.extend(statements.iter().map(|(sql, _)| sql.clone()));
        (!statements.is_empty()).then(|| self.add(kind, subject, Work::Statements(statements), needs))
    }

    fn for_server(
        &mut self,
        server: &Server,
        sequences: Vec<(TableName, &String)>,
        request: &MoveRequest,
    ) -> Result<()> {
        let (dialect, parents) = (server.dialect, self.parents());
        let mut first = Vec::from_iter(
            self.tables.iter().flat_map(|moved| &moved.found.foreign_keys).map(|(drop, _)| (drop.clone(), false)),
        );
        for (name, options) in sequences {
            match dialect.add_sequence(&name, options)? {
                Some(sql) => first.push((sql, true)),
                None => self.left_out.push(format!("sequence {name}")),
            }
        }
        let first = Vec::from_iter(self.add_statements("prepare", &[], first, Vec::new()));
        let (mut loads, mut keyed) = (vec![0; self.tables.len()], vec![0; self.tables.len()]);
        // Where foreign keys stay in force, parents are loaded first.
        for at in components(&Vec::from_iter(parents.iter().map(Vec::as_slice))).concat() {
            let waits = self.tables[at].found.exists && dialect != Dialect::Postgres;
            let loaded = parents[at].iter().filter(|&&parent| {
                waits
                    && self
                        .planned
                        .get(loads[parent])
                        .is_some_and(|step| matches!(step.work, Work::Load(own) if own == parent))
            });
            let needs = first.iter().copied().chain(loaded.map(|&parent| loads[parent])).collect();
            loads[at] = self.add("load", &[at], Work::Load(at), needs);
            let keys = self.define(server, at)?;
            keyed[at] = self.add_statements("keys", &[at], keys, vec![loads[at]]).unwrap_or(loads[at]);
        }
        for at in 0..self.tables.len() {
            let (rules, mut last) = (self.rules(dialect, at)?, keyed[at]);
            if self.tables[at].table.identity().is_some() {
                last = self.add("identity", &[at], Work::Identity(at), vec![last]);
            }
            let needs = parents[at].iter().map(|&parent| keyed[parent]).chain([last]).collect();
            if let Some(added) = self.add_statements("constraints", &[at], rules, needs) {
                last = added;
                (dialect == Dialect::Postgres).then(|| self.add("check", &[at], Work::Check(vec![at]), vec![added]));
            }
            let analyze = Vec::from_iter(dialect.analyze(&self.tables[at].table.name)?.map(|sql| (sql, true)));
            (!analyze.is_empty()).then(|| self.add("statistics", &[at], Work::Statements(analyze), vec![last]));
        }
        self.add_verifying(&loads, request);
        Ok(())
    }

    /// Notes a new table's definition, and returns the statements for its keys, indexes and defaults.
    fn define(&mut self, server: &Server, at: usize) -> Result<Vec<(String, bool)>> {
        let (Moved { source, table, found }, dialect, mut statements) = (&self.tables[at], server.dialect, Vec::new());
        if found.exists {
            return Ok(statements);
        }
        let columns = server.define_columns(table, &source.natives)?.join(",\n  ");
        self.definitions.push(format!("CREATE TABLE {} (\n  {columns}\n)", dialect.table(&table.name)?));
        let labels = table.columns.iter().map(|column| dialect.label(&column.name));
        self.changes.extend(changed(source, table, labels.zip(server.types_for(table, &source.natives)?)));
        let mut add = |sql: Option<String>, is_optional: bool, what: String| match sql {
            Some(sql) => statements.push((sql, is_optional)),
            None => self.left_out.push(format!("{what} of table {}", source.table.name)),
        };
        table
            .keys
            .iter()
            .try_for_each(|key| dialect.add_key(table, key).map(|sql| add(sql, false, table.key_definition(key))))?;
        source.indexes.iter().try_for_each(|index| {
            dialect.add_index(table, index).map(|sql| add(sql, true, format!("index {}", index.name)))
        })?;
        for (column, sql) in &source.native_defaults {
            add(dialect.set_default(&table.name, column, sql)?, true, format!("the default {sql} of column {column}"));
        }
        Ok(statements)
    }

    /// The statements for a table's foreign keys and checks.
    fn rules(&mut self, dialect: Dialect, at: usize) -> Result<Vec<(String, bool)>> {
        let Moved { source, table, found } = &self.tables[at];
        let mut statements = Vec::from_iter(found.foreign_keys.iter().map(|(_, add)| (add.clone(), false)));
        let keys = table.foreign_keys.iter().map(|key| (dialect.add_foreign_key(table, key), false));
        let checks = table.checks.iter().map(|check| (dialect.add_check(table, check), true));
        for ((sql, is_optional), rule) in keys.chain(checks).zip(table.rules()).filter(|_| !found.exists) {
            match sql? {
                Some(sql) => statements.push((sql, is_optional)),
                None => self.left_out.push(format!("{rule} of table {}", source.table.name)),
            }
        }
        Ok(statements)
    }
}

/// A line for each column whose name or type is not the same in the target, and for the table's own name.
fn changed(source: &Described, table: &Table, columns: impl Iterator<Item = (String, String)>) -> Vec<String> {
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
