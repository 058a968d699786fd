//! `audit` beside the real scheduler, the real controllers and the real policies, on seeded random pools.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
};

use fastrand::Rng;
use serde_json::{Value, json};
use taintgate_testkit::{ControlPlane, FeasibleNodes, eventually, helm, kubelet};

use crate::support::*;

const WORKLOADS: usize = 60;
const NODES: usize = 5;

type Names = BTreeSet<String>;

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

/// The first is in the pool, and the second is not.
fn node(name: &str, index: usize, random: &mut Rng) -> Value {
    let inside = index == 0 || index > 1 && random.bool();
    let labels = match inside {
        true => pool_labels(),
        false => pick(
            random,
            &[
                json!({}),
                json!({"pci": "true"}),
                json!({"example.com/pool": "web"}),
            ],
        ),
    };
    let own: &[&str] = match inside {
        true => &[
            POOL_TAINT,
            POOL_TAINT,
            POOL_TAINT,
            "example.com/pay:NoExecute",
            "example.com/pay:PreferNoSchedule",
            "",
        ],
        false => &["", "", "", POOL_TAINT],
    };
    let taints = [pick(random, own), pick(random, &["", "", "gpu:NoSchedule"])];
    let labels = with(labels, json!({"zone": pick(random, &["a", "b"])}));
    kubelet::node(
        name,
        &labels,
        &taints
            .into_iter()
            .filter(|own| !own.is_empty())
            .collect::<Vec<_>>(),
    )
}

fn spec(random: &mut Rng, nodes: &[String]) -> Value {
    let tolerations = [
        json!({"key": "example.com/pay", "operator": "Exists"}),
        json!({"key": "example.com/pay", "value": "yes"}),
        json!({"key": "example.com/pay", "value": "no"}),
        json!({"key": "example.com/pay", "operator": "Exists", "effect": "NoExecute"}),
        json!({"operator": "Exists"}),
        json!({"operator": "Exists", "effect": "NoSchedule"}),
        json!({"key": "gpu", "operator": "Exists"}),
    ];
    let selectors = [
        json!({}),
        json!({}),
        json!({}),
        pool_labels(),
        json!({"pci": "true"}),
        json!({"example.com/pool": "web"}),
        json!({"zone": "a"}),
    ];
    let expression = |key: &str, operator: &str, values: &[&str]| json!({"key": key, "operator": operator, "values": values});
    let (pay, pci) = (
        expression("example.com/pool", "In", &["pay"]),
        expression("pci", "In", &["true"]),
    );
    let terms = [
        json!([pay, pci]),
        json!([pay, pci]),
        json!([pay]),
        json!([expression("example.com/pool", "NotIn", &["pay"])]),
        json!([expression("example.com/pool", "In", &["pay", "web"]), pci]),
        json!([expression("zone", "In", &["b"])]),
    ];
    let mut spec = json!({"nodeSelector": pick(random, &selectors)});
    spec["tolerations"] = (0..random.usize(..3))
        .map(|_| pick(random, &tolerations))
        .collect();
    if random.u8(..3) == 0 {
        let terms: Vec<_> = (0..random.usize(1..3))
            .map(|_| json!({"matchExpressions": pick(random, &terms)}))
            .collect();
        spec["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
    }
    match random.u8(..10) {
        0 => spec["runtimeClassName"] = "sly".into(),
        1 => spec["nodeName"] = pick(random, nodes).into(),
        _ => {}
    }
    spec
}

struct Round<'a> {
    plane: &'a ControlPlane,
    feasible: &'a FeasibleNodes,
    seed: u64,
    /// The team's, and another.
    namespaces: [String; 2],
    nodes: Vec<String>,
}

impl Round<'_> {
    fn probe(&self, namespace: usize, spec: Value) -> Result<Value, String> {
        admitted(
            self.plane,
            &self.namespaces[namespace],
            &kubelet::pod("probe", &json!({}), &spec),
        )
    }

    /// Installs the pool, and waits until each of its policies is in force.
    fn reserve(&self, inject: bool, deny: bool) {
        let action = if deny { "Deny" } else { "Audit" };
        let pool =
            pool(json!({"namespaces": [self.namespaces[0]], "inject": inject, "action": action}));
        self.plane
            .install_chart(&json!({"dedicatedPools": [pool]}))
            .unwrap();
        eventually("the policies are in force", || {
            let is_injected = self
                .probe(0, json!({}))
                .is_ok_and(|pod| pod["spec"]["nodeSelector"] == pool_labels());
            let breaches = [
                self.probe(0, json!({"nodeSelector": {"pci": "false"}})),
                self.probe(1, json!({"tolerations": [{"operator": "Exists"}]})),
                self.probe(1, json!({"nodeName": self.nodes[0]})),
            ];
            is_injected == inject && breaches.iter().all(|answer| answer.is_err() == deny)
        });
    }

    /// Creates the workloads. Returns their pods, once the scheduler has tried each.
    fn run(&self, workloads: &[Value]) -> Vec<Value> {
        let api = &self.plane.api;
        let path = |own: &Value| {
            format!(
                "/apis/apps/v1/namespaces/{}/{}s",
                text(&own["metadata"]["namespace"]),
                text(&own["kind"]).to_lowercase()
            )
        };
        workloads
            .iter()
            .for_each(|own| drop(api.create(&path(own), own)));
        let (names, mut pods): (Names, _) = (
            workloads
                .iter()
                .map(|own| text(&own["metadata"]["name"]))
                .collect(),
            Vec::new(),
        );
        eventually("every pod has been made and tried", || {
            let sets = ["daemonsets", "replicasets"]
                .map(|resource| api.list(&format!("/apis/apps/v1/{resource}")))
                .concat();
            let mut wanted = sets
                .iter()
                .filter(|own| names.contains(&text(&own["metadata"]["name"])));
            pods = api.list("/api/v1/pods");
            pods.retain(|pod| names.contains(&text(&pod["metadata"]["labels"]["app"])));
            let is_made = |own: &Value| {
                let made = pods
                    .iter()
                    .filter(|pod| pod["metadata"]["labels"]["app"] == own["metadata"]["name"])
                    .count();
                own["status"]["observedGeneration"] == 1
                    && own["status"]["desiredNumberScheduled"]
                        .as_u64()
                        .unwrap_or(1)
                        == made as u64
            };
            wanted.all(is_made)
                && pods.iter().all(|pod| {
                    pod["spec"]["nodeName"].is_string()
                        || pod["status"]["conditions"][0]["reason"] == "Unschedulable"
                })
        });
        pods
    }

    /// The nodes that the scheduler would give any of these pods.
    fn nodes_for<'p>(&self, pods: impl Iterator<Item = &'p Value>) -> Names {
        let feasible = self.feasible.lock();
        pods.filter_map(|pod| feasible.get(&text(&pod["metadata"]["name"])))
            .flatten()
            .cloned()
            .collect()
    }

    fn report(&self, args: &str) -> Value {
        let (_, stdout, stderr) = cli(self.plane, &format!("{args} -o json"));
        serde_json::from_str(&stdout).expect(&stderr)
    }

    fn play(&self, tally: &mut BTreeMap<&str, usize>) {
        let (api, seed, random) = (&self.plane.api, self.seed, &mut Rng::with_seed(self.seed));
        self.namespaces
            .iter()
            .for_each(|name| api.create_namespace(name));
        let nodes: Vec<_> = self
            .nodes
            .iter()
            .enumerate()
            .map(|(index, name)| api.create("/api/v1/nodes", &node(name, index, random)))
            .collect();
        let inject = seed % 2 == 1;
        self.reserve(inject, false);
        let everywhere = kubelet::workload(
            "DaemonSet",
            "kube-system",
            &format!("everywhere-{seed}"),
            &json!({"tolerations": [{"operator": "Exists"}]}),
        );
        api.create(
            "/apis/apps/v1/namespaces/kube-system/daemonsets",
            &everywhere,
        );
        eventually("the scheduler and the controllers know the nodes", || {
            let pods = api.list(&format!(
                "/api/v1/pods?labelSelector=app%3Deverywhere-{seed}"
            ));
            self.nodes_for(pods.iter())
                .is_superset(&self.nodes.iter().cloned().collect())
        });

        let workload = |index| {
            let spec = spec(random, &self.nodes);
            let kind = if spec["nodeName"].is_null() && random.u8(..4) == 0 {
                "DaemonSet"
            } else {
                "ReplicaSet"
            };
            kubelet::workload(
                kind,
                &pick(random, &self.namespaces),
                &format!("w{seed}-{index}"),
                &spec,
            )
        };
        let workloads: Vec<_> = (0..WORKLOADS).map(workload).collect();
        let (pods, audit) = (self.run(&workloads), self.report("audit pay"));
        self.reserve(inject, true);
        let (denying, simulation) = (self.report("audit pay"), self.report("simulate --live"));

        let names = |list: &Value, test: &dyn Fn(&Value) -> bool| {
            list.as_array()
                .unwrap()
                .iter()
                .filter(|own| test(own))
                .map(|own| text(&own["name"]))
                .collect::<Names>()
        };
        let found = |audit: &Value, problem: &str| {
            names(&audit["findings"], &|own| own["problem"] == problem)
        };
        let is_inside = |node: &&Value| {
            ["example.com/pool", "pci"]
                .iter()
                .all(|key| node["metadata"]["labels"][key] == pool_labels()[key])
        };
        let inside: Names = nodes
            .iter()
            .filter(is_inside)
            .map(|node| text(&node["metadata"]["name"]))
            .collect();
        for workload in &workloads {
            let (name, namespace, template) = (
                text(&workload["metadata"]["name"]),
                text(&workload["metadata"]["namespace"]),
                &workload["spec"]["template"],
            );
            let own = || {
                pods.iter()
                    .filter(|pod| pod["metadata"]["labels"]["app"] == name)
            };
            let (real, context) = (
                self.nodes_for(own()),
                format!("seed {seed}: {workload}\n{audit}"),
            );
            let [enters, leaves] =
                ["CanEnter", "CanLeave"].map(|problem| found(&audit, problem).contains(&name));
            // A pod that names its node is the kubelet's to judge, and there is none.
            if template["spec"]["nodeName"].is_null() {
                let is_member = namespace == self.namespaces[0];
                assert_eq!(
                    leaves,
                    is_member && !real.is_subset(&inside),
                    "{real:?} {context}"
                );
                let entered = &real & &inside;
                match enters {
                    true => assert!(!is_member && !entered.is_empty(), "{real:?} {context}"),
                    false => assert!(
                        is_member || entered.is_subset(&found(&audit, "Untainted")),
                        "{real:?} {context}"
                    ),
                }
                *tally
                    .entry(
                        ["neither", "CanEnter", "CanLeave"]
                            [usize::from(enters) + 2 * usize::from(leaves)],
                    )
                    .or_default() += 1;
            }

            // A DaemonSet's pods are as its controller has made them, and one that selects no node has none.
            let next = match workload["kind"] == "DaemonSet" {
                true => own().next().map(|pod| json!({"metadata": {"name": "next", "ownerReferences": pod["metadata"]["ownerReferences"]}, "spec": pod["spec"]})),
                false => Some(json!({"metadata": {"name": "next"}, "spec": template["spec"]})),
            };
            let Some(answer) = next.map(|pod| admitted(self.plane, &namespace, &pod)) else {
                continue;
            };
            assert!(
                answer
                    .as_ref()
                    .err()
                    .is_none_or(|why| why.contains("taintgate-pool-pay")),
                "{answer:?}"
            );
            for report in [&audit, &denying] {
                assert_eq!(
                    names(&report["wouldBreak"], &|_| true).contains(&name),
                    answer.is_err(),
                    "{answer:?} {context}"
                );
            }
            if answer.is_err() {
                assert!(
                    !found(&denying, "CanEnter").contains(&name)
                        && !found(&denying, "CanLeave").contains(&name),
                    "{context}"
                );
                let is_stuck =
                    |own: &Value| own["feasible"] == json!([]) || own["kind"] == "DaemonSet";
                assert!(
                    names(&simulation["workloads"], &is_stuck).contains(&name),
                    "{context}"
                );
            }
            *tally
                .entry(if answer.is_err() {
                    "refused"
                } else {
                    "admitted"
                })
                .or_default() += 1;
        }

        for namespace in self
            .namespaces
            .iter()
            .map(String::as_str)
            .chain(["kube-system"])
        {
            for resource in [
                "apis/apps/v1/namespaces/@/daemonsets",
                "apis/apps/v1/namespaces/@/replicasets",
                "api/v1/namespaces/@/pods",
            ] {
                api.delete(&format!("/{}", resource.replace('@', namespace)));
            }
        }
        api.delete("/api/v1/nodes");
    }
}

#[test]
fn an_audit_agrees_with_the_scheduler_and_the_policies() {
    let mut plane = ControlPlane::start_for_bulk(&helm::MUTATING_POLICIES);
    let feasible = plane.start_filtering_scheduler();
    plane.start_controllers(&["daemonset-controller", "replicaset-controller"]);
    let class = json!({"metadata": {"name": "sly"}, "handler": "runc", "scheduling": {"tolerations": [{"key": "example.com/pay", "operator": "Exists"}]}});
    plane
        .api
        .create("/apis/node.k8s.io/v1/runtimeclasses", &class);
    let mut tally = BTreeMap::new();
    for seed in 0..env::var("SEEDS").map_or(2, |count| count.parse().unwrap()) {
        let namespaces = ["team", "other"].map(|name| format!("{name}-{seed}"));
        let nodes = (0..NODES).map(|index| format!("n{seed}-{index}")).collect();
        Round {
            plane: &plane,
            feasible: &feasible,
            seed,
            namespaces,
            nodes,
        }
        .play(&mut tally);
    }
    println!("{tally:?}");
    assert_eq!(tally.len(), 5, "every outcome must occur: {tally:?}");
}
