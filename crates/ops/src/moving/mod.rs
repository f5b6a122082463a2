//! Moving a whole database, and proving the copy right.
//!
//! Either end is a [`Place`], whose tables can be listed and read as cursors. A [`Plan`] is one graph of
//! steps, and each load in it is an ordinary one. `digest` and `compare` say whether two tables are equal.

mod choice;
mod compare;
mod digest;
mod folder;
mod journal;
mod names;
mod place;
mod plan;
mod run;

use std::collections::HashSet;
use std::path::PathBuf;

use longshore_core::{CompileExpr, DEFAULT_SCHEMA, Error, Name, Result, Table, TableName};
use longshore_formats::Format;
use longshore_pipeline::{Ending, Step, run_steps};
use serde::{Deserialize, Serialize};

pub use self::choice::Choice;
use self::compare::Comparer;
pub use self::compare::Comparison;
use self::names::{finder, folded};
pub use self::place::Place;
pub use self::plan::{Moved, Plan, Planned};
pub use self::run::{MoveReport, StepEvent, TableMoved};
use crate::Resources;

/// What a move needs of SQL, which a crate above this one provides.
#[derive(Clone, Copy, Debug)]
pub struct Languages {
    /// Compiles a condition.
    pub compile: CompileExpr,
    /// Gives the tables that some scripts define, and what else they have.
    pub define: fn(&[PathBuf]) -> Result<Definitions>,
}

/// Tables, and what has no counterpart.
pub type Definitions = (Vec<Table>, Vec<String>);

/// What to do about a table of the target that has rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Existing {
    /// Move nothing.
    Refuse,
    /// Replace them.
    Replace,
    /// Add to them.
    Append,
}

/// A move.
#[derive(Clone, Debug)]
pub struct MoveRequest {
    /// Where the tables are.
    pub source: Place,
    /// Where they go.
    pub target: Place,
    /// The format, if that is a folder of files.
    pub format: Format,
    /// Which go.
    pub choice: Choice,
    /// What to do about rows that the target has.
    pub existing: Existing,
    /// Whether to leave out what an earlier run of the same move has done.
    pub resumes: bool,
    /// Whether to read the target back.
    pub verifies: bool,
    /// Threads and memory.
    pub resources: Resources,
    /// SQL.
    pub languages: Languages,
}

fn refuse_rejects() -> place::OnRejects {
    Box::new(|rejects| match rejects.first() {
        Some(reject) => Err(Error::refused(format!(
            "record {} of {} is no row: {}",
            reject.record, reject.origin.name, reject.reason
        ))),
        None => Ok(()),
    })
}

/// Compares each chosen table of a source with the target's.
pub fn verify(
    source: &Place,
    target: &Place,
    choice: &Choice,
    resources: Resources,
    languages: Languages,
) -> Result<Vec<(TableName, Result<Comparison>)>> {
    let (ours, threads) = (choice.apply(source, languages)?.tables, resources.budget()?.threads);
    let wanted = HashSet::<_>::from_iter(ours.iter().map(|own| folded(&choice.target_name(&own.table.name))));
    let theirs = target.inventory(&|name| wanted.contains(&folded(name)), languages)?.tables;
    for place in [source, target] {
        if let Place::Live(server) = place {
            server.hold_snapshot()?;
        }
    }
    let find = finder(theirs.iter().map(|described| &described.table.name));
    let compare = |at: usize| {
        let (own, unlike) =
            (&ours[at], |difference: String| Ok(Comparison { rows: [0; 2], differences: vec![difference] }));
        // Only a server knows which schema a name without one is in.
        let name = choice.target_name(&own.table.name);
        let current = match target {
            Place::Live(_) if name.schema == Name::plain(DEFAULT_SCHEMA) => target.find(&name)?,
            _ => None,
        };
        let Some(other) = current.as_ref().or(find(&name).map(|at| &theirs[at])) else {
            return unlike("the target has no such table".into());
        };
        if let Some(column) = own.table.columns.iter().find(|column| other.table.position(&column.name).is_err()) {
            return unlike(format!("the target has no column {}", column.name));
        }
        let condition = choice.condition(&own.table.name);
        let of_source = || source.read(own, condition.as_deref(), threads, languages, refuse_rejects());
        Comparer::new(&own.table, threads)
            .compare([&of_source, &|| target.read(other, None, threads, languages, refuse_rejects())])
    };
    let steps = Vec::from_iter(ours.iter().map(|own| Step { needs: Vec::new(), cost: own.bytes }));
    let ran = run_steps(&steps, threads.min(4), |turn| (Ending::Done, compare(turn.step)));
    Ok(ours.iter().zip(ran.into_iter().flatten()).map(|(own, ran)| (own.table.name.clone(), ran.outcome)).collect())
}
