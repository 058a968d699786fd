//! The writes of a drain.

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use taintgate_model::{
    object::{Node, Pod},
    taint::Taint,
    well_known::DRAIN_ANNOTATION,
};

use crate::{Api, ApiError, retry_throttled};

/// What the Eviction API has answered, short of an error.
#[derive(Clone, Debug, PartialEq)]
pub enum Evicted {
    /// The pod is on its way out, or has gone already.
    Yes,
    /// A budget or a webhook does not allow it yet, in these words.
    NotYet(String),
    /// Its namespace is being deleted, and it will go with that.
    WithItsNamespace,
}

fn query(dry_run: bool) -> &'static str {
    if dry_run {
        "?fieldManager=taintgate&dryRun=All"
    } else {
        "?fieldManager=taintgate"
    }
}

fn path_of(pod: &Pod) -> String {
    format!(
        "/api/v1/namespaces/{}/pods/{}",
        pod.state.namespace, pod.state.name
    )
}

impl Api {
    /// Asks for the pod to be evicted, and not a namesake that has taken its place. Follows kubectl's `evictPods`.
    pub async fn evict(
        &self,
        pod: &Pod,
        grace_seconds: Option<i64>,
        dry_run: bool,
    ) -> Result<Evicted, ApiError> {
        let options =
            json!({"gracePeriodSeconds": grace_seconds, "preconditions": {"uid": pod.state.uid}});
        let metadata = json!({"namespace": pod.state.namespace, "name": pod.state.name});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
        let query = if dry_run { "?dryRun=All" } else { "" };
        match self
            .create::<IgnoredAny>(&format!("{}/eviction{query}", path_of(pod)), &eviction)
            .await
        {
            Err(error) if error.code() == Some(429) => Ok(Evicted::NotYet(error.to_string())),
            Err(error) if error.is_namespace_terminating() => Ok(Evicted::WithItsNamespace),
            Err(error) if error.code() == Some(409) && error.to_string().contains("UID") => {
                Ok(Evicted::Yes)
            }
            Err(error) if error.code() == Some(409) => Ok(Evicted::NotYet(error.to_string())),
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(Evicted::Yes),
        }
    }

    /// Sets a node's taints, its cordon and its drain annotation in one write. If the node has changed
    /// since it was read, that is a 409.
    pub async fn write_drain(
        &self,
        node: &Node,
        taints: &[Taint],
        unschedulable: bool,
        record: Option<String>,
        dry_run: bool,
    ) -> Result<(), ApiError> {
        let patch = json!({
            "metadata": {"resourceVersion": node.resource_version, "uid": node.uid, "annotations": {DRAIN_ANNOTATION: record}},
            "spec": {"taints": Some(taints).filter(|all| !all.is_empty()), "unschedulable": unschedulable.then_some(true)},
        });
        self.merge(
            &format!("/api/v1/nodes/{}{}", node.name, query(dry_run)),
            &patch,
        )
        .await
    }

    /// Sets or removes a pod's `pod-template-hash` and its drain annotation in one write.
    pub async fn write_surge(
        &self,
        pod: &Pod,
        hash: Option<&str>,
        record: Option<String>,
        dry_run: bool,
    ) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"uid": pod.state.uid, "labels": {"pod-template-hash": hash}, "annotations": {DRAIN_ANNOTATION: record}}});
        self.merge(&format!("{}{}", path_of(pod), query(dry_run)), &patch)
            .await
    }

    async fn merge(&self, path: &str, patch: &Value) -> Result<(), ApiError> {
        retry_throttled(|| self.patch::<IgnoredAny>(path, patch))
            .await
            .map(drop)
    }
}
