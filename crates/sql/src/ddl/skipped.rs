//! What db2look writes that Longshore has no counterpart for. Such a statement is listed, and any
//! other that is not known is an error.

use longshore_core::Result;

use crate::words::Words;

/// Longer phrases come first.
const OBJECTS: [&str; 47] = [
    "TABLESPACE",
    "BUFFERPOOL",
    "STOGROUP",
    "DATABASE PARTITION GROUP",
    "NODEGROUP",
    "DATABASE",
    "TRIGGER",
    "PROCEDURE",
    "FUNCTION MAPPING",
    "FUNCTION",
    "METHOD",
    "MODULE",
    "PACKAGE",
    "VARIABLE",
    "VIEW",
    "ALIAS",
    "SYNONYM",
    "SEQUENCE",
    "INDEX EXTENSION",
    "INDEX",
    "TYPE MAPPING",
    "TYPE",
    "TRANSFORM",
    "TABLE",
    "ROLE",
    "MASK",
    "PERMISSION",
    "SECURITY LABEL COMPONENT",
    "SECURITY LABEL",
    "SECURITY POLICY",
    "AUDIT POLICY",
    "TRUSTED CONTEXT",
    "WRAPPER",
    "SERVER",
    "USER MAPPING",
    "NICKNAME",
    "SERVICE CLASS",
    "WORKLOAD",
    "WORK ACTION SET",
    "WORK CLASS SET",
    "THRESHOLD",
    "HISTOGRAM TEMPLATE",
    "EVENT MONITOR",
    "USAGE LIST",
    "XSROBJECT",
    "MATERIALIZED VIEW",
    "SCHEMA",
];
/// Words that may stand before those.
const KINDS: [&str; 15] = [
    "OR REPLACE",
    "UNIQUE WHERE NOT NULL",
    "UNIQUE",
    "LARGE",
    "REGULAR",
    "LOB",
    "SYSTEM",
    "USER TEMPORARY",
    "GLOBAL",
    "TEMPORARY",
    "SUMMARY",
    "AUXILIARY",
    "PUBLIC",
    "SPECIFIC",
    "DISTINCT",
];
const OTHERS: [(&[&str], &str); 6] = [
    (&["GRANT", "REVOKE", "TRANSFER OWNERSHIP"], "privilege"),
    (&["COMMENT ON", "LABEL ON"], "comment"),
    (&["UPDATE SYSSTAT", "REORG", "REFRESH TABLE", "FLUSH"], "statistics or upkeep"),
    (&["UPDATE DB", "UPDATE DATABASE", "UPDATE DBM", "!"], "configuration"),
    (&["AUDIT", "REGISTER XMLSCHEMA", "COMPLETE XMLSCHEMA", "ADD XMLSCHEMA"], "audit or XML schema"),
    (&["CALL", "BEGIN"], "procedural code"),
];

/// What a statement that is skipped is about, such as `trigger SHOP.REORDER at line 12`.
pub fn describe(start: Words) -> Result<String> {
    let (mut words, line) = (start, start.line());
    if let Some((_, what)) = OTHERS.iter().find(|(phrases, _)| words.sees(phrases)) {
        return Ok(format!("{what} at line {line}"));
    }
    let Some((_, verb)) =
        [("CREATE", ""), ("ALTER", "change of "), ("DROP", "DROP of ")].into_iter().find(|(verb, _)| words.take(verb))
    else {
        return start.refuse("this starts no supported statement; those are queries, INSERT, UPDATE, DELETE, TRUNCATE, CREATE, ALTER, DROP, and the commands in docs/db2.md");
    };
    let kinds = words;
    while words.take_any(&KINDS) {}
    if !words.take_any(&OBJECTS) {
        return words.expected("TABLE, SCHEMA or another kind of object that Db2 has");
    }
    let kind = words.since(kinds).to_lowercase().replace("or replace ", "");
    let name = words.qualified_name().map(|name| format!(" {name}")).unwrap_or_default();
    Ok(format!("{verb}{kind}{name} at line {line}"))
}
