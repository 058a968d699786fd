//! The bound pods, in groups of replicas, found by their labels.

use std::{
    collections::{BTreeMap, HashMap},
    ptr,
};

use taintgate_model::{
    Str,
    labels::Labels,
    object::{Pod, PodSpec, PodTerm, Workload},
    selector::Selector,
};

/// What the filters need to know of a pod that has a node.
#[derive(Clone, Copy, Debug)]
pub struct BoundPod<'a> {
    /// Its namespace.
    pub namespace: &'a Str,
    /// Its labels.
    pub labels: &'a Labels,
    /// Its spec.
    pub spec: &'a PodSpec,
    /// Topology spread does not count such pods; everything else does.
    pub terminating: bool,
}

impl<'a> From<&'a Pod> for BoundPod<'a> {
    fn from(pod: &'a Pod) -> Self {
        Self {
            namespace: &pod.state.namespace,
            labels: &pod.labels,
            spec: &pod.spec,
            terminating: pod.state.terminating,
        }
    }
}

impl<'a> From<&'a Workload> for BoundPod<'a> {
    fn from(workload: &'a Workload) -> Self {
        Self {
            namespace: &workload.namespace,
            labels: &workload.labels,
            spec: &workload.spec,
            terminating: false,
        }
    }
}

/// How many of something each node has. A node with none is not listed.
#[derive(Clone, Debug, Default)]
pub(crate) struct NodeCounts(BTreeMap<usize, i64>);

impl NodeCounts {
    pub(super) fn add(&mut self, node: usize, change: i64) {
        let count = self.0.entry(node).or_default();
        *count += change;
        if *count == 0 {
            self.0.remove(&node);
        }
    }

    pub(super) fn has(&self, node: usize) -> bool {
        self.0.contains_key(&node)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, i64)> {
        self.0.iter().map(|(node, count)| (*node, *count))
    }
}

/// Pods that no filter can tell apart, and where they are.
#[derive(Clone, Debug)]
pub(crate) struct Replicas<'a> {
    pub(crate) pod: BoundPod<'a>,
    pub(crate) nodes: NodeCounts,
    /// [`PodSpec::demand`].
    pub(super) demand: Vec<(Str, i64)>,
}

type Label<'a> = (&'a str, &'a str);

#[derive(Clone, Debug, Default)]
pub(crate) struct PodIndex<'a> {
    groups: Vec<Replicas<'a>>,
    /// A snapshot's replicas share their labels and spec, so addresses are enough to find them.
    by_address: HashMap<(&'a Str, usize, usize, bool), usize>,
    by_label: HashMap<Label<'a>, Vec<usize>>,
    /// The anti-affinity terms, under a label that each demands, if it demands one.
    anti_affinity: HashMap<Option<Label<'a>>, Vec<(usize, &'a PodTerm)>>,
}

impl<'a> PodIndex<'a> {
    /// The pod's group, which may have no pods yet.
    pub(super) fn group_of(&mut self, pod: BoundPod<'a>) -> &mut Replicas<'a> {
        let (labels, spec) = (
            ptr::from_ref(pod.labels).addr(),
            ptr::from_ref(pod.spec).addr(),
        );
        let next = self.groups.len();
        let group = *(self
            .by_address
            .entry((pod.namespace, labels, spec, pod.terminating)))
        .or_insert(next);
        if group == next {
            let (nodes, demand) = (NodeCounts::default(), pod.spec.demand());
            self.groups.push(Replicas { pod, nodes, demand });
            for label in pod.labels.iter() {
                self.by_label.entry(label).or_default().push(group);
            }
            for term in &pod.spec.placement.affinity.pod_anti_affinity.required {
                let label = term
                    .label_selector
                    .iter()
                    .flat_map(Selector::required_labels)
                    .next();
                self.anti_affinity
                    .entry(label)
                    .or_default()
                    .push((group, term));
            }
        }
        &mut self.groups[group]
    }

    fn present(&self, group: usize) -> Option<&Replicas<'a>> {
        Some(&self.groups[group]).filter(|group| !group.nodes.0.is_empty())
    }

    /// The pods that a selector matches, in any namespace.
    pub(crate) fn matching(&self, selector: &Selector) -> Vec<&Replicas<'a>> {
        let by_label = |label| self.by_label.get(&label).map_or(&[][..], Vec::as_slice);
        let candidates = match selector
            .required_labels()
            .map(by_label)
            .min_by_key(|groups| groups.len())
        {
            Some(groups) => groups.to_vec(),
            None => (0..self.groups.len()).collect(),
        };
        let groups = candidates
            .into_iter()
            .filter_map(|group| self.present(group));
        groups
            .filter(|group| selector.matches(group.pod.labels))
            .collect()
    }

    /// The bound pods' anti-affinity terms whose selector matches these labels.
    pub(crate) fn avoiding<'s>(
        &'s self,
        labels: &'s Labels,
    ) -> impl Iterator<Item = (&'s Replicas<'s>, &'s PodTerm)> {
        let keys = labels.iter().map(Some).chain([None]);
        let terms = keys
            .filter_map(|key| self.anti_affinity.get(&key))
            .flatten();
        terms
            .filter(|(_, term)| {
                term.label_selector
                    .as_ref()
                    .is_some_and(|s| s.matches(labels))
            })
            .filter_map(|(group, term)| Some((self.present(*group)?, *term)))
    }
}
