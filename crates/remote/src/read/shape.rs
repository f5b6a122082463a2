//! Whether a query gives the same rows in ranges as in one piece, judged by its words alone.

use sqlparser::dialect::{GenericDialect, PostgreSqlDialect};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::Dialect;

/// With any of these, a row of the result may depend on other rows, or on chance.
const WHOLE: [&str; 17] = [
    "LIMIT",
    "OFFSET",
    "FETCH",
    "TOP",
    "ROWNUM",
    "GROUP",
    "HAVING",
    "DISTINCT",
    "OVER",
    "ORDER",
    "TABLESAMPLE",
    "INTO",
    "INSERT",
    "UPDATE",
    "DELETE",
    "MERGE",
    "NEXT",
];
/// With any of these, a condition on the first table does not divide the result.
const INDIRECT: [&str; 7] = ["UNION", "EXCEPT", "INTERSECT", "RIGHT", "FULL", "CONNECT", "FOR"];
const AFTER_TABLE: [&str; 7] = ["WHERE", "JOIN", "INNER", "LEFT", "CROSS", "NATURAL", "AS"];
const ENDINGS: [&[&str]; 7] = [
    &["WITH", "UR"],
    &["WITH", "CS"],
    &["WITH", "RS"],
    &["WITH", "RR"],
    &["WITH", "NC"],
    &["FOR", "READ", "ONLY"],
    &["FOR", "FETCH", "ONLY"],
];
/// Words that may stand before a parenthesis and are known to be no aggregate.
const SCALAR: &str = "ABS ALL AND ANY AS BETWEEN BIGINT CAST CEIL CEILING CHAR CHARACTER COALESCE CONCAT DATE DAY DAYS DEC DECFLOAT DECIMAL DIGITS \
    DOUBLE ELSE EXISTS EXTRACT FLOAT FLOOR FROM HEX HOUR IFNULL IN INT INTEGER JOIN LCASE LEFT LENGTH LIKE LOCATE LOWER LPAD LTRIM MINUTE MOD MONTH \
    NOT NULLIF NUMERIC NVL ON OR POSITION REAL REPLACE RIGHT ROUND RPAD RTRIM SECOND SELECT SMALLINT STRIP SUBSTR SUBSTRING THEN TIME TIMESTAMP \
    TO_CHAR TRANSLATE TRIM UCASE UNION UPPER USING VALUE VARCHAR VARCHAR_FORMAT WHEN WHERE XMLSERIALIZE YEAR";

/// A query, taken apart as far as splitting needs.
pub struct Shape {
    /// Its text without a closing semicolon or Db2's closing clauses, and those clauses.
    pub body: String,
    pub ending: String,
    /// What makes it one whole, if anything does.
    pub obstacle: Option<String>,
    /// The functions that it calls and that may be aggregates.
    pub calls: Vec<String>,
    pub first_table: Option<FirstTable>,
}

/// A table each of whose rows gives its own rows of the result.
pub struct FirstTable {
    /// As the query writes it, and the parts of that as Db2's catalog would have them.
    pub sql: String,
    pub labels: Vec<String>,
    /// What the query calls it.
    pub alias: String,
    /// Where in the text the word WHERE starts and ends.
    condition: Option<(usize, usize)>,
}

fn keyword(token: &TokenWithSpan) -> String {
    match &token.token {
        Token::Word(word) if word.quote_style.is_none() => word.value.to_uppercase(),
        _ => String::new(),
    }
}

impl Shape {
    pub fn of(query: &str, dialect: Dialect) -> Self {
        let syntax: &dyn sqlparser::dialect::Dialect =
            if dialect == Dialect::Postgres { &PostgreSqlDialect {} } else { &GenericDialect };
        let mut tokens = Tokenizer::new(syntax, query).tokenize_with_location().unwrap_or_default();
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        let lines = Vec::from_iter([0].into_iter().chain(query.match_indices('\n').map(|(at, _)| at + 1)));
        let offset = |place: sqlparser::tokenizer::Location| {
            let start = lines.get(place.line as usize - 1).copied().unwrap_or(query.len());
            query[start..].char_indices().nth(place.column as usize - 1).map_or(query.len(), |(at, _)| start + at)
        };
        let (mut words, whole) = (
            Vec::from_iter(tokens.iter().map(keyword)),
            tokens.last().map_or(query.len(), |last| offset(last.span.end)),
        );
        while let Some(ending) =
            ENDINGS.iter().find(|ending| words.len() > ending.len() && words[words.len() - ending.len()..] == ***ending)
        {
            words.truncate(words.len() - ending.len());
        }
        tokens.truncate(words.len());
        let end = tokens.last().map_or(whole, |last| offset(last.span.end));
        let is_call = |at: usize| tokens.get(at + 1).is_some_and(|next| next.token == Token::LParen);
        let is_whole = |&at: &usize| {
            WHOLE.contains(&&*words[at])
                && (at == 0 || words[at] != "DISTINCT" || !["IS", "NOT"].contains(&&*words[at - 1]))
        };
        let call = |at: usize| match &tokens[at].token {
            Token::Word(word) if is_call(at) && !SCALAR.split(' ').any(|known| known == words[at]) => {
                Some(word.value.clone())
            }
            _ => None,
        };
        let depths = tokens.iter().scan(0, |depth, token| {
            *depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
            Some(*depth)
        });
        let outer = Vec::from_iter(depths.enumerate().filter(|(_, depth)| *depth == 0).map(|(at, _)| at));
        let first_table = || {
            let is_indirect = |&at: &usize| INDIRECT.contains(&&*words[at]) && !(words[at] == "RIGHT" && is_call(at));
            let from = outer.iter().find(|&&at| at > 0 && words[at] == "FROM" && words[at - 1] != "DISTINCT")?;
            (words[0] == "SELECT" && !outer.iter().any(is_indirect)).then_some(())?;
            let (mut labels, mut next) = (Vec::new(), from + 1);
            while let Token::Word(word) = &tokens.get(next)?.token {
                labels.push(if word.quote_style.is_some() { word.value.clone() } else { word.value.to_uppercase() });
                next += 2;
                if tokens.get(next - 1).is_none_or(|token| ![Token::Period, Token::Div].contains(&token.token)) {
                    break;
                }
            }
            let text = |first: usize, last: usize| {
                query[offset(tokens[first].span.start)..offset(tokens[last].span.end)].to_owned()
            };
            (!labels.is_empty() && !is_call(next - 2) && words[from + 1] != "ONLY").then_some(())?;
            let (sql, after) = (
                text(from + 1, next - 2),
                next - 1 + usize::from(words.get(next - 1).is_some_and(|word| word == "AS")),
            );
            let is_alias = tokens
                .get(after)
                .is_some_and(|token| matches!(token.token, Token::Word(_)) && !AFTER_TABLE.contains(&&*words[after]));
            (!(is_alias && is_call(after))).then_some(())?;
            let condition = outer
                .iter()
                .find(|&&at| words[at] == "WHERE")
                .map(|&at| (offset(tokens[at].span.start), offset(tokens[at].span.end)));
            Some(FirstTable { alias: if is_alias { text(after, after) } else { sql.clone() }, sql, labels, condition })
        };
        let unknown = words
            .first()
            .is_none_or(|first| !["SELECT", "WITH", ""].contains(&&**first))
            .then(|| "no SELECT at its start".into());
        Self {
            obstacle: (0..words.len()).find(is_whole).map(|at| words[at].clone()).or(unknown),
            calls: (0..words.len()).filter_map(call).collect(),
            first_table: first_table(),
            body: query[..end].into(),
            ending: query[end..whole].into(),
        }
    }

    /// The query for those rows of its first table that satisfy a condition.
    pub fn narrowed(&self, condition: &str) -> String {
        match self.first_table.as_ref().and_then(|table| table.condition) {
            Some((start, end)) => format!("{} WHERE ({}\n) AND {condition}", &self.body[..start], &self.body[end..]),
            None => format!("{}\nWHERE {condition}", self.body),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_joins_the_outermost_one() {
        let shape = Shape::of(
            "select 'é', (select 1 from u where x)\n from s.\"T\" as a left join b on c where p or q -- why\n with ur ;",
            Dialect::Db2,
        );
        let table = shape.first_table.as_ref().unwrap();
        assert_eq!((&*table.sql, &*table.alias, table.labels.join(" ")), ("s.\"T\"", "a", "S T".into()));
        assert!(shape.narrowed("z").ends_with("on c  WHERE ( p or q\n) AND z") && shape.ending.ends_with("with ur"));
        assert_eq!((shape.obstacle, shape.calls), (None, Vec::new()));
    }

    #[test]
    fn what_cannot_be_divided_is_seen() {
        let shape = |query| Shape::of(query, Dialect::Postgres);
        assert_eq!(shape("SELECT * FROM t WHERE a IN (SELECT a FROM u LIMIT 1)").obstacle.as_deref(), Some("LIMIT"));
        assert_eq!(shape("SELECT 'limit', \"order\", a IS DISTINCT FROM b FROM t").obstacle, None);
        assert_eq!(shape("SELECT upper(a), s.total(b) FROM t").calls, ["total"]);
        for query in [
            "SELECT * FROM t FULL JOIN u USING (a)",
            "SELECT * FROM f(1)",
            "SELECT * FROM (SELECT 1) q",
            "SELECT 1",
            "",
            "SELECT 1 FROM",
        ] {
            assert!(shape(query).first_table.is_none(), "{query}");
        }
    }
}
