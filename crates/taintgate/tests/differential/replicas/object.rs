//! Reads Kubernetes objects as plain JSON.

use serde_json::Value;

/// Marks a template, and so its pods, as the successor of another.
pub(super) const REVISION: &str = "example.com/revision";

/// Empty if it is absent.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Zero if it is absent.
pub(super) fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

/// None if it is absent.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Adds to a list, which may be absent.
pub(super) fn push(list: &mut Value, item: Value) {
    *list = items(list).iter().cloned().chain([item]).collect();
}

pub(super) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// The path of its kind in its namespace.
pub(super) fn collection(object: &Value) -> String {
    let (version, kind) = (
        text(&object["apiVersion"]),
        text(&object["kind"]).to_lowercase(),
    );
    let root = if version == "v1" { "api" } else { "apis" };
    let scope = object["metadata"]["namespace"]
        .as_str()
        .map(|name| format!("namespaces/{name}/"));
    let resource = match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    };
    format!("/{root}/{version}/{}{resource}", scope.unwrap_or_default())
}

pub(super) fn path(object: &Value) -> String {
    format!("{}/{}", collection(object), name(object))
}

/// Whether its controller has seen its present spec.
pub(super) fn is_observed(object: &Value) -> bool {
    object["status"]["observedGeneration"] == object["metadata"]["generation"]
}

/// Empty if the pod has none.
pub(super) fn node_of(pod: &Value) -> &str {
    text(&pod["spec"]["nodeName"])
}

pub(super) fn is_gated(pod: &Value) -> bool {
    !items(&pod["spec"]["schedulingGates"]).is_empty()
}

/// The templates from which no ResourceClaim has been made for it.
pub(super) fn unused_templates(pod: &Value) -> Vec<&str> {
    let made = items(&pod["status"]["resourceClaimStatuses"]);
    (items(&pod["spec"]["resourceClaims"]).iter())
        .filter(|own| made.iter().all(|status| status["name"] != own["name"]))
        .filter_map(|own| own["resourceClaimTemplateName"].as_str())
        .collect()
}

/// Whether the scheduler may try it.
pub(super) fn is_queued(pod: &Value) -> bool {
    node_of(pod).is_empty() && !is_gated(pod) && unused_templates(pod).is_empty()
}

pub(super) fn is_running(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running"
}

/// The name of the pod's workload.
pub(super) fn owner(pod: &Value) -> &str {
    text(&pod["metadata"]["labels"]["name"])
}

/// Whether the pod is of the workload's present template.
pub(super) fn is_current(pod: &Value, workload: &Value) -> bool {
    let template = &workload["spec"]["template"];
    owner(pod) == name(workload)
        && pod["metadata"]["annotations"][REVISION] == template["metadata"]["annotations"][REVISION]
}
