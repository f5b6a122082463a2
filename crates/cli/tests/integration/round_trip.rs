//! Any table, written as text and loaded at any chunk size and thread count, comes back equal.
//! So it does through an export.

use fastrand::Rng;

use crate::support::{Scratch, feed};

/// A type, and a maker of its values as the binary prints them.
type Kind = (&'static str, fn(&mut Rng) -> String);

fn digits(random: &mut Rng, count: usize) -> String {
    (0..count).map(|_| random.digit(10)).collect()
}

fn decimal(random: &mut Rng, whole: u32, places: usize) -> String {
    let most = 10u128.pow(random.u32(1..=whole));
    format!("{}{}.{}", if random.bool() { "-" } else { "" }, random.u128(1..most), digits(random, places))
}

fn text(random: &mut Rng, most: usize) -> String {
    (0..random.usize(..=most))
        .map(|_| ['a', 'b', ' ', ',', '"', '\n', '\r', '\0', 'é', '東', '😀', '7'][random.usize(..12)])
        .collect()
}

fn hexadecimal(random: &mut Rng, bytes: usize) -> String {
    (0..bytes).map(|_| format!("{:02X}", random.u8(..))).collect()
}

fn date(random: &mut Rng) -> String {
    format!("{:04}-{:02}-{:02}", random.u32(1..=9999), random.u32(1..=12), random.u32(1..=28))
}

fn time(random: &mut Rng) -> String {
    format!("{:02}:{:02}:{:02}", random.u32(..24), random.u32(..60), random.u32(..60))
}

const KINDS: [Kind; 26] = [
    ("BOOLEAN", |random| random.bool().to_string()),
    ("SMALLINT", |random| random.i16(..).to_string()),
    ("INTEGER", |random| (random.i32(..) >> random.u32(..32)).to_string()),
    ("BIGINT", |random| [random.i64(..) >> random.u32(..64), i64::MIN, i64::MAX][random.usize(..3)].to_string()),
    ("DECIMAL(18,4)", |random| decimal(random, 14, 4)),
    ("DECIMAL(31,2)", |random| decimal(random, 9, 2)),
    ("DECIMAL(38,10)", |random| decimal(random, 28, 10)),
    ("REAL", |random| format!("{:?}", 1.0 + random.f32() * 1000.0)),
    ("DOUBLE", |random| {
        format!(
            "{:?}",
            [f64::from(random.i32(..)) / 100.0, 1.0 + random.f64(), -1e-300 * (1.0 + random.f64())][random.usize(..3)]
        )
    }),
    ("DECFLOAT(16)", |random| decimal(random, 10, 6)),
    ("DECFLOAT", |random| {
        [format!("1.{}E+6000", digits(random, 33)), "NaN".into(), "-Infinity".into(), "-0.00".into()][random.usize(..4)]
            .clone()
    }),
    ("CHAR(3)", |random| text(random, 3).trim_end_matches(' ').into()),
    ("VARCHAR(12)", |random| text(random, 12)),
    ("GRAPHIC(4)", |random| text(random, 4).trim_end_matches(' ').into()),
    ("VARGRAPHIC(40)", |random| text(random, 40)),
    ("CLOB(1M)", |random| text(random, 400)),
    ("XML", |random| format!("<a b=\"{}\"/>", random.u8(..))),
    ("BINARY(3)", |random| hexadecimal(random, 3)),
    ("VARCHAR(8) FOR BIT DATA", |random| hexadecimal(&mut random.fork(), random.usize(..=8))),
    ("BLOB", |random| hexadecimal(&mut random.fork(), random.usize(..50))),
    ("DATE", date),
    ("TIME", |random| if random.u8(..20) == 0 { "24:00:00".into() } else { time(random) }),
    ("TIMESTAMP(0)", |random| format!("{} {}", date(random), time(random))),
    ("TIMESTAMP", |random| format!("{} {}.{}", date(random), time(random), digits(random, 6))),
    ("TIMESTAMP(12)", |random| format!("{} {}.{}", date(random), time(random), digits(random, 12))),
    ("TIMESTAMP(3) WITH TIME ZONE", |random| format!("{} {}.{}+00:00", date(random), time(random), digits(random, 3))),
];

/// Each with the flags that write it.
const FILES: [(&str, &[&str]); 15] = [
    ("out.csv", &[]),
    ("out.del", &[]),
    ("out.tsv.gz", &[]),
    ("out.ixf", &[]),
    ("out.ixf.zst", &["--modified-by", "lobsinfile"]),
    ("out.ixf.gz", &["--codepage", "1392"]),
    ("out.zos", &[]),
    ("described.zos", &["--framing", "rdw"]),
    ("blocked.zos.gz", &["--framing", "bdw"]),
    ("out.parquet", &[]),
    ("out.zstd.parquet", &[]),
    ("out.parquet.gz", &[]),
    ("out.asc", &[]),
    ("lobs.del.zst", &["--modified-by", "lobsinfile"]),
    ("wide.csv", &["--codepage", "1200"]),
];

fn as_csv(rows: &[Vec<Option<String>>], quotes_all: bool, delimiter: &str, line_end: &str) -> String {
    let cell = |value: &Option<String>| match value {
        Some(text) if quotes_all || text.is_empty() || text.contains([',', '"', '\n', '\r']) => {
            format!("\"{}\"", text.replace('"', "\"\""))
        }
        value => value.clone().unwrap_or_default(),
    };
    rows.iter().map(|row| row.iter().map(cell).collect::<Vec<_>>().join(delimiter) + line_end).collect()
}

#[test]
fn any_table_comes_back_equal() {
    for seed in 0..39 {
        let mut random = Rng::with_seed(seed);
        let kinds: Vec<_> = (0..random.usize(1..9))
            .map(|at| KINDS[if at == 0 { seed as usize % KINDS.len() } else { random.usize(..KINDS.len()) }])
            .collect();
        let mut rows = vec![Vec::new(); [1, 30, 1100][seed as usize % 3]];
        for (_, make) in &kinds {
            let (variety, null_rate) = ([3, 200, u64::MAX][random.usize(..3)], [0.0, 0.1, 0.9][random.usize(..3)]);
            for row in &mut rows {
                let (most, is_null) = (random.u64(1..=variety), random.f64() < null_rate);
                row.push((!is_null).then(|| make(&mut Rng::with_seed(random.u64(..most) ^ seed << 40))));
            }
        }
        let columns: Vec<_> = kinds.iter().enumerate().map(|(at, (ty, _))| format!("c{at} {ty}")).collect();
        let scratch = Scratch::with_table(&columns.join(", "));
        let delimiter = [",", "\t", "|"][random.usize(..3)];
        let input = as_csv(&rows, random.bool(), delimiter, ["\n", "\r\n"][random.usize(..2)]);
        scratch.write("in", &input);
        for level in ["portable", "avx2", "avx512"] {
            let chunk = (input.len() >> random.u32(..7)).max(1).to_string();
            let (threads, source) = (random.usize(1..6).to_string(), ["in", "-"][random.usize(..2)]);
            let mut load = scratch.command(&[
                "load",
                source,
                "--into",
                "t",
                "--no-header",
                "--delimiter",
                delimiter,
                "--chunk-size",
                &chunk,
                "--parallel",
                &threads,
            ]);
            load.env("LONGSHORE_SIMD", level);
            feed(load, input.as_bytes()).exits(0);
        }
        assert!(scratch.rows() == as_csv(&rows, false, ",", "\n").repeat(3), "seed {seed}: {columns:?}");

        for (file, flags) in FILES.iter().skip(seed as usize % 4).step_by(4) {
            let context = format!("seed {seed} through {file} {flags:?}: {columns:?}");
            let export = scratch.run(&[&["export", "t", file, "--parallel", "3"], *flags].concat());
            // A value may end in either of the two bytes that can pad it.
            if file.contains("asc") && export.stderr.contains("ends in the byte that pads") {
                continue;
            }
            export.exits(0);
            let (control, chunk) =
                (format!("{file}.ctl"), (scratch.bytes(file).len() >> random.u32(..6)).max(64).to_string());
            let flags = if scratch.path(&control).exists() { &["--control", &control] } else { *flags };
            let chunk = if file.contains("parquet") { "64K" } else { &chunk };
            let load = |table| {
                scratch
                    .run(&[&["load", file, "--into", table, "--replace", "--chunk-size", chunk], flags].concat())
                    .exits(0)
            };
            load("t");
            assert!(scratch.rows() == as_csv(&rows, false, ",", "\n").repeat(3), "{context}");
            if ["ixf", "zos", "parquet"].iter().any(|format| file.contains(format)) {
                load("own");
                let types = |table| {
                    scratch.run(&["describe", table, "--json"]).json()["columns"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(|column| column["type"].clone())
                        .collect::<Vec<_>>()
                };
                assert_eq!(types("own"), types("t"), "{context}");
                assert!(scratch.sql("SELECT * FROM own; DROP TABLE own") == scratch.rows(), "{context}");
            }
        }
    }
}

#[test]
fn any_bytes_give_one_outcome_at_any_chunk_size_and_lose_no_record() {
    let pieces: [&[u8]; 12] = [b"1", b"22", b",", b",", b"\n", b"\n", b"\"", b"\"\"", b"x", b"\r\n", b" ", b"\xFF"];
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let input = [b"1,a\n".to_vec(), (0..600).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect()]
            .concat();
        let outcome = |chunk: &str, threads: &str, load: fn(&Scratch, Vec<u8>, &[&str]) -> crate::support::Run| {
            let scratch = Scratch::with_table("n INT, v VARCHAR(30)");
            let args = [
                "--no-header",
                "--delimiter",
                ",",
                "--rejects",
                "bad",
                "--max-record-size",
                "200",
                "--chunk-size",
                chunk,
                "--parallel",
                threads,
            ];
            let [read, loaded, rejected, _] = load(&scratch, input.clone(), &args).exits(2).counts();
            assert_eq!((read, scratch.describe()["rows"].as_u64()), (loaded + rejected, Some(loaded)));
            let reasons = scratch.read("bad.reasons.csv").replace("standard input", "in.csv");
            (read, scratch.rows(), std::fs::read(scratch.path("bad")).unwrap(), reasons)
        };
        let whole = outcome("4M", "1", Scratch::load);
        assert_eq!(outcome("3", "4", Scratch::load_piped), whole, "seed {seed}");
        assert_eq!(outcome("37", "2", Scratch::load), whole, "seed {seed}");
    }
}
