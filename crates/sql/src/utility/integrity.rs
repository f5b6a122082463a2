//! SET INTEGRITY, after those words.

use longshore_core::{Error, Result, SYNTAX, TableName};
use longshore_ops::{CheckRequest, Exceptions, Integrity, TableChecked};

use crate::edit::counted;
use crate::words::Words;
use crate::{Session, compile};

/// Readers and writers are dealt with in one way, whatever these say.
const ACCESS: &[&str] = &["ALLOW NO ACCESS", "ALLOW READ ACCESS", "ALLOW WRITE ACCESS", "GENERATE IDENTITY"];
/// Of these, Longshore has nothing to check.
const OTHER_KINDS: &[&str] = &["GENERATED COLUMN", "MATERIALIZED QUERY", "SUMMARY", "STAGING"];

/// A table, and whether its foreign keys and its checks are named, if any kind is.
fn item(words: &mut Words) -> Result<(TableName, Option<(bool, bool)>)> {
    let (table, mut kinds) = (words.table_name()?, None);
    while words.take_any(ACCESS) {}
    loop {
        let mut ahead = *words;
        // Only after one kind can a comma lead to another, as a table or a schema may be called STAGING too.
        if kinds.is_some() {
            ahead.take(",");
        }
        let (all, keys, checks) = (ahead.take("ALL"), ahead.take("FOREIGN KEY"), ahead.take("CHECK"));
        if !(all || keys || checks || ahead.take_any(OTHER_KINDS)) || ahead.sees(&[".", "ALL", "FOREIGN KEY", "CHECK"])
        {
            return Ok((table, kinds));
        }
        let (had_keys, had_checks) = kinds.unwrap_or((false, false));
        (*words, kinds) = (ahead, Some((had_keys || all || keys, had_checks || all || checks)));
    }
}

pub(crate) fn set(mut words: Words, session: &mut Session) -> Result<String> {
    let mut items = Vec::new();
    words.expect("FOR")?;
    while items.is_empty() || words.take(",") {
        items.push(item(&mut words)?);
    }
    let tables: Vec<_> = items.iter().map(|item| item.0.clone()).collect();
    let listed = |names: &[TableName]| names.iter().map(TableName::to_string).collect::<Vec<_>>().join(", ");
    let integrity = Integrity::open(&session.database, session.resources, compile)?;
    if words.take("OFF") {
        let (stays_readable, mut cascades) = (!words.take("NO ACCESS") && words.take("READ ACCESS"), true);
        if words.take("CASCADE DEFERRED") {
            cascades = false;
        } else if words.take("CASCADE IMMEDIATE") && words.take("TO") {
            cascades = false;
            while words.peek().is_some() {
                cascades |= words.sees(&["ALL TABLES", "FOREIGN KEY TABLES"]);
                words.advance();
            }
        }
        words.end()?;
        let others = integrity.turn_off(&tables, stays_readable, cascades)?;
        if !others.is_empty() {
            session.warn(
                ("SQL3601W", "01586"),
                format!("These depend on it, and are now pending too: {}", listed(&others)),
            );
        }
        return Ok(format!("Set integrity pending: {}", listed(&tables)));
    }
    words.take("FULL ACCESS");
    if words.take("IMMEDIATE UNCHECKED") {
        let vouched = |(table, kinds): (TableName, Option<(bool, bool)>)| match kinds {
            Some((keys, checks)) => Ok((table, keys, checks)),
            None => Err(Error::refused(format!("IMMEDIATE UNCHECKED needs ALL, FOREIGN KEY or CHECK after {table}"))
                .coded(SYNTAX)),
        };
        words.end()?;
        integrity.vouch(&items.into_iter().map(vouched).collect::<Result<Vec<_>>>()?)?;
        return Ok(format!("Taken as right without a check: {}", listed(&tables)));
    } else if !words.take("IMMEDIATE CHECKED") {
        return words.expected("OFF, IMMEDIATE CHECKED or IMMEDIATE UNCHECKED");
    }
    let is_full = !words.take("INCREMENTAL") && words.take("NOT INCREMENTAL");
    while words.take_any(&["FORCE GENERATED", "PRUNE", "FULL ACCESS"]) {}
    let mut named = Vec::new();
    while if named.is_empty() { words.take("FOR EXCEPTION") } else { words.take(",") || words.sees(&["IN"]) } {
        let table = words.expect("IN").and_then(|()| words.table_name())?;
        named.push((table, words.expect("USE").and_then(|()| words.table_name())?));
    }
    words.end()?;
    let reports =
        integrity.check(&CheckRequest { tables, exceptions: Exceptions::Named(named), is_full, is_strict: true })?;
    for (code, text) in reports.iter().flat_map(warnings) {
        session.warn(code, text);
    }
    Ok(reports.iter().map(checked).collect::<Vec<_>>().join("\n"))
}

/// What a check has looked at.
pub fn checked(report: &TableChecked) -> String {
    let rows = report
        .rows
        .map(|rows| format!("{}{} of ", if report.is_incremental { "the last " } else { "" }, counted(rows)));
    format!("Checked {}table {}", rows.unwrap_or_default(), report.name)
}

/// What a check has left that a user should know, each with Db2's code.
pub fn warnings(report: &TableChecked) -> Vec<(longshore_core::SqlCode, String)> {
    let name = &report.name;
    let moved = report.moved.as_ref().map(|(rows, exception)| {
        let text =
            format!("Moved {} from table {name} to {exception}:\n  {}", counted(*rows), report.violations.join("\n  "));
        (("SQL3602W", "01603"), text)
    });
    let children = report
        .unsettled_children
        .then(|| (("SQL3601W", "01586"), format!("The children of table {name} need a check again")));
    let vouched = report.is_vouched.then(|| {
        (("SQL1594W", "01636"), format!("Older rows of table {name} have never been checked; a full check covers them"))
    });
    [moved, children, vouched].into_iter().flatten().collect()
}
