//! Random drains: the verdict beside what happens, and the watcher's rules.
//!
//! `DRAINS=500 cargo test --test drain random -- --nocapture` tries more, from `FIRST_DRAIN`.
//! With `DRAINER=kubectl` it runs `kubectl drain` in our place, and only counts.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    sync::Mutex,
    thread,
    time::Duration,
};

use fastrand::Rng;
use serde_json::{Value, json};
use taintgate_testkit::{consistently, eventually};

use crate::{
    case::{Case, Cluster, finish, is_ready, text},
    watcher::watch,
};

const DRAINS_IN_A_PLANE: u64 = 40;
const AT_ONCE: usize = 5;

/// A workload that runs: its resource, its replicas, and how many its budget wants Ready.
struct App {
    resource: &'static str,
    replicas: usize,
    min_available: usize,
}

fn pod_spec(case: &Case, random: &mut Rng, app: &str) -> Value {
    let selector = |app: &str| json!({"matchLabels": {"app": app}});
    let avoid = |app: &str, key: &str| json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"labelSelector": selector(app), "topologyKey": key}]}}});
    match random.u8(..16) {
        0 | 1 => avoid(app, "kubernetes.io/hostname"),
        2 => avoid(
            "app0",
            ["kubernetes.io/hostname", "zone"][random.usize(..2)],
        ),
        3 | 4 => {
            json!({"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector(app)}]})
        }
        5 | 6 => {
            let (key, value) = if random.u8(..4) == 0 {
                ("kubernetes.io/hostname", case.node("a1"))
            } else {
                ("zone", "a".into())
            };
            let (name, size) = (case.node(app), json!({"storage": "1Gi"}));
            let place = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]}});
            let volume = json!({"capacity": size, "accessModes": ["ReadWriteMany"], "csi": {"driver": "disk", "volumeHandle": name}, "nodeAffinity": place});
            case.api.create(
                "/api/v1/persistentvolumes",
                &json!({"metadata": {"name": name}, "spec": volume}),
            );
            let claim = json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": size}, "volumeName": name});
            let metadata =
                json!({"name": app, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
            case.api.create(
                &case.path("persistentvolumeclaims"),
                &json!({"metadata": metadata, "spec": claim}),
            );
            json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": app}}]})
        }
        _ => json!({}),
    }
}

fn is_unschedulable(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_null() && pod["status"]["conditions"][0]["reason"] == "Unschedulable"
}

/// Fills the nodes through the real scheduler, and scales each workload to what was placed.
fn populate(case: &Case, random: &mut Rng) -> BTreeMap<String, App> {
    (["a1", "b1", "a2", "b2", "c1"]
        .iter()
        .take(random.usize(3..=5)))
    .for_each(|node| case.join(node));
    let mut apps = BTreeMap::new();
    for name in (0..random.usize(3..=4)).map(|n| format!("app{n}")) {
        let (resource, replicas) = (
            ["deployments", "deployments", "statefulsets"][random.usize(..3)],
            random.usize(1..=3),
        );
        let cpu = format!("{}m", [250, 500, 750, 1000, 1500, 2500][random.usize(..6)]);
        case.workload(
            resource,
            &name,
            replicas,
            &cpu,
            pod_spec(case, random, &name),
        );
        apps.insert(
            name,
            App {
                resource,
                replicas,
                min_available: 0,
            },
        );
    }
    let of = |pods: &[Value], app: &str, test: fn(&Value) -> bool| {
        pods.iter()
            .filter(|pod| pod["metadata"]["labels"]["app"] == app && test(pod))
            .count()
    };
    eventually("every workload runs as far as it fits", || {
        let pods = case.pods();
        if pods
            .iter()
            .all(|pod| is_ready(pod) || is_unschedulable(pod))
        {
            for (name, app) in apps
                .iter_mut()
                .filter(|(name, _)| of(&pods, name, is_unschedulable) > 0)
            {
                app.replicas = of(&pods, name, is_ready);
                case.api.patch(
                    &case.path(&format!("{}/{name}", app.resource)),
                    &json!({"spec": {"replicas": app.replicas}}),
                );
            }
        }
        pods.iter().all(is_ready)
            && apps
                .iter()
                .all(|(name, app)| of(&pods, name, is_ready) == app.replicas)
    });
    for (name, app) in apps.iter_mut().filter(|(_, app)| app.replicas > 0) {
        if random.u8(..if app.replicas > 1 { 3 } else { 12 }) == 0 {
            app.min_available = (app.replicas - 1).max(1);
            case.budget(name, name, json!({"minAvailable": app.min_available}));
        }
    }
    let pods: usize = apps.values().map(|app| app.replicas).sum();
    if random.u8(..5) == 0 && pods > 1 {
        let path = case.path("resourcequotas");
        // The quota controller can write a stale count, and so let a pod past a quota that is exceeded by just one.
        let hard = [pods / 2, pods, pods + 1][random.usize(..3)];
        case.api.create(
            &path,
            &json!({"metadata": {"name": "q"}, "spec": {"hard": {"pods": hard.to_string()}}}),
        );
        eventually("the quota is counted", || {
            case.api.list(&path)[0]["status"]["used"]["pods"] == json!(pods.to_string())
        });
    }
    apps
}

/// Where each pod is, and what it asks for.
fn placement(case: &Case) -> Vec<String> {
    let describe = |pod: &Value| {
        let (spec, name) = (&pod["spec"], &pod["metadata"]["name"]);
        let cpu = &spec["containers"][0]["resources"]["requests"]["cpu"];
        let rules = ["affinity", "topologySpreadConstraints", "volumes"].map(|own| &spec[own]);
        format!("{name} on {}: {cpu} {}", spec["nodeName"], json!(rules)).replace('"', "")
    };
    case.pods().iter().map(describe).collect()
}

/// Runs one drain, and returns what to count it under.
fn drain(case: &Case, seed: u64, by_kubectl: bool) -> Vec<String> {
    let mut random = Rng::with_seed(seed);
    let apps = populate(case, &mut random);
    let nodes = if random.u8(..5) == 0 {
        "@-a1 @-b1"
    } else {
        "@-a1"
    };
    let flags = format!(
        "{nodes} --batch {} {}",
        random.usize(1..=2),
        if random.bool() { "--surge" } else { "" }
    );
    let (before, plan) = (placement(case), case.plan(&flags));
    let verdict = text(&plan["verdict"]);
    let names = |list: &Value| {
        list.as_array()
            .unwrap()
            .iter()
            .map(|own| text(&own["name"]))
            .collect::<BTreeSet<_>>()
    };
    let (mut allowed, mut counts, seen) =
        (names(&plan["downtime"]), vec![verdict.clone()], watch(case));

    // Where a budget may be used up, the run waits for it until its time is up.
    let flags = match verdict.as_str() {
        "Tight" | "Short" => format!("{flags} --allow-pending"),
        _ => flags,
    };
    // An eviction that is cut off between its budget and its deletion uses the budget up for 2 minutes.
    let command = format!(
        "drain {flags} --yes --timeout {}",
        if verdict == "Fits" { "200s" } else { "25s" }
    );
    let (code, log) = if by_kubectl {
        let words = format!("drain {} --timeout=10s", nodes.replace('@', &case.name));
        let output = case
            .cluster
            .plane
            .try_kubectl(&words.split(' ').collect::<Vec<_>>());
        (output.status.code().unwrap(), String::new())
    } else {
        if verdict == "Fits" && random.bool() {
            let mut killed = case.spawn(&mut case.command(&command));
            eventually("the drain has begun", || {
                case.api.node(&case.node("a1"))["spec"]["unschedulable"] == true
            });
            thread::sleep(Duration::from_millis(random.u64(..600)));
            killed.kill();
            counts.push("killed and resumed".into());
        }
        let mut process = case.spawn(&mut case.command(&command));
        (finish(&mut process), process.log())
    };
    let context = format!(
        "seed {seed}, {flags}: {plan}\n{log}\nfrom {before:#?}\nto {:#?}",
        placement(case)
    );

    let is_whole = || {
        let pods = case.pods();
        let ready = |name: &str| {
            pods.iter()
                .filter(|pod| pod["metadata"]["labels"]["app"] == name && is_ready(pod))
                .count()
        };
        apps.iter().all(|(name, app)| ready(name) == app.replicas)
    };
    let is_empty = || {
        case.pods().iter().all(|pod| {
            !nodes
                .replace('@', &case.name)
                .split(' ')
                .any(|node| pod["spec"]["nodeName"] == node)
        })
    };
    match verdict.as_str() {
        _ if by_kubectl => thread::sleep(Duration::from_secs(3)),
        "Fits" => assert!(code == 0 && is_whole() && is_empty(), "{context}"),
        "Short" => consistently(
            Duration::from_secs(2),
            &format!("a pod is stranded: {context}"),
            || !(is_whole() && is_empty()),
        ),
        "Blocked" => assert!(
            code == 1
                && case
                    .nodes()
                    .iter()
                    .all(|node| node["spec"]["unschedulable"].is_null()),
            "{context}"
        ),
        _ => {}
    }
    counts.extend((!is_whole()).then(|| format!("{verdict}, left a pod without a node")));
    counts.extend(
        (code != 0 && (by_kubectl || verdict != "Blocked"))
            .then(|| format!("{verdict}, did not finish")),
    );
    let seen = seen();
    counts.extend(seen.down().iter().map(|app| {
        format!(
            "workloads of {} that went down",
            if apps[app].replicas > 1 {
                "several replicas"
            } else {
                "one replica"
            }
        )
    }));
    if by_kubectl {
        return counts;
    }
    // A resumed run shows a plan of its own.
    allowed.extend(
        apps.keys()
            .filter(|app| {
                log.contains(&format!("/{app}: its only"))
                    || log.contains(&format!("/{app}: all of"))
            })
            .cloned(),
    );
    assert!(seen.down().is_subset(&allowed), "{seen:?} {context}");
    assert!(
        seen.fewest_ready
            .iter()
            .all(|(app, ready)| *ready >= apps[app].min_available),
        "{seen:?} {context}"
    );
    assert_eq!(case.run(&format!("drain --undo {nodes}")).0, 0);
    case.assert_nothing_is_left();
    counts
}

#[test]
fn the_verdict_holds_and_the_run_keeps_to_its_plan() {
    let setting = |name: &str| Some(env::var(name).ok()?.parse::<u64>().unwrap());
    let (first, count) = (
        setting("FIRST_DRAIN").unwrap_or(0),
        setting("DRAINS").unwrap_or(15),
    );
    let (by_kubectl, tally) = (
        env::var("DRAINER").is_ok_and(|own| own == "kubectl"),
        Mutex::new(BTreeMap::<String, u64>::new()),
    );
    for start in (first..first + count).step_by(DRAINS_IN_A_PLANE as usize) {
        let (cluster, seeds) = (
            Cluster::start(),
            Mutex::new(start..(start + DRAINS_IN_A_PLANE).min(first + count)),
        );
        let next = || seeds.lock().unwrap().next();
        thread::scope(|scope| {
            for _ in 0..AT_ONCE {
                scope.spawn(|| {
                    while let Some(seed) = next() {
                        let counts = drain(
                            &Case::on(cluster.clone(), &format!("d{seed}")),
                            seed,
                            by_kubectl,
                        );
                        counts
                            .into_iter()
                            .for_each(|what| *tally.lock().unwrap().entry(what).or_default() += 1);
                    }
                });
            }
        });
        println!("{:?}", tally.lock().unwrap());
    }
    let tally = tally.into_inner().unwrap();
    let of = |verdict: &str| tally.get(verdict).copied().unwrap_or(0);
    assert!(
        of("Fits") > 0 && of("Short") + of("Blocked") > 0,
        "both outcomes must occur"
    );
    // The real scheduler fills the nodes, so a few drains can differ by chance.
    assert!(
        count < 100 || of("Tight") * 5 <= count,
        "too many are Tight"
    );
}
