//! A scan as it travels to an executor.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlan;
use longshore_core::ColumnType;
use longshore_core::cluster::{decode, encode};
use longshore_store::{Budget, Packed};
use serde::{Deserialize, Serialize};

use super::StoredTable;
use super::conditions::Formula;
use super::exec::{Output, ScanExec};
use super::partial::Aggregation;
use crate::query::arrays::external;

type Plan = Arc<dyn ExecutionPlan>;

/// A scan, taken apart into what DataFusion can encode and the rest.
pub struct PortableScan {
    /// The rest.
    pub facts: Vec<u8>,
    /// Its filters, and then the arguments of its aggregates.
    pub expressions: Vec<PhysicalExprRef>,
    /// The columns that those see.
    pub input: SchemaRef,
    /// Those that it gives.
    pub output: SchemaRef,
}

#[derive(Serialize, Deserialize)]
enum Gives {
    Columns(Vec<usize>, Option<usize>),
    /// With the type of each argument.
    Aggregates(Aggregation, Vec<ColumnType>),
}

/// If a plan is a scan, one of consecutive groups for each of its partitions.
pub fn pieces(plan: &Plan) -> Option<Vec<Plan>> {
    let (scan, count) = (plan.downcast_ref::<ScanExec>()?, plan.properties().partitioning.partition_count());
    let bound = |piece: usize| scan.table.groups.len() * piece / count;
    Some((0..count).map(|piece| Arc::new(scan.of_groups(bound(piece)..bound(piece + 1))) as _).collect())
}

impl PortableScan {
    /// Returns `None` for any other operator.
    pub fn of(plan: &Plan) -> Result<Option<Self>> {
        let Some(ScanExec { table, filters, output, .. }) = plan.downcast_ref() else { return Ok(None) };
        let mut expressions = filters.clone();
        let gives = match output {
            Output::Columns { columns, limit } => Gives::Columns(columns.clone(), *limit),
            Output::Aggregates(aggregation) => {
                for (formula, _) in &aggregation.formulas {
                    expressions.push(formula.over(table)?);
                }
                Gives::Aggregates(
                    Aggregation::clone(aggregation),
                    aggregation.formulas.iter().map(|(_, ty)| *ty).collect(),
                )
            }
        };
        let shares = plan.properties().partitioning.partition_count();
        let facts =
            table.snapshot.pack(&table.groups).and_then(|rows| encode(&(rows, gives, shares))).map_err(external)?;
        Ok(Some(Self { facts, expressions, input: table.schema.clone(), output: plan.schema() }))
    }

    /// The scan again, for one core.
    pub fn into_plan(self) -> Result<Plan> {
        let Self { facts, mut expressions, input, output: schema } = self;
        let (rows, gives, shares): (Packed, Gives, usize) = decode(&facts).map_err(external)?;
        let (snapshot, groups) = rows.into_groups().map_err(external)?;
        // What depends on the memory has been settled by the coordinator.
        let table = StoredTable {
            snapshot: snapshot.into(),
            groups: groups.into(),
            schema: input,
            budget: Budget { threads: 1, memory: 0 },
        };
        let output = match gives {
            Gives::Columns(columns, limit) => Output::Columns { columns, limit },
            Gives::Aggregates(mut aggregation, types) => {
                let arguments = expressions.split_off(expressions.len().saturating_sub(types.len()));
                for (argument, ty) in arguments.into_iter().zip(types) {
                    aggregation.formulas.push((Formula::new(&table, argument)?, ty));
                }
                Output::Aggregates(aggregation.into())
            }
        };
        Ok(Arc::new(ScanExec::compiled(table, expressions, output, schema, shares)?))
    }
}
