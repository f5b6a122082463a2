//! A scan's filter, as steps that each narrow a group's rows.
//!
//! Steps that cannot fail run first, the one that has been removing rows most cheaply before the others. The rest
//! keep the order in which they were written, so that `b <> 0 AND a / b > 1` divides by no zero.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr,
};
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr::{PhysicalExprRef, conjunction, split_conjunction};
use datafusion::physical_plan::joins::HashTableLookupExpr;
use longshore_core::Shape;
use longshore_store::{GroupScan, Members, Pattern, Test};

use super::StoredTable;
use super::keys::{keys_of, like_pattern};
use crate::query::arrays::{cast, external, planner_batch};
use crate::query::failure;

/// An optional step that removes less than this share of its rows is only tried on every so many groups.
const WORTHWHILE: (f64, usize) = (0.3, 17);

/// An expression that gets only the columns that it reads.
#[derive(Clone)]
pub struct Formula {
    pub columns: Vec<usize>,
    schema: SchemaRef,
    expression: PhysicalExprRef,
}

/// The values that a join has for some columns.
pub type KeySets = BTreeMap<usize, Arc<Members>>;

enum Action {
    OfColumn(Test),
    OfRow(Formula),
}

struct Step {
    action: Action,
    is_safe: bool,
    /// Whether another step or an operator applies it anyway.
    is_optional: bool,
    tried: AtomicU64,
    removed: AtomicU64,
    nanos: AtomicU64,
}

#[derive(Default)]
pub struct Conditions {
    steps: Vec<Step>,
    pub columns: BTreeSet<usize>,
}

fn columns_of(expression: &PhysicalExprRef) -> Vec<usize> {
    collect_columns(expression).iter().map(Column::index).collect::<BTreeSet<_>>().into_iter().collect()
}

fn is_safe(condition: &PhysicalExprRef) -> bool {
    use Operator::*;
    let may_fail = |part: &PhysicalExprRef| {
        let operator = part.downcast_ref::<BinaryExpr>().map(BinaryExpr::op);
        Ok(!(matches!(operator, Some(And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq))
            || part.is::<Column>()
            || part.is::<Literal>()
            || part.is::<InListExpr>()
            || part.is::<IsNullExpr>()
            || part.is::<IsNotNullExpr>()
            || part.is::<NotExpr>()
            || part.is::<LikeExpr>()
            || part.is::<HashTableLookupExpr>()))
    };
    condition.exists(may_fail).is_ok_and(|may_fail| !may_fail)
}

/// What a condition on several columns demands of one of them.
fn implied(condition: &PhysicalExprRef, column: usize) -> Option<PhysicalExprRef> {
    if columns_of(condition) == [column] {
        return is_safe(condition).then(|| condition.clone());
    }
    let binary = condition.downcast_ref::<BinaryExpr>().filter(|binary| binary.op().is_logic_operator())?;
    match (implied(binary.left(), column), implied(binary.right(), column)) {
        (Some(left), Some(right)) => Some(Arc::new(BinaryExpr::new(left, *binary.op(), right))),
        (left, right) => left.or(right).filter(|_| *binary.op() == Operator::And),
    }
}

impl Formula {
    pub fn new(table: &StoredTable, expression: PhysicalExprRef) -> Result<Self> {
        let columns = columns_of(&expression);
        let field = |&column: &usize| table.schema.field(column).clone().with_nullable(true);
        let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
        Ok(Self { expression: reassign_expr_columns(expression, &schema)?, columns, schema })
    }

    /// Its expression over all the table's columns.
    pub fn over(&self, table: &StoredTable) -> Result<PhysicalExprRef> {
        reassign_expr_columns(self.expression.clone(), &table.schema)
    }

    fn of_arrays(&self, columns: Vec<ArrayRef>, rows: usize) -> longshore_core::Result<ArrayRef> {
        let evaluate = || self.expression.evaluate(&planner_batch(&self.schema, columns, rows)?)?.into_array(rows);
        evaluate().map_err(failure)
    }

    /// Its value in each wanted row.
    pub fn evaluate(&self, scan: &mut GroupScan) -> longshore_core::Result<ArrayRef> {
        self.of_arrays(scan.batch(&self.columns)?.columns, scan.len())
    }
}

fn is_true(values: &ArrayRef) -> longshore_core::Result<BooleanBuffer> {
    let values = cast(values, &DataType::Boolean).map_err(failure)?;
    let bits = values.as_boolean().values();
    Ok(values.nulls().map_or(bits.clone(), |nulls| bits & nulls.inner()))
}

fn test_of(table: &StoredTable, column: usize, condition: PhysicalExprRef) -> Result<Test> {
    let (ty, snapshot) = (table.ty(column), &table.snapshot);
    let (keys, is_exact) = keys_of(&condition, ty);
    let pattern = like_pattern(&condition).and_then(|(pattern, is_negated)| Pattern::new(pattern, is_negated));
    let formula = Formula::new(table, condition)?;
    let evaluate = move |values: ArrayRef| is_true(&formula.of_arrays(vec![values.clone()], values.len())?);
    let test = Test::new(column, ty, Box::new(evaluate)).with_keys(keys, is_exact).with_pattern(pattern);
    Ok(if test.is_comparison() {
        test
    } else {
        test.with_bounds(snapshot.bounds(column).map_err(external)?, snapshot.rows())
    })
}

impl Conditions {
    /// With `join_keys` they are optional: an operator above has passed them down, and they only save it work.
    pub fn new(table: &StoredTable, filters: &[PhysicalExprRef], join_keys: Option<&KeySets>) -> Result<Self> {
        let are_optional = join_keys.is_some();
        let (mut conditions, mut of_column, mut others) = (Self::default(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for part in filters.iter().flat_map(split_conjunction).filter(|part| !are_optional || is_safe(part)) {
            let columns = columns_of(part);
            match columns[..] {
                // A column's comparisons become one test of ranges.
                [column] if are_optional || keys_of(part, table.ty(column)).1 => {
                    of_column.entry(column).or_default().push(part.clone());
                }
                [column] => others.push((Action::OfColumn(test_of(table, column, part.clone())?), is_safe(part))),
                _ => {
                    for (column, demand) in columns.iter().filter_map(|&column| Some((column, implied(part, column)?)))
                    {
                        conditions.add(Action::OfColumn(test_of(table, column, demand)?), true, true);
                    }
                    others.push((Action::OfRow(Formula::new(table, part.clone())?), is_safe(part)));
                }
            }
            conditions.columns.extend(columns);
        }
        for (column, parts) in of_column {
            let test = test_of(table, column, conjunction(parts))?;
            let test = match join_keys.and_then(|keys| keys.get(&column)) {
                Some(members) => test.with_members(members.clone()),
                None => test,
            };
            conditions.add(Action::OfColumn(test), true, are_optional);
        }
        others.into_iter().for_each(|(action, is_safe)| conditions.add(action, is_safe, are_optional));
        conditions.steps.sort_by_key(|step| match &step.action {
            _ if !step.is_safe => 4,
            Action::OfColumn(test) if test.is_comparison() => 0,
            Action::OfColumn(test) if table.ty(test.column()).shape() == Shape::Ints => 1,
            Action::OfColumn(_) => 2,
            Action::OfRow(_) => 3,
        });
        Ok(conditions)
    }

    fn add(&mut self, action: Action, is_safe: bool, is_optional: bool) {
        let (tried, removed, nanos) = Default::default();
        self.steps.push(Step { action, is_safe, is_optional, tried, removed, nanos });
    }

    /// Empties a scan that the page map rules out.
    pub fn skip(&self, scan: &mut GroupScan) -> longshore_core::Result<()> {
        self.steps.iter().try_for_each(|step| match &step.action {
            Action::OfColumn(test) => scan.skip(test).map(drop),
            Action::OfRow(_) => Ok(()),
        })
    }

    /// Keeps the rows of the table's `group`th group that pass all of some conditions.
    pub fn apply<'a>(
        all: impl IntoIterator<Item = &'a Self>,
        scan: &mut GroupScan,
        group: usize,
    ) -> longshore_core::Result<()> {
        let mut steps = Vec::new();
        for conditions in all {
            conditions.skip(scan)?;
            steps.extend(
                conditions.steps.iter().filter(|step| step.is_worthwhile() || group.is_multiple_of(WORTHWHILE.1)),
            );
        }
        steps.sort_by_cached_key(|step| (!step.is_safe, step.price()));
        steps.into_iter().try_for_each(|step| if scan.is_empty() { Ok(()) } else { step.apply(scan) })
    }
}

impl Step {
    fn is_worthwhile(&self) -> bool {
        !self.is_optional || self.removed.load(Relaxed) as f64 >= WORTHWHILE.0 * self.tried.load(Relaxed) as f64
    }

    /// What removing a row has cost, in picoseconds. A step that has not been needed yet stays behind.
    fn price(&self) -> u64 {
        match self.is_safe && self.tried.load(Relaxed) > 0 {
            true => self.nanos.load(Relaxed).saturating_mul(1000) / (self.removed.load(Relaxed) + 1),
            false => u64::MAX,
        }
    }

    fn apply(&self, scan: &mut GroupScan) -> longshore_core::Result<()> {
        let (before, start) = (scan.len(), Instant::now());
        match &self.action {
            Action::OfColumn(test) => scan.filter(test)?,
            Action::OfRow(formula) => is_true(&formula.evaluate(scan)?).and_then(|passed| scan.keep(&passed))?,
        }
        self.nanos.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        self.removed.fetch_add((before - scan.len()) as u64, Relaxed);
        self.tried.fetch_add(before as u64, Relaxed);
        Ok(())
    }
}
