//! The gate decision, as scenarios in which time is a number.

mod freshness;
mod gates;
mod properties;
mod requirements;
mod retaint;
mod timers;
mod world;
