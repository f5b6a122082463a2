//! Building one column under its intake.
//!
//! Values go to a builder as they are. The few that a default or a lenient rule replaces go to a
//! second one, and the two are merged at the end, so the usual case pays nothing for them.

use arrow_array::ArrayRef;
use longshore_core::values::{float_key, real_of};
use longshore_core::{Change, ColumnType, Error, Result, Values};

use super::Intake;
use crate::CodePage;
use crate::text::{self, Cells, ColumnBuilder, Conventions, Fault, InferringBuilder, Problem, Span, with_repeated};

/// Why a row is rejected.
#[derive(Debug)]
pub struct Cause {
    /// The row, counted from the first since the causes were last taken.
    pub row: usize,
    /// The value at fault.
    pub value: Option<String>,
    /// What is wrong, and what would mend it.
    pub reason: String,
}

pub(super) enum Builder {
    Declared(ColumnBuilder),
    Inferring(Box<InferringBuilder>),
}

/// A column in the making. Its methods count rows from the start of the current piece.
pub struct Filler<'a> {
    intake: &'a Intake,
    pub(super) builder: Builder,
    /// The rows before the current piece.
    pub(super) first: usize,
    /// The rows that have other values, and those values.
    replaced: Vec<usize>,
    replacements: ColumnBuilder,
    /// Why rows of the current piece are rejected. The first for a row counts.
    pub causes: Vec<Cause>,
    /// The rows that a lenient rule has changed.
    pub changes: Vec<(usize, Change)>,
    /// Rows of the current piece that are NULL for a reason that has been dealt with.
    excused: Vec<usize>,
}

impl<'a> Filler<'a> {
    /// An empty column.
    pub fn new(intake: &'a Intake) -> Self {
        let takes_null = intake.column.nullable || intake.uses_default || intake.is_generated();
        Self {
            builder: Builder::Declared(ColumnBuilder::new(intake.column.ty, takes_null)),
            replacements: ColumnBuilder::new(intake.column.ty, true),
            intake,
            first: 0,
            replaced: Vec::new(),
            causes: Vec::new(),
            changes: Vec::new(),
            excused: Vec::new(),
        }
    }

    pub(crate) fn ty(&self) -> ColumnType {
        self.intake.column.ty
    }

    pub(super) fn values(&mut self) -> &mut ColumnBuilder {
        match &mut self.builder {
            Builder::Declared(builder) => builder,
            Builder::Inferring(builder) => builder.values(),
        }
    }

    fn append_as_they_are(&mut self, cells: &Cells) -> Vec<Fault> {
        let mut faults = Vec::new();
        match &mut self.builder {
            Builder::Declared(builder) => builder.append(cells, &mut faults),
            Builder::Inferring(builder) => builder.append(cells, &mut faults),
        }
        faults
    }

    /// Adds a piece's rows from cells.
    pub(crate) fn append(&mut self, cells: &Cells) {
        let faults = self.append_as_they_are(cells);
        let value = |row: usize| (!cells.spans[row].is_null()).then(|| cells.shown(cells.spans[row]));
        self.apply_intake(cells.spans.len(), value);
        for Fault { row, problem } in faults {
            let mended = self.intake.lenient.then(|| text::mend(self.ty(), problem, cells, cells.spans[row])).flatten();
            if !mended.is_some_and(|(change, text)| self.change(row, change, text.as_deref())) {
                self.fault(row, problem, value(row), cells.conventions);
            }
        }
        self.excused.clear();
    }

    /// Adds a piece's rows from cells that only lead to their values. `make` appends a cell's value, as
    /// bytes or UTF-8, and returns whether it has one.
    pub(crate) fn append_made(
        &mut self,
        cells: &Cells,
        mut make: impl FnMut(&[u8], &mut Vec<u8>) -> Result<bool, String>,
    ) {
        let (mut data, mut spans) = (Vec::new(), vec![Span::default(); cells.spans.len()]);
        for (row, &span) in cells.spans.iter().enumerate().filter(|(_, span)| !span.is_null()) {
            let start = data.len();
            match make(&cells.bytes(span), &mut data) {
                Ok(true) => spans[row] = Span::new(start, data.len() - start, true),
                Ok(false) => {}
                Err(reason) => self.reject(row, Some(cells.shown(span)), reason),
            }
        }
        let conventions = &Conventions { codepage: CodePage::Utf8, del: true, ..cells.conventions.clone() };
        self.append(&Cells { data: &data, spans: &spans, doubled: None, is_utf8: false, conventions });
    }

    /// Adds a piece's rows from an array of type `from`. Each loads exactly or not at all, by the
    /// same rules as its text would.
    pub fn append_array(&mut self, from: ColumnType, array: &ArrayRef) {
        let nulls = array.logical_nulls();
        let (plain, printed) = (&Conventions::PLAIN, from.is_number());
        let strings = match Values::of(from, array) {
            Values::Strings(_) if printed => text::Printer::new(from, array, plain).all(),
            Values::Strings(strings) => strings,
            numbers => {
                let all = || vec![u64::MAX; array.len().div_ceil(64)];
                let filled = nulls.map_or_else(all, |nulls| nulls.inner().bit_chunks().iter_padded().collect());
                return self.append_numbers(from, &numbers, &filled);
            }
        };
        let span = |(start, length): (&i32, u32)| Span::new(*start as usize, length as usize, true);
        let mut spans: Vec<_> = strings.offsets.iter().zip(strings.lengths()).map(span).collect();
        if let Some(nulls) = nulls {
            (!nulls.inner()).set_indices().for_each(|row| spans[row] = Span::default());
        }
        let conventions = &Conventions { del: from.is_binary() || self.ty().is_binary(), ..Conventions::PLAIN };
        self.append(&Cells {
            data: &strings.bytes,
            spans: &spans,
            doubled: None,
            is_utf8: !from.is_binary(),
            conventions,
        });
    }

    /// The same from numbers, with a bit in `filled` for each that is not NULL.
    pub(crate) fn append_numbers(&mut self, from: ColumnType, numbers: &Values, filled: &[u64]) {
        let (to, mut faults) = (self.ty(), Vec::new());
        let print = |row: usize, out: &mut Vec<u8>| {
            let (ty, number) = match (from, numbers.number(row)) {
                // The shortest text of a REAL would read as another DOUBLE.
                (ColumnType::Real, key) if to == ColumnType::Double => {
                    (to, float_key(real_of(key as i64).into()).into())
                }
                (ColumnType::Boolean, number) if to.is_number() => (ColumnType::SmallInt, number),
                same => same,
            };
            if filled[row / 64] >> (row % 64) & 1 == 1 {
                text::write_number(ty, number, &Conventions::PLAIN, out);
            }
        };
        let (mut data, conventions) = (Vec::new(), &Conventions::PLAIN);
        if self.values().append_numbers(from, numbers, filled, &mut faults) {
            self.apply_intake(numbers.len(), |row| {
                let mut text = Vec::new();
                print(row, &mut text);
                String::from_utf8(text).ok()
            });
            faults.into_iter().for_each(|Fault { row, problem }| self.fault(row, problem, None, conventions));
            return self.excused.clear();
        }
        let span = |row| {
            let start = data.len();
            print(row, &mut data);
            Span::new(start, data.len() - start, false)
        };
        let spans: Vec<_> = (0..numbers.len()).map(span).collect();
        self.append(&Cells { data: &data, spans: &spans, doubled: None, is_utf8: true, conventions });
    }

    /// Adds a piece's rows where the input has no field.
    pub(crate) fn append_default(&mut self, rows: usize) {
        with_repeated(self.intake.default.as_deref(), rows, |cells| drop(self.append_as_they_are(cells)));
    }

    /// Rejects values for a column that is GENERATED ALWAYS, and gives NULLs the default if so asked.
    fn apply_intake(&mut self, rows: usize, value: impl Fn(usize) -> Option<String>) {
        let (intake, refusal, first) = (self.intake, self.intake.refusal(), self.first);
        self.excused.sort_unstable();
        for row in (0..rows).take_while(|_| refusal.is_some() || intake.uses_default) {
            match (self.values().is_filled(first + row), &refusal) {
                (true, Some(reason)) => self.reject(row, value(row), reason.clone()),
                (false, None) if self.excused.binary_search(&row).is_err() => {
                    self.replace(row, intake.default.as_deref())
                }
                _ => {}
            }
        }
    }

    fn fault(&mut self, row: usize, problem: Problem, value: Option<String>, conventions: &Conventions) {
        if problem != Problem::Missing || self.excused.binary_search(&row).is_err() {
            let reason = problem.explain(self.ty(), value.as_deref().unwrap_or_default(), conventions);
            self.reject(row, value, reason);
        }
    }

    pub(crate) fn reject(&mut self, row: usize, value: Option<String>, reason: String) {
        self.causes.push(Cause { row, value, reason });
    }

    /// Deals with a row whose bytes are no number, and that is about to be added as NULL.
    pub(crate) fn bad_number(&mut self, row: usize, value: String, reason: String) {
        self.excused.push(row);
        if !(self.intake.lenient && self.ty().is_number() && self.change(row, Change::NullForNumber, None)) {
            self.reject(row, Some(value), reason);
        }
    }

    /// Gives the default to a row that is about to be added as NULL.
    pub(crate) fn take_default(&mut self, row: usize) {
        if let Some(default) = &self.intake.default {
            self.excused.push(row);
            self.replace(row, Some(default));
        }
    }

    /// Returns false if the change would put NULL where none may be.
    fn change(&mut self, row: usize, change: Change, text: Option<&str>) -> bool {
        let allowed = text.is_some() || self.intake.column.nullable;
        if allowed {
            self.replace(row, text);
            self.changes.push((self.first + row, change));
        }
        allowed
    }

    fn replace(&mut self, row: usize, text: Option<&str>) {
        self.replaced.push(self.first + row);
        with_repeated(text, 1, |cells| self.replacements.append(cells, &mut Vec::new()));
    }

    /// The column. Its rejected rows hold fillers.
    pub fn finish(self) -> Result<ArrayRef> {
        let Builder::Declared(builder) = self.builder else { return Err(Error::refused("a column has no type yet")) };
        let array = builder.finish()?;
        if self.replaced.is_empty() {
            return Ok(array);
        }
        let mut places: Vec<_> = (0..array.len()).map(|row| (0, row)).collect();
        self.replaced.iter().enumerate().for_each(|(replacement, &row)| places[row] = (1, replacement));
        arrow_select::interleave::interleave(&[&array, &self.replacements.finish()?], &places).map_err(Error::refused)
    }
}
