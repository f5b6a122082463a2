//! PostgreSQL over its own protocol, with COPY for the rows.

pub(crate) mod decode;
mod encode;
mod settings;
mod tls;
pub(crate) mod types;
mod wire;

use longshore_core::{Batch, Error, Result};
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;

use self::decode::Decoder;
use self::settings::Settings;
use self::wire::{Wire, failure, garbled};
use crate::connection::{Answer, BATCH, Connection, Deliver, Row};
use crate::{Dialect, Field};

/// Values as text must read back alike anywhere, and nothing may end a long statement, or a connection that waits for one.
pub const SESSION: &str =
    "SET client_encoding = 'UTF8'; SET datestyle = ISO; SET intervalstyle = postgres; SET extra_float_digits = 3;
    SET standard_conforming_strings = on; SET client_min_messages = error; SET statement_timeout = 0;
    SET idle_in_transaction_session_timeout = 0; SET xmloption = content; SET bytea_output = hex;
    SELECT pg_catalog.set_config(name, '0', false) FROM pg_catalog.pg_settings
    WHERE name IN ('idle_session_timeout', 'transaction_timeout')";
/// The data of COPY goes out in messages of this size, which stay in both sides' caches.
const MESSAGE: usize = 64 << 10;

pub struct Postgres(Wire);

pub fn connect(url: &str, credentials: Option<&(String, String)>) -> Result<Postgres> {
    let mut connection = Postgres(Wire::connect(&Settings::new(url, credentials)?)?);
    connection.execute(SESSION).map(|()| connection)
}

/// The query with those of its fields as text that `is_cast` picks.
pub fn with_text(query: &str, fields: &[Field], is_cast: impl Fn(&Field) -> bool) -> String {
    if !fields.iter().any(&is_cast) {
        return query.into();
    }
    let names = Vec::from_iter((0..fields.len()).map(|at| format!("c{at}")));
    let items = Vec::from_iter(
        names.iter().zip(fields).map(|(name, field)| format!("{name}{}", if is_cast(field) { "::text" } else { "" })),
    );
    format!("SELECT {} FROM ({query}\n) AS q ({})", items.join(", "), names.join(", "))
}

fn row(mut body: &[u8]) -> Option<Row> {
    let count = u16::from_be_bytes(body.split_off(..2)?.try_into().ok()?);
    let value = |_| match usize::try_from(i32::from_be_bytes(body.split_off(..4)?.try_into().ok()?)) {
        Ok(length) => Some(Some(String::from_utf8_lossy(body.split_off(..length)?).into_owned())),
        Err(_) => Some(None),
    };
    (0..count).map(value).collect()
}

/// The name of each column in a RowDescription, and the SQL that spells its type.
fn description(mut body: &[u8]) -> Option<Vec<(String, String)>> {
    let count = u16::from_be_bytes(body.split_off(..2)?.try_into().ok()?);
    let column = |_| {
        let name = String::from_utf8_lossy(body.split_off(..body.iter().position(|&byte| byte == 0)?)?).into_owned();
        let facts = body.split_off(..19)?;
        let (ty, modifier) =
            (u32::from_be_bytes(facts[7..11].try_into().ok()?), i32::from_be_bytes(facts[13..17].try_into().ok()?));
        Some((name, format!("pg_catalog.format_type({ty}, {modifier})")))
    };
    (0..count).map(column).collect()
}

/// The count in the tag of a statement that changes rows, such as `UPDATE 3`.
fn changed_rows(body: &[u8]) -> Option<u64> {
    let tag = str::from_utf8(body.strip_suffix(b"\0")?).ok()?;
    tag.rsplit_once(' ')
        .filter(|_| ["INSERT", "UPDATE", "DELETE", "MERGE"].iter().any(|verb| tag.starts_with(verb)))?
        .1
        .parse()
        .ok()
}

impl Postgres {
    /// Gives `each` the messages until the server is ready again. If that fails, the connection is closed.
    fn answers(&mut self, mut each: impl FnMut(u8, &[u8]) -> Result<()>) -> Result<()> {
        let mut refusal = None;
        loop {
            match self.0.next() {
                Ok((b'Z', _)) => return refusal.map_or(Ok(()), Err),
                Ok((b'E', body)) => refusal = Some(failure(body)),
                Ok((tag, body)) => each(tag, body).inspect_err(|_| self.0.hang_up())?,
                Err(lost) => return Err(refusal.unwrap_or(lost)),
            }
        }
    }
}

impl Connection for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn answer(&mut self, sql: &str, parameters: &[&str]) -> Result<Answer> {
        self.0.send(|out| {
            if parameters.is_empty() {
                return frontend::query(sql, out);
            }
            let numbered =
                (1..=parameters.len()).fold(sql.to_owned(), |sql, number| sql.replacen('?', &format!("${number}"), 1));
            frontend::parse("", &numbered, [], out)?;
            let put =
                |text: &&str, out: &mut bytes::BytesMut| Ok((out.extend_from_slice(text.as_bytes()), IsNull::No).1);
            frontend::bind("", "", [], parameters, put, [], out)
                .map_err(|_| std::io::Error::other("a parameter is too long"))?;
            frontend::execute("", 0, out).map(|()| frontend::sync(out))
        })?;
        let mut answer = Answer::default();
        self.answers(|tag, body| {
            match tag {
                b'T' => {
                    answer.labels = description(body).ok_or_else(garbled)?.into_iter().map(|(name, _)| name).collect()
                }
                b'D' => answer.rows.push(row(body).ok_or_else(garbled)?),
                b'C' => answer.changed = changed_rows(body),
                b'G' | b'H' => {
                    return Err(Error::usage("COPY through the client is what LOAD and EXPORT do; use those"));
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(answer)
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Field>> {
        self.0.send(|out| {
            frontend::parse("", query, [], out)
                .and_then(|()| frontend::describe(b'S', "", out))
                .map(|()| frontend::sync(out))
        })?;
        let mut columns = Vec::new();
        self.answers(|tag, body| {
            (tag == b'T').then(|| description(body).ok_or_else(garbled)).transpose().map(|found| columns.extend(found))
        })?;
        let (labels, types): (Vec<_>, Vec<_>) = columns.into_iter().flatten().unzip();
        if labels.is_empty() {
            return Err(Error::refused("the statement gives no columns"));
        }
        let natives = self.query(&format!("SELECT {}", types.join(", ")), &[])?.into_iter().flatten().flatten();
        Ok(labels.into_iter().zip(natives).map(|(label, native)| types::field(label, native)).collect())
    }

    /// COPY takes no parameters, so bounds come through settings.
    fn bound(&self, position: usize, field: &Field) -> String {
        format!("(SELECT CAST(pg_catalog.current_setting('longshore.bound{position}') AS {}))", field.native.sql)
    }

    fn read(&mut self, query: &str, bounds: &[&str], fields: &[Field], deliver: Deliver) -> Result<()> {
        for (position, bound) in bounds.iter().enumerate() {
            self.query(&format!("SELECT pg_catalog.set_config('longshore.bound{position}', ?, true)"), &[bound])?;
        }
        let copy = format!("COPY ({}\n) TO STDOUT (FORMAT binary)", with_text(query, fields, |field| field.is_foreign));
        self.0.send(|out| frontend::query(&copy, out))?;
        let (mut decoder, mut skipped) = (Decoder::new(fields), encode::BINARY_HEADER.len());
        self.answers(|tag, body| {
            if tag == b'd'
                && let Some(row) = body.get(std::mem::take(&mut skipped)..).filter(|row| row.len() > 2)
            {
                decoder.push(row)?;
            }
            if decoder.bytes >= BATCH.0 || decoder.rows >= BATCH.1 { deliver(decoder.take()?) } else { Ok(()) }
        })?;
        if decoder.rows > 0 { deliver(decoder.take()?) } else { Ok(()) }
    }

    fn insert(&mut self, table: &str, fields: &[&Field], rows: &Batch) -> Result<()> {
        let is_binary = fields.iter().zip(&rows.types).all(|(field, ty)| !field.is_foreign && field.column.ty == *ty);
        let (mut data, names) =
            (Vec::new(), Vec::from_iter(fields.iter().map(|field| Dialect::Postgres.quoted(&field.label))));
        let copy = format!(
            "COPY {table} ({}) FROM STDIN{}",
            names.join(", "),
            if is_binary { " (FORMAT binary)" } else { "" }
        );
        // A server that refuses the statement or a row passes over the data that follows.
        let mut sent = self.0.send(|out| frontend::query(&copy, out));
        let mut send = |data: &mut Vec<u8>| {
            if sent.is_ok() {
                sent = self.0.send(|out| frontend::CopyData::new(&data[..]).map(|message| message.write(out)));
            }
            data.clear();
        };
        let on_row = &mut |data: &mut Vec<u8>| {
            if data.len() >= MESSAGE {
                send(data);
            }
        };
        if is_binary {
            encode::binary(rows, &mut data, on_row)
        } else {
            encode::text(rows, &mut data, on_row)
        }
        send(&mut data);
        let sent = sent.and_then(|()| {
            self.0.send(|out| {
                frontend::copy_done(out);
                Ok(())
            })
        });
        // A server that has hung up may have said why.
        self.answers(|_, _| Ok(())).and(sent)
    }

    fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN")
    }

    fn end(&mut self, commits: bool) -> Result<()> {
        self.execute(if commits { "COMMIT" } else { "ROLLBACK" })
    }
}
