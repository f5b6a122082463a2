//! Tables' files in S3, with the credentials that the usual `AWS_*` variables or the machine's role give.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use longshore_store::Objects;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart};
use parking_lot::Mutex;

use crate::network::{causes, wait};

/// A larger file goes up in parts of this size, so many at a time.
const PART_BYTES: u64 = 16 << 20;
const PARTS_AT_ONCE: usize = 4;
const PATIENCE: Duration = Duration::from_secs(20);

/// By their names, the buckets that have been used.
#[derive(Default)]
pub struct S3(Mutex<HashMap<String, Arc<AmazonS3>>>);

fn in_words(error: object_store::Error) -> io::Error {
    match error {
        object_store::Error::NotFound { .. } => io::ErrorKind::NotFound.into(),
        error => io::Error::other(causes(&error)),
    }
}

impl S3 {
    fn call<T, F>(&self, url: &str, request: impl FnOnce(Arc<AmazonS3>, Path) -> F) -> io::Result<T>
    where
        T: Send + 'static,
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        let place = url.trim_start_matches("s3://");
        let ((name, key), mut buckets) = (place.split_once('/').unwrap_or((place, "")), self.0.lock());
        if !buckets.contains_key(name) {
            let retries = RetryConfig { retry_timeout: PATIENCE, ..RetryConfig::default() };
            let bucket = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retries).build();
            buckets.insert(name.into(), bucket.map_err(in_words)?.into());
        }
        let request = request(buckets[name].clone(), Path::parse(key).map_err(io::Error::other)?);
        drop(buckets);
        wait(request)
    }
}

impl Objects for S3 {
    fn read(&self, url: &str, bytes: Range<u64>) -> io::Result<Vec<u8>> {
        self.call(url, async move |bucket, key| bucket.get_range(&key, bytes).await.map(Vec::from).map_err(in_words))
    }

    fn size(&self, url: &str) -> io::Result<u64> {
        self.call(url, async |bucket, key| bucket.head(&key).await.map(|object| object.size).map_err(in_words))
    }

    fn upload(&self, url: &str, file: &File) -> io::Result<()> {
        let (size, file) = (file.metadata()?.len(), file.try_clone()?);
        let part = move |offset: u64| {
            let mut bytes = vec![0; PART_BYTES.min(size - offset) as usize];
            file.read_exact_at(&mut bytes, offset).map(|()| bytes)
        };
        self.call(url, async move |bucket, key| {
            if size <= PART_BYTES {
                return bucket.put(&key, part(0)?.into()).await.map(drop).map_err(in_words);
            }
            let mut upload = WriteMultipart::new_with_chunk_size(
                bucket.put_multipart(&key).await.map_err(in_words)?,
                PART_BYTES as usize,
            );
            for offset in (0..size).step_by(PART_BYTES as usize) {
                upload.wait_for_capacity(PARTS_AT_ONCE).await.map_err(in_words)?;
                upload.put(part(offset)?.into());
            }
            upload.finish().await.map(drop).map_err(in_words)
        })
    }

    fn list(&self, url: &str) -> io::Result<Vec<String>> {
        let listing =
            self.call(url, async |bucket, key| bucket.list_with_delimiter(Some(&key)).await.map_err(in_words))?;
        Ok(listing.objects.iter().filter_map(|object| object.location.filename()).map(String::from).collect())
    }

    fn delete(&self, url: &str) -> io::Result<()> {
        self.call(url, async |bucket, key| bucket.delete(&key).await.map_err(in_words))
    }
}
