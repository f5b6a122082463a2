//! CREATE and DROP.

use crate::support::Scratch;

#[test]
fn a_table_as_db2_spells_it_is_created() {
    let scratch = Scratch::new();
    scratch.write("t.sql", r#"
        -- A comment; with a semicolon.
        CREATE TABLE "PUBLIC  "."T" (
            "ID" INTEGER NOT NULL, "ORDER" CHARACTER(7 OCTETS) WITH DEFAULT 'a;''b', n DEC, f FLOAT(24) NOT NULL WITH DEFAULT,
            doc CLOB(2M CODEUNITS32) INLINE LENGTH 100 LOGGED NOT COMPACT, bits CHAR(2) FOR BIT DATA DEFAULT X'00FF',
            l LONG VARCHAR, since DATE DEFAULT CURRENT DATE, ts TIMESTAMP(9) WITH TIME ZONE,
            parent INT REFERENCES other (id) ON DELETE CASCADE NOT ENFORCED,
            CONSTRAINT pk PRIMARY KEY ("ID"), CHECK (n > (0)) NOT ENFORCED ENABLE QUERY OPTIMIZATION)
        DISTRIBUTE BY HASH ("ID") IN "TS1" INDEX IN ts2 COMPRESS YES ADAPTIVE ORGANIZE BY COLUMN;"#);
    scratch.run(&["sql", "-f", "t.sql"]).exits(0);
    let types = [
        "INTEGER",
        "CHAR(7)",
        "DECIMAL(5,0)",
        "REAL",
        "CLOB(2097152)",
        "CHAR(2) FOR BIT DATA",
        "VARCHAR(32700)",
        "DATE",
        "TIMESTAMP(9) WITH TIME ZONE",
        "INTEGER",
    ];
    assert_eq!(scratch.columns("type"), types);
    assert_eq!(scratch.describe()["constraints"].as_array().unwrap().len(), 4);
    scratch.load("id\n1\n", &[]).exits(0);
    assert_eq!(scratch.sql("SELECT \"ORDER\", f, bits, since > '2020-01-01' FROM t"), "a;'b,0.0,00FF,true\n");
}

#[test]
fn what_would_not_be_honoured_is_refused_with_its_place() {
    let cases = [
        (
            "a INT, b WIDGET",
            "expected a type, such as INTEGER, DECIMAL(9,2), VARCHAR(40), DATE or TIMESTAMP; found WIDGET at line 1, column 26",
        ),
        ("a DECIMAL(39)", "a precision from 1 to 38"),
        ("a INT CHECK (a > 0)", "NOT ENFORCED"),
        ("a INT GENERATED ALWAYS AS IDENTITY", "not supported"),
        ("a INT, A INT", "two columns named A"),
        ("a INT, PRIMARY KEY (b)", "no column b"),
        ("a SMALLINT DEFAULT 99999", "the default of column a"),
    ];
    let scratch = Scratch::new();
    for (columns, message) in cases {
        scratch.run(&["sql", &format!("CREATE TABLE t ({columns})")]).exits(4).says(message);
    }
    assert!(!scratch.path("longshore.db").exists());
}

#[test]
fn schemas_keep_tables_of_one_name_apart() {
    let scratch = Scratch::new();
    scratch.sql(
        "CREATE SCHEMA shop; CREATE TABLE shop.t (a INT); CREATE TABLE t (b INT); CREATE TABLE IF NOT EXISTS T (c INT)",
    );
    scratch.write("in", "5\n");
    scratch.run(&["load", "in", "--into", "SHOP.T"]).exits(0);
    assert_eq!(scratch.sql("SELECT a FROM Shop.T; SELECT count(b) FROM t"), "5\n0\n");
    scratch.run(&["sql", "CREATE TABLE Shop.T (a INT)"]).exits(4).says("already exists");
    scratch.run(&["sql", "DROP SCHEMA shop RESTRICT"]).exits(4).says("still has table shop.t");
    scratch.sql("DROP TABLE shop.t; DROP SCHEMA SHOP; DROP TABLE IF EXISTS shop.t");
    scratch.run(&["sql", "SELECT * FROM shop.t"]).exits(4).says("does not exist");
}
