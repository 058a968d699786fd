//! `/debug/krtz` and the "synced" lines: the gate named `istio`, shown as the four collections of
//! Istio's untaint controller, so that Istio's manual applies as written.

use std::collections::BTreeMap;

use axum::{
    extract::{RawQuery, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Serialize, Serializer};
use serde_json::{json, ser::PrettyFormatter};
use taintgate_gate::{Health, ISTIO, Source};
use taintgate_model::object::{Agent, Node};
use tracing::info;

use crate::{
    cache::Cache,
    logging::KRT,
    reconciler::{Reconciler, Shared},
    watch::Watch,
};

const NODES: &str = "node-untaint/nodes";
const PODS: &str = "node-untaint/pods";
const CNI_PODS: &str = "node-untaint/cni-pods";
const READY_CNI_NODES: &str = "node-untaint/ready-cni-nodes";
/// A collection's uid is its place here, from 1.
const COLLECTIONS: [&str; 4] = [NODES, PODS, CNI_PODS, READY_CNI_NODES];

fn sources(cache: &Cache) -> Option<Vec<Source>> {
    let gate = cache.gates.iter().find(|gate| gate.name == ISTIO)?;
    Some(gate.sources(&cache.facts))
}

fn synced(cache: &Cache) -> [bool; 4] {
    let nodes = cache.is_synced(&Watch::Nodes);
    let healthy = |source: &Source| *cache.facts.health(source) == Health::Synced;
    let pods = sources(cache).unwrap_or_default().iter().all(healthy);
    [nodes, pods, pods, nodes && pods]
}

/// Logs each collection's line, once.
#[derive(Default)]
pub(crate) struct Announcer([bool; 4]);

impl Announcer {
    pub(crate) fn announce(&mut self, cache: &Cache) {
        if self.0 == [true; 4] || cache.gates.iter().all(|gate| gate.name != ISTIO) {
            return;
        }
        for (index, synced) in synced(cache).into_iter().enumerate() {
            if synced && !std::mem::replace(&mut self.0[index], true) {
                let name = COLLECTIONS[index];
                match name {
                    NODES | PODS => info!(target: KRT, owner = %name, "{name} synced"),
                    _ => info!(target: KRT, owner = %name, "{name} synced (uid {})", index + 1),
                }
            }
        }
    }
}

#[derive(Serialize)]
struct Collection<'a> {
    name: &'static str,
    state: Contents<'a>,
    uid: usize,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Contents<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    outputs: BTreeMap<String, Object<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_collection: Option<&'static str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    inputs: BTreeMap<String, Input>,
    synced: bool,
}

#[derive(Default, Serialize)]
struct Input {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outputs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dependencies: Vec<&'static str>,
}

/// Becomes JSON only as it is written, so that the page holds one object at a time.
enum Object<'a> {
    Node(&'a Node),
    Pod(&'a Agent),
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = match self {
            Self::Node(node) => json!({
                "metadata": {
                    "name": node.name,
                    "uid": node.uid,
                    "resourceVersion": node.resource_version,
                    "creationTimestamp": node.created,
                    "labels": node.labels,
                },
                "spec": if node.taints.is_empty() { json!({}) } else { json!({"taints": node.taints}) },
                "status": {"nodeInfo": {"bootID": node.boot_id}},
            }),
            Self::Pod(pod) => json!({
                "metadata": {
                    "name": pod.name,
                    "namespace": pod.namespace,
                    "uid": pod.uid,
                    "creationTimestamp": pod.created,
                },
                "spec": {"nodeName": pod.node},
                "status": {"conditions": [{
                    "type": "Ready",
                    "status": if pod.ready { "True" } else { "False" },
                    "lastTransitionTime": pod.ready_since,
                }]},
            }),
        };
        object.serialize(serializer)
    }
}

fn collections(state: &Reconciler) -> Vec<Collection<'_>> {
    let cache = &state.cache;
    let [mut nodes, mut pods, mut cni_pods, mut ready_nodes] =
        synced(cache).map(|synced| Contents {
            synced,
            ..Contents::default()
        });
    cni_pods.input_collection = Some(PODS);
    ready_nodes.input_collection = Some(CNI_PODS);
    nodes.outputs.extend(
        cache
            .nodes
            .values()
            .map(|node| (node.name.to_string(), Object::Node(node))),
    );
    let held: BTreeMap<_, _> = (state.node_verdicts(ISTIO))
        .filter(|(_, kept)| kept.held.is_some())
        .filter_map(|(name, _)| cache.nodes.get_key_value(name))
        .collect();

    let watched = sources(cache)
        .into_iter()
        .flatten()
        .filter_map(|source| match source {
            Source::Pods(query) => cache.facts.pods.get(&query),
            _ => None,
        });
    for pod in watched.flat_map(|by_node| by_node.values().flatten()) {
        let key = format!("{}/{}", pod.namespace, pod.name);
        pods.outputs.insert(key.clone(), Object::Pod(pod));
        let input = cni_pods.inputs.entry(key.clone()).or_default();
        if !pod.ready || pod.terminating {
            continue;
        }
        input.outputs = vec![key.clone()];
        cni_pods.outputs.insert(key.clone(), Object::Pod(pod));
        let input = ready_nodes.inputs.entry(key).or_default();
        input.dependencies = vec![NODES];
        if let Some(node) = held.get(&pod.node) {
            input.outputs = vec![node.name.to_string()];
            ready_nodes
                .outputs
                .insert(node.name.to_string(), Object::Node(node));
        }
    }
    (COLLECTIONS
        .into_iter()
        .zip([nodes, pods, cni_pods, ready_nodes])
        .zip(1..))
    .map(|((name, state), uid)| Collection { name, state, uid })
    .collect()
}

pub(super) async fn page(State(shared): State<Shared>, RawQuery(query): RawQuery) -> Response {
    let keys = query.iter().flat_map(|query| query.split('&'));
    let pretty = keys
        .filter_map(|pair| pair.split('=').next())
        .any(|key| key == "pretty");
    let (state, mut body) = (shared.lock(), Vec::new());
    let collections = collections(&state);
    let written = if pretty {
        let formatter = PrettyFormatter::with_indent(b"    ");
        collections.serialize(&mut serde_json::Serializer::with_formatter(
            &mut body, formatter,
        ))
    } else {
        serde_json::to_writer(&mut body, &collections)
    };
    match written {
        Ok(()) => ([(header::CONTENT_TYPE, "application/json")], body).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
