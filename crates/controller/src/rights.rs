//! The rights that the chart grants only on request.

use taintgate_gate::Gate;

/// What a gate's `timeout` may need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Right {
    SetConditions,
    DeleteNodes,
}

impl Right {
    /// A dry run needs none.
    pub(crate) fn needed_by(gate: &Gate) -> impl Iterator<Item = Self> + use<> {
        let deletes = gate.max_replaced().is_some() && !gate.dry_run;
        (deletes.then_some(Self::DeleteNodes).into_iter())
            .chain(gate.written_condition().map(|_| Self::SetConditions))
    }

    /// The verb, and the subresource of nodes.
    pub(crate) fn access(self) -> (&'static str, &'static str) {
        match self {
            Self::SetConditions => ("patch", "status"),
            Self::DeleteNodes => ("delete", ""),
        }
    }

    /// To follow "grant this account".
    pub(crate) fn grant(self) -> &'static str {
        match self {
            Self::SetConditions => {
                "patch on nodes/status, with the chart's value nodeRepair.setConditions=true"
            }
            Self::DeleteNodes => {
                "delete on nodes, with the chart's value nodeRepair.deleteNodes=true"
            }
        }
    }

    /// That it is missing, and what to do.
    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::SetConditions => {
                "the controller may not patch nodes/status, which timeout.condition needs; set the chart's value nodeRepair.setConditions=true"
            }
            Self::DeleteNodes => {
                "the controller may not delete nodes, which action: Replace needs; set the chart's value nodeRepair.deleteNodes=true"
            }
        }
    }
}
