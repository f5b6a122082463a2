//! The calls into a driver manager or a driver, behind handles that own what the driver may write to.
//!
//! The library is loaded when it is first needed. A length is 32 bits wide in IBM's `libdb2.so` and 64 elsewhere,
//! so each has 64 bits of room, and is read by the width that the driver has shown.
//!
//! Every `unsafe` block here rests on the same terms: the library follows ODBC, a handle is live while its owner is,
//! one thread at a time uses a connection, and each buffer is as long as its call says and is unbound before it goes.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the terms stand above")]

use std::ffi::{OsStr, c_void};
use std::ptr::{from_mut, null, null_mut, without_provenance_mut};
use std::sync::Arc;

use longshore_core::{Error, Result};

use crate::connection::Listing;

type Handle = *mut c_void;
type Pointer = *mut c_void;
type Text = *const u8;

pub const NULL_DATA: i64 = -1;
pub const C_CHAR: i16 = 1;
pub const C_WCHAR: i16 = -8;
pub const C_BINARY: i16 = -2;
pub const C_BIGINT: i16 = -25;
pub const C_FLOAT: i16 = 7;
pub const C_DOUBLE: i16 = 8;

const ENVIRONMENT: i16 = 1;
const CONNECTION: i16 = 2;
const STATEMENT: i16 = 3;
const WITH_INFO: i16 = 1;
const NO_DATA: i16 = 100;
const ODBC_VERSION: i32 = 200;
const PARAM_STATUS_PTR: i32 = 20;
const PARAMSET_SIZE: i32 = 22;
const ROWS_FETCHED_PTR: i32 = 26;
const ROW_ARRAY_SIZE: i32 = 27;
const PARAM_ERROR: u16 = 5;
const DESC_TYPE_NAME: u16 = 14;

macro_rules! functions {
    ($($field:ident: $name:literal($($argument:ty),*),)*) => {
        pub struct Library {
            $($field: unsafe extern "C" fn($($argument),*) -> i16,)*
        }

        impl Library {
            /// It stays loaded, as drivers leave threads behind.
            pub fn load(path: &OsStr) -> Result<Self, libloading::Error> {
                let library = Box::leak(Box::new(unsafe { libloading::Library::new(path) }?));
                Ok(Self { $($field: *unsafe { library.get($name) }?,)* })
            }
        }
    };
}

functions! {
    alloc: "SQLAllocHandle"(i16, Handle, *mut Handle),
    free: "SQLFreeHandle"(i16, Handle),
    diagnose: "SQLGetDiagRec"(i16, Handle, i16, *mut u8, *mut i32, *mut u8, i16, *mut i16),
    set_environment: "SQLSetEnvAttr"(Handle, i32, Pointer, i32),
    set_connection: "SQLSetConnectAttr"(Handle, i32, Pointer, i32),
    set_statement: "SQLSetStmtAttr"(Handle, i32, Pointer, i32),
    connect: "SQLDriverConnect"(Handle, Pointer, *const u8, i16, *mut u8, i16, *mut i16, u16),
    disconnect: "SQLDisconnect"(Handle),
    info: "SQLGetInfo"(Handle, u16, Pointer, i16, *mut i16),
    end: "SQLEndTran"(i16, Handle, i16),
    types: "SQLGetTypeInfo"(Handle, i16),
    tables: "SQLTables"(Handle, Text, i16, Text, i16, Text, i16, Text, i16),
    columns: "SQLColumns"(Handle, Text, i16, Text, i16, Text, i16, Text, i16),
    primary_key: "SQLPrimaryKeys"(Handle, Text, i16, Text, i16, Text, i16),
    foreign_keys: "SQLForeignKeys"(Handle, Text, i16, Text, i16, Text, i16, Text, i16, Text, i16, Text, i16),
    indexes: "SQLStatistics"(Handle, Text, i16, Text, i16, Text, i16, u16, u16),
    prepare: "SQLPrepare"(Handle, *const u8, i32),
    run: "SQLExecDirect"(Handle, *const u8, i32),
    execute: "SQLExecute"(Handle),
    column_count: "SQLNumResultCols"(Handle, *mut i16),
    row_count: "SQLRowCount"(Handle, *mut i64),
    describe: "SQLDescribeCol"(Handle, u16, *mut u8, i16, *mut i16, *mut i16, *mut u64, *mut i16, *mut i16),
    attribute: "SQLColAttribute"(Handle, u16, u16, Pointer, i16, *mut i16, *mut i64),
    bind_column: "SQLBindCol"(Handle, u16, i16, Pointer, i64, *mut i64),
    bind_parameter: "SQLBindParameter"(Handle, u16, i16, i16, i16, u64, i16, Pointer, i64, *mut i64),
    fetch: "SQLFetch"(Handle),
    position: "SQLSetPos"(Handle, u64, u16, u16),
    get: "SQLGetData"(Handle, u16, i16, Pointer, i64, *mut i64),
}

/// Has IBM's driver speak UTF-8, where it would put a substitute for each character that the locale lacks.
/// It must be called before any thread starts.
pub fn prepare_environment() {
    unsafe { std::env::set_var("DB2CODEPAGE", "1208") };
}

/// One column's values for some rows, each in a slot of one width.
pub struct Buffer {
    pub c_type: i16,
    pub width: usize,
    rows: usize,
    words: Vec<u64>,
    lengths: Vec<i64>,
    is_narrow: bool,
}

/// A column of a result.
pub struct Description {
    pub label: String,
    pub type_name: String,
    /// Its SQL type, size and digits.
    pub ty: (i16, usize, i16),
    pub nullable: bool,
}

pub struct Link {
    library: &'static Library,
    environment: Handle,
    handle: Handle,
    /// Whether its lengths have 32 bits.
    pub is_narrow: bool,
}

pub struct Statement {
    link: Arc<Link>,
    handle: Handle,
    columns: Vec<Buffer>,
    parameters: Vec<Buffer>,
    statuses: Vec<u16>,
    /// The rows fetched, and then what a caller has the driver count.
    counters: Box<[u64; 8]>,
}

unsafe impl Send for Link {}
unsafe impl Sync for Link {}
unsafe impl Send for Statement {}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim_end().into()
}

impl Buffer {
    pub fn new(link: &Link, c_type: i16, width: usize, rows: usize) -> Self {
        Self {
            c_type,
            width,
            rows,
            words: vec![0; (width * rows).div_ceil(8)],
            lengths: vec![0; rows],
            is_narrow: link.is_narrow,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    /// The length of a row's whole value, which may be more than its slot holds, or negative.
    #[inline]
    pub fn length(&self, row: usize) -> i64 {
        if self.is_narrow { bytemuck::cast_slice::<_, i32>(&self.lengths)[row].into() } else { self.lengths[row] }
    }

    pub fn set(&mut self, row: usize, value: Option<&[u8]>) {
        let (length, bytes) = (value.map_or(NULL_DATA, |value| value.len() as i64), value.unwrap_or_default());
        bytemuck::cast_slice_mut(&mut self.words)[row * self.width..][..self.width][..bytes.len()]
            .copy_from_slice(bytes);
        match self.is_narrow {
            true => bytemuck::cast_slice_mut(&mut self.lengths)[row] = length as i32,
            false => self.lengths[row] = length,
        }
    }
}

impl Link {
    pub fn open(library: &'static Library, connection: &str) -> Result<Self> {
        let mut link = Self { library, environment: null_mut(), handle: null_mut(), is_narrow: false };
        let outcome = unsafe { (library.alloc)(ENVIRONMENT, null_mut(), &raw mut link.environment) };
        link.check(outcome)?;
        unsafe { (library.set_environment)(link.environment, ODBC_VERSION, without_provenance_mut(3), 0) };
        let outcome = unsafe { (library.alloc)(CONNECTION, link.environment, &raw mut link.handle) };
        link.check(outcome)?;
        let length = i16::try_from(connection.len()).map_err(|_| Error::usage("the connection string is too long"))?;
        link.check(unsafe {
            (library.connect)(link.handle, null_mut(), connection.as_ptr(), length, null_mut(), 0, &mut 0, 0)
        })?;
        Ok(link)
    }

    fn diagnostics(&self, kind: i16, handle: Handle) -> Vec<(String, String)> {
        let record = |number| {
            let (mut state, mut message) = ([0; 8], [0; 2048]);
            let outcome = unsafe {
                (self.library.diagnose)(
                    kind,
                    handle,
                    number,
                    state.as_mut_ptr(),
                    &mut 0,
                    message.as_mut_ptr(),
                    2047,
                    &mut 0,
                )
            };
            matches!(outcome, 0 | WITH_INFO).then(|| (text(&state), text(&message).replace('\n', " ")))
        };
        (1..64).take_while(|_| !handle.is_null()).map_while(record).collect()
    }

    fn failure(&self, kind: i16, handle: Handle) -> Error {
        let mut records = self.diagnostics(kind, handle);
        records.sort_by_key(|(state, _)| state.starts_with("01"));
        let (state, message) =
            records.into_iter().next().unwrap_or(("HY000".into(), "the driver has failed without a message".into()));
        Error::of_server(&state, message)
    }

    fn check(&self, outcome: i16) -> Result<()> {
        if outcome < 0 { Err(self.failure(CONNECTION, self.handle)) } else { Ok(()) }
    }

    /// The bytes of one fact about the driver or its server.
    pub fn info(&self, fact: u16) -> [u8; 256] {
        let mut words = [0u64; 32];
        unsafe { (self.library.info)(self.handle, fact, words.as_mut_ptr().cast(), 255, &mut 0) };
        bytemuck::cast(words)
    }

    pub fn info_text(&self, fact: u16) -> String {
        text(&self.info(fact))
    }

    /// Sets an attribute that is a number.
    pub fn set(&self, attribute: i32, value: usize) -> Result<()> {
        self.check(unsafe { (self.library.set_connection)(self.handle, attribute, without_provenance_mut(value), 0) })
    }

    pub fn end(&self, commits: bool) -> Result<()> {
        self.check(unsafe { (self.library.end)(CONNECTION, self.handle, i16::from(!commits)) })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            drop(self.end(false));
            unsafe { ((self.library.disconnect)(self.handle), (self.library.free)(CONNECTION, self.handle)) };
        }
        if !self.environment.is_null() {
            unsafe { (self.library.free)(ENVIRONMENT, self.environment) };
        }
    }
}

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
                Listing::Indexes => (library.indexes)(handle, none, 0, schema, schema_length, table, length, 1, 0),
            }
        };
        statement.check(outcome).map(|_| statement)
    }

    /// Whether a driver writes only 32 bits of a length.
    pub fn probe(link: &Arc<Link>) -> Result<bool> {
        let (mut statement, mut buffer) = (Self::of_types(link)?, Buffer::new(link, C_CHAR, 256, 1));
        buffer.lengths[0] = i64::MAX;
        statement.bind(vec![buffer], 1)?;
        match statement.fetch()? {
            0 => Err(Error::refused("the driver lists no types, so the width of its lengths is unknown")),
            _ => Ok(statement.columns[0].lengths[0] >> 32 == i64::MAX >> 32),
        }
    }

    fn check(&self, outcome: i16) -> Result<i16> {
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

    pub fn describe(&self) -> Result<Vec<Description>> {
        let (library, mut count) = (self.link.library, 0);
        self.check(unsafe { (library.column_count)(self.handle, &mut count) })?;
        let column = |number: i16| {
            let (mut label, mut type_name, (mut ty, mut size, mut digits, mut nullable)) =
                ([0; 1024], [0u8; 256], (0, 0, 0, 1));
            self.check(unsafe {
                (library.describe)(
                    self.handle,
                    number as u16,
                    label.as_mut_ptr(),
                    1023,
                    &mut 0,
                    &mut ty,
                    &mut size,
                    &mut digits,
                    &mut nullable,
                )
            })?;
            unsafe {
                (library.attribute)(
                    self.handle,
                    number as u16,
                    DESC_TYPE_NAME,
                    type_name.as_mut_ptr().cast(),
                    255,
                    &mut 0,
                    &mut 0,
                )
            };
            // A driver that knows no size says 0, or a negative number.
            let size = (size as i32).max(0) as usize;
            Ok(Description {
                label: text(&label),
                type_name: text(&type_name),
                ty: (ty, size, digits),
                nullable: nullable != 0,
            })
        };
        (1..=count).map(column).collect()
    }

    /// Has each fetch fill these buffers of the first columns, with so many rows.
    pub fn bind(&mut self, buffers: Vec<Buffer>, rows: usize) -> Result<()> {
        assert!(self.columns.is_empty() && buffers.iter().all(|buffer| buffer.rows >= rows));
        self.columns = buffers;
        self.set(ROW_ARRAY_SIZE, rows).and_then(|()| self.count_in(ROWS_FETCHED_PTR, 0))?;
        for at in 0..self.columns.len() {
            let Buffer { c_type, width, words, lengths, .. } = &mut self.columns[at];
            let outcome = unsafe {
                (self.link.library.bind_column)(
                    self.handle,
                    at as u16 + 1,
                    *c_type,
                    words.as_mut_ptr().cast(),
                    *width as i64,
                    lengths.as_mut_ptr(),
                )
            };
            self.check(outcome)?;
        }
        Ok(())
    }

    pub fn buffers(&self) -> &[Buffer] {
        &self.columns
    }

    /// Fetches the next rows after [`Self::bind`], and returns their number.
    pub fn fetch(&mut self) -> Result<usize> {
        let outcome = self.check(unsafe { (self.link.library.fetch)(self.handle) })?;
        // A row that has failed, or a value with a substitute or without its fraction, is only a warning to the driver.
        let is_fault =
            |(state, _): &(String, String)| !state.starts_with('0') || ["01517", "01S01", "01S07"].contains(&&**state);
        match (outcome == WITH_INFO)
            .then(|| self.link.diagnostics(STATEMENT, self.handle).into_iter().find(is_fault))
            .flatten()
        {
            Some((state, message)) => Err(Error::of_server(&state, message)),
            None => Ok(if outcome == NO_DATA { 0 } else { self.counter(0) as usize }),
        }
    }

    /// The rows that it has changed, if the driver says.
    pub fn changed_rows(&self) -> Option<u64> {
        let mut count = 0;
        self.check(unsafe { (self.link.library.row_count)(self.handle, &raw mut count) }).ok()?;
        if self.link.is_narrow { i64::from(count as i32) } else { count }.try_into().ok()
    }

    /// Makes one of the fetched rows the one that [`Self::get`] reads.
    pub fn position(&self, row: usize) -> Result<()> {
        self.check(unsafe { (self.link.library.position)(self.handle, row as u64 + 1, 0, 0) }).map(drop)
    }

    /// Appends a value of any length, piece by piece. Returns false for NULL.
    pub fn get(&self, column: usize, c_type: i16, out: &mut Vec<u8>) -> Result<bool> {
        let (terminator, mut room) = (usize::from(c_type == C_CHAR) + 2 * usize::from(c_type == C_WCHAR), 256);
        loop {
            let (mut piece, mut length) = (vec![0u64; room / 8], 0);
            let outcome = unsafe {
                (self.link.library.get)(
                    self.handle,
                    column as u16 + 1,
                    c_type,
                    piece.as_mut_ptr().cast(),
                    room as i64,
                    &mut length,
                )
            };
            let (length, piece) = (i64::from(length as i32), &bytemuck::cast_slice(&piece)[..room - terminator]);
            match (self.check(outcome)?, usize::try_from(length)) {
                (NO_DATA, _) => return Ok(true),
                _ if length == NULL_DATA => return Ok(false),
                (0, Ok(length)) | (WITH_INFO, Ok(length @ 1..)) if length <= piece.len() => {
                    return Ok((out.extend_from_slice(&piece[..length]), true).1);
                }
                // A piece may end early, so as not to cut a character.
                _ if c_type == C_CHAR => out.extend_from_slice(
                    &piece[..piece.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1).max(piece.len() - 3)],
                ),
                _ => out.extend_from_slice(piece),
            }
            room = (usize::try_from(length).unwrap_or(0) + 8)
                .next_multiple_of(8)
                .clamp(2 * room, (2 * room).max(16 << 20));
        }
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        unsafe { (self.link.library.free)(STATEMENT, self.handle) };
    }
}
