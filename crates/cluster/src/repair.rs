//! The requests by which a node that is past a timeout is marked, or replaced.

use http::{Request, header};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use taintgate_gate::{ConditionChange, Latch, TIMED_OUT_REASON};
use taintgate_model::{
    Str,
    object::{Kind, Node, Pod, TaintGate},
    text::printable,
    time::Timestamp,
};

use crate::{
    Api, ApiError, Collection,
    api::{JSON, MERGE_PATCH, ONLY_METADATA},
    page::{PAGE, Page},
    write::MEDIA_TYPE,
};

impl Api {
    /// Changes these conditions of this version of the node. Conditions merge by type, so the others stay.
    pub async fn write_conditions(
        &self,
        node: &Node,
        changes: &[ConditionChange],
        now: Timestamp,
    ) -> Result<(), ApiError> {
        let now = format!("{now:.0}");
        let condition = |change: &ConditionChange| {
            let (status, reason) = match change.timed_out {
                Some(_) => ("True", TIMED_OUT_REASON),
                None => ("False", "TaintGateNotTimedOut"),
            };
            json!({
                "type": change.kind,
                "status": status,
                "reason": reason,
                "message": printable(&change.message),
                "lastTransitionTime": now,
                "lastHeartbeatTime": now,
            })
        };
        let patch = json!({
            "metadata": {"resourceVersion": node.resource_version, "uid": node.uid},
            "status": {"conditions": changes.iter().map(condition).collect::<Vec<_>>()},
        });
        let path = format!("/api/v1/nodes/{}/status?fieldManager=taintgate", node.name);
        let request = Request::patch(path).header(header::ACCEPT, ONLY_METADATA);
        self.submit::<IgnoredAny>(request, MEDIA_TYPE, &patch)
            .await
            .map(drop)
    }

    /// Deletes this version of the node. Any other version, or a namesake, is a 409.
    pub async fn delete_node(&self, node: &Node) -> Result<(), ApiError> {
        let options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "preconditions": {"uid": node.uid, "resourceVersion": node.resource_version},
        });
        let request = Request::delete(format!("/api/v1/nodes/{}", node.name));
        self.submit::<IgnoredAny>(request, JSON, &options)
            .await
            .map(drop)
    }

    /// Gives this version of the gate these `status.replacements`, and returns its next version.
    pub async fn write_latch(
        &self,
        gate: &str,
        version: &str,
        latch: &Latch,
    ) -> Result<Str, ApiError> {
        let path = format!("{}/{gate}/status", Collection::all(Kind::TaintGate).path());
        let patch = json!({"metadata": {"resourceVersion": version}, "status": {"replacements": latch.entries()}});
        let stored: TaintGate = self
            .submit(Request::patch(path), MERGE_PATCH, &patch)
            .await?;
        // The API server drops, without an error, the fields that its CRD does not know.
        if Latch::of(&stored).unwrap_or_default().entries() != latch.entries() {
            let advice = "the gate's status.replacements was not stored; update the TaintGate CRD";
            return Err(ApiError::status(422, advice));
        }
        Ok(stored.resource_version)
    }

    /// The node of this name as it is now. It is listed, so that the controller needs no right to get.
    pub async fn current_node(&self, name: &str) -> Result<Option<Node>, ApiError> {
        let nodes = Collection::all(Kind::Node).with_field("metadata.name", name);
        Ok(self.records(&nodes).await?.pop())
    }

    /// The pods that are bound to the node now.
    pub async fn pods_on(&self, node: &str) -> Result<Vec<Pod>, ApiError> {
        self.records(&Collection::all(Kind::Pod).with_field("spec.nodeName", node))
            .await
    }

    async fn records<T: DeserializeOwned>(
        &self,
        collection: &Collection,
    ) -> Result<Vec<T>, ApiError> {
        let (mut params, mut all) = (collection.list_params(PAGE), Vec::new());
        loop {
            let Page { metadata, items } =
                self.page(collection, &params, self.read_deadline()).await?;
            all.extend(items.into_iter().flatten());
            if metadata.next.is_empty() {
                return Ok(all);
            }
            params.continue_token = Some(metadata.next);
        }
    }

    /// Whether this account may use the verb on nodes, or on a subresource of theirs. Every account may ask.
    pub async fn may_on_nodes(&self, verb: &str, subresource: &str) -> Result<bool, ApiError> {
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": {"verb": verb, "resource": "nodes", "subresource": subresource}},
        });
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        Ok(self.create::<Value>(path, &review).await?["status"]["allowed"] == true)
    }
}
