//! The order of checks: a step for each table or cycle of tables, which needs those of its parents.

use longshore_core::{Error, Result, TableName};
use longshore_pipeline::Step;
use longshore_store::Outline;
use petgraph::graph::{DiGraph, NodeIndex};

/// A line of a tree is indented for at most so many levels.
const DEEPEST: usize = 30;

/// Steps in an order in which each follows those that it needs.
pub struct Plan {
    /// The tables of each step.
    pub tables: Vec<Vec<Outline>>,
    pub(crate) steps: Vec<Step>,
}

/// The cycles of a graph, and its other nodes one by one, with each after its parents.
pub(crate) fn components(parents: &[&[usize]]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes = Vec::from_iter(parents.iter().map(|_| graph.add_node(())));
    for (&child, parents) in nodes.iter().zip(parents) {
        graph.extend_with_edges(parents.iter().map(|&parent| (child, nodes[parent])));
    }
    let sorted = |nodes: Vec<NodeIndex>| {
        let mut positions: Vec<_> = nodes.into_iter().map(NodeIndex::index).collect();
        positions.sort_unstable();
        positions
    };
    petgraph::algo::kosaraju_scc(&graph).into_iter().map(sorted).collect()
}

impl Plan {
    /// The steps of the pending tables. `with_descendants` adds those that a check which moves rows may make pending.
    pub fn new(tables: &[Outline], with_descendants: bool) -> Self {
        let (mut plan, mut step_of) = (Self { tables: Vec::new(), steps: Vec::new() }, vec![None; tables.len()]);
        for members in components(&Vec::from_iter(tables.iter().map(|table| &table.parents[..]))) {
            let own: Vec<_> = members.iter().map(|&member| tables[member].clone()).collect();
            let mut needs: Vec<usize> =
                own.iter().flat_map(|table| &table.parents).filter_map(|&parent| step_of[parent]).collect();
            needs.sort_unstable();
            needs.dedup();
            if own.iter().any(|table| table.is_pending) || with_descendants && !needs.is_empty() {
                for member in members {
                    step_of[member] = Some(plan.steps.len());
                }
                plan.steps.push(Step { needs, cost: own.iter().map(|table| 1 + table.rows).sum() });
                plan.tables.push(own);
            }
        }
        plan
    }

    /// The names of a step's tables.
    pub fn names(&self, step: usize) -> Vec<TableName> {
        self.tables[step].iter().map(|table| table.name.clone()).collect()
    }

    /// The same as a list.
    pub fn label(&self, step: usize) -> String {
        self.tables[step].iter().map(|table| table.name.to_string()).collect::<Vec<_>>().join(", ")
    }

    /// For each step, the steps on the longest path to it, itself included.
    fn tiers(&self) -> Vec<usize> {
        let mut tiers = Vec::<usize>::new();
        for step in &self.steps {
            tiers.push(1 + step.needs.iter().map(|&need| tiers[need]).max().unwrap_or(0));
        }
        tiers
    }

    /// Each step under the last of those that it waits for.
    pub fn as_tree(&self) -> Vec<String> {
        let (tiers, mut below, mut stack) = (self.tiers(), vec![Vec::new(); self.steps.len()], Vec::new());
        let above = |step: usize| self.steps[step].needs.iter().copied().max_by_key(|&need| tiers[need]);
        for step in (0..self.steps.len()).rev() {
            above(step).map_or(&mut stack, |above| &mut below[above]).push(step);
        }
        let mut lines = Vec::new();
        while let Some(step) = stack.pop() {
            let others = self.steps[step].needs.iter().filter(|&&need| Some(need) != above(step));
            let others = others.map(|&need| self.label(need)).collect::<Vec<_>>().join("; ");
            lines.push(format!(
                "{}{} ({}{} rows{}{others})",
                "  ".repeat(DEEPEST.min(tiers[step] - 1)),
                self.label(step),
                if self.tables[step].len() > 1 { "a cycle, " } else { "" },
                self.tables[step].iter().map(|table| table.rows).sum::<u64>(),
                if others.is_empty() { "" } else { ", also after " },
            ));
            stack.append(&mut below[step]);
        }
        lines
    }

    /// A graph for Graphviz, with arrows from parents to children.
    pub fn as_graph(&self) -> Vec<String> {
        let mut lines = vec!["digraph integrity {".into(), "  node [shape=box];".into()];
        for (position, step) in self.steps.iter().enumerate() {
            let label = self.label(position).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
            lines.push(format!("  s{position} [label=\"{label}\"];"));
            lines.extend(step.needs.iter().map(|need| format!("  s{need} -> s{position};")));
        }
        [lines, vec!["}".into()]].concat()
    }

    /// A task file for Db2's own command line, and a database of this name. A warning does not end it.
    pub fn as_tasks(&self, database: &str) -> Result<Vec<String>> {
        let task = |statement: String, tier: usize| {
            if statement.contains(char::is_control) {
                return Err(Error::refused(format!("a task file cannot hold the control character in {statement:?}")));
            }
            Ok(format!("db2 '{}'@@{tier};!;!512", statement.replace('\'', r"'\''")))
        };
        let (tiers, mut order) = (self.tiers(), Vec::from_iter(0..self.steps.len()));
        order.sort_by_key(|&step| (tiers[step], std::cmp::Reverse(self.steps[step].cost)));
        let checks = order.into_iter().map(|step| {
            let names: Vec<_> = self.names(step).iter().map(TableName::delimited).collect();
            task(format!("SET INTEGRITY FOR {} IMMEDIATE CHECKED", names.join(", ")), tiers[step])
        });
        [task(format!("CONNECT TO {database}"), 0)].into_iter().chain(checks).collect()
    }
}
