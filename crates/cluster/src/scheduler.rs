//! Ballista's scheduler, and a census of its executors.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion::execution::SessionStateBuilder;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use futures::future::BoxFuture;
use longshore_core::{Error, Result};
use longshore_ops::Resources;
use longshore_sql::distributed::{failure, node_state};
use tonic::body::Body;
use tonic::codegen::Service;
use tonic::codegen::http::{Request, Response};
use tonic::server::NamedService;
use tonic::service::Routes;
use tonic::transport::Channel;

use crate::codec::Codec;
use crate::network::{LARGEST_MESSAGE, Network, causes};

/// A command removes its results. Those of one that was killed stay for so many seconds.
const RESULTS_STAY: u64 = 24 * 3600;
const CORES: &str = "longshore-cores";
const VERSION: (&str, &str) = ("longshore-version", env!("CARGO_PKG_VERSION"));

/// Says how many cores the executors have. Ballista tells that only over a REST API that has no TLS.
#[derive(Clone)]
struct Census(SchedulerServer<LogicalPlanNode, PhysicalPlanNode>);

/// Starts a scheduler, and returns its address.
pub async fn start(network: &Network, address: SocketAddr, patience: u64) -> Result<SocketAddr> {
    let (settings, functions) = (network.settings(), node_state(Resources::default().budget()?).map_err(failure)?);
    let state = move |config| Ok(SessionStateBuilder::new_from_existing(functions.clone()).with_config(config).build());
    let config = SchedulerConfig {
        // Executors ask for work, so the scheduler opens no connection.
        scheduling_policy: TaskSchedulingPolicy::PullStaged,
        executor_timeout_seconds: patience,
        no_executors_grace_period_seconds: patience,
        expire_dead_executor_interval_seconds: 1,
        finished_job_data_clean_up_interval_seconds: RESULTS_STAY,
        finished_job_state_clean_up_interval_seconds: 10,
        override_physical_codec: Some(Arc::new(Codec::default())),
        ..SchedulerConfig::default()
    };
    let cluster = BallistaCluster::new_memory(address.to_string(), Arc::new(state), Arc::new(move || settings.clone()));
    let scheduler = create_scheduler(cluster, config.into()).await.map_err(Error::refused)?;
    let service = SchedulerGrpcServer::new(scheduler.clone())
        .max_decoding_message_size(LARGEST_MESSAGE)
        .max_encoding_message_size(LARGEST_MESSAGE);
    network.serve(address, Routes::new(service).add_service(Census(scheduler)))
}

/// Asks a scheduler. The outer failure is one of reaching it.
pub async fn cores(mut channel: Channel) -> Result<Result<usize>, String> {
    let request =
        Request::post(format!("/{}/Take", Census::NAME)).body(Body::empty()).map_err(|error| causes(&error))?;
    futures::future::poll_fn(|context| channel.poll_ready(context)).await.map_err(|error| causes(&error))?;
    let answer = channel.call(request).await.map_err(|error| causes(&error))?;
    let header = |name| answer.headers().get(name)?.to_str().ok();
    let cores = header(CORES).filter(|_| header(VERSION.0) == Some(VERSION.1)).and_then(|cores| cores.parse().ok());
    Ok(cores.ok_or_else(|| Error::refused(format!("that is no scheduler of Longshore {}", VERSION.1))))
}

impl NamedService for Census {
    const NAME: &str = "longshore.Census";
}

impl Service<Request<Body>> for Census {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Request<Body>) -> Self::Future {
        let state = self.0.state.clone();
        Box::pin(async move {
            let executors = state.executor_manager.get_executors_state().await.unwrap_or_default();
            let cores: u32 = executors.iter().map(|(executor, ..)| executor.specification.vcores).sum();
            Ok(Response::builder()
                .header(CORES, cores)
                .header(VERSION.0, VERSION.1)
                .body(Body::empty())
                .unwrap_or_default())
        })
    }
}
