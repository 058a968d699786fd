//! `lint .` and `simulate -f .` on what real repositories hold.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod anywhere;
mod kustomize;
mod reports;
mod saved;
mod support;
mod templates;
