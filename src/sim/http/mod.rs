//! The HTTP port. Each connection has a thread of its own, so a handler may block.

mod control;
mod logon;
mod soap;
mod tls;
mod websocket;

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, Write};
use std::net::TcpStream;
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::future::LocalBoxFuture;
use futures::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
pub use logon::{Logons, OAUTH_CLIENT, OAUTH_PATH, OAUTH_SECRET, SECOND_PASSWORD, SECOND_USER, log_on};
use percent_encoding::percent_decode_str;
pub use tls::{Certificates, Tls};
use tokio::io::{AsyncRead, AsyncWrite};

use super::odata;
use super::system::System;

pub type Request = hyper::Request<Bytes>;
pub type Response = hyper::Response<Bytes>;
/// Goes on with a connection in another protocol, after the request that asked for it.
pub type Continuation = for<'a> fn(&'a System, Request, TokioIo<Upgraded>) -> LocalBoxFuture<'a, io::Result<()>>;

pub enum Answer {
    Whole(Response),
    /// The connection closes half-way through the body.
    CutOff(Response),
    /// It closes without a reply.
    Drop,
    /// A reply with status 101, and what follows it.
    Upgrade(Response, Continuation),
}

/// Marks a request whose caller showed the client certificate.
#[derive(Clone)]
struct Certified;

fn route(system: &System, request: &Request) -> Answer {
    match request.uri().path() {
        OAUTH_PATH => Answer::Whole(logon::issue_token(system, request)),
        soap::PATH | websocket::PATH if system.options.no_web_rfc => {
            Answer::Whole(response(403, "text/html", "<html><body>Service cannot be reached</body></html>"))
        }
        soap::PATH => soap::answer(system, request),
        websocket::PATH => websocket::answer(system, request),
        path if path.starts_with(odata::PATH) => odata::answer(system, request),
        _ => Answer::Whole(control::answer(system, request)),
    }
}

pub fn serve(system: &System, stream: &TcpStream) -> io::Result<()> {
    system.count(|stats| stats.http_connections += 1);
    stream.set_nodelay(true)?;
    stream.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let stream = tokio::net::TcpStream::from_std(stream.try_clone()?)?;
        let Some(tls) = &system.tls else { return converse(system, stream, false).await };
        let stream = tls.acceptor.accept(stream).await?;
        let certified = stream.get_ref().1.peer_certificates().is_some();
        converse(system, stream, certified).await
    })
}

async fn converse(
    system: &System,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    certified: bool,
) -> io::Result<()> {
    let upgrade = &Cell::new(None);
    let service = service_fn(|request: hyper::Request<Incoming>| async move {
        let (head, body) = request.into_parts();
        let mut request = Request::from_parts(head, body.collect().await.map_err(io::Error::other)?.to_bytes());
        if certified {
            request.extensions_mut().insert(Certified);
        }
        match route(system, &request) {
            Answer::Whole(response) => Ok(response.map(whole)),
            Answer::CutOff(response) => Ok(cut_off(response)),
            Answer::Drop => Err(io::Error::from(io::ErrorKind::ConnectionAborted)),
            Answer::Upgrade(response, continuation) => {
                upgrade.set(Some((request, continuation)));
                Ok(response.map(whole))
            }
        }
    });
    let connection = http1::Builder::new().half_close(true).serve_connection(TokioIo::new(stream), service);
    connection.with_upgrades().await.map_err(io::Error::other)?;
    let Some((mut request, continuation)) = upgrade.take() else { return Ok(()) };
    let stream = hyper::upgrade::on(&mut request).await.map_err(io::Error::other)?;
    continuation(system, request, TokioIo::new(stream)).await
}

type Body = UnsyncBoxBody<Bytes, io::Error>;

fn whole(bytes: Bytes) -> Body {
    http_body_util::Full::new(bytes).map_err(io::Error::other).boxed_unsync()
}

fn cut_off(response: Response) -> hyper::Response<Body> {
    let length = response.body().len();
    let mut response = response.map(|bytes| {
        let failure = async {
            // The pause lets the first half leave.
            tokio::time::sleep(Duration::from_millis(5)).await;
            Err(io::ErrorKind::ConnectionAborted.into())
        };
        StreamBody::new(stream::iter([Ok(Frame::data(bytes.slice(..length / 2)))]).chain(stream::once(failure)))
            .boxed_unsync()
    });
    response.headers_mut().insert(CONTENT_LENGTH, length.into());
    response
}

pub fn response(status: u16, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let response = hyper::Response::builder().status(status).header(CONTENT_TYPE, content_type);
    response.body(body.into()).unwrap_or_else(|_| panic!("{status} is no HTTP status"))
}

pub fn json(status: u16, body: &serde_json::Value) -> Response {
    response(status, "application/json", format!("{body}\n"))
}

/// Compresses `reply`, if the caller takes gzip.
pub fn compress(request: &Request, reply: &mut Response) {
    if !headers(request, "accept-encoding").any(|it| it.contains("gzip")) {
        return;
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    let packed = encoder.write_all(reply.body()).and_then(|()| encoder.finish());
    *reply.body_mut() = packed.expect("memory takes any bytes").into();
    add_header(reply, "content-encoding", "gzip");
}

/// Adds a header, unless HTTP can't carry the value.
pub fn add_header(response: &mut Response, name: &'static str, value: &str) {
    if let Ok(value) = HeaderValue::from_str(value) {
        response.headers_mut().append(name, value);
    }
}

/// The values of all headers of this name.
pub fn headers<'a>(request: &'a Request, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    request.headers().get_all(name).into_iter().filter_map(|value| value.to_str().ok())
}

pub fn path(request: &Request) -> Cow<'_, str> {
    percent_decode_str(request.uri().path()).decode_utf8_lossy()
}

/// The query's names and values. Gateway reads a plus as a blank.
pub fn query(request: &Request) -> Vec<(String, String)> {
    url::form_urlencoded::parse(request.uri().query().unwrap_or("").as_bytes()).into_owned().collect()
}
