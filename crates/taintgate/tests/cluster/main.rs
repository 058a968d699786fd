//! The real binary against a real control plane. Each test has one to itself while it runs.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod bed;
mod crd;
mod daemon_sets;
mod devices;
mod draining;
mod editing;
mod gates;
mod inspect;
mod istio;
mod kubeconfigs;
mod leader;
mod optional_apis;
mod outages;
mod predictions;
mod protobuf;
mod races;
mod readiness;
mod repair;
mod retaint;
mod shared_keys;
mod slow_servers;
