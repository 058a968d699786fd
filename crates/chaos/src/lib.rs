//! Runs two replicas of the real controller under random faults, and checks what they wrote.
//!
//! ```text
//! node, pool and gate churn ───────┐
//! replica ──► proxy ──► kube-apiserver ──► etcd
//!               │ what it was told,          │ every version, in order
//!               │ and what it wrote          │
//!               └────────► History ◄─────────┘
//!                             └──► check ──► violations
//! ```
//!
//! A seed fixes the order of the changes to nodes and gates, and of each kind of fault.
//! How they interleave is up to the machine, so a failure is explained from its saved history
//! rather than by running it again.

mod check;
mod defect;
mod etcd;
mod faults;
mod gate_churn;
mod history;
mod node_churn;
mod objects;
mod pool_churn;
mod random;
mod replica;
mod stop;

use std::{
    collections::BTreeMap,
    fmt, fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

pub use check::{Findings, Promise, Violation};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use self::{
    faults::Cluster, gate_churn::GateChurn, history::SharedHistory, node_churn::NodeChurn,
    pool_churn::PoolChurn, replica::Replica, stop::StopSignal,
};

/// What "soon" means in promise 4: a lease, a write's deadline and a backoff, then the minute for
/// which a pod's status is doubted after a reboot.
const PATIENCE: Duration = Duration::from_secs(120);
/// With a broken controller there are no faults, and so nothing to wait out.
const PATIENCE_WITHOUT_FAULTS: Duration = Duration::from_secs(10);

/// What to run.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Decides every random choice.
    pub seed: u64,
    /// How long the faults go on. Each is played at least once, which takes about half a minute.
    pub duration: Duration,
    /// Whether agents restart on rebooted nodes that are still held after the faults, which saves
    /// waiting a minute for their status to be believed.
    pub hurry: bool,
    /// Instead of injecting faults, make the controller break this promise.
    pub broken: Option<Promise>,
    /// Where to leave the history and the logs if a promise is broken.
    pub evidence: PathBuf,
}

/// How a run went.
#[derive(Debug)]
pub struct Report {
    /// How often each fault was played.
    pub faults: BTreeMap<String, usize>,
    /// How often the Lease changed hands.
    pub leader_changes: usize,
    /// How many ready nodes were held when the faults stopped, and how long until none was.
    pub recovery: Option<(usize, Duration)>,
    /// What the checker made of the history.
    pub findings: Findings,
}

/// Runs the plan on a control plane of its own. It ends early at the first broken promise.
pub fn run(taintgate: &Path, plan: &Plan) -> io::Result<Report> {
    let mut rng = Rng::with_seed(plan.seed);
    let cluster = Cluster::new(taintgate, plan.broken);
    note_stalls(&cluster.record);
    let mut nodes = NodeChurn::new(cluster.plane.lock().api.clone(), rng.fork());
    let mut gates = GateChurn::new(cluster.plane.lock().api.clone(), rng.fork());
    cluster.start_replicas();

    let unbroken = run_faults(&cluster, &mut nodes, &mut gates, &mut rng, plan);
    if plan.broken == Some(Promise::OpensInTheEnd) {
        // The lie holds no node while the gate that it is about is deleted, released or a dry run.
        gates.restore();
    }
    let recovery = unbroken.then(|| recover(&cluster, &nodes, plan));
    if plan.broken.is_none() && matches!(recovery, Some(Ok(_))) {
        pool_churn::await_one_more_replacement(&cluster.plane.lock().api, PATIENCE);
    }
    cluster.assert_running();
    cluster.etcd.catch_up();

    let history = cluster.record.lock();
    let mut findings = check::writes(&history, 0);
    let recovery = recovery.and_then(|outcome| {
        outcome
            .map_err(|held| findings.violations.extend(held))
            .ok()
    });
    assert!(
        unbroken || !findings.violations.is_empty(),
        "the run was ended for a violation that is none"
    );
    if !findings.violations.is_empty() {
        fs::create_dir_all(&plan.evidence)?;
        fs::write(
            plan.evidence.join("history.json"),
            serde_json::to_vec(&*history)?,
        )?;
        for (index, log) in cluster.logs().iter().enumerate() {
            fs::copy(log, plan.evidence.join(Replica::name(index) + ".log"))?;
        }
    }
    let mut faults = BTreeMap::new();
    for (_, fault) in &history.faults {
        *faults.entry(fault.clone()).or_default() += 1;
    }
    let lease = history.lease.at(history.revision);
    Ok(Report {
        faults,
        leader_changes: lease.map_or(0, |lease| lease.spec.lease_transitions),
        recovery,
        findings,
    })
}

/// Plays the churn and the faults, and checks the writes meanwhile. False if a promise was broken.
fn run_faults(
    cluster: &Cluster,
    nodes: &mut NodeChurn,
    gates: &mut GateChurn,
    rng: &mut Rng,
    plan: &Plan,
) -> bool {
    /// Stops the other threads however this one ends.
    struct Abort<'a>([&'a StopSignal; 2]);
    impl Drop for Abort<'_> {
        fn drop(&mut self) {
            self.0.iter().for_each(|end| end.abort());
        }
    }

    let (end, calm) = (&StopSignal::default(), &StopSignal::default());
    thread::scope(|scope| {
        let _abort = Abort([end, calm]);
        scope.spawn(|| nodes.churn(calm));
        let mut pools = PoolChurn::new(cluster.plane.lock().api.clone(), rng.fork());
        scope.spawn(move || pools.churn(calm));
        let tracks = [
            Cluster::disrupt_network,
            Cluster::disrupt_server,
            Cluster::disrupt_leader,
        ];
        let mut tracks: Vec<_> = (tracks.into_iter().filter(|_| plan.broken.is_none()))
            .map(|track| {
                let rng = rng.fork();
                scope.spawn(move || track(cluster, rng, end))
            })
            .collect();
        tracks.push(scope.spawn(|| gates.churn(end)));
        let (start, mut checked) = (Instant::now(), 0);
        while !end.is_due() || tracks.iter().any(|track| !track.is_finished()) {
            thread::sleep(Duration::from_millis(250));
            let history = cluster.record.lock();
            if !check::writes(&history, checked).violations.is_empty() {
                return false;
            }
            checked = history.revision;
            if start.elapsed() >= plan.duration {
                end.announce();
            }
        }
        true
    })
}

/// Waits for promise 4. Returns how many nodes it waited for and how long, or those that stay held.
fn recover(
    cluster: &Cluster,
    nodes: &NodeChurn,
    plan: &Plan,
) -> Result<(usize, Duration), Vec<Violation>> {
    let patience = plan.broken.map_or(PATIENCE, |_| PATIENCE_WITHOUT_FAULTS);
    let (start, mut at_first) = (Instant::now(), None);
    loop {
        cluster.etcd.catch_up();
        let held = check::still_held(&cluster.record.lock());
        let at_first = *at_first.get_or_insert(held.len());
        if held.is_empty() {
            return Ok((at_first, start.elapsed()));
        } else if start.elapsed() > patience {
            return Err(held);
        }
        for violation in held.iter().filter(|_| plan.hurry) {
            nodes.restart_stale_agents(&violation.node);
        }
        thread::sleep(Duration::from_millis(500));
    }
}

/// Notes each time that a sleeping thread is woken late, for as long as the history is kept.
fn note_stalls(record: &SharedHistory) {
    let record = Arc::downgrade(record);
    thread::spawn(move || {
        let mut last = Timestamp::now();
        while let Some(record) = record.upgrade() {
            thread::sleep(Duration::from_millis(20));
            let now = Timestamp::now();
            if now.duration_since(last) > SignedDuration::from_millis(200) {
                record.lock().stalls.push(last..now);
            }
            last = now;
        }
    });
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Findings {
            writes,
            removed,
            added,
            deleted,
            violations,
        } = &self.findings;
        for (fault, count) in &self.faults {
            writeln!(f, "{count:5} {fault}")?;
        }
        writeln!(f, "The leader changed {} times.", self.leader_changes)?;
        writeln!(
            f,
            "{writes} node writes removed {removed} taints, added {added}, and deleted {deleted} nodes."
        )?;
        if let Some((held, time)) = self.recovery {
            writeln!(
                f,
                "{held} ready nodes were held when the faults stopped, and none {time:.1?} later."
            )?;
        }
        if violations.is_empty() {
            writeln!(f, "All eight promises held.")?;
        }
        violations
            .iter()
            .try_for_each(|violation| writeln!(f, "{violation}"))
    }
}
