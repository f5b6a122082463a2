//! Foreign keys and checks: SET INTEGRITY, and checking all pending tables in the order of a [`Plan`].

pub(crate) mod cascade;
mod check;
pub(crate) mod exceptions;
mod live;
pub(crate) mod plan;
pub(crate) mod rules;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use longshore_core::{CompileExpr, Error, Phase, Progress, Result, TableName};
use longshore_pipeline::{Ending, Ran, Turn, run_steps};
use longshore_remote::Address;
use longshore_store::{Budget, Database, Snapshot, Verdict};
use parking_lot::Mutex;

use self::check::Unrecorded;
pub use self::check::{CheckRequest, Exceptions, TableChecked};
pub use self::live::{plan_live, run_live};
pub use self::plan::Plan;
use self::rules::World;
pub use self::rules::check_added;
use crate::{Resources, status};

/// Verdicts are recorded together after this long, as a commit takes longer than checking a small table.
const RECORDING: Duration = Duration::from_millis(200);

/// The checks of one database.
pub struct Integrity {
    database: Database,
    budget: Budget,
    compile: CompileExpr,
}

/// What became of a step of a plan. One that never started, as a step before it failed, has nothing.
pub type StepChecked = Option<Ran<Result<Vec<TableChecked>>>>;

/// The verdicts of a run.
struct Ledger {
    /// The version at which each table has passed, by its id.
    passed: HashMap<String, u64>,
    unrecorded: Unrecorded,
    recorded: Instant,
}

impl Integrity {
    /// Opens a database that must exist.
    pub fn open(path: &Path, resources: Resources, compile: CompileExpr) -> Result<Self> {
        Ok(Self { database: Database::open_existing(path)?, budget: resources.budget()?, compile })
    }

    fn in_turn(&self, names: &[TableName], with_descendants: bool) -> Result<Vec<Snapshot>> {
        names.iter().try_for_each(|name| self.database.table(name).map(drop))?;
        self.database
            .snapshots_in_turn(names, with_descendants)?
            .ok_or_else(|| Error::refused("a table has just been dropped"))
    }

    /// OFF: makes tables pending and, if it `cascades`, their descendants. Returns those that were not named and not pending.
    pub fn turn_off(&self, names: &[TableName], stays_readable: bool, cascades: bool) -> Result<Vec<TableName>> {
        let tables = self.in_turn(names, cascades)?;
        let verdict = |table: &Snapshot| Verdict::Unchecked {
            first: 0,
            readable_below: stays_readable.then_some(table.next_row),
        };
        self.database.record(&Vec::from_iter(tables.iter().map(|table| (table.id.clone(), verdict(table)))))?;
        let others = tables.into_iter().skip(names.len()).filter(|table| !table.standing.is_pending());
        Ok(others.map(|table| table.table.name).collect())
    }

    /// IMMEDIATE UNCHECKED: takes a user's word for each table's foreign keys, its checks, or both.
    pub fn vouch(&self, tables: &[(TableName, bool, bool)]) -> Result<()> {
        let verdict = |(name, foreign_keys, checks): &(TableName, bool, bool)| {
            let Snapshot { id, table, .. } = self.database.table(name)?;
            let foreign_keys = *foreign_keys || table.enforced_foreign_keys().next().is_none();
            Ok((id, Verdict::Vouched { foreign_keys, checks: *checks || table.enforced_checks().next().is_none() }))
        };
        self.database.record(&tables.iter().map(verdict).collect::<Result<Vec<_>>>()?)
    }

    /// IMMEDIATE CHECKED.
    pub fn check(&self, request: &CheckRequest) -> Result<Vec<TableChecked>> {
        let (world, names) = (
            World::new(&self.database, self.budget, self.compile),
            Vec::from_iter(request.tables.iter().map(TableName::to_string)),
        );
        let (reports, verdicts) = self.announced(names.join(", "), 1, |_| check::check(world, request))?;
        self.database.record(&verdicts).map(|()| reports)
    }

    fn announced<T>(&self, tables: String, steps: usize, work: impl FnOnce(&Progress) -> T) -> T {
        let (progress, place) = (&Progress::default(), Address::Folder(self.database.path().into()));
        progress.begin(Phase::Check);
        progress.set(0, Some(steps as u64));
        status::announce(("INTEGRITY", format!("SET INTEGRITY FOR {tables}")), (&place, None), progress, || {
            work(progress)
        })
    }

    /// The plan for a request, whose tables bring along the pending ones that they depend on. With none it is for all.
    pub fn plan(&self, request: &CheckRequest) -> Result<Plan> {
        if matches!(&request.exceptions, Exceptions::Suffixed(suffix) if suffix.is_empty()) {
            return Err(Error::usage("the suffix of exception tables cannot be empty"));
        }
        let mut tables = self.database.outlines()?;
        let named = request.tables.iter().map(|name| Ok(self.database.table(name)?.table.name.identity()));
        let named = named.collect::<Result<HashSet<_>>>()?;
        let mut queue = Vec::from_iter(
            (0..tables.len()).filter(|&at| named.is_empty() || named.contains(&tables[at].name.identity())),
        );
        let mut wanted: HashSet<_> = queue.iter().copied().collect();
        while let Some(child) = queue.pop() {
            queue.extend(
                tables[child].parents.iter().filter(|&&parent| tables[parent].is_pending && wanted.insert(parent)),
            );
        }
        for (position, table) in tables.iter_mut().enumerate() {
            table.is_pending = wanted.contains(&position) && (table.is_pending || request.is_full);
        }
        Ok(Plan::new(&tables, matches!(request.exceptions, Exceptions::Suffixed(_))))
    }

    /// Runs the plan for a request, and tells `on_step` of each step as it ends.
    pub fn run(
        &self,
        plan: &Plan,
        request: &CheckRequest,
        on_step: impl Fn(usize, &Result<Vec<TableChecked>>, Duration) + Sync,
    ) -> Result<Vec<StepChecked>> {
        let ledger = Mutex::new(Ledger { passed: HashMap::new(), unrecorded: Vec::new(), recorded: Instant::now() });
        let has_passed = &|table: &Snapshot| ledger.lock().passed.get(&table.id) == Some(&table.standing.version);
        let Budget { threads, memory } = self.budget;
        let step = |Turn { step, running, .. }| {
            let budget = Budget { threads: threads.div_ceil(running), memory: memory / threads.min(plan.steps.len()) };
            let mut world = World::new(&self.database, budget, self.compile);
            world.has_passed = has_passed;
            let (reports, verdicts) =
                check::check(world, &CheckRequest { tables: plan.names(step), ..request.clone() })?;
            let ledger = &mut *ledger.lock();
            for (id, verdict) in &verdicts {
                if let Verdict::Passed { version, .. } = verdict {
                    ledger.passed.insert(id.clone(), *version);
                }
            }
            ledger.unrecorded.extend(verdicts);
            if ledger.recorded.elapsed() > RECORDING {
                self.database.record(&ledger.unrecorded)?;
                (ledger.unrecorded, ledger.recorded) = (Vec::new(), Instant::now());
            }
            Ok(reports)
        };
        let ran = self.announced("the tables of a plan".into(), plan.steps.len(), |progress| {
            run_steps(&plan.steps, threads, |turn| {
                let (start, outcome) = (Instant::now(), step(turn));
                progress.advance(1);
                on_step(turn.step, &outcome, start.elapsed());
                (if outcome.is_ok() { Ending::Done } else { Ending::Failed }, outcome)
            })
        });
        self.database.record(&ledger.into_inner().unrecorded).map(|()| ran)
    }
}
