//! Which pods of the nodes that are being emptied may go now.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use taintgate_model::{
    Str,
    object::{Kind, Pod},
    time::{elapsed, format_duration},
};

use taintgate_scheduler::unready_predecessor;

use crate::drain::{
    owners::{Siblings, WorkloadId, direct_owner, is_failing, is_ready, siblings},
    record::{PodCounts, SurgeRecord},
    report::{DrainPlan, Verdict},
    request::{Action, Drain, Memory, Step, Target},
    surge::HASH,
};

/// How long a surged pod's replacement may take to serve: a Deployment's default progress deadline.
const SURGE_DEADLINE: Duration = Duration::from_secs(600);

/// The workloads that have or had pods on the nodes of a batch.
pub(super) struct Workloads<'d, 'a> {
    drain: &'d Drain<'a>,
    plan: &'d DrainPlan,
    memory: &'d Memory,
    pods: HashMap<WorkloadId, Siblings<'a>>,
    /// What each had before the batch began.
    before: BTreeMap<WorkloadId, PodCounts>,
}

impl<'d, 'a> Workloads<'d, 'a> {
    pub(super) fn new(
        drain: &'d Drain<'a>,
        plan: &'d DrainPlan,
        memory: &'d Memory,
        batch: &[&Target<'a>],
    ) -> Self {
        let records = batch
            .iter()
            .filter_map(|own| own.record.as_ref())
            .flat_map(|own| &own.before);
        let before: BTreeMap<_, _> = records
            .filter_map(|(key, counts)| Some((WorkloadId::parse(key)?, *counts)))
            .collect();
        let present = batch
            .iter()
            .flat_map(|own| drain.pods_on(&own.node.name))
            .map(|pod| &pod.state.namespace);
        let namespaces: HashSet<&Str> = present
            .chain(before.keys().map(|id| &id.namespace))
            .collect();
        let pods = siblings(drain.snapshot, &namespaces, |pod| {
            memory.evicted.contains_key(&pod.state.uid)
        });
        Self {
            drain,
            plan,
            memory,
            pods,
            before,
        }
    }

    fn of(&self, id: &WorkloadId) -> Siblings<'a> {
        self.pods.get(id).cloned().unwrap_or_default()
    }

    /// The node's pods that have yet to go. A replacement that has come back is left alone, or it would for ever.
    pub(super) fn left_on(&self, node: &Str) -> impl Iterator<Item = &'a Pod> {
        (self.drain.leaving(node)).filter(|pod| {
            self.memory.residents.contains(&pod.state.uid) || !self.drain.may_come_back(pod)
        })
    }

    /// What the node's workloads have now, to be waited for once its pods have gone.
    pub(super) fn counts_on(&self, node: &Str) -> BTreeMap<Str, PodCounts> {
        let replaced = self
            .drain
            .leaving(node)
            .filter(|pod| !pod.finished && pod.state.daemon_set.is_none());
        let ids = replaced
            .map(|pod| WorkloadId::of(self.drain.snapshot, pod))
            .filter(|id| id.kind != Kind::Pod.name());
        ids.map(|id| (id.key(), self.of(&id).counts())).collect()
    }

    /// Why the workload does not have what it had, if it does not. With `bound`, pods need only have a node.
    fn shortfall(&self, id: &WorkloadId, bound: bool) -> Option<String> {
        let (snapshot, before) = (self.drain.snapshot, self.before.get(id)?);
        let (mut siblings, workload) = (self.of(id), id.find(snapshot));
        siblings.0.retain(|pod| pod.drain.is_none());
        let (now, refusal) = (
            siblings.counts(),
            workload.and_then(|own| own.recorded.first()),
        );
        let mut excused = 0;
        if self.drain.request.allow_pending {
            let missing = workload
                .filter(|_| refusal.is_some())
                .map_or(0, |own| own.wanted().saturating_sub(siblings.0.len()));
            excused = missing + siblings.count(|pod| !pod.state.bound && is_failing(pod));
            // A StatefulSet makes no further pod while one is Pending.
            if excused > 0 && workload.is_some_and(|own| own.ordinals.is_some()) {
                return None;
            }
        }
        let is_met = match workload {
            Some(own) if id.serves() && !bound => {
                now.ready + excused >= before.ready.min(own.wanted())
                    && now.bound + excused >= before.bound.min(own.wanted())
            }
            Some(own) if id.serves() => now.bound + excused >= before.bound.min(own.wanted()),
            // It may have finished, been deleted, or chosen not to replace the pod; so only pods that exist are waited for.
            _ if bound || !id.serves() => siblings.0.len() - now.bound <= before.unready + excused,
            _ => now.unready <= before.unready + excused,
        };
        let why = siblings
            .trouble()
            .or(refusal.map(|own| format!("{}: {}", own.reason, own.message)));
        (!is_met).then(|| {
            format!(
                "{id} has {} Ready now, and had {} before the drain: {}",
                now.ready,
                before.ready,
                why.unwrap_or("its new pod has not been created yet".into())
            )
        })
    }

    /// Why the replacements of the node's pods are still waited for.
    pub(super) fn awaited_by(&self, target: &Target<'_>) -> Vec<String> {
        let ids = target
            .record
            .iter()
            .flat_map(|own| own.before.keys())
            .filter_map(|key| WorkloadId::parse(key));
        // A surge says what it waits for itself, and keeps its node from being empty.
        let settled = ids.filter(|id| self.of(id).count(|pod| pod.drain.is_some()) == 0);
        settled
            .filter_map(|id| self.shortfall(&id, false))
            .collect()
    }

    /// Adds to the step what can be done for these pods, and what each of the others waits for.
    pub(super) fn evict(&mut self, mut pods: Vec<&'a Pod>, step: &mut Step<'a>) {
        let rank: HashMap<&Str, usize> = self.plan.order.iter().zip(0..).collect();
        pods.sort_by_key(|pod| rank.get(&pod.state.uid).copied().unwrap_or(usize::MAX));
        // When room is tight the order matters, so each replacement has its node before the next pod goes.
        let is_careful = self.plan.verdict == Verdict::Tight && self.plan.pools.is_empty();
        let mut ahead =
            (self.before.keys().filter(|_| is_careful)).find_map(|id| self.shortfall(id, true));
        let mut surging: HashSet<WorkloadId> = (pods
            .iter()
            .filter(|pod| pod.drain.is_some() || self.memory.surged.contains(&pod.state.uid)))
        .map(|pod| WorkloadId::of(self.drain.snapshot, pod))
        .collect();
        for pod in pods {
            let id = WorkloadId::of(self.drain.snapshot, pod);
            let outcome = match (
                self.memory.evicted.get(&pod.state.uid),
                SurgeRecord::of(pod),
            ) {
                _ if pod.state.terminating => Err("is terminating".into()),
                (Some(true), _) => Err("has been evicted".into()),
                (Some(false), _) => Ok(Action::Evict(pod)),
                (None, Ok(Some(record))) => self.finish_surge(pod, &id, record, step),
                _ if self.drain.request.wait_for_jobs && Drain::is_uninterruptible(pod) => {
                    Err("is left to finish".into())
                }
                _ if let Some(why) = self.drain.filter.objection(pod) => {
                    step.failure = Some(format!(
                        "pod {} arrived after the plan was made, and is among the pods that are not evicted by default, since {why}",
                        pod.id()
                    ));
                    continue;
                }
                _ if self.memory.surged.contains(&pod.state.uid)
                    || surging.contains(&id) && is_ready(pod) =>
                {
                    Err(format!("waits for the surge of {id}"))
                }
                _ if let Some(why) = &ahead => Err(format!("waits for its turn, since {why}")),
                _ => self.first_move(pod, &id),
            };
            match outcome {
                Err(why) => step.waiting.push(format!("pod {} {why}", pod.id())),
                Ok(action) => {
                    let turned_down = self.memory.turned_down.get(&pod.state.uid);
                    step.waiting.extend(
                        turned_down
                            .map(|why| format!("pod {} may not be evicted yet: {why}", pod.id())),
                    );
                    if is_careful && turned_down.is_none() {
                        ahead.get_or_insert_with(|| format!("pod {} goes first", pod.id()));
                    }
                    match action {
                        Action::Surge(..) => drop(surging.insert(id)),
                        _ => self
                            .pods
                            .entry(id)
                            .or_default()
                            .0
                            .retain(|own| !std::ptr::eq(*own, pod)),
                    }
                    step.actions.push(action);
                }
            }
        }
    }

    fn first_move(&self, pod: &'a Pod, id: &WorkloadId) -> Result<Action<'a>, String> {
        let (snapshot, siblings) = (self.drain.snapshot, self.of(id));
        let first = direct_owner(snapshot, pod)
            .and_then(|own| unready_predecessor(snapshot, own, Some(pod)));
        if let Some(first) = first.filter(|_| !self.drain.request.allow_pending) {
            return Err(format!(
                "would not be made again until pod {} is Ready",
                first.state.name
            ));
        }
        if !is_ready(pod) || !id.serves() {
            return Ok(Action::Evict(pod));
        }
        let (ready, workload) = (siblings.count(is_ready), id.find(snapshot));
        let is_protected = (snapshot.budgets.within(&id.namespace))
            .any(|own| own.covers(pod) && own.reported() == Some(0));
        let is_settled = self.shortfall(id, false).is_none();
        if (ready == 1 || is_protected)
            && is_settled
            && self.plan.surgeable.contains(id)
            && let Some(hash) = pod.labels.get(HASH)
        {
            let record = SurgeRecord {
                deployment: id.name.clone(),
                pod_template_hash: hash.into(),
                ready,
                since: snapshot.now,
            };
            return Ok(Action::Surge(pod, record));
        }
        // The last Ready pod goes only if the plan said so, and no other is on its way.
        let is_missing = workload.is_some_and(|own| {
            siblings.0.len() < own.wanted() && own.recorded.is_empty() && own.ordinals.is_none()
        });
        let has_hope = is_missing
            || siblings.count(|own| !is_ready(own) && !is_failing(own)) > 0
            || !is_settled && siblings.0.len() == 1;
        match ready > 1 || self.plan.has_downtime(id) && !has_hope {
            true => Ok(Action::Evict(pod)),
            false => Err(format!(
                "is the last Ready pod of {id}: {}",
                siblings
                    .trouble()
                    .unwrap_or("no other has been created yet".into())
            )),
        }
    }

    /// The pod goes once its Deployment serves as well without it.
    fn finish_surge(
        &self,
        pod: &'a Pod,
        id: &WorkloadId,
        record: SurgeRecord,
        step: &mut Step<'a>,
    ) -> Result<Action<'a>, String> {
        let snapshot = self.drain.snapshot;
        let (mut others, workload) = (self.of(id), id.find(snapshot));
        others.0.retain(|own| own.drain.is_none());
        let known = snapshot.listed.contains(&Kind::Deployment);
        let needed = workload.map_or(if known { 0 } else { record.ready }, |own| {
            own.wanted().min(record.ready)
        });
        let services = snapshot
            .services
            .within(&id.namespace)
            .filter(|own| own.selecting(&pod.labels).is_some());
        let mut lagging = services.map(|own| &own.metadata.name).filter(|service| {
            let served: HashSet<&Str> = (snapshot.endpoint_slices.within(&id.namespace))
                .flat_map(|own| own.ready_pods_of(service))
                .collect();
            others.count(|own| is_ready(own) && served.contains(&own.state.name)) < needed
        });
        let unknown = [Kind::Service, Kind::EndpointSlice]
            .into_iter()
            .find_map(|kind| snapshot.unread.get(&kind));
        let why = match (others.count(is_ready) >= needed, lagging.next(), unknown) {
            (true, None, None) => return Ok(Action::Evict(pod)),
            (true, Some(service), _) => {
                format!("the new pod is not in the EndpointSlices of Service {service} yet")
            }
            (true, None, Some(why)) => why.to_string(),
            (false, ..) => (others
                .trouble()
                .or(workload.and_then(|own| Some(own.recorded.first()?.message.to_string()))))
            .unwrap_or("the new pod has not been created yet".into()),
        };
        if elapsed(record.since, snapshot.now) < SURGE_DEADLINE {
            return Err(format!("keeps serving until its replacement does: {why}"));
        }
        let time = format_duration(SURGE_DEADLINE);
        step.failure = Some(format!(
            "the replacement of pod {} did not serve within {time}, so the old pod stays: {why}",
            pod.id()
        ));
        Ok(Action::Unsurge(pod, record))
    }
}
