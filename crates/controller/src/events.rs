//! Sends events from a bounded queue, one at a time, standing back while taints wait.

use std::time::Duration;

use taintgate_cluster::{Api, Backoff, NodeEvent};
use tokio::{sync::mpsc, time::sleep};
use tracing::warn;

use crate::{logging::DEFAULT, reconciler::Shared};

/// Enough for every node of the largest cluster to be released at once, twice over.
pub(crate) const CAPACITY: usize = 10_000;
const ATTEMPTS: usize = 8;
/// An event waits for a lull at most this many times, so that a backlog cannot starve it.
const PATIENCE: (usize, Duration) = (20, Duration::from_millis(50));

/// Returns once `stop` has come and the queue is empty.
pub(crate) async fn send(
    api: Api,
    identity: String,
    mut queue: mpsc::Receiver<NodeEvent>,
    shared: Shared,
    stop: impl Future<Output = ()>,
) {
    let mut stop = std::pin::pin!(stop);
    let mut last_error = None;
    loop {
        let event = tokio::select! {
            biased;
            Some(event) = queue.recv() => event,
            () = &mut stop => return,
        };
        for _ in 0..PATIENCE.0 {
            if !shared.lock().is_busy() {
                break;
            }
            sleep(PATIENCE.1).await;
        }
        let mut backoff = Backoff::default();
        for attempt in 1..=ATTEMPTS {
            let Err(error) = api.record(&event, &identity).await else {
                break;
            };
            if attempt < ATTEMPTS && !error.is_denial() {
                sleep(backoff.after(&error)).await;
                continue;
            }
            shared.lock().reporter.counters.events_dropped += 1;
            if last_error.replace(error.code()) != Some(error.code()) {
                let reason =
                    error.with_advice("create on events.events.k8s.io in the namespace default");
                warn!(target: DEFAULT, "cannot record events: {reason}");
            }
            break;
        }
    }
}
