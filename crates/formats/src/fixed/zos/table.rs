//! The table that a list of fields declares.

use longshore_core::{Column, ColumnType, Error, Result, Table, TableName};

use super::Clause;
use super::condition::Condition;
use super::field::{FieldSpec, Kind};
use crate::CodePage;

/// What UNLOAD calls the fields that only mark NULL.
const INDICATOR: &str = "DSN_NULL_IND";

/// Whether a field is there only to be tested.
pub fn is_indicator(spec: &FieldSpec, clause: &Clause) -> bool {
    let mut conditions = clause.fields.iter().flat_map(|field| [&field.null_if, &field.default_if]).flatten();
    let is_tested =
        |condition: &Condition| condition.subject.as_ref().is_err_and(|name| name.identity() == spec.name.identity());
    spec.name.identity().starts_with(INDICATOR)
        || spec.null_if.is_none() && spec.default_if.is_none() && conditions.any(is_tested)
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
        let nullable =
            spec.null_if.is_some() || spec.default_if.is_some() || matches!(spec.kind, Some(Kind::External(_)));
        Ok(Column { nullable, ..Column::new(spec.name.clone(), ty) })
    };
    if clause.fields.is_empty() {
        return Err(Error::refused(format!("the statement lists no fields; create table {name} first")));
    }
    let loaded = clause.fields.iter().filter(|spec| !is_indicator(spec, clause));
    Ok(Table::new(name.clone(), loaded.map(column).collect::<Result<_>>()?))
}
