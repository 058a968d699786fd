//! Where a pod may run: kube-scheduler's filters, and the DaemonSet controller's.
//!
//! Unlike the scheduler, this goes on past a node's first failing filter. It does not score, since
//! the real choice among feasible nodes is partly random.

mod classes;
mod fit;
mod neighbours;
mod refusal;
mod residents;

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

pub use classes::Classes;
pub use fit::{Fit, Group, Outcome};
pub use refusal::{Refusal, Unchecked};

use self::{neighbours::Neighbours, residents::Residents};
use crate::{
    Str,
    object::{Kind, Pod, PodSpec, REVISION_LABELS, Workload},
    placement::Placement,
    quantity::Quantity,
    snapshot::{Host, Snapshot},
    taint::{Effect, Taint},
    text::joined,
};

const ON_OTHER_PODS: [&str; 4] = [
    "NodePorts",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
];
const ON_THE_NODE: [&str; 4] = [
    "NodeUnschedulable",
    "NodeName",
    "TaintToleration",
    "NodeAffinity",
];
const ON_VOLUMES: [&str; 4] = [
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
];

/// What, besides its neighbours, decides where a pod may run.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    spec: Arc<PodSpec>,
    daemon_set: Option<Placement>,
    may_get_default_requests: bool,
}

/// Answers for the workloads that it was made for.
pub struct Scheduler<'a> {
    snapshot: &'a Snapshot,
    hosts: &'a [Host],
    classes: Classes,
    residents: Residents<'a>,
    neighbours: Neighbours<'a>,
    known: RefCell<HashMap<Shape, Rc<Fit>>>,
}

impl<'a> Scheduler<'a> {
    /// `hosts` are the snapshot's, perhaps with other taints. A pod among `subjects` is taken off
    /// its node, so that it is not in its own way.
    pub fn new(snapshot: &'a Snapshot, hosts: &'a [Host], subjects: &[Workload]) -> Self {
        let bound: Vec<_> = subjects
            .iter()
            .filter(|s| s.kind == Kind::Pod && !s.spec.placement.node_name.is_empty())
            .collect();
        let is_subject = |pod: &Pod| {
            bound
                .iter()
                .any(|s| s.name == pod.state.name && s.namespace == pod.state.namespace)
        };
        let residents = Residents::new(hosts, snapshot.pods.iter().filter(|pod| !is_subject(pod)));
        Self {
            snapshot,
            hosts,
            classes: Classes::new(hosts, subjects.iter().map(placement_of)),
            neighbours: Neighbours::new(&residents.flocks),
            residents,
            known: RefCell::default(),
        }
    }

    /// The hosts that the subjects cannot tell apart.
    pub fn classes(&self) -> &Classes {
        &self.classes
    }

    /// How much of a resource a host has left.
    pub fn free(&self, host: usize, resource: &str) -> Quantity {
        Quantity::from_scheduled(self.residents.free(resource)(host).max(0), resource)
    }

    /// Where one more pod of the subject may run; for a DaemonSet, which hosts get its pod. Like
    /// subjects share one answer.
    pub fn fit(&self, subject: &Workload) -> Rc<Fit> {
        let shape = Shape {
            spec: subject.spec.clone(),
            daemon_set: subject.daemon_set.as_ref().map(|set| set.placement.clone()),
            may_get_default_requests: self.snapshot.limited.contains(&subject.namespace),
        };
        let scheduled = shape.daemon_set.is_none() && subject.spec.placement.node_name.is_empty();
        let mut known = self.known.borrow_mut();
        let mut fit = known
            .entry(shape)
            .or_insert_with_key(|shape| Rc::new(self.fit_alone(shape)))
            .clone();
        if scheduled
            && !self.snapshot.unread.contains_key(&Kind::Pod)
            && self.minds_neighbours(subject)
        {
            let own = Rc::make_mut(&mut fit);
            self.spread(subject, own);
            self.affinity(subject, own);
            let affinity = &subject.spec.placement.affinity;
            let terms = affinity
                .pod_affinity
                .required
                .iter()
                .chain(&affinity.pod_anti_affinity.required);
            let mut keys = (terms.flat_map(|term| {
                term.match_label_keys
                    .iter()
                    .chain(&term.mismatch_label_keys)
            }))
            .chain(
                subject
                    .spec
                    .spread
                    .iter()
                    .flat_map(|spread| &spread.match_label_keys),
            );
            if subject.kind != Kind::Pod && keys.any(|key| REVISION_LABELS.contains(&key.as_str()))
            {
                own.leave_unchecked(
                    &ON_OTHER_PODS[2..],
                    "this is for a new revision; more pods of a running one may fit fewer nodes",
                );
            }
            if own.feasible().any(|host| self.hosts[host].pool.is_some()) {
                let spreads = usize::from(subject.spec.spread.is_empty());
                own.leave_unchecked(
                    &ON_OTHER_PODS[2 + spreads..],
                    "where a pool's new node would be is not known",
                );
            }
        }
        fit
    }

    fn fit_alone(&self, shape: &Shape) -> Fit {
        let spec = &*shape.spec;
        let placement = shape.daemon_set.as_ref().unwrap_or(&spec.placement);
        let judge = match shape.daemon_set {
            Some(_) => Judge::DaemonSetController,
            None if placement.node_name.is_empty() => Judge::Scheduler,
            None => Judge::Kubelet,
        };
        let mut fit = Fit {
            outcomes: (self.classes.members.iter())
                .map(|members| outcome(placement, &self.hosts[members[0]], judge))
                .collect(),
            by_host: self.classes.of_host.clone(),
            ..Fit::default()
        };
        if let Some(why) = &spec.inadmissible {
            fit.refuse(&Refusal::Inadmissible(why.clone()), |_| true);
        }
        if judge != Judge::DaemonSetController {
            self.make_room(spec, &mut fit);
            self.note_unchecked(shape, &mut fit);
        }
        if fit.feasible().any(|host| fit.on(host).labels_unknown) {
            fit.leave_unchecked(
                &["NodeAffinity"],
                "the pod selects on labels that a pool's nodes get only from the cloud",
            );
        }
        if let Some(why) = self.snapshot.unread.get(&Kind::NodePool) {
            fit.leave_unchecked(&["NodePool"], why.clone());
        }
        if let Some(why) = self.snapshot.unread.get(&Kind::Node) {
            fit.leave_unchecked(&ON_THE_NODE, why.clone());
            fit.leave_unchecked(&ON_OTHER_PODS, why.clone());
        }
        fit
    }

    /// `NodePorts` and `NodeResourcesFit`.
    fn make_room(&self, spec: &PodSpec, fit: &mut Fit) {
        for port in &spec.host_ports {
            fit.refuse(&Refusal::Port(port.clone()), |host| {
                self.residents.is_taken(host, port)
            });
        }
        let mut require = |refusal: Refusal, resource: &str, amount: i64| {
            let free = self.residents.free(resource);
            fit.refuse(&refusal, |host| {
                free(host) < amount && self.hosts[host].is_sized()
            });
        };
        require(Refusal::TooManyPods, "pods", 1);
        for (name, amount) in spec.demand() {
            require(
                Refusal::Insufficient(name.clone(), Quantity::from_scheduled(amount, &name)),
                &name,
                amount,
            );
        }
    }

    fn note_unchecked(&self, shape: &Shape, fit: &mut Fit) {
        let (spec, unread) = (&shape.spec, |kind| self.snapshot.unread.get(&kind).cloned());
        let size_unknown = fit.feasible().any(|host| !self.hosts[host].is_sized());
        let class = &spec.runtime_class;
        let class_unknown = !class.is_empty() && !self.snapshot.runtime_classes.contains_key(class);
        let defaults = ["cpu", "memory"]
            .iter()
            .any(|name| spec.requests.get(name).is_none());
        let when = |holds: bool, reason: &str| holds.then(|| Str::from(reason));
        for (plugins, reason) in [
            (&ON_OTHER_PODS[..], unread(Kind::Pod)),
            (
                &ON_VOLUMES,
                when(spec.has_disks, "volumes are not modelled"),
            ),
            (
                &["DynamicResources"],
                when(spec.has_claims, "resource claims are not modelled"),
            ),
            (
                &["SchedulingGates"],
                when(
                    spec.gated,
                    "no scheduler looks at the pod until its schedulingGates are removed",
                ),
            ),
            (
                &["NodeResourcesFit"],
                when(size_unknown, "the size of some nodes is not known"),
            ),
            (
                &["NodeResourcesFit"],
                when(
                    self.residents.any_resizing,
                    "some pods are being resized, and may hold more than they request",
                ),
            ),
            (
                &["SchedulerName"],
                when(
                    !spec.scheduler.is_empty(),
                    &format!(
                        "{} may have other rules than the default scheduler",
                        spec.scheduler
                    ),
                ),
            ),
            (
                &["RuntimeClass"],
                when(
                    class_unknown,
                    &format!(
                        "RuntimeClass {class} is not known, and may add tolerations, a selector or overhead"
                    ),
                ),
            ),
            (
                &["LimitRanger"],
                when(
                    defaults && shape.may_get_default_requests,
                    "a LimitRange may add requests",
                ),
            ),
            (
                &["LimitRanger"],
                unread(Kind::LimitRange).filter(|_| defaults),
            ),
        ] {
            reason
                .into_iter()
                .for_each(|reason| fit.leave_unchecked(plugins, reason));
        }
    }
}

/// What the subject's pods are placed by.
pub fn placement_of(subject: &Workload) -> &Placement {
    subject
        .daemon_set
        .as_ref()
        .map_or(&subject.spec.placement, |set| &set.placement)
}

#[derive(Clone, Copy, PartialEq)]
enum Judge {
    Scheduler,
    DaemonSetController,
    /// A pod that names its node meets no scheduler, and so no cordon and no NoSchedule.
    Kubelet,
}

fn outcome(placement: &Placement, host: &Host, judge: Judge) -> Outcome {
    let (node, mut outcome) = (&host.node, Outcome::default());
    let cordon = Taint::new("node.kubernetes.io/unschedulable", "", Effect::NoSchedule);
    if judge == Judge::Scheduler && node.unschedulable && placement.is_blocked_by(&cordon) {
        outcome.refusals.push(Refusal::Cordoned);
    }
    if !placement.node_name.is_empty() && placement.node_name != node.name {
        outcome
            .refusals
            .push(Refusal::NodeName(placement.node_name.clone()));
    }
    for taint in node
        .taints
        .iter()
        .filter(|taint| placement.toleration_of(taint).is_none())
    {
        let taint = Taint {
            time_added: None,
            ..taint.clone()
        };
        match (&taint.effect, judge) {
            (Effect::NoExecute, _)
            | (Effect::NoSchedule, Judge::Scheduler | Judge::DaemonSetController) => {
                outcome.refusals.push(Refusal::Taint(taint));
            }
            (Effect::PreferNoSchedule, Judge::Scheduler) => outcome.avoids.push(taint),
            _ => {}
        }
    }
    match host.is_selected_by(placement) {
        Some(true) => {}
        Some(false) => outcome.refusals.push(Refusal::NotSelected(wish(placement))),
        None => outcome.labels_unknown = true,
    }
    outcome
}

/// The pod's node selector and required affinity, in words.
fn wish(placement: &Placement) -> Str {
    let labels = placement
        .node_selector
        .iter()
        .map(|(key, value)| format!("{key}={value}"));
    let terms = placement.affinity.required_terms().map(|terms| {
        let term = |term: &crate::selector::NodeTerm| {
            joined(
                term.match_expressions.iter().chain(&term.match_fields),
                " and ",
            )
        };
        match joined(
            terms.iter().map(term).filter(|text| !text.is_empty()),
            ", or ",
        ) {
            none if none.is_empty() => "an empty node affinity, which matches nothing".into(),
            text => text,
        }
    });
    joined(labels.chain(terms), " and ").into()
}
