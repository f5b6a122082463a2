//! The calls into a driver manager or a driver, behind handles that own what the driver may write to.
//!
//! The library is loaded when it is first needed. A length is 32 bits wide in IBM's `libdb2.so` and 64 elsewhere,
//! so each has 64 bits of room, and is read by the width that the driver has shown.
//!
//! Every `unsafe` block here rests on the same terms: the library follows ODBC, a handle is live while its owner is,
//! one thread at a time uses a connection, and each buffer is as long as its call says and is unbound before it goes.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the terms stand above")]

mod buffer;
mod link;
mod results;
mod statement;

use std::ffi::{OsStr, c_void};

pub use self::buffer::Buffer;
pub use self::link::Link;
pub use self::results::Description;
pub use self::statement::Statement;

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

const STATEMENT: i16 = 3;
const WITH_INFO: i16 = 1;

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

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim_end().into()
}
