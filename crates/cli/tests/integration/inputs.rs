//! Several files, compression, named pipes and commands.

use std::io::Write;

use crate::server::Postgres;
use crate::support::{Scratch, lines};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn rows(numbers: std::ops::Range<u64>) -> String {
    lines(numbers, |n| format!("{n},row {n}"))
}

#[test]
fn several_inputs_of_any_kind_load_in_order_as_one() {
    let scratch = Scratch::with_table("id INT, v VARCHAR(20)");
    scratch.write("plain", "id,v\n".to_owned() + &rows(0..70_000));
    scratch.write("swapped", "v,id\nrow 70000,70000\nrow x,x");
    scratch.write("empty", "");
    scratch.write("members", [gzip("id,v\n"), gzip(&rows(70_001..75_000))].concat());
    scratch.write("zstd", zstd::encode_all(rows(75_000..80_000).as_bytes(), 1).unwrap());
    assert!(std::process::Command::new("mkfifo").arg(scratch.path("fifo")).status().unwrap().success());
    let run = std::thread::scope(|scope| {
        scope.spawn(|| scratch.write("fifo", gzip(&rows(80_000..85_000))));
        scratch.run(&[
            "load",
            "plain",
            "swapped",
            "empty",
            "members",
            "zstd",
            "fifo",
            "--into",
            "t",
            "--chunk-size",
            "16K",
        ])
    });
    run.exits(2).says("record 70002 (swapped, line 3), column id");
    assert!(scratch.rows() == rows(0..85_000));
}

#[test]
fn many_small_files_share_row_groups() {
    let scratch = Scratch::new();
    let names: Vec<_> = (0..1500).map(|n| format!("{n}.csv")).collect();
    (0..).zip(&names).for_each(|(n, name)| scratch.write(name, format!("id,v\n{}", rows(n..n + 1))));
    scratch.run(&[vec!["load", "--into", "t"], names.iter().map(String::as_str).collect()].concat()).exits(0);
    assert_eq!(scratch.rows(), rows(0..1500));
    assert!(scratch.describe()["bytes"].as_u64().unwrap() < 10_000);
}

#[test]
fn cut_off_compressed_input_loads_nothing() {
    let (scratch, text) = (Scratch::with_table("id INT, v VARCHAR(20)"), rows(0..20_000));
    for whole in [gzip(&text), zstd::encode_all(text.as_bytes(), 1).unwrap()] {
        scratch.load(&whole[..whole.len() - 3], &["--chunk-size", "4K"]).exits(4).says("cannot read in.csv");
    }
    assert_eq!(scratch.rows(), "");
}

#[test]
fn a_command_must_exit_with_zero_and_its_text_is_never_shown() {
    let scratch = Scratch::with_table("id INT, v VARCHAR(20)");
    scratch.write("data", rows(0..20_000));
    let load = |command| scratch.run(&["load", "--exec", command, "--into", "t", "--chunk-size", "4K"]);
    let failed = load("PASSWORD=hunter2 cat data; exit 3").exits(4).says("exit status: 3");
    assert_eq!(scratch.rows(), "");
    let done = load("PASSWORD=hunter2 cat data").exits(0);
    assert_eq!(scratch.rows(), rows(0..20_000));
    let catalog = std::fs::read(scratch.path("longshore.db/catalog.sqlite")).unwrap();
    assert!(![failed.stderr, done.stderr, String::from_utf8_lossy(&catalog).into()].concat().contains("hunter2"));
}

#[test]
fn a_missing_input_fails_before_any_is_read() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "1\n");
    scratch.run(&["load", "a.csv", "b.csv"]).exits(4).says("cannot read b.csv");
    scratch.run(&["load", "."]).exits(8);
    scratch.run(&["load", "-"]).exits(8).says("--into");
    scratch.run(&["load", "a.csv", "--parallel", "many"]).exits(8);
    assert!(!scratch.path("longshore.db").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_load_does_not_wait_for_a_silent_pipe() {
    let scratch = Scratch::with_table("id INT, v VARCHAR(20)");
    let mut child = scratch
        .command(&["load", "-", "--into", "t", "--max-rejects", "0", "--chunk-size", "64K", "--parallel", "4"])
        .spawn()
        .unwrap();
    let mut still_open = child.stdin.take().unwrap();
    still_open.write_all((rows(0..9000) + "x,y\n" + &rows(0..10_000)).as_bytes()).unwrap();
    crate::support::Run::of(child).exits(4).says("record 9001");
}

#[test]
fn the_header_of_a_later_input_is_never_loaded_as_a_row() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "x,y\na,b\n");
    scratch.write("b.csv", "x,y\r\nc,d\r\n");
    let load = ["load", "a.csv", "b.csv", "--into", "t", "--columns", "p,q"];
    scratch.run(&load).exits(4).says("b.csv: its first line does not name the columns");
    scratch.run(&[&load[..], &["--header"]].concat()).exits(0);
    assert_eq!(scratch.rows(), "a,b\nc,d\n");
}

#[test]
fn a_server_gets_each_column_from_the_inputs_that_have_it() {
    let (server, scratch) = (Postgres::with("CREATE TABLE t (id int, v text DEFAULT md5(''))"), Scratch::new());
    scratch.write("full.csv", "id,v\n1,a\n");
    scratch.write("short.csv", "id\n2\n");
    scratch
        .run(&["load", "full.csv", "short.csv", "full.csv", "short.csv", "--into", "t", "--db", &server.url()])
        .exits(0);
    assert_eq!(server.sql("SELECT string_agg(left(v, 3), ' ' ORDER BY id) FROM t").trim(), "a a d41 d41");
}

#[test]
fn a_duplicate_keeps_a_value_that_the_first_input_has_no_cell_for() {
    let scratch = Scratch::with_table("id INT NOT NULL PRIMARY KEY, v VARCHAR(9), w VARCHAR(9)");
    scratch.write("short.csv", "id,v\n1,a\n");
    scratch.write("full.csv", "id,v,w\n1,b,c\n");
    scratch.run(&["load", "short.csv", "full.csv", "--into", "t", "--rejects", "bad"]).exits(2);
    assert_eq!(scratch.read("bad"), "id,v,w\n1,b,c\n");
}
