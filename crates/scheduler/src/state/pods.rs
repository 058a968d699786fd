//! The bound pods, in groups of replicas, found by their labels.

use std::{collections::BTreeMap, ptr};

use foldhash::HashMap;
use smol_str::format_smolstr;
use taintgate_model::{
    Str,
    labels::Labels,
    object::{Pod, PodSpec, PodTerm, Workload},
    selector::Selector,
};

use crate::state::load::Load;

/// What the filters need to know of a pod that has a node.
#[derive(Clone, Copy, Debug)]
pub struct BoundPod<'a> {
    /// Its namespace.
    pub namespace: &'a Str,
    /// Its name or, with an `ordinal`, its workload's.
    pub name: &'a Str,
    /// Which of a workload's new pods it is.
    pub ordinal: Option<usize>,
    /// Its labels.
    pub labels: &'a Labels,
    /// Its spec.
    pub spec: &'a PodSpec,
    /// Topology spread does not count such pods; everything else does.
    pub terminating: bool,
}

impl<'a> BoundPod<'a> {
    /// Its name, from which those of its own claims are made.
    pub fn pod_name(&self) -> Str {
        (self.ordinal).map_or_else(
            || self.name.clone(),
            |n| format_smolstr!("{}-{n}", self.name),
        )
    }

    /// What other pods' terms select it by.
    pub(crate) fn identity(&self) -> (&'a Str, &'a Labels) {
        (self.namespace, self.labels)
    }

    pub(crate) fn priority(&self) -> i32 {
        self.spec.priority.unwrap_or(0)
    }
}

impl<'a> From<&'a Pod> for BoundPod<'a> {
    fn from(pod: &'a Pod) -> Self {
        Self {
            namespace: &pod.state.namespace,
            name: &pod.state.name,
            ordinal: None,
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
            name: workload.pod_prefix(),
            ordinal: None,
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
    pub(crate) fn add(&mut self, node: usize, change: i64) {
        let count = self.0.entry(node).or_default();
        *count += change;
        if *count == 0 {
            self.0.remove(&node);
        }
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = usize> {
        self.0.keys().copied()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has(&self, node: usize) -> bool {
        self.0.contains_key(&node)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, i64)> {
        self.0.iter().map(|(node, count)| (*node, *count))
    }
}

/// Pods that no filter can tell apart, and where they are.
#[derive(Clone, Debug)]
pub(crate) struct PodGroup<'a> {
    pub(crate) pod: BoundPod<'a>,
    pub(crate) nodes: NodeCounts,
    /// [`PodSpec::demand`].
    pub(super) demand: Vec<(Str, i64)>,
    pub(super) load: Load,
}

type Label<'a> = (&'a str, &'a str);

#[derive(Clone, Debug, Default)]
pub(crate) struct PodIndex<'a> {
    groups: Vec<PodGroup<'a>>,
    /// A snapshot's replicas share their labels and spec, so addresses are enough to find them.
    by_address: HashMap<(&'a Str, usize, usize, bool), usize>,
    by_label: HashMap<Label<'a>, Vec<usize>>,
    /// The required anti-affinity terms.
    anti_affinity: TermIndex<'a>,
    /// The terms that bear on another pod's score.
    weighted: TermIndex<'a>,
}

/// Terms with their group and their weight, under a label that each demands, if it demands one.
#[derive(Clone, Debug, Default)]
struct TermIndex<'a>(HashMap<Option<Label<'a>>, Vec<(usize, &'a PodTerm, i64)>>);

impl<'a> TermIndex<'a> {
    fn insert(&mut self, group: usize, term: &'a PodTerm, weight: i64) {
        let label = (term.label_selector.iter())
            .flat_map(Selector::required_labels)
            .next();
        self.0.entry(label).or_default().push((group, term, weight));
    }
}

/// A pod's preferred terms, those of anti-affinity with their weight negative.
pub(crate) fn preferences(spec: &PodSpec) -> impl Iterator<Item = (&PodTerm, i64)> {
    let affinity = &spec.placement.affinity;
    [
        (&affinity.pod_affinity, 1),
        (&affinity.pod_anti_affinity, -1),
    ]
    .into_iter()
    .flat_map(|(terms, sign)| {
        (terms.preferred.iter()).map(move |own| (&own.term, sign * i64::from(own.weight)))
    })
}

/// The terms by which a bound pod draws another or pushes it away. A required affinity weighs 1.
pub(crate) fn attractions(spec: &PodSpec) -> impl Iterator<Item = (&PodTerm, i64)> {
    let required = spec.placement.affinity.pod_affinity.required.iter();
    preferences(spec).chain(required.map(|term| (term, 1)))
}

impl<'a> PodIndex<'a> {
    /// The pod's group, which may have no pods yet.
    pub(super) fn group_of(&mut self, pod: BoundPod<'a>) -> &mut PodGroup<'a> {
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
            self.groups.push(PodGroup {
                pod,
                nodes,
                demand,
                load: Load::of(pod.spec),
            });
            for label in pod.labels.iter() {
                self.by_label.entry(label).or_default().push(group);
            }
            for term in &pod.spec.placement.affinity.pod_anti_affinity.required {
                self.anti_affinity.insert(group, term, 0);
            }
            attractions(pod.spec)
                .for_each(|(term, weight)| self.weighted.insert(group, term, weight));
        }
        &mut self.groups[group]
    }

    fn present(&self, group: usize) -> Option<&PodGroup<'a>> {
        Some(&self.groups[group]).filter(|group| !group.nodes.0.is_empty())
    }

    /// The pods that a selector matches, in any namespace.
    pub(crate) fn matching(&self, selector: &Selector) -> Vec<&PodGroup<'a>> {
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

    /// The bound pods' required anti-affinity terms whose selector matches these labels.
    pub(crate) fn avoiding<'s>(
        &'s self,
        labels: &'s Labels,
    ) -> impl Iterator<Item = (&'s PodGroup<'s>, &'s PodTerm, i64)> {
        self.selecting(&self.anti_affinity, labels)
    }

    /// The same of their [`attractions`].
    pub(crate) fn attracting<'s>(
        &'s self,
        labels: &'s Labels,
    ) -> impl Iterator<Item = (&'s PodGroup<'s>, &'s PodTerm, i64)> {
        self.selecting(&self.weighted, labels)
    }

    fn selecting<'s>(
        &'s self,
        index: &'s TermIndex<'s>,
        labels: &'s Labels,
    ) -> impl Iterator<Item = (&'s PodGroup<'s>, &'s PodTerm, i64)> {
        let keys = labels.iter().map(Some).chain([None]);
        (keys.filter_map(|key| index.0.get(&key)).flatten())
            .filter(|(_, term, _)| {
                term.label_selector
                    .as_ref()
                    .is_some_and(|own| own.matches(labels))
            })
            .filter_map(|(group, term, weight)| Some((self.present(*group)?, *term, *weight)))
    }
}
