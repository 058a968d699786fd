//! Writes each `timeout.condition`.

use std::time::Duration;

use futures::{StreamExt, stream::FuturesUnordered};
use taintgate_cluster::Api;
use tokio::time::sleep;

use crate::{clock::Now, leader::Leadership, reconciler::Shared};

const POLL: Duration = Duration::from_millis(250);
const AT_ONCE: usize = 8;

pub(super) async fn write_conditions(api: &Api, shared: &Shared, leadership: &Leadership) {
    let mut writes = FuturesUnordered::new();
    loop {
        while writes.len() < AT_ONCE && leadership.holds() {
            let (state, now) = (&mut *shared.lock(), Now::read());
            let next = (state.may_repair())
                .then(|| state.repairs.start_conditions(&state.cache.nodes, now.mono));
            let Some((node, changes)) = next.flatten() else {
                break;
            };
            writes.push(async move {
                let result = leadership
                    .while_it_holds(api.write_conditions(&node, &changes, now.wall))
                    .await;
                (node, changes, result)
            });
        }
        tokio::select! {
            Some((node, changes, result)) = writes.next() => {
                let (mut state, now) = (shared.lock(), Now::read());
                let first_refusal = state.repairs.finish_conditions(&node, &result, now.mono);
                state.reporter.conditions_finished(&node, &changes, &result, first_refusal, now);
            }
            () = sleep(POLL) => {}
        }
    }
}
