//! The number of replicas that we predict, beside the number that Kubernetes places.
//!
//! ```text
//! seed ──► generate: Case ──► run: the real control plane ──► Record ──► judge: the model
//! ```
//!
//! `CASES=2000` tries so many seeds in a row, from `FIRST_CASE`. With `RECORDS=folder` each record is kept there,
//! and one that is there already is judged again without a control plane.

mod controllers;
mod generate;
mod judge;
mod object;
mod run;
mod seeds;
mod stand_ins;

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::PathBuf,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use generate::Case;
use object::number;
use run::{Record, Run};
use taintgate_scheduler::left_out;
use taintgate_testkit::{ControlPlane, Sandbox, eventually};

/// For the API server, the controller manager and the scheduler alike.
const FEATURE_GATES: &[&str] = &["DRADeviceTaints=true", "DRAExtendedResource=true"];
const CONTROLLERS: &[&str] = &[
    "daemonset-controller",
    "deployment-controller",
    "disruption-controller",
    "ephemeral-volume-controller",
    "job-controller",
    "persistentvolume-binder-controller",
    "replicaset-controller",
    "resourceclaim-controller",
    "resourcequota-controller",
    "statefulset-controller",
];
const CASES_IN_A_PLANE: usize = 250;

fn in_parallel<T: Send, R: Send>(
    all: impl IntoIterator<Item = T, IntoIter: Send>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (queue, done) = (
        Mutex::new(all.into_iter().enumerate()),
        Mutex::new(BTreeMap::new()),
    );
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| {
                while let Some((index, item)) = next() {
                    let result = work(item);
                    done.lock().unwrap().insert(index, result);
                }
            });
        }
    });
    done.into_inner().unwrap().into_values().collect()
}

/// Goes round the cases that are not done until the step has succeeded for each.
fn complete<'a>(runs: &mut [Run<'a>], step: fn(&mut Run<'a>) -> Result<(), String>) {
    let mut left: Vec<_> = runs.iter_mut().filter(|run| !run.is_done).collect();
    let mut progress = Instant::now();
    while !left.is_empty() {
        let count = left.len();
        let tried = in_parallel(left, |run| step(run).err().map(|what| (run, what)));
        let waiting: Vec<_> = tried.into_iter().flatten().collect();
        if waiting.len() < count {
            progress = Instant::now();
        }
        if let Some((run, what)) = waiting.first() {
            assert!(
                progress.elapsed().as_secs() < 120,
                "{} still waits for {what}",
                run.record.case.name
            );
            // Each look costs the API server time that the controllers need.
            thread::sleep(Duration::from_millis(60 + 10 * waiting.len() as u64));
        }
        left = waiting.into_iter().map(|(run, _)| run).collect();
    }
}

/// Runs the cases side by side. Each round has a scheduler of its own, which starts when the
/// controllers are at rest, so it never decides by a cache that lags.
fn record(seeds: &[u64]) -> Vec<Record> {
    let gates = format!("--feature-gates={}", FEATURE_GATES.join(","));
    let mut plane = ControlPlane::start_for_bulk(&[
        &gates,
        "--runtime-config=resource.k8s.io/v1alpha3=true",
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
    ]);
    let api = plane.api.clone();
    let mut runs = in_parallel(seeds, |seed| Run::new(&api, Case::new(*seed)));
    plane.start_controllers_with(CONTROLLERS, &[&gates]);
    for _ in 0..100 {
        complete(&mut runs, Run::begin_round);
        let active = runs.iter().filter(|run| !run.is_done).count();
        if active == 0 {
            return runs.into_iter().map(|run| run.record).collect();
        }
        let scheduler = plane.scheduler_for_one_pass(FEATURE_GATES);
        eventually("the scheduler starts", || {
            scheduler.log().contains("Starting Kubernetes Scheduler")
        });
        thread::sleep(Duration::from_millis(120 + 10 * active as u64));
        complete(&mut runs, Run::end_round);
    }
    let endless = runs.iter().filter(|run| !run.is_done);
    panic!(
        "these never come to rest: {:?}",
        endless.map(|run| &run.record.case.name).collect::<Vec<_>>()
    );
}

fn records(seeds: BTreeSet<u64>) -> Vec<Record> {
    let folder = env::var_os("RECORDS").map(PathBuf::from);
    let file = |name: &str| {
        folder
            .as_ref()
            .map(|folder| folder.join(format!("{name}.json")))
    };
    let (mut all, mut missing) = (Vec::new(), Vec::new());
    for seed in seeds {
        match file(&format!("c{seed}")).and_then(|file| fs::read(file).ok()) {
            Some(kept) => all.push(serde_json::from_slice(&kept).unwrap()),
            None => missing.push(seed),
        }
    }
    for record in missing.chunks(CASES_IN_A_PLANE).flat_map(record) {
        if let Some(file) = file(&record.case.name) {
            fs::write(file, serde_json::to_vec(&record).unwrap()).unwrap();
        }
        all.push(record);
    }
    all
}

#[test]
fn replicas_are_placed_as_kubernetes_places_them() {
    let setting = |name| Some(env::var(name).ok()?.parse::<u64>().unwrap());
    let first = setting("FIRST_CASE").unwrap_or(0);
    let records = records(
        setting("CASES").map_or_else(seeds::slice, |count| (first..first + count).collect()),
    );
    let snapshots = in_parallel(&records, |record| judge::listed(&record.as_dumped()));
    let answers = in_parallel(&snapshots, judge::by_library);

    let sandbox = Sandbox::default();
    let verdicts = in_parallel(records.iter().zip(&answers), |(record, answer)| {
        let name = &record.case.name;
        let predict =
            |objects: Vec<_>, is_dump| judge::by_command(&sandbox, name, &objects, is_dump);
        let written = record.case.as_written();
        let ways = [
            ("listed", Some(answer.clone())),
            ("dumped", Some(predict(record.as_dumped(), true))),
            (
                "written",
                written.map(|objects| predict(objects, record.case.turns_on_absence)),
            ),
        ];
        (ways.into_iter()).find_map(|(way, answer)| {
            Some(format!(
                "{name}, as {way}: {}",
                record.disagreement(&answer?)?
            ))
        })
    });

    let mut outcomes: BTreeMap<&str, usize> = ["all", "some", "none", "a range"]
        .map(|own| (own, 0))
        .into();
    for replicas in answers
        .iter()
        .flatten()
        .map(|workload| &workload["replicas"])
    {
        let outcome = match number(&replicas["placed"]) {
            _ if replicas["range"].is_array() => "a range",
            0 => "none",
            placed if placed < number(&replicas["wanted"]) => "some",
            _ => "all",
        };
        *outcomes.entry(outcome).or_default() += 1;
    }
    let count = |test: fn(&Record) -> bool| records.iter().filter(|record| test(record)).count();
    println!(
        "{} cases, {} also as written, {} with victims compared; workloads by replicas placed: {outcomes:?}",
        records.len(),
        count(|own| own.case.as_written().is_some()),
        count(|own| own.case.has_certain_victims && !own.victims.is_empty()),
    );
    let disagreements: Vec<_> = verdicts.into_iter().flatten().collect();
    assert!(
        disagreements.is_empty(),
        "{} cases disagree:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
    for (outcome, count) in outcomes {
        let one_in = if outcome == "a range" { 100 } else { 5 };
        assert!(
            count >= records.len() / one_in,
            "only {count} workloads get {outcome}"
        );
    }

    let noticed: BTreeMap<_, _> = (left_out::filters())
        .map(|filter| {
            let wrong = in_parallel(records.iter().zip(&snapshots), |(record, snapshot)| {
                record.disagreement(&left_out::without_filter(filter, || {
                    judge::by_library(snapshot)
                }))
            });
            (filter, wrong.iter().flatten().count())
        })
        .collect();
    println!("cases that disagree once a filter is left out: {noticed:?}");
    assert!(
        noticed.values().all(|cases| *cases > 0),
        "no case needs some filter: {noticed:?}"
    );
}
