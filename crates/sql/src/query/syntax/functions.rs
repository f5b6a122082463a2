//! Db2's functions, as expressions over DataFusion's.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, CharacterLength, DataType, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    ObjectName, Value, visit_expressions_mut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

const RENAMED: [(&str, &str); 4] =
    [("VALUE", "coalesce"), ("UCASE", "upper"), ("LCASE", "lower"), ("POSSTR", "strpos")];

/// Functions of one argument, `x`. As `moment` it is read as a timestamp if it is a string.
const OF_ONE: [(&str, &str); 28] = [
    ("YEAR", "date_part('year', moment)"),
    ("QUARTER", "date_part('quarter', moment)"),
    ("MONTH", "date_part('month', moment)"),
    ("DAY", "date_part('day', moment)"),
    ("DAYOFYEAR", "date_part('doy', moment)"),
    ("DAYOFWEEK", "(date_part('dow', moment) + 1)"),
    ("DAYOFWEEK_ISO", "((date_part('dow', moment) + 6) % 7 + 1)"),
    ("WEEK_ISO", "date_part('week', moment)"),
    ("HOUR", "date_part('hour', moment)"),
    ("MINUTE", "date_part('minute', moment)"),
    ("SECOND", "date_part('second', moment)"),
    ("MICROSECOND", "(date_part('microsecond', moment) % 1000000)"),
    // The first of January of the year 1 is day 1.
    ("DAYS", "(CAST(CAST(moment AS DATE) AS INTEGER) + 719163)"),
    ("DATE", "CAST(moment AS DATE)"),
    ("TIME", "CAST(x AS TIME)"),
    ("TIMESTAMP", "CAST(x AS TIMESTAMP)"),
    ("SMALLINT", "CAST(x AS SMALLINT)"),
    ("INT", "CAST(x AS INTEGER)"),
    ("INTEGER", "CAST(x AS INTEGER)"),
    ("BIGINT", "CAST(x AS BIGINT)"),
    ("DOUBLE", "CAST(x AS DOUBLE)"),
    ("DURATION_YEAR", "duration(CAST(x AS BIGINT) * 12, 0, 0)"),
    ("DURATION_MONTH", "duration(CAST(x AS BIGINT), 0, 0)"),
    ("DURATION_DAY", "duration(0, CAST(x AS BIGINT), 0)"),
    ("DURATION_HOUR", "duration(0, 0, CAST(x AS BIGINT) * 3600000000000)"),
    ("DURATION_MINUTE", "duration(0, 0, CAST(x AS BIGINT) * 60000000000)"),
    ("DURATION_SECOND", "duration(0, 0, CAST(x * 1000000000 AS BIGINT))"),
    ("DURATION_MICROSECOND", "duration(0, 0, CAST(x AS BIGINT) * 1000)"),
];

pub fn filled(template: &str, argument: &Expr) -> Option<Expr> {
    let mut expression = Parser::new(&GenericDialect).try_with_sql(template).ok()?.parse_expr().ok()?;
    let is_string = matches!(argument, Expr::Value(value) if matches!(value.value, Value::SingleQuotedString(_)));
    let moment = if is_string && template.contains("moment") {
        filled("CAST(x AS TIMESTAMP)", argument)?
    } else {
        argument.clone()
    };
    let ControlFlow::<()>::Continue(()) = visit_expressions_mut(&mut expression, |part| {
        if let Expr::Identifier(name) = part {
            *part = Expr::Nested(if name.value == "x" { argument.clone() } else { moment.clone() }.into());
        }
        ControlFlow::Continue(())
    }) else {
        return None;
    };
    Some(expression)
}

/// A cast to a text type with a length. CHAR has no trailing blanks.
fn cast_to_text(expression: &Expr) -> Option<Expr> {
    use DataType::*;
    let Expr::Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, .. } = expression else {
        return None;
    };
    let (Char(length) | Character(length) | Varchar(length) | CharVarying(length) | CharacterVarying(length)) =
        data_type
    else {
        return None;
    };
    let Some(CharacterLength::IntegerLength { length, .. }) = length else { return None };
    let text = format!("\"text_of\"(x, {length})");
    filled(&if matches!(data_type, Char(_) | Character(_)) { format!("rtrim({text})") } else { text }, expr)
}

pub fn translate(expression: &mut Expr) {
    if let Some(cast) = cast_to_text(expression) {
        *expression = cast;
    }
    let Expr::Function(call) = expression else { return };
    let name = call.name.to_string().to_uppercase();
    if let Some((_, theirs)) = RENAMED.iter().find(|(own, _)| *own == name) {
        call.name = ObjectName::from(vec![Ident::new(*theirs)]);
    } else if let ("MOD", FunctionArguments::List(list)) = (&*name, &call.args)
        && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(left)), FunctionArg::Unnamed(FunctionArgExpr::Expr(right))] =
            &list.args[..]
    {
        let [left, right] = [left, right].map(|operand| Expr::Nested(operand.clone().into()).into());
        *expression = Expr::Nested(Expr::BinaryOp { left, op: BinaryOperator::Modulo, right }.into());
    } else if let FunctionArguments::List(list) = &call.args
        && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))] = &list.args[..]
        && let Some(filled) =
            OF_ONE.iter().find(|(own, _)| *own == name).and_then(|(_, template)| filled(template, argument))
    {
        *expression = filled;
    }
}
