//! Ordering joins. DataFusion joins in the order of the text, and hashes the left side of each join.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, NullEquality};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Join, JoinConstraint, JoinType, LogicalPlan, Projection};

use super::estimates::{Estimates, domain};
use super::search::{Graph, Set, Tree};
use crate::query::scan::is_of_one_row;

pub struct Joins<'a> {
    estimates: Estimates<'a>,
    pub largest_build: f64,
}

/// Inner joins, taken apart.
#[derive(Default)]
struct Block {
    relations: Vec<LogicalPlan>,
    /// Keys that are all equal to one another.
    classes: Vec<Vec<Expr>>,
    conditions: Vec<Expr>,
}

fn is_inner(join: &Join) -> bool {
    join.join_type == JoinType::Inner
        && join.null_equality == NullEquality::NullEqualsNothing
        && join.filter.iter().chain(join.on.iter().flat_map(|(left, right)| [left, right])).all(is_of_one_row)
}

/// What is below any projections that only leave columns out.
fn unprojected(plan: &LogicalPlan) -> &LogicalPlan {
    match plan {
        LogicalPlan::Projection(own) if own.expr.iter().all(|item| item.try_as_col().is_some()) => {
            unprojected(&own.input)
        }
        _ => plan,
    }
}

/// A plan with the columns of another, in their order.
fn shaped_like(plan: LogicalPlan, model: &LogicalPlan) -> Result<LogicalPlan> {
    let columns = model.schema().columns().into_iter().map(Expr::Column).collect();
    Projection::try_new(columns, plan.into()).map(LogicalPlan::Projection)
}

fn with_sides(join: &Join, left: Arc<LogicalPlan>, right: Arc<LogicalPlan>) -> Result<Join> {
    let Join { on, filter, join_type, null_equality, null_aware, .. } = join.clone();
    Join::try_new(left, right, on, filter, join_type, JoinConstraint::On, null_equality, null_aware)
}

impl Block {
    fn add(&mut self, plan: &LogicalPlan) {
        match unprojected(plan) {
            LogicalPlan::Join(join) if is_inner(join) => {
                self.add(&join.left);
                self.add(&join.right);
                join.on.iter().for_each(|(left, right)| self.equate(left, right));
                self.conditions.extend(join.filter.clone().into_iter().flat_map(split_conjunction_owned));
            }
            _ => self.relations.push(plan.clone()),
        }
    }

    fn equate(&mut self, left: &Expr, right: &Expr) {
        if [left, right].iter().any(|key| self.needs(key).count_ones() != 1) {
            return self.conditions.push(left.clone().eq(right.clone()));
        }
        let mut class: Vec<_> =
            self.classes.extract_if(.., |class| class.contains(left) || class.contains(right)).flatten().collect();
        let new: Vec<_> = [left, right].into_iter().filter(|key| !class.contains(key)).cloned().collect();
        class.extend(new);
        self.classes.push(class);
    }

    /// The relations whose columns an expression reads.
    fn needs(&self, expression: &Expr) -> Set {
        let owner = |column: &Column| self.relations.iter().position(|relation| relation.schema().has_column(column));
        expression.column_refs().into_iter().filter_map(owner).fold(0, |set, at| set | 1 << (at % Set::BITS as usize))
    }

    fn plan(&self, tree: &Tree, waiting: &mut Vec<Expr>) -> Result<LogicalPlan> {
        let Some([build, probe]) = &tree.sides else { return Ok(self.relations[tree.set.ilog2() as usize].clone()) };
        let (left, right, mut on) = (self.plan(build, waiting)?, self.plan(probe, waiting)?, Vec::new());
        for class in &self.classes {
            // A side's keys are already equal, unless they are all of one relation.
            let keys_of = |side: Set| {
                let mut keys: Vec<_> = class.iter().filter(|key| self.needs(key) & side != 0).collect();
                keys.truncate(if keys.iter().all(|key| self.needs(key) == self.needs(keys[0])) {
                    keys.len()
                } else {
                    1
                });
                keys
            };
            let (left, right) = (keys_of(build.set), keys_of(probe.set));
            on.extend(left.iter().flat_map(|&left| right.iter().map(move |&right| (left.clone(), right.clone()))));
        }
        let filter = conjunction(waiting.extract_if(.., |condition| self.needs(condition) & !tree.set == 0));
        let (kind, nulls) = (JoinType::Inner, NullEquality::NullEqualsNothing);
        Join::try_new(left.into(), right.into(), on, filter, kind, JoinConstraint::On, nulls, false)
            .map(LogicalPlan::Join)
    }
}

impl<'a> Joins<'a> {
    pub fn new(state: &'a SessionState) -> Self {
        Self { estimates: Estimates::new(state), largest_build: 0.0 }
    }

    /// A plan with the same result, and all its joins in order.
    pub fn arrange(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let lowered = plan.transform_up_with_subqueries(|node| {
            Ok(self.lowered(&node)?.map_or(Transformed::no(node), Transformed::yes))
        });
        self.ordered(lowered?.data)
    }

    fn ordered(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        if matches!(&plan, LogicalPlan::Join(join) if is_inner(join))
            && let Some(ordered) = self.ordered_block(&plan)?
        {
            return Ok(ordered);
        }
        let mut inside = |input| self.ordered(input).map(Transformed::yes);
        let plan = plan.map_subqueries(&mut inside)?.data.map_children(&mut inside)?.data;
        let LogicalPlan::Join(join) = &plan else { return Ok(plan) };
        let (left, right) = (self.estimates.rows(&join.left), self.estimates.rows(&join.right));
        let is_fixed = join.null_aware || matches!(join.join_type, JoinType::LeftMark | JoinType::RightMark);
        self.largest_build = self.largest_build.max(if is_fixed { left } else { left.min(right) });
        if is_fixed || left <= right {
            return Ok(plan);
        }
        let on = join.on.iter().map(|(left, right)| (right.clone(), left.clone())).collect();
        let swapped = Join { on, join_type: join.join_type.swap(), ..join.clone() };
        shaped_like(LogicalPlan::Join(with_sides(&swapped, join.right.clone(), join.left.clone())?), &plan)
    }

    /// Returns `None` if there are too many relations, or their columns cannot be told apart.
    fn ordered_block(&mut self, plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
        let mut block = Block::default();
        block.add(plan);
        let mut schemas = block.relations.iter().map(|relation| relation.schema().as_ref());
        if block.relations.len() > Set::BITS as usize
            || schemas.try_fold(datafusion::common::DFSchema::empty(), |all, own| all.join(own)).is_err()
        {
            return Ok(None);
        }
        let rows = Vec::from_iter(block.relations.iter().map(|relation| self.estimates.rows(relation)));
        let key = |key: &Expr| {
            let relation = block.needs(key);
            let at = relation.ilog2() as usize;
            (relation, domain(&block.relations[at], rows[at], key))
        };
        let graph = Graph {
            classes: block.classes.iter().map(|class| class.iter().map(key).collect()).collect(),
            conditions: block.conditions.iter().map(|condition| block.needs(condition)).collect(),
            rows,
        };
        let Some(tree) = graph.best() else { return Ok(None) };
        self.largest_build = self.largest_build.max(tree.largest_build());
        block.relations = block.relations.into_iter().map(|relation| self.ordered(relation)).collect::<Result<_>>()?;
        shaped_like(block.plan(&tree, &mut block.conditions.clone())?, plan).map(Some)
    }

    /// IN or EXISTS above inner joins, moved down to the one relation that it tests if the subquery is the smaller.
    fn lowered(&self, plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
        let LogicalPlan::Join(test @ Join { join_type: JoinType::LeftSemi, .. }) = plan else { return Ok(None) };
        let LogicalPlan::Join(below @ Join { join_type: JoinType::Inner, .. }) = unprojected(&test.left) else {
            return Ok(None);
        };
        let mut tested: Vec<_> =
            test.on.iter().map(|(key, _)| key).chain(&test.filter).flat_map(Expr::column_refs).collect();
        tested.retain(|column| test.left.schema().has_column(column));
        let mut sides = [below.left.clone(), below.right.clone()];
        let has_all = |side: &&mut Arc<LogicalPlan>| tested.iter().all(|column| side.schema().has_column(column));
        let Some(side) = sides.iter_mut().find(has_all) else { return Ok(None) };
        let Ok(moved) = with_sides(test, side.clone(), test.right.clone()).map(LogicalPlan::Join) else {
            return Ok(None);
        };
        *side = match self.lowered(&moved)? {
            Some(lower) => lower.into(),
            None if self.estimates.rows(&test.right) < self.estimates.rows(side) => moved.into(),
            None => return Ok(None),
        };
        let [left, right] = sides;
        shaped_like(LogicalPlan::Join(with_sides(below, left, right)?), plan).map(Some)
    }
}
