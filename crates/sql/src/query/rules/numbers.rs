//! Numbers of different types in one expression.
//!
//! DataFusion would round a float to 15 places to meet a decimal, and a string to the scale of the
//! column that it is compared with. Here the decimal becomes a float, as in Db2, and a string keeps
//! all its digits.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Case, Expr, ExprSchemable, lit};
use longshore_core::ColumnType;

use super::comparisons::{constant, constant_text, type_in};

fn is_float(ty: ColumnType) -> bool {
    matches!(ty, ColumnType::Real | ColumnType::Double)
}

fn is_decimal(ty: ColumnType) -> bool {
    matches!(ty, ColumnType::Decimal { .. })
}

/// Makes the decimals among some operands floats, if any operand is one. A constant becomes what
/// loading it into that float's type gives.
pub fn prefer_floats(operands: &mut [&mut Expr], schema: &DFSchema) -> Result<()> {
    let floats = operands.iter().filter_map(|operand| type_in(operand, schema).filter(|&ty| is_float(ty)));
    let Some(float) = floats.max_by_key(|&ty| ty == ColumnType::Double) else { return Ok(()) };
    for operand in operands.iter_mut().filter(|operand| operand.get_type(schema).is_ok_and(|ty| ty.is_decimal())) {
        **operand = match constant_text(operand) {
            Some(text) => constant(float, &text)?,
            // Through text it is rounded once, where a direct cast divides two rounded numbers.
            None => operand.clone().cast_to(&DataType::Utf8, schema)?.cast_to(&DataType::Float64, schema)?,
        };
    }
    Ok(())
}

/// Brings the numbers among a comparison's operands to types that compare exactly.
pub fn align(operands: &mut [&mut Expr], schema: &DFSchema) -> Result<()> {
    if operands.iter().any(|operand| type_in(operand, schema).is_some_and(is_decimal)) {
        for operand in operands.iter_mut() {
            if let Expr::Literal(ScalarValue::Utf8(Some(text)), _) = &**operand {
                let places = text
                    .trim()
                    .split_once('.')
                    .map_or(0, |(_, places)| places.len().min(ColumnType::MAX_DIGITS.into()));
                **operand =
                    constant(ColumnType::Decimal { precision: ColumnType::MAX_DIGITS, scale: places as u8 }, text)?;
            }
        }
    }
    // A DECFLOAT takes constants as they are written.
    if operands.iter().any(|operand| matches!(type_in(operand, schema), Some(ColumnType::DecFloat { .. }))) {
        return Ok(());
    }
    prefer_floats(operands, schema)
}

/// Refuses a float beside a decimal where a whole query's column would have to change.
pub fn refuse_mix(mut types: impl Iterator<Item = ColumnType> + Clone, place: &str) -> Result<()> {
    if types.clone().any(is_float) && types.any(is_decimal) {
        return plan_err!("a float and a decimal meet in {place}; CAST one to the other's type");
    }
    Ok(())
}

/// DataFusion looks floats up in a long list by their bits, and the two zeros are equal.
pub fn add_both_zeros(test: &mut InList, schema: &DFSchema) -> Result<()> {
    let has_zero = test.list.iter().filter_map(constant_text).any(|text| text.parse() == Ok(0.0));
    if let Some(float) = type_in(&test.expr, schema).filter(|&ty| is_float(ty) && has_zero) {
        test.list.extend([constant(float, "0")?, constant(float, "-0")?]);
    }
    Ok(())
}

/// Makes minus zero zero, if an expression is a float.
pub fn drop_minus_zero(value: &mut Expr, schema: &DFSchema) -> Result<()> {
    if let Some(float) = value.get_type(schema).ok().filter(DataType::is_floating) {
        *value = std::mem::take(value) + lit(ScalarValue::new_zero(&float)?);
    }
    Ok(())
}

/// NULLIF, a CASE with an operand and a count of distinct values compare floats by their bits too.
pub fn equate_zeros(expression: &mut Expr, schema: &DFSchema) -> Result<()> {
    let compared = match expression {
        Expr::ScalarFunction(call) if call.name() == "nullif" => Vec::from_iter(&mut call.args),
        Expr::AggregateFunction(call) if call.params.distinct => Vec::from_iter(&mut call.params.args),
        Expr::Case(Case { expr: Some(operand), when_then_expr, .. }) => {
            when_then_expr.iter_mut().map(|(when, _)| &mut **when).chain([&mut **operand]).collect()
        }
        _ => Vec::new(),
    };
    compared.into_iter().try_for_each(|value| drop_minus_zero(value, schema))
}

/// DataFusion would round an integer as a double, which has only 53 bits.
pub fn round_exactly(expression: &mut Expr, schema: &DFSchema) -> Result<()> {
    if let Expr::ScalarFunction(call) = expression
        && matches!(call.name(), "floor" | "ceil" | "trunc")
        && let Some(number) = call.args.first_mut()
        && number.get_type(schema)?.is_integer()
    {
        *number = std::mem::take(number).cast_to(&DataType::Decimal128(20, 0), schema)?;
    }
    Ok(())
}
