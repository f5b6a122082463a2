//! Finding the joins and groupings whose rows all meet within their partitions.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, JoinType, LogicalPlan, LogicalPlanBuilder};
use longshore_store::Kin;

use crate::query::scan::collocated::Collocated;
use crate::query::scan::{StoredTable, is_of_one_row};

/// How the rows of a plan lie, if each partition can make its own.
struct Spread {
    partitions: usize,
    /// For each column of the distribution key, the positions of the plan's columns that equal it.
    key: Vec<(Kin, Vec<usize>)>,
    /// Whether it joins or groups.
    gains: bool,
}

/// The column whose values an expression has, in its own type or a wider one of its kin.
fn column_of(expression: &Expr, schema: &DFSchema) -> Option<usize> {
    let digits = |ty: &DataType| match *ty {
        DataType::Int16 => Some((5, 0)),
        DataType::Int32 => Some((10, 0)),
        DataType::Int64 => Some((19, 0)),
        DataType::Decimal128(precision, scale) => Some((precision as i8 - scale, scale)),
        _ => None,
    };
    match expression {
        Expr::Column(column) => schema.maybe_index_of_column(column),
        Expr::Alias(alias) => column_of(&alias.expr, schema),
        Expr::Cast(cast) => {
            let (from, to) = (digits(&cast.expr.get_type(schema).ok()?)?, digits(&expression.get_type(schema).ok()?)?);
            column_of(&cast.expr, schema).filter(|_| from.1 <= to.1)
        }
        _ => None,
    }
}

impl Spread {
    /// That of a plan whose first columns are these expressions of another's.
    fn through(mut self, expressions: &[Expr], input: &DFSchema) -> Self {
        for (_, columns) in &mut self.key {
            *columns = (0..expressions.len())
                .filter(|&at| column_of(&expressions[at], input).is_some_and(|own| columns.contains(&own)))
                .collect();
        }
        self
    }

    fn of(plan: &LogicalPlan) -> Option<Self> {
        plan.expressions().iter().all(is_of_one_row).then_some(())?;
        match plan {
            LogicalPlan::TableScan(scan) if scan.fetch.is_none() => {
                let (stored, columns) = (StoredTable::of(scan)?, plan.schema().columns());
                let table = &stored.snapshot.table;
                let own = |&key: &usize| {
                    (
                        Kin::of(table.columns[key].ty),
                        (0..columns.len()).filter(|&at| stored.position(&columns[at]) == Some(key)).collect(),
                    )
                };
                let key = table.distribution_key().filter(|_| table.partitions > 1)?.iter().map(own).collect();
                Some(Self { partitions: table.partitions, key, gains: false })
            }
            LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) => Self::of(plan.inputs()[0]),
            LogicalPlan::Projection(own) => Some(Self::of(&own.input)?.through(&own.expr, own.input.schema())),
            LogicalPlan::Aggregate(own) if !own.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) => {
                let spread = Self { gains: true, ..Self::of(&own.input)?.through(&own.group_expr, own.input.schema()) };
                spread.key.iter().all(|(_, columns)| !columns.is_empty()).then_some(spread)
            }
            LogicalPlan::Join(join) if !join.null_aware => {
                let (left, right, width) =
                    (Self::of(&join.left)?, Self::of(&join.right)?, join.left.schema().fields().len());
                let pair = |(own, theirs): &(Expr, Expr)| {
                    column_of(own, join.left.schema()).zip(column_of(theirs, join.right.schema()))
                };
                let pairs = Vec::from_iter(join.on.iter().filter_map(pair));
                let joined = |((kin, own), (other, theirs)): ((Kin, Vec<usize>), (Kin, Vec<usize>))| {
                    (kin == other && pairs.iter().any(|(a, b)| own.contains(a) && theirs.contains(b))).then_some(())?;
                    let behind = theirs.iter().map(|at| width + at);
                    // The side that an outer join fills with NULLs no longer says where a row is.
                    let columns = match join.join_type {
                        JoinType::Inner => own.into_iter().chain(behind).collect(),
                        JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => own,
                        JoinType::Right => behind.collect(),
                        JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => theirs,
                        JoinType::Full => Vec::new(),
                    };
                    Some((kin, columns))
                };
                ((left.partitions, left.key.len()) == (right.partitions, right.key.len())).then_some(())?;
                Some(Self {
                    partitions: left.partitions,
                    key: left.key.into_iter().zip(right.key).map(joined).collect::<Option<_>>()?,
                    gains: true,
                })
            }
            _ => None,
        }
    }
}

/// A plan in which each largest such part is a table of its own.
pub fn isolate(plan: LogicalPlan) -> Result<LogicalPlan> {
    let replace = |node: LogicalPlan| {
        let Some(Spread { partitions, .. }) = Spread::of(&node).filter(|spread| spread.gains) else {
            return Ok(Transformed::no(node));
        };
        let own = node.schema().clone();
        let field = |(at, field): (usize, &Arc<Field>)| {
            Field::clone(field).with_name(format!("{} #{at}", field.name())).with_nullable(true)
        };
        let schema = Arc::new(Schema::new(Vec::from_iter(own.fields().iter().enumerate().map(field))));
        let table = LogicalPlanBuilder::scan(
            "collocated",
            provider_as_source(Arc::new(Collocated { plan: node, partitions, schema })),
            None,
        )?;
        let named = table.schema().columns().into_iter().zip(own.iter());
        let named = Vec::from_iter(
            named.map(|(column, (table, field))| Expr::Column(column).alias_qualified(table.cloned(), field.name())),
        );
        Ok(Transformed::new(table.project(named)?.build()?, true, TreeNodeRecursion::Jump))
    };
    Ok(plan.transform_down_with_subqueries(replace)?.data)
}
