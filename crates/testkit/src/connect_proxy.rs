//! An HTTP proxy on loopback that connects every `CONNECT` to one server, whatever host it names.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::AbortHandle,
};

use crate::runtime::RUNTIME;

/// The proxy.
pub struct ConnectProxy {
    /// Its `host:port`.
    pub address: String,
    connections: Arc<AtomicUsize>,
    server: AbortHandle,
}

impl ConnectProxy {
    /// Starts a proxy to the server at this `host:port`.
    pub fn start(upstream: &str) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0"));
        let listener = listener.expect("listen on loopback");
        let address = listener.local_addr().expect("a bound address").to_string();
        let connections = Arc::new(AtomicUsize::new(0));
        let (count, upstream) = (connections.clone(), upstream.to_owned());
        let server = RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::Relaxed);
                tokio::spawn(relay(client, upstream.clone()));
            }
        });
        Self {
            address,
            connections,
            server: server.abort_handle(),
        }
    }

    /// Whether anyone has connected since this was last asked.
    pub fn was_used(&self) -> bool {
        self.connections.swap(0, Ordering::Relaxed) > 0
    }
}

impl Drop for ConnectProxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn relay(client: TcpStream, upstream: String) -> std::io::Result<()> {
    let mut client = BufReader::new(client);
    while client.read_line(&mut String::new()).await? > "\r\n".len() {}
    let mut server = TcpStream::connect(upstream).await?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
