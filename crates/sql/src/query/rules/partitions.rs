//! DBPARTITIONNUM, which takes any column of a table and gives the partition of that column's row.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::optimizer::AnalyzerRule;

use super::map_named;
use crate::query::scan::{PARTITION, StoredTable};

const NAME: &str = "dbpartitionnum";
const MISUSED: &str = "DBPARTITIONNUM takes a column of a table that its own SELECT names, before any grouping";

/// The function, and the rule that puts a hidden column in the place of each call.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct PartitionNumber(Signature);

impl Default for PartitionNumber {
    fn default() -> Self {
        Self(Signature::any(1, Volatility::Immutable))
    }
}

impl ScalarUDFImpl for PartitionNumber {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int64)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        plan_err!("{MISUSED}")
    }
}

fn argument_of(expression: &Expr) -> Option<&Expr> {
    if let Expr::ScalarFunction(call) = expression { call.args.first().filter(|_| call.name() == NAME) } else { None }
}

impl AnalyzerRule for PartitionNumber {
    fn name(&self) -> &str {
        NAME
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let mut is_called = false;
        plan.apply_with_subqueries(|node| {
            node.apply_expressions(|expression| {
                is_called |= expression.exists(|part| Ok(argument_of(part).is_some()))?;
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        let rewrite = |node: LogicalPlan| {
            if let LogicalPlan::TableScan(scan) = &node
                && let Some(table) = StoredTable::of(scan)
            {
                let source = provider_as_source(Arc::new(table.with_partitions()));
                return LogicalPlanBuilder::scan(scan.table_name.clone(), source, None)?.build().map(Transformed::yes);
            }
            let schema = merge_schema(&node.inputs());
            let hidden = |part: Expr| match argument_of(&part).map(Expr::try_as_col) {
                None => Ok(Transformed::no(part)),
                Some(column) => match column.map(|column| Column::new(column.relation.clone(), PARTITION)) {
                    Some(column) if schema.has_column(&column) => Ok(Transformed::yes(Expr::Column(column))),
                    _ => plan_err!("{MISUSED}"),
                },
            };
            map_named(node, |expression| Ok(expression.transform_up(hidden)?.data))?
                .recompute_schema()
                .map(Transformed::yes)
        };
        if is_called { plan.transform_up_with_subqueries(rewrite).map(|rewritten| rewritten.data) } else { Ok(plan) }
    }
}
