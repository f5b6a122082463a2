//! The tables and views that a statement names, and its plan over them.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::{
    CatalogProvider, MemoryCatalogProvider, MemoryCatalogProviderList, MemorySchemaProvider, TableProvider,
};
use datafusion::common::ResolvedTableReference;
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::parser::Statement as Parsed;
use longshore_core::{Error, Name, Result, TableName};
use longshore_store::{Budget, Database, Snapshot, View};

use super::names::Names;
use super::scan::StoredTable;
use super::state::{CATALOG, Engine};
use super::{failure, syntax, syscat};
use crate::{Session, Statement, statements};

/// The catalog in which a table has its row numbers as a last column.
pub const EDITED: &str = "EDITED";

const DEEPEST_VIEW: usize = 32;

/// Each table is opened once, so all its uses see the same rows.
pub struct Relations<'a> {
    pub(super) state: SessionState,
    pub(super) runtime: Arc<tokio::runtime::Runtime>,
    pub(super) budget: Budget,
    session: &'a Session,
    database: Option<Arc<Database>>,
    /// The columns of what has been opened.
    opened: HashMap<ResolvedTableReference, Vec<Name>>,
    /// The views that are being planned, outermost first.
    within: Vec<TableName>,
}

impl<'a> Relations<'a> {
    pub fn new(session: &'a Session) -> Result<Self> {
        let (budget, mut opened) = (session.resources.budget()?, session.opened.lock());
        if !opened.as_deref().is_some_and(Database::is_current) {
            *opened = Database::open(&session.database)?.map(Arc::new);
        }
        let database = opened.clone();
        let Engine { state, runtime } = match session.engine.get() {
            Some(engine) => engine,
            None => Engine::new(budget).map(|engine| session.engine.get_or_init(|| engine)).map_err(failure)?,
        };
        let (mut state, runtime) = (state.clone(), runtime.clone());
        state.register_catalog_list(Arc::new(MemoryCatalogProviderList::new()));
        Ok(Self { state, runtime, budget, session, database, opened: HashMap::new(), within: Vec::new() })
    }

    /// A query's plan and headings.
    pub(super) fn plan(&mut self, statement: &Statement) -> Result<(LogicalPlan, Vec<String>)> {
        self.plan_in(statement, &self.session.schema)
    }

    fn plan_in(&mut self, statement: &Statement, schema: &Name) -> Result<(LogicalPlan, Vec<String>)> {
        let mut parse = |resolved: &Statement| {
            let parsed = Parsed::Statement(syntax::parse(resolved, schema)?.into());
            let mut columns = Vec::new();
            for reference in self.state.resolve_table_references(&parsed).map_err(failure)? {
                columns.extend(self.open(reference.resolve(CATALOG, &schema.identity()))?);
            }
            Ok::<_, Error>((parsed, Names::of(columns.iter())))
        };
        // Which tables there are decides what the other names mean.
        let plain = Names::default().resolve(statement);
        let (parsed, names) = parse(&plain)?;
        let resolved = names.resolve(statement);
        let parsed = if resolved.tokens == plain.tokens { parsed } else { parse(&resolved)?.0 };
        self.state.config_mut().options_mut().catalog.default_schema = schema.identity();
        let plan = futures::executor::block_on(self.state.statement_to_plan(parsed)).map_err(failure)?;
        let only_queries = datafusion::prelude::SQLOptions::new().with_allow_ddl(false).with_allow_dml(false);
        only_queries.with_allow_statements(false).verify_plan(&plan).map_err(failure)?;
        let headings = names.headings(plan.schema(), statement);
        Ok((plan, headings))
    }

    /// Makes a name known to the planner, and returns its columns.
    fn open(&mut self, reference: ResolvedTableReference) -> Result<Vec<Name>> {
        if let Some(columns) = self.opened.get(&reference) {
            return Ok(columns.clone());
        }
        let name =
            TableName { schema: Name::from_catalog(&reference.schema), name: Name::from_catalog(&reference.table) };
        let database = self.database.as_deref();
        let (columns, provider): (_, Arc<dyn TableProvider>) = if let Some(snapshot) =
            database.map_or(Ok(None), |database| database.snapshot_for(&name, true))?
        {
            let columns = snapshot.table.columns.iter().map(|column| column.name.clone()).collect();
            (columns, self.stored(snapshot, *reference.catalog == *EDITED)?)
        } else if let Some(view) = database.map_or(Ok(None), |database| database.view(&name))? {
            let (plan, _) = self.plan_view(&view).map_err(|error| error.within(format_args!("view {}", view.name)))?;
            (view.columns, Arc::new(ViewTable::new(plan, None)))
        } else {
            syscat::open(&name, database)?.ok_or_else(|| Error::no_table(&name, &self.session.database))?
        };
        self.register(&reference, provider).map_err(failure)?;
        Ok(self.opened.entry(reference).or_insert(columns).clone())
    }

    fn stored(&self, snapshot: Snapshot, has_row_numbers: bool) -> Result<Arc<dyn TableProvider>> {
        Ok(Arc::new(StoredTable::new(snapshot.readable()?, has_row_numbers, self.budget)?))
    }

    fn register(&self, name: &ResolvedTableReference, table: Arc<dyn TableProvider>) -> datafusion::error::Result<()> {
        let catalogs = self.state.catalog_list();
        let catalog = catalogs.catalog(&name.catalog).unwrap_or_else(|| Arc::new(MemoryCatalogProvider::new()));
        let schema = catalog.schema(&name.schema).unwrap_or_else(|| Arc::new(MemorySchemaProvider::new()));
        schema.register_table(name.table.to_string(), table)?;
        CatalogProvider::register_schema(&*catalog, &name.schema, schema)?;
        catalogs.register_catalog(name.catalog.to_string(), catalog);
        Ok(())
    }

    /// A view's plan, with its columns under their own names if it has any yet, and its query's headings.
    fn plan_view(&mut self, view: &View) -> Result<(LogicalPlan, Vec<String>)> {
        if self.within.iter().any(|outer| outer.is_same(&view.name)) || self.within.len() == DEEPEST_VIEW {
            return Err(Error::refused(format!("it refers to itself, or views are nested over {DEEPEST_VIEW} deep")));
        }
        let [statement] = &statements(&view.sql)?[..] else { return Err(Error::refused("it is not one query")) };
        self.within.push(view.name.clone());
        let (plan, headings) = self.plan_in(statement, &view.default_schema)?;
        self.within.pop();
        if view.columns.is_empty() {
            return Ok((plan, headings));
        }
        let mut unused = Vec::from_iter(headings.iter().zip(plan.schema().columns()));
        let renamed = |(at, name): (usize, &Name)| {
            let is_source = |heading: &str| view.sources.get(at).is_none_or(|own| own.eq_ignore_ascii_case(heading));
            let Some(found) = unused.iter().position(|(heading, _)| is_source(heading)) else {
                return Err(Error::refused(format!("its query no longer gives the column {name}; create it again")));
            };
            Ok(Expr::Column(unused.remove(found).1).alias(name.identity()))
        };
        let items = view.columns.iter().enumerate().map(renamed).collect::<Result<Vec<_>>>()?;
        let plan = LogicalPlanBuilder::from(plan).project(items).and_then(LogicalPlanBuilder::build);
        Ok((plan.map_err(failure)?, headings))
    }

    /// Tries a new view's query, and returns its headings.
    pub fn try_view(mut self, view: &View) -> Result<Vec<String>> {
        let (plan, headings) = self.plan_view(view)?;
        let options = self.state.config_options();
        self.state.analyzer().execute_and_check(plan, options, |_, _| {}).map(|_| headings).map_err(failure)
    }
}
