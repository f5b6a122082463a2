//! Splitting an aggregate over one table into partial totals, which its scan makes from codes, and a final one.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{max, min, sum};
use datafusion::logical_expr::expr::{AggregateFunction, Case};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, TableScan, cast, lit, when};
use longshore_store::Function;

use crate::query::scan::partial::{Part, PartialTable};
use crate::query::scan::{StoredTable, is_of_one_row};

/// The scan that a plan only renames and computes columns of, and some of the plan's expressions in the scan's terms.
pub fn at_scan(plan: &LogicalPlan, expressions: Vec<Expr>) -> Option<(&TableScan, Vec<Expr>)> {
    let (input, meanings) = match plan {
        LogicalPlan::TableScan(scan) => return Some((scan, expressions)),
        LogicalPlan::Projection(projection) => (&projection.input, projection.expr.clone()),
        LogicalPlan::SubqueryAlias(alias) => {
            (&alias.input, alias.input.schema().columns().into_iter().map(Expr::Column).collect())
        }
        _ => return None,
    };
    let inline = |part: Expr| match &part {
        Expr::Column(column) => {
            Ok(Transformed::yes(meanings[plan.schema().index_of_column(column)?].clone().unalias()))
        }
        _ => Ok(Transformed::no(part)),
    };
    let inlined = expressions.into_iter().map(|expression| Some(expression.transform_up(inline).ok()?.data));
    at_scan(input, inlined.collect::<Option<_>>()?)
}

struct Split<'a> {
    input: &'a DFSchema,
    /// Expressions whose columns have to be keys.
    keyed: Vec<Expr>,
    parts: Vec<Part>,
    /// The functions of the final aggregate.
    finals: Vec<Expr>,
}

impl Split<'_> {
    /// Adds a function to the final aggregate, and returns the column that it makes.
    fn finally(&mut self, function: Expr) -> Expr {
        let position = self.finals.iter().position(|known| *known == function).unwrap_or(self.finals.len());
        self.finals.extend((position == self.finals.len()).then_some(function));
        Expr::Column(Column::from_name(format!("total#{position}")))
    }

    /// The total of a function over all partial ones, and the type of those.
    fn total(&mut self, function: Function, argument: &Expr) -> Option<(Expr, DataType)> {
        let part = Part::new(function, argument, self.input)?;
        let position = self.parts.iter().position(|known| *known == part).unwrap_or(self.parts.len());
        let (column, ty) = (Expr::Column(Column::from_name(part.name(position))), part.ty.clone());
        self.parts.extend((position == self.parts.len()).then_some(part));
        let merge = match function {
            Function::Least => min,
            Function::Greatest => max,
            _ => sum,
        };
        Some((self.finally(merge(column)), ty))
    }

    /// How to compute an aggregate function from the final aggregate's columns.
    fn outcome(&mut self, expression: &Expr) -> Option<Expr> {
        let Expr::AggregateFunction(call @ AggregateFunction { func, params }) = expression else { return None };
        let is_extreme = matches!(func.name(), "min" | "max");
        let plain = match (&params.args[..], &params.filter) {
            _ if params.distinct || !params.order_by.is_empty() => None,
            ([argument], None) => Some(argument.clone()),
            ([argument], Some(filter)) => {
                Some(Expr::Case(Case::new(None, vec![(filter.clone(), argument.clone().into())], None)))
            }
            _ => None,
        };
        let outcome = plain.and_then(|argument| match func.name() {
            "min" => Some(self.total(Function::Least, &argument)?.0),
            "max" => Some(self.total(Function::Greatest, &argument)?.0),
            "sum" => Some(self.total(Function::Sum, &argument)?.0),
            "count" => {
                let (count, _) = self.total(Function::Count, &argument)?;
                when(count.clone().is_null(), lit(0i64)).otherwise(count).ok()
            }
            "avg" => {
                let (sum, ty) = self.total(Function::Sum, &argument)?;
                let counted = Part::new(Function::Sum, &argument, self.input)?.argument?;
                let (count, _) = self.total(Function::Count, &counted)?;
                Some(match ty {
                    _ if expression.get_type(self.input).ok()?.is_floating() => {
                        cast(sum, DataType::Float64) / cast(count, DataType::Float64)
                    }
                    DataType::Decimal256(..) => sum / cast(count, DataType::Decimal256(19, 0)),
                    _ => sum / cast(count, DataType::Decimal128(19, 0)),
                })
            }
            _ => None,
        });
        // What repeated rows do not change can be computed from the keys.
        outcome.or_else(|| {
            (is_extreme || params.distinct).then(|| self.keyed.push(expression.clone()))?;
            Some(self.finally(Expr::AggregateFunction(call.clone())))
        })
    }
}

/// The same result as an aggregate's, with most of the work done in the scan, if that can be.
pub fn in_scan(plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    let LogicalPlan::Aggregate(aggregate) = plan else { return Ok(None) };
    let expressions =
        aggregate.group_expr.iter().chain(&aggregate.aggr_expr).map(|own| own.clone().unalias_nested().data);
    let Some((scan, expressions)) = at_scan(&aggregate.input, expressions.collect()) else { return Ok(None) };
    let is_plain = |expression: &Expr| is_of_one_row(expression) && !matches!(expression, Expr::GroupingSet(_));
    let Some(table) = StoredTable::of(scan).filter(|_| scan.fetch.is_none() && expressions.iter().all(is_plain)) else {
        return Ok(None);
    };
    let (groups, functions) = expressions.split_at(aggregate.group_expr.len());
    let mut split =
        Split { input: &scan.projected_schema, keyed: groups.to_vec(), parts: Vec::new(), finals: Vec::new() };
    let outcomes: Option<Vec<_>> = functions.iter().map(|function| split.outcome(function)).collect();
    let keys: Option<BTreeSet<_>> =
        split.keyed.iter().flat_map(Expr::column_refs).map(|key| table.position(key)).collect();
    let Some((outcomes, keys)) = outcomes.zip(keys) else { return Ok(None) };
    let (keys, input) = (keys.into_iter().collect(), split.input.clone());
    let Some(partial) = PartialTable::new(table, scan.filters.clone(), keys, split.parts, input)? else {
        return Ok(None);
    };

    let named = |kind: &str, expressions: Vec<Expr>| -> Vec<_> {
        expressions
            .into_iter()
            .enumerate()
            .map(|(at, expression)| match expression {
                // Filters from above pass an aggregate only if its keys keep their names.
                Expr::Column(_) if groups.iter().filter(|key| **key == expression).count() == 1 => expression,
                _ => expression.alias(format!("{kind}#{at}")),
            })
            .collect()
    };
    let merged = LogicalPlanBuilder::scan(scan.table_name.clone(), provider_as_source(Arc::new(partial)), None)?
        .aggregate(named("key", groups.to_vec()), named("total", split.finals))?;
    let keys = merged.schema().columns().into_iter().take(groups.len()).map(Expr::Column);
    let restored = keys.chain(outcomes).zip(plan.schema().iter()).map(|(outcome, (table, field))| {
        Ok(outcome.cast_to(field.data_type(), merged.schema())?.alias_qualified(table.cloned(), field.name()))
    });
    let restored = restored.collect::<Result<Vec<_>>>()?;
    merged.project(restored)?.build().map(Some)
}
