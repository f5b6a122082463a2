//! Running a subquery for all values of the columns outside it at once. Those values become further columns of its rows,
//! and each of its operators keeps the rows of different values apart.

use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinConstraint, JoinType, plan_err};
use datafusion::error::Result;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, ExprFunctionExt, FetchType, Join, Limit, LogicalPlan, LogicalPlanBuilder, SkipType,
    Union, ident, lit, when,
};

use super::references::{has_column, outer_columns, replace_in_subqueries, replace_own};
use crate::query::rules::{columns_of, map_named, with_columns};

/// The distinct values of some columns.
pub struct Domain {
    /// What tells its names from those of other domains.
    number: usize,
    outer: Vec<(FieldRef, Column)>,
    rows: LogicalPlan,
}

/// Whether a plan gives the same values each time that it is run. Sums of floats depend on the order of their rows.
fn is_repeatable(plan: &LogicalPlan, has_floats: bool) -> Result<bool> {
    use LogicalPlan::*;
    let search = plan.apply_with_subqueries(|node| {
        let varies = matches!(node, Limit(_) | Window(_) | Distinct(self::Distinct::On(_)))
            || has_floats && matches!(node, Aggregate(_))
            || node.expressions().iter().any(Expr::is_volatile);
        Ok(if varies { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    Ok(search != TreeNodeRecursion::Stop)
}

fn same(left: Expr, right: Expr) -> Expr {
    datafusion::logical_expr::binary_expr(left, datafusion::logical_expr::Operator::IsNotDistinctFrom, right)
}

/// The first of two values that is not NULL.
fn either(first: Expr, second: Expr) -> Result<Expr> {
    when(first.clone().is_null(), second).otherwise(first)
}

impl Domain {
    /// `domains` counts those of the whole plan.
    pub fn of(mut source: &LogicalPlan, columns: Vec<Column>, domains: &mut usize) -> Result<Self> {
        while let LogicalPlan::Window(window) = source
            && columns.iter().all(|column| has_column(&window.input, column))
        {
            source = &window.input;
        }
        let field = |column: Column| Ok((source.schema().qualified_field_from_column(&column)?.1.clone(), column));
        let outer = columns.into_iter().map(field).collect::<Result<Vec<_>>>()?;
        if !is_repeatable(source, outer.iter().any(|(field, _)| field.data_type().is_floating()))? {
            return plan_err!(
                "this subquery needs the rows outside it twice, and those could differ, as they come from a limit, \
                 a window, a random value or a sum of floats; put them into a table first"
            );
        }
        *domains += 1;
        let mut domain = Self { number: *domains, outer, rows: LogicalPlan::default() };
        let values =
            domain.outer.iter().zip(domain.names("")).map(|((_, own), name)| Expr::from(own.clone()).alias(name));
        domain.rows = LogicalPlan::Distinct(Distinct::All(with_columns(source.clone(), values)?.into()));
        Ok(domain)
    }

    /// A name that no other column has.
    pub fn name(&self, role: &str) -> String {
        format!("\touter {} {role}", self.number)
    }

    fn names(&self, prefix: &str) -> impl Iterator<Item = String> {
        (0..self.outer.len()).map(move |at| self.name(&format!("{prefix}{at}")))
    }

    pub fn columns(&self) -> impl Iterator<Item = Expr> {
        self.names("").map(ident)
    }

    /// The condition that a row's values are those of the columns outside, as `refer` names them.
    pub fn matches(&self, refer: fn(&FieldRef, &Column) -> Expr) -> Expr {
        let pairs = self.columns().zip(&self.outer).map(|(own, (field, column))| same(own, refer(field, column)));
        pairs.reduce(Expr::and).unwrap_or(lit(true))
    }

    fn is_used_by(&self, plan: &LogicalPlan) -> Result<bool> {
        Ok(outer_columns(plan)?.iter().any(|column| self.outer.iter().any(|(_, own)| own == column)))
    }

    /// The rows of a plan for each value, with that value after the plan's own columns.
    pub fn run(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let columns = columns_of(&plan).into_iter().chain(self.columns());
        if !self.is_used_by(&plan)? {
            return LogicalPlanBuilder::from(plan).cross_join(self.rows.clone())?.build();
        }
        let rows = match self.bind(plan)? {
            LogicalPlan::Projection(own) => {
                with_columns(self.run_shared(own.input)?, own.expr.into_iter().chain(self.columns()))?
            }
            LogicalPlan::SubqueryAlias(own) => {
                let renamed = columns_of(&own.input).into_iter().zip(own.schema.iter());
                let renamed = renamed.map(|(item, (table, field))| item.alias_qualified(table.cloned(), field.name()));
                with_columns(self.run_shared(own.input.clone())?, renamed.chain(self.columns()))?
            }
            LogicalPlan::Union(own) => {
                let inputs = own.inputs.into_iter().map(|input| self.run_shared(input).map(Arc::new));
                let all = LogicalPlan::Union(Union::try_new_with_loose_types(inputs.collect::<Result<_>>()?)?);
                let names = own.schema.columns().into_iter().chain(self.names("").map(Column::from_name));
                let named = columns_of(&all).into_iter().zip(names);
                with_columns(all, named.map(|(item, name)| item.alias_qualified(name.relation, name.name)))?
            }
            // Rows have an order only for a limit.
            LogicalPlan::Sort(own) => self.run_shared(own.input)?,
            LogicalPlan::Limit(own) => self.limit(own)?,
            LogicalPlan::Aggregate(own) => self.aggregate(own)?,
            LogicalPlan::Join(own) => self.join(own)?,
            plan @ (LogicalPlan::Filter(_)
            | LogicalPlan::Window(_)
            | LogicalPlan::Distinct(Distinct::All(_))
            | LogicalPlan::Subquery(_)) => {
                let plan = plan.map_children(|input| self.run(input).map(Transformed::yes))?.data;
                map_named(plan, |expression| self.partition_windows(expression))?.recompute_schema()?
            }
            other => return plan_err!("a subquery cannot refer to the columns outside it in {}", other.display()),
        };
        with_columns(rows, columns)
    }

    fn run_shared(&self, plan: Arc<LogicalPlan>) -> Result<LogicalPlan> {
        self.run(Arc::unwrap_or_clone(plan))
    }

    /// Has one node's expressions read the domain's columns, in place of those outside.
    fn bind(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let inputs = Vec::from_iter(plan.inputs().into_iter().cloned());
        let own = |column: &Column| self.outer.iter().zip(self.names("")).find(|((_, own), _)| own == column);
        map_named(plan, |expression| {
            let expression = replace_own(expression, &mut |column| own(column).map(|(_, name)| ident(name)))?;
            replace_in_subqueries(expression, &inputs, &mut |column| {
                own(column).map(|((field, _), name)| Expr::OuterReferenceColumn(field.clone(), Column::from_name(name)))
            })
        })
    }

    fn partition_windows(&self, expression: Expr) -> Result<Expr> {
        let part = |mut part: Expr| {
            if let Expr::WindowFunction(call) = &mut part {
                call.params.partition_by.extend(self.columns());
            }
            Ok(Transformed::yes(part))
        };
        Ok(expression.transform_up(part)?.data)
    }

    /// Numbers the rows of each value.
    fn limit(&self, limit: Limit) -> Result<LogicalPlan> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) = (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return plan_err!("the limit of this subquery must be a number");
        };
        let (rows, order) = match self.bind(LogicalPlan::clone(&limit.input))? {
            // This one leaves out the columns that are there only to be sorted by.
            LogicalPlan::Projection(own) => {
                let rows = self.limit(Limit { input: own.input, ..limit })?;
                return with_columns(rows, own.expr.into_iter().chain(self.columns()));
            }
            LogicalPlan::Sort(own) => (own.input, own.expr),
            _ => (limit.input, Vec::new()),
        };
        let (place, numbering) = (self.name("place"), row_number().partition_by(self.columns().collect()));
        let numbering = if order.is_empty() { numbering } else { numbering.order_by(order) };
        let last = fetch.map_or(u64::MAX, |fetch| fetch.saturating_add(skip) as u64);
        LogicalPlanBuilder::from(self.run_shared(rows)?)
            .window([numbering.build()?.alias(&place)])?
            .filter(ident(&place).gt(lit(skip as u64)).and(ident(&place).lt_eq(lit(last))))?
            .build()
    }

    fn aggregate(&self, Aggregate { input, group_expr, aggr_expr, schema, .. }: Aggregate) -> Result<LogicalPlan> {
        if matches!(group_expr[..], [Expr::GroupingSet(_)]) {
            return plan_err!("a subquery with ROLLUP, CUBE or GROUPING SETS cannot refer to the columns outside it");
        }
        let (has_groups, keys) = (!group_expr.is_empty(), group_expr.into_iter().chain(self.columns()).collect());
        let totals =
            LogicalPlan::Aggregate(Aggregate::try_new(self.run_shared(input)?.into(), keys, aggr_expr.clone())?);
        if has_groups {
            return Ok(totals);
        }
        // A value without rows has totals too, and its count is 0.
        let (totals, alike) = self.set_apart(totals, schema.columns())?;
        let all = LogicalPlanBuilder::from(self.rows.clone()).join_on(totals, JoinType::Left, [alike])?.build()?;
        let total = |(call, field): (Expr, &FieldRef)| match call.unalias_nested().data {
            Expr::AggregateFunction(call)
                if let Ok(empty) = call.func.default_value(field.data_type())
                    && !empty.is_null() =>
            {
                Ok(either(ident(field.name()), lit(empty))?.alias(field.name()))
            }
            _ => Ok(ident(field.name())),
        };
        let totals = aggr_expr.into_iter().zip(schema.fields()).map(total).collect::<Result<Vec<_>>>()?;
        with_columns(all, totals.into_iter().chain(self.columns()))
    }

    /// Renames the values of the right side of a join, and returns the condition that they are those of the left.
    fn set_apart(&self, right: LogicalPlan, own: Vec<Column>) -> Result<(LogicalPlan, Expr)> {
        let renamed = self.columns().zip(self.names("right ")).map(|(value, name)| value.alias(name));
        let alike = self.columns().zip(self.names("right ")).map(|(value, name)| same(value, ident(name)));
        let right = with_columns(right, own.into_iter().map(Expr::Column).chain(renamed))?;
        Ok((right, alike.reduce(Expr::and).unwrap_or(lit(true))))
    }

    fn join(&self, mut join: Join) -> Result<LogicalPlan> {
        let (kind, columns) = (join.join_type, join.schema.columns().into_iter().map(Expr::Column));
        (join.left, join.join_constraint) = (self.run_shared(join.left)?.into(), JoinConstraint::On);
        if matches!(kind, JoinType::Right | JoinType::Full) || self.is_used_by(&join.right)? {
            let own = join.right.schema().columns();
            let (right, alike) = self.set_apart(self.run_shared(join.right)?, own)?;
            (join.right, join.filter) = (right.into(), Some(join.filter.into_iter().fold(alike, Expr::and)));
        }
        let value = |(left, right): (String, String)| match kind {
            JoinType::Right | JoinType::Full => Ok(either(ident(&left), ident(right))?.alias(left)),
            _ => Ok(ident(left)),
        };
        let values = self.names("").zip(self.names("right ")).map(value).collect::<Result<Vec<_>>>()?;
        with_columns(LogicalPlan::Join(join).recompute_schema()?, columns.chain(values))
    }
}
