//! A command's way to a cluster: it submits plans, waits for them, and has their results removed.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use ballista_core::ids::new_instance_id;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{CleanJobDataParams, ExecuteQueryParams, KeyValuePair, PartitionLocation};
use datafusion::common::exec_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::prelude::SessionConfig;
use longshore_core::Error;
use longshore_core::cluster::{Answers, Cluster};
use longshore_sql::distributed::{self, Dispatcher, Kept, external, failure};
use prost::Message;
use tonic::transport::Channel;

use crate::codec::Codec;
use crate::network::{LARGEST_MESSAGE, Network, RUNTIME, wait};
use crate::work::{Plan, Work, WorkExec, message_schema, messages_in};
use crate::{results, scheduler, stages};

#[derive(Clone)]
struct Coordinator {
    url: String,
    network: Network,
    channel: Channel,
}

/// A job that has ended. Its results stay on the executors while this lives.
struct Job {
    id: String,
    /// In the order of the plan's partitions.
    parts: Vec<PartitionLocation>,
    scheduler: SchedulerGrpcClient<Channel>,
}

/// Has this process give its work to a cluster, which it reaches once it has any.
pub fn join(url: &str, tls: Option<&Path>) -> longshore_core::Result<()> {
    let network = Network::new(tls)?;
    let url = longshore_core::without_passwords(url).to_string();
    let coordinator: &Coordinator = Box::leak(Coordinator { channel: network.channel(&url)?, url, network }.into());
    longshore_core::cluster::join(coordinator);
    distributed::dispatch_to(coordinator);
    Ok(())
}

/// What a user should see of a failure, which Ballista gives as a task's error was printed for debugging.
fn cause_in(report: &str) -> DataFusionError {
    let Some((_, error)) = report.split_once("runtime execution error: ") else {
        return exec_datafusion_err!("the cluster has failed: {}", report.trim());
    };
    let (mut text, mut characters) = (String::new(), error.split_once('"').unwrap_or_default().1.chars());
    while let Some(character) = characters.next().filter(|&character| character != '"') {
        text.extend(if character == '\\' {
            characters.next().map(|own| if own == 'n' { '\n' } else { own })
        } else {
            Some(character)
        });
    }
    match error.split('"').next().unwrap_or_default() {
        kind if kind.contains("ResourcesExhausted") => DataFusionError::ResourcesExhausted(text),
        kind if kind.contains("DivideByZero") => datafusion::arrow::error::ArrowError::DivideByZero.into(),
        _ if text.is_empty() => exec_datafusion_err!("{}", error.trim()),
        _ => DataFusionError::Execution(text),
    }
}

impl Coordinator {
    /// Runs a plan to its end.
    async fn submit(self, plan: Vec<u8>, settings: Vec<KeyValuePair>) -> Result<Job> {
        let lost = |status: tonic::Status| {
            exec_datafusion_err!("the scheduler at {} has failed: {}", self.url, status.message())
        };
        let mut scheduler = SchedulerGrpcClient::new(self.channel)
            .max_decoding_message_size(LARGEST_MESSAGE)
            .max_encoding_message_size(LARGEST_MESSAGE);
        let (query, session_id, operation_id) = (Some(Query::PhysicalPlan(plan)), new_instance_id(), new_instance_id());
        let mut request = tonic::Request::new(ExecuteQueryParams { query, settings, session_id, operation_id });
        ballista_core::version::insert_version_header(request.metadata_mut());
        let mut news = scheduler.execute_query_push(request).await.map_err(lost)?.into_inner();
        while let Some(item) = news.message().await.map_err(lost)? {
            match item.status.and_then(|job| Some((job.job_id, job.status?))) {
                Some((_, Status::Failed(job))) => return Err(cause_in(&job.error)),
                Some((id, Status::Successful(job))) => {
                    let mut parts = job.partition_location;
                    parts.sort_by_key(|part| part.partition_id.as_ref().map(|id| id.partition_id));
                    return Ok(Job { id, parts, scheduler });
                }
                _ => {}
            }
        }
        Err(lost(tonic::Status::aborted("it has forgotten the job")))
    }
}

impl Kept for Job {
    fn parts(&self) -> Vec<Vec<u8>> {
        self.parts.iter().map(Message::encode_to_vec).collect()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let (mut scheduler, job) =
            (self.scheduler.clone(), CleanJobDataParams { job_id: self.id.clone(), remove_stage_ids: Vec::new() });
        wait(async move { drop(tokio::time::timeout(Duration::from_secs(2), scheduler.clean_job_data(job)).await) });
    }
}

impl Cluster for Coordinator {
    fn cores(&self) -> longshore_core::Result<usize> {
        let silent = |cause| Error::refused(format!("cannot reach the scheduler at {}: {cause}", self.url));
        match wait(scheduler::cores(self.channel.clone())).map_err(silent)?? {
            0 => Err(Error::refused(format!("the scheduler at {} has no executors", self.url))),
            cores => Ok(cores),
        }
    }

    fn run(&self, label: &str, brief: Vec<u8>, tasks: Vec<Vec<u8>>) -> longshore_core::Result<Answers> {
        if tasks.is_empty() {
            return Ok(Box::new(std::iter::empty()));
        }
        let (work, jobs) =
            (Work { label: label.into(), brief: Some(brief), rows: None }, tasks.into_iter().map(|task| vec![task]));
        let plan = WorkExec::plan(work, jobs.collect(), message_schema()).map_err(failure)?;
        let job = wait(self.clone().submit(Codec::default().write_plan(plan.clone()).map_err(failure)?, Vec::new()))
            .map_err(failure)?;
        let batches = results::blocking(results::read(&self.network, job.parts.clone(), plan.schema()));
        Ok(Box::new(batches.inspect(move |_| _ = &job).flat_map(|batch| match batch {
            Ok(batch) => Vec::from_iter(messages_in(&batch).into_iter().map(Ok)),
            Err(error) => vec![Err(failure(error))],
        })))
    }
}

#[async_trait]
impl Dispatcher for Coordinator {
    async fn distribute(&self, plan: Plan) -> Result<Plan> {
        stages::distribute(plan).await
    }

    async fn run(&self, plan: Plan, config: &SessionConfig) -> Result<(SendableRecordBatchStream, Box<dyn Kept>)> {
        let is_sent = |key: &str| {
            ["datafusion.execution.", "datafusion.optimizer."].iter().any(|group| key.starts_with(group))
                && !key.contains("parquet")
        };
        let settings =
            config.options().entries().into_iter().filter(|entry| entry.value.is_some() && is_sent(&entry.key));
        let settings = settings.map(|entry| KeyValuePair { key: entry.key, value: entry.value }).collect();
        let job = RUNTIME
            .spawn(self.clone().submit(Codec::default().write_plan(plan.clone())?, settings))
            .await
            .map_err(external)??;
        Ok((results::read(&self.network, job.parts.clone(), plan.schema()), Box::new(job)))
    }
}
