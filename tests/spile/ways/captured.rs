//! The ways in against bytes recorded from real routers, message servers and systems.

use std::sync::Arc;

use futures::{SinkExt, StreamExt};
use spile::Config;
use spile::config::{Address, Route};
use spile::rfc::{Pool, Request, RfcError, dial};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_tungstenite::tungstenite::Message;

use super::{LOGON, ping, pool_of};
use crate::captured::file;
use crate::sap::assert_mentions;
use crate::scripted::listen;

/// A captured NI message without its length.
fn message(name: &str) -> Vec<u8> {
    file(name)[4..].into()
}

fn pool(keys: &str) -> Pool {
    pool_of(&Config::parse(&format!("[systems.sim]\n{keys}\n{LOGON}"), None).unwrap().systems["sim"])
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn routes_match_the_captured_ones_and_both_answers_are_understood() {
    let target = Address { host: "192.168.88.7".into(), port: 3300 };
    for (password, request, answer) in [
        ("", "router/ni_route_payload.bin", "router/ni_pong_route_accepted.bin"),
        ("/W/s3cr3tp4s", "router/ni_route_password_payload.bin", "router/ni_rterr_route_denied.bin"),
    ] {
        let (port, router) = listen(move |router| router.accept().answer(&message(answer)));
        match dial(&target, &Route::parse(&format!("/H/127.0.0.1/S/{port}{password}")).unwrap()).await {
            Ok(_) => assert_eq!(password, ""),
            Err(error) => assert_mentions(&error.to_string(), &["route permission denied (203.0.113.42", "-94"]),
        }
        // The captured router has another address, which also changes the two lengths.
        let (mut expected, ours) = (file(request), format!("127.0.0.1\0{port}"));
        let theirs = expected.splice(24..24 + "saprouter.example.com\x003299".len(), ours.bytes()).count();
        [19, 23].into_iter().for_each(|at| expected[at] -= (theirs - ours.len()) as u8);
        assert_eq!(router.await.unwrap(), expected);
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn the_message_server_is_asked_as_captured_and_its_server_is_dialled() {
    // A router keeps the captured host from being dialled.
    let (port, server) = listen(|router| {
        let mut peer = router.accept();
        peer.answer(&message("router/ni_pong_route_accepted.bin"));
        let attach = peer.answer(&message("message-server/sapms_attach_reply.bin"));
        let list = peer.answer(&message("message-server/sapms_serverlist_reply.bin"));
        [attach, list, router.accept().answer(&message("router/ni_rterr_route_denied.bin"))]
    });
    let pool =
        pool(&format!("mshost = 'central'\nmsserv = 3601\ngroup = 'SPACE'\nsaprouter = '/H/127.0.0.1/S/{port}'"));
    assert!(matches!(ping(&pool).await, Err(RfcError::Router { target, .. }) if target == "sapdemo1xx:3300"));
    let [attach, list, route] = server.await.unwrap();
    let mut captured = message("message-server/sapms_serverlist_request.bin");
    captured[25..54].fill(0); // Stray bytes after the name.
    assert_eq!([attach, list], [message("message-server/sapms_attach_request.bin"), captured]);
    assert!(route.ends_with(b"sapdemo1xx\x003300\0\0"));
}

/// Runs `client` against a WebSocket that gives these replies. Returns its result and its last request.
async fn replay<T>(replies: &[Vec<u8>], client: impl AsyncFnOnce(Pool) -> T) -> (T, Vec<u8>) {
    let (identity, ca) =
        (rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&ca, identity.cert.pem()).unwrap();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der()).into();
    let tls = ServerConfig::builder_with_provider(spile::http::cryptography());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = TlsAcceptor::from(Arc::new(tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = async {
        let stream = tls.accept(listener.accept().await.unwrap().0).await.unwrap();
        let (mut socket, mut request) = (tokio_tungstenite::accept_async(stream).await.unwrap(), Vec::new());
        for reply in replies {
            request = socket.next().await.unwrap().unwrap().into_data().into();
            socket.send(Message::binary(reply.clone())).await.unwrap();
        }
        request
    };
    tokio::join!(client(pool(&format!("wshost = '127.0.0.1'\nwsport = {port}\nca_file = {:?}", ca.path()))), server)
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn websocket_records_match_the_captured_ones() {
    let request = Request::new("STFC_CONNECTION").text("REQUTEXT", "probe", 255).want("ECHOTEXT").want("RESPTEXT");
    let replies = [file("websocket/wrfc_logon_accepted.bin"), crate::scripted::success(&[])];
    let (reply, sent) = replay(&replies, async |pool| pool.call(&request).await).await;
    reply.unwrap();
    assert_eq!(sent, file("websocket/wrfc_invoke_request.bin"));
    let (result, _) = replay(&[file("websocket/wrfc_logon_receive_error.bin")], async |pool| ping(&pool).await).await;
    assert!(matches!(&result, Err(RfcError::Dump { id, .. }) if id == "CALL_FUNCTION_RECEIVE_ERROR"), "{result:?}");
}
