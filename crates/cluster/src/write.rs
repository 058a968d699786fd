//! The one guarded write by which taints change.

use http::{Request, header};
use serde_json::json;
use taintgate_gate::STATE_ANNOTATION;
use taintgate_model::{Str, object::Node, taint::Taint};

use crate::{
    Api, ApiError,
    api::{ONLY_METADATA, Versioned},
};

/// Of the three kinds of patch, this one costs the API server least.
pub(crate) const MEDIA_TYPE: &str = "application/strategic-merge-patch+json";
/// The patch's fields are ours and fixed, and looking for unknown ones costs the server a tenth more.
const QUERY: &str = "fieldManager=taintgate&fieldValidation=Ignore";

/// A new list of taints for a node, valid only for the version that it was decided on.
#[derive(Clone, Debug)]
pub struct NodeWrite {
    path: String,
    version: Str,
    pub(crate) patch: serde_json::Value,
}

impl NodeWrite {
    /// Gives `node` these taints and this state annotation.
    ///
    /// `spec.taints` is an atomic list, so any patch replaces it whole. The `resourceVersion` is
    /// what keeps another writer's taint from being lost or revived, and makes a conflict a 409.
    pub fn new(node: &Node, taints: &[Taint], state: Option<&Str>) -> Self {
        let mut patch = json!({
            "metadata": {"resourceVersion": node.resource_version, "uid": node.uid},
        });
        if taints != node.taints {
            patch["spec"] = json!({"taints": taints});
        }
        if state != node.state.as_ref() {
            patch["metadata"]["annotations"] = json!({STATE_ANNOTATION: state});
        }
        Self {
            path: format!("/api/v1/nodes/{}?{QUERY}", node.name),
            version: node.resource_version.clone(),
            patch,
        }
    }

    /// The version of the node that the write replaces.
    pub fn version(&self) -> &Str {
        &self.version
    }
}

impl Api {
    /// Sends the write, once.
    pub async fn write_node(&self, write: &NodeWrite) -> Result<(), ApiError> {
        let request = Request::patch(&write.path).header(header::ACCEPT, ONLY_METADATA);
        let written: Versioned = self.submit(request, MEDIA_TYPE, &write.patch).await?;
        if written.metadata.resource_version == write.version {
            // Waiting for this write to show in a watch would be waiting for ever.
            return Err(ApiError::status(
                422,
                "the write was accepted, but changed nothing",
            ));
        }
        Ok(())
    }
}
