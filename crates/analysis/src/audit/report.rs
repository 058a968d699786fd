//! What an audit has to say.

use serde::Serialize;
use taintgate_model::{
    Str,
    dedicated::{Membership, PoolPolicies},
};

/// The audit of one pool.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    /// When it was made, in RFC 3339.
    pub time: String,
    /// What was audited.
    pub pool: PoolDefinition,
    /// By problem, namespace and name.
    pub findings: Vec<Finding>,
    /// The workloads whose next pod `Deny` would refuse.
    pub would_break: Vec<Breakage>,
    /// Those whose next pod has nowhere to run once the team is kept on the pool, and others off it.
    pub stranded: Vec<Breakage>,
    /// Who is on the pool today, outsiders first.
    pub occupants: Vec<Occupant>,
    /// The problems that the input cannot show at all.
    #[serde(skip)]
    pub not_judged: Vec<Problem>,
    /// What the audit could not see.
    pub unchecked: Vec<Str>,
}

/// A pool, and its nodes.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolDefinition {
    /// Its name in the chart or, if it has none, its taint's key.
    pub name: Str,
    /// The key of its taint.
    pub taint_key: Str,
    /// As `kubectl -l` takes it.
    pub node_selector: String,
    /// The team's.
    pub namespaces: Vec<Str>,
    /// Those that are left alone.
    pub exempt_namespaces: Vec<Str>,
    /// What the chart's policies do.
    pub policies: PoolPolicies,
    /// Its nodes, and as `pool/NAME` the node pools that make such nodes.
    pub nodes: Vec<Str>,
}

/// One way in or out.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    /// Which.
    pub problem: Problem,
    /// The object's namespace, if it has one.
    pub namespace: Option<Str>,
    /// Its name.
    pub name: Str,
    /// Its kind.
    pub kind: Str,
    /// The node in question or, of several, the first.
    pub node: Option<Str>,
    /// For people.
    pub reason: String,
}

/// A kind of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[expect(missing_docs, reason = "`meaning` has each in words")]
pub enum Problem {
    Intruder,
    CanEnter,
    Astray,
    CanLeave,
    Untainted,
    Unlabelled,
    Unenforced,
}

impl Problem {
    /// All of them, in the order of a report.
    pub const ALL: [Self; 7] = [
        Self::Intruder,
        Self::CanEnter,
        Self::Astray,
        Self::CanLeave,
        Self::Untainted,
        Self::Unlabelled,
        Self::Unenforced,
    ];

    /// What it is.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Intruder => "a pod of another namespace runs on the pool",
            Self::CanEnter => "a workload of another namespace could get a pod onto the pool",
            Self::Astray => "a pod of the team runs outside the pool",
            Self::CanLeave => "a workload of the team could get a pod outside the pool",
            Self::Untainted => "a node has the pool's labels without its taint",
            Self::Unlabelled => "a node has the pool's taint without its labels",
            Self::Unenforced => "no policy denies entry",
        }
    }

    /// What to do about it.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Intruder => {
                "Once the nodes are tainted and its workload is corrected, restart it."
            }
            Self::CanEnter => {
                "Take the toleration or nodeName away, or exempt the namespace if it runs an agent that every node needs."
            }
            Self::Astray => {
                "Once its workload selects the pool, or the pool has inject, restart it."
            }
            Self::CanLeave => {
                "Give it the pool's labels as a nodeSelector. With inject the pool does that, except for a DaemonSet or a pod that selects another value."
            }
            Self::Untainted => {
                "Taint the node, and have its node pool register new nodes with the taint."
            }
            Self::Unlabelled => {
                "Label the node if it belongs to the pool, and otherwise take the taint off."
            }
            Self::Unenforced => {
                "Until the API server refuses such pods, anyone may add the toleration."
            }
        }
    }
}

/// A workload whose next pod would not run.
#[derive(Debug, Serialize)]
pub struct Breakage {
    /// Its kind.
    pub kind: Str,
    /// Its namespace.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// Why, and what to change.
    pub reason: String,
}

/// A namespace that has pods on the pool.
#[derive(Debug, Serialize)]
pub struct Occupant {
    /// The namespace.
    pub namespace: Str,
    /// What it is to the pool.
    pub membership: Membership,
    /// How many.
    pub pods: usize,
}

impl Audit {
    /// The findings of one kind.
    pub fn of(&self, problem: Problem) -> &[Finding] {
        let until = |test: fn(&Problem, &Problem) -> bool| {
            self.findings
                .partition_point(|own| test(&own.problem, &problem))
        };
        &self.findings[until(Problem::lt)..until(Problem::le)]
    }
}
