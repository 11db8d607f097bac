//! One HTTP client for a system: TLS, logon, cookies and retries.

mod client;
mod error;
mod logon;
mod message;
mod tls;

pub use client::Client;
use client::transport;
pub use error::HttpError;
pub use message::{Reply, Request, Retry, Spares};
pub use tls::cryptography;
use tls::tls_config;
pub use url::Url;
