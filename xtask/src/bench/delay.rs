//! A relay on loopback that adds a fixed time to every round trip, and limits nothing else.

use std::{io, thread, time::Duration};

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::client::runtime;

const ROUND_TRIP: Duration = Duration::from_millis(10);

/// Returns the port that leads to `port`.
pub(super) fn start(port: u16) -> Result<u16> {
    let runtime = runtime()?;
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let own = listener.local_addr()?.port();
    let accept = async move {
        while let Ok((near, _)) = listener.accept().await {
            tokio::spawn(async move {
                let far = TcpStream::connect(("127.0.0.1", port)).await?;
                near.set_nodelay(true).and(far.set_nodelay(true))?;
                let (near, far) = (near.into_split(), far.into_split());
                tokio::join!(
                    relay(near.0, far.1, ROUND_TRIP),
                    relay(far.0, near.1, Duration::ZERO)
                );
                io::Result::Ok(())
            });
        }
    };
    thread::spawn(move || runtime.block_on(accept));
    Ok(own)
}

async fn relay(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration) {
    let (sender, mut under_way) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            let _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    };
    let write = async move {
        while let Some((due, bytes)) = under_way.recv().await {
            if due > Instant::now() {
                sleep_until(due).await;
            }
            if to.write_all(&bytes).await.is_err() {
                break;
            }
        }
    };
    tokio::join!(read, write);
}
