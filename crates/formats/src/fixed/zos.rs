//! The field list of a z/OS LOAD statement, and the layout that it gives for a table.

use std::ops::Range;

use longshore_core::{Column, ColumnType, Error, MAX_LOB_LENGTH, MAX_VARCHAR_LENGTH, Name, Result, Table, TableName};
use serde::{Deserialize, Serialize};

use super::control::{Clause, Control};
use super::layout::{Field, Layout, Start, Subject, Test};
use crate::binary::{Content, Form};
use crate::intake::{Intake, selection};
use crate::text::{Conventions, ImpliedPoint, read_value};
use crate::words::Words;
use crate::{CodePage, Options};

/// What starts the comment in which Longshore notes a type that the statement cannot declare.
pub const TYPE_NOTE: &str = "longshore type ";
/// What UNLOAD calls the fields that only mark NULL.
const INDICATOR: &str = "DSN_NULL_IND";

/// A field as the statement has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldSpec {
    pub name: Name,
    start: Start,
    /// The bytes up to the end that POSITION states.
    room: Option<usize>,
    kind: Option<Kind>,
    /// The numbers in parentheses after the type.
    numbers: Vec<usize>,
    /// Whether the type says MIXED, BIT or TRUNCATE.
    is_mixed: bool,
    is_bits: bool,
    truncates: bool,
    /// The ends that STRIP takes a character off, and that character.
    strips: Option<([bool; 2], Option<Literal>)>,
    null_if: Option<Condition>,
    default_if: Option<Condition>,
    constant: Option<String>,
    noted_type: Option<ColumnType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Kind {
    /// Characters or bytes, after a count of so many bytes.
    String(Form, usize),
    /// The name of a file that has the value.
    File(ColumnType),
    /// A value that is spelled out.
    External(ColumnType),
    Binary(Form, ColumnType),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Condition {
    subject: Result<Range<usize>, Name>,
    value: Literal,
    wants_equal: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Literal {
    Text(String),
    Bytes(Vec<u8>),
}

const ANY_DECIMAL: ColumnType = ColumnType::Decimal { precision: 0, scale: 0 };

/// Longer phrases come first.
const KINDS: [(&[&str], Kind); 30] = {
    use ColumnType::*;
    use Kind::{Binary as In, External, File, String};
    [
        (&["VARCHAR", "CHAR VARYING"], String(Form::Text, 2)),
        (&["CHAR", "CHARACTER"], String(Form::Text, 0)),
        (&["VARGRAPHIC"], String(Form::Graphic, 2)),
        (&["GRAPHIC EXTERNAL"], External(Graphic(0))),
        (&["GRAPHIC"], String(Form::Graphic, 0)),
        (&["VARBINARY", "BINARY VARYING", "ROWID"], String(Form::Bytes, 2)),
        (&["BINARY"], String(Form::Bytes, 0)),
        (&["BLOBF"], File(Blob(MAX_LOB_LENGTH))),
        (&["CLOBF"], File(Clob(MAX_LOB_LENGTH))),
        (&["DBCLOBF"], File(DbClob(MAX_LOB_LENGTH))),
        (&["BLOB"], String(Form::Bytes, 4)),
        (&["CLOB"], String(Form::Text, 4)),
        (&["DBCLOB"], String(Form::Graphic, 4)),
        (&["XML"], External(Xml)),
        (&["SMALLINT"], In(Form::Integer, SmallInt)),
        (&["INTEGER EXTERNAL", "INT EXTERNAL"], External(BigInt)),
        (&["INTEGER", "INT"], In(Form::Integer, Integer)),
        (&["BIGINT"], In(Form::Integer, BigInt)),
        (&["DECIMAL EXTERNAL", "DEC EXTERNAL"], External(ANY_DECIMAL)),
        (&["DECIMAL ZONED", "DEC ZONED"], In(Form::Zoned, ANY_DECIMAL)),
        (&["DECIMAL PACKED", "DEC PACKED", "DECIMAL", "DEC"], In(Form::Packed, ANY_DECIMAL)),
        (&["FLOAT EXTERNAL"], External(Double)),
        (&["FLOAT", "DOUBLE"], In(Form::Float, Double)),
        (&["REAL"], In(Form::Float, Real)),
        (&["DECFLOAT EXTERNAL"], External(DecFloat { digits: 34 })),
        (&["DECFLOAT"], In(Form::DecFloat, DecFloat { digits: 34 })),
        (&["DATE EXTERNAL"], External(Date)),
        (&["TIME EXTERNAL"], External(Time)),
        (&["TIMESTAMP WITH TIME ZONE EXTERNAL"], External(Timestamp { precision: 6, zoned: true })),
        (&["TIMESTAMP EXTERNAL"], External(ColumnType::timestamp(6))),
    ]
};

fn read_literal(words: &mut Words) -> Result<Literal> {
    let (before, is_hexadecimal) = (*words, words.take("X"));
    match words.quoted("'") {
        Some(digits) if is_hexadecimal => {
            hex::decode(digits).map(Literal::Bytes).or_else(|_| before.expected("pairs of hexadecimal digits"))
        }
        Some(text) => Ok(Literal::Text(text)),
        None => before.expected("a constant such as 'A' or X'FF'"),
    }
}

fn read_position(words: &mut Words) -> Result<(usize, Option<usize>)> {
    let first = words.number("a position", 1..=Options::LARGEST)?;
    let last = words.take(":").then(|| words.number("an end", first..=Options::LARGEST)).transpose()?;
    Ok((first - 1, last.map(|last| last + 1 - first)))
}

pub fn read_condition(words: &mut Words) -> Result<Condition> {
    let mut open = 0;
    while words.take("(") {
        open += 1;
    }
    let subject = match words.peek().parse::<usize>() {
        Ok(_) => Ok(read_position(words).map(|(start, length)| start..start + length.unwrap_or(0))?),
        Err(_) => Err(words.name()?),
    };
    while open > 0 && words.take(")") {
        open -= 1;
    }
    let wants_equal = !words.take_any(&["< >", "! =", "¬ =", "^ ="]);
    if wants_equal {
        words.expect("=")?;
    }
    let value = read_literal(words)?;
    (0..open).try_for_each(|_| words.expect(")")).map(|()| Condition { subject, value, wants_equal })
}

pub fn read_field(words: &mut Words) -> Result<FieldSpec> {
    let noted_type =
        words.comment_before().and_then(|comment| ColumnType::from_remark(comment.strip_prefix(TYPE_NOTE)?));
    let mut field = FieldSpec { noted_type, ..FieldSpec::named(Name::from_catalog(&words.name()?.identity())) };
    while !words.sees(&[",", ")"]) {
        if words.take("POSITION (") {
            if words.take("*") {
                field.start =
                    Start::After(if words.take("+") { words.number("a gap", 0..=Options::LARGEST)? } else { 0 });
            } else {
                (field.start, field.room) = read_position(words).map(|(start, room)| (Start::At(start), room))?;
            }
            words.expect(")")?;
        } else if let Some(&(_, kind)) = KINDS.iter().find(|(phrases, _)| words.take_any(phrases)) {
            // A file's name is itself a CHAR or a VARCHAR.
            if let (Kind::File(_), Some(Kind::String(_, 2))) = (kind, field.kind) {
                field.numbers = vec![0];
            }
            field.kind = Some(kind);
        } else if words.sees(&["("]) && field.kind.is_some() {
            field.numbers = words.list(|words| words.number("a length", 0..=Options::LARGEST))?;
        } else if words.take("NULLIF") {
            field.null_if = Some(read_condition(words)?);
        } else if words.take("DEFAULTIF") {
            field.default_if = Some(read_condition(words)?);
        } else if words.take("STRIP") {
            let ends = [!words.take("TRAILING"), !words.take("LEADING")];
            words.take("BOTH");
            field.strips = Some((
                ends,
                (words.sees(&["X"]) || words.peek().starts_with('\'')).then(|| read_literal(words)).transpose()?,
            ));
        } else if words.take("CONSTANT (") {
            let sign = if words.take("-") { "-" } else { "" };
            field.constant = Some(words.quoted("'").unwrap_or_else(|| format!("{sign}{}", words.advance())));
            words.expect(")")?;
        } else if words.take("MIXED") {
            field.is_mixed = true;
        } else if words.take("BIT") {
            field.is_bits = true;
        } else if words.take("TRUNCATE") {
            field.truncates = true;
        } else if !words.take_any(&["SBCS", "PRESERVE WHITESPACE"]) {
            return words.expected("a field's position, type, NULLIF or DEFAULTIF");
        }
    }
    Ok(field)
}

/// The kind of field that a column has if the statement names none.
fn usual_kind(ty: ColumnType) -> Kind {
    use ColumnType::*;
    match ty {
        Boolean => Kind::Binary(Form::Integer, SmallInt),
        SmallInt | Integer | BigInt => Kind::Binary(Form::Integer, ty),
        Decimal { .. } => Kind::Binary(Form::Packed, ty),
        Real | Double => Kind::Binary(Form::Float, ty),
        DecFloat { .. } => Kind::Binary(Form::DecFloat, ty),
        Date | Time | Timestamp { .. } | Xml => Kind::External(ty),
        Char(_) => Kind::String(Form::Text, 0),
        Graphic(_) => Kind::String(Form::Graphic, 0),
        Binary(_) | BitChar(_) => Kind::String(Form::Bytes, 0),
        Varchar(_) | Clob(_) => Kind::String(Form::Text, if ty.is_lob() { 4 } else { 2 }),
        Vargraphic(_) | DbClob(_) => Kind::String(Form::Graphic, if ty.is_lob() { 4 } else { 2 }),
        Varbinary(_) | Blob(_) => Kind::String(Form::Bytes, if ty.is_lob() { 4 } else { 2 }),
    }
}

/// The form of a field's bytes, the type that they have by themselves, its count's bytes, and its length.
type Shape = (Form, ColumnType, usize, usize);

impl FieldSpec {
    fn named(name: Name) -> Self {
        let (room, kind, numbers, strips, null_if, default_if, constant, noted_type) = Default::default();
        let (start, is_mixed, is_bits, truncates) = (Start::After(0), false, false, false);
        Self {
            name,
            start,
            room,
            kind,
            numbers,
            is_mixed,
            is_bits,
            truncates,
            strips,
            null_if,
            default_if,
            constant,
            noted_type,
        }
    }

    /// Whether it says nothing that a delimited cell would not say itself.
    pub fn is_plain(&self) -> bool {
        self.null_if.is_none() && self.default_if.is_none() && self.constant.is_none() && self.strips.is_none()
    }

    /// The type of a new column for it.
    pub fn own_type(&self) -> Option<ColumnType> {
        self.noted_type.or_else(|| self.shape(None, false).map(|(_, ty, ..)| ty))
    }

    /// Its shape, if the statement and the type of its column tell it.
    fn shape(&self, column: Option<ColumnType>, is_spanned: bool) -> Option<Shape> {
        use ColumnType::*;
        let (first, declared) =
            (self.numbers.first().copied(), column.and_then(ColumnType::length).map(|length| length as usize));
        let digits = match (&self.numbers[..], column) {
            (&[precision, ref scale @ ..], _) => Some((precision, scale.first().copied().unwrap_or(0))),
            (_, Some(Decimal { precision, scale })) => Some((precision.into(), scale.into())),
            _ => None,
        };
        let decimal = |precision: usize, scale: usize| {
            (scale <= 38).then(|| Decimal { precision: precision.clamp(scale.max(1), 38) as u8, scale: scale as u8 })
        };
        let unbounded = MAX_LOB_LENGTH as usize;
        Some(match self.kind.or(column.map(usual_kind))? {
            Kind::String(form, count_bytes) => {
                let (form, unit) =
                    (if self.is_bits { Form::Bytes } else { form }, if form == Form::Graphic { 2 } else { 1 });
                let room = self.room.map(|room| room.saturating_sub(count_bytes));
                let length = match count_bytes {
                    0 => first.map(|length| length * unit).or(room).or(declared.map(|length| length * unit))?,
                    _ => room.unwrap_or(unbounded),
                };
                let most = if count_bytes == 2 { usize::from(u16::MAX).min(length) } else { length };
                let n = if length == unbounded && count_bytes == 2 {
                    MAX_VARCHAR_LENGTH
                } else {
                    (most / unit).max(1) as u32
                };
                let types = match form {
                    Form::Text => [Char(n), Varchar(n), Clob(MAX_LOB_LENGTH)],
                    Form::Graphic => [Graphic(n), Vargraphic(n), DbClob(MAX_LOB_LENGTH)],
                    _ => [if self.is_bits { BitChar(n) } else { Binary(n) }, Varbinary(n), Blob(MAX_LOB_LENGTH)],
                };
                (form, types[count_bytes / 2], count_bytes, length)
            }
            Kind::File(ty) if first == Some(0) => {
                (Form::Locator, ty, 2, self.room.map_or(unbounded, |room| room.saturating_sub(2)))
            }
            Kind::File(ty) => (Form::Locator, ty, 0, first.or(self.room)?),
            Kind::External(Xml) => (Form::Text, Xml, if is_spanned { 4 } else { 2 }, unbounded),
            Kind::External(ty) => {
                let usual = match column.filter(|column| column.is_moment()).unwrap_or(ty) {
                    Date => Some(10),
                    Time => Some(8),
                    Timestamp { precision, zoned } => {
                        Some(19 + usize::from(precision + u8::from(precision > 0)) + if zoned { 6 } else { 0 })
                    }
                    _ => None,
                };
                let length = if matches!(ty, Graphic(_)) {
                    self.room.or(first.map(|n| 2 * n + 2))
                } else {
                    first.or(self.room).or(usual)
                }?;
                let ty = match ty {
                    Graphic(_) => Graphic((length / 2).max(1) as u32),
                    // The point may stand anywhere, so only a stated scale gives a type.
                    ANY_DECIMAL => decimal(length, self.numbers.get(1).copied().or(column.map(|_| 0))?)?,
                    Timestamp { zoned, .. } => {
                        Timestamp { precision: length.saturating_sub(if zoned { 26 } else { 20 }).min(12) as u8, zoned }
                    }
                    ty => ty,
                };
                (Form::Text, ty, 0, length)
            }
            Kind::Binary(form @ (Form::Packed | Form::Zoned), _) => {
                let width = |precision: usize| if form == Form::Packed { precision / 2 + 1 } else { precision };
                let length = self
                    .room
                    .or(digits.map(|(precision, _)| width(precision)))
                    .filter(|length| (1..=39).contains(length))?;
                let (precision, scale) = digits.or(column.map(|_| (38, 0)))?;
                (form, decimal(precision, scale)?, 0, length)
            }
            Kind::Binary(form, ty) => {
                let usual = match (ty, first, column) {
                    (SmallInt, ..) => 2,
                    (Integer | Real, ..) | (Double, Some(..=21), _) | (Double, None, Some(Real)) => 4,
                    (DecFloat { digits: 34 }, Some(34), _)
                    | (DecFloat { digits: 34 }, None, None | Some(DecFloat { digits: 34 })) => 16,
                    _ => 8,
                };
                let ty = match (form, self.room.unwrap_or(usual)) {
                    (Form::Integer, 1..=8) => ty,
                    (Form::Float, 4) => Real,
                    (Form::Float, 8) => Double,
                    (Form::DecFloat, width @ (8 | 16)) => DecFloat { digits: if width == 8 { 16 } else { 34 } },
                    _ => return None,
                };
                (form, ty, 0, self.room.unwrap_or(usual))
            }
        })
    }
}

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

/// Whether a field is there only to be tested.
fn is_indicator(spec: &FieldSpec, clause: &Clause) -> bool {
    let mut conditions = clause.fields.iter().flat_map(|field| [&field.null_if, &field.default_if]).flatten();
    let is_tested =
        |condition: &Condition| condition.subject.as_ref().is_err_and(|name| name.identity() == spec.name.identity());
    spec.name.identity().starts_with(INDICATOR)
        || spec.null_if.is_none() && spec.default_if.is_none() && conditions.any(is_tested)
}

fn new_table(name: &TableName, clause: &Clause, codepage: CodePage) -> Result<Table> {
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
