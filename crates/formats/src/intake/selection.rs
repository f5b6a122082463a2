//! Which field of an input goes to which column. A mapping has, for each column, its field.

use longshore_core::{Column, Error, Key, Name, Result, Table, TableName};

use super::Intake;
use crate::Options;
use crate::options::{Handling, Method};

pub type Mapping = Vec<Option<usize>>;

/// The columns that fields go to by position, in an input that seems to have so many.
pub fn in_order(intakes: &[Intake], options: &Options, fields: usize) -> Vec<usize> {
    let all: Vec<_> =
        (0..intakes.len()).filter(|&column| intakes[column].handling != Some(Handling::Missing)).collect();
    let has_hidden = options.rules.has_hidden.unwrap_or(fields == all.len());
    all.into_iter().filter(|&column| has_hidden || !intakes[column].column.hidden).collect()
}

/// The mapping of pairs of a field and its column.
pub fn mapping(intakes: &[Intake], pairs: impl IntoIterator<Item = (usize, Option<usize>)>) -> Result<Mapping> {
    let mut fields = vec![None; intakes.len()];
    for (field, column) in pairs.into_iter().filter_map(|(field, column)| Some((field, column?))) {
        if fields[column].replace(field).is_some() {
            return Err(Error::usage(format!("two fields would go to column {}", intakes[column].column.name)));
        }
    }
    Ok(fields)
}

/// The column that a name refers to.
pub fn find(intakes: &[Intake], name: &Name) -> Option<usize> {
    name.find_in(intakes.iter().map(|intake| &intake.column.name))
}

/// The fields that the method picks, if there is one.
fn picked(options: &Options, names: &[Name], input: &str) -> Result<Option<Vec<usize>>> {
    let position = |name: &Name| {
        let missing = || Error::refused(format!("METHOD N names {name}, and {input} has no field of that name"));
        name.find_in(names.iter()).ok_or_else(missing)
    };
    Ok(Some(match &options.method {
        None => return Ok(None),
        Some(Method::Positions(positions)) => positions.clone(),
        Some(Method::Names(wanted)) => wanted.iter().map(position).collect::<Result<_>>()?,
        Some(Method::Locations(places)) => (0..places.len()).collect(),
    }))
}

/// The mapping that a method or a column list states, if either does.
pub fn stated(intakes: &[Intake], options: &Options, names: &[Name], input: &str) -> Result<Option<Mapping>> {
    let position = |name: &Name| {
        find(intakes, name)
            .ok_or_else(|| Error::refused(format!("--columns names {name}, which the table does not have")))
    };
    let listed =
        options.columns.as_ref().map(|listed| listed.iter().map(|name| name.as_ref().map(position).transpose()));
    let (fields, columns): (_, Vec<_>) = match (picked(options, names, input)?, listed) {
        (None, None) => return Ok(None),
        (fields, Some(columns)) => {
            (fields.unwrap_or_else(|| (0..columns.len()).collect()), columns.collect::<Result<_>>()?)
        }
        (Some(fields), None) => {
            let columns = in_order(intakes, options, fields.len());
            (fields, columns.into_iter().map(Some).collect())
        }
    };
    check_counts(fields.len(), columns.len())?;
    mapping(intakes, fields.into_iter().zip(columns)).map(Some)
}

/// The mapping for a file that names its fields: as stated, else by name if each field names a
/// column, else by position.
pub fn of_named(intakes: &[Intake], options: &Options, names: &[Name], input: &str) -> Result<Mapping> {
    let by_name: Vec<_> = names.iter().map(|name| find(intakes, name)).collect();
    let ordered = in_order(intakes, options, names.len());
    let in_place = by_name.iter().zip(&ordered).all(|(named, placed)| named.is_none_or(|named| named == *placed));
    let lists_all = options.method.is_some() || options.columns.as_ref().is_some_and(|all| all.len() == names.len());
    let fields = match stated(intakes, options, names, input)? {
        Some(fields) if lists_all && fields.iter().flatten().all(|&field| field < names.len()) => fields,
        None if !by_name.contains(&None) => mapping(intakes, by_name.into_iter().enumerate())?,
        None if ordered.len() == names.len() && in_place => {
            mapping(intakes, ordered.into_iter().map(Some).enumerate())?
        }
        _ => return Err(unmapped(names, input)),
    };
    settled(intakes, fields, input)
}

fn unmapped(names: &[Name], input: &str) -> Error {
    let names = names.iter().map(Name::to_string).collect::<Vec<_>>().join(", ");
    Error::refused(format!(
        "{input} has the columns {names}; give the table's column for each with --columns, with - for one to ignore, or pick some with --method"
    ))
}

/// Fails unless a method has a field for each column.
fn check_counts(fields: usize, columns: usize) -> Result<()> {
    if fields == columns {
        return Ok(());
    }
    Err(Error::refused(format!(
        "the method has {fields} fields for {columns} columns; name the column of each with --columns"
    )))
}

/// A mapping without the fields that are to be ignored. It must leave no column that needs a value.
pub fn settled(intakes: &[Intake], mut fields: Mapping, input: &str) -> Result<Mapping> {
    for (intake, field) in intakes.iter().zip(&mut fields) {
        field.take_if(|_| intake.handling == Some(Handling::Ignore));
        if field.is_none() && !intake.column.nullable && intake.default.is_none() && !intake.is_generated() {
            let name = &intake.column.name;
            return Err(Error::refused(format!(
                "{input} has no cell for column {name}, which is NOT NULL and has no default"
            )));
        }
    }
    Ok(fields)
}

/// The fields that a new table gets, each with its name there.
pub fn for_new_table(options: &Options, names: &[Name], input: &str) -> Result<Vec<(usize, Name)>> {
    let fields = picked(options, names, input)?.unwrap_or_else(|| (0..names.len()).collect());
    let Some(listed) = &options.columns else {
        let own = |field: usize| names.get(field).cloned().unwrap_or_else(|| Name::plain(format!("col{}", field + 1)));
        return Ok(fields.into_iter().map(|field| (field, own(field))).collect());
    };
    if options.method.is_none() && listed.len() != names.len() {
        return Err(unmapped(names, input));
    }
    check_counts(fields.len(), listed.len())?;
    Ok(fields.into_iter().zip(listed).filter_map(|(field, name)| Some((field, name.clone()?))).collect())
}

/// A new table from a file's own columns and keys, as far as the options pick them.
pub fn new_table(own: &[Column], keys: &[Key], options: &Options, input: &str) -> Result<Table> {
    let names: Vec<_> = own.iter().map(|column| column.name.clone()).collect();
    let chosen = for_new_table(options, &names, input)?;
    let column = |(field, name): &(usize, Name)| {
        let missing = || Error::refused(format!("{input} has only {} columns", own.len()));
        Ok(Column { name: name.clone(), ..own.get(*field).ok_or_else(missing)?.clone() })
    };
    let key = |key: &Key| {
        let columns = key.columns.iter().map(|field| chosen.iter().position(|(chosen, _)| chosen == field));
        Some(Key { columns: columns.collect::<Option<_>>()?, ..key.clone() })
    };
    let table =
        Table::new(TableName::unqualified(Name::quoted(input)), chosen.iter().map(column).collect::<Result<_>>()?);
    Ok(Table { keys: keys.iter().filter_map(key).collect(), ..table })
}
