//! Sources and targets through ODBC.

use crate::postgres::{EVERY_TYPE, is_copy};
use crate::server::Postgres;
use crate::support::{Scratch, lines};

/// Writes a table to a database and reads it back, then replaces it and adds to it. It leaves the table `longshore_test` there.
pub fn round_trip(scratch: &Scratch, address: &str) {
    scratch.sql(
        "CREATE TABLE sent (id INT, \"ORDER\" SMALLINT, l BIGINT, d DECIMAL(7,4), w DECIMAL(31,2), x DOUBLE, c CHAR(3), v VARCHAR(9), doc CLOB(1M),
           y BLOB(9), day DATE, clock TIME, at TIMESTAMP);
         INSERT INTO sent VALUES (1, -7, 9223372036854775807, 250, 12345678901234567890123456789.01, 0.25, 'é', 'x', repeat('東😀', 35000), X'00FF',
           '0001-01-01', '23:59:59', '2030-05-06-07.08.09.000321');
         INSERT INTO sent (id, v, doc) VALUES (2, NULL, NULL), (3, 'yyy ', ''); CREATE TABLE t LIKE sent",
    );
    let send = |args: &[&str]| {
        let load = [
            "load",
            "--from",
            "longshore.db",
            "--query",
            "SELECT * FROM sent",
            "--db",
            address,
            "--into",
            "longshore_test",
        ];
        scratch.run(&[&load, args].concat()).exits(0);
    };
    let sent = scratch.sql("SELECT * FROM sent");
    for (how, copies) in [(&["--replace"][..], 1), (&["--replace"], 1), (&[], 2)] {
        send(how);
        scratch.run(&["export", "--db", address, "longshore_test", "back.parquet"]).exits(0);
        scratch.run(&["load", "back.parquet", "--into", "t", "--replace"]).exits(0);
        assert!(
            scratch.sql("SELECT DISTINCT * FROM t ORDER BY id") == sent,
            "{:.900}",
            scratch.sql("SELECT * FROM t").replace("東😀", "")
        );
        assert_eq!(scratch.sql("SELECT count(*) / 3 FROM t"), format!("{copies}\n"));
    }
}

#[test]
fn a_table_comes_back_from_postgresql_or_from_the_users_own_server() {
    round_trip(&Scratch::new(), &std::env::var("LONGSHORE_TEST_ODBC").unwrap_or_else(|_| Postgres::with("").odbc()));
}

#[test]
fn a_table_comes_back_from_sqlite_whose_driver_states_no_true_lengths() {
    let (scratch, address) = (Scratch::new(), "odbc:Driver=SQLite3;Database=lite.db");
    round_trip(&scratch, address);
    scratch.sql("CREATE TABLE k (id INT PRIMARY KEY); INSERT INTO k VALUES 1, 2");
    scratch.run(&["export", "k", "k.ixf"]).exits(0);
    scratch.run(&["load", "k.ixf", "--db", address]).exits(0);
    assert_eq!(scratch.load(lines(0..50, |n| n.to_string()), &["--db", address]).exits(0).counts(), [50, 50, 0, 0]);
    assert_eq!(
        scratch.run(&["load", "in.csv", "--db", address, "--into", "k", "--json"]).exits(2).counts(),
        [50, 48, 2, 0]
    );
}

#[test]
fn every_type_of_postgresql_comes_back_through_a_data_source() {
    let (server, mut scratch) = (Postgres::with(EVERY_TYPE), Scratch::new());
    server.sql("CREATE TABLE again (LIKE kinds); CREATE TABLE open AS SELECT repeat('x', 70000)::varchar AS v");
    scratch.1.push(("LANG", "C".into()));
    for driver in ["Unicode", "ANSI"] {
        let keywords = server
            .keywords()
            .replace(';', "\n")
            .replace("Server", "Servername")
            .replace("PWD", "Password")
            .replace("UID", "Username");
        scratch.write("odbc.ini", format!("[shop]\nDriver=PostgreSQL {driver}\n{keywords}\n"));
        scratch.1.push(("ODBCINI", scratch.path("odbc.ini").display().to_string()));
        scratch.pull("odbc:DSN=shop", "SELECT * FROM kinds", &[]).exits(0);
        scratch
            .run(&[
                "load",
                "--from",
                "longshore.db",
                "--query",
                "SELECT * FROM t",
                "--db",
                "odbc:shop",
                "--into",
                "again",
                "--replace",
            ])
            .exits(0);
        assert!(is_copy(&server, "again"), "{driver}: {}", server.sql("TABLE again").replace('東', ""));
    }
    scratch.run(&["load", "--from", "odbc:shop", "--into", "open"]).exits(0);
    assert_eq!(scratch.sql("SELECT length(v) FROM open"), "70000\n");
}

#[test]
fn a_value_of_sqlite_is_exact_or_rejected_whatever_its_column_declares() {
    let (scratch, lite) = (Scratch::new(), "odbc:Driver=SQLite3;Database=lite.db");
    for statement in [
        "CREATE TABLE s (r REAL, n NUMERIC, t TEXT, b BLOB)",
        "INSERT INTO s VALUES (0.1 + 0.2, 9007199254740993, 'a' || char(0) || 'b', printf('X%Q', '41')), ('none', 1, '', ''),
           (NULL, 2.5, char(2) || '41', X'')",
    ] {
        scratch.run(&["sql", "--db", lite, statement]).exits(0);
    }
    assert_eq!(
        scratch.pull(lite, "SELECT * FROM s", &["--json", "--max-rejects", "1"]).exits(2).counts(),
        [3, 2, 1, 0]
    );
    assert_eq!(scratch.rows(), "0.30000000000000004,9007199254740993,a\0b,5827343127\n,2.5,\u{2}41,\"\"\n");
    scratch.write("s.csv", "n\n0.30000000000000004\n9007199254740993\n12345678901234567890.01\n");
    assert_eq!(scratch.run(&["load", "s.csv", "--db", lite, "--json"]).exits(2).counts(), [3, 2, 1, 0]);
}

#[test]
fn replacing_a_parent_does_not_cascade_to_its_children() {
    let (scratch, lite) = (Scratch::new(), "odbc:Driver=SQLite3;Database=lite.db;FKSupport=1");
    for statement in [
        "CREATE TABLE t (id INTEGER PRIMARY KEY)",
        "CREATE TABLE c (up INTEGER REFERENCES t (id) ON DELETE CASCADE)",
        "INSERT INTO t VALUES (1)",
        "INSERT INTO c VALUES (1)",
    ] {
        scratch.run(&["sql", "--db", lite, statement]).exits(0);
    }
    scratch.load("id\n1\n", &["--db", lite, "--replace"]).exits(4).says("would delete or change those of \"c\"");
    scratch.pull(lite, "SELECT * FROM c", &[]).exits(0);
    assert_eq!(scratch.rows(), "1\n");
}
