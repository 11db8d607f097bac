//! A loopback port that gives each connection a thread.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use super::Error;
use super::system::System;

type Serve = fn(&System, &TcpStream) -> io::Result<()>;
/// The open connections by number; `None` once the listener has stopped.
type Connections = Arc<Mutex<Option<HashMap<usize, Arc<TcpStream>>>>>;

/// Dropping it closes the port and its connections.
pub struct Listener {
    pub port: u16,
    connections: Connections,
    acceptor: Option<JoinHandle<()>>,
}

impl Listener {
    pub fn start(port: u16, system: &Arc<System>, serve: Serve) -> Result<Self, Error> {
        let failed = |cause| Error::Listen { port, cause };
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(failed)?;
        let port = socket.local_addr().map_err(failed)?.port();
        let connections = Arc::new(Mutex::new(Some(HashMap::new())));
        let (system, open) = (system.clone(), connections.clone());
        let acceptor = Some(thread::spawn(move || accept(&socket, &system, &open, serve)));
        Ok(Self { port, connections, acceptor })
    }
}

fn accept(socket: &TcpListener, system: &Arc<System>, connections: &Connections, serve: Serve) {
    for (number, stream) in socket.incoming().enumerate() {
        let mut guard = connections.lock();
        let Some(open) = guard.as_mut() else { return };
        let Ok(stream) = stream.map(Arc::new) else { continue };
        open.insert(number, stream.clone());
        let (system, connections) = (system.clone(), connections.clone());
        thread::spawn(move || {
            // However a connection ends, even by a hook's panic, the caller must see it close.
            _ = catch_unwind(AssertUnwindSafe(|| serve(&system, &stream)));
            connections.lock().as_mut().map(|open| open.remove(&number));
        });
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut connections = self.connections.lock();
        connections.take().into_iter().flatten().for_each(|(_, stream)| _ = stream.shutdown(Shutdown::Both));
        // Only a connection wakes the thread that waits for one. It holds the port until the lock is free.
        let woken = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok();
        drop(connections);
        self.acceptor.take().filter(|_| woken).map(JoinHandle::join);
    }
}
