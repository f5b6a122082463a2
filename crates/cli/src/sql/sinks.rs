//! Query results as a table, as CSV and as JSON, printed as they arrive.

use longshore_core::{Batch, Column, ColumnType, Result};
use longshore_formats::delimited::{Dialect, RecordWriter};
use longshore_formats::text::{Conventions, Printer};
use longshore_sql::ResultSink;

use crate::output::{self, Align};

/// A table's columns are as wide as this many first rows need.
const MEASURED_ROWS: usize = 1000;

fn names_of(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.spelling().to_owned()).collect()
}

fn printers<'a>(batch: &Batch, conventions: &'a Conventions) -> Vec<Printer<'a>> {
    batch.types.iter().zip(&batch.columns).map(|(&ty, array)| Printer::new(ty, array, conventions)).collect()
}

pub struct Table {
    header: bool,
    pending: Vec<Vec<String>>,
    aligns: Vec<Align>,
    widths: Option<Vec<usize>>,
}

impl Table {
    pub fn new(header: bool) -> Self {
        Self { header, pending: Vec::new(), aligns: Vec::new(), widths: None }
    }

    fn flush(&mut self) -> Result<()> {
        let widths = self.widths.get_or_insert_with(|| {
            let widths = output::widths(&self.pending, self.aligns.len());
            if self.header {
                self.pending.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
            }
            widths
        });
        output::result(
            self.pending.drain(..).map(|row| output::line(&row, widths, &self.aligns)).collect::<String>().as_bytes(),
        )
    }
}

impl ResultSink for Table {
    fn begin(&mut self, columns: &[Column]) -> Result<()> {
        let names = names_of(columns);
        self.aligns = vec![Align::Left; names.len()];
        self.pending.extend(self.header.then_some(names));
        Ok(())
    }

    fn rows(&mut self, batch: &Batch) -> Result<()> {
        let conventions = Conventions::PLAIN;
        let printers = printers(batch, &conventions);
        self.aligns = batch.types.iter().map(|ty| if ty.is_number() { Align::Right } else { Align::Left }).collect();
        self.pending.extend(
            (0..batch.rows)
                .map(|row| printers.iter().map(|printer| printer.text(row).unwrap_or("NULL".into())).collect()),
        );
        if self.pending.len() >= MEASURED_ROWS { self.flush() } else { Ok(()) }
    }

    fn end(&mut self) -> Result<()> {
        self.flush()
    }
}

pub struct Csv {
    pub header: bool,
}

impl ResultSink for Csv {
    fn begin(&mut self, columns: &[Column]) -> Result<()> {
        let names = names_of(columns);
        if self.header { output::result(&Dialect::CSV.header(names.iter().map(String::as_str))) } else { Ok(()) }
    }

    fn rows(&mut self, batch: &Batch) -> Result<()> {
        output::result(RecordWriter::of_all(batch).records().joined())
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }
}

/// An array of objects. Numbers keep all their digits.
#[derive(Default)]
pub struct Json {
    keys: Vec<String>,
    has_rows: bool,
}

impl ResultSink for Json {
    fn begin(&mut self, columns: &[Column]) -> Result<()> {
        let names = names_of(columns);
        let mut keys = Vec::with_capacity(names.len());
        for name in &names {
            // A reader keeps only one of two members with the same name.
            let (mut key, mut number) = (name.clone(), 1);
            while keys.contains(&key) || number > 1 && names.contains(&key) {
                number += 1;
                key = format!("{name}_{number}");
            }
            keys.push(key);
        }
        self.keys = keys.into_iter().map(|key| serde_json::Value::from(key).to_string()).collect();
        output::result(b"[")
    }

    fn rows(&mut self, batch: &Batch) -> Result<()> {
        let (conventions, mut text) = (Conventions::PLAIN, String::new());
        let printers = printers(batch, &conventions);
        for row in 0..batch.rows {
            let member = |column: usize| {
                let (ty, key) = (batch.types[column], &self.keys[column]);
                match printers[column].text(row) {
                    None => format!("{key}:null"),
                    Some(bare)
                        if ty == ColumnType::Boolean
                            || ty.is_number() && bare.ends_with(|c: char| c.is_ascii_digit()) =>
                    {
                        format!("{key}:{bare}")
                    }
                    Some(text) => format!("{key}:{}", serde_json::Value::from(text)),
                }
            };
            let members: Vec<_> = (0..printers.len()).map(member).collect();
            text += &format!(
                "{}\n{{{}}}",
                if std::mem::replace(&mut self.has_rows, true) { "," } else { "" },
                members.join(",")
            );
        }
        output::result(text.as_bytes())
    }

    fn end(&mut self) -> Result<()> {
        output::result(if self.has_rows { b"\n]\n" } else { b"]\n" })
    }
}
