//! Properties of `ClusterState` on seeded random clusters.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use fastrand::Rng;
use serde_json::{Value, json};
use taintgate_model::{
    Builder, Snapshot,
    object::Kind,
    taint::{Effect, Taint},
};
use taintgate_scheduler::{Admission, ClusterState, FailureReason, admit};

/// More than one word of a set.
const NODES: usize = 70;

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    rng.choice(choices).unwrap()
}

fn taints(rng: &mut Rng) -> Vec<Taint> {
    let effects = [
        Effect::NoSchedule,
        Effect::PreferNoSchedule,
        Effect::NoExecute,
    ];
    let mut taint = |key| {
        Taint::new(
            key,
            pick(rng, &["", "1", "2"]),
            rng.choice(&effects).unwrap().clone(),
        )
    };
    let mut taints = vec![taint("a"), taint("b"), taint("c")];
    rng.shuffle(&mut taints);
    taints.truncate(rng.usize(..3));
    taints
}

fn template(rng: &mut Rng) -> Value {
    let apps = ["x", "y", "z"];
    let toleration = |rng: &mut Rng| {
        json!({
            "key": pick(rng, &["", "a", "b"]),
            "operator": pick(rng, &["", "Equal", "Exists", "Gt", "Other"]),
            "value": pick(rng, &["", "1"]),
            "effect": pick(rng, &["", "NoSchedule", "NoExecute"]),
        })
    };
    let ports: &[Value] = if rng.u8(..4) == 0 {
        &[json!({"hostPort": 80})]
    } else {
        &[]
    };
    let container = json!({"ports": ports, "resources": {"requests": {"cpu": rng.u8(..3)}}});
    let mut spec =
        json!({"containers": [container], "tolerations": [toleration(rng), toleration(rng)]});
    let mut term = json!({"topologyKey": pick(rng, &["zone", "host"]), "labelSelector": {"matchLabels": {"app": pick(rng, &apps)}}});
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    match rng.u8(..5) {
        0 => spec["affinity"]["podAffinity"][required] = json!([term]),
        1 => spec["affinity"]["podAntiAffinity"][required] = json!([term]),
        2 => {
            (term["maxSkew"], term["whenUnsatisfiable"]) = (1.into(), "DoNotSchedule".into());
            term["nodeTaintsPolicy"] = pick(rng, &["Honor", "Ignore"]).into();
            spec["topologySpreadConstraints"] = json!([term]);
        }
        _ => {}
    }
    if rng.bool() {
        let operator = pick(rng, &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
        let values = &["3", "5"][..rng.usize(..3)];
        let expression =
            json!({"key": pick(rng, &["zone", "absent"]), "operator": operator, "values": values});
        spec["affinity"]["nodeAffinity"][required] =
            json!({"nodeSelectorTerms": [{"matchExpressions": [expression]}]});
    }
    json!({"metadata": {"labels": {"app": pick(rng, &apps)}}, "spec": spec})
}

/// The workloads are the templates, in order. Each pod is a template's index and a node's.
fn snapshot(taints: &[Vec<Taint>], templates: &[Value], pods: &[(usize, usize)]) -> Snapshot {
    let mut builder = Builder::new("default");
    let mut add = |kind: Kind, object: Value| builder.add(kind.decode(object).unwrap());
    for (index, taints) in taints.iter().enumerate() {
        let labels = json!({"host": index.to_string(), "zone": (index % 9).to_string()});
        let status = json!({"allocatable": {"cpu": 3, "pods": 3}});
        add(
            Kind::Node,
            json!({"metadata": {"name": format!("{index:02}"), "labels": labels}, "spec": {"taints": taints}, "status": status}),
        );
    }
    for (index, template) in templates.iter().enumerate() {
        add(
            Kind::ReplicaSet,
            json!({"metadata": {"name": index.to_string()}, "spec": {"template": template}}),
        );
    }
    for (template, node) in pods {
        let mut pod = templates[*template].clone();
        (pod["metadata"]["generateName"], pod["spec"]["nodeName"]) =
            ("p-".into(), format!("{node:02}").into());
        add(Kind::Pod, pod);
    }
    admit(
        builder.finish(),
        Admission {
            comparison_operators: true,
            ..Admission::default()
        },
    )
}

/// All that can be seen of a state, through these workloads.
fn observe(state: &ClusterState<'_>, snapshot: &Snapshot) -> Vec<String> {
    let fits = snapshot.workloads.iter().map(|workload| {
        let fit = state.fit(workload);
        format!("{:?} {}", fit.groups(0..NODES), fit.last_choice())
    });
    let nodes = (0..NODES).map(|node| {
        format!(
            "{:?} {}",
            state.host(node).node.taints,
            state.free(node, "cpu")
        )
    });
    fits.chain(nodes).collect()
}

#[test]
fn any_run_of_changes_leaves_the_state_that_building_it_afresh_gives() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let templates: Vec<_> = (0..8).map(|_| template(rng)).collect();
        let mut tainted: Vec<_> = (0..NODES).map(|_| taints(rng)).collect();
        let empty = snapshot(&tainted, &templates, &[]);
        let (mut state, mut pods, mut undo) = (ClusterState::new(&empty), Vec::new(), Vec::new());
        let at_first = observe(&state, &empty);
        for _ in 0..200 {
            let (template, node) = (rng.usize(..templates.len()), rng.usize(..NODES));
            match rng.u8(..4) {
                0 => {
                    tainted[node] = taints(rng);
                    undo.push((node, state.set_taints(node, tainted[node].clone())));
                }
                1 => {
                    let pod = if rng.u8(..4) == 0 {
                        None
                    } else {
                        rng.choice(&pods)
                    };
                    let (template, node) = *pod.unwrap_or(&(template, node));
                    let index = pods.iter().position(|pod| *pod == (template, node));
                    let removed = state.remove_pod((&empty.workloads[template]).into(), node);
                    assert_eq!(
                        removed,
                        index.map(|index| pods.remove(index)).is_some(),
                        "seed {seed}"
                    );
                }
                _ => {
                    state.add_pod((&empty.workloads[template]).into(), node);
                    pods.push((template, node));
                }
            }
        }
        let afresh = snapshot(&tainted, &templates, &pods);
        assert_eq!(
            observe(&state, &empty),
            observe(&ClusterState::new(&afresh), &afresh),
            "seed {seed}"
        );

        for (template, node) in pods {
            assert!(state.remove_pod((&empty.workloads[template]).into(), node));
        }
        for (node, taints) in undo.into_iter().rev() {
            state.set_taints(node, taints);
        }
        assert_eq!(observe(&state, &empty), at_first, "seed {seed}");
    }
}

#[test]
fn the_indexes_agree_with_trying_each_node() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let tainted: Vec<_> = (0..NODES).map(|_| taints(rng)).collect();
        let snapshot = snapshot(&tainted, &[template(rng)], &[]);
        let (state, workload) = (ClusterState::new(&snapshot), &snapshot.workloads[0]);
        let (fit, placement) = (state.fit(workload), workload.placement());
        for (index, host) in snapshot.hosts.iter().enumerate() {
            let outcome = fit.on(index);
            let blocking = host
                .node
                .taints
                .iter()
                .filter(|taint| placement.is_blocked_by(taint));
            let reported = outcome.reasons().filter_map(|reason| match reason {
                FailureReason::Taint(taint) => Some(taint),
                _ => None,
            });
            assert!(reported.eq(blocking), "seed {seed}, node {index}");
            assert_eq!(
                outcome.is_wanted(),
                placement.selects(&host.node),
                "seed {seed}, node {index}"
            );
            assert_eq!(fit.wanted().contains(index), outcome.is_wanted());
            assert_eq!(
                fit.last_choice().contains(index),
                !outcome.avoids.is_empty()
            );
        }
        let distance = |node: usize| (!fit.on(node).is_wanted(), fit.on(node).failures.len());
        let nearest = fit.feasible().zeroes().map(distance).min();
        let expected = fit
            .feasible()
            .zeroes()
            .filter(|node| Some(distance(*node)) == nearest);
        assert!(fit.nearest_misses().ones().eq(expected), "seed {seed}");
    }
}
