//! PostgreSQL as a source and as a target.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use crate::server::{PASSWORD, Postgres};
use crate::support::{Run, Scratch, lines};

/// A row of extremes and one of NULLs, in types that Longshore has and in others.
pub const EVERY_TYPE: &str = r#"
    CREATE TYPE mood AS ENUM ('sad', 'ok');
    CREATE TABLE kinds (b bool, s int2, i int4, l int8, d numeric(5,2), w numeric(38,10), r real, x float8, c char(3), v varchar(9),
        t text, y bytea, day date, clock time(0), at timestamp, zoned timestamptz(3), "ORDER" uuid, "user" json, a int[], m mood,
        span interval, n numeric, fine time, "é ""x" xml);
    INSERT INTO kinds VALUES (true, -32768, 2147483647, -9223372036854775808, -0.05, 9999999999999999999999999999.0000000001, 0.1,
        4.789928258849588, 'é ', E'a\t\\\r\n ', repeat('東', 70000), '\x00ff', '0001-01-01', '24:00', '9999-12-31 23:59:59.000321',
        '2030-05-06 07:08:09.5+02', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a":  1.0}', '{1,NULL}', 'ok', '1 mon -2 days 00:00:00.5',
        1e-50, '01:02:03.25', '<a>b</a>');
    INSERT INTO kinds (d, w, v, t, y) VALUES (100, 0, '', '', '');
    INSERT INTO kinds DEFAULT VALUES"#;

pub fn is_copy(server: &Postgres, table: &str) -> bool {
    let rows = |table| server.sql(&format!("SELECT k::text FROM {table} k ORDER BY 1"));
    rows("kinds") == rows(table)
}

#[test]
fn every_type_comes_back_from_the_store_and_from_files() {
    let (server, scratch) = (Postgres::with(EVERY_TYPE), Scratch::new());
    let url = server.url();
    scratch.pull(&url, "SELECT * FROM kinds;", &[]).exits(0);
    assert_eq!(
        scratch.sql("SELECT d, x, c, clock, zoned, n FROM t LIMIT 1"),
        format!("-0.05,4.789928258849588,é,24:00:00,2030-05-06 05:08:09.500+00:00,0.{:050}\n", 1)
    );
    server.sql("CREATE TABLE again (LIKE kinds)");
    scratch
        .run(&["load", "--from", "longshore.db", "--query", "SELECT * FROM t", "--db", &url, "--into", "again"])
        .exits(0);
    assert!(is_copy(&server, "again"));
    for file in ["k.parquet", "k.csv", "k.ixf"] {
        scratch
            .run(&[
                "export",
                "--db",
                &url,
                "kinds",
                file,
                "--modified-by",
                if file == "k.ixf" { "lobsinfile" } else { "" },
            ])
            .exits(0);
        scratch.run(&["load", file, "--db", &url, "--into", "again", "--replace"]).exits(0);
        assert!(is_copy(&server, "again"), "{file}");
    }
}

#[test]
fn what_only_postgresql_can_hold_reaches_postgresql_and_is_rejected_elsewhere() {
    let (server, scratch) = (Postgres::with(EVERY_TYPE), Scratch::new());
    server.sql("INSERT INTO kinds (d) VALUES ('NaN'); INSERT INTO kinds (day, at, zoned) VALUES ('0044-03-15 BC', 'infinity', '12345-01-01 01:02:03.5+00')");
    scratch
        .run(&[
            "load",
            "--from",
            &server.url(),
            "--query",
            "TABLE kinds",
            "--db",
            &server.url(),
            "--into",
            "other.copy",
        ])
        .exits(0);
    assert!(is_copy(&server, "other.copy"));
    assert_eq!(server.sql("SELECT pg_typeof(a), pg_typeof(m) FROM other.copy LIMIT 1"), "integer[]|mood\n");
    let run = scratch.run(&["load", "--from", &server.url(), "--into", "kinds", "--rejects", "bad", "--json"]).exits(2);
    assert_eq!(run.counts(), [5, 3, 2, 0]);
    assert!(scratch.read("bad").contains(",NaN,") && scratch.read("bad").contains(",0044-03-15 BC,,infinity,"));
}

#[test]
fn ranges_give_each_row_once() {
    let server = Postgres::with(
        "CREATE TABLE few (n int); INSERT INTO few VALUES (-5), (20), (NULL), (NULL);
         CREATE TABLE many (n int, d date, s text) PARTITION BY HASH (n);
         CREATE TABLE m0 PARTITION OF many FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE m1 PARTITION OF many FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         INSERT INTO many SELECT n, date '2000-01-01' + nullif(n % 4000, 7), 'it''s ' || md5(n::text) FROM generate_series(1, 40000) n;
         CREATE VIEW seen AS SELECT * FROM many",
    );
    let scratch = Scratch::new();
    for address in [server.url(), server.odbc()] {
        for (query, split_by, says) in [
            ("SELECT n FROM few", "n", "in 3 ranges by n, on 3 connections"),
            ("SELECT n FROM many WHERE n < 9 OR n > 99 -- all but some", "", "ranges by pages"),
            ("SELECT m.n FROM many m LEFT JOIN few ON few.n = m.n", "", "ranges by pages"),
            ("SELECT n FROM many", "extract(year FROM d)", "ranges by extract"),
            ("SELECT n FROM seen", "s", "ranges by s"),
            ("SELECT n FROM seen", "md5(s)::uuid", "ranges by md5"),
            ("SELECT n FROM many UNION ALL SELECT n FROM few", "n", "ranges by n"),
            ("SELECT n FROM seen", "", "one stream, as seen has no index"),
            ("SELECT n FROM many ORDER BY n LIMIT 5", "n", "one stream, as the query has ORDER"),
            ("SELECT max(n) AS n FROM many", "", "one stream, as the query has max()"),
        ] {
            let args = ["--parallel", "3", "--split-by", split_by];
            scratch.pull(&address, query, &args[..if split_by.is_empty() { 2 } else { 4 }]).exits(0).says(says);
            let totals = server.sql(&format!("SELECT count(*) || ',' || sum(n) FROM ({query}\n) q"));
            assert_eq!(scratch.sql("SELECT count(*), sum(n) FROM t"), totals, "{query}");
        }
    }
}

#[test]
fn a_row_that_the_server_refuses_or_would_change_is_kept_and_the_others_load() {
    let server = Postgres::with(
        "CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t, note text CHECK (note <> 'no'), d numeric(5,2), big numeric(50,1),
         since date NOT NULL DEFAULT '2020-01-01', twice int GENERATED ALWAYS AS (2 * id) STORED)",
    );
    let scratch = Scratch::new();
    let odd = ["1,,\"k\0m\",,", "2,,no,,", "3,,,1.005,", "4,,,,0.25", "5,5000,,,", "6,7777,,,", "9,,,,", "9,,again,,"];
    let rows = format!("ID,up,note,d,big\n{}\n{}", odd.join("\n"), lines(10..6000, |n| format!("{n},,n,1.5,2.50")));
    for address in [server.url(), server.odbc()] {
        let run = scratch.load(&rows, &["--db", &address, "--chunk-size", "8K", "--rejects", "bad", "--replace"]);
        assert_eq!(run.exits(2).counts(), [5998, 5992, 6, 0]);
        let mut records =
            Vec::from_iter(scratch.read("bad.reasons.csv").lines().skip(1).map(|line| line[..1].to_owned()));
        records.sort();
        assert_eq!(records, ["1", "2", "3", "4", "6", "8"]);
        assert_eq!(
            server.sql("SELECT * FROM t WHERE id IN (5, 10) ORDER BY id"),
            "5|5000|NULL|NULL|NULL|2020-01-01|10\n10|NULL|n|1.50|2.5|2020-01-01|20\n"
        );
    }
}

#[test]
fn a_new_table_gets_its_types_and_its_key() {
    let (server, scratch) =
        (Postgres::with(""), Scratch::with_table("id INT PRIMARY KEY, at TIMESTAMP(12), f DECFLOAT"));
    scratch.sql("INSERT INTO t VALUES (1, '2030-01-01 00:00:00.000000000001', 1), (2, '2030-01-01 00:00:00.5', 1.50)");
    scratch.run(&["export", "t", "t.ixf"]).exits(0);
    scratch.run(&["load", "t.ixf", "t.ixf", "--db", &server.url()]).exits(2).says("duplicate key");
    assert_eq!(server.sql("TABLE t"), "2|2030-01-01 00:00:00.5|1.50\n");
    scratch.run(&["load", "t.ixf", "--db", &server.url(), "--into", "cut", "--lenient"]).exits(2).says("Loaded 2 rows");
    scratch.write("Late Type.csv", format!("N,The Note\n{}x,\n", lines(0..9000, |n| format!("{n},a"))));
    scratch.run(&["load", "Late Type.csv", "--db", &server.url(), "--chunk-size", "4K"]).exits(0);
    assert_eq!(server.sql("SELECT count(\"The Note\"), max(n) FROM late_type"), "9000|x\n");
    scratch.write("long.csv", format!("{0}a,{0}b\n1,2\n", "n".repeat(63)));
    scratch.run(&["load", "long.csv", "--db", &server.url()]).exits(4).says("longer than the 63 bytes");
    assert_eq!(server.tables(), "cut late_type t");
}

#[test]
fn a_failed_load_leaves_the_target_as_it_was() {
    let server = Postgres::with(
        "CREATE TABLE t (n int); INSERT INTO t VALUES (0); CREATE TABLE source AS SELECT generate_series(1, 300000) AS n;
         CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE TRIGGER filled BEFORE INSERT ON t FOR EACH ROW WHEN (new.n = 5000) EXECUTE FUNCTION fill()",
    );
    let scratch = Scratch::new();
    for address in [server.url(), server.odbc()] {
        scratch
            .load(lines(0..9000, |n| n.to_string()), &["--db", &address, "--replace", "--chunk-size", "4K"])
            .exits(4)
            .says("53100");
        let dying = "SELECT n FROM source WHERE n < 290000 OR pg_terminate_backend(pg_backend_pid())";
        scratch
            .run(&["load", "--from", &address, "--query", dying, "--db", &address, "--into", "new"])
            .exits(4)
            .says("cannot read");
        scratch.pull(&address, dying, &[]).exits(4);
        assert_eq!((server.tables(), server.sql("TABLE t")), ("source t".into(), "0\n".into()));
    }
    assert_eq!(scratch.sql("SELECT count(*) FROM syscat.tables"), "0\n");
}

#[test]
fn a_killed_load_leaves_no_table_and_the_next_clears_up() {
    let (server, scratch) = (Postgres::with("CREATE TABLE source AS SELECT 1 AS n"), Scratch::new());
    let load = |query| {
        scratch.command(&["load", "--from", &server.url(), "--query", query, "--db", &server.url(), "--into", "new"])
    };
    let mut child = load("SELECT n FROM source, pg_sleep(600)").spawn().unwrap();
    while !server.tables().contains("staging") {}
    child.kill().and_then(|()| child.wait()).unwrap();
    while server.sql("SELECT count(*) FROM pg_locks l, pg_database d WHERE locktype = 'advisory' AND d.oid = database AND datname = current_database()") != "0\n" {}
    Run::of(load("TABLE source").spawn().unwrap()).exits(0);
    assert_eq!(server.tables(), "new source");
}

#[test]
fn libpqs_conventions_hold_and_no_password_shows() {
    let (server, mut scratch) = (Postgres::with(""), Scratch::new());
    let (Postgres { port, folder, database }, query) =
        (&server, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
    let uses_tls =
        |scratch: &Scratch, url: &str| (scratch.pull(url, query, &[]).exits(0), scratch.rows() == "true\n").1;
    let bare = format!("postgresql://me@localhost:{port}/{database}");
    scratch.pull(&bare, query, &[]).exits(4).says("PGPASSWORD or ~/.pgpass");
    let mut file = std::fs::File::create(scratch.path(".pgpass")).unwrap();
    writeln!(file, "other:*:*:*:wrong\nlocalhost:{port}:*:me:hunter\\2").unwrap();
    scratch.pull(&bare, query, &[]).exits(4).says("chmod 600");
    file.set_permissions(PermissionsExt::from_mode(0o600)).unwrap();
    assert!(uses_tls(&scratch, &bare) && !uses_tls(&scratch, &format!("{bare}?sslmode=disable")));
    assert!(uses_tls(&scratch, &format!("{bare}?sslmode=verify-full&sslrootcert={folder}/certificate")));
    scratch
        .pull(&format!("{}?sslmode=verify-full&sslrootcert={folder}/certificate", server.url()), query, &[])
        .exits(4)
        .says("not valid for name");
    scratch.pull(&format!("{bare}?sslmode=verify-full"), query, &[]).exits(4).says("TLS");
    for address in [server.url(), server.odbc()] {
        let run = scratch
            .pull(&address.replace(PASSWORD, "hunter3"), query, &[])
            .exits(4)
            .says("password authentication failed");
        assert!(!run.stderr.contains("hunter"));
    }
    scratch.pull(&format!("{bare}?gssencmode=require"), query, &[]).exits(8).says("GSSAPI");
    for foreign in ["jdbc:db2://host/DB:password=hunter2;", "user=me password=hunter2", "DSN=shop"] {
        let run = scratch.run(&["sql", "--db", foreign, "CREATE TABLE t (n INT)"]).exits(8);
        assert!(!run.stderr.contains("hunter") && !scratch.path(foreign).exists());
    }
    scratch.1 = vec![
        ("PGHOST", folder.to_string()),
        ("PGPORT", port.to_string()),
        ("PGUSER", "me".into()),
        ("PGDATABASE", database.clone()),
    ];
    assert!(!uses_tls(&scratch, "postgres://"));
    scratch.pull(&server.url(), query, &[]).exits(0);
    assert!(!String::from_utf8_lossy(&scratch.bytes("longshore.db/catalog.sqlite")).contains(PASSWORD));
}

#[test]
fn a_load_makes_do_with_few_connections_that_may_not_idle() {
    let server = Postgres::with(
        "CREATE ROLE few LOGIN PASSWORD 'hunter2' CONNECTION LIMIT 3; GRANT ALL ON SCHEMA public TO few;
         ALTER ROLE few SET idle_session_timeout = 300",
    );
    let (scratch, url) = (Scratch::new(), server.url().replace("//me:", "//few:"));
    let query = "SELECT generate_series(1, 900000) AS n UNION ALL SELECT 0 FROM pg_sleep(1)";
    scratch
        .run(&["load", "--from", &server.url(), "--query", query, "--db", &url, "--into", "t", "--parallel", "8"])
        .exits(0);
    assert_eq!(server.sql("SELECT count(*) FROM t"), "900001\n");
}

#[test]
fn the_server_gets_no_digits_that_it_would_round() {
    let (server, scratch) =
        (Postgres::with("CREATE TABLE t (t time(0), n numeric(28,6), a numeric(3,1)[])"), Scratch::new());
    for address in [server.url(), server.odbc()] {
        let run =
            scratch.load("t,n,a\n01:02:03.5,,\n,0.12345678,\n,,{1.25}\n01:02:03,0.5,{1.5}\n", &["--db", &address]);
        assert_eq!(run.exits(2).counts(), [4, 1, 3, 0]);
    }
    assert_eq!(server.sql("TABLE t"), "01:02:03|0.500000|{1.5}\n".repeat(2));
}

#[test]
fn a_table_is_replaced_from_itself_and_no_other_loses_a_row() {
    let server = Postgres::with(
        "CREATE TABLE t AS SELECT n, repeat('x', 400) AS s FROM generate_series(1, 60000) n; ALTER TABLE t ADD PRIMARY KEY (n);
         CREATE TABLE base (n int); CREATE TABLE heir () INHERITS (base); INSERT INTO heir VALUES (5)",
    );
    let scratch = Scratch::new();
    let replace = |address: &str, table: &str, query: &str| {
        scratch.run(&[
            "load",
            "--from",
            address,
            "--query",
            query,
            "--db",
            address,
            "--into",
            table,
            "--replace",
            "--parallel",
            "1",
        ])
    };
    replace(&server.url(), "base", "SELECT 1 AS n").exits(0);
    assert_eq!(server.sql("TABLE base"), "1\n5\n");
    replace(&server.url(), "t", "SELECT * FROM t WHERE n > 1").exits(0);
    replace(&server.odbc(), "t", "SELECT * FROM t WHERE n < 9").exits(0);
    server.sql("CREATE TABLE c (n int REFERENCES t ON DELETE CASCADE); INSERT INTO c VALUES (2)");
    replace(&server.url(), "t", "SELECT * FROM t").exits(4).says("\"c\"");
    assert_eq!(server.sql("SELECT count(*), (TABLE c) FROM t"), "7|2\n");
}

#[test]
fn a_query_cannot_take_rows_out_of_its_source() {
    let (server, scratch) = (Postgres::with("CREATE TABLE queue AS SELECT 1 AS n"), Scratch::new());
    let taking = "WITH taken AS (DELETE FROM queue RETURNING n) SELECT * FROM taken";
    scratch.pull(&server.url(), taking, &["--parallel", "1"]).exits(4).says("read-only");
    assert_eq!(server.sql("SELECT n FROM queue"), "1\n");
}
