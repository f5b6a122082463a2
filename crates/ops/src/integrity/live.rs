//! The same checks in a live database, on several connections.

use std::time::{Duration, Instant};

use longshore_core::{DEFAULT_SCHEMA, Error, Name, Result, TableName};
use longshore_pipeline::{Ending, run_steps};
use longshore_remote::{Pending, RemoteTable, Server};
use longshore_store::Outline;

use super::{CheckRequest, Exceptions, Plan, StepChecked, TableChecked};

/// The plan for a server's unchecked constraints.
pub fn plan_live(server: &Server, request: &CheckRequest) -> Result<Plan> {
    if request.is_full || matches!(request.exceptions, Exceptions::Suffixed(_)) {
        return Err(Error::usage("--all and --exceptions work only on a Longshore database"));
    }
    let means = |named: &TableName, pending: &Pending| {
        let is_unqualified = named.schema == Name::plain(DEFAULT_SCHEMA);
        named.name.folded() == pending.name.name.folded()
            && if is_unqualified { pending.is_visible } else { named.schema.folded() == pending.name.schema.folded() }
    };
    let pending = server.pending()?;
    for named in request.tables.iter().filter(|named| !pending.iter().any(|table| means(named, table))) {
        RemoteTable::existing(server, named)?;
    }
    let outline = |table: Pending| Outline {
        is_pending: request.tables.is_empty() || request.tables.iter().any(|named| means(named, &table)),
        name: table.name,
        rows: table.rows,
        parents: table.parents,
    };
    Ok(Plan::new(&Vec::from_iter(pending.into_iter().map(outline)), false))
}

/// Runs it, and tells `on_step` of each step as it ends.
pub fn run_live(
    server: &Server,
    plan: &Plan,
    connections: usize,
    on_step: impl Fn(usize, &Result<Vec<TableChecked>>, Duration) + Sync,
) -> Vec<StepChecked> {
    let checked = |table: &Outline| TableChecked {
        name: table.name.clone(),
        rows: None,
        is_incremental: false,
        is_vouched: false,
        moved: None,
        violations: Vec::new(),
        unsettled_children: false,
    };
    run_steps(&plan.steps, connections, |turn| {
        let (start, outcome) = (Instant::now(), server.validate(&plan.names(turn.step)));
        let outcome = outcome.map(|()| plan.tables[turn.step].iter().map(checked).collect());
        on_step(turn.step, &outcome, start.elapsed());
        (if outcome.is_ok() { Ending::Done } else { Ending::Failed }, outcome)
    })
}
