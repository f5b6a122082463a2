//! Comparing as Db2 does, where DataFusion would not.
//!
//! Constants compared with dates and times are read as a load reads them, and CHAR ignores trailing
//! blanks. DECFLOAT and timestamps finer than microseconds are only bytes to DataFusion, so they
//! may be compared, sorted, grouped, joined and counted, and anything else is an error.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, FixedSizeBinaryArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, TypePlanner};
use datafusion::logical_expr::{
    ColumnarValue, Distinct, Expr, ExprSchemable, LogicalPlan, Operator, Projection, ScalarUDF, Volatility, create_udf,
    lit,
};
use datafusion::sql::sqlparser::ast;
use longshore_core::ColumnType;
use longshore_core::decfloat::{self, DecFloat};
use longshore_formats::text::{Conventions, Printer, read_value};

use super::correlation::SOLE;
use super::{moments, numbers};
use crate::query::arrays::{as_type, external, for_planner, type_for, type_of};

pub const NORMALIZE: &str = "normalize_decfloat";

/// Plans TIMESTAMP in microseconds. DataFusion's nanoseconds end in the year 2262.
#[derive(Debug)]
pub struct MicrosecondTimestamps;

impl TypePlanner for MicrosecondTimestamps {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        let ty = match sql_type {
            ast::DataType::Timestamp(None, zone) => DataType::Timestamp(
                TimeUnit::Microsecond,
                matches!(zone, ast::TimezoneInfo::WithTimeZone | ast::TimezoneInfo::Tz).then(|| "+00:00".into()),
            ),
            ast::DataType::Time(None, ast::TimezoneInfo::None) => ColumnType::Time.arrow(),
            _ => return Ok(None),
        };
        Ok(Some(Field::new("", ty, true).into()))
    }
}

/// Aligns comparisons of opaque types as they are planned, since a select list needs its types before any rule runs.
#[derive(Debug)]
pub struct OpaqueComparisons;

impl ExprPlanner for OpaqueComparisons {
    fn plan_binary_op(&self, mut raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use ast::BinaryOperator::*;
        let has_opaque =
            || [&raw.left, &raw.right].iter().any(|operand| type_in(operand, schema).is_some_and(is_opaque));
        if matches!(raw.op, Eq | NotEq | Lt | LtEq | Gt | GtEq) && has_opaque() {
            align(vec![&mut raw.left, &mut raw.right], schema)?;
        }
        Ok(PlannerResult::Original(raw))
    }
}

pub fn type_in(expression: &Expr, schema: &DFSchema) -> Option<ColumnType> {
    let (_, field) = expression.to_field(schema).ok()?;
    // Nanoseconds come only from DataFusion's own functions, and it handles them itself.
    (!matches!(field.data_type(), DataType::Timestamp(TimeUnit::Nanosecond, _))).then(|| type_of(&field))
}

fn is_opaque(ty: ColumnType) -> bool {
    matches!(ty.arrow(), DataType::FixedSizeBinary(_))
}

fn unsupported<T>(ty: ColumnType, place: &dyn std::fmt::Display) -> Result<T> {
    plan_err!("{ty} values can be compared, sorted, grouped, joined and counted, but not used as in {place}")
}

/// The text of a constant other than NULL.
pub fn constant_text(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Negative(operand) => {
            constant_text(operand).filter(|text| !text.starts_with('-')).map(|text| format!("-{text}"))
        }
        Expr::Cast(cast) if cast.field.data_type() == &DataType::Float64 => constant_text(&cast.expr),
        Expr::Cast(cast)
            if type_of(&cast.field).is_moment() && matches!(*cast.expr, Expr::Literal(ScalarValue::Utf8(_), _)) =>
        {
            constant_text(&cast.expr)
        }
        Expr::Literal(value, _) => {
            let ty = type_for(&value.data_type());
            Printer::new(ty, &as_type(&value.to_array().ok()?, ty).ok()?, &Conventions::PLAIN).text(0)
        }
        _ => None,
    }
}

/// A constant of the widest type of the same kind as `ty`. A timestamp without a zone is in UTC.
pub fn constant(ty: ColumnType, text: &str) -> Result<Expr> {
    let ty = match ty {
        ColumnType::DecFloat { .. } => ColumnType::DecFloat { digits: 34 },
        ColumnType::Timestamp { precision, zoned } => {
            ColumnType::Timestamp { precision: if precision > 6 { 12 } else { 6 }, zoned }
        }
        _ => ty,
    };
    let value =
        read_value(ty, text).or_else(|error| read_value(ty, &format!("{text}Z")).map_err(|_| external(error)))?;
    Ok(lit(ScalarValue::try_from_array(&for_planner(value), 0)?))
}

/// A DECFLOAT in the one form that equal values share, so that bytes compare as values do.
fn normalized(expression: Expr, schema: &DFSchema) -> Expr {
    let Some(ty @ ColumnType::DecFloat { .. }) = type_in(&expression, schema) else { return expression };
    if matches!(&expression, Expr::ScalarFunction(call) if call.name() == NORMALIZE) {
        return expression;
    }
    normalizer(ty.arrow()).call(vec![expression])
}

pub fn normalizer(ty: DataType) -> ScalarUDF {
    let normalize = |arguments: &[ColumnarValue]| {
        let values = arguments[0].to_array(1)?;
        let normal =
            values.as_fixed_size_binary().iter().map(|bytes| Some(DecFloat::decode(bytes?)?.normalized().encode()));
        Ok(ColumnarValue::Array(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(
            normal,
            decfloat::BYTES as i32,
        )?)))
    };
    create_udf(NORMALIZE, vec![ty.clone()], ty, Volatility::Immutable, Arc::new(normalize))
}

/// Gives operands that must share a type the one that loses nothing, where DataFusion would choose another.
fn unify(operands: &mut [&mut Expr], schema: &DFSchema) -> Result<()> {
    numbers::prefer_floats(operands, schema).and_then(|()| moments::prefer_timestamps(operands, schema))
}

/// Brings the operands of a comparison to one form.
fn align(mut operands: Vec<&mut Expr>, schema: &DFSchema) -> Result<()> {
    numbers::align(&mut operands, schema)?;
    moments::prefer_timestamps(&mut operands, schema)?;
    let types: Vec<_> = operands.iter().map(|operand| type_in(operand, schema)).collect();
    let of_columns =
        operands.iter().zip(&types).filter(|(operand, _)| constant_text(operand).is_none()).filter_map(|(_, ty)| *ty);
    let special = of_columns.clone().chain(types.iter().flatten().copied()).find(|&ty| is_opaque(ty));
    let Some(ty) = special.or(of_columns.clone().find(|&ty| ty.is_moment() || ty.ignores_trailing_blanks())) else {
        return Ok(());
    };
    for (operand, own) in operands.iter_mut().zip(types) {
        let is_text = own.is_some_and(ColumnType::is_text);
        match constant_text(operand) {
            Some(text) if ty.ignores_trailing_blanks() && is_text => **operand = lit(text.trim_end_matches(' ')),
            _ if own.is_some_and(|own| own.arrow() == ty.arrow())
                || matches!(operand, Expr::Literal(ScalarValue::Null, _)) => {}
            Some(text) if is_opaque(ty) || is_text => **operand = constant(ty, &text)?,
            None if is_opaque(ty) => return unsupported(ty, &format_args!("a comparison with {operand}")),
            _ => {}
        }
        **operand = normalized(std::mem::take(*operand), schema);
    }
    Ok(())
}

pub fn rewrite(mut expression: Expr, schema: &DFSchema) -> Result<Expr> {
    use Operator::*;
    match &mut expression {
        Expr::BinaryExpr(binary)
            if matches!(binary.op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom) =>
        {
            align(vec![&mut binary.left, &mut binary.right], schema)?;
        }
        Expr::Between(between) => align(vec![&mut between.expr, &mut between.low, &mut between.high], schema)?,
        Expr::InList(list) => {
            align([&mut *list.expr].into_iter().chain(&mut list.list).collect(), schema)?;
            numbers::add_both_zeros(list, schema)?;
        }
        Expr::Case(case) => {
            if let Some(operand) = &mut case.expr {
                align(
                    [&mut **operand]
                        .into_iter()
                        .chain(case.when_then_expr.iter_mut().map(|(when, _)| &mut **when))
                        .collect(),
                    schema,
                )?;
            }
            let mut results: Vec<_> = case
                .when_then_expr
                .iter_mut()
                .map(|(_, then)| &mut **then)
                .chain(case.else_expr.as_deref_mut())
                .collect();
            unify(&mut results, schema)?;
            if let Some(ty) = results.iter().find_map(|result| type_in(result, schema).filter(|&ty| is_opaque(ty))) {
                return unsupported(ty, &"the result of a CASE");
            }
        }
        Expr::Cast(cast) if matches!(*cast.expr, Expr::Literal(ScalarValue::Utf8(Some(_)), _)) => {
            let (ty, text) = (type_of(&cast.field), constant_text(&cast.expr).unwrap_or_default());
            if ty.is_moment() && ty.arrow() == *cast.field.data_type() {
                let finer = if let ColumnType::Timestamp { zoned, .. } = ty {
                    ColumnType::Timestamp { precision: 12, zoned }
                } else {
                    ty
                };
                return constant(ty, &text).or_else(|_| constant(finer, &text));
            } else if ty == ColumnType::Double {
                // DataFusion would make a number that is out of range infinite, or zero.
                constant(ty, &text)?;
            }
        }
        Expr::AggregateFunction(call) if matches!(call.func.name(), "count" | "min" | "max") => {
            if call.params.distinct {
                call.params.args = std::mem::take(&mut call.params.args)
                    .into_iter()
                    .map(|argument| normalized(argument, schema))
                    .collect();
            }
        }
        // CURRENT TIMESTAMP has microseconds, as in Db2.
        Expr::ScalarFunction(call) if call.name() == "now" => {
            return expression.cast_to(&ColumnType::timestamp(6).arrow(), schema);
        }
        Expr::ScalarFunction(call) if call.name() == "current_time" => {
            return expression.cast_to(&ColumnType::Time.arrow(), schema);
        }
        Expr::ScalarFunction(call) if [NORMALIZE, SOLE.name].contains(&call.name()) => {}
        Expr::WindowFunction(call)
            if !call.params.args.iter().any(|argument| type_in(argument, schema).is_some_and(is_opaque)) =>
        {
            let ordered = call.params.order_by.iter_mut().map(|key| &mut key.expr);
            for key in call.params.partition_by.iter_mut().chain(ordered) {
                *key = normalized(std::mem::take(key), schema);
            }
        }
        Expr::Alias(_) | Expr::IsNull(_) | Expr::IsNotNull(_) => {}
        other => {
            let subquery = if let Expr::InSubquery(test) = &*other {
                test.subquery.subquery.schema().fields().first().map(|field| type_of(field))
            } else {
                None
            };
            let mut opaque = subquery.filter(|&ty| is_opaque(ty));
            other.apply_children(|child| {
                opaque = opaque.or(type_in(child, schema).filter(|&ty| is_opaque(ty)));
                Ok(TreeNodeRecursion::Continue)
            })?;
            opaque.map_or(Ok(()), |ty| unsupported(ty, &other.human_display()))?;
            match other {
                Expr::BinaryExpr(binary) => unify(&mut [&mut binary.left, &mut binary.right], schema)?,
                Expr::ScalarFunction(call) => unify(&mut call.args.iter_mut().collect::<Vec<_>>(), schema)?,
                Expr::InSubquery(test) => {
                    numbers::refuse_mix(type_in(&test.expr, schema).into_iter().chain(subquery), "IN with a subquery")?
                }
                _ => {}
            }
        }
    }
    Ok(expression)
}

/// Normalizes DECFLOATs where a plan node itself compares them.
pub fn rewrite_plan(mut plan: LogicalPlan) -> Result<LogicalPlan> {
    let under_its_name = |expression: Expr, schema: &DFSchema| match type_in(&expression, schema) {
        Some(ColumnType::DecFloat { .. }) => {
            let (table, name) = expression.qualified_name();
            normalized(expression, schema).alias_qualified(table, name)
        }
        _ => expression,
    };
    let has_decfloat = |input: &LogicalPlan| {
        input.schema().fields().iter().any(|field| matches!(type_of(field), ColumnType::DecFloat { .. }))
    };
    match &mut plan {
        LogicalPlan::Sort(sort) => sort
            .expr
            .iter_mut()
            .for_each(|key| key.expr = normalized(std::mem::take(&mut key.expr), sort.input.schema())),
        LogicalPlan::Aggregate(aggregate) => aggregate
            .group_expr
            .iter_mut()
            .for_each(|key| *key = under_its_name(std::mem::take(key), aggregate.input.schema())),
        LogicalPlan::Join(join) => {
            let schema = join.left.schema().join(join.right.schema());
            for (left, right) in &mut join.on {
                match &schema {
                    Ok(schema) => align(vec![left, right], schema)?,
                    // The two sides of INTERSECT and EXCEPT may have the same names.
                    Err(_) => {
                        numbers::refuse_mix(
                            type_in(left, join.left.schema()).into_iter().chain(type_in(right, join.right.schema())),
                            "INTERSECT or EXCEPT",
                        )?;
                        (*left, *right) = (
                            normalized(left.clone(), join.left.schema()),
                            normalized(right.clone(), join.right.schema()),
                        )
                    }
                }
            }
        }
        LogicalPlan::Distinct(Distinct::All(input)) if has_decfloat(input) => {
            let columns =
                input.schema().columns().into_iter().map(|column| under_its_name(Expr::Column(column), input.schema()));
            *input = Arc::new(LogicalPlan::Projection(Projection::try_new(columns.collect(), input.clone())?));
        }
        LogicalPlan::Distinct(Distinct::On(distinct)) if has_decfloat(&distinct.input) => {
            return unsupported(ColumnType::DecFloat { digits: 34 }, &"DISTINCT ON");
        }
        LogicalPlan::Union(union) => {
            for (a, b) in
                union.inputs.windows(2).flat_map(|pair| pair[0].schema().fields().iter().zip(pair[1].schema().fields()))
            {
                numbers::refuse_mix([type_of(a), type_of(b)].into_iter(), "a UNION")?;
                if let Some(ty) = [a, b]
                    .into_iter()
                    .find(|field| matches!(field.data_type(), DataType::FixedSizeBinary(_)))
                    .filter(|_| a.data_type() != b.data_type())
                {
                    return unsupported(type_of(ty), &"a UNION with another type");
                }
            }
        }
        _ => {}
    }
    Ok(plan)
}
