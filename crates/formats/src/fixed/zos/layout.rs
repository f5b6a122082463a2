//! The layout that one INTO TABLE gives for the columns of its table.

use longshore_core::{Column, ColumnType, Error, MAX_VARCHAR_LENGTH, Result};

use super::Clause;
use super::condition::{Condition, Literal};
use super::field::{ANY_DECIMAL, Constant, FieldSpec, Kind};
use super::shape::Shape;
use super::table::{is_tested, new_table};
use crate::binary::{Content, Form};
use crate::fixed::layout::{Field, Layout, Start, Subject, Test};
use crate::fixed::{Control, Framing};
use crate::intake::{Intake, selection};
use crate::text::{Conventions, ImpliedPoint, read_value};
use crate::{CodePage, Options};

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
    let mut builder = Builder { control, options, codepage, specs, fields: Vec::new() };
    let (mut pairs, mut constants) = (Vec::new(), Vec::new());
    for (index, spec) in specs.iter().enumerate() {
        let column = selection::find(&intakes, &spec.name);
        match (column.map(|column| &mut intakes[column]), &spec.constant) {
            (Some(intake), Some(constant)) => {
                intake.default = builder.text_of(constant, intake.column.ty)?;
                constants.extend(column);
            }
            (Some(intake), None) => {
                // Of the lenient rules, only the one that cuts applies to strings.
                intake.lenient |= spec.truncates && intake.column.ty.length().is_some();
                pairs.push((index, column));
            }
            (None, _) if clause.ignores_fields || is_tested(spec, clause) => {}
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
    let (may_end_early, fields) = (builder.has_lines(), builder.fields);
    Ok(Layout { table: clause.table, own_table, intakes, mapping, constants, fields, when, may_end_early })
}

impl Builder<'_> {
    fn has_lines(&self) -> bool {
        self.options.framing == Some(Framing::Lines)
    }

    fn add(&mut self, spec: &FieldSpec, column: Option<ColumnType>) -> Result<()> {
        let unread = |length| Shape::uncounted(Form::Bytes, ColumnType::Binary(1), length);
        let shape = match (&spec.constant, spec.start) {
            (Some(_), Start::After(_)) => Some(unread(0)),
            _ => spec.shape(column, self.control.is_spanned).or(spec.room.filter(|_| column.is_none()).map(unread)),
        };
        let unclear = || {
            Error::refused(format!(
                "field {} has no length that suits its type; give it a POSITION with an end",
                spec.name
            ))
        };
        let Shape { form, ty, count_bytes, mut length } = shape.ok_or_else(unclear)?;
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
            length = declared as usize * form.unit();
        }
        let form = if form == Form::Float && !self.control.has_ieee_floats { Form::HexFloat } else { form };
        let implied = match spec.kind {
            Some(Kind::External(ANY_DECIMAL)) => ImpliedPoint::Places(ty.scale()),
            _ => ImpliedPoint::None,
        };
        let is_graphic = matches!(ty, ColumnType::Graphic(_) | ColumnType::Vargraphic(_) | ColumnType::DbClob(_));
        let own_page = if is_graphic && column.is_some() { self.graphic_page(spec)? } else { self.codepage };
        let codepage = if form == Form::Graphic { own_page } else { self.codepage };
        let content = Content {
            conventions: Conventions { codepage, del: true, implied, ..self.options.conventions.clone() },
            ..Content::new(form, ty, length, true, own_page)
        };
        let strips = self.strips(spec, form)?;
        self.fields.push(Field { count_bytes, strips, ..Field::new(start, length, content) });
        Ok(())
    }

    /// Nearly any two bytes are a character of UTF-16, so that is never only assumed.
    fn graphic_page(&self, spec: &FieldSpec) -> Result<CodePage> {
        if self.codepage == CodePage::Utf8 || self.control.has_utf16_graphics {
            Ok(CodePage::utf16())
        } else if self.codepage.double_byte_number().is_some() || self.codepage.web().is_some() {
            Ok(self.codepage)
        } else {
            Err(Error::refused(format!(
                "field {} has double-byte characters, and {} has none; name a mixed code page, as in CCSID(0,939,300), \
                 or UTF-16, as in CCSID(37,0,1200)",
                spec.name, self.codepage
            )))
        }
    }

    fn strips(&self, spec: &FieldSpec, form: Form) -> Result<[Option<u8>; 2]> {
        let Some((ends, character)) = &spec.strips else { return Ok([None; 2]) };
        let usual = if form == Form::Bytes && !spec.is_bits { 0 } else { self.codepage.byte_of(b' ') };
        match character.as_ref().map_or(Ok(vec![usual]), |character| self.bytes_of(character))?[..] {
            [pad] if form != Form::Graphic => Ok(ends.map(|strips| strips.then_some(pad))),
            _ => Err(Error::refused(format!("field {} can STRIP only a character of one byte", spec.name))),
        }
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

    /// A constant as a CSV cell of a column would spell it.
    fn text_of(&self, constant: &Constant, ty: ColumnType) -> Result<Option<String>> {
        let text = match constant {
            Constant::Null => return Ok(None),
            Constant::Value(literal) if ty.is_binary() => hex::encode(self.bytes_of(literal)?),
            Constant::Value(Literal::Text(text)) => text.clone(),
            Constant::Value(Literal::Bytes(bytes)) => {
                let invalid = || Error::refused(format!("X'{}' is not valid {}", hex::encode(bytes), self.codepage));
                self.codepage.decode(bytes).ok_or_else(invalid)?.into()
            }
        };
        read_value(ty, &text).map(|_| Some(text))
    }

    /// As in Db2, text is compared as if blanks followed it, and a hexadecimal constant as if zeros did.
    fn test(&self, condition: Option<&Condition>) -> Result<Option<Test>> {
        let Some(Condition { subject, value, wants_equal }) = condition else { return Ok(None) };
        let blank = self.codepage.byte_of(b' ');
        let (pad, mut value) = (if matches!(value, Literal::Text(_)) { blank } else { 0 }, self.bytes_of(value)?);
        let cut_off = self.has_lines().then_some(blank);
        let (subject, length, padding) = match subject {
            Ok(bytes) if bytes.is_empty() => {
                (Subject::Bytes(bytes.start..bytes.start + value.len()), value.len(), cut_off)
            }
            Ok(bytes) => (Subject::Bytes(bytes.clone()), bytes.len(), cut_off),
            Err(name) => {
                let unknown = || Error::refused(format!("a condition tests {name}, which is no field"));
                let index = name.find_in(self.specs.iter().map(|spec| &spec.name)).ok_or_else(unknown)?;
                match self.fields[index] {
                    Field { start: Start::At(offset), count_bytes: 0, length, .. } => {
                        (Subject::Bytes(offset..offset + length), length, cut_off)
                    }
                    Field { count_bytes: 0, length, .. } => (Subject::Field(index), length, cut_off),
                    _ => (Subject::Field(index), value.len(), Some(pad)),
                }
            }
        };
        if value.len() > length || length > MAX_VARCHAR_LENGTH as usize {
            return Err(Error::refused(format!("a condition compares {length} bytes with {}", value.len())));
        }
        value.resize(length, pad);
        Ok(Some(Test { subject, value, padding, wants_equal: *wants_equal }))
    }
}
