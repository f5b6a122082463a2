//! Db2, as far as the stand-ins in `tests/db2` for its driver and its catalogs show it.

use crate::server::Postgres;
use crate::support::{Scratch, lines};

const ADDRESS: &str = "db2://me:a%3Bb@localhost/SALES?Security=SSL";
const LUW: &str = "DB2/LINUXX8664";

fn stand_in(name: &str, statements: &str) -> (Postgres, Scratch) {
    let (server, mut scratch) =
        (Postgres::with(&format!("{}; {statements}", include_str!("../db2/catalog.sql"))), Scratch::new());
    scratch.1 = vec![
        ("LONGSHORE_DB2_DRIVER", scratch.compile("db2/driver.c", "libdb2.so")),
        ("DB2_CONNECTION", format!("Driver={{PostgreSQL Unicode}};Protocol=7.4-0;{}", server.keywords())),
        ("DB2_NAME", name.into()),
        ("DB2_LOG", "calls".into()),
    ];
    (server, scratch)
}

/// The calls since the last time.
fn calls(scratch: &Scratch) -> String {
    (scratch.read("calls"), scratch.write("calls", "")).0
}

#[test]
fn a_table_comes_back_through_a_driver_with_lengths_of_32_bits() {
    let (_server, scratch) = stand_in(LUW, "");
    crate::odbc::round_trip(&scratch, ADDRESS);
    assert!(calls(&scratch).starts_with("connect DATABASE=SALES;HOSTNAME=localhost;PORT=50000;PROTOCOL=TCPIP;UID=me;PWD={a;b};Security=SSL;, code page 1208"));
}

#[test]
fn each_kind_of_db2_is_split_by_its_own_catalog() {
    let rows = "CREATE TABLE \"T\" (\"N\" int, d numeric(5,2), v varchar(3)); CREATE INDEX ON \"T\" (\"N\");
        INSERT INTO \"T\" SELECT nullif(n, 7), 8.25, (ARRAY['x', NULL, 'yyy'])[1 + n % 3] FROM generate_series(0, 29999) n; ANALYZE";
    for (name, partitions, by) in
        [(LUW, 0, "N"), (LUW, 3, "partitions"), ("DB2", 0, "N"), ("AS", 0, "N"), ("AS", 3, "partitions")]
    {
        let parts =
            format!("INSERT INTO syscat.datapartitions SELECT 'public', 'T', generate_series(0, {partitions} - 1)");
        let (_server, scratch) = stand_in(name, &format!("{rows}; {parts}"));
        scratch
            .pull(ADDRESS, "SELECT * FROM \"T\" WITH UR", &["--parallel", "2"])
            .exits(0)
            .says(&format!("ranges by {by}"))
            .says("no snapshot");
        assert_eq!(
            scratch.sql("SELECT count(DISTINCT n), count(*), sum(d), count(v), sum(length(v)) FROM t"),
            "29999,30000,247500.00,20000,40000\n"
        );
        assert!(calls(&scratch).contains(" FOR READ ONLY WITH UR\n"));
    }
}

#[test]
fn load_is_used_where_a_failure_can_be_undone_and_its_counters_are_checked() {
    let (server, mut scratch) = stand_in(
        LUW,
        "CREATE TABLE \"K\" (n int PRIMARY KEY); CREATE TABLE \"T\" (v varchar(4)); COMMENT ON COLUMN \"T\".v IS '4'",
    );
    let options = [
        "--db",
        ADDRESS,
        "--no-header",
        "--replace",
        "--dictionary",
        "reset",
        "--db2-copy-to",
        "/backup",
        "--max-rejects",
        "1",
    ];
    assert_eq!(scratch.load("abcd\nabcé\n", &options).exits(2).counts(), [2, 1, 1, 0]);
    let attributes = Vec::from_iter(
        calls(&scratch)
            .lines()
            .filter_map(|line| line.strip_prefix("attribute "))
            .filter(|line| !line.contains(".msg"))
            .map(String::from),
    );
    assert_eq!(attributes, ["2482 = 2", "2483 = 1", "2484 = /backup", "3036 = 2", "2482 = 0"]);
    assert!(
        scratch.load("new\n", &options).exits(0).stdout.contains("a LOAD REPLACE that fails leaves the table empty")
    );
    scratch
        .load(lines(7000..10_001, |n| n.to_string()), &["--db", ADDRESS, "--chunk-size", "4K", "--max-rejects", "0"])
        .exits(4);
    assert!(calls(&scratch).ends_with("attribute 2482 = 4\nattribute 2482 = 0\n"));
    assert_eq!(server.sql("TABLE \"T\""), "new\n");
    scratch.write("k.csv", lines(0..9, |n| (n / 2).to_string()));
    scratch
        .run(&["load", "k.csv", "--db", ADDRESS])
        .exits(2)
        .says("as the table has enforced constraints")
        .says("rejected 4");
    scratch.1.push(("DB2_REJECTS", "1".into()));
    scratch
        .run(&["load", "k.csv", "--db", ADDRESS, "--into", "new"])
        .exits(4)
        .says("loaded 8, rejected 1")
        .says("no table was created");
    assert_eq!(server.tables(), "K T");
}

#[test]
fn a_schema_moves_out_of_db2_and_its_pending_tables_are_checked_in_order() {
    let schema = r#"CREATE SCHEMA "APP"; CREATE TABLE "APP"."P" ("ID" int PRIMARY KEY, "N" int NOT NULL DEFAULT 7);
        CREATE TABLE "APP"."C" ("P" int CONSTRAINT "UP" REFERENCES "APP"."P" ON DELETE CASCADE); CREATE VIEW "APP"."V" AS SELECT 1;
        INSERT INTO "APP"."P" VALUES (3), (90); INSERT INTO "APP"."C" VALUES (90);
        INSERT INTO syscat.checks VALUES ('APP', 'P', 'CK', 'C', 'N > 0'); INSERT INTO syscat.colidentattributes VALUES ('APP', 'P', 'ID', 1, 21)"#;
    let (_server, scratch) = stand_in(LUW, schema);
    let run = scratch.run(&["move", ADDRESS, "longshore.db", "--schema", "app"]).exits(0).says("view APP.V");
    assert!(!run.stderr.contains("cannot be read"), "{run:?}");
    assert_eq!(scratch.sql("INSERT INTO app.p (n) VALUES DEFAULT; DELETE FROM app.p WHERE id = 90; SELECT * FROM app.p; SELECT * FROM app.c"), "3,7\n91,7\n");
    scratch.run(&["sql", "UPDATE app.p SET n = 0"]).exits(4).says("APP.P.CK");
    scratch.run(&["integrity", "--db", ADDRESS]).exits(0);
    let checks =
        Vec::from_iter(calls(&scratch).lines().filter(|line| line.starts_with("SET INTEGRITY")).map(String::from));
    assert_eq!(checks, ["P", "C"].map(|table| format!(r#"SET INTEGRITY FOR "APP"."{table}" IMMEDIATE CHECKED"#)));
}

#[test]
fn ibms_driver_loads_where_it_is_installed_and_else_the_message_says_what_is_missing() {
    let run = Scratch::new().pull("db2://me:hunter2@127.0.0.1:1/SALES", "VALUES 1", &[]).exits(4);
    assert!(!run.stderr.contains("hunter2"));
    run.says(if std::env::var_os("IBM_DB_HOME").is_some() { "SQL30081N" } else { "set IBM_DB_HOME" });
}

#[test]
fn a_move_takes_the_columns_that_a_star_leaves_out() {
    let (_server, scratch) = stand_in(LUW, r#"CREATE SCHEMA "APP"; CREATE TABLE "APP"."VEILED" AS SELECT 7 AS "N""#);
    scratch.run(&["move", ADDRESS, "longshore.db", "--schema", "app"]).exits(0);
    assert_eq!(scratch.sql("SELECT n FROM app.veiled WHERE tableoid > 0"), "7\n");
}
