//! Giving a statement's values to a table's columns, by the rules of a load.

use std::sync::Arc;

use longshore_core::{Batch, Column, CompileExpr, Decoded, Error, Origin, Reject, Result, Source, Table};
use longshore_formats::Rules;
use longshore_formats::intake::{Assembly, Intake};
use longshore_pipeline::excerpt;

use crate::batches::amended;
use crate::generate::Generators;

pub struct Assignment {
    intakes: Vec<Intake>,
    /// For each column of the table, that of the batches which has its values.
    fields: Vec<Option<usize>>,
    pub generators: Generators,
}

impl Assignment {
    /// Batches have values for `columns`. Those for `kept` stay as they are, even if the table generates them.
    pub fn new(table: &Table, columns: &[usize], kept: &[usize], rules: &Rules, compile: CompileExpr) -> Result<Self> {
        let mut table = table.clone();
        for &column in kept {
            table.columns[column].generated = None;
        }
        let own = &table.columns;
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
        let intakes = Intake::of_all(own, rules);
        Ok(Self { generators: Generators::new(&table, &intakes, compile)?, intakes, fields })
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

    /// A source of such batches, whose rows get their generated values.
    pub fn completed(&self, source: &dyn Source) -> impl Source {
        amended(source, move |decoded| {
            if !decoded.rejects.is_empty() {
                return Ok(());
            }
            self.generators.complete_all(&mut decoded.batch, || Ok(self.generators.table().clone()))
        })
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
            format!("{}: {}", excerpt(value), cause.map_or(reason.as_str(), |(cause, _)| cause))
        }
    };
    Err(Error::refused(format!("row {record}, column {}: {reason}", column.as_deref().unwrap_or_default())).coded(code))
}
