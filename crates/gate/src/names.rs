//! The names and limits that users see.

/// The API group of TaintGate.
pub const GROUP: &str = "taintgate.dev";
/// The API version of TaintGate.
pub const API_VERSION: &str = "v1alpha1";
/// The kind.
pub const KIND: &str = "TaintGate";
/// The resource name.
pub const PLURAL: &str = "taintgates";
/// The name of the gate that `--istio` adds. A stored gate of this name replaces it.
pub const ISTIO: &str = "istio";
/// The value of every taint that a gate adds.
pub const ADDED_VALUE: &str = "taintgate";
/// The `reason` of a `timeout.condition` that is True. It tells ours from another reporter's.
pub const TIMED_OUT_REASON: &str = "TaintGateTimedOut";
/// The `reason` of a gate's condition `Ready` while the controller lacks a right that it needs.
pub const RIGHTS_MISSING: &str = "RightsMissing";
/// The same, when the controller cannot watch something that the gate needs.
pub const WATCH_FAILED: &str = "WatchFailed";
/// The most requirements that a gate may have, counting those inside `anyOf`.
pub const MAX_REQUIREMENTS: usize = 32;
