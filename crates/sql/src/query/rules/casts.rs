//! Casts that DataFusion gets wrong: it ignores the length of a text type, makes too large a REAL infinite, and
//! compares a constant with a cast's operand even where the cast rounds.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::{DataType, FieldRef, Float32Type, Float64Type, Int64Type};
use datafusion::common::{DFSchema, exec_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Cast, Expr, ExprSchemable};
use longshore_formats::text::{Conventions, Printer};

use super::function::{Function, OPAQUE};
use crate::query::arrays::{as_type, cast, type_of};

/// `text_of(value [, length])`. Longer text is cut, and any other value that is too long is an error, as in Db2.
pub const TEXT_OF: Function = Function { name: "text_of", returns: Some(DataType::Utf8), body: text_of };
pub const REAL_OF: Function = Function { name: "real_of", returns: Some(DataType::Float32), body: real_of };

fn text_of(arguments: &[ArrayRef], fields: &[FieldRef]) -> Result<ArrayRef> {
    let (values, ty) = (&arguments[0], type_of(&fields[0]));
    let texts: ArrayRef = if let DataType::Timestamp(..) = values.data_type() {
        let printer = Printer::new(ty, &as_type(values, ty)?, &Conventions::PLAIN);
        Arc::new((0..values.len()).map(|row| printer.text(row)).collect::<StringArray>())
    } else {
        cast(values, &DataType::Utf8)?
    };
    let length = arguments.get(1).and_then(|lengths| lengths.as_primitive_opt::<Int64Type>()?.values().first());
    let end = |text: &str| text.char_indices().nth(usize::try_from(*length?).ok()?).map(|(end, _)| end);
    let strings = texts.as_string::<i32>();
    match strings.iter().flatten().find(|text| end(text).is_some()) {
        None => Ok(texts),
        Some(_) if ty.is_text() => {
            let cut = strings.iter().map(|text| text.map(|text| &text[..end(text).unwrap_or(text.len())]));
            Ok(Arc::new(cut.collect::<StringArray>()))
        }
        Some(text) => exec_err!("{text} is too long for the text type that it is cast to"),
    }
}

fn real_of(arguments: &[ArrayRef], _: &[FieldRef]) -> Result<ArrayRef> {
    let (doubles, reals) = (cast(&arguments[0], &DataType::Float64)?, cast(&arguments[0], &DataType::Float32)?);
    let pairs = doubles.as_primitive::<Float64Type>().iter().zip(reals.as_primitive::<Float32Type>());
    match pairs
        .filter_map(|(a, b)| a.zip(b))
        .find(|(double, real)| double.classify() != real.classify() && !real.is_subnormal())
    {
        Some((double, _)) => exec_err!("{double:e} is outside the range of REAL"),
        None => Ok(reals),
    }
}

/// Whether different values of one type may become the same value of another.
fn merges(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let scale = |ty: &DataType| if let Decimal128(_, scale) | Decimal256(_, scale) = ty { *scale } else { 0 };
    match (from, to) {
        (Timestamp(from, _), Timestamp(to, _)) => to < from,
        (Timestamp(..) | Utf8, _) => true,
        _ => !to.is_floating() && scale(to) < scale(from),
    }
}

/// Types have been coerced, so this sees the casts that nobody wrote too.
pub fn rewrite(expression: Expr, schema: &DFSchema) -> Result<Expr> {
    let Expr::Cast(Cast { expr, field }) = &expression else { return Ok(expression) };
    Ok(match (&expr.get_type(schema)?, field.data_type()) {
        (DataType::Timestamp(..), DataType::Utf8) => TEXT_OF.call([*expr.clone()]),
        (DataType::Float64, DataType::Float32) => REAL_OF.call([*expr.clone()]),
        (from, to) if from != to && merges(from, to) && expr.any_column_refs() => OPAQUE.call([expression]),
        _ => expression,
    })
}
