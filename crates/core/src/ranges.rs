//! PARTITION BY RANGE: which rows a table takes, and which of its parts each belongs to.

use std::sync::Arc;

use arrow_array::{Array, BooleanArray};
use serde::{Deserialize, Serialize};

use crate::{Batch, ColumnType, Error, Name, Result, RowExpr, Values};

/// The most parts of a table, as in Db2.
pub const MAX_PARTS: usize = 32_767;

/// A table's ranges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partitioning {
    /// The positions of the columns, each with the place that NULL has among its values.
    pub columns: Vec<(usize, Limit)>,
    /// The parts, in the order of their ranges.
    pub parts: Vec<Part>,
}

/// The rows that sort between two edges. An edge is some values and then a limit, so that no row equals it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// Its name, if it was given one.
    pub name: Option<Name>,
    /// The edge below it.
    pub low: Vec<Limit>,
    /// The edge above it.
    pub high: Vec<Limit>,
    /// Its range as SQL declares it.
    pub definition: String,
}

/// A place in the order of a column's values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the variants are in their order")]
pub enum Limit {
    Min,
    NullFirst,
    Number(i128),
    Bytes(Vec<u8>),
    NullLast,
    Max,
}

impl Limit {
    /// The place of one value.
    pub fn of(values: &Values, row: usize) -> Self {
        match values {
            Values::Strings(strings) => Self::Bytes(strings.get(row).into()),
            numbers => Self::Number(numbers.number(row)),
        }
    }
}

impl Partitioning {
    /// Adds a part that overlaps no other.
    pub fn add(&mut self, part: Part) -> Result<()> {
        let at = self.parts.partition_point(|other| other.high <= part.low);
        let problem = match self.parts.get(at) {
            _ if part.low >= part.high => "is empty".into(),
            _ if self.parts.len() == MAX_PARTS => format!("is beyond the {MAX_PARTS} that a table may have"),
            Some(next) if next.low < part.high => format!("overlaps {}", next.definition),
            _ => {
                self.parts.insert(at, part);
                return Ok(());
            }
        };
        Err(Error::refused(format!("the range {} {problem}", part.definition)).coded(("SQL0636N", "56016")))
    }

    /// The positions of the columns.
    pub fn positions(&self) -> Vec<usize> {
        self.columns.iter().map(|(position, _)| *position).collect()
    }

    /// The rows of those columns that are in none of some parts.
    pub fn outside(&self, rows: &Batch, parts: std::ops::Range<usize>) -> Vec<usize> {
        let (parts, values) = (&self.parts[parts], Vec::from_iter((0..rows.columns.len()).map(|at| rows.values(at))));
        let mut place = Vec::new();
        let mut is_outside = |row: usize| {
            place.clear();
            for ((values, array), (_, null)) in values.iter().zip(&rows.columns).zip(&self.columns) {
                place.push(if array.is_null(row) { null.clone() } else { Limit::of(values, row) });
            }
            place.push(Limit::NullFirst);
            parts.get(parts.partition_point(|part| part.high < place)).is_none_or(|part| place < part.low)
        };
        let ([Values::Ints(numbers)], 0) = (&values[..], rows.columns[0].null_count()) else {
            return (0..rows.rows).filter(|&row| is_outside(row)).collect();
        };
        // Parts mostly adjoin, and then two comparisons settle a row.
        let mut spans: Vec<(i128, i128)> = Vec::new();
        for span in parts.iter().map(|part| (first_number_above(&part.low), first_number_above(&part.high))) {
            match spans.last_mut() {
                Some(last) if last.1 == span.0 => last.1 = span.1,
                _ => spans.push(span),
            }
        }
        let is_within = |number: i128| {
            spans.get(spans.partition_point(|span| span.1 <= number)).is_some_and(|span| span.0 <= number)
        };
        (0..rows.rows).filter(|&row| !is_within(numbers[row].into())).collect()
    }

    /// The condition that a row is in none of some parts.
    pub fn not_in(&self, parts: std::ops::Range<usize>) -> Box<dyn RowExpr> {
        Box::new(NotIn { columns: self.positions(), partitioning: self.clone(), parts })
    }
}

fn first_number_above(edge: &[Limit]) -> i128 {
    match edge {
        [Limit::Number(number), after @ ..] => number + i128::from(after == [Limit::Max]),
        [Limit::Min, ..] => i128::MIN,
        _ => i128::MAX,
    }
}

struct NotIn {
    partitioning: Partitioning,
    columns: Vec<usize>,
    parts: std::ops::Range<usize>,
}

impl RowExpr for NotIn {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn ty(&self) -> ColumnType {
        ColumnType::Boolean
    }

    fn evaluate(&self, rows: &Batch) -> Result<Batch> {
        let mut is_outside = vec![false; rows.rows];
        self.partitioning.outside(rows, self.parts.clone()).into_iter().for_each(|row| is_outside[row] = true);
        Ok(Batch::of_one(ColumnType::Boolean, Arc::new(BooleanArray::from(is_outside))))
    }
}
