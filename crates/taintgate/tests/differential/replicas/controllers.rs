//! Whether the real controllers have done all that they can for a case. None of this asks the model.

use std::cell::Cell;

use serde_json::{Value, json};
use taintgate_testkit::Api;

use crate::replicas::object::{
    is_current, is_observed, is_running, items, name, number, owner, path, text, unused_templates,
};

const DEVICES: &str = "/apis/resource.k8s.io/v1";

/// What a case's namespace holds.
pub(super) struct View<'a> {
    pub(super) api: &'a Api,
    pub(super) namespace: &'a str,
    pub(super) pods: Vec<Value>,
    pub(super) claims: Vec<Value>,
    /// Whether some verdict rests on a quota that is used up.
    pub(super) met_quota: Cell<bool>,
}

impl View<'_> {
    fn refuses(&self, resource: &str, object: &Value) -> bool {
        let root = if resource == "resourceclaims" {
            DEVICES
        } else {
            "/api/v1"
        };
        let path = format!("{root}/namespaces/{}/{resource}?dryRun=All", self.namespace);
        match self.api.call("POST", &path, object) {
            Ok(_) => false,
            Err(error) => {
                assert!([403, 422].contains(&error.0), "{error:?}");
                self.met_quota
                    .set(self.met_quota.get() || error.1.contains("exceeded quota"));
                true
            }
        }
    }

    fn refuses_pod(&self, workload: &Value) -> bool {
        let spec = &workload["spec"]["template"]["spec"];
        self.refuses(
            "pods",
            &json!({"metadata": {"name": "trial"}, "spec": spec}),
        )
    }

    fn refuses_claim(&self, template: &Value) -> bool {
        self.refuses(
            "persistentvolumeclaims",
            &json!({"metadata": {"name": "trial"}, "spec": template["spec"]}),
        )
    }

    fn refuses_resource_claim(&self, template: &str) -> bool {
        let path = format!(
            "{DEVICES}/namespaces/{}/resourceclaimtemplates/{template}",
            self.namespace
        );
        let spec = self.api.get(&path)["spec"]["spec"].take();
        self.refuses(
            "resourceclaims",
            &json!({"metadata": {"name": "trial"}, "spec": spec}),
        )
    }

    /// Whether no ResourceClaim is still reserved for a pod that has gone.
    pub(super) fn devices_are_freed(&self) -> bool {
        let claims = self.api.list(&format!(
            "{DEVICES}/namespaces/{}/resourceclaims",
            self.namespace
        ));
        let mut users = claims
            .iter()
            .flat_map(|claim| items(&claim["status"]["reservedFor"]));
        users.all(|user| {
            self.pods
                .iter()
                .any(|pod| pod["metadata"]["uid"] == user["uid"])
        })
    }

    fn has_claim(&self, wanted: &str) -> bool {
        self.claims.iter().any(|claim| name(claim) == wanted)
    }

    /// The templates of the pod's ephemeral volumes that have no claim.
    pub(super) fn missing_claims<'p>(&self, pod: &'p Value) -> Vec<&'p Value> {
        let volumes = items(&pod["spec"]["volumes"]).iter();
        (volumes
            .filter(|volume| !self.has_claim(&format!("{}-{}", name(pod), text(&volume["name"])))))
        .filter_map(|volume| volume["ephemeral"].get("volumeClaimTemplate"))
        .collect()
    }

    /// Whether each pod has the claims that a controller makes for it, as far as they are admitted.
    pub(super) fn pods_have_claims(&self) -> bool {
        self.pods.iter().all(|pod| {
            unused_templates(pod)
                .iter()
                .all(|template| self.refuses_resource_claim(template))
                && self
                    .missing_claims(pod)
                    .iter()
                    .all(|template| self.refuses_claim(template))
        })
    }

    pub(super) fn budget_is_current(&self, budget: &Value) -> bool {
        let labels = budget["spec"]["selector"]["matchLabels"]
            .as_object()
            .unwrap();
        let covers = |pod: &&Value| {
            labels
                .iter()
                .all(|(key, value)| pod["metadata"]["labels"][key] == *value)
        };
        let healthy = self
            .pods
            .iter()
            .filter(covers)
            .filter(|pod| is_running(pod))
            .count();
        let stored = self.api.get(&path(budget));
        is_observed(&stored) && number(&stored["status"]["currentHealthy"]) == healthy
    }

    /// Whether its controller will create and delete no more pods until one is bound.
    pub(super) fn is_at_rest(&self, workload: &Value) -> bool {
        let spec = &workload["spec"];
        let own = self.pods.iter().filter(|pod| owner(pod) == name(workload));
        let (new, old): (Vec<_>, Vec<_>) = own.partition(|pod| is_current(pod, workload));
        let has =
            |wanted: usize| new.len() == wanted || new.len() < wanted && self.refuses_pod(workload);
        match text(&workload["kind"]) {
            "Job" => has(number(&spec["parallelism"])
                .min(spec.get("completions").map_or(usize::MAX, number))),
            "StatefulSet" => self.stateful_set_is_at_rest(workload),
            "DaemonSet" => {
                let stored = self.api.get(&path(workload));
                let wanted = number(&stored["status"]["desiredNumberScheduled"]);
                let available = new.iter().chain(&old).filter(|pod| is_running(pod)).count();
                let allowed = number(&spec["updateStrategy"]["rollingUpdate"]["maxUnavailable"]);
                is_observed(&stored)
                    && old.iter().all(|pod| is_running(pod))
                    && (old.is_empty() || available + allowed <= wanted)
                    && (new.len() + old.len() >= wanted || self.refuses_pod(workload))
            }
            "Deployment" if spec["strategy"]["type"] == "Recreate" => {
                old.is_empty() && has(number(&spec["replicas"]))
            }
            "Deployment" if spec["template"]["metadata"]["annotations"].is_object() => {
                self.rollout_is_at_rest(workload, &new, &old)
            }
            _ => has(number(&spec["replicas"])),
        }
    }

    fn rollout_is_at_rest(&self, workload: &Value, new: &[&Value], old: &[&Value]) -> bool {
        let (spec, template) = (&workload["spec"], &workload["spec"]["template"]);
        let sets = self.api.list(&format!(
            "/apis/apps/v1/namespaces/{}/replicasets?labelSelector=name%3D{}",
            self.namespace,
            name(workload)
        ));
        let is_new = |set: &&Value| {
            set["spec"]["template"]["metadata"]["annotations"]
                == template["metadata"]["annotations"]
        };
        let (Some(later), Some(earlier)) = (
            sets.iter().find(is_new),
            sets.iter().find(|set| !is_new(set)),
        ) else {
            return false;
        };
        let [new_size, old_size] = [later, earlier].map(|set| number(&set["spec"]["replicas"]));
        let [surge, unavailable] = ["maxSurge", "maxUnavailable"]
            .map(|key| number(&spec["strategy"]["rollingUpdate"][key]));
        let (replicas, available) = (
            number(&spec["replicas"]),
            new.iter().filter(|pod| is_running(pod)).count(),
        );
        let is_full = |set: &Value, pods: usize, size: usize| {
            pods == size || pods < size && self.refuses_pod(set)
        };
        (new_size == replicas || new_size + old_size >= replicas + surge)
            && (old_size == 0 || old_size + available + unavailable <= replicas)
            && is_full(later, new.len(), new_size)
            && is_full(earlier, old.len(), old_size)
    }

    fn stateful_set_is_at_rest(&self, set: &Value) -> bool {
        let spec = &set["spec"];
        let names =
            (0..number(&spec["replicas"])).map(|ordinal| format!("{}-{ordinal}", name(set)));
        let mut pods = Vec::new();
        for wanted in names {
            let pod = self.pods.iter().find(|pod| name(pod) == wanted);
            if pod.is_none() {
                let missing: Vec<_> = (items(&spec["volumeClaimTemplates"]).iter())
                    .filter(|template| !self.has_claim(&format!("{}-{wanted}", name(template))))
                    .collect();
                // It goes no further than a pod that it cannot make.
                return match missing.is_empty() {
                    true => self.refuses_pod(set),
                    false => missing.iter().all(|template| self.refuses_claim(template)),
                };
            }
            if spec["podManagementPolicy"] != "Parallel" && !pod.is_some_and(is_running) {
                return true;
            }
            pods.extend(pod);
        }
        let last_to_do = pods
            .iter()
            .rfind(|pod| !is_current(pod, set) || !is_running(pod));
        last_to_do.is_none_or(|pod| is_current(pod, set))
    }
}
