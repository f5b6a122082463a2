//! The buffer pool: pages that a process keeps for its later queries.
//!
//! Files never change and no name is used twice, so nothing here can be stale. A page is kept when it is read
//! for the second time, so that a single scan pays for no memory.

use std::any::Any;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use longshore_core::Result;
use parking_lot::Mutex;

/// What remembering a page costs, in bytes.
const ENTRY: usize = 64;

/// What is made of so many files is kept.
const MOST_PARSED: usize = 256;

pub type Bytes = Arc<Vec<u8>>;

#[derive(Default)]
struct Pool {
    limit: usize,
    size: usize,
    /// By file and offset. A page that has been read once has no bytes.
    files: HashMap<OsString, HashMap<u64, Option<Bytes>>>,
    /// What has been made of whole files, such as page maps.
    parsed: HashMap<OsString, Arc<dyn Any + Send + Sync>>,
}

static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(Mutex::default);

/// Lets this process keep so many bytes of pages in memory. At first it keeps none.
pub fn keep_pages(limit: usize) {
    POOL.lock().limit = limit;
}

impl Pool {
    fn add(&mut self, file: &Path, offset: u64, bytes: Option<Bytes>) {
        let size_of = |bytes: &Option<Bytes>| ENTRY + bytes.as_ref().map_or(0, |bytes| bytes.len());
        self.size += size_of(&bytes);
        self.size -= self.files.entry(file.into()).or_default().insert(offset, bytes).as_ref().map_or(0, size_of);
        // Any file will do, as a scan that is larger than the pool would defeat an order of use.
        while self.size > self.limit
            && let Some((_, pages)) = self.files.extract_if(|_, _| true).next()
        {
            self.size -= pages.values().map(size_of).sum::<usize>();
        }
    }
}

/// What `parse` makes of a file, from the pool if it has that.
pub fn parsed<T: Any + Send + Sync, E>(file: &Path, parse: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
    if let Some(known) = POOL.lock().parsed.get(file.as_os_str()).cloned().and_then(|known| known.downcast().ok()) {
        return Ok(known);
    }
    let (made, mut pool) = (Arc::new(parse()?), POOL.lock());
    if pool.parsed.len() == MOST_PARSED {
        pool.parsed.clear();
    }
    if pool.limit > 0 {
        pool.parsed.insert(file.into(), made.clone());
    }
    Ok(made)
}

/// The page at an offset of a file, from the pool or else from `read`.
pub fn page(file: &Path, offset: u64, read: impl FnOnce() -> Result<Vec<u8>>) -> Result<Bytes> {
    let (known, is_used) = {
        let pool = POOL.lock();
        (pool.files.get(file.as_os_str()).and_then(|pages| pages.get(&offset)).cloned(), pool.limit > 0)
    };
    if let Some(Some(bytes)) = known {
        return Ok(bytes);
    }
    let bytes = Arc::new(read()?);
    if is_used {
        POOL.lock().add(file, offset, known.map(|_| bytes.clone()));
    }
    Ok(bytes)
}
