//! How nodes reach one another: in the clear on loopback, and anywhere else only with mutual TLS.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use ballista_core::config::{BALLISTA_CLIENT_IO_RETRIES_TIMES, BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS};
use ballista_core::extension::{EndpointOverrideFn, SessionConfigExt};
use datafusion::prelude::SessionConfig;
use longshore_core::{Error, IoContext, Result};
use tokio::runtime::Runtime;
use tonic::codegen::http::Uri;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig};

/// A message may hold a record of any allowed size.
pub const LARGEST_MESSAGE: usize = i32::MAX as usize;
const USUAL_PORT: u16 = 50050;
/// How soon a peer that is gone without a word is noticed.
const KEEPALIVE: Duration = Duration::from_secs(10);

/// Does all of a process's network I/O.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("threads can be started"));

/// Blocks until some I/O is done. Any thread but those of [`RUNTIME`] may call it.
pub fn wait<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, outcome) = mpsc::channel();
    RUNTIME.spawn(async move { sender.send(work.await) });
    outcome.recv().expect("the runtime is never shut down")
}

/// An error's causes too, as the outermost says little.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut all = Vec::from_iter(std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string));
    all.dedup_by(|inner, outer| outer.contains(inner.as_str()));
    all.join(": ")
}

/// A process's certificates, if it has any.
#[derive(Clone)]
pub struct Network(Option<(Certificate, Identity)>);

impl Network {
    pub fn new(tls: Option<&Path>) -> Result<Self> {
        let Some(folder) = tls else { return Ok(Self(None)) };
        let read = |name| std::fs::read(folder.join(name)).doing("read", folder.join(name));
        Ok(Self(Some((
            Certificate::from_pem(read("ca.pem")?),
            Identity::from_pem(read("cert.pem")?, read("key.pem")?),
        ))))
    }

    pub fn is_secure(&self) -> bool {
        self.0.is_some()
    }

    /// Starts to serve, and returns the address that it has got.
    pub fn serve(&self, address: SocketAddr, routes: Routes) -> Result<SocketAddr> {
        let mut server = match self.0.clone() {
            Some((authority, identity)) => Server::builder()
                .tls_config(ServerTlsConfig::new().identity(identity).client_ca_root(authority))
                .map_err(|error| Error::refused(format!("the certificates cannot be used: {}", causes(&error))))?,
            None if address.ip().is_loopback() => Server::builder(),
            None => {
                return Err(Error::usage(format!("others could reach {address}, so it needs mutual TLS; pass --tls")));
            }
        };
        let failed = |error| Error::io(format_args!("listen on {address}"), error);
        let incoming = TcpIncoming::bind(address).map_err(failed)?.with_nodelay(Some(true));
        let address = incoming.local_addr().map_err(failed)?;
        RUNTIME.spawn(server.add_routes(routes).serve_with_incoming(incoming));
        Ok(address)
    }

    /// What makes a connection to a node secure.
    pub fn securing(&self) -> EndpointOverrideFn {
        let config = self
            .0
            .clone()
            .map(|(authority, identity)| ClientTlsConfig::new().ca_certificate(authority).identity(identity));
        Arc::new(move |endpoint| {
            let endpoint = endpoint
                .http2_keep_alive_interval(KEEPALIVE)
                .keep_alive_timeout(3 * KEEPALIVE)
                .connect_timeout(KEEPALIVE);
            Ok(config.iter().try_fold(endpoint, |endpoint, config| endpoint.tls_config(config.clone()))?)
        })
    }

    /// The way to a scheduler, which connects when it is used and again after a failure.
    pub fn channel(&self, url: &str) -> Result<Channel> {
        let malformed = || Error::usage("a scheduler is a host and a port, such as localhost:50050");
        let uri: Uri = url.parse().map_err(|_| malformed())?;
        let authority = uri.authority().ok_or_else(malformed)?;
        let host = authority.host();
        let usual = authority.as_str().ends_with(host).then_some(USUAL_PORT);
        let port = authority.port_u16().or(usual).ok_or_else(malformed)?;
        let is_loopback =
            host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|own: IpAddr| own.is_loopback());
        if !self.is_secure() && (!is_loopback || uri.scheme_str() == Some("https")) {
            return Err(Error::usage(format!(
                "the scheduler at {host} needs mutual TLS; name the certificates' folder in LONGSHORE_CLUSTER_TLS"
            )));
        }
        let scheme = if self.is_secure() { "https" } else { "http" };
        let endpoint =
            Endpoint::from_shared(format!("{scheme}://{host}:{port}")).map_err(|error| Error::usage(causes(&error)))?;
        let _within = RUNTIME.enter();
        Ok(self.securing()(endpoint)
            .map_err(|error| Error::refused(format!("the certificates cannot be used: {}", causes(&*error))))?
            .connect_lazy())
    }

    /// Ballista's settings on a node.
    pub fn settings(&self) -> SessionConfig {
        SessionConfig::new_with_ballista()
            .with_ballista_use_tls(self.is_secure())
            .with_ballista_override_create_grpc_client_endpoint(self.securing())
            .with_ballista_grpc_client_max_message_size(LARGEST_MESSAGE)
            .set_usize(BALLISTA_CLIENT_IO_RETRIES_TIMES, 2)
            .set_usize(BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS, 500)
    }
}
