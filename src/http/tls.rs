//! Whom the client trusts, and how it shows who it is. Verification cannot be switched off.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{WebPkiServerVerifier, verify_server_name};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme, crypto,
};

use super::HttpError;
use crate::config::{HttpConfig, read_text};

const FROM_PKCS12: &str = "a .p12 or .pfx file converts with `openssl pkcs12 -in FILE -nodes -out client.pem`";

/// Two providers are linked, so rustls must be told which to use.
#[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and is the provider that reqwest links")]
pub fn cryptography() -> Arc<crypto::CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

/// The TLS settings for connections to `host`.
pub fn tls_config(config: &HttpConfig, host: &str) -> Result<ClientConfig, HttpError> {
    let provider = cryptography();
    let private = config.ca_file.as_deref().map(|path| certificates("ca_file", path)).transpose()?.unwrap_or_default();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    for certificate in &private {
        roots.add(certificate.clone()).map_err(|error| unusable("ca_file", error))?;
    }
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
    let chains = chains.map_err(|_| unusable("ca_file", "it is needed, since this machine trusts no CA"))?;
    let name = |name: &str| ServerName::try_from(name.to_owned()).map_err(|error| unusable("tls_server_name", error));
    let alias = match &config.server_name {
        Some(alias) => Some((name(host.trim_matches(['[', ']']))?, name(alias)?)),
        None => None,
    };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.expect("ring has the default versions").dangerous();
    let builder = builder.with_custom_certificate_verifier(Arc::new(Verifier { chains, private, alias }));
    let Some((certificate, key)) = &config.identity else { return Ok(builder.with_no_client_auth()) };
    let chain = certificates("client_cert", certificate)?;
    let key = PrivateKeyDer::from_pem_slice(&pem_or_der(&read("client_key", key)?));
    let key = key.map_err(|_| unusable("client_key", format!("no key in PEM without a passphrase; {FROM_PKCS12}")))?;
    builder.with_client_auth_cert(chain, key).map_err(|error| unusable("client_cert", error))
}

fn unusable(key: &str, problem: impl Display) -> HttpError {
    HttpError::Config(format!("{key} cannot be used: {problem}"))
}

fn read(key: &str, path: &Path) -> Result<Vec<u8>, HttpError> {
    // A key is easily pasted where its file should be named.
    let shown = if key == "client_key" { "its file".into() } else { path.display().to_string() };
    let shown = if shown.contains("-----") { "it takes a file's name".into() } else { shown };
    std::fs::read(path).map_err(|error| unusable(key, format!("{shown}: {error}")))
}

/// PEM without the byte order mark that Windows adds. Other bytes stay as they are.
fn pem_or_der(bytes: &[u8]) -> Vec<u8> {
    read_text(bytes).map_or_else(|_| bytes.into(), String::into_bytes)
}

/// A bundle in PEM, or one certificate in DER, as STRUST exports it.
fn certificates(key: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, HttpError> {
    let bytes = pem_or_der(&read(key, path)?);
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&bytes).collect();
    let single = CertificateDer::from(bytes);
    match all {
        Ok(all) if !all.is_empty() => Ok(all),
        _ if ParsedCertificate::try_from(&single).is_ok() => Ok(vec![single]),
        _ => Err(unusable(key, format!("{} holds no certificate in PEM or DER; {FROM_PKCS12}", path.display()))),
    }
}

/// The usual checks, for a server that may go by another name or have signed its own certificate.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    private: Vec<CertificateDer<'static>>,
    /// The host, and the name that its certificate has.
    alias: Option<(ServerName<'static>, ServerName<'static>)>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let name = self.alias.as_ref().filter(|(of, _)| of == host).map_or(host, |(_, alias)| alias);
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // A self-signed certificate mostly calls itself a CA. Its dates are checked before that is held against it.
            Err(Error::InvalidCertificate(CertificateError::Other(why)))
                if format!("{why:?}").contains("CaUsedAsEndEntity") && self.private.contains(certificate) =>
            {
                verify_server_name(&certificate.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
