//! Asks the API server whether the controller has the rights that its gates need, so that a gate can
//! say what is missing before any node times out.

use std::{collections::BTreeSet, time::Duration};

use taintgate_cluster::{Api, ApiError};
use tokio::time::{Instant, sleep};
use tracing::{debug, warn};

use crate::{logging::DEFAULT, reconciler::Shared, rights::Right};

const POLL: Duration = Duration::from_millis(250);
/// How long an answer stands: one that lacks a right, and one that does not.
const LIFETIME: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(60)];

pub(super) async fn review_rights(api: &Api, shared: &Shared) {
    let (mut asked, mut expires) = (BTreeSet::new(), Instant::now());
    loop {
        sleep(POLL).await;
        let needed: BTreeSet<Right> = (shared.lock().cache.gates.iter())
            .flat_map(Right::needed_by)
            .collect();
        if needed == asked && Instant::now() < expires {
            continue;
        }
        let answer = missing_among(api, &needed).await;
        let complete = answer.as_ref().is_ok_and(BTreeSet::is_empty);
        (asked, expires) = (needed, Instant::now() + LIFETIME[usize::from(complete)]);
        match answer {
            Ok(missing) => {
                let mut state = shared.lock();
                for right in missing.iter().filter(|right| !state.repairs.lacks(**right)) {
                    warn!(target: DEFAULT, "{}", right.advice());
                }
                state.revision += u64::from(state.repairs.set_missing_rights(missing));
            }
            // The request itself will then be refused, and say so.
            Err(error) => debug!(target: DEFAULT, "cannot review the controller's rights: {error}"),
        }
    }
}

async fn missing_among(api: &Api, rights: &BTreeSet<Right>) -> Result<BTreeSet<Right>, ApiError> {
    let mut missing = BTreeSet::new();
    for right in rights {
        let (verb, subresource) = right.access();
        if !api.may_on_nodes(verb, subresource).await? {
            missing.insert(*right);
        }
    }
    Ok(missing)
}
