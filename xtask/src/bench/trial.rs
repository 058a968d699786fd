//! One run of one contender: a backlog, and then single nodes.

use std::{
    collections::HashSet,
    path::PathBuf,
    sync::mpsc::{self, Receiver},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use taintgate_testkit::{Controller, Process, lifelike::node_name};

use super::{
    client::{Client, Watch, field},
    fleet::{AGENTS, Fleet, GATES, KEY, LATE, Releases, agent_report},
    peer::Objects,
    spread::Spread,
    usage,
};

/// With no release for this long, a contender has failed.
const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Clone)]
pub(super) struct Contender {
    pub(super) name: String,
    pub(super) kind: Kind,
    /// Whether it reaches the API server through the relay.
    pub(super) delayed: bool,
}

#[derive(Clone)]
pub(super) enum Kind {
    /// A bare client that knows every write beforehand, and sends so many at a time.
    Floor(usize),
    /// The binary, and the requirement of a stored gate; without one, `--istio`.
    Taintgate(PathBuf, Option<Value>),
    /// A command for `sh`, and what it needs.
    Peer(String, Objects),
}

/// How much of a turn is played.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Turn {
    Backlog,
    /// The backlog, the events that follow it, and then single nodes.
    Whole,
}

#[derive(Clone)]
pub(super) struct Figures {
    /// Seconds from the start to the last release.
    pub(super) backlog: f64,
    /// Seconds from the start to the first release.
    pub(super) first: f64,
    /// CPU seconds up to the last release: the API server's, and the contender's own.
    pub(super) backlog_cpu: (f64, Option<f64>),
    /// Milliseconds from an agent's Ready to the release. `None` for a peer that reads no pods.
    pub(super) one_node: Option<f64>,
    /// The peak, in MiB.
    pub(super) memory: Option<f64>,
    /// The part of that which is the binary's own pages, and not heap.
    pub(super) mapped: Option<f64>,
    /// Of a whole turn.
    pub(super) cpu: Option<f64>,
    /// For each release.
    pub(super) writes: f64,
}

impl Contender {
    /// Starts it, unless it is the floor.
    pub(super) fn spawn(&self, fleet: &Fleet) -> Option<Process> {
        let (sandbox, kubeconfig) = (&fleet.plane.sandbox, fleet.kubeconfig(self.delayed));
        let mut command = match &self.kind {
            Kind::Floor(_) => return None,
            Kind::Taintgate(binary, _) => Controller::command(sandbox, binary, kubeconfig),
            Kind::Peer(..) => sandbox.command("/bin/sh"),
        };
        match &self.kind {
            Kind::Taintgate(_, None) => command.args(["--istio", "--istio-taint", KEY]),
            Kind::Peer(line, _) => command.args(["-c", &format!("exec env {line}")]),
            _ => &mut command,
        };
        Some(sandbox.spawn(command.env("KUBECONFIG", kubeconfig)))
    }

    pub(super) fn run(&self, fleet: &Fleet, turn: Turn) -> Result<Figures> {
        match &self.kind {
            Kind::Taintgate(_, Some(requirement)) => {
                let spec = json!({"taint": {"key": KEY}, "requires": [requirement]});
                let gate = json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": "bench"}, "spec": spec});
                fleet.plane.api.create(GATES, &gate);
                let figures = self.measure(fleet, turn);
                fleet.plane.api.delete(&format!("{GATES}/bench"));
                figures
            }
            Kind::Peer(_, objects) => {
                objects.apply(&fleet.plane);
                let figures = self.measure(fleet, turn);
                objects.delete(&fleet.plane);
                figures
            }
            Kind::Floor(_) | Kind::Taintgate(_, None) => self.measure(fleet, turn),
        }
    }

    fn measure(&self, fleet: &Fleet, turn: Turn) -> Result<Figures> {
        let (releases, server) = (fleet.reset()?, fleet.plane.api_server.id());
        let (writes_before, (_observer, opened)) = (fleet.node_writes(), fleet.observe()?);
        fleet.rest()?;
        let server_cpu = usage::cpu(server)?;

        let mut waiting: HashSet<String> = (LATE..fleet.nodes).map(node_name).collect();
        let (start, mut first, mut last) = (Instant::now(), None, Instant::now());
        let process = self.spawn(fleet);
        let _floor = match self.kind {
            Kind::Floor(at_once) => Some(floor(fleet, self.delayed, releases, at_once)?),
            _ => None,
        };
        while !waiting.is_empty() {
            let (node, at) = opened.recv_timeout(PATIENCE).with_context(|| {
                let log = process.as_ref().map(Process::log).unwrap_or_default();
                let end = &log[log.floor_char_boundary(log.len().saturating_sub(2000))..];
                format!("{} left {} nodes shut:\n{end}", self.name, waiting.len())
            })?;
            ensure!(
                (0..LATE).all(|n| node_name(n) != node),
                "{} opened {node} early",
                self.name
            );
            if waiting.remove(&node) {
                (first, last) = (first.or(Some(at)), at);
            }
        }
        let id = process.as_ref().map(Process::id);
        let backlog_cpu = (
            usage::cpu(server)? - server_cpu,
            id.map(usage::cpu).transpose()?,
        );

        // Events and status that were put off count towards its CPU time.
        if turn == Turn::Whole {
            usage::await_rest(server)?;
        }
        let singles: Vec<f64> = (0..LATE)
            .filter(|_| turn == Turn::Whole)
            .map_while(|n| one_node(fleet, n, &opened))
            .collect();
        let released = fleet.nodes - LATE + singles.len();
        Ok(Figures {
            backlog: (last - start).as_secs_f64(),
            first: (first.unwrap_or(last) - start).as_secs_f64(),
            backlog_cpu,
            one_node: Spread::of(singles).map(|spread| spread.median),
            memory: id.map(|id| usage::memory(id, "VmHWM")).transpose()?,
            mapped: id.map(|id| usage::memory(id, "RssFile")).transpose()?,
            cpu: (id.filter(|_| turn == Turn::Whole).map(usage::cpu)).transpose()?,
            writes: (fleet.node_writes() - writes_before) / released as f64,
        })
    }
}

fn one_node(fleet: &Fleet, n: usize, opened: &Receiver<(String, Instant)>) -> Option<f64> {
    sleep(Duration::from_millis(50));
    let (report, start) = (agent_report(n, true), Instant::now());
    fleet.client.send([report], 1, |_| ()).ok()?;
    let mut seen = std::iter::from_fn(|| opened.recv_timeout(Duration::from_secs(5)).ok());
    let (_, at) = seen.find(|(node, _)| *node == node_name(n))?;
    Some((at - start).as_secs_f64() * 1000.)
}

/// Sends the backlog's writes. Then, for as long as the watch is kept, sends a node's write as soon
/// as anything is heard of its agent.
fn floor(fleet: &Fleet, delayed: bool, mut releases: Releases, at_once: usize) -> Result<Watch> {
    let kubeconfig = fleet.kubeconfig(delayed);
    let client = Client::new(kubeconfig)?;
    let backlog = (LATE..fleet.nodes).filter_map(|n| releases.remove(&node_name(n)));
    client.send(backlog, at_once, |_| ())?;

    let (sender, due) = mpsc::channel();
    thread::spawn(move || {
        due.iter()
            .try_for_each(|call| client.send([call], 1, |_| ()))
    });
    Client::new(kubeconfig)?.watch(AGENTS, &fleet.version(AGENTS), move |event| {
        if let Some(call) = releases.remove(field(event, "nodeName")) {
            let _ = sender.send(call);
        }
    })
}
