//! A table of partial aggregates: key columns of a stored table, and totals of the rows that have those keys.
//! Equal keys may come many times, so a plain aggregate has to follow.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, Decimal128Array, Float64Array, Int64Array, RecordBatch};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::is_not_null;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, TableType};
use datafusion::physical_plan::ExecutionPlan;
use longshore_core::{ColumnType, Shape, Values};
use longshore_store::{Fold, Folded, Function, GroupScan, Measure, Total};
use serde::{Deserialize, Serialize};

use super::StoredTable;
use super::conditions::Formula;
use super::exec::{Output, ScanExec};
use super::terms::{exact_type, term_of};
use crate::query::arrays::{as_type, cast, external, planner_batch, type_for};
use crate::query::failure;

/// More slots than this leave the cache, and a hash table is then no slower.
const MOST_SLOTS: u64 = 1 << 21;
/// So many groups, spread over the table, show whether its keys have slots.
const TRIED_GROUPS: usize = 3;

/// One column of totals. Without an argument it counts rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub function: Function,
    pub argument: Option<Expr>,
    pub ty: DataType,
}

#[derive(Debug)]
pub struct PartialTable {
    table: StoredTable,
    filters: Vec<Expr>,
    keys: Vec<usize>,
    parts: Vec<Part>,
    /// The columns that filters and arguments see.
    input: DFSchema,
    schema: SchemaRef,
}

/// How a scan makes the partial aggregates.
#[derive(Clone, Serialize, Deserialize)]
pub struct Aggregation {
    keys: Vec<(usize, ColumnType, (i64, i64))>,
    measures: Vec<Measure>,
    /// The general way to each measure's values, and their type.
    #[serde(skip)]
    pub formulas: Vec<(Formula, ColumnType)>,
    /// For each part, its measure and which function of that it is.
    parts: Vec<Option<(usize, usize)>>,
    most_slots: u64,
}

impl Part {
    /// The name of its column, if it is the one at `position`.
    pub fn name(&self, position: usize) -> String {
        format!("{:?}#{position}", self.function).to_lowercase()
    }

    /// The part for a function of an argument, unless the store cannot keep that.
    pub fn new(function: Function, argument: &Expr, input: &DFSchema) -> Option<Self> {
        let (ty, mut argument) = (argument.get_type(input).ok()?, argument);
        let is_widened = |operand: &Expr| {
            exact_type(operand, input).is_some_and(|own| match ty {
                DataType::Decimal256(_, scale) => own.scale() as i8 == scale && own.bounds() <= type_for(&ty).bounds(),
                _ => ty == DataType::Float64 && !matches!(own, ColumnType::Decimal { .. }),
            })
        };
        // Sums are exact anyway.
        if let (Function::Sum, Expr::Cast(cast)) = (function, argument)
            && is_widened(&cast.expr)
        {
            argument = &cast.expr;
        }
        let (function, ty) = match (function, exact_type(argument, input), ty) {
            (Function::Count, ..) if matches!(argument, Expr::Literal(value, _) if !value.is_null()) => {
                return Some(Self { function, argument: None, ty: DataType::Int64 });
            }
            (Function::Count, ..) => (function, DataType::Int64),
            (Function::Sum, None, DataType::Float64) => (Function::FloatSum, DataType::Float64),
            (Function::Sum, Some(_), DataType::Decimal256(_, scale)) => (function, DataType::Decimal256(60, scale)),
            (Function::Sum, Some(own), _) => {
                (function, DataType::Decimal128(ColumnType::MAX_DIGITS, own.scale() as i8))
            }
            (Function::Least | Function::Greatest, _, ty) if type_for(&ty).shape() == Shape::Ints => (function, ty),
            _ => return None,
        };
        let is_too_wide = matches!(argument.get_type(input).ok()?, DataType::Decimal256(..));
        (!is_too_wide).then(|| Self { function, argument: Some(argument.clone()), ty })
    }
}

impl PartialTable {
    /// Returns `None` if the keys take too many values to be worth it.
    pub fn new(
        table: StoredTable,
        filters: Vec<Expr>,
        keys: Vec<usize>,
        parts: Vec<Part>,
        input: DFSchema,
    ) -> Result<Option<Self>> {
        let total = |(at, part): (usize, &Part)| Field::new(part.name(at), part.ty.clone(), true);
        let fields = keys.iter().map(|&key| table.schema.field(key).clone()).chain(parts.iter().enumerate().map(total));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let partial = Self { table, filters, keys, parts, input, schema };
        let (fold, groups) = (partial.without_measures()?.fold(), partial.table.groups.len());
        for group in (0..groups).step_by(groups.div_ceil(TRIED_GROUPS).max(1)) {
            if !fold.suits(&mut partial.table.group_scan(group)).map_err(external)? {
                return Ok(None);
            }
        }
        Ok(Some(partial))
    }

    fn without_measures(&self) -> Result<Aggregation> {
        let (snapshot, budget) = (&self.table.snapshot, self.table.budget);
        let key = |&column: &usize| Ok((column, self.table.ty(column), snapshot.bounds(column).map_err(external)?));
        let bytes_per_slot = (8 + 24 * self.parts.len()) * budget.threads;
        Ok(Aggregation {
            keys: self.keys.iter().map(key).collect::<Result<_>>()?,
            most_slots: MOST_SLOTS.min((budget.memory / 4 / bytes_per_slot) as u64).min(snapshot.rows().max(1 << 12)),
            measures: Vec::new(),
            formulas: Vec::new(),
            parts: Vec::new(),
        })
    }
}

#[async_trait]
impl TableProvider for PartialTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        state: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (mut aggregation, mut arguments) = (self.without_measures()?, Vec::new());
        for Part { function, argument, .. } in &self.parts {
            let Some(argument) = argument else {
                aggregation.parts.push(None);
                continue;
            };
            let measure = arguments.iter().position(|known| *known == argument).unwrap_or(arguments.len());
            if measure == arguments.len() {
                arguments.push(argument);
                let formula = Formula::new(&self.table, self.table.compile(argument, state)?)?;
                aggregation.formulas.push((formula, type_for(&argument.get_type(&self.input)?)));
                let column = argument.try_as_col().and_then(|column| self.table.position(column));
                let term = term_of(argument, &self.table, &self.input);
                aggregation.measures.push(Measure { term, column, functions: Vec::new() });
            }
            let functions = &mut aggregation.measures[measure].functions;
            let known = functions.iter().position(|known| known == function);
            aggregation.parts.push(Some((measure, known.unwrap_or(functions.len()))));
            functions.extend(known.is_none().then_some(*function));
        }
        let output = Output::Aggregates(aggregation.into());
        Ok(Arc::new(ScanExec::new(&self.table, &self.filters, output, self.schema(), state)?))
    }
}

impl Aggregation {
    pub fn key_columns(&self) -> Vec<usize> {
        self.keys.iter().map(|key| key.0).collect()
    }

    pub fn measured_columns(&self) -> impl Iterator<Item = usize> {
        self.formulas.iter().flat_map(|(formula, _)| formula.columns.clone())
    }

    pub fn fold(&self) -> Fold {
        Fold::new(self.keys.clone(), self.measures.clone(), self.most_slots)
    }

    /// Takes a scan's rows, and gives what is ready.
    pub fn add(&self, fold: &mut Fold, scan: &mut GroupScan, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        let evaluate = |scan: &mut GroupScan, measure: usize| {
            let (formula, ty) = &self.formulas[measure];
            Ok((*ty, as_type(&formula.evaluate(scan)?, *ty).map_err(failure)?))
        };
        fold.add(scan, &evaluate).map_err(external)?;
        let mut batches = self.take_finished(fold, schema)?;
        if !scan.is_empty() {
            batches.push(self.single_rows(scan, schema)?);
        }
        Ok(batches)
    }

    pub fn finish(&self, fold: &mut Fold, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        fold.finish().map_err(external)?;
        self.take_finished(fold, schema)
    }

    fn take_finished(&self, fold: &mut Fold, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        fold.finished.drain(..).map(|folded| self.groups(folded, schema)).collect()
    }

    fn groups(&self, Folded { keys, rows, measures }: Folded, schema: &SchemaRef) -> Result<RecordBatch> {
        let mut columns = keys.columns;
        for (part, field) in self.parts.iter().zip(&schema.fields()[self.keys.len()..]) {
            let Some((measure, function)) = *part else {
                columns.push(Arc::new(Int64Array::from(rows.clone())));
                continue;
            };
            let ((present, totals), ty) = (&measures[measure], self.formulas[measure].1);
            let nulls = present.contains(&0).then(|| NullBuffer::from_iter(present.iter().map(|&count| count > 0)));
            let totals: ArrayRef = match totals[function].clone() {
                Total::Ints(counts) if self.measures[measure].functions[function] == Function::Count => {
                    Arc::new(Int64Array::from(counts))
                }
                Total::Ints(keys) => Values::Ints(keys.into()).into_array(ty, nulls).map_err(external)?,
                Total::Floats(sums) => Arc::new(Float64Array::new(sums.into(), nulls)),
                Total::Wide(sums) => {
                    let sums = Decimal128Array::new(sums.into(), nulls);
                    Arc::new(sums.with_precision_and_scale(ColumnType::MAX_DIGITS, ty.scale() as i8)?)
                }
            };
            columns.push(cast(&totals, field.data_type())?);
        }
        planner_batch(schema, columns, keys.rows)
    }

    /// Each row as a group of its own.
    fn single_rows(&self, scan: &mut GroupScan, schema: &SchemaRef) -> Result<RecordBatch> {
        let mut columns = scan.batch(&self.key_columns()).map_err(external)?.columns;
        let values = self.formulas.iter().map(|(formula, _)| formula.evaluate(scan).map_err(external));
        let values = values.collect::<Result<Vec<_>>>()?;
        for (part, field) in self.parts.iter().zip(&schema.fields()[self.keys.len()..]) {
            let totals: ArrayRef = match *part {
                None => Arc::new(Int64Array::from_value(1, scan.len())),
                Some((measure, function)) if self.measures[measure].functions[function] == Function::Count => {
                    Arc::new(is_not_null(&values[measure])?)
                }
                Some((measure, _)) => values[measure].clone(),
            };
            columns.push(cast(&totals, field.data_type())?);
        }
        planner_batch(schema, columns, scan.len())
    }
}
