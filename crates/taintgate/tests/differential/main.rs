//! Our predictions beside the real scheduler, DaemonSet controller and eviction controller, on
//! seeded random clusters. Each is predicted twice: from the manifests as written, so that admission
//! is ours, and from the live cluster.
//!
//! `SEEDS=20 cargo test --test differential` tries more.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod device_eviction;
mod random;
mod replicas;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use random::Random;
use serde_json::{Value, json};
use taintgate_model::{object::Kind, time::Timestamp};
use taintgate_testkit::{ControlPlane, User, consistently, eventually};

fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(default, |seeds| seeds.parse().unwrap())
}

/// A control plane, and the same objects as a file. Odd seeds turn the optional plugins on.
struct Case {
    plane: ControlPlane,
    flags: &'static [&'static str],
}

impl Case {
    fn new(seed: u64, objects: &[Value]) -> Self {
        let (server, flags): (&[_], &[_]) = match seed % 2 {
            0 => (&[], &[]),
            _ => (
                &["--enable-admission-plugins=ExtendedResourceToleration,PodTolerationRestriction"],
                &["--extended-resource-tolerations", "--namespace-tolerations"],
            ),
        };
        let plane = ControlPlane::start_with(server);
        plane.sandbox.write(
            "objects.json",
            json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        );
        for object in objects {
            let version = object["apiVersion"].as_str().unwrap();
            let resource = Kind::of(version, object["kind"].as_str().unwrap())
                .unwrap()
                .resource();
            let root = if version == "v1" { "api" } else { "apis" };
            let scope = object["metadata"]["namespace"]
                .as_str()
                .map(|name| format!("namespaces/{name}/"));
            plane.api.create(
                &format!("/{root}/{version}/{}{resource}", scope.unwrap_or_default()),
                object,
            );
        }
        Self { plane, flags }
    }

    fn taintgate(&self, args: &[&str]) -> Value {
        let mut command = self.plane.sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
        command.env("KUBECONFIG", self.plane.kubeconfig(User::Admin));
        let output = command
            .args(args)
            .args(self.flags)
            .arg("-ojson")
            .output()
            .unwrap();
        assert!(
            output.stderr.is_empty(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// The simulation from the file, which must equal that of the cluster in `key`.
    fn simulate(&self, key: &str, args: &[&str]) -> Vec<Value> {
        let from_file =
            self.taintgate(&[&["simulate", "-f", "objects.json"], args].concat())[key].take();
        let live = self.taintgate(&[&["simulate", "--live"], args].concat())[key].take();
        let [from_file, live]: [Vec<Value>; 2] =
            [from_file, live].map(|list| serde_json::from_value(list).unwrap());
        assert_eq!(from_file.len(), live.len());
        from_file
            .iter()
            .zip(&live)
            .for_each(|(from_file, live)| assert_eq!(from_file, live));
        from_file
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

fn names(list: &Value) -> BTreeSet<String> {
    list.as_array().unwrap().iter().map(text).collect()
}

/// The words by which the scheduler counts the nodes that each filter was the first to refuse.
const FIRST_FAILURES: [(&str, &str); 6] = [
    ("NodeUnschedulable", "were unschedulable"),
    ("TaintToleration", "untolerated taint"),
    ("NodeAffinity", "node affinity/selector"),
    ("NodePorts", "free ports"),
    ("PodTopologySpread", "topology spread"),
    ("InterPodAffinity", "affinity rules"),
];

#[test]
fn feasible_nodes_are_the_schedulers() {
    const NODES: usize = 24;
    const PODS: usize = 100;
    for seed in seeds(2) {
        let mut random = Random::new(seed, NODES);
        let mut objects = random.cluster(&["NoSchedule", "NoExecute", "PreferNoSchedule"]);
        objects.extend((0..40).map(|n| random.pod(&format!("bound-{n}"), true)));
        objects.extend((0..PODS).map(|n| random.pod(&format!("pod-{n}"), false)));
        let mut case = Case::new(seed, &objects);
        let predicted = case.simulate("workloads", &[]);
        assert_eq!(predicted.len(), PODS);

        let (passed, mut pending) = (case.plane.start_filtering_scheduler(), Vec::new());
        eventually("the scheduler has tried every pod", || {
            pending = case
                .plane
                .api
                .list("/api/v1/pods?fieldSelector=spec.nodeName%3D");
            pending
                .iter()
                .all(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
        });
        let (mut feasible, mut filters) = (0, BTreeSet::new());
        for pod in &pending {
            let (namespace, name) = (
                text(&pod["metadata"]["namespace"]),
                text(&pod["metadata"]["name"]),
            );
            let ours = predicted
                .iter()
                .find(|workload| workload["name"] == name)
                .unwrap();
            let real = passed.lock().get(&name).cloned().unwrap_or_default();
            assert_eq!(
                (names(&ours["feasible"]), &ours["unchecked"]),
                (real.clone(), &json!([])),
                "seed {seed}: {pod}"
            );
            feasible += real.len();

            // A pod that names nodes has the others set aside before any filter runs.
            let message = text(&pod["status"]["conditions"][0]["message"]);
            if pod["spec"].to_string().contains("matchFields") {
                continue;
            }
            let explained = case.taintgate(&[
                "explain",
                "-f",
                "objects.json",
                "-n",
                &namespace,
                "pod",
                &name,
            ]);
            let groups = explained["groups"].as_array().unwrap();
            let counts = message
                .split_once(": ")
                .unwrap()
                .1
                .split(". ")
                .next()
                .unwrap()
                .split(", ");
            for (filter, words) in FIRST_FAILURES {
                let real = counts.clone().filter(|count| count.contains(words));
                let real: usize = real
                    .map(|count| count.split(' ').next().unwrap().parse::<usize>().unwrap())
                    .sum();
                let ours = groups
                    .iter()
                    .filter(|group| group["reasons"][0]["filter"] == filter);
                assert_eq!(
                    ours.map(|group| names(&group["nodes"]).len())
                        .sum::<usize>(),
                    real,
                    "seed {seed}, {filter}: {pod}"
                );
            }
            filters.extend(
                groups
                    .iter()
                    .filter_map(|group| group["reasons"][0]["filter"].as_str().map(String::from)),
            );
        }
        assert!(
            (NODES * PODS / 10..NODES * PODS * 9 / 10).contains(&feasible),
            "both outcomes must be common: {feasible}"
        );
        assert_eq!(
            filters.len(),
            FIRST_FAILURES.len() + 1,
            "every filter must decide some pair: {filters:?}"
        );
    }
}

#[test]
fn a_daemon_sets_nodes_are_its_controllers() {
    const NODES: usize = 25;
    const SETS: usize = 24;
    for seed in seeds(1) {
        let mut random = Random::new(seed, NODES);
        let mut objects = random.cluster(&["NoSchedule", "NoExecute", "PreferNoSchedule"]);
        objects.extend((0..SETS).map(|n| random.daemon_set(&format!("set-{n}"))));
        let mut case = Case::new(seed, &objects);
        let mut predicted = BTreeSet::new();
        for set in case.simulate("workloads", &[]) {
            predicted.extend(
                names(&set["feasible"])
                    .into_iter()
                    .map(|node| (text(&set["name"]), node)),
            );
        }
        assert!(
            (NODES * SETS / 10..NODES * SETS * 9 / 10).contains(&predicted.len()),
            "both outcomes must be common"
        );

        case.plane.start_controllers(&["daemonset-controller"]);
        eventually("the controller has finished", || {
            let done = |status: &Value| {
                status["observedGeneration"] == 1
                    && status["currentNumberScheduled"] == status["desiredNumberScheduled"]
            };
            case.plane
                .api
                .list("/apis/apps/v1/daemonsets")
                .iter()
                .all(|set| done(&set["status"]))
        });
        let pin = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0/values/0";
        let pair = |pod: &Value| {
            (
                text(&pod["metadata"]["ownerReferences"][0]["name"]),
                text(pod.pointer(pin).unwrap()),
            )
        };
        assert_eq!(
            case.plane
                .api
                .list("/api/v1/pods")
                .iter()
                .map(pair)
                .collect::<BTreeSet<_>>(),
            predicted,
            "seed {seed}"
        );
    }
}

/// The wait that the eviction controller has logged for each pod.
fn deadlines(log: &str) -> BTreeMap<String, i64> {
    let deadline = |line: &str| {
        let field = |name: &str| line.split_once(&format!(" {name}=\""))?.1.split('"').next();
        let time = |name: &str| {
            let words: Vec<&str> = field(name)?.split(' ').collect();
            format!("{}T{}{}", words[0], words[1], words[2])
                .parse::<Timestamp>()
                .ok()
        };
        let name = field("item")?.split_once('/')?.1.split(':').next()?;
        Some((
            name.into(),
            time("firedTime")?
                .duration_since(time("createTime")?)
                .as_secs_f64()
                .round() as i64,
        ))
    };
    log.lines()
        .filter(|line| line.contains("Adding TimedWorkerQueue item"))
        .filter_map(deadline)
        .collect()
}

#[test]
fn evictions_are_the_eviction_controllers() {
    const NODES: usize = 12;
    const PODS: usize = 250;
    for seed in seeds(2) {
        let mut random = Random::new(seed, NODES);
        let mut objects = random.cluster(&["NoExecute", "NoExecute", "NoSchedule"]);
        objects.extend((0..PODS).map(|n| random.tenant(&format!("pod-{n}"))));
        let mut case = Case::new(seed, &objects);
        let changes = [
            ("n0", "node.kubernetes.io/unreachable:NoExecute"),
            ("n1", "added=1:NoExecute"),
        ];
        let flags: Vec<&str> = changes
            .iter()
            .flat_map(|(node, spec)| ["--taint", node, spec])
            .collect();
        let evictions = case.simulate("evictions", &flags);
        let predicted: BTreeMap<_, _> = evictions
            .iter()
            .map(|pod| (text(&pod["name"]), pod["afterSeconds"].as_i64().unwrap()))
            .collect();
        let at_once: BTreeSet<_> = predicted
            .iter()
            .filter(|(_, after)| **after == 0)
            .map(|(name, _)| name.clone())
            .collect();
        let kinds = [
            at_once.len(),
            predicted.len() - at_once.len(),
            PODS - predicted.len(),
        ];
        assert!(
            kinds.iter().all(|count| *count >= 10),
            "at once, later and never must all occur: {kinds:?}"
        );
        assert!(evictions.iter().any(|pod| pod["static"] == true));

        for (node, spec) in changes {
            case.plane
                .kubectl(&["taint", "--overwrite", "node", node, spec]);
        }
        case.plane
            .start_controllers(&["taint-eviction-controller", "daemonset-controller"]);
        let deleted = || -> BTreeSet<String> {
            let pods = case.plane.api.list("/api/v1/pods").into_iter();
            pods.filter(|pod| pod["metadata"]["deletionTimestamp"].is_string())
                .map(|pod| text(&pod["metadata"]["name"]))
                .collect()
        };
        eventually("the controller has caught up", || {
            deadlines(&case.plane.last_log()).len() >= predicted.len()
                && deleted().len() >= at_once.len()
        });
        consistently(Duration::from_secs(1), "the same pods are deleted", || {
            deleted() == at_once
        });
        assert_eq!(deadlines(&case.plane.last_log()), predicted, "seed {seed}");
    }
}
