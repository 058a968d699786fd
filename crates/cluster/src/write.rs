//! The one guarded write by which taints change.

use serde::Deserialize;
use serde_json::json;
use taintgate_core::{Str, decision::STATE_ANNOTATION, object::Node, taint::Taint};

use crate::{Api, ApiError};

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
            path: format!("/api/v1/nodes/{}?fieldManager=taintgate", node.name),
            version: node.resource_version.clone(),
            patch,
        }
    }

    /// The version of the node that the write replaces.
    pub fn version(&self) -> &Str {
        &self.version
    }
}

#[derive(Deserialize)]
pub(crate) struct Versioned {
    pub(crate) metadata: Version,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Version {
    pub(crate) resource_version: String,
    /// In a list's metadata: where the next page starts.
    #[serde(rename = "continue")]
    pub(crate) next: String,
}

impl Api {
    /// Sends the write, once.
    pub async fn write_node(&self, write: &NodeWrite) -> Result<(), ApiError> {
        let written: Versioned = self.patch(&write.path, &write.patch).await?;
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
