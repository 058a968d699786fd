//! The Helm chart, rendered by the real Helm and installed on a real control plane.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod conversion;
mod generated;
mod inject;
mod install;
mod pools;
mod random_audits;
mod rendering;
mod repair;
mod rights;
mod startup_taints;
mod support;
