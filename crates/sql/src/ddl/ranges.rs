//! PARTITION BY RANGE, in the forms of both Db2s.

use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::calendar::{DAYS, MICROS_PER_DAY, date_of, day_number};
use longshore_core::{ColumnType, Error, Limit, Name, Part, Partitioning, Result, Shape, Table, Values};
use longshore_formats::text::{Conventions, Printer, read_value};

use crate::words::Words;

/// One end of a range, and its SQL if the statement has it.
#[derive(Clone)]
struct Edge(Vec<Limit>, String);

/// A part as it is written, which may leave an end to its neighbour and may stand for many.
struct Element<'a> {
    name: Option<Name>,
    ends: [Option<Edge>; 2],
    every: Option<Words<'a>>,
}

/// Reads the columns and the parts.
pub fn partitioning(words: &mut Words, table: &Table) -> Result<Partitioning> {
    let columns = words.list(|words| {
        let position = table.position(&words.name()?)?;
        let null =
            if !words.take("NULLS LAST") && words.take("NULLS FIRST") { Limit::NullFirst } else { Limit::NullLast };
        words.take("ASC");
        Ok((position, null))
    })?;
    let mut partitioning = Partitioning { columns, parts: Vec::new() };
    let types = types_of(table, &partitioning);
    let elements = words.list(|words| element(words, &types))?;
    for (at, own) in elements.iter().enumerate() {
        let next = elements.get(at + 1).and_then(|next| next.ends[0].as_ref());
        own.add_to(&mut partitioning, next, types[0])?;
    }
    Ok(partitioning)
}

/// ALTER TABLE … ADD PARTITION, after those words.
pub fn add(words: &mut Words, table: &mut Table) -> Result<()> {
    let Some(mut partitioning) = table.partitioning.take() else { return Ok(()) };
    let (types, name) = (types_of(table, &partitioning), (!words.sees(&["STARTING", "ENDING"])).then(|| words.name()));
    Element { name: name.transpose()?, ..element(words, &types)? }.add_to(&mut partitioning, None, types[0])?;
    table.partitioning = Some(partitioning);
    Ok(())
}

fn types_of(table: &Table, partitioning: &Partitioning) -> Vec<ColumnType> {
    partitioning.columns.iter().map(|(position, _)| table.columns[*position].ty).collect()
}

fn element<'a>(words: &mut Words<'a>, types: &[ColumnType]) -> Result<Element<'a>> {
    let mut name = None;
    if words.take_any(&["PARTITION", "PART"]) {
        name = words.name().inspect_err(|_| words.advance()).ok();
    }
    let low = words.take_any(&["STARTING FROM", "STARTING"]).then(|| edge(words, types, false)).transpose()?;
    let high = words.take_any(&["ENDING AT", "ENDING", "VALUES"]).then(|| edge(words, types, true)).transpose()?;
    if low.is_none() && high.is_none() {
        return words.expected("STARTING or ENDING");
    }
    let every = words.take("EVERY").then(|| words.item(&[")", "IN", "ADD"]));
    while words.take_any(&["IN", "INDEX IN", "LONG IN"]) {
        words.name()?;
    }
    Ok(Element { name, ends: [low, high], every })
}

fn edge(words: &mut Words, types: &[ColumnType], is_high: bool) -> Result<Edge> {
    let (start, mut types) = (*words, types.iter());
    let mut next =
        |words: &mut Words| types.next().map_or(words.expected("no more values than columns"), |&ty| limit(words, ty));
    let mut limits = if words.sees(&["("]) { words.list(next)? } else { vec![next(words)?] };
    let is_exclusive = !words.take("INCLUSIVE") && words.take("EXCLUSIVE");
    limits.push(if is_high != is_exclusive { Limit::Max } else { Limit::Min });
    Ok(Edge(limits, format!("{} {}", if is_high { "ENDING" } else { "STARTING" }, words.since(start))))
}

fn limit(words: &mut Words, ty: ColumnType) -> Result<Limit> {
    if let Some((_, limit)) =
        [("MINVALUE", Limit::Min), ("MAXVALUE", Limit::Max)].into_iter().find(|(word, _)| words.take(word))
    {
        return Ok(limit);
    }
    words.take_any(&["DATE", "TIME", "TIMESTAMP", "+"]);
    let sign = if words.take("-") { "-" } else { "" };
    let text = match words.peek() {
        Some(Token::Number(digits, _)) => format!("{sign}{digits}"),
        // In SQL, unlike in a file, slashes mean that the month is first.
        Some(Token::SingleQuotedString(text)) => match text.split('/').collect::<Vec<_>>()[..] {
            [month, day, year] if ty.is_moment() && year.len() == 4 => format!("{year}-{month:0>2}-{day:0>2}"),
            _ => text.clone(),
        },
        _ => return words.expected("a constant, MINVALUE or MAXVALUE"),
    };
    let value = read_value(ty, &text).or_else(|error| words.refuse(&error.to_string()))?;
    words.advance();
    Ok(Limit::of(&Values::of(ty, &value), 0))
}

/// The value that lies so many steps of EVERY after another.
fn stepper(mut every: Words, ty: ColumnType) -> Result<impl Fn(i128, i128) -> Option<i128>> {
    let (start, is_enclosed) = (every, every.take("("));
    let per_day = if ty == ColumnType::Date { 1 } else { MICROS_PER_DAY.into() };
    let size = match ty {
        ColumnType::Date | ColumnType::Timestamp { .. } if ty.shape() == Shape::Ints => every.signed((1, 1 << 20))?,
        _ => match ty.bounds().map(|_| limit(&mut every, ty)).transpose()? {
            Some(Limit::Number(size @ 1..)) => size,
            _ => return start.expected("a positive step, for a column of exact numbers, dates or timestamps"),
        },
    };
    let units: [(&[&str], _); 3] = [(&["DAYS", "DAY"], 0), (&["MONTHS", "MONTH"], 1), (&["YEARS", "YEAR"], 12)];
    let months =
        units.into_iter().find(|(words, _)| ty.is_moment() && every.take_any(words)).map_or(0, |(_, months)| months);
    if is_enclosed { every.expect(")") } else { Ok(()) }.and_then(|()| every.end())?;
    Ok(move |first: i128, steps: i128| {
        if !ty.is_moment() {
            return first
                .checked_add(size.checked_mul(steps)?)
                .filter(|&value| ty.bounds().is_some_and(|(_, most)| value <= most));
        }
        let (year, month, day) = date_of(first.div_euclid(per_day) as i64);
        let month = i128::from(year) * 12 + i128::from(month) - 1 + size * months * steps;
        let start =
            (1..=day).rev().find_map(|day| day_number((month / 12).try_into().ok()?, (month % 12) as u32 + 1, day))?;
        let day = i128::from(start) + if months == 0 { size * steps } else { 0 };
        (day <= (*DAYS.end()).into()).then_some(day * per_day + first.rem_euclid(per_day))
    })
}

impl Element<'_> {
    fn add_to(&self, partitioning: &mut Partitioning, next: Option<&Edge>, ty: ColumnType) -> Result<()> {
        let unwritten = |limits: &[Limit]| Edge(limits.into(), String::new());
        let lacks_end = || Error::refused("a range without ENDING needs one after it with STARTING");
        let high = self.ends[1].clone().or(next.map(|next| unwritten(&next.0))).ok_or_else(lacks_end)?;
        let before =
            partitioning.parts.iter().rfind(|part| part.high < high.0).map_or(&[Limit::Min][..], |part| &part.high);
        let (mut low, mut cuts) = (self.ends[0].clone().unwrap_or(unwritten(before)), 1..);
        let mut add = |Edge(low, starting): Edge, Edge(high, ending): Edge| {
            let (name, definition) =
                (self.name.clone().filter(|_| self.every.is_none()), format!("{starting} {ending}").trim().into());
            partitioning.add(Part { name, low, high, definition })
        };
        if let Some(every) = self.every {
            let ([Limit::Number(first), _], [Limit::Number(_), _]) = (&low.0.clone()[..], &high.0[..]) else {
                return every.refuse("EVERY needs one column, and a constant at each end");
            };
            let step = stepper(every, ty)?;
            while let Some(value) = cuts.next().and_then(|steps| step(*first, steps)) {
                let limits = vec![Limit::Number(value), Limit::Min];
                if limits >= high.0 {
                    break;
                }
                let array = Values::from_numbers(ty, [value].into_iter()).into_array(ty, None)?;
                let text = Printer::new(ty, &array, &Conventions::PLAIN).text(0).unwrap_or_default();
                let text = if ty.is_moment() { format!("('{text}')") } else { format!("({text})") };
                add(low, Edge(limits.clone(), format!("ENDING {text} EXCLUSIVE")))?;
                low = Edge(limits, format!("STARTING {text}"));
            }
        }
        add(low, high)
    }
}
