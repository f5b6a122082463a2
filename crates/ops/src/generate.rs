//! Making the values of generated columns, in input order, where a decoder has left NULLs. Only then is it known
//! whether a row is within its table's ranges.

use arrow_array::{Array, ArrayRef, Scalar, new_null_array};
use longshore_core::{
    Batch, Change, Column, ColumnType, CompileExpr, Decoded, Error, Generator, Identity, Reject, Result, RowExpr,
    Source, SqlCode, Table, Values,
};
use longshore_formats::intake::{Filler, Intake};
use longshore_formats::text::{now_as, read_value};
use longshore_formats::{LoadSource, Rules};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::batches::{amended, shown};

/// Where Db2 ends a row's period.
const END_OF_TIME: &str = "9999-12-30";

pub const OUT_OF_RANGE: SqlCode = ("SQL0327N", "22525");
const NOT_COMPUTED: SqlCode = ("SQL0802N", "22003");

/// A row that cannot be completed, the column at fault, and why.
type Fault = (usize, usize, SqlCode, String);

/// What one table makes during a load.
pub struct Generators {
    table: Table,
    /// Columns with the one value that they get.
    constants: Vec<(usize, ArrayRef)>,
    expressions: Vec<(usize, Box<dyn RowExpr>)>,
    state: Mutex<Made>,
    /// The only part by range that takes rows, from 1.
    part: Mutex<Option<usize>>,
}

/// What has been made so far.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Made {
    rows: u64,
    /// The identity's next number when this load first needed one.
    first: Option<i128>,
    /// The identity's numbers, once this load has needed one.
    numbers: Option<Identity>,
    /// The identity value that is farthest along among those that were loaded.
    farthest: Option<i128>,
}

impl Generators {
    pub fn new(table: &Table, intakes: &[Intake], compile: CompileExpr) -> Result<Self> {
        let (mut constants, mut expressions) = (Vec::new(), Vec::new());
        for (position, Intake { column, now, .. }) in
            intakes.iter().enumerate().filter(|(_, intake)| intake.is_generated())
        {
            match column.generated.as_ref().map(|generated| &generated.by) {
                Some(Generator::Identity(_)) | None => {}
                Some(Generator::RowEnd) => constants.push((position, read_value(column.ty, END_OF_TIME)?)),
                Some(Generator::Expression(sql)) => {
                    let remedy = "load its values with --modified-by generatedoverride";
                    let failure =
                        |error| Error::refused(format!("column {} cannot be computed; {remedy}: {error}", column.name));
                    expressions.push((position, compile(table, sql).map_err(failure)?));
                }
                Some(_) => constants.push((position, read_value(column.ty, &now_as(column.ty, *now))?)),
            }
        }
        Ok(Self { table: table.clone(), constants, expressions, state: Mutex::default(), part: Mutex::default() })
    }

    pub fn take_only(&self, part: Option<usize>) {
        *self.part.lock() = part;
    }

    pub fn made(&self) -> Made {
        *self.state.lock()
    }

    /// Goes on from what a stopped load had made, unless its numbers have gone to other rows since.
    pub fn restore(&self, made: Made, take_turn: impl FnOnce() -> Result<Table>) -> Result<()> {
        if made.first.is_some() && made.first != take_turn()?.identity().map(|(_, identity)| identity.next) {
            return Err(Error::refused(format!(
                "table {} has given out identity numbers since the load stopped; load it from the start",
                self.table.name
            )));
        }
        *self.state.lock() = made;
        Ok(())
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The rows that have passed.
    pub fn rows(&self) -> u64 {
        self.state.lock().rows
    }

    /// Has a table's identity go on beyond every number that this load has used.
    pub fn advance(&self, table: &mut Table) {
        let Made { numbers, farthest, .. } = *self.state.lock();
        if let Some(mut identity) = numbers.or(table.identity().map(|(_, identity)| identity)) {
            farthest.inspect(|&used| identity.pass(used));
            table.set_next_identity(identity.next);
        }
    }

    /// Fails if any row cannot be completed.
    pub fn complete_all(&self, batch: &mut Batch, take_turn: impl FnOnce() -> Result<Table>) -> Result<()> {
        let Some((_, column, code, reason)) = self.complete(batch, take_turn)?.into_iter().next() else {
            return Ok(());
        };
        Err(Error::refused(format!(
            "column {} of table {}: {reason}",
            self.table.columns[column].name, self.table.name
        ))
        .coded(code))
    }

    /// Returns the rows for which an expression has no value, or the table no range.
    fn complete(&self, batch: &mut Batch, take_turn: impl FnOnce() -> Result<Table>) -> Result<Vec<Fault>> {
        if let Some((column, identity)) = self.table.identity() {
            self.number(batch, column, identity, take_turn)?;
        }
        for (column, value) in &self.constants {
            let (array, value) = (&batch.columns[*column], Scalar::new(value));
            let is_loaded = array.logical_nulls().map(|nulls| nulls.into_inner().into());
            if let Some(is_loaded) = is_loaded {
                batch.columns[*column] = arrow_select::zip::zip(&is_loaded, array, &value).map_err(Error::refused)?;
            }
        }
        let mut faults = Vec::new();
        for (column, expression) in &self.expressions {
            let (mut parts, mut reasons) = (Vec::new(), Vec::new());
            compute(
                &**expression,
                &self.table.columns[*column],
                &batch.project(expression.columns()),
                0,
                &mut parts,
                &mut reasons,
            )?;
            batch.columns[*column] = arrow_select::concat::concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())
                .map_err(Error::refused)?;
            faults.extend(reasons.into_iter().map(|(row, reason)| (row, *column, NOT_COMPUTED, reason)));
        }
        if let Some(partitioning) = &self.table.partitioning {
            let (columns, (parts, place)) = (
                partitioning.positions(),
                match *self.part.lock() {
                    Some(part) => (part - 1..part, format!("part {part}, {}", partitioning.parts[part - 1].definition)),
                    None => (0..partitioning.parts.len(), "every range of the table".into()),
                },
            );
            let fault =
                |row| (row, columns[0], OUT_OF_RANGE, format!("({}) is outside {place}", shown(batch, &columns, row)));
            faults.extend(partitioning.outside(&batch.project(&columns), parts).into_iter().map(fault));
        }
        faults.sort_by_key(|fault| fault.0);
        faults.dedup_by_key(|fault| fault.0);
        Ok(faults)
    }

    fn number(
        &self,
        batch: &mut Batch,
        column: usize,
        declared: Identity,
        take_turn: impl FnOnce() -> Result<Table>,
    ) -> Result<()> {
        let (array, values, state) = (&batch.columns[column], batch.values(column), &mut *self.state.lock());
        if array.null_count() > 0 && state.numbers.is_none() {
            state.numbers = take_turn()?.identity().map(|(_, identity)| identity);
            state.first = state.numbers.map(|identity| identity.next);
        }
        let mut numbers = Vec::with_capacity(array.null_count().min(1) * batch.rows);
        for row in 0..batch.rows {
            let number = match (&mut state.numbers, array.is_null(row)) {
                (Some(identity), true) => {
                    state.farthest.take().inspect(|&used| identity.pass(used));
                    let name = &self.table.columns[column].name;
                    identity
                        .take()
                        .ok_or_else(|| Error::refused(format!("identity column {name} has run out of numbers")))?
                }
                _ => {
                    let used = values.number(row);
                    if (declared.least..=declared.greatest).contains(&used)
                        && state.farthest.is_none_or(|far| (used > far) == (declared.increment > 0))
                    {
                        state.farthest = Some(used);
                    }
                    used
                }
            };
            numbers.extend((array.null_count() > 0).then_some(number));
        }
        if !numbers.is_empty() {
            batch.columns[column] =
                Values::from_numbers(batch.types[column], numbers.into_iter()).into_array(batch.types[column], None)?;
        }
        Ok(())
    }
}

/// Appends an expression's values for rows that follow `first` others. Rows that fail are found by halving.
fn compute(
    expression: &dyn RowExpr,
    column: &Column,
    rows: &Batch,
    first: usize,
    parts: &mut Vec<ArrayRef>,
    faults: &mut Vec<(usize, String)>,
) -> Result<()> {
    match (expression.evaluate(rows), rows.rows / 2) {
        (Ok(values), _) => {
            // The column is defined as the value that assigning gives, and that cuts off digits.
            let mut rules = Rules::default();
            rules.lenient = true;
            let intakes = Intake::of_all(&[Column { generated: None, ..column.clone() }], &rules);
            let mut filler = Filler::new(&intakes[0]);
            filler.append_array(values.types[0], &values.columns[0]);
            faults.extend(
                filler
                    .causes
                    .drain(..)
                    .map(|cause| (first + cause.row, format!("its computed value: {}", cause.reason))),
            );
            let misfits = filler.changes.iter().filter(|(_, change)| *change != Change::CutDigits);
            faults.extend(
                misfits.map(|(row, _)| (first + row, format!("its computed value does not fit {}", column.ty))),
            );
            parts.push(filler.finish()?);
        }
        (Err(error), 0) => {
            parts.push(new_null_array(&ColumnType::arrow(column.ty), rows.rows));
            faults.extend((rows.rows > 0).then(|| (first, format!("its value cannot be computed: {error}"))));
        }
        (Err(_), half) => {
            compute(expression, column, &rows.slice(0, half), first, parts, faults)?;
            compute(expression, column, &rows.slice(half, rows.rows - half), first + half, parts, faults)?;
        }
    }
    Ok(())
}

/// The `splits` that are wanted of a source, with values in their generated columns. `take_turn` makes this load the only
/// one that numbers a table's rows, and gives the definition as it then is.
pub fn generating(
    source: &LoadSource,
    splits: &dyn Source,
    tables: &[Generators],
    take_turn: impl Fn(usize) -> Result<Table> + Sync,
) -> impl Source {
    amended(splits, move |decoded| {
        for (index, (share, generators)) in decoded.shares.iter_mut().zip(tables).enumerate() {
            generators.complete_all(&mut share.batch, || take_turn(index))?;
            let rows = &mut generators.state.lock().rows;
            share.rows_before = std::mem::replace(rows, *rows + share.batch.rows as u64);
        }
        if decoded.shares.is_empty() {
            let given = decoded.batch.clone();
            let faults = tables[0].complete(&mut decoded.batch, || take_turn(0))?;
            if !faults.is_empty() {
                reject(decoded, &given, faults, &tables[0].table, source)?;
            }
            tables[0].state.lock().rows += decoded.batch.rows as u64;
        }
        Ok(())
    })
}

/// Stored rows without the values that the load would refuse from its input, so that they can be loaded again.
pub fn without_generated(batch: &Batch, intakes: &[Intake]) -> Batch {
    let mut given = batch.clone();
    for (array, intake) in given.columns.iter_mut().zip(intakes) {
        if intake.is_generated() && intake.column.generated.as_ref().is_some_and(|generated| generated.always) {
            *array = new_null_array(array.data_type(), batch.rows);
        }
    }
    given
}

/// Rejects rows that a decoder has accepted, and keeps them as it has `given` them.
fn reject(decoded: &mut Decoded, given: &Batch, faults: Vec<Fault>, table: &Table, source: &LoadSource) -> Result<()> {
    let ((records, origin), numbers) = (source.records_of(given, table), decoded.row_positions());
    decoded.batch = decoded.batch.clone().without(faults.iter().map(|fault| fault.0))?;
    decoded.rejects.extend(faults.into_iter().map(|(row, column, (code, _), reason)| Reject {
        record: numbers[row],
        origin: origin.clone(),
        line: None,
        column: Some(table.columns[column].name.spelling().into()),
        value: None,
        reason,
        code,
        bytes: records.get(row).to_vec(),
    }));
    decoded.rejects.sort_by_key(|reject| reject.record);
    Ok(())
}
