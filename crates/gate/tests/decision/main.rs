//! The gate decision, as scenarios in which time is a number.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod freshness;
mod gates;
mod properties;
mod requirements;
mod retaint;
mod timers;
mod world;
