//! Dedicated pools and pull requests, on files: `audit`, `simulate --base`, and what the other commands know of the chart's policies.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod audit;
mod changes;
mod comment;
mod policies;
mod support;
