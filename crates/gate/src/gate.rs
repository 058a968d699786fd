//! A gate as decisions see it.

use serde::Deserialize;
use serde_json::{Value, json};
use taintgate_model::{
    Str,
    object::{TaintGate, Workload},
    selector::Selector,
    taint::{Effect, Taint},
    time::Timestamp,
};

use crate::{
    facts::Facts,
    latch::Tripped,
    names::ISTIO,
    policy::{Policy, Retaint, Timeout},
    requirement::{Requirement, kind::RequirementCheck},
    selector::{SelectorSpec, selector},
    source::Source,
    spec::Trigger,
    validate::{InvalidGate, taint_key},
};

/// A gate, stored or built in.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    /// `metadata.name`.
    pub name: Str,
    /// Empty for a gate that is not stored in a cluster.
    pub uid: Str,
    /// `metadata.creationTimestamp`.
    pub created: Option<Timestamp>,
    /// Whether it has been deleted, and waits for a finalizer.
    pub terminating: bool,
    /// The key that it lifts. Only an invalid gate can lack one.
    pub key: Option<Str>,
    /// The effect that it lifts; `None` for all.
    pub effect: Option<Effect>,
    /// Its nodes.
    pub node_selector: Selector,
    /// Whether it only reports.
    pub dry_run: bool,
    /// The annotation `taintgate.dev/release-until`, or its text if that is no time.
    pub release_until: Option<Result<Timestamp, Str>>,
    /// When it opens a node. A gate that cannot be understood opens none.
    pub policy: Result<Policy, InvalidGate>,
}

/// Istio's gate: `key` goes once a pod labelled `k8s-app=istio-cni-node` is live in `namespace`.
pub fn istio_gate(namespace: &str, key: &str) -> TaintGate {
    let agent = json!({"matchLabels": {"k8s-app": "istio-cni-node"}});
    TaintGate {
        name: ISTIO.into(),
        spec: json!({
            "taint": {"key": key},
            "requires": [{"pod": {"namespace": namespace, "selector": agent}}],
        }),
        ..TaintGate::default()
    }
}

impl From<&TaintGate> for Gate {
    fn from(stored: &TaintGate) -> Self {
        let release_until = stored.release_until.clone();
        Self {
            uid: stored.uid.clone(),
            created: stored.created,
            terminating: stored.terminating,
            release_until: release_until.map(|text| text.parse().map_err(|_| text)),
            ..Self::from_spec(&stored.name, &stored.spec)
        }
    }
}

impl Gate {
    /// The gate that a TaintGate's `spec` describes.
    ///
    /// The taint and the nodes are read apart from the rest, so that an invalid gate still holds
    /// them. What cannot be read of those widens the hold: to every effect, or to every node.
    pub fn from_spec(name: &str, spec: &Value) -> Self {
        let text = |pointer| spec.pointer(pointer)?.as_str().map(Str::from);
        let nodes = SelectorSpec::deserialize(&spec["nodeSelector"]).ok();
        Self {
            name: name.into(),
            uid: Str::default(),
            created: None,
            terminating: false,
            key: text("/taint/key").filter(|key| taint_key("", key).is_ok()),
            effect: (text("/taint/effect").map(Effect::from))
                .filter(|effect| !matches!(effect, Effect::Other(_))),
            node_selector: selector("", nodes).unwrap_or_default(),
            dry_run: spec["dryRun"] == true,
            release_until: None,
            policy: Policy::read(spec),
        }
    }

    /// Whether this is the taint that nodes register with.
    pub fn is_startup_taint(&self, taint: &Taint) -> bool {
        self.key.as_ref() == Some(&taint.key)
            && self.effect.as_ref().is_none_or(|e| *e == taint.effect)
    }

    /// The keys that it has a say in: the one that it lifts, and the one that it adds.
    pub fn keys(&self) -> impl Iterator<Item = &Str> {
        let added = self.retaint().map(|retaint| &retaint.taint.key);
        self.key.iter().chain(added).filter(|_| !self.dry_run)
    }

    /// How long the gate may hold a node, if there is a limit.
    pub fn timeout(&self) -> Option<&Timeout> {
        self.policy.as_ref().ok()?.timeout.as_ref()
    }

    /// `timeout.maxReplaced`, if the gate replaces nodes.
    pub fn max_replaced(&self) -> Option<usize> {
        self.timeout()?.max_replaced
    }

    /// The pools in which it has reached that.
    pub fn tripped(&self, facts: &Facts) -> Vec<Tripped> {
        let latch = facts.latches.get(&self.name).zip(self.max_replaced());
        latch
            .map(|(latch, max)| latch.tripped(max))
            .unwrap_or_default()
    }

    /// The type of the Node condition that the gate writes. A dry run writes none.
    pub fn written_condition(&self) -> Option<&Str> {
        self.timeout()?.condition.as_ref().filter(|_| !self.dry_run)
    }

    /// How the gate taints nodes again, if it does.
    pub fn retaint(&self) -> Option<&Retaint> {
        self.policy.as_ref().ok()?.retaint.as_ref()
    }

    /// Whether the gate taints nodes again on this trigger.
    pub fn retaints_on(&self, trigger: Trigger) -> bool {
        self.retaint().is_some_and(|r| r.when.contains(&trigger))
    }

    /// The end of an emergency release that is in force.
    pub fn released_until(&self, now: Timestamp) -> Option<Timestamp> {
        let until = *self.release_until.as_ref()?.as_ref().ok()?;
        (now < until && self.policy.is_ok()).then_some(until)
    }

    /// Every check that its requirements make, with each `anyOf` replaced by its alternatives.
    pub fn checks(&self) -> impl Iterator<Item = &dyn RequirementCheck> {
        let requires = self.policy.iter().flat_map(|policy| &policy.requires);
        requires.flat_map(Requirement::alternatives)
    }

    /// What the gate is judged from. A named DaemonSet's pods join once it is known.
    pub fn sources(&self, facts: &Facts) -> Vec<Source> {
        self.checks()
            .flat_map(|check| check.sources(facts))
            .collect()
    }

    /// Whether this is a DaemonSet whose pod the gate waits for, on some node.
    pub fn may_await(&self, workload: &Workload) -> bool {
        self.checks().any(|check| check.may_await(workload))
    }
}
