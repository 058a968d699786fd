//! The first line of a workload's explanation: the count, and the one thing that matters.

use std::collections::BTreeSet;

use taintgate_model::{
    object::{Kind, Pod, Recorded},
    text::{all_of, counted, some_of},
};
use taintgate_scheduler::Replicas;

use crate::{
    explain::examination::Examination,
    forecast::{Obstacle, Preempts, ReplicaCount},
};

pub(super) struct Headline<'a> {
    /// Of one more pod, before any new one is placed.
    pub(super) case: &'a Examination<'a>,
    pub(super) obstacle: Option<&'a Obstacle>,
    /// What stops the first pod that is left over, if that is another story.
    pub(super) left_over: Option<&'a Obstacle>,
    pub(super) pods: Vec<&'a Pod>,
    pub(super) replicas: &'a Replicas<'a>,
    pub(super) preempts: &'a [Preempts],
    pub(super) disagreement: Option<&'a Recorded>,
}

impl Headline<'_> {
    pub(super) fn text(&self) -> String {
        let (subject, count) = (self.case.subject, ReplicaCount::of(self.replicas));
        if self.case.snapshot.unread.contains_key(&Kind::Node) {
            return format!(
                "Cannot tell where {} may run, because the nodes cannot be listed.",
                subject.title()
            );
        }
        let prefix = if subject.kind == Kind::Pod || count.wanted == 0 {
            String::new()
        } else {
            format!("{count} replicas: ")
        };
        let mut sentences = vec![prefix + &self.outcome()];
        if !self.preempts.is_empty() {
            let victims: Vec<_> = self.preempts.iter().flat_map(|own| &own.victims).collect();
            let nodes: Vec<_> = self.preempts.iter().map(|own| &own.node).collect();
            let budget = if self.preempts.iter().any(|own| own.over_budget > 0) {
                ", in spite of a disruption budget"
            } else {
                ""
            };
            sentences.push(format!(
                "It preempts {} on {}{budget}.",
                some_of(&victims),
                some_of(&nodes)
            ));
        }
        if self.replicas.preempted > 0 {
            sentences.push(format!(
                "It loses {} to preemption.",
                counted(self.replicas.preempted, "pod")
            ));
        }
        sentences.extend(
            count
                .range
                .map(|_| "The count is a range, since the scheduler breaks ties at random.".into()),
        );
        sentences.extend(self.disagreement.map(|Recorded { reason, message }| {
            format!(
                "But Kubernetes and this prediction disagree: it recorded {reason}: \"{message}\""
            )
        }));
        let plugins = Vec::from_iter(self.replicas.unchecked.plugins());
        sentences
            .extend((!plugins.is_empty()).then(|| format!("Not checked: {}.", all_of(&plugins))));
        sentences.join(" ")
    }

    fn outcome(&self) -> String {
        let Examination {
            subject,
            state,
            fit,
            ..
        } = self.case;
        let (title, nodes) = (subject.title(), counted(state.host_count(), "node"));
        let why = |obstacle: Option<&Obstacle>| {
            obstacle
                .map(|own| format!(" {}", own.sentence(state)))
                .unwrap_or_default()
        };
        let Replicas {
            wanted,
            bound,
            placed,
            ..
        } = *self.replicas;
        let (feasible, obstacle) = (fit.feasible().count_ones(..), why(self.obstacle));
        let hosts = Vec::from_iter(
            self.pods
                .iter()
                .filter_map(|pod| pod.node())
                .collect::<BTreeSet<_>>(),
        );
        match subject.acts_as() {
            _ if state.host_count() == 0 && bound == 0 => {
                format!("{title} cannot run: there are no nodes.")
            }
            Kind::Pod if bound == 1 && (subject.stored || feasible == 0) => {
                format!("{title} is bound to {}.", some_of(&hosts))
            }
            Kind::DaemonSet => {
                let pending = self
                    .left_over
                    .map(|own| format!(" Not all of those pods can run. {}", own.sentence(state)));
                format!(
                    "{title} gets a pod on {feasible} of {nodes}.{obstacle}{}",
                    pending.unwrap_or_default()
                )
            }
            _ if self.left_over.is_some() => format!(
                "the next pod of {title} fits none of {nodes}.{}",
                why(self.left_over)
            ),
            _ if subject.kind != Kind::Pod
                && wanted > 0
                && bound == wanted
                && self.replicas.preempted == 0 =>
            {
                let verb = if self.pods.iter().all(|pod| pod.state.ready) {
                    "runs on"
                } else {
                    "is bound to"
                };
                format!("{title} {verb} {}.", some_of(&hosts))
            }
            _ if feasible == 0 && placed > bound => {
                let names = self.case.names(self.replicas.nodes.iter().copied());
                format!(
                    "{title} gets a place on {}, though no node takes it as things stand.",
                    some_of(&names)
                )
            }
            _ if feasible == 0 && bound > 0 => {
                format!("the next pod of {title} fits none of {nodes}.{obstacle}")
            }
            _ if feasible == 0 => format!("{title} fits none of {nodes}.{obstacle}"),
            _ if subject.spec.gated => format!(
                "{title} waits for its schedulingGates, and would then fit {feasible} of {nodes}."
            ),
            _ => format!("{title} fits {feasible} of {nodes}."),
        }
    }
}
