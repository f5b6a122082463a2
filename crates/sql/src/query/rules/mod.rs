//! Where DataFusion would give another value than Db2, or a wrong one, these rules change the plan first.

mod arithmetic;
mod comparisons;
mod durations;
mod membership;
mod numbers;
mod outer;
mod partitions;
mod pushdown;
mod sorts;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan, ScalarUDF};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::resolve_grouping_function::ResolveGroupingFunction;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

pub use self::arithmetic::checked_operator;
use self::partitions::PartitionNumber;
pub use self::pushdown::GuardedPushdown;

pub fn install(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    let rules: Vec<Arc<dyn AnalyzerRule + Send + Sync>> = vec![
        Arc::new(PartitionNumber::default()),
        Arc::new(ResolveGroupingFunction::new()),
        Arc::new(Rewrite { name: "unknown_membership", plan: membership::spell_out, expression: |part, _| Ok(part) }),
        Arc::new(Rewrite {
            name: "exact_comparisons",
            plan: comparisons::rewrite_plan,
            expression: comparisons::rewrite,
        }),
        Arc::new(Rewrite { name: "wide_sums", plan: Ok, expression: arithmetic::widen_sums }),
        Arc::new(outer::OuterTypes),
        Arc::new(TypeCoercion::new()),
        Arc::new(Rewrite { name: "checked_arithmetic", plan: Ok, expression: arithmetic::check_overflow }),
    ];
    builder
        .scalar_functions()
        .get_or_insert_default()
        .extend([durations::duration(), PartitionNumber::default().into()].map(Arc::new));
    builder.expr_planners().get_or_insert_default().push(Arc::new(comparisons::OpaqueComparisons));
    let mut physical = PhysicalOptimizer::new().rules;
    // Scans have taken their filters by now, so only those of run time are left to pass down.
    physical.retain(|rule| !rule.name().starts_with("FilterPushdown"));
    physical.insert(physical.len() - 1, Arc::new(GuardedPushdown));
    physical.insert(0, Arc::new(sorts::KeepSorts));
    builder
        .with_analyzer_rules(rules)
        .with_physical_optimizer_rules(physical)
        .with_type_planner(Arc::new(comparisons::MicrosecondTimestamps))
}

/// The function of a name that these rules make for operands of a type.
pub fn typed_function(name: &str, ty: &DataType) -> Option<ScalarUDF> {
    let checked = checked_operator(name).map(|operator| arithmetic::checked(operator, ty.clone()));
    checked.or_else(|| (name == comparisons::NORMALIZE).then(|| comparisons::normalizer(ty.clone())))
}

/// A rule that rewrites every expression of a plan and keeps its name.
#[derive(Debug)]
struct Rewrite {
    name: &'static str,
    /// Called for each node, after `expression`.
    plan: fn(LogicalPlan) -> Result<LogicalPlan>,
    /// Called for each expression, innermost first, with the columns that it can see.
    expression: fn(Expr, &DFSchema) -> Result<Expr>,
}

impl AnalyzerRule for Rewrite {
    fn name(&self) -> &str {
        self.name
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewritten = plan.transform_up_with_subqueries(|node| {
            let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
            let node = node.map_expressions(|expression| {
                let name = names.save(&expression);
                let expression =
                    expression.transform_up(|part| (self.expression)(part, &schema).map(Transformed::yes))?;
                Ok(expression.update_data(|expression| name.restore(expression)))
            })?;
            (self.plan)(node.data)?.recompute_schema().map(Transformed::yes)
        });
        Ok(rewritten?.data)
    }
}
