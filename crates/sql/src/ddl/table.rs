//! CREATE TABLE, after those two words.
//!
//! A clause that only places or tunes a table in Db2 is accepted and has no effect. One whose
//! meaning Longshore does not honour is left out and listed.

use longshore_core::{Column, ColumnType, Distribution, Error, Generator, Result, Table};
use longshore_store::Database;

use super::Skipped;
use super::constraint::{self, Named, positions};
use crate::Session;
use crate::words::Words;

pub const TUNING: &[&str] = &[
    "ORGANIZE BY COLUMN",
    "ORGANIZE BY ROW",
    "COMPRESS YES ADAPTIVE",
    "COMPRESS YES STATIC",
    "COMPRESS YES",
    "COMPRESS NO",
    "VALUE COMPRESSION",
    "NOT LOGGED INITIALLY",
    "DATA CAPTURE NONE",
    "DATA CAPTURE CHANGES",
    "CCSID UNICODE",
    "CCSID ASCII",
    "CCSID EBCDIC",
    "APPEND YES",
    "APPEND NO",
    "APPEND ON",
    "APPEND OFF",
    "AUDIT ALL",
    "AUDIT CHANGES",
    "WITH RESTRICT ON DROP",
    "LOCKSIZE ROW",
    "LOCKSIZE TABLE",
    "LOCKSIZE BLOCKINSERT",
    "LOG INDEX BUILD ON",
    "LOG INDEX BUILD OFF",
    "ORGANIZE BY INSERT TIME",
    "CARDINALITY",
    "NOT VOLATILE",
    "VOLATILE",
    "AUDIT NONE",
    "USING HASHING",
    "DISTRIBUTE BY REPLICATION",
];

/// A table that a statement is defining or changing.
pub struct Definition<'a> {
    pub table: &'a mut Table,
    pub named: Vec<Named>,
    pub session: &'a mut Session,
}

/// Returns `None` for a summary table or one that a type defines, which is skipped.
pub fn create(mut words: Words, session: &mut Session) -> Result<Option<String>> {
    let tolerant = words.take("IF NOT EXISTS");
    let (mut table, mut ahead) = (Table::new(words.table_name()?, Vec::new()), words);
    if words.sees(&["OF", "FOR"]) {
        return Ok(None);
    } else if words.sees(&["AS"]) || ahead.parenthesized().is_ok() && ahead.sees(&["AS"]) {
        return from_query(words, table, tolerant, session);
    }
    let mut definition = Definition { table: &mut table, named: Vec::new(), session };
    if words.take("LIKE") {
        definition.copy_columns(&mut words)?;
    } else {
        words.list(|words| definition.element(words))?;
    }
    definition.resolve()?;
    definition.clauses(words)?;
    definition.table.validate()?;
    definition.try_expressions(None)?;
    let done = Database::open_or_create(&session.database)?.create_table(&table)?;
    super::outcome(&format!("table {}", table.name), true, done, tolerant, session).map(Some)
}

fn from_query(mut words: Words, mut table: Table, tolerant: bool, session: &mut Session) -> Result<Option<String>> {
    const ENDS: &[&str] = &["WITH DATA", "WITH NO DATA", "DEFINITION ONLY", "DATA INITIALLY DEFERRED"];
    let names = if words.sees(&["("]) { words.list(Words::name)? } else { Vec::new() };
    words.expect("AS")?;
    let query = words.items(&[ENDS, &["ORGANIZE BY", "DISTRIBUTE BY"]].concat());
    let has_data = !words.sees(&ENDS[1..]);
    if words.sees(&["DATA"]) {
        return Ok(None);
    }
    words.take_any(ENDS);
    if session.snapshot(&table.name)?.is_some_and(|existing| existing.table.name.is_same(&table.name)) {
        return super::outcome(&format!("table {}", table.name), true, false, tolerant, session).map(Some);
    }
    let define = |columns, session: &mut Session| {
        table.columns = columns;
        Definition { table: &mut table, named: Vec::new(), session }.clauses(words)?;
        Ok(table)
    };
    crate::edit::create_from(query, names, has_data, define, session).map(Some)
}

/// The columns that an expression generates which it did not in `old`, each with that.
pub fn new_expressions<'a>(old: Option<&Table>, table: &'a Table) -> Vec<(&'a Column, &'a str)> {
    fn expression(column: &Column) -> Option<&str> {
        if let Generator::Expression(sql) = &column.generated.as_ref()?.by { Some(sql) } else { None }
    }
    let before = |position: usize| old?.columns.get(position).and_then(expression);
    let changed = table.columns.iter().enumerate().filter(|&(position, column)| expression(column) != before(position));
    changed.filter_map(|(_, column)| Some((column, expression(column)?))).collect()
}

impl Definition<'_> {
    /// Lists a part of the definition that has no counterpart.
    pub fn leave_out(&mut self, what: String) {
        self.session.skipped.push(Skipped::new(format!("{what}, in table {}", self.table.name)));
    }

    /// One item of the list in parentheses.
    pub fn element(&mut self, words: &mut Words) -> Result<()> {
        let start = *words;
        if words.take_any(&[
            "PERIOD SYSTEM_TIME",
            "PERIOD BUSINESS_TIME",
            "PERIOD FOR SYSTEM_TIME",
            "PERIOD FOR BUSINESS_TIME",
        ]) {
            words.parenthesized().map(|_| self.leave_out(words.since(start)))
        } else if words.sees(constraint::STARTS) {
            self.constraint(words, None)
        } else {
            self.column(words)
        }
    }

    /// Tries the expressions that `old` does not have. A generated column that a load could not compute is
    /// listed. So is a check in a script, which is then not enforced.
    pub fn try_expressions(&mut self, old: Option<&Table>) -> Result<()> {
        let table = self.table.clone();
        for (column, sql) in new_expressions(old, &table) {
            if let Err(error) = crate::compile(&table, sql) {
                self.leave_out(format!("computing column {}, which needs generatedoverride ({error})", column.name));
            }
        }
        for (position, check) in table.checks.iter().enumerate() {
            if !check.enforced || old.is_some_and(|old| old.checks.contains(check)) {
                continue;
            }
            let error = match crate::compile(&table, &check.condition) {
                Ok(condition) if condition.ty() == ColumnType::Boolean => continue,
                Ok(_) => Error::refused("it is not a condition"),
                Err(error) => error,
            };
            if !self.session.is_forgiving {
                return Err(error.within(check.definition()));
            }
            self.table.checks[position].enforced = false;
            self.leave_out(format!(
                "enforcing {} ({})",
                check.definition(),
                error.to_string().lines().next().unwrap_or_default()
            ));
        }
        Ok(())
    }

    fn copy_columns(&mut self, words: &mut Words) -> Result<()> {
        let (model, mut defaults, mut identity) =
            (Database::existing(&self.session.database, &words.table_name()?)?.1.table, true, false);
        while let Some(verb) = ["INCLUDING", "EXCLUDING"].into_iter().find(|verb| words.take(verb)) {
            if words.take_any(&["COLUMN DEFAULTS", "DEFAULTS"]) {
                defaults = verb == "INCLUDING";
            } else if words.take_any(&["IDENTITY COLUMN ATTRIBUTES", "IDENTITY"]) {
                identity = verb == "INCLUDING";
            } else {
                return words.expected("DEFAULTS or IDENTITY");
            }
        }
        let start = model.identity().map(|(_, identity)| identity.start);
        let copy = |column: Column| Column {
            generated: column.generated.clone().filter(|_| identity && column.identity().is_some()),
            default: column.default.clone().filter(|_| defaults),
            ..column
        };
        self.table.columns = model.columns.into_iter().map(copy).collect();
        start.inspect(|&start| self.table.set_next_identity(start));
        Ok(())
    }

    /// All that follows the columns.
    fn clauses(&mut self, mut words: Words) -> Result<()> {
        while words.peek().is_some() {
            if !self.take_clause(&mut words)? {
                return words.expected("a table clause, such as ORGANIZE BY COLUMN or DISTRIBUTE BY HASH");
            }
        }
        Ok(())
    }

    /// Takes one such clause, if one comes next.
    pub fn take_clause(&mut self, words: &mut Words) -> Result<bool> {
        let start = *words;
        if words.take("DISTRIBUTE BY RANDOM") {
            self.table.distribution = Some(Distribution::Random);
        } else if words.take_any(TUNING) {
        } else if words.take_any(&["DISTRIBUTE BY HASH", "DISTRIBUTE BY", "DISTRIBUTE ON", "PARTITIONING KEY"]) {
            self.table.distribution = Some(Distribution::Hash(positions(self.table, &words.list(Words::name)?)?));
        } else if words.take_any(&["IN DATABASE", "IN", "INDEX IN", "LONG IN"]) {
            while words.table_name().map(|_| words.take(","))? {}
            words.take_any(&["NO CYCLE", "CYCLE"]);
        } else if words.take_any(&["PCTFREE", "OBID"]) {
            words.advance();
        } else if words.take_any(&[
            "ORGANIZE BY KEY SEQUENCE",
            "ORGANIZE BY DIMENSIONS",
            "ORGANIZE BY",
            "USING DIMENSIONS",
            "USING",
        ]) {
            words.parenthesized()?;
            words.take_any(&["ALLOW OVERFLOW", "DISALLOW OVERFLOW"]);
        } else if words.take_any(&["PARTITION BY RANGE", "PARTITION BY"]) {
            if words.take("SIZE") {
                // Only the size of a data set follows, such as EVERY 4 G.
                if words.take("EVERY") {
                    words.advance();
                    words.take("G");
                }
                return Ok(true);
            } else if self.table.partitioning.is_some() {
                return start.refuse("the table has its ranges already, and ADD PARTITION adds one");
            }
            let mut ahead = *words;
            ahead.parenthesized().and_then(|_| ahead.parenthesized())?;
            match super::ranges::partitioning(words, self.table) {
                Err(error) if self.session.is_forgiving => self.leave_out(format!("PARTITION BY RANGE ({error})")),
                partitioning => self.table.partitioning = Some(partitioning?),
            }
            *words = ahead;
        } else if words.take("SECURITY POLICY") {
            words.name().map(|_| self.leave_out(words.since(start)))?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}
