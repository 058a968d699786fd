//! A Service, and the EndpointSlices that say which pods it sends traffic to.

use serde::Deserialize;

use crate::{Str, de::or_default, labels::Labels, object::metadata::ObjectMeta};

/// What is kept of a Service.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Service {
    /// Its metadata.
    pub metadata: ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    spec: ServiceSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct ServiceSpec {
    selector: Labels,
    #[serde(rename = "type")]
    kind: Option<Str>,
}

impl Service {
    /// The labels that it selects pods by, if it selects one that has these.
    pub fn selecting(&self, labels: &Labels) -> Option<&Labels> {
        let ServiceSpec { selector, kind } = &self.spec;
        let has_endpoints = !selector.is_empty() && kind.as_deref() != Some("ExternalName");
        (has_endpoints
            && selector
                .iter()
                .all(|(key, value)| labels.get(key) == Some(value)))
        .then_some(selector)
    }
}

/// What is kept of an EndpointSlice.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct EndpointSlice {
    /// Its metadata.
    pub metadata: ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    endpoints: Vec<Endpoint>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Endpoint {
    #[serde(deserialize_with = "or_default")]
    conditions: Conditions,
    #[serde(deserialize_with = "or_default")]
    target_ref: Target,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
struct Conditions {
    ready: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Target {
    name: Str,
}

impl EndpointSlice {
    /// The names of its pods that take traffic, if it belongs to this Service.
    pub fn ready_pods_of(&self, service: &str) -> impl Iterator<Item = &Str> {
        let is_own = self.metadata.labels.get("kubernetes.io/service-name") == Some(service);
        let ready = self
            .endpoints
            .iter()
            .filter(move |own| is_own && own.conditions.ready != Some(false));
        ready.map(|own| &own.target_ref.name)
    }
}
