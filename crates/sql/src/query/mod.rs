//! Running a query on DataFusion.

mod arithmetic;
mod comparisons;
mod expression;
mod names;
mod numbers;
mod provider;
mod results;
mod rewrite;
mod syntax;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::catalog::{CatalogProvider, MemoryCatalogProvider, MemorySchemaProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::{SQLOptions, SessionConfig};
use datafusion::sql::parser::Statement as Parsed;
use futures::StreamExt;
use longshore_core::{Column, Error, Name, Result, TableName};
use longshore_store::{Budget, Database, Snapshot};

pub use self::expression::compile;
use self::names::Names;
use self::provider::StoredTable;
use crate::{ResultSink, Session, Statement};

const CATALOG: &str = "LONGSHORE";

/// The tables that a query names, by schema and name as it spells them.
type Tables = HashMap<(String, String), Arc<Snapshot>>;

pub fn execute(statement: &Statement, session: &Session, sink: &mut dyn ResultSink) -> Result<()> {
    let budget = session.resources.budget()?;
    let (database, mut state, mut tables) =
        (Database::open(&session.database)?, new_state(budget, &session.schema).map_err(failure)?, Tables::new());
    let mut parse = |names: &Names| {
        let parsed = Parsed::Statement(syntax::parse(&names.resolve(statement))?.into());
        open_tables(&parsed, &state, database.as_ref(), session, &mut tables)?;
        Ok::<_, Error>((parsed, Names::of(tables.values().map(|snapshot| &snapshot.table))))
    };
    // Which tables there are decides what the other names mean.
    let (_, names) = parse(&Names::default())?;
    let (parsed, _) = parse(&names)?;
    register(&state, tables, budget).map_err(failure)?;

    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(budget.threads).build();
    runtime.map_err(|error| Error::io("start threads", error))?.block_on(async {
        let plan = state.statement_to_plan(parsed).await.map_err(failure)?;
        SQLOptions::new()
            .with_allow_ddl(false)
            .with_allow_dml(false)
            .with_allow_statements(false)
            .verify_plan(&plan)
            .map_err(failure)?;
        if keeps_load_order(&plan) {
            state.config_mut().options_mut().execution.target_partitions = 1;
        }
        state.mark_start_execution();
        let physical = state.create_physical_plan(&plan).await.map_err(failure)?;
        let mut batches = execute_stream(physical, state.task_ctx()).map_err(failure)?;
        // A query that fails at once prints no header.
        let mut next = batches.next().await.transpose().map_err(failure)?;
        let explains = matches!(plan, LogicalPlan::Explain(_) | LogicalPlan::Analyze(_));
        let headings = if explains { vec!["plan".into()] } else { names.headings(plan.schema(), statement) };
        let column =
            |(heading, field): (&String, &FieldRef)| Column::new(Name::from_label(heading), results::type_of(field));
        sink.begin(&headings.iter().zip(batches.schema().fields()).map(column).collect::<Vec<_>>())?;
        while let Some(batch) = next {
            let rows = results::typed(&batch).map_err(failure)?;
            sink.rows(&if explains { results::lines_of_plans(&rows)? } else { rows })?;
            next = batches.next().await.transpose().map_err(failure)?;
        }
        sink.end()
    })
}

fn new_state(budget: Budget, schema: &Name) -> datafusion::error::Result<SessionState> {
    let mut config = SessionConfig::new()
        .with_target_partitions(budget.threads)
        .with_default_catalog_and_schema(CATALOG, schema.identity());
    let parser = &mut config.options_mut().sql_parser;
    (parser.enable_ident_normalization, parser.parse_float_as_decimal, parser.map_string_types_to_utf8view) =
        (false, true, false);
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(FairSpillPool::new(budget.memory))).build_arc()?;
    let builder = SessionStateBuilder::new().with_config(config).with_runtime_env(runtime).with_default_features();
    let rules: Vec<Arc<dyn datafusion::optimizer::AnalyzerRule + Send + Sync>> = vec![
        Arc::new(datafusion::optimizer::analyzer::resolve_grouping_function::ResolveGroupingFunction::new()),
        Arc::new(rewrite::Rewrite {
            name: "exact_comparisons",
            plan: comparisons::rewrite_plan,
            expression: comparisons::rewrite,
        }),
        Arc::new(rewrite::Rewrite { name: "wide_sums", plan: Ok, expression: arithmetic::widen_sums }),
        Arc::new(TypeCoercion::new()),
        Arc::new(rewrite::Rewrite { name: "checked_arithmetic", plan: Ok, expression: arithmetic::check_overflow }),
    ];
    Ok(builder.with_analyzer_rules(rules).with_type_planner(Arc::new(comparisons::MicrosecondTimestamps)).build())
}

fn open_tables(
    parsed: &Parsed,
    state: &SessionState,
    database: Option<&Database>,
    session: &Session,
    tables: &mut Tables,
) -> Result<()> {
    for reference in state.resolve_table_references(parsed).map_err(failure)? {
        let key =
            (reference.schema().map_or_else(|| session.schema.identity(), str::to_owned), reference.table().to_owned());
        if tables.contains_key(&key) {
            continue;
        }
        let name = TableName { schema: Name::quoted(&key.0), name: Name::quoted(&key.1) };
        let snapshot = database.map(|database| database.snapshot(&name)).transpose()?.flatten();
        let missing = || Error::no_table(&reference, &session.database);
        tables.insert(key, snapshot.ok_or_else(missing)?.into());
    }
    Ok(())
}

fn register(state: &SessionState, tables: Tables, budget: Budget) -> datafusion::error::Result<()> {
    let catalog = MemoryCatalogProvider::new();
    for ((schema, name), snapshot) in tables {
        let provider = catalog.schema(&schema).unwrap_or_else(|| Arc::new(MemorySchemaProvider::new()));
        provider.register_table(name, Arc::new(StoredTable::new(snapshot, budget.threads)))?;
        catalog.register_schema(&schema, provider)?;
    }
    state.catalog_list().register_catalog(CATALOG.into(), Arc::new(catalog));
    Ok(())
}

/// Whether a query only picks rows and columns, and so must give them in load order.
fn keeps_load_order(plan: &LogicalPlan) -> bool {
    use LogicalPlan::*;
    use datafusion::common::tree_node::TreeNode;
    let reorders = |node: &LogicalPlan| matches!(node, Aggregate(_) | Join(_) | Sort(_) | Window(_) | Distinct(_));
    plan.apply(|node| Ok(if reorders(node) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue }))
        .is_ok_and(|end| end == TreeNodeRecursion::Continue)
}

fn failure(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::ResourcesExhausted(detail) => Error::refused(format!(
            "the query needs more than --memory allows: {}",
            detail.lines().next().unwrap_or_default()
        )),
        root => Error::refused(root.message()),
    }
}
