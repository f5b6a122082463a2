//! SET INTEGRITY … IMMEDIATE CHECKED, for tables that are checked as one.

use std::collections::HashMap;

use longshore_core::{Batch, Error, Progress, Result, TableName, Values};
use longshore_store::{Checked, Load, RowNumbers, Snapshot, Subset, Verdict};
use roaring::MultiOps;

use super::cascade::cascade;
use super::exceptions;
use super::rules::{Violation, World};

/// Where the rows go that violate a constraint.
#[derive(Clone, Debug)]
pub enum Exceptions {
    /// For each table, its exception table. A violation in any other removes nothing and fails the check.
    Named(Vec<(TableName, TableName)>),
    /// A table named with this suffix, which is created where one is needed.
    Suffixed(String),
}

/// What to check.
#[derive(Clone, Debug)]
pub struct CheckRequest {
    /// The tables.
    pub tables: Vec<TableName>,
    /// Where violating rows go.
    pub exceptions: Exceptions,
    /// Whether to check all rows, and not only those that are new since the last check.
    pub is_full: bool,
    /// Whether a table that is not pending is an error, as it is in Db2.
    pub is_strict: bool,
}

/// What a check did to one table.
#[derive(Clone, Debug)]
pub struct TableChecked {
    /// Its name.
    pub name: TableName,
    /// The rows that were checked. A live database does not say.
    pub rows: Option<u64>,
    /// Whether those were only the new ones.
    pub is_incremental: bool,
    /// Whether it still has older rows that a user has vouched for.
    pub is_vouched: bool,
    /// The number of rows that were moved, and where to.
    pub moved: Option<(u64, TableName)>,
    /// What those violated, a line for each constraint.
    pub violations: Vec<String>,
    /// Whether its children became pending, as they may have referred to those.
    pub unsettled_children: bool,
}

/// Verdicts that are yet to be recorded, with the ids of their tables.
pub type Unrecorded = Vec<(String, Verdict)>;

/// A table under check.
struct Member {
    snapshot: Snapshot,
    /// The number of the first row that is checked, if any is.
    first: Option<u64>,
    violations: Vec<Violation>,
    exception: Option<Snapshot>,
}

impl Member {
    /// What it has earned once its violating rows are gone.
    fn verdict(&self) -> Option<Verdict> {
        self.first.map(|first| Verdict::Passed { first, version: self.snapshot.standing.version })
    }

    /// The changes that move some of its `rows` to its exception table, and give it its verdict.
    fn move_out<'a>(
        self,
        world: &World<'a>,
        request: &CheckRequest,
        rows: &Subset,
        gone: RowNumbers,
        report: &mut TableChecked,
    ) -> Result<Vec<Checked<'a>>> {
        let (verdict, mut commits) = (self.verdict(), Vec::new());
        let Self { snapshot, violations, exception, .. } = self;
        // No child was ever checked against rows that an append has left pending.
        let was_seen = |row| {
            !snapshot.standing.is_pending()
                || row < snapshot.standing.first_unchecked
                || snapshot.standing.first_unchecked == 0
        };
        report.unsettled_children = gone.min().is_some_and(was_seen) && snapshot.has_children();
        let load = match (exception, &request.exceptions) {
            _ if gone.is_empty() => None,
            (Some(exception), _) => Some(Load::into_table(world.database, exception, false, world.budget)),
            (None, Exceptions::Suffixed(suffix)) => {
                Some(Load::into_new_table(world.database, exceptions::define(&rows.table, suffix), world.budget)?)
            }
            (None, Exceptions::Named(_)) => None,
        };
        if let Some(load) = load {
            let moved = rows.only(&gone);
            let part = |group| with_messages(&moved, group, &violations);
            let checked = exceptions::append(load.without_analysis()?, moved.group_count(), part, world.budget)?;
            report.moved = Some((gone.len(), checked.table.name.clone()));
            commits.push(checked);
        }
        let loading = Load::into_table(world.database, snapshot, false, world.budget).without_analysis()?;
        loading.delete(gone);
        let mut checked = loading.build(&Progress::default())?;
        (checked.verdict, checked.unsettles_children) = (verdict, report.unsettled_children);
        commits.push(checked);
        Ok(commits)
    }
}

fn refuse_settled(members: &[Member]) -> Result<()> {
    let mut excused: Vec<_> = members.iter().map(|member| member.snapshot.standing.is_pending()).collect();
    let has_excused_parent = |member: &Member, excused: &[bool]| {
        let is_parent = |other: &Member| {
            member.snapshot.table.enforced_foreign_keys().any(|key| key.parent.is_same(&other.snapshot.table.name))
        };
        members.iter().zip(excused).any(|(other, &is_excused)| is_excused && is_parent(other))
    };
    while let Some(next) = (0..members.len()).find(|&at| !excused[at] && has_excused_parent(&members[at], &excused)) {
        excused[next] = true;
    }
    let Some(settled) = excused.iter().position(|is_excused| !is_excused) else { return Ok(()) };
    let name = &members[settled].snapshot.table.name;
    Err(Error::refused(format!(
        "table {name} is not set integrity pending; to check it again, first run SET INTEGRITY FOR {name} OFF"
    ))
    .coded(("SQL3600N", "51027"))
    .with_tokens([name.token()]))
}

/// Takes the turns of the tables and of those exception tables that exist.
fn members(world: &World, request: &CheckRequest) -> Result<Vec<Member>> {
    let find = |name: &TableName| world.database.table(name);
    let tables = request.tables.iter().map(|name| Ok(find(name)?.table)).collect::<Result<Vec<_>>>()?;
    let mut pairs = Vec::new();
    match &request.exceptions {
        Exceptions::Named(named) => {
            for (table, exception) in named {
                let name = find(table)?.table.name;
                let position = tables.iter().position(|table| table.name.is_same(&name));
                let unlisted = || {
                    Error::refused(format!("table {name} has an exception table but is not being checked"))
                        .coded(("SQL3606N", "428A7"))
                };
                pairs.push((position.ok_or_else(unlisted)?, find(exception)?.table.name));
            }
        }
        Exceptions::Suffixed(suffix) => {
            for (position, table) in tables.iter().enumerate() {
                pairs.extend(
                    world
                        .database
                        .snapshot(&exceptions::define(table, suffix).name)?
                        .map(|found| (position, found.table.name)),
                );
            }
        }
    }
    let names: Vec<_> =
        tables.iter().map(|table| &table.name).chain(pairs.iter().map(|(_, name)| name)).cloned().collect();
    let snapshots = world.database.snapshots_in_turn(&names, false)?.filter(|taken| taken.len() == names.len());
    let mut snapshots = snapshots.ok_or_else(|| {
        Error::refused("a table is named twice, or has just been dropped").coded(("SQL3606N", "428A7"))
    })?;
    let member = |snapshot: Snapshot| Member {
        first: request
            .is_full
            .then_some(0)
            .or(snapshot.standing.is_pending().then_some(snapshot.standing.first_unchecked)),
        violations: Vec::new(),
        exception: None,
        snapshot,
    };
    let mut members: Vec<_> = snapshots.drain(..tables.len()).map(member).collect();
    for ((position, _), exception) in pairs.into_iter().zip(snapshots) {
        exceptions::check(&members[position].snapshot.table, &exception.table)?;
        members[position].exception = Some(exception);
    }
    Ok(members)
}

/// Checks some tables. If no row is moved, nothing is committed and the verdicts are left to the caller.
pub fn check(mut world: World, request: &CheckRequest) -> Result<(Vec<TableChecked>, Unrecorded)> {
    let mut members = members(&world, request)?;
    if request.is_strict {
        refuse_settled(&members)?;
    }
    let all = members.iter().map(|member| member.snapshot.subset()).collect::<Result<Vec<_>>>()?;
    for rows in &all {
        world.set(rows.clone());
    }
    let (mut reports, mut gone) = (Vec::new(), Vec::new());
    for (member, rows) in members.iter_mut().zip(&all) {
        let (first, standing) = (member.first.unwrap_or(u64::MAX), member.snapshot.standing);
        let unchecked = rows.since(first);
        member.violations = if member.first.is_some() {
            world.violations(&unchecked)?
        } else {
            // It has nothing to check, whatever state its parents are in, but may yet lose rows along with one of them.
            let none = |key| Violation::of_foreign_key(&rows.table, key, RowNumbers::new());
            rows.table.enforced_foreign_keys().map(none).collect()
        };
        gone.push(member.violations.iter().map(|violation| &violation.rows).union());
        let count = (0..unchecked.group_count()).map(|group| unchecked.scan(group).len() as u64).sum();
        reports.push(TableChecked {
            name: rows.table.name.clone(),
            rows: Some(count),
            is_incremental: count < member.snapshot.rows(),
            is_vouched: first > 0 && (standing.foreign_keys.is_vouched || standing.checks.is_vouched),
            moved: None,
            violations: Vec::new(),
            unsettled_children: false,
        });
    }
    if gone.iter().all(RowNumbers::is_empty) {
        let verdicts = members.iter().filter_map(|member| Some((member.snapshot.id.clone(), member.verdict()?)));
        return Ok((reports, verdicts.collect()));
    }
    let is_homeless = |members: &[Member], gone: &[RowNumbers]| {
        matches!(request.exceptions, Exceptions::Named(_))
            && members.iter().zip(gone).any(|(member, gone)| member.exception.is_none() && !gone.is_empty())
    };
    if !is_homeless(&members, &gone) {
        for edge in cascade(&all, &mut gone, |_| true, world.budget)? {
            members[edge.child].violations[edge.position].rows |= edge.orphans;
        }
    }
    for ((member, rows), report) in members.iter().zip(&all).zip(&mut reports) {
        let found = member.violations.iter().filter(|violation| !violation.rows.is_empty());
        report.violations = found.map(|violation| violation.describe(rows)).collect::<Result<_>>()?;
    }
    if is_homeless(&members, &gone) {
        let violated =
            members.iter().flat_map(|member| &member.violations).filter(|violation| !violation.rows.is_empty());
        let lines: Vec<_> = reports.into_iter().flat_map(|report| report.violations).collect();
        return Err(Error::refused(format!(
            "nothing was removed, and what was pending still is:\n  {}\nLoad the missing parents, or move these rows with FOR EXCEPTION or `longshore integrity --exceptions`",
            lines.join("\n  ")
        ))
        .coded(("SQL3603N", "23514")).with_tokens([String::from_iter(violated.take(1).map(|violation| &*violation.name))]));
    }
    let mut commits = Vec::new();
    for (((member, rows), gone), report) in members.into_iter().zip(&all).zip(gone).zip(&mut reports) {
        commits.extend(member.move_out(&world, request, rows, gone, report)?);
    }
    Checked::commit(commits, "SET INTEGRITY").map(|_| (reports, Vec::new()))
}

fn with_messages(moved: &Subset, group: usize, violations: &[Violation]) -> Result<(Batch, Vec<String>)> {
    let columns = moved.table.columns.len();
    let batch = moved.scan(group).batch(&Vec::from_iter(0..=columns))?;
    let (numbers, mut known): (Values, HashMap<Vec<bool>, String>) = (batch.values(columns), HashMap::new());
    let message = |row| {
        let is_violated = violations.iter().map(|violation| violation.rows.contains(numbers.number(row) as u64));
        let make = |is_violated: &Vec<bool>| {
            let violated = violations.iter().zip(is_violated).filter(|(_, is_violated)| **is_violated);
            exceptions::message(violated.map(|(violation, _)| (violation.kind, violation.name.as_str())))
        };
        known.entry(is_violated.collect()).or_insert_with_key(make).clone()
    };
    Ok((batch.project(&Vec::from_iter(0..columns)), (0..batch.rows).map(message).collect()))
}
