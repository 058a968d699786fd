//! `taintgate drain` beside the real scheduler and controllers. Each case has a namespace and nodes
//! of its own, on a control plane that it shares with others.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod case;
mod plans;
mod random;
mod rolling;
mod runs;
mod watcher;
