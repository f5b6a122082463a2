//! Fetching a job's results from the executors that have them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use ballista_core::client::BallistaClient;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf::PartitionLocation;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::exec_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use futures::StreamExt;
use longshore_sql::distributed::external;
use prost::Message;

use crate::network::{LARGEST_MESSAGE, Network, RUNTIME};

/// HTTP/2's usual window would hold a transfer to a few megabytes a second on a long line.
const WINDOW: u32 = 16 << 20;

/// The rows of some parts, one after another. Any thread may poll the stream.
pub fn read(network: &Network, parts: Vec<PartitionLocation>, schema: SchemaRef) -> SendableRecordBatchStream {
    let (mut stream, network) = (RecordBatchReceiverStream::builder(schema, 4), network.clone());
    let (sender, mut clients) = (stream.tx(), HashMap::new());
    let forward = async move {
        for part in parts {
            let layout = part.layout();
            let Some((executor, id)) = part.executor_meta.zip(part.partition_id) else {
                return Err(exec_datafusion_err!("a result has no place"));
            };
            let lost = |error: &dyn std::fmt::Display| {
                exec_datafusion_err!(
                    "cannot fetch a result from the executor at {}:{}: {error}",
                    executor.host,
                    executor.port
                )
            };
            let client = match clients.entry(executor.id.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let (is_secure, securing) =
                        (network.is_secure(), Some(Arc::new(BallistaConfigGrpcEndpoint::new(network.securing()))));
                    let client = BallistaClient::try_new(
                        &executor.host,
                        executor.port as u16,
                        LARGEST_MESSAGE,
                        is_secure,
                        securing,
                        2,
                        500,
                        WINDOW,
                        WINDOW,
                    );
                    place.insert(client.await.map_err(|error| lost(&error))?)
                }
            };
            let mut batches = client
                .fetch_partition(&executor.id, &id.into(), part.file_id, layout, false)
                .await
                .map_err(|error| lost(&error))?;
            while let Some(batch) = batches.next().await {
                if sender.send(Ok(batch.map_err(|error| lost(&error))?)).await.is_err() {
                    return Ok(());
                }
            }
        }
        Ok(())
    };
    stream.spawn_on(forward, RUNTIME.handle());
    stream.build()
}

/// The same for a thread that may block.
pub fn blocking(stream: SendableRecordBatchStream) -> impl Iterator<Item = Result<RecordBatch>> + Send {
    futures::executor::block_on_stream(stream)
}

/// The rows of one part whose place has come as bytes.
pub fn read_part(network: &Network, part: &[u8]) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
    Ok(blocking(read(network, vec![Message::decode(part).map_err(external)?], Schema::empty().into())))
}
