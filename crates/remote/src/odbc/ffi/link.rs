//! A connection's handle, and the driver's messages.

use std::ptr::{null_mut, without_provenance_mut};

use longshore_core::{Error, Result};

use super::{Handle, Library, WITH_INFO, text};

const ENVIRONMENT: i16 = 1;
const CONNECTION: i16 = 2;
const ODBC_VERSION: i32 = 200;

pub struct Link {
    pub(super) library: &'static Library,
    environment: Handle,
    pub(super) handle: Handle,
    /// Whether its lengths have 32 bits.
    pub is_narrow: bool,
}

unsafe impl Send for Link {}
unsafe impl Sync for Link {}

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

    pub(super) fn diagnostics(&self, kind: i16, handle: Handle) -> Vec<(String, String)> {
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

    pub(super) fn failure(&self, kind: i16, handle: Handle) -> Error {
        let mut records = self.diagnostics(kind, handle);
        records.sort_by_key(|(state, _)| state.starts_with("01"));
        let (state, message) =
            records.into_iter().next().unwrap_or(("HY000".into(), "the driver has failed without a message".into()));
        Error::of_server(&state, message)
    }

    pub(super) fn check(&self, outcome: i16) -> Result<()> {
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
