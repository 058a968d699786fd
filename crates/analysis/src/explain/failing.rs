//! Nodes that are open although they fail a gate that would taint them again.

use std::{cell::OnceCell, collections::BTreeMap};

use serde::Serialize;
use taintgate_gate::{Trigger, Verdict};
use taintgate_model::{Host, Str};

use crate::gated::GatedSnapshot;

/// One open node that fails one gate.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Failing {
    /// The node.
    pub node: Str,
    /// The gate.
    pub gate: Str,
    /// What fails, down to the pod.
    pub cause: String,
    /// The same without what is peculiar to the node, to group by.
    pub shared_cause: String,
    /// Whether `retaint.maxNodes` keeps the gate from tainting the node.
    pub limited: bool,
    /// Why the node has no taint.
    pub reason: String,
}

/// How much of each gate's cap is used, over all nodes and not only those that were asked about.
pub(super) struct RetaintCaps<'a> {
    snapshot: &'a GatedSnapshot,
    /// Counted only once some node is found failing.
    counts: OnceCell<BTreeMap<Str, Count>>,
}

#[derive(Clone, Copy, Default)]
struct Count {
    selected: usize,
    retainted: usize,
}

impl<'a> RetaintCaps<'a> {
    pub(super) fn new(snapshot: &'a GatedSnapshot) -> Self {
        Self {
            snapshot,
            counts: OnceCell::new(),
        }
    }

    fn count(&self) -> BTreeMap<Str, Count> {
        let mut counts: BTreeMap<Str, Count> = BTreeMap::new();
        for host in self
            .snapshot
            .hosts
            .iter()
            .filter(|host| host.pool.is_none())
        {
            for verdict in self.snapshot.verdicts(&host.node) {
                let count = counts.entry(verdict.gate).or_default();
                count.selected += 1;
                count.retainted += usize::from(verdict.retainted);
            }
        }
        counts
    }

    /// The gates among the host's verdicts that it fails while open.
    pub(super) fn failing(&self, host: &Host, verdicts: &[Verdict]) -> Vec<Failing> {
        let open = verdicts
            .iter()
            .filter(|v| v.taints.is_empty() && host.pool.is_none());
        open.filter_map(|verdict| self.judge(host, verdict))
            .collect()
    }

    fn judge(&self, host: &Host, verdict: &Verdict) -> Option<Failing> {
        let gate = self.snapshot.gate(&verdict.gate)?;
        let retaint = gate.retaint()?;
        let rebooted = verdict.retaint == Some(Trigger::Reboot);
        let (cause, shared_cause) = match verdict.unmet().find(|cause| cause.is_failure()) {
            Some(cause) if rebooted || gate.retaints_on(Trigger::Failure) => {
                (cause.to_string(), cause.shared())
            }
            _ if rebooted => (
                "the node has rebooted".into(),
                "the node has rebooted".into(),
            ),
            _ => return None,
        };
        let count = *self.counts.get_or_init(|| self.count()).get(&gate.name)?;
        let cap = retaint.max_nodes.of(count.selected);
        let released = gate.released_until(self.snapshot.now).is_some();
        let limited = count.retainted >= cap && !gate.dry_run && !released;
        let reason = if limited {
            format!("the gate has reached its retaint.maxNodes of {cap}")
        } else if gate.dry_run {
            "the gate is a dry run".into()
        } else if released {
            "the gate is under an emergency release".into()
        } else if rebooted {
            "no controller has tainted it yet".into()
        } else {
            "the controller re-taints a node only once it has failed for retaint.after, and only if it has met the gate's requirements at some time since it opened".into()
        };
        Some(Failing {
            node: host.node.name.clone(),
            gate: gate.name.clone(),
            cause,
            shared_cause,
            limited,
            reason,
        })
    }
}
