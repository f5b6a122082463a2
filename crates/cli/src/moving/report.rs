//! A move's plan and its outcome, for people and for programs.

use std::time::Duration;

use indicatif::HumanCount;
use longshore_ops::moving::{Comparison, MoveReport, MoveRequest, Moved, Plan, Planned, TableMoved};
use serde_json::{Value, json};

use crate::Exit;
use crate::output::{Align, grid};
use crate::summary::{counted, paths};

pub const HEADINGS: [&str; 5] = ["Table", "Read", "Loaded", "Rejected", "Verified"];

pub struct Report<'a> {
    pub request: &'a MoveRequest,
    pub plan: &'a Plan,
    pub moved: &'a MoveReport,
    pub elapsed: Duration,
}

fn section(title: &str, items: impl IntoIterator<Item = String>) -> Vec<String> {
    let items = Vec::from_iter(items.into_iter().map(|item| format!("  {item}")));
    if items.is_empty() { items } else { [vec![format!("{title}:")], items].concat() }
}

pub fn dry_run(plan: &Plan) -> Vec<String> {
    let step = |(at, step): (usize, &Planned)| {
        let needs = Vec::from_iter(plan.steps[at].needs.iter().map(|need| (need + 1).to_string())).join(", ");
        format!("{} {}{}{needs}", at + 1, step.label(), if needs.is_empty() { "" } else { ", after " })
    };
    let definitions =
        plan.definitions.iter().flat_map(|sql| Vec::from_iter(format!("{sql};").lines().map(String::from)));
    [
        section("Steps", plan.planned.iter().enumerate().map(step)),
        section("Definitions", definitions),
        section("Changes", plan.changes.clone()),
        section("Not carried over", plan.left_out.clone()),
    ]
    .concat()
}

pub fn comparison_lines(name: &str, Comparison { rows, differences }: &Comparison) -> Vec<String> {
    match differences.is_empty() {
        true => vec![format!("{name}: equal, {}", counted(rows[0], "row"))],
        false => section(
            &format!(
                "{name} differs, with {} in the source and {} in the target",
                counted(rows[0], "row"),
                HumanCount(rows[1])
            ),
            differences.clone(),
        ),
    }
}

pub fn comparison_json(Comparison { rows, differences }: &Comparison) -> Value {
    json!({"equal": differences.is_empty(), "source_rows": rows[0], "target_rows": rows[1], "differences": differences})
}

impl Report<'_> {
    fn tables(&self) -> impl Iterator<Item = (&Moved, &TableMoved)> {
        self.plan.tables.iter().zip(&self.moved.tables)
    }

    pub fn left_out(&self) -> Vec<String> {
        [&self.plan.left_out[..], &self.moved.left_out].concat()
    }

    pub fn label(&self, step: usize) -> String {
        self.plan.planned[step].label()
    }

    /// Each step that has failed or never started, with the reason.
    pub fn failures(&self) -> Vec<String> {
        let failure = |step: usize| match &self.moved.steps[step] {
            None => Some(format!("{}: not run", self.label(step))),
            Some(ran) => ran.outcome.as_ref().err().map(|error| format!("{}: {error}", self.label(step))),
        };
        (0..self.moved.steps.len()).filter_map(failure).collect()
    }

    /// Where rejects are, and which rows differ.
    pub fn findings(&self) -> Vec<String> {
        let of_table = |(moved, outcome): (&Moved, &TableMoved)| {
            let name = moved.table.name.to_string();
            let rejects =
                outcome.rejects.iter().flat_map(|paths| Vec::from_iter(paths.to_string().lines().map(String::from)));
            let differing = outcome.comparison.iter().filter(|found| !found.differences.is_empty());
            [
                section(&format!("Rejects of {name}"), rejects),
                differing.flat_map(|found| comparison_lines(&name, found)).collect(),
            ]
            .concat()
        };
        self.tables().flat_map(of_table).collect()
    }

    /// A row under [`HEADINGS`] for each table.
    pub fn counts(&self) -> Vec<Vec<String>> {
        let row = |(moved, outcome): (&Moved, &TableMoved)| {
            let count = |count: u64| if outcome.was_loaded { "before".into() } else { HumanCount(count).to_string() };
            let verdict = outcome
                .comparison
                .as_ref()
                .map_or("no", |found| if found.differences.is_empty() { "equal" } else { "DIFFERENT" });
            vec![
                moved.table.name.to_string(),
                count(outcome.read),
                count(outcome.read - outcome.rejected),
                count(outcome.rejected),
                verdict.into(),
            ]
        };
        self.tables().map(row).collect()
    }

    /// The steps that the last one waited for, from the first on.
    pub fn critical_path(&self) -> Vec<usize> {
        let end = |&step: &usize| self.moved.steps[step].as_ref().map(|ran| ran.time.end);
        let last = (0..self.moved.steps.len()).max_by_key(end);
        let mut path = Vec::from_iter(std::iter::successors(last, |&step| {
            self.plan.steps[step].needs.iter().copied().max_by_key(end)
        }));
        path.reverse();
        path
    }

    pub fn headline(&self) -> String {
        let rows = self.moved.tables.iter().map(|table| table.read - table.rejected).sum();
        format!(
            "{} {} of {} from {} to {} in {:.2} s",
            if self.failures().is_empty() { "Moved" } else { "Not finished: moved" },
            counted(rows, "row"),
            counted(self.plan.tables.len() as u64, "table"),
            self.request.source.name(),
            self.request.target.name(),
            self.elapsed.as_secs_f64()
        )
    }

    pub fn exit(&self) -> Exit {
        match (self.failures().is_empty(), self.findings().is_empty()) {
            (false, _) => Exit::Failed,
            (true, false) => Exit::Warning,
            (true, true) => Exit::Done,
        }
    }

    pub fn text(&self) -> String {
        use Align::{Left, Right};
        let counts = grid(
            &[vec![HEADINGS.map(String::from).to_vec()], self.counts()].concat(),
            &[Left, Right, Right, Right, Left],
        );
        let mut notes = Vec::from_iter(
            self.moved
                .tables
                .iter()
                .flat_map(|table| table.notes.clone())
                .filter(|note| note.starts_with("The source") || note.starts_with("Inserted")),
        );
        notes.sort();
        notes.dedup();
        let failures = section("Steps to do, which --resume goes on with", self.failures());
        [
            vec![counts.trim_end().into()],
            section("Not carried over", self.left_out()),
            notes,
            self.findings(),
            failures,
            vec![self.headline()],
        ]
        .concat()
        .join("\n")
    }

    pub fn json(&self) -> Value {
        let table = |(moved, outcome): (&Moved, &TableMoved)| {
            let rejects = outcome
                .rejects
                .iter()
                .map(|kept| json!({"records": paths(&kept.records), "reasons": kept.reasons.display().to_string()}));
            json!({
                "source": moved.source.table.name.to_string(),
                "table": moved.table.name.to_string(),
                "loaded_before": outcome.was_loaded,
                "read": outcome.read,
                "loaded": outcome.read - outcome.rejected,
                "rejected": outcome.rejected,
                "rejects": Value::from_iter(rejects),
                "notes": outcome.notes,
                "verified": outcome.comparison.as_ref().map(comparison_json),
            })
        };
        let step = |at: usize| {
            let (planned, ran) = (&self.plan.planned[at], self.moved.steps[at].as_ref());
            json!({
                "kind": planned.kind,
                "table": planned.subject,
                "needs": self.plan.steps[at].needs,
                "start": ran.map(|ran| ran.time.start.as_secs_f64()),
                "end": ran.map(|ran| ran.time.end.as_secs_f64()),
                "error": ran.and_then(|ran| ran.outcome.as_ref().err()).map(ToString::to_string),
            })
        };
        json!({
            "tables": Value::from_iter(self.tables().map(table)),
            "steps": Value::from_iter((0..self.moved.steps.len()).map(step)),
            "critical_path": self.critical_path(),
            "changes": self.plan.changes,
            "left_out": self.left_out(),
            "failures": self.failures(),
            "seconds": self.elapsed.as_secs_f64(),
        })
    }
}
