//! Giving a statement's values to a table's columns, by the rules of a load.

use std::sync::Arc;

use longshore_core::{Batch, Column, CompileExpr, Decoded, Error, Origin, Reject, Result, Source, Split, Table};
use longshore_formats::Rules;
use longshore_formats::intake::{Assembly, Intake};

use crate::generate::Generators;

pub struct Assignment<'a> {
    table: &'a Table,
    intakes: Vec<Intake>,
    /// For each column of the table, that of the batches which has its values.
    fields: Vec<Option<usize>>,
    pub generators: Generators,
}

/// A source whose rows get their generated values, in order.
pub struct Completed<'a>(&'a Assignment<'a>, &'a dyn Source);

struct CompletedSplit<'a>(&'a Assignment<'a>, Box<dyn Split + 'a>);

impl<'a> Assignment<'a> {
    /// Batches have values for `columns`. Those for `kept` stay as they are, even if the table generates them.
    pub fn new(
        table: &'a Table,
        columns: &[usize],
        kept: &[usize],
        rules: &Rules,
        compile: CompileExpr,
    ) -> Result<Self> {
        let mut own = table.columns.clone();
        kept.iter().for_each(|&column| own[column].generated = None);
        let fields: Vec<_> = (0..own.len()).map(|column| columns.iter().position(|&given| given == column)).collect();
        let is_lacking = |(column, field): &(&Column, &Option<usize>)| {
            field.is_none() && !column.nullable && column.default.is_none() && column.generated.is_none()
        };
        if let Some((column, _)) = own.iter().zip(&fields).find(is_lacking) {
            return Err(Error::refused(format!(
                "column {} is NOT NULL and has no default; give it a value",
                column.name
            )));
        }
        let intakes = Intake::of_all(&own, rules);
        Ok(Self { generators: Generators::new(table, &intakes, compile)?, table, intakes, fields })
    }

    /// Some batches as one of the table's, with the first row that does not fit as a reject.
    pub fn decode(&self, batches: &[Batch]) -> Result<Decoded> {
        let mut assembly = Assembly::new(&self.intakes, batches.iter().map(|batch| batch.rows as u64).sum());
        let origin = Arc::new(Origin { name: String::new(), preamble: Vec::new(), epilogue: &[] });
        let (mut rejects, mut before) = (Vec::new(), 0);
        for batch in batches {
            for (column, field) in
                self.fields.iter().enumerate().filter_map(|(column, field)| Some((column, (*field)?)))
            {
                assembly.column(column).append_array(batch.types[field], &batch.columns[field]);
            }
            if let Some((column, cause)) =
                assembly.faults(batch.rows, &self.fields).into_iter().next().filter(|_| rejects.is_empty())
            {
                rejects.push(assembly.reject((before + cause.row) as u64, &origin, Some(column), cause, Vec::new()));
            }
            assembly.end_piece(batch.rows, batch.rows, std::iter::empty());
            before += batch.rows;
        }
        Ok(assembly.finish(rejects)?.0)
    }

    pub fn completed(&'a self, source: &'a dyn Source) -> Completed<'a> {
        Completed(self, source)
    }
}

/// Fails at the first reject. A remedy that names a flag of a load is left out.
pub fn refuse(rejects: &[Reject]) -> Result<()> {
    let Some(Reject { record, column, value, reason, code, .. }) = rejects.first() else { return Ok(()) };
    let code = match *code {
        "SQL3116W" => ("SQL0407N", "23502"),
        "SQL3550W" => ("SQL0798N", "428C9"),
        "SQL3191W" => ("SQL0180N", "22007"),
        "SQL3185W" => ("SQL0433N", "22001"),
        _ => ("SQL0406N", "22003"),
    };
    let reason = match value {
        None => "NULL, and the column is NOT NULL".into(),
        Some(value) => {
            let cause = reason.split_once("; ").filter(|(_, remedy)| remedy.contains("--"));
            format!("{value:?}: {}", cause.map_or(reason.as_str(), |(cause, _)| cause))
        }
    };
    Err(Error::refused(format!("row {record}, column {}: {reason}", column.as_deref().unwrap_or_default())).coded(code))
}

impl Source for Completed<'_> {
    fn next_split(&self) -> Result<Option<Box<dyn Split + '_>>> {
        Ok(self.1.next_split()?.map(|split| Box::new(CompletedSplit(self.0, split)) as _))
    }

    fn progress(&self) -> (u64, Option<u64>) {
        self.1.progress()
    }
}

impl Split for CompletedSplit<'_> {
    fn decode(&mut self) {
        self.1.decode();
    }

    fn confirm(self: Box<Self>) -> Result<Decoded> {
        let (Assignment { table, generators, .. }, mut decoded) = (self.0, self.1.confirm()?);
        if decoded.rejects.is_empty() {
            generators.complete_all(&mut decoded.batch, || Ok((*table).clone()))?;
        }
        Ok(decoded)
    }
}
