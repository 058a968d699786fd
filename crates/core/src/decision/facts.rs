//! What runs on the nodes, filed under the query that found it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
};

use crate::{
    Str,
    gate::{Gate, ISTIO, Requirement},
    object::{Agent, CsiNode, DaemonSet},
};

/// The most distinct pod watches that all gates together may need.
pub const MAX_POD_WATCHES: usize = 100;

/// A set of pods that the API server can pick out by itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodQuery {
    /// `None` for every namespace.
    pub namespace: Option<Str>,
    /// A label selector, as `kubectl -l` takes it.
    pub selector: Str,
}

impl PodQuery {
    /// Every DaemonSet's pods. StatefulSets' pods have the label too; see [`Self::keeps`].
    pub const DISCOVERY: Self = Self {
        namespace: None,
        selector: Str::new_static("controller-revision-hash"),
    };

    /// The pods that one DaemonSet selects.
    pub fn of(set: &DaemonSet) -> Self {
        Self {
            namespace: Some(set.namespace.clone()),
            selector: set.pod_selector.clone(),
        }
    }

    /// Whether a pod that the query returns can ever matter to a decision.
    pub fn keeps(&self, pod: &Agent) -> bool {
        !pod.node.is_empty() && (pod.daemon_set.is_some() || *self != Self::DISCOVERY)
    }
}

/// Something that a requirement is judged from, and so something to watch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// Some pods.
    Pods(PodQuery),
    /// The DaemonSets of one namespace, or of all.
    DaemonSets(Option<Str>),
    /// Every CSINode.
    CsiNodes,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = match self {
            Self::Pods(query) => {
                write!(f, "pods labelled {}", query.selector)?;
                &query.namespace
            }
            Self::DaemonSets(namespace) => {
                f.write_str("DaemonSets")?;
                namespace
            }
            Self::CsiNodes => return f.write_str("CSINodes"),
        };
        write!(
            f,
            " in {}",
            namespace.as_deref().unwrap_or("all namespaces")
        )
    }
}

/// Whether what is known of a source can be believed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// It has not been listed to the end yet.
    #[default]
    Syncing,
    /// It is complete and being kept current.
    Synced,
    /// It cannot be read, for this reason.
    Failed(Str),
}

/// The pods of one query, by node.
pub type PodsByNode = HashMap<Str, Vec<Agent>>;

/// Everything besides the node and its gates that a decision looks at.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// A source that is not listed here is still syncing.
    pub health: BTreeMap<Source, Health>,
    /// The contents of each [`Source::Pods`].
    pub pods: BTreeMap<PodQuery, PodsByNode>,
    /// The contents of each [`Source::DaemonSets`], by `namespace/name`.
    pub daemon_sets: BTreeMap<Option<Str>, BTreeMap<Str, DaemonSet>>,
    /// The DaemonSets whose pods each query would find. The controller does not watch for these;
    /// a snapshot knows them, and so can say why there is no pod.
    pub providers: BTreeMap<PodQuery, Vec<DaemonSet>>,
    /// The contents of [`Source::CsiNodes`], by node.
    pub csi_nodes: HashMap<Str, CsiNode>,
    /// The taint keys whose gates have only just changed. kubectl sends gates one by one, so more
    /// changes may be on their way.
    pub changing_keys: BTreeSet<Str>,
    /// Whether the TaintGate CRD is being deleted, and its gates with it, one by one.
    pub crd_terminating: bool,
}

/// Which of the gates' sources are watched.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WatchPlan {
    /// Those that are.
    pub watched: BTreeSet<Source>,
    /// The pod queries past [`MAX_POD_WATCHES`].
    pub refused: BTreeSet<Source>,
}

impl WatchPlan {
    /// The health of each refused source.
    pub fn failures(&self) -> impl Iterator<Item = (Source, Health)> {
        let reason = Str::from(format!(
            "the gates need more than {MAX_POD_WATCHES} distinct pod watches; let them share selectors"
        ));
        (self.refused.iter()).map(move |source| (source.clone(), Health::Failed(reason.clone())))
    }
}

impl Facts {
    /// Whether what is known of the source can be believed.
    pub fn health(&self, source: &Source) -> &Health {
        self.health.get(source).unwrap_or(&Health::Syncing)
    }

    /// The query's pods on one node.
    pub fn pods_on(&self, query: &PodQuery, node: &str) -> &[Agent] {
        let pods = self.pods.get(query).and_then(|pods| pods.get(node));
        pods.map_or(&[], Vec::as_slice)
    }

    /// The DaemonSet that a `daemonSet` requirement names.
    pub fn daemon_set(&self, namespace: &Str, id: &str) -> Option<&DaemonSet> {
        self.daemon_sets.get(&Some(namespace.clone()))?.get(id)
    }

    /// Past the limit, the oldest gates are served: the built-in one, the stored ones, and last
    /// those that are only in a file.
    pub fn plan_watches(&self, gates: &[Gate]) -> WatchPlan {
        let mut gates: Vec<&Gate> = gates.iter().collect();
        gates.sort_by_key(|gate| {
            (
                gate.created.is_none() && gate.name != ISTIO,
                gate.created,
                &gate.name,
            )
        });
        let (mut plan, mut pod_watches) = (WatchPlan::default(), 0);
        for source in gates.into_iter().flat_map(|gate| self.sources_of(gate)) {
            let costs = matches!(source, Source::Pods(_)) && !plan.watched.contains(&source);
            if costs && pod_watches == MAX_POD_WATCHES {
                plan.refused.insert(source);
            } else {
                pod_watches += usize::from(costs);
                plan.watched.insert(source);
            }
        }
        plan
    }

    /// What the gate is judged from. A named DaemonSet's pods join once it is known.
    pub fn sources_of(&self, gate: &Gate) -> Vec<Source> {
        let mut sources = Vec::new();
        for requirement in gate.leaves() {
            match requirement {
                Requirement::Pod(query) => sources.push(Source::Pods(query.clone())),
                Requirement::DaemonSet { namespace, id } => {
                    sources.push(Source::DaemonSets(Some(namespace.clone())));
                    let set = self.daemon_set(namespace, id);
                    sources.extend(set.map(PodQuery::of).map(Source::Pods));
                }
                Requirement::AllDaemonSets(_) => {
                    sources.extend([Source::DaemonSets(None), Source::Pods(PodQuery::DISCOVERY)]);
                }
                Requirement::CsiDriver(_) => sources.push(Source::CsiNodes),
                Requirement::Condition { .. }
                | Requirement::Resource { .. }
                | Requirement::Label { .. }
                | Requirement::AnyOf(_) => {}
            }
        }
        sources
    }
}
