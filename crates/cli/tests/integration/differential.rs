//! Random queries over every type and encoding give the answers of DataFusion on plain Arrow arrays.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::support::{Scratch, feed};

const ROWS: usize = 9000;
/// The rows of the first load, whose dictionary the second keeps.
const FIRST_LOAD: usize = 6000;
/// Values are made from the numbers below this.
const SPAN: i64 = 30_000;

/// A type, the Arrow type that sorts as it does, its constant with `?` for the value, and its values in order.
type Kind = (&'static str, &'static str, &'static str, fn(i64) -> String);

fn date(n: i64) -> String {
    format!("{:04}-{:02}-{:02}", 1950 + n / 336, 1 + n / 28 % 12, 1 + n % 28)
}

fn time(n: i64) -> String {
    format!("{:02}:{:02}:{:02}", n / 3600 % 24, n / 60 % 60, n % 60)
}

fn words(n: i64) -> String {
    let word = |at: i64| ["parcel", "refund", "köln", "x", "express"][at as usize % 5];
    format!("{} {} {}", word(n / 6000), word(n), n % 977)
}

const KINDS: [Kind; 17] = [
    ("BOOLEAN", "Boolean", "?", |n| (n > SPAN / 2).to_string()),
    ("SMALLINT", "Int16", "?", |n| (n - 15_000).to_string()),
    ("INTEGER", "Int32", "?", |n| (n * 100).to_string()),
    ("BIGINT", "Int64", "?", |n| ((n - 15_000).pow(3) * 2_000_003).to_string()),
    ("DECIMAL(9,2)", "Decimal128(9, 2)", "?", |n| format!("{}.{:02}", n / 100 - 99, n % 100)),
    ("DECIMAL(31,3)", "Decimal128(31, 3)", "?", |n| format!("{}.500", i128::from(n - 900).pow(5))),
    ("REAL", "Float32", "?", |n| format!("{}", (n - 99) as f32 / 4.0)),
    ("DOUBLE", "Float64", "?", |n| format!("{:e}", (n - 5000) as f64 / 100.0)),
    ("DOUBLE", "Float64", "?", |n| format!("{:e}", (n as f64).sqrt())),
    ("DECFLOAT", "Decimal128(9, 1)", "?", |n| format!("{}.5", n - 700)),
    ("CHAR(5)", "Utf8", "'?'", |n| format!("{n:x}")),
    ("VARCHAR(30)", "Utf8", "'?'", words),
    ("VARBINARY(4)", "Utf8", "X'?'", |n| format!("{:06X}", n * 511)),
    ("DATE", "Date32", "'?'", date),
    ("TIME", "Time32(s)", "'?'", |n| time(2 * n)),
    ("TIMESTAMP", "Timestamp(µs)", "'?'", |n| format!("{} {}.{:06}", date(n / 9), time(n), n)),
    ("TIMESTAMP(12)", "Utf8", "'?'", |n| format!("{} 00:00:00.{:012}", date(n / 999), n)),
];

struct Column {
    name: String,
    kind: Kind,
    numbers: Vec<Option<i64>>,
}

impl Column {
    /// Each shape leads to another encoding.
    fn new(position: usize, kind: Kind, shape: usize, random: &mut Rng) -> Self {
        let (common, nulls) =
            (Vec::from_iter((0..300).map(|_| random.i64(..SPAN).rem_euclid(SPAN))), random.usize(..3));
        let number = |row: usize| {
            let number = match shape % 6 {
                0 => random.i64(0..SPAN),
                1 => 3 * row as i64 + random.i64(0..3),
                2 => common[row / 700],
                3 => common[random.usize(..5)],
                4 if row > FIRST_LOAD && random.u8(..9) == 0 => random.i64(0..SPAN),
                4 => common[random.usize(..300) >> random.u32(..9)],
                _ => common[row / 1500 * 9 + random.usize(..9)],
            };
            (random.usize(..100) >= [0, 5, 90][nulls]).then_some(number)
        };
        Self { name: format!("c{position}"), kind, numbers: (0..ROWS).map(number).collect() }
    }

    fn texts(&self) -> impl Iterator<Item = Option<String>> {
        self.numbers.iter().map(|number| number.map(self.kind.3))
    }

    /// Mostly one that the column has. Between « and » stands how we write it, and then how the other side does.
    fn constant(&self, random: &mut Rng) -> String {
        let number = self.numbers[random.usize(..ROWS)].filter(|_| random.u8(..4) > 0);
        let text = self.kind.3(number.unwrap_or(random.i64(0..SPAN)));
        format!("«{}«arrow_cast('{text}', '{}')«", self.kind.2.replace('?', &text), self.kind.1)
    }

    fn condition(&self, random: &mut Rng) -> String {
        let (name, not) = (&self.name, ["", "", "NOT"][random.usize(..3)]);
        let list: Vec<_> = (0..[2, 5, 40][random.usize(..3)]).map(|_| self.constant(random)).collect();
        let pattern = ["parcel%", "%refund%1%", "%7", "köln _ %", "1%", "%a%"][random.usize(..6)];
        match (random.usize(..9), self.kind.0) {
            (0, _) => format!("{name} IS {not} NULL"),
            (1, _) => format!("{name} {not} BETWEEN {} AND {}", list[0], list[1]),
            (2, _) => format!("{name} {not} IN ({})", list.join(", ")),
            (3 | 4, "CHAR(5)" | "VARCHAR(30)") => format!("{name} {not} LIKE '{pattern}'"),
            (5, "CHAR(5)" | "VARCHAR(30)") => format!("coalesce(length(upper({name})), 1) % 2 = 1"),
            (3, "SMALLINT" | "INTEGER") => format!("{name} % 7 = 1"),
            (4, "SMALLINT" | "INTEGER") => format!("{name} > id"),
            (3, "DATE" | "TIMESTAMP") => format!("date_part('month', {name}) = 3"),
            _ => format!("{name} {} {}", ["=", "<>", "<", "<=", ">", ">="][random.usize(..6)], list[0]),
        }
    }
}

fn condition(columns: &[Column], depth: u32, random: &mut Rng) -> String {
    if depth == 0 || random.bool() {
        return columns[random.usize(..columns.len())].condition(random);
    }
    let among = if random.u8(..3) == 0 { &columns[random.usize(..columns.len())..][..1] } else { columns };
    let [left, right] = [(); 2].map(|()| condition(among, depth - 1, random));
    format!("{}({left} {} {right})", ["", "", "NOT "][random.usize(..3)], ["AND", "AND", "OR"][random.usize(..3)])
}

fn query(columns: &[Column], random: &mut Rng) -> String {
    let [first, second] = [(); 2].map(|()| condition(columns, 2, random));
    let [a, b, c] = [(); 3].map(|()| &columns[random.usize(..columns.len())]);
    let is_summed = ["SMALLINT", "INTEGER", "DECIMAL(9,2)", "DECIMAL(31,3)"].contains(&c.kind.0);
    let (a, b, c, total) = (&a.name, &b.name, &c.name, if is_summed { "sum" } else { "count" });
    let measures = format!("count(*), sum(id), min({b}), max({b}), {total}({c})");
    match random.usize(..7) {
        0 => format!("SELECT id, {a}, {b} AS b FROM t WHERE {first} ORDER BY id DESC LIMIT 50"),
        1 => format!("SELECT min(id), {a}, {measures} FROM t WHERE {first} GROUP BY {a} ORDER BY 1 LIMIT 50"),
        2 => format!("SELECT min(id), count(*) FROM t WHERE {first} GROUP BY {a}, {b} ORDER BY 1 LIMIT 50"),
        3 => format!(
            "SELECT count(*), sum(x.id), sum(y.id) FROM (SELECT id, {a} FROM t WHERE {first}) x {} JOIN \
             (SELECT id, {a} FROM t WHERE {second} AND id % 300 = 7) y ON x.{a} = y.{a}",
            ["INNER", "LEFT", "RIGHT", "FULL"][random.usize(..4)]
        ),
        4 => format!(
            "SELECT {measures} FROM t WHERE id {} (SELECT id + 5 FROM t WHERE {first})",
            ["IN", "NOT IN"][random.usize(..2)]
        ),
        _ => format!("SELECT {measures} FROM t WHERE {first}"),
    }
}

/// The SQL for us, or for the other side.
fn dialect(sql: &str, is_ours: bool) -> String {
    sql.split('«').enumerate().filter(|(at, _)| at % 3 != 1 + usize::from(is_ours)).map(|(_, part)| part).collect()
}

fn array(texts: impl Iterator<Item = Option<String>>, ty: &DataType) -> ArrayRef {
    cast(&(Arc::new(StringArray::from_iter(texts)) as ArrayRef), ty).unwrap()
}

async fn compare(seed: u64) {
    let random = &mut Rng::with_seed(seed);
    let columns: Vec<_> =
        KINDS.into_iter().enumerate().map(|(at, kind)| Column::new(at, kind, at + seed as usize, random)).collect();
    let declared: Vec<_> = columns.iter().map(|column| format!("{} {}", column.name, column.kind.0)).collect();
    let (scratch, mut lines) = (Scratch::with_table(&format!("id INT, {}", declared.join(", "))), Vec::new());
    lines.extend((0..ROWS).map(|id| id.to_string()));
    let mut arrays = vec![("id", array(lines.iter().cloned().map(Some), &DataType::Int32))];
    for column in &columns {
        lines
            .iter_mut()
            .zip(column.texts())
            .for_each(|(line, text)| *line += &format!(",{}", text.unwrap_or_default()));
        arrays.push((&column.name, array(column.texts(), &column.kind.1.parse().unwrap())));
    }
    for part in lines.chunks(FIRST_LOAD) {
        scratch.load(part.join("\n"), &["--no-header", "--chunk-size", "400K", "--dictionary", "keep"]).exits(0);
    }
    let deleted = ["id < 0", "id % 11 = 3 OR id BETWEEN 2000 AND 4500"][seed as usize % 2];
    scratch.sql(&format!("DELETE FROM t WHERE {deleted}"));
    let plain = SessionContext::new();
    plain.register_batch("all", RecordBatch::try_from_iter(arrays).unwrap()).unwrap();
    let live = plain.sql(&format!("SELECT * FROM \"all\" WHERE NOT ({deleted})")).await.unwrap();
    plain.register_table("t", live.cache().await.unwrap().into_view()).unwrap();

    let queries: Vec<_> = (0..100).map(|_| query(&columns, random)).collect();
    let script: String = queries.iter().map(|query| dialect(query, true) + "; VALUES 'end';\n").collect();
    let run = feed(scratch.command(&["sql", "-x", "--format", "csv", "--parallel", "3"]), script.as_bytes());
    let mut answers = run.stdout.split_inclusive("end\n");
    for query in &queries {
        let about = format!("seed {seed}: {}", dialect(query, true));
        let answer = answers.next().and_then(|answer| answer.strip_suffix("end\n"));
        let mut ours = answer.unwrap_or_else(|| panic!("{about}: {}", run.stderr)).lines();
        for batch in plain.sql(&dialect(query, false)).await.unwrap().collect().await.unwrap() {
            for row in 0..batch.num_rows() {
                let cells = ours.next().unwrap_or_else(|| panic!("{about}: too few rows")).split(',');
                for (cell, theirs) in cells.zip(batch.columns()) {
                    let own = array([(!cell.is_empty()).then(|| cell.into())].into_iter(), theirs.data_type());
                    let value = |array, row| ScalarValue::try_from_array(array, row).unwrap();
                    assert_eq!(value(&own, 0), value(theirs, row), "{about}");
                }
            }
        }
        assert_eq!(ours.next(), None, "{about}");
    }
}

#[test]
fn scans_answer_as_datafusion_does_on_plain_arrays() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    (0..6).for_each(|seed| runtime.block_on(compare(seed)));
}
