//! A statement's handle: making one, its attributes, and running it.

use std::ptr::{from_mut, null, null_mut, without_provenance_mut};
use std::sync::Arc;

use longshore_core::{Error, Result};

use super::{Buffer, Handle, Link, Pointer, STATEMENT, WITH_INFO};
use crate::connection::Listing;

const PARAM_STATUS_PTR: i32 = 20;
const PARAMSET_SIZE: i32 = 22;
const PARAM_ERROR: u16 = 5;

pub struct Statement {
    pub(super) link: Arc<Link>,
    pub(super) handle: Handle,
    pub(super) columns: Vec<Buffer>,
    parameters: Vec<Buffer>,
    statuses: Vec<u16>,
    /// The rows fetched, and then what a caller has the driver count.
    counters: Box<[u64; 8]>,
}

unsafe impl Send for Statement {}

impl Statement {
    fn new(link: &Arc<Link>) -> Result<Self> {
        let (mut handle, (columns, parameters, statuses, counters)) = (null_mut(), Default::default());
        link.check(unsafe { (link.library.alloc)(STATEMENT, link.handle, &raw mut handle) })?;
        Ok(Self { link: link.clone(), handle, columns, parameters, statuses, counters })
    }

    pub fn prepare(link: &Arc<Link>, sql: &str) -> Result<Self> {
        let (statement, length) = (Self::new(link)?, i32::try_from(sql.len()).map_err(Error::refused)?);
        statement.check(unsafe { (link.library.prepare)(statement.handle, sql.as_ptr(), length) }).map(|_| statement)
    }

    /// One that has run, in one step.
    pub fn run(link: &Arc<Link>, sql: &str) -> Result<Self> {
        let (statement, length) = (Self::new(link)?, i32::try_from(sql.len()).map_err(Error::refused)?);
        statement.check(unsafe { (link.library.run)(statement.handle, sql.as_ptr(), length) }).map(|_| statement)
    }

    /// One whose rows are the server's types.
    pub fn of_types(link: &Arc<Link>) -> Result<Self> {
        let statement = Self::new(link)?;
        statement.check(unsafe { (link.library.types)(statement.handle, 0) }).map(|_| statement)
    }

    /// One whose rows are a part of the catalog. An empty schema or table stands for any.
    pub fn of_catalog(link: &Arc<Link>, listing: Listing, schema: &str, table: &str) -> Result<Self> {
        let (statement, library) = (Self::new(link)?, link.library);
        let [(schema, schema_length), (table, length)] = [schema, table]
            .map(|name| (if name.is_empty() { null() } else { name.as_ptr() }, name.len().min(1024) as i16));
        let (handle, none) = (statement.handle, null());
        let outcome = unsafe {
            match listing {
                Listing::Tables => (library.tables)(handle, none, 0, schema, schema_length, table, length, none, 0),
                Listing::Columns => (library.columns)(handle, none, 0, schema, schema_length, table, length, none, 0),
                Listing::PrimaryKey => (library.primary_key)(handle, none, 0, schema, schema_length, table, length),
                Listing::ForeignKeys => (library.foreign_keys)(
                    handle,
                    none,
                    0,
                    none,
                    0,
                    none,
                    0,
                    none,
                    0,
                    schema,
                    schema_length,
                    table,
                    length,
                ),
                Listing::Children => (library.foreign_keys)(
                    handle,
                    none,
                    0,
                    schema,
                    schema_length,
                    table,
                    length,
                    none,
                    0,
                    none,
                    0,
                    none,
                    0,
                ),
                Listing::Indexes => (library.indexes)(handle, none, 0, schema, schema_length, table, length, 1, 0),
            }
        };
        statement.check(outcome).map(|_| statement)
    }

    pub(super) fn check(&self, outcome: i16) -> Result<i16> {
        if outcome < 0 { Err(self.link.failure(STATEMENT, self.handle)) } else { Ok(outcome) }
    }

    fn point(&self, attribute: i32, pointer: Pointer, length: i32) -> Result<()> {
        self.check(unsafe { (self.link.library.set_statement)(self.handle, attribute, pointer, length) }).map(drop)
    }

    /// Sets an attribute that is a number.
    pub fn set(&self, attribute: i32, value: usize) -> Result<()> {
        self.point(attribute, without_provenance_mut(value), 0)
    }

    /// Sets one that is text.
    pub fn set_text(&mut self, attribute: i32, value: &str) -> Result<()> {
        // The driver may keep the pointer.
        self.point(attribute, format!("{value}\0").leak().as_mut_ptr().cast(), value.len() as i32)
    }

    /// Sets one that points at a counter, from 1 to 7.
    pub fn count_in(&mut self, attribute: i32, counter: usize) -> Result<()> {
        let pointer = from_mut(&mut self.counters[counter]).cast();
        self.point(attribute, pointer, 0)
    }

    pub fn counter(&self, counter: usize) -> u64 {
        unsafe { std::ptr::read_volatile(&raw const self.counters[counter]) }
    }

    /// Runs it for each row of some parameters, each with its SQL type, size and digits. If any row fails or is cut, it fails.
    pub fn execute(&mut self, parameters: Vec<(Buffer, (i16, usize, i16))>) -> Result<()> {
        let (library, rows) = (self.link.library, parameters.iter().map(|(buffer, _)| buffer.rows).min());
        let (buffers, types): (_, Vec<_>) = parameters.into_iter().unzip();
        assert!(types.len() >= self.parameters.len(), "a parameter would stay bound to a buffer that is gone");
        (self.parameters, self.statuses) = (buffers, vec![0; rows.unwrap_or(0)]);
        for (at, (ty, size, digits)) in types.into_iter().enumerate() {
            let Buffer { c_type, width, words, lengths, .. } = &mut self.parameters[at];
            let (data, lengths) = (words.as_mut_ptr().cast(), lengths.as_mut_ptr());
            let outcome = unsafe {
                (library.bind_parameter)(
                    self.handle,
                    at as u16 + 1,
                    1,
                    *c_type,
                    ty,
                    size as u64,
                    digits,
                    data,
                    *width as i64,
                    lengths,
                )
            };
            self.check(outcome)?;
        }
        if let Some(rows) = rows {
            let statuses = self.statuses.as_mut_ptr().cast();
            self.set(PARAMSET_SIZE, rows).and_then(|()| self.point(PARAM_STATUS_PTR, statuses, 0))?;
        }
        let is_fault = |(state, _): &(String, String)| state == "01004" || !state.starts_with('0');
        let has_warned = self.check(unsafe { (library.execute)(self.handle) })? == WITH_INFO && rows.is_some();
        if has_warned && self.link.diagnostics(STATEMENT, self.handle).iter().any(is_fault)
            || self.statuses.contains(&PARAM_ERROR)
        {
            return Err(self.link.failure(STATEMENT, self.handle));
        }
        Ok(())
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        unsafe { (self.link.library.free)(STATEMENT, self.handle) };
    }
}
