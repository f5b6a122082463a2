//! Parquet files of other writers, made here with the column interface of the `parquet` crate.

use std::sync::Arc;

use parquet::column::writer::ColumnWriter;
use parquet::data_type::Int96;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::support::{Scratch, lines};

/// One row group in which each column has the same numbers, in its physical type. Strings repeat `x`
/// so many times, and INT96 has the number as its day and as its nanoseconds.
fn file(columns: &str, numbers: &[i64]) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message m {{ {columns} }}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    while let Some(mut column) = group.next_column().unwrap() {
        fn each<T>(numbers: &[i64], make: impl Fn(i64) -> T) -> Vec<T> {
            numbers.iter().map(|&number| make(number)).collect()
        }
        let (present, new_rows) = (Some(&vec![1; numbers.len()][..]), Some(&vec![0; numbers.len()][..]));
        match column.untyped() {
            ColumnWriter::Int32ColumnWriter(column) => {
                column.write_batch(&each(numbers, |n| n as i32), present, new_rows)
            }
            ColumnWriter::Int64ColumnWriter(column) => column.write_batch(numbers, present, new_rows),
            ColumnWriter::Int96ColumnWriter(column) => column.write_batch(
                &each(numbers, |n| Int96::from(vec![n as u32, 0, n as u32 + 2_440_588])),
                present,
                new_rows,
            ),
            ColumnWriter::ByteArrayColumnWriter(column) => {
                column.write_batch(&each(numbers, |n| vec![b'x'; n as usize].into()), present, new_rows)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(column) => {
                column.write_batch(&each(numbers, |n| i128::from(n).to_be_bytes().to_vec().into()), present, new_rows)
            }
            ColumnWriter::FloatColumnWriter(column) => {
                column.write_batch(&each(numbers, |n| n as f32), present, new_rows)
            }
            ColumnWriter::DoubleColumnWriter(column) => {
                column.write_batch(&each(numbers, |n| n as f64), present, new_rows)
            }
            _ => unreachable!("no test has such a column"),
        }
        .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn foreign_types_become_the_types_that_hold_them() {
    let scratch = Scratch::new();
    let columns = "required int64 u (INTEGER(64,false)); optional int32 d (DECIMAL(9,2)); optional int96 spark;
        optional int64 ms (TIMESTAMP(MILLIS,true)); optional int64 ns (TIMESTAMP(NANOS,false)); optional int32 day (DATE);
        optional fixed_len_byte_array(16) id (UUID); optional fixed_len_byte_array(16) wide (DECIMAL(38,1));";
    scratch.load(file(columns, &[2_932_896]), &[]).exits(0);
    let types = [
        "DECIMAL(20,0)",
        "DECIMAL(9,2)",
        "TIMESTAMP(9)",
        "TIMESTAMP(3) WITH TIME ZONE",
        "TIMESTAMP(9)",
        "DATE",
        "CHAR(36)",
        "DECIMAL(38,1)",
    ];
    assert_eq!(scratch.columns("type"), types);
    assert_eq!(
        scratch.rows(),
        "2932896,29328.96,9999-12-31 00:00:00.002932896,1970-01-01 00:48:52.896+00:00,1970-01-01 00:00:00.002932896,9999-12-31,\
         00000000-0000-0000-0000-0000002cc0a0,293289.6\n"
    );
}

#[test]
fn an_enum_is_text_and_names_may_differ_only_in_case() {
    let scratch = Scratch::new();
    scratch.load(file("required binary a (ENUM); required int32 A;", &[2]), &[]).exits(0);
    assert_eq!(scratch.sql("SELECT \"A\", \"a\" FROM t"), "2,xx\n");
}

#[test]
fn a_binary_column_takes_the_bytes_of_a_uuid() {
    let scratch = Scratch::with_table("id VARBINARY(40)");
    scratch.load(file("required fixed_len_byte_array(16) id (UUID);", &[10]), &[]).exits(0);
    assert_eq!(scratch.rows(), format!("{:032X}\n", 10));
}

#[test]
fn a_new_table_does_not_round_the_doubles_of_a_later_file() {
    let scratch = Scratch::new();
    scratch.write("single", file("required float x;", &[1]));
    scratch.write("double", file("required double x;", &[123_456_789]));
    scratch.run(&["load", "single", "double", "--into", "t"]).exits(4).says("only REAL in single");
    scratch.run(&["load", "double", "single", "--into", "t"]).exits(0);
    assert_eq!(scratch.rows(), "123456789.0\n1.0\n");
}

#[test]
fn a_string_column_is_as_long_as_its_values_need() {
    for (length, ty) in [(3, "VARCHAR(32672)"), (40_000, "CLOB(2G)")] {
        let scratch = Scratch::new();
        scratch.load(file("optional binary s (STRING);", &[1, length]), &["--chunk-size", "200K"]).exits(0);
        assert_eq!(
            (scratch.columns("type"), scratch.sql("SELECT max(length(s)) FROM t")),
            (vec![ty.into()], format!("{length}\n"))
        );
    }
}

#[test]
fn a_value_that_no_column_holds_is_rejected_and_kept_as_csv() {
    let cases = [
        ("optional int32 v (DATE);", 3_000_000, "+10183-09-21"),
        ("optional int64 v (TIME(MICROS,false));", 1_500_000, "00:00:01.500000"),
        ("optional int32 v (DECIMAL(2,0));", 100, "100"),
        ("optional int64 v (TIMESTAMP(MILLIS,false));", 300_000_000_000_000, "+11476-08-15 05:20:00.000"),
    ];
    for (column, number, text) in cases {
        let scratch = Scratch::new();
        assert_eq!(scratch.load(file(column, &[0, number]), &["--rejects", "bad"]).exits(2).counts(), [2, 1, 1, 0]);
        assert_eq!(scratch.read("bad"), format!("v\n{text}\n"));
    }
}

#[test]
fn one_row_group_loads_in_order_on_many_threads() {
    let (scratch, numbers) = (Scratch::with_table("b DECIMAL(9,1), a INT PRIMARY KEY"), Vec::from_iter(0..30_000));
    scratch
        .load(file("required int64 a; optional int32 b;", &numbers), &["--chunk-size", "1K", "--parallel", "4"])
        .exits(0);
    assert!(scratch.rows() == lines(0..30_000, |n| format!("{n}.0,{n}")));
}

#[test]
fn what_cannot_be_loaded_is_named() {
    let (scratch, nested) = (Scratch::new(), file("required int64 a; repeated int32 many;", &[1]));
    scratch.load(&nested, &[]).exits(4).says("column many");
    scratch.load(&nested, &["--columns", "a,-"]).exits(0);
    scratch.load(&nested[..nested.len() - 3], &[]).exits(4).says("cut off");
    scratch.load_piped(&nested, &["--chunk-size", "64"]).exits(4).says("save it as a file");
}

#[test]
fn a_fine_timestamp_is_written_in_a_unit_that_holds_it() {
    let cases = [
        ("9999-01-02 03:04:05.000000000", "MICROS"),
        ("2024-01-02 03:04:05.000000001", "NANOS"),
        ("9999-01-02 03:04:05.000000001", "String"),
    ];
    for (value, unit) in cases {
        let scratch = Scratch::with_table("ts TIMESTAMP(9)");
        scratch.load(value, &[]).exits(0);
        scratch.run(&["export", "t", "t.parquet"]).exits(0);
        let reader = SerializedFileReader::new(std::fs::File::open(scratch.path("t.parquet")).unwrap()).unwrap();
        let ty = format!("{:?}", reader.metadata().file_metadata().schema_descr().column(0).logical_type_ref());
        assert!(ty.contains(unit), "{ty}");
        assert_eq!(scratch.run(&["load", "t.parquet", "--into", "-"]).stdout, format!("ts\n{value}\n"));
    }
}

#[test]
fn a_damaged_file_never_crashes() {
    let columns = "required int64 a; optional binary s (STRING); optional int96 ts; optional fixed_len_byte_array(16) d (DECIMAL(38,1));";
    Scratch::new().survives_damage(&file(columns, &[1, 2, 3, 2, 1]), &[], 7, 300);
}
