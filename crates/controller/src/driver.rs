//! The loop that connects the synchronous reconciler to watches, writes, timers and the Lease.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use taintgate_cluster::{Api, ApiError};
use tokio::{
    sync::mpsc,
    time::{sleep_until, timeout},
};
use tracing::{info, warn};

use crate::{
    clock::Now,
    crd,
    http::krtz::Announcer,
    leader::Leadership,
    logging::{CONTROLLERS, DEFAULT},
    reconciler::{Reconciler, Shared},
    watch::Watch,
    watches::{Message, Watches},
    write::Write,
};

/// How many updates may wait. A full channel holds the watches back.
const BACKLOG: usize = 256;
/// On shutdown, how long writes in flight get to finish.
const DRAIN: Duration = Duration::from_millis(500);

/// Runs until `shutdown`, and returns with no write under way.
pub(crate) async fn drive(
    api: Api,
    shared: &Shared,
    mut leadership: Leadership,
    ready: Arc<AtomicBool>,
    shutdown: impl Future<Output = ()>,
) {
    let (sender, mut updates) = mpsc::channel::<Message>(BACKLOG);
    let mut watches = Watches::new(api.clone(), sender);
    let (mut writes, mut announcer) = (FuturesUnordered::new(), Announcer::default());
    let mut shutdown = pin!(shutdown);
    let (mut received, mut crd_reads) = (None, FuturesUnordered::new());
    loop {
        let alarm = {
            let mut state = shared.lock();
            // Everything that has arrived is taken in before any write is decided.
            let waiting = std::iter::from_fn(|| updates.try_recv().ok());
            for (serial, update) in received.take().into_iter().chain(waiting) {
                if watches.is_current(serial) {
                    state.apply(update, Now::read());
                    watches.follow(&state.cache);
                }
            }
            watches.follow(&state.cache);
            announcer.announce(&state.cache);
            if !ready.load(Ordering::Relaxed) && state.cache.is_ready() {
                ready.store(true, Ordering::Relaxed);
                announce_start(&state);
            }
            let now = Now::read();
            state.set_leading(leadership.holds(), now);
            state.wake(now);
            if state.orders_relist() {
                watches.restart(&Watch::Nodes);
            }
            if state.awaits_the_crd() && crd_reads.is_empty() {
                crd_reads.push(crd::read_deletion(&api, state.cache.facts.crd_terminating));
            }
            writes.extend(
                std::iter::from_fn(|| state.next_write(now)).map(|write| send(&api, write)),
            );
            state.next_alarm()
        };
        let alarm = async {
            match alarm {
                Some(at) => sleep_until(at).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = &mut shutdown => break,
            Some((write, result)) = writes.next() => shared.lock().finish(write, result, Now::read()),
            Some((terminating, asked)) = crd_reads.next() => {
                shared.lock().crd_was_read(terminating, asked, Now::read());
            }
            message = updates.recv() => received = message,
            () = leadership.changed() => {}
            () = alarm => {}
        }
    }
    let drain = async {
        while let Some((write, result)) = writes.next().await {
            shared.lock().finish(write, result, Now::read());
        }
    };
    let _ = timeout(DRAIN, drain).await;
    shared.lock().set_leading(false, Now::read());
    info!(target: CONTROLLERS, controller = %"untaint nodes", "stopped");
}

async fn send(api: &Api, write: Write) -> (Write, Result<(), ApiError>) {
    let result = write
        .withdrawn
        .run_until_cancelled(api.write_node(&write.request))
        .await;
    (write, result.unwrap_or(Err(ApiError::Cancelled)))
}

fn announce_start(state: &Reconciler) {
    info!(target: CONTROLLERS, controller = %"untaint nodes", "starting");
    if state.cache.gates.is_empty() {
        warn!(target: DEFAULT, "there are no gates yet, so no taint will be lifted; apply a TaintGate or pass --istio");
    }
}
