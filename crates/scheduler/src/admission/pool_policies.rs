//! What the chart's policies for a dedicated pool add to a pod, and what they refuse.

use std::fmt;

use taintgate_model::{
    Snapshot, Str,
    dedicated::{DedicatedPool, Membership, PolicyAction},
    object::{Placement, PodSpec, Workload},
    text::joined,
    toleration::Toleration,
};

/// A new pod, as the policies see it.
#[derive(Clone, Copy)]
pub struct NewPod<'a> {
    /// Its namespace.
    pub namespace: &'a str,
    /// Where it may go, after all that admission adds.
    pub placement: &'a Placement,
    /// Whether a DaemonSet makes it.
    pub of_daemon_set: bool,
}

/// A pod that breaks one of a pool's rules. Displays as the policy's own message, more or less.
#[derive(Clone, Copy, Debug)]
pub struct Breach<'a> {
    /// The pool.
    pub pool: &'a DedicatedPool,
    rule: Rule<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Rule<'a> {
    ToleratesTheKey,
    ToleratesEveryKey,
    NamesNode(&'a Str),
    DoesNotSelect,
    /// Its controller replaces the required node affinity of each pod with the name of one node.
    DaemonSetLacksSelector,
}

/// Applies every pool's policies to a pod that the built-in plugins have seen to.
pub fn apply_pool_policies(
    spec: &mut PodSpec,
    namespace: &str,
    of_daemon_set: bool,
    snapshot: &Snapshot,
) {
    for pool in &snapshot.dedicated_pools {
        if pool.policies.inject
            && !of_daemon_set
            && pool.membership(namespace) == Membership::Member
        {
            inject(pool, &mut spec.placement);
        }
    }
    let pod = NewPod {
        namespace,
        placement: &spec.placement,
        of_daemon_set,
    };
    if let Some(breach) = pod.denial(snapshot) {
        spec.inadmissible = Some(breach.to_string().into());
    }
}

/// The policy `inject`.
fn inject(pool: &DedicatedPool, placement: &mut Placement) {
    let (own, labels) = (&placement.node_selector, &pool.node_selector.match_labels);
    if labels
        .iter()
        .any(|(key, value)| own.get(key).is_some_and(|own| own != value))
    {
        return;
    }
    placement.node_selector = own.iter().chain(labels.iter()).collect();
    let is_it = |own: &Toleration| {
        own.key == pool.taint_key && own.operator == "Exists" && own.effect.is_empty()
    };
    if !placement.tolerations.iter().any(is_it) {
        placement.tolerations.push(Toleration {
            key: pool.taint_key.clone(),
            operator: "Exists".into(),
            ..Toleration::default()
        });
    }
}

impl<'a> NewPod<'a> {
    /// The workload's next pod.
    pub fn of(workload: &'a Workload) -> Self {
        Self {
            namespace: &workload.namespace,
            placement: &workload.spec.placement,
            of_daemon_set: workload.kind.name() == "DaemonSet",
        }
    }

    /// The pool's rules that it breaks, whatever their action.
    pub fn breaches(self, pool: &'a DedicatedPool, snapshot: &Snapshot) -> Vec<Breach<'a>> {
        let Placement {
            tolerations,
            node_name,
            ..
        } = self.placement;
        let has_key = |key: &str| tolerations.iter().any(|own| own.key == key);
        let is_in_pool = |node: usize| {
            pool.node_selector
                .matches(&snapshot.hosts[node].node.labels)
        };
        let rules = match pool.membership(self.namespace) {
            Membership::Outsider => vec![
                has_key(&pool.taint_key).then_some(Rule::ToleratesTheKey),
                has_key("").then_some(Rule::ToleratesEveryKey),
                (snapshot.host_index(node_name).is_some_and(is_in_pool))
                    .then_some(Rule::NamesNode(node_name)),
            ],
            Membership::Member if self.selects(pool) => Vec::new(),
            Membership::Member if self.of_daemon_set => vec![Some(Rule::DaemonSetLacksSelector)],
            Membership::Member => vec![Some(Rule::DoesNotSelect)],
            Membership::Exempt => Vec::new(),
        };
        rules
            .into_iter()
            .flatten()
            .map(|rule| Breach { pool, rule })
            .collect()
    }

    /// The first breach for which the API server refuses it.
    pub fn denial(self, snapshot: &'a Snapshot) -> Option<Breach<'a>> {
        let mut all = snapshot
            .dedicated_pools
            .iter()
            .flat_map(|pool| self.breaches(pool, snapshot));
        all.find(|breach| breach.action() == Some(PolicyAction::Deny))
    }

    /// Terms are alternatives, so each of them has to ask for the label.
    fn selects(self, pool: &DedicatedPool) -> bool {
        let terms = self
            .placement
            .affinity
            .required_terms()
            .filter(|terms| !terms.is_empty() && !self.of_daemon_set);
        pool.node_selector.required_labels().all(|(key, value)| {
            self.placement.node_selector.get(key) == Some(value)
                || terms.is_some_and(|terms| {
                    terms.iter().all(|term| {
                        (term.match_expressions.iter()).any(|own| {
                            own.key == key
                                && own.operator == "In"
                                && own.values.iter().all(|own| own == value)
                        })
                    })
                })
        })
    }
}

impl Breach<'_> {
    /// What the rule's policy does about it; `None` if that is not in force.
    pub fn action(self) -> Option<PolicyAction> {
        let policies = self.pool.policies;
        match self.rule {
            Rule::ToleratesTheKey | Rule::ToleratesEveryKey => policies.tolerations,
            Rule::NamesNode(_) => policies.nodes,
            Rule::DoesNotSelect | Rule::DaemonSetLacksSelector => policies.members,
        }
    }

    /// Whether the rule is that of the policy `nodes`, which a pool can do without.
    pub fn is_by_node_name(self) -> bool {
        matches!(self.rule, Rule::NamesNode(_))
    }

    /// What is wrong.
    pub fn fault(self) -> String {
        let (name, key) = (&self.pool.name, &self.pool.taint_key);
        match self.rule {
            Rule::ToleratesTheKey | Rule::NamesNode(_) => reserved(self.pool),
            Rule::ToleratesEveryKey => format!(
                "{}, and a toleration without a key also tolerates its taint {key}",
                reserved(self.pool)
            ),
            Rule::DoesNotSelect | Rule::DaemonSetLacksSelector => {
                format!("pods of this namespace must run in the pool {name}")
            }
        }
    }

    /// What to do about it.
    pub fn remedy(self) -> String {
        let labels = self.pool.node_selector.required_labels();
        let selector = joined(labels.map(|(key, value)| format!("{key}: {value:?}")), ", ");
        match self.rule {
            Rule::ToleratesTheKey => format!("remove the toleration of {}", self.pool.taint_key),
            Rule::ToleratesEveryKey => "name the keys that the pod needs, or add its namespace to the pool's exemptNamespaces".into(),
            Rule::NamesNode(node) => format!("remove nodeName, or name a node other than {node}"),
            Rule::DoesNotSelect => format!("set nodeSelector: {{{selector}}}"),
            Rule::DaemonSetLacksSelector => format!("set nodeSelector: {{{selector}}}, since a DaemonSet's pods get nothing from inject and do not keep its node affinity"),
        }
    }
}

impl fmt::Display for Breach<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.fault(), self.remedy())
    }
}

pub(crate) fn reserved(pool: &DedicatedPool) -> String {
    format!(
        "the pool {} is reserved for the namespaces [{}]",
        pool.name,
        joined(&pool.namespaces, ", ")
    )
}
