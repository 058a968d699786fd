//! The filters that depend on other pods' labels: `PodTopologySpread` and `InterPodAffinity`.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use super::{Fit, Refusal, Scheduler, residents::Flock};
use crate::{
    Str,
    labels::Labels,
    object::Workload,
    placement::PodTerm,
    selector::Selector,
    snapshot::{Host, add_own_values},
    text::joined,
};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

type Label<'a> = (&'a str, &'a str);

/// The values of one node label, numbered. A pool is in no domain.
pub(super) struct Domains {
    of_host: Vec<Option<usize>>,
    count: usize,
}

impl Domains {
    fn new(hosts: &[Host], key: &str) -> Self {
        let mut numbers = HashMap::new();
        let values = hosts
            .iter()
            .map(|host| host.node.labels.get(key).filter(|_| host.pool.is_none()));
        let number = |value: Option<_>| {
            let next = numbers.len();
            Some(*numbers.entry(value?).or_insert(next))
        };
        Self {
            of_host: values.map(number).collect(),
            count: numbers.len(),
        }
    }

    /// Which domains have one of these pods.
    fn occupied_by<'f>(&self, flocks: impl IntoIterator<Item = &'f Flock<'f>>) -> Vec<bool> {
        let mut occupied = vec![false; self.count];
        let hosts = flocks.into_iter().flat_map(|flock| &flock.hosts);
        hosts
            .filter_map(|host| self.of_host[*host])
            .for_each(|domain| occupied[domain] = true);
        occupied
    }
}

/// What is worked out once for all pods.
#[derive(Default)]
pub(super) struct Neighbours<'a> {
    domains: RefCell<HashMap<Str, Rc<Domains>>>,
    /// The bound pods' anti-affinity terms, under a label that each demands, if it demands one.
    repellers: HashMap<Option<Label<'a>>, Vec<(usize, &'a PodTerm)>>,
}

impl<'a> Neighbours<'a> {
    pub(super) fn new(flocks: &[Flock<'a>]) -> Self {
        let mut neighbours = Self::default();
        for (index, flock) in flocks.iter().enumerate() {
            for term in &flock.spec.placement.affinity.pod_anti_affinity.required {
                let label = term
                    .label_selector
                    .iter()
                    .flat_map(Selector::required_labels)
                    .next();
                neighbours
                    .repellers
                    .entry(label)
                    .or_default()
                    .push((index, term));
            }
        }
        neighbours
    }
}

impl Scheduler<'_> {
    fn domains(&self, key: &Str) -> Rc<Domains> {
        let mut known = self.neighbours.domains.borrow_mut();
        known
            .entry(key.clone())
            .or_insert_with(|| Rc::new(Domains::new(self.hosts, key)))
            .clone()
    }

    /// The bound pods' anti-affinity terms whose selector matches these labels.
    fn repellers<'s>(
        &'s self,
        labels: &'s Labels,
    ) -> impl Iterator<Item = (&'s Flock<'s>, &'s PodTerm)> {
        let keys = labels.iter().map(Some).chain([None]);
        let terms = keys
            .filter_map(|key| self.neighbours.repellers.get(&key))
            .flatten();
        let matching = terms.filter(|(_, term)| {
            term.label_selector
                .as_ref()
                .is_some_and(|s| s.matches(labels))
        });
        matching.map(|(flock, term)| (&self.residents.flocks[*flock], *term))
    }

    /// Whether the pod's namespace and labels bear on where it may run.
    pub(super) fn minds_neighbours(&self, pod: &Workload) -> bool {
        let affinity = &pod.spec.placement.affinity;
        !(pod.spec.spread.is_empty()
            && affinity.pod_affinity.required.is_empty()
            && affinity.pod_anti_affinity.required.is_empty())
            || self.repellers(&pod.labels).next().is_some()
    }

    /// `podtopologyspread`'s `PreFilter` and `Filter`.
    pub(super) fn spread(&self, pod: &Workload, fit: &mut Fit) {
        let placement = &pod.spec.placement;
        let domains: Vec<_> = pod
            .spec
            .spread
            .iter()
            .map(|c| self.domains(&c.topology_key))
            .collect();
        let by_class = |test: &dyn Fn(&Host) -> bool| -> Vec<bool> {
            self.classes
                .members
                .iter()
                .map(|members| test(&self.hosts[members[0]]))
                .collect()
        };
        for (constraint, own) in pod.spec.spread.iter().zip(&domains) {
            let counted_classes = by_class(&|host| {
                let ignores_affinity = constraint.node_affinity_policy.as_deref() == Some("Ignore");
                let honours_taints = constraint.node_taints_policy.as_deref() == Some("Honor");
                (ignores_affinity || placement.accepts_labels(&host.node))
                    && !(honours_taints
                        && host.node.taints.iter().any(|t| placement.is_blocked_by(t)))
            });
            // A node counts only if it has the label of every constraint.
            let domain_of = |host: usize| {
                let labelled = domains
                    .iter()
                    .all(|domains| domains.of_host[host].is_some());
                own.of_host[host]
                    .filter(|_| labelled && counted_classes[self.classes.of_host[host] as usize])
            };
            let mut counts: Vec<Option<i64>> = vec![None; own.count];
            (0..self.hosts.len())
                .filter_map(domain_of)
                .for_each(|domain| counts[domain] = Some(0));

            let mut selector = constraint.label_selector.clone();
            add_own_values(
                &mut selector,
                &constraint.match_label_keys,
                "In",
                &pod.labels,
            );
            // An empty selector matches the pod itself, yet counts no others.
            let flocks = selector
                .iter()
                .filter(|s| !s.is_empty())
                .flat_map(|s| self.residents.matching(s));
            for flock in
                flocks.filter(|flock| *flock.namespace == pod.namespace && !flock.terminating)
            {
                for domain in flock.hosts.iter().filter_map(|host| domain_of(*host)) {
                    counts[domain] = counts[domain].map(|count| count + 1);
                }
            }
            let enough = counts.iter().flatten().count() >= constraint.min_domains.unwrap_or(1);
            let least = counts
                .iter()
                .flatten()
                .min()
                .filter(|_| enough)
                .copied()
                .unwrap_or(0);
            let itself = i64::from(selector.is_some_and(|selector| selector.matches(&pod.labels)));

            let key = &constraint.topology_key;
            fit.refuse(&Refusal::SpreadLabel(key.clone()), |host| {
                own.of_host[host].is_none() && self.is_node(host)
            });
            fit.refuse(&Refusal::Skew(key.clone(), constraint.max_skew), |host| {
                own.of_host[host]
                    .is_some_and(|d| counts[d].unwrap_or(0) + itself - least > constraint.max_skew)
            });
        }
    }

    /// `interpodaffinity`'s `PreFilter` and `Filter`.
    pub(super) fn affinity(&self, pod: &Workload, fit: &mut Fit) {
        let unknown = Cell::new(None);
        let matches = |term: &PodTerm, owner: &Str, namespace: &Str, labels: &Labels| {
            term.label_selector
                .as_ref()
                .is_some_and(|selector| selector.matches(labels))
                && self.looks_in(term, owner, namespace).unwrap_or_else(|| {
                    unknown.set(Some(namespace.clone()));
                    false
                })
        };
        let flocks_of = |term: &PodTerm| {
            let mut flocks = term
                .label_selector
                .as_ref()
                .map(|s| self.residents.matching(s))
                .unwrap_or_default();
            flocks.retain(|flock| matches(term, &pod.namespace, flock.namespace, flock.labels));
            flocks
        };
        let affinity = &pod.spec.placement.affinity;

        // One pod must match every term. With none anywhere, a pod that matches itself may be first.
        let terms = &affinity.pod_affinity.required;
        let matches_all = |space: &Str, labels: &Labels| {
            terms
                .iter()
                .all(|t| matches(t, &pod.namespace, space, labels))
        };
        let mut partners = terms.first().map(flocks_of).unwrap_or_default();
        partners.retain(|flock| matches_all(flock.namespace, flock.labels));
        let near: Vec<_> = (terms.iter().map(|term| self.domains(&term.topology_key)))
            .map(|domains| (domains.occupied_by(partners.iter().copied()), domains))
            .collect();
        let first = near.iter().all(|(occupied, _)| !occupied.contains(&true))
            && matches_all(&pod.namespace, &pod.labels);

        let avoided = affinity.pod_anti_affinity.required.iter();
        let mut apart: Vec<_> = avoided
            .map(|t| {
                (
                    Refusal::AntiAffinity as fn(_) -> _,
                    &t.topology_key,
                    flocks_of(t),
                )
            })
            .collect();
        let mut repelling: BTreeMap<&Str, Vec<&Flock<'_>>> = BTreeMap::new();
        for (flock, term) in self.repellers(&pod.labels) {
            if matches(term, flock.namespace, &pod.namespace, &pod.labels) {
                repelling.entry(&term.topology_key).or_default().push(flock);
            }
        }
        apart.extend(
            repelling
                .into_iter()
                .map(|(key, flocks)| (Refusal::Repelled as fn(_) -> _, key, flocks)),
        );

        if let Some(namespace) = unknown.take() {
            return fit.leave_unchecked(
                &["InterPodAffinity"],
                format!("the labels of namespace {namespace} are not known"),
            );
        }
        if !terms.is_empty() {
            let refusal = Refusal::Affinity(
                joined(terms.iter().map(|term| &term.topology_key), " and ").into(),
            );
            let served = |host: usize| {
                near.iter()
                    .all(|(occupied, d)| d.of_host[host].is_some_and(|d| first || occupied[d]))
            };
            fit.refuse(&refusal, |host| self.is_node(host) && !served(host));
        }
        for (refusal, key, flocks) in apart.into_iter().filter(|(.., flocks)| !flocks.is_empty()) {
            let domains = self.domains(key);
            let occupied = domains.occupied_by(flocks);
            fit.refuse(&refusal(key.clone()), |host| {
                domains.of_host[host].is_some_and(|domain| occupied[domain])
            });
        }
    }

    /// Whether a term of a pod in `owner` looks at pods in `namespace`; `None` if we cannot tell.
    fn looks_in(&self, term: &PodTerm, owner: &Str, namespace: &Str) -> Option<bool> {
        let listed = term.namespaces.contains(namespace);
        let Some(selector) = term.namespace_selector.as_ref().filter(|_| !listed) else {
            return Some(listed || term.namespaces.is_empty() && owner == namespace);
        };
        let known = self
            .snapshot
            .namespaces
            .get(namespace)
            .map(|space| &space.metadata.labels);
        let keys = selector.match_labels.iter().map(|(key, _)| key);
        let by_name = keys
            .chain(selector.match_expressions.iter().map(|e| e.key.as_str()))
            .all(|key| key == NAME_LABEL);
        let labels = known
            .iter()
            .flat_map(|labels| labels.iter())
            .chain([(NAME_LABEL, namespace.as_str())]);
        (known.is_some() || by_name).then(|| selector.matches(&labels.collect()))
    }

    fn is_node(&self, host: usize) -> bool {
        self.hosts[host].pool.is_none()
    }
}
