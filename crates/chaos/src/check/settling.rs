//! Promise 5: no taint goes while its key is gaining or losing gates.

use jiff::SignedDuration;

use super::view::View;
use crate::{
    history::{Revision, all_at},
    objects::{Gate, Node, Taint},
};

/// Changes that reach a controller within this of each other are one `kubectl apply`.
const STILL: SignedDuration = SignedDuration::from_secs(2);

/// Whether the gates that guard the taint at `revision` had, by what the controller was told, been
/// the same ones for a while when it wrote. Those of its first list always have.
pub(super) fn had_settled(view: &View<'_>, revision: Revision, node: &Node, taint: &Taint) -> bool {
    let gates = &view.history.gates;
    let guards = |revision| -> Vec<&String> {
        let guards = |(_, gate): &(_, &Gate)| gate.spec.guards(node, taint);
        all_at(gates, revision)
            .filter(guards)
            .map(|(_, gate)| &gate.metadata.uid)
            .collect()
    };
    let versions = gates.values().flat_map(|gate| gate.until(revision));
    let last_change = versions
        .map(|version| version.revision)
        .filter(|at| guards(*at) != guards(at - 1))
        .max();
    // With no gate left, only what a gate added may go. A deleted CRD shows as an error, not an event.
    guards(revision).is_empty()
        || last_change.is_none_or(|change| view.had_known("taintgates", change, STILL))
}
