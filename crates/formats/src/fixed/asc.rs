//! The layout of ASC records, from METHOD L and the modifiers.

use longshore_core::{Column, ColumnType, Error, MAX_VARCHAR_LENGTH, Name, Result};
use serde::{Deserialize, Serialize};

use super::Framing;
use super::layout::{Field, Layout, Start, Subject, Test};
use crate::binary::{Content, Form};
use crate::intake::{Intake, selection};
use crate::options::{Method, Place};
use crate::text::Conventions;
use crate::{CodePage, Options};

/// What the modifiers of ASC say.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct AscOptions {
    /// The character that marks NULL, if it is not `Y`.
    pub null_mark: Option<u8>,
    /// What is taken off the end of values that vary in length.
    pub stripped: Option<u8>,
    pub binary_numbers: bool,
    pub decimals: Option<Form>,
    pub double_byte_graphics: bool,
}

/// Whether values of a type keep the blanks that they end in.
pub fn varies(ty: ColumnType) -> bool {
    ty.length().is_some()
        && !matches!(ty, ColumnType::Char(_) | ColumnType::Graphic(_) | ColumnType::Binary(_) | ColumnType::BitChar(_))
}

/// The layout for some columns or, without them, for new ones that take each field as text.
pub fn layout(options: &Options, codepage: CodePage, columns: Option<&[Column]>, input: &str) -> Result<Layout> {
    let Some(Method::Locations(places)) = &options.method else {
        return Err(Error::usage("ASC needs the place of each field, as in --method 'L (1 5, 6 20)'"));
    };
    let as_text = |(at, place): (usize, &Place)| {
        let length = place.bytes.len().max(1) as u32;
        let ty = if length <= MAX_VARCHAR_LENGTH { ColumnType::Varchar(length) } else { ColumnType::Clob(length) };
        Column::new(Name::plain(format!("col{}", at + 1)), ty)
    };
    let is_binary = options.asc.binary_numbers || options.asc.decimals.is_some();
    if is_binary && columns.is_none() {
        return Err(Error::refused(
            "binary, packed and zoned fields need the types of the columns; create the table first",
        ));
    }
    if is_binary && options.framing.is_none_or(|framing| framing == Framing::Lines) {
        return Err(Error::usage("binary, packed and zoned fields need reclen=, as they may hold a line end"));
    }
    let own: Vec<_> = places.iter().enumerate().map(as_text).collect();
    let own_table = columns.is_none().then(|| selection::new_table(&own, &[], options, input)).transpose()?;
    let intakes =
        Intake::of_all(own_table.as_ref().map_or(columns.unwrap_or_default(), |table| &table.columns), &options.rules);
    let mapping =
        selection::settled(&intakes, selection::stated(&intakes, options, &[], input)?.unwrap_or_default(), input)?;
    let field = |(at, place): (usize, &Place)| {
        let column =
            mapping.iter().position(|&field| field == Some(at)).map_or(&own[at], |column| &intakes[column].column);
        field(place, column, options, codepage)
    };
    let fields = places.iter().enumerate().map(field).collect::<Result<_>>()?;
    let layout = Layout {
        table: 0,
        own_table,
        intakes,
        mapping,
        constants: Vec::new(),
        fields,
        when: None,
        may_end_early: true,
    };
    match options.framing {
        Some(Framing::Length(length)) if length < layout.least_length() => Err(Error::usage(format!(
            "METHOD L reaches byte {}, and the records have only {length}",
            layout.least_length()
        ))),
        _ => Ok(layout),
    }
}

fn field(place: &Place, column: &Column, options: &Options, codepage: CodePage) -> Result<Field> {
    use ColumnType::*;
    let (asc, ty, width) = (options.asc, column.ty, place.bytes.len());
    let (form, widths): (_, &[usize]) = match ty {
        _ if width == 0 => (Form::Text, &[]),
        SmallInt | Integer | BigInt if asc.binary_numbers => (Form::Integer, &[1, 2, 4, 8]),
        Real | Double if asc.binary_numbers => (Form::Float, &[4, 8]),
        DecFloat { .. } if asc.binary_numbers => (Form::DecFloat, &[8, 16]),
        Decimal { .. } => (asc.decimals.unwrap_or(Form::Text), &[]),
        _ if ty == Xml || ty.is_lob() && options.lobs_in_files => (Form::Locator, &[]),
        Graphic(_) | Vargraphic(_) | DbClob(_) if asc.double_byte_graphics => (Form::Graphic, &[]),
        _ => (Form::Text, &[]),
    };
    if !widths.is_empty() && !widths.contains(&width) {
        return Err(Error::usage(format!("column {} is a binary {ty}, which cannot have {width} bytes", column.name)));
    }
    let is_utf16 = form == Form::Graphic && codepage == CodePage::Utf8;
    let conventions = Conventions {
        codepage: if is_utf16 { CodePage::utf16() } else { codepage },
        any_point: true,
        del: true,
        ..options.conventions.clone()
    };
    let is_marked = |offset: usize| Test {
        subject: Subject::Bytes(offset..offset + 1),
        value: vec![codepage.byte_of(asc.null_mark.unwrap_or(b'Y'))],
        padding: None,
        wants_equal: true,
    };
    let stripped = asc.stripped.filter(|_| varies(ty) && form != Form::Graphic).map(|pad| codepage.byte_of(pad));
    Ok(Field {
        null_if: place.indicator.map(is_marked),
        strips: [None, stripped],
        ..Field::new(
            Start::At(place.bytes.start),
            width,
            Content { conventions, ..Content::new(form, ty, width, true, codepage) },
        )
    })
}
