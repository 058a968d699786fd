//! Takes one case through the real control plane, a pod at a time.
//!
//! Wherever their order could matter, pods have a scheduling gate here. Lifting one in each round
//! gives the order that the model promises: by priority, and then by name.

use std::{
    cell::Cell,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    mem,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taintgate_testkit::Api;

use crate::replicas::{
    controllers::View,
    generate::Case,
    object::{
        collection, is_current, is_gated, is_queued, items, name, node_of, owner, path, text,
    },
    stand_ins,
};

/// The kinds that controllers write to, or make.
const CHANGING: [&str; 6] = [
    "Pod",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
    "ResourceClaim",
    "ResourceQuota",
];

/// A case, and what Kubernetes made of it.
#[derive(Deserialize, Serialize)]
pub(super) struct Record {
    pub(super) case: Case,
    /// What the API server had stored just before the workloads were applied.
    pub(super) dump: Vec<Value>,
    /// By workload, the node of each of its pods that has one.
    pub(super) placed: BTreeMap<String, Vec<String>>,
    /// The residents that were preempted.
    pub(super) victims: BTreeSet<String>,
}

pub(super) struct Run<'a> {
    api: &'a Api,
    pub(super) record: Record,
    pub(super) is_done: bool,
    is_dump_due: bool,
    /// The other objects, as they were stored.
    unchanging: Vec<Value>,
    /// By name, the latest version of each workload that has been created.
    created: BTreeMap<String, Value>,
    /// Those that are yet to be.
    waiting: Vec<Value>,
    /// The UIDs of the pods that had a node when the last round began.
    bound: BTreeSet<String>,
    /// Those of the pods and claims when quota was last counted afresh.
    counted: Option<BTreeSet<String>>,
    /// The limits that the quota's status has once that count is done.
    recounting: Option<Value>,
    /// How often in a row a controller has been found busy.
    busy: usize,
}

fn uids<'v>(objects: impl IntoIterator<Item = &'v Value>) -> BTreeSet<String> {
    objects
        .into_iter()
        .map(|own| text(&own["metadata"]["uid"]).into())
        .collect()
}

fn rank(workload: &Value) -> (Reverse<u32>, String) {
    let class = text(&workload["spec"]["template"]["spec"]["priorityClassName"]);
    let priority = class
        .rsplit_once('-')
        .map_or(0, |(_, value)| value.parse().unwrap());
    (Reverse(priority), name(workload).into())
}

/// Whether binding another pod could let this one be bound.
fn needs_others(spec: &Value) -> bool {
    spec["affinity"]["podAffinity"].is_object()
        || spec["topologySpreadConstraints"].is_array()
        || spec["resourceClaims"].is_array()
        || items(&spec["volumes"])
            .iter()
            .any(|volume| text(&volume["persistentVolumeClaim"]["claimName"]).starts_with("shared"))
}

/// Whether the same comes of its pods in whatever order one pass of the scheduler tries them.
fn is_orderless(workload: &Value) -> bool {
    let (own, spec) = (&workload["spec"], &workload["spec"]["template"]["spec"]);
    let is_alone = workload["kind"] == "StatefulSet" && own["podManagementPolicy"] != "Parallel";
    let has_claims = own["volumeClaimTemplates"].is_array()
        || spec["volumes"].is_array()
        || spec["resourceClaims"].is_array();
    let minds_others = spec["affinity"].is_object() || spec["topologySpreadConstraints"].is_array();
    is_alone || !(has_claims || workload["kind"] == "DaemonSet" && minds_others)
}

impl<'a> Run<'a> {
    /// Creates all but the workloads. No controller runs yet.
    pub(super) fn new(api: &'a Api, case: Case) -> Self {
        // These would refuse what is to be there before them.
        let is_policy =
            |own: &&Value| own["kind"] == "LimitRange" || own["kind"] == "ResourceQuota";
        let (policies, others): (Vec<_>, Vec<_>) = case.fixtures().partition(is_policy);
        let (mut unchanging, mut recounting) = (Vec::new(), None);
        for object in others.into_iter().chain(&case.residents).chain(policies) {
            let mut labelled = object.clone();
            labelled["metadata"]["labels"]["case"] = case.name.as_str().into();
            let stored = api.create(&collection(object), &labelled);
            // A quota refuses nothing until its controller has given it a status.
            if object["kind"] == "ResourceQuota" {
                recounting = Some(stored["spec"]["hard"].clone());
            }
            unchanging.extend((!CHANGING.contains(&text(&object["kind"]))).then_some(stored));
            // A claim that finds its volume still Pending is not looked at again for a while.
            let status = match text(&object["kind"]) {
                "PersistentVolume" => Some(json!({"phase": "Available"})),
                "Node" => None,
                _ => object.get("status").cloned(),
            };
            if let Some(status) = status {
                api.patch(
                    &format!("{}/status", path(object)),
                    &json!({"status": status}),
                );
            }
        }
        Self {
            api,
            is_done: false,
            is_dump_due: false,
            unchanging,
            created: BTreeMap::new(),
            waiting: case.running.clone(),
            bound: BTreeSet::new(),
            counted: None,
            recounting,
            busy: 0,
            record: Record {
                case,
                dump: Vec::new(),
                placed: BTreeMap::new(),
                victims: BTreeSet::new(),
            },
        }
    }

    fn path(&self, rest: &str) -> String {
        format!("/api/v1/namespaces/{}/{rest}", self.record.case.name)
    }

    fn view(&self) -> View<'_> {
        let case = &self.record.case;
        View {
            api: self.api,
            namespace: &case.name,
            pods: self.api.list(&self.path("pods")),
            claims: self.claims(),
            met_quota: Cell::new(false),
        }
    }

    fn claims(&self) -> Vec<Value> {
        match self.record.case.has("CSINode") {
            true => self.api.list(&self.path("persistentvolumeclaims")),
            false => Vec::new(),
        }
    }

    fn provision(&self, claims: &[Value]) -> bool {
        let unbound = claims
            .iter()
            .filter(|claim| stand_ins::provisioner(self.api, &self.record.case, claim));
        unbound.count() > 0
    }

    fn check_rest(&self, view: &View<'_>, nudges: bool) -> Result<(), String> {
        let case = &self.record.case;
        let tended = view
            .pods
            .iter()
            .filter(|pod| stand_ins::kubelet(self.api, case, pod))
            .count();
        if self.provision(&view.claims) || tended > 0 {
            return Err("a kubelet or a provisioner".into());
        }
        let has_volume =
            |claim: &&Value| text(&claim["spec"]["storageClassName"]).contains("-only-");
        if !view
            .claims
            .iter()
            .filter(has_volume)
            .all(|claim| claim["status"]["phase"] == "Bound")
        {
            return Err("the volume controller".into());
        }
        let nudge = json!({"metadata": {"labels": {"nudge": fastrand::u32(..).to_string()}}});
        if let Some(busy) = self.created.values().find(|own| !view.is_at_rest(own)) {
            // A controller that was refused a pod backs off, until its object changes.
            let sets = format!("/apis/apps/v1/namespaces/{}/replicasets", case.name);
            if nudges {
                let owned = self
                    .api
                    .list(&sets)
                    .into_iter()
                    .map(|set| format!("{sets}/{}", name(&set)));
                owned
                    .chain([path(busy)])
                    .for_each(|path| drop(self.api.patch(&path, &nudge)));
            }
            return Err(format!("the controller of {busy}"));
        }
        if case.has("DeviceClass") && !view.devices_are_freed() {
            // It can miss the deletion of a claim's pod, and looks again when the claim changes.
            let claims = format!(
                "/apis/resource.k8s.io/v1/namespaces/{}/resourceclaims",
                case.name
            );
            for claim in self.api.list(&claims).iter().filter(|_| nudges) {
                let _ = self
                    .api
                    .call("PATCH", &format!("{claims}/{}", name(claim)), &nudge);
            }
            return Err("the resourceclaim controller".into());
        }
        let mut budgets = case
            .objects
            .iter()
            .filter(|own| own["kind"] == "PodDisruptionBudget");
        match view.pods_have_claims() && budgets.all(|budget| view.budget_is_current(budget)) {
            true => Ok(()),
            false => Err("the pods' claims or a budget's status".into()),
        }
    }

    /// A quota is charged even for a creation that then fails, and is freed some time after a
    /// deletion. Its controller counts afresh when the limits change.
    fn recount_quota(&mut self) {
        let written = self
            .record
            .case
            .objects
            .iter()
            .find(|own| own["kind"] == "ResourceQuota")
            .unwrap();
        // Both are allowed under every scope that is used here, and a case sets at most one.
        let key = if written["spec"]["hard"]["pods"].is_string() {
            "count/pods"
        } else {
            "pods"
        };
        let change = json!({"spec": {"hard": {key: fastrand::u32(1000..).to_string()}}});
        self.recounting = Some(self.api.patch(&path(written), &change)["spec"]["hard"].take());
    }

    /// The pods, those that lack a claim last, if only the scheduler could do more.
    fn settled(&mut self) -> Result<Vec<Value>, String> {
        if let Some(hard) = &self.recounting {
            if self.api.get(&self.path("resourcequotas/quota"))["status"]["hard"] != *hard {
                return Err("the quota controller".into());
            }
            self.recounting = None;
        }
        self.busy += 1;
        let view = self.view();
        self.check_rest(
            &view,
            self.busy.is_multiple_of(4) && self.record.case.has("ResourceQuota"),
        )?;
        let present = Some(uids(view.pods.iter().chain(&view.claims)));
        let (is_doubtful, mut pods) = (
            view.met_quota.get() && self.counted != present,
            view.pods.clone(),
        );
        pods.sort_by_key(|pod| view.missing_claims(pod).len());
        self.busy = 0;
        if is_doubtful {
            self.counted = present;
            self.recount_quota();
            return Err("the quota controller".into());
        }
        Ok(pods)
    }

    fn apply(&mut self, index: usize, others_wait: bool) {
        let (mut workload, case) = (self.waiting.remove(index), &self.record.case);
        let is_running = case.running.iter().any(|own| name(own) == name(&workload));
        let takes_turns = others_wait
            || is_running
            || case.has("PriorityClass")
            || case.has("DeviceClass")
            || !is_orderless(&workload);
        let spec = &mut workload["spec"]["template"]["spec"];
        if takes_turns && spec["nodeName"].is_null() {
            spec["schedulingGates"] = json!([{"name": "example.com/turn"}]);
        }
        match self
            .created
            .insert(name(&workload).into(), workload.clone())
        {
            Some(_) => self.api.call("PUT", &path(&workload), &workload).unwrap(),
            None => self.api.create(&collection(&workload), &workload),
        };
    }

    /// It drops the managed fields too, which makes later writes cheaper.
    fn lift_gate(&self, pod: &Value) {
        self.api.patch(
            &self.path(&format!("pods/{}", name(pod))),
            &json!({"metadata": {"managedFields": [{}]}, "spec": {"schedulingGates": null}}),
        );
    }

    /// The gated pod whose turn it is. One that is just like a pod that found no node need not be tried.
    fn next_pod<'p>(&self, pods: &'p [Value]) -> Option<&'p Value> {
        let has_turn = |pod: &&Value| {
            let workload = &self.created[owner(pod)];
            let differ = workload["kind"] == "StatefulSet" || workload["kind"] == "DaemonSet";
            let is_stuck = |other: &Value| is_queued(other) && is_current(other, workload);
            differ || is_current(pod, workload) && !pods.iter().any(is_stuck)
        };
        let pinned_to = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0/values/0";
        (pods.iter().filter(|pod| is_gated(pod)).filter(has_turn)).min_by_key(|pod| {
            (
                rank(&self.created[owner(pod)]),
                pod.pointer(pinned_to).map(text),
            )
        })
    }

    /// Gives the scheduler its next pods to try, or finds that the case is done. `Err` says what it must first wait for.
    pub(super) fn begin_round(&mut self) -> Result<(), String> {
        let pods = self.settled()?;
        let bound = uids(pods.iter().filter(|pod| !node_of(pod).is_empty()));
        let before = mem::replace(&mut self.bound, bound.clone());
        let queued: Vec<_> = pods.iter().filter(|pod| is_queued(pod)).collect();
        // A pod that may have been helped goes before the next one.
        let may_fit = |pod: &&&Value| {
            !before.is_subset(&bound)
                || before != bound && needs_others(&pod["spec"])
                || pod["status"]["conditions"][0]["reason"] != "Unschedulable"
        };
        let tried: Vec<_> = queued.iter().filter(may_fit).collect();
        for pod in tried
            .iter()
            .filter(|pod| pod["status"]["conditions"].is_array())
        {
            self.api.patch(
                &self.path(&format!("pods/{}/status", name(pod))),
                &json!({"status": {"conditions": null}}),
            );
        }
        if !tried.is_empty() {
            return Ok(());
        }
        if self.record.dump.is_empty() && self.begin_running(&pods)? {
            return Ok(());
        }
        let next = self.next_pod(&pods);
        let workload = (0..self.waiting.len())
            .min_by_key(|index| rank(&self.waiting[*index]))
            .filter(|index| {
                next.is_none_or(|pod| {
                    rank(&self.waiting[*index]) <= rank(&self.created[owner(pod)])
                })
            });
        match (workload, next) {
            (Some(index), _) => {
                self.apply(index, queued.iter().any(|pod| needs_others(&pod["spec"])));
                return Err("a controller".into());
            }
            (_, Some(pod)) => self.lift_gate(pod),
            _ => self.finish(&pods),
        }
        Ok(())
    }

    /// Starts the running workloads. Whatever comes of them is in the dump, so their order does not
    /// matter. False once that has been taken.
    fn begin_running(&mut self, pods: &[Value]) -> Result<bool, String> {
        if !self.waiting.is_empty() {
            (0..self.waiting.len()).for_each(|_| self.apply(0, true));
            return Err("a controller".into());
        }
        let (gated, queued): (Vec<_>, Vec<_>) =
            (pods.iter().filter(|pod| node_of(pod).is_empty())).partition(|pod| is_gated(pod));
        if !self.is_dump_due && !gated.is_empty() {
            gated.into_iter().for_each(|pod| self.lift_gate(pod));
            return Ok(true);
        }
        // Those that found no node are made again, to take their turn.
        self.is_dump_due = true;
        for pod in &queued {
            self.api.delete(&self.path(&format!("pods/{}", name(pod))));
        }
        if !queued.is_empty() {
            return Err("a controller".into());
        }
        self.dump();
        Ok(false)
    }

    /// `Ok` once the scheduler has bound or refused each pod that it may try. It binds one only once its volumes are made.
    pub(super) fn end_round(&mut self) -> Result<(), String> {
        let pods = self
            .api
            .list(&self.path("pods?fieldSelector=spec.nodeName%3D"));
        let is_refused = |pod: &Value| {
            let mut conditions = items(&pod["status"]["conditions"]).iter();
            conditions
                .any(|own| own["reason"] == "Unschedulable" || own["reason"] == "SchedulerError")
        };
        let Some(pod) = pods.iter().find(|pod| is_queued(pod) && !is_refused(pod)) else {
            return Ok(());
        };
        self.provision(&self.claims());
        Err(format!("the scheduler to try {}", name(pod)))
    }

    fn dump(&mut self) {
        let case = &self.record.case;
        let sample = |version: &str, kind: &str| json!({"apiVersion": version, "kind": kind, "metadata": {"namespace": case.name}});
        let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume"});
        let made = [
            (
                case.residents.len() + case.running.len() > 0,
                sample("v1", "Pod"),
            ),
            (!case.running.is_empty(), sample("apps/v1", "ReplicaSet")),
            (case.has("CSINode"), sample("v1", "PersistentVolumeClaim")),
            (case.has("CSINode"), volume),
            (
                case.has("DeviceClass"),
                sample("resource.k8s.io/v1", "ResourceClaim"),
            ),
        ];
        let made: Vec<_> = made
            .into_iter()
            .filter_map(|(may_exist, own)| may_exist.then_some(own))
            .collect();
        let changing = case
            .fixtures()
            .filter(|own| CHANGING.contains(&text(&own["kind"])));
        self.record.dump = mem::take(&mut self.unchanging);
        let kinds: BTreeMap<_, _> = (changing.chain(&case.running).chain(&made))
            .map(|own| (collection(own), own))
            .collect();
        for (collection, sample) in kinds {
            let mine = match sample["metadata"]["namespace"].is_null() {
                true => format!("?labelSelector=case%3D{}", case.name),
                false => String::new(),
            };
            for mut object in self.api.list(&format!("{collection}{mine}")) {
                (object["apiVersion"], object["kind"]) =
                    (sample["apiVersion"].clone(), sample["kind"].clone());
                let mut remove = |parent: &str, key: &str| {
                    object.pointer_mut(parent)?.as_object_mut()?.remove(key)
                };
                remove("/metadata", "managedFields");
                remove("/spec/template/spec", "schedulingGates");
                if remove("/spec", "schedulingGates").is_some() {
                    remove("/status", "conditions");
                }
                self.record.dump.push(object);
            }
        }
        self.waiting = self.record.case.applied.clone();
    }

    fn finish(&mut self, pods: &[Value]) {
        let case = &self.record.case;
        for (own, workload) in &self.created {
            let nodes = pods
                .iter()
                .filter(|pod| is_current(pod, workload))
                .map(node_of);
            let nodes = nodes.filter(|node| case.nodes.iter().any(|own| name(own) == *node));
            self.record
                .placed
                .insert(own.clone(), nodes.map(String::from).collect());
        }
        let stored = self
            .record
            .dump
            .iter()
            .filter(|own| own["kind"] == "Pod" && owner(own) == "resident");
        let gone = stored
            .map(name)
            .filter(|resident| pods.iter().all(|pod| name(pod) != *resident));
        self.record.victims = gone.map(String::from).collect();
        self.is_done = true;
    }
}
