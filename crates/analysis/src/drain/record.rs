//! The annotation in which a drain keeps what it has done to a node or a pod.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use taintgate_model::{
    Str,
    object::{Node, Pod},
    time::Timestamp,
    well_known::DRAIN_ANNOTATION as ANNOTATION,
};

const VERSION: u32 = 1;

/// How far a node has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// It waits for its batch.
    #[default]
    Queued,
    /// Its pods are leaving, or their replacements are not Ready yet.
    Emptying,
    /// It is empty and shut.
    Empty,
    /// The command of `--exec` is running for it.
    Running,
    /// The command has succeeded, and the node is not yet Ready with its gates open.
    Returning,
    /// It has been given back, and other nodes of the same drain have not.
    Done,
}

/// On a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeRecord {
    /// How far it has got.
    pub phase: Phase,
    /// Whether it was the drain that cordoned it.
    pub cordoned: bool,
    /// What each workload had before its pods left, by `namespace/Kind/name`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub before: BTreeMap<Str, PodCounts>,
    /// Its boot ID before the command ran.
    #[serde(default, rename = "bootID", skip_serializing_if = "Option::is_none")]
    pub boot_id: Option<Str>,
    /// The process that runs the command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<Str>,
    /// That process counts this up, to show that it lives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heartbeat: Option<u64>,
    /// A digest of the command, which may itself hold a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Str>,
    /// A digest of the names of all the drain's nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub targets: Option<Str>,
}

/// How many of a workload's pods are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PodCounts {
    /// Those that have a node.
    pub bound: usize,
    /// Those that are Ready.
    pub ready: usize,
    /// Those that are not, with a node or without.
    pub unready: usize,
}

/// On a pod that its ReplicaSet has been made to let go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SurgeRecord {
    /// Its Deployment's name.
    pub deployment: Str,
    /// The label that was taken off.
    pub pod_template_hash: Str,
    /// How many Ready pods the Deployment had, this one included.
    pub ready: usize,
    /// When that was.
    pub since: Timestamp,
}

/// An annotation cannot be understood.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RecordError {
    /// It has a later version.
    #[error(
        "the annotation {ANNOTATION} of {0} has version {1}, from a newer taintgate; use that release to finish or undo its drain"
    )]
    Newer(String, u64),
    /// It is not what any version writes.
    #[error(
        "the annotation {ANNOTATION} of {0} is damaged: {1}. Check the object by hand, and then remove the annotation with `kubectl annotate {0} {ANNOTATION}-`"
    )]
    Damaged(String, String),
}

fn parse<T: DeserializeOwned>(
    text: Option<&str>,
    object: impl Fn() -> String,
) -> Result<Option<T>, RecordError> {
    #[derive(Deserialize)]
    struct Version {
        version: u64,
    }
    let Some(text) = text else { return Ok(None) };
    let damaged = |error: serde_json::Error| RecordError::Damaged(object(), error.to_string());
    match serde_json::from_str::<Version>(text)
        .map_err(damaged)?
        .version
    {
        0 => Err(RecordError::Damaged(
            object(),
            "there is no version 0".into(),
        )),
        version if version > VERSION.into() => Err(RecordError::Newer(object(), version)),
        _ => serde_json::from_str(text).map(Some).map_err(damaged),
    }
}

fn text(record: &impl Serialize) -> String {
    let mut value = serde_json::json!(record);
    value["version"] = VERSION.into();
    value.to_string()
}

impl NodeRecord {
    /// The node's, if it has one.
    pub fn of(node: &Node) -> Result<Option<Self>, RecordError> {
        parse(node.drain.as_deref(), || format!("node/{}", node.name))
    }

    /// As the annotation's value.
    pub fn text(&self) -> String {
        text(self)
    }
}

impl SurgeRecord {
    /// The pod's, if it has one.
    pub fn of(pod: &Pod) -> Result<Option<Self>, RecordError> {
        parse(pod.drain.as_deref(), || {
            format!("pod/{} -n {}", pod.state.name, pod.state.namespace)
        })
    }

    /// As the annotation's value.
    pub fn text(&self) -> String {
        text(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn version_1_opens_whole() {
        let [node, pod]: [Value; 2] =
            serde_json::from_str(include_str!("../../tests/fixtures/drain-v1.json")).unwrap();
        let written = [
            parse::<NodeRecord>(Some(&node.to_string()), String::new)
                .unwrap()
                .unwrap()
                .text(),
            parse::<SurgeRecord>(Some(&pod.to_string()), String::new)
                .unwrap()
                .unwrap()
                .text(),
        ];
        assert_eq!(written, [node.to_string(), pod.to_string()]);
    }

    #[test]
    fn what_is_damaged_or_newer_is_refused() {
        for (text, expected) in [
            ("{", "damaged"),
            (r#"{"version":1}"#, "damaged"),
            (
                r#"{"version":1,"phase":"Later","cordoned":true}"#,
                "damaged",
            ),
            (r#"{"version":2}"#, "newer"),
        ] {
            let error = parse::<NodeRecord>(Some(text), || "node/n".into())
                .unwrap_err()
                .to_string();
            assert!(
                error.contains(expected) && error.contains("node/n"),
                "{error}"
            );
        }
    }
}
