//! A private certificate authority, made anew for each simulator.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::sim::system::System;
use crate::sim::{Error, Options, USER};

/// PEM files that last as long as the simulator.
#[derive(Clone, Debug)]
pub struct Certificates {
    pub ca: PathBuf,
    /// Logs on as the user DEMO.
    pub client: PathBuf,
    pub client_key: PathBuf,
}

pub struct Tls {
    pub(super) acceptor: TlsAcceptor,
    files: Certificates,
    _folder: TempDir,
}

impl Tls {
    pub fn new(options: &Options) -> Result<Self, Error> {
        Self::generate(options.require_certificate).map_err(|error| Error::Tls(error.to_string()))
    }

    fn generate(require_certificate: bool) -> Result<Self, Box<dyn std::error::Error>> {
        let subject = |name: &str, hosts: &[&str]| {
            let mut subject = CertificateParams::new(hosts.iter().map(|host| host.to_string()).collect::<Vec<_>>())?;
            subject.distinguished_name.push(DnType::CommonName, name);
            Ok::<_, rcgen::Error>(subject)
        };
        let mut ca = subject("Spile simulator CA", &[])?;
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
        let (server_key, client_key) = (KeyPair::generate()?, KeyPair::generate()?);
        let server = subject("localhost", &["localhost", "127.0.0.1"])?.signed_by(&server_key, &ca)?;
        let client = subject(USER, &[])?.signed_by(&client_key, &ca)?;

        let (provider, mut roots) = (crate::http::cryptography(), RootCertStore::empty());
        roots.add(ca.der().clone())?;
        let callers = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let callers = if require_certificate { callers } else { callers.allow_unauthenticated() };
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(callers.build()?)
            .with_single_cert(
                vec![server.der().clone()],
                PrivatePkcs8KeyDer::from(server_key.serialize_der()).into(),
            )?;

        let folder = TempDir::new()?;
        let write =
            |name: &str, pem: String| fs::write(folder.path().join(name), pem).map(|()| folder.path().join(name));
        let files = Certificates {
            ca: write("ca.pem", ca.pem())?,
            client: write("client.pem", client.pem())?,
            client_key: write("client.key", client_key.serialize_pem())?,
        };
        Ok(Self { acceptor: Arc::new(config).into(), files, _folder: folder })
    }
}

impl System {
    /// `None` unless the HTTP port serves TLS.
    pub fn certificates(&self) -> Option<&Certificates> {
        self.tls.as_ref().map(|tls| &tls.files)
    }

    pub(in crate::sim) fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }
}
