//! The table that a list of fields declares.

use longshore_core::{Column, ColumnType, Error, Result, Table, TableName};

use super::Clause;
use super::condition::{Condition, Literal};
use super::field::{Constant, FieldSpec, Kind};
use crate::CodePage;

/// What UNLOAD calls the fields that only mark NULL.
const INDICATOR: &str = "DSN_NULL_IND";

/// The conditions that test a field which has none of its own.
fn tests_of<'a>(spec: &'a FieldSpec, clause: &'a Clause) -> impl Iterator<Item = &'a Condition> {
    let conditions = clause.fields.iter().flat_map(|field| [&field.null_if, &field.default_if]).flatten();
    conditions.filter(|condition| {
        spec.null_if.is_none()
            && spec.default_if.is_none()
            && condition.subject.as_ref().is_err_and(|name| name.identity() == spec.name.identity())
    })
}

/// Whether a field has a use without a column.
pub fn is_tested(spec: &FieldSpec, clause: &Clause) -> bool {
    spec.name.identity().starts_with(INDICATOR) || tests_of(spec, clause).next().is_some()
}

/// Whether a field holds nothing but the mark of NULL, as UNLOAD or DSNTIAUL writes it.
fn is_indicator(spec: &FieldSpec, clause: &Clause) -> bool {
    let is_mark = |condition: &Condition| match &condition.value {
        Literal::Text(text) => text == "?",
        Literal::Bytes(bytes) => bytes == &[0x6F] || [0, 0xFF].iter().any(|mark| bytes.iter().all(|byte| byte == mark)),
    };
    is_tested(spec, clause) && tests_of(spec, clause).all(is_mark)
}

pub fn new_table(name: &TableName, clause: &Clause, codepage: CodePage) -> Result<Table> {
    // UNLOAD marks the text of a Unicode table as MIXED, and so shows which fields are not text.
    let marks_text = codepage == CodePage::Utf8 && clause.fields.iter().any(|field| field.is_mixed);
    let column = |spec: &FieldSpec| {
        let ty = match spec.own_type() {
            Some(ColumnType::Char(n)) if marks_text && !spec.is_mixed => ColumnType::BitChar(n),
            Some(ColumnType::Varchar(n)) if marks_text && !spec.is_mixed => ColumnType::Varbinary(n),
            Some(ty) => ty,
            None => {
                return Err(Error::refused(format!(
                    "the statement does not give the whole type of {}; create table {name} first, or write it as in DECIMAL(9,2) or CHAR(8)",
                    spec.name
                )));
            }
        };
        let nullable = spec.null_if.is_some()
            || spec.default_if.is_some()
            || matches!(spec.kind, Some(Kind::External(_)))
            || matches!(spec.constant, Some(Constant::Null));
        Ok(Column { nullable, ..Column::new(spec.name.clone(), ty) })
    };
    if clause.fields.is_empty() {
        return Err(Error::refused(format!("the statement lists no fields; create table {name} first")));
    }
    let loaded = clause.fields.iter().filter(|spec| !is_indicator(spec, clause));
    Ok(Table::new(name.clone(), loaded.map(column).collect::<Result<_>>()?))
}
