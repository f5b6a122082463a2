//! `longshore move` and `longshore verify`.

use crate::postgres::EVERY_TYPE;
use crate::server::Postgres;
use crate::support::{Run, Scratch, lines};

/// A child before its parent, a cycle, an identity and awkward names.
const SHOP: &str = r#"
    CREATE SCHEMA shop;
    CREATE TABLE shop.a_child (id int PRIMARY KEY, "USER" bigint, "constraint" text DEFAULT 'it''s', n numeric(5,2) CHECK (n > 0));
    CREATE TABLE shop."<b>Parent!" ("ORDER" bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, best int REFERENCES shop.a_child, code char(2) UNIQUE);
    ALTER TABLE shop.a_child ADD FOREIGN KEY ("USER") REFERENCES shop."<b>Parent!" ON DELETE CASCADE;
    INSERT INTO shop."<b>Parent!" OVERRIDING SYSTEM VALUE VALUES (3, NULL, 'a'), (90, NULL, NULL);
    INSERT INTO shop.a_child VALUES (1, 90, '', 1.5), (2, NULL, NULL, NULL); UPDATE shop."<b>Parent!" SET best = 1;
    CREATE TABLE shop.empty (n int); CREATE INDEX ON shop.a_child (n); CREATE VIEW shop.v AS SELECT 1 AS n; CREATE SEQUENCE shop.free START 41"#;

fn keys(server: &Postgres) -> String {
    server.sql("SELECT conrelid::regclass, conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'shop'::regnamespace ORDER BY 2")
}

fn run(scratch: &Scratch, command: &str, ends: [&str; 2], args: &[&str]) -> Run {
    scratch.run(&[&[command], &ends[..], args].concat())
}

#[test]
fn rows_and_keys_survive_the_store_and_every_kind_of_folder() {
    let (source, scratch) = (Postgres::with(&format!("{EVERY_TYPE}; {SHOP}")), Scratch::new());
    let moved = run(&scratch, "move", [&source.url(), "db"], &["--report", "page.html"])
        .exits(0)
        .says("view shop.v")
        .says("sequence shop.free");
    assert!(
        !moved.stderr.contains("hunter2")
            && scratch.read("page.html").contains("&lt;b&gt;Parent!")
            && !scratch.read("page.html").contains("<b>")
    );
    for format in ["ixf", "parquet", "del"] {
        let target = Postgres::with("");
        run(&scratch, "move", ["db", format], &["--format", format]).exits(0);
        run(&scratch, "move", [format, &target.url()], &[]).exits(0);
        run(&scratch, "verify", [&source.url(), &target.url()], &[]).exits(0).says("4 equal");
        assert_eq!(keys(&target).replace("::numeric", ""), keys(&source).replace("::numeric", ""), "{format}");
        let next = r#"INSERT INTO shop."<b>Parent!" DEFAULT VALUES RETURNING "ORDER"; INSERT INTO shop.a_child VALUES (3) RETURNING "constraint""#;
        assert_eq!(target.sql(next), "91\nit's\n");
    }
}

#[test]
fn a_target_with_rows_is_refused_replaced_or_added_to() {
    let (source, target, scratch) = (Postgres::with(SHOP), Postgres::with(""), Scratch::new());
    let ends = [source.odbc(), target.url()];
    let attempt = |args: &[&str]| run(&scratch, "move", [&ends[0], &ends[1]], args);
    let plan = attempt(&["--dry-run", "--rename-schema", "shop=other"]).exits(0).stdout;
    assert!(
        plan.contains(r#"CREATE TABLE "other"."a_child""#) && plan.contains("table shop.empty becomes other.empty"),
        "{plan}"
    );
    assert_eq!(target.sql("SELECT count(*) FROM pg_tables WHERE schemaname IN ('shop', 'other')"), "0\n");
    attempt(&["--table", "nothing*"]).exits(4).says("matches nothing*");
    attempt(&[]).exits(0);
    assert_eq!(target.sql("SELECT nextval('shop.free'), to_regclass('shop.a_child_n_idx') IS NOT NULL"), "41|t\n");
    attempt(&[]).exits(4).says("has rows; pass --replace");
    attempt(&["--replace"]).exits(0);
    assert_eq!(keys(&target), keys(&source));
    source.sql("INSERT INTO shop.a_child VALUES (7), (8)");
    attempt(&["--append", "--table", "shop.a_*", "--where", "a_child:id = 7"]).exits(0);
    assert_eq!((target.sql("SELECT sum(id) FROM shop.a_child"), keys(&target)), ("10\n".into(), keys(&source)));
    source.sql(&format!("CREATE TABLE t (n int); CREATE TABLE u (n int); CREATE SCHEMA {}", "s".repeat(63)));
    scratch
        .sql(&format!("CREATE TABLE a (n INT); CREATE TABLE {0}a (n INT); CREATE TABLE {0}b (n INT)", "n".repeat(63)));
    run(&scratch, "move", ["longshore.db", &ends[1]], &[]).exits(4).says("63 bytes");
    assert_eq!(target.tables(), "NULL");
}

#[test]
fn orphans_are_reported_by_a_move_and_by_integrity() {
    let (target, scratch) = (Postgres::with(""), Scratch::new());
    std::fs::create_dir(scratch.path("files")).unwrap();
    scratch.write("files/look.ddl", "CREATE TABLE s.c (p INT); CREATE TABLE s.p (id INT PRIMARY KEY); ALTER TABLE s.c ADD FOREIGN KEY (p) REFERENCES s.p; GRANT ALL ON s.p TO x");
    scratch.write("files/S.P.del", "1\nx\n");
    scratch.write("files/c.csv", "P\n1\n7\n7\n");
    run(&scratch, "move", ["files", "db"], &[])
        .exits(4)
        .says("2 rows violate S.C.C_FK1")
        .says("privilege at line")
        .says("Rejects of s.p");
    run(&scratch, "move", ["files", &target.url()], &[]).exits(4).says("2 of the rows of \"s\".\"c\" violate c_fk1");
    scratch.run(&["integrity", "--db", &target.url()]).exits(4).says("for example (7)");
    target.sql("INSERT INTO s.p VALUES (7)");
    scratch.run(&["integrity", "--db", &target.url()]).exits(0).says("Checked table s.c");
    assert_eq!(target.sql("SELECT count(*) FROM pg_constraint WHERE NOT convalidated"), "0\n");
}

#[test]
fn a_database_moves_through_odbc_in_both_directions() {
    let (scratch, lite) = (
        Scratch::with_table("id INT PRIMARY KEY, d DECIMAL(31,2), at TIMESTAMP(12), up INT REFERENCES t"),
        "odbc:Driver=SQLite3;Database=lite.db",
    );
    scratch.sql("INSERT INTO t VALUES (1, 12345678901234567890123456789.01, '2030-01-01-00.00.00.000000000001', 1)");
    run(&scratch, "move", ["longshore.db", lite], &[]).exits(0).says("FOREIGN KEY (up)");
    run(&scratch, "move", [lite, "back"], &[]).exits(0);
    run(&scratch, "verify", ["longshore.db", "back"], &[]).exits(0);
    scratch.run(&["sql", "--db", "back", "INSERT INTO t (id) VALUES 1"]).exits(4).says("repeats the key");
}

#[test]
fn verify_shows_each_kind_of_difference() {
    let rows =
        "CREATE TABLE t AS SELECT n AS id, 'a' || n AS a, 'b' || n AS b, '' AS e FROM generate_series(1, 5000) n";
    let (source, scratch) = (Postgres::with(rows), Scratch::new());
    for (change, shown) in [
        (
            "UPDATE t SET a = 'a8' WHERE id = 7",
            "where id = 7, b = 'b7', e = '': a is 'a7' in the source and 'a8' in the target",
        ),
        ("UPDATE t SET a = b, b = a WHERE id = 7", "a is 'a7' in the source and 'b7' in the target; b is 'b7'"),
        ("UPDATE t SET a = 'a' || (15 - id) WHERE id IN (7, 8)", "lacks 2 of the source's rows, and has 2"),
        ("INSERT INTO t SELECT * FROM t WHERE id = 7", "1 more in the target: id = 7"),
        ("UPDATE t SET e = NULL WHERE id = 7", "e is '' in the source and NULL in the target"),
    ] {
        run(&scratch, "move", [&source.url(), "longshore.db"], &["--replace"]).exits(0);
        run(&scratch, "verify", [&source.url(), "longshore.db"], &[]).exits(0);
        scratch.sql(change);
        let found = run(&scratch, "verify", [&source.url(), "longshore.db"], &[]).exits(2).stdout;
        assert!(found.contains(shown), "{found}");
    }
}

#[test]
fn a_move_that_is_killed_anywhere_resumes_with_each_row_once() {
    let (scratch, mut random) =
        (Scratch::with_table("id INT PRIMARY KEY, up INT REFERENCES t"), fastrand::Rng::with_seed(7));
    scratch.load(lines(0..3000, |n| format!("{n},{}", n / 2)), &["--no-header"]).exits(0);
    scratch.sql(&lines(0..4, |n| {
        format!("CREATE TABLE c{n} (t INT REFERENCES t); INSERT INTO c{n} SELECT id FROM t WHERE id % 4 = {n};")
    }));
    for round in 0..6 {
        let (server, folder) =
            (Postgres::with("CREATE TABLE c0 (t int); INSERT INTO c0 VALUES (-1)"), format!("target{round}"));
        let target = if round % 2 == 0 { server.url() } else { folder };
        let args = ["move", "longshore.db", &target, "--append", "--resume"];
        // Each run is killed later than the one before, until one has the time to finish.
        for attempt in 1.. {
            let mut child = scratch.command(&args).spawn().unwrap();
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..15 * attempt)));
            child.kill().unwrap();
            if Run::of(child).code != -1 {
                break;
            }
        }
        scratch.run(&args).exits(0);
        server.sql("DELETE FROM c0 WHERE t < 0");
        run(&scratch, "verify", ["longshore.db", &target], &[]).exits(0).says("5 equal");
        assert!(
            round % 2 == 1
                || server.sql("SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND convalidated") == "4\n"
        );
    }
}

#[test]
fn numbers_and_defaults_go_on_as_in_the_source() {
    let source = Postgres::with(
        "CREATE SEQUENCE s; SELECT setval('s', 100, false);
         CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY (START WITH 0 MINVALUE 0), k serial, day timestamp DEFAULT current_date);
         CREATE TABLE d (id int GENERATED ALWAYS AS IDENTITY (START WITH 9 INCREMENT BY -1 MAXVALUE 9)); INSERT INTO d DEFAULT VALUES",
    );
    let (target, scratch) = (Postgres::with(""), Scratch::new());
    let next = "INSERT INTO t DEFAULT VALUES RETURNING id, k, day::time, nextval('s'); INSERT INTO d DEFAULT VALUES RETURNING id";
    run(&scratch, "move", [&source.url(), &target.url()], &[]).exits(0);
    assert_eq!(target.sql(next), "0|1|00:00:00|100\n8\n");
    source.sql(&format!("{next}; {next}"));
    run(&scratch, "move", [&source.url(), &target.url()], &["--replace"]).exits(0);
    assert_eq!(target.sql(next), "2|3|00:00:00|102\n6\n");
    scratch.sql("CREATE TABLE u (at TIMESTAMP DEFAULT '2020-01-02-03.04.05')");
    run(&scratch, "move", ["longshore.db", &target.url()], &[]).exits(0);
    assert_eq!(target.sql("INSERT INTO u DEFAULT VALUES RETURNING at"), "2020-01-02 03:04:05\n");
}

#[test]
fn a_table_without_a_schema_is_found_in_the_servers_current_one() {
    let (target, scratch) = (Postgres::with("CREATE SCHEMA me"), Scratch::with_table("n INT"));
    let ends = ["longshore.db", &target.url()];
    scratch.sql("INSERT INTO t VALUES 1");
    run(&scratch, "move", ends, &[]).exits(0);
    run(&scratch, "move", ends, &[]).exits(4).says("has rows");
    run(&scratch, "move", ends, &["--replace"]).exits(0);
    run(&scratch, "verify", ends, &[]).exits(0);
    assert_eq!(target.sql("ALTER TABLE t ADD CHECK (n > 1) NOT VALID; TABLE me.t"), "1\n");
    scratch.run(&["integrity", "--db", ends[1], "t"]).exits(4).says("violate");
    scratch.run(&["integrity", "--db", ends[1], "typo"]).exits(4).says("does not exist");
}

#[test]
fn a_move_that_would_not_be_what_was_meant_is_refused() {
    let source = Postgres::with(
        "CREATE ROLE tenant LOGIN PASSWORD 'hunter2'; CREATE TABLE t AS SELECT generate_series(1, 9) AS n; GRANT ALL ON t TO tenant;
         ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (n < 3)",
    );
    let (scratch, tenant) = (Scratch::new(), source.url().replace("//me:", "//tenant:"));
    run(&scratch, "move", [&tenant, "db"], &[]).exits(4).says("row-level security");
    run(&scratch, "move", [&tenant, "db"], &["--where", "t:true"]).exits(0).says("Moved 2 rows");
    run(&scratch, "move", ["db", "other"], &["--exclude", "typo"]).exits(4).says("matches typo");
    run(&scratch, "move", ["db", "db/../db/"], &["--append"]).exits(8).says("the target is the source");
    std::fs::create_dir(scratch.path("files")).unwrap();
    scratch.run(&["export", "--db", "db", "t", "files/t.ixf"]).exits(0);
    scratch.run(&["export", "--db", "db", "t", "files/t.parquet"]).exits(0);
    run(&scratch, "move", ["files", "other"], &[]).exits(4).says("two formats");
}

#[test]
fn the_targets_own_foreign_keys_outlast_a_failure_however_the_move_is_finished() {
    let target = Postgres::with(
        "CREATE SCHEMA shop; CREATE TABLE shop.p (id int PRIMARY KEY); CREATE TABLE shop.c (p int REFERENCES shop.p) PARTITION BY HASH (p);
         CREATE TABLE shop.c0 PARTITION OF shop.c FOR VALUES WITH (MODULUS 1, REMAINDER 0);
         CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE TRIGGER filled BEFORE INSERT ON shop.p FOR EACH ROW EXECUTE FUNCTION fill(); ALTER TABLE shop.p DISABLE TRIGGER filled",
    );
    let (scratch, before, ends) = (Scratch::new(), keys(&target), ["longshore.db", &target.url()]);
    scratch.sql("CREATE TABLE shop.p (id INT); CREATE TABLE shop.c (p INT); INSERT INTO shop.p VALUES 1; INSERT INTO shop.c VALUES 1");
    for again in ["--replace", "--resume"] {
        target.sql("INSERT INTO shop.p VALUES (7); ALTER TABLE shop.p ENABLE TRIGGER filled");
        run(&scratch, "move", ends, &["--replace"]).exits(4).says("constraints shop.c: not run");
        target.sql("ALTER TABLE shop.p DISABLE TRIGGER filled");
        run(&scratch, "move", ends, &["--resume", "--append"]).exits(4).says("began with --replace");
        run(&scratch, "move", ends, &[again, "--no-verify"]).exits(0);
        assert_eq!((target.sql("TABLE shop.p"), &keys(&target)), ("1\n".into(), &before));
    }
}

#[test]
fn resuming_does_not_take_tables_that_are_gone_for_done() {
    let (scratch, ends) = (Scratch::with_table("n INT"), ["longshore.db", "copy"]);
    scratch.sql("INSERT INTO t VALUES 1; CREATE TABLE u (n INT)");
    run(&scratch, "move", ends, &[]).exits(0);
    scratch.run(&["sql", "--db", "copy", "DROP TABLE t"]).exits(0);
    run(&scratch, "move", ends, &["--resume", "--no-verify"]).exits(4).says("table t is gone");
    std::fs::remove_dir_all(scratch.path("copy")).unwrap();
    run(&scratch, "move", ends, &["--resume", "--no-verify"]).exits(0).says("Moved 1 row");
}

#[test]
fn a_files_rows_keep_their_order() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("files")).unwrap();
    scratch.write("files/t.sql", "CREATE TABLE t (n INT, s VARCHAR(2000))");
    scratch.write("files/t.del", lines(0..30_000, |n| format!("{n},{}", "x".repeat(2000))));
    run(&scratch, "move", ["files", "longshore.db"], &["--parallel", "8", "--no-verify"]).exits(0);
    assert!(scratch.sql("SELECT n FROM t") == lines(0..30_000, |n| n.to_string()));
}
