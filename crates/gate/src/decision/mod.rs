//! The gate decision: one pure function, `decide`.
//!
//! It goes in five steps. Each gate that selects the node finds out whether it holds it
//! (`progress`); its requirements are judged (`requirement`), believing only pods that are fresh
//! (`epoch`); gates that can never open are marked (`deadlock`); the verdicts become at most
//! one write of taints (`change`); and a node past a timeout is marked or replaced (`repair`).

pub(crate) mod annotation;
pub(crate) mod change;
pub(crate) mod deadlock;
pub(crate) mod decide;
pub(crate) mod input;
pub(crate) mod progress;
pub(crate) mod repair;
pub(crate) mod verdict;
