//! What requirements are judged from, besides the node.

use std::fmt;

use taintgate_model::{
    Str,
    labels::Labels,
    object::{Agent, DaemonSet, Kind},
    selector::Selector,
};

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

    /// Tells, from a pod's namespace and labels, whether the query finds it.
    pub(crate) fn matcher(&self) -> impl Fn(&Str, &Labels) -> bool {
        let selector = self.selector.parse::<Selector>().ok();
        move |namespace, labels| {
            self.namespace.as_ref().is_none_or(|own| own == namespace)
                && selector
                    .as_ref()
                    .is_some_and(|selector| selector.matches(labels))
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
    /// The ResourceSlices of one DRA driver.
    ResourceSlices(Str),
}

impl Source {
    /// The kind of its objects.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Pods(_) => Kind::Pod,
            Self::DaemonSets(_) => Kind::DaemonSet,
            Self::CsiNodes => Kind::CsiNode,
            Self::ResourceSlices(_) => Kind::ResourceSlice,
        }
    }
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
            Self::ResourceSlices(driver) => return write!(f, "the ResourceSlices of {driver}"),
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

impl Health {
    /// Of ResourceSlices, on a cluster that has none in any version. No slice would say that the
    /// nodes are at fault.
    pub const DRA_NOT_SERVED: Self = Self::Failed(Str::new_static(
        "the cluster serves no version of resource.k8s.io that has them; enable dynamic resource allocation, or take devices out of the gate",
    ));
}
