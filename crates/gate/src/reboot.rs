//! Which Node conditions are left over from before a reboot.
//!
//! A condition outlives the agent that reported it. Its `lastHeartbeatTime` is by the agent's clock,
//! so it is never compared with ours: it only has to differ from what it was.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use taintgate_model::{Str, object::Node};

/// The latest boot that a gate with `fresh` conditions has seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reboot {
    /// Its ID.
    #[serde(rename = "bootID")]
    boot_id: Str,
    /// The conditions that have not been reported since, each with the heartbeat that it had.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    heartbeats: BTreeMap<Str, Str>,
}

impl Reboot {
    /// Takes in the node as it is now. Without an earlier reboot, `known_boot` is the boot that
    /// it was last known to be on.
    pub(crate) fn observe(
        earlier: Option<Box<Self>>,
        known_boot: &Str,
        node: &Node,
        fresh: &[&Str],
    ) -> Option<Box<Self>> {
        if fresh.is_empty() {
            return None;
        }
        let known = earlier
            .as_ref()
            .map_or(known_boot, |reboot| &reboot.boot_id);
        if !(known.is_empty() || node.boot_id.is_empty() || *known == node.boot_id) {
            let heartbeats = (fresh.iter())
                .filter_map(|&kind| Some((kind.clone(), node.heartbeat(kind)?.clone())));
            return Some(Box::new(Self {
                boot_id: node.boot_id.clone(),
                heartbeats: heartbeats.collect(),
            }));
        }
        let Some(mut reboot) = earlier else {
            // From the first report on, the next controller must be able to tell that the boot has changed.
            let reported = fresh.iter().any(|kind| node.heartbeat(kind).is_some());
            return (reported && !node.boot_id.is_empty()).then(|| {
                Box::new(Self {
                    boot_id: node.boot_id.clone(),
                    ..Self::default()
                })
            });
        };
        (reboot.heartbeats)
            .retain(|kind, old| fresh.contains(&kind) && node.heartbeat(kind) == Some(old));
        Some(reboot)
    }

    pub(crate) fn is_stale(&self, kind: &str) -> bool {
        self.heartbeats.contains_key(kind)
    }

    pub(crate) fn has_stale_conditions(&self) -> bool {
        !self.heartbeats.is_empty()
    }

    pub(crate) fn boot_id(&self) -> &Str {
        &self.boot_id
    }
}
