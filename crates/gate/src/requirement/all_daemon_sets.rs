//! `allDaemonSets`: every agent that belongs on the node.

use schemars::JsonSchema;
use serde::Deserialize;
use taintgate_model::{
    Str,
    object::{DaemonSet, Workload},
    selector::Selector,
    syntax,
};

use crate::{
    cause::Cause,
    facts::Facts,
    inspection::{Check, Inspection, Met},
    requirement::kind::{RequirementCheck, RequirementKind},
    schema,
    selector::{SelectorSpec, selector},
    source::{PodQuery, Source},
    validate::{Checked, decode, ensure, namespace},
};

pub(super) const KIND: RequirementKind = RequirementKind {
    field: "allDaemonSets",
    description: "Every DaemonSet that belongs on the node and tolerates this gate's taint has a Ready pod\nthere. If there is none, the node is held.",
    usage: "{namespaces, selector, exclude}",
    holds_when: "One pod of each [discovered](#daemonsets) DaemonSet counts on the node. All three are optional; `exclude` lists `namespace/name`",
    schema: |generator| generator.subschema_for::<Spec>(),
    read: |field, value| Ok(Box::new(read(field, decode(field, value)?)?)),
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Spec {
    /// Look only in these namespaces. Absent or empty: in all.
    #[schemars(length(max = 256), transform = schema::namespaces)]
    namespaces: Option<Vec<Str>>,
    /// Look only at DaemonSets with these labels (their own, not their pods').
    selector: Option<SelectorSpec>,
    /// DaemonSets not to wait for, each as namespace/name.
    #[schemars(length(max = 256), transform = schema::object_ids)]
    exclude: Option<Vec<Str>>,
}

#[derive(Debug)]
struct AllDaemonSets {
    /// Empty for all.
    namespaces: Vec<Str>,
    selector: Selector,
    exclude: Vec<Str>,
}

fn read(field: &str, spec: Spec) -> Checked<AllDaemonSets> {
    let namespaces = spec.namespaces.unwrap_or_default();
    for name in &namespaces {
        namespace(&format!("{field}.namespaces"), name)?;
    }
    let exclude = spec.exclude.unwrap_or_default();
    let is_id = |id: &Str| {
        (id.split_once('/'))
            .is_some_and(|(space, name)| syntax::is_namespace(space) && syntax::is_subdomain(name))
    };
    let rule = "must list DaemonSets as namespace/name";
    ensure(exclude.iter().all(is_id), &format!("{field}.exclude"), rule)?;
    Ok(AllDaemonSets {
        namespaces,
        selector: selector(&format!("{field}.selector"), spec.selector)?,
        exclude,
    })
}

impl AllDaemonSets {
    /// Whether the DaemonSet is within its scope, on whichever nodes.
    fn considers(&self, set: &DaemonSet) -> bool {
        !set.terminating
            && (self.namespaces.is_empty() || self.namespaces.contains(&set.namespace))
            && self.selector.matches(&set.labels)
            && !self.exclude.contains(&set.id)
    }

    fn discover(&self, inspection: &Inspection<'_>) -> Met<Check> {
        inspection.synced(Source::DaemonSets(None))?;
        let (node, pods) = (inspection.node, inspection.pods(&PodQuery::DISCOVERY)?);
        let belongs = |set: &&DaemonSet| {
            let shuts_out =
                |taint| set.placement.is_blocked_by(taint) && !(inspection.is_passing)(taint);
            self.considers(set) && set.placement.selects(node) && !node.taints.iter().any(shuts_out)
        };
        let sets = inspection.facts.daemon_sets(&None).filter(belongs);
        let (behind, awaited): (Vec<_>, Vec<_>) = sets.partition(|set| {
            inspection
                .own_taints
                .iter()
                .any(|t| set.placement.is_blocked_by(t))
        });
        let lacking = awaited
            .iter()
            .filter_map(|set| inspection.daemon_set(set, pods).err());
        let nothing = awaited.is_empty().then_some(Cause::NothingDiscovered);
        Ok(Check {
            unmet: lacking.map(|cause| *cause).chain(nothing).collect(),
            behind_gate: behind.iter().map(|set| set.id.clone()).collect(),
        })
    }
}

impl RequirementCheck for AllDaemonSets {
    fn check(&self, inspection: &Inspection<'_>) -> Check {
        self.discover(inspection)
            .unwrap_or_else(|cause| Check::of(|| Err(cause)))
    }

    fn sources(&self, _: &Facts) -> Vec<Source> {
        vec![Source::DaemonSets(None), Source::Pods(PodQuery::DISCOVERY)]
    }

    fn may_await(&self, workload: &Workload) -> bool {
        workload
            .daemon_set
            .as_ref()
            .is_some_and(|set| self.considers(set))
    }
}
