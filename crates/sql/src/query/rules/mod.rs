//! Where DataFusion would give another value than Db2, or a wrong one, these rules change the plan first.

mod arithmetic;
mod casts;
mod comparisons;
mod correlation;
mod dependencies;
mod durations;
mod equijoins;
mod function;
mod keys;
mod membership;
mod moments;
mod multisets;
mod numbers;
mod partitions;
mod patterns;
mod pushdown;
mod shortcuts;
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
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, ScalarUDF};
use datafusion::optimizer::analyzer::resolve_grouping_function::ResolveGroupingFunction;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::optimizer::{AnalyzerRule, Optimizer, OptimizerRule};
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

pub use self::arithmetic::checked_operator;
pub use self::dependencies::ForgetDependencies;
use self::partitions::PartitionNumber;
pub use self::pushdown::GuardedPushdown;

pub fn install(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    let rules: Vec<Arc<dyn AnalyzerRule + Send + Sync>> = vec![
        Arc::new(PartitionNumber::default()),
        Arc::new(ResolveGroupingFunction::new()),
        Arc::new(Rewrite { name: "sets", plan: rewrite_sets, expression: |part, _| Ok(part) }),
        Arc::new(correlation::Correlation),
        Arc::new(Rewrite { name: "exact_operands", plan: comparisons::rewrite_plan, expression: before_coercion }),
        Arc::new(correlation::OuterTypes),
        Arc::new(TypeCoercion::new()),
        Arc::new(Rewrite { name: "exact_results", plan: keys::rewrite, expression: after_coercion }),
    ];
    let own = [
        function::OPAQUE,
        casts::TEXT_OF,
        casts::REAL_OF,
        correlation::SOLE,
        moments::START_OF,
        patterns::LIKE_PATTERN,
    ];
    let functions =
        own.map(ScalarUDF::from).into_iter().chain([durations::duration(), PartitionNumber::default().into()]);
    builder.scalar_functions().get_or_insert_default().extend(functions.map(Arc::new));
    builder.expr_planners().get_or_insert_default().push(Arc::new(comparisons::OpaqueComparisons));
    builder.relation_planners().get_or_insert_default().push(Arc::new(ForgetDependencies));
    let mut physical = PhysicalOptimizer::new().rules;
    // Scans have taken their filters by now, so only those of run time are left to pass down.
    physical.retain(|rule| !rule.name().starts_with("FilterPushdown"));
    physical.insert(physical.len() - 1, Arc::new(GuardedPushdown));
    physical.insert(0, Arc::new(sorts::KeepSorts));
    builder
        .with_analyzer_rules(rules)
        .with_optimizer_rules(optimizer_rules())
        .with_physical_optimizer_rules(physical)
        .with_type_planner(Arc::new(comparisons::MicrosecondTimestamps))
}

fn optimizer_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    let mut rules: Vec<Arc<dyn OptimizerRule + Send + Sync>> = Vec::new();
    for rule in Optimizer::new().rules {
        if dependencies::READERS.contains(&rule.name()) {
            rules.push(Arc::new(ForgetDependencies));
        }
        rules.push(if rule.name() == equijoins::PlainKeys.name() { Arc::new(equijoins::PlainKeys) } else { rule });
    }
    rules
}

fn rewrite_sets(plan: LogicalPlan) -> Result<LogicalPlan> {
    membership::spell_out(multisets::count_copies(plan)?)
}

fn before_coercion(expression: Expr, schema: &DFSchema) -> Result<Expr> {
    let mut expression = comparisons::rewrite(expression, schema)?;
    patterns::rewrite(&mut expression)?;
    moments::rewrite(&mut expression, schema)?;
    numbers::round_exactly(&mut expression, schema)?;
    arithmetic::widen_sums(expression, schema)
}

fn after_coercion(expression: Expr, schema: &DFSchema) -> Result<Expr> {
    let mut expression = casts::rewrite(expression, schema)?;
    numbers::equate_zeros(&mut expression, schema)?;
    arithmetic::check_overflow(shortcuts::prevent(expression, schema)?, schema)
}

fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

fn with_columns(plan: LogicalPlan, items: impl IntoIterator<Item = Expr>) -> Result<LogicalPlan> {
    Projection::try_new(items.into_iter().collect(), plan.into()).map(LogicalPlan::Projection)
}

/// Rewrites a node's expressions, which keep their names.
fn map_named(node: LogicalPlan, mut rewrite: impl FnMut(Expr) -> Result<Expr>) -> Result<LogicalPlan> {
    let names = NamePreserver::new(&node);
    let named = |expression: Expr| Ok(Transformed::yes(names.save(&expression).restore(rewrite(expression)?)));
    Ok(node.map_expressions(named)?.data)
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
            let schema = merge_schema(&node.inputs());
            let part = |part| (self.expression)(part, &schema).map(Transformed::yes);
            let node = map_named(node, |expression| Ok(expression.transform_up(part)?.data))?;
            (self.plan)(node)?.recompute_schema().map(Transformed::yes)
        });
        Ok(rewritten?.data)
    }
}
