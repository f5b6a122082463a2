//! TLS, with as much checking of the server as `sslmode` asks for.

use std::net::TcpStream;
use std::sync::Arc;

use longshore_core::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme, StreamOwned};

use super::settings::Settings;

type Checked<T> = Result<T, rustls::Error>;

#[derive(Debug)]
struct Verifier {
    /// Without any, every certificate passes.
    trusted: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        // A certificate that signs itself is trusted by being in the file.
        if !self.trusted.is_empty() && !self.trusted.contains(own) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(self.trusted.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(
                &ParsedCertificate::try_from(own)?,
                &roots,
                chain,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name {
            verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls12_signature(message, own, signed, &self.algorithms).or_else(|error| self.unless_checked(error))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls13_signature(message, own, signed, &self.algorithms).or_else(|error| self.unless_checked(error))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// The library cannot read a certificate of version 1, and where any would pass its signature proves nothing.
    fn unless_checked(&self, error: rustls::Error) -> Checked<HandshakeSignatureValid> {
        if self.trusted.is_empty() { Ok(HandshakeSignatureValid::assertion()) } else { Err(error) }
    }
}

fn certificates(path: &std::path::Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    read.map_err(|error| Error::refused(format!("cannot read {}: {error}", path.display())))
}

pub fn start(
    socket: TcpStream,
    host: &str,
    mode: &str,
    settings: &Settings,
) -> Result<StreamOwned<ClientConnection, TcpStream>> {
    let failure =
        |error: &dyn std::fmt::Display| Error::refused(format!("TLS with sslmode={mode} has failed: {error}"));
    let trusted = match settings.file("sslrootcert", ".postgresql/root.crt") {
        Some(path) if path != *"system" => certificates(&path)?,
        None if !mode.starts_with("verify") => Vec::new(),
        None if mode == "verify-ca" => return Err(failure(&"name the root certificate with sslrootcert")),
        _ => rustls_native_certs::load_native_certs().certs,
    };
    if trusted.is_empty() && (mode.starts_with("verify") || settings.get("sslrootcert").is_some()) {
        return Err(failure(&"there is no root certificate; name its file with sslrootcert"));
    }
    #[allow(deprecated, reason = "the other provider takes minutes of C to build")]
    let provider = Arc::new(ring::default_provider());
    let verifier = Verifier {
        trusted,
        checks_name: mode == "verify-full",
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| failure(&error))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let config = match settings
        .file("sslcert", ".postgresql/postgresql.crt")
        .zip(settings.file("sslkey", ".postgresql/postgresql.key"))
    {
        Some((own, key)) => {
            let key =
                PrivateKeyDer::from_pem_file(&key).map_err(|error| failure(&format!("{}: {error}", key.display())))?;
            builder.with_client_auth_cert(certificates(&own)?, key).map_err(|error| failure(&error))?
        }
        None => builder.with_no_client_auth(),
    };
    let name = ServerName::try_from(host.to_owned()).map_err(|error| failure(&error))?;
    let mut stream =
        StreamOwned::new(ClientConnection::new(config.into(), name).map_err(|error| failure(&error))?, socket);
    stream.conn.complete_io(&mut stream.sock).map_err(|error| failure(&error))?;
    Ok(stream)
}
