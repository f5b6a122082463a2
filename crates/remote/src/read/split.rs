//! Cutting a query into ranges. The first and the last are open at their end, and one is for NULL, so
//! whatever the bounds are, each row is in exactly one.

use longshore_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::shape::{FirstTable, Shape};
use crate::connection::Connection;
use crate::{Dialect, Field};

/// A range has at least so many pages, or rows.
const LEAST: (u64, u64) = (64, 5000);
/// Quantiles are taken from about so many rows, where the server can sample.
const SAMPLED_ROWS: f64 = 50_000.0;

/// A query for some of the rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Range {
    pub query: String,
    pub bounds: Vec<String>,
}

/// How a query is read.
pub struct Split {
    pub ranges: Vec<Range>,
    /// What the ranges are of, or why there is only one.
    pub note: Option<String>,
    pub expected_rows: Option<u64>,
}

pub struct Splitter<'a> {
    pub connection: &'a mut dyn Connection,
    pub shape: &'a Shape,
    /// The most ranges to make.
    pub most: u64,
}

/// The SQL that asks a catalog about a table, which has a parameter for its schema and one for its name.
struct Catalog {
    rows: &'static str,
    /// Each with the function that gives a row's partition, and the query for the numbers that there are.
    partitions: &'static [(&'static str, &'static str)],
    /// The columns that lead an index, those of unique ones first.
    indexed: &'static str,
}

const DB2: Catalog = Catalog {
    rows: "SELECT CARD FROM SYSCAT.TABLES WHERE TABSCHEMA = ? AND TABNAME = ?",
    partitions: &[
        (
            "DBPARTITIONNUM",
            "SELECT G.DBPARTITIONNUM FROM SYSCAT.TABLES T JOIN SYSCAT.TABLESPACES S ON S.TBSPACE = T.TBSPACE
             JOIN SYSCAT.DBPARTITIONGROUPDEF G ON G.DBPGNAME = S.DBPGNAME WHERE T.TABSCHEMA = ? AND T.TABNAME = ? ORDER BY 1",
        ),
        ("DATAPARTITIONNUM", "SELECT SEQNO FROM SYSCAT.DATAPARTITIONS WHERE TABSCHEMA = ? AND TABNAME = ? ORDER BY 1"),
    ],
    indexed: "SELECT C.COLNAME FROM SYSCAT.INDEXES I JOIN SYSCAT.INDEXCOLUSE C ON C.INDSCHEMA = I.INDSCHEMA AND C.INDNAME = I.INDNAME
              WHERE I.TABSCHEMA = ? AND I.TABNAME = ? AND C.COLSEQ = 1 ORDER BY CASE I.UNIQUERULE WHEN 'D' THEN 1 ELSE 0 END",
};
const DB2_ZOS: Catalog = Catalog {
    rows: "SELECT CARDF FROM SYSIBM.SYSTABLES WHERE CREATOR = ? AND NAME = ?",
    partitions: &[],
    indexed: "SELECT K.COLNAME FROM SYSIBM.SYSINDEXES I JOIN SYSIBM.SYSKEYS K ON K.IXCREATOR = I.CREATOR AND K.IXNAME = I.NAME
              WHERE I.TBCREATOR = ? AND I.TBNAME = ? AND K.COLSEQ = 1 ORDER BY CASE I.UNIQUERULE WHEN 'D' THEN 1 ELSE 0 END",
};
const DB2_I: Catalog = Catalog {
    rows: "SELECT NUMBER_ROWS FROM QSYS2.SYSTABLESTAT WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?",
    partitions: &[(
        "DATAPARTITIONNUM",
        "SELECT PARTITION_NUMBER FROM QSYS2.SYSPARTITIONSTAT WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND PARTITION_NUMBER IS NOT NULL ORDER BY 1",
    )],
    indexed: "SELECT COLUMN_NAME FROM QSYS2.SYSKEYCST WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND ORDINAL_POSITION = 1",
};

/// The most pages of a table or of any of its partitions, the pages of all, their rows, and whether it can be read by pages.
const POSTGRES_SIZE: &str = "
    WITH RECURSIVE family (id) AS (
        SELECT pg_catalog.to_regclass(?)::oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = id)
    SELECT max(pages), sum(pages), sum(greatest(reltuples, 0))::bigint,
        (bool_and(relkind IN ('r', 'p', 'm')) AND current_setting('server_version_num')::int >= 140000)::int
    FROM family JOIN pg_catalog.pg_class c ON c.oid = id,
        LATERAL (SELECT pg_catalog.pg_relation_size(id) / current_setting('block_size')::int AS pages) p";
const POSTGRES_INDEXED: &str = "
    SELECT attname FROM pg_catalog.pg_index JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
    WHERE indrelid = pg_catalog.to_regclass(?) AND indpred IS NULL ORDER BY NOT indisunique";
const POSTGRES_UNSAFE: &str =
    "SELECT 1 FROM pg_catalog.pg_proc WHERE lower(proname) = lower(?) AND (prokind IN ('a', 'w') OR provolatile = 'v')";

fn number(text: Option<&Option<String>>) -> Option<u64> {
    text?.as_ref()?.parse::<f64>().ok().filter(|number| *number >= 0.0).map(|number| number as u64)
}

/// The conditions that divide all values of an expression that are not NULL at some bounds, each with the positions of its own.
fn conditions(expression: &str, bounds: usize, spell: impl Fn(usize, usize) -> String) -> Vec<(String, Vec<usize>)> {
    let condition = |range: usize| {
        let ends = Vec::from_iter(
            [(">=", range.checked_sub(1)), ("<", Some(range).filter(|&at| at < bounds))]
                .into_iter()
                .filter_map(|(op, at)| Some((op, at?))),
        );
        let parts =
            ends.iter().enumerate().map(|(position, (op, at))| format!("{expression} {op} {}", spell(*at, position)));
        (parts.collect::<Vec<_>>().join(" AND "), ends.into_iter().map(|(_, at)| at).collect())
    };
    (0..=bounds).map(condition).collect()
}

impl Splitter<'_> {
    pub fn split(&mut self, split_by: Option<&str>) -> Result<Split> {
        let (shape, mut expected_rows) = (self.shape, None);
        let found = match (self.obstacle()?, split_by, &shape.first_table) {
            (Some(obstacle), ..) => Err(Some(format!("the query has {obstacle}"))),
            (_, Some(expression), _) => self
                .by_user(expression, &mut expected_rows)?
                .map(|ranges| (ranges, expression.into()))
                .ok_or(Some(format!("{expression} has only one value"))),
            (_, _, Some(table)) => self.by_catalog(table, &mut expected_rows),
            _ => Err(Some("no one table leads the query; --split-by can name a column of its result".into())),
        };
        let (ranges, note) = match found {
            Ok((ranges, by)) => (ranges, Some(format!("by {by}"))),
            Err(cause) => (vec![Range { query: shape.body.clone(), bounds: Vec::new() }], cause),
        };
        Ok(Split { ranges, note, expected_rows })
    }

    fn obstacle(&mut self) -> Result<Option<String>> {
        for call in self.shape.calls.iter().filter(|_| self.shape.obstacle.is_none()) {
            if self.connection.dialect() != Dialect::Postgres
                || self.connection.value(POSTGRES_UNSAFE, &[call])?.is_some()
            {
                return Ok(Some(format!("{call}(), which may be an aggregate or change from call to call")));
            }
        }
        Ok(self.shape.obstacle.clone())
    }

    fn by_user(&mut self, expression: &str, rows: &mut Option<u64>) -> Result<Option<Vec<Range>>> {
        let (shape, expression) = (self.shape, format!("({expression})"));
        if let Some(table) = &shape.first_table {
            *rows = self.rows(table).ok().flatten();
            if let Ok(ranges) = self.in_table(table, &expression, *rows, self.most) {
                return Ok(ranges);
            }
        }
        let from = format!("({}\n) q", shape.body);
        let ranges = self
            .by_quantiles(&expression, &from, self.most, |condition| format!("SELECT * FROM {from} WHERE {condition}"));
        ranges.map_err(|error| error.within("cannot use --split-by"))
    }

    fn in_table(
        &mut self,
        table: &FirstTable,
        expression: &str,
        rows: Option<u64>,
        most: u64,
    ) -> Result<Option<Vec<Range>>> {
        let can_sample = matches!(self.connection.dialect(), Dialect::Postgres | Dialect::Db2);
        let share = rows.map(|rows| 100.0 * SAMPLED_ROWS / rows as f64).filter(|&share| can_sample && share < 50.0);
        let (shape, alias) = (self.shape, if table.alias == table.sql { "" } else { &table.alias });
        let from = format!(
            "{} {alias}{}",
            table.sql,
            share.map(|share| format!(" TABLESAMPLE SYSTEM ({share:.6})")).unwrap_or_default()
        );
        // A name that another table of the query has too would fail only when the ranges are read.
        self.connection.describe(&shape.narrowed(&format!("{expression} IS NULL")))?;
        self.by_quantiles(expression, &from, most, |condition| shape.narrowed(condition))
    }

    fn by_quantiles(
        &mut self,
        expression: &str,
        from: &str,
        most: u64,
        query: impl Fn(&str) -> String,
    ) -> Result<Option<Vec<Range>>> {
        let field: Field = self.connection.describe(&format!("SELECT {expression} AS x FROM {from}"))?.swap_remove(0);
        let tiles = format!(
            "SELECT {expression} AS x, NTILE({most}) OVER (ORDER BY {expression}) AS n FROM {from} WHERE {expression} IS NOT NULL"
        );
        let starts = if self.connection.dialect() == Dialect::Postgres {
            // Some types that have an order, such as uuid, have no MIN.
            format!("SELECT DISTINCT ON (n) x::text AS bound FROM ({tiles}) t ORDER BY n, x")
        } else {
            format!("SELECT MIN(x) FROM ({tiles}) t GROUP BY n ORDER BY n{}", self.shape.ending)
        };
        let mut bounds = Vec::from_iter(self.connection.query(&starts, &[])?.into_iter().flatten().flatten());
        bounds.dedup();
        let Some(bounds) = bounds.get(1..).filter(|bounds| !bounds.is_empty()) else { return Ok(None) };
        let mut all = conditions(expression, bounds.len(), |_, position| self.connection.bound(position, &field));
        all.push((format!("{expression} IS NULL"), Vec::new()));
        let range = |(condition, own): (String, Vec<usize>)| Range {
            query: query(&condition),
            bounds: own.iter().map(|&at| bounds[at].clone()).collect(),
        };
        Ok(Some(all.into_iter().map(range).collect()))
    }

    /// Ranges of an expression that is never NULL, between bounds that are SQL.
    fn at(&self, expression: &str, bounds: &[String]) -> Vec<Range> {
        let all = conditions(expression, bounds.len(), |at, _| bounds[at].clone());
        all.into_iter()
            .map(|(condition, _)| Range { query: self.shape.narrowed(&condition), bounds: Vec::new() })
            .collect()
    }

    /// Db2's catalog, and a table's schema and name there.
    fn catalog(&mut self, table: &FirstTable) -> Result<(&'static Catalog, [String; 2])> {
        let catalog = match self.connection.dialect() {
            Dialect::Db2 => &DB2,
            Dialect::Db2Zos => &DB2_ZOS,
            Dialect::Db2i => &DB2_I,
            _ => return Err(Error::refused("the server's catalog is unknown")),
        };
        Ok(match &table.labels[..] {
            [.., schema, name] => (catalog, [schema.clone(), name.clone()]),
            labels => (catalog, [self.connection.db2_schema()?, labels.concat()]),
        })
    }

    pub fn rows(&mut self, table: &FirstTable) -> Result<Option<u64>> {
        if self.connection.dialect() == Dialect::Postgres {
            return Ok(
                number(self.connection.query(POSTGRES_SIZE, &[&table.sql])?.concat().get(2)).filter(|&rows| rows > 0)
            );
        }
        let (catalog, [schema, name]) = self.catalog(table)?;
        Ok(number(Some(&self.connection.value(catalog.rows, &[&schema, &name])?)))
    }

    /// The ranges and what they are of, or why there are none if that is worth saying. A catalog that cannot be read is no failure.
    fn by_catalog(
        &mut self,
        table: &FirstTable,
        rows: &mut Option<u64>,
    ) -> Result<(Vec<Range>, String), Option<String>> {
        let unread = |error: Error| Some(format!("{error}; --split-by can name a column"));
        *rows = self.rows(table).map_err(unread)?;
        let (dialect, mut most) =
            (self.connection.dialect(), rows.map_or(self.most, |rows| self.most.min(rows / LEAST.1)));
        let indexed = if dialect == Dialect::Postgres {
            let size = self.connection.query(POSTGRES_SIZE, &[&table.sql]).map_err(unread)?.concat();
            let [longest, all, _, by_pages] = [0, 1, 2, 3].map(|at| number(size.get(at)).unwrap_or(0));
            most = if all > 0 || by_pages == 1 { self.most.min(all / LEAST.0).min(longest) } else { most };
            if by_pages == 1 && most > 1 {
                let bounds = Vec::from_iter((1..most).map(|range| format!("'({},0)'::tid", longest * range / most)));
                return Ok((self.at(&format!("{}.ctid", table.alias), &bounds), "pages".into()));
            }
            self.connection.query(POSTGRES_INDEXED, &[&table.sql]).map_err(unread)?
        } else {
            let (catalog, [schema, name]) = self.catalog(table).map_err(unread)?;
            for (function, query) in catalog.partitions.iter().filter(|_| most > 1) {
                let numbers = self.connection.query(query, &[&schema, &name]).unwrap_or_default();
                let numbers = Vec::from_iter(numbers.iter().filter_map(|row| number(row.first())));
                if numbers.len() > 1 {
                    let column = self
                        .connection
                        .describe(&format!("SELECT * FROM {}", table.sql))
                        .map_err(unread)?
                        .swap_remove(0)
                        .label;
                    let bounds =
                        numbers.iter().step_by(numbers.len().div_ceil(most as usize)).skip(1).map(u64::to_string);
                    let expression = format!("{function}({}.{})", table.alias, dialect.quoted(&column));
                    return Ok((self.at(&expression, &Vec::from_iter(bounds)), "partitions".into()));
                }
            }
            self.connection.query(catalog.indexed, &[&schema, &name]).map_err(unread)?
        };
        if most < 2 {
            return Err(None);
        }
        for column in indexed.into_iter().flatten().flatten() {
            let expression = format!("{}.{}", table.alias, dialect.quoted(column.trim_end()));
            if let Ok(Some(ranges)) = self.in_table(table, &expression, *rows, most) {
                return Ok((ranges, column.trim_end().into()));
            }
        }
        Err(Some(format!("{} has no index to split by; --split-by can name a column", table.sql)))
    }
}
