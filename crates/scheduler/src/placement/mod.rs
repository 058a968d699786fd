//! Places every pod that is wanted, one at a time, and then again with the ties broken otherwise.
//!
//! ```text
//! Subject ──► Controller ──► Play: create, filter, score, preempt, bind ──► Replicas
//!                 ▲                                      │
//!                 └──────────────── victims ─────────────┘
//! ```

mod controller;
mod daemon_set;
mod play;
mod preemption;
mod rehearsal;
mod replica_set;
mod stateful_set;
mod subject;
#[cfg(test)]
mod tests;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    mem, ptr,
};

use foldhash::HashSet;
pub use rehearsal::{Landed, Rehearsal, Replacement, Search};
pub use subject::{NextPod, Preemption, Replicas, Subject};
use taintgate_model::object::{Kind, Pod};

use crate::{
    placement::{
        controller::Controller,
        play::{GivesWay, MOST_NEW_PODS, Play},
        subject::{needs_others, nominated_node},
    },
    schedule::unready_predecessor,
    state::ClusterState,
    ties::Ties,
};

/// How many scheduling cycles go into trying ties in every way, and then into trying them at random.
const EXHAUSTIVE_WORK: usize = 20_000;
const RANDOM_WORK: usize = 5_000;
const MOST_RANDOM_PLAYS: usize = 64;
/// With more workloads waiting than this, they try again only once all others have had their turn.
const RETRIED_AT_ONCE: usize = 32;

/// How often in one play a workload stops between two of its pods for those that wait.
const MOST_INTERRUPTIONS: usize = 128;

/// What became of the subjects that had anything to do, by their index.
type Outcomes<'a> = BTreeMap<usize, (Controller<'a>, Replicas<'a>)>;

struct Cast<'s, 'a> {
    subjects: &'s [Subject<'a>],
    controllers: Vec<Controller<'a>>,
    evicted: &'s [&'a Pod],
}

/// A CronJob's next run and a PodTemplate take no room from pods that are wanted now.
fn competes(subject: Subject<'_>) -> bool {
    !matches!(subject, Subject::Workload(own) if matches!(own.acts_as(), Kind::CronJob | Kind::PodTemplate))
}

impl<'a> ClusterState<'a> {
    /// What becomes of each subject, when all compete by priority and then by name. The state is
    /// left as it was. The `evicted` pods go first, and their controllers make them again. `inspect` sees it, and each subject that is short, once all have been placed.
    pub fn place(
        &mut self,
        subjects: &[Subject<'a>],
        evicted: &[&'a Pod],
        mut inspect: impl FnMut(&ClusterState<'a>, usize, &Replicas<'a>),
    ) -> Vec<Replicas<'a>> {
        let gone: HashSet<_> = evicted.iter().map(|pod| ptr::from_ref(*pod)).collect();
        let is_leaving = |pod: &Pod| pod.state.terminating || gone.contains(&ptr::from_ref(pod));
        let controllers: Vec<_> = subjects
            .iter()
            .map(|own| Controller::new(self, *own, &is_leaving))
            .collect();
        let mut all: Vec<Replicas<'a>> = (controllers.iter().map(Controller::counts))
            .map(|(bound, wanted)| Replicas {
                wanted,
                bound,
                placed: bound,
                fewest: bound,
                most: bound,
                ..Replicas::default()
            })
            .collect();
        let short = (0..subjects.len()).filter(|index| controllers[*index].is_short());
        let (together, apart): (Vec<_>, Vec<_>) =
            short.partition(|index| competes(subjects[*index]));
        if together.is_empty() && apart.is_empty() {
            return all;
        }
        let (cast, mut play) = (
            Cast {
                subjects,
                controllers,
                evicted,
            },
            Play::new(self, subjects),
        );
        for group in [&together[..]].into_iter().chain(apart.chunks(1)) {
            play.ties = Ties::default();
            let start = play.work;
            let mut outcomes = cast.play(&mut play, group, None);
            outcomes.retain(|index, _| group == together || *index == group[0]);
            for (index, (controller, report)) in outcomes {
                let (Replicas { wanted, bound, .. }, placed) =
                    (all[index].clone(), controller.counts().0);
                all[index] = Replicas {
                    wanted,
                    bound,
                    placed,
                    fewest: placed,
                    most: placed,
                    ..report
                };
                if all[index].stuck.is_some() {
                    inspect(play.state, index, &all[index]);
                }
            }
            play.undo();
            if group == together {
                let work = play.work - start;
                cast.try_other_ties(&mut play, group, work, &mut all);
            }
        }
        for (index, replicas) in all.iter_mut().enumerate() {
            if let Subject::Workload(workload) = subjects[index]
                && let Some(pod) = unready_predecessor(play.state.snapshot, workload, None)
                    .filter(|pod| pod.state.bound)
            {
                let name = &pod.state.name;
                (replicas.unchecked).note(
                    "OrderedReady",
                    format!("the missing pods are created only once pod {name} is Ready"),
                );
            }
            replicas.hopeless = cast.is_hopeless(&mut play, index, replicas);
            if replicas.hopeless {
                replicas.unchecked.0.retain(|own| own.plugin != "TieBreak");
            }
        }
        all
    }
}

impl<'a> Cast<'_, 'a> {
    /// The scheduler's queue: by priority, and here then by name. A pod that has preempted keeps its room.
    fn rank(&self, index: usize, play: &Play<'_, 'a>) -> impl Ord + Copy + use<'a> {
        let subject = self.subjects[index];
        let nominated = match subject {
            Subject::Pod(pod) => nominated_node(pod).is_some(),
            Subject::Workload(own) => (own.pods.iter())
                .any(|pod| nominated_node(&play.state.snapshot.pods[*pod]).is_some()),
        };
        let nominated = nominated || play.nominations.contains_key(&index);
        (Reverse(subject.pod().priority()), !nominated, subject.key())
    }

    /// When the subject must let one of those that wait try again.
    fn gives_way(&self, index: usize, waiting: impl Iterator<Item = usize>) -> GivesWay {
        let place = |index: usize| {
            (
                Reverse(self.subjects[index].pod().priority()),
                self.subjects[index].key(),
            )
        };
        let mut own = GivesWay::default();
        for ahead in waiting.filter(|other| place(*other) < place(index)) {
            own.after_deletion = true;
            own.after_binding |= needs_others(self.subjects[ahead].pod().spec);
            own.before_binding_on_victims |= place(ahead).0 < place(index).0;
        }
        own
    }

    /// Gives each its turn, and another whenever something has happened that could help it.
    fn play(&self, play: &mut Play<'_, 'a>, group: &[usize], only: Option<usize>) -> Outcomes<'a> {
        let mut queue: BTreeSet<_> = group
            .iter()
            .map(|index| (self.rank(*index, play), *index))
            .collect();
        let mut outcomes = Outcomes::new();
        play.gives_way = None;
        self.evicted.iter().for_each(|pod| play.delete(pod));
        // Each with how many pods had been deleted, and could yet be bound, when it last tried.
        let mut waiting: BTreeMap<usize, (usize, usize)> = BTreeMap::new();
        let mut interruptions = 0;
        while let Some((_, index)) = queue.pop_first() {
            waiting.remove(&index);
            let may_stop = interruptions < MOST_INTERRUPTIONS && waiting.len() <= RETRIED_AT_ONCE;
            play.gives_way = may_stop.then(|| self.gives_way(index, waiting.keys().copied()));
            // One of its later pods may help an earlier one.
            let before = (play.deletions, play.allowance);
            let fresh = |index: usize| (self.controllers[index].clone(), Replicas::default());
            let (controller, report) = outcomes.entry(index).or_insert_with(|| fresh(index));
            play.turn_to(index, self.subjects[index]);
            mem::swap(report, &mut play.report);
            let stuck = controller.advance(play, only);
            mem::swap(report, &mut play.report);
            if mem::take(&mut play.is_giving_way) {
                interruptions += 1;
                queue.insert((self.rank(index, play), index));
            } else if stuck.is_some() {
                waiting.insert(index, before);
            }
            report.stuck = stuck.map(Box::new);
            for (victim, node) in mem::take(&mut play.victims) {
                let Some(owner) = victim.owner.filter(|_| play.allowance > 0) else {
                    continue;
                };
                let (controller, report) = outcomes.entry(owner).or_insert_with(|| fresh(owner));
                controller.lose(victim, node);
                report.preempted += usize::from(!victim.pod.terminating);
                queue.insert((self.rank(owner, play), owner));
            }
            if waiting.len() <= RETRIED_AT_ONCE || queue.is_empty() {
                waiting.retain(|index, (deletions, allowance)| {
                    let needs_others = needs_others(self.subjects[*index].pod().spec);
                    let retries =
                        *deletions < play.deletions || needs_others && *allowance > play.allowance;
                    queue.extend(retries.then(|| (self.rank(*index, play), *index)));
                    !retries
                });
            }
        }
        outcomes
    }

    /// Widens each range by every other way of breaking the ties or, if those are too many, by some.
    fn try_other_ties(
        &self,
        play: &mut Play<'_, 'a>,
        group: &[usize],
        work: usize,
        all: &mut [Replicas<'a>],
    ) {
        let moved: Vec<usize> = (0..all.len())
            .filter(|index| all[*index].preempted > 0)
            .collect();
        let replay = |play: &mut Play<'_, 'a>, all: &mut [Replicas<'a>]| {
            let outcomes = self.play(play, group, None);
            play.undo();
            let spared = moved
                .iter()
                .filter(|index| !outcomes.contains_key(index))
                .map(|index| (*index, &self.controllers[*index]));
            for (index, controller) in outcomes
                .iter()
                .map(|(index, (own, _))| (*index, own))
                .chain(spared)
            {
                let (own, placed) = (&mut all[index], controller.counts().0);
                (own.fewest, own.most) = (own.fewest.min(placed), own.most.max(placed));
            }
        };
        let start = play.work;
        while !play.sampled && !play.ties.is_too_long() && play.work - start < EXHAUSTIVE_WORK {
            if !play.ties.next_script() {
                return;
            }
            play.work += 1;
            replay(play, all);
        }
        let is_close =
            |own: &Replicas<'_>| own.is_tight && !own.nodes.is_empty() || own.fewest < own.most;
        let least = if all.iter().any(is_close) && work < MOST_NEW_PODS / 10 {
            2
        } else {
            0
        };
        let plays = (RANDOM_WORK / (work + 1)).clamp(least, MOST_RANDOM_PLAYS);
        play.ties = Ties::random();
        (0..plays).for_each(|_| replay(play, all));
        for own in all.iter_mut().filter(|own| own.fewest < own.wanted) {
            (own.unchecked).note("TieBreak", "there are too many ways to break the scheduler's ties to try them all, and another may give another count");
        }
    }

    /// Whether its first pod that is left over would get no node even if it were the only new one.
    fn is_hopeless(&self, play: &mut Play<'_, 'a>, index: usize, replicas: &Replicas<'a>) -> bool {
        let Some(stuck) = replicas.stuck.as_ref().filter(|_| replicas.preempted == 0) else {
            return false;
        };
        if stuck.slot.is_none() && replicas.most > replicas.bound {
            return false;
        }
        (play.ties, play.allowance) = (Ties::default(), 1);
        self.play(play, &[index], stuck.slot);
        let failed = play.allowance == 1;
        play.undo();
        failed
    }
}
