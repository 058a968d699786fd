//! Reads the TaintGate CRD: whether it is out of date, and whether it is being deleted.

use std::time::Duration;

use serde_json::Value;
use taintgate_cluster::Api;
use taintgate_gate::{GROUP, PLURAL, missing_from_crd};
use taintgate_model::text::some_of;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use crate::logging::DEFAULT;

const INTERVAL: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(10);

fn path() -> String {
    format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{PLURAL}.{GROUP}")
}

/// Whether the CRD is being deleted, and when the request that showed it was sent. It asks until it
/// has an answer, and first pauses if the last answer was yes.
pub(crate) async fn read_deletion(api: &Api, was_terminating: bool) -> (bool, Instant) {
    let mut pause = was_terminating;
    loop {
        if std::mem::replace(&mut pause, true) {
            sleep(POLL).await;
        }
        let asked = Instant::now();
        match timeout(DEADLINE, api.get::<Value>(&path())).await {
            Ok(Ok(crd)) => return (crd["metadata"]["deletionTimestamp"].is_string(), asked),
            // The right to read it is optional. The wait for the gates to be still then stands alone.
            Ok(Err(error)) if matches!(error.code(), Some(403 | 404)) => return (false, asked),
            _ => {}
        }
    }
}

/// Warns while the cluster's CRD is older than this binary. Helm never updates a chart's CRD.
pub(crate) async fn check(api: Api) {
    loop {
        match api
            .get::<Value>(&path())
            .await
            .map(|crd| missing_from_crd(&crd))
        {
            Ok(missing) if missing.is_empty() => {}
            Ok(missing) => {
                let missing = some_of(&missing);
                warn!(target: DEFAULT, "the TaintGate CRD is out of date, and lacks {missing}; run `taintgate crd | kubectl apply --server-side --force-conflicts -f -`");
            }
            // Neither the CRD nor the right to read it is needed.
            Err(error) => debug!(target: DEFAULT, "cannot check the TaintGate CRD: {error}"),
        }
        sleep(INTERVAL).await;
    }
}
