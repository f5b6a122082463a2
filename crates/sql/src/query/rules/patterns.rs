//! LIKE has no escape character unless it names one. To DataFusion that is always the backslash.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{exec_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use super::function::Function;
use crate::query::arrays::cast;

/// `like_pattern(pattern, escape)` spells a pattern with backslashes. The escape may be empty.
pub const LIKE_PATTERN: Function = Function { name: "like_pattern", returns: Some(DataType::Utf8), body: respell_all };

fn respell(pattern: &str, escape: &str) -> Result<String> {
    let (mut spelled, mut rest) = (String::new(), pattern.chars());
    while let Some(next) = rest.next() {
        let is_escape = escape.starts_with(next);
        let Some(meant) = (if is_escape { rest.next() } else { Some(next) }) else {
            return exec_err!("the pattern {pattern:?} ends with its escape character");
        };
        spelled.extend((meant == '\\' || is_escape && matches!(meant, '%' | '_')).then_some('\\'));
        spelled.push(meant);
    }
    Ok(spelled)
}

fn respell_all(arguments: &[ArrayRef], _: &[FieldRef]) -> Result<ArrayRef> {
    let patterns = cast(&arguments[0], &DataType::Utf8)?;
    let escapes = cast(arguments.last().unwrap_or(&patterns), &DataType::Utf8)?;
    let pairs = patterns.as_string::<i32>().iter().zip(escapes.as_string::<i32>());
    let spelled = pairs.map(|(pattern, escape)| pattern.zip(escape).map(|(a, b)| respell(a, b)).transpose());
    Ok(Arc::new(spelled.collect::<Result<StringArray>>()?))
}

pub fn rewrite(expression: &mut Expr) -> Result<()> {
    match expression {
        Expr::Like(like) => {
            let constant = like.pattern.as_literal().and_then(|pattern| pattern.try_as_str()?);
            if like.escape_char.is_some() || constant.is_none_or(|pattern| pattern.contains('\\')) {
                let escape = String::from_iter(like.escape_char.take());
                *like.pattern = LIKE_PATTERN.call([std::mem::take(&mut *like.pattern), lit(escape)]);
            }
            Ok(())
        }
        // DataFusion would take its pattern for a regular expression.
        Expr::SimilarTo(_) => plan_err!("SIMILAR TO is not supported; use LIKE"),
        _ => Ok(()),
    }
}
