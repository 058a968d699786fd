//! What a drain would do, before it does anything.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    ptr,
};

use taintgate_model::{
    object::{Kind, Pod},
    taint::Effect,
};
use taintgate_scheduler::{ClusterState, FailureReason, unready_predecessor};

use crate::{
    drain::{
        budgets::Budgets,
        forecast::{Forecast, forecast},
        movers::{Mover, Movers, serves},
        owners::{WorkloadId, direct_owner, is_failing},
        record::Phase,
        rehearse::Stage,
        report::{Blocker, DrainPlan, Move, PodNote, Verdict},
        request::{Drain, Target},
        surge,
    },
    simulate::with_open_pools,
};

/// Plans what is left of the drain.
pub fn plan(drain: &Drain<'_>) -> DrainPlan {
    let (snapshot, request, mut plan) = (drain.snapshot, drain.request, DrainPlan::default());
    let batches = batches(drain);
    plan.batches = (batches
        .iter()
        .map(|batch| batch.iter().map(|own| own.node.name.clone()).collect()))
    .collect();
    let pods = sort_out(drain, &batches, &mut plan);
    let (stages, mut state) = (stages(drain, &batches), with_open_pools(snapshot));

    // What can be said of each pod alone is said with its node shut, or all nodes if they are shut together.
    let shut = |target: &&Target<'_>| (target.host, target.taints(Some(Effect::NoSchedule)));
    let mut movers = Movers::new(snapshot, &pods);
    let (mut why_no_surge, mut room) = (HashMap::new(), HashMap::new());
    for group in if request.exec.is_some() {
        batches.clone()
    } else {
        vec![batches.concat()]
    } {
        let before: Vec<_> = (group.iter().map(shut))
            .map(|(host, taints)| {
                (
                    host,
                    state.set_taints(host, taints),
                    state.set_unschedulable(host, true),
                )
            })
            .collect();
        let names: BTreeSet<_> = group.iter().map(|own| &own.node.name).collect();
        for mover in movers
            .list
            .iter()
            .filter(|own| names.contains(&own.pod.state.node))
        {
            let why = why_no_surge.entry(mover.workload).or_insert(None);
            let is_new = !room.contains_key(&likeness(mover));
            if is_new {
                room.insert(
                    likeness(mover),
                    mover
                        .replacement
                        .as_ref()
                        .map_or(0, |own| own.pod().fit(&state).feasible().count_ones(..)),
                );
                *why = why
                    .take()
                    .or_else(|| surge::why_not(&state, &movers.workloads[mover.workload].0, mover));
            }
        }
        for (host, taints, cordoned) in before {
            state.set_taints(host, taints);
            state.set_unschedulable(host, cordoned);
        }
    }
    let size =
        |mover: &Mover<'_>| ["cpu", "memory"].map(|name| mover.pod.spec.requests().get(name));
    movers
        .list
        .sort_by_cached_key(|own| (room.get(&likeness(own)).copied(), Reverse(size(own))));
    plan.order = movers
        .list
        .iter()
        .map(|own| own.pod.state.uid.clone())
        .collect();
    let can_surge = |workload: usize| why_no_surge.get(&workload).is_some_and(Option::is_none);
    plan.surgeable = (movers
        .workloads
        .iter()
        .enumerate()
        .filter(|(index, _)| request.surge && can_surge(*index)))
    .map(|(_, (id, _))| id.clone())
    .collect();

    let budgets = apply_budgets(drain, &mut movers, &can_surge, &mut plan);
    let forecast = forecast(&mut state, &movers, &stages, request.exec.is_none());
    for budget in forecast
        .likely
        .used_up
        .iter()
        .filter(|_| forecast.verdict == Verdict::Blocked)
    {
        let reason = "evicted pods whose replacements cannot be scheduled would use up its allowed disruptions before the other pods are evicted; make room for the replacements, or pass --wait-for-budgets";
        plan.blockers.push(budgets.blocker(*budget, reason.into()));
    }
    for index in &forecast.down {
        let (id, siblings) = &movers.workloads[*index];
        if id.find(snapshot).is_some_and(|own| own.wanted() > 1) && id.serves() {
            plan.replicated.insert(id.clone());
        }
        let advice = match why_no_surge.get(index).and_then(Option::as_ref) {
            _ if !id.serves() || siblings.count(serves) > 1 => String::new(),
            None if request.surge => String::new(),
            None => "; --surge starts its replacement first".into(),
            Some(why) => format!("; --surge cannot help, since {why}"),
        };
        let why = if siblings.count(serves) > 1 {
            "all of its pods may be gone before a replacement is Ready"
        } else {
            "its only Ready pod is evicted"
        };
        plan.downtime
            .push(Blocker::of_workload(id.clone(), format!("{why}{advice}")));
    }
    describe(drain, &state, &movers, forecast, &mut plan);
    mind_the_order(drain, &movers, &mut plan);
    plan.blockers.sort();
    plan.blockers.dedup();
    plan.downtime.sort();
    if !plan.blockers.is_empty() {
        plan.verdict = Verdict::Blocked;
    }
    plan
}

/// Pods that get the same answer from the scheduler.
fn likeness(mover: &Mover<'_>) -> (usize, usize) {
    (mover.workload, ptr::from_ref(&*mover.pod.spec).addr())
}

/// A batch that is under way comes first.
fn batches<'d, 'a>(drain: &'d Drain<'a>) -> Vec<Vec<&'d Target<'a>>> {
    let has_exec = drain.request.exec.is_some();
    let left = drain
        .targets
        .iter()
        .filter(|own| !matches!(own.phase(), Some(Phase::Done)) && !drain.is_tidying_up());
    let (begun, queued): (Vec<_>, Vec<_>) = left.partition(|own| match own.phase() {
        None | Some(Phase::Queued) => false,
        Some(Phase::Empty) => has_exec,
        Some(_) => true,
    });
    let queued = queued.chunks(drain.request.batch.max(1)).map(<[_]>::to_vec);
    Some(begun)
        .filter(|own| !own.is_empty())
        .into_iter()
        .chain(queued)
        .collect()
}

fn stages(drain: &Drain<'_>, batches: &[Vec<&Target<'_>>]) -> Vec<Stage> {
    let shut = |own: &&Target<'_>| (own.host, own.taints(Some(Effect::NoSchedule)), true);
    let open = |effect: Option<Effect>| {
        move |own: &&Target<'_>| (own.host, own.taints(effect.clone()), own.was_cordoned())
    };
    let stages = batches.iter().enumerate().map(|(index, batch)| Stage {
        nodes: batch.iter().map(|own| own.host).collect(),
        before: match (drain.request.exec.is_some(), index) {
            (false, 0) => batches.iter().flatten().map(shut).collect(),
            (false, _) => Vec::new(),
            (true, 0) => (batches[1..]
                .iter()
                .flatten()
                .map(open(Some(Effect::PreferNoSchedule))))
            .chain(batch.iter().map(shut))
            .collect(),
            (true, _) => batches[index - 1]
                .iter()
                .map(open(None))
                .chain(batch.iter().map(shut))
                .collect(),
        },
    });
    stages.collect()
}

/// Notes the pods that stay, that need a flag or that are waited for. Returns those that are evicted.
fn sort_out<'a>(
    drain: &Drain<'a>,
    batches: &[Vec<&Target<'a>>],
    plan: &mut DrainPlan,
) -> Vec<&'a Pod> {
    let (snapshot, mut evicted) = (drain.snapshot, Vec::new());
    let mut by_job: BTreeMap<WorkloadId, Vec<&Pod>> = BTreeMap::new();
    for &pod in batches
        .iter()
        .flatten()
        .flat_map(|own| drain.pods_on(&own.node.name))
    {
        if let Some(why) = drain.filter.why_it_stays(pod, snapshot.now) {
            plan.staying.push(PodNote::of(pod, why));
        } else if drain.request.wait_for_jobs && Drain::is_uninterruptible(pod) {
            plan.staying
                .push(PodNote::of(pod, "--wait-for-jobs lets it finish first"));
        } else {
            let objection = drain
                .filter
                .objection(pod)
                .filter(|_| !pod.state.terminating);
            plan.blockers.extend(objection.map(|why| {
                Blocker::of_pod(pod, why.replace("them", "it").replace("their", "its"))
            }));
            if Drain::is_uninterruptible(pod) {
                by_job
                    .entry(WorkloadId::of(snapshot, pod))
                    .or_default()
                    .push(pod);
            }
            evicted.push(pod);
        }
    }
    for (id, pods) in by_job {
        let why = match id.find(snapshot).and_then(|job| job.evictions_left) {
            Some(left) if pods.len() > left => {
                format!("{id} has too few retries left for these evictions, and fails for good")
            }
            _ if id.kind == Kind::Job.name() => {
                format!("{id} loses the work that it has done there")
            }
            _ => "it is marked karpenter.sh/do-not-disrupt".into(),
        };
        (plan.interrupted).extend(
            pods.into_iter()
                .map(|pod| PodNote::of(pod, format!("{why}; --wait-for-jobs lets it finish"))),
        );
    }
    evicted
}

/// Gives each mover its budget and its surge, and notes the budgets that block or will be waited for.
fn apply_budgets<'a>(
    drain: &Drain<'a>,
    movers: &mut Movers<'a>,
    can_surge: &dyn Fn(usize) -> bool,
    plan: &mut DrainPlan,
) -> Budgets<'a> {
    let (request, mut budgets, mut waits) =
        (drain.request, Budgets::new(drain.snapshot), BTreeSet::new());
    for mover in &mut movers.list {
        let guarding = budgets.guarding(mover.pod);
        plan.blockers.extend(budgets.overlap(&guarding));
        let is_surged = mover.pod.drain.is_some();
        let may_surge = request.surge && can_surge(mover.workload) && mover.serves;
        let never = guarding
            .first()
            .and_then(|own| Some((*own, budgets.never_allows(*own)?)));
        mover.surges = is_surged
            || may_surge
                && (never.is_some() || movers.workloads[mover.workload].1.count(serves) <= 1);
        match (never, &guarding[..]) {
            _ if mover.surges => {}
            (Some((index, why)), _) if request.wait_for_budgets => drop(waits.insert(format!(
                "{}: {why}",
                budgets.blocker(index, String::new()).title()
            ))),
            (Some((index, why)), _) => {
                let flag = if can_surge(mover.workload) && !request.surge {
                    "--surge, or --wait-for-budgets"
                } else {
                    "--wait-for-budgets"
                };
                plan.blockers
                    .push(budgets.blocker(index, format!("{why}; loosen it, or pass {flag}")));
            }
            (None, [index]) => {
                mover.budget = Some(*index).filter(|_| !request.wait_for_budgets);
                if budgets.list[*index].0.reported() == Some(0) {
                    waits.insert(format!(
                        "{}: it allows no eviction until more of its pods are Ready",
                        budgets.blocker(*index, String::new()).title()
                    ));
                }
            }
            (None, _) => {}
        }
    }
    movers.budgets = budgets.list.iter().map(|(_, allowed)| *allowed).collect();
    plan.waits = waits.into_iter().collect();
    budgets
}

/// An ordered StatefulSet makes a pod again only while all before it are Ready.
fn mind_the_order(drain: &Drain<'_>, movers: &Movers<'_>, plan: &mut DrainPlan) {
    for pod in movers
        .list
        .iter()
        .filter(|own| own.replacement.is_some())
        .map(|own| own.pod)
    {
        let owner = direct_owner(drain.snapshot, pod);
        let Some(first) = owner.and_then(|own| unready_predecessor(drain.snapshot, own, Some(pod)))
        else {
            continue;
        };
        let why = format!(
            "its StatefulSet makes it again only once pod {} is Ready",
            first.state.name
        );
        let id = (&pod.state.namespace, &pod.state.name);
        if !is_failing(first) {
            plan.waits.push(format!("pod {}: {why}", pod.id()));
            plan.worsen(
                Verdict::Tight,
                "a StatefulSet waits for a pod that is not Ready",
            );
        } else if plan
            .stranded
            .iter()
            .all(|own| (&own.namespace, &own.name) != id)
        {
            plan.moves.retain(|own| (&own.namespace, &own.name) != id);
            plan.stranded.push(PodNote::of(pod, why));
            plan.worsen(
                Verdict::Short,
                "a StatefulSet waits for a pod that is failing",
            );
        }
    }
}

fn describe(
    drain: &Drain<'_>,
    state: &ClusterState<'_>,
    movers: &Movers<'_>,
    forecast: Forecast<'_>,
    plan: &mut DrainPlan,
) {
    let snapshot = drain.snapshot;
    let Forecast {
        verdict,
        basis,
        likely,
        unlucky,
        pools,
        unchecked,
        ..
    } = forecast;
    (plan.verdict, plan.basis, plan.pools) = (verdict, basis, pools);
    let notes = |pods: &[(&Pod, String)]| {
        pods.iter()
            .map(|(pod, why)| PodNote::of(pod, why.trim_end()))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    };
    plan.stranded = notes(&likely.stranded);
    plan.at_risk = unlucky.map(|own| notes(&own.stranded)).unwrap_or_default();
    let surging: BTreeSet<_> = movers
        .list
        .iter()
        .filter(|own| own.surges)
        .map(|own| ptr::from_ref(own.pod))
        .collect();
    for (pod, node, preempted) in likely.moves {
        let (namespace, name, from) = (
            pod.state.namespace.clone(),
            pod.state.name.clone(),
            pod.state.node.clone(),
        );
        plan.moves.push(Move {
            namespace,
            name,
            from,
            to: state.name(node).clone(),
            surge: surging.contains(&ptr::from_ref(pod)),
            preempted,
        });
        if preempted {
            let id = WorkloadId::of(snapshot, pod);
            let is_alone = id.find(snapshot).is_none_or(|own| own.wanted() <= 1);
            plan.downtime
                .extend((is_alone && !plan.has_downtime(&id)).then(|| {
                    Blocker::of_workload(id, "its pod is preempted by one that moves".into())
                }));
        }
    }
    plan.moves
        .sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    for Mover {
        pod, replacement, ..
    } in &movers.list
    {
        let why = match replacement {
            Some(_) if drain.may_come_back(pod) => {
                plan.staying.push(PodNote::of(
                    pod,
                    "it is evicted once, but its replacement may return to the node in spite of the cordon",
                ));
                continue;
            }
            Some(_) => continue,
            None if pod.finished => "it has finished",
            None if pod.state.terminating || pod.drain.is_some() => {
                "its replacement has been created already"
            }
            None => "no controller will recreate it",
        };
        plan.removed.push(PodNote::of(pod, why));
    }

    let mut unchecked: BTreeSet<String> = unchecked
        .into_iter()
        .filter(|own| {
            snapshot
                .unread
                .values()
                .all(|why| !own.starts_with(why.as_str()))
        })
        .collect();
    unchecked.extend(snapshot.unchecked().into_iter().map(String::from));
    for pod in movers
        .list
        .iter()
        .filter(|own| own.replacement.is_some())
        .map(|own| own.pod)
    {
        let kind = pod.controller.as_ref().map(|own| &own.kind).filter(|kind| {
            direct_owner(snapshot, pod).is_none() && Kind::from_word(kind).is_none()
        });
        unchecked.extend(kind.map(|kind| {
            format!("the plan assumes that a {kind} recreates each evicted pod with the same spec")
        }));
    }
    // Its controller may take the quota that an eviction frees.
    let namespaces: BTreeSet<_> = movers
        .list
        .iter()
        .map(|own| &own.pod.state.namespace)
        .collect();
    for workload in snapshot
        .workloads
        .iter()
        .filter(|own| namespaces.contains(&own.namespace) && own.daemon_set.is_none())
    {
        if workload.pods.len() < workload.wanted()
            && !workload.recorded.is_empty()
            && state
                .admission_limit(workload)
                .is_some_and(|limit| matches!(limit, (0, FailureReason::OverQuota(_))))
        {
            unchecked.insert(format!("a quota of {} is used up, and pods that are waiting for it may take what an eviction frees", workload.namespace));
            plan.worsen(Verdict::Tight, "other pods wait for the same quota");
        }
    }
    if snapshot.pods.is_empty() && !snapshot.listed.contains(&Kind::Pod) {
        unchecked.insert("the input has no pods, so it is not known what runs on the nodes; use `taintgate dump`".into());
    }
    plan.unchecked = unchecked.into_iter().collect();
}
