//! LOAD, DECLARE CURSOR and aliases, as statements.

use std::os::unix::fs::PermissionsExt;

use crate::server::{PASSWORD, Postgres};
use crate::support::Scratch;

#[test]
fn a_load_statement_takes_db2s_clauses_and_leaves_its_table_pending() {
    let scratch = Scratch::with_table("id INT PRIMARY KEY CHECK (id > 0), note VARCHAR(9)");
    scratch.write("in.del", "'a;b';1\n'c';1\nx;y\n");
    let load = "CREATE TABLE bad (id INT, note VARCHAR(9)); load client from ./in.del of del modified by coldel; chardel'' dumpfile=dump method P (2, 1)
        savecount 100 messages log.msg insert into t (id, note) for exception bad statistics no nonrecoverable indexing mode autoselect; VALUES 1";
    assert_eq!(
        scratch.run(&["sql", "-x", load]).exits(2).says("read 3, loaded 2, rejected 1, deleted 1").stdout.trim(),
        "1"
    );
    assert!(scratch.read("log.msg").contains("pending") && scratch.read("dump") == "x;y\n");
    scratch.run(&["sql", "SELECT * FROM t"]).exits(4).says("SQL0668N");
    assert_eq!(
        scratch.sql("SET INTEGRITY FOR t IMMEDIATE CHECKED; SELECT * FROM t; SELECT * FROM bad"),
        "1,a;b\n1,c\n"
    );
    scratch.sql(
        "DECLARE c CURSOR FOR SELECT id + 1, note FROM bad; LOAD FROM c OF CURSOR INSERT INTO t ALLOW READ ACCESS",
    );
    assert_eq!(scratch.rows(), "1,a;b\n");
    assert_eq!(scratch.sql("LOAD FROM /dev/null OF DEL REPLACE INTO t; LOAD FROM (VALUES (7, 'v')) OF CURSOR REPLACE INTO bad; SELECT * FROM bad"), "7,v\n");
    scratch
        .run(&["sql", "VALUES 1;\nLOAD FROM in.del OF DEL\n ROWCOUT 1 INSERT INTO t"])
        .exits(4)
        .says("found ROWCOUT on line 3, column 2");
}

#[test]
fn an_alias_serves_cursors_and_names_of_three_parts() {
    let server = Postgres::with(
        "CREATE SCHEMA shop; CREATE TABLE shop.o (n int, s text); INSERT INTO shop.o VALUES (1, 'a'), (2, 'it''s')",
    );
    let scratch = Scratch::with_table("id INT PRIMARY KEY, note VARCHAR(9)");
    scratch.run(&["catalog", "far", &server.url().replace(PASSWORD, "wrong")]).exits(0);
    let declare = format!(
        "DECLARE c CURSOR DATABASE far USER me USING {PASSWORD} FOR SELECT n, s FROM shop.o WHERE n = 1 WITH UR"
    );
    scratch.sql(&format!(
        "{declare}; LOAD FROM c OF CURSOR INSERT INTO t; UNCATALOG DB far; CATALOG DATABASE '{}' AS far",
        server.odbc()
    ));
    scratch
        .sql("INSERT INTO t SELECT n, s FROM far.shop.o WHERE s = 'it''s'; CREATE TABLE u AS SELECT * FROM FAR.shop.o");
    assert_eq!((scratch.rows(), scratch.sql("SELECT * FROM u")), ("1,a\n2,it's\n".into(), scratch.rows()));
    scratch.run(&["sql", "INSERT INTO t SELECT * FROM far.shop.o"]).exits(4).says("repeats the key");
    scratch.run(&["sql", "INSERT INTO t SELECT n, s FROM far.shop.o, u"]).exits(4).says("only one database");
    scratch.sql("CATALOG TCPIP NODE n1 REMOTE localhost SERVER 1; CATALOG DB sales AS s AT NODE n1; CATALOG DB 'longshore.db' AS here");
    assert_eq!(scratch.sql("SELECT count(*) FROM here.public.t"), "2\n");
    let listed = scratch.run(&["catalog"]).exits(0).stdout;
    assert!(listed.contains("db2://localhost:1/sales") && listed.contains("PWD=***"), "{listed}");
    assert_eq!(scratch.path(".config/longshore/aliases.json").metadata().unwrap().permissions().mode() & 0o077, 0);
}
