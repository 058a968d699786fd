//! Plays whoever applies, edits and deletes the gates.

use std::{thread, time::Duration};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use taintgate_testkit::{Api, eventually_within};

use crate::{
    objects::{GATE_PREFIX, RELEASE_UNTIL, REPLACE_KEY, REPLACE_LABEL},
    random::{ShuffledCycle, millis, pick},
    stop::StopSignal,
};

const SINGLES: [&str; 3] = ["mesh", "gpu", "burn-in"];
/// These come and go together, as the gates of one file do.
const PAIR: [&str; 2] = ["left", "right"];
/// It goes only with the CRD, since any change of its spec lets it delete more nodes.
const REPLACER: &str = "replace";
const GATES: &str = "/apis/taintgate.dev/v1alpha1/taintgates";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/// Long enough for the API server to restart on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, Debug)]
enum Act {
    /// One gate is edited, deleted, made a dry run or released, and the last such one is restored.
    ChangeGate,
    /// `kubectl delete -f`, and later `kubectl apply -f`.
    ReplacePair,
    /// The CRD goes, and all gates with it. Then everything is applied again.
    ReplaceCrd,
}

pub(crate) struct GateChurn {
    api: Api,
    rng: Rng,
    crd: Value,
    /// The gate that was last changed.
    changed: &'static str,
}

impl GateChurn {
    /// Stores the gates.
    pub(crate) fn new(api: Api, rng: Rng) -> Self {
        let stored = api.get(&format!("{CRDS}/taintgates.taintgate.dev"));
        let mut gates = Self {
            crd: json!({"metadata": {"name": stored["metadata"]["name"]}, "spec": stored["spec"]}),
            api,
            rng,
            changed: SINGLES[0],
        };
        gates.apply(&SINGLES);
        gates.apply(&PAIR);
        gates.apply(&[REPLACER]);
        gates
    }

    /// Acts until the end, with pauses in which the gates are still for long enough to open nodes.
    pub(crate) fn churn(&mut self, end: &StopSignal) {
        let (change, pair) = (Act::ChangeGate, Act::ReplacePair);
        let mut cycle = ShuffledCycle::starting_in_order(&[
            pair,
            change,
            change,
            Act::ReplaceCrd,
            change,
            pair,
            change,
        ]);
        while let Some(act) = cycle.next(&mut self.rng, end) {
            end.wait(&mut self.rng, 1000..7000);
            match act {
                Act::ChangeGate => self.change_gate(),
                Act::ReplacePair => {
                    self.one_by_one(&PAIR, |gates, name| {
                        gates.delete(&format!("{GATES}/{name}"))
                    });
                    end.wait(&mut self.rng, 0..2000);
                    self.apply(&PAIR);
                }
                Act::ReplaceCrd => {
                    self.delete(&format!("{CRDS}/taintgates.taintgate.dev"));
                    eventually_within(PATIENCE, "the CRD is made again", || {
                        self.api.call("POST", CRDS, &self.crd).is_ok()
                    });
                    self.apply(&[&SINGLES[..], &PAIR, &[REPLACER]].concat());
                }
            }
        }
    }

    /// Puts the gate that was last changed back into action.
    pub(crate) fn restore(&mut self) {
        self.apply(&[self.changed]);
    }

    /// With the gaps that kubectl leaves on a slow link.
    fn one_by_one(&mut self, names: &[&str], mut act: impl FnMut(&mut Self, &str)) {
        let mut names = names.to_vec();
        self.rng.shuffle(&mut names);
        for name in names {
            act(self, name);
            thread::sleep(millis(&mut self.rng, 20..300));
        }
    }

    fn apply(&mut self, names: &[&str]) {
        self.one_by_one(names, |gates, name| {
            let gate = gates.gate(name);
            gates.store(&gate);
        });
    }

    fn change_gate(&mut self) {
        // Only one gate at a time is out of action, so that the others have work to check.
        self.restore();
        self.changed = pick(&mut self.rng, &SINGLES);
        let mut gate = self.gate(self.changed);
        match self.rng.u8(..6) {
            0 | 1 => return self.delete(&format!("{GATES}/{}", self.changed)),
            2 => gate["spec"]["dryRun"] = true.into(),
            3 => {
                let until = Timestamp::now() + SignedDuration::from_secs(4);
                gate["metadata"]["annotations"] = json!({RELEASE_UNTIL: until});
            }
            _ => {}
        }
        self.store(&gate);
    }

    fn store(&self, gate: &Value) {
        let path = format!(
            "{GATES}/{}",
            gate["metadata"]["name"].as_str().unwrap_or_default()
        );
        eventually_within(PATIENCE, "the gate is stored", || {
            self.api.call("PATCH", &path, gate).is_ok()
                || self.api.call("POST", GATES, gate).is_ok()
        });
    }

    fn delete(&self, path: &str) {
        eventually_within(PATIENCE, "the object is deleted", || {
            self.api.call("DELETE", path, &Value::Null).is_ok()
                || self
                    .api
                    .call("GET", path, &Value::Null)
                    .is_err_and(|error| error.0 == 404)
        });
    }

    /// `mesh` and `burn-in` share a key, as do `left` and `right`. `gpu` adds a taint of another key than it lifts.
    fn gate(&mut self, name: &str) -> Value {
        let rng = &mut self.rng;
        let key = |name: &str| format!("{GATE_PREFIX}{name}");
        let gpu_pool = json!({"matchLabels": {"pool": "gpu"}});
        let cap = pick(rng, &[json!(2), json!(4), json!("10%"), json!("20%")]);
        let mut spec = match name {
            "mesh" => json!({
                "taint": {"key": key("mesh")},
                "requires": [{"pod": {"namespace": "default", "selector": {"matchLabels": {"app": "mesh"}}}}],
                "timeout": {"after": "5s", "action": "Hold"},
                "retaint": {"when": ["Reboot", "Failure"], "after": "500ms", "maxNodes": cap},
            }),
            "gpu" => json!({
                "taint": {"key": key("gpu"), "effect": "NoSchedule"},
                "nodeSelector": gpu_pool,
                "requires": [{"daemonSet": {"namespace": "default", "name": "gpu"}}, {"condition": {"type": "DriverReady"}}],
                "timeout": {"after": "10s", "action": pick(rng, &["Hold", "Hold", "Release"])},
                "retaint": {"when": ["Failure"], "after": "0s", "maxNodes": cap, "key": key("degraded")},
            }),
            REPLACER => json!({
                "taint": {"key": REPLACE_KEY},
                "nodeSelector": {"matchLabels": {"karpenter.sh/registered": "true"}},
                "requires": [{"label": {"key": REPLACE_LABEL}}],
                "timeout": {"after": "1s", "action": "Replace", "maxReplaced": 2, "condition": "GateFailed"},
            }),
            "left" | "right" => json!({
                "taint": {"key": key("pair")},
                "requires": [{"label": {"key": name}}],
            }),
            _ => json!({
                "taint": {"key": key("mesh")},
                "nodeSelector": gpu_pool,
                "requires": [{"label": {"key": "burn-in"}}],
            }),
        };
        spec["stableFor"] = pick(rng, &["0s", "0s", "300ms"]).into();
        spec["dryRun"] = false.into();
        json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": name}, "spec": spec})
    }
}
