//! The gate decision, as scenarios in which time is a number.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod devices;
mod fresh_conditions;
mod freshness;
mod gates;
mod properties;
mod repair;
mod requirements;
mod retaint;
mod timers;
mod world;
