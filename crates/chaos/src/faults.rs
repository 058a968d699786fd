//! The control plane and two replicas, and the three kinds of harm that befall them side by side.

use std::{
    fmt::Debug,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use fastrand::Rng;
use jiff::Timestamp;
use parking_lot::Mutex;
use taintgate_testkit::{
    Call, ControlPlane, Fault, Proxy, eventually, eventually_within, repository,
};

use crate::{
    check::Promise,
    etcd::{Etcd, STORE_JSON},
    history::SharedHistory,
    random::{ShuffledCycle, millis, pick},
    replica::{FaultRule, Replica},
    stop::StopSignal,
};

/// Only a replica that can never lead again uses this up.
const ELECTION: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, Debug)]
enum Network {
    Answer(u16),
    Throttle,
    Delay,
    DropRequests,
    DropAnswers,
    /// One write is never answered, whether or not it was stored.
    Hang,
    CutWatches,
    BreakWatches,
    Freeze(&'static str),
}

const NETWORK: &[Network] = &[
    Network::Answer(409),
    Network::Answer(410),
    Network::Answer(500),
    Network::Throttle,
    Network::Delay,
    Network::DropRequests,
    Network::DropAnswers,
    Network::Hang,
    Network::CutWatches,
    Network::BreakWatches,
    Network::Freeze("nodes"),
    Network::Freeze("pods"),
    Network::Freeze("taintgates"),
];

#[derive(Clone, Copy, Debug)]
enum Server {
    CompactEtcd,
    RestartApiServer,
}

#[derive(Clone, Copy, Debug)]
enum Leader {
    Terminate,
    /// It wakes up still the leader, to a backlog.
    PauseBriefly,
    PausePastLease,
    Kill,
}

pub(crate) struct Cluster {
    /// First, so that they stop before the control plane does.
    replicas: Mutex<Vec<Replica>>,
    /// Of replicas that have ended. Each still sends on what it had delayed.
    retired: Mutex<Vec<Proxy>>,
    logs: Mutex<Vec<PathBuf>>,
    pub(crate) plane: Mutex<ControlPlane>,
    pub(crate) etcd: Etcd,
    pub(crate) record: SharedHistory,
    fault_rule: FaultRule,
    taintgate: PathBuf,
    broken: Option<Promise>,
}

impl Cluster {
    /// A control plane with the CRD and the shipped RBAC, and no replica yet.
    pub(crate) fn new(taintgate: &Path, broken: Option<Promise>) -> Self {
        let (plane, record) = (
            ControlPlane::start_with(&[STORE_JSON]),
            SharedHistory::default(),
        );
        let etcd = Etcd::record(&plane.etcd_url, &record);
        plane.apply(&repository().join("deploy/rbac.yaml"));
        plane.api.grant_node_repair();
        plane.install_crd(taintgate);
        Self {
            replicas: Mutex::default(),
            retired: Mutex::default(),
            logs: Mutex::default(),
            plane: Mutex::new(plane),
            etcd,
            record,
            fault_rule: Arc::new(Mutex::new(Box::new(|_| None))),
            taintgate: taintgate.into(),
            broken,
        }
    }

    /// Starts two, and waits until both are ready and one leads.
    pub(crate) fn start_replicas(&self) {
        self.add_replica();
        self.add_replica();
        let replicas = self.replicas.lock();
        eventually("both replicas are ready, and one leads", || {
            let controllers = || replicas.iter().map(|replica| &replica.controller);
            controllers().all(|one| one.get("/readyz").0 == 200)
                && controllers().any(|one| one.metric("taintgate_leader") == Some(1.))
        });
    }

    fn add_replica(&self) {
        let replica = Replica::start(
            &self.plane.lock(),
            &self.taintgate,
            &self.record,
            &self.fault_rule,
            self.broken,
        );
        self.logs
            .lock()
            .push(replica.controller.process.log_path().into());
        self.replicas.lock().push(replica);
    }

    /// The log of each replica that was started.
    pub(crate) fn logs(&self) -> Vec<PathBuf> {
        self.logs.lock().clone()
    }

    /// Panics if a replica has ended of its own accord.
    pub(crate) fn assert_running(&self) {
        for replica in self.replicas.lock().iter_mut() {
            let status = replica.controller.process.exit_status();
            assert_eq!(status, None, "{} has ended", Replica::name(replica.index));
        }
    }

    /// Waits until a replica that runs, other than `except`, holds the Lease. Returns its index.
    fn await_leader(&self, except: Option<usize>) -> usize {
        let mut leader = None;
        eventually_within(ELECTION, "a replica leads", || {
            let holder = {
                let history = self.record.lock();
                let lease = history.lease.at(history.revision);
                lease
                    .map(|lease| lease.spec.holder_identity.clone())
                    .unwrap_or_default()
            };
            leader = (self.replicas.lock().iter().map(|replica| replica.index))
                .find(|index| Some(*index) != except && holder.starts_with(&Replica::name(*index)));
            leader.is_some()
        });
        leader.unwrap_or_default()
    }

    fn note(&self, fault: impl Debug) {
        let entry = (Timestamp::now(), format!("{fault:?}"));
        self.record.lock().faults.push(entry);
    }

    fn each_proxy(&self, act: impl Fn(&Proxy)) {
        self.replicas
            .lock()
            .iter()
            .for_each(|replica| act(&replica.proxy));
    }

    /// Spells of a second or two, with calm between them.
    pub(crate) fn disrupt_network(&self, mut rng: Rng, end: &StopSignal) {
        let mut cycle = ShuffledCycle::new(NETWORK);
        while let Some(fault) = cycle.next(&mut rng, end) {
            self.note(fault);
            let (mut spell_rng, mut first) = (rng.fork(), true);
            *self.fault_rule.lock() =
                Box::new(move |call| fault_for(fault, call, &mut spell_rng, &mut first));
            match fault {
                Network::Freeze(resource) => {
                    self.each_proxy(|proxy| proxy.freeze_watches(resource))
                }
                Network::BreakWatches => self.each_proxy(Proxy::break_watches),
                // A watch meets a refusal only when it is opened again.
                Network::CutWatches | Network::Answer(410) => self.each_proxy(Proxy::cut_watches),
                Network::Answer(500)
                | Network::Throttle
                | Network::Delay
                | Network::DropRequests
                    if rng.u8(..3) == 0 =>
                {
                    self.each_proxy(Proxy::break_watches)
                }
                _ => {}
            }
            thread::sleep(millis(&mut rng, 500..2500));
            *self.fault_rule.lock() = Box::new(|_| None);
            self.each_proxy(Proxy::thaw_watches);
            end.wait(&mut rng, 0..1200);
        }
    }

    pub(crate) fn disrupt_server(&self, mut rng: Rng, end: &StopSignal) {
        let mut cycle = ShuffledCycle::new(&[
            Server::CompactEtcd,
            Server::CompactEtcd,
            Server::RestartApiServer,
        ]);
        while let Some(fault) = cycle.next(&mut rng, end) {
            end.wait(&mut rng, 4000..16_000);
            self.note(fault);
            match fault {
                Server::CompactEtcd => self.etcd.compact(),
                Server::RestartApiServer => self.plane.lock().restart_api_server(),
            }
        }
    }

    pub(crate) fn disrupt_leader(&self, mut rng: Rng, end: &StopSignal) {
        // With the kill last, a short run does not sit out a second lease before the faults stop.
        let mut cycle = ShuffledCycle::starting_in_order(&[
            Leader::PauseBriefly,
            Leader::Terminate,
            Leader::PausePastLease,
            Leader::Kill,
        ]);
        while let Some(fault) = cycle.next(&mut rng, end) {
            self.await_leader(None);
            end.wait(&mut rng, 2000..6000);
            let leader = self.await_leader(None);
            self.note(fault);
            match fault {
                Leader::PauseBriefly => {
                    self.pause(leader, || thread::sleep(millis(&mut rng, 500..2500)))
                }
                Leader::PausePastLease => self.pause(leader, || {
                    self.await_leader(Some(leader));
                    thread::sleep(millis(&mut rng, 0..1000));
                }),
                Leader::Terminate | Leader::Kill => {
                    let replica = self
                        .replicas
                        .lock()
                        .extract_if(.., |one| one.index == leader)
                        .next();
                    let mut replica = replica.expect("the leader runs");
                    match fault {
                        Leader::Kill => replica.controller.process.kill(),
                        _ => assert!(replica.controller.process.terminate().success()),
                    }
                    self.retired.lock().push(replica.proxy);
                    self.add_replica();
                    // Even if this is the last fault, the next leader finds work waiting.
                    thread::sleep(millis(&mut rng, 1000..2000));
                }
            }
        }
    }

    fn pause(&self, index: usize, meanwhile: impl FnOnce()) {
        let signal = |send: fn(&mut taintgate_testkit::Process)| {
            let mut replicas = self.replicas.lock();
            let replica = replicas.iter_mut().find(|replica| replica.index == index);
            send(&mut replica.expect("the leader runs").controller.process);
        };
        // Noted first, and open-ended, since the history is being checked all the while.
        let start = Timestamp::now();
        self.record.lock().processes[index]
            .pauses
            .push(start..Timestamp::MAX);
        signal(taintgate_testkit::Process::pause);
        meanwhile();
        signal(taintgate_testkit::Process::resume);
        if let Some(pause) = self.record.lock().processes[index].pauses.last_mut() {
            pause.end = Timestamp::now();
        }
    }
}

/// What becomes of one request during a spell. `first` is true until a write has been made to hang.
fn fault_for(spell: Network, call: &Call, rng: &mut Rng, first: &mut bool) -> Option<Fault> {
    let (writes, struck) = (call.method != "GET", rng.u8(..4) > 0);
    match spell {
        Network::Hang if call.is_node_write() && std::mem::take(first) => {
            Some(pick(rng, &[Fault::Swallow, Fault::LoseAnswer]))
        }
        _ if !struck => None,
        Network::Answer(409) if !writes => None,
        Network::Answer(410) if writes => None,
        Network::Answer(code) => Some(Fault::Answer(code)),
        Network::Throttle => Some(pick(rng, &[Fault::Answer(429), Fault::Throttle(1)])),
        Network::Delay => Some(Fault::Lag(millis(rng, 0..3000))),
        Network::DropRequests => Some(Fault::Drop),
        Network::DropAnswers => writes.then_some(Fault::DropAnswer),
        Network::Hang | Network::CutWatches | Network::BreakWatches | Network::Freeze(_) => None,
    }
}
