//! PostgreSQL's messages on a socket. They are read in place from one buffer, as COPY sends one for each row.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use bytes::BytesMut;
use longshore_core::{Error, Result};
use postgres_protocol::authentication::{md5_hash, sasl};
use postgres_protocol::message::frontend;

use super::settings::Settings;
use super::tls;

const BUFFER: usize = 256 << 10;
const CONNECT_TIMEOUT: u64 = 30;

trait Socket: Read + Write + Send {}
impl<T: Read + Write + Send> Socket for T {}

pub struct Wire {
    socket: Box<dyn Socket>,
    buffer: Vec<u8>,
    /// What has been read and not yet taken.
    start: usize,
    end: usize,
}

fn lost(error: io::Error) -> Error {
    Error::of_server("08006", format_args!("the connection to PostgreSQL was lost: {error}"))
}

pub fn garbled() -> Error {
    Error::of_server("08P01", "the server does not speak PostgreSQL's protocol")
}

/// The failure in an ErrorResponse.
pub fn failure(body: &[u8]) -> Error {
    let field = |code: u8| {
        body.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(&[code])).map(String::from_utf8_lossy)
    };
    let message = [b'M', b'D'].into_iter().filter_map(field).collect::<Vec<_>>().join(": ");
    Error::of_server(&field(b'C').unwrap_or_default(), message)
}

impl Wire {
    /// Connects to the first host that answers.
    pub fn connect(settings: &Settings) -> Result<Self> {
        let usual = if settings.get("sslrootcert") == Some("system") { "verify-full" } else { "prefer" };
        let mode = settings.get("sslmode").unwrap_or(usual);
        let tries: &[bool] = match mode {
            "disable" => &[false],
            "allow" => &[false, true],
            "prefer" => &[true, false],
            "require" | "verify-ca" | "verify-full" => &[true],
            _ => return Err(Error::usage("sslmode is disable, allow, prefer, require, verify-ca or verify-full")),
        };
        if settings.get("channel_binding") == Some("require") {
            return Err(Error::usage(
                "channel binding is not supported; sslmode=verify-full also proves who the server is",
            ));
        }
        if settings.get("gssencmode") == Some("require") {
            return Err(Error::usage("GSSAPI is not supported; sslmode=require also encrypts the connection"));
        }
        let mut failures = Vec::new();
        for (host, address, port) in settings.hosts()? {
            for &wants_tls in tries {
                let opened = open(&host, &address, port, wants_tls.then_some(mode), settings);
                match opened.and_then(|(mut wire, patience)| {
                    wire.log_in(settings, &host, port)?;
                    patience.map_or(Ok(()), |socket| socket.set_read_timeout(None)).map_err(lost).map(|()| wire)
                }) {
                    Ok(wire) => return Ok(wire),
                    Err(error) => failures.push(error),
                }
                // Only a refusal of the way of connecting is worth the other way.
                if failures.last().is_some_and(|error| !["", "28000"].contains(&error.state())) {
                    break;
                }
            }
        }
        failures.sort_by_key(|error| error.state().is_empty());
        Err(failures.into_iter().next().unwrap_or_else(garbled))
    }

    fn log_in(&mut self, settings: &Settings, host: &str, port: u16) -> Result<()> {
        let user = settings.get("user").unwrap_or_default();
        let parameters = [
            ("user", Some(user)),
            ("database", settings.get("dbname")),
            ("options", settings.get("options")),
            ("application_name", settings.get("application_name").or(Some("longshore"))),
            ("client_encoding", Some("UTF8")),
        ];
        self.send(|out| {
            frontend::startup_message(parameters.into_iter().filter_map(|(name, value)| Some((name, value?))), out)
        })?;
        let (password, mut scram) = (|| settings.password(host, port), None::<sasl::ScramSha256>);
        let unproven = |error| Error::of_server("28000", format_args!("the server has not proven itself: {error}"));
        loop {
            let (tag, body) = self.next().map(|(tag, body)| (tag, body.to_vec()))?;
            match (tag, body.split_first_chunk().map(|(kind, rest)| (u32::from_be_bytes(*kind), rest)), &mut scram) {
                (b'E', ..) => return Err(failure(&body)),
                (b'Z', _, None) => return Ok(()),
                (b'R', Some((3, _)), _) => password()
                    .and_then(|password| self.send(|out| frontend::password_message(password.as_bytes(), out)))?,
                (b'R', Some((5, &[a, b, c, d])), _) => {
                    let hash = md5_hash(user.as_bytes(), password()?.as_bytes(), [a, b, c, d]);
                    self.send(|out| frontend::password_message(hash.as_bytes(), out))?;
                }
                (b'R', Some((10, _)), _) => {
                    let started = scram
                        .insert(sasl::ScramSha256::new(password()?.as_bytes(), sasl::ChannelBinding::unsupported()));
                    self.send(|out| frontend::sasl_initial_response(sasl::SCRAM_SHA_256, started.message(), out))?;
                }
                (b'R', Some((11, challenge)), Some(scram)) => {
                    scram.update(challenge).map_err(unproven)?;
                    self.send(|out| frontend::sasl_response(scram.message(), out))?;
                }
                (b'R', Some((12, proof)), Some(started)) => {
                    started.finish(proof).map(|()| scram = None).map_err(unproven)?
                }
                (b'R', Some((0, _)), None) | (b'S' | b'K' | b'N' | b'v', ..) => {}
                (b'R', ..) => {
                    return Err(Error::of_server(
                        "28000",
                        "the server wants another proof than a password or a certificate",
                    ));
                }
                _ => return Err(garbled()),
            }
        }
    }

    pub fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let mut messages = BytesMut::new();
        write(&mut messages).map_err(Error::refused)?;
        self.send_bytes(&messages)
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.socket.write_all(bytes).and_then(|()| self.socket.flush()).map_err(lost)
    }

    /// Closes it, so that what is left of one answer is never taken for the next.
    pub fn hang_up(&mut self) {
        (self.socket, self.start) = (Box::new(io::empty()), self.end);
    }

    /// The tag and the body of the next message.
    #[inline]
    pub fn next(&mut self) -> Result<(u8, &[u8])> {
        self.want(5)?;
        let &[tag, a, b, c, d] = self.buffer[self.start..].first_chunk().ok_or_else(garbled)?;
        let length = 1 + u32::from_be_bytes([a, b, c, d]) as usize;
        if !(5..=1 << 30).contains(&length) {
            return Err(garbled());
        }
        self.want(length)?;
        self.start += length;
        Ok((tag, &self.buffer[self.start - length + 5..self.start]))
    }

    #[inline]
    fn want(&mut self, bytes: usize) -> Result<()> {
        if self.end - self.start >= bytes { Ok(()) } else { self.fill(bytes) }
    }

    #[cold]
    fn fill(&mut self, bytes: usize) -> Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while self.end < bytes {
            // The buffer grows with what arrives, not with what a length claims.
            if self.end == self.buffer.len() {
                self.buffer.resize(2 * self.end, 0);
            }
            match self.socket.read(&mut self.buffer[self.end..]) {
                Ok(0) => return Err(lost(io::ErrorKind::UnexpectedEof.into())),
                Ok(count) => {
                    self.end += count;
                    longshore_core::activity::count_read(count);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(lost(error)),
            }
        }
        Ok(())
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        drop(self.send_bytes(b"X\0\0\0\x04"));
    }
}

/// A wire, and its socket if that has a time-out for the log-in.
fn open(
    host: &str,
    address: &str,
    port: u16,
    tls_mode: Option<&str>,
    settings: &Settings,
) -> Result<(Wire, Option<TcpStream>)> {
    let wire = |socket| Wire { socket, buffer: vec![0; BUFFER], start: 0, end: 0 };
    let unreachable = |error| Error::of_server("08001", error);
    if address.starts_with('/') {
        return Ok((
            wire(Box::new(UnixStream::connect(format!("{address}/.s.PGSQL.{port}")).map_err(unreachable)?)),
            None,
        ));
    }
    let seconds =
        settings.get("connect_timeout").and_then(|seconds| seconds.parse().ok()).filter(|&seconds| seconds > 0);
    let (patience, mut socket) =
        (Duration::from_secs(seconds.unwrap_or(CONNECT_TIMEOUT)), Err(io::ErrorKind::NotFound.into()));
    for place in (address, port).to_socket_addrs().map_err(unreachable)? {
        socket = socket.or_else(|_| TcpStream::connect_timeout(&place, patience));
    }
    let mut socket = socket.map_err(unreachable)?;
    let tune = |socket: &TcpStream| {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(patience))?;
        rustix::net::sockopt::set_socket_keepalive(socket, true)?;
        socket.try_clone()
    };
    let copy = Some(tune(&socket).map_err(lost)?);
    let Some(mode) = tls_mode else { return Ok((wire(Box::new(socket)), copy)) };
    let (mut request, mut answer) = (BytesMut::new(), [0]);
    frontend::ssl_request(&mut request);
    socket.write_all(&request).and_then(|()| socket.read_exact(&mut answer)).map_err(lost)?;
    match (answer, mode) {
        ([b'S'], _) => Ok((wire(Box::new(tls::start(socket, host, mode, settings)?)), copy)),
        ([b'N'], "prefer" | "allow") => Ok((wire(Box::new(socket)), copy)),
        ([b'N'], _) => Err(Error::refused(format!("the server has no TLS, and sslmode is {mode}"))),
        _ => Err(garbled()),
    }
}
