//! DataFusion's sums and integer arithmetic wrap around on overflow. Here they do not.

use std::sync::Arc;

use datafusion::arrow::array::Datum;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ScalarUDF, Volatility, create_udf, lit,
};

/// A sum of decimals with up to this many digits cannot outgrow 128 bits in any table.
const SAFE_DIGITS: u8 = 26;

/// Sums BIGINTs as DECIMAL(38), and the widest decimals in 256 bits.
pub fn widen_sums(mut expression: Expr, schema: &DFSchema) -> Result<Expr> {
    let (function, arguments) = match &mut expression {
        Expr::AggregateFunction(call) => (call.func.name(), &mut call.params.args),
        Expr::WindowFunction(call) => (call.fun.name(), &mut call.params.args),
        _ => return Ok(expression),
    };
    if let ("sum" | "avg", [argument]) = (function, &mut arguments[..]) {
        let wider = match argument.get_type(schema)? {
            DataType::Int64 if function == "sum" => DataType::Decimal128(SAFE_DIGITS, 0),
            DataType::Decimal128(precision, scale) if precision > SAFE_DIGITS => DataType::Decimal256(precision, scale),
            _ => return Ok(expression),
        };
        *argument = argument.clone().cast_to(&wider, schema)?;
    }
    Ok(expression)
}

/// The operator behind a function that [`check_overflow`] has put in its place.
pub fn checked_operator(name: &str) -> Option<Operator> {
    [Operator::Plus, Operator::Minus, Operator::Multiply]
        .into_iter()
        .find(|operator| name == format!("checked{operator}"))
}

/// Makes an integer overflow an error. Types have been coerced, so both operands have one.
pub fn check_overflow(expression: Expr, schema: &DFSchema) -> Result<Expr> {
    let (operator, operands) = match &expression {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Plus | Operator::Minus | Operator::Multiply),
            right,
        }) => (*op, [left.as_ref(), right.as_ref()]),
        Expr::Negative(operand) => (Operator::Minus, [operand.as_ref(); 2]),
        _ => return Ok(expression),
    };
    let ty = operands[0].get_type(schema)?;
    if !ty.is_integer() || operands[1].get_type(schema)? != ty {
        return Ok(expression);
    }
    let mut operands = operands.map(Expr::clone);
    if let Expr::Negative(_) = expression {
        operands[0] = lit(0).cast_to(&ty, schema)?;
    }
    Ok(checked(operator, ty).call(operands.into()))
}

pub fn checked(operator: Operator, ty: DataType) -> ScalarUDF {
    let kernel: fn(&dyn Datum, &dyn Datum) -> _ = match operator {
        Operator::Plus => numeric::add,
        Operator::Minus => numeric::sub,
        _ => numeric::mul,
    };
    let apply = move |operands: &[ColumnarValue]| {
        datafusion::physical_expr_common::datum::apply(&operands[0], &operands[1], kernel)
    };
    create_udf(&format!("checked{operator}"), vec![ty.clone(); 2], ty, Volatility::Immutable, Arc::new(apply))
}
