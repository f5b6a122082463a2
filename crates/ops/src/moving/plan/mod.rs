//! What a move will do: each table as the target gets it, and one graph of steps.

mod adapt;
mod local;
mod server;
mod survey;

use longshore_core::{Error, Result, Table};
use longshore_pipeline::Step;
use longshore_remote::{Described, Sequence};

use super::journal::{Found, Journal};
use super::names::finder;
use super::{MoveRequest, Place};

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

impl Planned {
    /// Its kind and its subject.
    pub fn label(&self) -> String {
        format!("{} {}", self.kind, self.subject).trim_end().into()
    }
}

/// A move that has changed nothing yet.
pub struct Plan {
    /// The tables.
    pub tables: Vec<Moved>,
    /// The steps.
    pub planned: Vec<Planned>,
    /// What each of those needs and costs.
    pub steps: Vec<Step>,
    /// The statements that define the target's tables.
    pub definitions: Vec<String>,
    /// The types and names that change.
    pub changes: Vec<String>,
    /// What is not carried over.
    pub left_out: Vec<String>,
    pub(super) journal: Journal,
}

impl Plan {
    /// Reads both catalogs, and refuses what could not be moved.
    pub fn new(request: &MoveRequest) -> Result<Self> {
        let MoveRequest { source, target, choice, languages, .. } = request;
        let inventory = choice.apply(source, *languages)?;
        let is_partial = |own: &&Described| own.hides_rows && choice.condition(&own.table.name).is_none();
        if let Some(Described { table: Table { name, .. }, .. }) = inventory.tables.iter().find(is_partial) {
            return Err(Error::refused(format!(
                "row-level security may hide rows of table {name} from this user; connect as one with BYPASSRLS, or take the visible rows with --where '{}:true'",
                name.name.spelling()
            )));
        }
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
        let real = |place: &Place| match place {
            Place::Store(path) | Place::Files(path) => path.canonicalize().unwrap_or_else(|_| path.clone()),
            Place::Live(_) => place.name().into(),
        };
        if real(source) == real(target)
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
        let sequences =
            inventory.sequences.into_iter().map(|own| Sequence { name: choice.target_name(&own.name), ..own });
        match target {
            Place::Live(server) => plan.for_server(server, sequences.collect(), request)?,
            _ => {
                plan.left_out.extend(sequences.map(|own| format!("sequence {}", own.name)));
                plan.for_folder(request);
            }
        }
        Ok(plan)
    }

    fn add(&mut self, kind: &'static str, subject: &[usize], work: Work, needs: Vec<usize>) -> usize {
        let names = Vec::from_iter(subject.iter().map(|&at| self.tables[at].table.name.to_string()));
        let bytes: u64 = subject.iter().map(|&at| self.tables[at].source.bytes).sum();
        self.steps.push(Step { needs, cost: 1 + if kind == "load" { bytes } else { bytes / 4 } });
        self.planned.push(Planned { kind, subject: names.join(", "), work });
        self.steps.len() - 1
    }

    /// The positions of each table's parents. One that a live target already has keeps its own.
    fn parents(&self) -> Vec<Vec<usize>> {
        let find = finder(self.tables.iter().map(|moved| &moved.table.name));
        let parents = |Moved { table, found, .. }: &Moved| match &found.parents {
            Some(parents) => parents.iter().filter_map(&find).collect(),
            None => table.enforced_foreign_keys().filter_map(|key| find(&key.parent)).collect(),
        };
        self.tables.iter().map(parents).collect()
    }

    fn add_verifying(&mut self, after: &[usize], request: &MoveRequest) {
        (0..self.tables.len())
            .filter(|_| request.verifies)
            .for_each(|at| _ = self.add("verify", &[at], Work::Verify(at), vec![after[at]]));
    }
}
