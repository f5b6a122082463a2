//! Dates and timestamps. DataFusion would take them through nanoseconds, which end in the year 2262.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, TimestampMicrosecondArray};
use datafusion::arrow::datatypes::{DataType, FieldRef, TimeUnit, TimestampMicrosecondType};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue, exec_err};
use datafusion::error::Result;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, lit};
use longshore_core::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, date_of, day_number};

use super::function::Function;

const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

/// `start_of(timestamp, unit)`, which stands for `date_trunc`.
pub const START_OF: Function = Function { name: "start_of", returns: None, body: starts };

fn is_date(operand: &Expr, schema: &DFSchema) -> bool {
    operand.get_type(schema).is_ok_and(|ty| ty == DataType::Date32)
}

/// Makes the dates among some operands timestamps, if any operand is one.
pub fn prefer_timestamps(operands: &mut [&mut Expr], schema: &DFSchema) -> Result<()> {
    let mut types = operands.iter().filter_map(|operand| operand.get_type(schema).ok());
    if let Some(ty) = types.find(|ty| matches!(ty, DataType::Timestamp(TimeUnit::Microsecond, _))) {
        for operand in operands.iter_mut().filter(|operand| is_date(operand, schema)) {
            **operand = std::mem::take(*operand).cast_to(&ty, schema)?;
        }
    }
    Ok(())
}

fn has_time_of_day(duration: &Expr) -> Result<bool> {
    duration.exists(|part| {
        Ok(match part {
            Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(interval)), _) => interval.nanoseconds != 0,
            Expr::ScalarFunction(call) => call.name() == "duration" && call.args.last() != Some(&lit(0i64)),
            _ => false,
        })
    })
}

pub fn rewrite(expression: &mut Expr, schema: &DFSchema) -> Result<()> {
    match expression {
        // As a date, the result would lose its hours.
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus | Operator::Minus, right }) => {
            let (date, duration) = if is_date(left, schema) { (left, right) } else { (right, left) };
            if is_date(date, schema) && !is_date(duration, schema) && has_time_of_day(duration)? {
                **date = std::mem::take(&mut **date).cast_to(&TIMESTAMP, schema)?;
            }
        }
        Expr::ScalarFunction(call)
            if let ("date_trunc", [unit, moment]) = (call.name(), &call.args[..])
                && matches!(moment.get_type(schema), Ok(DataType::Date32 | TIMESTAMP)) =>
        {
            *expression = START_OF.call([moment.clone().cast_to(&TIMESTAMP, schema)?, unit.clone()]);
        }
        _ => {}
    }
    Ok(())
}

fn starts(arguments: &[ArrayRef], _: &[FieldRef]) -> Result<ArrayRef> {
    let moments = arguments[0].as_primitive_opt::<TimestampMicrosecondType>();
    let units = arguments.last().and_then(AsArray::as_string_opt::<i32>);
    let Some((moments, units)) = moments.zip(units) else { return exec_err!("date_trunc takes a unit and a moment") };
    let start = |(micros, unit): (Option<i64>, Option<&str>)| micros.zip(unit).map(start).transpose();
    let starts = moments.iter().zip(units).map(start).collect::<Result<TimestampMicrosecondArray>>()?;
    Ok(Arc::new(starts.with_data_type(moments.data_type().clone())))
}

fn start((micros, unit): (i64, &str)) -> Result<i64> {
    const MONTHS: [(&str, u32); 3] = [("month", 1), ("quarter", 3), ("year", 12)];
    const SPANS: [(&str, i64); 7] = [
        ("day", MICROS_PER_DAY),
        ("hour", 3600 * MICROS_PER_SECOND),
        ("week", 7 * MICROS_PER_DAY),
        ("minute", 60 * MICROS_PER_SECOND),
        ("second", MICROS_PER_SECOND),
        ("millisecond", 1000),
        ("microsecond", 1),
    ];
    const A_MONDAY: i64 = 4 * MICROS_PER_DAY;
    if let Some((_, months)) = MONTHS.iter().find(|(name, _)| unit.eq_ignore_ascii_case(name)) {
        let (year, month, _) = date_of(micros.div_euclid(MICROS_PER_DAY));
        match year.try_into().ok().and_then(|year| day_number(year, month - (month - 1) % months, 1)) {
            Some(day) => Ok(day * MICROS_PER_DAY),
            None => exec_err!("a date is outside the years 1 to 9999"),
        }
    } else if let Some((_, span)) = SPANS.iter().find(|(name, _)| unit.eq_ignore_ascii_case(name)) {
        Ok(micros.saturating_sub(micros.saturating_sub(A_MONDAY).rem_euclid(*span)))
    } else {
        exec_err!("date_trunc knows no unit {unit:?}")
    }
}
