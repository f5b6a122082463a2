//! What db2look writes that Longshore has no counterpart for. Such a statement is listed, and any
//! other that is not known is an error.

use std::fmt;

use longshore_core::Result;

use crate::Session;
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
/// The definitions of these hold statements.
const WITH_BODIES: &[&str] = &["TRIGGER", "PROCEDURE", "FUNCTION", "METHOD", "MODULE", "PACKAGE", "TYPE"];
/// These only store or tune.
const HARMLESS: &[&str] = &["INDEX", "TABLESPACE", "BUFFERPOOL", "STOGROUP"];
/// Statements that define no object, each with what it is about and whether it is harmless.
const OTHERS: [(&[&str], &str, bool); 8] = [
    (&["GRANT", "REVOKE", "TRANSFER OWNERSHIP"], "privilege", false),
    (&["COMMENT ON", "LABEL ON"], "comment", true),
    (&["UPDATE SYSSTAT", "REORG", "FLUSH"], "statistics or upkeep", true),
    (&["UPDATE DB", "UPDATE DATABASE", "UPDATE DBM"], "configuration", true),
    (&["AUDIT", "REGISTER XMLSCHEMA", "COMPLETE XMLSCHEMA", "ADD XMLSCHEMA"], "audit or XML schema", false),
    (&["REFRESH TABLE"], "refresh of a summary table", false),
    (&["CALL", "BEGIN"], "procedural code", false),
    (&["!"], "shell command", false),
];

/// A statement, or a part of one, that Longshore has no counterpart for.
pub struct Skipped {
    /// Such as `trigger SHOP.REORDER at line 12`.
    what: String,
    /// Whether it only stores, tunes or describes, so that no script's result depends on it.
    pub is_harmless: bool,
}

impl Skipped {
    pub(crate) fn new(what: String) -> Self {
        Self { what, is_harmless: false }
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)
    }
}

/// Lists a whole statement as skipped.
pub fn skip(start: Words, session: &mut Session) -> Result<()> {
    let (mut words, line) = (start, start.line());
    if let Some(&(_, what, is_harmless)) = OTHERS.iter().find(|(phrases, ..)| words.take_any(phrases)) {
        if !start.sees(&["BEGIN", "!"]) {
            words.skip_rest()?;
        }
        session.skipped.push(Skipped { what: format!("{what} at line {line}"), is_harmless });
        return Ok(());
    }
    let Some((_, verb)) =
        [("CREATE", ""), ("ALTER", "change of "), ("DROP", "DROP of ")].into_iter().find(|(verb, _)| words.take(verb))
    else {
        return start.refuse("this starts no supported statement; those are queries, INSERT, UPDATE, DELETE, TRUNCATE, CREATE, ALTER, DROP, and the commands in docs/db2.md");
    };
    let kinds = words;
    while words.take_any(&KINDS) {}
    let object = words;
    if !words.take_any(&OBJECTS) {
        return words.expected("TABLE, SCHEMA or another kind of object that Db2 has");
    }
    let kind = words.since(kinds).to_lowercase().replace("or replace ", "");
    words.take_any(&["IF NOT EXISTS", "IF EXISTS"]);
    if start.sees(&["CREATE"]) && object.sees(&["TABLE"]) {
        let mut ahead = words;
        session.skipped_tables.push(ahead.table_name()?);
    }
    let name = words.qualified_name().map(|name| format!(" {name}")).unwrap_or_default();
    if start.sees(&["DROP"]) || !object.sees(WITH_BODIES) {
        words.skip_rest()?;
    }
    let is_harmless = object.sees(HARMLESS) && !kinds.sees(&["UNIQUE"]);
    session.skipped.push(Skipped { what: format!("{verb}{kind}{name} at line {line}"), is_harmless });
    Ok(())
}
