//! The layout that one INTO TABLE gives for the columns of its table.

use longshore_core::{Column, ColumnType, Error, MAX_VARCHAR_LENGTH, Result};

use super::Clause;
use super::condition::{Condition, Literal};
use super::field::{ANY_DECIMAL, FieldSpec, Kind};
use super::table::{is_indicator, new_table};
use crate::binary::{Content, Form};
use crate::fixed::Control;
use crate::fixed::layout::{Field, Layout, Start, Subject, Test};
use crate::intake::{Intake, selection};
use crate::text::{Conventions, ImpliedPoint, read_value};
use crate::{CodePage, Options};

/// Builds the layout of one INTO TABLE.
struct Builder<'a> {
    control: &'a Control,
    options: &'a Options,
    codepage: CodePage,
    specs: &'a [FieldSpec],
    fields: Vec<Field>,
}

pub fn layout(
    control: &Control,
    clause: &Clause,
    options: &Options,
    codepage: CodePage,
    columns: Option<&[Column]>,
) -> Result<Layout> {
    let name = &control.tables[clause.table];
    let own_table = columns.is_none().then(|| new_table(name, clause, codepage)).transpose()?;
    let mut intakes =
        Intake::of_all(own_table.as_ref().map_or(columns.unwrap_or_default(), |table| &table.columns), &options.rules);
    let usual = selection::in_order(&intakes, options, 0)
        .into_iter()
        .map(|column| FieldSpec::named(intakes[column].column.name.clone()));
    let specs = if clause.fields.is_empty() { &usual.collect() } else { &clause.fields };
    let (mut builder, mut pairs) = (Builder { control, options, codepage, specs, fields: Vec::new() }, Vec::new());
    for (index, spec) in specs.iter().enumerate() {
        let column = selection::find(&intakes, &spec.name);
        match (column.map(|column| &mut intakes[column]), &spec.constant) {
            (Some(intake), Some(constant)) => {
                read_value(intake.column.ty, constant)?;
                intake.default = Some(constant.clone());
            }
            (Some(intake), None) => {
                intake.lenient |= spec.truncates;
                pairs.push((index, column));
            }
            (None, _) if clause.ignores_fields || is_indicator(spec, clause) => {}
            (None, _) => {
                return Err(Error::refused(format!(
                    "the statement has a field {}, and table {name} has no such column",
                    spec.name
                )));
            }
        }
        builder.add(spec, column.map(|column| intakes[column].column.ty))?;
    }
    for (index, spec) in specs.iter().enumerate() {
        let [null_if, default_if] = [&spec.null_if, &spec.default_if].map(|condition| builder.test(condition.as_ref()));
        (builder.fields[index].null_if, builder.fields[index].default_if) = (null_if?, default_if?);
    }
    let when = builder.test(clause.when.as_ref())?;
    if when.as_ref().is_some_and(|test| matches!(test.subject, Subject::Field(_))) {
        return Err(Error::refused("WHEN can test only a field that is at the same place in each record"));
    }
    let mapping = selection::settled(&intakes, selection::mapping(&intakes, pairs)?, "the statement")?;
    Ok(Layout { table: clause.table, own_table, intakes, mapping, fields: builder.fields, when, may_end_early: false })
}

impl Builder<'_> {
    fn add(&mut self, spec: &FieldSpec, column: Option<ColumnType>) -> Result<()> {
        let shape = match (&spec.constant, spec.start) {
            (Some(_), Start::After(_)) => Some((Form::Text, ColumnType::Char(1), 0, 0)),
            _ => spec
                .shape(column, self.control.is_spanned)
                .or(spec.room.filter(|_| column.is_none()).map(|room| (Form::Bytes, ColumnType::Xml, 0, room))),
        };
        let unclear = || {
            Error::refused(format!(
                "field {} has no length that suits its type; give it a POSITION with an end",
                spec.name
            ))
        };
        let (form, ty, count_bytes, mut length) = shape.ok_or_else(unclear)?;
        let start = match (spec.start, self.fields.last()) {
            (Start::After(gap), None) => Start::At(gap),
            (Start::After(gap), Some(&Field { start: Start::At(offset), count_bytes: 0, length, .. })) => {
                Start::At(offset + length + gap)
            }
            (start, _) => start,
        };
        // A VARCHAR that has only a start is padded to its column's length, as DSNTIAUL writes it.
        if let (Start::At(_), 2, None, Some(declared)) =
            (spec.start, count_bytes, spec.room, column.and_then(ColumnType::length))
            && self.options.framing.is_none()
            && self.specs.iter().all(|spec| matches!(spec.start, Start::At(_)))
        {
            length = declared as usize * if form == Form::Graphic { 2 } else { 1 };
        }
        let form = if form == Form::Float && !self.control.has_ieee_floats { Form::HexFloat } else { form };
        let mut content = Content::new(form, ty, length, true, self.codepage);
        let implied = if spec.kind == Some(Kind::External(ANY_DECIMAL)) {
            ImpliedPoint::Places(ty.scale())
        } else {
            ImpliedPoint::None
        };
        content.conventions =
            Conventions { codepage: self.codepage, del: true, implied, ..self.options.conventions.clone() };
        if self.codepage.double_byte_number().is_none()
            && (form == Form::Graphic || matches!(ty, ColumnType::DbClob(_)))
        {
            content.side_codepage = CodePage::utf16();
            content.conventions.codepage = if form == Form::Graphic { CodePage::utf16() } else { self.codepage };
        }
        let strips = match &spec.strips {
            None => [None; 2],
            Some((ends, character)) => {
                match self.bytes_of(character.as_ref().unwrap_or(&Literal::Text(" ".into())))?[..] {
                    [pad] if form != Form::Graphic => ends.map(|strips| strips.then_some(pad)),
                    _ => {
                        return Err(Error::refused(format!(
                            "field {} can STRIP only a character of one byte",
                            spec.name
                        )));
                    }
                }
            }
        };
        self.fields.push(Field { count_bytes, strips, ..Field::new(start, length, content) });
        Ok(())
    }

    fn bytes_of(&self, literal: &Literal) -> Result<Vec<u8>> {
        match literal {
            Literal::Bytes(bytes) => Ok(bytes.clone()),
            Literal::Text(text) => {
                let lacking = || Error::refused(format!("{} lacks a character of '{text}'", self.codepage));
                self.codepage.encode(text).map(Into::into).ok_or_else(lacking)
            }
        }
    }

    fn test(&self, condition: Option<&Condition>) -> Result<Option<Test>> {
        let Some(Condition { subject, value, wants_equal }) = condition else { return Ok(None) };
        let mut value = self.bytes_of(value)?;
        let (subject, length) = match subject {
            Ok(bytes) if bytes.is_empty() => (Subject::Bytes(bytes.start..bytes.start + value.len()), value.len()),
            Ok(bytes) => (Subject::Bytes(bytes.clone()), bytes.len()),
            Err(name) => {
                let unknown = || Error::refused(format!("a condition tests {name}, which is no field"));
                let index = name.find_in(self.specs.iter().map(|spec| &spec.name)).ok_or_else(unknown)?;
                match self.fields[index] {
                    Field { start: Start::At(offset), count_bytes: 0, length, .. } => {
                        (Subject::Bytes(offset..offset + length), length)
                    }
                    Field { count_bytes: 0, length, .. } => (Subject::Field(index), length),
                    _ => (Subject::Field(index), value.len()),
                }
            }
        };
        if value.len() > length || length > MAX_VARCHAR_LENGTH as usize {
            return Err(Error::refused(format!("a condition compares {length} bytes with {}", value.len())));
        }
        value.resize(length, self.codepage.byte_of(b' '));
        Ok(Some(Test { subject, value, wants_equal: *wants_equal }))
    }
}
