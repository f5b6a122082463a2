//! `longshore-cluster`: the nodes of a Ballista cluster, and every command of `longshore` with a way to them and to S3.
//!
//! A command is the `coordinator` of its own work. It submits plans to the `scheduler`, and an `executor` runs
//! them. Whatever is Longshore's own in a plan is a `work` operator, which the scheduler passes on unread.

mod codec;
mod coordinator;
mod engine;
mod executor;
mod network;
mod results;
mod s3;
mod scheduler;
mod stages;
mod work;

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use longshore_core::{Error, Result};
use longshore_ops::Resources;
use tokio::signal::unix::{SignalKind, signal};

use self::executor::Executor;
use self::network::{Network, RUNTIME};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USUAL_ADDRESS: &str = "127.0.0.1:50050";
/// Ballista would report each poll of a scheduler that is down, each plan whose metrics it cannot add up, and each read that a limit ends.
const USUAL_LOG: &str = "warn,longshore_cluster=info,ballista_executor::execution_loop=off,ballista_scheduler::display=off,ballista_core::execution_plans::shuffle_reader=off";

/// The nodes of a Longshore cluster. It also takes every command of longshore
#[derive(Parser)]
#[command(
    name = "longshore-cluster",
    version,
    after_help = "Examples:
  longshore-cluster local
  longshore load orders.csv --cluster localhost:50050

  longshore-cluster scheduler --listen 0.0.0.0:50050 --tls certificates
  longshore-cluster executor --scheduler head:50050 --listen 0.0.0.0:50051 --host node1 --tls certificates"
)]
struct Cli {
    /// The folder with ca.pem, cert.pem and key.pem. Any address but loopback needs it
    #[arg(long, global = true, env = "LONGSHORE_CLUSTER_TLS", value_name = "FOLDER")]
    tls: Option<PathBuf>,

    #[command(subcommand)]
    node: Node,
}

#[derive(Subcommand)]
enum Node {
    /// Start a scheduler and some executors on this machine, to try a cluster
    Local {
        #[command(flatten)]
        scheduler: SchedulerArgs,

        /// How many executors share the cores
        #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..))]
        executors: u8,
    },
    /// Start the scheduler, which gives out tasks
    Scheduler(SchedulerArgs),
    /// Start an executor, which runs them
    Executor(ExecutorArgs),
}

#[derive(Args)]
struct SchedulerArgs {
    /// Where commands and executors reach it; port 0 takes any
    #[arg(long, value_name = "ADDRESS", default_value = USUAL_ADDRESS)]
    listen: SocketAddr,

    /// How long an executor may be silent before its tasks go to others
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(7..=86_400))]
    patience: u64,
}

#[derive(Args)]
struct ExecutorArgs {
    /// The scheduler
    #[arg(long, value_name = "URL", default_value = USUAL_ADDRESS)]
    scheduler: String,

    /// Where other nodes and commands fetch its results; port 0 takes any
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: SocketAddr,

    /// The name by which they reach it, which its certificate must have [default: the address of --listen]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,

    /// Tasks at a time; 0 is one per core
    #[arg(long, value_name = "N", default_value_t = 0)]
    parallel: usize,

    /// The memory that they share, such as 8G [default: 1G and 64M per task]
    #[arg(long, value_name = "SIZE", value_parser = longshore::parse_size)]
    memory: Option<u64>,
}

/// Runs nodes until a signal stops them.
async fn serve(Cli { tls, node }: Cli) -> Result<()> {
    let (network, mut executors) = (Network::new(tls.as_deref())?, Vec::new());
    let listen_for = |kind| signal(kind).map_err(|error| Error::io("listen for signals", error));
    let (mut interrupt, mut terminate) = (listen_for(SignalKind::interrupt())?, listen_for(SignalKind::terminate())?);
    let start = async {
        match node {
            Node::Scheduler(own) => scheduler::start(&network, own.listen, own.patience).await,
            Node::Executor(ExecutorArgs { scheduler, listen, host, parallel, memory }) => {
                executors
                    .push(Executor::start(&network, &scheduler, (listen, host), Resources { parallel, memory }).await?);
                Ok(executors[0].address)
            }
            Node::Local { scheduler: own, executors: count } => {
                if !own.listen.ip().is_loopback() {
                    return Err(Error::usage(
                        "a local cluster listens on loopback; start a scheduler and executors instead",
                    ));
                }
                let address = scheduler::start(&network, own.listen, own.patience).await?;
                let resources =
                    Resources { parallel: Resources::default().budget()?.threads.div_ceil(count.into()), memory: None };
                for _ in 0..count {
                    executors.push(
                        Executor::start(&network, &address.to_string(), ((address.ip(), 0).into(), None), resources)
                            .await?,
                    );
                }
                Ok(address)
            }
        }
    };
    let run = async {
        // A script may have stopped reading once it has the address.
        drop(writeln!(std::io::stdout(), "Listening on {}", start.await?));
        std::future::pending().await
    };
    tokio::select! {
        failure = run => return failure,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    futures::future::join_all(executors.into_iter().map(Executor::stop)).await;
    Ok(())
}

fn main() -> ExitCode {
    longshore::prepare_process();
    longshore_store::reach_objects(Box::new(s3::S3::default()));
    let first = std::env::args_os().nth(1).unwrap_or("--help".into());
    let is_own = |word: &str| {
        Node::has_subcommand(word) || ["-h", "--help", "-V", "--version"].contains(&word) || word.starts_with("--tls")
    };
    if !first.to_str().is_some_and(is_own) {
        return longshore::main(Some(coordinator::join));
    }
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("LONGSHORE_LOG", USUAL_LOG))
        .format(|line, record| {
            writeln!(line, "{} {} {}", chrono::Local::now().format("%F %T%.3f"), record.level(), record.args())
        })
        .init();
    longshore::exit_code(Cli::try_parse().map(|cli| RUNTIME.block_on(serve(cli)).map(|()| 0)))
}
