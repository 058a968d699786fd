//! One write of a node.

use taintgate_cluster::NodeWrite;
use taintgate_gate::{Change, Verdict};
use taintgate_model::Str;
use tokio_util::sync::CancellationToken;

/// A write to send, and to hand back to the reconciler.
#[derive(Debug)]
pub(crate) struct Write {
    pub(crate) node: Str,
    pub(crate) uid: Str,
    pub(crate) request: NodeWrite,
    pub(crate) change: Change,
    pub(crate) verdicts: Vec<Verdict>,
    /// The deleted nodes, by gate and UID, that stop counting towards `maxReplaced` if this lands.
    pub(crate) clears: Vec<(Str, Str)>,
    /// Once cancelled, the sender is to hang up. The API server then drops the request.
    pub(crate) withdrawn: CancellationToken,
}
