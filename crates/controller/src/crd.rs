//! Warns while the cluster's CRD is older than this binary. Helm never updates a chart's CRD.

use std::time::Duration;

use serde_json::Value;
use taintgate_cluster::Api;
use taintgate_core::{
    gate::{GROUP, PLURAL, missing_from_crd},
    text::some_of,
};
use tokio::time::sleep;
use tracing::{debug, warn};

use crate::logging::DEFAULT;

const INTERVAL: Duration = Duration::from_secs(600);

pub(crate) async fn check(api: Api) {
    let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{PLURAL}.{GROUP}");
    loop {
        match api
            .get::<Value>(&path)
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
