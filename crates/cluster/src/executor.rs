//! Ballista's executor, with Longshore's functions, memory and operators.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::ids::new_instance_id;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{ExecutorRegistration, ExecutorStoppedParams, PollWorkParams};
use ballista_core::serde::scheduler::{ExecutorOperatingSystemSpecification, ExecutorSpecification};
use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec};
use ballista_core::{BALLISTA_PROTOCOL_VERSION, JobId};
use ballista_executor::execution_engine::QueryStageExecutor;
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::health::ExecutorHealth;
use ballista_executor::metrics::ExecutorMetricsCollector;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use longshore_core::{Error, IoContext, Result};
use longshore_ops::Resources;
use longshore_sql::distributed::{failure, node_state};
use longshore_store::Budget;
use tempfile::TempDir;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tonic::service::Routes;
use tonic::transport::Channel;

use crate::codec::Codec;
use crate::engine::Engine;
use crate::network::{LARGEST_MESSAGE, Network};
use crate::scheduler;
use crate::work::Bench;

/// The least and the most time between two questions for work.
const LEAST_PAUSE: Duration = Duration::from_millis(1);
const MOST_PAUSE: Duration = Duration::from_millis(40);

/// One that is running.
pub struct Executor {
    pub address: SocketAddr,
    id: String,
    scheduler: SchedulerGrpcClient<Channel>,
    polling: AbortHandle,
    /// Holds what stages pass on.
    _results: TempDir,
}

/// Is told when a task has ended.
#[derive(Default)]
struct Pulse(Notify);

impl ExecutorMetricsCollector for Pulse {
    fn record_stage(&self, job: &JobId, stage: usize, task: usize, _: Arc<dyn QueryStageExecutor>) {
        log::debug!("Ran task {task} of stage {stage} of job {job}");
        self.0.notify_one();
    }
}

/// One stage tends to follow another at once, so the executor asks often after a task, and then less and less.
async fn prompt(pulse: Arc<Pulse>, poll: Arc<Notify>) {
    let mut last = Instant::now();
    loop {
        if timeout((last.elapsed() / 8).clamp(LEAST_PAUSE, MOST_PAUSE), pulse.0.notified()).await.is_ok() {
            last = Instant::now();
        }
        poll.notify_one();
    }
}

/// Nodes may start in any order.
async fn await_scheduler(channel: &Channel, url: &str) -> Result<()> {
    let mut told = String::new();
    loop {
        match scheduler::cores(channel.clone()).await {
            Ok(answer) => return answer.map(drop),
            Err(cause) if cause != told => {
                log::warn!("Waiting for the scheduler at {url}: {cause}");
                told = cause;
            }
            Err(_) => sleep(Duration::from_millis(200)).await,
        }
    }
}

impl Executor {
    /// Returns once the scheduler knows of it.
    pub async fn start(
        network: &Network,
        url: &str,
        (address, host): (SocketAddr, Option<String>),
        resources: Resources,
    ) -> Result<Self> {
        let (budget, channel) = (resources.budget()?, network.channel(url)?);
        let results = tempfile::Builder::new()
            .prefix("longshore-executor-")
            .tempdir()
            .doing("create a folder in", std::env::temp_dir())?;
        let folder = results.path().to_string_lossy().into_owned();
        let service = FlightServiceServer::new(BallistaFlightService::new(folder.clone()));
        let address = network.serve(address, Routes::new(service.max_encoding_message_size(LARGEST_MESSAGE)))?;
        let host = host.or(match address {
            _ if address.ip().is_unspecified() => None,
            SocketAddr::V4(own) => Some(own.ip().to_string()),
            SocketAddr::V6(own) => Some(format!("[{}]", own.ip())),
        });
        let registration = ExecutorRegistration {
            id: new_instance_id(),
            host: Some(host.ok_or_else(|| Error::usage(format!("say with --host how others reach {address}")))?),
            port: address.port().into(),
            grpc_port: 0,
            specification: Some(ExecutorSpecification::default().with_vcores(budget.threads as u32).into()),
            os_info: Some(ExecutorOperatingSystemSpecification::default().into()),
            ballista_protocol_version: BALLISTA_PROTOCOL_VERSION,
        };
        await_scheduler(&channel, url).await?;
        let mut scheduler = SchedulerGrpcClient::new(channel)
            .max_decoding_message_size(LARGEST_MESSAGE)
            .max_encoding_message_size(LARGEST_MESSAGE);
        let greeting =
            PollWorkParams { metadata: Some(registration.clone()), num_free_vcores: 0, task_status: Vec::new() };
        scheduler.poll_work(greeting).await.map_err(|status| Error::refused(status.message()))?;

        let bench =
            Bench { budget: Budget { threads: 1, memory: budget.memory / budget.threads }, network: network.clone() };
        let (state, settings) =
            (node_state(budget).map_err(failure)?, network.settings().with_extension(Arc::new(bench)));
        let (id, runtime, pulse, poll) =
            (registration.id.clone(), state.runtime_env().clone(), Arc::new(Pulse::default()), Arc::new(Notify::new()));
        let executor = ballista_executor::executor::Executor::new(
            registration,
            &folder,
            Arc::new(move |_| Ok(runtime.clone())),
            Arc::new(move || settings.clone()),
            Arc::new((&state).into()),
            pulse.clone(),
            budget.threads,
            Arc::new(Engine),
        );
        let codec: BallistaCodec<LogicalPlanNode, PhysicalPlanNode> =
            BallistaCodec::new(Arc::new(BallistaLogicalExtensionCodec::default()), Arc::new(Codec::default()));
        tokio::spawn(prompt(pulse, poll.clone()));
        let polling =
            tokio::spawn(poll_loop(scheduler.clone(), executor.into(), codec, Some(poll), None, ExecutorHealth::new()));
        Ok(Self { address, id, scheduler, polling: polling.abort_handle(), _results: results })
    }

    /// Has its tasks go to others at once.
    pub async fn stop(mut self) {
        self.polling.abort();
        let farewell = ExecutorStoppedParams { executor_id: self.id, reason: "it was stopped".into() };
        drop(timeout(Duration::from_secs(2), self.scheduler.executor_stopped(farewell)).await);
    }
}
