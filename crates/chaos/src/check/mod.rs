//! Reads a recorded history, and finds each breach of the eight promises. It runs nothing.

mod cap;
mod deletion;
mod opening;
mod settling;
#[cfg(test)]
mod tests;
mod view;

use std::fmt;

use self::view::{View, is_controller_write};
use crate::{
    history::{History, Revision, all_at},
    objects::{GATE_PREFIX, Node, Taint},
};

/// What is promised under faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    /// No node is opened unless its gates passed, or were deleted.
    OpensOnlyWhenPassed = 1,
    /// No foreign taint is lost, revived or moved.
    KeepsForeignTaints,
    /// No re-taint exceeds the cap, give or take one for each change of leader.
    KeepsToTheCap,
    /// Every ready node is open soon after the faults stop.
    OpensInTheEnd,
    /// No taint goes while its key is gaining or losing gates.
    WaitsForAllGates,
    /// No more of a pool's nodes are deleted in a row than `maxReplaced`.
    KeepsToMaxReplaced,
    /// No node is deleted unless it has timed out without ever having opened.
    SparesOpenedNodes,
    /// No node is deleted that runs a workload.
    SparesWorkloads,
}

/// A breach of a promise.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// The promise.
    pub promise: Promise,
    /// The node's name.
    pub node: String,
    /// etcd's revision, which is the `resourceVersion` of the offending write.
    pub revision: u64,
    /// What happened.
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            node,
            revision,
            detail,
            ..
        } = self;
        write!(
            f,
            "promise {} is broken on {node} at revision {revision}: {detail}",
            self.promise as u8
        )
    }
}

/// What the controllers wrote, and what was wrong with it.
#[derive(Debug, Default)]
pub struct Findings {
    /// Their writes to nodes.
    pub writes: usize,
    /// The taints that they removed.
    pub removed: usize,
    /// The taints that they added.
    pub added: usize,
    /// The nodes that they deleted.
    pub deleted: usize,
    /// The breaches, oldest first.
    pub violations: Vec<Violation>,
}

/// Judges each write that a controller made after the revision, by every promise but the fourth.
pub(crate) fn writes(history: &History, after: Revision) -> Findings {
    let mut findings = Findings::default();
    for (name, timeline) in &history.nodes {
        for pair in timeline
            .0
            .windows(2)
            .filter(|pair| pair[1].revision > after)
        {
            if let (Some(old), Some(new)) = (&pair[0].object, &pair[1].object)
                && is_controller_write(timeline, &pair[1])
            {
                let views = View::behind(history, name, &pair[1]);
                assert!(
                    !views.is_empty(),
                    "nobody wrote revision {}",
                    pair[1].revision
                );
                judge(&mut findings, &views, name, old, new);
            }
        }
    }
    findings
        .violations
        .sort_by_key(|violation| violation.revision);
    findings
}

/// What would break promise 4 if the history ended here.
pub(crate) fn still_held(history: &History) -> Vec<Violation> {
    let held = all_at(&history.nodes, history.revision).filter_map(|(name, node)| {
        Some(Violation {
            promise: Promise::OpensInTheEnd,
            node: name.clone(),
            revision: history.revision,
            detail: format!(
                "nothing calls for {}, yet it is still there",
                opening::overdue(history, name, node).first()?
            ),
        })
    });
    held.collect()
}

/// A write is in order if it is so by any of `views`.
fn judge(findings: &mut Findings, views: &[View<'_>], name: &str, old: &Node, new: &Node) {
    let split = |these: &Node, those: &Node| -> (Vec<Taint>, Vec<Taint>) {
        let taints = these.spec.taints.iter().cloned();
        taints.partition(|taint| those.spec.taints.contains(taint))
    };
    let ((kept, removed), (kept_as, added)) = (split(old, new), split(new, old));
    findings.writes += 1;
    findings.removed += removed.len();
    findings.added += added.len();
    findings.deleted += usize::from(deletion::deletes(old, new));
    let mut breach = |promise, detail| {
        findings.violations.push(Violation {
            promise,
            node: name.into(),
            revision: views[0].revision,
            detail,
        })
    };
    if let Some((moved, _)) = kept.iter().zip(&kept_as).find(|(was, is)| was != is) {
        breach(Promise::KeepsForeignTaints, format!("{moved} was moved"));
    }
    if deletion::deletes(old, new) {
        let best = |check: &dyn Fn(&View<'_>) -> Result<(), String>| views.iter().map(check).min();
        for (promise, outcome) in [
            (
                Promise::KeepsToMaxReplaced,
                best(&|view| deletion::within_the_cap(view, old)),
            ),
            (
                Promise::SparesOpenedNodes,
                best(&|view| deletion::never_opened(view, name, old)),
            ),
            (
                Promise::SparesWorkloads,
                best(&|view| deletion::runs_no_workload(view, name, old)),
            ),
        ] {
            if let Some(Err(why)) = outcome {
                breach(promise, format!("it was deleted, but {why}"));
            }
        }
    }
    for taint in &removed {
        if !taint.key.starts_with(GATE_PREFIX) {
            breach(Promise::KeepsForeignTaints, format!("{taint} was lost"));
            continue;
        }
        let grounds: Vec<(&View<'_>, Revision)> = (views.iter())
            .flat_map(|view| {
                opening::grounds(view, name, old, taint)
                    .into_iter()
                    .map(move |at| (view, at))
            })
            .collect();
        if grounds.is_empty() {
            breach(
                Promise::OpensOnlyWhenPassed,
                format!("{taint} was removed, but its gates had not passed"),
            );
        } else if !grounds
            .iter()
            .any(|(view, at)| settling::had_settled(view, *at, old, taint))
        {
            breach(
                Promise::WaitsForAllGates,
                format!("{taint} was removed just as its key gained or lost a gate"),
            );
        }
    }
    for taint in &added {
        if !taint.is_retaint() {
            breach(Promise::KeepsForeignTaints, format!("{taint} was revived"));
        } else if let Some(Err(why)) = views
            .iter()
            .map(|view| cap::may_add(view, old, taint))
            .min()
        {
            breach(
                Promise::KeepsToTheCap,
                format!("{taint} was added, but {why}"),
            );
        }
    }
}
