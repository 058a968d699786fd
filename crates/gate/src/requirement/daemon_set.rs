//! `daemonSet`: an agent that is known by its DaemonSet.

use schemars::JsonSchema;
use serde::Deserialize;
use taintgate_model::{Str, object::Workload, syntax};

use crate::{
    cause::{AgentId, Cause},
    facts::Facts,
    inspection::{Check, Inspection},
    requirement::kind::{RequirementCheck, RequirementKind},
    schema,
    source::{PodQuery, Source},
    validate::{Checked, decode, ensure, namespace},
};

pub(super) const KIND: RequirementKind = RequirementKind {
    field: "daemonSet",
    description: "This DaemonSet has a Ready pod on the node. If it is missing or cannot run there, the node\nis held.",
    usage: "{namespace, name}",
    holds_when: "One pod owned by that DaemonSet counts on the node",
    schema: |generator| generator.subschema_for::<Spec>(),
    read: |field, value| Ok(Box::new(read(field, decode(field, value)?)?)),
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Spec {
    /// The DaemonSet's namespace.
    #[schemars(transform = schema::namespace)]
    namespace: Str,
    /// The DaemonSet's name.
    #[schemars(transform = schema::object_name)]
    name: Str,
}

#[derive(Debug)]
struct NamedDaemonSet {
    source: Source,
    /// `namespace/name`.
    id: Str,
}

fn read(field: &str, spec: Spec) -> Checked<NamedDaemonSet> {
    namespace(&format!("{field}.namespace"), &spec.namespace)?;
    let named = syntax::is_subdomain(&spec.name);
    ensure(
        named,
        &format!("{field}.name"),
        "must be the name of a DaemonSet",
    )?;
    Ok(NamedDaemonSet {
        id: format!("{}/{}", spec.namespace, spec.name).into(),
        source: Source::DaemonSets(Some(spec.namespace)),
    })
}

impl RequirementCheck for NamedDaemonSet {
    fn check(&self, inspection: &Inspection<'_>) -> Check {
        Check::of(|| {
            inspection.synced(self.source.clone())?;
            let set = inspection
                .facts
                .daemon_set(&self.id)
                .filter(|set| !set.terminating);
            let set = set.ok_or_else(|| Cause::NoDaemonSet(self.id.clone()))?;
            inspection.daemon_set(set, inspection.pods(&PodQuery::of(set))?)
        })
    }

    fn sources(&self, facts: &Facts) -> Vec<Source> {
        let pods = facts
            .daemon_set(&self.id)
            .map(PodQuery::of)
            .map(Source::Pods);
        [self.source.clone()].into_iter().chain(pods).collect()
    }

    fn agent(&self) -> Option<AgentId> {
        Some(AgentId::DaemonSet(self.id.clone()))
    }

    fn may_await(&self, workload: &Workload) -> bool {
        workload
            .daemon_set
            .as_ref()
            .is_some_and(|set| set.id == self.id)
    }
}
